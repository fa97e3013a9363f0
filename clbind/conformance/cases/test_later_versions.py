"""The smaller additions of OpenCL 2.0 to 3.1: queries, sub-groups, clones, timers, work sizes and formats."""

import math

import numpy as np
import pytest

import clbind as cl

from .common import ADD, COPY, RGBA8, download, eventually, noise, same, upload
from .newer import need, need_version, newest_c, version_of

pytestmark = pytest.mark.spec("Querying Devices")

SIZES = """kernel void sizes(global int *out) {
    out[get_global_id(0)] = get_local_size(0) * 100 + get_enqueued_local_size(0);
}"""
SUB_GROUPS = """kernel void look(global int *out) {
    out[0] = get_max_sub_group_size();
    out[1] = get_num_sub_groups();
}"""
READ = """kernel void read(%s image, global float *out) { *out = read_imagef(image, (int2)(1, 0))%s; }"""


def launched(queue, kernel, global_size, local_size, length, *more):
    out = upload(queue.context, np.zeros(length, "i4"))
    kernel(queue, global_size, local_size, out, *more)
    return download(queue, out, "i4").tolist()


def test_numeric_versions_agree_with_the_texts(device):
    need_version(device, 3, 0)
    for holder in device, device.platform:
        assert (holder.numeric_version.major, holder.numeric_version.minor) == version_of(holder)
        assert {name for name, _ in holder.extensions_with_version} == set(holder.extensions.split())
    assert [name for name, _ in device.built_in_kernels_with_version] == device.built_in_kernels


def test_opencl_c_1_2_is_listed(device):
    need_version(device, 3, 0)
    assert ("OpenCL C", 1, 2) in [
        (name, each.major, each.minor) for name, each in device.opencl_c_all_versions
    ]


@pytest.mark.parametrize(
    ("feature", "macro"),
    [
        ("pipes", "pipes"),
        ("device_queues", "device_enqueue"),
        ("sub_groups", "subgroups"),
        ("generic_address_space", "generic_address_space"),
        ("work_group_functions", "work_group_collective_functions"),
    ],
)
def test_the_compiler_lists_what_the_device_has(device, feature, macro):
    need_version(device, 3, 0)
    listed = f"__opencl_c_{macro}" in [name for name, _ in device.opencl_c_features]
    assert listed == (feature in device.optional_features)


def test_the_least_atomics_are_there(device):
    need_version(device, 3, 0)
    least = cl.DEVICE_ATOMIC_ORDER_RELAXED | cl.DEVICE_ATOMIC_SCOPE_WORK_GROUP
    assert not least & ~device.atomic_memory_capabilities
    assert not (least | cl.DEVICE_ATOMIC_ORDER_ACQ_REL) & ~device.atomic_fence_capabilities


def test_identifiers_have_their_lengths(device):
    if "cl_khr_device_uuid" not in device.extensions.split():
        need_version(device, 3, 1)
    assert (len(device.uuid), len(device.driver_uuid), len(device.luid)) == (16, 16, 8)


def test_timers_share_the_clock_of_profiling(ctx, device):
    need(device, "timers")
    queue, (before, host_before) = (
        ctx.queue(device, cl.QUEUE_PROFILING_ENABLE),
        device.device_and_host_timer(),
    )
    (event := queue.fill_buffer(ctx.buffer(0, 64), b"x", 0, 64)).wait()
    between, (after, host_after) = device.host_timer(), device.device_and_host_timer()
    assert host_before <= between <= host_after
    assert before <= event.profiling_command_start <= after


@pytest.mark.spec("Profiling Operations on Memory Objects and Kernels")
def test_a_command_completes_no_sooner_than_it_ends(ctx, device, build):
    need_version(device, 2, 0)
    queue = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE)
    (event := build(ADD).kernel("add")(queue, 1, None, ctx.buffer(0, 4), 1)).wait()
    assert event.profiling_command_complete >= event.profiling_command_end


@pytest.mark.spec("Contexts")
def test_destructor_callbacks_run_newest_first(device):
    need_version(device, 3, 0)
    context, seen = device.platform.context(None, [device]), []
    context.destructor_callback(lambda: seen.append("first"))
    context.destructor_callback(lambda: seen.append("second"))
    buffer = context.buffer(0, 4)
    context.release()
    cl.poll()
    assert seen == []
    buffer.release()
    eventually(lambda: (cl.poll(), len(seen) == 2)[1])
    assert seen == ["second", "first"]


@pytest.mark.spec("Memory Object Queries")
def test_objects_can_be_made_with_properties(ctx, device, images):
    need_version(device, 3, 0)
    image = ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE2D, 3, 2, properties={})
    assert (ctx.buffer(0, 4).properties, ctx.buffer(0, 4, properties={}).properties) == ([], [0])
    assert (image.width, image.properties) == (3, [0])
    sampler = ctx.sampler(True, cl.ADDRESS_REPEAT, cl.FILTER_LINEAR, properties={})
    assert (sampler.addressing_mode, sampler.filter_mode) == (cl.ADDRESS_REPEAT, cl.FILTER_LINEAR)
    assert sampler.properties[::2] == [
        cl.SAMPLER_NORMALIZED_COORDS, cl.SAMPLER_ADDRESSING_MODE, cl.SAMPLER_FILTER_MODE, 0,
    ]  # fmt: skip


@pytest.mark.spec("Copying Kernel Objects")
def test_a_clone_runs(device, queue, build):
    need_version(device, 2, 1)
    clone = (kernel := build(ADD).kernel("add")).clone()
    assert (clone != kernel, clone.function_name, clone.program) == (True, "add", kernel.program)
    assert launched(queue, clone, 2, None, 2, 5) == [5, 5]


