"""Blocking reads and writes of NumPy memory."""

import numpy as np
import pyopencl as py
from harness import bytes_name, heading

import clbind as cl

SIZES = 64, 4096, 100_000, 1 << 20, 5_000_000, 12 << 20, 17 << 20, 33 << 20, 50_000_000, 256 << 20, 1 << 30
STATEMENTS = {
    "write": ("queue.write_buffer(buffer, True, 0, host)", "py.enqueue_copy(py_queue, buffer, host)"),
    "read": ("queue.read_buffer(buffer, True, 0, size, host)", "py.enqueue_copy(py_queue, host, buffer)"),
}


def run(bench):
    heading("Blocking transfers")
    for size in SIZES if bench.computes else SIZES[:1]:
        cases(bench, np.empty(size, "u1"), bytes_name(size))
    if bench.is_gpu:
        cases(bench, cl.pinned(bench.queue, 256 << 20, "u1"), "256 MiB, `cl.pinned`")
    if bench.computes:
        round_trips(bench)


def round_trips(bench):
    heading("A launch, then a blocking call")
    ours, theirs = bench.kernels(
        "kernel void k(global float *v, float x) { *v = x; }", "k", [None, np.float32]
    )
    buffer = bench.ctx.buffer(0, 5_000_000)

    def compare(case, mine, rival, host):
        def check(count):
            bench.queue.read_buffer(buffer, True, 0, 4, found := bytearray())
            assert cl.unpack("f", found) == [host[0] if "write" in case else count - 1]
            assert host[0] == count - 1 or "read" not in case
            bench.queue.write_buffer(buffer, True, 0, bytes(4))
            host[0] = -1

        their_buffer = py.Buffer.from_int_ptr(buffer.id)
        bench.compare(
            case,
            bench.loop(f"k(queue, (1,), None, buffer, x); {mine}", k=ours, buffer=buffer, host=host),
            bench.loop(
                f"k(py_queue, (1,), None, buffer, x); {rival}", k=theirs, buffer=their_buffer, host=host
            ),
            count=100,
            check=check,
        )

    compare("`finish`", "queue.finish()", "py_queue.finish()", np.zeros(1))
    for size in 64, 100_000, 700_000, 5_000_000:
        for direction, statements in STATEMENTS.items():
            sized = (each.replace("size", str(size)) for each in statements)
            compare(f"{direction} {bytes_name(size)}", *sized, np.full(size // 4, -1, "f4"))


def cases(bench, host, label):
    size = host.size
    host[:] = np.resize(np.arange(251, dtype="u1"), size)
    buffer, sample = bench.ctx.buffer(0, size), host[::997].copy()
    for direction, (ours, theirs) in STATEMENTS.items():

        def check(count, reading=direction == "read"):
            if not reading:
                host[::997] = 0
                bench.queue.read_buffer(buffer, True, 0, size, host)
            assert np.array_equal(host[::997], sample)

        bench.compare(
            f"{direction} {label}",
            bench.loop(ours, buffer=buffer, host=host, size=size),
            bench.loop(theirs, buffer=py.Buffer.from_int_ptr(buffer.id), host=host),
            bench.in_c(bench.plain.transfer, buffer.id, host.ctypes.data, size, direction == "write"),
            count=min(max(20_000_000 // size, 1), 200),
            rounds=5 if size > 300 << 20 else 15,
            check=check,
            size=size,
        )
