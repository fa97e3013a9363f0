/* Computes the elements of any views. */

#define BACK(x, by) x##_at -= by * x##_step;

BY_ITEM kernel void xp_strided(PARAMETERS)
{
    if (ITEM >= items)
        return;
    WALK
#if CPU
    const long steps = STEPS;
    for (long k = 0; k < steps; k++)
        STEP()
#else
    /* Starting before its row, a group stores whole sectors of memory. Parts of them are far slower. */
    const long early = (y0_at - run_at) & skew;
    WALKERS(BACK, early)
    const long steps = STEPS;
#pragma unroll 4
    for (long k = run_at < 0; k < steps; k++)
        STEP()
#endif
}
