"""Offsets, sizes, pitches, regions and flags."""

import numpy as np
import pytest
from mistakes.rig import COPY, RGBA8, USE, each, refused
from support import download

import clbind as cl

LINEAR = {
    "read": lambda rig, buffer, at, size: rig.queue.read_buffer(buffer, True, at, size, bytearray()),
    "fill": lambda rig, buffer, at, size: rig.queue.fill_buffer(buffer, b"x", at, size),
    "copy from": lambda rig, buffer, at, size: rig.queue.copy_buffer(
        buffer, rig.ctx.buffer(0, 256), at, 0, size
    ),
    "copy to": lambda rig, buffer, at, size: rig.queue.copy_buffer(
        rig.ctx.buffer(0, 256), buffer, 0, at, size
    ),
    "map": lambda rig, buffer, at, size: rig.queue.map_buffer(buffer, True, cl.MAP_READ, at, size),
}
# Each takes the origin, the region and the pitches of `rig.data`.
RECTANGULAR = {
    "read": lambda rig, at, size, pitches: rig.queue.read_buffer_rect(
        rig.data, True, *at, 0, 0, 0, *size, *pitches, 0, 0, bytearray()
    ),
    "write": lambda rig, at, size, pitches: rig.queue.write_buffer_rect(
        rig.data, True, *at, 0, 0, 0, *size, *pitches, 0, 0, bytes(256)
    ),
    "copy from": lambda rig, at, size, pitches: rig.queue.copy_buffer_rect(
        rig.data, rig.ctx.buffer(0, 256), *at, 0, 0, 0, *size, *pitches, 0, 0
    ),
    "copy to": lambda rig, at, size, pitches: rig.queue.copy_buffer_rect(
        rig.ctx.buffer(0, 256), rig.data, 0, 0, 0, *at, *size, 0, 0, *pitches
    ),
}
PIXELS = {
    "read": lambda rig, image, at, size: rig.queue.read_image(image, True, *at, *size, 0, 0, bytearray()),
    "write": lambda rig, image, at, size: rig.queue.write_image(image, True, *at, *size, 0, 0, bytes(256)),
    "fill": lambda rig, image, at, size: rig.queue.fill_image(image, 1, 2, 3, 4, *at, *size),
    "copy from": lambda rig, image, at, size: rig.queue.copy_image(image, rig.image(), *at, 0, 0, 0, *size),
    "copy to": lambda rig, image, at, size: rig.queue.copy_image(rig.image(), image, 0, 0, 0, *at, *size),
    "to buffer": lambda rig, image, at, size: rig.queue.copy_image_to_buffer(image, rig.data, *at, *size, 0),
    "from buffer": lambda rig, image, at, size: rig.queue.copy_buffer_to_image(
        rig.data, image, 0, *at, *size
    ),
    "map": lambda rig, image, at, size: rig.queue.map_image(image, True, cl.MAP_READ, *at, *size),
}


@each("command", LINEAR)
@each("offset, size", [(0, 65), (64, 1), (60, 8), (2**32, 4), (0, 2**32 + 4), (2**64 - 4, 8), (8, 2**64 - 4)])
def test_range_past_the_end(rig, command, offset, size):
    with refused("INVALID_VALUE", f"{size} bytes at offset", "run past"):
        LINEAR[command](rig, rig.data, offset, size)
    assert rig.untouched()


@each("command", LINEAR)
@each("number, kind", [(-4, OverflowError), (2**64, OverflowError), (0.5, ValueError), ("4", TypeError)])
def test_offset_or_size_that_is_no_size(rig, command, number, kind):
    word = "str" if kind is TypeError else number
    with refused(kind, "offset", word):
        LINEAR[command](rig, rig.data, number, 4)
    with refused(kind, "size", word):
        LINEAR[command](rig, rig.data, 0, number)


@each("offset", [61, 2**32, 2**64 - 2])
def test_write_past_the_end(rig, offset):
    with refused("INVALID_VALUE", f"4 bytes at offset {offset}", "64 bytes"):
        rig.queue.write_buffer(rig.data, True, offset, b"abcd")
    assert rig.untouched()


@each("command", ["read", "fill", "copy from", "copy to"])
@each("offset", [0, 64])
def test_no_bytes_is_no_work(rig, command, offset):
    LINEAR[command](rig, rig.data, offset, 0).wait()
    assert rig.untouched()


