/* One pass of a reduction. ELEMENT leaves an element's state in `one`, and KEEP stores a state. */

#define LANES (CPU ? 16 : 8)
#define BLOCK (16 * LANES)

BY_ITEM kernel void xp_reduce(PARAMETERS)
{
    WALK
    const bool is_real = ITEM < items && column_at < columns;
    const long steps = is_real ? STEPS : 0;
    xp_state total = xp_identity(), one;
    long done = 0;
    while (done + LANES <= steps) {
        xp_state lanes[LANES];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = xp_identity();
        for (const long last = min(done + BLOCK, steps) - LANES; done <= last; done += LANES) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                const long k = done + lane;
                ELEMENT
                lanes[lane] = xp_combine(lanes[lane], one);
            }
        }
#define FOLD(count)                                            \
    _Pragma("unroll") for (int lane = 0; lane < count; lane++) \
        lanes[lane] = xp_combine(lanes[lane], lanes[lane + count]);
        FOLD(LANES / 2) FOLD(LANES / 4) FOLD(LANES / 8) FOLD(LANES / 16)
        total = xp_combine(total, lanes[0]);
    }
    xp_state tail = xp_identity();
    for (long k = done; k < steps; k++) {
        ELEMENT
        tail = xp_combine(tail, one);
    }
    total = xp_combine(total, tail);

#if CPU
    const int seat = 0;
#else /* The 1 << shift work items that share a result sit `width` apart. */
    local xp_state shared[GROUP];
    const int me = get_local_id(0), gap = width, seat = me / gap & ((1 << shift) - 1);
    for (int rest = (1 << shift) / 2; rest; rest /= 2) {
        if (seat >= rest && seat < 2 * rest)
            shared[me] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (seat < rest)
            total = xp_combine(total, shared[me + rest * gap]);
    }
#endif
    if (is_real && !seat)
        KEEP(total, result_at)
}
