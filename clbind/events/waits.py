"""Waiting for an event, blocking or on an event loop. The driver's own waits would ignore Ctrl-C."""

import sys
import threading
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any

from ..runtime import constants as c
from ..runtime.errors import err2str, error
from ..runtime.native import lib
from . import leases, watcher
from .loops import Loop, running_loop
from .state import Completion

_wait = lib.clWaitForEvents
_LOOP_SPIN = 50e-6  # as long as the hand-over between threads that it may save
_LONGEST_SLEEP = 0.05 if sys.platform == "win32" else 3600  # Windows cannot interrupt a lock


def deadline_after(timeout: float | None) -> float:
    """The `monotonic` time at which a wait gives up."""
    if timeout is None:
        return inf
    if not timeout >= 0:
        raise ValueError(f"timeout must be None or at least 0 seconds, not {timeout}")
    return monotonic() + timeout


class Sleeper:
    """Blocks one thread until another wakes it. A signal may interrupt it at any point."""

    def __init__(self) -> None:
        self.outcome: list[Any] = []  # what `wake` was given, once it has been called
        self._lock = threading.Lock()
        self._lock.acquire()

    def wake(self, result: object = None) -> None:
        self.outcome.append(result)
        self._lock.release()

    def sleep(self, deadline: float) -> bool:
        """Wait for `wake`, answering signals. Returns False at the deadline."""
        while (left := deadline - monotonic()) > 0:
            if self._lock.acquire(timeout=min(left, _LONGEST_SLEEP)):
                return True
        return False


def settle(event: Completion, handle: int, deadline: float = inf, spin: float = 0.0) -> int:
    """Block until the command has ended, and return its status. `spin` adds seconds of polling."""
    if (status := event._status(handle)) > 0 and (lane := event._lane):
        lane.flush()
        if handle not in lane.gated:
            status = event._status(handle, min(monotonic() + lane.spin + spin, deadline))
    if status > 0 and sys.is_finalizing():  # The watcher no longer runs.
        status = event._status(handle, deadline)
    if status > 0:
        sleeper = Sleeper()
        key = watcher.watch(event, handle, c.COMPLETE, sleeper.wake)
        try:
            if not sleeper.sleep(deadline):
                raise TimeoutError("the OpenCL command did not complete in time")
        finally:
            if not sleeper.outcome:
                watcher.unwatch(handle, key)
        status = sleeper.outcome[0]
    return _conclude(event, handle, status)


async def woken(subscribe: Callable[[Loop, Callable[..., None]], object]) -> Any:
    """Suspend until the function given to `subscribe` is called in any thread, and return its argument."""
    import anyio

    done, loop, outcome = anyio.Event(), running_loop(), []
    if loop is None:
        raise RuntimeError("awaiting OpenCL work needs a running asyncio or trio loop")

    def wake(result: object) -> None:
        outcome.append(result)
        loop.call_soon(done.set)

    subscribe(loop, wake)
    await done.wait()
    return outcome[0]


async def settle_async(event: Completion, handle: int) -> int:
    """Await the end of the command, and return its status."""
    from anyio.lowlevel import checkpoint

    if event._final > 0:
        event._start()
    await checkpoint()  # Other tasks get their turn while the command runs.
    lane = event._lane
    brief = lane is not None and handle not in lane.gated and lane not in watcher.awaited.lanes
    if (status := event._status(handle, monotonic() + _LOOP_SPIN * brief)) > 0:
        keys = []

        def subscribe(loop: Loop, wake: Callable[[int], None]) -> None:
            keys.append(watcher.watch_from_loop(loop, event, handle, c.COMPLETE, wake))

        try:
            status = await woken(subscribe)
        finally:
            for key in keys:
                watcher.unwatch(handle, key)
    return _conclude(event, handle, status)


def _conclude(event: Completion, handle: int, status: int) -> int:
    if status == c.COMPLETE and event._final > 0:
        # This returns at once. A wait is a synchronisation point, and a query is none.
        status = event._final = _wait(1, (handle,))
    if (lane := event._lane) and lane.last == handle and lane.in_order and not status:
        lane.last = None
    if leases.busy:
        event._lease = None
        leases.sweep()
    return status


def failure(status: int, routine: str = "clWaitForEvents") -> Exception:
    """The exception for having waited on a command that failed."""
    if status == lib.CLBIND_FORKED:
        return error(routine, status)
    cause = f"a command, or an event that it waited for, ended with status {status} ({err2str(status)})"
    return error(routine, c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, cause)
