"""Builds in the background, and their callbacks."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from .._core.builds import Step
from .._core.launch.settling import settle
from .._core.program import ProgramState
from .._schedule import scheduler, shutdown, waits, workers
from .._schedule.callbacks import Callback
from .base import wrap

if TYPE_CHECKING:
    from .program import Program, ProgramNotify


def _notifier(notify: ProgramNotify) -> Callable[[ProgramState], object] | None:
    if notify is None:
        return None
    callback = Callback(notify)
    return lambda program: scheduler.post(callback.post, wrap(program))


def run_step(step: Step, notify: ProgramNotify) -> Program:
    """Build, compile or link in the calling thread."""
    with closing(step):
        return wrap(step.run(settle, _notifier(notify)))


def _run_unless_exiting(step: Step, notify: Callable[[ProgramState], object] | None) -> Program:
    with closing(step):
        if shutdown.exiting:
            raise RuntimeError("the interpreter is exiting")
        return wrap(step.run(settle, notify))


class Build:
    """A build, compilation or link in the background. Await it, or call `result`, for the program."""

    def __init__(self, step: Step, notify: ProgramNotify) -> None:
        self._routine = step.routine
        try:
            step.claim()
            self._job = workers.builder.submit(_run_unless_exiting, step, _notifier(notify))
        except BaseException:
            step.close()
            raise

    def done(self) -> bool:
        """Whether it has ended, well or badly."""
        return self._job.poll() <= 0

    def result(self, timeout: float | None = None) -> Program:
        """Block until it ends, and return the program or raise its `BuildError`."""
        return self._job.result(waits.deadline_after(timeout))

    def __await__(self) -> Generator[Any, None, Program]:
        return self._job.result_async().__await__()

    def __repr__(self) -> str:
        return f"<clbind.Build by {self._routine}, {'ended' if self.done() else 'under way'}>"
