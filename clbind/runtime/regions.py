"""Rectangles in linear memory. Python's integers do not wrap, so no check here can overflow."""

from typing import NamedTuple, TypeAlias

from . import constants as c
from .errors import error
from .numbers import SIZE_MAX, unsigned

Triple: TypeAlias = tuple[int, int, int]


def triple(x: object, y: object, z: object, what: str) -> Triple:
    """Three coordinates or lengths, checked."""
    return unsigned(x, what), unsigned(y, what), unsigned(z, what)


def region(width: object, height: object, depth: object, routine: str) -> Triple:
    """The lengths of a region, none of which may be 0."""
    lengths = triple(width, height, depth, "a width, height or depth")
    if 0 in lengths:
        raise error(routine, c.INVALID_VALUE, f"width, height and depth must be at least 1, not {lengths}")
    return lengths


class Rectangle(NamedTuple):
    """Rows of bytes at two pitches. `start` and `stop` bound the bytes that it touches."""

    start: int
    stop: int
    lengths: Triple
    row_pitch: int
    slice_pitch: int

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


def rectangle(
    origin: Triple, lengths: Triple, row_pitch: object, slice_pitch: object, what: str, routine: str
) -> Rectangle:
    """The rectangle of a region whose width is in bytes. A pitch of 0 means no gaps."""
    width, height, depth = lengths
    row = unsigned(row_pitch, "a row pitch") or width
    layer = unsigned(slice_pitch, "a slice pitch") or row * height
    if row < width:
        raise error(routine, c.INVALID_VALUE, f"the row pitch {row} of {what} is less than a row, {width}")
    if layer < row * height:
        cause = f"the slice pitch {layer} of {what} is less than {height} rows of {row}"
        raise error(routine, c.INVALID_VALUE, cause)
    start = origin[0] + origin[1] * row + origin[2] * layer
    stop = start + (depth - 1) * layer + (height - 1) * row + width
    if max(stop, layer) > SIZE_MAX // 2:
        raise error(routine, c.INVALID_VALUE, f"the region {lengths} at {origin} of {what} ends at byte {stop}")
    return Rectangle(start, stop, lengths, row, layer)
