"""Commands that the driver gets in several steps, but that are ordered, held and checked as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from .._native import constants as c
from .._native.errors import call
from .._native.extension import NULL, decoded, lib
from .._schedule.commands import Kind
from .._schedule.context import ContextState
from .._schedule.events import own_event
from .memory import BufferState

# An entry point, and its arguments between the queue and the wait list.
Step: TypeAlias = tuple[Any, tuple[Any, ...]]


def _send_steps(queue: int, steps: Sequence[Step], count: int, wait: Any, wanted: bool) -> int:
    for function, arguments in steps[:-1]:
        if (raw := decoded(function(queue, *arguments, count, wait, True))) < 0:
            return raw
        count, wait = 1, [own_event(raw)]
    function, arguments = steps[-1]
    return int(function(queue, *arguments, count, wait, wanted))


def chained(kind: Kind) -> Kind:
    """A kind whose one argument is a list of steps. Each waits for the one before; the last has the event."""
    return Kind(_send_steps, kind.command_type, kind.routine)


def scratch_buffer(context: ContextState, size: int) -> BufferState:
    """Memory between two steps. It does not wait for room, since an enqueue never waits."""
    cause = f"the command needs {size} bytes of scratch memory"
    raw = call(lib.clCreateBuffer, context.handle, c.MEM_READ_WRITE, size, NULL, cause=cause)
    return BufferState(context.own_memory(raw), context, size)
