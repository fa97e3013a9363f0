"""The methods of `Queue` that read, write, fill and copy images."""

from __future__ import annotations

import struct
from typing import Any

from .._core.image import IMAGE1D_ARRAY, IMAGE1D_BUFFER, ImageState, pixels
from .._core.memory import BufferState, extent
from .._core.staging import Place, Transfer
from .._core.transfers import destination, transfer
from .._native import constants as c
from .._native import host
from .._native.errors import error, wrong_type
from .._native.extension import lib
from .._native.numbers import wrapped
from .._native.regions import Box, Triple
from .._schedule.commands import Kind
from .base import wrap
from .buffer_commands import BufferCommands, Enqueued, Waits, enqueue
from .event import Event, event_for
from .image import Image
from .memory import Buffer


def _narrow(image: ImageState, place: Place, origin: Triple, lengths: Triple) -> Place:
    x, width = origin[0] // image.element_size, lengths[0] // image.element_size
    return place[0] + x, place[1] + origin[1], place[2] + origin[2], width, *lengths[1:], 0, 0


_READ = Transfer(lib.clEnqueueReadImage, c.COMMAND_READ_IMAGE, _narrow)
_WRITE = Transfer(lib.clEnqueueWriteImage, c.COMMAND_WRITE_IMAGE, _narrow)
_FILL = Kind(lib.clEnqueueFillImage, c.COMMAND_FILL_IMAGE)
_COPY = Kind(lib.clEnqueueCopyImage, c.COMMAND_COPY_IMAGE)
_TO_BUFFER = Kind(lib.clEnqueueCopyImageToBuffer, c.COMMAND_COPY_IMAGE_TO_BUFFER)
_FROM_BUFFER = Kind(lib.clEnqueueCopyBufferToImage, c.COMMAND_COPY_BUFFER_TO_IMAGE)
_pack_floats, _pack_integers = struct.Struct("=4f").pack, struct.Struct("=4I").pack


def _color(channel_type: int, channels: tuple[Any, ...]) -> bytes:
    whole = c.SIGNED_INT8 <= channel_type <= c.UNSIGNED_INT32
    try:
        return (_pack_integers if whole else _pack_floats)(*channels)
    except struct.error:
        pass
    if whole:
        return _pack_integers(*(wrapped(channel, 32, False, "a channel") for channel in channels))
    raise wrong_type("each channel", "a number", next(n for n in channels if not hasattr(n, "real")))


def _broken_store(image: ImageState) -> Buffer | None:
    """The buffer that an image lies in, if commands must go to that in its place."""
    broken = image.kind is IMAGE1D_BUFFER and image.context.quirks.broken_buffer_images
    return wrap(image.parent) if broken and image.parent else None


def _reachable(buffer: BufferState, offset: int) -> tuple[int, int]:
    """A handle and an offset by which an image copy can reach a buffer's byte."""
    if buffer.context.quirks.broken_sub_buffer_copies:
        return buffer.root, buffer.origin + offset
    return buffer.handle, offset


