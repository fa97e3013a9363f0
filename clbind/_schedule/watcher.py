"""Learns of completions: by polling, with the driver's callback as a hint. It runs on the scheduler."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Protocol, TypeAlias

from .._native import constants as c
from .._native.extension import ffi, lib
from . import notices, scheduler

Action: TypeAlias = Callable[[int], object]

_PAUSE_PER_MISS = 25e-6  # a query costs about 1 us, so a long scan stays near 4% of a core
_ON_EVENT = ffi.addressof(lib, "clbind_on_event")


class Source(Protocol):
    """What the watcher needs of a queue."""

    in_order: bool
    follows_others: bool
    late_callbacks: bool


class Watchable(Protocol):
    """What the watcher needs of an event."""

    handle: int
    final: int
    held: object

    @property
    def queue(self) -> Source | None: ...
    def poll(self) -> int: ...


class _Burst:
    """Tells when callbacks are added so fast that waking the scheduler for each would stall the caller.

    Any thread counts, with no lock: a miscount only changes a delay.
    """

    _GAP, _SHORTEST = 300e-6, 4

    def __init__(self) -> None:
        self._streak, self._needed, self._last = 0, self._SHORTEST, 0.0

    def note(self) -> bool:
        """Count one more, and return whether it is part of a burst."""
        now, before = perf_counter(), self._last
        if now - before > self._GAP:
            if self._streak >= self._needed:
                # A short burst means that the program waits for each callback, and batches only delay it.
                short = self._streak < self._needed + 8
                self._needed = min(4 * self._needed, 1000) if short else self._SHORTEST
            self._streak = 0
        self._streak, self._last = self._streak + 1, now
        return self._streak >= self._needed

    def is_on(self) -> bool:
        return self._streak >= self._needed and perf_counter() < self._last + scheduler.BATCH_PAUSE


class _Watch:
    __slots__ = ("actions", "earliest", "hint")

    def __init__(self) -> None:
        self.actions: dict[Action, int] = {}  # each with the status that it waits for
        self.earliest = c.COMPLETE  # the first of those statuses
        self.hint = 0  # the token of the driver's callback


burst = _Burst()
_watches: dict[Watchable, _Watch] = {}
_parked: dict[Watchable, dict[Action, int]] = {}  # for held events, which change only on this thread
_by_queue: dict[Source | None, OrderedDict[Watchable, None]] = {}  # oldest first
_round: list[Watchable] = []  # the events that the current scan has yet to ask about, next last
_stirred = 0.0  # when a completion last became likely
_last_pause = 0.0


def add(event: Watchable, status: int, action: Action) -> None:
    """Call `action` with `status` once the event has reached it, or with its code if it fails."""
    if event.held and event.final > 0:
        _parked.setdefault(event, {})[action] = status
    else:
        _file(event, status, action)
        if not burst.is_on():
            expect(event)


def _file(event: Watchable, status: int, action: Action) -> None:
    if (watch := _watches.get(event)) is None:
        watch = _watches[event] = _Watch()
        if event.queue not in _by_queue:
            _by_queue[event.queue] = OrderedDict()
        _by_queue[event.queue][event] = None
    watch.actions[action], watch.earliest = status, max(watch.earliest, status)


def unpark(event: Watchable) -> None:
    """Begin to poll an event that was held, and has now been sent or has failed."""
    for action, status in _parked.pop(event, {}).items():
        _file(event, status, action)
    expect(event)


def remove(event: Watchable, action: Action) -> None:
    """Forget an action, if it has not run."""
    if (actions := _parked.get(event)) and actions.pop(action, None) is not None and not actions:
        del _parked[event]
    if (watch := _watches.get(event)) and watch.actions.pop(action, None) is not None and not watch.actions:
        notices.forget(watch.hint, None)
        del _watches[event], _by_queue[event.queue][event]
        if not _by_queue[event.queue]:
            del _by_queue[event.queue]


def watched() -> list[Watchable]:
    return [*_watches, *_parked]


def forget_all() -> None:
    _watches.clear()
    _parked.clear()
    _by_queue.clear()
    _round.clear()


def expect(event: Watchable) -> None:
    """Look at an event next, and closely for a while."""
    global _stirred
    if event.handle and event in _watches:
        _stirred = perf_counter()
        _round.append(event)


def check(event: Watchable, *, oldest: bool = False) -> bool:
    """Run the actions that are due on one event. Returns whether none is left."""
    if (watch := _watches.get(event)) is None:
        return True
    status, queue = event.poll(), event.queue
    if status <= 0 and queue and queue.in_order and not oldest:
        _check_oldest(queue)  # so that a queue's callbacks keep their order
    for action, wanted in list(watch.actions.items()) if status <= watch.earliest else ():
        if status <= wanted and action in watch.actions:
            remove(event, action)
            action(status if status < 0 else wanted)
    if watch.actions and not watch.hint and event.handle and queue and _wants_hints(queue):
        # If this fails, or the driver never calls, polling still finds the event.
        watch.hint = notices.listen(lambda text, data: check(event))
        lib.clSetEventCallback(event.handle, c.COMPLETE, _ON_EVENT, watch.hint)
    return not watch.actions


def _wants_hints(queue: Source) -> bool:
    return not queue.late_callbacks and not burst.is_on()


def _check_oldest(queue: Source | None) -> None:
    while (events := _by_queue.get(queue)) and check(next(iter(events)), oldest=True):
        pass


def collect(scan: int) -> int:
    """Check each queue's oldest events, then others until `scan` were unfinished. Returns the misses."""
    for queue in list(_by_queue):
        _check_oldest(queue)
    misses = len(_by_queue)
    if len(_watches) == misses:
        _round.clear()
        return misses
    if not _round:
        _round.extend(reversed(_watches))
    while _round and misses < len(_by_queue) + scan:
        misses += not check(_round.pop())
    return misses


def _look() -> float:
    global _stirred, _last_pause
    before = len(_watches)
    misses = collect(1 + int(min(_last_pause, 0.01) / _PAUSE_PER_MISS))
    now = perf_counter()
    if len(_watches) < before:
        _stirred = now
    if burst.is_on():
        _last_pause = scheduler.BATCH_PAUSE
    elif not _watches:
        _last_pause = inf
    elif any(queue and queue.late_callbacks for queue in _by_queue):
        _last_pause = max(min(max((now - _stirred) / 100, 10e-6), 2e-3), (misses - 8) * _PAUSE_PER_MISS)
    else:
        _last_pause = min(max((now - _stirred) / 4, 500e-6), 0.01)
    return _last_pause


scheduler.chores.append(_look)
