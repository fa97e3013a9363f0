"""Page-locked memory, which a GPU reads and writes several times faster, and with no thread's help."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

from .._native import constants as c
from .._native.errors import OpenCLError, call
from .._native.extension import NULL, Pointer, address_of, ffi, lib
from .._schedule import scheduler, workers
from .._schedule.queues import QueueState
from .memory import create_buffer

SLOT_SIZE = 1 << 20
MOST_SLABS, _SLOTS_PER_SLAB = 4, 4


def page_locked(queue: QueueState, size: int, *, for_caller: bool = True) -> Pointer:
    """`size` bytes of page-locked host memory, which live as long as the pointer."""
    context, key = queue.context, object()
    # These handles keep the driver's context alive. Its state must not be kept: that holds such pointers.
    memory = create_buffer(context, c.MEM_READ_WRITE | c.MEM_ALLOC_HOST_PTR, size, None).handle
    own_queue, pinned = context.private_queue(queue.device), context.pinned  # The caller's may be busy.
    arguments = own_queue, memory, True, c.MAP_READ | c.MAP_WRITE, 0, size, 0, NULL, NULL
    address = call(lib.clEnqueueMapBuffer, *arguments, cause=f"locking {size} bytes; {context.limits()}")

    # clbind's own goes with its context, whose last release must not race with a command in the driver.
    settles = context.quirks.release_blocks and not for_caller
    is_finalizing, nothing = sys.is_finalizing, NULL  # Module globals vanish at exit.

    def unmap(pointer: Pointer, lib: Any = lib) -> None:
        pinned.pop(key, None)
        lib.clEnqueueUnmapMemObject(own_queue, memory, pointer, 0, nothing, False)
        if settles and not is_finalizing():
            lib.clFinish(own_queue)

    pointer = ffi.gc(ffi.cast("char *", address), unmap)
    if for_caller:
        pinned[key] = range(address, address + size)
    return pointer


def is_locked(queue: QueueState, pointer: Pointer) -> bool:
    """Whether a caller's memory is page-locked."""
    address = address_of(pointer)
    return queue.has_own_memory and any(address in each for each in queue.context.pinned.copy().values())


class Slots:
    """A context's page-locked memory for small blocking reads. Growing is slow, so the mover does it."""

    def __init__(self) -> None:
        self.free: list[Pointer] = []
        self._slabs: list[Pointer] = []
        self._may_grow = MOST_SLABS > 0  # Only the scheduler clears this.

    def take(self, queue: QueueState) -> Pointer | None:
        """A slot, if one is free. It comes back when the pointer dies."""
        try:
            return ffi.gc(self.free.pop(), self.free.append)
        except IndexError:
            if self._may_grow:
                scheduler.post(self._start_growing, queue)
            return None

    def _start_growing(self, queue: QueueState) -> None:
        if self._may_grow and not self.free:
            self._may_grow = False
            workers.mover.submit(self.grow, queue)

    def grow(self, queue: QueueState) -> None:
        with suppress(OpenCLError):  # Such memory is scarce, and the direct path needs none.
            self._slabs.append(slab := page_locked(queue, _SLOTS_PER_SLAB * SLOT_SIZE, for_caller=False))
            self.free += [slab + index * SLOT_SIZE for index in range(_SLOTS_PER_SLAB)]
            self._may_grow = len(self._slabs) < MOST_SLABS


def slots_of(queue: QueueState) -> Slots:
    kept = queue.context.attachments
    return kept.get(Slots) or kept.setdefault(Slots, Slots())  # type: ignore[no-any-return]
