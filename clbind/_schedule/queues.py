"""The state of a command queue, and the one way to enqueue."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING, Any

from .._native import constants as c
from .._native.devices import DeviceState
from .._native.errors import OpenCLError, error
from .._native.extension import NULL, decoded, lib
from .._native.states import Registry, State, foreign
from . import crowding, gates, keepalive, places, scheduler, wait_lists, waits
from .backlog import Backlog, Held
from .commands import MARKER, Command, HostPart, Kind, Use
from .events import EventState, Trailer, event_states, own_event

if TYPE_CHECKING:
    from .context import ContextState

queues: Registry[QueueState] = Registry()
all_queues = queues.all
# Each hears of every command of a profiling queue: its event, and its kernel's name or its byte count.
recorders: list[Callable[[EventState, str | int | None], object]] = []
_flush, _wait, _weakly = lib.clFlush, lib.clWaitForEvents, weakref.ref
_NO_EVENT: Any = weakref.ref(set())
_REAL_EVENTS = 32  # the commands that get the driver's events, each time that a light one needs a marker
_MOST_UNCONFIRMED = 16


class QueueState(State):
    """A queue, as all its wrappers and events share it.

    Commands are counted: the queue is idle when as many are known to have ended as were enqueued. The count
    goes up before the driver is called, so a Ctrl-C can make an idle queue look busy, but never the reverse.

    A driver's event is costly, and most are dropped unseen. So where order alone tells when a command has
    ended, its event is light: it has no handle until it is used, or is still alive when the next command
    comes. A marker then stands in.
    """

    noun, invalid = "Queue", c.INVALID_COMMAND_QUEUE
    query, retain, release = lib.clGetCommandQueueInfo, lib.clRetainCommandQueue, lib.clReleaseCommandQueue
    _is_finalizing, _post = staticmethod(sys.is_finalizing), staticmethod(scheduler.post)  # Globals vanish.
    _enqueued = _completed = 0

    def __init__(self, handle: int, context: ContextState, device: DeviceState, properties: int) -> None:
        self.handle, self.context, self.device, self.properties = handle, context, device, properties
        self.quirks = quirks = context.quirks
        self.in_order = not properties & c.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.profiling = bool(properties & c.QUEUE_PROFILING_ENABLE)
        self.late_callbacks = quirks.late_callbacks
        # Polling takes a core from a CPU device's kernels, and nothing from a GPU's.
        self.shares_cores = bool(device.type & c.DEVICE_TYPE_CPU)
        self.spin = 100e-6 if self.shares_cores else 2e-3
        self.has_own_memory = not (quirks.runs_in_caller or device.host_unified_memory)
        self.stages = self.has_own_memory and self.in_order and not self.profiling
        self.waits_in_driver = self.in_order and not (quirks.runs_in_caller or quirks.slow_blocking_calls)
        self.writes_behind = self.in_order and quirks.light_events and not self.profiling
        self.key = object()  # stands for the queue in caches that must not keep it alive
        self.attachments: dict[object, Any] = {}  # what the layers above keep for it
        self.shared = False  # whether another library may enqueue unseen
        self.follows_others = False  # whether a command of it may ever have waited for another queue's

        # Guards the count and the backlog, and gives commands their order. No call that waits runs under it.
        self._lock = threading.RLock()
        self._backlog = Backlog(self.in_order)
        self._held = self._backlog.entries
        self._mapped_ranges = context.mapped_ranges
        # whether its commands need more than a call
        self._is_special = self.profiling or not self.in_order or quirks.queries_block
        self._newest = 0, 0  # a command's number and its event, which spares `finish` a marker
        self._keeps_newest = self.in_order and quirks.light_events
        self._light: Callable[[], EventState | None] = _NO_EVENT  # a weak reference to the last light event
        self._real_until = sys.maxsize if quirks.runs_in_caller else 0  # the last command to get a real event
        self._review_at = 0 if quirks.blocks_when_crowded else sys.maxsize
        self._pages = 0.0  # at least as many as its transfers have in the driver
        self._copies: list[object] = []  # the data of the last run of `write_behind`
        self._last_copied = 0  # the number of its last command
        self._blocking_call = threading.RLock()  # is held while the driver runs a blocking transfer
        self._refusals: dict[object, OpenCLError] = {}  # those that no caller has got, by their cause
        self._last_end: Callable[[], EventState | None] = _NO_EVENT  # weakly, for the next `finish`
        self._side_queue = 0
        queues.add(handle, self)

    def describe(self) -> str:
        order, timing = ", out of order" * (not self.in_order), ", profiling" * self.profiling
        return f"on {self.device.name!r}{order}{timing}"

    # Enqueueing

    def enqueue(
        self, kind: Kind, arguments: tuple[Any, ...] = (), operands: Sequence[Any] = (),
        wait: Sequence[EventState] = (), wanted: bool = True, detail: str | int | None = None,
        host: HostPart | None = None,
    ) -> EventState | None:  # fmt: skip
        """Send a command to the driver, or hold it until it may go. Returns its event, if that is `wanted`.

        `arguments` are those of `kind.function` between the queue and the wait list.
        """
        gated = wait and wait_lists.start(self, wait, kind)
        if self._enqueued >= self._review_at:
            self._review()
        with self._lock:
            self._enqueued = number = self._enqueued + 1
            if (event := self._light()) is not None:
                self.require_handle(event)
            if wait or host or self._held or self._mapped_ranges or self._is_special:
                event = self._hold_or_send(kind, arguments, operands, host, wait, number, gated)
            else:
                is_real = wanted and number <= self._real_until
                # In order and with no event, a marker or a barrier does nothing.
                raw = (is_real or not kind.sweeps) and kind.function(
                    self.handle, *arguments, 0, NULL, is_real
                )
                if not raw and self._enqueued == number:
                    if not wanted:
                        return None
                    self._light = _weakly(event := EventState(self, 0, number, kind.command_type))
                    return event
                if raw < 0 and (raw := decoded(raw)) < 0:
                    raise kind.refusal(self.context, raw, arguments, operands)
                event = EventState(self, raw and own_event(raw), number, kind.command_type)
            if self._enqueued != number:  # A finaliser or a signal handler has enqueued meanwhile.
                self._enqueued += 1
            elif event.handle and self._keeps_newest:
                self._newest = number, event.handle
        if self.profiling:
            self._record(event, detail)
        return event if wanted else None

    def _review(self) -> None:
        self._review_at = self._enqueued + crowding.COMMANDS_PER_REVIEW
        if self._enqueued - self._completed >= crowding.COMMANDS_PER_REVIEW:
            crowding.review(self)

    def take_pages(self, count: float) -> bool:
        """Count the driver's pages for a transfer, if so many are free. The limit has room for races."""
        if self._pages + count > crowding.MOST_PAGES:  # Only now is it worth learning which are free again.
            self._pages = crowding.pages_in_use(self)
        if fits := self._pages + count <= crowding.MOST_PAGES:
            self._pages += count
        return fits

    def _record(self, event: EventState, detail: str | int | None) -> None:
        for record in recorders.copy():
            record(event, detail)

    def marker(self, wait: Sequence[EventState] = ()) -> EventState:
        """An event for the wait list, or with none for the commands so far."""
        return self.enqueue(MARKER, wait=wait)  # type: ignore[return-value]

    def wait_list(self, events: Sequence[object], routine: str) -> list[EventState]:
        """The states of a caller's events, less each `None` and those that the queue's order covers."""
        states = []
        for state in event_states(events, routine, c.INVALID_EVENT_WAIT_LIST):
            if state.queue is not self and state.context is not self.context:
                raise foreign(state, "an event to wait for", routine)
            if state.queue is not self or not self.in_order or state.held or state.final < 0:
                states.append(state)
        return states

    def note_following(self) -> None:
        self.follows_others = True

    def _hold_or_send(
        self, kind: Kind, arguments: tuple[Any, ...], operands: Sequence[Any], host: HostPart | None,
        wait: Sequence[EventState], number: int, gated: object,
    ) -> EventState:  # fmt: skip
        sweeps = kind.sweeps and not wait
        event = EventState(self, 0, number if self.in_order or sweeps else 0, kind.command_type)
        follows = self._backlog.ahead_of(sweeps) if self._held else ()
        if gated or follows or (host and crowding.takes_turn(self, host)):
            self._hold(Held(event, kind, wait, follows), Command(kind, arguments, operands, host))
        elif host:
            try:
                event.host, host.event = host, event
                event.handle = self.send(self.handle, kind, arguments, operands, wait)
                if not host.is_awaited:
                    keepalive.hold(event)
            except OpenCLError:
                host.event = None
                raise
            except BaseException:  # It may be under way. Its event gets a handle when it needs one.
                keepalive.hold(event)
                raise
        else:
            event.handle = self.send(self.handle, kind, arguments, operands, wait)
        return event

    def send(
        self, queue: int, kind: Kind, arguments: tuple[Any, ...], operands: Sequence[Any],
        wait: Sequence[EventState] = (), also_wait: Sequence[int] = (),
    ) -> int:  # fmt: skip
        """Call the driver, on this queue or one that stands in for it, and return the event's handle."""
        if self._mapped_ranges:
            self.context.check_unmapped(kind.uses(operands), kind.routine)
        handles = wait_lists.handles(self, queue, kind, wait, also_wait) if wait or also_wait else ()
        raw = kind.function(queue, *arguments, len(handles), handles or NULL, True)
        if raw < 0 and (raw := decoded(raw)) < 0:
            raise kind.refusal(self.context, raw, arguments, operands)
        if self.quirks.queries_block and not kind.sweeps:
            return Trailer.behind(own_event(raw), queue)
        return own_event(raw)

    def give_handle(self, event: EventState) -> int:
        """Let a marker stand in for a command with no event in the driver. Returns 0 or an error code."""
        if event.handle or event.final <= 0:
            return 0
        if event.covers and self.has_completed(event.covers):
            event.end(c.COMPLETE)
            return 0
        if (raw := decoded(MARKER.function(self.handle, 0, NULL, True))) < 0:
            return raw
        handle = own_event(raw)
        if not event.handle:  # Otherwise a later command may have come between the other marker and this.
            event.has_stand_in, event.handle = True, handle
        if event.known_type != c.COMMAND_MARKER:
            self._expect_events_to_be_used()
        return int(_flush(self.handle))  # The program may have flushed already, and only poll.

    def require_handle(self, event: EventState) -> None:
        if code := self.give_handle(event):
            raise error(MARKER.routine, code)

    def write_behind(
        self, kind: Kind, arguments: tuple[Any, ...], operands: Sequence[Use], data: Any
    ) -> EventState | None:
        """Send a write of a copy of `data`, if nothing could tell that it has yet to end."""
        with self._lock:
            if self._completed == self._enqueued:
                self._copies.clear()
            elif self._last_copied != self._enqueued or len(self._copies) >= _MOST_UNCONFIRMED:
                return None
            if keepalive.pending:  # A read may have yet to fill the data.
                return None
            self._copies.append(copy := bytes(data))
            self._enqueued = number = self._enqueued + 1
            self.context.unconfirmed = self.send(self.handle, kind, (*arguments, copy), operands)
            self._last_copied = number
        if not self.context.is_private:  # That has just changed.
            self.context.go_public()
        event = EventState(self, 0, 0, kind.command_type)
        event.final = c.COMPLETE
        return event

    def run_blocking(
        self, kind: Kind, arguments: tuple[Any, ...], operands: Sequence[Use], detail: int
    ) -> EventState | None:
        """Run a brief transfer with the driver's own wait. Returns `None` if a command may be ahead of it."""
        with self._blocking_call:
            if self._held or self._completed != self._enqueued:
                return None
            handle = self.send(self.handle, kind, arguments, operands)
            # Intel's runtime may return as soon as it has moved the bytes, before the command has ended.
            if (operands[0][2] or self.profiling) and (code := _wait(1, (handle,))):
                raise error("clWaitForEvents", code)
        event = EventState(self, handle, 0, kind.command_type)
        event.final = c.COMPLETE
        if self.profiling:
            self._record(event, detail)
        return event

    def await_host_work(self) -> None:
        """In a command's turn, let end what the driver's order does not cover."""
        with self._blocking_call:  # which began before the first held command came
            pass
        keepalive.sweep(self)

    # The backlog

    def _hold(self, held: Held, command: Command) -> None:
        event = held.event
        if lib.clbind_forked:
            raise error(command.kind.routine, lib.CLBIND_FORKED)
        try:
            if self.shared:
                places.keep_place(self, held)
            held.command, event.host, event.held = command, command.host, held
            self._admit(held)
        except BaseException:  # Its place must be freed. Without its command, it does nothing else.
            self._admit(held)
            raise

    def _admit(self, held: Held) -> None:
        self._backlog.add(held)
        scheduler.post(gates.register, held)

    def side_queue(self) -> int:
        """The driver's queue for the commands that take their turn. Only the scheduler calls this."""
        if not self._side_queue:
            self._side_queue = self.context.private_queue(self.device, self.properties)
        return self._side_queue

    def export(self) -> int:
        if not self.shared:
            self.context.go_public()
            scheduler.call(self._share) if self._held else self._share()
        return int(self.handle)

    def _share(self) -> None:
        self.follows_others = True
        with self._lock:
            if self._held and not scheduler.is_mine():  # One came meanwhile. Only the scheduler may see it.
                scheduler.post(self._share)
                return
            for held in self.held_commands():
                if not held.latch and (held.command or held.started):
                    places.keep_place(self, held)
            if light := self._light():
                self.require_handle(light)
            self.shared, self._real_until = True, sys.maxsize

    def forgo_staging(self) -> None:
        """Keep large transfers from taking page-locked memory."""
        self.stages = False

    def held_commands(self) -> list[Held]:
        return list(self._held.copy())

    def note_released(self, held: Held) -> None:
        """The scheduler has sent a held command, or is done with it."""
        self._backlog.remove(held)

    def note_refusal(self, cause: object, refusal: OpenCLError | None) -> None:
        """Keep an error that no caller has got, or with `None` forget it."""
        self._refusals.setdefault(cause, refusal) if refusal else self._refusals.pop(cause, None)

    def raise_refusal(self) -> None:
        """Raise the error of the first command that failed with nobody looking, once."""
        if self._refusals and (refusals := list(self._refusals.copy().values())):
            self._refusals.clear()
            first = refusals[0]
            raise error(first.routine, first.code, f"an earlier command of the queue failed: {first.cause}")

    # Completion

    def note_completed(self, count: int) -> None:
        """So many commands have ended. It takes no lock: a race can only make the count too low."""
        if count > self._completed:
            self._completed = count

    def has_completed(self, count: int) -> bool:
        """Whether the first so many commands are known to have ended, and no other is among them."""
        return 0 <= count <= self._completed and self.in_order and not self.shared

    @property
    def is_idle(self) -> bool:
        """Whether all of clbind's commands are known to have ended."""
        return self._completed == self._enqueued

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def newest(self) -> EventState | None:
        """The newest command's event, if that is at hand."""
        number, handle = self._newest
        if handle and number == self._enqueued:
            return EventState(self, handle, number, 0)
        if self._keeps_newest:
            self._expect_events_to_be_used()
        return None

    def _expect_events_to_be_used(self) -> None:
        self._real_until = max(self._real_until, self._enqueued + _REAL_EVENTS)

    def flush(self) -> None:
        """Hand the commands so far to the device."""
        if code := _flush(self.handle):
            raise error("clFlush", code)

    def end(self) -> EventState | None:
        """An event for the commands so far, unless all are known to have ended."""
        if self.shared or lib.clbind_forked:
            return self.marker()
        if self.is_idle:
            return None
        if not ((end := self._last_end()) and end.covers == self._enqueued and end.final > 0):
            self._last_end = _weakly(end := self.newest() or self.marker())
        return end

    def _is_finished(self, end: EventState, status: int) -> bool:
        if status and not end.cancelled:
            raise end.failure(status, "clFinish")
        return not status  # If a user event failed the marker, the commands ahead of that may still run.

    def finish(self, deadline: float = inf) -> None:
        """Block until every command so far has ended."""
        while (end := self.end()) and not self._is_finished(end, waits.wait_status(end, deadline)):
            pass
        if keepalive.pending:
            keepalive.sweep(self)
        self.raise_refusal()

    async def finish_async(self) -> None:
        """Await what `finish` blocks for."""
        end = self.end() or self.marker()  # Even an idle queue lets other tasks run.
        while not self._is_finished(end, await waits.await_status(end)):
            end = self.marker()
        self.raise_refusal()

    def __del__(self) -> None:
        # Live on until the commands end: releasing a busy queue may block, and the exit must know of it.
        if self._completed != self._enqueued and not self._is_finalizing():
            self._post(self._retire)

    def _retire(self) -> None:
        queues.add(self.handle, self)  # The collector may have struck it off.
        if (raw := decoded(MARKER.function(self.handle, 0, NULL, True))) > 0:
            keepalive.hold(EventState(self, own_event(raw), self._enqueued, c.COMMAND_MARKER))
            _flush(self.handle)

    def forget_parent(self) -> None:
        """After a fork, no thread is left to release the locks."""
        self._lock, self._blocking_call = threading.RLock(), threading.RLock()


def _forget_parent() -> None:
    for queue in queues.all():
        queue.forget_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
