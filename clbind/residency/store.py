"""The store that keeps arrays within three budgets."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import permutations
from math import prod
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from ..arrays.array import described
from ..arrays.dtypes import DType, HostArray
from ..arrays.layouts import Shape
from ..events.callbacks import INTERRUPT
from ..objects import staging
from ..objects.queue import Queue
from ..runtime import host
from ..runtime.errors import wrong_type
from ..runtime.handles import live
from ..runtime.numbers import unsigned
from .backing import Borrowed, HostTier, Paged
from .device_tier import Contents, DeviceTier
from .passes import Role, Segments
from .segmented import SegmentedArray
from .stats import Stats, Usage


def _budget(given: int | None, default: int, name: str) -> Usage:
    return Usage(default if given is None else unsigned(given, name))


class Residency:
    """Holds arrays that outgrow the device, and moves their segments between it, the host and files.

    Sizes are bytes. By default it takes half of a GPU's memory or a quarter of a CPU device's, a quarter
    of the host's, and 80% of the free space in `directory`, which is the temporary folder unless given.
    """

    def __init__(
        self, queue: Queue, compute_resident_size: int | None = None, host_resident_size: int | None = None,
        file_resident_size: int | None = None, directory: str | os.PathLike[str] | None = None,
    ) -> None:  # fmt: skip
        self.queue, device = queue, live(queue, Queue, "the queue", "Residency").device
        folder = os.path.abspath(tempfile.gettempdir() if directory is None else directory)
        memory = device.global_mem_size
        host_memory = (
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 8 << 30
        )
        self._stats = stats = Stats(
            _budget(
                compute_resident_size,
                memory // (4 if device.host_unified_memory else 2),
                "compute_resident_size",
            ),
            _budget(host_resident_size, host_memory // 4, "host_resident_size"),
            _budget(file_resident_size, shutil.disk_usage(folder).free * 4 // 5, "file_resident_size"),
        )
        transfers, chunks = queue.context.queue(device), staging.COPIERS * staging.CHUNK_SIZE
        transfers._lane.stages &= 4 * chunks <= stats.host.budget
        stats.host._add(chunks * transfers._lane.stages)
        self._host, self._device = HostTier(stats, folder), DeviceTier(queue, transfers, stats)
        self._lock = threading.RLock()
        self._contents: set[Contents] = set()
        self._dropped: list[Contents] = []  # noted by finalisers, and freed at the next use
        self._looping = self._closed = False

    @contextmanager
    def _opened(self) -> Iterator[DeviceTier]:
        # A callback that used the store in the middle of a move would find it half changed.
        with INTERRUPT.scope_block(), self._lock:
            if self._closed:
                raise ValueError("the store has been closed")
            while self._dropped:
                self._free(self._dropped.pop())
            yield self._device

    def _free(self, contents: Contents) -> None:
        for slot in list(contents.slots):
            self._device.discard(slot)
        contents.backing.free()
        self._contents.discard(contents)

    @property
    def stats(self) -> Stats:
        """A snapshot of each tier's usage and of the bytes moved."""
        if self._closed:
            return deepcopy(self._stats)
        with self._opened():
            return deepcopy(self._stats)

    def _add(self, shape: Shape, dtype: DType, backing: Borrowed | Paged) -> SegmentedArray:
        if not shape:
            raise ValueError("a segmented array needs at least one axis")
        array = SegmentedArray(self, shape, dtype, Contents(backing))
        tiers = {"compute": self._stats.compute} | (
            {"host": self._stats.host} if isinstance(backing, Paged) else {}
        )
        for name, usage in tiers.items():
            if array._row_size > usage.budget:
                raise ValueError(
                    f"one row has {array._row_size} bytes, but {name}_resident_size is {usage.budget}"
                )
        with self._opened():
            self._contents.add(array._contents)
            weakref.finalize(array, self._dropped.append, array._contents)
        return array

    def array(self, shape: Any, dtype: npt.DTypeLike) -> SegmentedArray:
        """A new array of zeros, which takes room only as it is written."""
        lengths, kind = described(shape, dtype)
        return self._add(lengths, kind, Paged(self._host, prod(lengths) * kind.itemsize))

    def from_numpy(self, array: HostArray) -> SegmentedArray:
        """An array backed by a contiguous array or memmap, with no copy and outside the budgets."""
        if not isinstance(array, np.ndarray):
            raise wrong_type("the array", "a NumPy array or memmap", array)
        host.in_place(array, "a backing array")
        return self._add(*described(array.shape, array.dtype), Borrowed(array))

    def segments(
        self, read: Sequence[SegmentedArray] = (), write: Sequence[SegmentedArray] = (),
        overwrite: Sequence[SegmentedArray] = (), halo: int = 0,
        progress: Callable[[int], object] | None = None,
    ) -> Segments:  # fmt: skip
        """Step through arrays of one length, with a `Segment` of each in the order read, write, overwrite.

        Read segments get `halo` more rows on each side. `write` keeps what a kernel leaves untouched.
        `overwrite` skips the upload, and discards an interrupted step. `progress(rows)` follows each step.
        """
        halo = unsigned(halo, "the halo")
        if any(isinstance(each, SegmentedArray) for each in (read, write, overwrite)):
            raise TypeError("read, write and overwrite are lists of arrays, as in read=[array]")
        arrays = list(dict.fromkeys([*read, *write, *overwrite]))
        for array in arrays:
            if not isinstance(array, SegmentedArray):
                raise wrong_type("each array", "a SegmentedArray", array)
            if array._store is not self:
                raise ValueError(f"{array!r} belongs to another store")
        if len({len(array) for array in arrays}) != 1:
            raise ValueError(f"segments needs arrays with the same number of rows, not {arrays}")
        roles = [Role(a, halo * (a in read), a in write or a in overwrite, a in overwrite) for a in arrays]
        with self._opened():
            for role in roles:
                _check_role(role, role.array in read or role.array in write)
            for role, other in permutations(roles, 2):
                ours, theirs = role.array._contents.backing, other.array._contents.backing
                borrowed = isinstance(ours, Borrowed) and isinstance(theirs, Borrowed)
                if role.writes and borrowed and np.may_share_memory(ours.bytes, theirs.bytes):  # type: ignore[union-attr]
                    raise ValueError(
                        f"{role.array!r} is written, and shares its memory with another of the arrays"
                    )
        return Segments(self, roles, progress)

    def close(self) -> None:
        """Free the memory and delete the files. The callers' own arrays have all their writes."""
        with self._lock:
            if self._closed:
                return
            self._closed, tier = True, self._device
            for slot in tier.slots:
                if slot.owner and isinstance(slot.owner.backing, Borrowed):
                    tier.write_back(slot)
            for contents in list(self._contents):
                self._free(contents)
            self._stats.compute.resident = self._stats.host.resident = 0
            tier.slots.clear()
            tier.spare.clear()

    def __del__(self) -> None:
        for contents in getattr(self, "_contents", ()):  # Their cycles would keep memory and files longer.
            contents.backing.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<clbind.Residency{', closed' * self._closed}, {self._stats}>"


def _check_role(role: Role, is_read: bool) -> None:
    if role.writes:
        role.array._check_writable()
    if role.overwrites and is_read:
        raise ValueError(f"{role.array!r} is listed under overwrite, so it cannot be under read or write too")
    if role.writes and role.halo:
        raise ValueError(
            f"{role.array!r} cannot be updated in place with a halo, which would read changed rows"
        )
