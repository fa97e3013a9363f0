"""The arithmetic of strided views, by NumPy's rules. Strides and offsets are bytes."""

import operator
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._lowlevel import integer, unsigned

Shape: TypeAlias = tuple[int, ...]


class Layout(NamedTuple):
    """Where the elements of a view lie in its buffer."""

    offset: int
    shape: Shape
    strides: Shape
    itemsize: int

    @property
    def contiguous(self) -> bool:
        """Whether the elements follow one another in C order."""
        step = self.itemsize
        for length, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if length != 1 and stride != step:
                return 0 in self.shape
            step *= length
        return True

    @property
    def span(self) -> range:
        """The bytes from the lowest element to the end of the highest."""
        start = stop = self.offset
        for length, stride in zip(self.shape, self.strides, strict=True):
            if (reach := (length - 1) * stride) < 0:
                start += reach
            else:
                stop += reach
        return range(start, stop + self.itemsize)


def checked_shape(shape: Any) -> Shape:
    """A length, or a sequence of them, as a tuple."""
    return tuple([unsigned(length, "a length") for length in (shape if np.iterable(shape) else (shape,))])


def packed(shape: Shape, itemsize: int, offset: int = 0) -> Layout:
    """The layout with no gaps, in C order."""
    strides, step = [], itemsize
    for length in reversed(shape):
        strides.append(step)
        step *= length or 1
    return Layout(offset, shape, tuple(reversed(strides)), itemsize)


def indexed(layout: Layout, index: Any) -> Layout:
    """The view that basic indexing picks."""
    offset, old_shape, old_strides, itemsize = layout
    parts = index if type(index) is tuple else (index,)
    spare = len(old_shape) - len([part for part in parts if part is not None and part is not ...])
    if spare < 0:
        raise IndexError(f"{len(old_shape) - spare} indices are too many for the shape {old_shape}")
    shape, strides, axis, expanded = [], [], 0, False
    for part in parts:
        if type(part) is slice:
            picked = range(old_shape[axis])[part]
            offset += picked.start * old_strides[axis] if picked else 0
            shape.append(len(picked))
            strides.append(old_strides[axis] * (picked.step if len(picked) > 1 else 1))
            axis += 1
        elif part is None:
            shape.append(1)
            strides.append(0)
        elif part is ... and not expanded:
            shape += old_shape[axis : axis + spare]
            strides += old_strides[axis : axis + spare]
            axis, expanded = axis + spare, True
        elif isinstance(part, int | np.integer) and not isinstance(part, bool):
            if not -old_shape[axis] <= (position := int(part)) < old_shape[axis]:
                raise IndexError(f"index {part} is out of bounds for axis {axis} of length {old_shape[axis]}")
            offset += position % old_shape[axis] * old_strides[axis]
            axis += 1
        else:
            raise IndexError(f"a device array takes integers, slices, None and one ellipsis, not {part!r}")
    return Layout(offset, (*shape, *old_shape[axis:]), (*strides, *old_strides[axis:]), itemsize)


def transposed(layout: Layout, axes: tuple[int, ...]) -> Layout:
    """The view with its axes in another order, by default reversed."""
    offset, shape, strides, itemsize = layout
    if not axes:
        return Layout(offset, shape[::-1], strides[::-1], itemsize)
    order = [axis + len(shape) * (axis < 0) for axis in map(operator.index, axes)]
    if sorted(order) != list(range(len(shape))):
        raise ValueError(f"the axes {axes} do not name each axis of the shape {shape} once")
    return Layout(
        offset, tuple(shape[axis] for axis in order), tuple(strides[axis] for axis in order), itemsize
    )


