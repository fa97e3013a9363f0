"""Build options mean the same on every driver."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs_posix

import clbind as cl
from clbind._native.options import checked_options, portable_words

EMPTY = "kernel void k(global int *out) {}"


def run(queue, source, options, size=1, dtype="int32"):
    out = cl.zeros(queue, size, dtype)
    queue.context.build_program(source, options).kernel("k")(queue, 1, None, out)
    return out.get()


@pytest.mark.parametrize(
    "options",
    [
        "-DA=1\n-DX=A+2",
        "\r\n\t-D\tA=1\r\n-D\nX=A+2\f-w\v\u00a0-cl-mad-enable\n",
        '-D X="5 -I"',
        '"-DX=5 -I" "-w"',
        "-D X='5 -I' -D 'Y=-D X=4'",
        pytest.param(r"-D X=5\ -I", marks=needs_posix),  # On Windows a folder's name may end so.
        '-D "F(a, b)=a + b" -D X="F(1,\n2)"',
        '-D X="12 / 2 / *&I /* a b */ // c d"',
        """-D A=' ' -D B='"' -D C='\\\\' -D D='a' -D X=(A==32)+(B==34)+(C==92&&D==97)""",
        ["-D", "X=5 -I", "-w"],
        ("-D A=1", "", "-DX=A + 2"),
    ],
    ids=repr,
)
def test_macros(queue, options):
    assert run(queue, "kernel void k(global int *out) { int I = 2; *out = X; }", options)[0] == 3


@pytest.mark.parametrize(
    "options, text",
    [
        (r"-Werror -D S(x)=\"x\"", "x"),
        (r'-D S(x)="\" a  b \" \"\" \"c d\""', " a  b c d"),
        (
            ["-Werror", r'-DS(x)="x, (é) // /* \"q\" \\ \n\x41 it' + "'s #1\""],
            'x, (é) // /* "q" \\ \nA it\'s #1',
        ),
    ],
)
def test_a_macro_that_is_a_string(queue, options, text):
    source = """constant char text[] = S(0);
    kernel void k(global char *out) { for (int i = 0; i < (int)sizeof text; i++) out[i] = text[i]; }"""
    assert run(queue, source, options, 64, "int8").tobytes().rstrip(b"\0") == text.encode()


def test_folders_and_a_header_named_by_a_macro(queue, tmp_path):
    awkward = 'a "b" -D c\\' if os.name == "posix" else "a 'b' -D c"
    folders = [tmp_path / name for name in ("o'brien", "o'neil", awkward)]
    for index, folder in enumerate(folders):
        folder.mkdir()
        (folder / f"part {index}.h").write_text(f"#define X {index + 1}\n")
    source = "#include HEADER\nkernel void k(global int *out) { *out = X; }"
    assert run(queue, source, rf'-I {folders[0]} -I{folders[1]} -D HEADER="\"part 1.h\""')[0] == 2
    assert run(queue, source, ["-I", folders[2], "-D", 'HEADER="part 2.h"'])[0] == 3


def test_compile_and_link(ctx, queue, device):
    part = ctx.program_with_source("typedef int T; kernel void k(global T *out, T a) { *out = a + X; }")
    part.compile(None, ["-D", "X=1 + 2"])
    assert part.build_options(device) == '-D "X=1 + 2"'
    for options in "\n-create-library\n\t-enable-link-options\n", ["-create-library"]:
        library = ctx.link_program(None, options, [part])
        assert library.binary_type(device) == cl.PROGRAM_BINARY_TYPE_LIBRARY
    out = cl.zeros(queue, 1, "int32")
    ctx.link_program(None, [], [part]).kernel("k")(queue, 1, None, out, 4)
    assert out.get()[0] == 7


def test_mistakes_raise_before_a_driver_sees_them(child):
    child(rf"""
        import pytest
        program, part = ctx.program_with_source({EMPTY!r}), ctx.program_with_source({EMPTY!r})
        part.compile(None)
        uses = {{
            "INVALID_BUILD_OPTIONS": lambda options: program.build(None, options),
            "INVALID_COMPILER_OPTIONS": lambda options: program.compile(None, options),
            "INVALID_LINKER_OPTIONS": lambda options: ctx.link_program(None, options, [part]),
        }}
        strays = "word", "-", "-w --", "-D A=1 + 2", "-I a b", "-cl-std=CL1.2 w", "-O2 w", "-fno-builtin w"
        strays += "-cl-mad-enable k.cl", "-x cl w", "-vendor \u2013w", "@file", ["-w -g"], ["-w", "w"]
        causes = [(options, "is no option") for options in strays] + [
            ("-D -w", "needs a name"), ("-D =1", "needs a name"), (["-I"], "needs a folder"),
            ('-D A="1', "left open"), (['-DA="1'], "string open"), ("-DA=1\\", "backslash"),
            (['-x="'], "partner"), (["-DA=1 -DB=2"], "several options"), (["-w\0"], "NUL"),
        ]
        for code, use in uses.items():
            for options, cause in causes:
                with pytest.raises(cl.OpenCLError, match=f"{{code}}.*{{cause}}"):
                    use(options)
            for options in b"-w", 3, ["-D", 3]:
                with pytest.raises(TypeError, match="options must be"):
                    use(options)
    """)


@pytest.mark.parametrize(
    "options",
    [
        "-x spir -spir-std=1.2",
        "-cl-nv-verbose -cl-nv-maxrregcount 32 -cl-nv-arch sm_90 -cl-nv-opt-level=3",
        '-g -s "my kernels/a.cl"',
        "-igc_opts 'A=1, B=2' -cl-intel-greater-than-4GB-buffer-required",
        "-O3 -mllvm -unroll-count=4 -Xclang -v -U NAME --save-temps -fno-bin-source -ferror-limit 5",
    ],
)
def test_a_vendors_options_pass_unchanged(options):
    assert " ".join(portable_words(checked_options(options, "", 0), str)) == options


@given(st.lists(st.text("ab -I='\"\\\n", min_size=1), max_size=4))
def test_a_listed_folder_stays_text(folders):
    text = checked_options([word for folder in folders for word in ("-I", folder)], "", 0)
    assert portable_words(text, str) == folders
