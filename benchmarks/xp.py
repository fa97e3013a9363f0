"""Computing with arrays, beside PyOpenCL with its pool, and CuPy on a GPU or NumPy on a CPU.

Each rival runs the same statement where it can. clbind's results are checked against NumPy's.
"""

import os
from functools import partial
from importlib.util import find_spec
from math import isqrt
from operator import matmul
from types import SimpleNamespace

import numpy as np
import pyopencl.algorithm
import pyopencl.array
import pyopencl.clmath
import pyopencl.clrandom
import pyopencl.tools
from harness import seconds_of, shown

import clbind as cl
from clbind import xp

LARGE = 1 << int(os.environ.get("LOG2_SIZE", "26"))
SMALL = 4096
SECONDS = 0.02  # for each timing of a rival
STEPS = 20  # of conjugate gradients
TURN = cl.elementwise("float r, float norm, float before", "float p", "p = r + norm / before * p")

# The work, its statement, and PyOpenCL's where that differs. PyOpenCL has nothing for those with "".
TABLE = [
    ("`a + b`", "a + b", None),
    ("`2*a + 3*b*c - 1`", "plain.polynomial(a, b, c)", None),
    ("the same, fused", "fused.polynomial(a, b, c)", None),
    ("`sum`, to the host", "host(xp.sum(a))", None),
    ("`dot`, to the host", "host(inner(a, b))", None),
    ("`sum((a - b)**2)`, fused", "fused.distance(a, b)", None),
    ("sum over axis 0", "xp.sum(m, axis=0)", ""),
    ("sum over axis 1", "xp.sum(m, axis=1)", ""),
    ("`m + m.T`", "m + m.T", ""),
    ("cumulative sum", "cumsum(a)", None),
    ("`a[a > 0.5]`", "a[a > 0.5]", "select(a)"),
    ("sort of uint32", "xp.sort(keys)", "sort(keys)"),
    ("uniform numbers", "rng.random(a.size, dtype=a.dtype)",
     "rng.uniform(py_queue, a.size, a.dtype, **pool)"),
    ("normal numbers", "rng.standard_normal(a.size, dtype=a.dtype)",
     "rng.normal(py_queue, a.size, a.dtype, **pool)"),
    (f"conjugate gradients, {STEPS} steps", "plain.solve(a)", None),
    ("the same, fused", "fused.solve(a)", None),
]  # fmt: skip
FOR_EACH_DTYPE = [row for row in TABLE if row[1] in ("a + b", "host(xp.sum(a))", "m + m.T")]
SCAN, SORT = ("cumulative sum", "cumsum(a)", None), ("sort", "xp.sort(a)", "")
DTYPES = {"u1": [(*SCAN[:2], ""), SORT], "i8": [SCAN, SORT], "f8": [SCAN, SORT], "c8": [(*SCAN[:2], "")]}
OTHERS = [
    ("`a[1:] + b[:-1]`", "a[1:] + b[:-1]", None),
    ("`a[::2] + b[::2]`", "a[::2] + b[::2]", ""),
    ("`m[:, 1:] * m[0, 1:]`", "m[:, 1:] * m[0, 1:]", ""),
    ("`sum(a[::-3])`", "xp.sum(a[::-3])", ""),
    ("sums of rows of 4", "xp.sum(a[: a.size // 4 * 4].reshape(-1, 4), axis=1)", ""),
    ("sums of 4 columns", "xp.sum(a[: a.size // 4 * 4].reshape(-1, 4), axis=0)", ""),
    ("sums of rows of 16", "xp.sum(a[: a.size // 16 * 16].reshape(-1, 16), axis=1)", ""),
    ("sums of 16 columns", "xp.sum(a[: a.size // 16 * 16].reshape(-1, 16), axis=0)", ""),
    ("`m[0, :, None] * m[1]`", "m[0, :, None] * m[1]", ""),
    ("`exp(a)`", "xp.exp(a)", None),
    ("`argmax(a)`", "xp.argmax(a)", ""),
    ("cumulative sum over axis 0", "cumsum(m, axis=0)", ""),
    ("cumulative sum over axis 1", "cumsum(m, axis=1)", ""),
    ("cumulative sum of `a[::2]`", "cumsum(a[::2])", ""),
    ("sort of each row", "xp.sort(m, axis=1)", ""),
    ("`argsort(keys)`", "xp.argsort(keys)", ""),
    ("`a[places]`", "a[places]", "xp.take(a, places)"),
    ("`searchsorted` among 1,000", "xp.searchsorted(edges, a)", ""),
    ("`bincount` of 256 values", "xp.bincount(octets)", ""),
    ("`histogram`", "xp.histogram(a, 100, (0, 1))[0]", ""),
    ("`m[::4] @ m[::4].T`", "m[::4] @ m[::4].T", ""),
]


