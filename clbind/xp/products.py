"""Products of matrices and of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod

import numpy as np

from .._lowlevel import unsigned
from ..arrays import layouts
from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.layouts import Shape
from . import kernels, tiles
from .dtypes import FLOAT, HALF, fitted, promoted
from .functions import c_function
from .graph import checked_axis, common_shape
from .kernels import checked, like
from .statistics import sum_of_products

_DEPTH = 16
_THIN = 8  # With fewer rows or columns, a tile would be mostly empty.


@cache
def _arithmetic(dtype: DType) -> str:
    (add, adding), (multiply, multiplying) = c_function("add", dtype), c_function("multiply", dtype)
    step = "mad(a, b, sum)" if dtype.kind == "f" else f"{add}(sum, {multiply}(a, b))"
    return "\n".join([*dict.fromkeys(adding + multiplying), f"#define ADD_PRODUCT(sum, a, b) {step}\n"])


def _tiled(a: Array, b: Array, stack: Shape, dtype: DType) -> Array:
    queue, (rows, depth), columns = a.queue, a.shape[-2:], b.shape[-1]
    result = Array(queue, (*stack, rows, columns), dtype)
    a, b = (kernels.usable(each.astype(dtype, copy=False)) for each in (a, b))
    a, b = (each._view(layouts.broadcast(each._layout, stack + each.shape[-2:])) for each in (a, b))
    if not (found := tiles.walk(stack, tiles.steps(a)[:-2], tiles.steps(b)[:-2])):
        return _tiled(kernels.gathered(a), kernels.gathered(b), stack, dtype)
    side, each_way = 1 << (kernels.group_size(queue).bit_length() - 1) // 2, 2 if dtype.itemsize > 8 else 4
    multiply = tiles.kernel(
        queue, "products.cl", "multiply", preamble=_arithmetic(dtype), value_t=dtype, SIDE=side,
        EACH_WAY=each_way, DEPTH=_DEPTH,
    )  # fmt: skip
    squares = prod(stack) * -(-rows // (side * each_way)) * -(-columns // (side * each_way))
    tiles.in_groups(multiply, squares, side**2)(
        queue, a, kernels.start(a), tiles.steps(a)[-2:], found[1],
        b, kernels.start(b), tiles.steps(b)[:-3:-1], found[2], found[0], rows, columns, depth, result,
    )  # fmt: skip
    return result


def matmul(x1: Array, x2: Array, /) -> Array:
    """The product of matrices or their stacks. A vector is a row on the left, and a column on the right."""
    left, right = like(x1, "x1").shape, like(x2, "x2").shape
    if not (left and right) or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise ValueError(f"matrices of the shapes {left} and {right} cannot be multiplied")
    if len(right) == 1:
        return sum_of_products(x1, x2, -1)
    if len(left) == 1:
        return sum_of_products(x1[:, None], x2, -2)
    stack, thinnest = common_shape(left[:-2], right[:-2]), min(left[-2], right[-1])
    # Few tiles of a great depth would leave most of the device idle.
    if thinnest < _THIN or 0 in (*stack, left[-1]) or left[-1] > 16 * prod(stack) * left[-2] * right[-1]:
        return sum_of_products(x1[..., None], x2[..., None, :, :], -2)
    dtype = fitted(promoted(x1.dtype, x2.dtype), x1.queue)
    return _tiled(checked(x1), checked(x2), stack, FLOAT if dtype == HALF else dtype).astype(
        dtype, copy=False
    )


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """The sum of products over the named pairs of axes, or so many: `x1`'s last and `x2`'s first."""
    arrays = x1, x2 = checked(x1, "x1"), checked(x2, "x2")
    if isinstance(axes, int | np.integer):
        axes = range(-unsigned(axes, "the number of axes"), 0), range(axes)
    summed = [
        [checked_axis(axis, x.ndim) for axis in np.atleast_1d(named).tolist()]
        for x, named in zip(arrays, axes, strict=True)
    ]
    lengths = [[x.shape[axis] for axis in named] for x, named in zip(arrays, summed, strict=True)]
    if lengths[0] != lengths[1] or any(len(set(named)) < len(named) for named in summed):
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} cannot be summed over the axes {axes}")
    kept = [
        [axis for axis in range(x.ndim) if axis not in named] for x, named in zip(arrays, summed, strict=True)
    ]
    rows, columns = ([x.shape[axis] for axis in free] for x, free in zip(arrays, kept, strict=True))
    a = x1.transpose(kept[0] + summed[0]).reshape(prod(rows), prod(lengths[0]))
    b = x2.transpose(summed[1] + kept[1]).reshape(prod(lengths[0]), prod(columns))
    return matmul(a, b).reshape(rows + columns)
