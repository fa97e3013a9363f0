"""Data larger than the device's budget, and tuning."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import pyopencl as py
from harness import bytes_name, heading, row, seconds_of

import clbind as cl

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import tune_matmul

BUDGETS = 32 << 20, 64 << 20
SCALE = """kernel void scale(global const float *in, global float *out) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}"""


def run(bench):
    heading("A pass over host data, of 16 times the device budget")
    for budget in (64 << 20, 256 << 20) if bench.is_gpu else (16 << 20,):
        one_pass(bench, 8 * budget, budget)
    through_files()
    tuning(bench, 4096 if bench.is_gpu else 512)


def one_pass(bench, size, budget):
    ours, theirs = bench.kernels(SCALE, "scale", [None, None])
    source = np.random.default_rng(0).random((size // 4096, 1024), np.float32)
    target, store = np.ones_like(source), cl.Residency(bench.queue, budget)
    src, dst = store.from_numpy(source), store.from_numpy(target)
    rows, buffers = budget // 2 // 4096, [py.Buffer(bench.py_ctx, 1, budget // 2) for _ in range(2)]

    def segmented(count):
        for a, b in store.segments(read=[src], overwrite=[dst]):
            ours(bench.queue, a.array.size, None, a.array, b.array)

    def plain_loop(count):
        for start in range(0, len(source), rows):
            py.enqueue_copy(bench.py_queue, buffers[0], source[start : start + rows])
            theirs(bench.py_queue, (source[start : start + rows].size,), None, *buffers)
            py.enqueue_copy(bench.py_queue, target[start : start + rows], buffers[1])

    def check(count):
        assert np.array_equal(target[::61], 2 * source[::61])
        target[::61] = 0

    label = f"{bytes_name(size)} in and out, budget {bytes_name(budget)}"
    bench.compare(label, segmented, plain_loop, count=1, rounds=3, check=check)


def peak_memory():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def two_passes(size):
    """The seconds to write an array and then update it, and how much that made the process grow."""
    queue = cl.default_queue()
    kernel = queue.context.build_program(SCALE).kernel("scale")
    for rows in 1024, size // 4096:  # The first turn loads the driver's compiler.
        before, start = peak_memory(), time.perf_counter()
        with cl.Residency(queue, *BUDGETS) as store:
            array = store.array((rows, 1024), np.float32)
            for (each,) in store.segments(overwrite=[array]):
                each.array.fill(1)
            for (each,) in store.segments(write=[array]):
                kernel(queue, each.array.size, 64, each.array, each.array)
            seconds = time.perf_counter() - start
            assert (array[::997] == 2).all()
    return seconds, peak_memory() - before


def through_files():
    growths = []
    for size in 512 << 20, 5 << 30:
        code = f"import large; print(*large.two_passes({size}))"  # in a process whose memory is all its own
        seconds, growth = subprocess.check_output(
            [sys.executable, "-c", code], cwd=Path(__file__).parent
        ).split()
        row(f"two passes over {bytes_name(size)} through files", float(seconds), None)
        growths.append(bytes_name(int(growth) + 1))
    budgets = " and ".join(map(bytes_name, BUDGETS))
    print(f"\nWith device and host budgets of {budgets}, the process grew by {' and '.join(growths)}.")


def tuning(bench, n):
    queue = bench.ctx.queue(bench.device, cl.QUEUE_PROFILING_ENABLE)
    left, right = np.random.default_rng(0).random((2, n, n), np.float32)
    args = cl.to_device(queue, left), cl.to_device(queue, right), cl.zeros(queue, (n, n), np.float32), n
    expected = left[:8] @ right
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict("os.environ", XDG_CACHE_HOME=cache):
        best = cl.tune(
            queue, tune_matmul.patterns(n), args, lambda: np.allclose(args[2][:8].get(), expected, rtol=1e-3)
        )

    naive = cl.Pattern("naive", tune_matmul.SOURCE, "naive", sizes=lambda: ((n, n), None))
    usable = [(result.name, result.defines) for result in best.results if result.seconds] + [("naive", {})]
    candidates = [each for pattern in (*tune_matmul.patterns(n), naive) for each in pattern._candidates()]
    kernels = [
        (each, each.build(bench.ctx)) for each in candidates if (each.pattern.name, each.defines) in usable
    ]
    times = [
        [
            seconds_of(lambda each=each, kernel=kernel: each.launch(kernel, queue, args, (), True).wait())
            for each, kernel in kernels
        ]
        for _ in range(9)
    ]
    medians = [median(column) for column in zip(*times, strict=True)]
    chosen = medians[
        [(each.pattern.name, each.defines) for each, _ in kernels].index((best.name, best.defines))
    ]
    heading(f"Tuned product of {n} x {n} matrices: {best.name} with {best.defines}", "the rival")
    row("against the best of an exhaustive timing", chosen, min(medians))
    row("against the naive kernel", chosen, medians[-1])
