"""Transfers, copies and fills move exactly their bytes.

What is moved is odd and what lies around it is even, so one byte too few or too many always shows.
"""

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .common import COPY, aligned, box, same
from .memory import GUARD, HOMES, even, odd, patched, stored, view
from .scene import image_format, image_shape

pytestmark = pytest.mark.spec("Reading, Writing and Copying Buffer Objects")
MIB = 1 << 20
# Sizes, each with an offset. Drivers have special paths for aligned ones and for large ones.
SMALL = [(1, 0), (1, 7), (3, 1), (17, 4), (255, 1), (256, 128), (4096, 0), (4097, 3), (65537, 64), (MIB, 0)]
LARGE = [(MIB + 3, 5), (16 * MIB + 5, 1), (32 * MIB, 0), (128 * MIB + 1, 3), (4097, 16 * MIB + 7)]
placements = pytest.mark.parametrize(
    ("size", "offset", "home"),
    [pytest.param(size, offset, "", id=f"{size}@{offset}") for size, offset in SMALL + LARGE]
    + [pytest.param(4097, 3, home, id=home) for home in [*HOMES, "sub_buffer"]],
)


@placements
def test_read(raw, size, offset, home):
    data, found = odd(offset + size + GUARD), even(size + 2 * GUARD)
    raw.run("clEnqueueReadBuffer", raw.queue, stored(raw, data, home), size % 2, offset, size, found[GUARD:])
    same(found, patched(even(found.size), GUARD, data[offset:-GUARD]), "bytes")


@placements
def test_write(raw, size, offset, home):
    model, data = even(offset + size + GUARD), odd(size + GUARD)
    buffer = stored(raw, model, home)
    raw.run("clEnqueueWriteBuffer", raw.queue, buffer, size % 2, offset, size, data[1:])
    same(raw.download(buffer), patched(model, offset, data[1 : size + 1]), "bytes")


@placements
def test_copy(raw, size, offset, home):
    model, data = even(offset + size + GUARD), odd(2 * offset + size + GUARD)
    source, target = stored(raw, data, home), stored(raw, model, home)
    raw.run("clEnqueueCopyBuffer", raw.queue, source, target, 2 * offset, offset, size)
    same(raw.download(target), patched(model, offset, data[2 * offset : -GUARD]), "bytes")


@pytest.mark.parametrize(("source", "target"), [(3, 1004), (1004, 3)], ids=["ahead", "behind"])
def test_copy_to_the_adjacent_bytes(raw, source, target):
    model = patched(even(2005), source, odd(1001))
    raw.run("clEnqueueCopyBuffer", raw.queue, buffer := stored(raw, model), buffer, source, target, 1001)
    same(raw.download(buffer), patched(model, target, odd(1001)), "bytes")


def test_copy_between_parts_of_one_buffer(raw):
    size = raw.alignment
    whole = stored(raw, model := patched(even(3 * size), size, odd(size)))
    parts = [raw.new_part(whole, origin, size) for origin in (size, 2 * size)]
    raw.run("clEnqueueCopyBuffer", raw.queue, *parts, 0, 0, size)
    same(raw.download(whole), patched(model, 2 * size, odd(size)), "bytes")


@pytest.mark.parametrize("axis", range(3), ids="xyz".__getitem__)
@pytest.mark.parametrize("kind", ["rectangle", "image"])
def test_copy_to_the_adjacent_block(raw, kind, axis):
    model, here, region = even(6, 6, 6, 4), [1, 1, 1], [2, 2, 2]
    there = [start + 2 * (each == axis) for each, start in enumerate(here)]
    model[box(here, region)] = patch = odd(2, 2, 2, 4)
    if kind == "image":
        raw.need_images()
        shape, found = image_shape(cl.MEM_OBJECT_IMAGE3D, 6, 6, depth=6), np.zeros_like(model)
        image = raw.clCreateImage(raw.context, COPY, image_format(), shape, model)
        raw.run("clEnqueueCopyImage", raw.queue, image, image, here, there, region)
        raw.run("clEnqueueReadImage", raw.queue, image, True, [0, 0, 0], [6, 6, 6], 0, 0, found)
    else:
        buffer, place = stored(raw, model), [[4 * x, y, z] for x, y, z in (here, there, region)]
        raw.run("clEnqueueCopyBufferRect", raw.queue, buffer, buffer, *place, *model.strides[1::-1] * 2)
        found = raw.download(buffer).reshape(model.shape)
    model[box(there, region)] = patch
    same(found, model, "bytes")


