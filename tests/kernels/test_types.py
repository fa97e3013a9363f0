"""What each declared type takes, and what it refuses."""

import struct
from collections import namedtuple
from contextlib import nullcontext

import numpy as np
import pytest
from support import download, driver_of

import clbind as cl

RECORD = """
struct inner { short a[2], b; };
typedef struct __attribute__((aligned(16))) {
    char tag;  /* int ghost; */
#ifdef WIDE
    long length;
#else
    int length;
#endif
    struct inner parts[2];
    float2 place;
} record;
kernel void show(global int *out, record r) {
    out[0] = r.tag; out[1] = r.length; out[2] = r.parts[1].a[1]; out[3] = r.parts[1].b; out[4] = r.place.y;
}
kernel void point(global record *r) { r->length = 9; }
"""
INNER = cl.struct_dtype([("a", "short", 2), ("b", "short")])
FIELDS = {"tag": "char", "length": "int", "parts": np.dtype((INNER, 2)), "place": "float2"}


def kernel_of(ctx, source, options=None):
    try:
        return ctx.build_program(source, options).kernel("k")
    except cl.BuildError:
        if "-cl-std" not in (options or ""):
            raise
        pytest.skip("the device lacks this part of OpenCL C")


@pytest.mark.parametrize("before, pointee, store, dtype, options", [
    ("", "bool", "*p = true", "?", None),
    ("typedef bool flag;", "flag", "*p = true", "u1", None),
    ("", "atomic_int", "atomic_init(p, 1)", "i4", "-cl-std=CL3.0"),
    ("typedef atomic_uint count;", "count", "atomic_init(p, 1)", "u4", "-cl-std=CL3.0"),
    ("typedef half store;", "store", "vstore_half(1.f, 0, p)", "f2", None),
    ("typedef float row[2]; typedef row grid[2];", "grid", "p[0][0][0] = 1", "f4", None),
    ("typedef union { float4 v; int s[4]; } both;", "both", "p->s[0] = 1", "i4", None),
    ("typedef signed char i8;", "i8", "*p = 1", "i1", None),
])  # fmt: skip
def test_pointers_take_their_numbers(ctx, queue, before, pointee, store, dtype, options):
    kernel = kernel_of(ctx, f"{before} kernel void k(global {pointee} *p) {{ {store}; }}", options)
    kernel(queue, 1, None, array := cl.zeros(queue, 4, dtype))
    assert array.get().tolist() == [1, 0, 0, 0]
    if pointee != "both":
        with pytest.raises(TypeError, match="points to"):
            kernel(queue, 1, None, cl.zeros(queue, 4, "f8"))


@pytest.mark.parametrize("options", [None, "-cl-std=CL2.0"])
def test_a_tuple_for_a_struct(ctx, queue, options):
    kernel, out = kernel_of(ctx, RECORD.replace("show", "k"), options), cl.zeros(queue, 5, "i4")
    parts = [((0, 0), 0), ((0, 3), 4)]
    kernel(queue, 1, None, out, (1, 2, parts, (0, 5)))
    assert out.get().tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(ValueError, match="takes 4 values, not 2"):
        kernel(queue, 1, None, out, (1, 2))
    with pytest.raises(OverflowError, match="field tag"):
        kernel(queue, 1, None, out, (300, 2, parts, (0, 5)))


def test_a_tuple_needs_every_field_in_sight(ctx, queue):
    source = "typedef struct { int a;\n#ifndef LEAN\nint b;\n#endif\nint c; } s; kernel void k(s v) {}"
    kernel = kernel_of(ctx, source)
    with pytest.raises(TypeError, match="macros hide"):
        kernel.set_arg(0, (1, 2))
    kernel.set_arg(0, bytes(12))


@pytest.mark.parametrize("body", [
    "struct { float re, im; }", "union { struct { float x, y; }; struct { float real, imag; }; }",
])  # fmt: skip
def test_a_complex_number_for_a_struct(ctx, queue, body):
    kernel = kernel_of(ctx, f"typedef {body} pair; kernel void k(global pair *p, pair v) {{ *p = v; }}")
    for value in np.complex64(1 + 2j), np.complex128(3 + 4j), 5 + 6j:
        kernel(queue, 1, None, out := cl.zeros(queue, 1, "c8"), value)
        assert out.get()[0] == value


