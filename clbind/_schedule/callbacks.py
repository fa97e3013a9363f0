"""Delivers queued callbacks: on an event loop, on a thread of their own, or inside `poll`."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import starmap
from math import inf
from time import perf_counter
from typing import TypeAlias

from .._native import library
from .._native.errors import last_error, wrong_type
from . import keepalive, notices, scheduler, watcher
from .loops import Loop, running_loop
from .pipe import Pipe
from .workers import Worker

# A function, and an iterator that calls it once. A Ctrl-C between calling and dropping it cannot repeat it.
Call: TypeAlias = tuple[Callable[..., object], Iterator[object]]

_POLL_SCAN = 64
_REMINDER = 1.0  # seconds before a loop is told again, in case a Ctrl-C made it drop its task

_worker = Worker("clbind-callbacks")
_calls: deque[Call] = deque()  # for that thread, or for `poll`
_running = threading.RLock()  # is held while one of `_calls` runs
_blocks: list[object] = []  # a token for each `block`
_thread_told = False
_pipe = Pipe(_calls)
_busy_loops: set[Loop] = set()  # those with callbacks waiting; the scheduler keeps it


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.in_callback = threading.Lock()  # Unlike a flag, `with` resets it whatever happens.


_this_thread = _ThisThread()


class Callback:
    """A user's function, bound to the event loop on which it was registered, if any."""

    __slots__ = ("function", "loop")

    def __init__(self, function: Callable[..., object]) -> None:
        if not callable(function):
            raise wrong_type("a callback", "callable", function)
        self.function, self.loop = function, running_loop()

    def post(self, *arguments: object) -> None:
        """Queue one call. Only the scheduler does."""
        (self.loop.calls if self.loop else _calls).append(
            (self.function, starmap(self.function, [arguments]))
        )
        if self.loop:
            _tell(self.loop)
        elif len(_calls) == 1:
            _announce()


def _run_first(calls: deque[Call], report: Callable[[BaseException], None] | None) -> None:
    function, once = calls[0]
    if keepalive.pending:
        keepalive.sweep()
    try:
        next(once)
    except BaseException as failure:
        # A StopIteration from no deeper frame only says that the call has been made before.
        if type(failure) is not StopIteration or (failure.__traceback__ and failure.__traceback__.tb_next):
            if not report:
                raise  # It stays first: a Ctrl-C may have come before the call.
            failure.add_note(f"raised in the OpenCL callback {function!r}")
            report(failure)
    calls.popleft()


def _announce() -> None:
    """Bring the pipe and the thread in line with `_calls`. Only the scheduler does."""
    global _thread_told
    _pipe.update()
    if _calls and not _blocks and not _thread_told:
        _thread_told = True
        _worker.submit(_run_on_thread)


def _run_on_thread() -> None:
    global _thread_told
    _thread_told = False
    with _this_thread.in_callback:
        while True:
            with _running:
                if not _calls or _blocks:
                    break
                _run_first(_calls, _report_on_thread)
    _pipe.update()


def _report(failure: BaseException) -> None:
    sys.excepthook(type(failure), failure, failure.__traceback__)


def _report_on_thread(failure: BaseException) -> None:
    if not isinstance(failure, KeyboardInterrupt | SystemExit) or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        with suppress(Exception):  # A broken hook must not end delivery.
            _report(failure)
    elif hasattr(signal, "pthread_kill"):  # Only a real signal ends a sleep.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


def _report_on_loop(failure: BaseException) -> None:
    if isinstance(failure, KeyboardInterrupt | SystemExit):
        raise failure
    _report(failure)


def _run_for_loop(loop: Loop, report: Callable[[BaseException], None] | None) -> None:
    """Run the callbacks that wait now. Those that they queue get a later turn, so this ends."""
    loop.told_at = 0.0
    if not _this_thread.in_callback.locked():
        with _this_thread.in_callback:
            code = last_error.code
            for _ in range(len(loop.calls)):
                if loop.calls:
                    _run_first(loop.calls, report)
            last_error.code = code


def _tell(loop: Loop) -> None:
    _busy_loops.add(loop)
    closed = loop.abandoned
    if not closed and (now := perf_counter()) > loop.told_at + _REMINDER * bool(loop.told_at):
        loop.told_at = now
        closed = not loop.call_soon(partial(_run_for_loop, loop, _report_on_loop))
    if closed:
        loop.told_at = 0.0
        _busy_loops.discard(loop)
        while loop.calls:
            _calls.append(loop.calls.popleft())
        _announce()


def _remind() -> float:
    """Whatever cut a delivery short, the callbacks that still wait are announced again."""
    for loop in _busy_loops.copy():
        if loop.calls:
            _tell(loop)
        else:
            _busy_loops.discard(loop)
    if _calls:
        _announce()
    return 0.05 if _busy_loops or _calls else inf


def _catch_up() -> None:
    notices.read()
    watcher.collect(_POLL_SCAN)
    _remind()


def poll() -> None:
    """Run the callbacks that wait, including those for this thread's event loop.

    An exception from a callback propagates, and the other callbacks stay queued.
    """
    if _this_thread.in_callback.locked() or not library.in_use():
        return
    scheduler.call(_catch_up)
    code = last_error.code
    try:
        with _running, _this_thread.in_callback:
            for _ in range(len(_calls)):
                _run_first(_calls, None)
    finally:
        last_error.code = code
        _pipe.update()
    for loop in _busy_loops.copy():
        if loop.thread == threading.get_ident():
            _run_for_loop(loop, None)


class Interrupt:
    """Controls the thread that runs the callbacks which belong to no event loop."""

    def block(self) -> None:
        """Stop the thread, so that callbacks wait for `poll`, and wait for one that runs. Calls nest."""
        self._block(object())

    def _block(self, token: object) -> None:
        try:
            _blocks.append(token)
            with _running:
                return
        except BaseException:
            self._lift(token)
            raise

    def _lift(self, token: object) -> None:
        with suppress(ValueError):
            _blocks.remove(token)
        if _calls:
            scheduler.post(_announce)

    def unblock(self) -> None:
        """Undo one `block`."""
        try:
            self._lift(_blocks.pop())
        except IndexError:
            raise RuntimeError("INTERRUPT.unblock() without a matching block()") from None

    @contextmanager
    def scope_block(self) -> Iterator[None]:
        """Stop the thread inside a `with` block."""
        token = object()
        try:
            self._block(token)
            yield
            self._lift(token)
        except BaseException:
            self._lift(token)
            raise

    def handle(self) -> None:
        """Run the callbacks that wait, as `poll` does."""
        poll()

    @property
    def pipe_fileno(self) -> int:
        """A descriptor that is readable while callbacks wait. Call `handle` then; do not read it."""
        return _pipe.fileno()

    def __repr__(self) -> str:
        return f"<clbind.INTERRUPT, {'blocked' if _blocks else 'on'}, {len(_calls)} callbacks waiting>"


def stop(patience: float) -> bool:
    """Begin no more callbacks on the thread. Returns whether a running one has ended in time."""
    _blocks.append(None)
    if has_ended := _running.acquire(timeout=patience):
        _running.release()
    return has_ended


def forget_all() -> None:
    """Drop the callbacks that wait."""
    for calls in _calls, *(loop.calls for loop in _busy_loops):
        calls.clear()
    _busy_loops.clear()


def _forget_parent() -> None:
    global _running, _pipe
    forget_all()
    _running, _pipe = threading.RLock(), Pipe(_calls)


INTERRUPT = Interrupt()
scheduler.chores.append(_remind)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
