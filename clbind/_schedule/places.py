"""Commands that mark a held command's place in the driver's queue, while it runs on a side queue."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._native import constants as c
from .._native.errors import call
from .._native.extension import NULL, lib
from .backlog import Held
from .commands import BARRIER, MARKER
from .events import EventState, own_event

if TYPE_CHECKING:
    from .queues import QueueState


def turn_of(queue: QueueState, sweeps: bool) -> EventState:
    """An event for all that the driver would run ahead of a command, if it got that now."""
    context, function = queue.context, MARKER.function
    arguments: tuple[Any, ...]
    if sweeps or queue.in_order:
        arguments = 0, NULL
    elif queue.quirks.markers_pass_barriers:
        spare = context.own_memory(call(lib.clCreateBuffer, context.handle, c.MEM_READ_WRITE, 1, NULL))
        function, arguments = lib.clEnqueueMigrateMemObjects, (1, [spare], 0, 0, NULL)
    else:
        arguments = 1, [context.complete_event()]  # That leaves only the barriers to wait for.
    return EventState(queue, own_event(call(function, queue.handle, *arguments, True)), 0, c.COMMAND_MARKER)


def keep_place(queue: QueueState, held: Held) -> None:
    """Make another library's later commands wait for a held one."""
    if not queue.quirks.runs_in_caller:  # Oclgrind would spin.
        held.turn = held.turn or turn_of(queue, held.sweeps)
        held.latch = own_event(call(lib.clCreateUserEvent, queue.context.handle))
        queue.send(queue.handle, BARRIER if held.fences else MARKER, (), (), also_wait=[held.latch])
