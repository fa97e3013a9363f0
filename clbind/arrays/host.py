"""The host's side of an array's transfers."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .._lowlevel import wrong_type
from .dtypes import DType, HostArray
from .layouts import Shape

_T = TypeVar("_T")
_BRIEF = 1 << 20  # the bytes that NumPy converts well within a millisecond


def converted(values: Any, dtype: DType) -> HostArray:
    """Host values in a dtype, as NumPy's assignment converts them."""
    if not isinstance(values, np.generic):
        return np.asarray(values, dtype)
    element = np.zeros((), dtype)
    element[...] = values  # `asarray` would wrap a scalar that does not fit.
    return element


def in_c_order(values: Any, dtype: DType) -> HostArray:
    return np.asarray(converted(values, dtype), order="C")


async def beside_loop(nbytes: int, function: Callable[..., _T], *arguments: object) -> _T:
    """Call a function that goes through so many bytes, in a thread if it would hold the event loop."""
    if nbytes <= _BRIEF:
        return function(*arguments)
    from anyio import to_thread

    return await to_thread.run_sync(function, *arguments)


def bytes_to_convert(values: Any, dtype: DType) -> int:
    if not isinstance(values, np.ndarray) or (values.dtype == dtype and values.flags.c_contiguous):
        return 0
    return int(values.size * max(values.itemsize, dtype.itemsize))


def check_destination(out: object, shape: Shape, dtype: DType) -> None:
    """Raise unless a download can fill `out`."""
    if not isinstance(out, np.ndarray):
        raise wrong_type("out", "a NumPy array", out)
    if out.dtype != dtype:
        raise TypeError(f"out holds {out.dtype}, but the array holds {dtype}")
    if out.shape != shape:
        raise ValueError(f"out has the shape {out.shape}, but the array has {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def delivered(landed: HostArray, out: HostArray | None) -> HostArray:
    """The downloaded elements, in `out` or else in an array with no gaps."""
    if out is None:
        return landed if landed.base is None else landed.copy()
    if landed is not out:
        np.copyto(out, landed)
    return out
