"""The buffers of dropped arrays, kept for new ones."""

from __future__ import annotations

import threading
from collections import deque
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from .._api import Buffer, OpenCLError, Queue
from .._lowlevel import OUT_OF_MEMORY, EventState, QueueState, all_queues, reaper, unsigned, unwrap

_LEAST_COST = 2048  # about what the driver and clbind spend on a buffer of any size

_Key: TypeAlias = tuple[int, int, bool]  # the size, the flags, and whether another queue used them last
_Kept: TypeAlias = tuple[Buffer, EventState | None]  # with the end of that queue's commands


class PoolStats(NamedTuple):
    """How often a pool had a buffer at hand or had to make one, and the bytes that it holds unused."""

    hits: int
    misses: int
    held_bytes: int


@lru_cache(256)
def size_class(size: int) -> int:
    """The size rounded up by less than an eighth."""
    return size + -size % (1 << max(size.bit_length() - 4, 0))


class Pool:
    """The buffers of a queue's dropped arrays, kept for its new arrays.

    The queue's order ensures that a new owner's commands follow those of the old one. A buffer that another
    queue used last is reused only once that queue's commands on it have ended.
    """

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._lock = threading.RLock()  # guards the shelves and the counts
        self._shelves: dict[_Key, deque[_Kept]] = {}  # longest unused first
        self._hits = self._misses = 0
        self._at_most = 0  # the bytes held. A Ctrl-C can only leave it too high, until the next trim.

    @property
    def cap(self) -> int:
        """The most bytes that it holds unused, with at least 2 KiB for each buffer. 0 turns the pool off."""
        return self._cap

    @cap.setter
    def cap(self, size: int) -> None:
        self._cap = unsigned(size, "the cap")
        self._trim(self._cap)

    @property
    def stats(self) -> PoolStats:
        """Its hits, misses and held bytes."""
        return PoolStats(self._hits, self._misses, self._held(0))

    def clear(self) -> None:
        """Release all that it holds."""
        self._trim(0)

    def __repr__(self) -> str:
        return f"<clbind.Pool with a cap of {self._cap} bytes, {self.stats}>"

    def _held(self, least: int) -> int:
        return sum([max(key[0], least) * len(shelf) for key, shelf in self._shelves.copy().items()])

    def _trim(self, size: int) -> None:
        dropped = []  # They are released after the lock, since a release may block.
        with self._lock:
            excess = self._held(_LEAST_COST) - size
            for key, shelf in self._shelves.copy().items() if excess > 0 else ():
                while shelf and excess > 0:
                    dropped.append(shelf.popleft())
                    excess -= max(key[0], _LEAST_COST)
                if not shelf:
                    self._shelves.pop(key, None)
            self._at_most = self._held(_LEAST_COST)

    def _give(self, buffer: Buffer, size: int, flags: int, end: EventState | None) -> None:
        if (cost := size if size > _LEAST_COST else _LEAST_COST) <= self._cap:
            key = size, flags, end is not None
            with self._lock:
                self._at_most += cost
                if (shelf := self._shelves.pop(key, None)) is None:
                    shelf = deque()
                self._shelves.setdefault(key, shelf).append((buffer, end))
            if self._at_most > self._cap:
                self._trim(self._cap)

    def _reuse(self, size: int, flags: int) -> Buffer | None:
        with self._lock:
            if shelf := self._shelves.get((size, flags, False)):
                buffer = shelf.pop()[0]
            elif (shelf := self._shelves.get((size, flags, True))) and _has_ended(shelf):
                buffer = shelf.popleft()[0]
            else:
                self._misses += 1
                return None
            self._hits += 1
            self._at_most -= size if size > _LEAST_COST else _LEAST_COST
            return buffer

    def _take(self, queue: Queue, size: int, flags: int) -> tuple[Buffer, int]:
        """A buffer of at least this size, and its size."""
        if (rounded := size_class(size)) <= self._cap:
            size = rounded
        if buffer := self._reuse(size, flags):
            return buffer, size
        try:
            return _allocate(queue, size, flags), size
        except OpenCLError as failure:
            if failure.code not in OUT_OF_MEMORY:
                raise
        for each in all_queues():
            if pool := each.attachments.get(Pool):
                pool.clear()
        reaper.drain()
        return _allocate(queue, size, flags), size


def _has_ended(shelf: deque[_Kept]) -> bool:
    """Whether the oldest buffer is free. If a user event failed its marker, that will never be known."""
    while shelf and (end := shelf[0][1]) and (status := end.poll()) <= 0:
        if not status:
            return True
        shelf.popleft()
    return False


def _allocate(queue: Queue, size: int, flags: int) -> Buffer:
    buffer = queue.context.buffer(flags, size)
    if unwrap(queue, QueueState, "the queue", "clCreateBuffer").quirks.allocates_lazily:
        queue.fill_buffer(buffer, b"\0", 0, 1, event=False)  # Learn now whether there is room.
    return buffer


def memory_pool(queue: Queue) -> Pool:
    """The pool behind a queue's arrays. Its cap is an eighth of the device's memory, up to 2 GiB."""
    state = unwrap(queue, QueueState, "the queue", "clCreateBuffer")
    if (pool := state.attachments.get(Pool)) is None:
        cap = min(state.context.memory_size // 8, state.context.largest_allocation, 2 << 30)
        # Spare bytes would hide a kernel's stray accesses from the simulator.
        pool = state.attachments.setdefault(Pool, Pool(0 if state.quirks.runs_in_caller else cap))
    return pool  # type: ignore[no-any-return]
