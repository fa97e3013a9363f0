"""The state of images: their six types, formats and geometry."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from .._native import constants as c
from .._native import host
from .._native.errors import call, enum2str, error
from .._native.extension import NULL, decoded, ffi, lib
from .._native.info import fact, listed, size_t, uint
from .._native.numbers import unsigned, unsigned_each
from .._native.regions import Box, Rectangle, Triple, coordinates, empty, unsigned_or_zero
from .._native.states import foreign, state_or_none, unwrap
from .._schedule.context import ContextState
from .memory import (
    ACCESS_BITS,
    HOST_ACCESS_BITS,
    BufferState,
    MemoryState,
    Properties,
    await_room,
    checked_flags,
    initial_contents,
    refused_allocation,
    with_properties,
)
from .pipes import PipeState

CHANNEL_COUNTS = {
    **dict.fromkeys((c.R, c.A, c.INTENSITY, c.LUMINANCE, c.DEPTH), 1),
    **dict.fromkeys((c.RG, c.RA, c.Rx), 2),
    **dict.fromkeys((c.RGB, c.RGx, c.sRGB), 3),
    **dict.fromkeys((c.RGBA, c.BGRA, c.ARGB, c.ABGR, c.RGBx, c.sRGBA, c.sBGRA, c.sRGBx), 4),
}
# As the `struct` module and NumPy spell them.
CHANNEL_CODES = {
    c.SNORM_INT8: "b", c.SNORM_INT16: "h", c.UNORM_INT8: "B", c.UNORM_INT16: "H",
    c.SIGNED_INT8: "b", c.SIGNED_INT16: "h", c.SIGNED_INT32: "i",
    c.UNSIGNED_INT8: "B", c.UNSIGNED_INT16: "H", c.UNSIGNED_INT32: "I",
    c.HALF_FLOAT: "e", c.FLOAT: "f",
    c.UNORM_SHORT_565: "H", c.UNORM_SHORT_555: "H", c.UNORM_INT_101010: "I", c.UNORM_INT_101010_2: "I",
}  # fmt: skip
# One word holds all channels.
PACKED_TYPES = c.UNORM_SHORT_565, c.UNORM_SHORT_555, c.UNORM_INT_101010, c.UNORM_INT_101010_2
_ELEMENT_SIZES = {
    (order, kind): struct.calcsize(code) * (1 if kind in PACKED_TYPES else count)
    for order, count in CHANNEL_COUNTS.items()
    for kind, code in CHANNEL_CODES.items()
    if (
        order == c.RGBA
        if kind == c.UNORM_INT_101010_2
        else (kind in PACKED_TYPES) == (order in (c.RGB, c.RGBx))
    )
}
_ASK = lib.clGetImageInfo
_enumerations = unsigned_each("the channel order", "the channel type", "the image type")
_box_numbers = coordinates("x", "y", "z", "width", "height", "depth")


def decode_format(raw: bytes) -> tuple[int, int]:
    order, kind = uint.each(raw)
    return order, kind


class ImageType(NamedTuple):
    """One of the six types of image."""

    name: str  # of its public class
    declared_as: str
    axes: tuple[int, ...]  # which of width, height, depth and array size are x, y and z
    limits: tuple[int, ...]  # the device's query for each axis

    def layout(self, lengths: Box, element: int, row_pitch: int, slice_pitch: int, routine: str) -> Rectangle:
        """How pixels lie in host memory. A pitch of 0 means no gaps."""
        width, height, depth = lengths
        row_pitch = unsigned_or_zero(row_pitch, "a row pitch")
        slice_pitch = unsigned_or_zero(slice_pitch, "a slice pitch")
        if self is IMAGE1D_ARRAY:  # Its layers run along y, but at the slice pitch.
            if slice_pitch and row_pitch and not width * element <= row_pitch <= slice_pitch:
                cause = f"the row pitch {row_pitch} must be from a row, {width * element}, to {slice_pitch}"
                raise error(routine, c.INVALID_VALUE, cause)
            row_pitch, slice_pitch = slice_pitch or row_pitch, 0
        elif slice_pitch and len(self.axes) < 3:
            cause = f"an {self.name} takes no slice pitch, but got {slice_pitch}"
            raise error(routine, c.INVALID_VALUE, cause)
        row = width * element
        return Rectangle((0, 0, 0), (row, height, depth), row_pitch, slice_pitch, "the data", routine)

    def pitches(self, layout: Rectangle) -> tuple[int, int]:
        """A layout's pitches for the driver. Drivers read different ones for a 1D array, so both are set."""
        if self is IMAGE1D_ARRAY:
            return layout.row_pitch, layout.row_pitch
        return layout.row_pitch, layout.slice_pitch if len(self.axes) == 3 else 0


