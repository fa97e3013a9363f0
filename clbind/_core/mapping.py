"""The state of a region that is mapped into host memory."""

from __future__ import annotations

import operator
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from typing import Any, ClassVar

from .._native import constants as c
from .._native.errors import OpenCLError, error
from .._native.extension import NULL, decoded, ffi, lib
from .._native.regions import Box, Rectangle
from .._schedule import gates, keepalive, scheduler, waits
from .._schedule.commands import HostPart, Kind
from .._schedule.context import MappedRange
from .._schedule.events import EventState, own_event
from .._schedule.queues import QueueState
from .memory import DeviceMemory
from .svm import SVMState
from .transfers import BRIEF_TRANSFER

# The valid map flags, and the `MEM_` flags that forbid each.
_FORBIDDEN_BY = {
    c.MAP_READ: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_WRITE_ONLY,
    c.MAP_WRITE: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_READ_ONLY,
    c.MAP_WRITE_INVALIDATE_REGION: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_READ_ONLY,
    c.MAP_READ | c.MAP_WRITE: c.MEM_HOST_NO_ACCESS | c.MEM_HOST_WRITE_ONLY | c.MEM_HOST_READ_ONLY,
}
_VALID_FLAGS = tuple(_FORBIDDEN_BY)
_EVENT, _ADDRESS = ffi.typeof("cl_event *"), ffi.typeof("char *")


class _Region(HostPart):
    """What the driver has mapped. Its two commands hold it, and may reach the driver long after their calls.

    `extend(starmap(...))` calls the driver and keeps the result with no bytecode between, at which a Ctrl-C
    could land. So it is always known whether the region is mapped, and it is never unmapped twice.
    """

    is_early = False  # whether the driver gets the map command before its turn
    is_leaving = False  # whether an unmap command has been enqueued
    unmapping = Kind(lib.clEnqueueUnmapMemObject, c.COMMAND_UNMAP_MEM_OBJECT)

    def __init__(self, mapping: Mapping, memory: DeviceMemory, function: Any, part: Box | range) -> None:
        queue = self._queue = mapping.queue
        self.context, self.function, self._key = queue.context, function, object()
        self.mapped_object: DeviceMemory | None = memory
        used = memory.bytes_of(part)
        if isinstance(used, range):
            used = Rectangle((used.start, 0, 0), (len(used), 1, 1), 0, 0, "", function.__name__)
        self.range = MappedRange(memory.root, memory.origin, used, mapping.writable, weakref.ref(mapping))
        self._is_pinned = queue.stages and bool(memory.flags & c.MEM_ALLOC_HOST_PTR)
        self._maps: list[int] = []
        self._unmaps: list[int] = []

    @property
    def address(self) -> int:
        """Where the driver has mapped it, or 0."""
        mapped = self._maps and not (self._unmaps and decoded(self._unmaps[-1]) >= 0)
        return max(decoded(self._maps[0]), 0) if mapped else 0

    def map(self, *arguments: object) -> int:
        event, given = ffi.new(_EVENT), list(arguments[:-1])
        if self.is_early and given[3] == c.MAP_WRITE_INVALIDATE_REGION:  # It may have to be undone.
            given[3] = c.MAP_WRITE
        self._maps.extend(starmap(self.function, [(*given, event)]))
        if (address := decoded(self._maps[0])) < 0:
            return address
        if not self.is_early:
            self.before()
        return int(event[0])

    def before(self) -> None:
        """Keep other commands out, from the moment that the driver may run the map command."""
        if address := self.address:
            self.context.mapped_ranges[self._key] = self.range._replace(rescue=self._rescue)
            if self._is_pinned:
                self.context.pinned[self._key] = range(address, address + self.range.bytes.size)

    def unmap(self, queue: int, *wait: object) -> int:
        if not (self.mapped_object and (address := self.address)):  # A map that failed left nothing to undo.
            self.forget()
            return int(lib.clEnqueueMarkerWithWaitList(queue, *wait))
        function, *place = self._call_to_unmap(self.mapped_object.handle, address)
        self._unmaps.extend(starmap(function, [(queue, *place, *wait)]))
        if (result := decoded(self._unmaps[-1])) >= 0:
            self.forget()
        return result

    def _call_to_unmap(self, handle: int, address: int) -> tuple[Any, ...]:
        """The entry point, and its arguments between the queue and the wait list."""
        return self.unmapping.function, handle, ffi.cast(_ADDRESS, address)

    def undo(self, queue: int) -> int:
        raw = self.unmap(queue, 0, NULL, True)
        if not self._queue.quirks.runs_in_caller:
            lib.clFlush(queue)
        return own_event(raw) if raw > 0 else 0

    def _rescue(self) -> bool:
        """A Ctrl-C may have cut the mapping's finaliser short."""
        if not (self.is_leaving or self.range.mapping()):
            _unmap_quietly(self._queue, self, None)
        return not self.address

    def forget(self) -> None:
        self.context.mapped_ranges.pop(self._key, None)
        self.context.pinned.pop(self._key, None)
        self.mapped_object = None

    def after(self, status: int) -> None:
        if status:  # of the map command
            self.forget()


