"""Launches with shared virtual memory as arguments, beside the same with buffers and beside PyOpenCL."""

import numpy as np
import pyopencl as py
from harness import heading, row

SOURCE = """kernel void k(global float *a, global float *b, global float *c, int i, float x) {
    a[get_global_id(0)] = x;
}"""


def run(bench):
    if "svm" not in bench.device.optional_features:
        print("\nThe device has no shared virtual memory.")
        return
    ours, theirs = bench.kernels(SOURCE, "k", [None, None, None, np.int32, np.float32])
    buffers = [bench.ctx.buffer(0, 2048) for _ in "abc"]
    shared = [bench.ctx.svm(512, "f4") for _ in "abc"]
    py_shared = [py.SVMAllocation(bench.py_ctx, 2048, 0, py.svm_mem_flags.READ_WRITE) for _ in "abc"]

    def loop(statement, kernel, memory):
        return bench.loop(statement, k=kernel, **dict(zip("abc", memory, strict=True)))

    call, perl = "k({}, (64,), None, a, b, c, 1, x)", "k.setf('mmmif', a, b, c, 1, x); "
    perl += "queue.nd_range_kernel(k, None, [64], None)"
    times = bench.race(
        [
            loop(call.format("queue"), ours, shared),
            loop(call.format("queue"), ours, [each[1:] for each in shared]),
            loop(call.format("queue"), ours, buffers),
            loop(perl, ours, shared),
            loop(perl, ours, buffers),
            loop(call.format("py_queue"), theirs, py_shared),
        ],
        count=500,
        rounds=41,
    )
    whole, slices, with_buffers, by_setf, by_setf_with_buffers, rival = times
    bench.queue.copy_svm(shared[0][1:2], found := np.zeros(1, "f4")).wait()
    assert found[0] == 499 or not bench.computes

    heading("Launches with three SVM arguments", "With buffers")
    row("`kernel(...)`", whole, with_buffers)
    row("with slices", slices, with_buffers)
    row("`setf` + `nd_range_kernel`", by_setf, by_setf_with_buffers)
    heading("The same launch beside PyOpenCL")
    row("`kernel(...)`", whole, rival)
