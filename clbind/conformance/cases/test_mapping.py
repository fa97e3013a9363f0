import numpy as np
import pytest

import clbind as cl

from .common import SHAPES, box, download, eventually, noise, same, shapes, upload

pytestmark = pytest.mark.spec("Accessing Mapped Regions of a Memory Object")


@pytest.fixture
def buffer(ctx):
    return upload(ctx, b"0123456789abcdef")


def test_map_count(queue, buffer):
    with queue.map_buffer(buffer):
        assert buffer.map_count == 1
    queue.finish()
    eventually(lambda: buffer.map_count == 0, 2, "a map count of 0 after the unmap")  # It may be stale.


def test_separate_regions_are_mapped_at_once(queue, buffer):
    with queue.map_buffer(buffer, size=4) as head, queue.map_buffer(buffer, offset=12) as tail:
        head[:], tail[:] = tail[:], head[:]
    assert download(queue, buffer).tobytes() == b"cdef456789ab0123"


def test_sub_buffer_maps_its_own_bytes(ctx, device, queue):
    origin = device.mem_base_addr_align // 8
    data = noise(2 * origin)
    with queue.map_buffer(upload(ctx, data).sub_buffer_region(0, origin, 16), offset=4) as mapped:
        assert mapped[:] == data[origin + 4 : origin + 16].tobytes()


@shapes()
def test_image_maps_whole_by_default(images, ctx, queue, shape):
    pixels = shape.pixels()
    with queue.enqueue_map_image(shape.image(ctx, pixels)) as mapped:
        assert type(mapped) is cl.MappedImage and mapped.element_size == 4
        assert (mapped.width, mapped.height, mapped.depth) == shape.lengths
        rows = [mapped.get_row(None, 0, y, z) for z, y in np.ndindex(pixels.shape[:2])]
    assert b"".join(rows) == pixels.tobytes()


@shapes()
def test_image_region_is_read_and_written_by_rows(images, ctx, queue, shape):
    model = shape.pixels()
    image, region = shape.image(ctx, model), model[box(shape.origin, shape.part)]
    with queue.map_image(image, False, cl.MAP_READ | cl.MAP_WRITE, *shape.origin, *shape.part) as mapped:
        for z, y in np.ndindex(region.shape[:2]):
            assert mapped.get_row(2, 1, y, z) == region[z, y, 1:3].tobytes()
            region[z, y, 2:] ^= 0xFF
            mapped.set_row(region[z, y, 2:], 2, y, z)
    same(shape.read(queue, image), model)


def test_pitches_describe_the_mapped_bytes(images, ctx, queue):
    shape = SHAPES[cl.Image3D]
    pixels = shape.pixels()
    with queue.map_image(shape.image(ctx, pixels), True, cl.MAP_READ, *shape.origin, *shape.part) as mapped:
        strides = mapped.slice_pitch, mapped.row_pitch, 4, 1
        found = np.ndarray((*shape.part[::-1], 4), "u1", mapped[:], strides=strides)
    same(found, pixels[box(shape.origin, shape.part)])
