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
# Each family of built-in functions, whose operands the checks know.
BUILT_INS = """
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
typedef struct { int a; float2 b; char c[3]; global int *p; } mixed;
global int counters[2] = {1, 2};
global mixed table[2] = {{1, (float2)(2, 3), "ab", counters + 1}, {0}};
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
kernel void built_ins(global float4 *x, global int4 *n, global half *h, local int *l) {
    float4 v = *x, w; int4 k = *n, j; float s = v.x;
    v += fract(v, &w) + frexp(v, &j) + modf(v, x) + sincos(v, &w) + remquo(v, w, &j) + lgamma_r(v, &j);
    v += ldexp(v, k) + ldexp(v, 2) + pown(v, k) + rootn(v, k) + nan(as_uint4(k)) + mix(v, w, s) + step(s, v);
    v += cross(v, w) + distance(v, w) + fast_length(v) + normalize(v) + clamp(v, 0.f, 1.f) + fma(v, v, w);
    v += select(v, w, k) + bitselect(v, w, v) + shuffle(v, as_uint4(k)) + shuffle2(v, w, as_uint4(j));
    k += ilogb(v) + isless(v, w) + signbit(v) + isordered(v, w) + all(k) + clz(k) + rotate(k, j) + min(k, 1);
    k += mad_sat(k, j, k) + mul24(k, j) + upsample(convert_short4_sat(k), convert_ushort4_rte(v));
    vstorea_half4_rtp(v + vloada_half4(0, h) + vload_half(0, h), 0, h); prefetch(x, 1);
    *n = k + as_int4(as_long2(v)) + as_int(as_char3(k.x).xyzz) + table[k.x].c[1] + *table[k.y].p;
    int *anywhere = s > 0 ? (int *)l : (int *)n;
    *l = (to_global(anywhere) != 0) + get_fence(anywhere) + *(local int *)anywhere + (anywhere - (int *)l);
    if (k.x) goto inside;
    while (*l) { ++*l; inside: *l -= k.y; }
    #pragma unroll 2
    for (int i = 0; i < k.z; i++) x[i] = v;
}
kernel void together(global atomic_int *a, global atomic_float *f, global atomic_flag *flag, global int *n) {
    int old = atomic_load(a) + atomic_exchange(f, 1) + atomic_fetch_or(a, 2) + atomic_flag_test_and_set(flag);
    atomic_store(f, atomic_compare_exchange_weak(a, &old, 1)); atomic_flag_clear(flag);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
    *n = work_group_all(old) + work_group_broadcast(old, 0, 0) + work_group_scan_inclusive_min(1.f * old)
        + sub_group_any(old) + sub_group_reduce_max(old) + sub_group_ballot(old).x + sub_group_elect()
        + sub_group_shuffle(old, 1) + sub_group_non_uniform_reduce_logical_and(old)
        + sub_group_clustered_reduce_mul(1.f * old, 2) + sub_group_non_uniform_all_equal(old);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
}
kernel void flows(read_only pipe int in, write_only pipe int out, global int *n, image2d_array_t i,
                  read_write image3d_t o) {
    reserve_id_t one = reserve_read_pipe(in, 1), all = work_group_reserve_write_pipe(out, 1);
    *n = is_valid_reserve_id(one) + read_pipe(in, one, 0, n) + get_pipe_num_packets(in);
    commit_read_pipe(in, one); work_group_commit_write_pipe(out, all);
    *n += get_image_dim(i).x + get_image_array_size(i) + get_image_channel_order(i);
    write_imagef(o, (int4)0, read_imagef(i, nearest, (float4)0) + read_imagef(o, (int4)1));
    clk_event_t gate = create_user_event(), done;
    void (^work)(local void *) = ^(local void *room) { *n = 1; };
    enqueue_kernel(get_default_queue(), 0, ndrange_1D(2, 1), 1, &gate, &done, work, 4u);
    enqueue_marker(get_default_queue(), 1, &done, 0); set_user_event_status(gate, is_valid_event(done));
    capture_event_profiling_info(done, CLK_PROFILING_COMMAND_EXEC_TIME, n); release_event(gate);
    *n += get_kernel_work_group_size(work) + get_kernel_sub_group_count_for_ndrange(ndrange_1D(1), ^{});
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
