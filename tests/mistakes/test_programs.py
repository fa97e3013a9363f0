"""Source files as people save them, options, binaries, and programs in the wrong state."""

import os
from codecs import BOM_UTF8

from mistakes.rig import each, refused

import clbind as cl

SMALL = "kernel void put(global int *out, int value) { out[0] = value; }"
# The build itself checks the constants, which spares a launch.
MAIN = """// Größe, café
#include "shape.h"
#define DOUBLED \\
    (2 * SIDE)
typedef char check[DOUBLED == 14 ? 1 : -1];
kernel void put(global int *out) { out[0] = DOUBLED; }"""
HEADER = "// côté\n#define SIDE \\\n    7 // no newline follows"
SAVED = {
    "byte order mark and CRLF": lambda text: BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "Latin-1": lambda text: text.encode("latin-1"),
}


def save(folder, how):
    folder.mkdir()
    (folder / "shape.h").write_bytes(SAVED[how](HEADER))
    (folder / "main.cl").write_bytes(SAVED[how](MAIN))
    return folder / "main.cl"


AWKWARD = 'it\'s "-D" $HOME' if os.name == "posix" else "it's -D %PATH%"


@each("how, name", zip(SAVED, ["My Kernels é", AWKWARD], strict=True))
def test_file_with_an_include_beside_it(rig, tmp_path, how, name):
    program = rig.ctx.build_program(save(tmp_path / name, how))
    program.kernel("put")(rig.queue, 1, None, rig.data)
    assert rig.ints()[0] == 14
    assert program.build_options(rig.device) == ""


@each("option", ['-I "{}"', '-I"{}"'])
def test_quoted_include_folder_with_a_space(rig, tmp_path, option):
    path = save(tmp_path / "two words", "byte order mark and CRLF")
    program = rig.ctx.build_program(path.read_bytes().decode(), option.format(path.parent))
    assert program.kernel_names == ["put"]


def test_utf_16_file(rig):
    with refused("INVALID_VALUE", "UTF-16", "byte 3"):
        rig.ctx.build_program(SMALL.encode("utf-16"))


def test_missing_file(rig, tmp_path):
    with refused(FileNotFoundError, "absent.cl"):
        rig.ctx.build_program(tmp_path / "absent.cl")


def test_log_with_bad_bytes(rig):
    program = rig.ctx.program_with_source(b"#error caf\xe9 \xff is closed\n")
    with refused("BUILD_PROGRAM_FAILURE", rig.device.name, "is closed"):
        program.build()
    assert "is closed" in program.build_log(rig.device)
    with refused("INVALID_PROGRAM_EXECUTABLE", "built"):
        program.kernel("put")


@each("options", ["-I", "-D", "-D A=1 -I  ", "-w\t-D\n", '-I "open', "-w\0", "-no-such-option"])
def test_bad_options(rig, options):
    program = rig.ctx.program_with_source(SMALL)
    with refused("INVALID_BUILD_OPTIONS|BUILD_PROGRAM_FAILURE", repr(options)):
        program.build(None, options)
    codes = "INVALID_COMPILER_OPTIONS|INVALID_BUILD_OPTIONS|COMPILE_PROGRAM_FAILURE|BUILD_PROGRAM_FAILURE"
    with refused(codes, repr(options)):  # Drivers differ for an option that they do not know.
        program.compile(None, options)


def test_damaged_binaries(rig):
    [binary] = rig.ctx.build_program(SMALL).binaries

    def load(data):
        return rig.ctx.build_program(rig.ctx.program_with_binary([rig.device], [data])[0])

    cuts = 1, 7, 8, 30, 100, len(binary) // 4, len(binary) // 2
    for damaged in (*(binary[:cut] for cut in cuts), SMALL.encode(), bytes(200)):
        with refused("INVALID_BINARY|BUILD_PROGRAM_FAILURE"):
            load(damaged)
    with refused("INVALID_VALUE", "sizes [0]"):
        load(b"")
    with refused("INVALID_VALUE", "1 devices"):
        rig.ctx.program_with_binary([rig.device], [binary, binary])
    kernel = load(binary).kernel("put")
    with refused("INVALID_ARG_VALUE", "argument 0 of put", "long"):
        kernel.setf("li", 0xDEAD0, 1)
    kernel.setf("mi", rig.data, 9)
    rig.queue.nd_range_kernel(kernel, None, [1])
    assert rig.ints()[0] == 9


@each("names", ["absent", "", ";", ["absent", "too"], []])
def test_unknown_built_in_kernel(rig, names):
    with refused("INVALID_VALUE", "asked for", "built-in kernels are"):
        rig.ctx.program_with_built_in_kernels([rig.device], names)


@each("name", ["absent", "", "add\0", "é"])
def test_unknown_kernel(rig, name):
    with refused("INVALID_KERNEL_NAME", repr(name), "'add'"):
        rig.kernel(name)


def test_program_that_is_not_built(rig):
    program = rig.ctx.program_with_source(SMALL)
    for use in lambda: program.kernel("put"), program.kernels_in_program, lambda: program.kernel_names:
        with refused("INVALID_PROGRAM_EXECUTABLE"):
            use()
    with refused("INVALID_OPERATION", "compiled"):
        rig.ctx.link_program(None, None, [program])
    with refused("INVALID_CONTEXT", "another context"):
        rig.other.link_program(None, None, [program])
    with refused("INVALID_VALUE", "empty"):
        rig.ctx.link_program(None, None, [])


def test_rebuild_under_a_kernel(rig):
    with refused("INVALID_OPERATION", "no kernels left"):
        rig.program.build(None, "-D AGAIN")


def test_link_with_a_missing_function(rig):
    part = rig.ctx.program_with_source(
        "int absent(void); kernel void put(global int *out) { *out = absent(); }"
    )
    part.compile(None)
    with refused("LINK_PROGRAM_FAILURE|INVALID_PROGRAM_EXECUTABLE|INVALID_KERNEL_NAME|INVALID_KERNEL"):
        rig.ctx.link_program(None, None, [part]).kernel("put")(rig.queue, 1, None, rig.data).wait()


def test_binaries_as_raw_info(rig):
    with refused("INVALID_VALUE", "`binaries`"):
        rig.program.info(cl.PROGRAM_BINARIES)
