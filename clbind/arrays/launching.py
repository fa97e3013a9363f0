"""Arrays as kernel arguments. A partial view is copied in, and back if it can be written."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..kernels.parameters import ROUTINE, BufferPointer, DeviceArray, Parameter
from ..objects.memory import Buffer
from ..objects.scope import foreign
from ..runtime import constants as c
from ..runtime.errors import error
from .copying import copy, gathered
from .dtypes import serves
from .layouts import Layout, packed, share_bytes

if TYPE_CHECKING:
    from ..objects.event import Event
    from ..objects.queue import Queue
    from .array import Array


def check(array: Array, parameter: BufferPointer) -> None:
    """Raise unless the array suits the pointer."""
    storage = array._storage
    if storage.lane.scope is not parameter.scope:
        raise foreign(array, parameter.label, ROUTINE)
    parameter.convert(storage.buffer)
    if parameter.const and storage.flags & c.MEM_WRITE_ONLY:
        raise error(
            ROUTINE, c.INVALID_ARG_VALUE, f"{parameter.label} is read, but the array is MEM_WRITE_ONLY"
        )
    if array.dtype not in parameter.accepted:
        if (pointee := parameter.pointee()) and not serves(array.dtype, pointee):
            raise TypeError(
                f"{parameter.label} points to {pointee.name}, but the array holds {array.dtype}; convert it, "
                "or pass array.view(dtype) to mean the same bytes"
            )
        parameter.accepted.add(array.dtype)


def _footprint(value: Any) -> tuple[int, Layout] | None:
    """The root buffer of an argument, and the part of it that the kernel is given."""
    if isinstance(value, Buffer):
        return value._root, packed((value._size,), 1, value._origin)
    if isinstance(value, DeviceArray):
        array: Any = value
        return array._storage.buffer._root, array._layout
    return None


def launch_with_arrays(
    queue: Queue,
    parameters: list[Parameter],
    values: list[Any],
    wait: Any,
    launch: Callable[..., Event | None],
) -> Event | None:
    """Launch with a buffer in place of each array, and return the last command's event."""
    arrays: dict[int, Any] = {
        index: value for index, value in enumerate(values) if isinstance(value, DeviceArray)
    }
    writable = [
        index
        for index, parameter in enumerate(parameters)
        if isinstance(parameter, BufferPointer) and not parameter.const
        and not (index in arrays and arrays[index].flags & c.MEM_READ_ONLY)
    ]  # fmt: skip
    copied_back = [index for index in writable if index in arrays and not arrays[index]._whole]
    for index in copied_back:
        array = arrays[index]
        for other in writable:
            footprint = _footprint(values[other]) if other != index else None
            if (
                footprint
                and footprint[0] == array._storage.buffer._root
                and share_bytes(footprint[1], array._layout)
            ):
                raise ValueError(
                    f"{parameters[index].label} is a view that is copied back after the launch, and shares "
                    f"elements with {parameters[other].label}; declare the one that is only read as const"
                )

    if wait:
        queue.barrier(*wait, event=False)
    places = {
        index: each._place if each._whole else gathered(queue, each._place) for index, each in arrays.items()
    }
    done = launch(
        [places[index].storage.on(queue) if index in places else value for index, value in enumerate(values)]
    )
    for index in copied_back:
        done = copy(queue, arrays[index]._place, places[index]) or done
    return done
