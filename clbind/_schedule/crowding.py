"""Holds commands back from a driver that is so full that it would block its caller until a kernel ends."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING

from . import keepalive
from .commands import MARKER, HostPart
from .loops import running_loop

if TYPE_CHECKING:
    from .queues import QueueState

# NVIDIA 580 takes 1,020 commands for each queue, and 56 pages for transfers of ordinary memory.
COMMANDS_PER_REVIEW = 450
MOST_PAGES, PAGE_SIZE = 48, 1 << 20
_PATIENCE = 200e-6


def takes_turn(queue: QueueState, host: HostPart) -> bool:
    """Whether a command must take its turn. If not, the pages that it needs are counted as taken."""
    if host.takes_its_turn or not host.pages:
        return host.takes_its_turn
    context = queue.context
    if context.pages_taken + host.pages > MOST_PAGES:  # Only now is it worth learning which are free again.
        keepalive.sweep()
        hosts = [event.host for event in keepalive.snapshot() if event.context is context]
        context.pages_taken = sum(each.pages for each in hosts if each)
        if context.pages_taken + host.pages > MOST_PAGES:
            return True
    context.pages_taken += host.pages
    return False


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