def test_fields_at_other_offsets(ctx, queue):
    program, right = ctx.build_program(RECORD), cl.struct_dtype(FIELDS)
    program.kernel("point")(queue, 1, None, array := cl.zeros(queue, 1, right))
    program.kernel("show")(queue, 1, None, out := cl.zeros(queue, 5, "i4"), array.get()[0])
    assert out.get()[1] == 9
    swapped = cl.struct_dtype({"length": "int"} | FIELDS)
    nested = cl.struct_dtype(FIELDS | {"parts": np.dtype(([("b", "i2"), ("a", "i2", 2)], 2))})
    for wrong, cause in (swapped, "tag at offset 0.* at 4"), (nested, r"parts\.a at offset 0.* at 2"):
        assert wrong.itemsize == right.itemsize
        with pytest.raises(TypeError, match=cause):
            program.kernel("point")(queue, 1, None, cl.zeros(queue, 1, wrong))
        with pytest.raises(TypeError, match=cause):
            program.kernel("show")(queue, 1, None, out, np.zeros(1, wrong)[0])


def test_setf_takes_a_scalar_of_the_same_size(ctx, queue):
    source = "typedef struct { int a, b; } s; kernel void k(global int *o, uchar4 c, s v) { *o = c.w + v.b; }"
    kernel, out = kernel_of(ctx, source), cl.zeros(queue, 1, "i4")
    kernel.setf("mI", out, *struct.unpack("=I", bytes([1, 2, 3, 4])))
    kernel.set_long(2, *struct.unpack("=q", struct.pack("=2i", 10, 20)))
    queue.task(kernel)
    assert out.get()[0] == 24
    with pytest.raises(cl.OpenCLError, match="INVALID_ARG_SIZE"):
        kernel.set_short(1, 0)


def test_setf_takes_a_huge_float_for_infinity(ctx, queue):
    kernel = kernel_of(ctx, "kernel void k(global float *o, float a, float b) { o[0] = a; o[1] = b; }")
    kernel.setf("mf", out := cl.zeros(queue, 2, "f4"), 1e99)
    kernel.set_float(2, -1e99)
    queue.task(kernel)
    assert out.get().tolist() == [np.inf, -np.inf]


def test_three_lanes_need_the_room_of_four(ctx, queue):
    kernel = kernel_of(ctx, "kernel void k(global float3 *p) { p[1].x = 1; }")
    for shape, dtype in ((4, 4), "f4"), (4, cl.dtype("float3")):
        kernel(queue, 1, None, array := cl.zeros(queue, shape, dtype))
        assert array.get().view("f4").ravel()[4] == 1
    for shape, dtype in ((4, 3), "f4"), (12, "f4"), (4, "f4,f4,f4"):
        with pytest.raises(TypeError, match="pad its last axis"):
            kernel(queue, 1, None, cl.zeros(queue, shape, dtype))


def image(ctx, flags=0):
    return ctx.image2d(flags, cl.RGBA, cl.FLOAT, 4, 4)


def test_typedefs_of_images(ctx, queue):
    source = """typedef image3d_t volume; typedef image2d_t plane; typedef write_only image1d_t line;
    kernel void k(volume a, plane b, line c) {}"""
    kernel = kernel_of(ctx, source)
    kernel.set_arg(1, image(ctx))
    for index in 0, 2:
        with pytest.raises(cl.OpenCLError, match=r"INVALID_MEM_OBJECT.*Image2D"):
            kernel.set_arg(index, image(ctx))


def test_one_image_as_input_and_output(ctx, queue):
    kernel = kernel_of(ctx, "kernel void k(image2d_t a, image2d_t b, write_only image2d_t c) {}")
    first = image(ctx)
    kernel(queue, 1, None, first, first, image(ctx)).wait()
    with pytest.raises(cl.OpenCLError, match=r"argument 1 .* argument 2 .* same image"):
        kernel(queue, 1, None, image(ctx), first, first)


def test_a_read_write_image(ctx):
    kernel = kernel_of(ctx, "kernel void k(read_write image2d_t a) {}", "-cl-std=CL3.0")
    kernel.set_arg(0, image(ctx))
    for flags in cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY:
        with pytest.raises(cl.OpenCLError, match="contradicts the flags"):
            kernel.set_arg(0, image(ctx, flags))


