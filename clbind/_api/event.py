"""Events, and wait lists."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, cast, overload

from .._native import constants as c
from .._native.errors import error
from .._native.extension import lib
from .._native.features import V2_0
from .._native.info import query, sint, size_t, uint, ulong
from .._native.numbers import within
from .._native.states import unwrap
from .._schedule import keepalive, scheduler, waits, watcher
from .._schedule.callbacks import Callback
from .._schedule.context import ContextState, adopt_queue
from .._schedule.events import EventState, UserEventState, event_states, exported
from .base import Child, wrap

if TYPE_CHECKING:
    from .queue import Queue


def _stamp(name: int, doc: str) -> int:
    def ask(event: Event) -> int:
        return ulong.ask(lib.clGetEventProfilingInfo, event._profiled(), name)

    return cast(int, property(ask, doc=f"When {doc}, in nanoseconds of the device's clock."))


class Event(Child):
    """The progress of a command. Wait for it, await it, or give it a callback."""

    _state_type = EventState
    _state: EventState

    profiling_command_queued = _stamp(c.PROFILING_COMMAND_QUEUED, "the command was enqueued")
    profiling_command_submit = _stamp(c.PROFILING_COMMAND_SUBMIT, "it went to the device")
    profiling_command_start = _stamp(c.PROFILING_COMMAND_START, "it started")
    profiling_command_end = _stamp(c.PROFILING_COMMAND_END, "it ended")

    @property
    def profiling_command_complete(self) -> int:
        """When it and all that its kernel enqueued had ended. It needs OpenCL 2.0."""
        V2_0.require(self._state.context, "clGetEventProfilingInfo", "the query", c.INVALID_VALUE)
        return ulong(self.profiling_info(c.PROFILING_COMMAND_COMPLETE))

    @property
    def duration(self) -> float:
        """The seconds that a complete command of a profiling queue ran for."""
        return (self.profiling_command_end - self.profiling_command_start) / 1e9

    @property
    def command_type(self) -> int:
        """The `COMMAND_` type."""
        return self._state.command_type

    @property
    def command_execution_status(self) -> int:
        """QUEUED, SUBMITTED, RUNNING, COMPLETE, or a negative error code."""
        state = self._state
        if (status := state.poll()) < 0 < state.final:
            raise error("clGetEventInfo", status, "asking for EVENT_COMMAND_EXECUTION_STATUS")
        if status <= 0 and keepalive.pending:
            keepalive.sweep()
        return status

    @property
    def command_queue(self) -> Queue | None:
        """The command's queue, or `None` for a user event."""
        return wrap(queue) if (queue := self._state.queue) else None

    @property
    def reference_count(self) -> int:
        """The driver's count of references. (`EVENT_REFERENCE_COUNT`)"""
        return uint(self.info(c.EVENT_REFERENCE_COUNT))

    def info(self, name: int) -> bytes:
        """The raw answer to an `EVENT_` query."""
        state = self._state
        if name == c.EVENT_COMMAND_EXECUTION_STATUS:
            return sint.encode(self.command_execution_status)
        if name == c.EVENT_COMMAND_TYPE:
            return uint.encode(state.command_type)
        if name == c.EVENT_COMMAND_QUEUE and state.queue:
            return size_t.encode(state.queue.export())
        return query(state.query, state.export(), name=name)

    def profiling_info(self, name: int) -> bytes:
        """The raw answer to a `PROFILING_` query."""
        return query(lib.clGetEventProfilingInfo, self._profiled(), name=name)

    def _profiled(self) -> int:
        """The handle, if the command has times. Oclgrind would answer for any."""
        state = unwrap(self, EventState, "", "clGetEventProfilingInfo")
        if not (state.queue and state.queue.profiling) or (state.final and self.command_execution_status):
            cause = "only a complete command of a queue with QUEUE_PROFILING_ENABLE has times"
            raise error("clGetEventProfilingInfo", c.PROFILING_INFO_NOT_AVAILABLE, cause)
        return (state.timed_by or state).command_handle

    @staticmethod
    def _adopt(handle: int) -> EventState:
        def ask(name: int) -> int:
            return size_t.ask(EventState.query, handle, name)

        def make() -> EventState:
            kind = uint.ask(EventState.query, handle, c.EVENT_COMMAND_TYPE)
            if queue := ask(c.EVENT_COMMAND_QUEUE):
                state = EventState(adopt_queue(queue), handle, 0, kind)
            else:
                state = UserEventState(ContextState.adopt(ask(c.EVENT_CONTEXT)), handle, kind)
            exported.add(handle, state)
            return state

        return exported.adopt(handle, make)

    def release(self) -> None:
        """Give up the event. Using it afterwards raises `OpenCLError`. Its command and callbacks go on."""
        super().release()

    def wait(self, timeout: float | None = None) -> None:
        """Block until the command ends. A failed one raises `OpenCLError`, a late one `TimeoutError`."""
        state = unwrap(self, EventState, "", "clWaitForEvents")
        if status := waits.wait_status(state, inf if timeout is None else waits.deadline_after(timeout)):
            raise state.failure(status)

    def __await__(self) -> Generator[Any, None, None]:
        state = unwrap(self, EventState, "", "clWaitForEvents")
        if status := (yield from waits.await_status(state).__await__()):
            raise state.failure(status)

    @overload
    def cb(self, status_type: Callable[[Event, int], object], /) -> None: ...
    @overload
    def cb(self, status_type: int = ..., callback: Callable[[Event, int], object] = ...) -> None: ...
    def cb(self, status_type: Any = c.COMPLETE, callback: Any = None) -> None:
        """Queue `callback(event, status)` when the command is SUBMITTED, RUNNING or COMPLETE, or fails.

        `event.cb(callback)` means COMPLETE.
        """
        if callback is None:
            status_type, callback = c.COMPLETE, status_type
        state, queued = unwrap(self, EventState, "", "clSetEventCallback"), Callback(callback)
        if status_type not in (c.COMPLETE, c.RUNNING, c.SUBMITTED):
            cause = f"the status must be COMPLETE, RUNNING or SUBMITTED, not {status_type!r}"
            raise error("clSetEventCallback", c.INVALID_VALUE, cause)
        state.start()
        post = scheduler.post_lazily if watcher.burst.note() else scheduler.post
        state.watch(partial(queued.post, self), int(status_type), post)


