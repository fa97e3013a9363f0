"""Platforms and devices, with what the core needs to know of them."""

from __future__ import annotations

import re
from functools import cached_property, partial

from . import constants as c
from . import library
from .errors import call, error
from .extension import lib
from .handles import owner
from .info import boolean, fact, listed, names, size_t, text, uint, ulong
from .installed import install_advice
from .numbers import unsigned
from .shelter import sheltered
from .states import State

GL_KEYS = {c.GL_CONTEXT_KHR, c.CGL_SHAREGROUP_KHR, c.CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE}
_ASK = lib.clGetDeviceInfo
own_device = owner(lib.clReleaseDevice)


def _version_number(raw: bytes) -> tuple[int, ...]:
    return tuple(map(int, re.findall(rb"\d+", raw)[:2]))


class PlatformState(State):
    noun, invalid, query = "Platform", c.INVALID_PLATFORM, lib.clGetPlatformInfo

    name = fact(lib.clGetPlatformInfo, c.PLATFORM_NAME, text)
    version = fact(lib.clGetPlatformInfo, c.PLATFORM_VERSION, text)
    version_number = fact(lib.clGetPlatformInfo, c.PLATFORM_VERSION, _version_number)
    extensions = fact(lib.clGetPlatformInfo, c.PLATFORM_EXTENSIONS, text)

    def __init__(self, handle: int) -> None:
        self.handle = handle

    def has_extension(self, name: str) -> bool:
        return name in self.extensions.split()

    def describe(self) -> str:
        return repr(self.name)


class DeviceState(State):
    noun, invalid, query = "Device", c.INVALID_DEVICE, _ASK

    name = fact(_ASK, c.DEVICE_NAME, text)
    type = fact(_ASK, c.DEVICE_TYPE, ulong)
    version = fact(_ASK, c.DEVICE_VERSION, text)
    image_support = fact(_ASK, c.DEVICE_IMAGE_SUPPORT, boolean)
    version_number = fact(_ASK, c.DEVICE_VERSION, _version_number)
    extensions = fact(_ASK, c.DEVICE_EXTENSIONS, text)
    built_in_kernels = fact(_ASK, c.DEVICE_BUILT_IN_KERNELS, names)
    queue_properties = fact(_ASK, c.DEVICE_QUEUE_PROPERTIES, ulong)
    address_bits = fact(_ASK, c.DEVICE_ADDRESS_BITS, uint)
    host_unified_memory = fact(_ASK, c.DEVICE_HOST_UNIFIED_MEMORY, boolean)
    global_mem_size = fact(_ASK, c.DEVICE_GLOBAL_MEM_SIZE, ulong)
    local_mem_size = fact(_ASK, c.DEVICE_LOCAL_MEM_SIZE, ulong)
    max_mem_alloc_size = fact(_ASK, c.DEVICE_MAX_MEM_ALLOC_SIZE, ulong)
    mem_base_addr_align = fact(_ASK, c.DEVICE_MEM_BASE_ADDR_ALIGN, uint)
    max_work_group_size = fact(_ASK, c.DEVICE_MAX_WORK_GROUP_SIZE, size_t)
    max_work_item_sizes = fact(_ASK, c.DEVICE_MAX_WORK_ITEM_SIZES, lambda raw: tuple(size_t.each(raw)))

    def __init__(self, handle: int, *, is_part: bool = False) -> None:
        self.handle, self.is_part = handle, is_part

    @staticmethod
    def adopt(raw: int) -> DeviceState:
        """The state of any device. Only a sub-device has references to count."""
        (whole := DeviceState(raw)).require_opencl_1_2("from_id")
        if not size_t.ask(_ASK, raw, c.DEVICE_PARENT_DEVICE):
            return whole
        call(lib.clRetainDevice, raw)
        return DeviceState(own_device(raw), is_part=True)

    @property
    def is_too_old(self) -> bool:
        return self.version.split()[1:2] in (["1.0"], ["1.1"])

    def require_opencl_1_2(self, routine: str) -> None:
        """An older driver lacks entry points, and the loader would jump to them all the same."""
        if self.is_too_old:
            cause = f"{self.name!r} offers {self.version.strip()!r}, and clbind needs OpenCL 1.2 or later"
            raise error(routine, c.INVALID_DEVICE, cause)

    @cached_property
    def platform(self) -> PlatformState:
        return PlatformState(size_t.ask(_ASK, self.handle, c.DEVICE_PLATFORM))

    def has_extension(self, name: str) -> bool:
        return name in self.extensions.split()

    @cached_property
    def has_non_uniform_groups(self) -> bool:
        if self.version_number < (3, 0):
            return self.version_number >= (2, 0)
        return boolean.ask(_ASK, self.handle, c.DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT)

    @property
    def class_name(self) -> str:
        return "SubDevice" if self.is_part else "Device"

    def describe(self) -> str:
        return repr(self.name)


def platform_states() -> list[PlatformState]:
    """Every platform. With none, the error says what to install."""
    library.load()
    listing = partial(listed, lib.clGetPlatformIDs, "cl_platform_id", empty=c.PLATFORM_NOT_FOUND_KHR)
    found = sheltered(listing, opening=True)
    library.mend_environment()
    if not found:
        cause = f"no OpenCL driver was found. {install_advice()}"
        raise error("clGetPlatformIDs", c.PLATFORM_NOT_FOUND_KHR, cause)
    return [PlatformState(handle) for handle in found]


def device_states(platform: PlatformState, type: int) -> list[DeviceState]:
    """A platform's devices of a `DEVICE_TYPE_`."""
    if type == c.DEVICE_TYPE_CUSTOM:  # NVIDIA 580 does not know this type.
        return [device for device in device_states(platform, c.DEVICE_TYPE_ALL) if device.type & type]
    listing = partial(listed, lib.clGetDeviceIDs, "cl_device_id", empty=c.DEVICE_NOT_FOUND)
    found = sheltered(listing, platform.handle, unsigned(type, "the device type"), opening=True)
    return [DeviceState(handle) for handle in found]
