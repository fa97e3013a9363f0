"""The distinct values of an array, in ascending order. Each NaN is distinct, and both zeros are one value."""

from __future__ import annotations

from typing import NamedTuple

from ..arrays.array import Array
from . import elementwise
from .dtypes import BOOL, INDEX
from .indexing import put, taken
from .kernels import checked
from .scans import cumulative_sum, selected
from .sorting import sort_rows


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _runs(x: Array, ordered: bool) -> tuple[Array, Array, Array]:
    """The sorted elements, their old places if `ordered`, and a mask of the first of each value."""
    flat = checked(x).reshape(-1)
    if x.dtype.kind == "c":  # NumPy orders by the real part, and puts what has a NaN last.
        order = sort_rows(elementwise.imag(flat), ordered=True)[1]
        for key in elementwise.real(flat), elementwise.isnan(flat):
            order = taken(order, sort_rows(taken(key, order), ordered=True)[1])
        ascending = taken(flat, order)
    else:
        ascending, order = sort_rows(flat, ordered=ordered)
    firsts = Array(x.queue, flat.size, BOOL)
    firsts[:1], firsts[1:] = True, ascending[1:] != ascending[:-1]
    return ascending, order, firsts


def _counts(firsts: Array) -> Array:
    starts = selected(firsts)
    ends = Array(starts.queue, starts.size, INDEX)
    ends[:-1], ends[-1:] = starts[1:], firsts.size
    return elementwise.subtract(ends, starts)


def _inverse(x: Array, order: Array, firsts: Array) -> Array:
    inverse = Array(x.queue, x.size, INDEX)
    if x.size:
        put(inverse, order, cumulative_sum(firsts[1:], dtype=INDEX, include_initial=True))
    return inverse.reshape(x.shape)


def unique_values(x: Array, /) -> Array:
    """The distinct values."""
    ascending, _, firsts = _runs(x, False)
    return selected(firsts, ascending)


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    ascending, _, firsts = _runs(x, False)
    return UniqueCountsResult(selected(firsts, ascending), _counts(firsts))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct values, and for each element its index among them."""
    ascending, order, firsts = _runs(x, True)
    return UniqueInverseResult(selected(firsts, ascending), _inverse(x, order, firsts))


def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct values, the flat index of each one's first element, the inverse and the counts."""
    ascending, order, firsts = _runs(x, True)
    values, indices = selected(firsts, ascending), selected(firsts, order)
    return UniqueAllResult(values, indices, _inverse(x, order, firsts), _counts(firsts))
