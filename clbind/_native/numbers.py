"""Python numbers as C integers."""

import operator
import struct
import sys
from collections.abc import Callable
from typing import Any

from .errors import wrong_type

SIZE_MAX = 2 * sys.maxsize + 1


def integer(value: Any, what: str) -> int:
    """The value as an int. A whole float counts as one."""
    if hasattr(value, "__index__"):
        return operator.index(value)
    if not hasattr(value, "as_integer_ratio"):
        raise wrong_type(what, "an integer", value)
    if value % 1 != 0:
        raise ValueError(f"{what} must be a whole number, not {value}")
    return int(value)


def within(value: object, low: int, high: int, what: str) -> int:
    """The value as an int from `low` to `high`."""
    number = value if type(value) is int else integer(value, what)
    if not low <= number <= high:
        raise OverflowError(f"{what} must be from {low} to {high}, not {number}")
    return number


def unsigned(value: object, what: str) -> int:
    """The value as a size, offset, count or set of flags."""
    if type(value) is int and 0 <= value <= SIZE_MAX:
        return value
    return within(value, 0, SIZE_MAX, what)


def unsigned_each(*names: str) -> Callable[[tuple[Any, ...]], tuple[int, ...]]:
    """A function that does `unsigned` for a tuple of values with these names."""
    layout = struct.Struct(f"{len(names)}N")
    pack, unpack = layout.pack, layout.unpack

    def convert(values: tuple[Any, ...]) -> tuple[int, ...]:
        try:
            return unpack(pack(*values))
        except (struct.error, OverflowError, TypeError):
            pass  # There is a whole float, or a mistake to name.
        return tuple(map(unsigned, values, names))

    return convert


def wrapped(value: object, bits: int, signed: bool, what: str) -> int:
    """A value that fits `bits` as signed or as unsigned, converted as C does."""
    half = 1 << bits - 1
    number = within(value, -half, 2 * half - 1, what)
    return (number + half) % (2 * half) - half if signed else number % (2 * half)
