"""Reads a kernel's parameters from the driver, and from the source where the driver does not know."""

from __future__ import annotations

from copy import copy
from functools import cache, partial
from typing import NamedTuple

from ..._native import constants as c
from ..._native.errors import error
from ..._native.extension import NULL, ffi, lib
from ..._native.info import query, text, uint, ulong
from ..program import ProgramState
from . import probe
from .parameters import (
    BufferPointer,
    ImageParameter,
    LocalPointer,
    Parameter,
    SamplerParameter,
    Undeclared,
    by_value,
)
from .types import DeviceType, built_in

_SPACES = {
    c.KERNEL_ARG_ADDRESS_GLOBAL: "global ",
    c.KERNEL_ARG_ADDRESS_CONSTANT: "constant ",
    c.KERNEL_ARG_ADDRESS_LOCAL: "local ",
}


class _Declared(NamedTuple):
    name: str
    type_name: str
    space: str
    access: int
    const: bool

    @property
    def is_image(self) -> bool:
        return self.access != c.KERNEL_ARG_ACCESS_NONE and not self.type_name.endswith("*")


def _ask(kernel: int, count: int) -> list[_Declared] | None:
    """The declarations, unless the driver has none."""
    if count and (code := lib.clGetKernelArgInfo(kernel, 0, c.KERNEL_ARG_NAME, 0, NULL, ffi.new("size_t *"))):
        if code != c.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise error("clGetKernelArgInfo", code)
        return None
    return [
        _Declared(
            text(ask(name=c.KERNEL_ARG_NAME)),
            text(ask(name=c.KERNEL_ARG_TYPE_NAME)),
            _SPACES.get(uint(ask(name=c.KERNEL_ARG_ADDRESS_QUALIFIER)), ""),
            uint(ask(name=c.KERNEL_ARG_ACCESS_QUALIFIER)),
            bool(ulong(ask(name=c.KERNEL_ARG_TYPE_QUALIFIER)) & c.KERNEL_ARG_TYPE_CONST),
        )
        for ask in (partial(query, lib.clGetKernelArgInfo, kernel, index) for index in range(count))
    ]


def _sounded(kernel: int, index: int, label: str, program: ProgramState) -> Parameter:
    """A parameter with no declaration, told apart by the harmless values that the driver refuses for it."""
    size, context = ffi.sizeof("cl_mem"), program.context
    zero, absent = (lib.clSetKernelArg(kernel, index, size, value) for value in (bytes(size), NULL))
    if zero == c.INVALID_MEM_OBJECT:
        return ImageParameter(label, context)
    if zero == c.INVALID_SAMPLER:
        return SamplerParameter(label, context)
    if absent:
        return Undeclared(label, context)
    return LocalPointer(label, context) if zero else BufferPointer(label, context)


def _pointee(program: ProgramState, kernel: str, type_name: str) -> DeviceType | None:
    name = type_name.removesuffix("*").strip()
    if name == "void" or name == type_name or "[" in name or "*" in name:
        return None
    return built_in(name) or probe.resolve(program, kernel, [name]).get(name)


def _read(kernel: int, name: str, program: ProgramState) -> list[Parameter]:
    count, context = uint.ask(lib.clGetKernelInfo, kernel, c.KERNEL_NUM_ARGS), program.context
    declared = _ask(kernel, count)
    if declared is None and program.source and (twin := next(probe.rebuilt(program, name, ""), None)):
        declared = _ask(twin.create_kernel(name), count)  # It was built without argument info.
    if declared is None:
        return [_sounded(kernel, index, f"argument {index} of {name}", program) for index in range(count)]

    values = {each.type_name for each in declared if not each.space and not each.is_image}
    own = sorted(each for each in values if each != "sampler_t" and not built_in(each))
    types = {"sampler_t": probe.SAMPLER} | (probe.resolve(program, name, own) if own else {})
    recipe = copy(program)  # The program keeps its parameters, so they must not keep it in turn.
    recipe.declarations = {}
    parameters: list[Parameter] = []
    for index, each in enumerate(declared):
        space = "" if each.is_image else each.space
        label = f"argument {index} of {name} ({space}{each.type_name} {each.name})"
        kind = built_in(each.type_name) or types.get(each.type_name)
        if each.is_image:
            parameters.append(ImageParameter(label, context, each.type_name, each.access))
        elif space == "local ":
            parameters.append(LocalPointer(label, context))
        elif space:
            pointee = cache(partial(_pointee, recipe, name, each.type_name))
            parameters.append(BufferPointer(label, context, each.const or space == "constant ", pointee))
        elif kind is probe.SAMPLER:
            parameters.append(SamplerParameter(label, context))
        else:
            parameters.append(by_value(label, context, kind) if kind else Undeclared(label, context))
    return parameters


def parameters_of(kernel: int, program: ProgramState) -> tuple[str, list[Parameter], dict[int, int]]:
    """A kernel's name, its parameters, and the local memory that its body uses on each device."""
    name = text(query(lib.clGetKernelInfo, kernel, name=c.KERNEL_FUNCTION_NAME))
    if name not in program.declarations:
        # Asked first, since the answer counts the local arguments once any are set.
        ask = partial(query, lib.clGetKernelWorkGroupInfo, kernel, name=c.KERNEL_LOCAL_MEM_SIZE)
        devices = program.options or program.device_handles()
        static = {device: ulong(ask(device)) for device in devices}
        program.declarations[name] = _read(kernel, name, program), static
    parameters, static = program.declarations[name]
    return name, parameters, static
