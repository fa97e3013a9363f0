"""Platforms: the installed drivers."""

from __future__ import annotations

from .._native import constants as c
from .._native.devices import PlatformState, device_states, platform_states
from .._native.errors import call
from .._native.extension import lib
from .._native.info import text
from .base import Info, Queryable, wrap
from .contexts import Context, Notify, Properties, context, context_from_type, with_platform
from .device import Device, Devices


class Platform(Queryable):
    """One OpenCL driver."""

    _state_type, _adopt = PlatformState, staticmethod(PlatformState)
    _state: PlatformState

    profile = Info(c.PLATFORM_PROFILE, text, "FULL_PROFILE or EMBEDDED_PROFILE.")
    version = Info(c.PLATFORM_VERSION, text, "The OpenCL version, then the driver's own words.")
    name = Info(c.PLATFORM_NAME, text, "The driver's name.")
    vendor = Info(c.PLATFORM_VENDOR, text, "Who made the driver.")
    extensions = Info(c.PLATFORM_EXTENSIONS, text, "What all its devices support, separated by spaces.")

    def devices(self, type: int = c.DEVICE_TYPE_ALL) -> list[Device]:
        """The devices of a `DEVICE_TYPE_`, or `[]` if there is none."""
        return [wrap(device) for device in device_states(self._state, type)]

    def context(self, properties: Properties, devices: Devices, notify: Notify = None) -> Context:
        """A context for some of this platform's devices. See `clbind.context`."""
        return context(with_platform(properties, self.id), devices, notify)

    def context_from_type(
        self, properties: Properties = None, type: int = c.DEVICE_TYPE_DEFAULT, notify: Notify = None
    ) -> Context:
        """A context for this platform's devices of a `DEVICE_TYPE_`."""
        return context_from_type(with_platform(properties, self.id), type, notify)

    def unload_compiler(self) -> None:
        """Let the driver free its compiler until the next build."""
        call(lib.clUnloadPlatformCompiler, self._state.handle)


def platforms() -> list[Platform]:
    """Every platform. With none, the error says what to install."""
    return [wrap(platform) for platform in platform_states()]
