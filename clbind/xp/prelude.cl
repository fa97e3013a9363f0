/* The start of every program of this package. */

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
/* Despite -w, Oclgrind prints a count of warnings, as for a != a of integers. */
#pragma clang diagnostic ignored "-Wtautological-compare"
/* A fused expression must round as its operators would one by one. */
#pragma OPENCL FP_CONTRACT OFF

#define XP_TO_HALF(type)                          \
    static ushort xp_half_from_##type(type value) \
    {                                             \
        ushort bits;                              \
        vstore_half_rte(value, 0, (half *)&bits); \
        return bits;                              \
    }

XP_TO_HALF(float)
#ifdef cl_khr_fp64
XP_TO_HALF(double)
#endif
static float xp_from_half(ushort bits) { return vload_half(0, (const half *)&bits); }