_WIDTH, _HEIGHT = c.DEVICE_IMAGE2D_MAX_WIDTH, c.DEVICE_IMAGE2D_MAX_HEIGHT
_LAYERS = c.DEVICE_IMAGE_MAX_ARRAY_SIZE
_VOLUME = c.DEVICE_IMAGE3D_MAX_WIDTH, c.DEVICE_IMAGE3D_MAX_HEIGHT, c.DEVICE_IMAGE3D_MAX_DEPTH
IMAGE1D_BUFFER = ImageType("Image1DBuffer", "image1d_buffer_t", (0,), (c.DEVICE_IMAGE_MAX_BUFFER_SIZE,))
IMAGE1D_ARRAY = ImageType("Image1DArray", "image1d_array_t", (0, 3), (_WIDTH, _LAYERS))
IMAGE2D = ImageType("Image2D", "image2d_t", (0, 1), (_WIDTH, _HEIGHT))
TYPES = {
    c.MEM_OBJECT_IMAGE1D: ImageType("Image1D", "image1d_t", (0,), (_WIDTH,)),
    c.MEM_OBJECT_IMAGE1D_BUFFER: IMAGE1D_BUFFER,
    c.MEM_OBJECT_IMAGE1D_ARRAY: IMAGE1D_ARRAY,
    c.MEM_OBJECT_IMAGE2D: IMAGE2D,
    c.MEM_OBJECT_IMAGE2D_ARRAY: ImageType(
        "Image2DArray", "image2d_array_t", (0, 1, 3), (_WIDTH, _HEIGHT, _LAYERS)
    ),
    c.MEM_OBJECT_IMAGE3D: ImageType("Image3D", "image3d_t", (0, 1, 2), _VOLUME),
}


class ImageState(MemoryState):
    noun = "Image"
    stored_row_pitch = 0  # of a 2D image that lies in a buffer

    size = fact(lib.clGetMemObjectInfo, c.MEM_SIZE, size_t)
    format = fact(_ASK, c.IMAGE_FORMAT, decode_format)
    element_size = fact(_ASK, c.IMAGE_ELEMENT_SIZE, size_t)

    def __init__(self, handle: int, context: ContextState, kind: ImageType, lengths: Triple) -> None:
        self.handle, self.root, self.context, self.kind, self.lengths = (
            handle,
            +handle,
            context,
            kind,
            lengths,
        )

    @property
    def class_name(self) -> str:
        return self.kind.name

    def size_of(self, box: Box) -> int:
        return box[3] * box[4] * box[5] * self.element_size

    def bytes_of(self, part: Box | None) -> Rectangle:
        """The bytes of a region in the buffer that the image lies in, or else as if it had no gaps."""
        (x, y, z, width, height, depth), element = part or (0, 0, 0, *self.lengths), self.element_size
        row, lengths = self.stored_row_pitch or self.lengths[0] * element, (width * element, height, depth)
        return Rectangle((x * element, y, z), lengths, row, row * self.lengths[1], "the image", "")

    def describe(self) -> str:
        lengths = " x ".join(map(str, self.lengths[: len(self.kind.axes)]))
        return " ".join((lengths, *map(enum2str, self.format)))


def adopt_memory(handle: int) -> MemoryState:
    """The state of a memory object that clbind did not create."""
    context = ContextState.adopt(size_t.ask(MemoryState.query, handle, c.MEM_CONTEXT))
    memory_type = uint.ask(MemoryState.query, handle, c.MEM_TYPE)
    if memory_type == c.MEM_OBJECT_BUFFER:
        return BufferState.adopt(handle, context)
    if memory_type == c.MEM_OBJECT_PIPE:
        return PipeState(handle, context)
    if (kind := TYPES.get(memory_type)) is None:
        raise error("Memory.from_id", c.INVALID_MEM_OBJECT, f"{enum2str(memory_type)} is no buffer or image")
    queries = c.IMAGE_WIDTH, c.IMAGE_HEIGHT, c.IMAGE_DEPTH, c.IMAGE_ARRAY_SIZE
    x, y, z, *_ = [size_t.ask(_ASK, handle, queries[axis]) for axis in kind.axes] + [1, 1]
    image = ImageState(handle, context, kind, (x, y, z))
    image.host_access = image.flags & HOST_ACCESS_BITS
    if kind in (IMAGE1D_BUFFER, IMAGE2D) and (parent := size_t.ask(_ASK, handle, c.IMAGE_BUFFER)):
        if isinstance(store := adopt_memory(MemoryState.retained(parent)), BufferState):
            image.lie_in(store)
        if kind is IMAGE2D:
            image.stored_row_pitch = size_t.ask(_ASK, handle, c.IMAGE_ROW_PITCH)
    else:
        image.note_host_address(size_t.ask(MemoryState.query, handle, c.MEM_HOST_PTR))
    return image