class UserEvent(Event):
    """An event that the program completes or fails. Commands that wait for it are held back until then."""

    def set_status(self, status: int) -> None:
        """End the event, once: with COMPLETE, or with a negative code that fails all that waits for it."""
        routine, status = "clSetUserEventStatus", within(status, -(2**31), 2**31 - 1, "the status")
        state = unwrap(self, UserEventState, "", routine)
        if status > 0:
            raise error(routine, c.INVALID_VALUE, f"the status must be COMPLETE or negative, not {status}")
        state.set_status(status)


def event_for(state: EventState | None) -> Event | None:
    """`wrap` for a command's event, which may not be wanted."""
    if state is None:
        return None
    event = Event()
    event._state = state
    return event


def _started(events: Sequence[Event | None]) -> list[EventState]:
    states = event_states(events, "clWaitForEvents")
    for state in states[1:]:  # The wait itself starts the first.
        state.start()
    return states


def _raise_first_failure(states: list[EventState], statuses: list[int]) -> None:
    for state, status in zip(states, statuses, strict=True):
        if status:
            raise state.failure(status)


def wait_for_events(*events: Event | None) -> None:
    """Block until every event has ended, then raise `OpenCLError` if one failed. `None` is skipped."""
    states = _started(events)
    _raise_first_failure(states, [waits.wait_status(state) for state in states])


async def wait_for_events_async(*events: Event | None) -> None:
    """Await what `wait_for_events` blocks for."""
    states = _started(events)
    _raise_first_failure(states, [await waits.await_status(state) for state in states])
