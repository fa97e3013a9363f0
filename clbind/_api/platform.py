"""Platforms: the installed drivers."""

from __future__ import annotations

from .._native import constants as c
from .._native.devices import PlatformState, device_states, platform_states
from .._native.errors import call, wrong_type
from .._native.extension import lib
from .._native.features import V2_1, VERSIONING
from .._native.info import text, ulong
from .._native.info import version as version_number
from .._native.versions import name_versions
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
    numeric_version = Info(
        c.PLATFORM_NUMERIC_VERSION, version_number, "Its OpenCL version.", needs=VERSIONING
    )
    extensions_with_version = Info(
        c.PLATFORM_EXTENSIONS_WITH_VERSION, name_versions, "Its extensions.", needs=VERSIONING
    )
    host_timer_resolution = Info(
        c.PLATFORM_HOST_TIMER_RESOLUTION,
        ulong,
        "The nanoseconds of a tick of `host_timer`, or 0.",
        needs=V2_1,
    )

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

    def extension_function(self, name: str) -> int | None:
        """The address of an extension's function, for cffi or ctypes, or `None` if the driver has none."""
        if not isinstance(name, str):
            raise wrong_type("the name", "a str", name)
        if "\0" in name or self._state.version_number < (1, 2):
            return None
        return call(lib.clGetExtensionFunctionAddressForPlatform, self._state.handle, name.encode()) or None

    def unload_compiler(self) -> None:
        """Let the driver free its compiler until the next build."""
        call(lib.clUnloadPlatformCompiler, self._state.handle)


def platforms() -> list[Platform]:
    """Every platform. With none, the error says what to install."""
    return [wrap(platform) for platform in platform_states()]
