"""Command queues."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING, Any, cast

from ..events import waits
from ..events.state import lanes, lock
from ..kernels.plans import TASK, WorkSize
from ..runtime import constants as c
from ..runtime.errors import call, error, wrong_type
from ..runtime.handles import live, owner
from ..runtime.info import Info, size_t, uint, ulong
from ..runtime.native import NULL, lib
from ..runtime.numbers import unsigned
from . import context as context_module
from . import mapped as mappings
from .commands import QueueState, Waits, finish, finished, marker, submit
from .device import Device
from .event import Event
from .image import Image, pixels
from .image_commands import ImageCommands
from .memory import Buffer, Memory, extent
from .scope import Scope, foreign

if TYPE_CHECKING:
    from .kernel import Kernel

_marker, _barrier = lib.clEnqueueMarkerWithWaitList, lib.clEnqueueBarrierWithWaitList
_READ_WRITE = c.MAP_READ | c.MAP_WRITE


def _typed(event: Event | None, command_type: int) -> Event | None:
    if event:  # NVIDIA 580 has a type of its own for a marker or barrier with a wait list.
        event._command_type = command_type
    return event


class Queue(ImageCommands):
    """Sends commands to one device.

    A command takes any number of trailing events to wait for, and skips `None` among them. It returns its
    event, or `None` with `event=False`. Each also has Perl's older name, such as `enqueue_read_buffer`.
    """

    _invalid = c.INVALID_COMMAND_QUEUE
    _query, _retain, _release = lib.clGetCommandQueueInfo, lib.clRetainCommandQueue, lib.clReleaseCommandQueue
    _parts = ("_lane",)

    properties = Info(c.QUEUE_PROPERTIES, ulong, "The `QUEUE_` bits that made it.")
    reference_count = Info(c.QUEUE_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def id(self) -> int:
        """The raw OpenCL handle."""
        self._lane.shared = True
        return int(self._handle)

    @property
    def context(self) -> context_module.Context:
        """The context that it belongs to."""
        return context_module.Context._of(self._lane.scope)

    @property
    def device(self) -> Device:
        """The device that runs its commands."""
        return self._lane.device._twin()

    @staticmethod
    def _create(scope: Scope, device: Device, properties: int) -> Queue:
        routine, properties = "clCreateCommandQueue", unsigned(properties, "the properties")
        device = scope.device(device, routine)
        raw = c.INVALID_QUEUE_PROPERTIES
        if not properties & ~device.properties:
            raw = lib.clCreateCommandQueue(scope.handle, device._handle, properties)
        if raw < 0:
            raise error(routine, raw, f"asked for the properties {properties:#x} of {device.properties:#x}")
        return Queue._of(QueueState(scope.owner(Queue._release)(raw), scope, device, properties))

    @staticmethod
    def _of(lane: QueueState) -> Queue:
        queue = Queue()
        queue._handle, queue._lane, queue._cache = lane.handle, lane, lane.cache
        return queue

    @staticmethod
    def _state_of(raw: int) -> QueueState:
        """The state of a queue that another library may use too."""
        with lock:
            if (lane := lanes.get(raw)) is None:
                scope = Scope.of(size_t.ask(Queue._query, raw, c.QUEUE_CONTEXT))
                device = Device.from_id(size_t.ask(Queue._query, raw, c.QUEUE_DEVICE))
                properties = ulong.ask(Queue._query, raw, c.QUEUE_PROPERTIES)
                call(Queue._retain, raw)
                lane = QueueState(owner(Queue._release)(raw), scope, device, properties)
            lane.shared = True
            return cast(QueueState, lane)

    @classmethod
    def _adopt(cls, handle: int) -> Queue:
        queue = Queue._of(Queue._state_of(handle))
        queue._handle = handle
        return queue

    def _describe(self) -> str:
        lane = self._lane
        return (
            f"on {lane.device.name!r}{', out of order' * (not lane.in_order)}{', profiling' * lane.profiling}"
        )

    def flush(self) -> None:
        """Hand the commands so far to the device. Waits and callbacks do this themselves."""
        self._lane.flush()

    def finish(self, timeout: float | None = None) -> None:
        """Block until every command so far has ended, or raise `TimeoutError`."""
        finish(self._lane, inf if timeout is None else waits.deadline_after(timeout))

    async def finish_async(self) -> None:
        """Await the end of every command so far."""
        lane = self._lane
        while not finished(lane, end := marker(lane), await waits.settle_async(end, end._handle)):
            pass

    def marker(self, *wait: Event | None, event: bool = True) -> Event | None:
        """A command that completes after the given events, or with none after all earlier commands."""
        return _typed(submit(self._lane, _marker, (), wait, event), c.COMMAND_MARKER)

    def barrier(self, *wait: Event | None, event: bool = True) -> Event | None:
        """A marker that also holds back all later commands."""
        return _typed(submit(self._lane, _barrier, (), wait, event), c.COMMAND_BARRIER)

    def wait_for_events(self, *wait: Event | None, event: bool = True) -> Event | None:
        """Hold back later commands until the events are complete. It does not block the caller."""
        return self.barrier(*wait, event=event)  # PoCL 3.1 exits on clEnqueueWaitForEvents

    def nd_range_kernel(
        self, kernel: Kernel, offset: WorkSize | None, global_size: WorkSize,
        local_size: WorkSize | None = None, *wait: Event | None, event: bool = True,
    ) -> Event | None:  # fmt: skip
        """Launch a kernel with the arguments that `setf` and `set_*` gave it."""
        try:
            state = kernel._state
            launch, values = state.launch_values, state.values
        except AttributeError:
            raise wrong_type("the kernel", "a Kernel", kernel) from None
        return launch(self, global_size, local_size, values, offset, wait, event)

    def task(self, kernel: Kernel, *wait: Event | None, event: bool = True) -> Event | None:
        """Launch a kernel as one work item."""
        return self.nd_range_kernel(kernel, None, TASK, None, *wait, event=event)

    def map_buffer(
        self, buffer: Buffer, blocking: bool = True, map_flags: int = _READ_WRITE, offset: int = 0,
        size: int | None = None, *wait: Event | None,
    ) -> mappings.MappedBuffer:  # fmt: skip
        """Map `size` bytes, by default up to the end, into host memory."""
        lane, routine = self._lane, "clEnqueueMapBuffer"
        if size is None:
            size = max(live(buffer, Buffer, "the buffer", routine)._size - unsigned(offset, "the offset"), 0)
        handle, start, size = extent(lane.scope, buffer, offset, size, "the buffer", routine)
        return mappings.map_buffer(lane, buffer, handle, blocking, map_flags, start, size, wait)

    def map_image(
        self, image: Image, blocking: bool = True, map_flags: int = _READ_WRITE,
        x: int = 0, y: int = 0, z: int = 0, width: int | None = None, height: int | None = None,
        depth: int | None = None, *wait: Event | None,
    ) -> mappings.MappedImage:  # fmt: skip
        """Map a region of pixels into host memory. A length of `None` reaches the image's end."""
        lane, routine = self._lane, "clEnqueueMapImage"
        ends = live(image, Image, "the image", routine)._lengths
        lengths = [
            max(end - unsigned(start, axis), 1) if length is None else length
            for axis, start, length, end in zip("xyz", (x, y, z), (width, height, depth), ends, strict=True)
        ]
        handle, box = pixels(lane.scope, image, (x, y, z, *lengths), "the image", routine)
        return mappings.map_image(lane, image, handle, blocking, map_flags, box, wait)

    def unmap(self, mapped: mappings.Mapped, *wait: Event | None, event: bool = True) -> Event | None:
        """Unmap a region through this queue. A live view of it raises `BufferError`."""
        if not isinstance(mapped, mappings.Mapped):
            raise wrong_type("the region", "a Mapped", mapped)
        if mapped._lane.scope is not self._lane.scope:
            raise foreign(mapped, "the region", "clEnqueueUnmapMemObject")
        return mapped._unmap(self._lane, wait, event)

    def _on_objects(
        self, function: Any, objects: Iterable[Memory], extra: tuple[int, ...], wait: Waits, event: bool
    ) -> Event | None:
        lane, routine, handles = self._lane, function.__name__, []
        for memory in objects:
            if live(memory, Memory, "each object", routine)._scope is not lane.scope:
                raise foreign(memory, "an object", routine)
            memory._check_unmapped(None, routine)
            handles.append(memory._handle)
        if function is lib.clEnqueueMigrateMemObjects:
            if not handles:
                raise error(routine, c.INVALID_VALUE, "the list of objects is empty")
            if lane.quirks.cannot_gate_migration and (wait or lane.gated):  # It is only a hint.
                return _typed(self.marker(*wait, event=event), c.COMMAND_MIGRATE_MEM_OBJECTS)
        return submit(lane, function, (len(handles), handles or NULL, *extra), wait, event)

    def migrate_mem_objects(
        self, objects: Iterable[Memory], flags: int, *wait: Event | None, event: bool = True
    ) -> Event | None:
        """Move memory objects to this queue's device, or with `MIGRATE_MEM_OBJECT_HOST` to the host."""
        return self._on_objects(
            lib.clEnqueueMigrateMemObjects, objects, (unsigned(flags, "flags"),), wait, event
        )

    def acquire_gl_objects(
        self, objects: Iterable[Memory], *wait: Event | None, event: bool = True
    ) -> Event | None:
        """Take shared objects over from OpenGL."""
        self._lane.scope.require_gl("clEnqueueAcquireGLObjects")
        return self._on_objects(lib.clEnqueueAcquireGLObjects, objects, (), wait, event)

    def release_gl_objects(
        self, objects: Iterable[Memory], *wait: Event | None, event: bool = True
    ) -> Event | None:
        """Hand shared objects back to OpenGL."""
        self._lane.scope.require_gl("clEnqueueReleaseGLObjects")
        return self._on_objects(lib.clEnqueueReleaseGLObjects, objects, (), wait, event)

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
