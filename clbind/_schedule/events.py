"""The state of an event, which all its wrappers share."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter, perf_counter_ns, sleep
from typing import TYPE_CHECKING, Any

from .._native import constants as c
from .._native.errors import OpenCLError, call, enum2str, err2str, error
from .._native.extension import NULL, decoded, ffi, lib
from .._native.handles import owner
from .._native.info import uint
from .._native.states import Registry, State, unwrap
from . import scheduler, watcher
from .commands import MARKER, HostPart
from .waits import Progress
from .watcher import Action

if TYPE_CHECKING:
    from .context import ContextState
    from .queues import QueueState

own_event = owner(lib.clReleaseEvent)
exported: Registry[EventState] = Registry()
_STATUS, _new, _ask, _wait = ffi.typeof("cl_int *"), ffi.new, lib.clGetEventInfo, lib.clWaitForEvents
_yield_core = getattr(os, "sched_yield", partial(sleep, 0))
_STATUS_NAMES = {c.QUEUED: "queued", c.SUBMITTED: "submitted", c.RUNNING: "running", c.COMPLETE: "complete"}
_once = threading.RLock()  # guards what happens once for an event: its export, and setting its status


def ended_badly(status: int, routine: str = "clWaitForEvents") -> OpenCLError:
    """The exception for a negative execution status."""
    cause = f"a command, or an event that it waited for, ended with status {status} ({err2str(status)})"
    return error(routine, c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, cause)


def event_states(events: Sequence[object], routine: str, code: int = 0) -> list[EventState]:
    """The states of a caller's events, less each `None`."""
    what = "each event to wait for"
    return [unwrap(each, EventState, what, routine, code) for each in events if each is not None]


class Trailer(int):
    """The handle of a marker that follows a command, where a look at the command's own event would block."""

    marker: int
    command: int  # It has the type and the times.

    @staticmethod
    def behind(command: int, queue: int) -> int:
        # It has no wait list, since flushing one looks at its events.
        if (raw := decoded(MARKER.function(queue, 0, NULL, True))) < 0:
            return command
        marker = own_event(raw)
        trailer = Trailer(raw)
        trailer.marker, trailer.command = marker, command
        return trailer


