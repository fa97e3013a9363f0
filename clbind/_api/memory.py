"""Memory objects and buffers."""

from __future__ import annotations

from collections.abc import Callable

from .._core.image import adopt_memory
from .._core.memory import BufferState, MemoryState
from .._core.pipes import PipeState
from .._native import constants as c
from .._native.errors import call
from .._native.extension import ffi, lib
from .._native.features import V2_0, V3_0
from .._native.info import boolean, intptr, size_t, uint, ulong
from .._schedule import notices, scheduler
from .._schedule.callbacks import Callback
from .base import Child, Info, wrap, wrapper


class Memory(Child):
    """A buffer, an image or a pipe."""

    _state_type, _adopt = MemoryState, staticmethod(adopt_memory)
    _state: MemoryState

    type = Info(c.MEM_TYPE, uint, "The `MEM_OBJECT_` type.")
    flags = Info(c.MEM_FLAGS, ulong, "The `MEM_` bits that made it.")
    size = Info(c.MEM_SIZE, size_t, "Its size in bytes.")
    offset = Info(c.MEM_OFFSET, size_t, "Where a sub-buffer starts in its parent.")
    host_ptr = Info(c.MEM_HOST_PTR, size_t, "The address given with MEM_USE_HOST_PTR, or 0.")
    map_count = Info(c.MEM_MAP_COUNT, uint, "How many mappings it has.", changes=True)
    reference_count = Info(c.MEM_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)
    associated_memobject = Info(c.MEM_ASSOCIATED_MEMOBJECT, wrapper(lambda: Memory), "Its parent, or `None`.")
    uses_svm_pointer = Info(
        c.MEM_USES_SVM_POINTER, boolean, "Whether its host memory is shared virtual memory.", needs=V2_0
    )
    properties = Info(c.MEM_PROPERTIES, ulong.each, "The keys and values that made it, if any.", needs=V3_0)

    @property
    def gl_object_info(self) -> tuple[int, int]:
        """The `GL_OBJECT_` type and the name of the OpenGL object that it shares."""
        self._state.context.require_gl("clGetGLObjectInfo", c.INVALID_GL_OBJECT)
        answer = ffi.new("cl_uint[2]")
        call(lib.clGetGLObjectInfo, self._state.handle, answer, answer + 1)
        return answer[0], answer[1]

    def destructor_callback(self, notify: Callable[[], object]) -> None:
        """Queue `notify()` when the driver destroys the object. The newest callback runs first."""
        callback = Callback(notify)
        self._state.when_destroyed(lambda text, data: callback.post())

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        uses_host_memory = isinstance(self._state, MemoryState) and self._state.host_address
        super().release()
        if uses_host_memory:
            scheduler.call(notices.read)  # which hands that memory back


class Buffer(Memory):
    """Bytes on the device. A sub-buffer has this class, and a whole buffer is a `BufferObj`."""

    _state: BufferState


class BufferObj(Buffer):
    """A whole buffer, which can have sub-buffers."""

    def sub_buffer_region(self, flags: int | None, origin: int, size: int) -> Buffer:
        """A buffer that shares `size` bytes from `origin`, a multiple of `mem_base_addr_align` bits."""
        return wrap(self._state.sub_buffer(flags, origin, size))


class Pipe(Memory):
    """A queue of packets from one kernel to another. The host cannot read or write it."""

    _state: PipeState

    packet_size = Info(c.PIPE_PACKET_SIZE, uint, "The bytes of a packet.", via=lib.clGetPipeInfo)
    max_packets = Info(c.PIPE_MAX_PACKETS, uint, "How many packets it can hold.", via=lib.clGetPipeInfo)
    pipe_properties = Info(
        c.PIPE_PROPERTIES, intptr.each, "Empty in every version so far.", via=lib.clGetPipeInfo, needs=V3_0
    )
