"""Two background threads for driver calls that block: one builds programs, one frees memory."""

import sys
import threading
from _queue import SimpleQueue
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from math import inf
from time import monotonic, sleep

from ..runtime.errors import OpenCLError
from ..runtime.handles import Owner, owner
from ..runtime.info import memory_size
from . import gates, waits
from .state import Lane, lanes, lock


class Worker:
    """A thread that runs jobs in order. Unlike an executor, it takes jobs from finalisers."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.put = self._jobs.put
        self.hurried = 0  # how many threads wait in `drain`

    def start(self) -> None:
        """Start the thread, unless it has been started."""
        with lock:
            if self._thread.ident is None:
                self._thread.start()

    def _run(self) -> None:
        while True:
            self._jobs.get()()

    def drain(self, deadline: float = inf) -> None:
        """Wait for the jobs so far."""
        if self._thread.is_alive():
            sleeper = waits.Sleeper()
            self.put(sleeper.wake)
            self.hurried += 1
            try:
                sleeper.sleep(deadline)
            finally:
                self.hurried -= 1


builder = Worker("clbind-builder")
reaper = Worker("clbind-reaper")
unreleased: dict[object, int] = {}  # the bytes of each object that waits for the reaper

_MOST_UNRELEASED = 1000
_MOMENT = 1e-3
_last_idle = 0.0


def _is_idle(lane: Lane) -> bool:
    if lane.last is None:
        return True
    newest = lane.newest()
    return newest is not None and newest._status(newest._handle) <= 0


def _mark(lane: Lane) -> gates.WaitList:
    """A marker, which becomes the queue's newest event so that `_is_idle` can tell from now on."""
    if not lane.keeps_last:
        return gates.mark(lane)
    lane.last = False  # It means what 0 does, but a command that comes meanwhile replaces it.
    [handle] = marker = gates.mark(lane)
    if lane.last is False:
        lane.last = handle
    return marker


def _await_idle_queues() -> None:
    """Wait until no command runs, unless the memory is needed."""
    global _last_idle
    while monotonic() > _last_idle + _MOMENT and not reaper.hurried and len(unreleased) < _MOST_UNRELEASED:
        with lock:
            busy = [lane for lane in lanes.all() if lane.last is not None and not lane.gated]
            markers = [each for lane in busy for each in _mark(lane).items()]
        start = monotonic()
        for handle, marker in markers:
            marker._start()
            while marker._status(handle) > 0 and not reaper.hurried:
                sleep(min(max((monotonic() - start) / 10, _MOMENT / 10), 10 * _MOMENT))
        if monotonic() < start + _MOMENT:  # or else more has probably been enqueued meanwhile
            _last_idle = monotonic()


@cache
def patient_owner(release: Callable[[int], object]) -> Owner:
    """As `owner`, but a release goes to the reaper while it could block behind a kernel."""
    is_finalizing = sys.is_finalizing  # Module globals vanish at exit.

    def reap(raw: int, key: object) -> None:
        with suppress(OpenCLError):
            _await_idle_queues()
        release(raw)
        del unreleased[key]

    def dispose(handle: int) -> None:
        if is_finalizing():
            return
        if all(map(_is_idle, lanes.all())):
            release(handle)
            return
        raw, key = int(handle), object()
        unreleased[key] = memory_size(handle)
        reaper.put(partial(reap, raw, key))

    reaper.start()
    return owner(release, dispose)
