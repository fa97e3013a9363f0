"""Events, and wait lists."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, Self, cast, overload

from ..events import leases, waits, watcher
from ..events.callbacks import Callback
from ..events.gates import WaitList
from ..events.state import Completion, lock, own_event
from ..runtime import constants as c
from ..runtime.errors import call, enum2str, error, wrong_type
from ..runtime.info import Info, query, sint, size_t, uint, ulong
from ..runtime.native import lib
from ..runtime.numbers import within
from . import context as context_module
from . import queue as queue_module
from .scope import Scope, foreign

if TYPE_CHECKING:
    from .commands import QueueState

_STATUS_NAMES = {c.QUEUED: "queued", c.SUBMITTED: "submitted", c.RUNNING: "running", c.COMPLETE: "complete"}


def _stamp(name: int, doc: str) -> int:
    def ask(event: Event) -> int:
        return ulong.ask(lib.clGetEventProfilingInfo, event._profiled(), name)

    return cast(int, property(ask, doc=f"When {doc}, in nanoseconds of the device's clock."))


class Event(Completion):
    """The progress of a command. Wait for it, await it, or give it a callback."""

    _query, _retain, _release = lib.clGetEventInfo, lib.clRetainEvent, lib.clReleaseEvent
    _lane: QueueState | None
    _user_scope: Scope
    _command_type = 0

    reference_count = Info(c.EVENT_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)
    profiling_command_queued = _stamp(c.PROFILING_COMMAND_QUEUED, "the command was enqueued")
    profiling_command_submit = _stamp(c.PROFILING_COMMAND_SUBMIT, "it went to the device")
    profiling_command_start = _stamp(c.PROFILING_COMMAND_START, "it started")
    profiling_command_end = _stamp(c.PROFILING_COMMAND_END, "it ended")

    @property
    def duration(self) -> float:
        """The seconds that a complete command of a profiling queue ran for."""
        return (self.profiling_command_end - self.profiling_command_start) / 1e9

    @property
    def command_type(self) -> int:
        """The `COMMAND_` type."""
        if not self._command_type:
            self._command_type = uint.ask(self._query, self._handle, c.EVENT_COMMAND_TYPE)
        return self._command_type

    @property
    def command_execution_status(self) -> int:
        """QUEUED, SUBMITTED, RUNNING, COMPLETE, or a negative error code."""
        handle = self._handle
        if self._final <= 0 and isinstance(handle, int):
            return self._final
        status = sint.ask(self._query, handle, c.EVENT_COMMAND_EXECUTION_STATUS)
        if status <= 0 and leases.busy:
            self._lease = None
            leases.sweep()
        return self._final if self._final < 0 else status

    @property
    def command_queue(self) -> queue_module.Queue | None:
        """The command's queue, or `None` for a user event."""
        int(self._handle)  # raises once released
        return queue_module.Queue._of(self._lane) if self._lane else None

    @property
    def context(self) -> context_module.Context:
        """The context that it belongs to."""
        int(self._handle)
        return context_module.Context._of(self._lane.scope if self._lane else self._user_scope)

    def info(self, name: int) -> bytes:
        """The raw answer to an `EVENT_` query."""
        if name == c.EVENT_COMMAND_EXECUTION_STATUS:
            return sint.encode(self.command_execution_status)
        return super().info(name)

    def profiling_info(self, name: int) -> bytes:
        """The raw answer to a `PROFILING_` query."""
        return query(lib.clGetEventProfilingInfo, self._profiled(), name=name)

    def _profiled(self) -> int:
        """The handle, if the command has times. Oclgrind would answer for any."""
        handle = self._live_handle("clGetEventProfilingInfo")
        if not (self._lane and self._lane.profiling) or (self._final and self.command_execution_status):
            cause = "only a complete command of a queue with QUEUE_PROFILING_ENABLE has times"
            raise error("clGetEventProfilingInfo", c.PROFILING_INFO_NOT_AVAILABLE, cause)
        return handle

    @classmethod
    def _adopt(cls, handle: int) -> Event:
        if queue := size_t.ask(cls._query, handle, c.EVENT_COMMAND_QUEUE):
            event = Event()
            event._handle, event._lane = handle, queue_module.Queue._state_of(queue)
            return event
        user = uint.ask(cls._query, handle, c.EVENT_COMMAND_TYPE) == c.COMMAND_USER
        scope = Scope.of(size_t.ask(cls._query, handle, c.EVENT_CONTEXT))
        return (UserEvent if user else Event)._of_no_queue(handle, scope)

    @classmethod
    def _of_no_queue(cls, handle: int, scope: Scope) -> Self:
        event = cls()
        event._handle, event._lane, event._user_scope = handle, None, scope
        return event

    def release(self) -> None:
        """Give up the event. Using it afterwards raises `OpenCLError`. Its command and callbacks go on."""
        self._command_type = 0
        super().release()

    def _live_handle(self, routine: str) -> int:
        if not isinstance(handle := self._handle, int):
            handle.fail(routine)
        return handle

    def wait(self, timeout: float | None = None) -> None:
        """Block until the command ends. A failed one raises `OpenCLError`, a late one `TimeoutError`."""
        handle = self._live_handle("clWaitForEvents")
        deadline = inf if timeout is None else waits.deadline_after(timeout)
        if (self._final or leases.busy) and (status := waits.settle(self, handle, deadline)):
            raise waits.failure(status)

    async def _wait_async(self) -> None:
        if status := await waits.settle_async(self, self._live_handle("clWaitForEvents")):
            raise waits.failure(status)

    def __await__(self) -> Generator[Any, None, None]:
        return self._wait_async().__await__()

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
        handle, queued = self._live_handle("clSetEventCallback"), Callback(callback)
        if status_type not in (c.COMPLETE, c.RUNNING, c.SUBMITTED):
            cause = f"the status must be COMPLETE, RUNNING or SUBMITTED, not {status_type!r}"
            raise error("clSetEventCallback", c.INVALID_VALUE, cause)
        self._start()
        if queued.loop:
            watcher.watch_from_loop(queued.loop, self, handle, int(status_type), partial(queued.post, self))
        else:
            watcher.watch_for_callback(self, handle, int(status_type), partial(queued.post, self))

    def _describe(self) -> str:
        status = self.command_execution_status
        return f"{enum2str(self.command_type)}, {_STATUS_NAMES.get(status, f'failed with {status}')},"


