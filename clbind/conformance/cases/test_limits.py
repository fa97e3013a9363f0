"""What a device says of itself reaches the minimums, agrees with itself, and is true."""

import re
import sys

import numpy as np
import pytest

import clbind as cl

from .common import same, version_of
from .scene import handle, image_format, image_shape

pytestmark = pytest.mark.spec("Querying Devices")
KIB, MIB = 1 << 10, 1 << 20
# For OpenCL 1.2, and for later versions where that differs.
MINIMUMS = {
    "max_compute_units": [1], "max_work_item_dimensions": [3], "max_work_group_size": [1],
    "max_parameter_size": [1024], "mem_base_addr_align": [1024], "max_constant_buffer_size": [64 * KIB],
    "max_constant_args": [8], "local_mem_size": [32 * KIB], "printf_buffer_size": [MIB],
    "max_read_image_args": [128], "max_write_image_args": [8, 64], "max_samplers": [16],
    "image2d_max_width": [8192, 16384], "image2d_max_height": [8192, 16384], "image3d_max_width": [2048],
    "image3d_max_height": [2048], "image3d_max_depth": [2048], "image_max_buffer_size": [65536],
    "image_max_array_size": [2048],
}  # fmt: skip
FACTS = """
kernel void facts(global uint *out) {
    out[0] = 8 * sizeof(global int *);
    out[1] = 0x01020304;
    out[1] = *(global uchar *)(out + 1) == 4;
    #ifdef __IMAGE_SUPPORT__
    out[2] = 1;
    #endif
    out[3] = __OPENCL_VERSION__;
}
kernel void count(global uint *out) { atomic_inc(out); }
kernel void last_local(global uint *out, local uint *scratch, uint n) {
    ((volatile local uint *)scratch)[n - 1] = 77;
    *out = ((volatile local uint *)scratch)[n - 1];
}
kernel void last_constant(global uint *out, constant uint *table, uint n) { *out = table[n - 1]; }
"""


@pytest.fixture(scope="module")
def facts(stock):
    return stock.built(FACTS)


@pytest.fixture
def full_profile(device):
    if device.profile != "FULL_PROFILE" or device.type & cl.DEVICE_TYPE_CUSTOM:
        pytest.skip("the device does not have the full profile")


@pytest.mark.parametrize("name", MINIMUMS)
def test_minimum(full_profile, device, name):
    if re.search("image|sampler", name) and not device.image_support:
        pytest.skip("the device has no images")
    assert getattr(device, name) >= MINIMUMS[name][-1 if version_of(device) >= (2, 0) else 0]


