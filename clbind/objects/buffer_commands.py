"""The methods of `Queue` that read, write, fill and copy buffers."""

from __future__ import annotations

from typing import Any

from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import error
from ..runtime.native import Pointer, lib
from ..runtime.regions import Rectangle, Triple, region, triple
from . import staging
from .commands import QueueState, Waits, submit, transfer
from .event import Event
from .memory import Buffer, extent
from .queue_base import QueueBase
from .scope import Scope

LONGEST_FILL = 1 << 30  # One fill of 2 GiB is reported to hang NVIDIA's driver.
_PATTERN_SIZES = 1, 2, 4, 8, 16, 32, 64, 128
_read, _write = lib.clEnqueueReadBuffer, lib.clEnqueueWriteBuffer


def _rows(scope: Scope, buffer: Buffer, rows: Rectangle, what: str, routine: str) -> int:
    return extent(scope, buffer, rows.start, rows.stop - rows.start, what, routine, rows)[0]


def _placed(origin: Triple, lengths: Triple, pitches: tuple[int, int], what: str, routine: str) -> Rectangle:
    placed = Rectangle(origin, lengths, *pitches, what, routine)
    if placed.slice_pitch % placed.row_pitch:
        cause = f"the slice pitch {placed.slice_pitch} of {what}"
        cause += f" is no multiple of the row pitch {placed.row_pitch}"
        raise error(routine, c.INVALID_VALUE, cause)
    return placed


def _move(
    lane: QueueState, function: Any, memory: int, blocking: bool, offset: int, size: int, pointer: Pointer,
    data: host.Data, wait: Waits, event: bool,
) -> Event | None:  # fmt: skip
    if not size:
        return nothing(lane, blocking, wait, event)
    if size >= staging.SMALLEST_TRANSFER and blocking and lane.stages:
        return staging.staged_transfer(lane, function, memory, offset, size, pointer, data, wait, event)
    return transfer(lane, function, memory, blocking, (offset, size), pointer, data, size, wait, event)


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
        return _move(lane, _read, memory, blocking, offset, size, pointer, data, wait, event)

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
        return _move(lane, _write, memory, blocking, offset, size, pointer, data, wait, event)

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
        return submit(lane, lib.clEnqueueCopyBuffer, arguments, wait, event, size)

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
        lane, pointer = self._lane, host.readable(pattern, "the pattern")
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
            wait = (submit(lane, lib.clEnqueueFillBuffer, arguments, wait, True, LONGEST_FILL),)
            start, size = start + LONGEST_FILL, size - LONGEST_FILL
        return submit(
            lane, lib.clEnqueueFillBuffer, (memory, pointer, length, start, size), wait, event, size
        )

    def _move_rectangle(
        self, function: Any, buffer: Buffer, blocking: bool, numbers: tuple[int, ...], data: host.Data,
        wait: Waits, event: bool,
    ) -> Event | None:  # fmt: skip
        lane, routine = self._lane, function.__name__
        origin, lengths, device, on_host = _two_rectangles(numbers, "the buffer", "the data", routine)
        memory = _rows(lane.scope, buffer, device, "the buffer", routine)
        if function is lib.clEnqueueReadBufferRect:
            pointer = host.writable(data, on_host.stop, shrink=False)
        elif len(pointer := host.readable(data)) < on_host.stop:
            cause = f"the rectangle ends at byte {on_host.stop}, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        place = *origin, lengths, device.row_pitch, device.slice_pitch, on_host.row_pitch, on_host.slice_pitch
        return transfer(lane, function, memory, blocking, place, pointer, data, device.size, wait, event)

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
        return self._move_rectangle(lib.clEnqueueReadBufferRect, buffer, blocking, numbers, data, wait, event)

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
        return self._move_rectangle(
            lib.clEnqueueWriteBufferRect, buffer, blocking, numbers, data, wait, event
        )

    def copy_buffer_rect(
        self, src: Buffer, dst: Buffer, src_x: int, src_y: int, src_z: int,
        dst_x: int, dst_y: int, dst_z: int, width: int, height: int, depth: int,
        src_row_pitch: int, src_slice_pitch: int, dst_row_pitch: int, dst_slice_pitch: int,
        *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy a rectangle. x and width are bytes, and a pitch of 0 means no gaps."""
        lane, routine = self._lane, "clEnqueueCopyBufferRect"
        numbers = (
            src_x, src_y, src_z, dst_x, dst_y, dst_z, width, height, depth,
            src_row_pitch, src_slice_pitch, dst_row_pitch, dst_slice_pitch,
        )  # fmt: skip
        origins, lengths, read, written = _two_rectangles(numbers, "the source", "the destination", routine)
        source = _rows(lane.scope, src, read, "the source", routine)
        target = _rows(lane.scope, dst, written, "the destination", routine)
        if src._root == dst._root and read.overlaps(written, dst._origin - src._origin):
            cause = f"the regions {lengths} at {origins[0]} and {origins[1]} overlap in one buffer"
            raise error(routine, c.MEM_COPY_OVERLAP, cause)
        pitches = read.row_pitch, read.slice_pitch, written.row_pitch, written.slice_pitch
        arguments = source, target, *origins, lengths, *pitches
        if lane.quirks.broken_sub_buffer_copies:
            starts = read.coordinates(src._origin), written.coordinates(dst._origin)
            arguments = src._root, dst._root, *starts, lengths, *pitches
        return submit(lane, lib.clEnqueueCopyBufferRect, arguments, wait, event, read.size)


def _two_rectangles(
    numbers: tuple[Any, ...], first: str, second: str, routine: str
) -> tuple[tuple[Triple, Triple], Triple, Rectangle, Rectangle]:
    """Two origins, a region and two pairs of pitches, checked."""
    origins = triple(*numbers[0:3]), triple(*numbers[3:6])
    lengths = region(*numbers[6:9], routine=routine)
    one = _placed(origins[0], lengths, (numbers[9], numbers[10]), first, routine)
    return origins, lengths, one, _placed(origins[1], lengths, (numbers[11], numbers[12]), second, routine)
