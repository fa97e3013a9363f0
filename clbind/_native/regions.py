"""Rectangles in linear memory. Python's integers do not wrap, so no check here can overflow."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from . import constants as c
from .errors import error
from .numbers import unsigned, unsigned_each

Triple: TypeAlias = tuple[int, int, int]
Box: TypeAlias = tuple[int, ...]  # x, y, z, width, height and depth


def unsigned_or_zero(value: object, what: str) -> int:
    """As `unsigned`, for flags, an offset or a pitch, where `None` is 0 as Perl's `undef` is."""
    return 0 if value is None else unsigned(value, what)


def coordinates(*names: str) -> Callable[[tuple[Any, ...]], tuple[int, ...]]:
    """A function that does `unsigned_or_zero` for a tuple of values with these names."""
    convert = unsigned_each(*names)

    def convert_with_zeros(values: tuple[Any, ...]) -> tuple[int, ...]:
        try:
            return convert(values)
        except TypeError:
            pass
        return tuple(map(unsigned_or_zero, values, names))

    return convert_with_zeros


def empty(lengths: Triple, routine: str) -> Exception:
    """The exception for a region with a length of 0."""
    return error(routine, c.INVALID_VALUE, f"width, height and depth must be at least 1, not {lengths}")


class Rectangle:
    """Rows of bytes at two pitches, where 0 means no gaps. `start` and `stop` bound the bytes touched."""

    __slots__ = ("lengths", "row_pitch", "size", "slice_pitch", "start", "stop")

    def __init__(
        self, origin: Triple, lengths: Triple, row: int, layer: int, what: str, routine: str
    ) -> None:
        x, y, z = origin
        width, height, depth = self.lengths = lengths
        self.row_pitch = row = row or width
        self.slice_pitch = layer = layer or row * height
        self.start = start = x + y * row + z * layer
        self.stop = stop = start + (depth - 1) * layer + (height - 1) * row + width
        self.size = width * height * depth
        if row < width:
            cause = f"the row pitch {row} of {what} is less than a row, {width}"
        elif layer < row * height:
            cause = f"the slice pitch {layer} of {what} is less than {height} rows of {row}"
        elif stop + layer > sys.maxsize:
            cause = (
                f"the region {lengths} at {origin} of {what}, with pitches {row} and {layer}, is too large"
            )
        else:
            return
        raise error(routine, c.INVALID_VALUE, cause)

    def touches(self, start: int, stop: int) -> bool:
        """Whether a byte from `start` up to `stop` lies in the rectangle."""
        width, height, depth = self.lengths
        # The first row that ends after `start` decides.
        target = max(start - self.start - width + 1, 0)
        layer, rest = divmod(target, self.slice_pitch)
        row = -(-rest // self.row_pitch)
        if row >= height:
            layer, row = layer + 1, 0
        return layer < depth and self.start + layer * self.slice_pitch + row * self.row_pitch < stop

    def interleaves(self, other: "Rectangle", shift: int) -> bool:
        """Whether the two would overlap if they had no gaps between their first and last bytes."""
        return other.start + shift < self.stop and self.start < other.stop + shift

    def overlaps(self, other: "Rectangle", shift: int = 0) -> bool:
        """Whether it shares a byte with another rectangle that is moved up by `shift` bytes."""
        if not self.interleaves(other, shift):
            return False
        return any(self.touches(row + shift, row + shift + other.lengths[0]) for row in other.row_starts())

    def coordinates(self, shift: int) -> Triple:
        """The x, y and z of its first byte, once that is moved up by `shift` bytes."""
        z, rest = divmod(self.start + shift, self.slice_pitch)
        return rest % self.row_pitch, rest // self.row_pitch, z

    def row_starts(self) -> Iterator[int]:
        """The first byte of each row."""
        layers = (self.start + z * self.slice_pitch for z in range(self.lengths[2]))
        return (layer + y * self.row_pitch for layer in layers for y in range(self.lengths[1]))
