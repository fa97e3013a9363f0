"""Commands that wait for a user event, directly or behind other commands: gated commands.

No two drivers agree on what follows when a user event fails, and several crash, hang or run commands out
of order. So a driver never sees the user's event. A gated command waits for a private user event, its
latch, which is set from here once all that gates the command has ended. A command that is to fail is
first doomed: its waiters learn at once, and the driver learns when nothing ahead of it still runs.
"""

import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeAlias, TypeVar

from ..runtime import constants as c
from ..runtime.errors import call, error
from ..runtime.native import NULL, lib
from . import leases, waits, watcher
from .state import Completion, Lane, lock, own_event

_E = TypeVar("_E", bound=Completion)
WaitList: TypeAlias = dict[int, Completion]  # by handle


class _Gated:
    __slots__ = ("ahead", "blockers", "event", "handle", "lane", "latch", "sets_latch")

    def __init__(self, lane: Lane, event: Completion, latch: int, blockers: int, ahead: WaitList) -> None:
        self.lane, self.event, self.handle, self.latch = lane, event, event._handle, latch
        self.blockers = blockers  # how many of the events that gate it have yet to end
        self.sets_latch = bool(latch and blockers)  # or else it shares the latch of the command before it
        self.ahead = ahead  # what the driver makes it wait for, beside the latch


_failures: deque[tuple[_Gated, int]] = deque()


def is_gate(event: Completion, handle: int) -> bool:
    """Whether the event is a user event that is not complete, a gated command or a failed one."""
    if event._lane is None:
        return event._status(handle) != c.COMPLETE
    return handle in event._lane.gated or event._final < 0


def _chained(lane: Lane) -> bool:
    return lane.in_order or lane.quirks.gates_in_order


def enqueue(lane: Lane, wait: WaitList, start: Callable[[list[int]], _E], routine: str) -> _E:
    """Enqueue a command that may be gated. `start` takes the driver's wait list and returns the event."""
    while True:
        with lock:
            if not lane.doomed:
                return _enqueue(lane, wait, start, routine)
            obstacles = dict(lane.obstacles)
            if not obstacles or any(is_gate(event, handle) for handle, event in obstacles.items()):
                cause = "the queue holds a failed command that " + (
                    "lies behind a user event that is not set yet"
                    if obstacles
                    else "this driver cannot remove from an out-of-order queue; use a new queue"
                )
                raise error(routine, c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, cause)
        for handle, event in obstacles.items():
            waits.settle(event, handle)
            with lock:
                watcher.awaited.check(handle)


def _enqueue(lane: Lane, wait: WaitList, start: Callable[[list[int]], _E], routine: str) -> _E:
    gates = {handle: event for handle, event in wait.items() if is_gate(event, handle)}
    ahead = {handle: event for handle, event in wait.items() if handle not in gates}
    for handle, event in gates.items():
        if (status := event._status(handle)) < 0:
            raise waits.failure(status, routine)

    # With no wait list these two wait for all earlier commands, so they can take no latch.
    sweeps = not wait and not _chained(lane) and routine.endswith("WithWaitList")
    previous = next(reversed(lane.gated.values())) if lane.gated and _chained(lane) else None
    if previous:  # Its place in the queue covers the gates of the commands ahead.
        gates = {
            key: event for key, event in gates.items() if event._lane is not lane and key not in lane.gates
        }
    elif sweeps:
        gates = {handle: gated.event for handle, gated in lane.gated.items()}
    elif lane.barrier:
        gates[lane.barrier.handle] = lane.barrier.event
    if not gates and not previous:
        event = start(list(ahead))
        if lane.gated:
            _run_by_hand(lane, event._handle)
        return event

    if previous and not gates:  # NVIDIA 580 slows to a halt with thousands of user events.
        latch = previous.latch
    else:
        latch = 0 if sweeps else own_event(call(lib.clCreateUserEvent, lane.context_handle))
    driver_wait = [*ahead, latch] if latch else []
    try:
        _withdraw_ticket(lane)
        if _chained(lane):
            ahead.update({previous.handle: previous.event} if previous else mark(lane))
        if lane.quirks.runs_in_caller:
            lane.flush()  # This is the last chance.
        event = start(driver_wait)
        gated = lane.gated[event._handle] = _Gated(lane, event, latch, len(gates), ahead)
    finally:
        lane.ticket = None if lane.gated else object()
    if routine == "clEnqueueBarrierWithWaitList":
        lane.barrier = gated
    for handle, gate in gates.items():
        lane.gates.add(handle)
        watcher.watch(gate, handle, c.COMPLETE, partial(_gate_ended, gated, handle))
    return event