class EventState(State, Progress):
    """A command's progress. It has no driver handle while it is held or light.

    It takes no lock to end: each step of `end` may be repeated, and the status is stored last.
    """

    noun, invalid = "Event", c.INVALID_EVENT
    query, retain, release = lib.clGetEventInfo, lib.clRetainEvent, lib.clReleaseEvent

    queue: QueueState | None
    held: Any = None  # its place in the backlog, until the driver has the command
    host: HostPart | None = None
    cancelled = False  # whether it failed before it reached the driver
    ended_at = 0  # for a user event or a cancelled one, on the clock of `perf_counter_ns`
    refusal: OpenCLError | None = None  # why, if that was no user event
    timed_by: EventState | None = None  # the command that it stands for, if that is not its own
    has_stand_in = False  # whether its handle is a later marker's
    _export = 0

    def __init__(self, queue: QueueState | None, handle: int, covers: int, command_type: int) -> None:
        self.queue, self.handle, self.known_type = queue, handle, command_type
        self.covers = covers  # Its completion shows that so many of the queue's commands have ended.

    @property
    def context(self) -> ContextState:
        assert self.queue
        return self.queue.context

    @property
    def identity(self) -> int:
        return id(self)

    @property
    def shown_handle(self) -> int:
        return int(self._export or self.handle or id(self))

    @property
    def command_handle(self) -> int:
        """The driver's event that knows the command's type and times."""
        return self.handle.command if isinstance(self.handle, Trailer) else self.handle

    @property
    def command_type(self) -> int:
        if self.timed_by:
            return self.timed_by.command_type
        # NVIDIA 580 has a type of its own for a marker or barrier with a wait list.
        if self.handle and not (
            self.has_stand_in or self.known_type in (c.COMMAND_MARKER, c.COMMAND_BARRIER)
        ):
            return uint.ask(_ask, self.command_handle, c.EVENT_COMMAND_TYPE)
        return self.known_type

    def poll(self, until: float = 0.0) -> int:
        """The execution status. A query that fails gives its own code, since waiting longer is futile."""
        if self.final <= 0:
            return self.final
        if not (handle := self.handle):
            if self.held:
                return lib.CLBIND_FORKED if lib.clbind_forked else c.QUEUED
            assert self.queue
            return self.queue.give_handle(self) or self.poll(until)
        answer, yields = _new(_STATUS), until and self.queue and self.queue.shares_cores
        while not (code := _ask(handle, c.EVENT_COMMAND_EXECUTION_STATUS, 4, answer, NULL)):
            status: int = answer[0]
            # The wait returns at once. It is a synchronisation point, and a query is none.
            if status < 0 or (status == c.COMPLETE and not (code := _wait(1, (handle,)))):
                self.end(status)
            if status <= 0 or not until or perf_counter() >= until:
                return code or status
            if yields:
                _yield_core()
        return code  # type: ignore[no-any-return]

    def end(self, status: int) -> None:
        """Record the last status."""
        if host := self.host:
            host.after(status)
            self.host = None
        if self.queue and status == c.COMPLETE:
            self.queue.note_completed(self.covers)
        elif self.queue and not self.cancelled:
            self.queue.note_refusal(status, ended_badly(status))
        self.final = status

    def start(self) -> float:
        if not self.queue:
            return 0.0
        if not self.held:
            self.queue.flush() if self.handle else self.queue.require_handle(self)
            return self.queue.spin
        if self.queue.follows_others:  # Otherwise no gate holds it, and the scheduler flushes in its turn.
            self.queue.flush()
        return 0.0

    def watch(
        self, action: Action, status: int = c.COMPLETE, post: Callable[..., None] | None = None
    ) -> None:
        """Have the scheduler call `action` once, when the event reaches `status` or fails."""
        (post or scheduler.post)(watcher.add, self, status, action)

    def unwatch(self, action: Action) -> None:
        scheduler.post_lazily(watcher.remove, self, action)

    def failure(self, status: int, routine: str = "clWaitForEvents") -> Exception:
        """The exception for having waited for this event, which ended with a negative status."""
        if self.queue and (self.refusal or not self.cancelled):
            self.queue.note_refusal(self.refusal or status, None)  # The program learns of it here.
        if refusal := self.refusal:
            return error(refusal.routine, refusal.code, refusal.cause)
        return error(routine, status) if status == lib.CLBIND_FORKED else ended_badly(status, routine)

    def export(self) -> int:
        """A handle that stays the same: the driver's, or else a user event that ends with this."""
        with _once:
            if not self._export:
                if not (self.held or self.handle):
                    self.start()
                if not (handle := self.handle):
                    handle = own_event(call(lib.clCreateUserEvent, self.context.handle))
                    follow = partial(lib.clSetUserEventStatus, handle)
                    follow(self.final) if self.final <= 0 else self.watch(follow)
                exported.add(handle, self)
                self._export = handle
        return int(self._export)

    def describe(self) -> str:
        status = self.poll()
        return f"{enum2str(self.command_type)}, {_STATUS_NAMES.get(status, f'failed with {status}')},"


class UserEventState(EventState):
    """An event of no queue. The driver never sees one in a wait list: the backlog holds those commands."""

    _watched = False

    def __init__(self, context: ContextState, handle: int, command_type: int = c.COMMAND_USER) -> None:
        super().__init__(None, handle, 0, command_type)
        self._context = context

    @property
    def context(self) -> ContextState:
        return self._context

    @property
    def class_name(self) -> str:
        return "UserEvent" if self.known_type == c.COMMAND_USER else "Event"

    def end(self, status: int) -> None:
        self.ended_at = self.ended_at or perf_counter_ns()
        self.final = status

    def watch(
        self, action: Action, status: int = c.COMPLETE, post: Callable[..., None] | None = None
    ) -> None:
        self.expect_watchers()
        super().watch(action, status, post)

    def expect_watchers(self) -> None:
        """Have `set_status` tell the scheduler."""
        self._watched = True

    def set_status(self, status: int) -> None:
        """End it. After a Ctrl-C in here, the watcher's polling finds what the driver was told."""
        routine = "clSetUserEventStatus"
        with _once:
            if (before := self.poll()) <= 0:  # NVIDIA 580 would not refuse.
                if self.final > 0:
                    raise error("clGetEventInfo", before)
                raise error(routine, c.INVALID_OPERATION, f"the status has already been set, to {before}")
            self.ended_at = perf_counter_ns()
            if code := lib.clSetUserEventStatus(self.handle, status):
                self.ended_at = 0
                raise error(routine, code)
            self.end(status)
        if self._watched:  # A failure shows in all that waited for it by the time this returns.
            (scheduler.call if status else scheduler.post)(watcher.check, self)
