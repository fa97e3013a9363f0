"""One test for each defect of Perl's OpenCL 1.01, which clbind must not share."""

import gc
import weakref

import anyio
import numpy as np
import pytest
from support import download, eventually, upload

import clbind as cl
from clbind.conformance.cases.common import ADD, COPY, RGBA8, SHAPES, aligned, need_partition, refused


def sample(ctx, kind):
    if not ctx.devices[0].image_support:
        pytest.skip("the device has no images")
    pixels = SHAPES[kind].pixels()
    return SHAPES[kind].image(ctx, pixels), pixels


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(ADD + "kernel void is_null(global int *out, global int *p) { *out = !p; }")


@pytest.fixture
def buffer(ctx):
    return upload(ctx, b"abcdefgh")


def test_map_image_maps_the_given_height_and_depth(ctx, queue):
    image, pixels = sample(ctx, cl.Image3D)
    with queue.map_image(image, True, cl.MAP_READ, 0, 0, 0, 2, 4, 3) as mapped:
        assert (mapped.width, mapped.height, mapped.depth) == (2, 4, 3)
        assert mapped.get_row(None, 0, 3, 2) == pixels[2, 3, :2].tobytes()


@pytest.mark.parametrize("kind", [cl.Image1DArray, cl.Image2DArray])
def test_map_image_defaults_to_all_layers(ctx, queue, kind):
    with queue.map_image(sample(ctx, kind)[0]) as mapped:
        assert (mapped.width, mapped.height, mapped.depth) == SHAPES[kind].lengths


def test_mapped_image_ends_at_its_last_pixel(ctx, queue):
    image, pixels = sample(ctx, cl.Image2D)
    with queue.map_image(image, True, cl.MAP_READ, 3) as mapped:
        assert mapped.size == 4 * mapped.row_pitch + 5 * 4
        assert mapped[-4:] == pixels[0, -1, -1].tobytes()


def test_sub_devices_gives_one_object_for_each(device):
    need_partition(device, cl.DEVICE_PARTITION_BY_COUNTS)
    parts = device.sub_devices([cl.DEVICE_PARTITION_BY_COUNTS, 1, 1, cl.DEVICE_PARTITION_BY_COUNTS_LIST_END])
    assert [part.max_compute_units for part in parts] == [1, 1]


def test_compile_passes_the_headers(ctx, device):
    program = ctx.program_with_source('#include "one.h"\nint one(void) { return ONE; }')
    program.compile([device], "", {"one.h": ctx.program_with_source("#define ONE 1\n")})
    assert program.binary_type(device) == cl.PROGRAM_BINARY_TYPE_COMPILED_OBJECT


def test_link_program_returns_the_program(ctx, device):
    part = ctx.program_with_source(ADD)
    part.compile([device])
    assert ctx.link_program([device], "", [part]).kernel_names == ["add"]


def test_rectangles_need_host_memory_up_to_the_last_byte_touched(queue, buffer):
    place, data = (0, 0, 0, 1, 1, 0, 2, 2, 1, 4, 0, 3, 0), bytearray()
    queue.read_buffer_rect(buffer, True, *place, data)
    assert data == b"\0\0\0\0ab\0ef"
    queue.write_buffer_rect(buffer, True, *place, data.upper())
    assert download(queue, buffer).tobytes() == b"ABcdEFgh"
    with refused(cl.INVALID_VALUE):
        queue.write_buffer_rect(buffer, True, *place, data[:-1])


def test_image_pitch_zero_is_the_regions_width(ctx, queue):
    (image, pixels), data = sample(ctx, cl.Image2D), bytearray()
    queue.write_image(image, True, 1, 1, 0, 2, 2, 1, 0, 0, b"0123456789abcdef")
    queue.read_image(image, True, 1, 1, 0, 2, 3, 1, 0, 0, data)
    assert data == b"0123456789abcdef" + pixels[0, 3, 1:3].tobytes()


def test_read_of_a_1d_array_takes_the_slice_pitch_for_each_layer(ctx, queue):
    (image, pixels), data = sample(ctx, cl.Image1DArray), bytearray()
    queue.read_image(image, True, 0, 0, 0, 8, 5, 1, 0, 64, data)
    assert np.frombuffer(data, "u1").reshape(5, 64)[:, :32].tobytes() == pixels.tobytes()


def test_image2d_refuses_short_data(ctx):
    _, pixels = sample(ctx, cl.Image2D)
    with refused(cl.INVALID_HOST_PTR):
        ctx.image2d(COPY, *RGBA8, 8, 5, 0, pixels.tobytes()[:-1])


def test_1d_array_has_its_own_class(ctx):
    assert type(sample(ctx, cl.Image1DArray)[0]) is cl.Image1DArray


def test_filter_mode_is_the_enum(ctx):
    assert ctx.sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_LINEAR).filter_mode == cl.FILTER_LINEAR


def test_address_bits_is_a_uint(device):
    assert [device.address_bits] == cl.unpack("L*", device.info(cl.DEVICE_ADDRESS_BITS))
    assert device.address_bits in (32, 64)


