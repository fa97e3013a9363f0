"""Loops ported literally from Perl. Plain C with no events stands for Perl, whose void calls cost as much."""

import subprocess
import sys

import numpy as np
from harness import heading

import clbind as cl

SOURCE = "kernel void add(global int *v, int n) { v[get_global_id(0)] += n; }"
STEPS = {
    "w": "q.write_buffer(buffer, True, 0, data)",
    "f": "k.setf('mi', buffer, 1)",
    "s": "k.set_int(1, 1)",
    "l": "q.nd_range_kernel(k, None, [256], None)",
    "b": "q.barrier()",
    "r": "q.read_buffer(buffer, True, 0, 1024, data)",
}
ROUNDS = {"launch, barrier, read": "lbr", "write, `set_int`, launch, read": "wslr", "`setf`, launch": "fl"}


def run(bench):
    heading("Loops ported from Perl", "C")
    cases(bench, "")
    if not bench.is_gpu:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                cases(bench, ", beside a busy process")
            finally:
                busy.kill()


def cases(bench, suffix):
    ctx = bench.device.platform.context(None, [bench.device])  # as in a port: one queue, and no other library
    queue, kernel = ctx.queue(bench.device), ctx.build_program(SOURCE).kernel("add")
    in_c, its_buffer, host = (
        bench.ctx.build_program(SOURCE).kernel("add"),
        bench.ctx.buffer(0, 1024),
        np.zeros(256),
    )
    bench.in_c(bench.plain.perl_round, in_c.id, b"f", its_buffer.id, None)(1)
    for case, steps in ROUNDS.items():
        buffer, data = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes(1024)), bytearray(1024)
        kernel.setf("mi", buffer, 1)
        loop = bench.loop(
            "; ".join(STEPS[step] for step in steps), q=queue, k=kernel, buffer=buffer, data=data
        )
        plain = bench.in_c(bench.plain.perl_round, in_c.id, steps.encode(), its_buffer.id, host.ctypes.data)
        bench.compare(
            case + suffix, lambda count, loop=loop: (loop(count), queue.finish()), plain, count=300, rounds=21
        )
        queue.read_buffer(buffer, True, 0, 1024, data)
        assert set(cl.unpack("l*", data)) == {300 * 22}
