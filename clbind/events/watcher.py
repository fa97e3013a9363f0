"""The thread that learns of completions: by polling, with the driver's callback as a hint."""

import itertools
import sys
import threading
from collections.abc import Callable
from functools import partial
from math import inf
from time import monotonic

from ..runtime import constants as c
from ..runtime.native import ffi, lib
from .loops import Loop
from .pending import Action, Pending, Watched
from .state import Completion, Lane, lock

_PAUSE_PER_MISS = 25e-6  # a query costs about 1 us, so a long scan stays near 4% of a core
_RELIEF_SLACK = 5e-3  # how soon the thread steps in for a loop that stalls while it should poll
_ON_EVENT = ffi.addressof(lib, "clbind_on_event")


class _Burst:
    """Tells when callbacks are added so fast that waking the thread for each would stall the caller."""

    PAUSE, _GAP, _SHORTEST = 2e-3, 300e-6, 4

    def __init__(self) -> None:
        self._streak, self._needed, self._last = 0, self._SHORTEST, 0.0

    def note(self) -> bool:
        """Count one more, and return whether it is part of a burst."""
        now, before = monotonic(), self._last
        if now - before > self._GAP:
            if self._streak >= self._needed:
                # A short burst means that the program waits for each callback, and batches only delay it.
                self._needed = (
                    min(4 * self._needed, 1000) if self._streak < self._needed + 8 else self._SHORTEST
                )
            self._streak = 0
        self._streak, self._last = self._streak + 1, now
        return self._streak >= self._needed

    def is_on(self) -> bool:
        return self._streak >= self._needed and monotonic() < self._last + self.PAUSE


def _trusts_hints(lane: Lane | None) -> bool:
    return lane is None or not lane.quirks.late_callbacks


def _ask_for_hint(watched: Watched) -> None:
    # If this fails, or the driver never calls, polling still finds the event.
    if (
        not watched.hinted
        and watched.event._lane
        and _trusts_hints(watched.event._lane)
        and not _burst.is_on()
    ):
        watched.hinted = True
        lib.clSetEventCallback(watched.handle, c.COMPLETE, _ON_EVENT, watched.handle)


awaited = Pending(_ask_for_hint)

# Each returns the seconds until it wants to run again.
chores: list[Callable[[], float]] = []

# What a driver's notice calls, by token. Tokens are odd; a hint's token is its event's handle.
listeners: dict[int, Callable[[bytes, bytes], object]] = {}
_tokens = itertools.count(1, 2)

_thread: threading.Thread | None = None
_stirred = 0.0  # when a completion last became likely
_asleep_until = inf
_relieved_until = 0.0  # until when an event loop polls
_burst = _Burst()


def start() -> None:
    """Start the thread, which sleeps for as long as nothing is pending."""
    global _thread
    with lock:
        if _thread is None:
            _thread = threading.Thread(target=_run, name="clbind-watcher", daemon=True)
            _thread.start()


def listen(listener: Callable[[bytes, bytes], object]) -> int:
    """A token for the driver, whose notices reach `listener` until it is removed from `listeners`."""
    token = next(_tokens)
    listeners[token] = listener
    return token


def wake_within(seconds: float) -> None:
    """Make sure that the thread does not sleep for longer. Callers hold the lock."""
    global _asleep_until
    if _asleep_until > monotonic() + seconds:
        _asleep_until = 0.0
        lib.clbind_wake()


def expect(handle: int) -> None:
    """Look at an event at once, and closely for a while. Callers hold the lock."""
    global _stirred, _relieved_until
    if handle in awaited.events:
        _stirred, _relieved_until = monotonic(), 0.0
        awaited.round.append(int(handle))
        wake_within(0)


def watch(event: Completion, handle: int, status: int, action: Action) -> object:
    """Call `action`, under the lock and in any thread, once the event reaches `status` or fails."""
    with lock:
        key = awaited.add(event, handle, status, action)
        lane = event._lane
        if lane is None or handle in lane.gated:
            wake_within(0.02)  # something else comes first
        else:
            expect(handle)
        return key


def watch_for_callback(event: Completion, handle: int, status: int, action: Action) -> None:
    """As `watch`, but in a burst of these the thread works in batches."""
    with lock:
        if _burst.note():
            awaited.add(event, handle, status, action)
            wake_within(_burst.PAUSE)
        else:
            watch(event, handle, status, action)


def watch_from_loop(loop: Loop, event: Completion, handle: int, status: int, action: Action) -> object:
    """As `watch`, but at first the loop polls between its tasks, which saves two threads' waking up."""
    global _relieved_until
    if (lane := event._lane) is None or handle in lane.gated:
        return watch(event, handle, status, action)
    with lock:
        key = awaited.add(event, handle, status, action)
        _relieved_until = max(_relieved_until, monotonic() + lane.spin)
        wake_within(lane.spin + _RELIEF_SLACK)
    loop.polling = loop.polling or loop.call_soon(partial(_poll_on_loop, loop))
    return key


def _poll_on_loop(loop: Loop) -> None:
    global _stirred
    loop.polling = False
    with lock:
        collect(1)
        if awaited.events and monotonic() < _relieved_until:
            loop.polling = loop.call_soon(partial(_poll_on_loop, loop))
        elif awaited.events:
            _stirred = monotonic()
            wake_within(0)


def unwatch(handle: int, key: object) -> None:
    """Undo `watch`."""
    with lock:
        awaited.remove(handle, key)


def read_notices() -> None:
    """Pass on what the driver's threads have recorded."""
    with lock:
        notice = lib.clbind_take_notices()
        while notice:
            token, text_size = notice.token, notice.text_size
            payload = ffi.unpack(ffi.cast("char *", notice.payload), text_size + notice.data_size)
            spent, notice = notice, notice.next
            lib.free(spent)
            if listener := listeners.get(token):
                listener(payload[:text_size], payload[text_size:])
            else:
                awaited.check(token)


def collect(scan: int) -> int:
    """Act on all that has happened. Returns how many events were asked about in vain."""
    with lock:
        read_notices()
        return awaited.collect(scan)


def _next_pause(last_pause: float) -> float:
    global _asleep_until, _stirred
    with lock:
        before = len(awaited.events)
        misses = collect(1 + int(min(last_pause, 0.01) / _PAUSE_PER_MISS))
        now = monotonic()
        if len(awaited.events) < before:
            _stirred = now
        if _burst.is_on():
            pause = _burst.PAUSE
        elif now < _relieved_until:
            pause = _RELIEF_SLACK
        elif not awaited.events:
            pause = inf
        elif all(map(_trusts_hints, awaited.lanes)):
            pause = min(max((now - _stirred) / 4, 500e-6), 0.01)
        else:
            pause = min(max((now - _stirred) / 100, 10e-6), 2e-3)
            pause = max(pause, (misses - 8) * _PAUSE_PER_MISS)
        for chore in chores:
            pause = min(pause, chore())
        _asleep_until = now + pause
        return pause


def _run() -> None:
    pause = 0.0
    while True:
        try:
            pause = _next_pause(pause)
        except Exception as failure:  # Every wait depends on this thread.
            sys.excepthook(type(failure), failure, failure.__traceback__)
            pause = 0.01
        lib.clbind_sleep(-1 if pause == inf else int(pause * 1e6))