@pytest.mark.spec("Kernel Object Queries")
@pytest.mark.parametrize("local_size", [(1,), (16,), (4, 4)], ids=["1", "16", "4x4"])
def test_sub_groups_are_as_foretold(device, queue, build, local_size):
    need(device, "sub_groups")
    look = build(SUB_GROUPS, newest_c(device)).kernel("look")
    foretold = [look.max_sub_group_size(device, local_size), look.sub_group_count(device, local_size)]
    assert launched(queue, look, local_size, local_size, 2) == foretold


@pytest.mark.spec("Kernel Object Queries")
def test_a_local_size_gives_the_sub_groups_asked_for(device, build):
    need(device, "sub_groups")
    look = build(SUB_GROUPS, newest_c(device)).kernel("look")
    assert (look.max_num_sub_groups(device) >= 1, look.compile_num_sub_groups(device)) == (True, 0)
    local_size = look.local_size_for_sub_group_count(device, 1, 2)
    assert (local_size[1], look.sub_group_count(device, local_size)) == (1, 1)


@pytest.mark.spec("Kernel Object Queries")
def test_the_suggested_local_size_is_the_one_chosen(device, queue, build):
    need(device, "suggested_local_size")
    kernel = build("kernel void size(global int *out) { *out = get_local_size(0); }").kernel("size")
    assert kernel.suggested_local_size(queue, 960) == launched(queue, kernel, 960, None, 1)


@pytest.mark.spec("Executing Kernels")
@pytest.mark.parametrize("global_size", [(0,), (4, 0)], ids=["0", "4x0"])
def test_a_global_size_of_zero_does_nothing(device, queue, build, global_size):
    need_version(device, 2, 1)
    assert launched(queue, build(ADD).kernel("add"), global_size, None, 4, 1) == [0] * 4


@pytest.mark.spec("Executing Kernels")
def test_the_last_group_may_be_smaller(device, queue, build):
    need(device, "non_uniform_groups")
    assert launched(queue, build(SIZES, newest_c(device)).kernel("sizes"), 6, 4, 6) == [404] * 4 + [204] * 2


@pytest.mark.spec("Setting Kernel Arguments")
def test_a_local_argument_may_be_empty(device, queue, build):
    need_version(device, 3, 1)
    kernel = build("kernel void k(global int *out, local int *unused) { *out = 1; }").kernel("k")
    assert launched(queue, kernel, 1, None, 1, 0) == [1]


def read_second_pixel(queue, build, format, pixels, declared, lane):
    ctx = queue.context
    if format not in ctx.supported_image_formats(cl.MEM_READ_ONLY, cl.MEM_OBJECT_IMAGE2D):
        pytest.skip(f"the device lacks {' '.join(map(cl.enum2str, format))}")
    image, out = (
        ctx.image2d(cl.MEM_READ_ONLY | cl.MEM_COPY_HOST_PTR, *format, 2, 1, 0, pixels),
        ctx.buffer(0, 4),
    )
    build(READ % (declared, lane), newest_c(queue.device)).kernel("read")(queue, 1, None, image, out)
    return float(download(queue, out, "f4")[0])


@pytest.mark.spec("Image Format Descriptor")
@pytest.mark.parametrize(("order", "red"), [("sRGBA", 128), ("sBGRA", 200)])
def test_srgb_pixels_are_read_as_linear(queue, build, images, order, red):
    pixels = bytes([0, 0, 0, 0, 128, 0, 200, 255])
    found = read_second_pixel(queue, build, (getattr(cl, order), cl.UNORM_INT8), pixels, "image2d_t", ".x")
    encoded = 255 * (1.055 * found ** (1 / 2.4) - 0.055)
    assert abs(encoded - red) <= 0.5


@pytest.mark.spec("Image Format Descriptor")
@pytest.mark.parametrize("kind", ["FLOAT", "UNORM_INT16"])
def test_depth_pixels_are_read_as_one_number(queue, build, images, kind):
    pixels = np.float32([0, 0.2]) if kind == "FLOAT" else np.uint16([0, 13107])
    found = read_second_pixel(queue, build, (cl.DEPTH, getattr(cl, kind)), pixels, "image2d_depth_t", "")
    assert math.isclose(found, 0.2, rel_tol=1e-6), f"expected 0.2, got {found}"


@pytest.mark.spec("Querying List of Supported Image Formats")
def test_every_listed_format_can_be_made(ctx, images):
    for format in ctx.supported_image_formats(cl.MEM_READ_ONLY, cl.MEM_OBJECT_IMAGE2D):
        assert ctx.image2d(cl.MEM_READ_ONLY, *format, 4, 4).format == format


@pytest.mark.spec("Image Descriptor")
def test_a_2d_image_can_lie_in_a_buffer(ctx, device, queue, images):
    if "cl_khr_image2d_from_buffer" not in device.extensions.split():
        pytest.skip("the device lacks cl_khr_image2d_from_buffer")
    pixels = noise(3, pitch := 8 * max(device.image_pitch_alignment, 1), 4)
    image, found = (
        ctx.image2d(0, *RGBA8, 5, 3, 4 * pitch, ctx.buffer_sv(COPY, pixels)),
        np.empty((3, 5, 4), "u1"),
    )
    queue.read_image(image, True, 0, 0, 0, 5, 3, 1, 0, 0, found)
    same(found, pixels[:, :5])
