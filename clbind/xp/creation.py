"""The standard's functions that make arrays. A `device` is a queue, by default `clbind.default_queue()`."""

from __future__ import annotations

import math
from functools import cache
from operator import index
from typing import Any, Literal

import numpy as np

from .._api import Queue, default_queue
from .._lowlevel import state_of, unsigned, wrong_type
from ..arrays import copying
from ..arrays.array import Array
from ..arrays.creation import to_device
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, packed
from ..arrays.operators import Operators, holds_arrays
from . import elementwise, exchange
from .dtypes import COMPLEX_DOUBLE, DOUBLE, INDEX, cast, ctype, fitted, real_of, supported
from .evaluation import evaluate, evaluate_into
from .kernels import checked, gathered, like, new
from .manipulation import broadcast_arrays, stack
from .operations import Code, Operation, conversion

_UINT64 = np.dtype(np.uint64)


def queue_of(device: Queue | None, default: Queue | None = None) -> Queue:
    """The queue that a `device` argument means."""
    if device is None:
        return default or default_queue()
    if not isinstance(device, Queue):
        raise wrong_type("the device", "a clbind.Queue", device)
    return device


def _chosen(dtype: Any, default: DType, queue: Queue) -> DType:
    return fitted(default, queue) if dtype is None else supported(dtype, queue)


def moved(x: Array, device: Queue | None) -> Array:
    """The array itself if it has this queue, or else a copy. Between contexts that crosses the host."""
    if (queue := queue_of(device, x.queue)) == x.queue:
        return x
    if state_of(queue).context is not (x := checked(x))._storage.context:
        return to_device(queue, x.get())
    duplicate = new(queue, x.shape, x.dtype)
    copying.copy(queue, duplicate._place, x._place)
    return duplicate


def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: Queue | None = None) -> Array:
    """The elements in another dtype, converted as NumPy converts them."""
    there, kind = moved(like(x), device), np.dtype(dtype)
    if kind == x.dtype and (there is not x or not copy):
        return there
    if kind == x.dtype and isinstance(x, Array):
        return gathered(x)
    return evaluate(conversion(kind), (there,))[0]


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Queue | None = None, copy: bool | None = None
) -> Array:
    """An array of anything that NumPy takes. One of clbind's or PyOpenCL's is not copied without need."""
    if exchange.is_pyopencl(obj):
        obj = exchange.from_pyopencl(obj, None if device is None else queue_of(device))
    if isinstance(obj, Operators):
        x, kind = like(obj), obj.dtype if dtype is None else np.dtype(dtype)
        if copy is False and (kind != x.dtype or queue_of(device, x.queue) != x.queue):
            raise ValueError(f"another dtype or queue for {x!r} needs a copy")
        return astype(x, kind, copy=bool(copy), device=device)
    if copy is False:
        raise ValueError(f"a {type(obj).__name__} cannot reach the device without a copy")
    if holds_arrays(obj):
        device = device or next(asarray(each).queue for each in obj if holds_arrays(each))
        return stack([asarray(each, dtype=dtype, device=device) for each in obj])
    queue, data = queue_of(device), np.asarray(obj, dtype)
    if dtype is None and not hasattr(obj, "dtype"):
        data = data.astype(fitted(data.dtype, queue), copy=False)
    supported(data.dtype, queue)
    return to_device(queue, data)


def from_dlpack(x: Any, /, *, device: Queue | None = None, copy: bool | None = None) -> Array:
    """The elements of another library's array, by a copy through the host."""
    if isinstance(x, Operators):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError(f"a {type(x).__name__} cannot reach the device without a copy")
    return asarray(exchange.on_host(x), device=device)


def empty(shape: int | tuple[int, ...], *, dtype: Any = None, device: Queue | None = None) -> Array:
    """An array whose contents are undefined."""
    return Array(queue := queue_of(device), shape, _chosen(dtype, DOUBLE, queue))


def full(
    shape: int | tuple[int, ...], fill_value: Any, *, dtype: Any = None, device: Queue | None = None
) -> Array:
    """An array of one value, by default in that value's dtype."""
    on_device = isinstance(fill_value, Operators)
    queue = queue_of(device, fill_value.queue if on_device else None)
    default = (fill_value if on_device else np.asarray(fill_value)).dtype
    array = Array(queue, shape, _chosen(dtype, default, queue))
    array.set(checked(fill_value) if on_device else fill_value)
    return array


def zeros(shape: int | tuple[int, ...], *, dtype: Any = None, device: Queue | None = None) -> Array:
    """An array of zeros."""
    (array := empty(shape, dtype=dtype, device=device)).zero()
    return array


def ones(shape: int | tuple[int, ...], *, dtype: Any = None, device: Queue | None = None) -> Array:
    """An array of ones."""
    return full(shape, 1.0, dtype=dtype, device=device)


def _as(x: Array, dtype: Any, device: Queue | None) -> dict[str, Any]:
    return {"dtype": x.dtype if dtype is None else dtype, "device": queue_of(device, x.queue)}


