"""The standard's functions that rearrange elements. They give views wherever strides allow."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from ..arrays import layouts
from ..arrays.array import Array
from .dtypes import promoted
from .graph import checked_axes, checked_axis, common_shape
from .kernels import checked, gathered, like, new


def sliced(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return x[(*[slice(None)] * axis, slice(start, stop))]


def broadcast_to(x: Array, /, shape: tuple[int, ...]) -> Array:
    """A view that repeats the elements to fill a shape."""
    x, wanted = checked(x), layouts.checked_shape(shape)
    if x.ndim > len(wanted):
        raise ValueError(f"the shape {x.shape} cannot be broadcast to {wanted}")
    return x._view(layouts.broadcast(x._layout, wanted))


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """Views of one shape."""
    shape = common_shape(*[like(x).shape for x in arrays])
    return [broadcast_to(x, shape) for x in arrays]


def _parts(arrays: Sequence[Array]) -> list[Array]:
    if not (parts := [checked(x, "each part") for x in arrays]):
        raise ValueError("there must be at least one array to join")
    return parts


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """The arrays, joined along an axis, or flattened and joined."""
    parts = [x.reshape(-1) if axis is None else x for x in _parts(arrays)]
    along, first = checked_axis(axis or 0, parts[0].ndim), parts[0].shape
    before, after = first[:along], first[along + 1 :]
    for x in parts:
        if x.ndim != len(first) or (x.shape[:along], x.shape[along + 1 :]) != (before, after):
            raise ValueError(f"the shapes {first} and {x.shape} may differ only along axis {along}")
    kinds = {x.dtype for x in parts}
    shape, end = (*before, sum(x.shape[along] for x in parts), *after), 0
    joined = new(parts[0].queue, shape, promoted(*kinds) if len(kinds) > 1 else parts[0].dtype)
    for x in parts:
        sliced(joined, along, end, end := end + x.shape[along]).set(x)
    return joined


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, joined along a new axis."""
    parts = _parts(arrays)
    if len(shapes := {x.shape for x in parts}) > 1:
        raise ValueError(f"the arrays to stack must have one shape, not {sorted(shapes)}")
    return concat([expand_dims(x, axis=axis) for x in parts], axis=axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position along an axis."""
    return tuple(moveaxis(x, axis, 0))


def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    """A view with a new axis of length 1."""
    ndim = like(x).ndim + (len(axis) if isinstance(axis, tuple) else 1)
    added = checked_axes(axis, ndim)
    return x[tuple(None if each in added else slice(None) for each in range(ndim))]


def squeeze(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    """A view without some axes of length 1."""
    dropped = checked_axes(axis, like(x).ndim)
    if any(x.shape[each] != 1 for each in dropped):
        raise ValueError(f"only an axis of length 1 can be dropped, and not {axis} of the shape {x.shape}")
    return x[tuple(0 if each in dropped else slice(None) for each in range(x.ndim))]


def flip(x: Array, /, *, axis: int | tuple[int, ...] | None = None) -> Array:
    """A view that runs backwards along some axes, by default all."""
    flipped = checked_axes(axis, like(x).ndim)
    return x[tuple(slice(None, None, -1 if each in flipped else 1) for each in range(x.ndim))]


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """A view with the axes in another order."""
    if len(axes) != like(x).ndim:
        raise ValueError(f"the axes {axes} do not name each axis of the shape {x.shape} once")
    return x.transpose(axes)


def moveaxis(x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /) -> Array:
    """A view with some axes in other places, and the rest in their order."""
    moving, places = checked_axes(source, like(x).ndim), checked_axes(destination, x.ndim)
    if len(moving) != len(places):
        raise ValueError(f"the axes {source} need as many places, not {destination}")
    order = [each for each in range(x.ndim) if each not in moving]
    for place, axis in sorted(zip(places, moving, strict=True)):
        order.insert(place, axis)
    return x.transpose(order)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    if like(x).ndim < 2:
        raise ValueError(f"a matrix needs two axes, but the shape is {x.shape}")
    return moveaxis(x, -1, -2)


def reshape(x: Array, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Array:
    """The elements in another shape: a view if strides allow it, unless `copy` decides."""
    wanted = layouts.inferred(tuple(shape) if np.iterable(shape) else (shape,), like(x).size)
    if copy is False and layouts.reshaped(checked(x)._layout, wanted) is None:
        raise ValueError(f"no view of {x!r} has the shape {wanted}")
    return (gathered(checked(x)) if copy else x).reshape(wanted)


def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: int | tuple[int, ...] | None = None) -> Array:
    """The elements, moved along some axes, or in C order. Those that leave at one end enter at the other."""
    x = checked(x)
    if axis is None:
        return roll(x.reshape(-1), shift, axis=0).reshape(x.shape)
    result = x
    moves: Any = np.broadcast(np.asarray(shift, object), np.asarray(axis, object))
    for distance, each in moves:
        along = checked_axis(each, x.ndim)
        cut = -index(distance) % (x.shape[along] or 1)
        result = concat([sliced(result, along, cut, None), sliced(result, along, 0, cut)], axis=along)
    return gathered(x) if result is x else result


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """The array, repeated so often along each axis."""
    x, counts = checked(x), layouts.checked_shape(repetitions)
    ndim = max(x.ndim, len(counts))
    pairs = [*zip((1,) * (ndim - len(counts)) + counts, (1,) * (ndim - x.ndim) + x.shape, strict=True)]
    spaced = x.reshape([each for _, length in pairs for each in (1, length)])
    repeated = broadcast_to(spaced, tuple(each for pair in pairs for each in pair))
    return gathered(repeated).reshape([count * length for count, length in pairs])
