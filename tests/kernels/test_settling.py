"""A kernel's types are those of its build, whatever happens afterwards."""

import shutil

import numpy as np
import pytest

import clbind as cl
from clbind._core import builds
from clbind._native.extension import NULL, ffi, lib

PUT = "kernel void put(global real *out, real x) { *out = x; }"


def put(program, queue, dtype="f4", name="put"):
    out = cl.zeros(queue, 1, dtype)
    program.kernel(name)(queue, 1, None, out, 3)
    return out.get()[0]


@pytest.fixture
def compilations(monkeypatch):
    """Grows with each build or compilation that reaches the driver."""
    seen, work = [], builds._InPlace._work
    monkeypatch.setattr(builds._InPlace, "_work", lambda step: (seen.append(step.routine), work(step))[1])
    return seen


def compiled(ctx, source, options=None, headers=None):
    program = ctx.program_with_source(source)
    program.compile(None, options, headers)
    return program


@pytest.mark.parametrize("change", ["edit", "delete", "leave"])
@pytest.mark.parametrize("way", ["build", "background", "link", "library"])
def test_headers_change(ctx, queue, tmp_path, monkeypatch, way, change):
    folder = tmp_path / "here" / "headers"
    (folder / "inner").mkdir(parents=True)
    (folder / "outer.h").write_text('#pragma once\n#include "inner/real.h"\nstruct once { int a; };')
    (folder / "inner" / "real.h").write_text("typedef float real; // not int")
    monkeypatch.chdir(folder.parent)
    source = f'#define OUTER "outer.h"\n#include OUTER\n#include <outer.h>\n{PUT}'
    if way == "background":
        program = ctx.build_program_async(source, "-I headers").result()
    else:
        program = (
            ctx.build_program(source, "-I headers") if way == "build" else compiled(ctx, source, "-I headers")
        )
    if change == "edit":
        (folder / "inner" / "real.h").write_text("typedef int real;")
    elif change == "delete":
        shutil.rmtree(folder)
    else:
        monkeypatch.chdir(tmp_path)
    if way == "library":
        program = ctx.link_program(None, "-create-library", [program])
    if way in ("link", "library"):
        program = ctx.link_program(None, None, [program])
    assert put(program, queue) == 3
    with pytest.raises(TypeError, match="points to float"):
        put(program, queue, "i4")


@pytest.mark.parametrize("before, after, options", [
    ("#define double float\ntypedef double real;", "", ""),
    ("typedef BASE real;", "", "-D BASE=float -Werror"),
    ("#define half 0.5f\n#define long int\n#define ulong uint\ntypedef float real;", "", ""),
    ("typedef float real;", "#define real int\n#define float int\n#define sizeof(x) 1 // \\", ""),
])  # fmt: skip
def test_macros(ctx, queue, before, after, options):
    assert put(ctx.build_program(f"{before}\n{PUT}\n{after}", options), queue) == 3


def test_one_extra_build_at_most_and_none_at_a_launch(ctx, queue, compilations):
    ctx.build_program(
        "kernel void k(global bool *a, global size_t *b, global void *c, float4 d, sampler_t e) {}"
    )
    assert len(compilations) == 1
    source = "".join(
        f"typedef float t{i}; {PUT.replace('real', f't{i}').replace('put', f'k{i}')}" for i in range(3)
    )
    source += "typedef struct hidden opaque; typedef void blank;"
    source += "kernel void o(global opaque *a, global blank *b) {}"
    program = ctx.build_program(source)
    assert len(compilations) == 3
    assert [put(program, queue, name=f"k{i}") for i in range(3)] == [3] * 3
    assert len(compilations) == 3


def test_a_rebuild_settles_again(ctx, queue):
    program = ctx.program_with_source(f"typedef BASE real; {PUT}")
    for base, letter in ("float", "f"), ("int", "i"):
        program.build(None, f"-D BASE={base}")
        assert program.kernel("put").setf_format == "m" + letter


def test_linked_sources_each_have_their_own_names(ctx, queue):
    header = {"real.h": "typedef BASE real;"}
    parts = [
        compiled(ctx, '#include "real.h"\n' + PUT.replace("put", f"put_{base}"), f"-D BASE={base}", header)
        for base in ("float", "int")
    ]
    program = ctx.link_program(None, None, [compiled(ctx, "int other(void) { return 1; }"), *parts])
    assert put(program, queue, "f4", "put_float") == put(program, queue, "i4", "put_int") == 3


@pytest.mark.parametrize("info", [b"", b" -cl-kernel-arg-info"])
def test_adoption_settles(ctx, queue, tmp_path, compilations, info):
    (tmp_path / "real.h").write_text("typedef float real;")
    source = ffi.new("char[]", f'#include "real.h"\n{PUT}'.encode())
    raw = lib.clCreateProgramWithSource(ctx.id, 1, [source], [len(source) - 1])
    assert not lib.clBuildProgram(raw, 0, NULL, b"-I " + bytes(tmp_path) + info, NULL, 0)
    program = cl.Program.from_id(raw)
    lib.clReleaseProgram(raw)
    (tmp_path / "real.h").write_text("typedef int real;")
    assert len(compilations) == 1
    assert put(program, queue) == 3
    assert len(compilations) == 1


def test_a_type_that_cannot_be_asked_about_spoils_no_other(ctx, queue):
    source = f"typedef float real; {PUT}\n#define NOTHING void\ntypedef NOTHING blank;"
    program = ctx.build_program(source + "kernel void k(global blank *p) {}")
    assert put(program, queue) == np.float32(3)


def test_an_include_that_cannot_be_followed_never_gives_a_wrong_type(ctx, queue, tmp_path):
    (tmp_path / "real.h").write_text("typedef float real;")
    part = compiled(ctx, f"#define QUOTE(x) #x\n#include QUOTE(real.h)\n{PUT}", ["-I", tmp_path])
    assert put(ctx.link_program(None, None, [part]), queue) == 3
    (tmp_path / "real.h").write_text("typedef int real;")
    with pytest.raises(TypeError, match="unknown"):
        put(ctx.link_program(None, None, [part]), queue)


def test_beside_a_kernel_without_parameters(device, compilations):
    ctx = device.platform.context(None, [device])
    ctx._state.quirks = ctx._state.quirks._replace(info_needs_parameters=True)
    program = ctx.build_program(f"typedef float real; kernel void idle(void) {{}} {PUT}")
    assert len(compilations) == 2
    assert put(program, ctx.queue(device)) == 3
