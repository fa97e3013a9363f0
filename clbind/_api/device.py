"""Devices and sub-devices."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from .._native import constants as c
from .._native.devices import DeviceState, own_device
from .._native.errors import enum2str, error, wrong_type
from .._native.extension import lib
from .._native.info import boolean, intptr, listed, names, size_t, text, uint, ulong
from .._native.numbers import within
from .._native.states import unwrap
from .._schedule.context import ContextState
from .base import Info, wrap, wrapper
from .newer_device import NewerDevice

if TYPE_CHECKING:
    from .platform import Platform

_BY_NAMES, _END_OF_NAMES = 0x4052, -1  # of cl_intel_device_partition_by_names, where 0 names a compute unit


class Device(NewerDevice):
    """A GPU, CPU or other processor that runs kernels."""

    _state_type, _adopt = DeviceState, staticmethod(DeviceState.adopt)
    _state: DeviceState

    type = Info(c.DEVICE_TYPE, ulong, "A set of `DEVICE_TYPE_` bits.")
    name = Info(c.DEVICE_NAME, text, "The device's name.")
    vendor = Info(c.DEVICE_VENDOR, text, "Who made the device.")
    vendor_id = Info(c.DEVICE_VENDOR_ID, uint, "The vendor's number, such as its PCI id.")
    version = Info(c.DEVICE_VERSION, text, "The OpenCL version, then the vendor's own words.")
    driver_version = Info(c.DRIVER_VERSION, text, "The driver's version.")
    opencl_c_version = Info(
        c.DEVICE_OPENCL_C_VERSION, text, "The newest OpenCL C that the compiler fully accepts."
    )
    profile = Info(c.DEVICE_PROFILE, text, "FULL_PROFILE or EMBEDDED_PROFILE.")
    extensions = Info(c.DEVICE_EXTENSIONS, text, "The extensions, separated by spaces.")
    built_in_kernels = Info(c.DEVICE_BUILT_IN_KERNELS, names, "The names of the built-in kernels.")
    available = Info(c.DEVICE_AVAILABLE, boolean, "Whether the device can be used now.", changes=True)
    compiler_available = Info(c.DEVICE_COMPILER_AVAILABLE, boolean, "Whether it can build from source.")
    linker_available = Info(c.DEVICE_LINKER_AVAILABLE, boolean, "Whether it can link programs.")
    execution_capabilities = Info(c.DEVICE_EXECUTION_CAPABILITIES, ulong, "A set of `EXEC_` bits.")
    properties = Info(c.DEVICE_QUEUE_PROPERTIES, ulong, "The `QUEUE_` bits that its queues accept.")
    profiling_timer_resolution = Info(
        c.DEVICE_PROFILING_TIMER_RESOLUTION, size_t, "Nanoseconds between ticks of the timer."
    )
    preferred_interop_user_sync = Info(
        c.DEVICE_PREFERRED_INTEROP_USER_SYNC, boolean, "Whether users should sync OpenGL."
    )
    printf_buffer_size = Info(c.DEVICE_PRINTF_BUFFER_SIZE, size_t, "The bytes that a kernel can print.")

    max_compute_units = Info(c.DEVICE_MAX_COMPUTE_UNITS, uint, "The number of compute units.")
    max_clock_frequency = Info(c.DEVICE_MAX_CLOCK_FREQUENCY, uint, "The top clock rate in MHz.")
    max_work_item_dimensions = Info(
        c.DEVICE_MAX_WORK_ITEM_DIMENSIONS, uint, "The most dimensions of a work size."
    )
    max_work_group_size = Info(c.DEVICE_MAX_WORK_GROUP_SIZE, size_t, "The most work items in a group.")
    max_parameter_size = Info(c.DEVICE_MAX_PARAMETER_SIZE, size_t, "The most bytes of a kernel's arguments.")
    max_constant_args = Info(c.DEVICE_MAX_CONSTANT_ARGS, uint, "The most `constant` arguments of a kernel.")

    address_bits = Info(c.DEVICE_ADDRESS_BITS, uint, "The width of a pointer.")
    endian_little = Info(c.DEVICE_ENDIAN_LITTLE, boolean, "Whether it is little-endian.")
    host_unified_memory = Info(c.DEVICE_HOST_UNIFIED_MEMORY, boolean, "Whether it shares the host's memory.")
    error_correction_support = Info(c.DEVICE_ERROR_CORRECTION_SUPPORT, boolean, "Whether its memory has ECC.")
    global_mem_size = Info(c.DEVICE_GLOBAL_MEM_SIZE, ulong, "The bytes of global memory.")
    global_mem_cache_type = Info(
        c.DEVICE_GLOBAL_MEM_CACHE_TYPE, uint, "NONE, READ_ONLY_CACHE or READ_WRITE_CACHE."
    )
    global_mem_cache_size = Info(c.DEVICE_GLOBAL_MEM_CACHE_SIZE, ulong, "The bytes of cache.")
    global_mem_cacheline_size = Info(c.DEVICE_GLOBAL_MEM_CACHELINE_SIZE, uint, "The bytes of a cache line.")
    local_mem_type = Info(c.DEVICE_LOCAL_MEM_TYPE, uint, "LOCAL if it is dedicated, else GLOBAL.")
    local_mem_size = Info(c.DEVICE_LOCAL_MEM_SIZE, ulong, "The bytes of local memory for a work group.")
    max_mem_alloc_size = Info(c.DEVICE_MAX_MEM_ALLOC_SIZE, ulong, "The bytes of the largest memory object.")
    max_constant_buffer_size = Info(
        c.DEVICE_MAX_CONSTANT_BUFFER_SIZE, ulong, "The bytes of a `constant` buffer."
    )
    mem_base_addr_align = Info(c.DEVICE_MEM_BASE_ADDR_ALIGN, uint, "The alignment of sub-buffers, in bits.")
    min_data_type_align_size = Info(c.DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, uint, "The least alignment, in bytes.")

    image_support = Info(c.DEVICE_IMAGE_SUPPORT, boolean, "Whether it has images.")
    image2d_max_width = Info(c.DEVICE_IMAGE2D_MAX_WIDTH, size_t, "The widest 1D or 2D image.")
    image2d_max_height = Info(c.DEVICE_IMAGE2D_MAX_HEIGHT, size_t, "The highest 2D image.")
    image3d_max_width = Info(c.DEVICE_IMAGE3D_MAX_WIDTH, size_t, "The widest 3D image.")
    image3d_max_height = Info(c.DEVICE_IMAGE3D_MAX_HEIGHT, size_t, "The highest 3D image.")
    image3d_max_depth = Info(c.DEVICE_IMAGE3D_MAX_DEPTH, size_t, "The deepest 3D image.")
    image_max_buffer_size = Info(
        c.DEVICE_IMAGE_MAX_BUFFER_SIZE, size_t, "The most pixels of an image in a buffer."
    )
    image_max_array_size = Info(c.DEVICE_IMAGE_MAX_ARRAY_SIZE, size_t, "The most layers of an image array.")
    max_read_image_args = Info(c.DEVICE_MAX_READ_IMAGE_ARGS, uint, "The most images that a kernel reads.")
    max_write_image_args = Info(c.DEVICE_MAX_WRITE_IMAGE_ARGS, uint, "The most images that a kernel writes.")
    max_samplers = Info(c.DEVICE_MAX_SAMPLERS, uint, "The most samplers in a kernel.")

    single_fp_config = Info(c.DEVICE_SINGLE_FP_CONFIG, ulong, "The `FP_` bits of float.")
    double_fp_config = Info(c.DEVICE_DOUBLE_FP_CONFIG, ulong, "The `FP_` bits of double, or 0 without it.")
    _half_fp_config = Info(c.DEVICE_HALF_FP_CONFIG, ulong, "The `FP_` bits of half.")

    preferred_vector_width_char = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, uint, "Best char lanes.")
    preferred_vector_width_short = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_SHORT, uint, "Best short lanes.")
    preferred_vector_width_int = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_INT, uint, "Best int lanes.")
    preferred_vector_width_long = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_LONG, uint, "Best long lanes.")
    preferred_vector_width_half = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_HALF, uint, "Best half lanes.")
    preferred_vector_width_float = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, uint, "Best float lanes.")
    preferred_vector_width_double = Info(c.DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, uint, "Best double lanes.")
    native_vector_width_char = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_CHAR, uint, "Native char lanes.")
    native_vector_width_short = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_SHORT, uint, "Native short lanes.")
    native_vector_width_int = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_INT, uint, "Native int lanes.")
    native_vector_width_long = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_LONG, uint, "Native long lanes.")
    native_vector_width_half = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_HALF, uint, "Native half lanes.")
    native_vector_width_float = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, uint, "Native float lanes.")
    native_vector_width_double = Info(c.DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, uint, "Native double lanes.")

    parent_device = Info(c.DEVICE_PARENT_DEVICE, wrapper(lambda: Device), "What a sub-device is part of.")
    partition_max_sub_devices = Info(c.DEVICE_PARTITION_MAX_SUB_DEVICES, uint, "The most sub-devices.")
    partition_properties = Info(c.DEVICE_PARTITION_PROPERTIES, intptr.each, "The ways to partition it.")
    partition_affinity_domain = Info(
        c.DEVICE_PARTITION_AFFINITY_DOMAIN, ulong, "The domains to partition by."
    )
    partition_type = Info(c.DEVICE_PARTITION_TYPE, intptr.each, "The properties that made a sub-device.")
    reference_count = Info(c.DEVICE_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    # Perl has these from the extension that OpenCL 1.2 absorbed.
    parent_device_ext = parent_device
    partition_types_ext = partition_properties
    partition_style_ext = partition_type
    reference_count_ext = reference_count

    @property
    def max_work_item_sizes(self) -> list[int]:
        """The largest local size in each dimension."""
        return list(self._state.max_work_item_sizes)

    @property
    def affinity_domains_ext(self) -> list[int]:
        """The bits of `partition_affinity_domain`, one by one."""
        return [1 << bit for bit in range(64) if self.partition_affinity_domain >> bit & 1]

    @property
    def half_fp_config(self) -> int:
        """The `FP_` bits of half, or 0 without it."""
        return self._half_fp_config if "cl_khr_fp16" in self.extensions.split() else 0

    @property
    def platform(self) -> Platform:
        """The platform that offers the device."""
        return wrap(self._state.platform)

    def sub_devices(self, properties: Iterable[int]) -> list[Device]:
        """Partition the device, as with `[DEVICE_PARTITION_EQUALLY, 2]`. The closing zeros are optional."""
        self._state.require_opencl_1_2("clCreateSubDevices")
        words = [within(each, -sys.maxsize, sys.maxsize, "a partition property") for each in properties]
        ways = [way for way in self.partition_properties if way]
        if not words or words[0] not in ways:  # rusticl crashes
            cause = f"{self.name} can be partitioned by {list(map(enum2str, ways))}, not by {words}"
            raise error("clCreateSubDevices", c.INVALID_VALUE, cause)
        cause = f"partitioning {self.max_compute_units} compute units by {words}"
        if words[0] == _BY_NAMES:
            words += [_END_OF_NAMES] * (_END_OF_NAMES not in words)
            if words[1] == _END_OF_NAMES:  # Intel's runtime would make a device with no compute units.
                raise error("clCreateSubDevices", c.INVALID_VALUE, f"{cause}, which names none")
        elif min(words) < 0:
            by_counts = words[0] == c.DEVICE_PARTITION_BY_COUNTS
            code = c.INVALID_DEVICE_PARTITION_COUNT if by_counts else c.INVALID_VALUE
            raise error("clCreateSubDevices", code, f"{cause}, which has a negative number")
        found = listed(
            lib.clCreateSubDevices, "cl_device_id", self._state.handle, [*words, 0, 0], cause=cause
        )
        return [wrap(DeviceState(own_device(handle), is_part=True)) for handle in found]


class SubDevice(Device):
    """Some of a device's compute units."""


Devices: TypeAlias = Device | Iterable[Device]


def device_list(devices: Devices, routine: str) -> list[DeviceState]:
    """A device or several as a list that is not empty."""
    if not isinstance(devices, Device | Iterable):
        raise wrong_type("devices", "a Device or a sequence of them", devices)
    given = [devices] if isinstance(devices, Device) else devices
    if found := [unwrap(device, DeviceState, "a device", routine) for device in given]:
        return found
    raise error(routine, c.INVALID_VALUE, "the list of devices is empty")


def own_devices(context: ContextState, devices: Devices, routine: str) -> list[DeviceState]:
    """As `device_list`, but all must be the context's."""
    return [context.member(device, routine) for device in device_list(devices, routine)]
