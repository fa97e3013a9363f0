import pytest
from support import download, eventually

import clbind as cl
from clbind.conformance.cases.common import ADD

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


def test_rebuild_for_a_bare_device_with_other_options(ctx, device, queue, polled):
    program, notified = ctx.program_with_source(TWO_KERNELS), []
    program.build([device], "-D VALUE=1")
    program.build(device, "-D VALUE=42", notified.append)
    eventually(lambda: (cl.poll(), notified)[1])
    assert notified == [program] and answer(queue, program) == 42


def test_build_in_the_background(ctx, queue):
    build = ctx.build_program_async(TWO_KERNELS, "-D VALUE=42")
    assert answer(queue, build.result(timeout=60)) == 42
    assert build.done() and repr(build) == "<clbind.Build by clBuildProgram, ended>"


def test_path_finds_includes_beside_it_and_in_a_quoted_folder(ctx, device, queue, tmp_path):
    files = {
        "my kernels/main.cl": '#include "near.h"\n#include <far.h>\n' + TWO_KERNELS,
        "my kernels/near.h": "#define VALUE (FAR + 2)\n",
        "more headers/far.h": "#define FAR 40\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = f'-I "{tmp_path / "more headers"}"'
    program = ctx.build_program(tmp_path / "my kernels/main.cl", options)
    assert answer(queue, program) == 42 and program.build_options(device) == options


def test_compile_and_link_in_the_background(ctx, parts):
    triple = ctx.program_with_source(TRIPLE).compile_async().result(timeout=60)
    assert ctx.link_program_async(None, None, [parts[0], triple]).result(timeout=60).kernel_names == [
        "answer"
    ]
