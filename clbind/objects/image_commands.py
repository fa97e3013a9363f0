"""The methods of `Queue` that read, write, fill and copy images."""

from __future__ import annotations

import struct
from typing import Any

from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import error, wrong_type
from ..runtime.native import lib
from ..runtime.numbers import wrapped
from ..runtime.regions import Box
from .buffer_commands import BufferCommands
from .commands import Waits, submit, transfer
from .event import Event
from .image import Image, Image1DBuffer, pixels
from .memory import Buffer, extent

_read, _write, _fill = lib.clEnqueueReadImage, lib.clEnqueueWriteImage, lib.clEnqueueFillImage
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


def _broken_store(image: Image) -> Buffer | None:
    """The buffer that an image lies in, if commands must go to that in its place."""
    return image.buffer if type(image) is Image1DBuffer and image._scope.quirks.broken_buffer_images else None


class ImageCommands(BufferCommands):
    def _move_pixels(
        self, function: Any, image: Image, blocking: bool, numbers: Box, row_pitch: int, slice_pitch: int,
        data: host.Data, wait: Waits, event: bool,
    ) -> Event | None:  # fmt: skip
        lane, routine = self._lane, function.__name__
        memory, box = pixels(lane.scope, image, numbers, "the image", routine)
        layout = image._layout(box[3:], image.element_size, row_pitch, slice_pitch, routine)
        if function is _read:
            # A bytearray gets the padding of the last row too, so that it splits into equal rows.
            padded = layout.slice_pitch * box[5] if isinstance(data, bytearray) else layout.stop
            pointer = host.writable(data, padded)
        elif len(pointer := host.readable(data)) < layout.stop:
            cause = f"the region {box[3:]} needs {layout.stop} bytes, but the data has {len(pointer)}"
            raise error(routine, c.INVALID_VALUE, cause)
        place = box + image._pitches(layout)
        return transfer(lane, function, memory, blocking, place, pointer, data, layout.size, wait, event)

    def read_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Read a region of pixels into a bytearray or any writable buffer. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth
        return self._move_pixels(_read, image, blocking, numbers, row_pitch, slice_pitch, data, wait, event)

    def write_image(
        self, image: Image, blocking: bool, x: int, y: int, z: int, width: int, height: int, depth: int,
        row_pitch: int, slice_pitch: int, data: host.Data, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Write a region of pixels. A pitch of 0 means no gaps."""
        numbers = x, y, z, width, height, depth
        return self._move_pixels(_write, image, blocking, numbers, row_pitch, slice_pitch, data, wait, event)

    def fill_image(
        self, image: Image, r: float, g: float, b: float, a: float, x: int, y: int, z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Fill a region with a colour: integers for the integer channel types, else floats."""
        lane, routine = self._lane, "clEnqueueFillImage"
        memory, box = pixels(lane.scope, image, (x, y, z, width, height, depth), "the image", routine)
        color, size = _color(image.format[1], (r, g, b, a)), image._bytes_in(box)
        if store := _broken_store(image):
            place = box[0] * image.element_size, size
            return self.fill_buffer(store, self._pixel(image, (r, g, b, a)), *place, *wait, event=event)
        return submit(lane, _fill, (memory, color, *box), wait, event, size)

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
        scope = lane.scope
        source, read = pixels(scope, src, (src_x, src_y, src_z, width, height, depth), "the source", routine)
        numbers = dst_x, dst_y, dst_z, width, height, depth
        target, written = pixels(scope, dst, numbers, "the destination", routine)
        start, end, lengths, element = read[:3], written[:3], read[3:], src.element_size
        if src.format != dst.format:
            raise error(routine, c.IMAGE_FORMAT_MISMATCH, f"{src!r} and {dst!r} differ in format")
        if source == target and all(abs(a - b) < n for a, b, n in zip(start, end, lengths, strict=True)):
            raise error(routine, c.MEM_COPY_OVERLAP, f"the regions {lengths} at {start} and {end} overlap")
        if buffer := _broken_store(src):
            return self.copy_buffer_to_image(buffer, dst, start[0] * element, *written, *wait, event=event)  # type: ignore[arg-type]
        if buffer := _broken_store(dst):
            return self.copy_image_to_buffer(src, buffer, *read, end[0] * element, *wait, event=event)  # type: ignore[arg-type]
        size = src._bytes_in(read)
        return submit(lane, lib.clEnqueueCopyImage, (source, target, *start, *written), wait, event, size)

    def _image_and_buffer(
        self, image: Image, numbers: Box, buffer: Buffer, offset: int, routine: str
    ) -> tuple[int, Box, int, int, int]:
        """The image's handle and region, then the buffer's handle, offset and size."""
        scope = self._lane.scope
        image_handle, box = pixels(scope, image, numbers, "the image", routine)
        size = image._bytes_in(box)
        handle, start, _ = extent(scope, buffer, offset, size, "the buffer", routine)
        if buffer._root != handle and scope.quirks.broken_sub_buffer_copies:
            handle, start = buffer._root, start + buffer._origin
        return image_handle, box, handle, start, size

    def copy_image_to_buffer(
        self, src: Image, dst: Buffer, src_x: int, src_y: int, src_z: int,
        width: int, height: int, depth: int, dst_offset: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy a region of pixels into a buffer, with no gaps."""
        routine, numbers = "clEnqueueCopyImageToBuffer", (src_x, src_y, src_z, width, height, depth)
        image, box, buffer, start, size = self._image_and_buffer(src, numbers, dst, dst_offset, routine)
        if store := _broken_store(src):
            return self.copy_buffer(
                store, dst, box[0] * src.element_size, dst_offset, size, *wait, event=event
            )
        arguments = image, buffer, *box, start
        return submit(self._lane, lib.clEnqueueCopyImageToBuffer, arguments, wait, event, size)

    def copy_buffer_to_image(
        self, src: Buffer, dst: Image, src_offset: int, dst_x: int, dst_y: int, dst_z: int,
        width: int, height: int, depth: int, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Copy pixels with no gaps from a buffer into a region."""
        routine, numbers = "clEnqueueCopyBufferToImage", (dst_x, dst_y, dst_z, width, height, depth)
        image, box, buffer, start, size = self._image_and_buffer(dst, numbers, src, src_offset, routine)
        arguments = buffer, image, start, *box
        return submit(self._lane, lib.clEnqueueCopyBufferToImage, arguments, wait, event, size)
