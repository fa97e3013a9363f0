"""Platforms: the installed drivers."""

from __future__ import annotations

from ..runtime import constants as c
from ..runtime import library
from ..runtime.errors import call, error
from ..runtime.info import Info, Queryable, listed, text
from ..runtime.native import lib
from ..runtime.numbers import unsigned
from .context import Context, Notify, Properties, context, context_from_type, with_platform
from .device import Device, Devices


class Platform(Queryable):
    """One OpenCL driver."""

    _invalid = c.INVALID_PLATFORM
    _query = lib.clGetPlatformInfo

    profile = Info(c.PLATFORM_PROFILE, text, "FULL_PROFILE or EMBEDDED_PROFILE.")
    version = Info(c.PLATFORM_VERSION, text, "The OpenCL version, then the driver's own words.")
    name = Info(c.PLATFORM_NAME, text, "The driver's name.")
    vendor = Info(c.PLATFORM_VENDOR, text, "Who made the driver.")
    extensions = Info(c.PLATFORM_EXTENSIONS, text, "What all its devices support, separated by spaces.")

    @classmethod
    def _adopt(cls, handle: int) -> Platform:
        platform = Platform()
        platform._handle, platform._cache = handle, {}
        return platform

    def devices(self, type: int = c.DEVICE_TYPE_ALL) -> list[Device]:
        """The devices of a `DEVICE_TYPE_`, or `[]` if there is none."""
        if type == c.DEVICE_TYPE_CUSTOM:  # NVIDIA 580 does not know this type.
            return [device for device in self.devices() if device.type & type]
        arguments = self._handle, unsigned(type, "the device type")
        found = listed(lib.clGetDeviceIDs, "cl_device_id", *arguments, empty=c.DEVICE_NOT_FOUND)
        return [Device._of(handle, {}) for handle in found]

    def context(self, properties: Properties, devices: Devices, notify: Notify = None) -> Context:
        """A context for some of this platform's devices. See `clbind.context`."""
        return context(with_platform(properties, self), devices, notify)

    def context_from_type(
        self, properties: Properties = None, type: int = c.DEVICE_TYPE_DEFAULT, notify: Notify = None
    ) -> Context:
        """A context for this platform's devices of a `DEVICE_TYPE_`."""
        return context_from_type(with_platform(properties, self), type, notify)

    def unload_compiler(self) -> None:
        """Let the driver free its compiler until the next build."""
        call(lib.clUnloadPlatformCompiler, self._handle)

    def _describe(self) -> str:
        return repr(self.name)


def platforms() -> list[Platform]:
    """Every platform. With none, the error says what to install."""
    library.load()
    found = listed(lib.clGetPlatformIDs, "cl_platform_id", empty=c.PLATFORM_NOT_FOUND_KHR)
    library.mend_environment()
    if not found:
        cause = f"no OpenCL driver was found. {library.INSTALL_ADVICE}"
        raise error("clGetPlatformIDs", c.PLATFORM_NOT_FOUND_KHR, cause)
    return [Platform._adopt(handle) for handle in found]
