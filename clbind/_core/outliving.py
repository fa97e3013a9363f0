"""Keeps what a driver does not count references to, such as shared virtual memory, until no command uses it.

Commands do not say when they end, and a kernel may find memory through stored pointers. So once the program
has dropped such a thing, it waits for a marker on each busy queue of its context. A launch pays nothing.
A command that is still held keeps its own operands.

A context has one round of markers at a time, and all that is dropped meanwhile shares the next. A marker
for each node of a long list would fill NVIDIA's queue, and take PoCL quadratic time.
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
# For each context with a round under way, what awaits the next. Only the scheduler uses this.
_waiting: dict[int, list[Callable[[], object]]] = {}


class _Remains(HostPart):
    """Holds dropped things for one marker."""


def _on_death(job: Callable[..., object], *arguments: object) -> int:
    """A handle whose death posts a job. That follows the jobs by which dropped queues stay known."""
    return _own_token(notices.listen(lambda text, data: scheduler.post(job, *arguments), once=True))


def guard(context: ContextState, take_over: Callable[[], object]) -> int:
    """A handle. What `take_over` returns after its death is kept until the commands so far have ended."""
    return _on_death(
        _retire, context.handle, take_over
    )  # The state would keep tables that may hold the guard.


def _retire(context: int, take_over: Callable[[], object]) -> None:
    is_first = context not in _waiting
    _waiting.setdefault(context, []).append(take_over)
    if is_first:
        _start_round(context)


def _start_round(context: int) -> None:
    """If the driver gives no marker, the things are leaked."""
    dropped = _waiting.pop(context, ())
    for _ in range(_ATTEMPTS if dropped else 0):
        with suppress(OpenCLError):
            busy = [each for each in all_queues() if each.shared or not each.is_idle]
            markers = [places.turn_of(each, True) for each in busy if each.context.handle == context]
            for marker in markers:
                marker.start()
            remains = [take_over() for take_over in dropped]
            if markers:
                _waiting[context] = []
                remains.append(_on_death(_start_round, context))
            for marker in markers:
                marker.host = _Remains(remains)
                keepalive.hold(marker)
            return


def _start_rounds_early() -> None:
    for context in list(_waiting):
        _start_round(context)


def reclaim() -> None:
    """Free all that has been dropped, even if that must wait for kernels."""
    scheduler.call(notices.read)
    scheduler.call(_start_rounds_early)
    for marker in keepalive.snapshot():
        # In a shared queue, a held command keeps its place, and may wait for this very thread.
        if isinstance(marker.host, _Remains) and not (marker.queue.shared and marker.queue.is_holding):
            waits.wait_status(marker)
    scheduler.call(keepalive.sweep)  # It may be the scheduler that is freeing them.
    reaper.drain()