@pytest.mark.parametrize("source, cause", [
    ("kernel void k(image2d_depth_t a) {}", "depth image"),
    ("kernel void k(write_only pipe int p) {}", "needs a pipe"),
    ("kernel void k(queue_t q) {}", "device queue"),
    ("typedef queue_t line; kernel void k(line q) {}", "device queue"),
])  # fmt: skip
def test_parameters_of_later_versions(ctx, queue, source, cause):
    kernel = kernel_of(ctx, source, "-cl-std=CL2.0")
    with pytest.raises(cl.OpenCLError, match=cause):
        kernel(queue, 1, None, b"\1" * 8 if "queue" in source else image(ctx))


def test_a_typedef_of_a_sampler(ctx, queue, device):
    kernel = kernel_of(ctx, "typedef sampler_t how; kernel void k(global int *o, how s) { *o = 1; }")
    arguments = cl.zeros(queue, 1, "i4"), ctx.sampler(False, cl.ADDRESS_NONE, cl.FILTER_NEAREST)
    if driver_of(device)[0] == "pocl":
        with pytest.raises(cl.OpenCLError, match="write sampler_t"):
            kernel(queue, 1, None, *arguments)
    else:
        kernel(queue, 1, None, *arguments)
        assert arguments[0].get()[0] == 1


def test_a_buffer_image_as_the_only_memory(ctx, queue):
    kernel = kernel_of(ctx, "kernel void k(write_only image1d_buffer_t i) { write_imagef(i, 0, (float4)1); }")
    store = ctx.buffer(0, 16)
    line = ctx.image(0, cl.RGBA, cl.FLOAT, cl.MEM_OBJECT_IMAGE1D_BUFFER, 1, 0, data=store)
    if ctx._state.quirks.broken_buffer_images:
        with pytest.raises(cl.OpenCLError, match="pass a buffer too"):
            kernel(queue, 1, None, line)
    else:
        kernel(queue, 1, None, line)
        assert download(queue, store, "f4").tolist() == [1] * 4


@pytest.mark.parametrize("way", ["image", "image1d_buffer", "binary", "void"])
def test_misaligned_host_memory_runs_or_raises(child, way):
    child(f"""
        import numpy as np
        way, USE = {way!r}, cl.MEM_USE_HOST_PTR
        write = "kernel void k(write_only %s i, global int *o) {{ write_imagef(i, %s, (float4)1); }}"
        program = ctx.build_program({{
            "image": write % ("image2d_t", "(int2)0"),
            "image1d_buffer": write % ("image1d_buffer_t", "0"),
            "binary": "typedef float4 T; kernel void k(global T *p) {{ *p += 1; }}",
            "void": "kernel void k(global void *p) {{ *(global float4 *)p += 1; }}",
        }}[way])
        if way == "binary":
            program = ctx.build_program(ctx.program_with_binary([device], program.binaries)[0])
        for shift in 0, 1:
            store = np.zeros(1200, "f4")
            data = store[-store.ctypes.data % 128 // 4 + shift :][:1024]
            if way == "image":
                memory = ctx.image2d(USE, cl.RGBA, cl.FLOAT, 16, 16, 0, data)
            else:
                memory = ctx.buffer_sv(USE, data)
            if way == "image1d_buffer":
                memory = ctx.image(0, cl.RGBA, cl.FLOAT, cl.MEM_OBJECT_IMAGE1D_BUFFER, 256, 0, data=memory)
            try:
                program.kernel("k")(queue, 1, None, memory, *[ctx.buffer(0, 4)] * ("image" in way)).wait()
            except cl.OpenCLError as error:
                assert shift and "aligned to 16 bytes" in str(error), error
    """)


@pytest.mark.parametrize("body, fields, cause", [
    ("int n; float w;", [("n", "f4"), ("w", "i4")], "has n as int, but the dtype has it as float32"),
    ("int n; float w;", [("n", "i2"), ("w", "f4")], "has n as int.*int16"),
    ("short n; int m;", [("n", "i4"), ("m", "i4")], "has n as short.*int32"),
    ("long n; float w;", [("n", "i8"), ("w", "f8")], "has w as float.*float64"),
    ("int2 at;", [("at", cl.dtype("float2"))], "has at as int2"),
    ("struct { int a[2]; } in;", [("in", [("a", "f4", 2)])], r"has in\.a as int"),
    ("float3 p[2]; float4 q;", {"names": ["p"], "formats": [("f4", (2, 3))], "itemsize": 48}, "p, not 12"),
    ("int a, b;", "f4,f4", "starts with int a"),
    ("int a, b;", "c8", "starts with int a|needs a tuple"),
    ("uchar4 c; float3 p;", cl.struct_dtype([("c", "u4"), ("p", cl.dtype("float4"))]), None),
    ("char s[4]; float2 z; uchar on;", {"names": ["s", "z", "on"], "formats": ["S4", "c8", "?"],
                                       "offsets": [0, 8, 16], "itemsize": 24}, None),
    ("uchar r, g, b, a; float pad;", [("colour", "u4"), ("spare", "i4")], None),
    ("union { int i; float f; }; int n;", "f4,i4", None),
])  # fmt: skip
def test_fields_of_other_types(ctx, queue, body, fields, cause):
    kernel = kernel_of(ctx, f"typedef struct {{ {body} }} s; kernel void k(global s *p, s v) {{}}")
    host = np.zeros(1, np.dtype(fields, align=True))
    for index, value in enumerate([cl.to_device(queue, host), host[0]]):
        with pytest.raises(TypeError, match=cause) if cause else nullcontext():
            kernel.set_arg(index, value)


