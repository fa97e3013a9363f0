"""Queues with the properties of OpenCL 2.0: hints for the host's, and the queues that kernels enqueue on."""

from __future__ import annotations

from typing import Any, NoReturn

from .._native import constants as c
from .._native import features
from .._native.devices import DeviceState
from .._native.errors import call, error
from .._native.extension import NULL, ffi, lib
from .._native.info import size_t, uint, ulong
from .._native.numbers import unsigned
from .._native.regions import unsigned_or_zero
from .._native.states import Released, foreign, state_or_none
from .._schedule.context import ContextState, adopt_queue
from .._schedule.queues import QueueState
from . import outliving

_ROUTINE = "clCreateCommandQueueWithProperties"
_HOST_BITS = c.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | c.QUEUE_PROFILING_ENABLE
_DEVICE_BITS = c.QUEUE_ON_DEVICE | c.QUEUE_ON_DEVICE_DEFAULT
_LEVELS = 1, 2, 4  # high, medium and low, for both hints


class DeviceQueueState(QueueState):
    """A queue for kernels to enqueue on. It has none of a host queue's state, so every command raises."""

    def __init__(self, handle: int, context: ContextState, device: DeviceState) -> None:
        self.handle, self.context, self.device = handle, context, device
        self.guard = outliving.guard(context, lambda: handle)  # A launch does not retain it.

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        cause = f"{self!r} takes commands only from kernels; pass it to one as a queue_t"
        raise error("Queue", c.INVALID_COMMAND_QUEUE, cause)

    def flush(self) -> None:
        self.__getattr__("flush")

    def export(self) -> int:
        return int(self.handle)

    def describe(self) -> str:
        return f"for the kernels of {self.device.name!r}"

    def make_default(self) -> None:
        """Have the context keep it. Kernels find the default queue with no argument that would."""
        self.context.attachments["default queue", self.device.handle] = self.guard


def _hint(device: DeviceState, key: int, need: features.Need, name: str, value: object) -> list[int]:
    if value is None:
        return []
    for each in need, features.V2_0:
        each.require(device, _ROUTINE, f"a {name}", c.INVALID_QUEUE_PROPERTIES)
    if (level := unsigned(value, f"the {name}")) not in _LEVELS:
        cause = f"the {name} must be QUEUE_{name.upper()}_HIGH_KHR, _MED_KHR or _LOW_KHR, not {level}"
        raise error(_ROUTINE, c.INVALID_VALUE, cause)
    return [key, level]


def create_queue(
    context: ContextState, device: DeviceState, properties: int | None, size: int | None,
    priority: int | None, throttle: int | None,
) -> QueueState:  # fmt: skip
    properties = unsigned_or_zero(properties, "the properties")
    if unknown := properties & ~(_HOST_BITS | _DEVICE_BITS | device.queue_properties):
        raise error("clCreateCommandQueue", c.INVALID_VALUE, f"{unknown:#x} is not a set of QUEUE_ bits")
    if properties & _DEVICE_BITS:
        features.DEVICE_QUEUES.require(device, _ROUTINE, "QUEUE_ON_DEVICE", c.INVALID_QUEUE_PROPERTIES)
        if priority is not None or throttle is not None:
            raise error(_ROUTINE, c.INVALID_QUEUE_PROPERTIES, "a device queue takes no priority or throttle")
        return _on_device(context, device, properties, size)
    if size is not None:
        raise error(_ROUTINE, c.INVALID_VALUE, "only a queue with QUEUE_ON_DEVICE has a size")
    hints = _hint(device, c.QUEUE_PRIORITY_KHR, features.PRIORITY, "priority", priority)
    hints += _hint(device, c.QUEUE_THROTTLE_KHR, features.THROTTLE, "throttle", throttle)
    return context.new_queue(device, properties, hints)


def _on_device(context: ContextState, device: DeviceState, properties: int, size: int | None) -> QueueState:
    if ~properties & (c.QUEUE_ON_DEVICE | c.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE):
        needed = "QUEUE_ON_DEVICE and QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE"
        raise error(_ROUTINE, c.INVALID_VALUE, f"a device queue needs both {needed}, not {properties:#x}")
    words = [c.QUEUE_PROPERTIES, properties]
    if size is not None:
        most = uint.ask(device.query, device.handle, c.DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)
        if not 0 < (size := unsigned(size, "the size")) <= most:
            cause = f"the size must be from 1 to queue_on_device_max_size, {most}, not {size}"
            raise error(_ROUTINE, c.INVALID_VALUE, cause)
        words += c.QUEUE_SIZE, size
    raw = call(lib.clCreateCommandQueueWithProperties, context.handle, device.handle, [*words, 0])
    queue = DeviceQueueState(context.owner(QueueState.release)(raw), context, device)
    if properties & c.QUEUE_ON_DEVICE_DEFAULT:
        queue.make_default()
    return queue


def own_device_queue(
    context: ContextState, value: Any, what: str, routine: str, code: int
) -> DeviceQueueState:
    """The state of a caller's device queue, which must be the context's."""
    if isinstance(state := state_or_none(value), Released):
        state.fail(routine, code)
    if not isinstance(state, DeviceQueueState):
        raise error(routine, code, f"{what} needs a device queue, made with QUEUE_ON_DEVICE, not {value!r}")
    if state.context is not context:
        raise foreign(state, what, routine)
    return state


def set_default(context: ContextState, value: Any) -> None:
    routine = "clSetDefaultDeviceCommandQueue"
    features.REPLACEABLE_QUEUE.require(context, routine)
    queue = own_device_queue(context, value, "the default", routine, c.INVALID_COMMAND_QUEUE)
    features.REPLACEABLE_QUEUE.require(queue.device, routine)
    call(lib.clSetDefaultDeviceCommandQueue, context.handle, queue.device.handle, queue.handle)
    queue.make_default()


def default_of(queue: QueueState) -> int:
    """The handle of the default device queue, or 0."""
    routine, answer = "clGetCommandQueueInfo", ffi.new("cl_command_queue *")
    features.V2_1.require(queue.device, routine, "QUEUE_DEVICE_DEFAULT", c.INVALID_VALUE)
    code = queue.query(queue.handle, c.QUEUE_DEVICE_DEFAULT, size_t.size, answer, NULL)
    if code not in (c.SUCCESS, c.INVALID_VALUE):  # Intel's runtime gives that where there is none.
        raise error(routine, code, "asking for QUEUE_DEVICE_DEFAULT")
    return int(answer[0])


def adopt_any_queue(handle: int) -> QueueState:
    """The state of a queue of either kind, which may be another library's."""
    if not ulong.ask(QueueState.query, handle, c.QUEUE_PROPERTIES) & c.QUEUE_ON_DEVICE:
        return adopt_queue(handle)
    context = ContextState.adopt(size_t.ask(QueueState.query, handle, c.QUEUE_CONTEXT))
    device = DeviceState.adopt(size_t.ask(QueueState.query, handle, c.QUEUE_DEVICE))
    return DeviceQueueState(handle, context, device)
