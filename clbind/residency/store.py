"""The store that keeps arrays within three budgets."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
import weakref
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import permutations
from math import prod
from typing import Any, Self, TypeVar

import numpy as np
import numpy.typing as npt

from .._api import Queue
from .._lowlevel import Job, QueueState, Worker, host, staging, state_of, unsigned, unwrap, wrong_type
from ..arrays.array import described
from ..arrays.dtypes import DType, HostArray
from ..arrays.layouts import Shape
from .backing import Borrowed, HostTier, Paged
from .device_tier import Contents, DeviceTier
from .overlap import shift_in_file
from .passes import Pass, Role, Segments
from .segmented import SegmentedArray
from .spill_file import default_folder, lies_in_memory
from .stats import Stats, Usage

_T = TypeVar("_T")


def _host_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its size and then the total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _budget(given: int | None, default: int, name: str) -> Usage:
    return Usage(default if given is None else unsigned(given, name))


class Residency:
    """Holds arrays that outgrow the device, and moves their segments between it, the host and files.

    Sizes are bytes. By default it takes half of a GPU's memory or a quarter of a CPU device's, a quarter
    of the host's, and 80% of the free space in `directory`, which is a temporary folder unless given.
    """

    def __init__(
        self, queue: Queue, compute_resident_size: int | None = None, host_resident_size: int | None = None,
        file_resident_size: int | None = None, directory: str | os.PathLike[str] | None = None,
    ) -> None:  # fmt: skip
        unwrap(queue, QueueState, "the queue", "Residency")
        self.queue, device = queue, queue.device
        folder = os.path.abspath(default_folder() if directory is None else directory)
        memory = device.global_mem_size
        host_memory = _host_memory()
        room = shutil.disk_usage(folder).free * 4 // 5
        if lies_in_memory(folder):
            room = min(room, host_memory // 4)
        self._stats = stats = Stats(
            _budget(
                compute_resident_size,
                memory // (4 if device.host_unified_memory else 2),
                "compute_resident_size",
            ),
            _budget(host_resident_size, host_memory // 4, "host_resident_size"),
            _budget(file_resident_size, room, "file_resident_size"),
        )
        transfers, chunks = queue.context.queue(device), staging.COPIERS * staging.CHUNK_SIZE
        if 4 * chunks > stats.host.budget:
            state_of(transfers).forgo_staging()
        stats.host._add(chunks * state_of(transfers).stages)
        self._host, self._device = HostTier(stats, folder), DeviceTier(queue, transfers, stats)
        # All that changes the store runs here, where no other thread and no Ctrl-C finds it half changed.
        self._worker = Worker("clbind-residency")
        weakref.finalize(self, self._worker.stop).atexit = False
        self._contents: set[Contents] = set()
        self._dropped: list[Contents] = []  # noted by finalisers, and freed at the next use
        self._pass: Pass | None = None
        self._closed = False

    def _submit(self, work: Callable[..., _T], *arguments: Any) -> Job[_T]:
        """Have the store's thread call `work(tier, *arguments)`."""
        return self._worker.submit(self._run, work, arguments)

    def _call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        if self._worker.thread.is_current():
            raise RuntimeError("a finaliser used a store in the middle of the store's own work")
        return self._submit(work, *arguments).result()

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the store has been closed")

    def _run(self, work: Callable[..., _T], arguments: tuple[Any, ...]) -> _T:
        self._check_open()
        if self._pass and self._pass.is_abandoned():
            self._pass.close(self._device)
        while self._dropped:
            self._free(self._dropped.pop())
        return work(self._device, *arguments)

    def _free(self, contents: Contents) -> None:
        for slot in list(contents.slots):
            self._device.discard(slot)
        contents.backing.free()
        self._contents.discard(contents)

    @property
    def stats(self) -> Stats:
        """A snapshot of each tier's usage and of the bytes moved."""
        return deepcopy(self._stats) if self._closed else self._call(lambda _: deepcopy(self._stats))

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
        self._call(self._register, array)
        return array

    def _register(self, tier: DeviceTier, array: SegmentedArray) -> None:
        self._contents.add(array._contents)
        weakref.finalize(array, self._dropped.append, array._contents)

    def array(self, shape: Any, dtype: npt.DTypeLike) -> SegmentedArray:
        """A new array of zeros, which takes room only as it is written."""
        lengths, kind = described(shape, dtype)
        return self._add(lengths, kind, Paged(self._host, prod(lengths) * kind.itemsize))

    def from_numpy(self, array: HostArray, *, frozen: bool = False) -> SegmentedArray:
        """An array backed by a contiguous array or memmap, with no copy and outside the budgets.

        Each loop uploads it anew, unless `frozen` promises that it never changes.
        """
        if not isinstance(array, np.ndarray):
            raise wrong_type("the array", "a NumPy array or memmap", array)
        host.in_place(array, "a backing array")
        return self._add(*described(array.shape, array.dtype), Borrowed(array, frozen))

    def segments(
        self, read: Sequence[SegmentedArray] = (), write: Sequence[SegmentedArray] = (),
        overwrite: Sequence[SegmentedArray] = (), halo: int = 0,
        progress: Callable[[int], object] | None = None,
    ) -> Segments:  # fmt: skip
        """Step through arrays of one length, with a `Segment` of each in the order read, write, overwrite.

        Read segments get `halo` more rows on each side. `write` keeps what a kernel leaves untouched.
        `overwrite` skips the upload: a kernel finds zeros, and replaces its whole argument, so an element
        that it skips becomes zero. `progress(rows)` follows each step.
        """
        halo = unsigned(halo, "the halo")
        if any(isinstance(each, SegmentedArray) for each in (read, write, overwrite)):
            raise TypeError("read, write and overwrite are lists of arrays, as in read=[array]")
        read, write, overwrite = list(read), list(write), list(overwrite)
        for array in (listed := [*read, *write, *overwrite]):
            if not isinstance(array, SegmentedArray):
                raise wrong_type("each array", "a SegmentedArray", array)
            if array._store is not self:
                raise ValueError(f"{array!r} belongs to another store")
        arrays = list(dict.fromkeys(listed))
        if len({len(array) for array in arrays}) != 1:
            raise ValueError(f"segments needs arrays with the same number of rows, not {arrays}")
        reads, writes, overwrites = set(read), set(write), set(overwrite)
        roles = [
            Role(a, halo * (a in reads), a in writes or a in overwrites, a in overwrites) for a in arrays
        ]
        self._check_open()
        for role in roles:
            _check_role(role, role.array in reads or role.array in writes)
        for role, other in permutations([each for each in roles if each.array._borrowed is not None], 2):
            if role.writes and _disturbs(role, other):
                raise ValueError(
                    f"{role.array!r} is written, and shares its memory with another of the arrays"
                )
        return Segments(self, roles, progress)

    def close(self) -> None:
        """Free the memory and delete the file. The callers' own arrays have all their writes."""
        self._worker.submit(self._close).result()

    def _close(self) -> None:
        if self._closed:
            return
        self._closed, tier = True, self._device
        try:
            if self._pass:  # Its iterator is still alive.
                self._pass.close(tier)
            for slot in tier.slots:
                if slot.owner and isinstance(slot.owner.backing, Borrowed):
                    tier.write_back(slot)
        finally:
            self._host.file.close()
            for contents in list(self._contents):
                self._free(contents)
            self._stats.compute.resident = self._stats.host.resident = 0
            tier.slots.clear()
            tier.spare.clear()

    def __del__(self) -> None:
        if hasattr(self, "_contents"):  # Their cycles would keep the memory and the file longer.
            self._host.file.close()
            for contents in self._contents:
                contents.backing.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<clbind.Residency{', closed' * self._closed}, {self._stats}>"


def _disturbs(writer: Role, other: Role) -> bool:
    """Whether writes to a caller's array may change what the steps see of another."""
    ours, theirs = writer.array._borrowed, other.array._borrowed
    assert ours is not None and theirs is not None
    if np.may_share_memory(ours, theirs):
        return True
    shift = shift_in_file(ours, theirs)
    row_for_row = shift == 0 and len(ours) == len(theirs) and not (other.halo or other.writes)
    return shift is not None and not row_for_row


def _check_role(role: Role, is_read: bool) -> None:
    if role.writes:
        role.array._check_writable()
    if role.overwrites and is_read:
        raise ValueError(f"{role.array!r} is listed under overwrite, so it cannot be under read or write too")
    if role.writes and role.halo:
        raise ValueError(
            f"{role.array!r} cannot be updated in place with a halo, which would read changed rows"
        )