def inferred(wanted: tuple[Any, ...], size: int) -> Shape:
    """A shape for `size` elements, in which one length may be -1."""
    shape = tuple(integer(length, "a length") for length in wanted)
    if shape.count(-1) == 1 and (others := -prod(shape)):
        shape = tuple(size // others if length == -1 else length for length in shape)
    if prod(shape) != size or min(shape, default=0) < 0:
        raise ValueError(f"{size} elements cannot take the shape {wanted}")
    return shape


def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in another shape, or `None` if no strides describe that."""
    if layout.contiguous:
        return packed(shape, layout.itemsize, layout.offset)
    runs = [
        (length, stride)
        for length, stride, _ in merged(zip(layout.shape, *[layout.strides] * 2, strict=True))
    ]
    strides, left, step = [], 1, 0
    for length in reversed(shape):  # Each new axis must divide what is left of one evenly spaced run.
        if left == 1 and length > 1:
            left, step = runs.pop()
        if left % length:
            return None
        strides.append(step)
        left, step = left // length, step * length
    return Layout(layout.offset, shape, tuple(reversed(strides)), layout.itemsize)


def retyped(layout: Layout, itemsize: int) -> Layout:
    """The same bytes as elements of another size, which changes the last axis."""
    offset, shape, strides, before = layout
    if itemsize == before:
        return layout
    if (
        not shape
        or shape[-1] * before % itemsize
        or (strides[-1] != before and shape[-1] != 1 and 0 not in shape)
    ):
        raise ValueError(
            f"to view elements of {before} bytes as {itemsize}, the last axis must be contiguous and divide "
            f"evenly, but the shape is {shape} and the strides are {strides}"
        )
    return Layout(offset, (*shape[:-1], shape[-1] * before // itemsize), (*strides[:-1], itemsize), itemsize)


def broadcast(layout: Layout, shape: Shape) -> Layout:
    """The view repeated to fill a shape, as in an assignment."""
    axes = [(length, stride) for length, stride in zip(layout.shape, layout.strides, strict=True)]
    axes = [(1, 0)] * (len(shape) - len(axes)) + axes
    goal = (1,) * (len(axes) - len(shape)) + shape
    if any(length not in (1, wanted) for (length, _), wanted in zip(axes, goal, strict=True)):
        raise ValueError(f"values of shape {layout.shape} cannot be broadcast to the shape {shape}")
    strides = tuple(stride * (length != 1) for length, stride in axes[len(axes) - len(shape) :])
    return Layout(layout.offset, shape, strides, layout.itemsize)


def densest(layout: Layout) -> int:
    """The axis along which elements are nearest, counted from the end."""
    axes = zip(layout.shape, layout.strides, range(-len(layout.shape), 0), strict=True)
    return min(
        ((abs(stride), axis) for length, stride, axis in axes if length > 1 and stride), default=(0, -1)
    )[1]


def merged(axes: Any) -> list[tuple[int, int, int]]:
    """Axes as (length, stride, stride), with those joined that are evenly spaced on both sides."""
    joined: list[tuple[int, int, int]] = []
    for length, first, second in axes:
        if joined and joined[-1][1:] == (length * first, length * second):
            joined[-1] = joined[-1][0] * length, first, second
        elif length != 1:
            joined.append((length, first, second))
    return joined


def share_bytes(first: Layout, second: Layout) -> bool:
    """Whether two views of one buffer have a byte in common."""

    def phantom(layout: Layout) -> Any:  # NumPy compares addresses, and reads nothing.
        description = {"shape": layout.shape, "strides": layout.strides, "typestr": f"|V{layout.itemsize}"}
        address = (1 << 16) + layout.offset
        return np.asarray(
            SimpleNamespace(__array_interface__={**description, "data": (address, True), "version": 3})
        )

    return 0 not in first.shape + second.shape and bool(np.shares_memory(phantom(first), phantom(second)))


def with_strides(layout: Layout, strides: Any, inner: int) -> Layout:
    """A layout with a caller's strides for all but its `inner` last axes."""
    given, outer = tuple(map(operator.index, strides)), len(layout.shape) - inner
    if len(given) != outer:
        raise ValueError(f"the shape {layout.shape[:outer]} needs {outer} strides, not {given}")
    return layout._replace(strides=given + layout.strides[outer:])
