"""Releases objects in the background, on a driver whose releases wait for running kernels."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import inf
from time import perf_counter, sleep

from .._native.errors import OpenCLError
from .._native.extension import lib
from .._native.handles import Owner, owner
from .._native.info import memory_size
from . import places
from .queues import QueueState, queues
from .workers import Worker

_MOST_UNRELEASED = 1000
_MOMENT = 1e-3

_worker = Worker("clbind-reaper")
unreleased: dict[object, int] = {}  # the bytes of each object that waits here
_asked = _answered = 0  # The reaper waits for no kernel until it has answered the last `drain`.
_last_idle = 0.0


def _has_drained(queue: QueueState) -> bool:
    return queue.is_idle or ((newest := queue.newest()) is not None and newest.poll() <= 0)


def _await_idle_queues() -> None:
    """Wait until no command runs, unless the memory is needed."""
    global _last_idle
    while (
        perf_counter() > _last_idle + _MOMENT and _asked <= _answered and len(unreleased) < _MOST_UNRELEASED
    ):
        # A held command may never run. A marker can pass it, unless the queue is shared.
        busy = [each for each in queues.all() if not (each.is_idle or (each.is_holding and each.shared))]
        markers = [places.turn_of(each, True) if each.is_holding else each.marker() for each in busy]
        start = perf_counter()
        for marker in markers:
            marker.start()
            while not marker.held and marker.poll() > 0 and _asked <= _answered:
                sleep(min(max((perf_counter() - start) / 10, _MOMENT / 10), 10 * _MOMENT))
        if perf_counter() < start + _MOMENT:  # or else more has probably been enqueued meanwhile
            _last_idle = perf_counter()


def _reap(release: Callable[[int], object], raw: int, key: object) -> None:
    with suppress(OpenCLError):
        _await_idle_queues()
    release(raw)
    del unreleased[key]


def _answer(asked: int) -> None:
    global _answered
    _answered = max(_answered, asked)


def drain(deadline: float = inf) -> None:
    """Free all that waits here, even if that must wait for kernels."""
    global _asked
    if unreleased and not _worker.thread.is_current():
        asked = max(_asked, _answered) + 1
        answer = _worker.submit(_answer, asked)  # It comes first, so that a Ctrl-C leaves no plea unanswered.
        _asked = asked
        answer.result(deadline)


@cache
def patient_owner(release: Callable[[int], object]) -> Owner:
    """As `owner`, but a release goes to the reaper while it could block behind a kernel."""
    is_finalizing = sys.is_finalizing  # Module globals vanish at exit.

    def dispose(handle: int) -> None:
        if is_finalizing():
            return
        if all(map(_has_drained, queues.all())):
            release(handle)
            return
        key = object()
        unreleased[key] = memory_size(handle) if release is lib.clReleaseMemObject else 0
        _worker.submit(_reap, release, int(handle), key)

    _worker.thread.start()  # A finaliser cannot safely start a thread.
    return owner(dispose)
