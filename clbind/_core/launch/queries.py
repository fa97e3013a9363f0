"""What a driver can tell of a launch beforehand: its sub-groups, and the local size that it would choose."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from ..._native import constants as c
from ..._native import features
from ..._native.errors import call, enum2str, error
from ..._native.extension import NULL, ffi, lib
from ..._native.states import foreign, unwrap
from ..._schedule.queues import QueueState
from .geometry import geometry, work_size
from .kernel import KernelState
from .parameters import UNSET, BufferPointer, DeviceArray, LocalPointer, Parameter, Undeclared

_SUGGEST = "clGetKernelSuggestedLocalWorkSize"
_EXTENSIONS_NAME = f"{_SUGGEST}KHR".encode()


def sub_group_info(
    kernel: KernelState, device: object, name: int, given: Sequence[int] = (), count: int = 1
) -> list[int]:
    """The `count` numbers that answer a query about sub-groups."""
    routine = "clGetKernelSubGroupInfo"
    features.SUB_GROUPS.require(chosen := kernel.context.device(device, routine), routine)
    if chosen.handle not in kernel.bind().limits:
        raise error(routine, c.INVALID_DEVICE, f"{kernel.name} was not built for {chosen!r}")
    numbers, answer = ffi.new("size_t[]", list(given)), ffi.new("size_t[]", count)
    sizes = ffi.sizeof(numbers), numbers if given else NULL, ffi.sizeof(answer), answer, NULL
    call(lib.clGetKernelSubGroupInfo, kernel.handle, chosen.handle, name, *sizes, cause=enum2str(name))
    return list(answer)


def for_local_size(kernel: KernelState, device: object, name: int, local_size: Any) -> int:
    if not 1 <= len(group := work_size(local_size, "the local size")) <= 3 or 0 in group:
        cause = f"the local size {group} must have 1 to 3 numbers, each at least 1"
        raise error("clGetKernelSubGroupInfo", c.INVALID_VALUE, cause)
    return sub_group_info(kernel, device, name, group)[0]


def _set_for_query(kernel: int, index: int, parameter: Parameter, value: Any) -> None:
    """Set what `setf` gave, or else the least that will do."""
    size, data = parameter.size, NULL
    if isinstance(parameter, LocalPointer):
        size = 1 if value is UNSET else value
    elif isinstance(parameter, BufferPointer) or isinstance(value, DeviceArray):
        pass  # A null pointer needs as many work items as any other.
    elif value is UNSET and (parameter.is_object or isinstance(parameter, Undeclared)):
        raise error(_SUGGEST, c.INVALID_KERNEL_ARGS, f"{parameter.label} must be set first, as by set_arg")
    elif parameter.is_object:
        data = parameter.argument_of(parameter.state_of(value))
    elif isinstance(parameter, Undeclared):
        size, data = len(value), value
    else:
        data = bytes(size) if value is UNSET else struct.pack("=" + parameter.code, parameter.convert(value))
    call(lib.clSetKernelArg, kernel, index, size, data, cause=f"{parameter.label} was refused")


def suggested_local_size(kernel: KernelState, given: object, global_size: Any, offset: Any) -> list[int]:
    queue, launcher = unwrap(given, QueueState, "the queue", _SUGGEST), kernel.bind()
    features.SUGGESTED_SIZE.require(device := queue.device, _SUGGEST)
    if queue.key and queue.context is not kernel.context:  # A device queue has no key.
        raise foreign(queue, "the queue", _SUGGEST)
    if (limits := launcher.limits.get(device.handle)) is None:
        raise error(_SUGGEST, c.INVALID_PROGRAM_EXECUTABLE, f"{kernel.name} was not built for {device!r}")
    geometry(device, limits, items := work_size(global_size, "the global size"), None, offset)
    if 0 in items:
        raise error(_SUGGEST, c.INVALID_GLOBAL_WORK_SIZE, f"the global size {items} has no work items")

    scratch = kernel.program.create_kernel(kernel.name)  # A launch may be setting the kernel's own arguments.
    for index, (parameter, value) in enumerate(zip(launcher.parameters, kernel.values.copy(), strict=True)):
        _set_for_query(scratch, index, parameter, value)
    suggest = getattr(lib, _SUGGEST)
    # Few loaders have that entry point yet, so the extension's comes first.
    if address := call(
        lib.clGetExtensionFunctionAddressForPlatform, device.platform.handle, _EXTENSIONS_NAME
    ):
        suggest = ffi.cast(f"{_SUGGEST}_type", address)
    else:
        features.require_entry(device, _SUGGEST)
    origin = [0] * len(items) if offset is None else work_size(offset, "the offset")  # rusticl refuses NULL.
    answer = ffi.new("size_t[]", len(items))
    if code := suggest(queue.handle, scratch, len(items), origin, items, answer):
        raise error(_SUGGEST, code, f"for {kernel.name} with the global size {items}")
    return list(answer)
