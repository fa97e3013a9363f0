"""Kernels' parameters as the driver reports them."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from ..._native import constants as c
from ..._native.errors import error
from ..._native.extension import NULL, decoded, ffi, lib
from ..._native.handles import owner
from ..._native.info import query, text, uint, ulong
from ..program import ProgramState
from .outline import QUALIFIERS
from .probe import Question
from .types import BUILT_IN, QUEUE, SAMPLER, DeviceType, built_in

_SPACES = {
    c.KERNEL_ARG_ADDRESS_GLOBAL: "global ",
    c.KERNEL_ARG_ADDRESS_CONSTANT: "constant ",
    c.KERNEL_ARG_ADDRESS_LOCAL: "local ",
}
_own_kernel = owner(lib.clReleaseKernel)  # with no delay, since a kernel stands in the way of the next build
_TYPE_PIPE = 1 << 3
_ALIASES = {"bool": BUILT_IN["uchar"], "flag": BUILT_IN["int"], "sampler_t": SAMPLER, "queue_t": QUEUE}
_ADDRESS_SIZED = {"size_t": "u", "uintptr_t": "u", "ptrdiff_t": "", "intptr_t": ""}


class Declared(NamedTuple):
    """One parameter."""

    name: str
    type_name: str
    space: str
    access: int
    qualifiers: int

    @property
    def has_access(self) -> bool:
        """Whether it is an image or a pipe."""
        return self.access != c.KERNEL_ARG_ACCESS_NONE and not self.type_name.endswith("*")

    @property
    def is_pipe(self) -> bool:
        # Oclgrind sets no bit, but reports the packet's type.
        return bool(self.qualifiers & _TYPE_PIPE or (self.has_access and built_in(self.type_name)))

    @property
    def subject(self) -> str:
        """The type that values are checked against, if it has a name: for a pointer, its elements' type."""
        if self.is_pipe or self.space == "local ":
            return ""
        name = self.type_name.removesuffix("*")
        if self.space and not self.has_access and name == self.type_name:
            return ""
        name = " ".join(word for word in re.sub(r"\[\d*\]", "", name).split() if word not in QUALIFIERS)
        return name if name != "void" and re.fullmatch(r"[\w$ ]+", name) else ""

    def built_in_type(self, address_bits: int) -> DeviceType | None:
        """The subject, unless the program defines it."""
        name = self.subject
        if self.has_access:
            return DeviceType(0, 0, name) if re.fullmatch(r"image[123]d(_[a-z]+)*_t", name) else None
        if name == "flag":  # Only atomic_flag is built in.
            return None
        name = name.removeprefix("atomic_")
        if name in _ADDRESS_SIZED:
            name = _ADDRESS_SIZED[name] + ("long" if address_bits == 64 else "int")
        return built_in(name) or _ALIASES.get(name)

    @property
    def question(self) -> Question:
        return Question(self.subject, self.access) if self.has_access else Question(self.subject)


def name_of(kernel: int) -> str:
    return text(query(lib.clGetKernelInfo, kernel, name=c.KERNEL_FUNCTION_NAME))


def of_kernel(kernel: int) -> list[Declared] | None:
    """The declarations, unless the driver has none."""
    count = uint.ask(lib.clGetKernelInfo, kernel, c.KERNEL_NUM_ARGS)
    if count and (code := lib.clGetKernelArgInfo(kernel, 0, c.KERNEL_ARG_NAME, 0, NULL, ffi.new("size_t *"))):
        if code != c.KERNEL_ARG_INFO_NOT_AVAILABLE:
            raise error("clGetKernelArgInfo", code)
        return None
    return [
        Declared(
            text(ask(name=c.KERNEL_ARG_NAME)),
            text(ask(name=c.KERNEL_ARG_TYPE_NAME)),
            _SPACES.get(uint(ask(name=c.KERNEL_ARG_ADDRESS_QUALIFIER)), ""),
            uint(ask(name=c.KERNEL_ARG_ACCESS_QUALIFIER)),
            ulong(ask(name=c.KERNEL_ARG_TYPE_QUALIFIER)),
        )
        for ask in (partial(query, lib.clGetKernelArgInfo, kernel, index) for index in range(count))
    ]


def of_program(program: ProgramState) -> dict[str, list[Declared] | None]:
    """The declarations of each kernel of an executable, by its name."""
    found = {}
    for name in program.kernel_names():
        # One at a time, since Oclgrind cannot make a kernel that calls a function which it lacks.
        if (raw := decoded(lib.clCreateKernel(program.handle, name.encode()))) > 0:
            found[name] = of_kernel(_own_kernel(raw))
        elif raw != c.INVALID_KERNEL_NAME:
            raise error("clCreateKernel", raw, f"reading the parameters of {name!r}")
    return found
