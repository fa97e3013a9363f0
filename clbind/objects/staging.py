"""Blocking transfers by way of page-locked memory, which a GPU reads and writes several times faster."""

from __future__ import annotations

import os
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

from ..events import leases, waits
from ..events.state import own_event
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import OpenCLError
from ..runtime.native import NULL, Pointer, address_of, ffi, lib
from .commands import QueueState, Waits, marker, refusal, transfer
from .event import Event
from .memory import Buffer, create_buffer

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Measured on an H100: one thread copies at half the direct path's speed, and each chunk costs about 50 us.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
COPIERS = min(12, _CORES)
CHUNK_SIZE = 4 << 20
SMALLEST_TRANSFER = 16 << 20 if COPIERS >= 4 else sys.maxsize
LANDING_SIZE = 1 << 20
SMALLEST_LANDING = 32 << 10  # for a read from an idle queue
_LARGEST_POLLED_WRITE = 64 << 10
_TAIL = 64  # goes through the caller's queue, which gives the event its type and place
_write = lib.clEnqueueWriteBuffer


def page_locked(lane: QueueState, size: int) -> Pointer:
    """`size` bytes of page-locked host memory, which live as long as the pointer."""
    scope, key = lane.scope, object()
    # These handles keep the driver's context alive. The scope must not be kept: it holds the chunks.
    memory = create_buffer(scope, c.MEM_READ_WRITE | c.MEM_ALLOC_HOST_PTR, size, None)._handle
    queue = scope.private_queue(lane.device._handle)  # The caller's may be busy.
    pinned = scope.pinned
    address = lib.clEnqueueMapBuffer(queue, memory, True, c.MAP_READ | c.MAP_WRITE, 0, size, 0, NULL, NULL)
    if address < 0:
        raise refusal(lane, "clEnqueueMapBuffer", address, [memory])
    pinned[key] = range(address, address + size)

    def unmap(pointer: Pointer, enqueue: Any = lib.clEnqueueUnmapMemObject, nothing: Pointer = NULL) -> None:
        del pinned[key]
        enqueue(queue, memory, pointer, 0, nothing, False)

    return ffi.gc(ffi.cast("char *", address), unmap)


@cache
def _copiers() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(COPIERS, "clbind-copier")


class _Chunks:
    """One device's chunks, and their queue. One transfer at a time has them."""

    def __init__(self, lane: QueueState) -> None:
        self.in_use = threading.Lock()
        self.memory = page_locked(lane, COPIERS * CHUNK_SIZE)
        self.queue = lane.scope.private_queue(lane.device._handle)


