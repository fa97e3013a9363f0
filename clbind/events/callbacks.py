"""Delivers queued callbacks: on an event loop, by interrupting the main thread, or inside `poll`."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from ..runtime.errors import last_error, wrong_type
from . import leases, watcher
from .loops import Call, Loop, running_loop
from .signals import Interrupter
from .state import lock

if TYPE_CHECKING:
    from socket import socket

_POLL_SCAN = 64

_calls: deque[Call] = deque()  # for the interrupt and polled modes
_busy_loops: set[Loop] = set()  # loops with callbacks waiting
_delivering: set[int] = set()  # threads that are inside a callback


class Callback:
    """A user's function, bound to the mode in which it was registered."""

    __slots__ = ("function", "loop")

    def __init__(self, function: Callable[..., object]) -> None:
        if not callable(function):
            raise wrong_type("a callback", "callable", function)
        self.function, self.loop = function, running_loop()
        if not self.loop:
            interrupter.claim()

    def post(self, *arguments: object) -> None:
        """Queue one call."""
        with lock:
            if self.loop:
                self.loop.calls.append((self.function, arguments))
                _schedule(self.loop)
            else:
                _calls.append((self.function, arguments))
                if len(_calls) == 1:
                    INTERRUPT._announce()


def _move(source: deque[Call], target: deque[Call]) -> None:
    while source:
        target.append(source.popleft())


def _schedule(loop: Loop) -> None:
    _busy_loops.add(loop)
    if not loop.scheduled:
        loop.scheduled = loop.call_soon(partial(_run_on_loop, loop))
        watcher.wake_within(0.1)
    if not loop.scheduled or loop.abandoned:
        _busy_loops.discard(loop)
        _move(loop.calls, _calls)
        INTERRUPT._announce()


def _run(calls: deque[Call], *, report: bool, interrupting: bool = False) -> None:
    """Run the callbacks that wait now. Those that they queue get a later turn, so this ends."""
    thread, code = threading.get_ident(), last_error.code
    if thread in _delivering:
        return
    try:
        _delivering.add(thread)
        for _ in range(len(calls)):
            if leases.busy:
                leases.sweep()
            with lock:
                if not calls or (interrupting and INTERRUPT._blocks):
                    break
                function, arguments = calls.popleft()
            try:
                function(*arguments)
            except BaseException as failure:
                if not report or isinstance(failure, KeyboardInterrupt | SystemExit):
                    raise
                failure.add_note(f"raised in the OpenCL callback {function!r}")
                sys.excepthook(type(failure), failure, failure.__traceback__)
    finally:
        _delivering.discard(thread)
        last_error.code = code
        if calls is _calls:
            with lock:
                INTERRUPT._announce(at_once=False)


def _run_on_loop(loop: Loop) -> None:
    nested = threading.get_ident() in _delivering
    try:
        _run(loop.calls, report=True)
    finally:
        with lock:
            loop.scheduled = False
            if not loop.calls:
                _busy_loops.discard(loop)
            elif not nested:
                _schedule(loop)


def _run_interrupting() -> None:
    if INTERRUPT._blocks or threading.get_ident() in _delivering:
        return
    watcher.collect(_POLL_SCAN)
    if loop := running_loop():
        with lock:
            _move(_calls, loop.calls)
            _schedule(loop)
            INTERRUPT._announce()
    else:
        _run(_calls, report=True, interrupting=True)


def poll() -> None:
    """Run the callbacks that wait, including those for this thread's event loop.

    An exception from a callback propagates, and the other callbacks stay queued.
    """
    with lock:
        watcher.collect(_POLL_SCAN)
        _remind_loops()
        loops = [loop for loop in _busy_loops if loop.thread == threading.get_ident()]
    _run(_calls, report=False)
    for loop in loops:
        _run(loop.calls, report=False)


def _remind_loops() -> float:
    for loop in list(_busy_loops):
        if loop.calls:
            _schedule(loop)
        else:
            _busy_loops.discard(loop)
    return 0.05 if _busy_loops else inf


class Interrupt:
    """Controls the interrupt mode, in which callbacks run on the main thread as signal handlers do."""

    def __init__(self) -> None:
        self._blocks = 0
        self._pipe: tuple[socket, socket] | None = None
        self._readable = False
        self._waiting_since = self._next_request = 0.0

    def block(self) -> None:
        """Stop interrupts, so that callbacks wait for `poll`. Calls nest."""
        with lock:
            self._blocks += 1

    def unblock(self) -> None:
        """Undo one `block`."""
        with lock:
            if not self._blocks:
                raise RuntimeError("INTERRUPT.unblock() without a matching block()")
            self._blocks -= 1
            self._announce()
        if _calls and threading.current_thread() is threading.main_thread():
            _run_interrupting()

    @contextmanager
    def scope_block(self) -> Iterator[None]:
        """Stop interrupts inside a `with` block."""
        self.block()
        try:
            yield
        finally:
            self.unblock()

    def handle(self) -> None:
        """Run the callbacks that wait, as `poll` does."""
        poll()

    @property
    def pipe_fileno(self) -> int:
        """A descriptor that is readable while callbacks wait. Call `handle` then; do not read it."""
        import socket

        with lock:
            self._pipe = self._pipe or socket.socketpair()
            self._announce(at_once=False)
            return self._pipe[0].fileno()

    def __repr__(self) -> str:
        return f"<clbind.INTERRUPT, {'blocked' if self._blocks else 'on'}, {len(_calls)} callbacks waiting>"

    def _announce(self, *, at_once: bool = True) -> None:
        """Bring the pipe and the signal in line with the queue. Callers hold the lock."""
        if self._pipe and self._readable != bool(_calls):
            self._readable = not self._readable
            _ = self._pipe[1].send(b"!") if self._readable else self._pipe[0].recv(1)
        if _calls and not self._blocks:
            self._waiting_since = monotonic()
            self._next_request = self._waiting_since + (0 if at_once else 1e-4)
            watcher.wake_within(0)

    def _remind(self) -> float:
        """Signal the main thread, and again for as long as it has not found a safe moment."""
        if not _calls or self._blocks:
            return inf
        now = monotonic()
        if now >= self._next_request:
            self._next_request = now + min(max((now - self._waiting_since) / 4, 1e-3), 0.05)
            if threading.main_thread().ident not in _delivering:
                interrupter.request()
        return self._next_request - now


def _forget_inherited() -> None:
    _calls.clear()
    _busy_loops.clear()
    INTERRUPT._pipe = None


INTERRUPT = Interrupt()
interrupter = Interrupter(_run_interrupting)
watcher.chores += [_remind_loops, INTERRUPT._remind]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_inherited)
