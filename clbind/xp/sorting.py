"""The stable sort, and the search in what it has sorted."""

from __future__ import annotations

from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .._api import Kernel, Queue
from ..arrays.array import Array
from ..arrays.dtypes import DType
from . import kernels, tiles
from .creation import asarray
from .dtypes import INDEX, NUMBERS, fitted, promoted
from .graph import checked_axis
from .kernels import checked, like, new
from .scans import counter_for, running_sum
from .tiles import SERIAL, Tile

_SHORT_ROW = 64
_SERIAL_SPAN = 1 << 16


@cache
def _keys(dtype: DType) -> tuple[dict[str, Any], int]:
    """The macros for a dtype's keys, and the bits to flip so that they ascend."""
    if dtype not in NUMBERS or dtype.kind == "c":
        raise TypeError(f"only bools, integers and real floats have an order, not {dtype}")
    bits = np.dtype(f"u{dtype.itemsize}")
    if dtype.kind == "f":
        return {"bits_t": bits, "INFINITE": f"{np.array(np.inf, dtype).view(bits)}u"}, 0
    return {"bits_t": bits}, (dtype.kind == "i") << 8 * dtype.itemsize - 1


def _kernel(
    queue: Queue, dtype: DType, tally: DType, name: str, tile: Tile = SERIAL, **macros: Any
) -> Kernel:
    return tiles.kernel(queue, "sort.cl", name, tile, tally_t=tally, **_keys(dtype)[0], **macros)


class _Plan(NamedTuple):
    tally: tiles.Launch | None  # if one launch of `spread` does not do it all
    spread: tiles.Launch
    span: int
    chunks: int


@tiles.remembered
def _plan(queue: Queue, size: int, length: int, dtype: DType, ordered: bool) -> _Plan:
    kernel = partial(_kernel, queue, dtype, counter_for(length), ORDER=ordered)
    if length <= _SHORT_ROW:
        return _Plan(None, tiles.sweeping(kernel("spread", SHORT_ROWS=True), queue, size), size, 1)
    local_bytes = dtype.itemsize + 2 * ordered, 11 * 4, 256 * 8  # for an element, a lane and the group
    tile = SERIAL if kernels.is_cpu(queue) else tiles.tile_for(queue, length, *local_bytes)
    chunks = -(-length // (span := tile.size or _SERIAL_SPAN))
    count, spread = (
        tiles.in_groups(kernel(name, tile), size // length * chunks, tile.lanes)
        for name in ("count", "spread")
    )
    return _Plan(count if length > tile.size else None, spread, span, chunks)


def sort_rows(
    x: Array, *, descending: bool = False, ordered: bool = False, below: int | None = None
) -> tuple[Array, Any]:
    """`x` sorted along its last axis and, if `ordered`, the places that its elements came from.

    For integers known to lie from 0 to `below`, the passes over their empty bytes are spared.
    """
    queue, shape, dtype = x.queue, x.shape, x.dtype
    flip = _keys(dtype)[1] ^ (256**dtype.itemsize - 1) * bool(descending)
    width = 8 * dtype.itemsize if below is None else min(max(below.bit_length(), 1), 8 * dtype.itemsize)

    def targets() -> tuple[Array, Any]:
        return (keys := new(queue, shape, dtype)), new(queue, shape, INDEX) if ordered else tiles.unused(keys)

    keys, order = targets()
    if not (size := x.size):
        return keys, order
    source, length, unused = kernels.contiguous(x), shape[-1], tiles.unused(keys)
    count, spread, span, chunks = _plan(queue, size, length, dtype, ordered)
    first, numbers = kernels.start(source), (length, span, chunks, flip)
    if not count:
        spread(queue, source, first, *numbers, 0, unused, keys, unused, order, width)
        return keys, order

    tallies, old_order = new(queue, (size // length, 256 * chunks), counter_for(length)), unused
    for shift in range(0, width, 8):
        if shift:
            spare = (source, old_order) if shift > 8 else targets()
            first, source, old_order, (keys, order) = 0, keys, order, spare
        given = source, first, *numbers, shift
        with source._storage.lock:  # Elements that another thread changed now would not fit the tallies.
            count(queue, *given, tallies)
            spread(queue, *given, running_sum(tallies, 1, exclusive=True), keys, old_order, order, shift + 8)
    return keys, order


def _along(x: Array, axis: int, descending: bool, ordered: bool) -> Array:
    order = [*range((x := checked(x)).ndim)]
    if (axis := checked_axis(axis, x.ndim)) == order[-1]:
        return sort_rows(x, descending=descending, ordered=ordered)[ordered]
    order[axis], order[-1] = order[-1], axis
    return _along(x.transpose(order), -1, descending, ordered).transpose(order).copy()


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A sorted copy. The sort is always stable, and NaNs count as the largest."""
    return _along(x, axis, descending, False)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The indices that `sort` would take the elements from."""
    return _along(x, axis, descending, True)


def places_among(ordered: Array, values: Array, ties: int, dtype: DType = INDEX) -> Array:
    """For each value, how many of `ordered` precede it. Of those that equal it, the first `ties` do."""
    queue, common = ordered.queue, fitted(promoted(ordered.dtype, values.dtype), ordered.queue)
    search, places = _kernel(queue, common, dtype, "search", SEARCH=True), new(queue, values.shape, dtype)
    among, sought = (tiles.flat(each.astype(common, copy=False)) for each in (ordered, values))
    if not sought.size:
        return places
    tiles.sweeping(search, queue, sought.size)(
        queue, among, kernels.start(among), *tiles.steps(among), among.size, ties,
        sought, kernels.start(sought), *tiles.steps(sought), sought.size, _keys(common)[1], places,
    )  # fmt: skip
    return places


def searchsorted(
    x1: Array, x2: Array | float, /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None
) -> Array:
    """Where each of `x2` belongs in `x1`, which ascends, or does so in the order of `sorter`."""
    if (x1 := checked(x1, "x1")).ndim != 1:
        raise ValueError(f"x1 must have one axis, not the shape {x1.shape}")
    if side not in ("left", "right"):
        raise ValueError(f"the side must be 'left' or 'right', not {side!r}")
    if sorter is not None:
        if like(sorter, "the sorter").shape != x1.shape or sorter.dtype.kind not in "iu":
            raise ValueError(f"the sorter must hold an integer for each element of x1, but is {sorter!r}")
        x1 = x1[sorter]
    if isinstance(x2, int | float | np.generic):
        x2 = asarray(x2, device=x1.queue)
    return places_among(x1, checked(x2, "x2"), x1.size * (side == "right"))
