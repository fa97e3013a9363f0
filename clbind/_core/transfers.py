"""Reads and writes between host memory and a memory object, in the quickest safe way for each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, TypeAlias

from .._native import constants as c
from .._native import host
from .._native.extension import Pointer, address_of, ffi, lib
from .._schedule import keepalive, waits
from .._schedule.commands import MARKER, HostPart, Kind, Use
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from . import staging
from .memory import extent

Step: TypeAlias = Callable[[Callable[[], EventState]], EventState]

READ_BUFFER = Kind(lib.clEnqueueReadBuffer, c.COMMAND_READ_BUFFER)
WRITE_BUFFER = Kind(lib.clEnqueueWriteBuffer, c.COMMAND_WRITE_BUFFER)

# A transfer up to this size ends soon enough that the driver's own wait still answers Ctrl-C in time.
BRIEF_TRANSFER = 64 << 20
_LARGEST_POLLED_WRITE = 64 << 10
_LARGEST_UNBLOCKING = 4 << 20  # NVIDIA 580 blocks the caller of a larger transfer of ordinary memory.
_MOST_READS_COMPARED = 64

_incoming: dict[int, range] = {}  # the addresses that unfinished reads from a GPU will fill


class _Incoming:
    """Lists addresses in `_incoming` for as long as it lives."""

    _forget = _incoming.pop  # kept here, since module globals vanish at exit

    def __init__(self, addresses: range) -> None:
        _incoming[id(self)] = addresses

    def __del__(self) -> None:
        self._forget(id(self), None)


class Transfer:
    """One read or write. `place` holds the driver's arguments between the blocking flag and the pointer."""

    _landing: Pointer = None

    def __init__(
        self, queue: QueueState, kind: Kind, use: Use, place: tuple[Any, ...], pointer: Pointer,
        data: host.Data, size: int,
    ) -> None:  # fmt: skip
        self._queue, self._kind, self._use, self._place, self._size = queue, kind, use, place, size
        self._pointer, self._data = pointer, data
        self._reads = not use[2]
        if use[0].host_access:
            use[0].check_host_access(use[2], kind.routine)

    def run(self, blocking: bool, wait: list[EventState], step: Step = operator.call) -> EventState:
        """Enqueue it, inside `step`, and wait for it if it is `blocking`."""
        in_driver = blocking and not wait and self._suits_the_drivers_wait()
        if in_driver and (not self._queue.is_idle or self._queue.shared):
            self._queue.finish()
        event = step(lambda: (in_driver and self._run_in_driver()) or self._start(wait, blocking))
        if blocking:
            self._deliver(event, waits.wait_status(event, inf, min(self._size / 4e9, 0.02)))
        return event

    def _run_in_driver(self) -> EventState | None:
        arguments = self._use[0].handle, True, *self._place, self._pointer
        return self._queue.run_blocking(self._kind, arguments, (self._use,), self._size)

    def _suits_the_drivers_wait(self) -> bool:
        """That wait needs an idle queue, so on a GPU a small transfer behind other commands is polled."""
        queue, size = self._queue, self._size
        if size > BRIEF_TRANSFER or queue.is_holding or not queue.waits_in_driver:
            return False
        if not queue.stages or self._kind not in (READ_BUFFER, WRITE_BUFFER):
            return True
        if self._is_page_locked():
            return queue.is_idle
        if size >= staging.SMALLEST_TRANSFER:
            return False
        if self._use[0].may_upload:  # The driver would wait for running kernels, deaf to Ctrl-C.
            return True
        if self._reads:
            return size > staging.LANDING_SIZE or (size < staging.SMALLEST_LANDING and queue.is_idle)
        return size > _LARGEST_POLLED_WRITE or queue.is_idle

    def _start(self, wait: list[EventState], blocking: bool) -> EventState:
        queue, memory, place, pointer = self._queue, self._use[0], self._place, self._pointer
        if mapping := self._mapping():  # A view would keep the caller from enqueueing the unmap command.
            part, brings, pointer = HostPart(mapping), mapping, ffi.cast("char *", pointer)
        else:
            part, brings = HostPart(host.keepalive(pointer, self._data)), self._data
        if queue.has_own_memory:
            if self._reads:
                part.memory = part.memory, _Incoming(self._pointer_range())
            if not self._is_page_locked():
                part, place, pointer = self._for_ordinary_memory(part, pointer, blocking)
        if self._reads and self._landing is None:
            part.brings = brings
        arguments, memory.may_upload = (memory.handle, False, *place, pointer), False
        event = queue.enqueue(self._kind, arguments, (self._use,), wait, True, self._size, part)
        assert event
        if mapping:
            mapping.note_transfer(event)
        return event

    def _for_ordinary_memory(
        self, part: HostPart, pointer: Pointer, blocking: bool
    ) -> tuple[HostPart, tuple[Any, ...], Pointer]:
        """The host's part, the place and the pointer, for a device that cannot reach the memory itself."""
        queue, size, place = self._queue, self._size, self._place
        plain = queue.stages and self._kind in (READ_BUFFER, WRITE_BUFFER)
        if plain and size >= staging.SMALLEST_TRANSFER:
            staged = staging.Staged(queue, self._kind, self._use, place[0], size, pointer, part.memory)
            return staged, *staged.tail()
        if plain and blocking and self._reads and size <= staging.LANDING_SIZE and self._land():
            part, pointer = HostPart(self._landing), self._landing
        part.takes_its_turn = (
            size > _LARGEST_UNBLOCKING
            or (not self._reads and self._awaits_a_read())
            or (self._use[0].may_upload and queue.quirks.allocates_lazily and not queue.is_idle)
        )
        return part, place, pointer

    def _mapping(self) -> Any:
        """The mapping that the host memory lies in, if any."""
        for mapped in self._queue.context.mapped_ranges.copy().values():
            if (mapping := mapped.mapping()) and mapping.shows(address_of(self._pointer)):
                return mapping
        return None

    def _deliver(self, event: EventState, status: int) -> None:
        """Raise unless it, and all ahead of it, went well. Else the data is in place."""
        if status:
            raise event.failure(status, self._kind.routine)
        self._queue.raise_refusal()
        self._use[0].may_upload = False
        if (landing := self._landing) is not None:
            ffi.memmove(self._pointer, landing, self._size)
            self._queue.context.landings.append(landing)  # After an exception, the driver may still use it.

    def _land(self) -> bool:
        """A polled read is quick only into page-locked memory."""
        self._landing = staging.take_landing(self._queue)
        return self._landing is not None

    def _is_page_locked(self) -> bool:
        """Small transfers are no quicker from such memory, so they do not ask."""
        context = self._queue.context
        return self._size >= staging.SMALLEST_LANDING and staging.is_page_locked(context, self._pointer)

    def _pointer_range(self) -> range:
        start = address_of(self._pointer)
        return range(start, start + len(self._pointer))

    def _awaits_a_read(self) -> bool:
        """NVIDIA 580 takes a small write's bytes at once, before an earlier read has brought them."""
        if len(_incoming) > _MOST_READS_COMPARED:
            return True
        ours = self._pointer_range() if _incoming else range(0)
        return any(each.start < ours.stop and ours.start < each.stop for each in _incoming.copy().values())


