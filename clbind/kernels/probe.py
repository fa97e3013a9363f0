"""Asks the compiler what a program's own type names stand for, since drivers report only the names."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from ..objects import context as context_module
from ..objects import program as program_module
from ..objects.sources import NO_PARAMETERS
from ..runtime import constants as c
from ..runtime.errors import BuildError, last_error
from .types import BUILT_IN, DeviceType

if TYPE_CHECKING:
    from ..objects.program import Program, ProgramState

SAMPLER = DeviceType(0, 0, "sampler_t")
_CANDIDATES = [*BUILT_IN.values(), SAMPLER]
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


def rebuilt(state: ProgramState, kernel: str, addition: str) -> Iterator[Program]:
    """The program with `addition` after each source that may define the kernel, wherever that builds."""
    context = context_module.Context._of(state.scope)
    devices = [state.scope.devices[handle] for handle in state.options] or list(state.scope.devices.values())
    options = program_module.Program._of(state).build_options(devices[0])
    likely_first = sorted(
        enumerate(state.inputs), key=lambda part: kernel.encode() not in part[1]._state.source
    )
    for index, part in likely_first:
        for changed in rebuilt(part._state, kernel, addition):
            with suppress(BuildError):
                yield context.link_program(
                    devices, options, [*state.inputs[:index], changed, *state.inputs[index + 1 :]]
                )
    if state.source:
        source = state.source
        if state.scope.quirks.info_needs_parameters:
            source = re.sub(NO_PARAMETERS, rb"\1int clbind_unused", source)
        program = context.program_with_source(source + b"\n\n" + addition.encode())
        program._state.folder = state.folder
        with suppress(BuildError):
            if state.headers is None:
                program.build(devices, options)
            else:
                program.compile(devices, options, state.headers)
            yield program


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
    queue = context.queue(state.scope.devices[next(iter(program._state.options))])
    out = context.buffer_sv(c.MEM_COPY_HOST_PTR, answers)
    probe = program.kernel("clbind_probe")
    probe(queue, 1, None, out)
    queue.read_buffer(out, True, 0, len(answers), answers)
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