def empty_like(x: Array, /, *, dtype: Any = None, device: Queue | None = None) -> Array:
    """`empty`, with the shape of `x`, and by default its dtype and queue."""
    return empty(like(x).shape, **_as(x, dtype, device))


def full_like(x: Array, /, fill_value: Any, *, dtype: Any = None, device: Queue | None = None) -> Array:
    """`full`, with the shape of `x`, and by default its dtype and queue."""
    return full(like(x).shape, fill_value, **_as(x, dtype, device))


def zeros_like(x: Array, /, *, dtype: Any = None, device: Queue | None = None) -> Array:
    """`zeros`, with the shape of `x`, and by default its dtype and queue."""
    return zeros(like(x).shape, **_as(x, dtype, device))


def ones_like(x: Array, /, *, dtype: Any = None, device: Queue | None = None) -> Array:
    """`ones`, with the shape of `x`, and by default its dtype and queue."""
    return ones(like(x).shape, **_as(x, dtype, device))


@cache
def _ramp(wide: DType, dtype: DType, floors: bool) -> Operation:
    value = f"({{1}} + ({ctype(wide)})(({ctype(real_of(wide))}){{0}}) * {{2}})"
    statement = f"{{3}} = {cast('floor' * floors + value, wide, dtype)};"
    return Operation("arange", lambda *_: Code((INDEX, wide, wide), (dtype,), statement))


def _spaced(
    queue: Queue, length: int, dtype: DType, wide: DType, start: Any, step: Any, floors: bool = False
) -> Array:
    array = Array(queue, length, dtype)
    evaluate_into(_ramp(fitted(wide, queue), dtype, floors), (packed((length,), 1), start, step), (array,))
    return array


def _number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Queue | None = None,
) -> Array:
    """The numbers from `start` up to but without `stop`, or from 0 up to `start`."""
    first, end, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if not step:
        raise ValueError("the step cannot be zero")
    whole, queue = all(isinstance(each, int) for each in (first, end, step)), queue_of(device)
    kind = _chosen(dtype, INDEX if whole else DOUBLE, queue)
    length = max(-((first - end) // step) if whole else math.ceil((end - first) / step), 0)
    if kind.kind not in "iu":
        return _spaced(queue, length, kind, DOUBLE, float(first), float(step))
    first, step = int(first), int(first + step) - int(first)
    for extreme in (first, first + (length - 1) * step)[:length]:
        if not np.iinfo(kind).min <= extreme <= np.iinfo(kind).max:
            raise OverflowError(f"{kind} cannot hold {extreme}")
    return _spaced(queue, length, kind, _UINT64, first % 2**64, step % 2**64)


def linspace(
    start: complex, stop: complex, /, num: int, *, dtype: Any = None, device: Queue | None = None,
    endpoint: bool = True,
) -> Array:  # fmt: skip
    """`num` evenly spaced numbers from `start` to `stop`."""
    first, last, count, queue = _number(start), _number(stop), unsigned(num, "num"), queue_of(device)
    wide = COMPLEX_DOUBLE if complex in (type(first), type(last)) else DOUBLE
    kind, steps = _chosen(dtype, wide, queue), max(count - endpoint, 1)
    step = (last - first) / steps
    step = step if np.isfinite(step) else last / steps - first / steps
    array = _spaced(queue, count, kind, wide, first, step, floors := kind.kind in "iu")
    if endpoint and count > 1:
        array[-1] = math.floor(last) if floors else last
    return array


def _diagonals(shape: tuple[int, ...], k: int, sign: int = 1) -> Layout:
    """Positions that tell how far each element of a matrix lies above its kth diagonal, or below."""
    return Layout(-sign * max(-shape[-2], min(index(k), shape[-1])), shape[-2:], (-sign, sign), 1)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: Queue | None = None
) -> Array:
    """A matrix with ones on its kth diagonal, and zeros elsewhere."""
    array = empty((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    elementwise.into("logical_not", array, _diagonals(array.shape, k))
    return array


@cache
def _keeping(dtype: DType) -> Operation:
    statement = f"{{2}} = {{1}} > 0 ? ({ctype(dtype)})0 : {{0}};"
    return Operation("a triangle", lambda *_: Code((dtype, INDEX), (dtype,), statement))


def _triangle(x: Array, k: int, sign: int) -> Array:
    if like(x).ndim < 2:
        raise ValueError(f"a triangle needs two axes, but the shape is {x.shape}")
    return evaluate(_keeping(x.dtype), (x, _diagonals(x.shape, k, sign)))[0]


def tril(x: Array, /, *, k: int = 0) -> Array:
    """The matrices, with zeros above their kth diagonal."""
    return _triangle(x, k, 1)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """The matrices, with zeros below their kth diagonal."""
    return _triangle(x, k, -1)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> list[Array]:
    """Each array's coordinate at every point of their grid. With "xy" the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'indexing must be "xy" or "ij", not {indexing!r}')
    axes = [*range(len(arrays))]
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        checked(x).reshape([x.size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return [gathered(each) for each in broadcast_arrays(*lines)]
