"""What a command's wait list means for holding it back, and which of its events the driver gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._native.errors import call
from .commands import MARKER, Kind
from .events import EventState, UserEventState, own_event

if TYPE_CHECKING:
    from .queues import QueueState


def start(queue: QueueState, wait: Sequence[EventState], kind: Kind) -> bool:
    """Flush the other queues of a wait list. Returns whether the list holds a command back."""
    gated = False
    for event in wait:
        if isinstance(event, UserEventState):
            event.expect_watchers()
            status = event.poll()
            gated = gated or status > 0
        else:
            gated = gated or bool(event.held)  # It is read first, since a held command may fail.
            if (status := event.final) > 0 and event.queue is not queue:
                event.start()
        if status < 0:
            raise event.failure(status, kind.routine)
        if event.queue is not queue:
            queue.note_following()
    return gated


def handles(
    queue: QueueState, target: int, kind: Kind, wait: Sequence[EventState], also_wait: Sequence[int]
) -> list[int]:
    """The driver's wait list for a command of `queue` that goes to the handle `target`."""
    found = [*also_wait]
    for event in wait:
        if event.final < 0:
            raise event.failure(event.final, kind.routine)
        if event.final > 0 and event.queue and (event.queue is not queue or not queue.in_order):
            event.queue.require_handle(event)
            found += filter(None, [event.handle])
    if queue.in_order or not kind.sweeps:
        return found
    found = found or [queue.context.complete_event()]  # With no list, it would wait for all.
    if kind.fences and queue.quirks.forgets_barriers:  # A marker also follows the barrier before.
        return [own_event(call(MARKER.function, target, len(found), found, True))]
    return found
