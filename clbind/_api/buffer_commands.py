"""The methods of `Queue` that read, write, fill and copy buffers."""

from __future__ import annotations

from collections.abc import Sequence
from operator import add
from typing import Any, TypeAlias

from .._core import fills
from .._core.chains import chained, scratch_buffer
from .._core.memory import extent
from .._core.staging import Place, Transfer
from .._core.transfers import destination, read_buffer, transfer, write_buffer
from .._native import constants as c
from .._native import host
from .._native.errors import error
from .._native.extension import ffi, lib
from .._native.regions import Rectangle, Triple, coordinates, empty
from .._schedule.commands import MARKER, Kind, Use
from .._schedule.queues import QueueState
from .base import Child
from .event import Event, event_for
from .memory import Buffer

Waits: TypeAlias = Sequence[Event | None]
# An event, or `None` with `event=False`. With `Any` for `None`, type checkers demand no test of each result.
Enqueued: TypeAlias = Event | Any

_PATTERN_SIZES = 1, 2, 4, 8, 16, 32, 64, 128
_rectangle_numbers = coordinates(*"xyzxyz", "width", "height", "depth", *("a row pitch", "a slice pitch") * 2)


def _narrow(_: object, place: Place, origin: Triple, lengths: Triple) -> Place:
    packed = lengths[0], lengths[0] * lengths[1]
    return *map(add, place, origin), 0, 0, 0, *lengths, *place[9:11], *packed


_READ_RECTANGLE = Transfer(lib.clEnqueueReadBufferRect, c.COMMAND_READ_BUFFER_RECT, _narrow)
_WRITE_RECTANGLE = Transfer(lib.clEnqueueWriteBufferRect, c.COMMAND_WRITE_BUFFER_RECT, _narrow)
_COPY = Kind(lib.clEnqueueCopyBuffer, c.COMMAND_COPY_BUFFER)
_COPY_RECTANGLE = Kind(lib.clEnqueueCopyBufferRect, c.COMMAND_COPY_BUFFER_RECT)
_FILL = Kind(lib.clEnqueueFillBuffer, c.COMMAND_FILL_BUFFER)
_FILL_IN_STEPS, _COPY_RECTANGLE_IN_STEPS = chained(_FILL), chained(_COPY_RECTANGLE)


def enqueue(
    queue: QueueState, kind: Kind, arguments: tuple[Any, ...], uses: Sequence[Use], wait: Waits, event: bool,
    size: int | None = None,
) -> Enqueued:  # fmt: skip
    """Enqueue a checked command, with the caller's wait list."""
    states = queue.wait_list(wait, kind.routine) if wait else ()
    return event_for(queue.enqueue(kind, arguments, uses, states, event, size))


