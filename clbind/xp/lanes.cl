/* STEP computes LANES neighbouring elements from PLACE on, with one load or store for each array, and runs
   `then` after each. x_lane is 1 if x has its elements side by side, or 0 if it has one for all. */

#define HOLD(x, type, bits) union { bits all; type lanes[LANES]; } x##_held;
#define LOAD(x, type, bits) x##_held.all = *(global const bits *)(x + PLACE(x));
#define SAVE(x, type, bits) *(global bits *)(x + PLACE(x)) = x##_held.all;

#if LANES == 1
#define INDEX(x) PLACE(x)
#define AT(x) x[INDEX(x)]
#define STEP(then) { ELEMENT then }
#else
#define INDEX(x) (PLACE(x) + lane * x##_lane)
#define AT(x) x##_held.lanes[lane]
#define STEP(then)                                                 \
    {                                                              \
        INPUTS(HOLD) OUTPUTS(HOLD) INPUTS(LOAD)                    \
        _Pragma("unroll") for (int lane = 0; lane < LANES; lane++) \
            { ELEMENT then }                                       \
        OUTPUTS(SAVE)                                              \
    }
#endif
