"""The one way from a checked command to the driver, and the waits that follow."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any, TypeAlias, cast

from ..events import gates, leases, waits
from ..events.state import Lane, lanes
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import OpenCLError, error
from ..runtime.info import memory_size
from ..runtime.native import NULL, Pointer, lib
from .device import Device
from .event import Event, issued, wait_list
from .scope import Scope

Waits: TypeAlias = Sequence[Event | None]

# Each hears of every command of a profiling queue: its event, and its kernel's name or its byte count.
recorders: list[Callable[[Event, str | int | None], object]] = []

# A transfer up to this size ends soon enough that the driver's own wait still answers Ctrl-C in time.
_BRIEF_TRANSFER = 64 << 20
OUT_OF_MEMORY = c.MEM_OBJECT_ALLOCATION_FAILURE, c.OUT_OF_RESOURCES, c.OUT_OF_HOST_MEMORY
_finish = lib.clFinish
_CAUSES = {
    c.INVALID_OPERATION: "the memory's MEM_HOST_ flags may forbid this access",
    c.MEM_COPY_OVERLAP: "the source and the destination overlap",
}


class QueueState(Lane):
    """A queue, as its wrappers and events share it."""

    _is_finalizing = staticmethod(sys.is_finalizing)

    def __init__(self, handle: int, scope: Scope, device: Device, properties: int) -> None:
        self.last = None
        self.scope, self.device = scope, device
        self.cache: dict[int, Any] = {}
        self.key = object()  # stands for the queue in caches that must not keep it alive
        # Polling takes a core from a CPU device's kernels, and nothing from a GPU's.
        spin = 100e-6 if device.type & c.DEVICE_TYPE_CPU else 2e-3
        super().__init__(handle, scope.handle, properties, scope.quirks, spin)
        simulated = self.quirks.runs_in_caller
        self.blocks_in_driver = self.in_order and not simulated and not self.quirks.slow_blocking_calls
        self.stages = self.in_order and not (simulated or self.profiling or device.host_unified_memory)

    def __del__(self) -> None:
        # Live on until the commands end: releasing a busy queue may block, and the exit must know of it.
        if self.last is not None and not self._is_finalizing():
            with suppress(OpenCLError):
                for handle, marker in gates.mark(self).items():
                    marker._start()
                    if marker._status(handle) > 0:
                        leases.hold(self, marker, handle, None)
                        lanes.add(self.handle, self)  # The collector may have struck it off.


def refusal(lane: QueueState, routine: str, code: int, arguments: Sequence[object]) -> OpenCLError:
    """The exception for a command that the driver refused."""
    if code not in OUT_OF_MEMORY:
        values = [each for each in arguments if type(each) is int]
        return error(routine, code, f"{_CAUSES.get(code, 'the driver refused it')}; the values were {values}")
    total = sum(map(memory_size, arguments))  # Some drivers allocate a memory object on its first use.
    return error(routine, code, f"the command uses {total} bytes of memory objects; {lane.scope.limits()}")


def submit(
    lane: QueueState, function: Any, arguments: tuple[Any, ...], wait: Waits, event: bool,
    detail: str | int | None = None,
) -> Event | None:  # fmt: skip
    """Enqueue a command. `arguments` are those of `function` between the queue and the wait list."""
    count, handles = 0, NULL
    ticket = None if recorders and lane.profiling else lane.ticket
    if wait or not ticket:
        checked, needed = wait_list(wait, lane.scope, function.__name__), []
        for handle in checked:
            if (other := checked[handle])._lane is not lane or other._final < 0:
                other._start()  # Another queue's command may otherwise never run.
                ticket = None if gates.is_gate(other, handle) else ticket
            elif lane.in_order:
                continue  # The queue's order implies it.
            needed.append(handle)
        if not ticket:
            done = _submit_tracked(lane, function, arguments, checked, detail)
            return done if event else None
        if needed:
            count, handles = len(needed), needed
    result = function(lane.handle, *arguments, count, handles, event)
    if result < 0:
        raise refusal(lane, function.__name__, result, arguments)
    return issued(lane, result)


def _submit_tracked(
    lane: QueueState,
    function: Any,
    arguments: tuple[Any, ...],
    wait: gates.WaitList,
    detail: str | int | None,
) -> Event:
    def start(handles: list[int]) -> Event:
        result = function(lane.handle, *arguments, len(handles), handles or NULL, True)
        if result < 0:
            raise refusal(lane, function.__name__, result, arguments)
        return cast(Event, issued(lane, result))

    done = gates.enqueue(lane, wait, start, function.__name__)
    for record in recorders if lane.profiling else ():
        record(done, detail)
    return done


def marker(lane: QueueState, wait: Waits = ()) -> Event:
    """An event for the commands so far, or for the wait list."""
    return cast(Event, submit(lane, lib.clEnqueueMarkerWithWaitList, (), wait, True))


def finished(lane: QueueState, end: Event, status: int) -> bool:
    """Whether a marker that has ended shows the queue to be empty. If a gate failed it, ask again."""
    if status and not end._doomed:
        raise waits.failure(status, "clFinish")
    if not status and lane.last == end._handle:
        lane.last = None
    return not status


def finish(lane: QueueState, deadline: float = inf) -> None:
    """Block until every command so far has ended."""
    if lane.last and (newest := lane.newest()):
        waits.settle(newest, newest._handle, deadline)
    if lane.last is None and not lane.shared and not lane.gated and deadline == inf:
        if code := _finish(lane.handle):  # which returns at once
            raise error("clFinish", code)
        if leases.busy:  # Of two threads' commands, the earlier may have been noted last.
            leases.sweep()
        return
    while not finished(lane, end := marker(lane), waits.settle(end, end._handle, deadline)):
        pass


def clear_to_block(lane: QueueState, size: int, wait: Waits) -> bool:
    """Whether a blocking command may use the driver's own wait. If so, the queue is idle on return."""
    if size > _BRIEF_TRANSFER or not lane.blocks_in_driver or wait or lane.gated:
        return False
    if lane.last is not None or lane.shared:
        finish(lane)
    return True


def transfer(
    lane: QueueState, function: Any, memory: int, blocking: bool, place: tuple[Any, ...], pointer: Pointer,
    data: host.Data, size: int, wait: Waits, event: bool, polls: bool = False,
) -> Event | None:  # fmt: skip
    """Enqueue a read or a write of `size` bytes, and keep the host's memory safe until it ends."""
    if blocking and not polls and clear_to_block(lane, size, wait):
        done = submit(lane, function, (memory, True, *place, pointer), (), event, size)
        lane.last = None
        return done

    done = None
    try:
        done = submit(lane, function, (memory, False, *place, pointer), wait, True, size)
        assert done
        if not blocking:
            leases.hold(lane, done, done._handle, host.lease(pointer, data))
        elif status := waits.settle(done, done._handle, inf, min(size / 4e9, 0.02)):
            raise waits.failure(status, function.__name__)
    except BaseException as failure:
        # After a Ctrl-C, or any exception from a signal handler, the command may be under way.
        if done or not isinstance(failure, OpenCLError | TypeError):
            done = done or marker(lane)
            leases.hold(lane, done, done._handle, host.lease(pointer, data))
            leases.sweep()
        raise
    return done if event else None
