"""Takes held commands to the driver, or fails them. All of it runs on the scheduler."""

from __future__ import annotations

from collections import deque
from functools import partial
from math import inf
from time import perf_counter_ns
from typing import TYPE_CHECKING

from .._native import constants as c
from .._native.errors import OpenCLError, call
from .._native.extension import lib
from . import crowding, keepalive, places, scheduler, watcher, workers
from .backlog import Held
from .commands import as_refusal
from .events import EventState, UserEventState, own_event

if TYPE_CHECKING:
    from .queues import QueueState

_BATCH = 256  # commands between two looks at the watched events

_ready: deque[Held] = deque()


def _queue_of(held: Held) -> QueueState:
    assert held.event.queue
    return held.event.queue


def register(held: Held) -> None:
    """Link a new command to all that holds it back. After a Ctrl-C, it may be posted twice."""
    if held.registered:
        return
    held.registered = True
    held.blockers.add(register)  # so that it stays until all are linked
    follows = held.follows
    for ahead in follows:
        if not ahead.released:
            held.blockers.add(ahead)
            ahead.followers.append(held)
    for event in held.wait:
        if event.final < 0:
            _fail_waiter(held, event, event.final)
        elif event.held:
            held.blockers.add(event)
            event.held.waiters.append(held)
        elif isinstance(event, UserEventState):
            held.blockers.add(event)
            watcher.add(event, c.COMPLETE, partial(_gate_ended, held, event))
    for ahead in follows:
        if held.admitted_at < ahead.failed_at:
            fail(held, ahead.status, ahead.failed_at, ahead.refusal)
    held.follows = ()
    _unblock(held, register)


def _unblock(held: Held, blocker: object) -> None:
    if blocker in held.blockers:
        held.blockers.remove(blocker)
        if not held.blockers:
            _ready.append(held)
            scheduler.hurry()


def _gate_ended(held: Held, gate: UserEventState, status: int) -> None:
    if status < 0:
        _fail_waiter(held, gate, status)
    _unblock(held, gate)


def _fail_waiter(held: Held, cause: EventState, status: int) -> None:
    fail(held, status, _failure_time(held, cause.ended_at), cause.refusal)


def _failure_time(waiter: Held, when: int) -> int:
    """A command fails with its event, or at once if it slipped in just after that."""
    return when if when > waiter.admitted_at else perf_counter_ns()


def fail(first: Held, status: int, when: int, refusal: OpenCLError | None = None) -> None:
    """Fail a command, all that wait for it, and all that were enqueued behind it before `when`."""
    failing = deque([(first, when)])  # Recursion would overflow on a long chain.
    ended = []
    while failing:
        held, when = failing.popleft()
        if held.failed_at or held.released:
            continue
        held.failed_at, held.status, held.refusal = when, status, refusal
        failing += [(each, when) for each in held.followers if each.admitted_at < when]
        failing += [(each, _failure_time(each, when)) for each in held.waiters]
        event, wait, held.event.ended_at = held.event, held.wait, when
        held.command, held.wait, event.cancelled, event.refusal = None, (), True, refusal
        if held.early and event.host:  # Drivers leak if it fails there, so it runs and is undone in its turn.
            held.early = event.host.undo(held.own_queue) or held.early[0], held.early[1]
        event.end(status)
        watcher.unpark(event)
        ended.append(event)
        for each in wait:  # It keeps its place behind those that it follows, but waits for nothing else.
            _unblock(held, each)
    for event in ended:
        watcher.check(event)


def _refuse(held: Held, refusal: OpenCLError) -> None:
    """The caller has returned, so the command fails, and its queue keeps the error until it is raised."""
    _queue_of(held).note_refusal(refusal, refusal.with_traceback(None))
    fail(held, refusal.code, perf_counter_ns(), refusal)


def _release(held: Held, handle: int = 0) -> None:
    """Take a command out of the backlog. Its memory must have no other holder here, once it can end."""
    event, held.released, held.command = held.event, True, None
    if held.latch:
        lib.clSetUserEventStatus(held.latch, c.COMPLETE)
    _queue_of(held).note_released(held)
    event.handle, event.held = handle, None
    if event.host:
        keepalive.hold(event)
    watcher.unpark(event)
    for each in held.followers:
        _unblock(each, held)
    for each in held.waiters:
        _unblock(each, event)
    held.forget()


def _send_ready() -> float:
    touched = set()
    for _ in range(_BATCH):
        if not _ready:
            break
        held = _ready.popleft()
        if held.released:
            continue
        try:
            if _send(queue := _queue_of(held), held):
                touched.add(queue)
        except OpenCLError as refusal:
            _refuse(held, refusal)
            _release(held)
    for queue in touched:
        lib.clFlush(queue.handle)  # If this fails, so does the flush of each wait.
    return 0.0 if _ready else inf


