"""Builds this package's kernels, once for each context, and makes arrays fit for them."""

from __future__ import annotations

import re
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from .._api import Kernel, Program, Queue
from .._lowlevel import constants as c
from .._lowlevel import state_of, wrong_type
from ..arrays import copying
from ..arrays.array import Array, allocated
from ..arrays.changes import listeners, note_made
from ..arrays.dtypes import DType
from ..arrays.layouts import Shape, packed
from ..arrays.operators import Operators
from .dtypes import ctype, supported

_LARGEST_GROUP = 256


@cache
def text(file: str) -> str:
    """The text of one of this package's files."""
    return (Path(__file__).parent / file).read_text(encoding="utf-8")


def without_macros(source: str) -> str:
    """The source, and then an end to its macros, so that they cannot reach what follows."""
    names = dict.fromkeys(re.findall(r"#\s*define\s+(\w+)", source))
    return "\n".join([source, *(f"#undef {name}" for name in names)])


def is_cpu(queue: Queue) -> bool:
    """Whether a work item should take a run of elements. Oclgrind, which claims every type, is no CPU."""
    return bool(state_of(queue).device.type & (c.DEVICE_TYPE_CPU | c.DEVICE_TYPE_GPU) == c.DEVICE_TYPE_CPU)


def group_size(queue: Queue, kernel: Kernel | None = None, most: int = _LARGEST_GROUP) -> int:
    """The largest power of two up to `most` that the device, or a kernel on it, allows as a group."""
    device = state_of(queue).device
    limit = kernel.work_group_size(queue.device) if kernel else device.max_work_group_size
    return 1 << int(min(most, limit, device.max_work_item_sizes[0])).bit_length() - 1


def built(queue: Queue, source: str, name: str, options: str = "") -> Kernel:
    """A kernel of a source, which follows prelude.cl. Threads that race here build equal ones."""
    state = state_of(queue)
    if (found := state.attachments.get((source, name))) is None:
        programs, context = state.context.attachments, queue.context
        if source not in programs:
            exact = all(
                each.single_fp_config & c.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT for each in context.devices
            )
            options += " -w" + " -cl-fp32-correctly-rounded-divide-sqrt" * exact
            # Only the handle is kept, since a `Program` would keep its context alive.
            program = context.build_program(text("prelude.cl") + source, options)
            programs.setdefault(source, state_of(program).handle)
        else:
            state.context.reinstate()
            program = Program.from_id(programs[source])
        found = state.attachments.setdefault((source, name), program.kernel(name))
    return found  # type: ignore[no-any-return]


def kernel(queue: Queue, file: str, name: str, preamble: str = "", **macros: object) -> Kernel:
    """A kernel of one of this package's files, after macros and a preamble. A dtype becomes its C type."""
    kept, key = state_of(queue).attachments, (file, name, preamble, *macros.items())
    if (found := kept.get(key)) is None:
        lines = [f"#define {macro} {_in_c(value, queue)}" for macro, value in macros.items()]
        found = kept[key] = built(queue, "\n".join([*lines, preamble, text(file)]), name)
    return found  # type: ignore[no-any-return]


def _in_c(value: object, queue: Queue) -> object:
    if isinstance(value, np.dtype):
        return ctype(supported(value, queue))
    return int(value) if isinstance(value, bool) else value


def like(x: object, what: str = "x") -> Array:
    """An argument that must be an array on a device, or one that `fuse` has deferred."""
    if not isinstance(x, Operators):
        raise wrong_type(what, "a clbind.Array", x)
    return x  # type: ignore[return-value]


def checked(x: object, what: str = "x") -> Array:
    """An argument that must be an array on a device. One that `fuse` has deferred is computed now."""
    return x if isinstance(x, Array) else like(x, what)._computed()


def is_awkward(x: Array, forbidden: int = c.MEM_WRITE_ONLY) -> bool:
    """Whether a kernel cannot read it in place, or with `MEM_READ_ONLY` write it."""
    offset, _, strides, itemsize = x._layout
    return bool(x._storage.flags & forbidden or any(each % itemsize for each in (offset, *strides)))


def new(queue: Queue, shape: Shape, dtype: DType) -> Array:
    """A new array, with no check of the shape or the dtype."""
    array = allocated(queue, packed(shape, dtype.itemsize), dtype, prod(shape) * dtype.itemsize)
    if listeners:
        note_made(array)
    return array


def gathered(x: Array) -> Array:
    """A contiguous copy with no access flags."""
    duplicate = new(x._queue, x._layout.shape, x._dtype)
    if is_awkward(x):
        copying.copy(x._queue, duplicate._place, x._place)
    else:
        duplicate.set(x)
    return duplicate


def usable(x: Array) -> Array:
    """The array, or else a copy, that a kernel can read by an offset and strides in elements."""
    return gathered(x) if is_awkward(x) else x


def contiguous(x: Array) -> Array:
    """The array, or else a copy, that a kernel can read in C order from `start` on."""
    return (
        x
        if (x._whole and not x._storage.flags) or (x._layout.contiguous and not is_awkward(x))
        else gathered(x)
    )


def start(x: Array) -> int:
    """The elements that lie before the array's first in its buffer."""
    return x._layout.offset // x._layout.itemsize
