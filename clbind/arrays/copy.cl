/* Copies between strided views, in units of 1 to 16 bytes. Axis 0 varies fastest. */

#define STEP(axis)                               \
    if (rest) {                                  \
        ulong outer = rest / lengths.axis;       \
        long at = rest - outer * lengths.axis;   \
        to += at * dst_strides.axis;             \
        from += at * src_strides.axis;           \
        rest = outer;                            \
    }

#define COPY(size, unit)                                                                        \
    kernel void copy##size(global unit *dst, long to, long8 dst_strides, global const unit *src, \
                           long from, long8 src_strides, ulong8 lengths, ulong count)           \
    {                                                                                           \
        ulong rest = get_global_id(0);                                                          \
        if (rest >= count)                                                                      \
            return;                                                                             \
        STEP(s0) STEP(s1) STEP(s2) STEP(s3) STEP(s4) STEP(s5) STEP(s6) STEP(s7)                 \
        dst[to] = src[from];                                                                    \
    }

COPY(1, uchar)
COPY(2, ushort)
COPY(4, uint)
COPY(8, uint2)
COPY(16, uint4)