def _measured(context: ContextState, kind: ImageType, sizes: tuple[Any, ...]) -> tuple[Triple, list[int]]:
    """An image's lengths along x, y and z, and its sizes for the driver, with 0 for those that it lacks."""
    if (limits := context.attachments.get(kind.name)) is None:
        if not any(device.image_support for device in context.devices.values()):
            raise error("clCreateImage", c.INVALID_OPERATION, f"no device of {context!r} supports images")
        limits = context.attachments[kind.name] = [
            max(size_t.ask(device.query, device.handle, name) for device in context.devices.values())
            for name in kind.limits
        ]
    lengths, numbers, broken = [1, 1, 1], [0, 0, 0, 0], ""
    for place, axis in enumerate(kind.axes):
        lengths[place] = numbers[axis] = length = unsigned(sizes[axis], "an image's length")
        if not 0 < length <= limits[place] and not broken:
            broken = f"{enum2str(kind.limits[place]).removeprefix('DEVICE_').lower()} is {limits[place]}"
    if broken:
        cause = f"an {kind.name} of {tuple(lengths)} needs lengths from 1 to the limit; {broken}"
        raise error("clCreateImage", c.INVALID_IMAGE_SIZE, cause)
    return (lengths[0], lengths[1], lengths[2]), numbers


def _vendors_size(context: ContextState, flags: int, order: int, channel_type: int) -> int:
    """The bytes of a pixel in a format beyond the specification's. Only an image of it can tell."""
    access, pair = flags & ACCESS_BITS, (order, channel_type)
    if pair not in supported_formats(context, access, c.MEM_OBJECT_IMAGE2D):
        cause = (
            f"{enum2str(order)} and {enum2str(channel_type)} are not a channel order and type of the device"
        )
        raise error("clCreateImage", c.INVALID_IMAGE_FORMAT_DESCRIPTOR, cause)
    shape = ffi.new("cl_image_desc *", (c.MEM_OBJECT_IMAGE2D, 4, 4))
    sample = context.own_memory(call(lib.clCreateImage, context.handle, access, [pair], shape, NULL))
    return size_t.ask(_ASK, sample, c.IMAGE_ELEMENT_SIZE)


def create_image(
    context: ContextState, flags: int | None, enumerations: tuple[int, int, int],
    sizes: tuple[int, int, int, int], pitches: tuple[int, int], data: host.Data, more: Properties = None,
) -> ImageState:  # fmt: skip
    """A new image of a channel order, channel type and type, and of a width, height, depth and array size."""
    routine, flags = "clCreateImage", checked_flags(flags, "clCreateImage")
    order, channel_type, image_type = _enumerations(enumerations)
    if (kind := TYPES.get(image_type)) is None:
        raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, f"{enum2str(image_type)} is no image type")
    lengths, numbers = _measured(context, kind, sizes)
    element = _ELEMENT_SIZES.get((order, channel_type)) or _vendors_size(context, flags, order, channel_type)
    layout = kind.layout(lengths, element, pitches[0], pitches[1], routine)

    parent, pointer, driver_pitches = None, NULL, (0, 0)
    if kind is IMAGE1D_BUFFER or state_or_none(data):
        parent = unwrap(data, BufferState, f"the data of an {kind.name}", routine)
        if parent.context is not context:
            raise foreign(parent, "the buffer", routine)
        parent.check_flags_of_part(flags, routine)
        if kind is not IMAGE1D_BUFFER:
            _check_rows_in_buffer(parent, kind, layout.row_pitch, element)
            driver_pitches = kind.pitches(layout)
        _check_room(parent.size, layout.slice_pitch if kind is IMAGE2D else layout.stop, c.INVALID_IMAGE_SIZE)
    elif pointer := initial_contents(flags, data, routine):
        driver_pitches = kind.pitches(layout)
        if layout.row_pitch % element or layout.slice_pitch % layout.row_pitch:
            cause = f"the pitches {pitches} are not whole pixels of {element} bytes and whole rows"
            raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, cause)
        # Drivers copy the padding after the last row too.
        _check_room(len(pointer), layout.slice_pitch * lengths[2], c.INVALID_HOST_PTR)
        misread = context.quirks.ignores_image_pitches and layout.size != layout.stop
        slice_gaps = (
            context.quirks.ignores_used_slice_pitch and layout.slice_pitch != layout.row_pitch * lengths[1]
        )
        if flags & c.MEM_USE_HOST_PTR and (misread or slice_gaps):
            cause = f"this driver misreads data with the pitches {pitches} in place; use MEM_COPY_HOST_PTR"
            raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, cause)
        if misread:
            rows = [ffi.buffer(pointer + start, layout.lengths[0]) for start in layout.row_starts()]
            pointer, driver_pitches = host.readable(b"".join(rows)), (0, 0)
    elif any(pitches):
        raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, f"the pitches must be 0 without data, not {pitches}")

    access = flags & ACCESS_BITS or (parent.flags & ACCESS_BITS if parent else 0)
    _check_format(context, access, image_type, order, channel_type)
    await_room(context, layout.stop)
    shape = ffi.new(
        "cl_image_desc *", (image_type, *numbers, *driver_pitches, 0, 0, parent.handle if parent else 0)
    )
    raw = c.INVALID_IMAGE_SIZE
    if layout.stop <= context.largest_allocation:
        create = lib.clCreateImage
        if more is not None:
            create = with_properties(context, lib.clCreateImageWithProperties, more)
        raw = decoded(create(context.handle, flags, [(order, channel_type)], shape, pointer))
    if raw < 0:
        wanted = f"an {kind.name} of {lengths}, {enum2str(order)} {enum2str(channel_type)}, flags {flags:#x}"
        raise refused_allocation(context, routine, raw, f"{wanted}, of {layout.stop} bytes")
    image = ImageState(context.own_memory(raw), context, kind, lengths)
    image.host_access = flags & HOST_ACCESS_BITS
    if parent:
        image.lie_in(parent)
        image.stored_row_pitch = driver_pitches[0]
    elif flags & c.MEM_USE_HOST_PTR:
        image.use_host_memory(pointer, data)
    return image


