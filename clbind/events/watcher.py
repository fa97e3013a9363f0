"""The thread that learns of completions: by polling, with the driver's callback as a hint."""

import itertools
import sys
import threading
from collections.abc import Callable
from math import inf
from time import monotonic

from ..runtime import constants as c
from ..runtime.native import ffi, lib
from .pending import Action, Pending, Watched
from .state import Completion, Lane, lock

_PAUSE_PER_MISS = 25e-6  # a query costs about 1 us, so polling stays near 4% of a core
_LEASE_PAUSE = 0.05
_ON_EVENT = ffi.addressof(lib, "clbind_on_event")


def _trusts_hints(lane: Lane | None) -> bool:
    return lane is None or not lane.quirks.late_callbacks


def _ask_for_hint(watched: Watched) -> None:
    # If this fails, or the driver never calls, polling still finds the event.
    if not watched.hinted and watched.event._lane and _trusts_hints(watched.event._lane):
        watched.hinted = True
        lib.clSetEventCallback(watched.handle, c.COMPLETE, _ON_EVENT, watched.handle)


awaited = Pending(_ask_for_hint)
leases = Pending()  # host memory in use; nobody waits for these, so they are polled lazily

# Each returns the seconds until it wants to run again.
chores: list[Callable[[], float]] = []

# What a driver's notice calls, by token. Tokens are odd; a hint's token is its event's handle.
listeners: dict[int, Callable[[bytes, bytes], object]] = {}
_tokens = itertools.count(1, 2)

_thread: threading.Thread | None = None
_stirred = 0.0  # when a completion last became likely
_asleep_until = inf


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
    global _stirred
    if handle in awaited.events:
        _stirred = monotonic()
        awaited.round.append(int(handle))
        wake_within(0)


def watch(event: Completion, handle: int, status: int, action: Action) -> object:
    """Call `action`, under the lock and in any thread, once the event reaches `status` or fails."""
    with lock:
        key = awaited.add(event, handle, status, action)
        lane = event._lane
        if lane is None or handle in lane.gated or (lane.in_order and len(awaited.lanes[lane]) > 1):
            wake_within(0.02)  # something else comes first
        else:
            expect(handle)
        return key


def unwatch(handle: int, key: object) -> None:
    """Undo `watch`."""
    with lock:
        awaited.remove(handle, key)


def hold(event: Completion, handle: int, lease: object) -> None:
    """Keep `lease` alive until the command has ended."""
    with lock:
        leases.add(event, handle, c.COMPLETE, lambda _: lease)
        wake_within(2 * _LEASE_PAUSE)


def end_leases(handle: int = 0) -> None:
    """Let go of the memory of every finished transfer. The caller is about to learn of a completion."""
    with lock:
        leases.check(handle)
        leases.collect(0)
        for lane, handles in list(leases.lanes.items()):
            if lane and not lane.in_order:
                for each in list(handles):
                    leases.check(each)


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
        if not awaited.events:
            pause = inf
        elif all(map(_trusts_hints, awaited.lanes)):
            pause = min(max((now - _stirred) / 4, 500e-6), 0.01)
        else:
            pause = min(max((now - _stirred) / 50, 10e-6), 200e-6)
            pause = max(pause, (misses - 8) * _PAUSE_PER_MISS)
        if leases.events:
            leases.collect(int(min(last_pause, _LEASE_PAUSE) / _PAUSE_PER_MISS / 4))
            pause = min(pause, _LEASE_PAUSE)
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
