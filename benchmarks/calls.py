"""Every other family of calls, on small data."""

import os
import subprocess
import sys

import numpy as np
import pyopencl as py
from harness import heading

import clbind as cl

SOURCE = "kernel void k(global float *v) { *v = 1; }"
COUNTING = bytes(range(256))
ROWS = b"".join(COUNTING[start : start + 16] for start in range(0, 256, 64))

# Both statements, what they write to, and how that then starts. `a`, `image` and `host` hold COUNTING.
# The finaliser of PyOpenCL's event for a transfer waits, so those are `kept` until the queue has finished.
COMMANDS = {
    "`fill_buffer`": (
        "queue.fill_buffer(b, word, 0, 256)",
        "py.enqueue_fill_buffer(py_queue, b, word, 0, 256)",
        ("b", np.full(64, 7, "i4").tobytes()),
    ),
    "`copy_buffer`": (
        "queue.copy_buffer(a, b, 0, 0, 256)",
        "py.enqueue_copy(py_queue, b, a, byte_count=256)",
        ("b", COUNTING),
    ),
    "`write_buffer`, not blocking": (
        "queue.write_buffer(b, False, 0, host)",
        "kept.append(py.enqueue_copy(py_queue, b, host, is_blocking=False))",
        ("b", COUNTING[:64]),
    ),
    "`read_buffer`, not blocking": (
        "queue.read_buffer(a, False, 0, 64, out)",
        "kept.append(py.enqueue_copy(py_queue, out, a, is_blocking=False))",
        ("out", COUNTING[:64]),
    ),
    "`read_buffer_rect`": (
        "queue.read_buffer_rect(a, True, 0, 0, 0, 0, 0, 0, 16, 4, 1, 64, 0, 16, 0, out)",
        "py.enqueue_copy(py_queue, out, a, buffer_origin=(0, 0), host_origin=(0, 0), region=(16, 4), "
        "buffer_pitches=(64,), host_pitches=(16,))",
        ("out", ROWS),
    ),
    "`copy_buffer_rect`": (
        "queue.copy_buffer_rect(a, b, 0, 0, 0, 0, 0, 0, 16, 4, 1, 64, 0, 16, 0)",
        "py.enqueue_copy(py_queue, b, a, src_origin=(0, 0), dst_origin=(0, 0), region=(16, 4), "
        "src_pitches=(64,), dst_pitches=(16,))",
        ("b", ROWS),
    ),
    "`write_image`": (
        "queue.write_image(canvas, True, 0, 0, 0, 4, 4, 1, 0, 0, host)",
        "py.enqueue_copy(py_queue, canvas, host, origin=(0, 0), region=(4, 4))",
        ("canvas", COUNTING[:64]),
    ),
    "`read_image`": (
        "queue.read_image(image, True, 0, 0, 0, 4, 4, 1, 0, 0, out)",
        "py.enqueue_copy(py_queue, out, image, origin=(0, 0), region=(4, 4))",
        ("out", COUNTING[:64]),
    ),
    "`copy_image`": (
        "queue.copy_image(image, canvas, 0, 0, 0, 0, 0, 0, 4, 4, 1)",
        "py.enqueue_copy(py_queue, canvas, image, src_origin=(0, 0), dest_origin=(0, 0), region=(4, 4))",
        ("canvas", COUNTING[:64]),
    ),
    "`fill_image`": (
        "queue.fill_image(canvas, 1, 1, 1, 1, 0, 0, 0, 4, 4, 1)",
        "py.enqueue_fill_image(py_queue, canvas, color, (0, 0), (4, 4))",
        ("canvas", b"\xff" * 64),
    ),
    "`map_buffer`, a store and `unmap`": (
        "m = queue.map_buffer(b); m[0] = 9; m.unmap()",
        "m, _ = py.enqueue_map_buffer(py_queue, b, 3, 0, (256,), np.uint8); m[0] = 9; m.base.release()",
        ("b", b"\x09"),
    ),
}
OTHERS = {
    "`marker`": ("queue.marker()", "py.enqueue_marker(py_queue)"),
    "`marker` after 3 events": ("queue.marker(*events)", "py.enqueue_marker(py_queue, events)"),
    "`marker` after another queue's event": ("queue.marker(apart)", "py.enqueue_marker(py_queue, [apart])"),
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
    "`queue.context`": ("queue.context", "py_queue.context"),
}
GETTERS = {
    "`device.name`": "owner.name",
    "`buffer.size`": "a.size",
    "`image.width`": "image.width",
    "`command_execution_status`, complete": "event.command_execution_status",
    "`command_execution_status`, pending": "pending.command_execution_status",
}


