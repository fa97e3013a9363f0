"""The six image types, against a NumPy model whose axes are z, y, x and the channel."""

import pytest

import clbind as cl

from .common import COPY, RGBA8, SHAPES, aligned, box, download, noise, same, shapes, upload

pytestmark = [pytest.mark.spec("Image Objects"), pytest.mark.usefixtures("images")]

# One work item does it all, so that a driver compiles the kernel only once.
KERNELS = """
#define ALONG(axis) for (int axis = 0; axis < shape.axis; axis++)
#define READ(name, type, where) \\
    kernel void read_##name(read_only type image, int4 shape, global uchar4 *out) \\
    { ALONG(z) ALONG(y) ALONG(x) *out++ = convert_uchar4(read_imageui(image, where)); }
READ(Image1D, image1d_t, x)
READ(Image1DBuffer, image1d_buffer_t, x)
READ(Image1DArray, image1d_array_t, (int2)(x, y))
READ(Image2D, image2d_t, (int2)(x, y))
READ(Image2DArray, image2d_array_t, (int4)(x, y, z, 0))
READ(Image3D, image3d_t, (int4)(x, y, z, 0))
kernel void paint(write_only image2d_t image) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imageui(image, (int2)(x, y), (uint4)(x, y, x * y, 255));
}
"""


def padded(shape, lengths):
    """Host pixels with gaps after each row and slice, and the pitches that describe them."""
    width, height, depth = lengths
    layered = shape.kind in (cl.Image2DArray, cl.Image3D)
    host = noise(depth, height + layered, width + 3, 4, seed=2)
    if shape.kind is cl.Image1DArray:
        return host, (0, host.strides[1])
    return host, (host.strides[1], host.strides[0] * layered)


@shapes()
def test_image_reports_its_geometry(ctx, shape):
    image = shape.image(ctx, shape.pixels())
    assert (type(image), image.type, image.format, image.element_size) == (shape.kind, shape.type, RGBA8, 4)
    assert (image.width, image.height, image.depth, image.array_size) == shape.sizes
    assert (image.num_mip_levels, image.num_samples) == (0, 0)
    assert (image.buffer is None) == (shape.kind is not cl.Image1DBuffer)


@shapes()
def test_image_reports_its_pitches(ctx, shape):
    image = shape.image(ctx, shape.pixels())
    assert image.row_pitch >= 4 * shape.lengths[0]
    if any(shape.sizes[2:]):
        assert image.slice_pitch >= image.row_pitch * max(shape.sizes[1], 1)
    else:
        assert image.slice_pitch == 0


@shapes()
def test_read_a_region(ctx, queue, shape):
    model, found = shape.pixels(), bytearray()
    queue.read_image(shape.image(ctx, model), False, *shape.origin, *shape.part, 0, 0, found).wait()
    same(found, model[box(shape.origin, shape.part)].ravel(), "bytes")


@shapes()
def test_read_with_pitches_leaves_the_gaps(ctx, queue, shape):
    pixels, (found, pitches) = shape.pixels(), padded(shape, shape.part)
    model = found.copy()
    queue.read_image(shape.image(ctx, pixels), True, *shape.origin, *shape.part, *pitches, found)
    model[box((0, 0, 0), shape.part)] = pixels[box(shape.origin, shape.part)]
    same(found, model)


@shapes()
def test_write_a_region_with_pitches(ctx, queue, shape):
    model, (host, pitches) = shape.pixels(), padded(shape, shape.part)
    image = shape.image(ctx, model)
    queue.write_image(image, False, *shape.origin, *shape.part, *pitches, host)
    model[box(shape.origin, shape.part)] = host[box((0, 0, 0), shape.part)]
    same(shape.read(queue, image), model)


@shapes(*(kind for kind in SHAPES if kind is not cl.Image1DBuffer))
@pytest.mark.parametrize("flags", [cl.MEM_COPY_HOST_PTR, cl.MEM_USE_HOST_PTR], ids=["copied", "used"])
def test_create_from_data_with_pitches(ctx, queue, shape, flags):
    host, pitches = padded(shape, shape.lengths)
    image = ctx.image(flags, *RGBA8, shape.type, *shape.sizes, *pitches, data=aligned(host))
    same(shape.read(queue, image), host[box((0, 0, 0), shape.lengths)])


