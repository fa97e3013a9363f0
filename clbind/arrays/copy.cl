/* Copies between strided views, in units of 1 to 16 bytes. Axis 0 varies fastest.
   Divisions are dear, so each work item finds its place once and copies a unit from each quarter of axis 0. */

#define STEP(axis)                             \
    if (rest) {                                \
        ulong outer = rest / lengths.axis;     \
        long at = rest - outer * lengths.axis; \
        to += at * dst_strides.axis;           \
        from += at * src_strides.axis;         \
        rest = outer;                          \
    }

#define COPY(size, unit)                                                                                 \
    kernel void copy##size(global unit *dst, long to, long8 dst_strides, global const unit *src,         \
                           long from, long8 src_strides, ulong8 lengths, ulong count)                    \
    {                                                                                                    \
        ulong item = get_global_id(0), quarter = (lengths.s0 + 3) / 4, rest = item / quarter;            \
        long first = item - rest * quarter;                                                              \
        if (item >= count)                                                                               \
            return;                                                                                      \
        STEP(s1) STEP(s2) STEP(s3) STEP(s4) STEP(s5) STEP(s6) STEP(s7)                                   \
        unit held[4];                                                                                    \
        for (int part = 0; part < 4; part++)                                                             \
            held[part] = src[from + (long)min(first + part * quarter, lengths.s0 - 1) * src_strides.s0]; \
        for (int part = 0; part < 4; part++)                                                             \
            if (first + part * quarter < lengths.s0)                                                     \
                dst[to + (long)(first + part * quarter) * dst_strides.s0] = held[part];                  \
    }

COPY(1, uchar)
COPY(2, ushort)
COPY(4, uint)
COPY(8, uint2)
COPY(16, uint4)
