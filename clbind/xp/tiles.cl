/* What the kernels that work in tiles share. */

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define IN_TILES __attribute__((reqd_work_group_size(LANES, 1, 1)))
#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

#ifdef __ENDIAN_LITTLE__ /* which of a number's two halves is the low one */
#define LOW_HALF 0
#else
#define LOW_HALF 1
#endif

/* Declares `scanned`, the inclusive scan of each lane's value. `room` holds 2 * LANES values. */
#define SCAN_LANES(type, combine, value, room, scanned)               \
    local type *scanned = room;                                       \
    {                                                                 \
        type own = value;                                             \
        room[lane] = own;                                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                 \
        EACH(level, LEVELS) {                                         \
            if (lane >> level)                                        \
                own = combine(room[level % 2 * LANES + lane - (1 << level)], own); \
            room[(level + 1) % 2 * LANES + lane] = own;               \
            barrier(CLK_LOCAL_MEM_FENCE);                             \
        }                                                             \
        scanned += LEVELS % 2 * LANES;                                \
    }

/* UNRAVEL calls F(axis) with an element's `place` along each axis of `lengths`. The first varies fastest,
   and the slowest has the length 0. */
#define AXIS(axis, F)                                           \
    {                                                           \
        ulong outer = lengths.axis ? rest / lengths.axis : 0;   \
        long place = rest - outer * lengths.axis;               \
        F(axis);                                                \
        if (!lengths.axis)                                      \
            break;                                              \
        rest = outer;                                           \
    }
#define UNRAVEL(element, F)                                                                          \
    do {                                                                                             \
        ulong rest = element;                                                                        \
        AXIS(s0, F) AXIS(s1, F) AXIS(s2, F) AXIS(s3, F) AXIS(s4, F) AXIS(s5, F) AXIS(s6, F) AXIS(s7, F) \
    } while (0)

/* A work group takes SWEEP elements for each of its items, so that the global size stays below 2^32. */
#define SWEPT(i) ((get_group_id(0) * (ulong)SWEEP + (i)) * get_local_size(0) + get_local_id(0))
#define EACH_ELEMENT(at, count) for (ulong turn = 0, at; turn < SWEEP && (at = SWEPT(turn)) < (count); turn++)