class _SharedRegion(_Region):
    """Shared virtual memory, whose calls return events since its address is known."""

    unmapping = Kind(lib.clEnqueueSVMUnmap, c.COMMAND_SVM_UNMAP)
    _readers: ClassVar[dict[object, int]] = {}  # with the quirk `unmaps_svm_once`, each region's address

    @property
    def address(self) -> int:
        is_mapped = self._maps and decoded(self._maps[0]) >= 0
        is_unmapped = self._unmaps and decoded(self._unmaps[-1]) >= 0
        return self.range.root + self.range.origin if is_mapped and not is_unmapped else 0

    def map(self, *arguments: Any) -> int:
        queue, address, blocking, flags, *rest, _ = arguments
        self._maps.extend(starmap(self.function, [(queue, blocking, flags, address, *rest, True)]))
        self.before()
        return self._maps[0]

    def before(self) -> None:
        super().before()
        if self.context.quirks.unmaps_svm_once and self.address:
            self._readers[self._key] = self.address

    def _call_to_unmap(self, handle: int, address: int) -> tuple[Any, ...]:
        self._readers.pop(self._key, None)
        if address in self._readers.copy().values():  # The last of them unmaps for all.
            return (lib.clEnqueueMarkerWithWaitList,)
        return self.unmapping.function, address

    def forget(self) -> None:
        self._readers.pop(self._key, None)
        super().forget()


class _Unmapping(HostPart):
    """If a user event fails the unmap command, the region is unmapped all the same."""

    def __init__(self, queue: QueueState, region: _Region) -> None:
        self._retry = [(queue, region)]

    def after(self, status: int) -> None:
        with suppress(IndexError):
            queue, region = self._retry.pop()
            if status and region.address:
                _unmap_quietly(queue, region, [])


def _enqueue_unmap(queue: QueueState, region: _Region, wait: list[EventState]) -> EventState:
    kind, part = Kind(region.unmap, region.unmapping.command_type, region.unmapping.routine), None
    if wait or queue.is_holding:
        part = _Unmapping(queue, region)
    event = queue.enqueue(kind, wait=wait, host=part)
    region.is_leaving = True
    return event  # type: ignore[return-value]


def _unmap_quietly(queue: QueueState, region: _Region, wait: list[EventState] | None) -> None:
    """With no wait list, it follows all the queue's commands."""
    try:
        _enqueue_unmap(queue, region, ([] if queue.in_order else [queue.marker()]) if wait is None else wait)
    except OpenCLError:
        region.forget()


