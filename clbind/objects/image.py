"""Images: their six types, formats and geometry."""

from __future__ import annotations

import struct
from typing import Any, ClassVar

from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import enum2str, error
from ..runtime.handles import live
from ..runtime.info import Info, query, sint, size_t, uint, wrapper
from ..runtime.native import NULL, ffi, lib
from ..runtime.numbers import unsigned, unsigned_each
from ..runtime.regions import Box, Rectangle, Triple, empty
from .memory import Buffer, Memory, await_room, checked_flags, initial_contents
from .scope import Scope, foreign

CHANNEL_COUNTS = {
    **dict.fromkeys((c.R, c.A, c.INTENSITY, c.LUMINANCE), 1),
    **dict.fromkeys((c.RG, c.RA, c.Rx), 2),
    **dict.fromkeys((c.RGB, c.RGx), 3),
    **dict.fromkeys((c.RGBA, c.BGRA, c.ARGB, c.RGBx), 4),
}
# As the `struct` module and NumPy spell them.
CHANNEL_CODES = {
    c.SNORM_INT8: "b", c.SNORM_INT16: "h", c.UNORM_INT8: "B", c.UNORM_INT16: "H",
    c.SIGNED_INT8: "b", c.SIGNED_INT16: "h", c.SIGNED_INT32: "i",
    c.UNSIGNED_INT8: "B", c.UNSIGNED_INT16: "H", c.UNSIGNED_INT32: "I",
    c.HALF_FLOAT: "e", c.FLOAT: "f",
    c.UNORM_SHORT_565: "H", c.UNORM_SHORT_555: "H", c.UNORM_INT_101010: "I",
}  # fmt: skip
PACKED_TYPES = c.UNORM_SHORT_565, c.UNORM_SHORT_555, c.UNORM_INT_101010  # one word holds all channels
_ELEMENT_SIZES = {
    (order, kind): struct.calcsize(code) * (1 if kind in PACKED_TYPES else count)
    for order, count in CHANNEL_COUNTS.items()
    for kind, code in CHANNEL_CODES.items()
    if (kind in PACKED_TYPES) == (order in (c.RGB, c.RGBx))
}
_ASK = lib.clGetImageInfo
_enumerations = unsigned_each("the channel order", "the channel type", "the image type")
_box_numbers = unsigned_each("x", "y", "z", "width", "height", "depth")


def _pair(raw: bytes) -> tuple[int, int]:
    order, kind = uint.each(raw)
    return order, kind


