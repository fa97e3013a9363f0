"""Every type of argument through every way to pass it. Kernels copy each into a slot of the output."""

from functools import cache

import numpy as np
import pytest
from support import download, upload

import clbind as cl
from clbind.conformance.cases.common import ADD, refused
from clbind.conformance.cases.test_kernel_arguments import POINTERS

SLOT = 128
# Each type's letter in `setf`, and its dtype.
SCALARS = {
    "char": "ci1", "uchar": "Cu1", "short": "si2", "ushort": "Su2", "int": "ii4", "uint": "Iu4",
    "long": "li8", "ulong": "Lu8", "float": "ff4", "double": "df8", "half": "hf2",
}  # fmt: skip
EXTENSIONS = {"double": "cl_khr_fp64", "half": "cl_khr_fp16"}
# The widest vectors have a kernel of their own, to stay within 1024 bytes of arguments.
GROUPS = {"scalars": [1], "vectors": [2, 3, 4, 8], "widest": [16]}


def echo_source(name, types):
    parameters = "".join(f", {each} a{index}" for index, each in enumerate(types))
    stores = "".join(f"*(global {each} *)(out + {SLOT * i}) = a{i};\n" for i, each in enumerate(types))
    return f"kernel void {name}(global uchar *out{parameters}) {{\n{stores}}}\n"


def echoed(queue, kernel, way, values):
    """The slots of the output, after passing `values` in this way."""
    out = upload(queue.context, bytes(SLOT * len(values)))
    if way == "call":
        kernel(queue, 1, None, out, *values)
    else:
        if way == "setf":
            kernel.setf(kernel.setf_format, out, *values)
        for index, value in enumerate([out, *values] if way != "setf" else []):
            name = "arg" if way == "set_arg" else kernel.arg_type_name(index) if index else "buffer"
            getattr(kernel, f"set_{name.replace('unsigned ', 'u')}")(index, value)
        queue.task(kernel)
    return download(queue, out).reshape(-1, SLOT)


def extremes(name, lanes):
    """Different values for each lane, which need the type's sign and its whole width."""
    dtype = np.dtype(SCALARS[name][1:])
    if dtype.kind == "f":
        return (np.arange(1, lanes + 1) / -3).astype(dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [(limits.min + i, limits.max - i)[(i + (not limits.min)) % 2] for i in range(lanes)], dtype
    )


@pytest.fixture(scope="session")
def scalars(device):
    return [name for name in SCALARS if EXTENSIONS.get(name, "") in ["", *device.extensions.split()]]


@pytest.fixture(scope="session")
def echoes(ctx, scalars):
    pragmas = [f"#pragma OPENCL EXTENSION {EXTENSIONS[n]} : enable\n" for n in scalars if n in EXTENSIONS]
    kernels = [
        echo_source(group, [f"{name}{lanes if lanes > 1 else ''}" for lanes in widths for name in scalars])
        for group, widths in GROUPS.items()
    ]
    return ctx.build_program("".join(pragmas + kernels))


def check_echo(slots, expected):
    found = [
        slot[: each.nbytes].view(each.dtype).tolist() for slot, each in zip(slots, expected, strict=True)
    ]
    assert found == [each.tolist() for each in expected]


@pytest.mark.parametrize("form", [np.ndarray.item, lambda array: array[0]], ids=["Python", "NumPy"])
@pytest.mark.parametrize("way", ["call", "setf", "set_type", "set_arg"])
def test_scalars(queue, echoes, scalars, way, form):
    expected = [extremes(name, 1) for name in scalars]
    check_echo(echoed(queue, echoes.kernel("scalars"), way, list(map(form, expected))), expected)


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asarray], ids=["Python", "NumPy"])
@pytest.mark.parametrize("way", ["call", "set_arg"])
@pytest.mark.parametrize("group", ["vectors", "widest"])
def test_vectors(queue, echoes, scalars, group, way, form):
    expected = [extremes(name, lanes) for lanes in GROUPS[group] for name in scalars]
    check_echo(echoed(queue, echoes.kernel(group), way, list(map(form, expected))), expected)


@pytest.mark.parametrize("way", ["call", "setf", "set_type", "set_arg"])
@pytest.mark.parametrize("number", [7, 7.0, np.int8(7), np.float64(7)], ids=repr)
def test_any_whole_number_becomes_the_declared_type(queue, echoes, scalars, way, number):
    # In `setf` and `set_half` an integer is a half's raw bits.
    bits = way in ("setf", "set_type") and hasattr(number, "__index__")
    expected = [np.array([7], "u2" if bits and name == "half" else SCALARS[name][1:]) for name in scalars]
    check_echo(echoed(queue, echoes.kernel("scalars"), way, [number] * len(scalars)), expected)


@pytest.mark.parametrize("way", ["setf", "set_type"])
def test_setters_wrap_integers_as_c_does(queue, echoes, scalars, way):
    values = [255, -1, 65535, -1, 2**32 - 1, -1, 2**64 - 1, -1] + [0.0] * (len(scalars) - 8)
    slots = echoed(queue, echoes.kernel("scalars"), way, values)
    assert [slot.tobytes().rstrip(b"\0") for slot in slots[:8]] == [
        b"\xff" * n for n in (1, 1, 2, 2, 4, 4, 8, 8)
    ]


