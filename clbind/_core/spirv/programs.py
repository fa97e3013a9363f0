"""Programs that are made of SPIR-V."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from typing import Any

from ..._native import constants as c
from ..._native import features, host
from ..._native.devices import DeviceState
from ..._native.errors import call, error, wrong_type
from ..._native.extension import ffi, lib
from ..._native.info import ask, pointed_names, query
from ..._native.numbers import within
from ..._native.shelter import sheltered
from ..._schedule.context import ContextState
from ..launch.parameters import by_value
from ..program import ProgramState, from_binaries
from .grammar import is_spirv
from .module import Module
from .reader import LARGEST_MODULE, Damage

_ROUTINE = "clCreateProgramWithIL"
# Compilers add these unasked, and the translator that drivers share takes them.
_TAKEN_UNLISTED = "SPV_INTEL_", "SPV_KHR_no_integer_wrap", "SPV_KHR_non_semantic", "SPV_KHR_expect_assume"
# By a module's capability. PoCL 7.1 has neither, and crashes on their types.
_NEEDS = {17: features.PIPES, 19: features.DEVICE_QUEUES}


def _read(given: host.Data | os.PathLike[str]) -> tuple[bytes, str]:
    """The bytes, and what to call them."""
    if isinstance(given, str):
        raise TypeError(f"a module is bytes; to read a file, pass pathlib.Path({given[:80]!r})")
    if not isinstance(given, os.PathLike):
        return ffi.buffer(host.readable(given, "the module"))[: LARGEST_MODULE + 1], "the module"
    with open(given, "rb") as file:
        return file.read(LARGEST_MODULE + 1), os.fsdecode(given)


def _checked(context: ContextState, data: bytes, what: str, routine: str, code: int) -> Module:
    try:
        module = Module(data)
    except Damage as damage:
        raise error(routine, code, f"{what} is not valid SPIR-V: {damage}") from None
    for capability in module.capabilities & _NEEDS.keys():
        _NEEDS[capability].require(context, routine, what, code)
    return module


def _check_devices(devices: list[DeviceState], module: Module, what: str) -> None:
    """Raise if no device can take a sound module."""
    offered = sorted({name for device in devices for name in features.il_versions(device)})
    if (needed := "SPIR-V_{}.{}".format(*module.version)) not in offered and needed > offered[-1]:
        raise error(_ROUTINE, c.INVALID_VALUE, f"{what} is {needed}, but the devices take {offered}")
    if all(device.address_bits != module.address_bits for device in devices):
        cause = (
            f"{what} has pointers of {module.address_bits} bits, and the device of {devices[0].address_bits}"
        )
        raise error(_ROUTINE, c.INVALID_VALUE, cause)
    if module.extensions and all(map(features.SPIRV_QUERIES.is_met_by, devices)):
        # Intel's runtime ends the process on one that it has never heard of.
        answers = (ask(each.query, each.handle, c.DEVICE_SPIRV_EXTENSIONS, pointed_names) for each in devices)
        unlisted = module.extensions.difference(*answers)
        if lacking := sorted(name for name in unlisted if not name.startswith(_TAKEN_UNLISTED)):
            raise error(
                _ROUTINE, c.INVALID_VALUE, f"{what} uses {lacking}, which spirv_extensions does not list"
            )


def from_il(context: ContextState, given: host.Data | os.PathLike[str]) -> ProgramState:
    """An unbuilt program."""
    features.SPIRV.require(context, _ROUTINE)
    data, what = _read(given)
    module = _checked(context, data, what, _ROUTINE, c.INVALID_VALUE)
    _check_devices(list(filter(features.SPIRV.is_met_by, context.devices.values())), module, what)
    data = module.without_other_languages() if context.quirks.needs_opencl_language else module.data
    raw = sheltered(call, lib.clCreateProgramWithIL, context.handle, data, len(data))
    program = ProgramState.new(raw, context)
    program.module = module
    return program


def from_any_binaries(
    context: ContextState, devices: list[DeviceState], binaries: Iterable[host.Data]
) -> tuple[ProgramState, list[int]]:
    """As `from_binaries`. Some drivers take SPIR-V there too, and trust it as much."""
    given = [ffi.buffer(host.readable(each, "a binary")) for each in binaries]
    takes_it = any(map(features.SPIRV.is_met_by, devices))  # Otherwise it may be the driver's own dialect.
    modules = {each[: LARGEST_MODULE + 1] for each in given if takes_it and is_spirv(each[:4])}
    checked = [
        _checked(context, each, "a binary", "clCreateProgramWithBinary", c.INVALID_BINARY) for each in modules
    ]
    program, statuses = from_binaries(context, devices, given)
    program.module = checked[0] if len(checked) == 1 else None
    return program, statuses


def read_foreign_module(program: ProgramState) -> None:
    """Learn the module of another library's program, if it has one that can be read."""
    if any(map(features.SPIRV.is_met_by, program.context.devices.values())):
        try:
            program.module = Module(query(program.query, program.handle, name=c.PROGRAM_IL))
        except Damage:
            program.module = None


def specialize(program: ProgramState, number: int, value: Any) -> None:
    """Set a specialisation constant for the next build."""
    routine = "clSetProgramSpecializationConstant"
    features.require_entry(program, routine)
    if (module := program.module) is None:
        raise error(routine, c.INVALID_PROGRAM, "only a program from program_with_il has such constants")
    if (number := within(number, 0, c.UINT_MAX, "the constant's id")) not in module.constants:
        cause = f"the module has no constant {number} among {sorted(module.constants)}"
        raise error(routine, c.INVALID_SPEC_ID, cause)
    program.check_idle(routine, c.INVALID_OPERATION)
    kind, label = module.constants[number], f"the specialisation constant {number}"
    if isinstance(value, bytes | bytearray):
        if len(data := bytes(value)) != (size := kind.size if kind else 1):
            raise error(routine, c.INVALID_VALUE, f"{label} has {size} bytes, but got {len(data)}")
    elif kind:
        parameter = by_value(f"{label} ({kind.name})", program.context, kind)
        data = struct.pack("=" + parameter.code, parameter.convert(value))
    elif hasattr(value, "__index__") or getattr(value, "dtype", None) == "bool":
        data = bytes([bool(value)])
    else:
        raise wrong_type(label, "a bool", value)
    call(lib.clSetProgramSpecializationConstant, program.handle, number, len(data), data)