class Image(Memory):
    """Pixels on the device."""

    _axes: ClassVar[tuple[int, ...]] = ()  # which of width, height, depth and array size are x, y and z
    _limits: ClassVar[tuple[str, ...]] = ()  # the device's getter for each axis
    _declared_as: ClassVar[str] = ""
    _lengths: Triple

    format = Info(c.IMAGE_FORMAT, _pair, "The channel order and the channel type.", via=_ASK)
    element_size = Info(c.IMAGE_ELEMENT_SIZE, size_t, "The bytes of a pixel.", via=_ASK)
    row_pitch = Info(c.IMAGE_ROW_PITCH, size_t, "The bytes from a row to the next.", via=_ASK)
    slice_pitch = Info(c.IMAGE_SLICE_PITCH, size_t, "The bytes from a slice or layer to the next.", via=_ASK)
    width = Info(c.IMAGE_WIDTH, size_t, "The width in pixels.", via=_ASK)
    height = Info(c.IMAGE_HEIGHT, size_t, "The height in pixels, or 0 in one dimension.", via=_ASK)
    depth = Info(c.IMAGE_DEPTH, size_t, "The depth in pixels, or 0 below three dimensions.", via=_ASK)
    array_size = Info(c.IMAGE_ARRAY_SIZE, size_t, "The layers of an image array, or 0.", via=_ASK)
    buffer = Info(c.IMAGE_BUFFER, wrapper(lambda: Buffer), "The buffer that holds it, or `None`.", via=_ASK)
    num_mip_levels = Info(c.IMAGE_NUM_MIP_LEVELS, uint, "Always 0 in OpenCL 1.2.", via=_ASK)
    num_samples = Info(c.IMAGE_NUM_SAMPLES, uint, "Always 0 in OpenCL 1.2.", via=_ASK)

    @property
    def target(self) -> int:
        """The target of the OpenGL texture that it shares."""
        self._scope.require_gl("clGetGLTextureInfo", c.INVALID_GL_OBJECT)
        return uint.ask(lib.clGetGLTextureInfo, self._handle, c.GL_TEXTURE_TARGET)

    @property
    def gl_mipmap_level(self) -> int:
        """The level of the OpenGL texture that it shares."""
        self._scope.require_gl("clGetGLTextureInfo", c.INVALID_GL_OBJECT)
        return sint.ask(lib.clGetGLTextureInfo, self._handle, c.GL_MIPMAP_LEVEL)

    def image_info(self, name: int) -> bytes:
        """The raw answer to an `IMAGE_` query."""
        return query(_ASK, self._handle, name=name)

    @classmethod
    def _of(cls, handle: int, scope: Scope, lengths: Triple) -> Image:
        image = cls()
        image._handle, image._root, image._scope, image._cache = handle, +handle, scope, {}
        image._lengths, image._argument_in = lengths, None
        return image

    @classmethod
    def _layout(cls, lengths: Box, element: int, row_pitch: int, slice_pitch: int, routine: str) -> Rectangle:
        """How pixels lie in host memory. A pitch of 0 means no gaps."""
        width, height, depth = lengths
        row_pitch, slice_pitch = unsigned(row_pitch, "a row pitch"), unsigned(slice_pitch, "a slice pitch")
        if cls is Image1DArray:  # Its layers run along y, but at the slice pitch.
            row_pitch, slice_pitch = slice_pitch or row_pitch, 0
        elif slice_pitch and len(cls._axes) < 3:
            raise error(
                routine, c.INVALID_VALUE, f"an {cls.__name__} takes no slice pitch, but got {slice_pitch}"
            )
        return Rectangle(
            (0, 0, 0), (width * element, height, depth), row_pitch, slice_pitch, "the data", routine
        )

    @classmethod
    def _pitches(cls, layout: Rectangle) -> tuple[int, int]:
        """A layout's pitches for the driver. Drivers read different ones for a 1D array, so both are set."""
        if cls is Image1DArray:
            return layout.row_pitch, layout.row_pitch
        return layout.row_pitch, layout.slice_pitch if len(cls._axes) == 3 else 0

    def _lie_in(self, buffer: Buffer) -> None:
        self._root, self._origin, self._parent = buffer._root, buffer._origin, buffer._handle

    def _bytes_in(self, box: Box) -> int:
        return box[3] * box[4] * box[5] * self.element_size

    def _packed(self, box: Box) -> Rectangle:
        """The bytes of a region if the image had no gaps. Mappings claim these."""
        (x, y, z, width, height, depth), element = box, self.element_size
        row = self._lengths[0] * element
        lengths = width * element, height, depth
        return Rectangle((x * element, y, z), lengths, row, row * self._lengths[1], "the image", "")

    def _describe(self) -> str:
        lengths = " x ".join(map(str, self._lengths[: len(self._axes)]))
        return " ".join((lengths, *map(enum2str, self.format)))


class Image1D(Image):
    """A row of pixels."""

    _axes, _limits, _declared_as = (0,), ("image2d_max_width",), "image1d_t"


class Image1DBuffer(Image):
    """A row of pixels that lies in a buffer."""

    _axes, _limits, _declared_as = (0,), ("image_max_buffer_size",), "image1d_buffer_t"


