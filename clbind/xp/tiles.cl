/* What the kernels that work in tiles share. */

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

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

/* The coordinates of an element. Axis 0 varies fastest, and the slowest has the length 0. */
long8 unravel(ulong rest, ulong8 lengths)
{
    long8 place = 0;
#define AXIS(axis)                                     \
    if (!lengths.axis) {                               \
        place.axis = rest;                             \
        return place;                                  \
    } else {                                           \
        ulong outer = rest / lengths.axis;             \
        place.axis = rest - outer * lengths.axis;      \
        rest = outer;                                  \
    }
    AXIS(s0) AXIS(s1) AXIS(s2) AXIS(s3) AXIS(s4) AXIS(s5) AXIS(s6)
    place.s7 = rest;
    return place;
}

long distance_to(long8 place, long8 strides)
{
    long8 parts = place * strides;
    return parts.s0 + parts.s1 + parts.s2 + parts.s3 + parts.s4 + parts.s5 + parts.s6 + parts.s7;
}

/* A work group takes SWEEP elements for each of its items, so that the global size stays below 2^32. */
#define EACH_ELEMENT(at, count)                                                                          \
    for (ulong at = get_group_id(0) * (ulong)get_local_size(0) * SWEEP + get_local_id(0),                \
               end = min(at + get_local_size(0) * SWEEP, (ulong)(count));                                \
         at < end; at += get_local_size(0))