def test_rows_of_numbers_for_structs_of_them(ctx, queue):
    source = """typedef struct { float x, y, z; } point; typedef struct { float x, y; int n; } mixed;
    kernel void k(global point *p, global mixed *m) { p[1].z = 1; }"""
    kernel = kernel_of(ctx, source)
    kernel(queue, 1, None, rows := cl.zeros(queue, (2, 3), "f4"), None)
    assert rows.get().tolist() == [[0, 0, 0], [0, 0, 1]]
    for index, shape, dtype in (0, (3, 4), "f4"), (0, (2, 3), "i4"), (1, (2, 3), "f4"):
        with pytest.raises(TypeError, match="points to a struct"):
            kernel.set_arg(index, cl.zeros(queue, shape, dtype))


def test_a_complex_number_for_a_struct_that_a_macro_makes(ctx, queue):
    source = """#define COMPLEX(T) typedef struct { T re, im; } c##T;
    COMPLEX(float) kernel void k(global cfloat *p, cfloat v) { *p = v; }"""
    kernel_of(ctx, source)(queue, 1, None, out := cl.zeros(queue, 1, "c8"), 1 + 2j)
    assert out.get()[0] == 1 + 2j


def test_text_and_named_tuples_for_a_struct(ctx, queue):
    source = "typedef struct { char name[4]; int n; } s; kernel void k(global s *p, s v) { *p = v; }"
    kernel, out = kernel_of(ctx, source), cl.zeros(queue, 1, [("name", "S4"), ("n", "i4")])
    kernel(queue, 1, None, out, namedtuple("Right", "name n")(b"ab", 3))
    assert out.get().tolist() == [(b"ab", 3)]
    with pytest.raises(ValueError, match="holds 4 bytes, not 5"):
        kernel.set_arg(1, (b"abcde", 3))
    with pytest.raises(TypeError, match="in the order"):
        kernel.set_arg(1, namedtuple("Swapped", "n name")(3, b"ab"))


@pytest.mark.parametrize("source", [
    "#if 0\ntypedef struct { int old; } s;\n#endif\ntypedef struct { int a; float b; } s;",
    "typedef struct { int a;\n#if 0\n#ifdef X\nint c;\n#else\n{\n#endif\n#else\nfloat b;\n#endif\n} s;",
    "typedef struct { int a;\n#if 0\nint c;\n#elif defined(X)\nint b;\n#else\nfloat b;\n#endif\n} s;",
    "#define ALIGN(n) __attribute__((aligned(n)))\ntypedef struct { int a; float b ALIGN(8); } ALIGN(16) s;",
    "#ifdef X\n#define TIGHT\n#else\n#define TIGHT __attribute__((packed))\n#endif\n"
    "typedef struct { char a; float b TIGHT; } s;",
])  # fmt: skip
def test_fields_beside_disabled_code_and_attribute_macros(ctx, queue, source):
    kernel = kernel_of(ctx, source + "\nkernel void k(global float *o, s v) { o[0] = v.a; o[1] = v.b; }")
    kernel(queue, 1, None, out := cl.zeros(queue, 2, "f4"), (1, 2.5))
    assert out.get().tolist() == [1, 2.5]


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_any_line_end_shows_a_structs_fields(ctx, queue, end):
    lines = (
        "// a pair",
        "typedef struct { int x, y; } pair;",
        "kernel void f(global int *v, pair p) { *v = p.y; }",
    )
    ctx.build_program(end.join(lines)).kernel("f")(queue, 1, None, out := cl.zeros(queue, 1, "i4"), (3, 4))
    assert out.get()[0] == 4
