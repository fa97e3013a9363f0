"""Programs of SPIR-V, and their specialisation constants."""

import pytest

import clbind as cl

from .common import download
from .newer import adding_module, need, need_version

pytestmark = pytest.mark.spec("Creating Program Objects")


@pytest.fixture
def module(device):
    need(device, "spirv")
    return adding_module(device.address_bits)


def result(queue, program, amount):
    out = queue.context.buffer(0, 4)
    program.kernel("add")(queue, 1, None, out, amount)
    return download(queue, out, "i4")[0]


def test_a_module_builds_and_runs(ctx, queue, module):
    program = ctx.build_program(ctx.program_with_il(module))
    assert (program.kernel_names, result(queue, program, 5)) == (["add"], 105)


@pytest.mark.spec("Program Object Queries")
def test_a_program_tells_its_module(ctx, module):
    program = ctx.program_with_il(module)
    assert (program.il, program.source) == (module, "")
    assert ctx.program_with_source("kernel void k() {}").il == b""


@pytest.mark.spec("Separate Compilation and Linking of Programs")
def test_a_module_compiles_and_links(ctx, queue, module):
    (part := ctx.program_with_il(module)).compile(None)
    assert result(queue, ctx.link_program(None, None, [part]), 5) == 105


def test_its_binary_runs(ctx, device, queue, module):
    built = ctx.build_program(ctx.program_with_il(module))
    loaded = ctx.build_program(ctx.program_with_binary(device, built.binaries)[0])
    assert result(queue, loaded, (5).to_bytes(4, "little" if device.endian_little else "big")) == 105


@pytest.mark.spec("Setting SPIR-V Specialization Constants")
@pytest.mark.parametrize(
    ("values", "expected"),
    [({3: 7}, 12), ({4: True}, -105), ({3: -1, 4: True}, -4)],
    ids=["int", "bool", "both"],
)
def test_constants_are_specialised(ctx, device, queue, module, values, expected):
    need_version(device, 2, 2)
    program = ctx.program_with_il(module)
    for number, value in values.items():
        program.set_specialization_constant(number, value)
    assert result(queue, ctx.build_program(program), 5) == expected


@pytest.mark.spec("Setting SPIR-V Specialization Constants")
def test_each_build_takes_the_last_value(ctx, device, queue, module):
    need_version(device, 2, 2)
    program, found = ctx.program_with_il(module), []
    for value in 20, 30:
        program.set_specialization_constant(3, 0)
        program.set_specialization_constant(3, value)
        found.append(result(queue, ctx.build_program(program), 5))
    assert found == [25, 35]


@pytest.mark.spec("Querying Devices")
def test_both_lists_of_languages_agree(device, module):
    need_version(device, 3, 0)
    listed = [f"{name}_{version.major}.{version.minor}" for name, version in device.ils_with_version]
    assert sorted(listed) == sorted(device.il_version.split())
    assert device.info(cl.DEVICE_IL_VERSION).endswith(b"\0")
