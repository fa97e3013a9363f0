"""Sources and options reach the compiler as they were given."""

import numpy as np
import pytest

import clbind as cl

from .common import ADD, same
from .raw import code_name
from .scene import handle

pytestmark = pytest.mark.spec("Compiler Options")
WARNS = "#warning beware_of_this\n" + ADD


def asking(condition):
    """A source whose kernel's name tells whether the preprocessor finds the condition true."""
    return f"#if {condition}\nkernel void yes(int n) {{}}\n#else\nkernel void no(int n) {{}}\n#endif\n"


def names_in(raw, program):
    return raw.text("clGetProgramInfo", program, cl.PROGRAM_KERNEL_NAMES)


def result_of(raw, program, dtype="i4"):
    out = raw.upload(np.zeros(1, dtype))
    raw.run("clEnqueueTask", raw.queue, raw.new_kernel("answer", handle(out), program=program))
    return raw.download(out, dtype).item()


@pytest.mark.parametrize(
    ("options", "condition"),
    [
        pytest.param("-D ALONE", "ALONE == 1", id="D_name"),
        pytest.param("-D A=2 -DB=3 -D C=A*B", "C == 6", id="D_values"),
        pytest.param("-D A=-2 -D B=(A==-2)", "A < 0 && B", id="D_signs"),
        pytest.param("-w -cl-mad-enable -D LAST=7", "LAST == 7", id="D_after_others"),
        pytest.param(" ".join(f"-DN{i}={i}" for i in range(200)), "N0 + N199 == 199", id="many"),
        pytest.param(
            "-cl-std=CL1.1", "__OPENCL_C_VERSION__ == 110 || !defined __OPENCL_C_VERSION__", id="CL1.1"
        ),
        pytest.param("-cl-std=CL1.2", "__OPENCL_C_VERSION__ == 120", id="CL1.2"),
        pytest.param("-cl-fast-relaxed-math", "__FAST_RELAXED_MATH__ == 1", id="fast_relaxed_math"),
        pytest.param("", "!defined __FAST_RELAXED_MATH__", id="strict_math_by_default"),
    ],
)
def test_option_shows_in_the_preprocessor(raw, options, condition):
    assert names_in(raw, raw.built(asking(condition), options)) == "yes", f"to `#if {condition}`"


def test_newer_language_on_request(raw):
    major = min(raw.version[0], 3)
    if major < 2:
        pytest.skip("the device has no newer language")
    assert (
        names_in(raw, raw.built(asking(f"__OPENCL_C_VERSION__ == {major}00"), f"-cl-std=CL{major}.0"))
        == "yes"
    )


@pytest.mark.parametrize(
    "option",
    [
        "opt-disable",
        "mad-enable",
        "no-signed-zeros",
        "unsafe-math-optimizations",
        "finite-math-only",
        "denorms-are-zero",
    ],
)
def test_option_is_accepted(raw, option):
    assert names_in(raw, raw.built(ADD, f"-cl-{option}")) == "add"


def test_include_folders_are_searched_in_order(raw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The folder's own name may have spaces.
    for folder, name, text in ("a", "one", "ONE 1"), ("b", "one", "ONE 5"), ("b", "two", "TWO 2"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / f"{name}.h").write_text(f"#define {text}\n", "utf-8")
    source = '#include "one.h"\n#include "two.h"\n' + asking("ONE + TWO == 3")
    assert names_in(raw, raw.built(source, "-I a -I b")) == "yes"


@pytest.mark.spec("Program Object Queries")
def test_error_is_logged(raw):
    program = raw.new_program("#error beware_of_this\n" + ADD)
    raw.attempt("clBuildProgram", program, 0, None, None, None, 0)
    assert "beware_of_this" in raw.log(program)


def test_w_hides_warnings(raw):
    if "beware_of_this" not in raw.log(raw.built(WARNS)):
        pytest.skip("the driver logs no warnings")
    assert "beware_of_this" not in raw.log(raw.built(WARNS, "-w"))


def test_werror_makes_warnings_fail(raw):
    code, _ = raw.attempt("clBuildProgram", raw.new_program(WARNS), 0, None, b"-Werror", None, 0)
    assert code_name(code) == "BUILD_PROGRAM_FAILURE"


@pytest.mark.parametrize(
    ("options", "size"), [("", 8), ("-cl-single-precision-constant", 4)], ids=["double", "single"]
)
def test_size_of_a_constant(raw, options, size):
    if not raw.about.double_fp_config:
        pytest.skip("the device lacks double precision")
    assert (
        result_of(raw, raw.built("kernel void answer(global int *out) { *out = sizeof(1.0); }", options))
        == size
    )


@pytest.mark.spec("Building Program Executables")
def test_rebuild_takes_the_new_options(raw):
    program = raw.built(asking("CHOICE"), "-D CHOICE=0")
    raw.clBuildProgram(program, 1, [raw.device], b"-D CHOICE=1", None, 0)
    assert names_in(raw, program) == "yes"
    assert raw.text("clGetProgramBuildInfo", program, raw.device, cl.PROGRAM_BUILD_OPTIONS) == "-D CHOICE=1"


@pytest.mark.spec("Building Program Executables")
def test_cache_tells_options_apart(raw):
    assert [names_in(raw, raw.built(asking("CHOICE"), f"-D CHOICE={n}")) for n in (1, 0, 1)] == [
        "yes",
        "no",
        "yes",
    ]


@pytest.mark.spec("Creating Program Objects")
@pytest.mark.parametrize("counted", [False, True], ids=["terminated", "counted"])
def test_strings_are_joined(raw, counted):
    parts = [b"kernel void ans", b"wer(global int *out) ", b"{ *out = 42; }"]
    strings = [parts[0] + b" junk" * counted, parts[1], parts[2] + b" junk" * counted]
    lengths = [len(parts[0]), 0, len(parts[2])] if counted else None
    program = raw.clCreateProgramWithSource(raw.context, 3, strings, lengths)
    assert raw.info("clGetProgramInfo", program, cl.PROGRAM_SOURCE) == b"".join(parts) + b"\0"
    raw.clBuildProgram(program, 0, None, None, None, 0)
    assert result_of(raw, program) == 42


@pytest.mark.spec("Creating Program Objects")
@pytest.mark.parametrize("valid", [True, False], ids=["valid", "invalid"])
def test_binary_gets_its_status(raw, valid):
    binary, status = raw.binary if valid else b"\xa5" * 256, np.ones(1, "i4")
    raw.attempt("clCreateProgramWithBinary", raw.context, 1, [raw.device], [len(binary)], [binary], status)
    assert code_name(int(status[0])) == ("SUCCESS" if valid else "INVALID_BINARY")


@pytest.mark.spec("Creating Kernel Objects")
def test_kernels_in_program_are_all_made(raw):
    kernels, count = np.zeros(8, np.uintp), np.zeros(1, "u4")
    raw.clCreateKernelsInProgram(raw.program, 8, kernels, count)
    made = [raw.own("Kernel", int(each)) for each in kernels if each]
    same(count, [len(made)])
    names = sorted(raw.text("clGetKernelInfo", each, cl.KERNEL_FUNCTION_NAME) for each in made)
    assert names == ["add", "busy", "idle", "paired"] + ["pictures"] * raw.about.image_support
    assert names == sorted(names_in(raw, raw.program).split(";"))


@pytest.mark.spec("Unloading the OpenCL Compiler")
def test_compiler_comes_back_after_unloading(raw):
    raw.clUnloadPlatformCompiler(raw.platform)
    assert names_in(raw, raw.built(asking("2 > 1"))) == "yes"