class BufferCommands(Child):
    _state: QueueState

    def read_buffer(
        self, buffer: Buffer, blocking: bool, offset: int, size: int, data: host.Data,
        *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Read `size` bytes into `data`: a bytearray, which is resized to fit, or any writable buffer."""
        states = self._state.wait_list(wait, "clEnqueueReadBuffer") if wait else []
        done = read_buffer(self._state, buffer, blocking, offset, size, data, states)
        return event_for(done) if event else None

    def write_buffer(
        self,
        buffer: Buffer,
        blocking: bool,
        offset: int,
        data: host.Data,
        *wait: Event | None,
        event: bool = True,
    ) -> Enqueued:
        """Write all of `data`. Unless the call blocks, leave `data` unchanged until the command ends."""
        states = self._state.wait_list(wait, "clEnqueueWriteBuffer") if wait else []
        done = write_buffer(self._state, buffer, blocking, offset, data, states)
        return event_for(done) if event else None

    def copy_buffer(
        self, src: Buffer, dst: Buffer, src_offset: int, dst_offset: int, size: int,
        *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Copy `size` bytes. The two ranges must not overlap."""
        queue, routine = self._state, "clEnqueueCopyBuffer"
        source, read, size = extent(queue.context, src, src_offset, size, "the source", routine)
        target, written, _ = extent(queue.context, dst, dst_offset, size, "the destination", routine)
        if not size:
            return enqueue(queue, MARKER, (), (), wait, event)
        if source.root == target.root and abs(source.origin + read - target.origin - written) < size:
            cause = f"{size} bytes at offsets {read} and {written} overlap in one buffer"
            raise error(routine, c.MEM_COPY_OVERLAP, cause)
        uses = (source, range(read, read + size), False), (target, range(written, written + size), True)
        return enqueue(
            queue, _COPY, (source.handle, target.handle, read, written, size), uses, wait, event, size
        )

    def fill_buffer(
        self,
        buffer: Buffer,
        pattern: host.Data,
        offset: int,
        size: int,
        *wait: Event | None,
        event: bool = True,
    ) -> Enqueued:
        """Repeat a pattern of 1, 2, 4 ... 128 bytes. `offset` and `size` are multiples of its length."""
        queue = self._state
        if type(pattern) is not bytes:  # A held command must not see a later change.
            pattern = bytes(ffi.buffer(host.readable(pattern, "the pattern")))
        memory, start, size = extent(queue.context, buffer, offset, size, "the buffer", "clEnqueueFillBuffer")
        if (length := len(pattern)) not in _PATTERN_SIZES or start % length or size % length:
            cause = (
                f"the pattern's {length} bytes must be one of {_PATTERN_SIZES} and divide {start} and {size}"
            )
            raise error("clEnqueueFillBuffer", c.INVALID_VALUE, cause)
        if not size:
            return enqueue(queue, MARKER, (), (), wait, event)
        use = memory, range(start, stop := start + size), True
        if memory.origin + stop <= fills.LONGEST_FILL:
            arguments = memory.handle, pattern, length, start, size
            return enqueue(queue, _FILL, arguments, (use,), wait, event, size)
        steps, scratch = fills.safe_steps(memory, pattern, start, size)
        return enqueue(queue, _FILL_IN_STEPS, (steps,), (use, *scratch), wait, event, size)

    def _move_rectangle(
        self, kind: Transfer, buffer: Buffer, blocking: bool, numbers: tuple[int, ...], data: host.Data,
        wait: Waits, event: bool,
    ) -> Enqueued:  # fmt: skip
        queue, routine = self._state, kind.routine
        place, rows, on_host = _two_rectangles(numbers, "the buffer", "the data", routine)
        span = rows.stop - rows.start
        memory = extent(queue.context, buffer, rows.start, span, "the buffer", routine)[0]
        states = queue.wait_list(wait, routine) if wait else ()
        if kind is _READ_RECTANGLE:
            pointer = destination(queue, data, on_host.stop, blocking, states, False)
        elif len(pointer := host.readable(data)) < on_host.stop:
            cause = f"the rectangle ends at byte {on_host.stop}, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        use = memory, rows, kind is _WRITE_RECTANGLE
        done = transfer(queue, kind, use, blocking, place, pointer, data, rows.size, states, rows=on_host)
        return event_for(done) if event else None

    def read_buffer_rect(
        self, buffer: Buffer, blocking: bool, buffer_x: int, buffer_y: int, buffer_z: int,
        host_x: int, host_y: int, host_z: int, width: int, height: int, depth: int,
        buffer_row_pitch: int, buffer_slice_pitch: int, host_row_pitch: int, host_slice_pitch: int,
        data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Read a rectangle. x and width are bytes, and a pitch of 0 means no gaps. A bytearray only grows."""
        numbers = (
            buffer_x, buffer_y, buffer_z, host_x, host_y, host_z, width, height, depth,
            buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch,
        )  # fmt: skip
        return self._move_rectangle(_READ_RECTANGLE, buffer, blocking, numbers, data, wait, event)

    def write_buffer_rect(
        self, buffer: Buffer, blocking: bool, buffer_x: int, buffer_y: int, buffer_z: int,
        host_x: int, host_y: int, host_z: int, width: int, height: int, depth: int,
        buffer_row_pitch: int, buffer_slice_pitch: int, host_row_pitch: int, host_slice_pitch: int,
        data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Write a rectangle. x and width are bytes, and a pitch of 0 means no gaps."""
        numbers = (
            buffer_x, buffer_y, buffer_z, host_x, host_y, host_z, width, height, depth,
            buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch,
        )  # fmt: skip
        return self._move_rectangle(_WRITE_RECTANGLE, buffer, blocking, numbers, data, wait, event)

    def copy_buffer_rect(
        self, src: Buffer, dst: Buffer, src_x: int, src_y: int, src_z: int,
        dst_x: int, dst_y: int, dst_z: int, width: int, height: int, depth: int,
        src_row_pitch: int, src_slice_pitch: int, dst_row_pitch: int, dst_slice_pitch: int,
        *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Copy a rectangle. x and width are bytes, and a pitch of 0 means no gaps."""
        queue, routine = self._state, "clEnqueueCopyBufferRect"
        numbers = (
            src_x, src_y, src_z, dst_x, dst_y, dst_z, width, height, depth,
            src_row_pitch, src_slice_pitch, dst_row_pitch, dst_slice_pitch,
        )  # fmt: skip
        place, read, written = _two_rectangles(numbers, "the source", "the destination", routine)
        source = extent(queue.context, src, read.start, read.stop - read.start, "the source", routine)[0]
        span = written.stop - written.start
        target = extent(queue.context, dst, written.start, span, "the destination", routine)[0]
        pitches = place[9:11], place[11:]
        if source.handle == target.handle and pitches[0] != pitches[1]:
            cause = f"within one buffer the row and slice pitches must be the same, not {pitches}"
            raise error(routine, c.INVALID_VALUE, cause)
        shared, shift = source.root == target.root, target.origin - source.origin
        if shared and read.overlaps(written, shift):
            cause = f"the regions {read.lengths} at {place[:3]} and {place[3:6]} overlap in one buffer"
            raise error(routine, c.MEM_COPY_OVERLAP, cause)
        handles = source.handle, target.handle
        if queue.quirks.broken_sub_buffer_copies and handles != (source.root, target.root):
            handles = source.root, target.root
            place = read.coordinates(source.origin) + written.coordinates(target.origin) + place[6:]
        uses = (source, read, False), (target, written, True)
        if shared and (
            (handles[0] == handles[1] and pitches[0] != pitches[1])
            or (queue.quirks.misjudges_overlap and (read.interleaves(written, shift) or _wraps(place)))
        ):
            return _copy_through_scratch(queue, handles, place, uses, wait, event, read.size)
        return enqueue(queue, _COPY_RECTANGLE, (*handles, *place), uses, wait, event, read.size)


def _wraps(place: tuple[int, ...]) -> bool:
    """Whether either rectangle of a copy runs past the end of a row or of a slice."""
    x, y, _, x2, y2, _, width, height, _, row, layer, row2, layer2 = place
    return x + width > row or x2 + width > row2 or (y + height) * row > layer or (y2 + height) * row2 > layer2


def _copy_through_scratch(
    queue: QueueState, handles: tuple[int, int], place: tuple[int, ...], uses: Sequence[Use], wait: Waits,
    event: bool, size: int,
) -> Enqueued:  # fmt: skip
    """Make a legal rectangle copy that the driver would refuse within one buffer."""
    scratch, copy, lengths = scratch_buffer(queue.context, size), _COPY_RECTANGLE.function, place[6:9]
    packed = lengths[0], lengths[0] * lengths[1]
    steps = [
        (copy, (handles[0], scratch.handle, *place[:3], 0, 0, 0, *lengths, *place[9:11], *packed)),
        (copy, (scratch.handle, handles[1], 0, 0, 0, *place[3:6], *lengths, *packed, *place[11:])),
    ]
    uses = *uses, (scratch, None, True)
    return enqueue(queue, _COPY_RECTANGLE_IN_STEPS, (steps,), uses, wait, event, size)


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
