"""Two background threads for driver calls that block: one builds programs, one frees memory."""

import sys
import threading
from _queue import SimpleQueue
from collections.abc import Callable
from functools import cache, partial
from math import inf

from ..runtime.handles import Owner, owner
from ..runtime.info import memory_size
from . import waits
from .state import lanes, lock


class Worker:
    """A thread that runs jobs in order. Unlike an executor, it takes jobs from finalisers."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.put = self._jobs.put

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
            sleeper = threading.Lock()
            sleeper.acquire()
            self.put(sleeper.release)
            waits.sleep_until_released(sleeper, deadline)


builder = Worker("clbind-builder")
reaper = Worker("clbind-reaper")
unreleased: dict[object, int] = {}  # the bytes of each object that waits for the reaper


@cache
def patient_owner(release: Callable[[int], object]) -> Owner:
    """As `owner`, but a release goes to the reaper while it could block behind a kernel."""
    is_finalizing = sys.is_finalizing  # Module globals vanish at exit.

    def reap(raw: int, key: object) -> None:
        release(raw)
        del unreleased[key]

    def dispose(handle: int) -> None:
        if is_finalizing():
            return
        if not unreleased and all(lane.last is None for lane in lanes.all()):
            release(handle)
            return
        raw, key = int(handle), object()
        unreleased[key] = memory_size(handle)
        reaper.put(partial(reap, raw, key))

    reaper.start()
    return owner(release, dispose)
