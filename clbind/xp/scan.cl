/* One pass of a scan. Each row is cut into chunks, and LANES work items share a chunk.

   With `totals_only`, the pass writes each chunk's total to `carries`. Otherwise it writes every result, and
   `carries` has the inclusive scan of those totals. Elements are always combined in their order, and never
   with the identity, since 0 + -0 is not -0.

   With SELECT it scans a mask, and the results say where each true element's PICKED goes. A chunk writes no
   more than it counted, since another thread may change the mask between the passes. */

#define PARAMETERS                                                                                        \
    global const source_t *restrict source, global const result_t *restrict values,                       \
        global result_t *restrict result, global value_t *carries, int totals_only, int exclusive,        \
        long first, long result_first, long step, long result_step, ulong8 lengths, long8 source_strides, \
        long8 result_strides, ulong rows, ulong length, ulong span, ulong chunks

#define ADVANCE(axis) first += place * source_strides.axis, result_first += place * result_strides.axis
#define SOURCE(at) LOAD(source[first + (long)(at) * step])
#define STORE(at, value) result[result_first + (long)(at) * result_step] = UNLOAD(value)
#if PLACES
#define PICKED(at) (at)
#else
#define PICKED(at) values[result_first + (long)(at) * result_step]
#endif

#if LANES == 1

kernel void scan(PARAMETERS)
{
    ulong item = get_group_id(0) * (ulong)get_local_size(0) + get_local_id(0), chunk = item / rows;
    if (chunk >= chunks)
        return;
    ulong row = item - chunk * rows, at = chunk * span, stop = min(at + span, length), own = row * chunks + chunk;
    UNRAVEL(row, ADVANCE);

    value_t sum = SOURCE(at);
    if (totals_only) {
#pragma unroll 4
        for (at++; at < stop; at++)
            sum = xp_combine(sum, SOURCE(at));
        carries[own] = sum;
        return;
    }
    value_t carry = chunk ? carries[own - 1] : xp_identity();
#if SELECT /* A false element is written too, and then overwritten, which spares a CPU the branch. */
    for (value_t end = carries[own]; carry < end && at < stop; carry += SOURCE(at), at++)
        result[carry] = PICKED(at);
#else /* The chunk is summed apart from the carry, which would swallow small floats one by one. */
    value_t whole = chunk ? xp_combine(carry, sum) : sum;
    STORE(at, exclusive ? carry : whole);
#pragma unroll 4
    for (at++; at < stop; at++) {
        value_t before = whole;
        sum = xp_combine(sum, SOURCE(at));
        whole = chunk ? xp_combine(carry, sum) : sum;
        STORE(at, exclusive ? before : whole);
    }
#endif
}

#else

/* Neighbouring lanes read and write neighbouring elements, while each lane scans ITEMS neighbours. */
kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void scan(PARAMETERS)
{
    local value_t tile[LANES * ITEMS], sums[2 * LANES];
    uint lane = get_local_id(0);
    ulong group = get_group_id(0), row = rows == 1 ? 0 : group / chunks, chunk = group - row * chunks;
    ulong start = chunk * (LANES * ITEMS);
    uint count = min(length - start, (ulong)(LANES * ITEMS));
    UNRAVEL(row, ADVANCE);

    value_t held[ITEMS];
    EACH(i, ITEMS) held[i] = i * LANES + lane < count ? SOURCE(start + lane + i * LANES) : xp_identity();
    value_t before = chunk && !totals_only ? carries[group - 1] : xp_identity();
#if SELECT
    result_t picked[ITEMS];
    uint wanted = 0;
    value_t end = totals_only ? 0 : carries[group];
    if (!totals_only) {
        EACH(i, ITEMS) if (i * LANES + lane < count) picked[i] = PICKED(start + lane + i * LANES);
        EACH(i, ITEMS) wanted |= (uint)held[i] << i;
    }
#endif
    EACH(i, ITEMS) tile[i * LANES + lane] = held[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH(i, ITEMS) held[i] = tile[lane * ITEMS + i];
    EACH(i, ITEMS - 1) held[i + 1] = xp_combine(held[i], held[i + 1]);
    SCAN_LANES(value_t, xp_combine, held[ITEMS - 1], sums, scanned)

    if (!totals_only) {
        if (lane)
            before = chunk ? xp_combine(before, scanned[lane - 1]) : scanned[lane - 1];
        if (lane || chunk)
            EACH(i, ITEMS) held[i] = xp_combine(before, held[i]);
        EACH(i, ITEMS) tile[lane * ITEMS + i] = !exclusive ? held[i] : i ? held[i - (i > 0)] : before;
    } else if (!lane)
        carries[group] = scanned[LANES - 1];
    barrier(CLK_LOCAL_MEM_FENCE);

#if SELECT
    EACH(i, ITEMS) if (wanted >> i & 1 && tile[i * LANES + lane] < end) result[tile[i * LANES + lane]] = picked[i];
#else
    if (!totals_only)
        EACH(i, ITEMS) if (i * LANES + lane < count) STORE(start + lane + i * LANES, tile[i * LANES + lane]);
#endif
}

#endif
