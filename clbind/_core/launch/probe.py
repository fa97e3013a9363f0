"""Asks the compiler what a program's own type names stand for, since drivers report only the names."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from ..._native import constants as c
from ..._native.errors import BuildError, call, last_error
from ..._native.extension import NULL, ffi, lib
from .. import builds
from ..memory import create_buffer
from ..program import ProgramState, from_source
from ..sources import NO_PARAMETERS
from .types import BUILT_IN, DeviceType

SAMPLER = DeviceType(0, 0, "sampler_t")
_CANDIDATES = [*BUILT_IN.values(), SAMPLER]
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


def rebuilt(state: ProgramState, kernel: str, addition: str) -> Iterator[ProgramState]:
    """The program with `addition` after each source that may define the kernel, wherever that builds."""
    context = state.context
    devices = [context.devices[handle] for handle in state.options] or list(context.devices.values())
    options = state.build_options(devices[0])
    likely_first = sorted(enumerate(state.inputs), key=lambda part: kernel.encode() not in part[1].source)
    for index, part in likely_first:
        for changed in rebuilt(part, kernel, addition):
            inputs = [*state.inputs[:index], changed, *state.inputs[index + 1 :]]
            with suppress(BuildError):
                yield builds.Linking(context, devices, options, inputs).run()
    if state.source:
        source = state.source
        if context.quirks.info_needs_parameters:
            source = re.sub(NO_PARAMETERS, rb"\1int clbind_unused", source)
        program = from_source(context, source + b"\n\n" + addition.encode(), state.folder)
        with suppress(BuildError):
            if state.headers is None:
                yield builds.building(program, devices, options).run()
            else:
                yield builds.compiling(program, devices, options, state.headers).run()


def _source(names: list[str]) -> str:
    lines = [
        f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif" for name in _EXTENSIONS.values()
    ]
    lines.append("__kernel void clbind_probe(__global ulong *clbind_out);")
    lines.append("__kernel void clbind_probe(__global ulong *clbind_out) {")
    for index, name in enumerate(names):
        lines.append(
            f"clbind_out[{3 * index}] = sizeof({name}); clbind_out[{3 * index + 1}] = __alignof__({name});"
        )
        for number, candidate in enumerate(_CANDIDATES, 1):
            same = f"__builtin_types_compatible_p({name}, {candidate.name})"
            test = f"clbind_out[{3 * index + 2}] += {number} * {same};"
            extension = _EXTENSIONS.get(candidate.scalar)
            lines.append(f"#ifdef {extension}\n{test}\n#endif" if extension else test)
    return "\n".join([*lines, "}\n"])


def _ask(state: ProgramState, kernel: str, names: list[str]) -> dict[str, DeviceType]:
    code = last_error.code
    program = next(rebuilt(state, kernel, _source(names)), None)
    last_error.code = code
    if program is None:
        return {}
    context, answers = program.context, bytearray(24 * len(names))
    queue = context.private_queue(context.devices[next(iter(program.options))])
    out, probe = (
        create_buffer(context, c.MEM_COPY_HOST_PTR, None, answers),
        program.create_kernel("clbind_probe"),
    )
    call(lib.clSetKernelArg, probe, 0, len(out.argument), out.argument)
    call(lib.clEnqueueTask, queue, probe, 0, NULL, False)
    call(
        lib.clEnqueueReadBuffer,
        queue,
        out.handle,
        True,
        0,
        out.size,
        ffi.from_buffer(answers),
        0,
        NULL,
        False,
    )
    return {
        name: _CANDIDATES[number - 1] if number else DeviceType(size, alignment)
        for name, (size, alignment, number) in zip(names, struct.iter_unpack("=3Q", answers), strict=True)
        if size
    }


def resolve(state: ProgramState, kernel: str, names: list[str]) -> dict[str, DeviceType]:
    """The layout of each name, or nothing if there is no source to ask."""
    known = {} if state.inputs else state.types  # Linked sources may each define a name their own way.
    if unknown := [name for name in names if name not in known]:
        known |= _ask(state, kernel, unknown)
    return known
