"""NumPy's ufuncs and functions, and the methods that share their parameters, on the device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.operators import Operators
from . import creation, elementwise, manipulation, statistics
from .fusion import fuse
from .graph import checked_axis, kind_of
from .kernels import like

_namespace: Any = sys.modules[__name__.rpartition(".")[0]]

# NumPy's name, then its positional parameters. Those after the bar are keywords here.
_PARAMETERS = {
    "sum prod": "a | axis dtype out keepdims",
    "min max amin amax any all": "a | axis out keepdims",
    "argmin argmax": "a | axis out",
    "mean": "a | axis dtype out keepdims",
    "std var": "a | axis dtype out correction keepdims",
    "count_nonzero flip unstack": "a | axis",
    "concatenate concat stack": "arrays | axis out",
    "cumsum cumprod": "a | axis dtype out",
    "cumulative_sum cumulative_prod real imag nonzero ravel copy shape ndim matrix_transpose": "a |",
    "unique": "a | return_index return_inverse return_counts",
    "unique_all unique_counts unique_inverse unique_values": "a |",
    "sort argsort": "a | axis kind",
    "round around": "a | decimals out",
    "squeeze": "a | axis",
    "transpose permute_dims": "a | axes",
    "clip": "a | min max out",
    "diff": "a | n axis prepend append",
    "tril triu": "a | k",
    "empty_like zeros_like ones_like": "a | dtype order subok shape",
    "full_like": "a fill_value | dtype order subok shape",
    "astype": "a dtype | order casting subok copy",
    "reshape": "a shape | order",
    "broadcast_to": "a shape |",
    "expand_dims": "a axis |",
    "tile": "a reps |",
    "moveaxis": "a source destination |",
    "swapaxes": "a axis1 axis2 |",
    "roll": "a shift | axis",
    "repeat": "a repeats | axis",
    "take take_along_axis": "a indices | axis",
    "searchsorted": "a v | side sorter",
    "dot": "a b | out",
    "tensordot": "a b | axes",
    "bincount": "a | weights minlength",
    "histogram": "a | bins range density weights",
    "isclose allclose": "a b | rtol atol equal_nan",
    "array_equal": "a b | equal_nan",
    "outer": "a b | out",
    "can_cast": "from_ to |",
    "asarray asanyarray array": "a | dtype",
    "broadcast_arrays meshgrid result_type where hstack vstack iscomplexobj size": "",
}
_SIGNATURES = {
    name: [part.split() for part in parameters.partition("|")[::2]]
    for names, parameters in _PARAMETERS.items()
    for name in names.split()
}
_FOR_FLOATS = {"rint": "round", "fabs": "abs"}
_OTHER_NAMES = {"ddof": "correction", "a_min": "min", "a_max": "max", "newshape": "shape"}
_WITHOUT_EFFECT: dict[str, list[object]] = {
    "order": ["C", "K"],
    "subok": [True, False],
    "casting": ["unsafe"],
}
_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_or": "any",
    "logical_and": "all",
}


def _in_dtype(name: str) -> Callable[..., Any]:
    def call(a: Array, dtype: Any = None, **options: Any) -> Any:
        if dtype is None:
            return getattr(statistics, name)(a, **options)
        return creation.astype(
            getattr(statistics, name)(creation.astype(a, dtype, copy=False), **options), dtype, copy=False
        )

    return call


def _flat_by_default(name: str) -> Callable[..., Any]:
    def call(a: Array, *args: Any, axis: int | None = None, **options: Any) -> Any:
        return getattr(_namespace, name)(
            a.reshape(-1) if axis is None else a, *args, axis=axis or 0, **options
        )

    return call


def _sorting(name: str) -> Callable[..., Any]:
    return lambda a, axis=-1, kind=None, stable=None: _flat_by_default(name)(a, axis=axis)


def _shaped(name: str) -> Callable[..., Any]:
    def call(a: Array, *args: Any, dtype: Any = None, shape: Any = None) -> Any:
        kind = a.dtype if dtype is None else dtype
        return getattr(creation, name)(a.shape if shape is None else shape, *args, dtype=kind, device=a.queue)

    return call


def _round(a: Array, decimals: int = 0) -> Array:
    if not decimals or (a.dtype.kind in "iu" and decimals > 0):
        return elementwise.round(a)
    scale = 10.0 ** abs(decimals)
    result = elementwise.round(a * scale) / scale if decimals > 0 else elementwise.round(a / scale) * scale
    return creation.astype(result, a.dtype, copy=False)


def _dot(a: Any, b: Any) -> Any:
    if not getattr(a, "ndim", 0) or not getattr(b, "ndim", 0):
        return a * b
    return a @ b if b.ndim <= 2 else _namespace.tensordot(a, b, axes=((-1,), (-2,)))


def _swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    one, other = checked_axis(axis1, a.ndim), checked_axis(axis2, a.ndim)
    return a.transpose([{one: other, other: one}.get(each, each) for each in range(a.ndim)])


def _squeeze(a: Array, axis: Any = None) -> Array:
    return manipulation.squeeze(
        a, tuple(each for each, n in enumerate(a.shape) if n == 1) if axis is None else axis
    )


def _transpose(a: Array, axes: Any = None) -> Array:
    return a.T if axes is None else manipulation.permute_dims(a, axes)


def _unique(
    a: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """NumPy keeps one NaN, where the standard keeps each."""
    wanted = True, return_index, return_inverse, return_counts
    values, *more = _namespace.unique_all(a) if any(wanted[1:]) else [_namespace.unique_values(a)]
    spare = max(int(elementwise.isnan(values).sum()) - 1, 0) if a.dtype.kind in "fc" else 0
    values = values[: (kept := len(values) - spare)]
    if not more:
        return values
    indices, inverse, counts = more
    if spare:
        counts[kept - 1], inverse = spare + 1, elementwise.minimum(inverse, kept - 1)
    return tuple(compress((values, indices[:kept], inverse, counts[:kept]), wanted))


def _diff(a: Array, axis: int = -1, **options: Any) -> Array:
    """NumPy takes a number for either end."""
    shape = [1 if each == checked_axis(axis, a.ndim) else length for each, length in enumerate(a.shape)]
    for end in options.keys() & {"prepend", "append"}:
        if not (values := creation.asarray(options[end], device=a.queue)).ndim:
            values = manipulation.broadcast_to(values, tuple(shape))
        options[end] = values
    return statistics.diff(a, axis=axis, **options)


def _together(*values: Any) -> list[Any]:
    """Values to compare, of which some may be expected ones on the host."""
    queue = next(each.queue for each in values if isinstance(each, Operators))
    return [
        each if isinstance(each, Operators | int | float) else creation.asarray(each, device=queue)
        for each in values
    ]


@fuse
def _close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    near = (abs(a - b * 1.0) <= atol + rtol * abs(b * 1.0)) & (abs(b * 1.0) < np.inf) | (a == b)
    return near | (a != a) & (b != b) if equal_nan else near


def _array_equal(a: Any, b: Any, equal_nan: bool = False) -> bool:
    a, b = _together(a, b)
    return np.shape(a) == np.shape(b) and bool(
        ((a == b) | (a != a) & (b != b) if equal_nan else a == b).all()
    )


_ADAPTED: dict[str, Callable[..., Any]] = {
    "amin": statistics.min, "amax": statistics.max, "concatenate": manipulation.concat, "dot": _dot,
    "round": _round, "around": _round, "squeeze": _squeeze, "swapaxes": _swapaxes, "transpose": _transpose,
    "permute_dims": _transpose, "ravel": lambda a: a.reshape(-1), "copy": lambda a: a.astype(a.dtype),
    "array": lambda a, copy=True, **options: creation.asarray(a, copy=copy, **options),
    "asanyarray": creation.asarray,
    "where": lambda mask, *choices: elementwise.where(mask, *choices) if choices else mask.nonzero(),
    "hstack": lambda arrays: manipulation.concat(arrays, axis=1 if arrays[0].ndim > 1 else None),
    "vstack": lambda arrays: manipulation.concat([x if x.ndim > 1 else x.reshape(1, -1) for x in arrays]),
    "outer": lambda a, b: a.reshape(-1, 1) * b.reshape(-1), "iscomplexobj": lambda a: a.dtype.kind == "c",
    "isclose": lambda a, b, **options: _close(*_together(a, b), **options), "array_equal": _array_equal,
    "allclose": lambda a, b, **options: bool(_close(*_together(a, b), **options).all()),
    "real": lambda a: a.real, "imag": lambda a: a.imag,
    "shape": lambda a: a.shape, "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "unique": _unique, "diff": _diff,
    "clip": lambda a, **bounds: elementwise.clipped(like(a), **bounds),
    "take": _flat_by_default("take"),
    "cumsum": _flat_by_default("cumulative_sum"), "cumprod": _flat_by_default("cumulative_prod"),
    **{name: _sorting(name) for name in ("sort", "argsort")},
    **{name: _in_dtype(name) for name in ("mean", "std", "var")},
    **{f"{name}_like": _shaped(name) for name in ("empty", "zeros", "ones", "full")},
}  # fmt: skip


def _delivered(result: Array, out: Array, mask: Any = True) -> Array:
    """Put a result in `out`, as far as a mask allows. Without one, their shapes must be equal."""
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"a result of {result.dtype} does not fit an array of {out.dtype}; use astype")
    if mask is not True:
        result = elementwise.where(mask, result.astype(out.dtype, copy=False), out)
    if result.shape != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit an array of shape {out.shape}")
    out[...] = result
    return out


def call(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function by NumPy's name, with NumPy's parameters."""
    function, (positional, keywords) = _ADAPTED.get(name) or getattr(_namespace, name), _SIGNATURES[name]
    if not positional or (len(args) == len(positional) and not kwargs):
        return function(*args, **kwargs)
    if len(args) > len(names := positional + keywords):
        raise TypeError(f"{name} takes at most {len(names)} arguments on the device, but got {len(args)}")
    given = dict(zip(names, args, strict=False)) | {_OTHER_NAMES.get(key, key): kwargs[key] for key in kwargs}
    out = given.pop("out", None)
    for key in given.keys() & _WITHOUT_EFFECT:
        if (value := given.pop(key)) is not None and not (
            isinstance(value, str | bool) and value in _WITHOUT_EFFECT[key]
        ):
            raise TypeError(f"{name} does not take {key}={value!r} on the device")
    if missing := [key for key in positional if key not in given]:
        raise TypeError(f"{name} needs {' and '.join(missing)} on the device")
    result = function(*[given.pop(key) for key in positional], **given)
    return result if out is None else _delivered(result, like(out, "out"))


