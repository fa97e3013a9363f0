"""Keeps what a driver does not count references to, such as shared virtual memory, until no command uses it.

Commands do not say when they end, and a kernel may find memory through stored pointers. So once the program
has dropped such a thing, it waits for a marker on each busy queue of its context. A launch pays nothing.
A command that is still held keeps its own operands.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .._native.errors import OpenCLError
from .._native.extension import lib
from .._native.handles import owner
from .._schedule import keepalive, notices, places, reaper, scheduler, waits
from .._schedule.commands import HostPart
from .._schedule.context import ContextState
from .._schedule.queues import all_queues

_ATTEMPTS = 3
# Its death leaves a notice, with no Python in which a Ctrl-C could be lost.
_own_token = owner(partial(lib.clbind_on_destroyed, 0))


class _Remains(HostPart):
    """Holds a dropped thing for one marker."""


def guard(context: ContextState, take_over: Callable[[], object]) -> int:
    """A handle. What `take_over` returns after its death is kept until the commands so far have ended."""
    handle = context.handle  # The state would keep the tables that may hold the guard.
    token = notices.listen(lambda text, data: scheduler.post(_retire, handle, take_over), once=True)
    return _own_token(token)


def _retire(context: int, take_over: Callable[[], object]) -> None:
    """As a job, it follows those by which dropped queues stay known. With no marker, the thing is leaked."""
    for _ in range(_ATTEMPTS):
        with suppress(OpenCLError):
            busy = [each for each in all_queues() if each.shared or not each.is_idle]
            markers = [places.turn_of(each, True) for each in busy if each.context.handle == context]
            for marker in markers:
                marker.start()
            remains = take_over()
            for marker in markers:
                marker.host = _Remains(remains)
                keepalive.hold(marker)
            return


def reclaim() -> None:
    """Free all that has been dropped, even if that must wait for kernels."""
    for _ in range(2):  # The notices become jobs, and then those run.
        scheduler.call(notices.read)
    for marker in keepalive.snapshot():
        # In a shared queue, a held command keeps its place, and may wait for this very thread.
        if isinstance(marker.host, _Remains) and not (marker.queue.shared and marker.queue.is_holding):
            waits.wait_status(marker)
    keepalive.sweep()
    reaper.drain()
