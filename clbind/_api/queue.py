"""Command queues."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING

from .._core.device_queues import DeviceQueueState, adopt_any_queue, default_of
from .._core.image import ImageState, pixels
from .._core.launch.geometry import TASK, WorkSize
from .._core.launch.kernel import KernelState
from .._core.memory import BufferState, MemoryState, extent, migration_flags
from .._native import constants as c
from .._native.errors import error, wrong_type
from .._native.extension import NULL, lib
from .._native.features import V3_0
from .._native.info import uint, ulong
from .._native.regions import unsigned_or_zero
from .._native.states import foreign, unwrap
from .._schedule import waits
from .._schedule.commands import BARRIER, MARKER, Kind
from .._schedule.queues import QueueState
from .base import Info, wrap
from .buffer_commands import Enqueued, Waits, enqueue
from .device import Device
from .event import Event, event_for
from .image import Image
from .image_commands import ImageCommands
from .mapped import Mapped, MappedBuffer, MappedImage
from .memory import Buffer, Memory
from .svm import SVMCommands

if TYPE_CHECKING:
    from .kernel import Kernel

_READ_WRITE = c.MAP_READ | c.MAP_WRITE
_MIGRATE = Kind(lib.clEnqueueMigrateMemObjects, c.COMMAND_MIGRATE_MEM_OBJECTS)
_ACQUIRE = Kind(lib.clEnqueueAcquireGLObjects, c.COMMAND_ACQUIRE_GL_OBJECTS)
_RELEASE = Kind(lib.clEnqueueReleaseGLObjects, c.COMMAND_RELEASE_GL_OBJECTS)


class Queue(ImageCommands, SVMCommands):
    """Sends commands to one device.

    A command takes any number of trailing events to wait for, and skips `None` among them. It returns its
    event, or `None` with `event=False`. Each also has Perl's older name, such as `enqueue_read_buffer`.
    """

    _state_type, _adopt = QueueState, staticmethod(adopt_any_queue)

    properties = Info(c.QUEUE_PROPERTIES, ulong, "The `QUEUE_` bits that made it.")
    reference_count = Info(c.QUEUE_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)
    properties_array = Info(
        c.QUEUE_PROPERTIES_ARRAY, ulong.each, "The keys and values that made it, if any.", needs=V3_0
    )

    @property
    def device_default(self) -> Queue | None:
        """The default device queue of its device, or `None`. (`QUEUE_DEVICE_DEFAULT`)"""
        handle = default_of(unwrap(self, QueueState, "", "clGetCommandQueueInfo"))
        return Queue.from_id(handle) if handle else None

    @property
    def size(self) -> int:
        """The bytes of a device queue. (`QUEUE_SIZE`)"""
        if not isinstance(state := unwrap(self, QueueState, "", "clGetCommandQueueInfo"), DeviceQueueState):
            cause = "only a queue with QUEUE_ON_DEVICE has a size"
            raise error("clGetCommandQueueInfo", c.INVALID_COMMAND_QUEUE, cause)
        return uint.ask(state.query, state.handle, c.QUEUE_SIZE)

    @property
    def device(self) -> Device:
        """The device that runs its commands."""
        return wrap(self._state.device)

    def flush(self) -> None:
        """Hand the commands so far to the device. Waits and callbacks do this themselves."""
        self._state.flush()

    def finish(self, timeout: float | None = None) -> None:
        """Block until every command so far has ended, or raise `TimeoutError`."""
        self._state.finish(inf if timeout is None else waits.deadline_after(timeout))

    async def finish_async(self) -> None:
        """Await the end of every command so far."""
        await self._state.finish_async()

    def marker(self, *wait: Event | None, event: bool = True) -> Enqueued:
        """A command that completes after the given events, or with none after all earlier commands."""
        return enqueue(self._state, MARKER, (), (), wait, event)

    def barrier(self, *wait: Event | None, event: bool = True) -> Enqueued:
        """A marker that also holds back all later commands."""
        return enqueue(self._state, BARRIER, (), (), wait, event)

    def wait_for_events(self, *wait: Event | None, event: bool = True) -> Enqueued:
        """Hold back later commands until the events are complete. It does not block the caller."""
        return self.barrier(*wait, event=event)  # PoCL 3.1 exits on clEnqueueWaitForEvents

    def nd_range_kernel(
        self, kernel: Kernel, offset: WorkSize | None, global_size: WorkSize,
        local_size: WorkSize | None = None, *wait: Event | None, event: bool = True,
    ) -> Enqueued:  # fmt: skip
        """Launch a kernel with the arguments that `setf` and `set_*` gave it."""
        state = unwrap(kernel, KernelState, "the kernel", "clEnqueueNDRangeKernel")
        launcher = state.launcher or state.bind()
        return event_for(launcher.launch(self, global_size, local_size, offset, state.values, wait, event))

    def task(self, kernel: Kernel, *wait: Event | None, event: bool = True) -> Enqueued:
        """Launch a kernel as one work item."""
        if done := self.nd_range_kernel(kernel, None, TASK, None, *wait, event=event):
            done._state.known_type = c.COMMAND_TASK
        return done

    def map_buffer(
        self, buffer: Buffer, blocking: bool = True, map_flags: int | None = _READ_WRITE,
        offset: int | None = 0, size: int | None = None, *wait: Event | None,
    ) -> MappedBuffer:  # fmt: skip
        """Map `size` bytes, by default up to the end, into host memory. Flags of 0 mean `MAP_READ`."""
        queue, routine = self._state, "clEnqueueMapBuffer"
        if size is None:
            end = unwrap(buffer, BufferState, "the buffer", routine).size
            size = max(end - unsigned_or_zero(offset, "the offset"), 0)
        memory, start, size = extent(queue.context, buffer, offset, size, "the buffer", routine)
        flags = map_flags or c.MAP_READ
        return MappedBuffer(queue, memory, blocking, flags, start, size, queue.wait_list(wait, routine))

    def map_image(
        self, image: Image, blocking: bool = True, map_flags: int | None = _READ_WRITE,
        x: int | None = 0, y: int | None = 0, z: int | None = 0, width: int | None = None,
        height: int | None = None, depth: int | None = None, *wait: Event | None,
    ) -> MappedImage:  # fmt: skip
        """Map a region of pixels into host memory. A length of `None` reaches the image's end."""
        queue, routine = self._state, "clEnqueueMapImage"
        ends = unwrap(image, ImageState, "the image", routine).lengths
        lengths = [
            max(end - unsigned_or_zero(start, axis), 1) if length is None else length
            for axis, start, length, end in zip("xyz", (x, y, z), (width, height, depth), ends, strict=True)
        ]
        memory, box = pixels(queue.context, image, (x, y, z, *lengths), "the image", routine)
        flags = map_flags or c.MAP_READ
        return MappedImage(queue, memory, blocking, flags, box, queue.wait_list(wait, routine))

    def unmap(self, mapped: Mapped, *wait: Event | None, event: bool = True) -> Enqueued:
        """Unmap a region through this queue. A live view of it raises `BufferError`."""
        if not isinstance(mapped, Mapped):
            raise wrong_type("the region", "a Mapped", mapped)
        if mapped._mapping.queue.context is not self._state.context:
            raise foreign(mapped, "the region", "clEnqueueUnmapMemObject")
        return mapped._unmap(self._state, wait, event)

    def _on_objects(
        self, kind: Kind, objects: Iterable[Memory], extra: tuple[int, ...], wait: Waits, event: bool
    ) -> Enqueued:
        queue, routine = self._state, kind.routine
        states = [unwrap(each, MemoryState, "each object", routine) for each in objects]
        for state in states:
            if state.context is not queue.context:
                raise foreign(state, "an object", routine)
        if kind is _MIGRATE and not states:
            raise error(routine, c.INVALID_VALUE, "the list of objects is empty")
        arguments = len(states), [state.handle for state in states] or NULL, *extra
        return enqueue(queue, kind, arguments, [(state, None, False) for state in states], wait, event)

    def migrate_mem_objects(
        self, objects: Iterable[Memory], flags: int | None, *wait: Event | None, event: bool = True
    ) -> Enqueued:
        """Move memory objects to this queue's device, or with `MIGRATE_MEM_OBJECT_HOST` to the host."""
        return self._on_objects(_MIGRATE, objects, (migration_flags(flags, _MIGRATE.routine),), wait, event)

    def acquire_gl_objects(
        self, objects: Iterable[Memory], *wait: Event | None, event: bool = True
    ) -> Enqueued:
        """Take shared objects over from OpenGL."""
        self._state.context.require_gl("clEnqueueAcquireGLObjects")
        return self._on_objects(_ACQUIRE, objects, (), wait, event)

    def release_gl_objects(
        self, objects: Iterable[Memory], *wait: Event | None, event: bool = True
    ) -> Enqueued:
        """Hand shared objects back to OpenGL."""
        self._state.context.require_gl("clEnqueueReleaseGLObjects")
        return self._on_objects(_RELEASE, objects, (), wait, event)

    enqueue_acquire_gl_objects = acquire_gl_objects
    enqueue_barrier = barrier
    enqueue_copy_buffer = ImageCommands.copy_buffer
    enqueue_copy_buffer_rect = ImageCommands.copy_buffer_rect
    enqueue_copy_buffer_to_image = ImageCommands.copy_buffer_to_image
    enqueue_copy_image = ImageCommands.copy_image
    enqueue_copy_image_to_buffer = ImageCommands.copy_image_to_buffer
    enqueue_fill_buffer = ImageCommands.fill_buffer
    enqueue_fill_image = ImageCommands.fill_image
    enqueue_map_buffer = map_buffer
    enqueue_map_image = map_image
    enqueue_marker = marker
    enqueue_migrate_mem_objects = migrate_mem_objects
    enqueue_nd_range_kernel = nd_range_kernel
    enqueue_read_buffer = ImageCommands.read_buffer
    enqueue_read_buffer_rect = ImageCommands.read_buffer_rect
    enqueue_read_image = ImageCommands.read_image
    enqueue_release_gl_objects = release_gl_objects
    enqueue_task = task
    enqueue_wait_for_events = wait_for_events
    enqueue_write_buffer = ImageCommands.write_buffer
    enqueue_write_buffer_rect = ImageCommands.write_buffer_rect
    enqueue_write_image = ImageCommands.write_image