def _not_here(name: str) -> TypeError:
    return TypeError(f"numpy.{name} does not run on the device; use clbind.xp, or download with array.get()")


def array_function(owner: Array, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = function.__name__
    if name not in _SIGNATURES or getattr(np, name, None) is not function:
        raise _not_here(f"{function.__module__}.{name}".removeprefix("numpy."))
    if name in ("asarray", "asanyarray", "array"):  # They come here only for `like=`.
        kwargs = kwargs | {"device": owner.queue}
    return call(name, args, kwargs)


def _for_result(ufunc: Any, operands: Sequence[Any], dtype: DType) -> list[Any]:
    """The operands in the dtypes with which a ufunc gives this one."""
    kinds = [each.dtype if isinstance(each, Operators) else kind_of(each) for each in operands]
    loop = ufunc.resolve_dtypes((*kinds, None), signature=(*[None] * len(kinds), dtype))
    return [
        each.astype(kind, copy=False) if isinstance(each, Operators) else kind.type(each)
        for each, kind in zip(operands, loop, strict=False)
    ]


def array_ufunc(ufunc: Any, method: str, operands: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = elementwise.NAMES_OF_UFUNCS.get(ufunc, ufunc.__name__)
    if name in _FOR_FLOATS and operands[0].dtype.kind == "f":
        name = _FOR_FLOATS[name]
    if method == "reduce" and name in _REDUCTIONS:
        options = {key: value for key, value in kwargs.items() if key != "dtype" or value is not None}
        options["out"] = kwargs.get("out", (None,))[0]
        return call(_REDUCTIONS[name], operands, {"axis": 0} | options)
    if method != "__call__" or not (name in elementwise.OPERATIONS or name in ("matmul", "vecdot")):
        raise _not_here(ufunc.__name__ + f".{method}" * (method != "__call__"))
    if (dtype := kwargs.pop("dtype", None)) is not None:
        operands = _for_result(ufunc, operands, np.dtype(dtype))
    if unknown := kwargs.keys() - {"axis", "out", "where"}:
        raise TypeError(f"numpy.{ufunc.__name__} does not take {', '.join(unknown)} on the device")
    (out,), mask = kwargs.pop("out", (None,)), kwargs.pop("where", True)
    if out is None:  # NumPy leaves undefined what a mask leaves out.
        return getattr(_namespace, name)(*operands, **kwargs)
    if mask is True and not kwargs and name in elementwise.OPERATIONS:
        return elementwise.into(name, like(out, "out"), *operands)
    return _delivered(getattr(_namespace, name)(*operands, **kwargs), like(out, "out"), mask)
