"""Keeps host memory for the commands that use it, and lets go of it once they have ended."""

from collections import deque
from math import inf
from time import monotonic

from . import watcher
from .state import Completion, Lane, lock

_PAUSE = 0.05  # Nobody waits for these, so the watcher looks seldom.

busy: set[Lane] = set()  # the queues that hold leases
lingering: deque[tuple[float, object]] = deque()
_recently_busy = False
_next_sweep = 0.0


def hold(lane: Lane, event: Completion, handle: int, lease: object) -> None:
    """Keep `lease`, and the queue, alive until the command has ended."""
    global _recently_busy
    event._lease = lease
    lane.leases.append((event, handle))
    if lane not in busy:
        busy.add(lane)
        if not _recently_busy:
            with lock:
                _recently_busy = True
                watcher.wake_within(_PAUSE)


def sweep() -> None:
    """Let go for every command that has ended. Call this before a program learns of any end."""
    with lock:
        for lane in list(busy):
            waiting = lane.leases
            for _ in range(len(waiting)):  # An entry leaves only once it is safe to lose, even to a Ctrl-C.
                event, handle = waiting[0]
                if handle not in lane.gated and event._status(handle) <= 0:
                    if waiting and waiting[0][0] is event:  # A finaliser may have swept meanwhile.
                        waiting.popleft()
                    event._lease = None
                elif lane.in_order:
                    break
                else:
                    waiting.rotate(-1)
                if not waiting:
                    break
            busy.discard(lane)  # `hold` takes no lock, so look again afterwards.
            if lane.leases:
                busy.add(lane)


def _sweep_now_and_then() -> float:
    global _recently_busy, _next_sweep
    if (now := monotonic()) >= _next_sweep:
        # Looking once more after the last lease spares a stream of transfers a wake-up each.
        _recently_busy, _next_sweep = False, now + _PAUSE
        if busy:
            _recently_busy = True
            sweep()
    return _next_sweep - now if _recently_busy or busy else inf


def linger(handles: object) -> None:
    """Keep handles for a second, which a driver's thread may still touch without holding them."""
    lingering.append((monotonic() + 1, handles))
    with lock:
        watcher.wake_within(1)


def _drop_lingering() -> float:
    while lingering and lingering[0][0] <= monotonic():
        lingering.popleft()
    return 1 if lingering else inf


watcher.chores += [_sweep_now_and_then, _drop_lingering]
