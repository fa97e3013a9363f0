"""The scan: cumulative sums and products, scans with a user's operation, and the selection by a mask."""

from __future__ import annotations

from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .._api import Buffer, Queue
from ..arrays import copying
from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, Shape, packed
from . import kernels, tiles
from .dtypes import BOOL, FLOAT, HALF, INDEX, cast, ctype, supported
from .evaluation import in_background
from .functions import c_function
from .graph import checked_axis
from .kernels import checked, new
from .snippets import check_operand, declared_type, labelled
from .statistics import sum_dtype
from .tiles import SERIAL, Tile

_SHORT_ROW = 64  # Up to here, one work item takes a row.
_MANY_ROWS = 32  # Where so many lie side by side, neighbouring work items take neighbouring rows.
_ENOUGH_ITEMS = 1 << 19  # to occupy a GPU
_CPU_SPAN = 1 << 13
_LEAST_SPAN = 32
_COUNTERS: tuple[DType, ...] = np.dtype(np.uint32), np.dtype(np.uint64)


class Combiner(NamedTuple):
    """An associative way to combine the values `a` and `b`, in OpenCL C."""

    dtype: DType
    combine: str
    identity: str
    preamble: str = ""


@cache
def _arithmetic(name: str, dtype: DType) -> Combiner:
    dtype = FLOAT if dtype == HALF else dtype
    function, definitions = c_function(name, dtype)
    identity = cast(str(int(name == "multiply")), np.dtype(np.int32), dtype)
    return Combiner(dtype, f"{function}(a, b)", identity, "\n".join(definitions))


def counter_for(most: int) -> DType:
    """The dtype to count with."""
    return _COUNTERS[most >= 1 << 32]


def _preamble(combiner: Combiner, source: DType, wanted: DType) -> str:
    dtype, combine, identity, preamble = combiner
    name = "bool" if dtype == BOOL else ctype(dtype)
    loaded = cast(f"({cast('(x)', source, wanted)})", wanted, dtype)
    functions = (
        f"{preamble}\n{name} xp_combine({name} a, {name} b) {{ return\n{combine}\n; }}\n"
        f"{name} xp_identity(void) {{ return\n{identity}\n; }}"
    )
    return (
        f"{kernels.without_macros(functions)}\n"
        f"#define LOAD(x) {loaded}\n#define UNLOAD(x) {cast('(x)', dtype, wanted)}\n"
    )


