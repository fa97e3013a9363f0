"""The state of memory objects, buffers and samplers, and the checks of their use."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import wraps
from itertools import product
from typing import Any, TypeAlias

from .._native import constants as c
from .._native import host
from .._native.errors import call, enum2str, error
from .._native.extension import NULL, Pointer, address_of, decoded, ffi, lib
from .._native.features import require_entry
from .._native.handles import owner
from .._native.info import fact, size_t, uint, ulong
from .._native.numbers import unsigned
from .._native.regions import Rectangle, unsigned_or_zero
from .._native.states import State, foreign, unwrap
from .._schedule import notices, reaper
from .._schedule.commands import OUT_OF_MEMORY
from .._schedule.context import ContextState

Properties: TypeAlias = list[int] | None  # keys and values, which need a later entry point

HANDLE_SIZE = ffi.sizeof("cl_mem")
WIDEST_ALIGNMENT = 128  # of long16
_HOST_FLAGS = c.MEM_USE_HOST_PTR | c.MEM_COPY_HOST_PTR
_ACCESS = c.MEM_READ_WRITE, c.MEM_WRITE_ONLY, c.MEM_READ_ONLY
_HOST_ACCESS = c.MEM_HOST_WRITE_ONLY, c.MEM_HOST_READ_ONLY, c.MEM_HOST_NO_ACCESS
_ORIGINS = (
    c.MEM_USE_HOST_PTR,
    c.MEM_ALLOC_HOST_PTR,
    c.MEM_COPY_HOST_PTR,
    c.MEM_ALLOC_HOST_PTR | c.MEM_COPY_HOST_PTR,
)
ACCESS_BITS, HOST_ACCESS_BITS = sum(_ACCESS), sum(_HOST_ACCESS)
_ORIGIN_BITS = _HOST_FLAGS | c.MEM_ALLOC_HOST_PTR
CORE_BITS = ACCESS_BITS | HOST_ACCESS_BITS | _ORIGIN_BITS  # Extensions have the rest.
_SOUND_FLAGS = frozenset(map(sum, product((0, *_ACCESS), (0, *_HOST_ACCESS), (0, *_ORIGINS))))
pack_handle, _create_buffer = struct.Struct("N").pack, lib.clCreateBuffer
_ON_DESTROYED = ffi.addressof(lib, "clbind_on_destroyed")


def when_destroyed(register: Any, handle: int, listener: Callable[[bytes, bytes], object]) -> None:
    """Have the scheduler call a listener once the driver has destroyed an object."""
    token = notices.listen(listener, once=True)
    if code := register(handle, _ON_DESTROYED, token):
        notices.forget(token, None)
        raise error(register.__name__, code)


class DeviceMemory(State):
    """What commands use and mappings show: a memory object, or shared virtual memory."""

    context: ContextState
    size: int
    root: int  # the handle of the object whose storage this one uses, often its own
    origin = 0  # where it starts in that storage
    host_address = 0  # of the memory of MEM_USE_HOST_PTR
    argument_in: ContextState | None = None  # the context whose launches may pass it with no further check
    fit: object = None  # stands for all that a pointer parameter checks of shared memory
    was_mapped = False
    flags: Any

    def bytes_of(self, part: Any) -> Rectangle | range:
        """The bytes of the part that a command names."""
        return range(self.size) if part is None else part


class MemoryState(DeviceMemory):
    """A buffer, an image or a pipe."""

    noun, invalid = "Memory", c.INVALID_MEM_OBJECT
    query, retain, release = lib.clGetMemObjectInfo, lib.clRetainMemObject, lib.clReleaseMemObject

    parent: MemoryState | None = None
    host_memory: object = None
    host_access = 0  # its `MEM_HOST_` flag, which may be its parent's
    may_upload = True  # whether a driver that `allocates_lazily` may have yet to send its first contents

    flags = fact(lib.clGetMemObjectInfo, c.MEM_FLAGS, ulong)

    def export(self) -> int:
        self.context.go_public()
        return super().export()

    def lie_in(self, buffer: BufferState, offset: int = 0) -> None:
        self.root, self.origin, self.parent = buffer.root, buffer.origin + offset, buffer
        self.host_access = self.host_access or buffer.host_access
        if buffer.host_address:
            self.note_host_address(buffer.host_address + offset)

    def check_host_access(self, writes: bool, routine: str) -> None:
        """Raise if its `MEM_HOST_` flag forbids a transfer. A held command would meet the refusal late."""
        if self.host_access not in (0, c.MEM_HOST_WRITE_ONLY if writes else c.MEM_HOST_READ_ONLY):
            verb = "write" if writes else "read"
            cause = f"the MEM_HOST_ flag {self.host_access:#x} forbids the host to {verb} {self!r}"
            raise error(routine, c.INVALID_OPERATION, cause)

    def note_host_address(self, address: int) -> None:
        # CPU drivers run kernels on this very memory, with instructions that need it aligned.
        self.host_address = address
        if address % WIDEST_ALIGNMENT:
            self.argument_in = None

    def when_destroyed(self, listener: Callable[[bytes, bytes], object]) -> None:
        when_destroyed(lib.clSetMemObjectDestructorCallback, self.handle, listener)

    def use_host_memory(self, pointer: Pointer, data: host.Data) -> None:
        """Keep the memory of MEM_USE_HOST_PTR for as long as the driver, or this state, has the object."""
        self.host_memory = host.keepalive(pointer, data)
        self.when_destroyed(notices.Keeper(self.host_memory))
        self.note_host_address(address_of(pointer))


class BufferState(MemoryState):
    """A buffer or a sub-buffer."""

    noun = "Buffer"

    def __init__(self, handle: int, context: ContextState, size: int) -> None:
        self.handle, self.root, self.size = handle, +handle, size
        self.context = self.argument_in = context
        self.argument = pack_handle(handle)

    @property
    def class_name(self) -> str:
        return "BufferObj" if self.root == self.handle else "Buffer"

    @staticmethod
    def adopt(handle: int, context: ContextState) -> BufferState:
        """The state of a buffer that clbind did not create."""

        def ask(name: int) -> int:
            return size_t.ask(MemoryState.query, handle, name)

        buffer = BufferState(handle, context, ask(c.MEM_SIZE))
        buffer.note_host_address(ask(c.MEM_HOST_PTR))
        buffer.host_access = buffer.flags & HOST_ACCESS_BITS
        if parent := ask(c.MEM_ASSOCIATED_MEMOBJECT):
            buffer.root, buffer.origin = parent, ask(c.MEM_OFFSET)
        return buffer

    def check_flags_of_part(self, flags: int, routine: str) -> None:
        """Raise unless a sub-buffer or an image that lies in this buffer may have these flags."""
        limited, host_access = self.flags & (c.MEM_READ_ONLY | c.MEM_WRITE_ONLY), flags & HOST_ACCESS_BITS
        if flags & _ORIGIN_BITS:
            reason = "it takes its memory from the buffer, so it can have no _HOST_PTR flag"
        elif limited and flags & ACCESS_BITS & ~limited:
            reason = "it cannot give kernels more access than the buffer does"
        elif self.host_access and host_access not in (0, self.host_access, c.MEM_HOST_NO_ACCESS):
            reason = "it cannot give the host more access than the buffer does"
        else:
            return
        cause = f"flags {flags:#x} for a part of a buffer with flags {self.flags:#x}: {reason}"
        raise error(routine, c.INVALID_VALUE, cause)

    def sub_buffer(self, flags: int | None, origin: int, size: int) -> BufferState:
        routine, context = "clCreateSubBuffer", self.context
        origin, size = unsigned_or_zero(origin, "the origin"), unsigned(size, "the size")
        if not size or origin + size > self.size:
            cause = f"{size} bytes at offset {origin} are not a part of {self!r}"
            raise error(routine, c.INVALID_VALUE if size else c.INVALID_BUFFER_SIZE, cause)
        if origin % (alignment := context.alignment):
            cause = f"the origin {origin} is not a multiple of {alignment} bytes"
            raise error(routine, c.MISALIGNED_SUB_BUFFER_OFFSET, cause)
        self.check_flags_of_part(flags := checked_flags(flags, routine), routine)
        raw = decoded(lib.clCreateSubBuffer(self.handle, flags, c.BUFFER_CREATE_TYPE_REGION, (origin, size)))
        if raw < 0:
            raise error(routine, raw, f"flags {flags:#x} for a part of a buffer with flags {self.flags:#x}")
        part = BufferState(context.own_memory(raw), context, size)
        part.host_access = flags & HOST_ACCESS_BITS
        part.lie_in(self, origin)
        return part

    def describe(self) -> str:
        return f"of {self.size} bytes"


class SamplerState(State):
    noun, invalid = "Sampler", c.INVALID_SAMPLER
    query, retain, release = lib.clGetSamplerInfo, lib.clRetainSampler, lib.clReleaseSampler

    def __init__(self, handle: int, context: ContextState) -> None:
        self.handle, self.context = handle, context

    def describe(self) -> str:
        names = c.SAMPLER_ADDRESSING_MODE, c.SAMPLER_FILTER_MODE
        return " ".join(enum2str(uint.ask(self.query, self.handle, name)) for name in names)


def with_properties(context: ContextState, function: Any, words: list[int]) -> Any:
    """An entry point that takes keys and values after the context, as one that does not."""
    require_entry(context, function.__name__)
    return wraps(function)(lambda handle, *rest: function(handle, [*words, 0], *rest))


def create_sampler(
    context: ContextState, normalized: bool, addressing: int, filtering: int, more: Properties = None
) -> SamplerState:
    modes = unsigned(addressing, "the addressing mode"), unsigned(filtering, "the filter mode")
    filters = c.FILTER_NEAREST, c.FILTER_LINEAR
    if not c.ADDRESS_NONE <= modes[0] <= c.ADDRESS_MIRRORED_REPEAT or modes[1] not in filters:
        cause = f"{enum2str(modes[0])} and {enum2str(modes[1])} are not an ADDRESS_ and a FILTER_ mode"
        raise error("clCreateSampler", c.INVALID_VALUE, cause)
    if more is None:
        raw = call(lib.clCreateSampler, context.handle, bool(normalized), *modes)
    else:
        keys = c.SAMPLER_NORMALIZED_COORDS, c.SAMPLER_ADDRESSING_MODE, c.SAMPLER_FILTER_MODE
        own = [word for pair in zip(keys, (bool(normalized), *modes), strict=True) for word in pair]
        raw = call(with_properties(context, lib.clCreateSamplerWithProperties, [*own, *more]), context.handle)
    return SamplerState(owner(SamplerState.release)(raw), context)


def checked_flags(flags: int | None, routine: str) -> int:
    """Flags that do not contradict each other, which Oclgrind does not check."""
    if type(flags) is not int or flags not in _SOUND_FLAGS:
        flags = unsigned_or_zero(flags, "flags")
        if flags & CORE_BITS not in _SOUND_FLAGS:
            raise error(routine, c.INVALID_VALUE, f"the MEM_ flags {flags:#x} contradict each other")
    return flags


def migration_flags(flags: int | None, routine: str) -> int:
    known = c.MIGRATE_MEM_OBJECT_HOST | c.MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED
    if (flags := unsigned_or_zero(flags, "flags")) & ~known:
        raise error(
            routine, c.INVALID_VALUE, f"the flags {flags:#x} are not a set of MIGRATE_MEM_OBJECT_ bits"
        )
    return flags


def initial_contents(flags: int, data: host.Data, routine: str) -> Pointer:
    """The host pointer for a new memory object."""
    if (data is None) == bool(flags & _HOST_FLAGS):
        cause = "data and one of MEM_COPY_HOST_PTR and MEM_USE_HOST_PTR must come together"
        raise error(routine, c.INVALID_HOST_PTR, f"{cause}, but the flags are {flags:#x}")
    if data is None:
        return NULL
    if not flags & c.MEM_USE_HOST_PTR:
        return host.readable(data)
    pointer = host.in_place(data, "the data of MEM_USE_HOST_PTR")
    if not host.is_read_only(data):
        return pointer
    store = ffi.new("char[]", len(pointer) + WIDEST_ALIGNMENT)
    start = -address_of(store) % WIDEST_ALIGNMENT
    copy = memoryview(ffi.buffer(store))[start : start + len(pointer)]
    copy[:] = ffi.buffer(pointer)
    return host.in_place(copy)


def await_room(context: ContextState, size: int) -> None:
    """Hold back an allocation while much dropped memory waits to be freed."""
    if reaper.unreleased and size + sum(reaper.unreleased.copy().values()) > context.memory_size // 4:
        reaper.drain()


def refused_allocation(context: ContextState, routine: str, code: int, wanted: str) -> Exception:
    """The exception for a memory object that was not made. It names the limits only if they may be why."""
    if code in (*OUT_OF_MEMORY, c.INVALID_BUFFER_SIZE, c.INVALID_IMAGE_SIZE):
        return error(routine, code, f"asked for {wanted}; {context.limits()}")
    return error(routine, code, f"the driver refused {wanted}")


def create_buffer(
    context: ContextState, flags: int | None, size: int | None, data: host.Data, more: Properties = None
) -> BufferState:
    """A buffer of a size, or with `None` of the data's size."""
    flags, pointer = checked_flags(flags, "clCreateBuffer"), NULL
    if size is None or flags & _HOST_FLAGS:
        pointer = initial_contents(flags, data, "clCreateBuffer")
        size = size if data is None else len(pointer)
    size = unsigned(size, "the size")
    await_room(context, size)
    fits = 0 < size <= context.largest_allocation
    create = (
        _create_buffer if more is None else with_properties(context, lib.clCreateBufferWithProperties, more)
    )
    raw = create(context.handle, flags, size, pointer) if fits else c.INVALID_BUFFER_SIZE
    if raw < 0 and (raw := decoded(raw)) < 0:
        raise refused_allocation(context, "clCreateBuffer", raw, f"{size} bytes with flags {flags:#x}")
    buffer = BufferState(context.own_memory(raw), context, size)
    if flags >= c.MEM_HOST_WRITE_ONLY:
        buffer.host_access = flags & HOST_ACCESS_BITS
    if data is None:
        buffer.may_upload = False
    elif flags & c.MEM_USE_HOST_PTR:
        buffer.use_host_memory(pointer, data)
    return buffer


def extent(
    context: ContextState, buffer: object, offset: Any, size: int, what: str, routine: str
) -> tuple[BufferState, int, int]:
    """The state of a caller's buffer, and an offset and a size that lie within it."""
    state = unwrap(buffer, BufferState, what, routine)
    if state.context is not context:
        raise foreign(state, what, routine)
    if not (type(offset) is type(size) is int and 0 <= offset <= offset + size <= state.size):
        offset, size = unsigned_or_zero(offset, "the offset"), unsigned(size, "the size")
        if offset + size > state.size:
            cause = f"{size} bytes at offset {offset} run past {what}, {state!r}"
            raise error(routine, c.INVALID_VALUE, cause)
    return state, offset, size
