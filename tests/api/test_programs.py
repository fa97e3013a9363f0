from support import eventually

import clbind as cl
from clbind.conformance.cases.test_programs import HEADERS, MAIN, TRIPLE, TWO_KERNELS, answer, compiled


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


def test_compile_and_link_in_the_background(ctx):
    main = compiled(ctx, MAIN, "-DEXTRA=4", HEADERS)
    triple = ctx.program_with_source(TRIPLE).compile_async().result(timeout=60)
    assert ctx.link_program_async(None, None, [main, triple]).result(timeout=60).kernel_names == ["answer"]