def test_largest_allocation_is_a_fair_share(full_profile, device):
    assert device.max_mem_alloc_size >= max(min(1024 * MIB, device.global_mem_size // 4), 32 * MIB)
    assert device.max_mem_alloc_size <= device.global_mem_size


def test_required_capabilities(full_profile, device):
    single = cl.FP_ROUND_TO_NEAREST | cl.FP_INF_NAN
    double = (single | cl.FP_FMA | cl.FP_DENORM) * bool(device.double_fp_config)
    assert (device.single_fp_config & single, device.double_fp_config & double) == (single, double)
    assert (device.available, device.compiler_available, device.linker_available) == (True, True, True)
    assert device.mem_base_addr_align.bit_count() == 1
    assert device.local_mem_type in (cl.LOCAL, cl.GLOBAL)
    assert device.global_mem_cache_type in (cl.NONE, cl.READ_ONLY_CACHE, cl.READ_WRITE_CACHE)
    assert min(device.max_work_item_sizes) >= 1


def test_device_has_one_type(device):
    assert (device.type & ~cl.DEVICE_TYPE_DEFAULT).bit_count() == 1, "the number of its types"


@pytest.mark.parametrize("kind", ["char", "short", "int", "long", "half", "float", "double"])
def test_vector_widths_show_which_types_exist(full_profile, device, kind):
    extension = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}.get(kind)
    exists = not extension or extension in device.extensions.split()
    assert [getattr(device, f"{each}_vector_width_{kind}") > 0 for each in ("preferred", "native")] == [
        exists
    ] * 2


@pytest.mark.parametrize("owner", ["Platform", "Device"])
def test_numbers_and_lists_agree_with_the_texts(raw, owner):
    if raw.version < (3, 0):
        pytest.skip("the queries need OpenCL 3.0")

    def ask(method, name):
        return method(
            f"clGet{owner}Info", getattr(raw, owner.lower()), getattr(cl, f"{owner.upper()}_{name}")
        )

    number = ask(raw.number, "NUMERIC_VERSION")
    assert f"{number >> 22}.{number >> 12 & 1023}" == ask(raw.text, "VERSION").split()[1]
    listed = np.frombuffer(ask(raw.info, "EXTENSIONS_WITH_VERSION"), "u4,S64")["f1"]
    names = {each.partition(b"\0")[0].decode() for each in listed}
    assert names ^ set(ask(raw.text, "EXTENSIONS").split()) == set(), "the extensions in only one list"


def launched(raw, program, name, *arguments, size=1):
    out = raw.upload(np.zeros(4, "u4"))
    kernel = raw.new_kernel(name, handle(out), *arguments, program=program)
    raw.run("clEnqueueNDRangeKernel", raw.queue, kernel, 1, None, [size], [size])
    return raw.download(out, "u4").tolist()


def test_kernels_see_the_same_device(raw, device, facts):
    major, minor = raw.version
    bits, little, images, version = launched(raw, facts, "facts")
    assert (bits, little, images) == (
        raw.device_number(cl.DEVICE_ADDRESS_BITS),
        device.endian_little,
        device.image_support,
    )
    assert version == 100 * major + 10 * minor
    assert bool(little) == (sys.byteorder == "little")


def test_language_extensions_have_their_macros(raw, device):
    for_kernels = re.compile(r"cl_khr_(fp\d+|\w*atomics|byte_addressable_store|3d_image_writes)")
    claimed = set(filter(for_kernels.fullmatch, device.extensions.split()))
    candidates = claimed | {"cl_khr_fp64"}
    source = "".join(f"#ifdef {each}\nkernel void has_{each}(int n) {{}}\n#endif\n" for each in candidates)
    names = raw.text(
        "clGetProgramInfo", raw.built(source + "kernel void k(int n) {}"), cl.PROGRAM_KERNEL_NAMES
    )
    assert sorted(re.findall(r"has_(\w+)", names)) == sorted(claimed)


def test_largest_work_group_runs(raw, device, facts):
    kernel = raw.new_kernel("count", program=facts)
    most = raw.number("clGetKernelWorkGroupInfo", kernel, raw.device, cl.KERNEL_WORK_GROUP_SIZE)
    assert 1 <= most <= device.max_work_group_size, f"expected 1 to {device.max_work_group_size}, got {most}"
    preferred = "clGetKernelWorkGroupInfo", kernel, raw.device, cl.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE
    assert raw.number(*preferred) >= 1, "the preferred multiple"
    size = min(most, device.max_work_item_sizes[0])
    assert launched(raw, facts, "count", size=size)[0] == size


def test_nearly_all_local_memory_is_usable(raw, device, facts):
    size = device.local_mem_size // 64 * 60  # The driver may need some itself.
    assert launched(raw, facts, "last_local", size, np.uint32(size // 4))[0] == 77


def test_largest_constant_buffer_is_usable(raw, device, facts):
    table = np.arange(min(device.max_constant_buffer_size, 16 * MIB) // 4, dtype="u4")
    buffer = raw.upload(table, cl.MEM_READ_ONLY | cl.MEM_COPY_HOST_PTR)
    assert launched(raw, facts, "last_constant", handle(buffer), np.uint32(table.size))[0] == table[-1]


@pytest.mark.parametrize(
    "limit", ["image2d_max_width", "image2d_max_height", "image3d_max_depth", "image_max_array_size"]
)
def test_longest_image_is_usable(raw, images, device, limit):
    length, field = getattr(device, limit), limit.partition("_max_")[2]
    kind = {"depth": cl.MEM_OBJECT_IMAGE3D, "array_size": cl.MEM_OBJECT_IMAGE2D_ARRAY}.get(
        field, cl.MEM_OBJECT_IMAGE2D
    )
    shape = image_shape(kind, **{"width": 1, "height": 1, field: length})
    image, found = raw.clCreateImage(raw.context, 0, image_format(), shape, None), np.zeros(4, "u1")
    place = [(length - 1) * (field in names) for names in ("width", "height", "depth array_size")], [1, 1, 1]
    raw.run("clEnqueueWriteImage", raw.queue, image, True, *place, 0, 0, b"\1\2\3\4")
    raw.run("clEnqueueReadImage", raw.queue, image, True, *place, 0, 0, found)
    same(found, [1, 2, 3, 4])
