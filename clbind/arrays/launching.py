"""Arrays as kernel arguments. A view that no buffer can stand for is copied in, and back if it is written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from .._api import Buffer, Queue
from .._lowlevel import (
    TASK,
    BufferPointer,
    DeviceArray,
    EventState,
    Launcher,
    as_events,
    error,
    foreign,
    state_of,
    work_size,
)
from .._lowlevel import constants as c
from .changes import before_change, listeners
from .copying import copy, gathered
from .dtypes import has_rows_for, serves
from .layouts import Layout, packed, share_bytes
from .storage import Storage, one_step

if TYPE_CHECKING:
    from .array import Array

_ROUTINE = "clSetKernelArg"
_MOST_PARTS = 256  # the sub-buffers that an array keeps, since making and releasing them is slow


def check(array: Array, parameter: BufferPointer) -> None:
    """Raise unless the array suits the pointer."""
    storage = array._storage
    if storage.context is not parameter.context:
        raise foreign(array, parameter.label, _ROUTINE)
    if parameter.const and storage.flags & c.MEM_WRITE_ONLY:
        cause = f"{parameter.label} is read, but the array is MEM_WRITE_ONLY"
        raise error(_ROUTINE, c.INVALID_ARG_VALUE, cause)
    if array._dtype in parameter.accepted or (pointee := parameter.pointee) is None:
        return
    fits = serves(array.dtype, pointee)
    if pointee.lanes == 3 and array.dtype.itemsize < pointee.size:
        if fits and array.shape[-1:] == (4,):
            return  # It depends on the shape, so the dtype is not remembered.
        if fits or array.dtype.itemsize * 4 == pointee.size * 3:
            raise TypeError(
                f"{parameter.label} points to {pointee.name}, which takes the room of four lanes, but the "
                f"array is {array.shape} of {array.dtype}; pad its last axis to 4, as numpy.pad(a, "
                f"[(0, 0), (0, 1)]) does for (n, 3), or use the dtype clbind.dtype({pointee.name!r})"
            )
    if not fits:
        if pointee.fields and has_rows_for(array.dtype, array.shape, pointee):
            return
        raise TypeError(
            f"{parameter.label} points to {pointee.name}, but the array holds {array.dtype}; convert it, "
            "or pass array.view(dtype) to mean the same bytes"
        )
    pointee.check_fields(array.dtype, parameter.label)
    parameter.accepted.add(array.dtype)


def _footprint(value: Any) -> tuple[int, Layout] | None:
    """The root buffer of an argument, and the part of it that the kernel is given."""
    if isinstance(value, Buffer):
        state = state_of(value)
        return state.root, packed((state.size,), 1, state.origin)
    if isinstance(value, DeviceArray):
        array: Any = value
        state = state_of(array._storage.buffer)
        return state.root, array._layout._replace(offset=state.origin + array._layout.offset)
    return None


def _writes(parameter: Any, value: Any) -> bool:
    read_only = isinstance(value, DeviceArray) and cast("Array", value).flags & c.MEM_READ_ONLY
    return isinstance(parameter, BufferPointer) and not (parameter.const or read_only)


def _part(storage: Storage, span: range) -> Buffer:
    if storage.parts is None or len(storage.parts) >= _MOST_PARTS:
        storage.parts = {}
    if span not in storage.parts:
        storage.parts[span] = storage.buffer.sub_buffer_region(None, span.start, len(span))  # type: ignore[union-attr]
    return storage.parts[span]


def _stand_in(parameters: Sequence[Any], values: Sequence[Any], index: int) -> Buffer | None:
    """The buffer that starts with a partial view's elements, or `None` if the kernel needs a copy."""
    storage, layout = values[index]._storage, values[index]._layout
    buffer, writes, alone = state_of(storage.buffer), _writes(parameters[index], values[index]), True
    is_fit = layout.contiguous and 0 not in layout.shape and not layout.offset % storage.context.alignment
    for other, value in enumerate(values):
        if other == index or not (footprint := _footprint(value)) or footprint[0] != buffer.root:
            continue
        alone, other_writes = False, _writes(parameters[other], value)
        if (writes or other_writes) and share_bytes(footprint[1], _footprint(values[index])[1]):  # type: ignore[index]
            if writes and other_writes:
                raise ValueError(
                    f"{parameters[index].label} is a view that the kernel may write, and shares "
                    f"elements with {parameters[other].label}; declare the one that is only read as const"
                )
            is_fit = False
    if is_fit and alone and not (layout.offset or storage.context.mapped_ranges):  # The rest may be mapped.
        return storage.buffer  # type: ignore[no-any-return]
    # OpenCL has no sub-buffer of a sub-buffer.
    return _part(storage, layout.span) if is_fit and buffer.root == buffer.handle else None


def _with_buffers(
    launcher: Launcher, queue: Queue, sizes: tuple[Any, ...], values: Sequence[Any], wait: Any, event: bool,
    storages: dict[int, Storage],
) -> EventState | None:  # fmt: skip
    plain = list(values)
    for index, storage in storages.items():
        plain[index] = storage.on(queue)
    return launcher.launch(queue, *sizes, plain, wait, event)


def _with_views(
    launcher: Launcher, queue: Queue, sizes: tuple[Any, ...], values: Sequence[Any], wait: Any, event: bool,
    storages: dict[int, Storage],
) -> EventState | None:  # fmt: skip
    arrays: dict[int, Array] = {index: values[index] for index in storages}
    is_empty = any(not each.size for each in arrays.values())
    if is_empty and sizes[0] is not TASK and 0 in work_size(sizes[0], "the global size"):
        marker = queue.marker(*as_events(wait), event=event)  # There is nothing to do.
        return state_of(marker) if marker else None
    parameters, plain = launcher.parameters, list(values)
    views = {index: _stand_in(parameters, values, index) for index, each in arrays.items() if not each._whole}
    if wait and not all(views.values()):
        queue.barrier(*as_events(wait), event=False)
        wait = ()
    copies = {index: gathered(queue, arrays[index]._place) for index, buffer in views.items() if not buffer}
    for index, storage in storages.items():
        whole = (copies[index].storage if index in copies else storage).on(queue)
        plain[index] = views.get(index) or whole
    done = launched = launcher.launch(queue, *sizes, plain, wait, event)
    for index in [each for each in copies if _writes(parameters[each], arrays[each])]:
        if (copied := copy(queue, arrays[index]._place, copies[index])) and launched:
            done = state_of(copied)
            done.timed_by = launched
    return done


def launch_with_arrays(
    _: Array, launcher: Launcher, queue: Queue, sizes: tuple[Any, ...], values: Sequence[Any], wait: Any,
    event: bool,
) -> EventState | None:  # fmt: skip
    """Launch with a buffer in place of each array. With its copies, that is one step for other threads."""
    launch, storages, parameters = _with_buffers, {}, launcher.parameters
    for index, value in enumerate(values):
        if isinstance(value, DeviceArray):
            array, parameter = values[index], parameters[index]
            if not isinstance(parameter, BufferPointer):
                raise TypeError(f"{parameter.label} is no buffer, so it cannot take {array!r}")
            check(array, parameter)
            if listeners and _writes(parameter, array):
                before_change(array)
            storage = storages[index] = array._storage
            if not (array._whole and storage.nbytes):
                launch = _with_views
    done = one_step([*storages.values()], launch, (launcher, queue, sizes, values, wait, event, storages))
    for index, storage in storages.items():
        # A pointer with no declaration may be written too.
        if storage.watcher and not cast(BufferPointer, parameters[index]).const:
            values[index]._place.note_write()
    return done
