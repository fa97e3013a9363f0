"""The state of shared virtual memory: an allocation, and the contiguous parts of it."""

from __future__ import annotations

import operator
import os
import struct
import threading
from contextlib import nullcontext
from functools import partial
from math import prod
from typing import Any

from .._native import constants as c
from .._native import features
from .._native.errors import error
from .._native.extension import decoded, ffi, lib
from .._native.numbers import unsigned
from .._native.regions import unsigned_or_zero
from .._native.states import foreign, unwrap
from .._schedule.context import ContextState
from . import outliving
from .memory import ACCESS_BITS, CORE_BITS, WIDEST_ALIGNMENT, DeviceMemory, checked_flags, refused_allocation

_ROUTINE = "clSVMAlloc"
_KNOWN_BITS = ACCESS_BITS | c.MEM_SVM_FINE_GRAIN_BUFFER | c.MEM_SVM_ATOMICS
_pack_argument = struct.Struct("2N").pack  # a `pointer_argument` of cdefs/launch.c
_unfreed: dict[int, tuple[int, int]] = {}  # each allocation's context and size, by its address
_uncounted = 0  # the bytes allocated since `_is_crowded` last added those up
# With the quirk `svm_calls_collide`, it is held over each allocation and free. A free may wait for kernels,
# but then that driver would keep an allocation waiting too. A finaliser may take it again on the same thread.
_one_call = threading.RLock()


def _free(address: int, take: Any = _unfreed.pop, free: Any = lib.clSVMFree) -> None:
    free(take(address)[0], address)  # by its defaults, since globals vanish at exit


def _free_alone(address: int) -> None:
    with _one_call:
        _free(address)


def _forget_parent() -> None:
    global _one_call
    _one_call = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)


class Allocation:
    """What `clSVMAlloc` gave. Whoever holds this keeps the memory."""

    def __init__(self, context: ContextState, address: int, size: int, flags: int) -> None:
        self.context, self.address, self.size, self.flags = context, address, size, flags
        _unfreed[address] = context.handle, size
        own = context.owner(_free_alone if context.quirks.svm_calls_collide else _free)
        self.guard = outliving.guard(context, partial(own, address))


class SVMState(DeviceMemory):
    """Elements that lie one after another in an allocation. Its handle is their address."""

    noun, invalid = "SVM", c.INVALID_MEM_OBJECT

    def __init__(self, allocation: Allocation, origin: int, shape: tuple[int, ...], dtype: Any) -> None:
        self.allocation, self.origin, self.shape, self.dtype = allocation, origin, shape, dtype
        self.context, self.root, self.flags = allocation.context, allocation.address, allocation.flags
        self.handle, self.size = allocation.address + origin, prod(shape) * dtype.itemsize
        self.is_fine = bool(self.flags & c.MEM_SVM_FINE_GRAIN_BUFFER)
        self.argument = _pack_argument(0, self.handle)
        traits = "svm", dtype, min(self.handle & -self.handle, WIDEST_ALIGNMENT), shape[-1:] == (3,)
        self.fit = self.context.attachments.setdefault(traits, object())

    @property
    def identity(self) -> int:
        return self.size << 64 | self.handle

    def bytes_of(self, part: range | None) -> range:
        """Any mapping keeps commands from all of a coarse allocation, and from none of a fine one."""
        if part is not None:
            return part
        return range(0) if self.is_fine else range(-self.origin, self.allocation.size - self.origin)

    def on_host(self) -> Any:
        """A NumPy array at its address, which keeps the memory. Only fine memory may be touched."""
        import numpy as np

        # The destructor does nothing but hold the guard.
        pointer = ffi.gc(ffi.cast("char *", self.handle), partial(operator.is_, self.allocation.guard))
        return np.frombuffer(ffi.buffer(pointer, self.size), self.dtype).reshape(self.shape)

    def part(self, index: Any) -> SVMState:
        """What a basic index selects. NumPy works that out without touching the memory."""
        items = index if type(index) is tuple else (index,)
        for each in items:
            is_number = hasattr(each, "__index__") and type(each) is not bool and not getattr(each, "ndim", 0)
            if not (is_number or isinstance(each, slice) or each is ... or each is None):
                raise TypeError(f"an SVM takes slices and integers as its index, not {type(each).__name__}")
        plain = [operator.index(each) if hasattr(each, "__index__") else each for each in items]
        view = self.on_host()[(*plain, *([] if ... in plain else [...]))]
        if self.shape and not view.ndim:
            advice = "read it through `array` or map_svm, or take a slice such as [i : i + 1]"
            raise TypeError(f"the index {index!r} picks one element of {self!r}; {advice}")
        if not view.flags.c_contiguous:
            raise ValueError(f"the index {index!r} leaves gaps or turns the order round in {self!r}")
        origin = view.__array_interface__["data"][0] - self.root
        if not view.size:  # NumPy keeps no address for it, but it may be meant as the end of a range.
            origin = self.origin + (self._start_of(plain) if self.size else 0)
        return SVMState(self.allocation, origin, view.shape, self.dtype)

    def _start_of(self, index: list[Any]) -> int:
        """The bytes before the place at which a valid index starts."""
        items = [each for each in index if each is not None]
        if ... in items:
            at = items.index(...)
            items[at : at + 1] = [0] * (len(self.shape) - len(items) + 1)
        start, stride = 0, self.size
        for item, length in zip(items, self.shape, strict=False):
            stride //= length
            start += stride * (max(item.indices(length)[0], 0) if type(item) is slice else item % length)
        return min(start, self.size)

    def viewed_as(self, dtype: Any) -> SVMState:
        """The same bytes as other elements, with the last axis resized."""
        inner, kind = _described((), dtype)
        view = self.on_host().view(f"V{prod(inner) * kind.itemsize}")
        return SVMState(self.allocation, self.origin, view.shape + inner, kind)

    def describe(self) -> str:
        return f"{self.shape} of {self.dtype}, {'fine' if self.is_fine else 'coarse'},"