class Mapping:
    """A mapped region, which is unmapped at the latest when this and all its views are gone."""

    _is_finalizing = staticmethod(sys.is_finalizing)
    is_open = False
    event: EventState  # of the map command, and later of the unmap command

    def __init__(
        self, queue: QueueState, memory: DeviceMemory, function: Any, blocking: bool, flags: int,
        place: tuple[Any, ...], part: Box | range, wait: list[EventState],
    ) -> None:  # fmt: skip
        routine = function.__name__
        if flags not in _VALID_FLAGS:
            cause = f"the flags {flags!r} are not MAP_READ, MAP_WRITE, both, or MAP_WRITE_INVALIDATE_REGION"
            raise error(routine, c.INVALID_VALUE, cause)
        if memory.flags & _FORBIDDEN_BY[flags := int(flags)]:
            cause = f"the MEM_HOST_ flags in {memory.flags:#x} forbid mapping with the flags {flags}"
            raise error(routine, c.INVALID_OPERATION, cause)
        self.queue, self.writable = queue, flags != c.MAP_READ
        self._lock = threading.RLock()  # guards the lists and `is_open`, so that no view begins in an unmap
        self._views: list[weakref.ref[Any]] = []
        self._span = range(0)  # the addresses that its views show
        self._arrival: list[EventState] = []  # the map command, once it is enqueued
        self._transfers: list[EventState] = []  # those that use the mapped bytes as their host memory
        self._region = (_SharedRegion if isinstance(memory, SVMState) else _Region)(
            self, memory, function, part
        )
        if base := memory.host_address:  # The program has these bytes with no view.
            self._span = range(base + self._region.range.bytes.start, base + self._region.range.bytes.stop)
        command_type = c.COMMAND_MAP_BUFFER if isinstance(part, range) else c.COMMAND_MAP_IMAGE
        if isinstance(memory, SVMState):
            command_type, self._span = c.COMMAND_SVM_MAP, range(memory.handle, memory.handle + memory.size)
        kind = Kind(self._region.map, command_type, routine)
        try:
            self.is_open = True
            self._map(kind, memory, (flags, *place), part, blocking, wait)
        except BaseException:  # A traceback may keep this object, and must not keep the region mapped.
            self._close()
            raise

    def _map(
        self, kind: Kind, memory: DeviceMemory, place: tuple[Any, ...], part: Box | range, blocking: bool,
        wait: list[EventState],
    ) -> None:  # fmt: skip
        queue, size, done = self.queue, self._region.range.bytes.size, None
        # Shared memory is unmapped by its address alone, so a driver could not tell a writer from a reader.
        uses = [(memory, part, self.writable and isinstance(memory, SVMState))]
        is_first, memory.was_mapped = not memory.was_mapped, True
        if (
            blocking
            and is_first
            and queue.in_order
            and not queue.is_holding
            and queue.quirks.allocates_lazily
        ):
            queue.finish()  # An object's first use would wait for running kernels, deaf to Ctrl-C.
        if blocking and not wait and queue.waits_in_driver and size <= BRIEF_TRANSFER and not queue.shared:
            done = queue.run_blocking(kind, (memory.handle, True, *place), uses, size)
        done = done or queue.enqueue(
            kind, (memory.handle, False, *place), uses, wait, True, size, self._region
        )
        assert done
        self.event, self._arrival = done, [done]
        if blocking:
            self._wait_for_map(kind.routine)

    def _wait_for_map(self, routine: str = "clWaitForEvents") -> None:
        for event in self._arrival:
            if event.final and (status := waits.wait_status(event)):
                raise event.failure(status, routine)
        self.queue.raise_refusal()

    def reach_driver(self) -> None:
        """Have the driver choose the address and the pitches, although the map command is still held."""
        for event in self._arrival:
            if event.held and not self._region.address:
                self._region.is_early = True
                scheduler.call(gates.send_early, event)
                if not self._region.address and event.held and not event.cancelled:  # It is on its way.
                    waits.wait_status(event)

    @property
    def memory(self) -> DeviceMemory | None:
        """What is mapped, until the driver has the unmap command."""
        return self._region.mapped_object

    @property
    def address(self) -> int:
        if self.is_open and isinstance(self._region, _SharedRegion):
            return self._span.start
        if self.is_open:
            self.reach_driver()
        return self._region.address if self.is_open else 0

    def new_view(self, size: int) -> memoryview:
        """A view of the region, which cannot be unmapped while that lives."""
        if self.is_open:
            self._wait_for_map()
        with self._lock:
            if not self.is_open:
                raise error("Mapped", c.INVALID_OPERATION, "the region has been unmapped")
            address = self._region.address
            # The destructor does nothing but hold this mapping.
            view = ffi.buffer(ffi.gc(ffi.cast(_ADDRESS, address), partial(operator.is_, self)), size)
            self._views = [*(each for each in self._views if each() is not None), weakref.ref(view)]
            self._span = self._span or range(address, address + size)
        return memoryview(view)

    def count_views(self) -> int:
        return sum([each() is not None for each in self._views])

    @property
    def is_arriving(self) -> bool:
        return not self._arrival or self._arrival[0].final > 0

    def shows(self, address: int) -> bool:
        return address in self._span

    def note_transfer(self, event: EventState) -> None:
        """Have the unmap command follow a transfer to or from the mapped bytes."""
        with self._lock:
            self._transfers = [*(each for each in self._transfers if each.final > 0), event]

    def unmap(self, queue: QueueState, wait: Sequence[EventState]) -> EventState:
        if keepalive.pending and self.count_views():
            keepalive.sweep()  # A finished transfer of another context may hold the last view.
        with self._lock:
            if views := self.count_views():
                raise BufferError(f"cannot unmap while {views} views of the region are alive; delete them")
            if not self.is_open:
                raise error(self._region.unmapping.routine, c.INVALID_VALUE, "the region has been unmapped")
            try:
                self.is_open = False
                self.event = _enqueue_unmap(queue, self._region, [*wait, *self._unfinished()])
            except OpenCLError:
                self.is_open = True
                raise
            except BaseException:  # If the first command is on its way, a second one does nothing.
                self._close()
                raise
        return self.event

    def _unfinished(self) -> list[EventState]:
        return [event for event in (*self._arrival, *self._transfers) if event.final > 0]

    def _close(self) -> None:
        self.is_open = False
        if self._region.address or self._unfinished() or self.queue.is_holding:
            _unmap_quietly(self.queue, self._region, self._unfinished() if self._arrival else None)
        else:
            self._region.forget()

    def __del__(self) -> None:
        if self.is_open and not self._is_finalizing():
            self._close()
