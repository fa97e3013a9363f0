"""Data and models that several features share."""

import re
import time
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

import clbind as cl

RGBA8 = cl.RGBA, cl.UNSIGNED_INT8
COPY = cl.MEM_READ_WRITE | cl.MEM_COPY_HOST_PTR
ADD = "kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }"


def upload(ctx, data, flags=cl.MEM_READ_WRITE):
    return ctx.buffer_sv(flags | cl.MEM_COPY_HOST_PTR, data)


def download(queue, buffer, dtype="u1"):
    data = bytearray()
    queue.read_buffer(buffer, True, 0, buffer.size, data)
    return np.frombuffer(data, dtype)


def eventually(condition, seconds=20, what="it to happen"):
    """Wait for what another thread will bring about."""
    deadline = time.perf_counter() + seconds
    while not condition():
        assert time.perf_counter() < deadline, f"expected {what}, but {seconds} s have passed without"
        time.sleep(0.001)


def version_of(device):
    """The device's OpenCL version, such as (1, 2)."""
    return tuple(map(int, re.match(r"OpenCL (\d+)\.(\d+)", device.version).groups()))


def same(found, expected, what="elements"):
    """Fail unless two arrays are equal, and say where they are not."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    if not np.array_equal(found, expected):
        wrong = found != expected
        first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        pytest.fail(
            f"{np.count_nonzero(wrong)} of {wrong.size} {what} differ; "
            f"at {list(first)} expected {expected[first]}, got {found[first]}"
        )


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype="u1")


def aligned(data):
    """A copy that starts on a page, as drivers like it for MEM_USE_HOST_PTR."""
    store = np.empty(data.nbytes + 4096, "u1")
    copy = store[-store.ctypes.data % 4096 :][: data.nbytes].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


@contextmanager
def refused(code):
    with pytest.raises(cl.OpenCLError) as caught:
        yield caught
        pytest.fail(f"expected {cl.err2str(code)}, got SUCCESS")
    assert caught.value.name == cl.err2str(code)


def need_partition(device, way):
    if way not in device.partition_properties or device.partition_max_sub_devices < 2:
        pytest.skip(f"the device lacks {cl.enum2str(way)}")


def box(origin, lengths):
    """The NumPy index of a region that is given as x, y and z."""
    return tuple(slice(start, start + n) for start, n in zip(origin[::-1], lengths[::-1], strict=True))


class Shape(NamedTuple):
    """An image type with a size, and a part of it that touches no edge."""

    kind: type
    type: int
    sizes: tuple  # width, height, depth and array size
    lengths: tuple  # along x, y and z

    @property
    def origin(self):
        return tuple(min(start, n - 1) for start, n in zip((2, 1, 1), self.lengths, strict=True))

    @property
    def part(self):
        return tuple(max(n - less, 1) for less, n in zip((3, 2, 2), self.lengths, strict=True))

    def pixels(self, seed=0):
        return noise(*self.lengths[::-1], 4, seed=seed)

    def image(self, ctx, pixels):
        if self.kind is cl.Image1DBuffer:
            return ctx.image(cl.MEM_READ_WRITE, *RGBA8, self.type, *self.sizes, data=upload(ctx, pixels))
        return ctx.image(COPY, *RGBA8, self.type, *self.sizes, data=pixels)

    def read(self, queue, image):
        pixels = np.empty((*self.lengths[::-1], 4), "u1")
        queue.read_image(image, True, 0, 0, 0, *self.lengths, 0, 0, pixels)
        return pixels


SHAPES = {
    each.kind: each
    for each in (
        Shape(cl.Image1D, cl.MEM_OBJECT_IMAGE1D, (8, 0, 0, 0), (8, 1, 1)),
        Shape(cl.Image1DBuffer, cl.MEM_OBJECT_IMAGE1D_BUFFER, (8, 0, 0, 0), (8, 1, 1)),
        Shape(cl.Image1DArray, cl.MEM_OBJECT_IMAGE1D_ARRAY, (8, 0, 0, 5), (8, 5, 1)),
        Shape(cl.Image2D, cl.MEM_OBJECT_IMAGE2D, (8, 5, 0, 0), (8, 5, 1)),
        Shape(cl.Image2DArray, cl.MEM_OBJECT_IMAGE2D_ARRAY, (8, 5, 0, 4), (8, 5, 4)),
        Shape(cl.Image3D, cl.MEM_OBJECT_IMAGE3D, (8, 5, 4, 0), (8, 5, 4)),
    )
}


def shapes(*kinds):
    """Runs a test for these image classes, or for all six."""
    kinds = kinds or SHAPES
    return pytest.mark.parametrize("shape", [pytest.param(SHAPES[kind], id=kind.__name__) for kind in kinds])