def supported_formats(context: ContextState, flags: int | None, image_type: int) -> list[tuple[int, int]]:
    """Each channel order and channel type that images of these flags and this type can have."""
    routine = "clGetSupportedImageFormats"
    if (image_type := unsigned(image_type, "the image type")) not in TYPES:
        raise error(routine, c.INVALID_VALUE, f"{enum2str(image_type)} is no image type")
    flags = checked_flags(flags, routine) or c.MEM_READ_WRITE  # Intel's runtime refuses 0.
    arguments = context.handle, flags, image_type
    return listed(lib.clGetSupportedImageFormats, "cl_image_format", *arguments)


def _check_format(context: ContextState, flags: int, image_type: int, order: int, channel_type: int) -> None:
    """For a format that it lacks, PoCL 3.1 gives another code and Oclgrind none."""
    if (formats := context.attachments.get(key := ("image formats", flags, image_type))) is None:
        formats = context.attachments[key] = frozenset(supported_formats(context, flags, image_type))
    if (order, channel_type) not in formats:
        others = ", ".join(sorted({enum2str(each) for each, kind in formats if kind == channel_type}))
        cause = (
            f"the device has no {TYPES[image_type].name} of the format {enum2str(order)} "
            f"{enum2str(channel_type)}; its channel orders for that type are: {others or 'none'}"
        )
        raise error("clCreateImage", c.IMAGE_FORMAT_NOT_SUPPORTED, cause)


def _check_rows_in_buffer(buffer: BufferState, kind: ImageType, row_pitch: int, element: int) -> None:
    """Raise unless the devices can lay an image with rows over this buffer."""
    routine, extension = "clCreateImage", "cl_khr_image2d_from_buffer"
    if kind is not IMAGE2D:
        cause = f"only an Image1DBuffer or an Image2D can lie in a buffer, not an {kind.name}"
        raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, cause)
    devices = [each for each in buffer.context.devices.values() if extension in each.extensions.split()]
    if not devices:
        raise error(routine, c.INVALID_OPERATION, f"an Image2D in a buffer needs a device with {extension}")
    for name, what, value in (
        (c.DEVICE_IMAGE_PITCH_ALIGNMENT, "the row pitch", row_pitch),
        (
            c.DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT,
            "the address of the buffer's host memory",
            buffer.host_address,
        ),
    ):
        step = element * max(1, *(uint.ask(each.query, each.handle, name) for each in devices))
        if value % step:
            cause = f"{what}, {value}, must be a multiple of {step} bytes for an Image2D in a buffer"
            raise error(routine, c.INVALID_IMAGE_FORMAT_DESCRIPTOR, cause)


def _check_room(size: int, needed: int, code: int) -> None:
    if size < needed:
        raise error("clCreateImage", code, f"the image needs {needed} bytes, but the data has {size}")


def pixels(
    context: ContextState, image: object, numbers: tuple[Any, ...], what: str, routine: str
) -> tuple[ImageState, Box]:
    """The state of a caller's image, and a region that lies within it."""
    x, y, z, width, height, depth = box = _box_numbers(numbers)
    if not (width and height and depth):
        raise empty((width, height, depth), routine)
    state = unwrap(image, ImageState, what, routine)
    if state.context is not context:
        raise foreign(state, what, routine)
    right, bottom, back = state.lengths
    if x + width > right or y + height > bottom or z + depth > back:
        cause = f"the region {box[3:]} at {box[:3]} runs past {what}, {state!r}"
        raise error(routine, c.INVALID_VALUE, cause)
    return state, box
