"""Arrays, beside PyOpenCL's."""

from statistics import median

import numpy as np
import pyopencl.array
from harness import heading, row

import clbind as cl


def run(bench):
    heading("Arrays")
    queue, py_queue = bench.queue, bench.py_queue
    for label, side, count in ("16 KiB", 64, 100), ("256 MiB", 8192, 1):
        host = np.random.default_rng(0).random((side, side), np.float32)
        a, b = cl.to_device(queue, host), pyopencl.array.to_device(py_queue, host)
        assert np.array_equal(a.get(), host) and np.array_equal(a[:, ::8].get(), b.get()[:, ::8])
        for case, ours, theirs in (
            ("`to_device`", "cl.to_device(queue, host)", "py.array.to_device(py_queue, host)"),
            ("`get`", "a.get()", "a.get()"),
            ("`get` of every 8th column", "a[:, ::8].get()", "a.get()[:, ::8]"),
        ):
            loops = bench.loop(ours, a=a, host=host), bench.loop(theirs, a=b, host=host)
            # On a virtual machine, fresh pages at times cost eight times as much, whoever asks for them.
            bench.compare(f"{case}, {label}", *loops, count=count, pick=min if count == 1 else median)
        loops = bench.loop("view.get()", view=a[:, ::8]), bench.loop("a.get()", a=a)
        bench.compare(f"`get` of that view, against its parent's, {label}", *loops, count=count, pick=min)
    bench.compare("a view", bench.loop("a[2:50, ::3]", a=a), bench.loop("a[2:50, ::3]", a=b), count=1000)
    making = "cl.Array(queue, (1000,), np.float32)", "py.array.Array(py_queue, (1000,), np.float32)"
    bench.compare("make and drop an array", *map(bench.loop, making), count=1000)
    ours, theirs = bench.kernels(
        "kernel void k(global float *v, float x) { *v = x; }", "k", [None, np.float32]
    )
    launches = (
        bench.loop("k(queue, 1, None, a, x)", k=ours, a=a),
        bench.loop("k(py_queue, (1,), None, a.data, x)", k=theirs, a=b),
    )
    bench.compare("launch with a whole array", *launches, count=500)

    heading("Strided copies on the device, 128 MiB", "a plain copy")
    flat, plain = a.reshape(-1), cl.Array(queue, a.size // 2, np.float32)
    for row_size in 1024, 1100, 16384:
        width = row_size // 4
        view = flat[: plain.size // width * 2 * width].reshape(-1, 2 * width)[:, 3 : 3 + width]
        target = plain[: view.size].reshape(view.shape)
        loops = (
            bench.loop("a.set(b)", a=target, b=view),
            bench.loop("a.set(b)", a=plain[: view.size], b=flat[: view.size]),
        )
        bench.compare(f"rows of {row_size} bytes", *loops, count=5, size=view.nbytes)

    heading("Make, clear and drop an array", "without the pool")
    unpooled = bench.ctx.queue(bench.device)
    cl.memory_pool(unpooled).cap = 0
    for label, size, count in ("4 KiB", 4096, 200), ("64 MiB", 64 << 20, 3):
        loops = [
            bench.loop("cl.zeros(on, size, 'u1'); on.finish()", on=on, size=size) for on in (queue, unpooled)
        ]
        row(label, *bench.race(loops, count))