def _send(queue: QueueState, held: Held) -> bool:
    """Send a command, or have it await its turn. Returns whether its queue needs a flush."""
    # No variable may hold the command: its memory is the caller's again as soon as it has ended.
    host = held.event.host
    if held.early or (held.command and (held.latch or (host and crowding.takes_turn(queue, host)))):
        if not (held.turn or queue.has_completed(held.event.covers - 1)):
            held.turn = places.turn_of(queue, held.sweeps)
        _await_turn(held, [*filter(None, [held.turn]), *held.wait])
        return bool(held.latch)
    _release(held, queue.send(queue.handle, *held.command[:3], held.wait) if held.command else 0)
    return True


# A command that takes its turn runs on a side queue, and leaves the backlog only when it has ended.


def _await_turn(held: Held, ahead: list[EventState], status: int = c.COMPLETE) -> None:
    while status == c.COMPLETE and ahead:
        if (status := (event := ahead.pop()).poll()) > 0:
            if event.queue:
                lib.clFlush(event.queue.handle)
            watcher.add(event, c.COMPLETE, partial(_await_turn, held, ahead))
            return
    if status:
        fail(held, status, perf_counter_ns())
    if held.early:
        if held.command and held.command.host:
            held.command.host.before()
        _follow(held, held.early[0], lib.clSetUserEventStatus(held.early[1], c.COMPLETE))
    elif not held.command:
        _release(held)
    else:
        held.started = True
        try:
            if (host := held.command.host) and host.replaces_command:
                host.start(partial(_end_on_host, held))
            else:
                workers.mover.submit(_run_aside, held, _queue_of(held).side_queue())
        except OpenCLError as refusal:
            _end_on_host(held, refusal)


def _run_aside(held: Held, side_queue: int) -> None:
    """Send a command. This runs on the mover, since the driver may block."""
    try:
        scheduler.post(_follow, held, _send_aside(held, side_queue))
    except Exception as failure:
        scheduler.post(_end_on_host, held, as_refusal(failure))


def _send_aside(held: Held, side_queue: int) -> int:
    queue, command = _queue_of(held), held.command
    assert command
    if command.host:
        queue.await_host_work()
        command.host.before()
    handle = queue.send(side_queue, *command[:3])
    call(lib.clFlush, side_queue)
    return handle


def _end_on_host(held: Held, refusal: OpenCLError | None) -> None:
    held.command = None
    if not refusal:
        held.event.end(c.COMPLETE)
    _end_aside(held, 0, refusal.code if refusal else c.COMPLETE, refusal)


def _follow(held: Held, handle: int, code: int = 0) -> None:
    held.started, held.command = True, None
    if code:
        _end_aside(held, handle, code)
        return
    twin = EventState(held.event.queue, handle, 0, 0)
    if _queue_of(held).quirks.runs_in_caller:
        lib.clWaitForEvents(1, [handle])
    watcher.add(twin, c.COMPLETE, partial(_end_aside, held, handle))
    scheduler.post(watcher.check, twin)


def _end_aside(held: Held, handle: int, status: int, refusal: OpenCLError | None = None) -> None:
    event, held.early = held.event, None
    if refusal:
        _refuse(held, refusal)
    elif status:
        fail(held, status, perf_counter_ns())
    _release(held, 0 if event.cancelled else handle)
    scheduler.post(watcher.check, event)


def send_early(event: EventState) -> None:
    """Give a held command to the driver now, for what the call returns. It still runs only in its turn."""
    if (held := event.held) and held.command and not held.started and not held.early:
        queue = _queue_of(held)
        try:
            gate = own_event(call(lib.clCreateUserEvent, queue.context.handle))
            held.own_queue = queue.context.private_queue(
                queue.device, queue.properties & c.QUEUE_PROFILING_ENABLE
            )
            held.early = (
                queue.send(held.own_queue, held.command.kind, held.command.arguments, (), (), [gate]),
                gate,
            )
        except OpenCLError as refusal:
            _refuse(held, refusal)
        else:
            if not queue.quirks.runs_in_caller:
                lib.clFlush(held.own_queue)


def is_gated(event: EventState) -> bool:
    """Whether a command waits for a user event that is not set, directly or not. Any thread may ask."""
    seen, todo = set(), [event]
    while todo:
        if isinstance(event := todo.pop(), UserEventState):
            if event.poll() > 0:
                return True
        elif (held := event.held) and held not in seen:
            seen.add(held)
            ahead = [each for each in (*held.follows, *held.blockers.copy()) if isinstance(each, Held)]
            todo += [*held.wait, *filter(None, (getattr(each, "event", None) for each in ahead))]
    return False


scheduler.chores.insert(0, _send_ready)
