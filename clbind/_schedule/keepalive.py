"""Keeps what running commands use on the host, and lets go of it once they have ended."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from math import inf
from time import perf_counter
from typing import Any

from .._native.handles import Owner, owner
from . import scheduler
from .watcher import Source, Watchable

_PAUSE = 0.05  # Nobody waits for these, so the scheduler looks seldom.

# An event holds its own command's memory until `poll` sees it end. This holds the events, oldest first.
pending: dict[Source | None, deque[Watchable]] = {}
_lock = threading.RLock()  # guards `pending`; no driver call runs under it
_lingering: deque[tuple[float, object]] = deque()
_sweeping = False  # whether the scheduler is sure to look at `pending` again
_next_sweep = 0.0


def hold(event: Watchable) -> None:
    """Keep an event until it has ended. Holding it twice does no harm."""
    spare = deque((event,))  # made first, since making it may run a finaliser that sweeps
    with _lock:
        if (events := pending.setdefault(event.queue, spare)) is not spare:
            events.append(event)
    if not _sweeping:
        scheduler.post(_sweep_now_and_then)


def snapshot(source: Source | None = None) -> list[Any]:
    """The events that it holds, of one queue or of all."""
    lists = [events for queue, events in pending.copy().items() if source is None or queue is source]
    return [event for events in lists for event in events.copy()]


def sweep(source: Source | None = None) -> None:
    """Let go for the commands that have ended. Call this before a program learns of any end.

    If that end is on the queue `source`, it tells nothing of the queues that this never waits for.
    """
    if source is None or source.follows_others:
        for queue, events in pending.copy().items():
            _sweep_queue(queue, events)
    elif (own := pending.get(source)) is not None:
        _sweep_queue(source, own)


def _sweep_queue(queue: Source | None, events: deque[Watchable]) -> None:
    if queue and queue.in_order:
        while (event := _oldest(queue, events)) and _has_ended(event):
            _drop(events, event)
    else:
        for event in events.copy():
            if _has_ended(event):
                _drop(events, event)
        _oldest(queue, events)


def _has_ended(event: Watchable) -> bool:
    return event.final <= 0 or (event.poll() <= 0 and event.final <= 0)  # A query that fails tells nothing.


def _oldest(queue: Source | None, events: deque[Watchable]) -> Watchable | None:
    """The first of a queue's events. With none left, the queue leaves `pending`."""
    with _lock:
        if events:
            return events[0]
        if pending.get(queue) is events:
            del pending[queue]
        return None


def _drop(events: deque[Watchable], event: Watchable) -> None:
    with _lock:
        if event in events:  # Another thread may have been quicker.
            events.remove(event)


def linger(handles: object) -> None:
    """Keep handles for a second, which a driver's thread may still touch without holding them."""
    scheduler.post_lazily(_lingering.append, (perf_counter() + 1, handles))


@cache
def lingering_owner(release: Callable[[int], object]) -> Owner:
    """As `owner`, but each handle lingers before it is released."""
    is_finalizing = sys.is_finalizing  # Module globals vanish at exit.

    def dispose(handle: int) -> None:
        if not is_finalizing():
            linger(owner(release)(handle))

    return owner(dispose)


def _sweep_now_and_then() -> float:
    global _sweeping, _next_sweep
    if (now := perf_counter()) >= _next_sweep or (pending and not _sweeping):
        # Looking once more after the last event spares a stream of transfers a wake-up each.
        _sweeping, _next_sweep = False, now + _PAUSE
        if pending:
            _sweeping = True
            sweep()
    while _lingering and _lingering[0][0] <= now:
        _lingering.popleft()
    return _next_sweep - now if _sweeping else 1 if _lingering else inf


def _forget_parent() -> None:
    global _lock
    _lock = threading.RLock()


scheduler.chores.append(_sweep_now_and_then)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