def operands(bench):
    """What the statements name: clbind's, then PyOpenCL's."""
    ctx, queue, copied = bench.ctx, bench.queue, cl.MEM_COPY_HOST_PTR
    memories = {
        "a": ctx.buffer_sv(copied, COUNTING),
        "b": ctx.buffer(0, 256),
        "image": ctx.image2d(copied, cl.RGBA, cl.UNORM_INT8, 4, 4, 0, COUNTING),
        "canvas": ctx.image2d(0, cl.RGBA, cl.UNORM_INT8, 4, 4),
    }
    shared = {"host": np.arange(64, dtype="u1"), "out": np.zeros(64, "u1"), "word": np.int32(7)}
    ours = {
        "events": [queue.marker() for _ in range(3)],
        "event": queue.marker(),
        "apart": ctx.queue(bench.device).marker(),
        "pending": ctx.user_event(),
        "owner": bench.device,
        "program": ctx.build_program(SOURCE),
    }
    theirs = {
        "events": [py.enqueue_marker(bench.py_queue) for _ in range(3)],
        "event": py.enqueue_marker(bench.py_queue),
        "apart": py.enqueue_marker(py.CommandQueue(bench.py_ctx)),
        "pending": py.UserEvent(bench.py_ctx),
        "owner": bench.py_queue.device,
        "program": py.Program(bench.py_ctx, SOURCE).build(),
        "rgba": py.ImageFormat(cl.RGBA, cl.UNORM_INT8),
        "color": np.ones(4, "f4"),
    }
    theirs |= {name: py.MemoryObject.from_int_ptr(memory.id) for name, memory in memories.items()}
    return ours | memories | shared, theirs | shared


def run(bench):
    heading("Other calls")
    queue, (ours, theirs) = bench.queue, operands(bench)

    def compare(case, mine, rival, check=None):
        loops = bench.loop(mine, **ours), bench.loop(rival, **theirs)
        bench.compare(case, *loops, count=20 if "drop a queue" in case else 500, rounds=21, check=check)

    def clear():
        queue.write_buffer(ours["b"], True, 0, bytes(256))
        queue.write_image(ours["canvas"], True, 0, 0, 0, 4, 4, 1, 0, 0, bytes(64))
        ours["out"][:] = 0

    for case, (mine, rival, (target, expected)) in COMMANDS.items():

        def check(count, target=target, expected=expected):
            found = {"out": ours["out"].tobytes(), "b": bytearray(), "canvas": bytearray()}
            queue.read_buffer(ours["b"], True, 0, 256, found["b"])
            queue.read_image(ours["canvas"], True, 0, 0, 0, 4, 4, 1, 0, 0, found["canvas"])
            assert found[target].startswith(expected) or not bench.computes
            clear()

        clear()
        compare(case, mine, rival, check)
    for case, statements in OTHERS.items():
        compare(case, *statements)
    for case, getter in GETTERS.items():
        assert eval(getter, ours) == eval(getter, theirs)
        compare(case, getter, getter)
    for names in ours, theirs:
        names["pending"].set_status(cl.COMPLETE)

    builds = "ctx.build_program(source)", "py.Program(py_ctx, source).build()"
    bench.compare("`build_program`, cached", *(bench.loop(each, source=SOURCE) for each in builds), count=1)
    starts("`python -c 'import ...'`", bench, "import clbind", "import pyopencl")
    if bench.computes:
        listing = "import clbind; clbind.platforms()", "import pyopencl; pyopencl.get_platforms()"
        starts("the same, and list the platforms", bench, *listing)


def starts(case, bench, *programs):
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    commands = ([sys.executable, "-c", program] for program in programs)
    bench.compare(
        case, *(lambda _, c=c: subprocess.run(c, env=cached, check=True) for c in commands), count=1
    )