def destination(
    queue: QueueState,
    data: host.Data,
    size: int,
    blocking: bool,
    wait: Sequence[EventState],
    shrink: bool = True,
) -> Pointer:
    """A pointer to `size` bytes for a read. A bytearray is resized once earlier commands are done with it."""
    try:
        return host.writable(data, size, shrink=shrink)
    except BufferError:
        pass
    if blocking:
        for event in wait:
            waits.wait_status(event)
        if queue.in_order:
            queue.finish()
    keepalive.sweep()
    try:
        return host.writable(data, size, shrink=shrink)
    except BufferError:
        cause = "a view of it is alive, or a command that uses it has not ended"
        raise BufferError(f"cannot resize the bytearray from {len(data)} to {size} bytes: {cause}") from None


def read_buffer(
    queue: QueueState, buffer: object, blocking: bool, offset: int, size: int, data: host.Data,
    wait: list[EventState], step: Step = operator.call,
) -> EventState:  # fmt: skip
    """Check and enqueue a read of a caller's buffer."""
    memory, offset, size = extent(queue.context, buffer, offset, size, "the buffer", READ_BUFFER.routine)
    use, pointer = (
        (memory, range(offset, offset + size), False),
        destination(queue, data, size, blocking, wait),
    )
    if not size:
        return _nothing(queue, blocking, wait)
    return Transfer(queue, READ_BUFFER, use, (offset, size), pointer, data, size).run(blocking, wait, step)


def write_buffer(
    queue: QueueState, buffer: object, blocking: bool, offset: int, data: host.Data, wait: list[EventState],
    step: Step = operator.call,
) -> EventState:  # fmt: skip
    """Check and enqueue a write to a caller's buffer."""
    pointer, routine = host.readable(data), WRITE_BUFFER.routine
    memory, offset, size = extent(queue.context, buffer, offset, len(pointer), "the buffer", routine)
    if not size:
        return _nothing(queue, blocking, wait)
    use = memory, range(offset, offset + size), True
    return Transfer(queue, WRITE_BUFFER, use, (offset, size), pointer, data, size).run(blocking, wait, step)


def _nothing(queue: QueueState, blocking: bool, wait: list[EventState]) -> EventState:
    """A command on no bytes, which drivers refuse. It still takes its place in the queue."""
    done = queue.marker(wait)
    if blocking and (status := waits.wait_status(done)):
        raise done.failure(status, MARKER.routine)
    return done
