"""The methods of `Queue` that read, write, fill and copy images."""

from __future__ import annotations

import struct
from typing import Any

from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import error, wrong_type
from ..runtime.native import lib
from ..runtime.numbers import unsigned, wrapped
from ..runtime.regions import Triple, region, triple
from .buffer_commands import BufferCommands
from .commands import Waits, submit, transfer
from .event import Event
from .image import Image, Image1DBuffer, pixels
from .memory import Buffer, extent


def _color(channel_type: int, channels: tuple[Any, ...]) -> bytes:
    if c.SIGNED_INT8 <= channel_type <= c.UNSIGNED_INT32:
        return struct.pack("=4I", *(wrapped(channel, 32, False, "a channel") for channel in channels))
    try:
        return struct.pack("=4f", *channels)
    except struct.error:
        raise wrong_type(
            "each channel", "a number", next(n for n in channels if not hasattr(n, "real"))
        ) from None


class ImageCommands(BufferCommands):
    def _move_pixels(
        self, function: Any, image: Image, blocking: bool, numbers: tuple[int, ...], data: host.Data,
        wait: Waits, event: bool,
    ) -> Event | None:  # fmt: skip
        lane, routine = self._lane, function.__name__
        origin, lengths = triple(*numbers[:3]), region(*numbers[3:6], routine=routine)
        memory = pixels(lane.scope, image, origin, lengths, "the image", routine)
        layout = image._layout(lengths, image.element_size, (numbers[6], numbers[7]), routine)
        if function is lib.clEnqueueReadImage:
            # A bytearray gets the padding of the last row too, so that it splits into equal rows.
            padded = layout.slice_pitch * lengths[2] if isinstance(data, bytearray) else layout.stop
            pointer = host.writable(data, padded)
        elif len(pointer := host.readable(data)) < layout.stop:
            cause = f"the region {lengths} needs {layout.stop} bytes, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        place = origin, lengths, *image._pitches(layout)
        return transfer(lane, function, memory, blocking, place, pointer, data, layout.size, wait, event)

    def read_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Read a region of pixels into a bytearray or any writable buffer. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth, row_pitch, slice_pitch
        return self._move_pixels(lib.clEnqueueReadImage, image, blocking, numbers, data, wait, event)

    def write_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Write a region of pixels. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth, row_pitch, slice_pitch
        return self._move_pixels(lib.clEnqueueWriteImage, image, blocking, numbers, data, wait, event)

    def fill_image(
        self, image: Image, r: float, g: float, b: float, a: float, x: int, y: int, z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Fill a region with a colour: integers for the integer channel types, else floats."""
        lane, routine = self._lane, "clEnqueueFillImage"
        origin, lengths = triple(x, y, z), region(width, height, depth, routine=routine)
        memory = pixels(lane.scope, image, origin, lengths, "the image", routine)
        color, element = _color(image.format[1], (r, g, b, a)), image.element_size
        if lane.quirks.broken_buffer_images and isinstance(image, Image1DBuffer) and image.buffer:
            place = origin[0] * element, lengths[0] * element
            return self.fill_buffer(
                image.buffer, self._pixel(image, (r, g, b, a)), *place, *wait, event=event
            )
        size = lengths[0] * lengths[1] * lengths[2] * element
        return submit(lane, lib.clEnqueueFillImage, (memory, color, origin, lengths), wait, event, size)

    def _pixel(self, like: Image, color: tuple[float, float, float, float]) -> bytearray:
        """The bytes of a colour in an image's format, as the driver converts it."""
        context, pixel = like.context, bytearray()
        sample, queue = (
            context.image2d(c.MEM_READ_WRITE, *like.format, 1, 1),
            context.queue(self._lane.device),
        )
        queue.fill_image(sample, *color, 0, 0, 0, 1, 1, 1)
        queue.read_image(sample, True, 0, 0, 0, 1, 1, 1, 0, 0, pixel)
        return pixel

    def copy_image(
        self, src: Image, dst: Image, src_x: int, src_y: int, src_z: int, dst_x: int, dst_y: int, dst_z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy a region between images of one format. The two regions must not overlap."""
        lane, routine = self._lane, "clEnqueueCopyImage"
        start, end = triple(src_x, src_y, src_z), triple(dst_x, dst_y, dst_z)
        lengths = region(width, height, depth, routine=routine)
        source = pixels(lane.scope, src, start, lengths, "the source", routine)
        target = pixels(lane.scope, dst, end, lengths, "the destination", routine)
        if src.format != dst.format:
            raise error(routine, c.IMAGE_FORMAT_MISMATCH, f"{src!r} and {dst!r} differ in format")
        if source == target and all(abs(a - b) < n for a, b, n in zip(start, end, lengths, strict=True)):
            raise error(routine, c.MEM_COPY_OVERLAP, f"the regions {lengths} at {start} and {end} overlap")
        if self._lane.quirks.broken_buffer_images:
            if buffer := src.buffer:
                place = start[0] * src.element_size, *end, *lengths
                return self.copy_buffer_to_image(buffer, dst, *place, *wait, event=event)
            if buffer := dst.buffer:
                place = *start, *lengths, end[0] * src.element_size
                return self.copy_image_to_buffer(src, buffer, *place, *wait, event=event)
        size = lengths[0] * lengths[1] * lengths[2] * src.element_size
        return submit(lane, lib.clEnqueueCopyImage, (source, target, start, end, lengths), wait, event, size)

    def _image_and_buffer(
        self, image: Image, numbers: tuple[int, ...], buffer: Buffer, offset: int, routine: str
    ) -> tuple[int, int, Triple, Triple, range]:
        scope, origin, lengths = self._lane.scope, triple(*numbers[:3]), region(*numbers[3:], routine=routine)
        image_handle, start = (
            pixels(scope, image, origin, lengths, "the image", routine),
            unsigned(offset, "the offset"),
        )
        span = range(start, start + lengths[0] * lengths[1] * lengths[2] * image.element_size)
        buffer_handle = extent(scope, buffer, start, span.stop - start, "the buffer", routine)[0]
        if scope.quirks.broken_sub_buffer_copies and buffer._root != buffer_handle:
            buffer_handle, span = buffer._root, range(start + buffer._origin, span.stop + buffer._origin)
        return image_handle, buffer_handle, origin, lengths, span

    def copy_image_to_buffer(
        self, src: Image, dst: Buffer, src_x: int, src_y: int, src_z: int,
        width: int, height: int, depth: int, dst_offset: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy a region of pixels into a buffer, with no gaps."""
        function, numbers = lib.clEnqueueCopyImageToBuffer, (src_x, src_y, src_z, width, height, depth)
        image, buffer, origin, lengths, span = self._image_and_buffer(
            src, numbers, dst, dst_offset, function.__name__
        )
        if self._lane.quirks.broken_buffer_images and (store := src.buffer):
            place = origin[0] * src.element_size, dst_offset, len(span)
            return self.copy_buffer(store, dst, *place, *wait, event=event)
        return submit(
            self._lane, function, (image, buffer, origin, lengths, span.start), wait, event, len(span)
        )

    def copy_buffer_to_image(
        self, src: Buffer, dst: Image, src_offset: int, dst_x: int, dst_y: int, dst_z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy pixels with no gaps from a buffer into a region."""
        function, numbers = lib.clEnqueueCopyBufferToImage, (dst_x, dst_y, dst_z, width, height, depth)
        image, buffer, origin, lengths, span = self._image_and_buffer(
            dst, numbers, src, src_offset, function.__name__
        )
        return submit(
            self._lane, function, (buffer, image, span.start, origin, lengths), wait, event, len(span)
        )
