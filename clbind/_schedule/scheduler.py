"""The thread that does all bookkeeping of more than one step.

Python raises KeyboardInterrupt in the main thread alone, so work that is posted here is never cut short.
State that only posted jobs and chores touch needs no lock either.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import Any, TypeVar

from .._native import library  # noqa: F401  # Its handler for a fork must come before ours.
from .._native.extension import lib

_T = TypeVar("_T")
BATCH_PAUSE = 2e-3  # the longest that a job from `post_lazily` waits
# Without the GIL, an object that another thread drops is freed only when the thread that made it runs.
LONGEST_IDLE = 0.2 if "free-threading" in sys.version else None
_PATIENCE = 2.0  # for `call`, whose caller may be a finaliser that holds up the thread

chores: list[Callable[[], float]] = []  # Each runs at every turn, and returns the seconds until its next.
_jobs: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
_asleep_until = inf
_hurried = _stopped = False


class Sleeper:
    """Blocks one thread until another wakes it."""

    def __init__(self) -> None:
        self.woken = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def wake(self, _: object = None) -> None:
        self.woken = True
        with suppress(RuntimeError):  # It has been woken before.
            self._lock.release()

    def sleep(self, seconds: float) -> None:
        self._lock.acquire(timeout=seconds)


class Daemon:
    """A thread that starts on first need."""

    def __init__(self, name: str, run: Callable[[], object]) -> None:
        self._name, self._run = name, run
        self._chosen = threading.Lock()  # held by the one thread that runs
        self._ident: int | None = None
        self._started = False

    def start(self) -> None:
        """Start it unless it runs. A race or a Ctrl-C may start two, and the second ends at once."""
        if not self._started:
            threading.Thread(target=self._begin, name=self._name, daemon=True).start()
            self._started = True

    def _begin(self) -> None:
        if self._chosen.acquire(blocking=False):
            self._ident = threading.get_ident()
            try:
                self._run()
            finally:
                self._ident = None  # A later thread may get the same number.

    def has_started(self) -> bool:
        return self._started

    def is_current(self) -> bool:
        return self._ident == threading.get_ident()


def post(job: Callable[..., object], *arguments: Any) -> None:
    """Have the thread run a job, after those posted before. Finalisers may call this."""
    _jobs.append((job, arguments))
    lib.clbind_wake()


def post_lazily(job: Callable[..., object], *arguments: Any) -> None:
    """As `post`, but within `BATCH_PAUSE`, so that a stream of jobs does not wake the thread for each."""
    _jobs.append((job, arguments))
    if _asleep_until > perf_counter() + BATCH_PAUSE:
        lib.clbind_wake()


def hurry() -> None:
    """Have another turn follow this one at once. Only the scheduler calls this."""
    global _hurried
    _hurried = True


def call(job: Callable[..., object], *arguments: Any) -> None:
    """Post a job, and wait until it has run."""
    done = Sleeper()
    post(job, *arguments)
    post(done.wake)
    if is_mine():
        turn()
    elif thread.has_started():
        done.sleep(_PATIENCE)


def is_mine() -> bool:
    """Whether the calling thread must take the turns: inside a finaliser on this thread, or after exit."""
    return threading.current_thread() is threading.main_thread() if _stopped else thread.is_current()


def has_stopped() -> bool:
    return _stopped


def _attempt(function: Callable[..., _T], arguments: tuple[Any, ...] = ()) -> _T | None:
    try:
        return function(*arguments)
    except Exception as failure:  # Every wait depends on this thread.
        sys.excepthook(type(failure), failure, failure.__traceback__)
        return None


def turn() -> float:
    """Run the jobs so far and the chores, and return the seconds until the next turn."""
    global _hurried
    for _ in range(len(_jobs)):
        if _jobs:  # A finaliser may have taken a turn meanwhile.
            _attempt(*_jobs.popleft())
    _hurried = False
    shortest = min([0.01 if (pause := _attempt(chore)) is None else pause for chore in chores])
    return 0.0 if _hurried else shortest


def _sleep(seconds: float) -> None:
    microseconds = -1 if seconds == inf else int(seconds * 1e6)
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("threading"):  # This thread is a greenlet, and must yield.
        sys.modules["gevent"].get_hub().threadpool.apply(lib.clbind_sleep, (microseconds,))
    else:
        lib.clbind_sleep(microseconds)


def _run() -> None:
    global _asleep_until
    while not _stopped:
        pause = turn()
        _asleep_until = perf_counter() + pause
        if not _stopped:  # A lazy poster may have seen the old time.
            _sleep(min(pause, BATCH_PAUSE if _jobs else LONGEST_IDLE or inf))


def stop() -> None:
    """End the thread. From then on, a wait in the main thread takes the turns."""
    global _stopped
    _stopped = True


def _forget_parent() -> None:
    if lib.clbind_forked:
        _jobs.clear()
        chores[:] = [lambda: inf]
        stop()


thread = Daemon("clbind-scheduler", _run)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
