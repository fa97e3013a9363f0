"""Images."""

from __future__ import annotations

from .._core.image import ImageState, decode_format
from .._native import constants as c
from .._native.extension import lib
from .._native.info import query, sint, size_t, uint
from .base import Info, wrapper
from .memory import Buffer, Memory

_ASK = lib.clGetImageInfo


class Image(Memory):
    """Pixels on the device."""

    _state: ImageState

    format = Info(c.IMAGE_FORMAT, decode_format, "The channel order and the channel type.", via=_ASK)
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
        self._state.context.require_gl("clGetGLTextureInfo", c.INVALID_GL_OBJECT)
        return uint.ask(lib.clGetGLTextureInfo, self._state.handle, c.GL_TEXTURE_TARGET)

    @property
    def gl_mipmap_level(self) -> int:
        """The level of the OpenGL texture that it shares."""
        self._state.context.require_gl("clGetGLTextureInfo", c.INVALID_GL_OBJECT)
        return sint.ask(lib.clGetGLTextureInfo, self._state.handle, c.GL_MIPMAP_LEVEL)

    def image_info(self, name: int) -> bytes:
        """The raw answer to an `IMAGE_` query."""
        return query(_ASK, self._state.handle, name=name)


class Image1D(Image):
    """A row of pixels."""


class Image1DBuffer(Image):
    """A row of pixels that lies in a buffer."""


class Image1DArray(Image):
    """Layers of one row each. The y coordinate picks the layer."""


class Image2D(Image):
    """Rows of pixels."""


class Image2DArray(Image):
    """Layers of 2D images. The z coordinate picks the layer."""


class Image3D(Image):
    """A volume of pixels."""
