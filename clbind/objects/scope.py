"""A context, as its wrappers and everything made in it share it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ..events import leases, watcher, workers
from ..events.state import Registry, lock
from ..runtime import constants as c
from ..runtime.errors import call, error
from ..runtime.handles import live, owner
from ..runtime.info import Queryable, intptr, query, size_t
from ..runtime.native import ffi, lib
from ..runtime.quirks import quirks_of
from . import context as context_module
from .device import Device, SubDevice

if TYPE_CHECKING:
    from .mapped import Claim

_scopes: Registry[Scope] = Registry()


class Scope:
    """What is known of a context. Its children hold this, which holds the driver's context."""

    _forget_listener = watcher.listeners.pop  # kept here, since module globals vanish at exit
    _is_finalizing, _retain_device = staticmethod(sys.is_finalizing), lib.clRetainDevice
    _sub_devices: Sequence[int] = ()  # which must outlive the queues that the driver has yet to free
    token = 0  # of the listener for the driver's notices

    def __init__(self, handle: int, devices: list[int] | None = None) -> None:
        self.handle = handle
        # PoCL names the parent in place of its sub-devices.
        handles = devices or size_t.each(query(lib.clGetContextInfo, handle, name=c.CONTEXT_DEVICES))
        self.devices = {each: Device.from_id(each) for each in handles}
        platform = self.devices[handles[0]].platform
        self.quirks = quirks_of(platform.name, platform.version)
        if self.quirks.runs_in_caller:
            lib.clbind_serial_driver = ffi.cast("void **", handle)[0]
        if self.quirks.drops_sub_devices:
            self._sub_devices = [
                each._handle for each in self.devices.values() if isinstance(each, SubDevice)
            ]
        self.owner = workers.patient_owner if self.quirks.release_blocks else owner
        self.own_memory = self.owner(lib.clReleaseMemObject)
        self.largest_allocation = max(device.max_mem_alloc_size for device in self.devices.values())
        self.memory_size = min(device.global_mem_size for device in self.devices.values())
        self.alignment = min(device.mem_base_addr_align for device in self.devices.values()) // 8 or 1
        self.cache: dict[int, Any] = {}
        self.image_limits: dict[type, list[tuple[int, int, str, int]]] = {}
        self.claims: dict[object, Claim] = {}  # the regions that are mapped for writing
        self.pinned: dict[object, range] = {}  # the addresses of page-locked memory
        self.staging: dict[int, Any] = {}  # by device
        self.landings: list[Any] = []  # spare page-locked memory for small reads
        watcher.start()
        _scopes.add(handle, self)

    @staticmethod
    def of(raw: int) -> Scope:
        """The state of a context, which may be another library's."""
        with lock:
            if (scope := _scopes.get(raw)) is None:
                call(lib.clRetainContext, raw)
                scope = Scope(owner(lib.clReleaseContext)(raw))
            return scope

    def __del__(self) -> None:
        self._forget_listener(self.token, None)
        if self._sub_devices and not self._is_finalizing():
            leases.linger(self._sub_devices)
        else:
            for handle in self._sub_devices:
                self._retain_device(handle)

    def device(self, device: object, routine: str) -> Device:
        """This context's own wrapper of a device, which must be one of its devices."""
        given = live(device, Device, "the device", routine)
        if own := self.devices.get(given._handle):
            return own
        cause = f"{given.name!r} is not a device of the context, which has {list(self.devices.values())}"
        raise error(routine, c.INVALID_DEVICE, cause)

    def private_queue(self, device: int) -> int:
        """A new queue for clbind's own transfers."""
        return self.owner(lib.clReleaseCommandQueue)(call(lib.clCreateCommandQueue, self.handle, device, 0))

    def limits(self) -> str:
        """The memory limits, for a message."""
        return (
            f"the device allows {self.largest_allocation} bytes in one allocation "
            f"(max_mem_alloc_size) and has {self.memory_size} in all"
        )

    def require_gl(self, routine: str, code: int = c.INVALID_CONTEXT) -> None:
        """Raise unless the context shares with OpenGL. PoCL 3.1 and Intel's runtime would end the process."""
        keys = intptr.each(query(lib.clGetContextInfo, self.handle, name=c.CONTEXT_PROPERTIES))[::2]
        if c.GL_CONTEXT_KHR not in keys and c.CGL_SHAREGROUP_KHR not in keys:
            raise error(routine, code, "the context was not created with GL_CONTEXT_KHR to share with OpenGL")


class Child(Queryable):
    """An object that was made in a context."""

    _scope: Scope
    _parts: ClassVar[tuple[str, ...]] = ("_scope",)

    @property
    def context(self) -> context_module.Context:
        """The context that it belongs to."""
        return context_module.Context._of(self._scope)


def foreign(value: object, what: str, routine: str) -> Exception:
    """The exception for an object of another context."""
    return error(routine, c.INVALID_CONTEXT, f"{what}, {value!r}, belongs to another context")
