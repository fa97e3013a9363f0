"""Regions of buffers and images that are mapped into host memory."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

from .._core.image import IMAGE1D_ARRAY, ImageState
from .._core.mapping import Mapping
from .._core.memory import BufferState
from .._native import constants as c
from .._native import host
from .._native.errors import error
from .._native.extension import ffi, lib
from .._native.numbers import integer, unsigned
from .._native.regions import Box, Rectangle
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from .base import not_portable, wrap
from .buffer_commands import Enqueued
from .event import Event

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt


class Mapped:
    """A mapped region. It is unmapped by `unmap`, by `with`, or when it and all its views are gone."""

    _mapping: Mapping
    _element_size = 1
    _lengths: tuple[int, ...]
    _layout: Rectangle
    _pitches = 0, 0
    _event: Event | None = None

    @property
    def mapped(self) -> bool:
        """Whether it has not been unmapped yet."""
        return self._mapping.is_open

    @property
    def event(self) -> Event:
        """The event of the map command, and later of the unmap command."""
        if not (event := self._event) or event._state is not self._mapping.event:
            event = self._event = wrap(self._mapping.event)
        return event

    @property
    def ptr(self) -> int:
        """The address of the region, or 0 once it is unmapped."""
        return self._mapping.address

    @property
    def size(self) -> int:
        """The bytes from the first of the region to its last."""
        return self._layout.stop

    @property
    def width(self) -> int:
        """The width in pixels, or a buffer region's bytes."""
        return self._lengths[0]

    @property
    def height(self) -> int:
        """The number of rows, or of a 1D array's layers."""
        return self._lengths[1]

    @property
    def depth(self) -> int:
        """The number of slices, or of a 2D array's layers."""
        return self._lengths[2]

    @property
    def row_pitch(self) -> int:
        """The bytes from a row of an image to the next, and 0 for a buffer."""
        return self._pitches[0]

    @property
    def slice_pitch(self) -> int:
        """The bytes from a slice or layer to the next, and 0 where there is none."""
        return self._pitches[1]

    def wait(self, timeout: float | None = None) -> None:
        """Block until `event` is complete."""
        self.event.wait(timeout)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self.event.__await__()
        return self

    @property
    def data(self) -> memoryview:
        """A view of the bytes. The region cannot be unmapped while it, or a view of it, lives."""
        view = self._mapping.new_view(self._layout.stop)
        return view if self._mapping.writable else view.toreadonly()

    def array(self, dtype: npt.DTypeLike = "uint8") -> np.ndarray[Any, Any]:
        """The bytes as a flat NumPy array, which is a view as `data` is."""
        import numpy as np

        return np.frombuffer(self.data, dtype)

    def __len__(self) -> int:
        return self._layout.stop if self.mapped else 0

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> bytes: ...
    def __getitem__(self, index: int | slice) -> int | bytes:
        with self.data as view:
            return view[index].tobytes() if isinstance(index, slice) else view[index]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        if not self._mapping.writable:
            raise error("Mapped", c.INVALID_OPERATION, "the region is mapped with MAP_READ alone")
        with self.data as view:
            view[index] = ffi.buffer(host.readable(value)) if isinstance(index, slice) else value

    def get(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes. As in Perl's `substr`, negative numbers count from the end."""
        start, length = integer(offset, "the offset"), integer(length, "the length")
        if not -self.size <= start <= self.size:
            raise IndexError(f"offset {start} lies outside the {self.size} mapped bytes")
        start += self.size * (start < 0)
        return self[start : length if length < 0 else start + length]

    def set(self, offset: int, data: host.Data) -> None:
        """Replace the bytes from `offset` on with `data`."""
        start, content = unsigned(offset, "the offset"), ffi.buffer(host.readable(data))
        if start + len(content) > self.size:
            raise IndexError(f"{len(content)} bytes at offset {start} run past the {self.size} mapped bytes")
        self[start : start + len(content)] = content

    def _row(self, size: int | None, x: int, y: int, z: int) -> slice:
        x, y, z, (row, height, depth) = (
            unsigned(x, "x"),
            unsigned(y, "y"),
            unsigned(z, "z"),
            self._layout.lengths,
        )
        skipped = x * self._element_size
        size = max(row - skipped, 0) if size is None else size
        if skipped + size > row or y >= height or z >= depth:
            raise IndexError(
                f"{size} bytes at pixel {x, y, z} are not in one row of the region {self._lengths}"
            )
        start = skipped + y * self._layout.row_pitch + z * self._layout.slice_pitch
        return slice(start, start + size)

    def get_row(self, count: int | None, x: int = 0, y: int = 0, z: int = 0) -> bytes:
        """`count` pixels of one row, or with `None` the rest of the row."""
        size = None if count is None else unsigned(count, "the count") * self._element_size
        return self[self._row(size, x, y, z)]

    def set_row(self, data: host.Data, x: int = 0, y: int = 0, z: int = 0) -> None:
        """Replace pixels within one row."""
        content = ffi.buffer(host.readable(data))
        self[self._row(len(content), x, y, z)] = content

    def unmap(self, *wait: Event | None, event: bool = True) -> Enqueued:
        """Enqueue the unmap command on the queue that mapped it. A live view raises `BufferError`."""
        return self._unmap(self._mapping.queue, wait, event)

    def _unmap(self, queue: QueueState, wait: Sequence[Event | None], event: bool) -> Enqueued:
        self._mapping.unmap(queue, queue.wait_list(wait, "clEnqueueUnmapMemObject"))
        return self.event if event else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        # A traceback holds its frames' views, and its exception matters more.
        if self.mapped and not (kind and self._mapping.count_views()):
            self.unmap()

    def __reduce__(self) -> NoReturn:
        raise not_portable(self)

    def __repr__(self) -> str:
        state = ("writable" if self._mapping.writable else "read-only") if self.mapped else "unmapped"
        return f"<clbind.{type(self).__name__} of {self.size} bytes, {state}>"


class MappedBuffer(Mapped):
    """A mapped range of a buffer."""

    def __init__(
        self, queue: QueueState, buffer: BufferState, blocking: bool, flags: int, start: int, size: int,
        wait: list[EventState],
    ) -> None:  # fmt: skip
        function, self._lengths = lib.clEnqueueMapBuffer, (size, 1, 1)
        if not size:
            cause = f"there are no bytes to map at offset {start} of {buffer!r}"
            raise error(function.__name__, c.INVALID_VALUE, cause)
        self._layout, part = Rectangle((0, 0, 0), (size, 1, 1), 0, 0, "", ""), range(start, start + size)
        self._mapping = Mapping(queue, buffer, function, blocking, flags, (start, size), part, wait)


class MappedImage(Mapped):
    """A mapped region of an image."""

    def __init__(
        self,
        queue: QueueState,
        image: ImageState,
        blocking: bool,
        flags: int,
        box: Box,
        wait: list[EventState],
    ) -> None:
        self._lengths, self._element_size, self._type = box[3:], image.element_size, image.kind
        self._answers = answers = ffi.new("size_t[2]")
        place = *box, answers, answers + 1
        self._mapping = Mapping(queue, image, lib.clEnqueueMapImage, blocking, flags, place, box, wait)

    @cached_property
    def _pitches(self) -> tuple[int, int]:  # type: ignore[override]
        self._mapping.reach_driver()
        layered = len(self._type.axes) == 3 or self._type is IMAGE1D_ARRAY
        return self._answers[0], self._answers[1] * layered

    @cached_property
    def _layout(self) -> Rectangle:  # type: ignore[override]
        return self._type.layout(self._lengths, self._element_size, *self._pitches, "clEnqueueMapImage")

    @property
    def element_size(self) -> int:
        """The bytes of a pixel."""
        return self._element_size