def unchanged(function):
    return function


def formulas(xp, inner, fuse=unchanged, fuse_steps=unchanged, own_turn=None):
    """CuPy fuses the small formulas. clbind also fuses the steps that give arrays and an inner product."""

    @fuse
    def polynomial(a, b, c):
        return 2 * a + 3 * b * c - 1

    @fuse
    def distance(a, b):
        return xp.sum((a - b) ** 2)

    @fuse
    def stencil(left, middle, right):
        return 2.25 * middle - left - right

    @fuse
    def moved(x, along, numerator, denominator):
        return x + numerator / denominator * along

    @fuse
    def turn(residual, norm, before, out):
        out *= norm / before
        out += residual

    @fuse_steps
    def push(left, direction, right):
        pushed = stencil(left, direction, right)
        return pushed, inner(direction, pushed)

    @fuse_steps
    def descend(x, residual, direction, pushed, norm, curvature):
        residual = moved(residual, pushed, -norm, curvature)
        return moved(x, direction, norm, curvature), residual, inner(residual, residual)

    def solve(b):
        """Steps of conjugate gradients for a chain of springs. No value visits the host."""
        padded = xp.zeros_like(b)
        left, direction, right = padded[:-2], padded[1:-1], padded[2:]
        direction[:] = residual = b[1:-1]
        x, norm = xp.zeros_like(residual), inner(residual, residual)
        for _ in range(STEPS):
            (pushed, curvature), before = push(left, direction, right), norm
            x, residual, norm = descend(x, residual, direction, pushed, norm, curvature)
            (own_turn or turn)(residual, norm, before, direction)
        return x

    return SimpleNamespace(polynomial=polynomial, distance=distance, solve=solve)


def rival(xp, upload, inner=matmul, fusers=(), finish=lambda: None, **names):
    made = {"xp": xp, "plain": formulas(xp, inner), "fused": formulas(xp, inner, *fusers), "inner": inner}
    return SimpleNamespace(upload=upload, finish=finish, names=made | {"host": lambda x: x.item()} | names)


def with_pyopencl(queue):
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    arrays, algorithm = pyopencl.array, pyopencl.algorithm
    sorter = algorithm.RadixSort(queue.context, "uint *keys", key_expr="keys[i]", sort_arg_names=["keys"])

    def select(a):
        kept, count, _ = algorithm.copy_if(a, "ary[i] > 0.5f")
        return kept[: int(count.get())]

    def zeros_like(a):
        return arrays.zeros(queue, a.shape, a.dtype, allocator=pool)

    names = {name: getattr(arrays, name) for name in ("sum", "take")}
    return rival(
        SimpleNamespace(**names, exp=pyopencl.clmath.exp, zeros_like=zeros_like),
        lambda values: arrays.to_device(queue, values, allocator=pool),
        arrays.dot,
        host=lambda x: x.get(),
        cumsum=arrays.cumsum,
        select=select,
        sort=lambda keys: sorter(keys, allocator=pool)[0][0],
        rng=pyopencl.clrandom.PhiloxGenerator(queue.context, seed=0),
        pool={"allocator": pool},
    )


def turn_in_place(residual, norm, before, out):
    TURN(residual, norm, before, out=out)


