"""Memory objects and buffers."""

from __future__ import annotations

import struct
from collections.abc import Callable
from itertools import product
from typing import Any, Self

from ..events import watcher, workers
from ..events.callbacks import Callback
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import call, error
from ..runtime.handles import live
from ..runtime.info import Info, size_t, uint, ulong, wrapper
from ..runtime.native import NULL, Pointer, address_of, ffi, lib
from ..runtime.numbers import unsigned
from ..runtime.regions import Rectangle
from . import image as image_module
from .scope import Child, Scope, foreign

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
_SOUND_FLAGS = frozenset(map(sum, product((0, *_ACCESS), (0, *_HOST_ACCESS), (0, *_ORIGINS))))
_pack_handle, _create_buffer = struct.Struct("N").pack, lib.clCreateBuffer
_ON_DESTROYED = ffi.addressof(lib, "clbind_on_destroyed")


class Memory(Child):
    """A buffer or an image."""

    _invalid = c.INVALID_MEM_OBJECT
    _query, _retain, _release = lib.clGetMemObjectInfo, lib.clRetainMemObject, lib.clReleaseMemObject
    _parts = ("_scope", "_parent")

    _root: int  # the handle of the object whose storage this one uses, often its own
    _origin = 0  # where it starts in that storage
    _parent: int = 0
    _argument_in: Scope | None  # the context whose launches may pass it with no further check

    type = Info(c.MEM_TYPE, uint, "The `MEM_OBJECT_` type.")
    flags = Info(c.MEM_FLAGS, ulong, "The `MEM_` bits that made it.")
    size = Info(c.MEM_SIZE, size_t, "Its size in bytes.")
    offset = Info(c.MEM_OFFSET, size_t, "Where a sub-buffer starts in its parent.")
    host_ptr = Info(c.MEM_HOST_PTR, size_t, "The address given with MEM_USE_HOST_PTR, or 0.")
    map_count = Info(c.MEM_MAP_COUNT, uint, "How many mappings it has.", changes=True)
    reference_count = Info(c.MEM_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)
    associated_memobject = Info(c.MEM_ASSOCIATED_MEMOBJECT, wrapper(lambda: Memory), "Its parent, or `None`.")

    @property
    def gl_object_info(self) -> tuple[int, int]:
        """The `GL_OBJECT_` type and the name of the OpenGL object that it shares."""
        self._scope.require_gl("clGetGLObjectInfo", c.INVALID_GL_OBJECT)
        answer = ffi.new("cl_uint[2]")
        call(lib.clGetGLObjectInfo, self._handle, answer, answer + 1)
        return answer[0], answer[1]

    @classmethod
    def _adopt(cls, handle: int) -> Memory:
        scope = Scope.of(size_t.ask(cls._query, handle, c.MEM_CONTEXT))
        kind = uint.ask(cls._query, handle, c.MEM_TYPE)
        if kind != c.MEM_OBJECT_BUFFER:
            return image_module.adopt(handle, scope, kind)
        size = size_t.ask(cls._query, handle, c.MEM_SIZE)
        parent = size_t.ask(cls._query, handle, c.MEM_ASSOCIATED_MEMOBJECT)
        memory = (Buffer if parent else BufferObj)._of(handle, scope, size)
        memory._note_host_address(memory.host_ptr)
        if parent:
            memory._root, memory._origin = parent, memory.offset
        return memory

    def destructor_callback(self, notify: Callable[[], object]) -> None:
        """Queue `notify()` when the driver destroys the object. The newest callback runs first."""
        self._when_destroyed(Callback(notify).post)

    def _when_destroyed(self, action: Callable[[], object]) -> None:
        def destroyed(text: bytes, data: bytes) -> None:
            del watcher.listeners[token]
            action()

        token = watcher.listen(destroyed)
        try:
            call(lib.clSetMemObjectDestructorCallback, self._handle, _ON_DESTROYED, token)
        except Exception:
            del watcher.listeners[token]
            raise

    def _keep(self, pointer: Pointer, data: host.Data) -> None:
        """Keep the memory of MEM_USE_HOST_PTR for as long as the driver has the object."""
        lease = host.lease(pointer, data)
        self._when_destroyed(lambda: lease)

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        self._argument_in = None
        super().release()
        if watcher.listeners and not lib.clbind_forked:
            watcher.read_notices()  # which hands back the memory of MEM_USE_HOST_PTR

    def _check_unmapped(self, used: Rectangle | range | None, routine: str) -> None:
        """Raise if some of the used bytes, or with `None` any byte, is mapped for writing."""
        for root, claimed, origin in list(self._scope.claims.values()):
            if root != self._root:
                continue
            span, shift = range(self.size) if used is None else used, self._origin - origin
            if isinstance(span, range):
                clash = bool(span) and claimed.touches(span.start + shift, span.stop + shift)
            else:
                clash = span.overlaps(claimed, -shift)
            if clash:
                where = f"bytes {max(claimed.start - shift, 0)} to {claimed.stop - shift} of {self!r}"
                raise error(routine, c.INVALID_OPERATION, f"{where} are mapped for writing; unmap them first")


