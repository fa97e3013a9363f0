"""Each getter against its raw query, at the width that the OpenCL 1.2 specification gives."""

import struct

import pytest

import clbind as cl
from clbind.conformance.cases.common import ADD, SHAPES


def scalar(code, kind=int):
    return lambda raw: kind(*struct.unpack(code, raw))


def array(code):
    return lambda raw: [item for (item,) in struct.iter_unpack(code, raw)]


def text(raw):
    assert raw[-1:] in (b"\0", b"")
    return raw.rstrip(b"\0").decode()


def names(raw):
    return list(filter(None, text(raw).split(";")))


def handle(kind):
    return scalar("N", lambda raw: kind.from_id(raw) if raw else None)


def devices(raw):
    return [cl.Device.from_id(each) for each in array("N")(raw)]


sint, uint, ulong, size_t, boolean = scalar("i"), scalar("I"), scalar("Q"), scalar("N"), scalar("I", bool)
VECTOR_WIDTHS = " ".join(
    f"{which}_vector_width_{name}"
    for which in ("preferred", "native")
    for name in ("char", "short", "int", "long", "half", "float", "double")
)

# By subject, raw method and prefix of the query's name. `getter=QUERY` gives an irregular name.
GETTERS = {
    ("platform", "info", "PLATFORM_"): {text: "profile version name vendor extensions"},
    ("device", "info", "DEVICE_"): {
        text: "name vendor version driver_version=DRIVER_VERSION opencl_c_version profile extensions",
        names: "built_in_kernels",
        boolean: """available compiler_available linker_available preferred_interop_user_sync endian_little
            host_unified_memory error_correction_support image_support""",
        uint: f"""vendor_id max_compute_units max_clock_frequency max_work_item_dimensions max_constant_args
            address_bits global_mem_cache_type global_mem_cacheline_size local_mem_type mem_base_addr_align
            min_data_type_align_size max_read_image_args max_write_image_args max_samplers reference_count
            reference_count_ext=DEVICE_REFERENCE_COUNT partition_max_sub_devices {VECTOR_WIDTHS}""",
        ulong: """type execution_capabilities properties=DEVICE_QUEUE_PROPERTIES global_mem_size
            global_mem_cache_size local_mem_size max_mem_alloc_size max_constant_buffer_size single_fp_config
            double_fp_config partition_affinity_domain""",
        size_t: """profiling_timer_resolution printf_buffer_size max_work_group_size max_parameter_size
            image2d_max_width image2d_max_height image3d_max_width image3d_max_height image3d_max_depth
            image_max_buffer_size image_max_array_size""",
        array("N"): "max_work_item_sizes",
        array("n"): """partition_properties partition_type partition_types_ext=DEVICE_PARTITION_PROPERTIES
            partition_style_ext=DEVICE_PARTITION_TYPE""",
        handle(cl.Platform): "platform",
        handle(cl.Device): "parent_device parent_device_ext=DEVICE_PARENT_DEVICE",
    },
    ("ctx", "info", "CONTEXT_"): {
        uint: "num_devices reference_count",
        array("n"): "properties",
        devices: "devices",
    },
    ("queue", "info", "QUEUE_"): {
        uint: "reference_count",
        ulong: "properties",
        handle(cl.Context): "context",
        handle(cl.Device): "device",
    },
    ("buffer", "info", "MEM_"): {
        uint: "type map_count reference_count",
        ulong: "flags",
        size_t: "size offset host_ptr",
        handle(cl.Context): "context",
        handle(cl.Memory): "associated_memobject",
    },
    ("image", "image_info", "IMAGE_"): {
        uint: "num_mip_levels num_samples",
        size_t: "element_size row_pitch slice_pitch width height depth array_size",
        handle(cl.Buffer): "buffer",
        lambda raw: struct.unpack("2I", raw): "format",
    },
    ("sampler", "info", "SAMPLER_"): {
        boolean: "normalized_coords",
        uint: "addressing_mode filter_mode reference_count",
        handle(cl.Context): "context",
    },
    ("program", "info", "PROGRAM_"): {
        text: "source",
        names: "kernel_names",
        uint: "num_devices reference_count",
        size_t: "num_kernels",
        array("N"): "binary_sizes",
        devices: "devices",
        handle(cl.Context): "context",
    },
    ("program", "build_info", "PROGRAM_"): {sint: "build_status", uint: "binary_type", text: "build_log"},
    ("kernel", "info", "KERNEL_"): {
        text: "function_name attributes",
        uint: "num_args reference_count",
        handle(cl.Context): "context",
        handle(cl.Program): "program",
    },
    ("kernel", "work_group_info", "KERNEL_"): {
        size_t: "work_group_size preferred_work_group_size_multiple",
        ulong: "local_mem_size private_mem_size",
        array("N"): "compile_work_group_size",
    },
    ("kernel", "arg_info", "KERNEL_"): {
        text: "arg_name arg_type_name",
        uint: "arg_address_qualifier arg_access_qualifier",
        ulong: "arg_type_qualifier",
    },
    ("event", "info", "EVENT_"): {
        sint: "command_execution_status",
        uint: "command_type reference_count",
        handle(cl.Queue): "command_queue",
        handle(cl.Context): "context",
    },
    ("event", "profiling_info", ""): {
        ulong: " ".join(f"profiling_command_{each}" for each in ("queued", "submit", "start", "end"))
    },
}
CASES = [
    pytest.param(subject, method, getter, query or prefix + getter.upper(), decode, id=f"{subject}.{getter}")
    for (subject, method, prefix), table in GETTERS.items()
    for decode, words in table.items()
    for getter, _, query in (word.partition("=") for word in words.split())
]


@pytest.fixture
def platform(device):
    return device.platform


@pytest.fixture
def buffer(ctx):
    return ctx.buffer(cl.MEM_READ_WRITE, 4100)


@pytest.fixture
def image(images, ctx):
    return SHAPES[cl.Image2DArray].image(ctx, SHAPES[cl.Image2DArray].pixels())


@pytest.fixture
def sampler(images, ctx):
    return ctx.sampler(True, cl.ADDRESS_REPEAT, cl.FILTER_LINEAR)


@pytest.fixture
def program(build):
    return build(ADD)


@pytest.fixture
def kernel(program):
    return program.kernel("add")


@pytest.fixture
def event(ctx, device, buffer):
    event = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE).fill_buffer(buffer, b"x", 0, 4100)
    event.wait()
    return event


@pytest.mark.parametrize(("subject", "method", "getter", "query", "decode"), CASES)
def test_getter_decodes_its_query(request, device, subject, method, getter, query, decode):
    owner = request.getfixturevalue(subject)
    about = {"build_info": [device], "work_group_info": [device], "arg_info": [0]}.get(method, [])
    found = getattr(owner, getter)(*about) if about else getattr(owner, getter)
    expected = decode(getattr(owner, method)(*about, getattr(cl, query)))
    assert type(found) is type(expected)
    if getter == "reference_count":  # A driver's threads may drop theirs between the two questions.
        assert min(found, expected) >= 1 and max(found, expected) < 1 << 16
    else:
        assert found == expected


def test_half_fp_config_is_zero_without_the_extension(device):
    has_half = "cl_khr_fp16" in device.extensions.split()
    assert device.half_fp_config == (ulong(device.info(cl.DEVICE_HALF_FP_CONFIG)) if has_half else 0)


def test_affinity_domains_are_the_bits_of_the_query(device):
    assert sum(device.affinity_domains_ext) == device.partition_affinity_domain
    assert all(domain.bit_count() == 1 for domain in device.affinity_domains_ext)