def _described(shape: Any, dtype: Any) -> tuple[tuple[int, ...], Any]:
    import numpy as np

    kind = np.dtype(dtype)
    if kind.hasobject or not kind.itemsize:
        raise TypeError(f"shared memory needs a dtype of fixed size with no Python objects, not {kind}")
    lengths = tuple(unsigned(each, "a length") for each in (shape if np.iterable(shape) else [shape]))
    return lengths + kind.shape, kind.base.newbyteorder("=")


def _checked_flags(context: ContextState, flags: int | None) -> int:
    flags = checked_flags(flags, _ROUTINE)
    is_fine, has_atomics = flags & c.MEM_SVM_FINE_GRAIN_BUFFER, flags & c.MEM_SVM_ATOMICS
    if flags & CORE_BITS & ~ACCESS_BITS:
        cause = f"shared memory takes no MEM_HOST_ or _HOST_PTR flag, but the flags are {flags:#x}"
        raise error(_ROUTINE, c.INVALID_VALUE, cause)
    if has_atomics and not is_fine:
        raise error(_ROUTINE, c.INVALID_VALUE, "MEM_SVM_ATOMICS needs MEM_SVM_FINE_GRAIN_BUFFER too")
    if is_fine:
        features.FINE_SVM.require(context, _ROUTINE, "MEM_SVM_FINE_GRAIN_BUFFER")
    if has_atomics:
        features.SVM_ATOMICS.require(context, _ROUTINE, "MEM_SVM_ATOMICS")
    return flags


def _is_crowded(context: ContextState, size: int) -> bool:
    """Whether shared memory would take half of the device's. It adds up only now and then."""
    global _uncounted
    if (_uncounted := _uncounted + size) < context.memory_size // 64:
        return False
    _uncounted, taken = 0, sum(each for _, each in _unfreed.copy().values())
    return bool(taken) and taken + size > context.memory_size // 2


def _ask_driver(context: ContextState, flags: int, size: int, alignment: int) -> int:
    """An address, 0 or an error code."""

    def attempt() -> int:
        with _one_call if context.quirks.svm_calls_collide else nullcontext():
            return decoded(lib.clSVMAlloc(context.handle, flags, size, alignment))

    if context.quirks.allocates_lazily and _is_crowded(context, size):
        outliving.reclaim()
    if address := attempt():
        return address
    if flags & ~_KNOWN_BITS:  # They are the likely cause, and freeing memory may wait for kernels.
        return c.INVALID_VALUE
    outliving.reclaim()
    return attempt()


def allocate(context: ContextState, shape: Any, dtype: Any, flags: int | None, alignment: int) -> SVMState:
    features.SVM.require(context, _ROUTINE)
    flags, (shape, dtype) = _checked_flags(context, flags), _described(shape, dtype)
    alignment, size = unsigned_or_zero(alignment, "the alignment"), prod(shape) * dtype.itemsize
    if alignment & alignment - 1 or alignment > WIDEST_ALIGNMENT:
        cause = f"the alignment must be 0 or a power of two up to {WIDEST_ALIGNMENT}, not {alignment}"
        raise error(_ROUTINE, c.INVALID_VALUE, cause)
    wanted = f"{size} bytes with flags {flags:#x}"
    if not 0 < size <= context.largest_allocation:
        raise refused_allocation(context, _ROUTINE, c.INVALID_BUFFER_SIZE, wanted)

    access = 0 if flags & ACCESS_BITS else c.MEM_READ_WRITE  # PoCL refuses flags that name none.
    least = alignment and max(alignment, min(dtype.alignment, WIDEST_ALIGNMENT))
    address = _ask_driver(context, flags | access, size, least)
    if address <= 0:
        raise refused_allocation(context, _ROUTINE, address or c.MEM_OBJECT_ALLOCATION_FAILURE, wanted)
    return SVMState(Allocation(context, address, size, flags), 0, shape, dtype)


def own_svm(context: ContextState, value: object, what: str, routine: str) -> SVMState:
    """The state of a caller's shared memory, which must be the context's."""
    if (state := unwrap(value, SVMState, what, routine)).context is not context:
        raise foreign(state, what, routine)
    return state
