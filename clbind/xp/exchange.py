"""Other libraries' arrays."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._api import Buffer, Event, Queue
from ..arrays.array import HOST_IN_DLPACK, Array
from ..arrays.dtypes import HostArray
from ..arrays.watcher import Watcher


class _Loan(Watcher):
    """Keeps PyOpenCL's buffer object, whose pool would otherwise give the memory to another array."""

    def __init__(self, memory: object) -> None:
        self.memory = memory


def is_pyopencl(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pyopencl.array"), "Array", ()))


def from_pyopencl(theirs: Any, queue: Queue | None) -> Array:
    """A view of a PyOpenCL array, which follows the commands so far on it. By default it has its queue."""
    own = None if theirs.queue is None else Queue.from_id(theirs.queue.int_ptr)
    if own and not (queue and queue.context == own.context):
        queue = own
    if queue is None:
        raise ValueError("the PyOpenCL array has no queue; pass a queue of its context as the device")
    if not theirs.size:
        return Array(queue, theirs.shape, theirs.dtype)
    if not hasattr(theirs.base_data, "int_ptr"):
        raise TypeError("the PyOpenCL array must lie in a buffer, and not in shared virtual memory")
    buffer = Buffer.from_id(theirs.base_data.int_ptr)
    array = Array.from_buffer(queue, buffer, theirs.shape, theirs.dtype, theirs.offset, theirs.strides)
    array._storage.watcher = _Loan(theirs.base_data)
    earlier = [Event.from_id(each.int_ptr) for each in theirs.events]
    queue.barrier(*earlier, own.marker() if own and own != queue else None, event=False)
    return array


def on_host(x: Any) -> HostArray:
    """What an array exports by DLPack, copied to the host if it is elsewhere."""
    if x.__dlpack_device__()[0] == HOST_IN_DLPACK[0]:
        return np.from_dlpack(x)
    return np.from_dlpack(x, device="cpu")