class Image1DArray(Image):
    """Layers of one row each. The y coordinate picks the layer."""

    _axes, _limits, _declared_as = (0, 3), ("image2d_max_width", "image_max_array_size"), "image1d_array_t"


class Image2D(Image):
    """Rows of pixels."""

    _axes, _limits, _declared_as = (0, 1), ("image2d_max_width", "image2d_max_height"), "image2d_t"


class Image2DArray(Image):
    """Layers of 2D images. The z coordinate picks the layer."""

    _axes, _limits, _declared_as = (0, 1, 3), (*Image2D._limits, "image_max_array_size"), "image2d_array_t"


class Image3D(Image):
    """A volume of pixels."""

    _axes, _declared_as = (0, 1, 2), "image3d_t"
    _limits = "image3d_max_width", "image3d_max_height", "image3d_max_depth"


CLASSES: dict[int, type[Image]] = {
    c.MEM_OBJECT_IMAGE1D: Image1D,
    c.MEM_OBJECT_IMAGE1D_BUFFER: Image1DBuffer,
    c.MEM_OBJECT_IMAGE1D_ARRAY: Image1DArray,
    c.MEM_OBJECT_IMAGE2D: Image2D,
    c.MEM_OBJECT_IMAGE2D_ARRAY: Image2DArray,
    c.MEM_OBJECT_IMAGE3D: Image3D,
}


def adopt(handle: int, scope: Scope, kind: int) -> Image:
    """The wrapper of an image that clbind did not create."""
    if kind not in CLASSES:
        raise error("Memory.from_id", c.INVALID_MEM_OBJECT, f"{enum2str(kind)} is no buffer or image")
    queries = c.IMAGE_WIDTH, c.IMAGE_HEIGHT, c.IMAGE_DEPTH, c.IMAGE_ARRAY_SIZE
    x, y, z, *_ = [size_t.ask(_ASK, handle, queries[axis]) for axis in CLASSES[kind]._axes] + [1, 1]
    image = CLASSES[kind]._of(handle, scope, (x, y, z))
    if isinstance(image, Image1DBuffer) and (parent := image.buffer):
        image._lie_in(parent)
    return image


def _measured(scope: Scope, kind: type[Image], sizes: tuple[Any, ...]) -> tuple[Triple, list[int]]:
    """An image's lengths along x, y and z, and its sizes for the driver, with 0 for those that it lacks."""
    if (limits := scope.image_limits.get(kind)) is None:
        limits = scope.image_limits[kind] = [
            (place, axis, getter, max(getattr(device, getter) for device in scope.devices.values()))
            for place, (axis, getter) in enumerate(zip(kind._axes, kind._limits, strict=True))
        ]
    lengths, numbers, broken = [1, 1, 1], [0, 0, 0, 0], ""
    for place, axis, getter, limit in limits:
        lengths[place] = numbers[axis] = length = unsigned(sizes[axis], "an image's length")
        if not 0 < length <= limit:
            broken = broken or f"{getter} is {limit}"
    if broken:
        cause = f"an {kind.__name__} of {tuple(lengths)} needs lengths from 1 to the limit; {broken}"
        raise error("clCreateImage", c.INVALID_IMAGE_SIZE, cause)
    return (lengths[0], lengths[1], lengths[2]), numbers


