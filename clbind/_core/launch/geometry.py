"""Work sizes, checked and packed as the `launch_header` of cdefs/launch.c."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod
from operator import add, gt, mod
from typing import Any, NamedTuple, TypeAlias

from ..._native import constants as c
from ..._native.devices import DeviceState
from ..._native.errors import error
from ..._native.numbers import SIZE_MAX, unsigned

WorkSize: TypeAlias = int | Sequence[int]
Group: TypeAlias = tuple[int, ...] | None  # a checked local size

ROUTINE = "clEnqueueNDRangeKernel"
TASK: Any = object()  # as the global size, for clEnqueueTask
GEOMETRY = struct.Struct("10N")  # the dimensions, then the offset, the global size and the local size
_PACKERS = [struct.Struct("N" + f"{n}N{(3 - n) * struct.calcsize('N')}x" * 3).pack for n in range(4)]
_ZEROS = [(0,) * n for n in range(4)]
_MOST_ITEMS = SIZE_MAX >> 1


class Limits(NamedTuple):
    """What a kernel asks of a launch on one device."""

    kernel: str  # its name
    local_memory: int  # that its body uses
    most_items: int  # in a group
    required: tuple[int, ...]  # its reqd_work_group_size, or zeros
    uniform: bool  # whether the local size must divide the global size


def work_size(size: Any, what: str) -> tuple[int, ...]:
    """A number or a sequence of them as a tuple of ints."""
    if type(size) is tuple:
        for each in size:
            if type(each) is not int or not 0 <= each <= SIZE_MAX:
                break
        else:
            return size
    elif type(size) is int or not (hasattr(size, "__len__") and getattr(size, "ndim", True)):
        return (unsigned(size, what),)
    return tuple([unsigned(each, what) for each in size])


def _check_required(limits: Limits, group: tuple[int, ...], routine: str) -> None:
    if any(limits.required) and (*group, 1, 1)[:3] != limits.required:
        cause = (
            f"the local size {[*group]} is not {limits.kernel}'s reqd_work_group_size {[*limits.required]}"
        )
        raise error(routine, c.INVALID_WORK_GROUP_SIZE, cause)


def checked_group(device: DeviceState, limits: Limits, local_size: Any) -> Group:
    """A local size that is within the limits of the device and the kernel."""
    if local_size is None:
        return None
    group = work_size(local_size, "the local size")
    if not 0 < prod(group) <= device.max_work_group_size:
        cause = f"the local size {group} must have from 1 to {device.max_work_group_size} work items"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    if any(map(gt, group, device.max_work_item_sizes)):
        cause = f"the local size {group} exceeds the device's limits {device.max_work_item_sizes}"
        raise error(ROUTINE, c.INVALID_WORK_ITEM_SIZE, cause)
    _check_required(limits, group, ROUTINE)
    if prod(group) > limits.most_items:
        cause = f"the local size {[*group]} exceeds {limits.kernel}'s work_group_size of {limits.most_items}"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    return group


def geometry(device: DeviceState, limits: Limits, global_size: Any, group: Group, offset: Any) -> bytes:
    """The work sizes, once the driver can be trusted with them."""
    if global_size is TASK:
        _check_required(limits, (1,), "clEnqueueTask")
        return bytes(GEOMETRY.size)
    items = work_size(global_size, "the global size")
    if not 1 <= (dimensions := len(items)) <= 3:
        raise error(ROUTINE, c.INVALID_WORK_DIMENSION, f"the global size {items} must have 1 to 3 numbers")
    if not (count := prod(items)) and device.version_number < (2, 1):
        cause = f"the global size {items} must come to at least 1 work item on a device before OpenCL 2.1"
        raise error(ROUTINE, c.INVALID_GLOBAL_WORK_SIZE, cause)
    if count > _MOST_ITEMS or max(items) >> device.address_bits:
        cause = f"the global size {items} must fit the device's size_t, and come to less than 2**63"
        raise error(ROUTINE, c.INVALID_GLOBAL_WORK_SIZE, cause)
    origin = zeros = _ZEROS[dimensions]
    if group is None and any(limits.required):  # Some drivers would refuse to choose it.
        _check_required(limits, group := limits.required[:dimensions], ROUTINE)
    if group is None:
        group = zeros
    elif len(group) != dimensions:
        cause = f"the local size {group} must match the global size {items} in length"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    elif not count:
        items = zeros  # Intel's runtime would have the local size divide the other lengths.
    elif limits.uniform and any(map(mod, items, group)):
        cause = f"the local size {[*group]} of {limits.kernel} must divide the global size {[*items]}"
        if device.has_non_uniform_groups:
            cause += ", unless the program is built with -cl-std=CL2.0 or later"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    if offset is not None:
        origin = work_size(offset, "the offset")
        if len(origin) != dimensions or max(map(add, origin, items)) >> device.address_bits:
            cause = (
                f"the offset {origin} must match the global size {items} in length, and not overflow with it"
            )
            raise error(ROUTINE, c.INVALID_GLOBAL_OFFSET, cause)
    return _PACKERS[dimensions](dimensions, *origin, *items, *group)
