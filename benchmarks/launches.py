"""Launches of 64 work items, 500 at a time, with a float argument that changes."""

import numpy as np
import pyopencl as py
from harness import heading

import clbind as cl

TYPES = {"m": ("global float *", None), "i": ("int ", np.int32), "f": ("float ", np.float32)}


def run(bench):
    heading("Launches")
    for letters in "mmmif", "m", "mf", "mmmmmmmmiiiiffff":
        cases(bench, letters)


def cases(bench, letters):
    parameters = ", ".join(f"{TYPES[letter][0]}p{index}" for index, letter in enumerate(letters))
    result = f"p{len(letters) - 1}" if "f" in letters else "499"
    source = f"kernel void k({parameters}) {{ p0[get_global_id(0)] = {result}; }}"
    ours, theirs = bench.kernels(source, "k", [TYPES[letter][1] for letter in letters])
    buffer, in_c = bench.ctx.buffer(0, 2048), ours.program.kernel("k")
    arguments = ", ".join({"m": "buffer", "i": "1", "f": "x"}[letter] for letter in letters)

    def check(count):
        data = bytearray()
        bench.queue.read_buffer(buffer, True, 0, 4, data)
        assert cl.unpack("f", data) == [count - 1] or not bench.computes
        bench.queue.write_buffer(buffer, True, 0, bytes(4))

    def compare(case, statement, rival="k(py_queue, (64,), None, {})", plain=None, kernel=theirs):
        first = bench.loop(statement.format(arguments), k=ours, buffer=buffer)
        second = bench.loop(rival.format(arguments), k=kernel, buffer=py.Buffer.from_int_ptr(buffer.id))
        third = (
            None
            if plain is None
            else bench.in_c(bench.plain.launch, in_c.id, letters.encode(), buffer.id, plain)
        )
        bench.compare(
            f"{case}, {len(letters)} argument" + "s" * (len(letters) > 1),
            first,
            second,
            third,
            count=500,
            rounds=41,
            check=check,
        )

    perl = f"k.setf({letters!r}, {{}}); queue.nd_range_kernel(k, None, [64], None)"
    compare("`kernel(...)`", "k(queue, (64,), None, {})", plain=True)
    compare("`event=False`", "k(queue, (64,), None, {}, event=False)", plain=False)
    compare("`setf` + `nd_range_kernel`", perl)
    if letters == "mmmif":
        tutorial = "k(py_queue, (64,), None, buffer, buffer, buffer, np.int32(1), np.float32(x))"
        untuned = py.Kernel(theirs.program, "k")
        compare("against the tutorial spelling", "k(queue, (64,), None, {})", tutorial, kernel=untuned)
        compare(
            "two global sizes in turn",
            *(f"k({q}, (32 if x % 2 else 64,), None, {{}})" for q in ("queue", "py_queue")),
        )
        compare(
            "a new global size each time",
            *(f"k({q}, (1 + int(x),), (1,), {{}})" for q in ("queue", "py_queue")),
        )
        compare(
            "after one event",
            "kept = [k(queue, (64,), None, {}, wait=kept)]",
            "kept = [k(py_queue, (64,), None, {}, wait_for=kept)]",
        )
        compare(
            "with a new buffer that is then dropped",
            "k(queue, (64,), None, buffer, ctx.buffer(1, 4096), buffer, 1, x)",
            "k(py_queue, (64,), None, buffer, py.Buffer(py_ctx, 1, 4096), buffer, 1, x)",
        )
        ours.setf(letters, buffer, buffer, buffer, 1, 0)
        setters = (
            bench.loop("k.set_float(4, x)", k=ours),
            bench.loop("k.set_arg(4, np.float32(x))", k=untuned),
        )
        bench.compare("`set_float`", *setters, count=2000)
        theirs_set = bench.loop("k.set_arg(0, buffer)", k=untuned, buffer=py.Buffer.from_int_ptr(buffer.id))
        bench.compare(
            "`set_buffer`",
            bench.loop("k.set_buffer(0, buffer)", k=ours, buffer=buffer),
            theirs_set,
            count=2000,
        )
