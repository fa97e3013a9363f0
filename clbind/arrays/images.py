"""Images to and from NumPy arrays, and so Pillow."""

import sys
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from .._api import Event, Image, Queue
from .._lowlevel import (
    ACCESS_BITS,
    CHANNEL_CODES,
    CHANNEL_COUNTS,
    PACKED_TYPES,
    ImageState,
    QueueState,
    state_of,
    unwrap,
)
from .._lowlevel import constants as c
from .dtypes import DType, HostArray
from .host import beside_loop, in_c_order

_LARGE = 1 << 20
_ORDERS = {1: c.R, 2: c.RG, 4: c.RGBA}
_NORMALIZED = c.UNORM_INT8, c.UNORM_INT16, c.SNORM_INT8, c.SNORM_INT16
_TYPES = {1: c.MEM_OBJECT_IMAGE1D, 2: c.MEM_OBJECT_IMAGE2D, 3: c.MEM_OBJECT_IMAGE3D}


class PillowImage(Protocol):
    """What NumPy reads of a Pillow image, which its `ArrayLike` leaves out."""

    @property
    def __array_interface__(self) -> Any: ...


def image_format(dtype: DType, channels: int, normalized: bool) -> tuple[int, int]:
    """The channel order and type for pixels of a dtype."""
    kinds = [kind for kind, code in CHANNEL_CODES.items() if kind not in PACKED_TYPES and dtype == code]
    if not kinds:
        raise TypeError(f"an image holds integers of 8 to 32 bits, float16 or float32, not {dtype}")
    if channels not in _ORDERS:
        raise ValueError(f"the last axis must be 1 to 4 channels, not {channels}")
    return _ORDERS[channels], min(kinds, key=lambda kind: (kind in _NORMALIZED) != normalized)


def _prepared(pixels: npt.ArrayLike | PillowImage, normalized: bool) -> tuple[HostArray, tuple[int, int]]:
    """The pixels with a last axis for the channels, as a driver takes them, and their format."""
    if getattr(pixels, "mode", None) in ("P", "PA"):
        raise ValueError(
            "the pixels are indices into a palette; call convert('RGBA') on the Pillow image first"
        )
    data = np.asarray(pixels)
    if not 1 <= data.ndim <= 4:
        raise ValueError(f"an image needs an array with 1 to 4 axes, not the shape {data.shape}")
    data, dtype = data if data.ndim > 2 else data[..., None], data.dtype.newbyteorder("=")
    *lengths, channels = data.shape
    format = image_format(dtype, 4 if channels == 3 else channels, normalized)
    if channels == 3:
        opaque = 1 if dtype.kind == "f" else np.iinfo(dtype).max
        data = np.concatenate([data, np.full((*lengths, 1), opaque, dtype)], axis=-1)
    return in_c_order(data, dtype), format


def _new_image(queue: Queue, data: HostArray, format: tuple[int, int], flags: int) -> Image:
    width, height, depth = [*data.shape[-2::-1], 0, 0][:3]
    first = data if flags & c.MEM_COPY_HOST_PTR else None
    return queue.context.image(flags, *format, _TYPES[data.ndim - 1], width, height, depth, data=first)


def _takes_a_command(queue: Queue, data: HostArray, flags: int) -> bool:
    """Whether the pixels go quicker by a write than with the image's creation, and nothing would delay it."""
    state = unwrap(queue, QueueState, "the queue", "clCreateImage")
    return state.stages and state.is_idle and data.nbytes > _LARGE and not flags & ~ACCESS_BITS


def _write(queue: Queue, image: Image, blocking: bool, data: HostArray) -> Event:
    width, height, depth = state_of(image).lengths
    return queue.write_image(image, blocking, 0, 0, 0, width, height, depth, 0, 0, data)


def to_image(
    queue: Queue, pixels: npt.ArrayLike | PillowImage, flags: int = 0, *, normalized: bool = True
) -> Image:
    """An image from an array or a Pillow image: (width), (height, width), or either of (height, width) and
    (depth, height, width) followed by 1 to 4 channels.

    OpenCL has no plain RGB, so three channels get an opaque fourth. Kernels see integers of 8 and 16 bits
    as floats from 0 or -1 to 1, unless `normalized` is false.
    """
    data, format = _prepared(pixels, normalized)
    if not _takes_a_command(queue, data, flags):
        return _new_image(queue, data, format, flags | c.MEM_COPY_HOST_PTR)
    _write(queue, image := _new_image(queue, data, format, flags), True, data)
    return image


async def to_image_async(
    queue: Queue, pixels: npt.ArrayLike | PillowImage, flags: int = 0, *, normalized: bool = True
) -> Image:
    """Await what `to_image` blocks for. Leave the pixels unchanged until then."""
    unwrap(queue, QueueState, "the queue", "clCreateImage")
    size = pixels.nbytes if isinstance(pixels, np.ndarray) else sys.maxsize
    data, format = await beside_loop(size, _prepared, pixels, normalized)
    if flags & ~ACCESS_BITS:  # The host may be forbidden to write it.
        return await beside_loop(size, _new_image, queue, data, format, flags | c.MEM_COPY_HOST_PTR)
    await _write(queue, image := _new_image(queue, data, format, flags), False, data)
    return image


def _read(queue: Queue, image: Image, blocking: bool) -> tuple[HostArray, Event]:
    state = unwrap(image, ImageState, "the image", "clEnqueueReadImage")
    order, kind = state.format
    channels = () if kind in PACKED_TYPES or CHANNEL_COUNTS[order] == 1 else (CHANNEL_COUNTS[order],)
    pixels = np.empty((*state.lengths[: len(state.kind.axes)][::-1], *channels), CHANNEL_CODES[kind])
    return pixels, queue.read_image(image, blocking, 0, 0, 0, *state.lengths, 0, 0, pixels)


def from_image(queue: Queue, image: Image) -> HostArray:
    """An image's pixels as a new NumPy array, with a last axis for the channels if there are several."""
    return _read(queue, image, True)[0]


async def from_image_async(queue: Queue, image: Image) -> HostArray:
    """Await what `from_image` blocks for."""
    pixels, done = _read(queue, image, False)
    await done
    state_of(queue).raise_refusal()
    return pixels