@shapes()
def test_fill_a_region(ctx, queue, shape):
    model = shape.pixels()
    image = shape.image(ctx, model)
    queue.fill_image(image, 1, 2, 3, 250, *shape.origin, *shape.part)
    model[box(shape.origin, shape.part)] = 1, 2, 3, 250
    same(shape.read(queue, image), model)


@shapes()
def test_copy_a_region(ctx, queue, shape):
    source, model = shape.pixels(), shape.pixels(seed=1)
    target = shape.image(ctx, model)
    queue.copy_image(shape.image(ctx, source), target, *shape.origin, 1, 0, 0, *shape.part)
    model[box((1, 0, 0), shape.part)] = source[box(shape.origin, shape.part)]
    same(shape.read(queue, target), model)


def test_copy_a_plane_into_a_volume(ctx, queue):
    plane, model = noise(5, 8, 4), noise(4, 5, 8, 4, seed=1)
    flat, volume = ctx.image2d(COPY, *RGBA8, 8, 5, 0, plane), ctx.image3d(COPY, *RGBA8, 8, 5, 4, 0, 0, model)
    queue.copy_image(flat, volume, 0, 0, 0, 0, 0, 2, 8, 5, 1)
    model[2] = plane
    same(SHAPES[cl.Image3D].read(queue, volume), model)


@shapes()
def test_copy_a_region_to_a_buffer(ctx, queue, shape):
    pixels = shape.pixels()
    expected = pixels[box(shape.origin, shape.part)].tobytes()
    buffer = upload(ctx, bytes(len(expected) + 20))
    queue.copy_image_to_buffer(shape.image(ctx, pixels), buffer, *shape.origin, *shape.part, 16)
    same(download(queue, buffer), list(bytes(16) + expected + bytes(4)), "bytes")


@shapes()
def test_copy_a_buffer_to_a_region(ctx, queue, shape):
    model, patch = shape.pixels(), noise(*shape.part[::-1], 4, seed=1)
    image = shape.image(ctx, model)
    queue.copy_buffer_to_image(
        upload(ctx, bytes(16) + patch.tobytes()), image, 16, *shape.origin, *shape.part
    )
    model[box(shape.origin, shape.part)] = patch
    same(shape.read(queue, image), model)


def test_copy_through_a_sub_buffer(ctx, device, queue):
    shape, origin = SHAPES[cl.Image2D], device.mem_base_addr_align // 8
    pixels, target = shape.pixels(), shape.image(ctx, shape.pixels(seed=1))
    whole = upload(ctx, bytes(origin + pixels.nbytes))
    part = whole.sub_buffer_region(0, origin, pixels.nbytes)
    queue.copy_image_to_buffer(shape.image(ctx, pixels), part, 0, 0, 0, *shape.lengths, 0)
    queue.copy_buffer_to_image(part, target, 0, 0, 0, 0, *shape.lengths)
    same(download(queue, whole)[origin:], pixels.ravel())
    same(shape.read(queue, target), pixels)


def test_buffer_image_shares_its_buffer(ctx, queue):
    shape, buffer = SHAPES[cl.Image1DBuffer], ctx.buffer(cl.MEM_READ_WRITE, 32)
    image = ctx.image(cl.MEM_READ_WRITE, *RGBA8, shape.type, 8, 0, data=buffer)
    assert image.buffer == buffer and type(image.buffer) is cl.BufferObj
    queue.write_buffer(buffer, True, 0, shape.pixels())
    buffer.release()
    same(shape.read(queue, image), shape.pixels())


@shapes()
def test_kernel_reads_every_pixel(ctx, queue, build, shape):
    pixels = shape.pixels()
    read, out = build(KERNELS).kernel(f"read_{shape.kind.__name__}"), ctx.buffer(0, pixels.nbytes)
    read(queue, 1, None, shape.image(ctx, pixels), (*shape.lengths, 0), out)
    same(download(queue, out), pixels.ravel())


def test_kernel_writes_every_pixel(ctx, queue, build):
    image = ctx.image2d(cl.MEM_WRITE_ONLY, *RGBA8, 8, 5)
    build(KERNELS).kernel("paint")(queue, (8, 5), None, image)
    expected = [[[x, y, x * y, 255] for x in range(8)] for y in range(5)]
    assert SHAPES[cl.Image2D].read(queue, image)[0].tolist() == expected
