"""Keeps the program's signals and a driver's compiler out of each other's way.

The LLVM inside a driver takes 15 signals when it starts. At the first that arrives, it deletes the files of
the builds under way and resets all 15, whoever holds them by then. If they are put back before one arrives,
LLVM never takes them again. Any handler may also interrupt a driver's wait for its linker.
"""

import ctypes
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple, TypeVar

from .stacks import large_stacks

_T = TypeVar("_T")
_Action = ctypes.c_size_t * 32  # room for any system's `struct sigaction`, which starts with the handler
_SymbolInfo = ctypes.c_size_t * 4  # `Dl_info`, whose second field is the library's address

if sys.platform != "win32":
    _process = ctypes.PyDLL(None)  # Its calls keep the GIL.
    # A thread raises these in itself, so they cannot wait.
    _FAULTS = {signal.Signals[f"SIG{name}"] for name in ("ILL", "TRAP", "ABRT", "BUS", "FPE", "SEGV", "SYS")}
    _ALL = set(map(int, signal.valid_signals()))
    _CAN_WAIT = _ALL - _FAULTS

# The main handler of each LLVM seen so far. It only grows, so that calls which overlap need no lock.
_llvm_handlers: set[int] = set()


class _Disposition(NamedTuple):
    action: ctypes.Array[ctypes.c_size_t]
    in_python: object  # what `signal.getsignal` says


def sheltered(function: Callable[..., _T], *arguments: object, opening: bool = False) -> _T:
    """Call a driver with the program's signals held back in this thread, and undo what LLVM does to them.

    A signal with no handler can still end the process, unless the call is `opening` a device or context:
    the threads that a driver starts there inherit the mask, and the program may add handlers later.
    """
    if sys.platform == "win32":
        return function(*arguments)
    before = {number: _Disposition(_action(number), signal.getsignal(number)) for number in _ALL}
    held = [number for number in _CAN_WAIT if opening or before[number].action[0] != signal.SIG_DFL]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    # Nothing has changed so far. Restoring twice is harmless, and Ctrl-C can cut only one of the two short.
    try:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, held)
            with large_stacks() if opening else nullcontext():
                return function(*arguments)
        finally:
            _restore(before, mask)
    finally:
        _restore(before, mask)


def _action(number: int) -> ctypes.Array[ctypes.c_size_t]:
    action = _Action()
    _process.sigaction(number, None, action)
    return action


def _library_of(code: object) -> int:
    info = _SymbolInfo()
    _process.dladdr(ctypes.cast(code, ctypes.c_void_p), info)  # type: ignore[arg-type]
    return int(info[1])


def _is_llvms(number: int, handler: int) -> bool:
    """A driver's own handlers are not. PoCL's for SIGFPE is what makes a division by zero harmless."""
    if number == signal.SIGUSR1 or number == getattr(signal, "SIGINFO", None):  # These get a second one.
        return _library_of(handler) in map(_library_of, list(_llvm_handlers))
    return handler in _llvm_handlers


def _restore(before: dict[int, _Disposition], mask: set[int]) -> None:
    # Only LLVM gives one handler to these two in the course of a driver's call.
    handler = _action(signal.SIGXCPU)[0]
    is_new = handler == _action(signal.SIGSYS)[0] != before[signal.SIGXCPU].action[0]
    if is_new and _library_of(handler) not in (0, _library_of(_process.Py_IsInitialized)):
        _llvm_handlers.add(handler)
    for number in before if _llvm_handlers else ():
        old, new = before[number].action[0], _action(number)[0]
        if new != old and _is_llvms(number, new) and not _is_llvms(number, old):
            _process.sigaction(number, _programs_action(number, before), None)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _programs_action(number: int, before: dict[int, _Disposition]) -> ctypes.Array[ctypes.c_size_t]:
    """The action from before the call, unless the main thread has since set one that LLVM then replaced."""
    wanted = signal.getsignal(number)
    if wanted is before[number].in_python:
        return before[number].action
    if isinstance(wanted, signal.Handlers):
        return _Action(wanted)
    # All handlers that are written in Python share one action.
    return next((each for each in before.values() if callable(each.in_python)), before[number]).action