class Buffer(Memory):
    """Bytes on the device. A sub-buffer has this class, and a whole buffer is a `BufferObj`."""

    _size: int
    _argument: bytes | None  # the handle, packed for a launch
    _host_address = 0
    _may_upload = True  # whether a driver that `allocates_lazily` may have yet to send its first contents

    @classmethod
    def _of(cls, handle: int, scope: Scope, size: int) -> Self:
        buffer = cls()
        buffer._handle, buffer._root, buffer._size, buffer._cache = handle, +handle, size, {}
        buffer._scope = buffer._argument_in = scope
        buffer._argument = _pack_handle(handle)
        return buffer

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        self._argument = None
        super().release()

    def _note_host_address(self, address: int) -> None:
        # CPU drivers run kernels on this very memory, with instructions that need it aligned.
        self._host_address = address
        if address % WIDEST_ALIGNMENT:
            self._argument_in = None

    def _direct(self, queue: object, parameter: Any) -> Buffer:
        """The buffer that a launch passes for this argument, after the full check."""
        parameter.convert(self)
        return self

    def _describe(self) -> str:
        return f"of {self._size} bytes"


class BufferObj(Buffer):
    """A whole buffer, which can have sub-buffers."""

    def sub_buffer_region(self, flags: int, origin: int, size: int) -> Buffer:
        """A buffer that shares `size` bytes from `origin`, a multiple of `mem_base_addr_align` bits."""
        routine, scope, parent = "clCreateSubBuffer", self._scope, self._handle
        origin, size = unsigned(origin, "the origin"), unsigned(size, "the size")
        if not size or origin + size > self._size:
            cause = f"{size} bytes at offset {origin} are not a part of {self!r}"
            raise error(routine, c.INVALID_VALUE if size else c.INVALID_BUFFER_SIZE, cause)
        if origin % (alignment := scope.alignment):
            cause = f"the origin {origin} is not a multiple of {alignment} bytes"
            raise error(routine, c.MISALIGNED_SUB_BUFFER_OFFSET, cause)
        flags, limited = checked_flags(flags, routine), self.flags & (c.MEM_READ_ONLY | c.MEM_WRITE_ONLY)
        raw = c.INVALID_VALUE
        if not flags & (_HOST_FLAGS | c.MEM_ALLOC_HOST_PTR) and not (
            limited and flags & sum(_ACCESS) & ~limited
        ):
            raw = lib.clCreateSubBuffer(parent, flags, c.BUFFER_CREATE_TYPE_REGION, (origin, size))
        if raw < 0:
            raise error(routine, raw, f"flags {flags:#x} for a part of a buffer with flags {self.flags:#x}")
        part = Buffer._of(scope.own_memory(raw), scope, size)
        part._root, part._origin, part._parent = self._root, origin, parent
        if self._host_address:
            part._note_host_address(self._host_address + origin)
        return part


def checked_flags(flags: int, routine: str) -> int:
    """Flags that do not contradict each other, which Oclgrind does not check."""
    if type(flags) is not int or flags not in _SOUND_FLAGS:
        flags = unsigned(flags, "flags")
        if flags not in _SOUND_FLAGS and flags <= 0x3FF:  # Extensions have the rest.
            raise error(routine, c.INVALID_VALUE, f"the MEM_ flags {flags:#x} contradict each other")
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


def await_room(scope: Scope, size: int) -> None:
    """Hold back an allocation while much dropped memory waits to be freed."""
    if workers.unreleased and size + sum(list(workers.unreleased.values())) > scope.memory_size // 4:
        workers.reaper.drain()


def create_buffer(scope: Scope, flags: int, size: int | None, data: host.Data) -> BufferObj:
    """A buffer of a size, or with `None` of the data's size."""
    flags, pointer = checked_flags(flags, "clCreateBuffer"), NULL
    if size is None or flags & _HOST_FLAGS:
        pointer = initial_contents(flags, data, "clCreateBuffer")
        size = size if data is None else len(pointer)
    size = unsigned(size, "the size")
    await_room(scope, size)
    fits = 0 < size <= scope.largest_allocation
    raw = _create_buffer(scope.handle, flags, size, pointer) if fits else c.INVALID_BUFFER_SIZE
    if raw < 0:
        raise error("clCreateBuffer", raw, f"asked for {size} bytes with flags {flags:#x}; {scope.limits()}")
    buffer = BufferObj._of(scope.own_memory(raw), scope, size)
    if data is None:
        buffer._may_upload = False
    elif flags & c.MEM_USE_HOST_PTR:
        buffer._keep(pointer, data)
        buffer._note_host_address(address_of(pointer))
    return buffer


def extent(
    scope: Scope,
    buffer: Buffer,
    offset: int,
    size: int,
    what: str,
    routine: str,
    rows: Rectangle | None = None,
) -> tuple[int, int, int]:
    """The handle, offset and size, once a command may use these bytes of a buffer, or these rows."""
    if not isinstance(buffer, Buffer) or buffer._scope is not scope:
        raise foreign(live(buffer, Buffer, what, routine), what, routine)
    handle = buffer._handle
    if not (type(offset) is type(size) is int and 0 <= offset <= offset + size <= buffer._size):
        offset, size = unsigned(offset, "the offset"), unsigned(size, "the size")
        if offset + size > buffer._size:
            raise error(
                routine, c.INVALID_VALUE, f"{size} bytes at offset {offset} run past {what}, {buffer!r}"
            )
    if scope.claims:
        buffer._check_unmapped(rows or range(offset, offset + size), routine)
    return handle, offset, size