def _cut(queue: Queue, shape: Shape, axis: int, itemsize: int) -> tuple[Tile, int]:
    """The tile for rows along an axis, and the span of a chunk."""
    beside = prod(shape[axis + 1 :])  # in the result, whose writes cost more than the reads
    if kernels.is_cpu(queue):
        return SERIAL, _LEAST_SPAN if beside * itemsize >= 64 else _CPU_SPAN
    if shape[axis] <= _SHORT_ROW or beside >= _MANY_ROWS:
        return SERIAL, max(prod(shape) // _ENOUGH_ITEMS, _SHORT_ROW)
    tile = tiles.tile_for(queue, shape[axis], itemsize, 2 * itemsize)
    return tile, tile.size or _CPU_SPAN


class _Passes(NamedTuple):
    total: tiles.Launch
    scan: tiles.Launch
    numbers: tuple[Any, ...]  # the kernels' last parameters
    totals: Shape  # the rows, and the chunks of each


def _passes(
    queue: Queue, source: Layout, result: Layout, axis: int, dtype: DType, preamble: str, **macros: object
) -> _Passes | None:
    """The passes between two views, unless they have too many axes."""
    shape, steps = (
        source.shape,
        [[stride // each.itemsize for stride in each.strides] for each in (source, result)],
    )
    along = [each.pop(axis) for each in steps]
    if not (walk := tiles.walk(shape[:axis] + shape[axis + 1 :], *steps)):
        return None
    (tile, span), length = _cut(queue, shape, axis, dtype.itemsize), shape[axis]
    rows, chunks = prod(shape) // length, -(-length // span)
    both = [
        tiles.kernel(queue, "scan.cl", name, tile, preamble, value_t=dtype, **macros)
        for name in ("xp_total", "xp_scan")
    ]
    # On a CPU a group is a thread's share, so a long span is one by itself.
    if tile != SERIAL or (kernels.is_cpu(queue) and min(span, length) >= 1024):
        total, scan = (tiles.in_groups(each, rows * chunks, tile.lanes) for each in both)
    else:
        total, scan = (tiles.for_items(each, queue, rows * chunks) for each in both)
    starts = [each.offset // each.itemsize for each in (source, result)]
    return _Passes(total, scan, (*starts, *along, *walk, rows, length, span, chunks), (rows, chunks))


@tiles.remembered
def _scanning(
    queue: Queue, source: Layout, given: DType, result: Layout, wanted: DType, axis: int, combiner: Combiner
) -> _Passes | None:
    preamble = _preamble(combiner, given, wanted)
    return _passes(queue, source, result, axis, combiner.dtype, preamble, source_t=given, result_t=wanted)


def scan_into(result: Array, x: Array, axis: int, combiner: Combiner, exclusive: bool = False) -> Array:
    """Scan along an axis, into a view of new memory.

    Work groups never wait for each other. Where a row has several chunks, a first pass finds their totals.
    """
    if 0 in x._layout.shape:
        return result
    queue, x = x._queue, kernels.usable(x)
    if not (plan := _scanning(queue, x._layout, x._dtype, result._layout, result._dtype, axis, combiner)):
        return scan_into(result, kernels.gathered(x), axis, combiner, exclusive)
    carries: Array | Buffer
    carries = unused = tiles.unused(result)
    if plan.totals[1] > 1:
        totals = new(queue, plan.totals, combiner.dtype)
        plan.total(queue, x, totals, *plan.numbers)
        carries = scan_into(new(queue, plan.totals, combiner.dtype), totals, 1, combiner)
    plan.scan(queue, x, unused, result, carries, exclusive, *plan.numbers)
    return result


def running_sum(x: Array, axis: int, exclusive: bool = False) -> Array:
    """The cumulative sum in the array's own dtype."""
    return scan_into(new(x.queue, x.shape, x.dtype), x, axis, _arithmetic("add", x.dtype), exclusive)


@tiles.remembered
def _selecting(queue: Queue, mask: Layout, values: Layout | None) -> Any:
    counter = counter_for(mask.shape[0])
    preamble = _preamble(_arithmetic("add", counter), np.dtype(np.uint8), BOOL)  # Any byte but 0 counts once.
    macros = {"source_t": BOOL, "result_t": tiles.UNITS[values.itemsize] if values else INDEX}
    return _passes(
        queue,
        mask,
        values or packed(mask.shape, 1),
        0,
        counter,
        preamble,
        SELECT=True,
        PLACES=not values,
        **macros,
    )


def selected(mask: Array, values: Array | None = None) -> Array:
    """The values where a mask of their shape is true, in C order, or else the flat places of those.

    The count comes to the host, since it is the result's length.
    """
    queue, dtype = (mask._queue, INDEX) if values is None else (values._queue, values._dtype)
    mask = tiles.flat(mask)
    if not (length := mask._layout.shape[0]):
        return new(queue, (0,), dtype)
    values = None if values is None else tiles.flat(values)
    total, scan, numbers, (_, chunks) = _selecting(
        queue, mask._layout, None if values is None else values._layout
    )
    counts = new(queue, (chunks,), counter_for(length))
    picked = tiles.unused(counts) if values is None else values
    if chunks == 1:  # One launch does it, and the few spare bytes stay behind the result.
        scan(queue, mask, picked, result := new(queue, (length,), dtype), counts, True, *numbers)
        result._layout = packed((counts.get().item(),), dtype.itemsize)
        result._storage.nbytes = result.nbytes
    else:
        total(queue, mask, counts, *numbers)
        ends = running_sum(counts, 0)
        scan(queue, mask, picked, result := new(queue, (ends[-1].item(),), dtype), ends, True, *numbers)
    return result


def _cumulative(name: str, x: Array, axis: int | None, dtype: npt.DTypeLike | None, initial: bool) -> Array:
    if (x := checked(x)).ndim > 1 and axis is None:
        raise ValueError(f"an array of the shape {x.shape} needs an axis to accumulate along")
    x = x if x.ndim else x.reshape(1)
    axis = checked_axis(axis or 0, x.ndim)
    kind = sum_dtype(x.dtype) if dtype is None else supported(dtype, x.queue)
    result = rest = new(x.queue, (*x.shape[:axis], x.shape[axis] + bool(initial), *x.shape[axis + 1 :]), kind)
    if initial:
        before = (slice(None),) * axis
        result[(*before, 0)].fill(int(name == "multiply"))
        rest = result[(*before, slice(1, None))]
    scan_into(rest, x, axis, _arithmetic(name, kind))
    return result


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: npt.DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """The sums up to each element. They are the same from run to run."""
    return _cumulative("add", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: npt.DTypeLike | None = None, include_initial: bool = False
) -> Array:
    """The products up to each element."""
    return _cumulative("multiply", x, axis, dtype, include_initial)


class Scan:
    """A scan with an associative operation, which need not commute. `scan` makes one."""

    def __init__(self, combiner: Combiner) -> None:
        self._combiner = combiner

    def __call__(self, x: Array, axis: int = 0, exclusive: bool = False) -> Array:
        """Each element combined with all before it. With `exclusive`, only those, or else the identity."""
        x = self._operand(x)
        result = new(x.queue, x.shape, self._combiner.dtype)
        return scan_into(result, x, checked_axis(axis, x.ndim), self._combiner, bool(exclusive))

    async def prepare(self, x: Array, axis: int = 0, exclusive: bool = False) -> None:
        """Build what the same call needs, without holding the event loop."""
        await in_background(self._build, self._operand(x), checked_axis(axis, x.ndim))
        if kernels.is_awkward(x) or x.ndim > tiles.AXES:
            await copying.prepare(x.queue)

    def _operand(self, x: Array) -> Array:
        check_operand((x := checked(x)).dtype, "the scan", self._combiner.dtype)
        return x

    def _build(self, x: Array, axis: int) -> None:
        shape, given, dtype = x.shape, x.dtype, self._combiner.dtype
        while prod(shape):  # The kernels depend on the shape, but not on the strides.
            source, result = packed(shape, given.itemsize), packed(shape, dtype.itemsize)
            plan: Any = _scanning(x.queue, source, given, result, dtype, axis, self._combiner)
            shape, axis, given = plan.totals if plan.totals[1] > 1 else (0,), 1, dtype


def scan(type: str, combine: str, identity: str, preamble: str = "") -> Scan:
    """A scan of an OpenCL type. `combine` is an expression of the earlier value `a` and the later `b`."""
    texts = labelled(combine, "combine"), labelled(identity, "identity"), labelled(preamble, "preamble")
    return Scan(Combiner(declared_type(type), *texts))
