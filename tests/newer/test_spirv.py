"""Kernels from SPIR-V take plain values, as those from source do."""

import struct

import anyio
import numpy as np
import pytest
from newer.modules import LATER, PARAMETERS, spirv_of
from support import download, upload

import clbind as cl
from clbind.conformance.cases.common import RGBA8
from clbind.conformance.cases.newer import adding_module, need


@pytest.fixture(scope="session")
def program(ctx, device):
    need(device, "spirv")
    return ctx.build_program(ctx.program_with_il(spirv_of(PARAMETERS)))


def test_plain_numbers(program, queue):
    out, numbers = cl.zeros(queue, 7, "i8"), program.kernel("numbers")
    numbers(queue, 1, None, out, -5, 65535, -7, 4_000_000_000, 2**64 - 1, 1.5, 4)
    assert out.get().tolist() == [-5, 65535, -7, 4_000_000_000, -1, 3, 8]
    numbers.setf("mcSiILfd", out, 1, 2, 3, 4, 5, 6, 7)
    queue.task(numbers)
    assert out.get().tolist() == [1, 2, 3, 4, 5, 12, 14]


@pytest.mark.parametrize("index, value, kind", [
    (1, 128, OverflowError), (2, -1, OverflowError), (3, 2**32, OverflowError), (3, None, TypeError),
    (3, -(2**31) - 1, OverflowError), (3, 1.5, ValueError), (6, "1", TypeError), (0, 1, TypeError),
])  # fmt: skip
def test_wrong_values_raise(program, queue, index, value, kind):
    values = [cl.zeros(queue, 7, "i8"), 1, 1, 1, 1, 1, 1, 1]
    values[index] = value
    with pytest.raises(kind, match=f"argument {index} of numbers"):
        program.kernel("numbers")(queue, 1, None, *values)


def test_vectors_and_structs(program, queue):
    out, record = cl.zeros(queue, 4, "f4"), (1, (0, 0, 20), (0, 0, 300), 4000)
    program.kernel("compound")(queue, 1, None, out, (0, 0, 2**31), record, (0, 9), struct.pack("f", 2.5))
    assert out.get().tolist() == [2**31, 4321, 9, 2.5]


def test_pointers_of_each_space(program, queue):
    out, one = cl.zeros(queue, 4, "f4"), cl.to_device(queue, np.int32([2]))
    node = cl.to_device(queue, np.array([(0, 3)], cl.struct_dtype(next="ulong", value="int")))
    pointers = program.kernel("pointers")
    pointers(queue, 1, 1, out, one, 4, node, cl.to_device(queue, np.uint32([4])))
    assert out.get().tolist() == pytest.approx([3] * 4)
    with pytest.raises(TypeError, match="points to float4, but the array holds int32"):
        pointers(queue, 1, 1, cl.zeros(queue, 4, "i4"), one, 4, node, one)


def test_images_and_samplers(program, ctx, queue):
    source, target = (
        ctx.image2d(cl.MEM_COPY_HOST_PTR, *RGBA8, 2, 1, 0, b"abcdefgh"),
        ctx.image2d(0, *RGBA8, 1, 1),
    )
    sampler, pixels = ctx.sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST), program.kernel("pixels")
    pixels(queue, 1, None, source, sampler, target)
    assert cl.from_image(queue, target).tobytes() == b"efgh"
    with pytest.raises(cl.OpenCLError, match="image2d_t out"):
        pixels(queue, 1, None, source, sampler, ctx.image3d(0, *RGBA8, 2, 2, 2))


def test_pipes_queues_and_depth_images(ctx, device):
    need(device, "spirv", "pipes", "device_queues")
    later = ctx.build_program(ctx.program_with_il(spirv_of(LATER, "-O2 -cl-std=CL2.0"))).kernel("later")
    later.set_arg(1, ctx.pipe(0, 4, 4))
    for index, cause in enumerate(["needs a pipe", "needs a device queue", "needs a depth image"], 1):
        with pytest.raises(cl.OpenCLError, match=cause):
            later.set_arg(index, ctx.image2d(0, *RGBA8, 1, 1))