def _run_by_hand(lane: Lane, handle: int) -> None:
    """Oclgrind cannot flush a gated queue, and a wait ignores barriers. So each command runs once it may."""
    if lane.quirks.runs_in_caller:
        lib.clWaitForEvents(1, [handle])


def _withdraw_ticket(lane: Lane) -> None:
    """Let the calls that have found the queue ungated reach the driver, or they would slip behind a latch."""
    ticket, lane.ticket = lane.ticket, None
    deadline = time.monotonic() + 0.1  # The holder may be a call that this one has interrupted.
    while ticket and sys.getrefcount(ticket) > _only_ours() and time.monotonic() < deadline:
        time.sleep(0)


def _only_ours() -> int:
    local = object()
    return sys.getrefcount(local)


def mark(lane: Lane) -> WaitList:
    """An event for the commands so far."""
    handle = own_event(call(lib.clEnqueueMarkerWithWaitList, lane.handle, 0, NULL, True))
    return {handle: Completion._on(lane, handle)}


def _gate_ended(gated: _Gated, gate: int, status: int) -> None:
    lane = gated.lane
    lane.gates.discard(gate)
    if status < 0:
        fail(gated, status)
        return
    gated.blockers -= 1
    following: _Gated | None = next(iter(lane.gated.values()), None) if _chained(lane) else gated
    while following and not following.blockers and following.event._final > 0:
        _open(following)
        following = next(iter(lane.gated.values()), None) if _chained(lane) else None
    if not lane.quirks.runs_in_caller:
        lib.clFlush(lane.handle)


def _forget(gated: _Gated) -> None:
    del gated.lane.gated[gated.handle]
    if gated.lane.barrier is gated:
        gated.lane.barrier = None
    if not gated.lane.gated:
        gated.lane.ticket = object()


def _open(gated: _Gated) -> None:
    if gated.sets_latch and (code := lib.clSetUserEventStatus(gated.latch, c.COMPLETE)):
        fail(gated, code)
        return
    _forget(gated)
    _run_by_hand(gated.lane, gated.handle)
    watcher.expect(gated.handle)


def fail(gated: _Gated, status: int) -> None:
    """Fail a gated command and all that depends on it. Callers hold the lock."""
    _failures.append((gated, status))
    if len(_failures) > 1:
        return  # The loop below is running; recursion would overflow on a long chain.
    try:
        while _failures:
            _doom(*_failures[0])
            _failures.popleft()
    finally:
        _failures.clear()


def _doom(first: _Gated, status: int) -> None:
    if first.event._final < 0:
        return
    lane, doomed = first.lane, []
    for gated in reversed(lane.gated.values()) if _chained(lane) else [first]:
        if gated.event._final > 0:
            gated.event._final, gated.event._doomed = status, True
            doomed.append(gated)
        if gated is first:
            break
    lane.doomed += doomed
    lane.gates.clear()
    for gated in doomed:
        for handle, event in gated.ahead.items():
            if event._final > 0 and handle not in lane.obstacles:
                lane.obstacles[handle] = event
                event._start()
                watcher.watch(event, handle, c.COMPLETE, partial(_obstacle_ended, lane, handle))
    for handle in list(lane.obstacles):
        watcher.awaited.check(handle)
    _tell_driver(lane)
    for gated in reversed(doomed):
        gated.event._lease = None  # It will never run.
        watcher.awaited.check(gated.handle)


def _obstacle_ended(lane: Lane, handle: int, status: int) -> None:
    del lane.obstacles[handle]
    _tell_driver(lane)


def _tell_driver(lane: Lane) -> None:
    if not lane.doomed or lane.obstacles or (lane.quirks.cannot_fail_out_of_order and not lane.in_order):
        return
    doomed, lane.doomed = lane.doomed, []
    latched = [gated for gated in doomed if gated.latch]
    for gated in latched:  # newest first, or PoCL recurses along the queue
        if gated.sets_latch:
            lib.clSetUserEventStatus(gated.latch, gated.event._final)
    for gated in latched:  # Oclgrind fails a command only when it gets to run it
        lib.clWaitForEvents(1, [gated.handle])
    if lane.quirks.failures_linger and len(doomed) == len(lane.gated):
        for _ in range(1000):  # Markers take the failure, until one gets through.
            raw = lib.clEnqueueMarkerWithWaitList(lane.handle, 0, NULL, True)
            if raw < 0 or not lib.clWaitForEvents(1, [own_event(raw)]):
                break
    if lane.quirks.touches_failed_events:
        leases.linger([own_event(gated.handle) for gated in doomed if not lib.clRetainEvent(gated.handle)])
    for gated in doomed:
        _forget(gated)
