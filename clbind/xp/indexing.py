"""Indexing by masks and by arrays of integers, with NumPy's rules."""

from __future__ import annotations

import operator
from itertools import product
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from .._api import Queue
from .._lowlevel import constants as c
from .._lowlevel import state_of
from ..arrays import layouts
from ..arrays.array import Array
from ..arrays.creation import to_device
from ..arrays.dtypes import DType
from ..arrays.host import converted
from ..arrays.layouts import Layout, Shape
from ..arrays.operators import Operators, holds_arrays
from ..arrays.transfers import check_access
from . import kernels, tiles
from .creation import arange, asarray
from .dtypes import BOOL, INDEX
from .graph import checked_axis, common_shape
from .kernels import checked
from .scans import cumulative_sum, selected
from .snippets import elementwise, reduction
from .sorting import places_among, sort_rows

_WIDEST = max(tiles.UNITS)
_reach = reduction("long i", "long", map="i < 0 ? ~i : i", combine="max(a, b)", identity="0")
_advanced = elementwise(
    "long before, long i, long length, long step",
    "long out",
    "out = before + (i < 0 ? i + length : i) * step",
)
_unless_equal = elementwise("long own, long next, long other", "long out", "out = own == next ? other : own")


class _Picked(NamedTuple):
    """The elements that an index picks: each lies at its place in `layout`, plus `step` times its index."""

    layout: Layout  # has the result's shape
    indices: Array  # can be broadcast to that shape
    step: int
    length: int  # of the indexed axis
    distinct: bool = False


class _Selector(NamedTuple):
    """An array among the parts of an index."""

    part: Any
    position: int
    axis: int  # the first that it indexes
    axes: range  # all of those, in the view that the slices give


class _Hops(NamedTuple):
    """Indices along one axis."""

    indices: Array
    step: int
    length: int