def test_the_module_answers_for_its_arguments(program):
    kernel = program.kernel("pointers")
    assert (kernel.arg_name(2), kernel.arg_type_name(0), kernel.setf_format) == (
        "scratch",
        "float4*",
        "mmzmm",
    )
    assert kernel.arg_address_qualifier(1) == cl.KERNEL_ARG_ADDRESS_CONSTANT
    assert program.kernel("nothing").setf_format == ""


def test_types_survive_a_link_with_source(program, ctx, queue):
    parts = [
        ctx.program_with_il(adding_module()),
        ctx.program_with_source("typedef short small; kernel void other(global int *o, small x) { *o = x; }"),
    ]
    for part in parts:
        part.compile(None)
    linked, out = ctx.link_program(None, None, parts), ctx.buffer(0, 4)
    for name, expected in ("add", 105), ("other", 5):
        linked.kernel(name)(queue, 1, None, out, 5)
        assert download(queue, out, "i4").tolist() == [expected]


def test_another_librarys_program_has_its_types(program, ctx, queue):
    raw = cl._native.extension.lib.clCreateProgramWithIL(ctx.id, adding_module(), len(adding_module()))
    adopted, out = ctx.build_program(cl.Program.from_id(raw)), upload(ctx, bytes(4))
    cl._native.extension.lib.clReleaseProgram(raw)
    adopted.kernel("add")(queue, 1, None, out, 5)
    assert download(queue, out, "i4").tolist() == [105]


def test_a_module_that_is_given_as_a_binary_has_its_types(program, ctx, device, queue):
    try:
        loaded, _ = ctx.program_with_binary([device], [adding_module()])
    except cl.OpenCLError:
        pytest.skip("the driver takes no SPIR-V as a binary")
    ctx.build_program(loaded).kernel("add")(queue, 1, None, out := ctx.buffer(0, 4), 5)
    assert download(queue, out, "i4").tolist() == [105]


@pytest.mark.parametrize("parameter, feature", [("pipe int p", "pipes"), ("queue_t q", "device_queues")])
def test_a_module_builds_or_names_what_the_device_lacks(program, ctx, device, parameter, feature):
    module = spirv_of(f"kernel void k({parameter}) {{}}", "-cl-std=CL2.0")
    if feature in device.optional_features:
        assert ctx.build_program(ctx.program_with_il(module)).kernel_names == ["k"]
    else:
        with pytest.raises(cl.OpenCLError, match=f"the module needs .* {feature.replace('_', ' ')}"):
            ctx.program_with_il(module)


@pytest.mark.parametrize("language", [0, 7, 12])  # unknown, SYCL and Zig
def test_any_source_language(program, ctx, queue, language):
    opencl_c, other = (struct.pack("=2I", 3 << 16 | 3, each) for each in (3, language))
    module = spirv_of("kernel void k(global int *out) { *out = 5; }")
    assert opencl_c in module
    built = ctx.build_program(ctx.program_with_il(module.replace(opencl_c, other)))
    built.kernel("k")(queue, 1, None, out := ctx.buffer(0, 4))
    assert download(queue, out, "i4").tolist() == [5]


def test_a_file_is_built_in_the_background(program, ctx, queue, tmp_path):
    (path := tmp_path / "add.spv").write_bytes(adding_module())
    (unbuilt := ctx.program_with_il(path)).set_specialization_constant(3, np.int32(7))

    async def main():
        out = cl.zeros(queue, 1, "i4")
        await (await ctx.build_program_async(unbuilt)).kernel("add")(queue, 1, None, out, 5)
        return await out.get_async()

    assert anyio.run(main).tolist() == [12]


def test_the_command_line_builds_a_module(device, child, tmp_path):
    (path := tmp_path / "add.spv").write_bytes(adding_module())
    if "spirv" not in device.optional_features:
        assert "needs OpenCL 2.1 with SPIR-V" in child.run("-m", "clbind", "build", path, status=1).stderr
        return
    assert (
        child.run("-m", "clbind", "build", path).stdout == 'add(global int* out, int amount)\n  setf "mi"\n'
    )
    path.write_bytes(adding_module()[:-8])
    assert "add.spv is not valid SPIR-V" in child.run("-m", "clbind", "build", path, status=1).stderr
