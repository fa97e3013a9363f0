"""Interrupts the main thread with a signal that the program does not use."""

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` is ten times slower
import _thread
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..runtime.native import NULL, ffi, lib
from .state import lock

if sys.platform == "win32":
    _CANDIDATES = [signal.SIGTERM]  # which Windows itself never sends
elif hasattr(signal, "SIGRTMIN"):
    _CANDIDATES = list(range(signal.SIGRTMAX - 3, signal.SIGRTMIN, -1))  # tools take the two ends
else:
    _CANDIDATES = [signal.SIGURG, signal.SIGIO, signal.SIGUSR2]

# Their code holds locks that a callback is likely to need, as in `threading.Event.set`.
_LOCKING_MODULES = {"threading", "queue", "concurrent.futures._base", "importlib._bootstrap"}
_JOINING = {"join", "_wait_for_tstate_lock", "_shutdown"}


def _can_interrupt(frame: FrameType | None) -> bool:
    """Whether a callback may run on top of this frame without deadlock or loss."""
    if frame is None or lock._is_owned() or frame.f_code.co_name == "__del__":
        return False
    if frame.f_globals.get("__name__") in _LOCKING_MODULES and frame.f_code.co_name not in _JOINING:
        return frame.f_code is threading.Condition.wait.__code__ and not frame.f_locals["self"]._is_owned()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.buffer.write(b"")
        except RuntimeError:  # inside `print`, which is not reentrant
            return False
        except (AttributeError, OSError, ValueError):
            pass
    return True


class Interrupter:
    """Runs a function on the main thread. A request may be dropped, so the sender repeats it."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._number = 0
        self._handler = self._on_signal
        ffi.def_extern("clbind_on_main_thread")(self.claim)
        self.claim()

    def _claimed(self) -> bool:
        return bool(self._number) and _signal.getsignal(self._number) is self._handler

    def claim(self, _: object = None) -> int:
        """Take a free signal, unless the program has left the last one alone. Only the main thread can."""
        if not self._claimed() and threading.current_thread() is threading.main_thread():
            masked = signal.pthread_sigmask(signal.SIG_BLOCK, ()) if sys.platform != "win32" else set()
            # PyOS_getsig also sees the handlers that C libraries installed.
            free = [number for number in _CANDIDATES if number not in masked and not lib.PyOS_getsig(number)]
            if free:
                signal.signal(free[0], self._handler)
                self._number = free[0]
        return 0

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if _can_interrupt(frame):
            self._function()

    def request(self) -> None:
        """Ask for the function to run soon."""
        if not self._claimed():
            lib.Py_AddPendingCall(lib.clbind_on_main_thread, NULL)
        elif sys.platform == "win32":
            _thread.interrupt_main(self._number)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, self._number)

    def shielded(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function with the signal held back, which would interrupt a driver's wait for a linker."""
        if sys.platform == "win32" or not self._number:
            return function(*arguments)
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [self._number])
        try:
            return function(*arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
