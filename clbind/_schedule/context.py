"""The state of a context, which its wrappers and everything made in it share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._native import constants as c
from .._native.devices import GL_KEYS, DeviceState
from .._native.errors import call, error
from .._native.extension import decoded, ffi, lib
from .._native.handles import owner
from .._native.info import intptr, query, size_t, ulong
from .._native.quirks import quirks_of
from .._native.regions import Rectangle
from .._native.states import Registry, State, unwrap
from . import keepalive, notices, reaper, scheduler
from .commands import Use
from .events import own_event
from .queues import QueueState, queues

_contexts: Registry[ContextState] = Registry()


class MappedRange(NamedTuple):
    """Bytes that no command may write, nor read if they are mapped for writing."""

    root: int  # the handle of the object whose storage they lie in
    origin: int  # where the mapped object starts in that storage
    bytes: Rectangle  # within the mapped object
    writable: bool
    mapping: Callable[[], Any]  # a weak reference to its owner
    rescue: Callable[[], bool] = bool  # unmaps it if its owner has died, and tells whether it is gone


class ContextState(State):
    """What is known of a context. Its tables change by one entry at a time, so they need no lock."""

    noun, invalid = "Context", c.INVALID_CONTEXT
    query, retain, release = lib.clGetContextInfo, lib.clRetainContext, lib.clReleaseContext
    _forget_listener = notices.forget  # kept here, since module globals vanish at exit
    _is_finalizing, _retain_device = staticmethod(sys.is_finalizing), lib.clRetainDevice
    _sub_devices: Sequence[int] = ()  # which must outlive the queues that the driver has yet to free
    is_private = True  # whether it has one queue at most, and no other library knows of it
    unconfirmed = 0  # the event of the last `write_behind`
    _has_queue = False
    token = 0  # of the listener for the driver's notices

    def __init__(self, handle: int, devices: Sequence[DeviceState]) -> None:
        self.handle, self.devices = handle, {int(each.handle): each for each in devices}
        self.quirks = quirks_of(devices[0].platform.name, devices[0].platform.version)
        if self.quirks.runs_in_caller:
            lib.clbind_serial_driver = ffi.cast("void **", handle)[0]
        if self.quirks.drops_sub_devices:
            self._sub_devices = [each.handle for each in devices if each.is_part]
        self.owner = reaper.patient_owner if self.quirks.release_blocks else owner
        self.own_memory = self.owner(lib.clReleaseMemObject)
        self.largest_allocation = max(device.max_mem_alloc_size for device in devices)
        self.memory_size = min(device.global_mem_size for device in devices)
        self.alignment = min(device.mem_base_addr_align for device in devices) // 8 or 1
        self.mapped_ranges: dict[object, MappedRange] = {}
        self.pinned: dict[object, range] = {}  # the addresses of page-locked memory
        self.attachments: dict[object, Any] = {}  # what the layers above keep for it, which must not hold it
        scheduler.thread.start()
        _contexts.add(handle, self)

    @staticmethod
    def adopt(raw: int) -> ContextState:
        """The state of a context, which may be another library's."""

        def make() -> ContextState:
            handles = size_t.each(query(lib.clGetContextInfo, raw, name=c.CONTEXT_DEVICES))
            context = ContextState(ContextState.retained(raw), [DeviceState.adopt(each) for each in handles])
            context.go_public()
            return context

        return _contexts.adopt(raw, make)

    def __del__(self) -> None:
        self._forget_listener(self.token, None)
        if self._sub_devices and not self._is_finalizing():
            keepalive.linger(self._sub_devices)
        else:
            for handle in self._sub_devices:
                self._retain_device(handle)

    def reinstate(self) -> None:
        """Be the handle's state again. The collector strikes it off before finalisers that may use it."""
        _contexts.add(self.handle, self)

    def go_public(self) -> None:
        """Let the blocking writes end that have returned early, since another queue may come and look."""
        self.is_private = False
        if event := self.unconfirmed:
            lib.clWaitForEvents(1, [event])  # If it has failed, so does its queue.

    def complete_event(self) -> int:
        handle = own_event(call(lib.clCreateUserEvent, self.handle))
        call(lib.clSetUserEventStatus, handle, c.COMPLETE)
        return handle

    def export(self) -> int:
        self.go_public()
        return super().export()

    def describe(self) -> str:
        return "on " + ", ".join(repr(device.name) for device in self.devices.values())

    def device(self, device: object, routine: str) -> DeviceState:
        """The state of a caller's device, which must be one of this context's."""
        return self.member(unwrap(device, DeviceState, "the device", routine), routine)

    def member(self, given: DeviceState, routine: str) -> DeviceState:
        if own := self.devices.get(given.handle):
            return own
        cause = f"{given.name!r} is not a device of the context, which has {list(self.devices.values())}"
        raise error(routine, c.INVALID_DEVICE, cause)

    def new_queue(self, device: DeviceState, properties: int, hints: Sequence[int] = ()) -> QueueState:
        """`hints` are more keys and values, which need OpenCL 2.0."""
        if self._has_queue:
            self.go_public()
        self._has_queue, raw = True, c.INVALID_QUEUE_PROPERTIES
        if not properties & ~device.queue_properties:
            create = lib.clCreateCommandQueueWithProperties if hints else lib.clCreateCommandQueue
            wanted = [c.QUEUE_PROPERTIES, properties, *hints, 0] if hints else properties
            raw = decoded(create(self.handle, device.handle, wanted))
        if raw < 0:
            cause = f"asked for the properties {properties:#x} of {device.queue_properties:#x}"
            raise error("clCreateCommandQueue", raw, cause)
        return QueueState(self.own_queue(raw, properties), self, device, properties)

    def private_queue(self, device: DeviceState, properties: int = 0) -> int:
        """The handle of a new queue for clbind's own commands."""
        raw = call(lib.clCreateCommandQueue, self.handle, device.handle, properties)
        return self.own_queue(raw, properties)

    def own_queue(self, raw: int, properties: int) -> int:
        lingers = self.quirks.hangs_on_freeing_queues and properties & c.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        return (keepalive.lingering_owner if lingers else self.owner)(lib.clReleaseCommandQueue)(raw)

    def check_unmapped(self, uses: Sequence[Use], routine: str) -> None:
        """Raise if a command would use bytes that a mapping keeps from it."""
        for mapped in self.mapped_ranges.copy().values():
            for memory, part, written in uses:
                if mapped.root == memory.root and (written or mapped.writable):
                    used, shift = memory.bytes_of(part), memory.origin - mapped.origin
                    if isinstance(used, range):
                        clash = bool(used) and mapped.bytes.touches(used.start + shift, used.stop + shift)
                    else:
                        clash = used.overlaps(mapped.bytes, -shift)
                    if clash and not mapped.rescue():
                        start, stop = max(mapped.bytes.start - shift, 0), mapped.bytes.stop - shift
                        how = "writing" if mapped.writable else "reading"
                        cause = (
                            f"bytes {start} to {stop} of {memory!r} are mapped for {how}; unmap them first"
                        )
                        if not mapped.writable and part is None:
                            cause += ", or declare a pointer that the kernel only reads as const"
                        raise error(routine, c.INVALID_OPERATION, cause)

    def limits(self) -> str:
        """The memory limits, for a message."""
        return (
            f"the device allows {self.largest_allocation} bytes in one allocation "
            f"(max_mem_alloc_size) and has {self.memory_size} in all"
        )

    def require_gl(self, routine: str, code: int = c.INVALID_CONTEXT) -> None:
        """Raise unless the context shares with OpenGL. PoCL 3.1 and Intel's runtime would end the process."""
        keys = intptr.each(query(lib.clGetContextInfo, self.handle, name=c.CONTEXT_PROPERTIES))[::2]
        if GL_KEYS.isdisjoint(keys):
            raise error(routine, code, "the context was not created with GL_CONTEXT_KHR to share with OpenGL")


def adopt_queue(raw: int) -> QueueState:
    """The state of a queue that another library may use too."""

    def make() -> QueueState:
        context = ContextState.adopt(size_t.ask(QueueState.query, raw, c.QUEUE_CONTEXT))
        device = DeviceState.adopt(size_t.ask(QueueState.query, raw, c.QUEUE_DEVICE))
        properties = ulong.ask(QueueState.query, raw, c.QUEUE_PROPERTIES)
        call(QueueState.retain, raw)
        return QueueState(context.own_queue(int(raw), properties), context, device, properties)

    queue = queues.adopt(raw, make)
    queue.export()
    return queue
