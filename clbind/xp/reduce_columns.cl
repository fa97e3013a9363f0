/* One pass of a reduction down columns, for a CPU: a work item reads along rows, with a state for each column. */

#undef PLACE
#define PLACE(x) (x##_at + row * x##_leap + k * x##_step)

BY_ITEM kernel void xp_reduce_columns(PARAMETERS)
{
    if (ITEM >= items)
        return;
    WALK
    const long rows = STEPS, count = min((long)WIDTH, columns - column_at);
    xp_state totals[WIDTH], one;
    for (long k = 0; k < count; k++)
        totals[k] = xp_identity();
    for (long row = 0; row < rows; row++)
        for (long k = 0; k < count; k++)
            STEP(totals[k] = xp_combine(totals[k], one);)
    for (long k = 0; k < count; k++)
        KEEP(totals[k], result_at + k * result_step)
}
