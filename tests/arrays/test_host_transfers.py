"""Downloads into given memory, views of buffers, and the awaited forms."""

import numpy as np
import pytest
from support import download, force_staging, upload

import clbind as cl

VIEWS = np.s_[...], np.s_[3], np.s_[::-2, 5::8], np.s_[2, 3], np.s_[:0]


def numbers(*shape, dtype="i4"):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@pytest.mark.anyio
@pytest.mark.parametrize("rows", [6, 3000])
@pytest.mark.parametrize("order", "CF")
async def test_get_fills_out(queue, rows, order):
    array = cl.to_device(queue, values := numbers(rows, 100))
    for view in VIEWS:
        first, second = (np.zeros(values[view].shape, "i4", order) for _ in range(2))
        assert array[view].get(out=first) is first and await array[view].get_async(out=second) is second
        assert (first == values[view]).all() and (second == values[view]).all()
        assert array[view].get().flags.owndata


@pytest.mark.parametrize("out, error, cause", [
    (np.zeros(4, "f4"), TypeError, "float32"),
    (np.zeros(4, ">i4"), TypeError, ">i4"),
    (np.zeros(5, "i4"), ValueError, r"\(5,\)"),
    (np.frombuffer(bytes(16), "i4"), ValueError, "read-only"),
    (bytearray(16), TypeError, "bytearray"),
])  # fmt: skip
def test_a_wrong_out_is_refused(queue, out, error, cause):
    with pytest.raises(error, match=cause):
        cl.zeros(queue, 4, "i4").get(out=out)


@pytest.mark.anyio
@pytest.mark.parametrize("flags", [0, cl.MEM_HOST_READ_ONLY])
@pytest.mark.parametrize("side", [0, 5, 600])
async def test_to_device_async(ctx, device, side, flags):
    queue = force_staging(ctx.queue(device))
    for values in numbers(side, side), numbers(side, side).T, numbers(side, side, dtype=">f8"), [1.5, 2]:
        array = await cl.to_device_async(queue, values, flags)
        assert array.flags == flags and np.array_equal(await array.get_async(), values)


@pytest.mark.anyio
@pytest.mark.parametrize("flags", [0, cl.MEM_HOST_READ_ONLY])
@pytest.mark.parametrize("shape", [(3, 5, 3), (700, 600, 4), (2, 3, 4, 4)])
async def test_images_can_be_awaited(ctx, device, shape, flags):
    queue, pixels = force_staging(ctx.queue(device)), numbers(*shape, dtype="u1")
    awaited = await cl.from_image_async(queue, await cl.to_image_async(queue, pixels, flags))
    assert np.array_equal(awaited[..., : shape[-1]], pixels)
    assert np.array_equal(awaited, cl.from_image(queue, cl.to_image(queue, pixels, flags)))


@pytest.mark.parametrize("shape, offset, strides", [
    ((4, 6), 0, None), (5, 0, None), ((2, 3), 8, None), ((3, 2), 92, (-24, -4)), ((4, 2), 4, (0, 8)),
    (5, 3, (7,)), ((0, 3), 96, None),
])  # fmt: skip
def test_from_buffer_shows_what_numpy_would(ctx, queue, shape, offset, strides):
    buffer = upload(ctx, values := numbers(24))
    array = cl.Array.from_buffer(queue, buffer, shape, "i4", offset, strides)
    buffer.release()
    expected = np.ndarray(shape, "i4", values, offset, strides)
    assert np.array_equal(array.get(), expected) and np.array_equal(array.copy().get(), expected)


def test_kernels_and_overlapping_assignments_reach_the_buffer(ctx, queue):
    buffer, expected = upload(ctx, numbers(1000)), numbers(1000)
    negate = ctx.build_program("kernel void f(global int *v) { v[get_global_id(0)] *= -1; }").kernel("f")
    front, back = (cl.Array.from_buffer(queue, buffer, 400, "i4", offset, (8,)) for offset in (0, 16))
    back.set(front)
    negate(queue, 400, None, front)
    expected[4:804:2] = expected[:800:2].copy()
    expected[:800:2] *= -1
    assert np.array_equal(download(queue, buffer, "i4"), expected)


@pytest.mark.parametrize("arguments, cause", [
    ((5, "i4"), "byte 0 to 20"), ((2, "i4", 12), "12 to 20"), ((2, "i4", 0, (-4,)), "-4 to 4"),
    (((2, 2), "i4", 0, (4,)), "needs 2 strides"),
])  # fmt: skip
def test_from_buffer_stays_inside_it(ctx, queue, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cl.Array.from_buffer(queue, ctx.buffer(0, 16), *arguments)


def test_a_download_leaves_mapped_gaps_alone(queue):
    array = cl.to_device(queue, values := numbers(2, 256))
    with queue.map_buffer(array.buffer, True, cl.MAP_WRITE, 256, 256):
        assert np.array_equal(array[:, 0].get(), values[:, 0])
