import numpy as np
import pytest
from conformance.common import SHAPES, box, noise, shapes
from support import download, upload

import clbind as cl


@pytest.fixture
def buffer(ctx):
    return upload(ctx, b"0123456789abcdef")


def test_buffer_maps_whole_and_writable_by_default(queue, buffer):
    with queue.map_buffer(buffer) as mapped:
        assert type(mapped) is cl.MappedBuffer and mapped.mapped and mapped.ptr
        assert (len(mapped), mapped.size, mapped.width, mapped.height, mapped.depth) == (16, 16, 16, 1, 1)
        assert (mapped.row_pitch, mapped.slice_pitch) == (0, 0)
        assert repr(mapped) == "<clbind.MappedBuffer of 16 bytes, writable>"
    assert (mapped.mapped, mapped.ptr, len(mapped)) == (False, 0, 0)
    assert repr(mapped) == "<clbind.MappedBuffer of 16 bytes, unmapped>"


def test_map_count(queue, defect, buffer):
    defect("oclgrind", "21.10", "does not count mappings")
    with queue.map_buffer(buffer):
        assert buffer.map_count == 1
    queue.finish()
    assert buffer.map_count == 0


def test_every_way_to_read(queue, buffer):
    with queue.enqueue_map_buffer(buffer, True, cl.MAP_READ, 4, 8) as mapped:
        assert mapped.data == b"456789ab" and mapped.data.readonly
        assert (mapped[0], mapped[-1], mapped[1:3], mapped[::4]) == (ord("4"), ord("b"), b"56", b"48")
        assert (mapped.get(2, 3), mapped.get(-2, 9), mapped.get(5, -1)) == (b"678", b"ab", b"9a")
        assert (mapped.get_row(2, 1), mapped.get_row(None, 6)) == (b"56", b"ab")
        assert mapped.array(">u4").tolist() == [0x34353637, 0x38396162]


@pytest.mark.parametrize("flags", [cl.MAP_WRITE, cl.MAP_READ | cl.MAP_WRITE, cl.MAP_WRITE_INVALIDATE_REGION])
def test_every_way_to_write(queue, buffer, flags):
    with queue.map_buffer(buffer, True, flags, 4, 8) as mapped:
        mapped.set(0, b"AB")
        mapped.set_row(b"C", 2)
        mapped[3], mapped[4:6] = ord("D"), b"EF"
        mapped.data[6] = ord("G")
        mapped.array()[7] = ord("H")
    assert download(queue, buffer).tobytes() == b"0123ABCDEFGHcdef"


def test_access_waits_for_a_queued_map(queue, buffer):
    filled = queue.fill_buffer(buffer, b"x", 0, 16)
    with queue.map_buffer(buffer, False, cl.MAP_READ, 12, None, filled, None) as mapped:
        assert mapped[:] == b"xxxx" and mapped.event.command_execution_status == cl.COMPLETE


def test_event_follows_the_map_and_then_the_unmap(queue, buffer):
    mapped = queue.map_buffer(buffer, False)
    mapped.wait()
    assert mapped.event.command_type == cl.COMMAND_MAP_BUFFER
    assert mapped.unmap() == mapped.event
    mapped.wait()
    assert mapped.event.command_type == cl.COMMAND_UNMAP_MEM_OBJECT


@pytest.mark.parametrize("event", [True, False])
@pytest.mark.parametrize("way", ["mapped", "queue", "another queue"])
def test_unmap_publishes_the_writes(ctx, device, queue, buffer, way, event):
    mapped, used = queue.map_buffer(buffer), ctx.queue(device) if way == "another queue" else queue
    mapped.set(0, b"new")
    done = mapped.unmap(None, event=event) if way == "mapped" else used.unmap(mapped, None, event=event)
    assert isinstance(done, cl.Event if event else type(None))
    assert download(used, buffer).tobytes() == b"new3456789abcdef"


def test_dropping_the_last_view_unmaps(queue, buffer):
    view = queue.map_buffer(buffer).array()
    view[:3] = ord("x")
    del view
    assert download(queue, buffer).tobytes() == b"xxx3456789abcdef"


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
    assert np.array_equal(shape.read(queue, image), model)


def test_pitches_describe_the_mapped_bytes(images, ctx, queue):
    shape = SHAPES[cl.Image3D]
    pixels = shape.pixels()
    with queue.map_image(shape.image(ctx, pixels), True, cl.MAP_READ, *shape.origin, *shape.part) as mapped:
        strides = mapped.slice_pitch, mapped.row_pitch, 4, 1
        found = np.ndarray((*shape.part[::-1], 4), "u1", mapped[:], strides=strides)
    assert np.array_equal(found, pixels[box(shape.origin, shape.part)])
