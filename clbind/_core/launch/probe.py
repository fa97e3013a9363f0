"""Asks the compiler what a program's own type names stand for, since drivers report only the names.

A probe is a kernel that is added to the end of the source, and writes the answers to a buffer.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..._native import constants as c
from ..._native.errors import call
from ..._native.extension import NULL, ffi, lib
from ..image import TYPES
from ..memory import create_buffer
from ..program import ProgramState
from .outline import Outline
from .types import BUILT_IN, DEPTH_IMAGES, QUEUE, SAMPLER, DeviceType, Field

_VALUES = BUILT_IN | {
    "signed char": BUILT_IN["char"], "bool": BUILT_IN["uchar"], "sampler_t": SAMPLER, "queue_t": QUEUE,
}  # fmt: skip
_IMAGES = [kind.declared_as for kind in TYPES.values()] + list(DEPTH_IMAGES)
_ACCESSES = {
    c.KERNEL_ARG_ACCESS_READ_ONLY: "__read_only",
    c.KERNEL_ARG_ACCESS_WRITE_ONLY: "__write_only",
    c.KERNEL_ARG_ACCESS_READ_WRITE: "__read_write",
}
_EXTENSIONS = "cl_khr_fp16", "cl_khr_fp64", "cl_khr_3d_image_writes"
_CONDITIONS = {  # for the types that not every compiler has
    r"half\d+": "defined(cl_khr_fp16)",
    r"double\d*": "defined(cl_khr_fp64)",
    "queue_t": "__OPENCL_C_VERSION__ == 200 || defined(__opencl_c_device_enqueue)",
    r"\w+ \w+_depth_t": "__OPENCL_C_VERSION__ >= 200 && defined(cl_khr_depth_images)",
    r"\w+write\w* image3d_t": "defined(cl_khr_3d_image_writes) || defined(__opencl_c_3d_image_writes)",
}
_MOST_MEMBERS = 2048  # of one type, nested ones included


class Question(NamedTuple):
    """A type's name, and for an image its access."""

    name: str
    access: int = c.KERNEL_ARG_ACCESS_NONE


def _size(outline: Outline, most: int) -> int:
    """How many types the outline has, counted no further than `most`."""
    count = 1
    for _, member in outline.members:
        if count <= most:
            count += _size(member, most - count)
    return count


class Probe:
    """The source of a probe, and the reading of its answers."""

    def __init__(self, number: int, questions: Iterable[tuple[Question, Outline]]) -> None:
        self._kernel = f"clbind_probe_{number}"
        self._questions = {
            question: outline._replace(members=())
            if _size(outline, _MOST_MEMBERS) > _MOST_MEMBERS
            else outline
            for question, outline in questions
        }
        self._expressions: list[str] = []
        for question, outline in self._questions.items():
            if question.access in _ACCESSES:
                self._expressions.append(f"clbind_which_{question.access}({question.name})")
            else:
                self._ask(question.name, outline)

    def _ask(self, name: str, outline: Outline) -> None:
        for _ in range(outline.rank):
            self._expressions.append(f"sizeof({name})")
            name = f"__typeof__((*({name} *)0)[0])"
        self._expressions += f"sizeof({name})", f"__alignof__({name})", f"clbind_which({name})"
        for member, inner in outline.members:
            self._expressions.append(f"__builtin_offsetof({name}, {member})")
            self._ask(f"__typeof__((({name} *)0)->{member})", inner)

    @property
    def source(self) -> bytes:
        """What to add to the program's source."""
        tests = {"clbind_which": list(_VALUES)} | {
            f"clbind_which_{access}": [f"{_ACCESSES[access]} {name}" for name in _IMAGES]
            for _, access in self._questions
            if access in _ACCESSES
        }
        # The driver's names are those after preprocessing, so no macro of the source may touch them or ours.
        names = " ".join([*_VALUES, *_IMAGES, *(name for name, _ in self._questions), "void sizeof"])
        lines = [f"#undef {word}" for word in dict.fromkeys(names.split())]
        for name in _EXTENSIONS:
            lines += f"#ifdef {name}", f"#pragma OPENCL EXTENSION {name} : enable", "#endif"
        for macro, candidates in tests.items():
            terms = []
            for number, name in enumerate(candidates, 1):
                condition = next((test for key, test in _CONDITIONS.items() if re.fullmatch(key, name)), "1")
                alias = f"{macro}_is_{number}"
                lines += f"#if {condition}", f"typedef {name} {alias};"
                lines += "#else", f"typedef struct {{ char clbind_none; }} {alias};", "#endif"
                terms.append(f"__builtin_types_compatible_p(clbind_type, {alias}) ? {number} : ")
            lines.append(f"#define {macro}(clbind_type) ({''.join(terms)}0)")
        lines.append(f"__kernel void {self._kernel}(__global ulong *clbind_out) {{")
        lines += (f"clbind_out[{index}] = {each};" for index, each in enumerate(self._expressions))
        return "\n".join(["\n", *lines, "}\n"]).encode()

    def run(self, program: ProgramState) -> dict[Question, DeviceType]:
        """The answers, from a program that was built with `source`."""
        program.check_linker("clBuildProgram")
        context, answers = program.context, bytearray(8 * len(self._expressions))
        queue = context.private_queue(context.devices[next(iter(program.options))])
        out = create_buffer(context, c.MEM_COPY_HOST_PTR, None, answers)
        kernel, into = program.create_kernel(self._kernel), ffi.from_buffer(answers)
        call(lib.clSetKernelArg, kernel, 0, len(out.argument), out.argument)
        call(lib.clEnqueueTask, queue, kernel, 0, NULL, False)
        call(lib.clEnqueueReadBuffer, queue, out.handle, True, 0, out.size, into, 0, NULL, False)
        numbers = (number for (number,) in struct.iter_unpack("=Q", answers))
        found = {}
        for question, outline in self._questions.items():
            if question.access in _ACCESSES:
                if number := next(numbers):
                    found[question] = DeviceType(0, 0, _IMAGES[number - 1])
            elif (kind := _answer(outline, numbers)[0]).alignment or kind.scalar:
                found[question] = kind
        return found


def _answer(outline: Outline, numbers: Iterator[int]) -> tuple[DeviceType, tuple[int, ...]]:
    """A type, or the elements and shape of an array, from the numbers that `Probe._ask` asked for."""
    sizes = [next(numbers) for _ in range(outline.rank + 1)]
    shape = tuple(outer // (inner or 1) for outer, inner in pairwise(sizes))
    alignment, number = next(numbers), next(numbers)
    fields = [Field(name, next(numbers), *_answer(member, numbers)) for name, member in outline.members]
    if number:
        return list(_VALUES.values())[number - 1], shape
    fields.sort(key=lambda field: field.offset)
    keyword = "" if outline.keyword == "incomplete" else outline.keyword
    return DeviceType(sizes[-1], alignment, keyword=keyword, fields=tuple(fields)), shape