def test_setf_format_follows_the_declaration(echoes, scalars):
    assert echoes.kernel("scalars").setf_format == "m" + "".join(SCALARS[name][0] for name in scalars)
    assert echoes.kernel("widest").setf_format == "m" + "?" * len(scalars)


def test_half_letter_serves_a_short(queue, echoes, scalars):
    kernel, out = echoes.kernel("scalars"), upload(queue.context, bytes(SLOT * len(scalars)))
    kernel.setf(kernel.setf_format, out, *[0] * len(scalars))
    kernel.setf("m cC h", out, 0, 0, -1.5)
    kernel.set_half(4, 0x3C00)
    queue.task(kernel)
    assert download(queue, out, "f2")[:: SLOT // 2][2:4].tolist() == [-1.5, 1.0]


OWN_TYPES = """
typedef REAL real;
typedef real alias;
typedef ushort tiny;
typedef int3 cell;
typedef enum { DOWN = -1, UP = 1 } direction;
enum color { RED, GREEN, BLUE };
typedef struct { char tag; long count; float weights[3]; } record;
struct pair { short a, b; };
"""
OWN_KERNEL = echo_source(
    "own", ["real", "alias", "tiny", "cell", "direction", "enum color", "record", "struct pair"]
)
RECORD = np.dtype([("tag", "i1"), ("count", "i8"), ("weights", "f4", 3)], align=True)
OWN_VALUES = [
    np.float32(2), np.float32(0.5), np.uint16(65535), np.array([1, -2, 3, 0], "i4"), np.int32(-1),
    np.uint32(2), np.array((-3, 1 << 40, [1, 2, 3]), RECORD)[()], np.array((5, -6), "i2,i2")[()],
]  # fmt: skip
PLAIN_VALUES = [2, 0.5, 65535, (1, -2, 3), -1, 2, OWN_VALUES[6], OWN_VALUES[7].tobytes()]


def check_own(slots):
    for slot, value in zip(slots, OWN_VALUES, strict=True):
        value = np.atleast_1d(value)[:3]  # An int3's fourth lane is undefined.
        assert np.array_equal(slot[: value.nbytes].view(value.dtype), value)


@pytest.fixture(scope="session")
def own_types(ctx, device, tmp_path_factory):
    """The program with its own types, made in one of several ways."""

    @cache
    def make(origin):
        if origin == "binary":
            return ctx.build_program(ctx.program_with_binary([device], make("file").binaries)[0])
        source = f'#include "types.h"\n{OWN_KERNEL}'
        if origin == "file":
            folder = tmp_path_factory.mktemp("types")
            (folder / "types.h").write_text(OWN_TYPES)
            (folder / "own.cl").write_text(source)
            return ctx.build_program(folder / "own.cl", "-D REAL=float")
        if not device.linker_available:
            pytest.skip("the device has no linker")
        parts = [ctx.program_with_source(each) for each in ("int unused(int x) { return x; }", source)]
        for part in parts:
            part.compile(None, "-D REAL=float", {"types.h": OWN_TYPES})
        return ctx.link_program(None, None, parts)

    return make


@pytest.mark.parametrize("way", ["call", "set_arg"])
@pytest.mark.parametrize("origin", ["file", "linked"])
def test_typedefs_enums_and_structs_are_resolved(queue, own_types, origin, way):
    check_own(echoed(queue, own_types(origin).kernel("own"), way, PLAIN_VALUES))


@pytest.mark.parametrize("way", ["call", "set_arg"])
@pytest.mark.parametrize("origin", ["file", "binary"])
def test_numpy_values_serve_own_types(queue, own_types, origin, way):
    check_own(echoed(queue, own_types(origin).kernel("own"), way, OWN_VALUES))


def test_typedef_in_a_binary_is_never_guessed(queue, own_types):
    with pytest.raises(TypeError, match="NumPy scalar"):
        echoed(queue, own_types("binary").kernel("own"), "call", PLAIN_VALUES)


def test_setf_knows_what_a_typedef_stands_for(own_types):
    assert own_types("file").kernel("own").setf_format.lower() == "mffs?ii??"


@pytest.mark.parametrize("way", ["call", "setf", "set_local", "binary"])
def test_global_constant_local_and_null_pointers(ctx, device, queue, build, way):
    program, out = build(POINTERS), ctx.buffer(cl.MEM_READ_WRITE, 16)
    if way == "binary":
        program = ctx.build_program(ctx.program_with_binary([device], program.binaries)[0])
    kernel, numbers = program.kernel("reverse"), upload(ctx, np.arange(4, dtype="i4"))
    for extra, expected in (numbers, [6, 4, 2, 0]), (None, [13, 12, 11, 10]):
        if way in ("call", "binary"):
            kernel(queue, 4, 4, out, numbers, 16, extra, np.uint32(10))
        else:
            kernel.setf("mm z m I", out, numbers, 16 if way == "setf" else 1, extra, 10)
            if way == "set_local":
                kernel.set_local(2, 16)
            queue.nd_range_kernel(kernel, None, [4], [4])
        assert download(queue, out, "i4").tolist() == expected


def test_no_parameter_takes_an_event(queue, build):
    with refused(cl.INVALID_ARG_VALUE):
        build(ADD).kernel("add").set_event(0, queue.marker())
