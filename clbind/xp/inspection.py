"""The standard's functions that describe dtypes, and what a device offers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._api import Queue, default_queue
from ..arrays.dtypes import DType
from ..arrays.operators import Operators
from .creation import queue_of
from .dtypes import COMPLEX_DOUBLE, DOUBLE, HALF, INDEX, NUMBERS, fitted, promoted
from .graph import kind_of

_KINDS = {
    "bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu", "real floating": "f",
    "complex floating": "c", "numeric": "iufc",
}  # fmt: skip


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype(given: Any) -> DType:
    return given.dtype if isinstance(given, Operators) else np.dtype(given)


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of a complex one's parts."""
    of = np.finfo(_dtype(type))
    return FloatInfo(
        of.bits, float(of.eps), float(of.max), float(of.min), float(of.smallest_normal), of.dtype
    )


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    of = np.iinfo(_dtype(type))
    return IntegerInfo(of.bits, of.max, of.min, of.dtype)


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promotion can lead from one dtype to the other."""
    return bool(np.can_cast(_dtype(from_), to))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which arrays, dtypes and numbers meet."""
    if not arrays_and_dtypes:
        raise ValueError("result_type needs at least one array or dtype")
    numbers = int, float, complex, np.generic
    return promoted(
        *[kind_of(each) if isinstance(each, numbers) else _dtype(each) for each in arrays_and_dtypes]
    )


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is another, of a kind such as "integral", or any of a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return bool(np.dtype(dtype) == kind)
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is no kind of dtype; there are {', '.join(map(repr, _KINDS))}")
    return np.dtype(dtype).kind in _KINDS[kind]


class Info:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Queue:
        return default_queue()

    def devices(self) -> list[Queue]:
        """The default queue. Any other that you make is a device too."""
        return [default_queue()]

    def default_dtypes(self, *, device: Queue | None = None) -> dict[str, DType]:
        real, pair = (fitted(each, queue_of(device)) for each in (DOUBLE, COMPLEX_DOUBLE))
        return {"real floating": real, "complex floating": pair, "integral": INDEX, "indexing": INDEX}

    def dtypes(self, *, device: Queue | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes that the device computes with."""
        queue = queue_of(device)
        usable = [each for each in NUMBERS if each != HALF and fitted(each, queue) == each]
        return {each.name: each for each in usable if kind is None or isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    """The way to ask for the devices, their dtypes and the defaults."""
    return Info()