@each("command", LINEAR)
def test_not_a_buffer_of_this_context(rig, command):
    with refused(TypeError, "Buffer", "Image2D"):
        LINEAR[command](rig, rig.image(), 0, 4)
    with refused("INVALID_CONTEXT", "another context"):
        LINEAR[command](rig, rig.other.buffer(0, 64), 0, 4)


@each("command", RECTANGULAR)
@each("origin, region, pitches, kind, word", [
    ((60, 0, 0), (8, 1, 1), (0, 0), "INVALID_VALUE", "offset 60"),
    ((0, 7, 0), (8, 2, 1), (8, 0), "INVALID_VALUE", "offset 56"),
    ((0, 0, 1), (8, 8, 1), (8, 64), "INVALID_VALUE", "offset 64"),
    ((0, 0, 0), (4, 2, 1), (2**40, 0), "INVALID_VALUE", 2**40 + 4),
    ((0, 2**61, 0), (8, 1, 1), (8, 0), "INVALID_VALUE", 2**61),
    ((0, 0, 0), (2**32, 2**32, 1), (0, 0), "INVALID_VALUE", 2**32),
    ((2**64 - 1, 0, 0), (2, 1, 1), (0, 0), "INVALID_VALUE", 2**64 - 1),
    ((0, 0, 0), (8, 2, 1), (4, 0), "INVALID_VALUE", "row pitch 4"),
    ((0, 0, 0), (4, 2, 2), (4, 4), "INVALID_VALUE", "slice pitch 4"),
    ((0, 0, 0), (4, 2, 2), (4, 10), "INVALID_VALUE", "slice pitch 10"),
    ((0, 0, 0), (4, 4, 0), (0, 0), "INVALID_VALUE", "(4, 4, 0)"),
    ((0, -1, 0), (4, 1, 1), (0, 0), OverflowError, -1),
    ((0, 0, 0), (4, 1, 1), (-8, 0), OverflowError, -8),
])  # fmt: skip
def test_bad_rectangle(rig, command, origin, region, pitches, kind, word):
    with refused(kind, word):
        RECTANGULAR[command](rig, origin, region, pitches)
    assert rig.untouched()


def test_rectangle_past_the_host_memory(rig):
    place = 0, 0, 0, 0, 1, 0, 8, 2, 1, 0, 0, 16, 0
    with refused("INVALID_VALUE", 40, 39):
        rig.queue.write_buffer_rect(rig.data, True, *place, bytes(39))
    with refused(ValueError, 40, 39):
        rig.queue.read_buffer_rect(rig.data, True, *place, np.zeros(39, "u1"))


@each("command", PIXELS)
@each("origin, region", [
    ((1, 0, 0), (4, 1, 1)), ((0, 4, 0), (1, 1, 1)), ((0, 0, 1), (1, 1, 1)), ((0, 0, 0), (4, 4, 2)),
    ((0, 0, 0), (4, 4, 0)), ((2**64 - 1, 0, 0), (2, 1, 1)), ((0, 0, 0), (2**62, 4, 1)),
])  # fmt: skip
def test_region_outside_the_image(rig, command, origin, region):
    with refused("INVALID_VALUE", region):
        PIXELS[command](rig, rig.image(), origin, region)


@each("command", PIXELS)
def test_not_an_image_of_this_context(rig, command):
    with refused(TypeError, "Image", "Buffer"):
        PIXELS[command](rig, rig.data, (0, 0, 0), (1, 1, 1))
    with refused("INVALID_CONTEXT", "another context"):
        PIXELS[command](rig, rig.image(rig.other), (0, 0, 0), (1, 1, 1))


def test_pixels_past_the_other_side(rig):
    image, whole = rig.image(), (0, 0, 0, 4, 4, 1)
    with refused("INVALID_VALUE", 64, 63):
        rig.queue.write_image(image, True, *whole, 0, 0, bytes(63))
    with refused(ValueError, 112, 64):
        rig.queue.read_image(image, True, *whole, 32, 0, np.zeros(64, "u1"))
    with refused("INVALID_VALUE", "row pitch 4", 16):
        rig.queue.read_image(image, True, *whole, 4, 0, bytearray())
    with refused("INVALID_VALUE", "64 bytes at offset 4"):
        rig.queue.copy_image_to_buffer(image, rig.data, *whole, 4)
    with refused("INVALID_VALUE", 2**64 - 4):
        rig.queue.copy_buffer_to_image(rig.data, image, 2**64 - 4, *whole)
    with refused("IMAGE_FORMAT_MISMATCH", "FLOAT", "UNSIGNED_INT8"):
        rig.queue.copy_image(image, rig.ctx.image2d(0, cl.RGBA, cl.FLOAT, 4, 4), 0, 0, 0, *whole)


