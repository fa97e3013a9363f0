import numpy as np
import pytest

import clbind as cl

from .common import ADD, download, refused, upload

pytestmark = pytest.mark.spec("Program Objects")

TWO_KERNELS = ADD + "\nkernel void answer(global int *out) { *out = VALUE; }"
MAIN = '#include "lib/triple.h"\nkernel void answer(global int *out) { *out = triple(BASE + EXTRA); }'
HEADERS = {"lib/triple.h": '#include "base.h"\nint triple(int x);\n', "base.h": "#define BASE 10\n"}
TRIPLE = "int triple(int x) { return 3 * x; }"


def answer(queue, program):
    out = queue.context.buffer(cl.MEM_WRITE_ONLY, 4)
    program.kernel("answer")(queue, 1, None, out)
    return download(queue, out, "i4")[0]


def compiled(ctx, source, options=None, headers=None):
    program = ctx.program_with_source(source)
    program.compile(None, options, headers)
    return program


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(TWO_KERNELS, "-D VALUE=42")


@pytest.fixture(scope="session")
def parts(ctx, device):
    if not device.linker_available:
        pytest.skip("the device has no linker")
    headers = HEADERS | {"base.h": ctx.program_with_source(HEADERS["base.h"])}
    return compiled(ctx, MAIN, "-DEXTRA=4", headers), compiled(ctx, TRIPLE)


@pytest.mark.parametrize("source", [f"{ADD} // é", f"{ADD} // é".encode()], ids=["str", "bytes"])
def test_unbuilt_program(ctx, device, source):
    program = ctx.program_with_source(source)
    assert (program.source, program.devices, program.num_devices) == (f"{ADD} // é", [device], 1)
    assert program.build_status(device) == cl.BUILD_NONE
    with refused(cl.INVALID_PROGRAM_EXECUTABLE):
        program.kernel("add")


def test_unbuilt_programs_have_no_binary_type(ctx, device, program):
    # Many, and after a build, so that such memory is not all zero by chance.
    programs = [ctx.program_with_source(ADD) for _ in range(100)]
    assert {each.binary_type(device) for each in programs} == {cl.PROGRAM_BINARY_TYPE_NONE}


def test_built_program(device, queue, program):
    assert program.build_status(device) == cl.BUILD_SUCCESS
    assert program.binary_type(device) == cl.PROGRAM_BINARY_TYPE_EXECUTABLE
    assert program.build_options(device) == "-D VALUE=42"
    assert answer(queue, program) == 42


def test_program_lists_its_kernels(program):
    kernels = program.kernels_in_program()
    assert sorted(program.kernel_names) == sorted(each.function_name for each in kernels) == ["add", "answer"]
    assert program.num_kernels == 2 and all(each.program == program for each in kernels)


def test_failed_build_has_the_log(ctx, device):
    program = ctx.program_with_source("kernel void broken(void) { no_such_name = 1; }")
    with refused(cl.BUILD_PROGRAM_FAILURE) as caught:
        ctx.build_program(program)
    assert isinstance(caught.value, cl.BuildError) and device.name in caught.value.log
    assert "no_such_name" in caught.value.log and "no_such_name" in program.build_log(device)
    assert program.build_status(device) == cl.BUILD_ERROR


def test_binary_round_trip(ctx, device, queue, program):
    assert list(map(len, program.binaries)) == program.binary_sizes
    loaded, statuses = ctx.program_with_binary([device], program.binaries)
    loaded.build()
    assert statuses == [cl.SUCCESS] and answer(queue, loaded) == 42


def test_compile_with_headers_and_link(ctx, device, queue, parts):
    assert {part.binary_type(device) for part in parts} == {cl.PROGRAM_BINARY_TYPE_COMPILED_OBJECT}
    assert parts[0].build_options(device) == "-DEXTRA=4"
    linked = ctx.link_program(None, None, parts)
    assert linked.binary_type(device) == cl.PROGRAM_BINARY_TYPE_EXECUTABLE
    assert answer(queue, linked) == 42


def test_link_through_a_library(ctx, device, queue, parts):
    library = ctx.link_program([device], "-create-library", parts[1:])
    assert library.binary_type(device) == cl.PROGRAM_BINARY_TYPE_LIBRARY
    assert answer(queue, ctx.link_program([device], "", [parts[0], library])) == 42


def test_link_an_object_from_its_binary(ctx, device, queue, parts):
    loaded, _ = ctx.program_with_binary([device], parts[1].binaries)
    assert answer(queue, ctx.link_program(None, None, [parts[0], loaded])) == 42


def test_link_with_a_missing_function_fails(ctx, parts):
    with refused(cl.LINK_PROGRAM_FAILURE) as caught:
        ctx.link_program(None, None, parts[:1])
    assert isinstance(caught.value, cl.BuildError)


def test_program_of_built_in_kernels(ctx, device):
    if not (offered := device.built_in_kernels[:2]):
        pytest.skip("the device has no built-in kernels")
    for names in offered, ";".join(offered):
        program = ctx.program_with_built_in_kernels([device], names)
        assert (program.devices, program.context, program.source) == ([device], ctx, "")


def test_unknown_built_in_kernel_is_refused(ctx, device):
    with refused(cl.INVALID_VALUE):
        ctx.program_with_built_in_kernels([device], "no_such_kernel")


def test_built_in_kernel_runs(ctx, device, queue):
    if "pocl.add.i8" not in device.built_in_kernels:
        pytest.skip("the device lacks the built-in kernel pocl.add.i8")
    # PoCL needs the build, though the specification does not.
    program = ctx.build_program(ctx.program_with_built_in_kernels(device, "pocl.add.i8"))
    numbers, out = upload(ctx, np.arange(8, dtype="i1")), ctx.buffer(cl.MEM_READ_WRITE, 8)
    program.kernel("pocl.add.i8")(queue, 8, None, numbers, numbers, out)
    assert download(queue, out).tolist() == list(range(0, 16, 2))


def test_ordinary_kernel_has_no_global_work_size(device, program):
    with refused(cl.INVALID_VALUE):
        program.kernel("add").global_work_size(device)
