"""The scan: cumulative sums and products, scans with a user's operation, and the selection by a mask."""

from __future__ import annotations

from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .._api import Buffer, Kernel, Queue
from ..arrays import copying
from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, Shape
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
_CPU_SPAN = 1 << 15
_LEAST_SPAN = 32
_BYTE, *_COUNTERS = np.dtype(np.uint8), np.dtype(np.uint32), np.dtype(np.uint64)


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


@lru_cache(256)
def _preamble(combiner: Combiner, source: DType, wanted: DType) -> str:
    dtype, combine, identity, preamble = combiner
    name, loaded = ctype(dtype), cast(f"({cast('(x)', source, wanted)})", wanted, dtype)
    return (
        f"{preamble}\n{name} xp_combine({name} a, {name} b) {{ return (\n{combine}\n); }}\n"
        f"{name} xp_identity(void) {{ return (\n{identity}\n); }}\n"
        f"#define LOAD(x) {loaded}\n#define UNLOAD(x) {cast('(x)', dtype, wanted)}\n"
    )


class _Plan(NamedTuple):
    """How the rows of a view are cut up."""

    tile: Tile
    rows: int
    length: int
    span: int
    chunks: int


def _plan(queue: Queue, shape: Shape, axis: int, itemsize: int) -> _Plan:
    length = shape[axis]
    rows = prod(shape) // length
    beside = prod(shape[axis + 1 :])  # in the result, whose writes cost more than the reads
    if kernels.is_cpu(queue):
        tile, span = SERIAL, _LEAST_SPAN if beside * itemsize >= 64 else _CPU_SPAN
    elif length <= _SHORT_ROW or beside >= _MANY_ROWS:
        tile, span = SERIAL, max(length * rows // _ENOUGH_ITEMS, _SHORT_ROW)
    else:
        tile = tiles.tile_for(queue, length, itemsize, 2 * itemsize)
        span = tile.size or _CPU_SPAN
    return _Plan(tile, rows, length, span, -(-length // span))


def _launch(scan: Kernel, queue: Queue, plan: _Plan, *arguments: Any) -> None:
    lanes, count = plan.tile.lanes, plan.rows * plan.chunks
    if lanes > 1:
        kernels.launch(scan, queue, count * lanes, lanes, *arguments)
    else:  # On a CPU a group is a thread's share, so a long span is one by itself.
        is_long = kernels.is_cpu(queue) and min(plan.span, plan.length) >= 1024
        tiles.launch_items(scan, queue, count, *arguments, most=1 if is_long else 256)


def _kernel(queue: Queue, combiner: Combiner, tile: Tile, source: DType, result: DType) -> Kernel:
    types = {"source_t": source, "value_t": combiner.dtype, "result_t": result}
    return tiles.kernel(queue, "scan.cl", "scan", tile, _preamble(combiner, source, result), **types)


@lru_cache(256)
def _rows(source: Layout, result: Layout, axis: int) -> tuple[Any, ...]:
    """The kernel's numbers for each side and the other axes' lengths; or none, if those are too many."""
    steps = [[stride // each.itemsize for stride in each.strides] for each in (source, result)]
    along = [each.pop(axis) for each in steps]
    if not (found := tiles.walk(source.shape[:axis] + source.shape[axis + 1 :], *steps)):
        return ()
    starts = [each.offset // each.itemsize for each in (source, result)]
    return *zip(starts, along, found[1:], strict=True), found[0]


def scan_into(result: Array, x: Array, axis: int, combiner: Combiner, exclusive: bool = False) -> Array:
    """Scan along an axis, into a view of new memory.

    Work groups never wait for each other. Where a row has several chunks, a first pass finds their totals.
    """
    if not x.size:
        return result
    queue, source = x.queue, kernels.usable(x)
    if not (numbers := _rows(source._layout, result._layout, axis)):
        return scan_into(result, kernels.gathered(x), axis, combiner, exclusive)
    plan = _plan(queue, x.shape, axis, combiner.dtype.itemsize)
    scan = _kernel(queue, combiner, plan.tile, x.dtype, result.dtype)
    arguments = source, *numbers[0], result, *numbers[1], numbers[2], *plan[1:]
    carries: Array | Buffer
    carries = unused = tiles.unused(result)
    if plan.chunks > 1:
        totals = new(queue, (plan.rows, plan.chunks), combiner.dtype)
        _launch(scan, queue, plan, *arguments, totals, 1, 0, unused)
        carries = scan_into(new(queue, totals.shape, totals.dtype), totals, 1, combiner)
    _launch(scan, queue, plan, *arguments, carries, 0, exclusive, unused)
    return result


def running_sum(x: Array, axis: int, exclusive: bool = False) -> Array:
    """The cumulative sum in the array's own dtype."""
    return scan_into(new(x.queue, x.shape, x.dtype), x, axis, _arithmetic("add", x.dtype), exclusive)


def selected(mask: Array, values: Array | None = None) -> Array:
    """The values where a mask of their shape is true, in C order, or else the flat places of those.

    The count comes to the host, since it is the result's length.
    """
    queue, dtype = mask.queue, INDEX if values is None else values.dtype
    if not (length := mask.size):
        return Array(queue, 0, dtype)
    mask, counter = tiles.flat(mask), counter_for(length)
    plan = _plan(queue, mask.shape, 0, counter.itemsize)
    preamble = _preamble(_arithmetic("add", counter), _BYTE, BOOL)  # Any byte but 0 counts once.
    scan = tiles.kernel(
        queue, "scan.cl", "scan", plan.tile, preamble, source_t=BOOL, value_t=counter,
        result_t=tiles.UNITS[dtype.itemsize], SELECT=True, PLACES=values is None,
    )  # fmt: skip
    values = None if values is None else tiles.flat(values)
    reading, picking, lengths = _rows(mask._layout, (mask if values is None else values)._layout, 0)
    numbers, counts = (*picking, lengths, *plan[1:]), new(queue, (plan.chunks,), counter)
    unused = tiles.unused(counts)
    _launch(scan, queue, plan, mask, *reading, unused, *numbers, counts, 1, 0, unused)
    ends = running_sum(counts, 0) if plan.chunks > 1 else counts
    result = new(queue, (int((ends[-1:] if plan.chunks > 1 else ends).get()[0]),), dtype)
    _launch(
        scan, queue, plan, mask, *reading, result, *numbers, ends, 0, 1, unused if values is None else values
    )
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
        shape, source, dtype = x.shape, x.dtype, self._combiner.dtype
        while prod(shape):
            plan = _plan(x.queue, shape, axis, dtype.itemsize)
            _kernel(x.queue, self._combiner, plan.tile, source, dtype)
            shape, axis, source = (plan.rows * (plan.chunks > 1), plan.chunks), 1, dtype


def scan(type: str, combine: str, identity: str, preamble: str = "") -> Scan:
    """A scan of an OpenCL type. `combine` is an expression of the earlier value `a` and the later `b`."""
    texts = labelled(combine, "combine"), labelled(identity, "identity"), labelled(preamble, "preamble")
    return Scan(Combiner(declared_type(type), *texts))