class UserEvent(Event):
    """An event that the program completes or fails. Commands that wait for it are held back until then."""

    @staticmethod
    def _create(scope: Scope) -> UserEvent:
        return UserEvent._of_no_queue(own_event(call(lib.clCreateUserEvent, scope.handle)), scope)

    def set_status(self, status: int) -> None:
        """End the event, once: with COMPLETE, or with a negative code that fails all that waits for it."""
        routine, status = "clSetUserEventStatus", within(status, -(2**31), 2**31 - 1, "the status")
        handle = self._live_handle(routine)
        if status > 0:
            raise error(routine, c.INVALID_VALUE, f"the status must be COMPLETE or negative, not {status}")
        with lock:
            if (before := self.command_execution_status) <= 0:  # NVIDIA 580 would not refuse.
                raise error(routine, c.INVALID_OPERATION, f"the status has already been set, to {before}")
            call(lib.clSetUserEventStatus, handle, status)
            self._final = status
            watcher.awaited.check(handle)


def issued(lane: QueueState, raw: int) -> Event | None:
    """Note a command that the driver accepted, and wrap its event if it has one."""
    if not raw:
        lane.last = 0
        return None
    event = Event()
    event._handle = handle = own_event(raw)
    event._lane = lane
    lane.last = handle if lane.keeps_last else raw
    return event


def as_events(wait: Event | Iterable[Event | None] | None) -> Sequence[Event | None]:
    """A `wait` keyword, which may be one event or none, as a sequence."""
    if type(wait) is list or type(wait) is tuple:
        return wait
    return () if wait is None else (wait,) if isinstance(wait, Event) else tuple(wait)


def wait_list(events: Iterable[Event | None], scope: Scope | None, routine: str) -> WaitList:
    """The events by handle, less each `None`. With a context, they must all belong to it."""
    checked: WaitList = {}
    for event in events:
        if event is not None:
            if not isinstance(event, Event):
                raise wrong_type("each event to wait for", "an Event or None", event)
            if not isinstance(handle := event._handle, int):
                handle.fail(routine, c.INVALID_EVENT_WAIT_LIST if scope else c.INVALID_EVENT)
            if scope and (event._lane.scope if event._lane else event._user_scope) is not scope:
                raise foreign(event, "an event to wait for", routine)
            checked[handle] = event
    return checked


def _started(events: Iterable[Event | None]) -> WaitList:
    checked = wait_list(events, None, "clWaitForEvents")
    for event in checked.values():
        event._start()
    return checked


def wait_for_events(*events: Event | None) -> None:
    """Block until every event has ended, then raise `OpenCLError` if one failed. `None` is skipped."""
    if status := min((waits.settle(event, handle) for handle, event in _started(events).items()), default=0):
        raise waits.failure(status)


async def wait_for_events_async(*events: Event | None) -> None:
    """Await what `wait_for_events` blocks for."""
    statuses = [await waits.settle_async(event, handle) for handle, event in _started(events).items()]
    if status := min(statuses, default=0):
        raise waits.failure(status)
