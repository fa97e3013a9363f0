"""Runs cases in a child process, and replaces it when it crashes or hangs."""

import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from . import worker
from .catalogue import Case, chosen, files_for
from .results import Result, Run, UsageError, feature_of

START_SECONDS = 60  # to load Python, the cases and the driver, which a short timeout must not cut off
_LAST_WORDS = 2000  # bytes of a lost child's output
_LONGEST_LOG = 1 << 24  # bytes; a driver that prints without end must not fill the disk


class Lost(Exception):
    """A child has crashed or hung."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C cannot make it print a traceback while Python starts."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Its start would lift the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class _Child:
    def __init__(self, job: Callable[..., None], *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")
        self._folder = tempfile.TemporaryDirectory(prefix="clbind-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "output")
        self._log.touch()
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=worker.main, args=(job, far_end, self._log, *arguments), daemon=True
        )
        with _ctrl_c_deferred():
            self._process.start()
        far_end.close()

    def send(self, message: object) -> None:
        os.truncate(self._log, 0)
        with suppress(OSError):  # `receive` tells why it is gone.
            self._pipe.send(message)

    def receive(self, seconds: float) -> Any:
        deadline = time.perf_counter() + seconds
        # A dead child's pipe stays open while a program that its driver started holds it.
        while not wait([self._pipe], 0.1) and self._process.is_alive():
            if time.perf_counter() > deadline:
                raise Lost(
                    "hung", f"expected it to end, but it still ran after {seconds:g} s{self._output()}"
                )
            if self._log.stat().st_size > _LONGEST_LOG:
                os.truncate(self._log, _LAST_WORDS)
        with suppress(EOFError, OSError):
            if self._pipe.poll():
                return self._pipe.recv()
        self._process.join(seconds)
        raise Lost(
            "crashed", f"expected it to end, but the process {_fate(self._process.exitcode)}{self._output()}"
        )

    def _output(self) -> str:
        """The driver's last words, and the lines of the cases that it was called from."""
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - (1 << 16), 0))
            words, _, stack = log.read().decode(errors="replace").partition("Fatal Python error")
        calls = re.findall(r'(test_\w+\.py)", line (\d+)', stack)
        lines = [words.strip()[-_LAST_WORDS:], *(f"At {file}:{line}" for file, line in calls[:1])]
        return "".join(f"\n{line}" for line in lines if line)

    def close(self) -> None:
        self._process.kill()
        worker.end_group(self._process.pid)
        self._process.join(5)  # One that is stuck in the system's kernel may never go.
        self._pipe.close()
        self._folder.cleanup()


def _fate(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status < 0:
        return (
            f"died of {next((each.name for each in signal.Signals if each == -status), f'signal {-status}')}"
        )
    return f"exited with status {status:#x}" if status > 255 else f"exited with status {status}"


def survey(patterns: Sequence[str], device: str, timeout: float) -> tuple[list[Case], dict[str, Run]]:
    """The chosen cases, and an empty run for each chosen device by its index."""
    with closing(_Child(worker.survey, files_for(patterns), device)) as child:
        cases = chosen(child.receive(max(timeout, START_SECONDS)), patterns)
        runs = child.receive(max(timeout, START_SECONDS))
    if isinstance(runs, UsageError):
        raise runs
    return cases, runs


class Supervisor:
    """Runs cases on one device, with clbind's workarounds on or off."""

    def __init__(self, index: str, workarounds: bool, timeout: float) -> None:
        self._arguments, self._timeout = (index, workarounds), timeout
        self._child: _Child | None = None
        self._may_be_damaged = False  # whether a valid call has gone wrong in this child

    def run(self, case: Case) -> Result:
        """A case is not blamed for a heap that another overran, or for a kernel built along with its own."""
        others_count = self._child is not None and (case.is_batched or self._may_be_damaged)
        result = self._run_once(case)
        if others_count and result.outcome in ("crashed", "hung"):
            result = self._run_once(case)  # in a new process
        if self._child and result.is_fault and feature_of(case.name) != "errors":
            self._may_be_damaged = True
        return result

    def _run_once(self, case: Case) -> Result:
        self._child = self._child or _Child(worker.serve, *self._arguments)
        self._child.send(case)
        began = time.perf_counter()
        try:
            self._child.receive(max(self._timeout, START_SECONDS))
            began = time.perf_counter()
            result, is_fit = self._child.receive(self._timeout)
        except Lost as loss:
            result, is_fit = Result(case.name, loss.outcome, str(loss)), False
        seconds = round(time.perf_counter() - began, 3)
        if not is_fit:
            self.close()
        return Result(case.name, result.outcome, result.detail, seconds)

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child, self._may_be_damaged = None, False
