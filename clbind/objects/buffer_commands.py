"""The methods of `Queue` that read, write, fill and copy buffers."""

from __future__ import annotations

from typing import Any

from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import error
from ..runtime.native import lib
from ..runtime.numbers import unsigned_each
from ..runtime.regions import Rectangle, empty
from . import staging
from .commands import QueueState, Waits, submit, transfer
from .event import Event
from .memory import Buffer, extent
from .queue_base import QueueBase

LONGEST_FILL = 1 << 30  # One fill of 2 GiB is reported to hang NVIDIA's driver.
_PATTERN_SIZES = 1, 2, 4, 8, 16, 32, 64, 128
_rectangle_numbers = unsigned_each(
    *"xyzxyz", "width", "height", "depth", *("a row pitch", "a slice pitch") * 2
)

# Looking one up in `lib` takes a third as long as calling it.
_read, _read_rectangle = lib.clEnqueueReadBuffer, lib.clEnqueueReadBufferRect
_write, _write_rectangle = lib.clEnqueueWriteBuffer, lib.clEnqueueWriteBufferRect
_copy, _copy_rectangle = lib.clEnqueueCopyBuffer, lib.clEnqueueCopyBufferRect
_fill = lib.clEnqueueFillBuffer


def nothing(lane: QueueState, blocking: bool, wait: Waits, event: bool) -> Event | None:
    """A command on no bytes, which drivers refuse. It still takes its place in the queue."""
    done = submit(lane, lib.clEnqueueMarkerWithWaitList, (), wait, event or bool(blocking))
    if blocking and done:
        done.wait()
    return done if event else None


