"""Every other family of calls, on small data."""

import os
import subprocess
import sys

import numpy as np
import pyopencl as py
from harness import heading

import clbind as cl

SOURCE = "kernel void k(global float *v) { *v = 1; }"
RECTANGLE = (
    "buffer_origin=(0, 0), host_origin=(0, 0), region=(16, 4), buffer_pitches=(64,), host_pitches=(16,)"
)
CASES = {
    "`fill_buffer`": (
        "queue.fill_buffer(a, word, 0, 256)",
        "py.enqueue_fill_buffer(py_queue, a, word, 0, 256)",
    ),
    "`copy_buffer`": (
        "queue.copy_buffer(a, b, 0, 0, 256)",
        "py.enqueue_copy(py_queue, b, a, byte_count=256)",
    ),
    "`write_buffer`, not blocking": (
        "queue.write_buffer(a, False, 0, host)",
        "kept.append(py.enqueue_copy(py_queue, a, host, is_blocking=False))",  # Its finaliser waits.
    ),
    "`read_buffer_rect`": (
        "queue.read_buffer_rect(a, True, 0, 0, 0, 0, 0, 0, 16, 4, 1, 64, 0, 16, 0, host)",
        f"py.enqueue_copy(py_queue, host, a, {RECTANGLE})",
    ),
    "`copy_buffer_rect`": (
        "queue.copy_buffer_rect(a, b, 0, 0, 0, 0, 0, 0, 16, 4, 1, 64, 0, 64, 0)",
        "py.enqueue_copy(py_queue, b, a, src_origin=(0, 0), dst_origin=(0, 0), region=(16, 4), "
        "src_pitches=(64,), dst_pitches=(64,))",
    ),
    "`write_image`": (
        "queue.write_image(image, True, 0, 0, 0, 4, 4, 1, 0, 0, host)",
        "py.enqueue_copy(py_queue, image, host, origin=(0, 0), region=(4, 4))",
    ),
    "`fill_image`": (
        "queue.fill_image(image, 1, 1, 1, 1, 0, 0, 0, 4, 4, 1)",
        "py.enqueue_fill_image(py_queue, image, color, (0, 0), (4, 4))",
    ),
    "`map_buffer` and `unmap`": (
        "queue.map_buffer(a).unmap()",
        "py.enqueue_map_buffer(py_queue, a, 3, 0, (256,), np.uint8)[0].base.release(py_queue)",
    ),
    "`marker`": ("queue.marker()", "py.enqueue_marker(py_queue)"),
    "`marker` after 3 events": ("queue.marker(*events)", "py.enqueue_marker(py_queue, events)"),
    "`finish`, idle": ("queue.finish()", "py_queue.finish()"),
    "`wait`, complete": ("event.wait()", "event.wait()"),
    "make and drop a buffer": ("ctx.buffer(1, 4096)", "py.Buffer(py_ctx, 1, 4096)"),
    "make and drop an image": (
        "ctx.image2d(1, cl.RGBA, cl.UNORM_INT8, 4, 4)",
        "py.create_image(py_ctx, 1, rgba, (4, 4))",
    ),
    "make and drop a queue": ("ctx.queue(device)", "py.CommandQueue(py_ctx, owner)"),
    "make and drop a kernel": ("program.kernel('k')", "py.Kernel(program, 'k')"),
    "make and set a user event": ("ctx.user_event().set_status(0)", "py.UserEvent(py_ctx).set_status(0)"),
    "`device.name`": ("owner.name", "owner.name"),
    "`buffer.size`": ("a.size", "a.size"),
    "`queue.context`": ("queue.context", "py_queue.context"),
    "`command_execution_status`": ("event.command_execution_status", "event.command_execution_status"),
}


def run(bench):
    heading("Other calls")
    ctx, queue, host = bench.ctx, bench.queue, np.arange(64, dtype="u1")
    shared = {"host": host, "word": np.int32(7), "color": np.ones(4, "f4"), "kept": []}
    ours = {
        "a": ctx.buffer(0, 256),
        "b": ctx.buffer(0, 256),
        "image": ctx.image2d(0, cl.RGBA, cl.UNORM_INT8, 4, 4),
    }
    ours |= {"events": [queue.marker() for _ in range(3)], "event": queue.marker()}
    ours |= {"owner": bench.device, "program": ctx.build_program(SOURCE)}
    theirs = {name: py.MemoryObject.from_int_ptr(ours[name].id) for name in ("a", "b", "image")}
    theirs |= {
        "events": [py.enqueue_marker(bench.py_queue) for _ in range(3)],
        "event": py.enqueue_marker(bench.py_queue),
    }
    theirs |= {"owner": bench.py_queue.device, "program": py.Program(bench.py_ctx, SOURCE).build()}
    theirs["rgba"] = py.ImageFormat(cl.RGBA, cl.UNORM_INT8)

    def check(count):
        shared["kept"].clear()

    for case, (mine, rival) in CASES.items():
        loops = bench.loop(mine, **ours, **shared), bench.loop(rival, **theirs, **shared)
        bench.compare(case, *loops, count=20 if "a queue" in case else 500, rounds=21, check=check)
    copied = bytearray()
    queue.read_buffer(ours["b"], True, 0, 16, copied)
    assert copied == host[:16].tobytes() or not bench.computes

    builds = "ctx.build_program(source)", "py.Program(py_ctx, source).build()"
    bench.compare("`build_program`, cached", *(bench.loop(each, source=SOURCE) for each in builds), count=1)
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    commands = ([sys.executable, "-c", f"import {module}"] for module in ("clbind", "pyopencl"))
    bench.compare(
        "`python -c 'import ...'`",
        *(lambda _, c=c: subprocess.run(c, env=cached, check=True) for c in commands),
        count=1,
    )
