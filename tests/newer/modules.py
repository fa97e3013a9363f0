"""Makes SPIR-V modules with clang and llvm-spirv."""

import shutil
import subprocess
from functools import cache

from support import needs_program

PARAMETERS = """
typedef struct { char tag; float3 place; short counts[3]; long big; } record;
typedef struct __attribute__((packed)) { char tag; int value; } tight;
typedef union { int whole; float real; } either;
typedef struct node { global struct node *next; int value; } node;

kernel void numbers(global long *out, char c, ushort s, int i, uint u, ulong l, float f, double d) {
    out[0] = c; out[1] = s; out[2] = i; out[3] = u; out[4] = l; out[5] = f * 2; out[6] = d * 2;
}
kernel void compound(global float *out, uint3 v, record r, tight t, either e) {
    out[0] = v.z; out[1] = r.tag + r.place.z + r.counts[2] + r.big; out[2] = t.value; out[3] = e.real;
}
kernel void pointers(global float4 *out, constant int *in, local int *scratch, global const node *list,
                     global void *anything) {
    scratch[0] = in[0] + list->value + *(global int *)anything;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = sqrt((float)scratch[0]);
}
kernel void pixels(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
    write_imageui(out, (int2)(0, 0), read_imageui(in, how, (int2)(1, 0)));
}
kernel void nothing(void) {}
"""
# Much of what a kernel can do, for the checks to accept.
VARIED = """
constant int table[4] = {1, 2, 3, 4};
typedef struct { float a[3]; int b; } pair;
__attribute__((noinline)) pair swap(pair p, global int *more) { p.b += *more; p.a[p.b & 1] = 2; return p; }
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void varied(global int *n, global float *x, global half *h, long k) {
    local float tile[4][4];
    size_t i = get_global_id(0);
    float4 v = vload4(i, x) * (float4)(1, 2, 3, 4);
    for (int j = 0; j < *n; j++) v = j & 1 ? v.wzyx + sin(v) : fmax(v, dot(v, v));
    switch (k) { case 1: v.x = table[n[1]]; break; case 1L << 40: v.y = -v.y; break; default: v.z = k % 3; }
    event_t copy = async_work_group_copy(tile[0], x, 4, 0);
    wait_group_events(1, &copy);
    pair p = swap((pair){{v.x, v.y, tile[0][i & 3]}, any(v > 1.0f)}, n);
    vstore_half_rtz(p.a[0], 0, h);
    vstore2(vload_half2(1, h) + convert_float2(convert_uchar2_sat(v.lo)), 0, x);
    atomic_cmpxchg(n, atomic_inc(n + 1), as_int(v.w) >> 2 | popcount(p.b));
    if (isnan(v.x) && (global void *)x != (global void *)n) printf("%d %f\\n", p.b, v.y);
}"""
LATER = """
global int counter;
int load(int *anywhere) { return *anywhere; }
kernel void later(global int *out, write_only pipe int p, queue_t q, read_only image2d_depth_t depth) {
    int own = counter++ + work_group_reduce_add(load(out));
    *out = write_pipe(p, &own) + read_imagef(depth, (int2)0) + load(&own);
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ out[1] = 7; });
}"""


@cache
def spirv_of(source, options="-O2", version="1.0"):
    for tool in "clang-15", "llvm-spirv-15":
        needs_program(shutil.which(tool), tool)
    front = "clang-15 -c -target spir64 -cl-std=CL1.2 -emit-llvm -Xclang -no-opaque-pointers"
    front += " -fno-discard-value-names"
    data = source.encode()
    for command in f"{front} {options} -x cl -", f"llvm-spirv-15 --spirv-max-version={version} -":
        data = subprocess.run(
            [*command.split(), "-o", "-"], input=data, stdout=subprocess.PIPE, check=True
        ).stdout
    return data