def test_overlapping_copies(rig):
    step = rig.device.mem_base_addr_align // 8
    whole, image = rig.ctx.buffer(0, 4 * step), rig.image()
    part = whole.sub_buffer_region(0, step, step)
    with refused("MEM_COPY_OVERLAP", "8 bytes at offsets 0 and 4"):
        rig.queue.copy_buffer(rig.data, rig.data, 0, 4, 8)
    with refused("MEM_COPY_OVERLAP", step + 4):
        rig.queue.copy_buffer(part, whole, 0, step + 4, 8)
    with refused("MEM_COPY_OVERLAP", "(2, 1, 0)"):
        rig.queue.copy_buffer_rect(rig.data, rig.data, 0, 0, 0, 2, 1, 0, 4, 2, 1, 8, 0, 8, 0)
    with refused("MEM_COPY_OVERLAP", "(1, 1, 0)"):
        rig.queue.copy_image(image, image, 0, 0, 0, 1, 1, 0, 2, 2, 1)


@each("length, offset, size", [(0, 0, 8), (3, 0, 6), (256, 0, 0), (4, 2, 8), (4, 0, 6)])
def test_bad_fill_pattern(rig, length, offset, size):
    with refused("INVALID_VALUE", f"{length} bytes", f"{offset} and {size}"):
        rig.queue.fill_buffer(rig.data, bytes(length), offset, size)


@each("command", ["rectangle", "image"])
def test_sub_buffer_in_every_copy(rig, command):
    step, queue, whole_image = rig.device.mem_base_addr_align // 8, rig.queue, (0, 0, 0, 4, 4, 1)
    whole = rig.ctx.buffer_sv(COPY, bytes(step) + b"s" * 64 + bytes(2 * step - 64))
    source, target = (whole.sub_buffer_region(0, origin, 64) for origin in (step, 2 * step))
    if command == "rectangle":
        queue.copy_buffer_rect(source, target, 0, 0, 0, 0, 0, 0, 16, 4, 1, 0, 0, 0, 0)
    else:
        queue.copy_buffer_to_image(source, image := rig.image(), 0, *whole_image)
        queue.copy_image_to_buffer(image, target, *whole_image, 0)
    assert download(queue, whole).tobytes() == bytes(step) + (b"s" * 64 + bytes(step - 64)) * 2


def test_bad_sub_buffer(rig):
    step = rig.device.mem_base_addr_align // 8
    whole = rig.ctx.buffer(cl.MEM_READ_ONLY, 2 * step)
    for flags, origin, size, code, word in [
        (0, step, step + 1, "INVALID_VALUE", step + 1),
        (0, 2**64 - step, 2 * step, "INVALID_VALUE", 2**64 - step),
        (0, 0, 0, "INVALID_BUFFER_SIZE", "0 bytes"),
        (0, 1, 4, "MISALIGNED_SUB_BUFFER_OFFSET", step),
        (cl.MEM_WRITE_ONLY, 0, 4, "INVALID_VALUE", "flags 0x2"),
        (USE, 0, 4, "INVALID_VALUE", "flags 0x8"),
    ]:
        with refused(code, word):
            whole.sub_buffer_region(flags, origin, size)


def test_more_memory_than_the_device_allows(rig):
    limit = rig.device.max_mem_alloc_size
    for size in 0, limit + 1, 2**63, 2**64 - 1:
        with refused("INVALID_BUFFER_SIZE", f"{size} bytes", limit):
            rig.ctx.buffer(0, size)
    with refused(OverflowError, -1):
        rig.ctx.buffer(0, -1)
    edges = rig.device.image3d_max_width, rig.device.image3d_max_height, rig.device.image3d_max_depth
    with refused("INVALID_IMAGE_SIZE", 16 * edges[0] * edges[1] * edges[2], limit):
        rig.ctx.image3d(0, cl.RGBA, cl.FLOAT, *edges)