class _Job:
    """Hands out the chunks of one transfer to the copying threads."""

    def __init__(self, function: Any, memory: int, offset: int, size: int, pointer: Pointer) -> None:
        self.function, self.memory, self.offset, self.size, self.pointer = (
            function,
            memory,
            offset,
            size,
            pointer,
        )
        self.step = CHUNK_SIZE if size >= 4 * COPIERS * CHUNK_SIZE else CHUNK_SIZE // 2
        self.starts = iter(range(0, size, self.step))
        self.stopped = False
        self.failure = 0

    def _move(self, queue: int, chunk: Pointer, start: int, size: int) -> int:
        # Blocking calls would take turns, and leave the bus idle between them.
        event: int = self.function(queue, self.memory, False, self.offset + start, size, chunk, 0, NULL, True)
        return event if event < 0 else int(lib.clWaitForEvents(1, [own_event(event)]))

    def copy(self, queue: int, chunk: Pointer) -> None:
        writing = self.function is _write
        while not self.stopped and (start := next(self.starts, None)) is not None:
            size = min(self.step, self.size - start)
            if writing:
                lib.memcpy(chunk, self.pointer + start, size)
            if code := self._move(queue, chunk, start, size):
                self.stopped, self.failure = True, code
            elif not writing:
                lib.memcpy(self.pointer + start, chunk, size)

    def run(self, chunks: _Chunks) -> None:
        from concurrent.futures import wait

        # Threads contend in the driver, so more than four pay only with two chunks' worth each.
        helpers, threads = [], min(COPIERS, max(self.size // (2 * CHUNK_SIZE), 4))
        try:
            for index in range(1, threads):
                helpers.append(_copiers().submit(self.copy, chunks.queue, chunks.memory + index * CHUNK_SIZE))
        except RuntimeError:
            pass  # The interpreter is exiting, so this thread copies alone.
        try:
            self.copy(chunks.queue, chunks.memory)
        finally:
            self.stopped = True
            wait([helper for helper in helpers if not helper.cancel()])


def _chunks_for(lane: QueueState) -> _Chunks | None:
    staging, device = lane.scope.staging, int(lane.device._handle)
    try:
        chunks: _Chunks = staging.get(device) or staging.setdefault(device, _Chunks(lane))
    except OpenCLError:
        return None  # Page-locked memory is scarce, and the direct path needs none.
    return chunks


def _await_turn(lane: QueueState, wait: Waits, function: Any) -> None:
    """Block until all that a command would follow has ended."""
    ready = marker(lane, wait)
    if status := waits.settle(ready, ready._handle):
        raise waits.failure(status, function.__name__)


def _through_chunks(
    lane: QueueState, function: Any, memory: int, offset: int, size: int, pointer: Pointer, data: host.Data,
    wait: Waits, event: bool,
) -> Event | None:  # fmt: skip
    done = 0
    if chunks := _chunks_for(lane):
        if wait or lane.last is not None or lane.shared:
            _await_turn(lane, wait, function)
        if chunks.in_use.acquire(blocking=False):
            job = _Job(function, memory, offset, size - _TAIL, pointer)
            try:
                job.run(chunks)
            except BaseException:
                # An interrupted transfer still completes, as on the direct path.
                transfer(lane, function, memory, False, (offset, size), pointer, data, size, (), False)
                raise
            finally:
                chunks.in_use.release()
            if job.failure:
                raise refusal(lane, function.__name__, job.failure, (memory, offset, size))
            done, wait = job.size, ()
    rest = host.in_place(memoryview(ffi.buffer(pointer))[done:size])
    return transfer(
        lane, function, memory, True, (offset + done, size - done), rest, data, size - done, wait, event
    )


def _take_landing(lane: QueueState) -> Pointer | None:
    """Page-locked memory for one small read."""
    try:
        return lane.scope.landings.pop()
    except IndexError:
        pass
    try:
        return page_locked(lane, LANDING_SIZE)
    except OpenCLError:
        return None


def _is_page_locked(lane: QueueState, pointer: Pointer) -> bool:
    address = address_of(pointer)
    return any(address in addresses for addresses in list(lane.scope.pinned.values()))


def move(
    lane: QueueState, function: Any, buffer: Buffer, memory: int, offset: int, size: int, pointer: Pointer,
    data: host.Data, wait: Waits, event: bool,
) -> Event | None:  # fmt: skip
    """A blocking read or write of a buffer, in the quickest way for its size.

    The driver's own wait needs an idle queue, so a small transfer is polled and follows other commands at
    once. A polled read is quick only into page-locked memory, its landing.
    """
    place, locked = (offset, size), size >= SMALLEST_LANDING and _is_page_locked(lane, pointer)
    if size >= SMALLEST_TRANSFER and not locked:
        return _through_chunks(lane, function, memory, offset, size, pointer, data, wait, event)
    if function is _write and leases.busy and not locked:
        # NVIDIA 580 takes a small write's bytes at once, before an earlier read has brought them.
        _await_turn(lane, wait, function)
        wait, polls = (), False
    elif buffer._may_upload:  # That would wait for running kernels, deaf to Ctrl-C.
        polls = False
    elif locked:
        polls = lane.last is not None
    elif function is _write:
        polls = size <= _LARGEST_POLLED_WRITE
    elif size <= LANDING_SIZE and (landing := _take_landing(lane)) is not None:
        done = transfer(lane, function, memory, True, place, landing, landing, size, wait, event, True)
        ffi.memmove(pointer, landing, size)
        lane.scope.landings.append(landing)  # After an exception, the driver may still write to it.
        return done
    else:
        polls = False
    done = transfer(lane, function, memory, True, place, pointer, data, size, wait, event, polls)
    buffer._may_upload = False
    return done
