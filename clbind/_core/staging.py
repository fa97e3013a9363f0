"""Page-locked memory, which a GPU reads and writes several times faster, and transfers by way of it."""

from __future__ import annotations

import os
import sys
from collections import deque
from functools import cache
from typing import TYPE_CHECKING, Any

from .._native import constants as c
from .._native.errors import OpenCLError, call
from .._native.extension import NULL, Pointer, address_of, decoded, ffi, lib
from .._schedule.commands import HostPart, Kind, Use
from .._schedule.events import own_event
from .._schedule.queues import QueueState
from .memory import create_buffer

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Measured on an H100: one thread copies at half the direct path's speed, and each chunk costs about 50 us.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
COPIERS = min(12, _CORES)
CHUNK_SIZE = 4 << 20
SMALLEST_TRANSFER = 16 << 20 if COPIERS >= 4 else sys.maxsize
LANDING_SIZE = 1 << 20
SMALLEST_LANDING = 32 << 10  # for a read from an idle queue
_TAIL = 64  # goes as the command itself, which gives the event its type


def page_locked(queue: QueueState, size: int) -> Pointer:
    """`size` bytes of page-locked host memory, which live as long as the pointer."""
    context, key = queue.context, object()
    # These handles keep the driver's context alive. Its state must not be kept: that holds the chunks.
    memory = create_buffer(context, c.MEM_READ_WRITE | c.MEM_ALLOC_HOST_PTR, size, None).handle
    own_queue, pinned = context.private_queue(queue.device), context.pinned  # The caller's may be busy.
    arguments = own_queue, memory, True, c.MAP_READ | c.MAP_WRITE, 0, size, 0, NULL, NULL
    address = call(lib.clEnqueueMapBuffer, *arguments, cause=f"locking {size} bytes; {context.limits()}")

    def unmap(pointer: Pointer, enqueue: Any = lib.clEnqueueUnmapMemObject, nothing: Pointer = NULL) -> None:
        pinned.pop(key, None)
        enqueue(own_queue, memory, pointer, 0, nothing, False)

    pointer = ffi.gc(ffi.cast("char *", address), unmap)
    pinned[key] = range(address, address + size)
    return pointer


def is_locked(queue: QueueState, pointer: Pointer) -> bool:
    address = address_of(pointer)
    return any(address in addresses for addresses in queue.context.pinned.copy().values())


def take_landing(queue: QueueState) -> Pointer | None:
    """Page-locked memory for one small read, unless there is none to be had."""
    try:
        return queue.context.landings.pop()
    except IndexError:
        pass
    try:
        return page_locked(queue, LANDING_SIZE)
    except OpenCLError:
        return None


@cache
def _copiers() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(COPIERS, "clbind-copier")


class _Chunks:
    """One device's chunks, and their queue. Only the mover uses them, so one transfer at a time has them."""

    def __init__(self, queue: QueueState) -> None:
        self.memory = page_locked(queue, COPIERS * CHUNK_SIZE)
        self.queue = queue.context.private_queue(queue.device)


class Staged(HostPart):
    """All but the tail of a large read or write of a buffer, which copying threads move in chunks."""

    takes_its_turn = True

    def __init__(
        self,
        queue: QueueState,
        kind: Kind,
        use: Use,
        offset: int,
        size: int,
        pointer: Pointer,
        memory: object,
    ) -> None:
        super().__init__(memory)
        self._queue, self._kind, self._use, self._offset = queue, kind, use, offset
        self._address, self.size = ffi.cast("char *", pointer), size - _TAIL  # `memory` keeps it valid.
        self._failure = 0

    def tail(self) -> tuple[tuple[int, int], Pointer]:
        """The place and the pointer for the command itself."""
        return (self._offset + self.size, _TAIL), self._address + self.size

    def before(self) -> None:
        queue, key = self._queue, (_Chunks, int(self._queue.device.handle))
        queue.context.check_unmapped([self._use], self._kind.routine)
        try:
            chunks = queue.context.attachments.get(key) or _Chunks(queue)
        except OpenCLError:  # Page-locked memory is scarce, and the direct path needs none.
            self._failure = self._move(queue.side_queue(), self._address, 0, self.size)
        else:
            queue.context.attachments[key] = chunks
            self._run(chunks)
        if self._failure:
            raise self._kind.refusal(queue.context, self._failure, (self._offset, self.size), [self._use])

    def _run(self, chunks: _Chunks) -> None:
        from concurrent.futures import wait

        step = CHUNK_SIZE if self.size >= 4 * COPIERS * CHUNK_SIZE else CHUNK_SIZE // 2
        starts = deque(range(0, self.size, step))
        # Threads contend in the driver, so more than four pay only with two chunks' worth each.
        helpers, threads = [], min(COPIERS, max(self.size // (2 * CHUNK_SIZE), 4))
        try:
            for index in range(1, threads):
                chunk = chunks.memory + index * CHUNK_SIZE
                helpers.append(_copiers().submit(self._copy, chunks.queue, chunk, starts, step))
        except RuntimeError:
            pass  # The interpreter is exiting, so this thread copies alone.
        try:
            self._copy(chunks.queue, chunks.memory, starts, step)
        finally:
            wait([helper for helper in helpers if not helper.cancel()])

    def _copy(self, queue: int, chunk: Pointer, starts: deque[int], step: int) -> None:
        writing = self._use[2]
        while not self._failure:
            try:
                start = starts.popleft()
            except IndexError:
                return
            size = min(step, self.size - start)
            if writing:
                lib.memcpy(chunk, self._address + start, size)
            if code := self._move(queue, chunk, start, size):
                self._failure = code
            elif not writing:
                lib.memcpy(self._address + start, chunk, size)

    def _move(self, queue: int, memory: Pointer, start: int, size: int) -> int:
        # Blocking calls would take turns, and leave the bus idle between them.
        arguments = self._use[0].handle, False, self._offset + start, size, memory
        event = decoded(self._kind.function(queue, *arguments, 0, NULL, True))
        return event if event < 0 else int(lib.clWaitForEvents(1, [own_event(event)]))
