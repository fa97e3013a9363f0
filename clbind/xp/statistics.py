"""Reductions over any axes, and what is built of them."""

from __future__ import annotations

import builtins
from functools import cache, lru_cache
from math import prod as product
from operator import index
from typing import Any, TypeAlias

import numpy as np

from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, packed
from . import elementwise
from .creation import astype
from .dtypes import BOOL, DOUBLE, FLOAT, HALF, INDEX, fitted, real_of
from .evaluation import Recipe, evaluate
from .fusion import fuse
from .graph import checked_axes, checked_axis
from .kernels import checked, like
from .manipulation import concat, moveaxis, sliced
from .operations import Reducing, folding, locating

Axes: TypeAlias = int | tuple[int, ...] | None


def hashable(axis: Any) -> Axes:
    if axis is None or type(axis) is int:
        return axis
    return tuple(map(index, axis)) if isinstance(axis, tuple | list) else index(axis)


def sum_dtype(dtype: DType) -> DType:
    """The dtype of a sum or a product, in which integers have 64 bits."""
    return INDEX if dtype.kind in "bi" else np.dtype(np.uint64) if dtype.kind == "u" else dtype


@lru_cache(256)
def _reducing(name: str, dtype: Any, axis: Axes, keepdims: bool, may_be_empty: bool) -> Reducing:
    return Reducing(folding(name, dtype), axis, keepdims, may_be_empty)


def _fold(name: str, dtype: Any, x: Array, axis: Axes, keepdims: bool, may_be_empty: bool = True) -> Array:
    return evaluate(_reducing(name, dtype, hashable(axis), keepdims, may_be_empty), (x,))[0]


def sum(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The sum, which is as accurate as a pairwise one and the same from run to run."""
    return _fold("add", sum_dtype if dtype is None else np.dtype(dtype), x, axis, keepdims)


def prod(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The product."""
    return _fold("multiply", sum_dtype if dtype is None else np.dtype(dtype), x, axis, keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element, or NaN if there is one."""
    return _fold("maximum", None, x, axis, keepdims, False)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least element, or NaN if there is one."""
    return _fold("minimum", None, x, axis, keepdims, False)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether any element is not zero."""
    return _fold("add", BOOL, x, axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no element is zero."""
    return _fold("logical_and", BOOL, x, axis, keepdims)


def _position(name: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    shape = like(x).shape
    if axis is None:
        positions = packed(shape, 1)
    else:
        axis = checked_axis(axis, len(shape))
        positions = Layout(0, shape, tuple(int(each == axis) for each in range(len(shape))), 1)
    return evaluate(Reducing(locating(name), axis, keepdims, False, 2), (x, positions))[1]


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first NaN, or else of the first greatest element."""
    return _position("greater", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first NaN, or else of the first least element."""
    return _position("less", x, axis, keepdims)


@fuse
def _count(x: Array, axis: Axes, keepdims: bool) -> Array:
    return sum(astype(x, BOOL), axis=axis, keepdims=keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return _count(x, axis, keepdims)


def _length(x: Array, axis: Axes) -> int:
    shape = x.shape
    return product(shape[each] for each in checked_axes(axis, len(shape)))


def _average(x: Array, axis: Axes, keepdims: bool, spent: float = 0) -> Array:
    dtype = FLOAT if x.dtype == HALF else x.dtype if x.dtype.kind in "fc" else fitted(DOUBLE, x.queue)
    return sum(x, axis=axis, dtype=dtype, keepdims=keepdims) / builtins.max(
        _length(x, axis) - float(spent), 0.0
    )


@fuse
def _mean(x: Array, axis: Axes, keepdims: bool) -> Array:
    result = _average(x, axis, keepdims)
    return astype(result, HALF) if x.dtype == HALF else result


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean."""
    return _mean(like(x), axis, keepdims)


@fuse
def _spread(x: Array, axis: Axes, correction: float, keepdims: bool, root: bool) -> Array:
    away = x - _average(x, axis, True)
    squares = away.real**2 + away.imag**2 if x.dtype.kind == "c" else away**2
    result = _average(squares, axis, keepdims, correction)
    result = elementwise.sqrt(result) if root else result
    return astype(result, real_of(x.dtype), copy=False) if x.dtype.kind in "fc" else result


def var(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The variance, by two passes: the squares about the mean, over their number less `correction`."""
    return _spread(like(x), axis, correction, keepdims, False)


def std(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The square root of `var`."""
    return _spread(like(x), axis, correction, keepdims, True)


@cache
def _products(axis: Axes, conjugates: bool) -> Recipe:
    first = [(elementwise.OPERATIONS["conj"], ~0)] * conjugates
    multiplied = elementwise.OPERATIONS["multiply"], 0 if conjugates else ~0, ~1
    return (*first, multiplied, (Reducing(folding("add", None), axis, False), len(first))), (len(first) + 1,)


def sum_of_products(x1: Array, x2: Array, axis: Axes, conjugates: bool = False) -> Array:
    """The sum of `x1 * x2` in that product's dtype, with no temporary."""
    return evaluate(_products(axis, conjugates), (x1, x2))[0]


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products along an axis, with `x1` conjugated. The other axes are broadcast."""
    first, second = like(x1, "x1").shape, like(x2, "x2").shape
    one, other = checked_axis(axis, len(first)), checked_axis(axis, len(second))
    if first[one] != second[other]:
        raise ValueError(f"the shapes {first} and {second} differ along axis {axis}")
    if one - len(first) != other - len(second):
        return vecdot(moveaxis(x1, one, -1), moveaxis(x2, other, -1))
    return sum_of_products(x1, x2, one - len(first), x1.dtype.kind == "c")


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    x = checked(x)
    axis = checked_axis(axis, x.ndim)
    if n < 0:
        raise ValueError(f"n cannot be negative, but is {n}")
    if prepend is not None or append is not None or not n:
        x = concat([each for each in (prepend, x, append) if each is not None], axis=axis)
    for _ in range(builtins.min(n, x.shape[axis])):
        later, earlier = sliced(x, axis, 1, None), sliced(x, axis, None, -1)
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x
