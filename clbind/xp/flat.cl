/* Computes elements that follow one another in memory. */

#define PLACE(x) (x##_at + first * x##_lane)

kernel void xp_flat(PARAMETERS)
{
    const long first = ITEM * LANES;
    /* A CPU's launch is exact, since a bound to check would make it three times as slow. */
    if (CPU || first + LANES <= length)
        STEP()
#if LANES > 1
#undef AT
#define AT(x) x[INDEX(x)]
    else
        for (int lane = 0; first + lane < length; lane++)
            ELEMENT
#endif
}
