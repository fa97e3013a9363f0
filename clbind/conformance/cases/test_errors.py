"""Each entry point takes a valid call, and refuses each invalid one with the right code."""

import re

import pytest

import clbind as cl

from ..results import Spoiled
from .calls import CALLS, about, arguments_of
from .mistakes import MISTAKES, UNKNOWN_BIT
from .raw import code_name, is_command

MAKERS = [name for name in CALLS if re.match("clCreate(?!SubDevices|KernelsIn)|clLink|clClone", name)]


@pytest.mark.parametrize("name", [about(name) for name in CALLS])
def test_accepts(raw, name):
    getattr(raw, name)(*arguments_of(raw, name))


@pytest.mark.parametrize("name", [about(name) for name in MAKERS])
def test_needs_no_errcode_ret(raw, name):
    getattr(raw, name)(*arguments_of(raw, name), None)


@pytest.mark.parametrize(
    ("name", "codes", "changes"),
    [about(name, codes, changes, label=f"{name}:{label}") for name, label, codes, changes in MISTAKES],
)
def test_refuses(raw, name, codes, changes):
    arguments_of(raw, name)  # It skips if the device lacks what the valid call needs.
    arguments = arguments_of(raw, name, changes)
    if is_command(name):
        # A command that is accepted in error must never run, as it could fault a GPU.
        raw.enqueue("clEnqueueBarrierWithWaitList", raw.queue, wait=[raw.gate(raw.context)])
    code, product = raw.attempt(name, *arguments)
    complaint = f"{name}: expected {' or '.join(map(code_name, codes))}, got {code_name(code)}"
    if code == cl.SUCCESS and is_command(name):
        raw.abandon()
        if not raw.about.type & cl.DEVICE_TYPE_CPU:  # A GPU might keep other queues waiting too.
            raise Spoiled(complaint)
    assert code in codes, complaint
    assert not product or name == "clLinkProgram", f"{name}: expected NULL with the error, got {product:#x}"


@pytest.mark.spec("Shared Virtual Memory")
@pytest.mark.parametrize(
    ("flags", "size", "alignment"),
    [
        pytest.param(0, 0, 0, id="empty"),
        pytest.param(0, 64, 24, id="odd_alignment"),
        pytest.param(UNKNOWN_BIT, 64, 0, id="unknown_flag"),
        pytest.param(cl.MEM_SVM_ATOMICS, 64, 0, id="atomics_without_fine_grain"),
        pytest.param(cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY, 64, 0, id="READ_ONLY+WRITE_ONLY"),
    ],
)
def test_svm_allocation_fails(raw, flags, size, alignment):
    raw.kept_svm()
    _, address = raw.attempt("clSVMAlloc", raw.context, flags, size, alignment)
    assert not address, f"clSVMAlloc: expected NULL, got {address:#x}"


@pytest.mark.spec("Creating Program Objects")
def test_intermediate_language_is_checked(raw):
    has_il = raw.version >= (2, 1) and raw.text("clGetDeviceInfo", raw.device, cl.DEVICE_IL_VERSION)
    code, _ = raw.attempt("clCreateProgramWithIL", raw.context, b"\xa5" * 64, 64)
    assert code_name(code) == ("INVALID_VALUE" if has_il else "INVALID_OPERATION")


@pytest.mark.spec("Creating Program Objects")
def test_unknown_built_in_kernel(raw):
    code, _ = raw.attempt(
        "clCreateProgramWithBuiltInKernels", raw.context, 1, [raw.device], b"no_such_kernel"
    )
    assert code_name(code) == "INVALID_VALUE"


@pytest.mark.spec("Creating Pipe Objects")
def test_pipe_on_a_device_without_pipes(raw):
    if raw.version < (3, 0) or raw.device_number(cl.DEVICE_PIPE_SUPPORT):
        pytest.skip("this is for devices of OpenCL 3.0 or later that lack pipes")
    assert code_name(raw.attempt("clCreatePipe", raw.context, 0, 4, 16, None)[0]) == "INVALID_OPERATION"
