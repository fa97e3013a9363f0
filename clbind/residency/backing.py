"""Where bytes live while they are off the device: pages in host memory and in a file, or a caller's array."""

from __future__ import annotations

import errno
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..arrays.dtypes import HostArray
from .spill_file import SpillFile
from .stats import Stats

_LARGEST_PAGE = 64 << 20


class Borrowed:
    """A caller's array, as bytes. If it is `frozen`, the caller has promised that it never changes."""

    def __init__(self, array: HostArray, frozen: bool) -> None:
        self.frozen = frozen
        self.bytes = np.asarray(array).reshape(-1).view(np.uint8)

    def pieces(
        self, span: range, *, writing: bool = False, keep: bool = True
    ) -> Iterator[tuple[range, HostArray]]:
        yield span, self.bytes[span.start : span.stop]

    def free(self) -> None:
        self.bytes = np.empty(0, np.uint8)


@dataclass(eq=False)
class _Page:
    size: int
    data: HostArray | None = None  # while it is in host memory
    extents: list[range] = field(default_factory=list)  # in the file, once it has a place there
    dirty: bool = False  # whether `data` is newer than the file


class HostTier:
    """The pages that are in host memory, least recently used first."""

    def __init__(self, stats: Stats, directory: str) -> None:
        self.stats, self.file = stats, SpillFile(directory)
        self.pages: OrderedDict[_Page, None] = OrderedDict()
        self.page_size = min(max((stats.host.budget - stats.host.resident) // 8, 1), _LARGEST_PAGE)

    def memory_for(self, size: int) -> HostArray:
        """Memory for a page, for which others may have to spill. Room for one more stays, for `pieces`."""
        memory = None
        while self.pages and not self.stats.host._fits(size + self.page_size):
            memory = self._evict()
        self.stats.host._add(size)
        return memory if memory is not None and len(memory) == size else np.empty(size, np.uint8)

    def _evict(self) -> HostArray | None:
        files = self.stats.file
        page = next((each for each in self.pages if each.extents or files._fits(each.size)), None)
        if page is None:
            budgets = f"host_resident_size={self.stats.host.budget} and file_resident_size={files.budget}"
            raise OSError(errno.ENOSPC, f"the data does not fit in {budgets}")
        if page.dirty:
            self._spill(page)
        return self.drop(page)

    def _spill(self, page: _Page) -> None:
        assert page.data is not None
        extents = page.extents or self.file.allocate(page.size)
        try:
            self.file.write(extents, 0, page.data)
        except BaseException:
            if not page.extents:
                self.file.release(extents)
            raise
        if not page.extents:
            self.stats.file._add(page.size)
        page.extents, page.dirty = extents, False
        self.stats.spilled += page.size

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

    def _bring(self, page: _Page, *, overwritten: bool) -> HostArray | None:
        """Move a page into host memory. One that is stored stays in the file when all is full."""
        try:
            memory = self.tier.memory_for(page.size)
        except OSError:
            if page.extents:
                return None
            raise
        if not page.extents:
            memory[: 0 if overwritten else None] = 0
        elif not overwritten:
            try:
                self.tier.file.read(page.extents, 0, memory)
            except OSError:
                self.tier.stats.host._add(-page.size)
                raise
            self.tier.stats.loaded += page.size
        page.data, self.tier.pages[page] = memory, None
        return memory

    def pieces(
        self, span: range, *, writing: bool = False, keep: bool = True
    ) -> Iterator[tuple[range, HostArray | None]]:
        """Each part of a span with its memory, or with `None` for zeros. Use a part before taking the next.

        A caller that is `writing` must fill each part. Unless `keep` is false, a page that is in the file
        comes back into host memory.
        """
        step = self.tier.page_size
        for first in range(span.start - span.start % step, span.stop, step):
            part = range(max(first, span.start), min(first + step, span.stop))
            if first not in self.pages and not writing:
                yield part, None
                continue
            page = self.pages.get(first) or _Page(min(step, self.size - first))
            if (memory := page.data) is not None:
                self.tier.pages.move_to_end(page)
            elif keep:
                memory = self._bring(page, overwritten=writing and len(part) == page.size)
            self.pages[first] = page
            if memory is not None:
                page.dirty = page.dirty or writing
                yield part, memory[part.start - first : part.stop - first]
                continue
            memory = np.empty(len(part), np.uint8)
            if not writing:
                self.tier.file.read(page.extents, part.start - first, memory)
            yield part, memory
            if writing:
                self.tier.file.write(page.extents, part.start - first, memory)

    def free(self) -> None:
        """Give up the memory and the room in the file."""
        while self.pages:
            _, page = self.pages.popitem()
            if page.data is not None:
                self.tier.drop(page)
            if page.extents:
                self.tier.stats.file._add(-page.size)
                self.tier.file.release(page.extents)
