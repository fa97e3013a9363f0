"""Brings the drivers to rest before the interpreter frees what they still use."""

import atexit
import sys
import threading
from contextlib import suppress
from time import monotonic

from ..runtime import constants as c
from ..runtime import library
from ..runtime.errors import OpenCLError
from . import gates, leases, waits, watcher, workers
from .callbacks import INTERRUPT
from .state import Lane, lanes, lock

_PATIENCE = 2.0  # seconds for commands in flight

exiting = threading.Event()


def _drained(lane: Lane, deadline: float) -> bool:
    try:
        with suppress(OpenCLError):
            for handle, event in (dict(lane.obstacles) if lane.gated else gates.mark(lane)).items():
                waits.settle(event, handle, deadline)
    except TimeoutError:
        return False
    with lock:
        return not lane.gated


def _skip_c_exit_handlers() -> None:
    """End the process with its own status once Python has finalised, before a driver's handler can hang."""
    import ctypes

    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)
        libc.__cxa_atexit(libc.fflush, None, None)


@atexit.register
def _come_to_rest() -> None:
    if not library.in_use():
        return
    import ctypes

    INTERRUPT.block()
    exiting.set()
    workers.builder.drain()  # A compiler crashes if the process ends under it.
    deadline = monotonic() + _PATIENCE
    busy = [lane for lane in lanes.all() if lane.last is not None]
    with lock:
        watcher.read_notices()
        listeners = watcher.listeners.copy()
        watcher.listeners.clear()  # The failures below are no news.
        for lane in busy:
            for gated in list(lane.gated.values()):
                gates.fail(gated, c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    stuck = [lane for lane in busy if not _drained(lane, deadline)]
    workers.reaper.drain(deadline)
    with lock:  # With nothing to watch, the watcher cannot be frozen while it holds the lock.
        abandoned = busy, list(leases.busy), watcher.awaited.abandon(), listeners
        leases.busy.clear()
    # Never freed: the driver may still write to the memory, and releasing a busy queue may block.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(abandoned))
    if sys.platform == "linux" and any(lane.quirks.finishes_at_exit for lane in stuck):
        _skip_c_exit_handlers()
