"""Brings the drivers to rest, and lets go of the program's objects, before the interpreter frees them."""

import atexit
import ctypes
import sys
from contextlib import suppress
from mmap import mmap
from time import perf_counter, perf_counter_ns

from .._native import constants as c
from .._native import host, library
from .._native.errors import OpenCLError
from .._native.extension import lib
from . import callbacks, gates, keepalive, loops, notices, reaper, scheduler, waits, watcher, workers
from .events import EventState, UserEventState
from .queues import QueueState, queues

_PATIENCE = 2.0  # seconds for commands in flight

exiting = False


def _fail_gated() -> None:
    """Nobody is left to set a user event."""
    for queue in queues.all():
        for held in queue.held_commands():
            if any(isinstance(each, UserEventState) and each.poll() > 0 for each in held.wait):
                gates.fail(held, c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, perf_counter_ns())


def _fail_awaited() -> None:
    """A running callback may wait for a user event that nobody is left to set."""
    for event in watcher.watched():
        if isinstance(event, UserEventState) and event.known_type == c.COMMAND_USER:
            with suppress(OpenCLError):
                event.set_status(c.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)


def _drained(queue: QueueState, deadline: float) -> bool:
    try:
        with suppress(OpenCLError):
            queue.finish(deadline)
    except TimeoutError:
        return False
    return True


def _unfinished_reads() -> list[EventState]:
    held = [getattr(each, "event", None) for queue in queues.all() for each in queue.held_commands()]
    return [
        event
        for event in {*keepalive.snapshot(), *held}
        if event and (part := event.host) and part.brings is not None
    ]


def _finish_commands() -> None:
    workers.builder.drain()  # A compiler crashes if the process ends under it.
    scheduler.call(_fail_gated)
    for read in _unfinished_reads():
        if (part := read.host) and isinstance(host.owner_of(part.brings), mmap):  # It outlives the process.
            waits.wait_status(read)
    deadline = perf_counter() + _PATIENCE
    if all([_drained(queue, deadline) for queue in queues.all() if not queue.is_idle]):  # noqa: C419
        with suppress(TimeoutError):
            reaper.drain(deadline)
    elif reads := _unfinished_reads():
        print(f"clbind: the program ended before {len(reads)} of its reads from a device", file=sys.stderr)


def _spare_exit_handlers(stuck: list[QueueState]) -> None:
    """End the process with its own status once Python has finalised, before a driver's handler can hang."""
    if sys.platform != "linux" or not any(queue.quirks.finishes_at_exit for queue in stuck):
        return
    if hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc["_exit"], None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def _let_go() -> None:
    """Drop every callback. One would keep its module's globals, so that their files were never closed."""
    watcher.forget_all()
    callbacks.forget_all()
    listeners = notices.forget_all()
    if stuck := [queue for queue in queues.all() if not queue.is_idle]:
        # Never freed: the driver may still write to the memory, and releasing a busy queue may block.
        used = [each for each in listeners if isinstance(each, notices.Keeper)], keepalive.snapshot()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((stuck, used)))
        _spare_exit_handlers(stuck)
    scheduler.stop()


@atexit.register
def _come_to_rest() -> None:
    global exiting
    if lib.clbind_forked:  # Intel's handler would wait for the parent's threads.
        _spare_exit_handlers(queues.all())
    elif library.in_use() and scheduler.thread.has_started():
        try:
            while not callbacks.stop(_PATIENCE):
                scheduler.call(_fail_awaited)
            exiting = True
            _finish_commands()
        finally:
            loops.forget_loop()
            scheduler.call(_let_go)
