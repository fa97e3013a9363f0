"""Data larger than the device's budget, and tuning."""

import sys
import tempfile
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import pyopencl as py
from harness import bytes_name, heading, row, seconds_of

import clbind as cl

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import tune_matmul

SCALE = "kernel void scale(global const float *in, global float *out) { out[get_global_id(0)] = 2 * in[get_global_id(0)]; }"


def run(bench):
    heading("A pass over host data, 16 times the device budget or more")
    unit = 256 << 20 if bench.is_gpu else 16 << 20
    for size in (8 * unit, 16 * unit) if bench.is_gpu else (8 * unit, 80 * unit):
        one_pass(bench, size // 2, unit // 4)
    through_files(bench)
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


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def through_files(bench):
    kernel, budgets = bench.ctx.build_program(SCALE).kernel("scale"), (32 << 20, 64 << 20)
    notes = []
    for size in 128 << 20, 1280 << 20:
        before, peaks = resident_bytes(), []
        with cl.Residency(bench.queue, *budgets) as store:
            array = store.array((size // 4096, 1024), np.float32)

            def two_passes(store=store, array=array, peaks=peaks):
                for (each,) in store.segments(
                    overwrite=[array], progress=lambda _: peaks.append(resident_bytes())
                ):
                    each.array.fill(1)
                for (each,) in store.segments(
                    write=[array], progress=lambda _: peaks.append(resident_bytes())
                ):
                    kernel(bench.queue, each.array.size, None, each.array, each.array)

            row(f"two passes over {bytes_name(size)} through files", seconds_of(two_passes), None)
            assert (array[::997] == 2).all()
        notes.append(bytes_name(max(max(peaks) - before, 1)))
    print(f"\nWith budgets of 32 MiB and 64 MiB, the process grew by {' and '.join(notes)} at most.")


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
