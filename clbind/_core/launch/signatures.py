"""Makes a kernel's parameters from what was settled at its build, and reads its limits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ..._native import constants as c
from ..._native.devices import DeviceState
from ..._native.errors import OpenCLError, last_error
from ..._native.extension import NULL, ffi, lib
from ..._native.info import query, size_t, uint, ulong
from ..._schedule.context import ContextState
from ..program import ProgramState
from . import declarations
from .geometry import Limits
from .objects import ImageParameter, PipeParameter, QueueParameter, SamplerParameter, Unusable
from .parameters import BufferPointer, LocalPointer, Parameter, Undeclared, by_value
from .settling import Settled
from .types import BUILT_IN, QUEUE, SAMPLER, Declared, DeviceType

_HEAP_ALIGNMENT = 16


def _sounded(kernel: int, index: int, label: str, context: ContextState) -> Parameter:
    """A parameter with no declaration, told apart by the harmless values that the driver refuses for it."""
    size = ffi.sizeof("cl_mem")
    zero = lib.clSetKernelArg(kernel, index, size, bytes(size))
    if zero == c.INVALID_MEM_OBJECT:
        return ImageParameter(label, context)
    if zero == c.INVALID_SAMPLER:
        return SamplerParameter(label, context)
    if zero == c.INVALID_DEVICE_QUEUE:  # Intel's runtime would crash on the next value.
        return QueueParameter(label, context)
    if lib.clSetKernelArg(kernel, index, size, NULL):
        # A value can be refused for its size, but not for being zero.
        return PipeParameter(label, context) if zero == c.INVALID_ARG_VALUE else Undeclared(label, context)
    if zero:
        return LocalPointer(label, context)
    pointer = BufferPointer(label, context)
    pointer.writes = False  # It may be const, and no legal launch must be refused.
    return pointer


def _assumed_alignment(program: ProgramState) -> int:
    """What a pointer to no known type needs: that of the widest type in the source, if there is one."""
    if not program.context.quirks.trusts_alignment or program.module:
        return 1
    words = {word for recipe in program.recipes for word in re.findall(rb"\w+", recipe.includes.text)}
    named = (kind.alignment for name, kind in BUILT_IN.items() if name.encode() in words)
    return max(named, default=_HEAP_ALIGNMENT)


def _declared(each: Declared, kind: DeviceType | None, position: str, program: ProgramState) -> Parameter:
    context = program.context
    prefix = "pipe " if each.is_pipe else "" if each.has_access else each.space
    label = f"{position} ({prefix}{each.type_name} {each.name})"
    if each.is_pipe:
        return PipeParameter(label, context, kind.size if kind else 0, each.access)
    if each.has_access:
        return ImageParameter(label, context, kind.scalar if kind else "", each.access)
    if each.space == "local ":
        return LocalPointer(label, context)
    if each.space:
        const = bool(each.qualifiers & c.KERNEL_ARG_TYPE_CONST) or each.space == "constant "
        return BufferPointer(
            label, context, const, kind, kind.alignment if kind else _assumed_alignment(program)
        )
    if kind == QUEUE:
        return QueueParameter(label, context)
    if kind == SAMPLER:
        if each.type_name != "sampler_t" and context.quirks.misses_sampler_typedefs:
            return Unusable(
                label, context, "is a typedef of sampler_t, which crashes this driver; write sampler_t"
            )
        return SamplerParameter(label, context)
    return by_value(label, context, kind) if kind else Undeclared(label, context)


def _parameters(kernel: int, name: str, program: ProgramState) -> list[Parameter]:
    context = program.context
    if (arguments := program.arguments_in_module(name)) is not None:
        return [
            _declared(*each, f"argument {index} of {name}", program) for index, each in enumerate(arguments)
        ]
    declared, types = program.settled.get(name) or Settled(declarations.of_kernel(kernel), {})
    count = uint.ask(lib.clGetKernelInfo, kernel, c.KERNEL_NUM_ARGS)
    positions = [f"argument {index} of {name}" for index in range(count)]
    if declared is None:
        return [_sounded(kernel, index, position, context) for index, position in enumerate(positions)]
    bits = next(iter(context.devices.values())).address_bits
    return [
        _declared(
            each, each.built_in_type(bits) or types.get(declarations.question_of(each)), position, program
        )
        for each, position in zip(declared, positions, strict=True)
    ]


def _limits(kernel: int, name: str, program: ProgramState, device: DeviceState) -> Limits:
    ask = partial(query, lib.clGetKernelWorkGroupInfo, kernel, device.handle)
    understated = program.context.quirks.understates_group_size
    return Limits(
        kernel=name,
        local_memory=ulong(ask(name=c.KERNEL_LOCAL_MEM_SIZE)),
        most_items=device.max_work_group_size if understated else size_t(ask(name=c.KERNEL_WORK_GROUP_SIZE)),
        required=tuple(size_t.each(ask(name=c.KERNEL_COMPILE_WORK_GROUP_SIZE))),
        uniform=not device.has_non_uniform_groups or program.needs_uniform_groups(device),
    )


def _limits_by_device(kernel: int, name: str, program: ProgramState) -> Iterator[tuple[int, Limits]]:
    code = last_error.code
    for device in program.built_devices():
        try:
            yield device.handle, _limits(kernel, name, program, device)
        except OpenCLError as failure:  # PoCL reports one status for all devices, built or not.
            if failure.code != c.INVALID_KERNEL:
                raise
            last_error.code = code


def parameters_of(kernel: int, program: ProgramState) -> tuple[str, list[Parameter], dict[int, Limits]]:
    """A kernel's name, its parameters, and its limits on each device that it is built for."""
    if (name := declarations.name_of(kernel)) not in program.declarations:
        program.check_linker("clEnqueueNDRangeKernel")
        # Asked first, since the local memory counts the arguments once any are set.
        limits = dict(_limits_by_device(kernel, name, program))
        program.declarations[name] = _parameters(kernel, name, program), limits
    parameters, limits = program.declarations[name]
    return name, parameters, limits
