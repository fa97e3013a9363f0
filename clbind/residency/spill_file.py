"""The one file that holds all of a store's spilled pages."""

from __future__ import annotations

import os
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..arrays.dtypes import HostArray

_ON_DISK = "/var/tmp"


def lies_in_memory(folder: str) -> bool:
    """Whether Linux keeps a folder's files in memory."""
    if sys.platform != "linux":
        return False
    with suppress(OSError):
        device = os.stat(folder).st_dev
        for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
            if line.split()[2] == b"%d:%d" % (os.major(device), os.minor(device)):
                return line.partition(b" - ")[2].startswith((b"tmpfs ", b"ramfs "))
    return False


def default_folder() -> str:
    """The temporary folder, unless spilling there would free no memory and another can be had."""
    usual = tempfile.gettempdir()
    if usual == "/tmp" and lies_in_memory(usual) and os.access(_ON_DISK, os.W_OK):
        return usual if lies_in_memory(_ON_DISK) else _ON_DISK
    return usual


class SpillFile:
    """Hands out room as lists of extents. Every gap gets filled before the file grows."""

    def __init__(self, directory: str) -> None:
        self._directory, self._process = directory, os.getpid()
        self._file: IO[bytes] | None = None
        self._gaps: list[range] = []  # in order, and touching neither each other nor the end
        self._end = 0

    def allocate(self, size: int) -> list[range]:
        extents = []
        while size and self._gaps:
            gap = self._gaps[0]
            extents.append(gap[:size])
            self._gaps[:1] = [gap[size:]] if len(gap) > size else []
            size -= len(extents[-1])
        if size:
            extents.append(range(self._end, self._end + size))
            self._end += size
        return extents

    def release(self, extents: list[range]) -> None:
        gaps = self._gaps
        for extent in extents:
            start, stop = extent.start, extent.stop
            index = bisect_left(gaps, start, key=lambda gap: gap.start)
            if index < len(gaps) and gaps[index].start == stop:
                stop = gaps.pop(index).stop
            if index and gaps[index - 1].stop == start:
                start = gaps.pop(index := index - 1).start
            gaps.insert(index, range(start, stop))
        if gaps and gaps[-1].stop == self._end:
            self._end = gaps.pop().start
            if self._file and self._process == os.getpid():  # After a fork, the data is the parent's.
                self._file.truncate(self._end)

    def write(self, extents: list[range], offset: int, data: HostArray) -> None:
        """Store bytes at an offset within the extents. Through a memmap, a full disk would be a crash."""
        if self._process != os.getpid():
            raise RuntimeError("a forked process cannot write to its parent's store; make one of its own")
        try:
            # It has no name, so it is private and goes with the process, however that ends.
            self._file = self._file or tempfile.TemporaryFile(dir=self._directory, buffering=0)  # noqa: SIM115
            for position, rest in _runs(extents, offset, data):
                self._file.seek(position)
                while rest:
                    rest = rest[self._file.write(rest) :]
        except OSError as failure:
            where = f"cannot spill {len(data)} bytes to {self._directory}"
            raise OSError(failure.errno, f"{where}: {failure.strerror}") from None

    def read(self, extents: list[range], offset: int, into: HostArray) -> None:
        for position, rest in _runs(extents, offset, into):
            while rest:
                if not (count := self._read_some(position, rest)):
                    raise OSError(f"the spill file in {self._directory} has been cut short")
                position, rest = position + count, rest[count:]

    def _read_some(self, position: int, into: memoryview) -> int:
        assert self._file
        if hasattr(os, "preadv"):  # It leaves the file's position alone, which a forked process shares.
            return os.preadv(self._file.fileno(), [into], position)
        self._file.seek(position)
        return self._file.readinto(into)  # type: ignore[attr-defined, no-any-return]

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def _runs(extents: list[range], offset: int, memory: HostArray) -> Iterator[tuple[int, memoryview]]:
    """Each position in the file, with the part of the memory that belongs there."""
    rest = memory.data
    for extent in extents:
        if run := extent[offset : offset + len(rest)]:
            yield run.start, rest[: len(run)]
        offset, rest = max(offset - len(extent), 0), rest[len(run) :]
