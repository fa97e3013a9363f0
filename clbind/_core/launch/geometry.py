"""Work sizes, checked and packed as the `launch_header` of cdefs/launch.c."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod
from operator import add, gt
from typing import Any, TypeAlias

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


def checked_group(device: DeviceState, local_size: Any) -> Group:
    """A local size that is within the device's limits."""
    if local_size is None:
        return None
    group = work_size(local_size, "the local size")
    if not 0 < prod(group) <= device.max_work_group_size:
        cause = f"the local size {group} must have from 1 to {device.max_work_group_size} work items"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    if any(map(gt, group, device.max_work_item_sizes)):
        cause = f"the local size {group} exceeds the device's limits {device.max_work_item_sizes}"
        raise error(ROUTINE, c.INVALID_WORK_ITEM_SIZE, cause)
    return group


def geometry(device: DeviceState, global_size: Any, group: Group, offset: Any) -> bytes:
    """The work sizes, once the driver can be trusted with them."""
    if global_size is TASK:
        return bytes(GEOMETRY.size)
    items = work_size(global_size, "the global size")
    if not 1 <= (dimensions := len(items)) <= 3:
        raise error(ROUTINE, c.INVALID_WORK_DIMENSION, f"the global size {items} must have 1 to 3 numbers")
    if not 0 < prod(items) <= _MOST_ITEMS:
        cause = f"the global size {items} must come to at least 1 work item, and less than 2**63"
        raise error(ROUTINE, c.INVALID_GLOBAL_WORK_SIZE, cause)
    origin = zeros = _ZEROS[dimensions]
    if group is None:
        group = zeros
    elif len(group) != dimensions:
        cause = f"the local size {group} must match the global size {items} in length"
        raise error(ROUTINE, c.INVALID_WORK_GROUP_SIZE, cause)
    if offset is not None:
        origin = work_size(offset, "the offset")
        if len(origin) != dimensions or max(map(add, origin, items)) >> device.address_bits:
            cause = (
                f"the offset {origin} must match the global size {items} in length, and not overflow with it"
            )
            raise error(ROUTINE, c.INVALID_GLOBAL_OFFSET, cause)
    return _PACKERS[dimensions](dimensions, *origin, *items, *group)
