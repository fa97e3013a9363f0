"""Kernels' parameters as the driver reports them."""

from __future__ import annotations

from functools import partial

from ..._native import constants as c
from ..._native.errors import error
from ..._native.extension import NULL, decoded, ffi, lib
from ..._native.handles import owner
from ..._native.info import query, text, uint, ulong
from ..program import ProgramState
from .probe import Question
from .types import Declared

_SPACES = {
    c.KERNEL_ARG_ADDRESS_GLOBAL: "global ",
    c.KERNEL_ARG_ADDRESS_CONSTANT: "constant ",
    c.KERNEL_ARG_ADDRESS_LOCAL: "local ",
}
_own_kernel = owner(lib.clReleaseKernel)  # with no delay, since a kernel stands in the way of the next build


def question_of(each: Declared) -> Question:
    return Question(each.subject, each.access) if each.is_image else Question(each.subject)


def answers_of(each: Declared) -> dict[int, bytes]:
    """What a driver would answer about a parameter, by query."""
    space = next((code for code, word in _SPACES.items() if word == each.space), c.KERNEL_ARG_ADDRESS_PRIVATE)
    return {
        c.KERNEL_ARG_NAME: each.name.encode() + b"\0",
        c.KERNEL_ARG_TYPE_NAME: each.type_name.encode() + b"\0",
        c.KERNEL_ARG_ADDRESS_QUALIFIER: uint.encode(space),
        c.KERNEL_ARG_ACCESS_QUALIFIER: uint.encode(each.access),
        c.KERNEL_ARG_TYPE_QUALIFIER: ulong.encode(each.qualifiers),
    }


def name_of(kernel: int) -> str:
    return text(query(lib.clGetKernelInfo, kernel, name=c.KERNEL_FUNCTION_NAME))


def of_kernel(kernel: int) -> list[Declared] | None:
    """The declarations, unless the driver has none."""
    count = uint.ask(lib.clGetKernelInfo, kernel, c.KERNEL_NUM_ARGS)
    # rusticl knows the names of a binary from SPIR-V, but not the types.
    for name in (c.KERNEL_ARG_NAME, c.KERNEL_ARG_TYPE_NAME) if count else ():
        if code := lib.clGetKernelArgInfo(kernel, 0, name, 0, NULL, ffi.new("size_t *")):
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
