"""What OpenCL 2.0 to 3.1 let a program ask of a device."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._native import constants as c
from .._native import features
from .._native.devices import DeviceState
from .._native.errors import call
from .._native.extension import ffi, lib
from .._native.features import V2_0, V2_1, V3_0, VERSIONING, Need
from .._native.info import boolean, pointed_names, size_t, text, uint, ulong, version
from .._native.versions import acceleration, name_versions
from .base import Info, Queryable

_T = TypeVar("_T")


def _getters(need: Need) -> Callable[[int, Callable[[bytes], _T], str], Info[_T]]:
    return lambda name, decode, doc: Info(name, decode, doc, needs=need)


_v2_0, _v2_1, _v3_0, _versioned = _getters(V2_0), _getters(V2_1), _getters(V3_0), _getters(VERSIONING)
_buffer_images = _getters(Need((2, 0), "cl_khr_image2d_from_buffer"))
_il = _getters(Need((2, 1), "cl_khr_il_program"))
_identity = _getters(Need((3, 1), "cl_khr_device_uuid"))
_dot = _getters(Need((3, 1), "cl_khr_integer_dot_product"))
_spirv = _getters(features.SPIRV_QUERIES)


class NewerDevice(Queryable):
    _state: DeviceState

    queue_on_host_properties = _v2_0(c.DEVICE_QUEUE_ON_HOST_PROPERTIES, ulong, "The same as `properties`.")
    queue_on_device_properties = _v2_0(
        c.DEVICE_QUEUE_ON_DEVICE_PROPERTIES, ulong, "The `QUEUE_` bits that its device queues accept."
    )
    queue_on_device_preferred_size = _v2_0(
        c.DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, uint, "The best bytes for a device queue."
    )
    queue_on_device_max_size = _v2_0(c.DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, uint, "The most bytes of one.")
    max_on_device_queues = _v2_0(c.DEVICE_MAX_ON_DEVICE_QUEUES, uint, "The most device queues in a context.")
    max_on_device_events = _v2_0(c.DEVICE_MAX_ON_DEVICE_EVENTS, uint, "The most events of a device queue.")
    device_enqueue_capabilities = _v3_0(
        c.DEVICE_DEVICE_ENQUEUE_CAPABILITIES, ulong, "DEVICE_QUEUE_SUPPORTED and _REPLACEABLE_DEFAULT."
    )

    image_pitch_alignment = _buffer_images(
        c.DEVICE_IMAGE_PITCH_ALIGNMENT, uint, "The pixels that must divide a row of an image in a buffer."
    )
    image_base_address_alignment = _buffer_images(
        c.DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, uint, "The same for the address of that buffer's host memory."
    )
    max_read_write_image_args = _v2_0(
        c.DEVICE_MAX_READ_WRITE_IMAGE_ARGS, uint, "The most images that a kernel writes, or reads and writes."
    )
    max_global_variable_size = _v2_0(
        c.DEVICE_MAX_GLOBAL_VARIABLE_SIZE, size_t, "The most bytes of a variable at program scope."
    )
    global_variable_preferred_total_size = _v2_0(
        c.DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, size_t, "The bytes that those should stay within."
    )

    svm_capabilities = _v2_0(c.DEVICE_SVM_CAPABILITIES, ulong, "A set of `DEVICE_SVM_` bits.")
    atomic_memory_capabilities = _v3_0(
        c.DEVICE_ATOMIC_MEMORY_CAPABILITIES, ulong, "The `DEVICE_ATOMIC_` orders and scopes of atomics."
    )
    atomic_fence_capabilities = _v3_0(c.DEVICE_ATOMIC_FENCE_CAPABILITIES, ulong, "The same for fences.")
    preferred_platform_atomic_alignment = _v2_0(
        c.DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, uint, "For atomics in fine-grained memory, or 0."
    )
    preferred_global_atomic_alignment = _v2_0(
        c.DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, uint, "For atomics in global memory, or 0."
    )
    preferred_local_atomic_alignment = _v2_0(
        c.DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT, uint, "For atomics in local memory, or 0."
    )

    pipe_support = _v3_0(c.DEVICE_PIPE_SUPPORT, boolean, "Whether it has pipes.")
    max_pipe_args = _v2_0(c.DEVICE_MAX_PIPE_ARGS, uint, "The most pipes of a kernel.")
    pipe_max_packet_size = _v2_0(c.DEVICE_PIPE_MAX_PACKET_SIZE, uint, "The most bytes of a packet.")
    pipe_max_active_reservations = _v2_0(
        c.DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, uint, "The most reservations of a work item in one pipe."
    )

    max_num_sub_groups = _v2_1(c.DEVICE_MAX_NUM_SUB_GROUPS, uint, "The most sub-groups of a group, or 0.")
    sub_group_independent_forward_progress = _v2_1(
        c.DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, boolean, "Whether sub-groups advance on their own."
    )
    non_uniform_work_group_support = _v3_0(
        c.DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, boolean, "Whether the last group may be smaller."
    )
    preferred_work_group_size_multiple = _v3_0(
        c.DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, size_t, "What a group's size is best a multiple of."
    )
    work_group_collective_functions_support = _v3_0(
        c.DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, boolean, "Whether it has `work_group_reduce_add`."
    )
    generic_address_space_support = _v3_0(
        c.DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT, boolean, "Whether a pointer may leave out its address space."
    )
    max_work_group_sizes = Info(
        c.DEVICE_MAX_WORK_GROUP_SIZES, size_t.each, "The later name of `max_work_item_sizes`."
    )

    numeric_version = _versioned(c.DEVICE_NUMERIC_VERSION, version, "Its OpenCL version.")
    extensions_with_version = _versioned(c.DEVICE_EXTENSIONS_WITH_VERSION, name_versions, "Its extensions.")
    built_in_kernels_with_version = _versioned(
        c.DEVICE_BUILT_IN_KERNELS_WITH_VERSION, name_versions, "Its built-in kernels."
    )
    opencl_c_all_versions = _v3_0(
        c.DEVICE_OPENCL_C_ALL_VERSIONS, name_versions, "Each OpenCL C that it takes."
    )
    opencl_c_features = _v3_0(c.DEVICE_OPENCL_C_FEATURES, name_versions, "The optional parts of OpenCL C.")
    latest_conformance_version_passed = _v3_0(
        c.DEVICE_LATEST_CONFORMANCE_VERSION_PASSED, text, "The last test suite of Khronos that it passed."
    )

    il_version = _il(c.DEVICE_IL_VERSION, text, "Its intermediate languages, separated by spaces.")
    ils_with_version = _versioned(c.DEVICE_ILS_WITH_VERSION, name_versions, "Its intermediate languages.")
    spirv_capabilities = _spirv(c.DEVICE_SPIRV_CAPABILITIES, uint.each, "The numbers that SPIR-V gives them.")
    spirv_extensions = _spirv(c.DEVICE_SPIRV_EXTENSIONS, pointed_names, "The extensions of SPIR-V.")
    spirv_extended_instruction_sets = _spirv(
        c.DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS,
        pointed_names,
        "The instruction sets that a module may import.",
    )

    uuid = _identity(c.DEVICE_UUID, bytes, "The 16 bytes that name it in every process and API.")
    driver_uuid = _identity(c.DRIVER_UUID, bytes, "The 16 bytes that name its driver.")
    luid_valid = _identity(c.DEVICE_LUID_VALID, boolean, "Whether `luid` and `node_mask` mean anything.")
    luid = _identity(c.DEVICE_LUID, bytes, "The 8 bytes that name it on Windows.")
    node_mask = _identity(c.DEVICE_NODE_MASK, uint, "Its bit among linked adapters.")

    integer_dot_product_capabilities = _dot(
        c.DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES, ulong, "A set of `DEVICE_INTEGER_DOT_PRODUCT_INPUT_` bits."
    )
    integer_dot_product_acceleration_properties_8bit = _dot(
        c.DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT, acceleration, "For vectors of bytes."
    )
    integer_dot_product_acceleration_properties_4x8bit_packed = _dot(
        c.DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED, acceleration, "For packed bytes."
    )

    @property
    def optional_features(self) -> list[str]:
        """What it has beyond OpenCL 1.2, such as "svm", "spirv" and "pipes". Any device answers."""
        return [name for name, need in features.OPTIONAL.items() if need.is_met_by(self._state)]

    def device_and_host_timer(self) -> tuple[int, int]:
        """One moment in nanoseconds: on the clock of profiling, and on that of `host_timer`."""
        features.TIMERS.require(state := self._state, "clGetDeviceAndHostTimer")
        times = ffi.new("uint64_t[2]")
        call(lib.clGetDeviceAndHostTimer, state.handle, times, times + 1)
        return times[0], times[1]

    def host_timer(self) -> int:
        """The nanoseconds on the host's clock, as the driver reads it."""
        features.TIMERS.require(state := self._state, "clGetHostTimer")
        call(lib.clGetHostTimer, state.handle, time := ffi.new("uint64_t *"))
        return int(time[0])