def rivals_of(bench):
    upload, rng = partial(cl.to_device, bench.queue), cl.default_rng(0, bench.queue)
    rivals = {
        "clbind": rival(
            xp, upload, fusers=(cl.fuse, cl.fuse, turn_in_place), cumsum=xp.cumulative_sum, rng=rng
        ),
        "PyOpenCL": with_pyopencl(bench.py_queue),
        "NumPy": rival(np, np.asarray, cumsum=np.cumsum, rng=np.random.default_rng(0)),
    }
    if bench.is_gpu and find_spec("cupy"):
        import cupy

        finish, rng = cupy.cuda.Device().synchronize, cupy.random.default_rng(0)
        rivals["CuPy"] = rival(cupy, cupy.asarray, cupy.dot, [cupy.fuse], finish, cumsum=cupy.cumsum, rng=rng)
    return rivals


def operands(size, dtype):
    rng, side = np.random.default_rng(0), isqrt(size)
    keys = rng.integers(1 << 32, size=size, dtype="u4")
    a = (keys % 100 if dtype.kind in "iu" else keys * np.float32(2**-32)).astype(dtype)
    made = {"a": a, "b": np.roll(a, 1), "c": np.roll(a, 2), "m": a[: side * side].reshape(side, side)}
    places = (keys % np.uint32(size)).view("i4")
    return made | {"keys": keys, "places": places, "octets": keys.astype("u1"), "edges": np.sort(a[:1000])}


def check(statement, ours, numpy):
    """Compare on small operands, where NumPy is quick and its own rounding is slight."""
    if "rng" not in statement:
        got, wanted = (eval(statement, names) for names in (ours, numpy))
        assert np.allclose(np.asarray(got), wanted, rtol=1e-3, atol=1e-3), statement


def table(bench, rivals, size, dtype, rows):
    timed = [name for name in rivals if name != "NumPy" or not bench.is_gpu]
    print(f"\n### {size:,} elements of {dtype}\n\n| Work | {' | '.join(timed)} |", end="")
    print(f" Ratio to {' | Ratio to '.join(timed[1:])} |\n{'| --- ' * 2 * len(timed)}|")
    host = operands(size, dtype)
    scopes = {
        name: rivals[name].names | {key: rivals[name].upload(values) for key, values in host.items()}
        for name in {*timed, "NumPy"}
    }
    small = operands(SMALL, dtype)
    checked = [
        rivals[name].names | {key: rivals[name].upload(values) for key, values in small.items()}
        for name in ("clbind", "NumPy")
    ]
    for work, statement, theirs in rows:
        check(statement, *checked)
        texts = {name: theirs if name == "PyOpenCL" and theirs is not None else statement for name in timed}
        times = race(
            bench,
            [
                repeater(bench, text, scopes[name], rivals[name].finish) if text else None
                for name, text in texts.items()
            ],
        )
        ratios = [f"{times[0] / each:.2f}" if each else "" for each in times[1:]]
        print(f"| {work} | {' | '.join([*map(shown, times), *ratios])} |", flush=True)


def repeater(bench, statement, scope, finish):
    """A function that runs a statement for about `SECONDS`, how often it does, and the time of one run."""
    loop = bench.loop(statement, **scope)

    def run(count):
        loop(count)
        finish()

    run(1)  # It builds the kernels.
    once = seconds_of(partial(run, 1))
    count = min(int(SECONDS / once) + 1, 500)
    return SimpleNamespace(run=lambda _: run(count), count=count, once=once)


def race(bench, repeaters):
    """The time of each rival. One that is very slow is timed only once."""
    times = bench.race([each and each.once < 0.1 and each.run for each in repeaters], 1, rounds=7)
    return [
        time / each.count if time else each and each.once for each, time in zip(repeaters, times, strict=True)
    ]


def run(bench):
    rivals, single = rivals_of(bench), np.dtype("f4")
    for size in LARGE, SMALL:
        table(bench, rivals, size, single, TABLE)
    table(bench, rivals, LARGE // 4 + 12_345, single, TABLE[:-2] + OTHERS)
    for dtype, rows in DTYPES.items():
        table(bench, rivals, LARGE // 4, np.dtype(dtype), FOR_EACH_DTYPE + rows)
