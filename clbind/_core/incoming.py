"""Host memory that unfinished reads will fill. A later transfer of the same bytes must take its turn.

NVIDIA 580 takes a small write's bytes at the enqueue, and a read through a slot fills its memory only after
the driver has gone on to later commands.
"""

from __future__ import annotations

import threading

from .._native.extension import Pointer, ffi, lib
from .._schedule.commands import HostPart

_MOST_COMPARED = 64

reads: dict[int, range] = {}
_landings: dict[int, range] = {}  # those of `reads` that go through a slot


class Incoming:
    """Lists the addresses of a read for as long as it lives, and keeps `memory`, which keeps them valid."""

    _tables: tuple[dict[int, range], ...] = ()

    def __init__(self, addresses: range, memory: object, *, lands: bool = False) -> None:
        self._memory, self._tables = memory, (reads, _landings) if lands else (reads,)
        for table in self._tables:
            table[id(self)] = addresses

    def __del__(self) -> None:
        for table in self._tables:
            table.pop(id(self), None)


def is_awaited(addresses: range, is_taken_early: bool) -> bool:
    """Whether a transfer of this memory could overtake a read into it."""
    table, start, stop = reads if is_taken_early else _landings, addresses.start, addresses.stop
    if not table or len(table) > _MOST_COMPARED:
        return bool(table)
    return any(each.start < stop and start < each.stop for each in table.copy().values())


class Landing(HostPart):
    """A read into a page-locked slot. Whoever first sees it end copies the bytes to their destination."""

    works_after = True

    def __init__(self, slot: Pointer, addresses: range, memory: object) -> None:
        self.memory, self._addresses = (slot, Incoming(addresses, memory, lands=True)), addresses
        self._lock = threading.RLock()  # so that no thread still copies when another reports the end

    def after(self, status: int) -> None:
        with self._lock:
            if (memory := self.memory) and not status:
                lib.memcpy(ffi.cast("char *", self._addresses.start), memory[0], len(self._addresses))
            super().after(status)
