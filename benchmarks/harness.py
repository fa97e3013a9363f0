"""Times rivals in turn on one device, and prints a Markdown table."""

import ctypes
import subprocess
import time
import timeit
import warnings
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import pyopencl as py

import clbind as cl
from clbind._native import library

ROUNDS = 15
_ENTRY_POINTS = """SetKernelArg EnqueueNDRangeKernel EnqueueReadBuffer EnqueueWriteBuffer
EnqueueBarrierWithWaitList ReleaseEvent Finish"""
_LOOP = """
def run(count):
    kept = []
    for x in FLOATS[:count]:
        {}
    queue.finish()
    py_queue.finish()
"""

warnings.simplefilter("ignore", py.CompilerWarning)
with suppress(py.Error):  # Its own loader crashes on PoCL 7.1's objects that are older than it.
    py.get_platforms()


def plain_c(folder):
    path = Path(folder, "plain.so")
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", path, Path(__file__).with_name("plain.c")],
        check=True,
    )
    plain, opencl = ctypes.CDLL(path), ctypes.CDLL(library.load())
    for name in _ENTRY_POINTS.split():
        ctypes.c_void_p.in_dll(plain, f"cl{name}").value = ctypes.cast(
            opencl[f"cl{name}"], ctypes.c_void_p
        ).value
    plain.launch.argtypes = plain.transfer.argtypes = plain.perl_round.argtypes = [ctypes.c_void_p] * 6
    return plain


class Bench:
    """One context for all rivals, and a queue for each."""

    def __init__(self, folder, computes):
        self.computes = computes  # false on the test driver, whose kernels do nothing
        self.queue = cl.default_queue()
        self.ctx, self.device = self.queue.context, self.queue.device
        self.py_ctx = py.Context.from_int_ptr(self.ctx.id)
        self.py_queue, self.c_queue = py.CommandQueue(self.py_ctx), self.ctx.queue(self.device)
        self.plain = plain_c(folder)
        self.is_gpu = computes and bool(self.device.type & cl.DEVICE_TYPE_GPU)

    def kernels(self, source, name, scalars):
        """A kernel for clbind, and one that PyOpenCL keeps and knows the scalar types of."""
        theirs = py.Kernel(py.Program(self.py_ctx, source).build(), name)
        theirs.set_scalar_arg_dtypes(scalars)
        return self.ctx.build_program(source).kernel(name), theirs

    def loop(self, statement, **names):
        """A function that runs a statement `count` times, with a changing float `x`, then finishes."""
        names |= {"cl": cl, "py": py, "np": np, "ctx": self.ctx, "queue": self.queue, "device": self.device}
        names |= {"py_ctx": self.py_ctx, "py_queue": self.py_queue}
        exec(_LOOP.format(statement), scope := {"FLOATS": [float(index) for index in range(5000)], **names})
        return scope["run"]

    def in_c(self, function, *arguments):
        def run(count):
            assert function(count, self.c_queue.id, *arguments) == 0

        return run

    def race(self, rivals, count, rounds=ROUNDS, check=None, pick=median):
        """The median seconds for one repetition by each rival. `check` follows an untimed first run."""
        times = [[] for _ in rivals]
        for turn in range(rounds + 1):
            for index in np.random.default_rng(turn).permutation(len(rivals)):
                if rivals[index]:
                    times[index].append(timeit.timeit(lambda run=rivals[index]: run(count), number=1) / count)
                    if check and not turn:
                        check(count)
        return [pick(each[1:]) if each else None for each in times]

    def compare(
        self, case, ours, theirs, plain=None, *, count, rounds=ROUNDS, check=None, size=None, pick=median
    ):
        row(case, *self.race([ours, theirs, plain], count, rounds, check, pick), size=size)

    def busy_kernels(self):
        """Both kernels of a loop with one work item, their argument, and the loop's rounds per second."""
        source = (
            "kernel void busy(global uint *x, uint n) { uint v = *x; while (n--) v = v * v + n; *x = v; }"
        )
        ours, theirs = self.kernels(source, "busy", [None, np.uint32])
        cell, timed = self.ctx.buffer(0, 4), self.ctx.queue(self.device, cl.QUEUE_PROFILING_ENABLE)
        events = [ours(timed, 1, None, cell, 5_000_000) for _ in range(3)]
        timed.finish()
        return ours, theirs, cell, py.Buffer.from_int_ptr(cell.id), 5_000_000 / events[-1].duration


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def heading(title, rival="PyOpenCL"):
    print(
        f"\n### {title}\n\n| Case | clbind | {rival} | Ratio | C |\n| --- | --- | --- | --- | --- |",
        flush=True,
    )


def shown(seconds, size=None):
    if seconds is None:
        return ""
    if size and size >= 1 << 20:
        return f"{float(f'{size / seconds / 1e9:.3g}'):g} GB/s"
    if seconds >= 2:
        return f"{seconds:.3g} s"
    return (
        f"{seconds * 1e3:.4g} ms" if seconds >= 1e-2 else f"{seconds * 1e6:.{3 if seconds < 1e-3 else 4}g} us"
    )


def row(case, ours, theirs, plain=None, size=None):
    ratio = f"{ours / theirs:.2f}" if theirs else ""
    print(
        f"| {case} | {shown(ours, size)} | {shown(theirs, size)} | {ratio} | {shown(plain, size)} |",
        flush=True,
    )


def bytes_name(size):
    unit = min((size.bit_length() - 1) // 10, 3)
    return f"{size / 1024**unit:.3g} {('B', 'KiB', 'MiB', 'GiB')[unit]}"