def test_setters_raise(program):
    add = program.kernel("add")
    with refused(cl.INVALID_ARG_INDEX):
        add.set_int(2, 1)
    with refused(cl.INVALID_ARG_SIZE):
        add.set_long(1, 1)


def test_setf_takes_none_as_a_null_buffer(queue, program, buffer):
    kernel = program.kernel("is_null")
    kernel.setf("mm", buffer, None)
    queue.task(kernel)
    assert download(queue, buffer, "i4")[0] == 1


def test_execution_status_is_signed(ctx):
    event = ctx.user_event()
    event.set_status(-5)
    assert event.command_execution_status == -5


def test_event_methods_raise(ctx):
    event = ctx.user_event()
    event.set_status(-5)
    with pytest.raises(cl.OpenCLError):
        event.wait()
    with refused(cl.INVALID_OPERATION):
        event.set_status(cl.COMPLETE)
    with refused(cl.INVALID_VALUE):
        event.cb(99, print)


def test_marker_without_an_event_succeeds(queue):
    assert queue.marker(event=False) is None


def test_unmap_returns_the_event(queue, buffer):
    event = queue.map_buffer(buffer).unmap()
    event.wait()
    assert event.command_queue == queue
    eventually(lambda: buffer.map_count == 0)


def test_misused_mapping_raises(queue, buffer):
    with queue.map_buffer(buffer, True, cl.MAP_READ) as mapped, refused(cl.INVALID_OPERATION):
        mapped.set(0, b"x")
    with queue.map_buffer(buffer) as mapped, pytest.raises((OverflowError, ValueError)):
        mapped.set(-1, b"x")
    with refused(cl.INVALID_OPERATION):
        mapped.get(0, 1)
    assert download(queue, buffer).tobytes() == b"abcdefgh"


def test_invalidating_map_is_writable(queue, buffer):
    with queue.map_buffer(buffer, True, cl.MAP_WRITE_INVALIDATE_REGION) as mapped:
        mapped.set(0, b"ABCDEFGH")
    assert download(queue, buffer).tobytes() == b"ABCDEFGH"


def test_mapping_keeps_its_buffer(queue, buffer):
    with queue.map_buffer(buffer) as mapped:
        buffer.release()
        assert mapped[:] == b"abcdefgh"


def test_build_async_without_a_callback_keeps_the_program(ctx):
    with ctx.program_with_source(ADD) as program:
        build = program.build_async()
    assert build.result(timeout=60).kernel_names == ["add"]


def test_id_is_the_handle(ctx, buffer):
    assert np.frombuffer(buffer.info(cl.MEM_CONTEXT), np.uintp).tolist() == [ctx.id]


def test_zero_has_no_direct3d_name():
    assert (cl.err2str(0), cl.enum2str(0)) == ("SUCCESS", "ENUM(0x0000)")


def test_errno_after_a_failed_build(ctx):
    with pytest.raises(cl.BuildError):
        ctx.build_program("#error on purpose")
    assert cl.errno() == -11


def test_constants_have_khronos_values():
    assert (cl.ULONG_MAX, cl.D3D10_DEVICE_KHR, cl.INVALID_D3D11_DEVICE_KHR) == (2**64 - 1, 0x4010, -1006)


def test_short_offset_list_raises(queue, program, buffer):
    add = program.kernel("add")
    add.setf("mi", buffer, 1)
    with pytest.raises(cl.OpenCLError, match="offset"):
        queue.nd_range_kernel(add, [0], [1, 1])


def test_null_handles_are_none(ctx, buffer):
    assert buffer.associated_memobject is None and ctx.user_event().command_queue is None


def test_parent_of_a_sub_buffer_has_its_real_class(buffer):
    parent = buffer.sub_buffer_region(0, 0, 4).associated_memobject
    assert type(parent) is cl.BufferObj and parent == buffer


def test_host_data_and_kernel_arguments_are_kept_alive(ctx, queue, program):
    add, data = program.kernel("add"), aligned(np.arange(8, dtype="i4"))
    buffer, store = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, data), weakref.ref(data.base)
    add.setf("mi", buffer, 10)
    handle = buffer.id
    del buffer, data
    gc.collect()
    assert store() is not None
    queue.nd_range_kernel(add, None, [8])
    assert download(queue, cl.Buffer.from_id(handle), "i4").tolist() == list(range(10, 18))


def test_destructor_callback_frees_its_closure(buffer, polled):
    calls = []

    def notify():
        calls.append(True)

    buffer.destructor_callback(notify)
    closure = weakref.ref(notify)
    del notify
    buffer.release()
    eventually(lambda: (cl.poll(), closure() is None)[1])
    assert calls == [True]


def test_event_loop_wakes_after_block_and_poll(queue, polled):
    async def main():
        woken = anyio.Event()
        queue.marker().cb(lambda event, status: woken.set())
        with anyio.move_on_after(20):
            await woken.wait()
        return woken.is_set()

    calls = []
    queue.marker().cb(lambda event, status: calls.append(status))
    eventually(lambda: (cl.poll(), calls)[1])
    assert anyio.run(main)