@tiles.remembered
def _moves(
    queue: Queue, layout: Layout, step: int, indices: Layout, dtype: DType, items: Layout, put: bool
) -> list[tuple[tiles.Launch, tuple[Any, ...]]]:
    """The launches of a move, and their numbers. It takes several if the axes are too many for one."""
    offset, shape, strides, itemsize = layout
    indices, items = layouts.broadcast(indices, shape), layouts.broadcast(items, shape)
    index_steps = [stride // indices.itemsize for stride in indices.strides]
    run = itemsize  # the bytes that follow one another on both sides, for one index
    if shape and (strides[-1], index_steps[-1], items.strides[-1]) == (itemsize, 0, itemsize):
        run, shape = itemsize * shape[-1], shape[:-1]
    sides = [each[: len(shape)] for each in (strides, index_steps, items.strides)]
    unit = gcd(_WIDEST, run, offset, items.offset, step, *sides[0], *sides[2])
    shape, sides = (*shape, run // unit), [(*sides[0], unit), (*sides[1], 0), (*sides[2], unit)]
    outer = 0
    while not (walk := tiles.walk(shape[outer:], *(each[outer:] for each in sides))):
        outer += 1
    macros: dict[str, Any] = {
        "unit_t": tiles.UNITS[unit],
        "index_t": dtype,
        "PUT": put,
        "MASK": dtype == BOOL,
    }
    count, firsts = prod(shape[outer:]), (offset, indices.offset // indices.itemsize, items.offset)
    launch = tiles.sweeping(tiles.kernel(queue, "indexing.cl", "move", **macros), queue, count)
    starts = (
        [first + sum(map(operator.mul, place, each)) for first, each in zip(firsts, sides, strict=True)]
        for place in product(*map(range, shape[:outer]))
    )
    return [(launch, (*each, *walk, count, step)) for each in starts]


def _move(array: Array, picked: _Picked, items: Array, put: bool = False) -> None:
    """Copy the picked elements to `items`, or with `put` from there. The indices may be a mask."""
    if 0 not in picked.layout.shape:
        queue, indices = array.queue, kernels.usable(picked.indices)
        given = picked.layout, picked.step, indices._layout, indices.dtype, items._layout
        for launch, numbers in _moves(queue, *given, put):
            launch(queue, array, indices, items, *numbers, picked.length)


def _taken(array: Array, picked: _Picked) -> Array:
    items = kernels.new(array.queue, picked.layout.shape, array.dtype)
    _move(array, picked, items)
    return items


def _in_range(indices: Any, array: Array, axis: int, length: int) -> Array:
    """Integers on the device, which lie within an axis. For those that were there, this waits."""
    if indices.size:
        if isinstance(indices, Array):
            is_wrong = int(_reach(indices)) >= length
        else:
            is_wrong = int(indices.min()) < -length or int(indices.max()) >= length
        if is_wrong:
            wrong = low if (low := int(indices.min())) < -length else int(indices.max())
            raise IndexError(f"index {wrong} is out of bounds for axis {axis} of length {length}")
    return indices if isinstance(indices, Array) else to_device(array.queue, indices.astype(INDEX))


def _as_array(values: Any, queue: Queue) -> Any:
    """An array on the device if any of the values is there, and else one on the host."""
    if isinstance(values, Operators):
        return checked(values)
    return asarray(values, device=queue) if holds_arrays(values) else np.asarray(values)


def _part(part: Any, queue: Queue) -> Any:
    """A part of an index. Integers become arrays too, since they take part in the broadcast."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    array = _as_array(part, queue)
    if not array.size and isinstance(part, list | tuple | range):
        return array.astype(INDEX)
    if array.dtype.kind not in "biu":
        raise IndexError(f"an index takes slices, None, ... and arrays of integers or bools, not {part!r}")
    return array


def _holds_bools(part: Any) -> bool:
    return isinstance(part, Array | np.ndarray) and part.dtype == BOOL


def _mask(part: Any, array: Array, shape: Shape) -> Array:
    if part.shape != shape:
        raise IndexError(f"a mask of the shape {part.shape} does not match the axes {shape} of {array!r}")
    return part if isinstance(part, Array) else to_device(array.queue, part)


def _split(array: Array, index: Any) -> tuple[Layout, list[_Selector]]:
    """The view that an index's slices give, and the arrays that pick from it."""
    parts = [_part(part, array.queue) for part in (index if isinstance(index, tuple) else (index,))]
    widths = [
        part.ndim if _holds_bools(part) else int(part is not None and part is not ...) for part in parts
    ]
    if (spare := array.ndim - sum(widths)) < 0:
        raise IndexError(f"{sum(widths)} indices are too many for the shape {array.shape}")
    basic, selectors = list[Any](), []
    axis = seen = 0  # the next axis of the array, and of the view
    for position, (part, width) in enumerate(zip(parts, widths, strict=True)):
        if isinstance(part, Array | np.ndarray):
            basic += [slice(None)] * width if width else [None]
            selectors.append(_Selector(part, position, axis, range(seen, seen + (width or 1))))
        else:
            basic.append(part)
        axis += spare if part is ... else width
        seen += spare if part is ... else width or 1
    return layouts.indexed(array._layout, tuple(basic)), selectors


def _hops(array: Array, view: Layout, selector: _Selector) -> list[_Hops]:
    part, _, axis, axes = selector
    lengths, strides = view.shape[axes.start : axes.stop], view.strides[axes.start : axes.stop]
    if not _holds_bools(part):
        return [_Hops(_in_range(part, array, axis, lengths[0]), strides[0], lengths[0])]
    if 0 in part.shape:  # An axis of no length matches any other.
        lengths = tuple(own and length for own, length in zip(part.shape, lengths, strict=True))
    mask = _mask(part, array, lengths if part.ndim else ())
    if flat := layouts.reshaped(Layout(0, lengths, strides, view.itemsize), (mask.size,)):
        return [_Hops(selected(mask), flat.strides[0], mask.size)]
    return [*map(_Hops, nonzero(mask), strides, lengths)]


def _folded(hops: list[_Hops]) -> tuple[_Hops, int]:
    """Indices of several axes as those of one, and the bytes from the first element to that axis's start."""
    step = gcd(*(each.step for each in hops)) or _WIDEST
    reaches = [max(each.length - 1, 0) * each.step for each in hops]
    lowest = sum(min(reach, 0) for reach in reaches)
    places: Any = -lowest // step
    for each in hops:
        places = _advanced(places, each.indices, each.length, each.step // step)
    return _Hops(places, step, sum(map(abs, reaches)) // step + 1), lowest


def _pick(array: Array, index: Any) -> _Picked:
    view, selectors = _split(array, index)
    hops = [each for selector in selectors for each in _hops(array, view, selector)]
    shapes = [each.indices.shape for each in hops]
    try:
        common = common_shape(*shapes)
    except ValueError as failure:
        raise IndexError(f"as indices, {failure}") from None
    (indices, step, length), lowest = (hops[0], 0) if len(hops) == 1 else _folded(hops)

    # The indices' axes replace those that they index if they stand together, and else come first.
    first, last = selectors[0], selectors[-1]
    split = first.axes.start if last.position - first.position < len(selectors) else 0
    kept = [axis for axis in range(len(view.shape)) if not any(axis in each.axes for each in selectors)]
    shape, strides = [view.shape[axis] for axis in kept], [view.strides[axis] for axis in kept]
    shape[split:split], strides[split:split] = common, [0] * len(common)
    layout = Layout(view.offset + lowest, tuple(shape), tuple(strides), view.itemsize)
    distinct = indices.size < 2 or (first is last and _holds_bools(first.part))
    return _Picked(layout, indices[(..., *[None] * (len(kept) - split))], step, length, distinct)


def _last_of_each(picked: _Picked) -> _Picked:
    """Where an index repeats, put all but the last out of range. So the last value stays, as in NumPy."""
    places = _advanced(0, picked.indices, picked.length, 1).reshape(-1)
    ascending, order = sort_rows(places, ordered=True, below=picked.length)
    ascending[:-1] = _unless_equal(ascending[:-1], ascending[1:], picked.length)
    put(places, order, ascending)
    return picked._replace(indices=places.reshape(picked.indices.shape))


def _along_flat(x: Array, places: Array) -> _Picked:
    layout = Layout(x.offset, places.shape, (0,) * places.ndim, x.dtype.itemsize)
    return _Picked(layout, places, x.strides[0], len(x))


def taken(x: Array, places: Array) -> Array:
    """`x[places]` for one axis and places that are known to lie in it. Nothing waits for the device."""
    return _taken(x, _along_flat(x, places))


def put(x: Array, places: Array, values: Array) -> None:
    """`x[places] = values` for one axis and distinct places that are known to lie in it."""
    _move(x, _along_flat(x, places), values, put=True)


def _readable(array: Array) -> Array:
    return kernels.gathered(array) if array.flags & c.MEM_WRITE_ONLY else array


def _is_mask(index: Any) -> bool:
    return isinstance(index, Array) and index.dtype == BOOL


def get_items(array: Array, index: Any) -> Array:
    """A copy of the elements that an index with arrays in it picks."""
    if _is_mask(index) and index.shape == array.shape and array.dtype.itemsize in tiles.UNITS:
        return selected(index, array)
    array = _readable(array)
    if (
        isinstance(index, Array) and index.dtype.kind in "iu" and array.ndim == 1
    ):  # the commonest, with no parsing
        return taken(array, _in_range(index, array, 0, len(array)))
    return _taken(array, _pick(array, index))


def _apart(x: Array, target: Array) -> Array:
    """An array that a kernel can read while it writes the target."""
    shared = state_of(x._storage.buffer).root == state_of(target._storage.buffer).root
    return kernels.gathered(x) if shared else _readable(x)


def set_items(array: Array, index: Any, values: Any) -> None:
    """Assign to the elements that an index with arrays in it picks. After an error, none has changed."""
    if array.flags & c.MEM_READ_ONLY:
        set_items(stand_in := kernels.gathered(array), index, values)
        return array.set(stand_in)
    if not holds_arrays(values):
        check_access(array, writes=True)
        if (given := converted(values, array.dtype)).ndim:
            values = to_device(array.queue, given)
        else:  # Unlike an upload, a fill does not wait for the queue.
            (values := kernels.new(array.queue, (), array.dtype)).fill(given)
    elif (values := _as_array(values, array.queue)).dtype != array.dtype:
        values, other = kernels.new(array.queue, values.shape, array.dtype), values
        values.set(other)
    values = _apart(values, array)
    if _is_mask(index) and not values.ndim and index.ndim <= array.ndim and index.size:  # No count is needed.
        mask = _apart(_mask(index, array, array.shape[: index.ndim]), array)
        picked = _Picked(array._layout, mask[(..., *[None] * (array.ndim - mask.ndim))], 0, 1)
        return _move(array, picked, values, put=True)
    picked = _pick(array, index)
    layouts.broadcast(values._layout, picked.layout.shape)  # It may raise.
    if not picked.distinct and values.size > 1 and 0 not in picked.layout.shape:
        picked = _last_of_each(picked)
    _move(array, picked._replace(indices=_apart(picked.indices, array)), values, put=True)


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero."""
    if not (x := checked(x)).ndim:
        raise ValueError("nonzero needs an array with at least one axis")
    rest, found = selected(x.astype(BOOL, copy=False)), []
    for length in x.shape[:0:-1]:
        found.append(rest % length)
        rest = rest // length
    return rest, *reversed(found)


def _integers(indices: Any, queue: Queue) -> Any:
    array = _as_array(indices, queue)
    if array.dtype.kind not in "iu" and (array.size or array.dtype == BOOL):
        raise TypeError(f"indices and counts must be integers, not {indices!r}")
    return array if array.size else array.astype(INDEX)


def _with_axis(x: Array, axis: int | None) -> tuple[Array, int]:
    return (checked(x).reshape(-1), 0) if axis is None else (checked(x), checked_axis(axis, x.ndim))


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The elements at some indices of an axis, or with none of the flattened array."""
    x, axis = _with_axis(x, axis)
    return get_items(x, (*[slice(None)] * axis, _integers(indices, x.queue)))


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """The elements that each row of indices names in its row of `x`. The other axes are broadcast."""
    x, indices, axis = _readable(checked(x)), _integers(indices, x.queue), checked_axis(axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError(f"indices of the shape {indices.shape} need as many axes as {x!r}")
    rows = x._layout._replace(shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    layout = layouts.broadcast(rows, common_shape(rows.shape, indices.shape))
    length = x.shape[axis]
    return _taken(x, _Picked(layout, _in_range(indices, x, axis, length), x.strides[axis], length))


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Each element along an axis so many times, or with no axis each of the flattened array."""
    x, axis = _with_axis(x, axis)
    counts, (before, (length, *after)) = _integers(repeats, x.queue), (x.shape[:axis], x.shape[axis:])
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(
            f"an axis of length {length} cannot be repeated by counts of the shape {counts.shape}"
        )
    if counts.size and int(counts.min()) < 0:
        raise ValueError(f"an element cannot be repeated {int(counts.min())} times")
    if counts.size == 1 or not length:
        result = Array(x.queue, (*before, length, int(counts.item()) if length else 0, *after), x.dtype)
        result.set(x[(*[slice(None)] * (axis + 1), None)])
        return result.reshape((*before, length * result.shape[axis + 1], *after))
    if int(counts.max()) * length >= 1 << 63:
        raise ValueError(f"{int(counts.max())} repeats are more than an array can hold")
    ends = cumulative_sum(counts if isinstance(counts, Array) else to_device(x.queue, counts), dtype=INDEX)
    places = places_among(ends, arange(int(ends[-1]), dtype=INDEX, device=x.queue), length)
    return take(x, places, axis=axis)
