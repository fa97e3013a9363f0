"""Where bytes live while they are off the device: pages in host memory and in files, or a caller's array."""

from __future__ import annotations

import errno
import os
import tempfile
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from ..arrays.dtypes import HostArray
from .stats import Stats

_LARGEST_PAGE = 64 << 20


class Borrowed:
    """A caller's array, as bytes."""

    def __init__(self, array: HostArray) -> None:
        self.bytes = np.asarray(array).reshape(-1).view(np.uint8)

    def pieces(
        self, span: range, *, writing: bool = False, keep: bool = True
    ) -> Iterator[tuple[range, HostArray]]:
        yield span, self.bytes[span.start : span.stop]

    def free(self) -> None:
        del self.bytes


@dataclass(eq=False)
class _Page:
    owner: Paged
    size: int
    data: HostArray | None = None  # while it is in host memory
    position: int | None = None  # in the owner's file, once it has a place there
    dirty: bool = False  # whether `data` is newer than the file


class HostTier:
    """The pages that are in host memory, least recently used first."""

    def __init__(self, stats: Stats, directory: str) -> None:
        self.stats, self.directory = stats, directory
        self.pages: OrderedDict[_Page, None] = OrderedDict()
        self.page_size = min(max((stats.host.budget - stats.host.resident) // 8, 1), _LARGEST_PAGE)

    def memory_for(self, size: int) -> HostArray:
        """Memory for a page, for which others may have to spill. Room for one more stays, for `window`."""
        memory = None
        while self.pages and not self.stats.host._fits(size + self.page_size):
            memory = self._evict()
        self.stats.host._add(size)
        return memory if memory is not None and len(memory) == size else np.empty(size, np.uint8)

    def _evict(self) -> HostArray | None:
        files = self.stats.file
        page = next(
            (each for each in self.pages if each.position is not None or files._fits(each.size)), None
        )
        if page is None:
            budgets = f"host_resident_size={self.stats.host.budget} and file_resident_size={files.budget}"
            raise OSError(errno.ENOSPC, f"the data does not fit in {budgets}")
        if page.dirty:
            page.owner.spill(page)
        return self.drop(page)

    def drop(self, page: _Page) -> HostArray | None:
        """Take a page out of host memory, and return that memory."""
        del self.pages[page]
        self.stats.host._add(-page.size)
        memory, page.data = page.data, None
        return memory


class Paged:
    """One array's bytes, in pages. A page that has never been written is zero and takes no room."""

    def __init__(self, tier: HostTier, size: int) -> None:
        self.tier, self.size = tier, size
        self.pages: dict[int, _Page] = {}  # by their first byte
        self.file: IO[bytes] | None = None
        self.file_size = 0

    def spill(self, page: _Page) -> None:
        """Write a page to the file. Writing through a memmap would make a full disk a crash."""
        position, stats = self.file_size if page.position is None else page.position, self.tier.stats
        try:
            # It has no name, so it is private and goes with the process, however that ends.
            self.file = self.file or tempfile.TemporaryFile(dir=self.tier.directory, buffering=0)  # noqa: SIM115
            self.file.seek(position)
            rest = memoryview(page.data)  # type: ignore[arg-type]
            while rest:
                rest = rest[self.file.write(rest) :]
        except OSError as failure:
            where = f"cannot spill {page.size} bytes to {os.fspath(self.tier.directory)}"
            raise OSError(failure.errno, f"{where}: {failure.strerror}") from None
        if page.position is None:
            self.file_size += page.size
            stats.file._add(page.size)
        page.position, page.dirty = position, False
        stats.spilled += page.size

    def _window(self, page: _Page) -> HostArray:
        assert self.file and page.position is not None
        return np.memmap(self.file, np.uint8, "r+", page.position, (page.size,))

    def _bring(self, page: _Page, *, overwritten: bool) -> HostArray:
        try:
            memory = self.tier.memory_for(page.size)
        except OSError:
            if page.position is None:
                raise
            return self._window(page)  # What is stored stays within reach when all is full.
        if page.position is None:
            memory[: 0 if overwritten else None] = 0
        elif not overwritten:
            memory[:] = self._window(page)
            self.tier.stats.loaded += page.size
        page.data, self.tier.pages[page] = memory, None
        return memory

    def pieces(
        self, span: range, *, writing: bool = False, keep: bool = True
    ) -> Iterator[tuple[range, HostArray | None]]:
        """Each part of a span with its memory, or with `None` for zeros. Use a part before taking the next.

        Unless `keep` is false, a page that is in a file comes back into host memory.
        """
        step = self.tier.page_size
        for first in range(span.start - span.start % step, span.stop, step):
            part = range(max(first, span.start), min(first + step, span.stop))
            if first not in self.pages and not writing:
                yield part, None
                continue
            page = self.pages.get(first) or _Page(self, min(step, self.size - first))
            if (memory := page.data) is not None:
                self.tier.pages.move_to_end(page)
            elif keep:
                memory = self._bring(page, overwritten=writing and len(part) == page.size)
            else:
                memory = self._window(page)
            self.pages[first] = page
            page.dirty = page.dirty or (writing and page.data is not None)
            yield part, memory[part.start - first : part.stop - first]

    def free(self) -> None:
        """Give up the memory and the file."""
        for page in self.pages.values():
            if page.data is not None:
                self.tier.drop(page)
        self.pages.clear()
        self.tier.stats.file._add(-self.file_size)
        if self.file:
            self.file.close()