def check_fill(raw, length, count, offset, home=""):
    model, pattern = even(offset + length * count + GUARD), odd(length)
    buffer = stored(raw, model, home)
    arguments = raw.queue, buffer, pattern, length, offset, length * count
    raw.enqueue("clEnqueueFillBuffer", *arguments, wait=[raw.user_event])
    pattern[:] = 0  # The caller may reuse it at once.
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    same(raw.download(buffer), patched(model, offset, np.tile(odd(length), count)), "bytes")


@pytest.mark.spec("Filling Buffer Objects")
@placements
def test_fill(raw, size, offset, home):
    length = 64 if size > 16 * MIB else 1  # A simulator takes long over each repeat.
    check_fill(raw, length, -(-size // length), offset * length, home)


@pytest.mark.spec("Filling Buffer Objects")
@pytest.mark.parametrize("count", [1, 3, 1021, 40_001])
@pytest.mark.parametrize("length", [2, 4, 8, 16, 32, 64, 128])
def test_fill_pattern(raw, length, count):
    check_fill(raw, length, count, 3 * length)


@pytest.mark.spec("Mapping Buffer Objects")
@placements
def test_map_to_read(raw, size, offset, home):
    data = odd(offset + size + GUARD)
    buffer = stored(raw, data, home)
    address = raw.run("clEnqueueMapBuffer", raw.queue, buffer, size % 2, cl.MAP_READ, offset, size)
    found = view(address, size).copy()
    raw.run("clEnqueueUnmapMemObject", raw.queue, buffer, address)
    same(found, data[offset:-GUARD], "bytes")


@pytest.mark.spec("Mapping Buffer Objects")
@placements
def test_map_to_overwrite(raw, size, offset, home):
    model, data, flags = even(offset + size + GUARD), odd(size), cl.MAP_WRITE_INVALIDATE_REGION
    buffer = stored(raw, model, home)
    address = raw.run("clEnqueueMapBuffer", raw.queue, buffer, True, flags, offset, size)
    view(address, size)[:] = data
    raw.run("clEnqueueUnmapMemObject", raw.queue, buffer, address)
    same(raw.download(buffer), patched(model, offset, data), "bytes")


@pytest.mark.spec("Mapping Buffer Objects")
@pytest.mark.parametrize("home", ["", *HOMES], ids=["plain", *HOMES])
@pytest.mark.parametrize("flags", [cl.MAP_WRITE, cl.MAP_READ | cl.MAP_WRITE], ids=["WRITE", "READ+WRITE"])
def test_map_to_change(raw, flags, home):
    model = even(5000)
    buffer = stored(raw, model, home)
    address = raw.run("clEnqueueMapBuffer", raw.queue, buffer, True, flags, 7, 4097)
    view(address, 4097)[:] |= 1
    raw.run("clEnqueueUnmapMemObject", raw.queue, buffer, address)
    model[7 : 7 + 4097] |= 1
    same(raw.download(buffer), model, "bytes")


@pytest.mark.spec("Mapping Buffer Objects")
@pytest.mark.parametrize("skew", [0, 3], ids=["aligned", "misaligned"])
def test_used_host_memory_is_what_gets_mapped(raw, skew):
    buffer = raw.upload(host := aligned(even(5000 + skew))[skew:], cl.MEM_USE_HOST_PTR)
    raw.run("clEnqueueFillBuffer", raw.queue, buffer, b"\1", 1, 0, 5000)
    address = raw.run("clEnqueueMapBuffer", raw.queue, buffer, True, cl.MAP_READ, 7, 100)
    found = host[7:107].copy()
    raw.run("clEnqueueUnmapMemObject", raw.queue, buffer, address)
    assert address - host.ctypes.data == 7, "the mapping's distance from host_ptr"
    same(found, np.ones(100), "bytes")


@pytest.mark.spec("Creating Buffer Objects")
@pytest.mark.parametrize("size", [1, 4097, 16 * MIB + 5])
def test_copied_host_memory_is_the_callers_again(raw, size):
    buffer = stored(raw, host := aligned(odd(size)))
    host[:] = 0
    same(raw.download(buffer), odd(size), "bytes")


@pytest.mark.spec("Creating Buffer Objects")
@pytest.mark.parametrize("steps", [0, 1, 4099])
def test_sub_buffer_writes_only_its_part(raw, steps):
    origin = steps * raw.alignment
    whole = stored(raw, model := even(origin + GUARD))
    part = raw.new_part(whole, origin, 17)
    raw.run("clEnqueueWriteBuffer", raw.queue, part, False, 0, 17, odd(17))
    same(raw.download(whole), patched(model, origin, odd(17)), "bytes")


@pytest.mark.spec("Migrating Memory Objects")
@pytest.mark.parametrize("flags", [0, cl.MIGRATE_MEM_OBJECT_HOST], ids=["device", "host"])
def test_migration_keeps_the_contents(raw, flags):
    buffers = [stored(raw, odd(size)) for size in (3, MIB + 1)]
    raw.run("clEnqueueMigrateMemObjects", raw.queue, 2, buffers, flags)
    same(np.concatenate([raw.download(each) for each in buffers]), np.append(odd(3), odd(MIB + 1)), "bytes")


blocks = pytest.mark.parametrize(
    "region",
    [[1, 1, 1], [7, 1, 1], [1, 9, 1], [13, 5, 3], [256, 4, 2], [1031, 517, 5]],
    ids=lambda r: "x".join(map(str, r)),
)
HERE, THERE = [3, 1, 2], [5, 2, 1]


def around(region, origin, make):
    """A volume with a margin round the region, and its row and slice pitch."""
    volume = make(*(n + start + 2 for n, start in zip(region[::-1], origin[::-1], strict=True)))
    return volume, volume.strides[1::-1]


@blocks
@pytest.mark.parametrize("verb", ["read", "write", "copy"])
@pytest.mark.parametrize("dense", [False, True], ids=["pitches", "no_pitches"])
def test_rectangle(raw, region, verb, dense):
    """Pitches of 0 are tried on the side of the odd bytes, or for a read on the host's."""
    (data, data_pitches), (model, pitches) = around(region, HERE, odd), around(region, THERE, even)
    here, there = HERE, THERE
    if dense and verb == "read":
        model, pitches, there = even(region[2] + 1, *region[1::-1]), (0, 0), [0, 0, 0]
    elif dense:
        data, data_pitches, here = odd(region[2] + 1, *region[1::-1]), (0, 0), [0, 0, 0]
    if verb == "read":
        place, found = (here, there, region, *data_pitches, *pitches), model.copy()
        raw.run("clEnqueueReadBufferRect", raw.queue, stored(raw, data), False, *place, found)
    else:
        target = stored(raw, model)
        if verb == "write":
            place = there, here, region, *pitches, *data_pitches
            raw.run("clEnqueueWriteBufferRect", raw.queue, target, False, *place, data)
        else:
            place = here, there, region, *data_pitches, *pitches
            raw.run("clEnqueueCopyBufferRect", raw.queue, stored(raw, data), target, *place)
        found = raw.download(target).reshape(model.shape)
    model[box(there, region)] = data[box(here, region)]
    same(found, model, "bytes")


@pytest.mark.spec("Reading, Writing and Copying Image Objects")
@pytest.mark.parametrize("region", [[1031, 517, 1], [61, 37, 11]], ids=["2D", "3D"])
@pytest.mark.parametrize("verb", ["write", "copy", "fill", "through_buffer", "map"])
def test_large_image(raw, region, verb):
    raw.need_images()
    deep = region[2] > 1
    here, there = [3, 1, 2 * deep], [5, 2, int(deep)]
    lengths = [region[0] + 8, region[1] + 4, region[2] + 3 * deep]
    data, model = odd(*lengths[::-1], 4), even(*lengths[::-1], 4)
    shape = image_shape(
        cl.MEM_OBJECT_IMAGE3D if deep else cl.MEM_OBJECT_IMAGE2D, *lengths[:2], depth=lengths[2] * deep
    )
    source, target = (
        raw.clCreateImage(raw.context, COPY, image_format(), shape, each) for each in (data, model)
    )
    patch = data[box(here, region)]
    if verb == "write":
        pitches = data.strides[1], data.strides[0] * deep
        raw.run("clEnqueueWriteImage", raw.queue, target, False, there, region, *pitches, patch)
    elif verb == "copy":
        raw.run("clEnqueueCopyImage", raw.queue, source, target, here, there, region)
    elif verb == "fill":
        raw.run(
            "clEnqueueFillImage", raw.queue, target, patch := np.array([1, 3, 5, 255], "u4"), there, region
        )
    elif verb == "through_buffer":
        buffer = stored(raw, between := even(patch.size + 2 * GUARD))
        raw.run("clEnqueueCopyImageToBuffer", raw.queue, source, buffer, here, region, GUARD)
        same(raw.download(buffer), patched(between, GUARD, patch.ravel()), "bytes")
        raw.run("clEnqueueCopyBufferToImage", raw.queue, buffer, target, GUARD, there, region)
    else:
        row, plane = ffi.new("size_t *"), ffi.new("size_t *")
        address = raw.run(
            "clEnqueueMapImage", raw.queue, target, True, cl.MAP_WRITE, there, region, row, plane
        )
        view(address, *region[::-1], 4, strides=(plane[0], row[0], 4, 1))[:] = patch
        raw.run("clEnqueueUnmapMemObject", raw.queue, target, address)
    found = np.zeros_like(model)
    raw.run("clEnqueueReadImage", raw.queue, target, False, [0, 0, 0], lengths, 0, 0, found)
    model[box(there, region)] = patch
    same(found, model, "bytes")


@pytest.mark.spec("Reading, Writing and Copying Image Objects")
def test_slice_pitch_separates_the_images_of_a_1d_array(raw):
    raw.need_images()
    shape = image_shape(cl.MEM_OBJECT_IMAGE1D_ARRAY, 2, 0, array_size=3)
    image = raw.clCreateImage(raw.context, COPY, image_format(), shape, data := odd(3, 8))
    model, found = even(3, 24), even(3, 24)
    raw.run("clEnqueueReadImage", raw.queue, image, True, [0, 0, 0], [2, 3, 1], 0, 24, found)
    model[:, :8] = data
    same(found, model, "bytes")


@pytest.mark.spec("Shared Virtual Memory")
@pytest.mark.parametrize("size", [1, 4097, 16 * MIB + 5])
@pytest.mark.parametrize("verb", ["copy", "fill"])
def test_shared_virtual_memory(raw, size, verb):
    model, found = even(size + 2 * GUARD), np.zeros(size + 2 * GUARD, "u1")
    address, patch = raw.kept_svm(model.size), odd(size) if verb == "copy" else np.full(size, 7, "u1")
    raw.run("clEnqueueSVMMemcpy", raw.queue, False, address, model, model.size)
    if verb == "copy":
        raw.run("clEnqueueSVMMemcpy", raw.queue, False, address + GUARD, patch, size)
    else:
        raw.run("clEnqueueSVMMemFill", raw.queue, address + GUARD, patch, 1, size)
    raw.run("clEnqueueSVMMemcpy", raw.queue, False, found, address, model.size)
    same(found, patched(model, GUARD, patch), "bytes")
