/* Computes elements that follow one another in memory. A work item moves LANES of each array at once. */

#define INDEX(x) (x##_at + (first + lane) * x##_step)
#define AT(x) x[INDEX(x)]

kernel void xp_flat(PARAMETERS)
{
    const long first = ITEM * LANES;
#if CPU /* The launch is exact, since a bound to check would make it three times as slow. */
    const int lane = 0;
    ELEMENT
#else
    if (first + LANES > length) {
        for (int lane = 0; lane < LANES; lane++)
            if (first + lane < length)
                ELEMENT
        return;
    }
#define HOLD(x, type, bits) union { bits all; type lanes[LANES]; } x##_held;
#define LOAD(x, type, bits) x##_held.all = *(global const bits *)(x + x##_at + first);
#define SAVE(x, type, bits) *(global bits *)(x + x##_at + first) = x##_held.all;
#undef AT
#define AT(x) x##_held.lanes[lane]
    INPUTS(HOLD) OUTPUTS(HOLD)
    INPUTS(LOAD)
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        ELEMENT
    OUTPUTS(SAVE)
#endif
}
