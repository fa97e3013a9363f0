"""Where the binding's own time goes, and what cffi costs with no check and no wrapper."""

import numpy as np
import pyopencl as py
from harness import heading, row

import clbind as cl
from clbind._native.extension import NULL, ffi, lib

SOURCE = "kernel void k(global float *a, global float *b, global float *c, int n, float x) {}"
BARE = {
    "`marker`": (
        "clReleaseEvent(clEnqueueMarkerWithWaitList(q, 0, NULL, True))",
        "py.enqueue_marker(py_queue)",
    ),
    "`fill_image`": (
        "clReleaseEvent(clEnqueueFillImage(q, m, black, 0, 0, 0, 4, 4, 1, 0, NULL, True))",
        "py.enqueue_fill_image(py_queue, image, color, (0, 0), (4, 4))",
    ),
    "make and drop a buffer": (
        "clReleaseMemObject(clCreateBuffer(c, 1, 4096, NULL))",
        "py.Buffer(py_ctx, 1, 4096)",
    ),
    "make and set a user event": (
        "e = clCreateUserEvent(c); clSetUserEventStatus(e, 0); clReleaseEvent(e)",
        "py.UserEvent(py_ctx).set_status(0)",
    ),
    "`command_execution_status`": (
        "a = new(pointer); clGetEventInfo(p, cl.EVENT_COMMAND_EXECUTION_STATUS, 4, a, NULL); a[0]",
        "pending.command_execution_status",
    ),
}


def run(bench):
    launch(bench)
    heading("Bare cffi calls")
    image, pending = bench.ctx.image2d(0, cl.RGBA, cl.UNORM_INT8, 4, 4), bench.ctx.user_event()
    ours = {name: getattr(lib, name) for name in dir(lib) if name.startswith("cl") and name[2].isupper()}
    ours |= {"q": bench.queue._state.handle, "c": bench.ctx.id, "m": image.id, "p": pending.id, "NULL": NULL}
    ours |= {"black": bytes(16), "new": ffi.new, "pointer": ffi.typeof("cl_int *")}
    theirs = {"image": py.Image.from_int_ptr(image.id), "pending": py.Event.from_int_ptr(pending.id)}
    for case, (mine, rival) in BARE.items():
        loops = bench.loop(mine, **ours), bench.loop(rival, **theirs, color=np.zeros(4, "f4"))
        bench.compare(case, *loops, count=2000, rounds=41)


def launch(bench):
    kernel, buffer = bench.ctx.build_program(SOURCE).kernel("k"), bench.ctx.buffer(0, 256)
    launcher, queue = kernel._state.bind(), bench.queue._state
    names = {"k": kernel, "b": buffer, "q": queue.handle, "m": buffer._state.argument, "NULL": NULL}
    names |= {"header": launcher.header(queue, (64,), None, None)[1], "pack": launcher.pack}
    names["launch"] = lib.clbind_launch
    steps = {
        "packing": "pack(header, m, m, m, 1, x)",
        "and the call into C": "launch(q, pack(header, m, m, m, 1, x), 0, NULL, False)",
        "and the checks and the queue's lock": "k(queue, (64,), None, b, b, b, 1, x, event=False)",
        "and the event": "k(queue, (64,), None, b, b, b, 1, x)",
    }
    heading("A launch with 5 arguments, step by step", "")
    times = bench.race([bench.loop(statement, **names) for statement in steps.values()], 2000, 41)
    for step, seconds in zip(steps, times, strict=True):
        row(step, seconds, None)
