"""Background threads for work that blocks, or that a Ctrl-C must not cut short."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from math import inf
from typing import Any, Generic, TypeVar

from .._native import constants as c
from .._native.errors import OpenCLError, last_error
from .._native.extension import lib
from . import scheduler, waits
from .watcher import Action

_T = TypeVar("_T")


class Job(waits.Progress, Generic[_T]):
    """One call on a worker, and its outcome."""

    _value: _T

    def __init__(self, function: Callable[..., _T], *arguments: Any) -> None:
        self._call: tuple[Callable[..., _T], tuple[Any, ...]] | None = function, arguments
        self._failure: BaseException | None = None
        self._actions: set[Action] = set()

    def run(self) -> None:
        assert self._call
        try:
            self._value = self._call[0](*self._call[1])
        except BaseException as failure:
            # Its frames would keep the work's objects, and this job in a cycle.
            self._failure, failure.__context__ = failure.with_traceback(None), None
        self._call, self.final = None, c.COMPLETE
        for action in self._actions.copy():
            action(c.COMPLETE)
        self._actions.clear()

    def watch(self, action: Action) -> None:
        self._actions.add(action)
        if self.final == c.COMPLETE:
            action(c.COMPLETE)

    def unwatch(self, action: Action) -> None:
        self._actions.discard(action)

    def result(self, deadline: float = inf) -> _T:
        """Block until it ends, and return its value or raise its exception."""
        waits.wait_status(self, deadline)
        if isinstance(self._failure, OpenCLError):
            last_error.code = self._failure.code
        if self._failure:
            raise copy(self._failure)  # The kept one would make a cycle through its traceback.
        return self._value

    async def result_async(self) -> _T:
        """Await what `result` blocks for."""
        await waits.await_status(self)
        return self.result()


class Worker:
    """Threads that begin jobs in order. Unlike an executor, it bears finalisers and Ctrl-C in `submit`."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.threads = [scheduler.Daemon(name, self._run) for _ in range(threads)]
        self.thread = self.threads[-1]  # the last to start
        self._queues: dict[None, queue.SimpleQueue[Job[Any] | None]] = {}

    @property
    def _jobs(self) -> queue.SimpleQueue[Job[Any] | None]:
        # It is made late, since gevent may replace the class after clbind has been imported.
        return self._queues.get(None) or self._queues.setdefault(None, queue.SimpleQueue())

    def _run(self) -> None:
        while job := self._next_job():
            job.run()
            del job

    def _next_job(self) -> Job[Any] | None:
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=scheduler.LONGEST_IDLE)

    def _can_start(self) -> bool:
        if scheduler.has_stopped() or lib.clbind_forked:
            return False
        try:
            for thread in () if self.thread.has_started() else self.threads:
                thread.start()
        except RuntimeError:  # The interpreter is exiting.
            return False
        return True

    def submit(self, function: Callable[..., _T], *arguments: Any) -> Job[_T]:
        """Queue a call. Where no thread can run, it is made at once."""
        job = Job(function, *arguments)
        if self._can_start():
            self._jobs.put(job)
        else:
            job.run()
        return job

    @property
    def has_backlog(self) -> bool:
        """Whether a job waits for a thread."""
        return not self._jobs.empty()

    def drain(self, deadline: float = inf) -> None:
        """Wait for the jobs so far, of a worker with one thread."""
        if self._queues and not self.thread.is_current():
            self.submit(int).result(deadline)

    def stop(self) -> None:
        """End the thread after the jobs so far."""
        self._jobs.put(None)


_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOVERS = min(12, max(_CORES, 2))

builder = Worker("clbind-builder")
mover = Worker("clbind-mover", MOVERS)  # for the commands that take their turn
waits.vital_threads += mover.threads