class BufferCommands(QueueBase):
    def read_buffer(
        self, buffer: Buffer, blocking: bool, offset: int, size: int, data: host.Data,
        *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Read `size` bytes into `data`: a bytearray, which is resized to fit, or any writable buffer."""
        lane = self._lane
        memory, offset, size = extent(lane.scope, buffer, offset, size, "the buffer", "clEnqueueReadBuffer")
        pointer = host.writable(data, size)
        if not size:
            return nothing(lane, blocking, wait, event)
        if lane.stages and blocking and (size >= staging.SMALLEST_LANDING or lane.last is not None):
            return staging.move(lane, _read, buffer, memory, offset, size, pointer, data, wait, event)
        return transfer(lane, _read, memory, blocking, (offset, size), pointer, data, size, wait, event)

    def write_buffer(
        self,
        buffer: Buffer,
        blocking: bool,
        offset: int,
        data: host.Data,
        *wait: Event | None,
        event: bool = True,
    ) -> Event | None:
        """Write all of `data`. Unless the call blocks, leave `data` unchanged until the command ends."""
        lane, pointer = self._lane, host.readable(data)
        memory, offset, size = extent(
            lane.scope, buffer, offset, len(pointer), "the buffer", "clEnqueueWriteBuffer"
        )
        if not size:
            return nothing(lane, blocking, wait, event)
        if lane.stages and blocking and (size >= staging.SMALLEST_TRANSFER or wait or lane.last is not None):
            return staging.move(lane, _write, buffer, memory, offset, size, pointer, data, wait, event)
        return transfer(lane, _write, memory, blocking, (offset, size), pointer, data, size, wait, event)

    def copy_buffer(
        self, src: Buffer, dst: Buffer, src_offset: int, dst_offset: int, size: int,
        *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy `size` bytes. The two ranges must not overlap."""
        lane, routine = self._lane, "clEnqueueCopyBuffer"
        source, read, size = extent(lane.scope, src, src_offset, size, "the source", routine)
        target, written, _ = extent(lane.scope, dst, dst_offset, size, "the destination", routine)
        if not size:
            return nothing(lane, False, wait, event)
        if src._root == dst._root and abs(src._origin + read - dst._origin - written) < size:
            cause = f"{size} bytes at offsets {read} and {written} overlap in one buffer"
            raise error(routine, c.MEM_COPY_OVERLAP, cause)
        arguments = source, target, read, written, size
        return submit(lane, _copy, arguments, wait, event, size)

    def fill_buffer(
        self,
        buffer: Buffer,
        pattern: host.Data,
        offset: int,
        size: int,
        *wait: Event | None,
        event: bool = True,
    ) -> Event | None:
        """Repeat a pattern of 1, 2, 4 ... 128 bytes. `offset` and `size` are multiples of its length."""
        lane = self._lane
        pointer = pattern if type(pattern) is bytes else host.readable(pattern, "the pattern")
        memory, start, size = extent(lane.scope, buffer, offset, size, "the buffer", "clEnqueueFillBuffer")
        if (length := len(pointer)) not in _PATTERN_SIZES or start % length or size % length:
            cause = (
                f"the pattern's {length} bytes must be one of {_PATTERN_SIZES} and divide {start} and {size}"
            )
            raise error("clEnqueueFillBuffer", c.INVALID_VALUE, cause)
        if not size:
            return nothing(lane, False, wait, event)
        while size > LONGEST_FILL:
            arguments = memory, pointer, length, start, LONGEST_FILL
            wait = (submit(lane, _fill, arguments, wait, True, LONGEST_FILL),)
            start, size = start + LONGEST_FILL, size - LONGEST_FILL
        return submit(lane, _fill, (memory, pointer, length, start, size), wait, event, size)

    def _move_rectangle(
        self, function: Any, buffer: Buffer, blocking: bool, numbers: tuple[int, ...], data: host.Data,
        wait: Waits, event: bool,
    ) -> Event | None:  # fmt: skip
        lane, routine = self._lane, function.__name__
        place, rows, on_host = _two_rectangles(numbers, "the buffer", "the data", routine)
        span = rows.stop - rows.start
        memory = extent(lane.scope, buffer, rows.start, span, "the buffer", routine, rows)[0]
        if function is _read_rectangle:
            pointer = host.writable(data, on_host.stop, shrink=False)
        elif len(pointer := host.readable(data)) < on_host.stop:
            cause = f"the rectangle ends at byte {on_host.stop}, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        return transfer(lane, function, memory, blocking, place, pointer, data, rows.size, wait, event)

    def read_buffer_rect(
        self, buffer: Buffer, blocking: bool, buffer_x: int, buffer_y: int, buffer_z: int,
        host_x: int, host_y: int, host_z: int, width: int, height: int, depth: int,
        buffer_row_pitch: int, buffer_slice_pitch: int, host_row_pitch: int, host_slice_pitch: int,
        data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Read a rectangle. x and width are bytes, and a pitch of 0 means no gaps. A bytearray only grows."""
        numbers = (
            buffer_x, buffer_y, buffer_z, host_x, host_y, host_z, width, height, depth,
            buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch,
        )  # fmt: skip
        return self._move_rectangle(_read_rectangle, buffer, blocking, numbers, data, wait, event)

    def write_buffer_rect(
        self, buffer: Buffer, blocking: bool, buffer_x: int, buffer_y: int, buffer_z: int,
        host_x: int, host_y: int, host_z: int, width: int, height: int, depth: int,
        buffer_row_pitch: int, buffer_slice_pitch: int, host_row_pitch: int, host_slice_pitch: int,
        data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Write a rectangle. x and width are bytes, and a pitch of 0 means no gaps."""
        numbers = (
            buffer_x, buffer_y, buffer_z, host_x, host_y, host_z, width, height, depth,
            buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch,
        )  # fmt: skip
        return self._move_rectangle(_write_rectangle, buffer, blocking, numbers, data, wait, event)

    def copy_buffer_rect(
        self, src: Buffer, dst: Buffer, src_x: int, src_y: int, src_z: int,
        dst_x: int, dst_y: int, dst_z: int, width: int, height: int, depth: int,
        src_row_pitch: int, src_slice_pitch: int, dst_row_pitch: int, dst_slice_pitch: int,
        *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy a rectangle. x and width are bytes, and a pitch of 0 means no gaps."""
        lane, scope, routine = self._lane, self._lane.scope, "clEnqueueCopyBufferRect"
        numbers = (
            src_x, src_y, src_z, dst_x, dst_y, dst_z, width, height, depth,
            src_row_pitch, src_slice_pitch, dst_row_pitch, dst_slice_pitch,
        )  # fmt: skip
        place, read, written = _two_rectangles(numbers, "the source", "the destination", routine)
        source = extent(scope, src, read.start, read.stop - read.start, "the source", routine, read)[0]
        span = written.stop - written.start
        target = extent(scope, dst, written.start, span, "the destination", routine, written)[0]
        if src._root == dst._root and read.overlaps(written, dst._origin - src._origin):
            cause = f"the regions {read.lengths} at {place[:3]} and {place[3:6]} overlap in one buffer"
            raise error(routine, c.MEM_COPY_OVERLAP, cause)
        two_whole_buffers = src._root == source != target == dst._root
        if not two_whole_buffers and lane.quirks.broken_sub_buffer_copies:
            source, target = src._root, dst._root
            place = read.coordinates(src._origin) + written.coordinates(dst._origin) + place[6:]
        return submit(lane, _copy_rectangle, (source, target, *place), wait, event, read.size)


def _two_rectangles(
    numbers: tuple[Any, ...], first: str, second: str, routine: str
) -> tuple[tuple[int, ...], Rectangle, Rectangle]:
    """Two origins, a region and two pairs of pitches: as the driver takes them, and as rectangles."""
    x, y, z, x2, y2, z2, width, height, depth, row, layer, row2, layer2 = _rectangle_numbers(numbers)
    lengths = width, height, depth
    if not (width and height and depth):
        raise empty(lengths, routine)
    one = Rectangle((x, y, z), lengths, row, layer, first, routine)
    other = Rectangle((x2, y2, z2), lengths, row2, layer2, second, routine)
    row, layer, row2, layer2 = one.row_pitch, one.slice_pitch, other.row_pitch, other.slice_pitch
    if layer % row or layer2 % row2:
        what, row, layer = (first, row, layer) if layer % row else (second, row2, layer2)
        cause = f"the slice pitch {layer} of {what} is no multiple of the row pitch {row}"
        raise error(routine, c.INVALID_VALUE, cause)
    return (x, y, z, x2, y2, z2, width, height, depth, row, layer, row2, layer2), one, other
