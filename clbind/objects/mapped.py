"""Regions of buffers and images that are mapped into host memory."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias, cast, overload

from ..events import leases, waits, watcher
from ..events.state import lock
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import OpenCLError, error
from ..runtime.handles import Object
from ..runtime.native import Pointer, ffi, lib
from ..runtime.numbers import integer, unsigned
from ..runtime.regions import Box, Rectangle
from .commands import QueueState, Waits, clear_to_block, finish, submit
from .event import Event
from .image import Image, Image1DArray
from .memory import Memory

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

# The valid map flags, and the `MEM_` flags that forbid each.
_FORBIDDEN_BY = {
    c.MAP_READ: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_WRITE_ONLY,
    c.MAP_WRITE: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_READ_ONLY,
    c.MAP_WRITE_INVALIDATE_REGION: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_READ_ONLY,
    c.MAP_READ | c.MAP_WRITE: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_WRITE_ONLY | c.MEM_HOST_READ_ONLY,
}
_VALID_FLAGS = tuple(_FORBIDDEN_BY)
_EVENT, _ADDRESS = ffi.typeof("cl_event *"), ffi.typeof("char *")

# Bytes that no command may use, since they are mapped for writing: the root object's handle, the bytes of
# the mapped object, and where that object starts in the root.
Claim: TypeAlias = tuple[int, Rectangle, int]


class Mapped:
    """A mapped region. It is unmapped by `unmap`, by `with`, or when it and all its views are gone."""

    _is_finalizing = staticmethod(sys.is_finalizing)
    _address = 0  # while it is mapped
    _element_size = 1
    _pitches = 0, 0
    _lengths: tuple[int, ...]
    _layout: Rectangle
    _event: Event

    def _map(
        self, lane: QueueState, memory: Memory, handle: int, function: Any, blocking: bool, flags: int,
        place: tuple[Any, ...], used: Rectangle, wait: Waits,
    ) -> None:  # fmt: skip
        routine = function.__name__
        if flags not in _VALID_FLAGS:
            cause = f"the flags {flags!r} are not MAP_READ, MAP_WRITE, both, or MAP_WRITE_INVALIDATE_REGION"
            raise error(routine, c.INVALID_VALUE, cause)
        if memory.flags & _FORBIDDEN_BY[flags := int(flags)]:
            cause = f"the MEM_HOST_ flags in {memory.flags:#x} forbid mapping with the flags {flags}"
            raise error(routine, c.INVALID_OPERATION, cause)
        in_driver = clear_to_block(lane, used.size, wait) if blocking else False
        if blocking and lane.quirks.allocates_lazily and lane.in_order and not (in_driver or lane.gated):
            finish(lane)  # An object's first use would wait for running kernels, deaf to Ctrl-C.
        address, event = 0, ffi.new(_EVENT)

        def enqueue(*arguments: object) -> int:
            nonlocal address
            address = function(*arguments[:-1], event)
            return address if address < 0 else int(event[0])

        enqueue.__name__ = routine
        self._lane, self._memory, self._writable, self._views = lane, handle, flags != c.MAP_READ, 0
        self._event = submit(lane, enqueue, (handle, in_driver, flags, *place), wait, True, used.size)  # type: ignore[assignment]
        self._address = address
        if self._writable:
            lane.scope.claims[id(self)] = memory._root, used, memory._origin
        if lane.stages and memory.flags & c.MEM_ALLOC_HOST_PTR:
            lane.scope.pinned[id(self)] = range(address, address + used.size)
        if blocking and (status := waits.settle(self._event, self._event._handle)):
            raise waits.failure(status, routine)

    @property
    def mapped(self) -> bool:
        """Whether it has not been unmapped yet."""
        return bool(self._address)

    @property
    def event(self) -> Event:
        """The event of the map command, and later of the unmap command."""
        return self._event

    @property
    def ptr(self) -> int:
        """The address of the region, or 0 once it is unmapped."""
        return self._address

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
        self._event.wait(timeout)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._event.__await__()
        return self

    def _view_closed(self, pointer: Pointer) -> None:
        self._views -= 1

    @property
    def data(self) -> memoryview:
        """A view of the bytes. The region cannot be unmapped while it, or a view of it, lives."""
        if self._address and self._event._final:
            self._event.wait()
        with lock:
            if not self._address:
                raise error("Mapped", c.INVALID_OPERATION, "the region has been unmapped")
            pointer = ffi.gc(ffi.cast(_ADDRESS, self._address), self._view_closed)
            self._views += 1
        view = memoryview(ffi.buffer(pointer, self._layout.stop))
        return view if self._writable else view.toreadonly()

    def array(self, dtype: npt.DTypeLike = "uint8") -> np.ndarray[Any, Any]:
        """The bytes as a flat NumPy array, which is a view as `data` is."""
        import numpy as np

        return np.frombuffer(self.data, dtype)

    def __len__(self) -> int:
        return self._layout.stop if self._address else 0

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> bytes: ...
    def __getitem__(self, index: int | slice) -> int | bytes:
        with self.data as view:
            return view[index].tobytes() if isinstance(index, slice) else view[index]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        if not self._writable:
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

    def unmap(self, *wait: Event | None, event: bool = True) -> Event | None:
        """Enqueue the unmap command on the queue that mapped it. A live view raises `BufferError`."""
        return self._unmap(self._lane, wait, event)

    def _unmap(self, lane: QueueState, wait: Waits, event: bool) -> Event | None:
        if self._views and leases.busy:
            leases.sweep()  # A finished transfer may hold the last view.
        with lock:
            if self._views:
                raise BufferError(
                    f"cannot unmap while {self._views} views of the region are alive; delete them"
                )
            if not (address := self._address):
                raise error("clEnqueueUnmapMemObject", c.INVALID_VALUE, "the region has been unmapped")
            self._address = 0
        try:
            if self._event._final >= 0:  # A map that failed left nothing to undo.
                if self._event._final and isinstance(self._event._handle, int):
                    wait = *wait, self._event
                arguments = self._memory, ffi.cast(_ADDRESS, address)
                self._event = submit(lane, lib.clEnqueueUnmapMemObject, arguments, wait, True)  # type: ignore[assignment]
        except (OpenCLError, TypeError):
            self._address = address
            raise
        self._disclaim()
        self._memory = 0
        return self._event if event else None

    def _disclaim(self) -> None:
        scope, key = self._lane.scope, id(self)
        scope.claims.pop(key, None)
        scope.pinned.pop(key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        # A traceback holds its frames' views, and its exception matters more.
        if self._address and not (kind and self._views):
            self.unmap()

    def __del__(self) -> None:
        if self._address and not self._is_finalizing():
            self._views = 0  # Any that is left is garbage in the same cycle.
            self._disclaim()
            with lock, suppress(OpenCLError):
                for handle, event in self._lane.obstacles.items():  # Enqueueing would wait for this.
                    watcher.watch(event, handle, c.COMPLETE, lambda _: self.__del__())
                    return
                self.unmap()

    def __reduce__(self) -> NoReturn:
        Object.__reduce__(cast(Object, self))

    def __repr__(self) -> str:
        state = ("writable" if self._writable else "read-only") if self._address else "unmapped"
        return f"<clbind.{type(self).__name__} of {self.size} bytes, {state}>"


class MappedBuffer(Mapped):
    """A mapped range of a buffer."""


class MappedImage(Mapped):
    """A mapped region of an image."""

    @property
    def element_size(self) -> int:
        """The bytes of a pixel."""
        return self._element_size


def map_buffer(
    lane: QueueState, buffer: Memory, handle: int, blocking: bool, flags: int, start: int, size: int,
    wait: Waits,
) -> MappedBuffer:  # fmt: skip
    """Map a checked range."""
    mapped, lengths, routine = MappedBuffer(), (size, 1, 1), "clEnqueueMapBuffer"
    if not size:
        raise error(routine, c.INVALID_VALUE, f"there are no bytes to map at offset {start} of {buffer!r}")
    mapped._lengths, mapped._layout = lengths, Rectangle((0, 0, 0), lengths, 0, 0, "", routine)
    used = Rectangle((start, 0, 0), lengths, 0, 0, "", routine) if start else mapped._layout
    mapped._map(lane, buffer, handle, lib.clEnqueueMapBuffer, blocking, flags, (start, size), used, wait)
    return mapped


def map_image(
    lane: QueueState, image: Image, handle: int, blocking: bool, flags: int, box: Box, wait: Waits
) -> MappedImage:
    """Map a checked region."""
    mapped, pitches = MappedImage(), ffi.new("size_t[2]")
    place = *box, pitches, pitches + 1
    mapped._map(lane, image, handle, lib.clEnqueueMapImage, blocking, flags, place, image._packed(box), wait)
    layered = len(image._axes) == 3 or isinstance(image, Image1DArray)
    mapped._lengths, mapped._element_size = box[3:], image.element_size
    mapped._pitches = pitches[0], pitches[1] * layered
    mapped._layout = image._layout(mapped._lengths, image.element_size, *mapped._pitches, "clEnqueueMapImage")
    return mapped
