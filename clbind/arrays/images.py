"""Images to and from NumPy arrays, and so Pillow."""

from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from .._api import Context, Image, Queue
from .._lowlevel import CHANNEL_CODES, CHANNEL_COUNTS, PACKED_TYPES, ImageState, QueueState, unwrap, wrap
from .._lowlevel import constants as c
from .dtypes import DType, HostArray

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


def to_image(
    queue: Queue, pixels: npt.ArrayLike | PillowImage, flags: int = 0, *, normalized: bool = True
) -> Image:
    """An image from an array or a Pillow image: (width), (height, width), or either of (height, width) and
    (depth, height, width) followed by 1 to 4 channels.

    OpenCL has no plain RGB, so three channels get an opaque fourth. Kernels see integers of 8 and 16 bits
    as floats from 0 or -1 to 1, unless `normalized` is false.
    """
    if getattr(pixels, "mode", None) in ("P", "PA"):
        raise ValueError(
            "the pixels are indices into a palette; call convert('RGBA') on the Pillow image first"
        )
    data = np.asarray(pixels)
    if not 1 <= data.ndim <= 4:
        raise ValueError(f"an image needs an array with 1 to 4 axes, not the shape {data.shape}")
    data = data if data.ndim > 2 else data[..., None]
    *lengths, channels = data.shape
    format = image_format(data.dtype.newbyteorder("="), 4 if channels == 3 else channels, normalized)
    if channels == 3:
        opaque = 1 if data.dtype.kind == "f" else np.iinfo(data.dtype).max
        data = np.concatenate([data, np.full((*lengths, 1), opaque, data.dtype)], axis=-1)
    width, height, depth, *_ = *reversed(lengths), 0, 0
    context: Context = wrap(unwrap(queue, QueueState, "the queue", "clCreateImage").context)
    return context.image(
        flags | c.MEM_COPY_HOST_PTR, *format, _TYPES[len(lengths)], width, height, depth, data=data
    )


def from_image(queue: Queue, image: Image) -> HostArray:
    """An image's pixels as a new NumPy array, with a last axis for the channels if there are several."""
    state = unwrap(image, ImageState, "the image", "clEnqueueReadImage")
    order, kind = state.format
    channels = () if kind in PACKED_TYPES or CHANNEL_COUNTS[order] == 1 else (CHANNEL_COUNTS[order],)
    pixels = np.empty((*state.lengths[: len(state.kind.axes)][::-1], *channels), CHANNEL_CODES[kind])
    queue.read_image(image, True, 0, 0, 0, *state.lengths, 0, 0, pixels, event=False)
    return pixels