@each("flags, data, code", [
    (COPY, None, "INVALID_HOST_PTR"), (USE, None, "INVALID_HOST_PTR"), (0, b"data", "INVALID_HOST_PTR"),
    (COPY | USE, b"data", "INVALID_VALUE"), (USE | cl.MEM_ALLOC_HOST_PTR, b"data", "INVALID_VALUE"),
    (cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY, None, "INVALID_VALUE"),
    (cl.MEM_HOST_READ_ONLY | cl.MEM_HOST_NO_ACCESS, None, "INVALID_VALUE"),
])  # fmt: skip
def test_flags_that_contradict(rig, flags, data, code):
    with refused(code, f"{flags:#x}"):
        rig.ctx.buffer_sv(flags, data) if data else rig.ctx.buffer(flags, 4)
    with refused(code, f"{flags:#x}"):
        rig.ctx.image2d(flags, *RGBA8, 1, 1, 0, data)


@each("command", ["read", "map"])
def test_host_access_that_the_flags_forbid(rig, command):
    with refused("INVALID_OPERATION", "MEM_HOST_"):
        LINEAR[command](rig, rig.ctx.buffer(cl.MEM_HOST_NO_ACCESS, 64), 0, 4)


def test_bad_image_shape(rig):
    too_wide = rig.device.image2d_max_width + 1
    for arguments, code, word in [
        ((0, *RGBA8, 0, 4), "INVALID_IMAGE_SIZE", "(0, 4, 1)"),
        ((0, *RGBA8, too_wide, 1), "INVALID_IMAGE_SIZE", too_wide),
        ((0, cl.FLOAT, cl.RGBA, 4, 4), "INVALID_IMAGE_FORMAT_DESCRIPTOR", "FLOAT and RGBA"),
        ((COPY, *RGBA8, 4, 4, 0, bytes(63)), "INVALID_HOST_PTR", "64 bytes, but the data has 63"),
        ((COPY, *RGBA8, 4, 4, 18, bytes(99)), "INVALID_IMAGE_DESCRIPTOR", 18),
        ((0, *RGBA8, 4, 4, 16), "INVALID_IMAGE_DESCRIPTOR", 16),
    ]:
        with refused(code, word):
            rig.ctx.image2d(*arguments)
    with refused("INVALID_IMAGE_SIZE", 68, 64):
        rig.ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D_BUFFER, 17, 0, data=rig.data)


def test_filling_an_image_in_a_buffer(rig):
    image = rig.ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D_BUFFER, 16, 0, data=rig.data)
    rig.queue.fill_image(image, 7, 0, 0, 0, 1, 0, 0, 2, 1, 1)
    assert rig.ints() == [0, 7, 7, *range(3, 16)]


def test_past_2_and_4_gib(rig):
    device = rig.device
    room = min(
        device.max_mem_alloc_size, device.global_mem_size // 2 if device.type == cl.DEVICE_TYPE_GPU else 2**33
    )
    edge = next((edge for edge in (2**32, 2**31) if edge + 64 <= room), None)
    if not edge:
        pytest.skip(f"the device allows {room} bytes")
    size, queue = edge + 64, rig.queue
    # NumPy asks for huge pages, which a CPU driver touches several times faster than its own.
    on_host = device.host_unified_memory
    with rig.ctx.buffer_sv(USE, np.empty(size, "u1")) if on_host else rig.ctx.buffer(0, size) as buffer:
        queue.fill_buffer(buffer, b"f" * 64, 0, size)
        queue.write_buffer(buffer, True, edge - 2, b"edge")
        queue.copy_buffer(buffer, buffer, edge - 2, 2**31 + 8, 4)
        queue.write_buffer_rect(buffer, True, 16, edge // 64, 0, 0, 0, 0, 4, 1, 1, 64, 0, 0, 0, b"rect")
        host = np.empty(size, "u1")
        queue.read_buffer(buffer, True, 0, size, host)
        found = [
            host[at : at + 4].tobytes() for at in (0, 2**30 - 2, edge - 2, 2**31 + 8, edge + 16, size - 4)
        ]
        assert found == [b"ffff", b"ffff", b"edge", b"edge", b"rect", b"ffff"]
        host[-4:] = list(b"tail")
        queue.write_buffer(buffer, True, 0, host)
        assert download(queue, buffer.sub_buffer_region(0, edge, 64)).tobytes().endswith(b"ftail")
        with queue.map_buffer(buffer, True, cl.MAP_READ, edge, 64) as mapped:
            assert mapped[60:] == b"tail"
        queue.finish()
