"""Holds commands back from a driver that is so full that it would block its caller until a kernel ends."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING

from . import keepalive
from .commands import MARKER, HostPart
from .loops import running_loop

if TYPE_CHECKING:
    from .queues import QueueState

# In each queue, NVIDIA 580 has room for 1,020 commands, and for 56 pages of transfers of ordinary memory.
COMMANDS_PER_REVIEW, MOST_PAGES = 450, 48
_PAGE_SIZE = 1 << 20
_INLINE = 64 << 10  # A smaller write travels with its command, in room for about 60 of this size.
_PATIENCE = 200e-6


def pages_for(size: int, writes: bool) -> float:
    return size / _INLINE if writes and size < _INLINE else -(-size // _PAGE_SIZE)


def takes_turn(queue: QueueState, host: HostPart) -> bool:
    """Whether a command must take its turn, for its own sake or for lack of room."""
    return host.takes_its_turn or bool(host.pages and not queue.take_pages(host.pages))


def pages_in_use(queue: QueueState) -> float:
    keepalive.sweep(queue)
    return sum(host.pages for event in keepalive.snapshot(queue) if (host := event.host))


def review(queue: QueueState) -> None:
    """If the device lags, hold the next commands until it has caught up.

    Outside an event loop the driver may block: that keeps a program from running ahead without bound, and
    costs far less than holding each command.
    """
    if queue.in_order and (queue.is_holding or (running_loop() and _lags(queue))):
        part = HostPart()
        part.takes_its_turn = True
        queue.enqueue(MARKER, wanted=False, host=part)


def _lags(queue: QueueState) -> bool:
    marker = queue.marker()
    marker.start()
    return marker.poll(perf_counter() + _PATIENCE) > 0
