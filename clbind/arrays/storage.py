"""The memory that an array and its views share, and the order in which queues and threads use it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from .._api import Buffer, OpenCLError, Queue
from .._lowlevel import BARRIER, EventState, QueueState, foreign, state_of, unwrap
from .pool import Pool, memory_pool
from .watcher import Watcher

_T = TypeVar("_T")


class Storage:
    """One buffer, which the pool gives unless the caller does."""

    pool: Pool | None = None  # where the buffer goes afterwards; nowhere once others may hold it
    watcher: Watcher | None = None
    parts: dict[range, Buffer] | None = None  # sub-buffers that kernels got in place of views
    _handovers: tuple[tuple[QueueState, EventState], ...] = ()
    _is_finalizing = staticmethod(sys.is_finalizing)

    def __init__(self, queue: Queue, nbytes: int, flags: int = 0, buffer: Buffer | None = None) -> None:
        state = unwrap(queue, QueueState, "the queue", "clCreateBuffer")
        if buffer:
            pool, size, self.context = None, buffer.size, state_of(buffer).context
        else:
            pool, self.context = state.attachments.get(Pool) or memory_pool(queue), state.context
            buffer, size = pool._take(queue, nbytes or 1, flags)
        self.buffer, self.size = buffer, size
        self.views: set[object] = set()  # a weak reference to each live view
        # Held from `on` until the commands that follow it are enqueued, which makes them one step.
        self.lock = threading.RLock()
        self._home = self._last = state  # the pool's queue, and the one that used it last
        self.nbytes, self.flags, self.pool = nbytes, flags, pool

    def on(self, queue: Queue) -> Buffer:
        """The buffer, once the queue's next command is sure to follow all earlier uses. Hold the lock."""
        state: QueueState = state_of(queue)
        if state is not self._last or self._handovers:
            self._hand_over(state)
        if not state.in_order:
            state.enqueue(BARRIER, wanted=False)
        return self.buffer

    def _hand_over(self, queue: QueueState) -> None:
        if queue.context is not self.context:
            raise foreign(self.buffer, "the array's buffer", "Array")
        # A user event may fail a barrier. Then the queue that it waited for must be waited for again.
        earlier = {self._last, *(each for each, barrier in self._handovers if barrier.cancelled)} - {queue}
        held = [handover for handover in self._handovers if handover[1].held and not handover[1].cancelled]
        for each in earlier:
            if (end := each.end()) and (barrier := queue.enqueue(BARRIER, wait=[end])):
                held += [(each, barrier)] * bool(barrier.held or barrier.cancelled)
        self._handovers = tuple(held)
        self._last = queue

    def step(self, queue: Queue, action: Callable[..., _T], *arguments: object) -> _T:
        """Call `action`, which enqueues commands on this memory, as one step after all earlier uses."""
        with self.lock:
            self.on(queue)
            return action(*arguments)

    def __del__(self) -> None:
        if not self.pool or self._is_finalizing():
            return
        if self._last is self._home and not self._handovers:
            self.pool._give(self.buffer, self.size, self.flags, None)
        elif not any(barrier.held or barrier.cancelled for _, barrier in self._handovers):
            with suppress(OpenCLError):
                end = None if self._last is self._home else self._last.end()
                self.pool._give(self.buffer, self.size, self.flags, end)


def one_step(storages: list[Storage], action: Callable[..., _T], arguments: tuple[object, ...]) -> _T:
    """Call `action` with the locks of all. Every thread takes them in one order, so none can deadlock."""
    storages.sort(key=id)
    if len(storages) == 2:
        with storages[1].lock, storages[0].lock:
            return action(*arguments)
    with storages.pop().lock:  # Unlike an ExitStack, it lets go whenever a Ctrl-C comes.
        return one_step(storages, action, arguments) if storages else action(*arguments)
