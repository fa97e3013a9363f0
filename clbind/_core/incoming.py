"""Host memory that unfinished reads will fill. A later transfer of the same bytes must take its turn.

NVIDIA 580 takes a small write's bytes at the enqueue, and a read through a slot fills its memory only after
the driver has gone on to later commands.
"""

from __future__ import annotations

import threading

from .._native.extension import Pointer, address_of, ffi, lib
from .._schedule.commands import HostPart

_MOST_COMPARED = 64

reads: dict[int, range] = {}
_landings: dict[int, range] = {}  # those of `reads` that go through a slot


class Incoming:
    """Lists addresses for as long as it lives."""

    def __init__(self, pointer: Pointer, size: int, table: dict[int, range] = reads) -> None:
        self._table, start = table, address_of(pointer)
        table[id(self)] = range(start, start + size)

    def __del__(self) -> None:
        self._table.pop(id(self), None)


def is_awaited(pointer: Pointer, size: int, is_taken_early: bool) -> bool:
    """Whether a transfer of this memory could overtake a read into it."""
    table = reads if is_taken_early else _landings
    if not table or len(table) > _MOST_COMPARED:
        return bool(table)
    start = address_of(pointer)
    return any(each.start < start + size and start < each.stop for each in table.copy().values())


class Landing(HostPart):
    """A read into a page-locked slot. Whoever first sees it end copies the bytes to their destination."""

    works_after = True

    def __init__(self, slot: Pointer, pointer: Pointer, size: int, memory: object) -> None:
        self.memory = slot, memory, Incoming(pointer, size, _landings)
        self._address, self._size = ffi.cast("char *", pointer), size  # `memory` keeps it valid.
        self._lock = threading.RLock()  # so that no thread still copies when another reports the end

    def after(self, status: int) -> None:
        with self._lock:
            if (memory := self.memory) and not status:
                lib.memcpy(self._address, memory[0], self._size)
            super().after(status)
