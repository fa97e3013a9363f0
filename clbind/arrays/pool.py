"""Device memory for arrays: where it comes from, and in what order queues use it."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..events import workers
from ..objects.commands import OUT_OF_MEMORY, QueueState
from ..objects.memory import Buffer
from ..objects.queue import Queue
from ..objects.scope import foreign
from ..runtime.errors import OpenCLError
from ..runtime.handles import live
from ..runtime.numbers import unsigned


class PoolStats(NamedTuple):
    """How often a pool had a buffer at hand or had to make one, and the bytes that it holds unused."""

    hits: int
    misses: int
    held_bytes: int


def size_class(size: int) -> int:
    """The size rounded up by less than an eighth."""
    return size + -size % (1 << max(size.bit_length() - 4, 0))


class Pool:
    """The buffers of dropped arrays, kept for new arrays on the queue that used them last.

    The queue's order ensures that a new owner's commands follow those of the old one.
    """

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._free: dict[tuple[int, int], list[Buffer]] = {}  # by size and flags, longest unused first
        self._hits = self._misses = self._held = 0

    @property
    def cap(self) -> int:
        """The most bytes that it holds unused. Set it to 0 to turn the pool off."""
        return self._cap

    @cap.setter
    def cap(self, size: int) -> None:
        self._cap = unsigned(size, "the cap")
        self._trim(self._cap)

    @property
    def stats(self) -> PoolStats:
        """Its hits, misses and held bytes."""
        return PoolStats(self._hits, self._misses, self._held)

    def clear(self) -> None:
        """Release all that it holds."""
        self._trim(0)

    def __repr__(self) -> str:
        return f"<clbind.Pool with a cap of {self._cap} bytes, {self.stats}>"

    def _pop(self, key: tuple[int, int]) -> Buffer | None:
        try:  # No lock, since finalisers call in.
            buffer = self._free[key].pop()
        except (KeyError, IndexError):
            return None
        self._held -= key[0]
        return buffer

    def _trim(self, size: int) -> None:
        for key in list(self._free):
            while self._held > size and self._pop(key):
                pass

    def _give(self, buffer: Buffer, flags: int) -> None:
        if (size := buffer._size) <= self._cap:
            if self._held + size > self._cap:
                self._trim(self._cap - size)
            self._held += size
            kept = self._free.pop((size, flags), [])
            kept.append(buffer)
            self._free[size, flags] = kept

    def _take(self, queue: Queue, size: int, flags: int) -> Buffer:
        if (rounded := size_class(size)) <= self._cap:
            size = rounded
        if buffer := self._pop((size, flags)):
            self._hits += 1
            return buffer
        self._misses += 1
        try:
            return _allocate(queue, size, flags)
        except OpenCLError as failure:
            if failure.code not in OUT_OF_MEMORY:
                raise
        for reference in _pools.keyrefs():
            if lane := reference():
                _pools[lane].clear()
        workers.reaper.drain()
        return _allocate(queue, size, flags)


def _allocate(queue: Queue, size: int, flags: int) -> Buffer:
    buffer = queue.context.buffer(flags, size)
    if queue._lane.quirks.allocates_lazily:  # Learn now whether there is room.
        queue.fill_buffer(buffer, b"\0", 0, 1, event=False)
    return buffer


_pools: WeakKeyDictionary[QueueState, Pool] = WeakKeyDictionary()


def memory_pool(queue: Queue) -> Pool:
    """The pool behind a queue's arrays. Its cap is an eighth of the device's memory, up to 2 GiB."""
    lane = live(queue, Queue, "the queue", "clCreateBuffer")._lane
    if (pool := _pools.get(lane)) is None:
        cap = min(lane.scope.memory_size // 8, lane.scope.largest_allocation, 2 << 30)
        # Spare bytes would hide a kernel's stray accesses from the simulator.
        pool = _pools.setdefault(lane, Pool(0 if lane.quirks.runs_in_caller else cap))
    return pool


class Storage:
    """The memory that an array and its views share."""

    __slots__ = ("buffer", "flags", "lane", "nbytes", "pool")

    def __init__(self, queue: Queue, nbytes: int, flags: int = 0, buffer: Buffer | None = None) -> None:
        self.pool = None  # where the buffer goes afterwards; nowhere once others may hold it
        pool = None if buffer else memory_pool(queue)
        self.buffer: Buffer = pool._take(queue, nbytes or 1, flags) if pool else buffer  # type: ignore[assignment]
        self.lane, self.nbytes, self.flags, self.pool = queue._lane, nbytes, flags, pool

    def on(self, queue: Queue) -> Buffer:
        """The buffer, once the queue's next command is sure to follow all earlier uses."""
        lane = queue._lane
        if lane is not self.lane:
            if lane.scope is not self.lane.scope:
                raise foreign(self.buffer, "the array's buffer", "Array")
            queue.barrier(Queue._of(self.lane).marker(), event=False)
            self.lane, self.pool = lane, self.pool and memory_pool(queue)
        elif not lane.in_order:
            queue.barrier(event=False)
        return self.buffer

    def __del__(self) -> None:
        if self.pool:
            self.pool._give(self.buffer, self.flags)
