/* Takes a work item to its first element, as walks.py lays out. */

#define MOVE(x, axis) x##_at += place * x##_stride##axis;
#define AXIS(axis)                                  \
    {                                               \
        ulong outer = rest / length##axis;          \
        long place = rest - outer * length##axis;   \
        WALKERS(MOVE, axis)                         \
        rest = outer;                               \
    }
#define LAST_AXIS(axis) { long place = rest; WALKERS(MOVE, axis) }
#define WALK { ulong rest = ITEM; AXES }

#define PLACE(x) (x##_at + (k << shift) * x##_step)
#define STEPS min(share, (length - run_at + (1 << shift) - 1) >> shift)

#if CPU /* The hint has Intel's runtime vectorise a work item's loop, and not the group. */
#define BY_ITEM __attribute__((vec_type_hint(float4)))
#else
#define BY_ITEM
#endif
