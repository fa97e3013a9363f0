"""Moves an array's elements to and from the host."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._api import Queue
from .._lowlevel import EventState, await_status, error, read_buffer, state_of, write_buffer
from .._lowlevel import constants as c
from . import copying, layouts
from .copying import Place
from .dtypes import HostArray
from .host import beside_loop, bytes_to_convert, check_destination, converted, delivered, in_c_order
from .storage import Storage

if TYPE_CHECKING:
    from .array import Array

_SMALL_SPAN = 256 << 10  # Up to here, downloading the gaps of a view is quicker than gathering it.


def check_access(array: Array, *, writes: bool) -> None:
    """Raise if the array's flags keep the host from writing it, or from reading it."""
    forbidden = c.MEM_HOST_NO_ACCESS | (c.MEM_HOST_READ_ONLY if writes else c.MEM_HOST_WRITE_ONLY)
    if (flags := array._storage.flags) & forbidden:
        routine = "clEnqueueWriteBuffer" if writes else "clEnqueueReadBuffer"
        raise error(routine, c.INVALID_OPERATION, f"the flags {flags:#x} forbid this access to {array!r}")


def _must_gather(storage: Storage, span: range) -> bool:
    return len(span) > _SMALL_SPAN or bool(storage.context.mapped_ranges)  # A gap may be mapped.


def download(array: Array, blocking: bool, out: HostArray | None) -> tuple[HostArray, EventState]:
    """The NumPy array in which the elements will lie, which is `out` where possible, and the read."""
    queue, storage, layout, dtype = array._queue, array._storage, array._layout, array._dtype
    check_access(array, writes=False)
    if out is not None:
        check_destination(out, layout.shape, dtype)
    span = None if array._whole or layout.contiguous else layout.span
    if span and _must_gather(storage, span):
        (storage, layout), span = copying.gathered(queue, array._place), None
    target: HostArray
    if span:
        target, start = np.empty(len(span), "u1"), span.start
        landed = np.ndarray(layout.shape, dtype, target, layout.offset - start, layout.strides)
    else:
        target = landed = out if out is not None and out.flags.c_contiguous else np.empty(layout.shape, dtype)
        start = layout.offset if landed.size else 0
    step = partial(storage.step, queue)
    return landed, read_buffer(
        state_of(queue), storage.buffer, blocking, start, target.nbytes, target, (), step
    )


async def download_async(array: Array, out: HostArray | None) -> HostArray:
    if not (array._whole or array._layout.contiguous) and _must_gather(array._storage, array._layout.span):
        await copying.prepare(array._queue)
    landed, done = download(array, False, out)
    if status := await await_status(done):
        raise done.failure(status)
    state_of(array._queue).raise_refusal()
    if out is None or out is landed:
        return delivered(landed, out)
    return await beside_loop(out.nbytes, delivered, landed, out)


def write(queue: Queue, storage: Storage, blocking: bool, offset: int, data: Any) -> EventState:
    step = partial(storage.step, queue)
    return write_buffer(state_of(queue), storage.buffer, blocking, offset, data, (), step)


def upload(array: Array, values: Any, blocking: bool) -> EventState | None:
    """Assign host values, converted and broadcast as NumPy does. Returns the last command's event."""
    queue, storage, layout = array._queue, array._storage, array._layout
    array._before_assignment()
    check_access(array, writes=True)
    data = converted(values, array._dtype)
    if data.shape != layout.shape:
        layouts.broadcast(layouts.packed(data.shape, data.itemsize), layout.shape)  # It may raise.
    if 0 in layout.shape:
        return None
    if (data.shape == layout.shape or data.size == array.size) and (array._whole or layout.contiguous):
        done = write(queue, storage, blocking, layout.offset, data)
        if storage.watcher:
            array._place.note_write()
        return done
    staged = copying.scratch(queue, packed := layouts.packed(data.shape, data.itemsize)).storage
    write(queue, staged, blocking, 0, data)
    copied = copying.copy(queue, array._place, Place(staged, layouts.broadcast(packed, layout.shape)))
    return state_of(copied) if copied else None


async def upload_async(array: Array, values: Any) -> None:
    if (nbytes := bytes_to_convert(values, array._dtype)) or type(values) is not np.ndarray:
        values = await beside_loop(nbytes, in_c_order, values, array._dtype)
    if not ((array._whole or array._layout.contiguous) and values.shape == array._layout.shape):
        await copying.prepare(array._queue)
    done = upload(array, values, False) or state_of(array._queue).marker()
    if status := await await_status(done):
        raise done.failure(status)
