/* One pass of a reduction. ELEMENT leaves an element's state in `one`, and KEEP stores a state. */

#define WAYS (CPU ? 16 : LANES > 1 ? 4 : 8) /* separate sums, whose loads can be under way together */
#define BLOCK (16 * WAYS)
#define FOLD(count)                                         \
    _Pragma("unroll") for (int way = 0; way < count; way++) \
        ways[way] = xp_combine(ways[way], ways[way + count]);

BY_ITEM kernel void xp_reduce(PARAMETERS)
{
    WALK
    const bool is_real = ITEM < items && column_at < columns;
    const long steps = is_real ? STEPS : 0;
    xp_state total = xp_identity(), one;
    long done = 0;
    while (done + WAYS <= steps) {
        xp_state ways[WAYS];
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            ways[way] = xp_identity();
        for (const long last = min(done + BLOCK, steps) - WAYS; done <= last; done += WAYS) {
#pragma unroll
            for (int way = 0; way < WAYS; way++) {
                const long k = done + way;
                STEP(ways[way] = xp_combine(ways[way], one);)
            }
        }
        FOLD(WAYS / 2) FOLD(WAYS / 4) FOLD(WAYS / 8) FOLD(WAYS / 16)
        total = xp_combine(total, ways[0]);
    }
    xp_state tail = xp_identity();
    for (long k = done; k < steps; k++)
        STEP(tail = xp_combine(tail, one);)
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