class ImageCommands(BufferCommands):
    def _move_pixels(
        self, kind: Transfer, image: Image, blocking: bool, numbers: Box, row_pitch: int, slice_pitch: int,
        data: host.Data, wait: Waits, event: bool,
    ) -> Enqueued:  # fmt: skip
        queue, routine = self._state, kind.routine
        memory, box = pixels(queue.context, image, numbers, "the image", routine)
        layout = memory.kind.layout(box[3:], memory.element_size, row_pitch, slice_pitch, routine)
        states = queue.wait_list(wait, routine) if wait else ()
        if kind is _READ:
            # A bytearray gets the padding of the last row too, so that it splits into equal rows.
            padded = layout.slice_pitch * box[5] if isinstance(data, bytearray) else layout.stop
            pointer = destination(queue, data, padded, blocking, states)
        elif len(pointer := host.readable(data)) < layout.stop:
            cause = f"the region {box[3:]} needs {layout.stop} bytes, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        place, use = box + memory.kind.pitches(layout), (memory, box, kind is _WRITE)
        done = transfer(queue, kind, use, blocking, place, pointer, data, layout.size, states, rows=layout)
        return event_for(done) if event else None

    def read_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Read a region of pixels into a bytearray or any writable buffer. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth
        return self._move_pixels(_READ, image, blocking, numbers, row_pitch, slice_pitch, data, wait, event)

    def write_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Write a region of pixels. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth
        return self._move_pixels(_WRITE, image, blocking, numbers, row_pitch, slice_pitch, data, wait, event)

    def fill_image(
        self, image: Image, r: float, g: float, b: float, a: float, x: int, y: int, z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Fill a region with a colour: integers for the integer channel types, else floats."""
        queue, routine = self._state, "clEnqueueFillImage"
        memory, box = pixels(queue.context, image, (x, y, z, width, height, depth), "the image", routine)
        color, size = _color(memory.format[1], (r, g, b, a)), memory.size_of(box)
        if store := _broken_store(memory):
            place = box[0] * memory.element_size, size
            return self.fill_buffer(store, self._pixel(image, (r, g, b, a)), *place, *wait, event=event)
        return enqueue(queue, _FILL, (memory.handle, color, *box), [(memory, box, True)], wait, event, size)

    def _pixel(self, like: Image, color: tuple[float, float, float, float]) -> bytearray:
        """The bytes of a colour in an image's format, as the driver converts it."""
        context, pixel = like.context, bytearray()
        sample, queue = (
            context.image2d(c.MEM_READ_WRITE, *like.format, 1, 1),
            context.queue(wrap(self._state.device)),
        )
        queue.fill_image(sample, *color, 0, 0, 0, 1, 1, 1)
        queue.read_image(sample, True, 0, 0, 0, 1, 1, 1, 0, 0, pixel)
        return pixel

    def copy_image(
        self, src: Image, dst: Image, src_x: int, src_y: int, src_z: int, dst_x: int, dst_y: int, dst_z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Copy a region between images of one format. The two regions must not overlap."""
        queue, routine = self._state, "clEnqueueCopyImage"
        context = queue.context
        source, read = pixels(
            context, src, (src_x, src_y, src_z, width, height, depth), "the source", routine
        )
        numbers = dst_x, dst_y, dst_z, width, height, depth
        target, written = pixels(context, dst, numbers, "the destination", routine)
        start, end, lengths, element = read[:3], written[:3], read[3:], source.element_size
        if source.format != target.format:
            raise error(routine, c.IMAGE_FORMAT_MISMATCH, f"{src!r} and {dst!r} differ in format")
        shift = target.origin - source.origin
        if source.root == target.root and source.bytes_of(read).overlaps(target.bytes_of(written), shift):
            raise error(routine, c.MEM_COPY_OVERLAP, f"the regions {lengths} at {start} and {end} overlap")
        makes_layers = target.kind is IMAGE1D_ARRAY and source.kind is not IMAGE1D_ARRAY and lengths[1] > 1
        if makes_layers and queue.quirks.misplaces_layers:
            cause = f"this driver misplaces the layers in a copy from {src!r} to {dst!r}; go through the host"
            raise error(routine, c.INVALID_OPERATION, cause)
        if buffer := _broken_store(source):
            if other := _broken_store(target):
                place = start[0] * element, end[0] * element, source.size_of(read)
                return self.copy_buffer(buffer, other, *place, *wait, event=event)
            return self.copy_buffer_to_image(buffer, dst, start[0] * element, *written, *wait, event=event)  # type: ignore[arg-type]
        if buffer := _broken_store(target):
            return self.copy_image_to_buffer(src, buffer, *read, end[0] * element, *wait, event=event)  # type: ignore[arg-type]
        arguments, uses = (
            (source.handle, target.handle, *start, *written),
            [(source, read, False), (target, written, True)],
        )
        return enqueue(queue, _COPY, arguments, uses, wait, event, source.size_of(read))

    def _image_and_buffer(
        self, image: Image, numbers: Box, buffer: Buffer, offset: int, routine: str
    ) -> tuple[ImageState, Box, BufferState, range]:
        """The image's state and region, then the buffer's state and bytes."""
        context = self._state.context
        picture, box = pixels(context, image, numbers, "the image", routine)
        memory, start, size = extent(context, buffer, offset, picture.size_of(box), "the buffer", routine)
        if picture.root == memory.root:
            if picture.kind is IMAGE1D_BUFFER and picture.parent and picture.parent.handle == memory.handle:
                cause = f"{picture!r} lies in {memory!r}; use copy_buffer within that buffer"
                raise error(routine, c.INVALID_MEM_OBJECT, cause)
            first = memory.origin + start - picture.origin
            if picture.bytes_of(box).touches(first, first + size):
                cause = f"the region {box[3:]} at {box[:3]} and {size} bytes at offset {start} share memory"
                raise error(routine, c.MEM_COPY_OVERLAP, cause)
        return picture, box, memory, range(start, start + size)

    def copy_image_to_buffer(
        self, src: Image, dst: Buffer, src_x: int, src_y: int, src_z: int,
        width: int, height: int, depth: int, dst_offset: int, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Copy a region of pixels into a buffer, with no gaps."""
        routine, numbers = "clEnqueueCopyImageToBuffer", (src_x, src_y, src_z, width, height, depth)
        image, box, buffer, part = self._image_and_buffer(src, numbers, dst, dst_offset, routine)
        if store := _broken_store(image):
            start = box[0] * image.element_size
            return self.copy_buffer(store, dst, start, dst_offset, len(part), *wait, event=event)
        handle, start = _reachable(buffer, part.start)
        arguments, uses = (image.handle, handle, *box, start), [(image, box, False), (buffer, part, True)]
        return enqueue(self._state, _TO_BUFFER, arguments, uses, wait, event, len(part))

    def copy_buffer_to_image(
        self, src: Buffer, dst: Image, src_offset: int, dst_x: int, dst_y: int, dst_z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Copy pixels with no gaps from a buffer into a region."""
        routine, numbers = "clEnqueueCopyBufferToImage", (dst_x, dst_y, dst_z, width, height, depth)
        image, box, buffer, part = self._image_and_buffer(dst, numbers, src, src_offset, routine)
        if image.root == buffer.root and (store := _broken_store(image)):
            start = box[0] * image.element_size
            return self.copy_buffer(src, store, part.start, start, len(part), *wait, event=event)
        handle, start = _reachable(buffer, part.start)
        arguments, uses = (handle, image.handle, start, *box), [(buffer, part, False), (image, box, True)]
        return enqueue(self._state, _FROM_BUFFER, arguments, uses, wait, event, len(part))
