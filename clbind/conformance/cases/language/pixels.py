"""Kinds of image, as kernels see them."""

from typing import NamedTuple

import numpy as np
import pytest

import clbind as cl

from .bench import given
from .scalars import vector

COLORS = {"f": "float", "i": "int", "ui": "uint"}  # by the suffix of read_image and write_image
# The channel type that holds each kind of color unchanged
WHOLE = {"f": cl.FLOAT, "i": cl.SIGNED_INT32, "ui": cl.UNSIGNED_INT32}
IMAGES = frozenset(["images"])


class Shape(NamedTuple):
    name: str
    type: int
    lengths: tuple  # along x, y and z, the last of which counts the layers of an array
    layered: bool = False

    @property
    def coordinates(self):
        """The width of the vector that addresses a pixel."""
        return (1, 2, 4)[len(self.lengths) - 1]

    def coordinate_type(self, name):
        return vector(name, self.coordinates)

    def addresses(self, columns, dtype):
        """A kernel's input, from an array for each coordinate."""
        return given(np.column_stack([*columns, 0 * columns[0]][: self.coordinates]).astype(dtype))

    def image(self, bench, flags, order, channel_type, pixels):
        """An image with these pixels, whose last axis but the channels is x."""
        context = bench.queue.context
        if (order, channel_type) not in context.supported_image_formats(flags, self.type):
            pytest.skip(
                f"the device lacks {self.name} of {cl.enum2str(order)} and {cl.enum2str(channel_type)}"
            )
        extent = [*self.lengths[: len(self.lengths) - self.layered], 0, 0][:3]
        sizes = *extent, self.lengths[-1] if self.layered else 0
        if self.type == cl.MEM_OBJECT_IMAGE1D_BUFFER:
            buffer = context.buffer_sv(cl.MEM_READ_WRITE | cl.MEM_COPY_HOST_PTR, pixels)
            return context.image(flags, order, channel_type, self.type, *sizes, data=buffer)
        return context.image(
            flags | cl.MEM_COPY_HOST_PTR, order, channel_type, self.type, *sizes, data=pixels
        )

    def read(self, bench, image, like):
        pixels = np.empty_like(like)
        bench.queue.read_image(image, True, 0, 0, 0, *[*self.lengths, 1, 1][:3], 0, 0, pixels)
        return pixels

    def reader(self, suffix):
        return f"""
kernel void KERNEL(read_only {self.name}_t image, global const {self.coordinate_type("int")} *at,
                   global {COLORS[suffix]}4 *out) {{
    out[get_global_id(0)] = read_image{suffix}(image, at[get_global_id(0)]);
}}"""

    def sampling_reader(self, suffix, coordinate, flags):
        """It reads with the sampler that it is given, and then with a constant one of these flags."""
        return f"""
kernel void KERNEL(read_only {self.name}_t image, sampler_t given,
                   global const {self.coordinate_type(coordinate)} *at, global {COLORS[suffix]}4 *out) {{
    const sampler_t fixed = {flags};
    size_t i = get_global_id(0), n = get_global_size(0);
    out[i] = read_image{suffix}(image, given, at[i]);
    out[n + i] = read_image{suffix}(image, fixed, at[i]);
}}"""

    def writer(self, suffix):
        return f"""
kernel void KERNEL(write_only {self.name}_t image, global const {self.coordinate_type("int")} *at,
                   global const {COLORS[suffix]}4 *colors) {{
    write_image{suffix}(image, at[get_global_id(0)], colors[get_global_id(0)]);
}}"""

    def every_pixel(self):
        """An array for each coordinate, in the order of memory."""
        return list(np.indices(self.lengths[::-1]).reshape(len(self.lengths), -1)[::-1])


SHAPES = [
    Shape("image1d", cl.MEM_OBJECT_IMAGE1D, (7,)),
    Shape("image1d_array", cl.MEM_OBJECT_IMAGE1D_ARRAY, (7, 4), layered=True),
    Shape("image2d", cl.MEM_OBJECT_IMAGE2D, (7, 5)),
    Shape("image2d_array", cl.MEM_OBJECT_IMAGE2D_ARRAY, (7, 5, 4), layered=True),
    Shape("image3d", cl.MEM_OBJECT_IMAGE3D, (7, 5, 3)),
]
IN_BUFFER = Shape("image1d_buffer", cl.MEM_OBJECT_IMAGE1D_BUFFER, (48,))
