/* Computes the elements of any views. */

BY_ITEM kernel void xp_strided(PARAMETERS)
{
    if (ITEM >= items)
        return;
    WALK
    const long steps = STEPS;
#if !CPU
#pragma unroll 4
#endif
    for (long k = 0; k < steps; k++)
        ELEMENT
}
