"""What the specification allows runs, and what it forbids raises with its code."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mistakes.rig import each, refused
from support import Child, download, upload

import clbind as cl

RGBA8 = cl.RGBA, cl.UNSIGNED_INT8
BY_NAMES = 0x4052


def image_in(buffer, width, flags=0):
    return buffer.context.image(flags, *RGBA8, cl.MEM_OBJECT_IMAGE1D_BUFFER, width, 0, data=buffer)


def test_2d_image_in_a_buffer(ctx, queue, device):
    rows = np.arange(4 * 1024, dtype="u4").reshape(4, 1024)
    buffer = upload(ctx, rows)
    if "cl_khr_image2d_from_buffer" not in device.extensions:
        with refused("INVALID_OPERATION", "cl_khr_image2d_from_buffer"):
            ctx.image2d(0, *RGBA8, 5, 4, 4096, buffer)
        return
    image = ctx.image2d(0, *RGBA8, 5, 4, 4096, buffer)
    assert cl.from_image(queue, image).tobytes() == rows[:, :5].tobytes()
    queue.fill_image(image, 7, 0, 0, 0, 1, 2, 0, 2, 1, 1)
    rows[2, 1:3] = 7
    assert download(queue, buffer).tobytes() == rows.tobytes()
    for wrapper in image, cl.Image.from_id(image.id):
        with queue.map_buffer(buffer, True, cl.MAP_WRITE, 4096, 4):
            queue.read_image(wrapper, True, 0, 0, 0, 5, 1, 1, 0, 0, bytearray())
            with refused("INVALID_OPERATION", "mapped"):
                queue.read_image(wrapper, True, 0, 1, 0, 5, 1, 1, 0, 0, bytearray())
    with refused("MEM_COPY_OVERLAP", "offset 4100"):
        queue.copy_buffer_to_image(buffer, image, 4100, 0, 1, 0, 5, 1, 1)
    with refused("INVALID_IMAGE_FORMAT_DESCRIPTOR", "row pitch, 20,"):
        ctx.image2d(0, *RGBA8, 5, 4, 0, buffer)
    with refused("INVALID_IMAGE_SIZE", 5 * 4096):
        ctx.image2d(0, *RGBA8, 5, 5, 4096, buffer)


def test_other_images_cannot_lie_in_a_buffer(ctx):
    with refused("INVALID_IMAGE_DESCRIPTOR", "Image3D"):
        ctx.image3d(0, *RGBA8, 2, 2, 2, data=ctx.buffer(0, 64))


def rectangle(start, lengths, row, layer):
    x, y, z = np.ix_(*(np.arange(first, first + n) for first, n in zip(start, lengths, strict=True)))
    return x + y * row + z * layer


corners = st.tuples(st.integers(0, 20), st.integers(0, 4), st.integers(0, 1))
pitches = st.sampled_from([(8, 32), (12, 48), (16, 64), (16, 96), (20, 80)])


@settings(max_examples=150)
@given(
    which=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    starts=st.tuples(corners, corners),
    lengths=st.tuples(st.integers(1, 6), st.integers(1, 3), st.integers(1, 2)),
    steps=st.tuples(pitches, pitches),
)
def test_rectangles_in_one_buffer_and_its_parts(ctx, queue, device, which, starts, lengths, steps):
    step = max(device.mem_base_addr_align // 8, 512)
    model = np.random.default_rng(0).integers(0, 256, 3 * step, "u1")
    whole, origins = upload(ctx, model), (0, 0, 2 * step)
    buffers = whole, *(whole.sub_buffer_region(0, origin, step) for origin in origins[1:])
    steps = (steps[0], steps[0]) if which[0] == which[1] else steps
    read, written = (rectangle(starts[i], lengths, *steps[i]) + origins[which[i]] for i in (0, 1))
    arguments = *(buffers[i] for i in which), *starts[0], *starts[1], *lengths, *steps[0], *steps[1]
    if np.isin(read, written).any():
        with refused("MEM_COPY_OVERLAP"):
            queue.copy_buffer_rect(*arguments)
    else:
        assert queue.copy_buffer_rect(*arguments).command_type == cl.COMMAND_COPY_BUFFER_RECT
        model[written] = model[read]
    assert download(queue, whole).tobytes() == model.tobytes()


@each("pitches", [(16, 0, 32, 0), (16, 64, 16, 128)])
def test_one_buffer_has_one_pair_of_pitches(ctx, queue, pitches):
    buffer = ctx.buffer(0, 8192)
    with refused("INVALID_VALUE", "pitches must be the same"):
        queue.copy_buffer_rect(buffer, buffer, 0, 0, 0, 0, 100, 0, 8, 4, 1, *pitches)


def test_copies_between_an_image_and_the_buffer_that_it_lies_in(ctx, queue, device):
    step = device.mem_base_addr_align // 8
    buffer = upload(ctx, bytes(range(16)) + bytes(2 * step - 16))
    image, twin, part = image_in(buffer, 16), image_in(buffer, 16), buffer.sub_buffer_region(0, step, step)
    with refused("INVALID_MEM_OBJECT", "lies in"):
        queue.copy_buffer_to_image(buffer, image, 32, 0, 0, 0, 2, 1, 1)
    with refused("INVALID_MEM_OBJECT", "lies in"):
        queue.copy_image_to_buffer(image, buffer, 0, 0, 0, 2, 1, 1, 32)
    with refused("MEM_COPY_OVERLAP"):
        queue.copy_image(image, twin, 0, 0, 0, 1, 0, 0, 2, 1, 1)
    queue.copy_image(image, twin, 0, 0, 0, 4, 0, 0, 4, 1, 1)
    queue.copy_image_to_buffer(image, part, 0, 0, 0, 4, 1, 1, 0)
    queue.copy_buffer_to_image(part, image, 0, 8, 0, 0, 4, 1, 1)
    assert download(queue, buffer)[:64].tobytes() == bytes(range(16)) * 3 + bytes(16)


HOST_FLAGS = cl.MEM_HOST_READ_ONLY, cl.MEM_HOST_WRITE_ONLY, cl.MEM_HOST_NO_ACCESS


@each("outer", HOST_FLAGS)
@each("inner", [0, *HOST_FLAGS])
def test_a_part_has_no_more_host_access_than_its_buffer(ctx, outer, inner):
    buffer = ctx.buffer(outer, 64)
    for make in lambda: buffer.sub_buffer_region(inner, 0, 16), lambda: image_in(buffer, 4, inner):
        if inner in (0, outer, cl.MEM_HOST_NO_ACCESS):
            assert make().associated_memobject == buffer
        else:
            with refused("INVALID_VALUE", "the host more access"):
                make()


def test_an_image_takes_its_memory_and_access_from_its_buffer(ctx):
    for flags, word in (cl.MEM_READ_WRITE, "kernels more access"), (cl.MEM_ALLOC_HOST_PTR, "_HOST_PTR"):
        with refused("INVALID_VALUE", word):
            image_in(ctx.buffer(cl.MEM_READ_ONLY, 64), 4, flags)


@each("flag", HOST_FLAGS)
@each("verb", ["read", "write"])
def test_forbidden_host_access_raises_even_behind_a_user_event(ctx, queue, flag, verb):
    buffer, image, gate = ctx.buffer(flag, 64), ctx.image2d(flag, *RGBA8, 4, 4), ctx.user_event()
    rows, pixels = (0, 0, 0, 0, 0, 0, 4, 1, 1, 0, 0, 0, 0), (0, 0, 0, 1, 1, 1, 0, 0)
    for method, memory, place in [
        ("buffer_rect", buffer, rows),
        ("buffer_rect", buffer.sub_buffer_region(0, 0, 16), rows),
        ("buffer_rect", cl.Buffer.from_id(buffer.id), rows),
        ("image", image, pixels),
        ("image", image_in(buffer, 4), pixels),
    ]:
        transfer = getattr(queue, f"{verb}_{method}")
        if flag == getattr(cl, f"MEM_HOST_{verb.upper()}_ONLY"):
            transfer(memory, True, *place, bytearray(4))
        else:
            with refused("INVALID_OPERATION", "MEM_HOST_", verb):
                transfer(memory, False, *place, bytearray(4), gate)


def test_flags_of_extensions_go_to_the_driver(child_on_test_driver):
    assert child_on_test_driver("print(ctx.buffer(1 << 6, 64).flags)").stdout.split() == ["64"]


def test_unknown_bits_and_types(ctx, queue, device):
    with refused("INVALID_VALUE", "contradict"):
        ctx.buffer(1 << 20 | cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY, 64)
    with refused("INVALID_VALUE", "0x100000"):
        ctx.queue(device, 1 << 20 | cl.QUEUE_PROFILING_ENABLE)
    with refused("INVALID_VALUE", "MIGRATE_MEM_OBJECT_"):
        queue.migrate_mem_objects([ctx.buffer(0, 4)], 4)
    with refused("INVALID_VALUE", "MEM_OBJECT_BUFFER is no image type"):
        ctx.supported_image_formats(0, cl.MEM_OBJECT_BUFFER)
    with refused("INVALID_IMAGE_DESCRIPTOR", "MEM_OBJECT_BUFFER is no image type"):
        ctx.image(0, *RGBA8, cl.MEM_OBJECT_BUFFER, 4, 4)


def test_rows_of_a_1d_array_fit_their_layers(ctx, queue):
    image = ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D_ARRAY, 4, 0, 0, 2)
    for row_pitch in 8, 64:
        with refused("INVALID_VALUE", f"row pitch {row_pitch}"):
            queue.read_image(image, True, 0, 0, 0, 4, 2, 1, row_pitch, 32, bytearray())


@each("properties", [[BY_NAMES, 0, -1], [BY_NAMES, 0, -1, 0], [BY_NAMES, 0]])
def test_partition_by_names(device, properties):
    if BY_NAMES in device.partition_properties:
        assert [part.max_compute_units for part in device.sub_devices(properties)] == [1]
        with refused("INVALID_VALUE", "names none"):
            device.sub_devices([BY_NAMES, -1])
    else:
        with refused("INVALID_VALUE", "can be partitioned by"):
            device.sub_devices(properties)


def test_negative_partition_count(device):
    if cl.DEVICE_PARTITION_BY_COUNTS not in device.partition_properties:
        pytest.skip("the device cannot be partitioned by counts")
    with refused("INVALID_DEVICE_PARTITION_COUNT", "negative"):
        device.sub_devices([cl.DEVICE_PARTITION_BY_COUNTS, -1])


def test_an_unsupported_format_is_named(ctx):
    supported = ctx.supported_image_formats(0, cl.MEM_OBJECT_IMAGE2D)
    formats = [(cl.RG, cl.FLOAT), (cl.RA, cl.HALF_FLOAT), (cl.RGB, cl.UNORM_SHORT_565), (cl.Rx, cl.FLOAT)]
    if not (lacking := [format for format in formats if format not in supported]):
        pytest.skip("the device has all of these formats")
    for format in lacking:
        with refused("IMAGE_FORMAT_NOT_SUPPORTED", *map(cl.enum2str, format)) as caught:
            ctx.image2d(0, *format, 4, 4)
        assert "max_mem_alloc_size" not in str(caught.value)


def test_none_is_0_for_flags_offsets_and_pitches(ctx, device):
    queue, buffer, data = ctx.queue(device, None), ctx.buffer(None, 16), bytearray()
    queue.write_buffer(buffer, True, None, bytes(range(16)))
    queue.migrate_mem_objects([buffer], None)
    for flags in cl.MAP_READ, 0, None:
        with queue.map_buffer(buffer, True, flags, None, None) as mapped:
            assert mapped[:] == bytes(range(16))
            assert mapped.data.readonly
    queue.read_buffer_rect(
        buffer.sub_buffer_region(None, None, 8), True, *[None] * 6, 2, 2, 1, 4, *[None] * 3, data
    )
    assert list(data) == [0, 1, 4, 5]
    image = ctx.image2d(None, *RGBA8, 2, 2, None, None)
    queue.write_image(image, True, None, None, None, 2, 2, 1, None, None, bytes(range(16)))
    with queue.map_image(image, True, 0, None, None, None) as mapped:
        assert mapped.get_row(None) == bytes(range(8))
    assert RGBA8 in ctx.supported_image_formats(None, cl.MEM_OBJECT_IMAGE2D)


def test_a_device_that_is_too_old_is_refused(child_on_test_driver):
    code = """
        import clbind as cl
        from mistakes.rig import refused
        control.grow_old()
        [device] = cl.platforms()[0].devices()
        for use in (
            cl.default_queue, cl.context_from_type, lambda: cl.context(None, device),
            lambda: cl.Device.from_id(device.id),
            lambda: device.sub_devices([cl.DEVICE_PARTITION_EQUALLY, 1]),
        ):
            with refused("INVALID_DEVICE", "OpenCL 1.1", "needs OpenCL 1.2"):
                use()
        assert not control.calls("clCreateContext")
    """
    child_on_test_driver(code, opened=False)


@each("old", "ab")
def test_a_device_that_is_too_old_is_passed_over(test_driver, tmp_path, old):
    for name in "ab":
        (tmp_path / f"{name}.icd").write_text(str(shutil.copy(test_driver, tmp_path / f"{name}.so")))
    code = f"""
        import clbind as cl, driver
        driver.Control({str(tmp_path / f"{old}.so")!r}).grow_old()
        assert "OpenCL 1.1 clbind" in [each.devices()[0].version for each in cl.platforms()]
        print(cl.default_queue().device.version, cl.context_from_type().devices[0].version, sep="\\n")
    """
    child = Child({"OCL_ICD_VENDORS": f"{tmp_path}/", "OCL_ICD_FILENAMES": "", "CLBIND_DEVICE": ""})
    assert child(code, opened=False).stdout.splitlines() == ["OpenCL 1.2 clbind"] * 2
