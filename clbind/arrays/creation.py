"""Functions that make arrays."""

from math import prod
from typing import Any

import numpy as np
import numpy.typing as npt

from .._api import Queue
from .._lowlevel import QueueState, ffi, page_locked, unwrap
from .._lowlevel import constants as c
from .array import Array, described, initialize
from .dtypes import HostArray

_NO_HOST_WRITES = c.MEM_HOST_READ_ONLY | c.MEM_HOST_NO_ACCESS


def to_device(queue: Queue, values: npt.ArrayLike, flags: int = 0) -> Array:
    """A new array with the shape, dtype and elements of a NumPy array."""
    data = np.asarray(values)
    array = Array(queue, data.shape, data.dtype, flags)
    if flags & _NO_HOST_WRITES:
        array.set(to_device(queue, data))
    else:
        initialize(array, data)
    return array


async def to_device_async(queue: Queue, values: npt.ArrayLike, flags: int = 0) -> Array:
    """Await what `to_device` blocks for. Leave the values unchanged until then."""
    data = np.asarray(values)
    array = Array(queue, data.shape, data.dtype, flags)
    await array.set_async(await to_device_async(queue, data) if flags & _NO_HOST_WRITES else data)
    return array


def zeros(queue: Queue, shape: Any, dtype: npt.DTypeLike, flags: int = 0) -> Array:
    """A new array of zeros."""
    array = Array(queue, shape, dtype, flags)
    array.zero()
    return array


def pinned(queue: Queue, shape: Any, dtype: npt.DTypeLike) -> HostArray:
    """A NumPy array in page-locked memory, which moves to and from the device at the bus's full speed."""
    state = unwrap(queue, QueueState, "the queue", "clCreateBuffer")
    lengths, kind = described(shape, dtype)
    size = prod(lengths) * kind.itemsize or 1
    return np.ndarray(lengths, kind, ffi.buffer(page_locked(state, size), size))