def create_image(
    scope: Scope, flags: int, enumerations: tuple[int, int, int], sizes: tuple[int, int, int, int],
    pitches: tuple[int, int], data: host.Data,
) -> Image:  # fmt: skip
    """A new image of a channel order, channel type and type, and of a width, height, depth and array size."""
    routine, flags = "clCreateImage", checked_flags(flags, "clCreateImage")
    order, channel_type, image_type = _enumerations(enumerations)
    if (kind := CLASSES.get(image_type)) is None:
        raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, f"{enum2str(image_type)} is no image type")
    lengths, numbers = _measured(scope, kind, sizes)
    if (element := _ELEMENT_SIZES.get((order, channel_type))) is None:
        cause = (
            f"{enum2str(order)} and {enum2str(channel_type)} are not a channel order and type of OpenCL 1.2"
        )
        raise error(routine, c.INVALID_IMAGE_FORMAT_DESCRIPTOR, cause)
    layout = kind._layout(lengths, element, pitches[0], pitches[1], routine)

    parent, pointer, driver_pitches = None, NULL, (0, 0)
    if kind is Image1DBuffer:
        parent = live(data, Buffer, "the data of an Image1DBuffer", routine)
        if parent._scope is not scope:
            raise foreign(parent, "the buffer", routine)
        _check_room(parent._size, layout.stop, c.INVALID_IMAGE_SIZE)
    elif pointer := initial_contents(flags, data, routine):
        driver_pitches = kind._pitches(layout)
        if layout.row_pitch % element or layout.slice_pitch % layout.row_pitch:
            cause = f"the pitches {pitches} are not whole pixels of {element} bytes and whole rows"
            raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, cause)
        # Drivers copy the padding after the last row too.
        _check_room(len(pointer), layout.slice_pitch * lengths[2], c.INVALID_HOST_PTR)
        misread = scope.quirks.ignores_image_pitches and layout.size != layout.slice_pitch * lengths[2]
        slice_gaps = (
            scope.quirks.ignores_used_slice_pitch and layout.slice_pitch != layout.row_pitch * lengths[1]
        )
        if flags & c.MEM_USE_HOST_PTR and (misread or slice_gaps):
            cause = f"this driver misreads data with the pitches {pitches} in place; use MEM_COPY_HOST_PTR"
            raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, cause)
        if misread:
            rows = [ffi.buffer(pointer + start, layout.lengths[0]) for start in layout.row_starts()]
            pointer, driver_pitches = host.readable(b"".join(rows)), (0, 0)
    elif any(pitches):
        raise error(routine, c.INVALID_IMAGE_DESCRIPTOR, f"the pitches must be 0 without data, not {pitches}")

    await_room(scope, layout.stop)
    shape = ffi.new(
        "cl_image_desc *", (image_type, *numbers, *driver_pitches, 0, 0, parent._handle if parent else 0)
    )
    raw = c.INVALID_IMAGE_SIZE
    if layout.stop <= scope.largest_allocation:
        raw = lib.clCreateImage(scope.handle, flags, [(order, channel_type)], shape, pointer)
    if raw < 0:
        wanted = f"{kind.__name__} of {lengths}, {enum2str(order)} {enum2str(channel_type)}, flags {flags:#x}"
        raise error(routine, raw, f"asked for an {wanted}, of {layout.stop} bytes; {scope.limits()}")
    image = kind._of(scope.own_memory(raw), scope, lengths)
    if parent:
        image._lie_in(parent)
    elif flags & c.MEM_USE_HOST_PTR:
        image._keep(pointer, data)
    return image


def _check_room(size: int, needed: int, code: int) -> None:
    if size < needed:
        raise error("clCreateImage", code, f"the image needs {needed} bytes, but the data has {size}")


def pixels(scope: Scope, image: Image, numbers: tuple[Any, ...], what: str, routine: str) -> tuple[int, Box]:
    """The handle of an image and a region of it, once a command may use that."""
    x, y, z, width, height, depth = box = _box_numbers(numbers)
    if not (width and height and depth):
        raise empty((width, height, depth), routine)
    if not isinstance(image, Image) or image._scope is not scope:
        raise foreign(live(image, Image, what, routine), what, routine)
    handle, (right, bottom, back) = image._handle, image._lengths
    if x + width > right or y + height > bottom or z + depth > back:
        raise error(
            routine, c.INVALID_VALUE, f"the region {box[3:]} at {box[:3]} runs past {what}, {image!r}"
        )
    if scope.claims:
        image._check_unmapped(image._packed(box), routine)
    return handle, box
