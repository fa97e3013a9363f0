/* Counts how often each value below `bins` occurs. A work group takes `span` values.

   OpenCL promises atomics of 32 bits only, so a total is two words, and whoever wraps the low one carries. */

void add_to(global uint *totals, ulong bin, uint count)
{
    global uint *low = totals + 2 * bin + LOW_HALF, *high = totals + 2 * bin + !LOW_HALF;
    if (count && atomic_add(low, count) > UINT_MAX - count)
        atomic_inc(high);
}

kernel void tally(global const value_t *values, long first, long step, ulong count, ulong span, ulong bins,
                  global uint *totals)
{
    local uint seen[LOCAL_BINS]; /* the first bins; the others are counted in global memory */
    uint lane = get_local_id(0), near = min(bins, (ulong)LOCAL_BINS);
    ulong start = get_group_id(0) * span, stop = min(start + span, count);
    for (uint bin = lane; bin < near; bin += LANES)
        seen[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (ulong at = start + lane; at < stop; at += LANES) {
        ulong bin = values[first + (long)at * step];
        if (bin < near && LANES == 1)
            seen[bin]++;
        else if (bin < near)
            atomic_inc(seen + bin);
        else if (bin < bins)
            add_to(totals, bin, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = lane; bin < near; bin += LANES)
        add_to(totals, bin, seen[bin]);
}
