"""Reads and writes between host memory and a memory object, in the quickest safe way for each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, TypeAlias, cast

from .._native import constants as c
from .._native import host
from .._native.extension import Pointer, address_of, ffi, lib
from .._schedule import keepalive, waits
from .._schedule.commands import MARKER, HostPart, Kind, Use
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from . import staging
from .memory import extent

Step: TypeAlias = Callable[..., Any]  # calls a function with arguments, perhaps under a lock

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


def transfer(
    queue: QueueState, kind: Kind, use: Use, blocking: bool, place: tuple[Any, ...], pointer: Pointer,
    data: host.Data, size: int, wait: Sequence[EventState], step: Step = operator.call,
) -> EventState:  # fmt: skip
    """Enqueue a read or a write of `size` bytes, inside `step`, and wait for it if it is `blocking`.

    `place` holds the driver's arguments between the blocking flag and the pointer.
    """
    memory, _, writes = use
    if memory.host_access:
        memory.check_host_access(writes, kind.routine)
    plain = queue.stages and (kind is READ_BUFFER or kind is WRITE_BUFFER)
    locked = size >= staging.SMALLEST_LANDING and queue.has_own_memory and staging.is_locked(queue, pointer)

    if blocking and not wait and queue.waits_in_driver and size <= BRIEF_TRANSFER and not queue.is_holding:
        idle = queue.is_idle and not queue.shared
        if not plain or _suits_the_drivers_wait(use, size, idle, locked):
            if not idle:
                queue.finish()
            if done := step(queue.run_blocking, kind, (memory.handle, True, *place, pointer), (use,), size):
                memory.may_upload = False
                if keepalive.pending:
                    keepalive.sweep()
                queue.raise_refusal()
                return done  # type: ignore[no-any-return]

    staged = plain and not locked and size >= staging.SMALLEST_TRANSFER
    # A polled read is quick only into page-locked memory, its landing.
    lands = plain and blocking and not (writes or locked or staged) and size <= staging.LANDING_SIZE
    if lands and (landing := staging.take_landing(queue)) is not None:
        done = _run(queue, kind, use, True, (*place, landing), HostPart(landing), size, wait, step)
        ffi.memmove(pointer, landing, size)
        queue.context.landings.append(landing)  # After an exception, the driver may still write to it.
        return done

    if mapping := _mapping_at(queue, pointer) if queue.context.mapped_ranges else None:
        # A view would keep the caller from enqueueing the unmap command.
        kept, data, address = mapping, mapping, ffi.cast("char *", pointer)
    else:
        kept, address = host.keepalive(pointer, data), pointer
    if queue.has_own_memory and not (writes or blocking):
        kept = kept, _Incoming(_addresses(pointer))
    if staged:
        chunks = staging.Staged(queue, kind, use, place[0], size, address, kept)
        part, (place, address) = cast(HostPart, chunks), chunks.tail()
    else:
        part = HostPart(kept)
        if queue.has_own_memory and not locked:
            part.takes_its_turn = size > _LARGEST_UNBLOCKING or (writes and _awaits_a_read(pointer))
    if not writes:
        part.brings = data
    done = _run(queue, kind, use, blocking, (*place, address), part, size, wait, step)
    if mapping:
        mapping.note_transfer(done)
    return done


def _suits_the_drivers_wait(use: Use, size: int, idle: bool, locked: bool) -> bool:
    """That wait needs an idle queue, so on a GPU a small transfer behind other commands is polled."""
    if locked:
        return idle
    if size >= staging.SMALLEST_TRANSFER:
        return False
    if use[2]:
        return idle or size > _LARGEST_POLLED_WRITE or use[0].may_upload
    return size > staging.LANDING_SIZE or (idle and size < staging.SMALLEST_LANDING) or use[0].may_upload


def _run(
    queue: QueueState, kind: Kind, use: Use, blocking: bool, place: tuple[Any, ...], part: HostPart,
    size: int, wait: Sequence[EventState], step: Step,
) -> EventState:  # fmt: skip
    memory = use[0]
    if memory.may_upload:  # The driver would block its caller until running kernels end.
        part.takes_its_turn = part.takes_its_turn or (queue.quirks.allocates_lazily and not queue.is_idle)
        memory.may_upload = False
    part.is_awaited = blocking
    try:
        done: EventState = step(
            queue.enqueue, kind, (memory.handle, False, *place), (use,), wait, True, size, part
        )
        if not blocking:
            return done
        if status := waits.wait_status(done, inf, min(size / 4e9, 0.02)):
            raise done.failure(status, kind.routine)
    except BaseException:
        if event := part.event:
            keepalive.hold(event)
        raise
    queue.raise_refusal()
    return done


def _mapping_at(queue: QueueState, pointer: Pointer) -> Any:
    """The mapping that host memory lies in, if any."""
    for mapped in queue.context.mapped_ranges.copy().values():
        if (mapping := mapped.mapping()) and mapping.shows(address_of(pointer)):
            return mapping
    return None


def _addresses(pointer: Pointer) -> range:
    start = address_of(pointer)
    return range(start, start + len(pointer))


def _awaits_a_read(pointer: Pointer) -> bool:
    """NVIDIA 580 takes a small write's bytes at once, before an earlier read has brought them."""
    if not _incoming or len(_incoming) > _MOST_READS_COMPARED:
        return bool(_incoming)
    ours = _addresses(pointer)
    return any(each.start < ours.stop and ours.start < each.stop for each in _incoming.copy().values())


def destination(
    queue: QueueState,
    data: host.Data,
    size: int,
    blocking: bool,
    wait: Sequence[EventState],
    shrink: bool = True,
) -> Pointer:
    """A pointer to `size` bytes for a read. A bytearray is resized once earlier commands are done."""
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
    wait: Sequence[EventState], step: Step = operator.call,
) -> EventState:  # fmt: skip
    """Check and enqueue a read of a caller's buffer."""
    memory, offset, size = extent(queue.context, buffer, offset, size, "the buffer", READ_BUFFER.routine)
    use, pointer = (
        (memory, range(offset, offset + size), False),
        destination(queue, data, size, blocking, wait),
    )
    if not size:
        return _nothing(queue, blocking, wait)
    return transfer(queue, READ_BUFFER, use, blocking, (offset, size), pointer, data, size, wait, step)


def write_buffer(
    queue: QueueState, buffer: object, blocking: bool, offset: int, data: host.Data,
    wait: Sequence[EventState], step: Step = operator.call,
) -> EventState:  # fmt: skip
    """Check and enqueue a write to a caller's buffer."""
    pointer, routine = host.readable(data), WRITE_BUFFER.routine
    memory, offset, size = extent(queue.context, buffer, offset, len(pointer), "the buffer", routine)
    if not size:
        return _nothing(queue, blocking, wait)
    use = memory, range(offset, offset + size), True
    return transfer(queue, WRITE_BUFFER, use, blocking, (offset, size), pointer, data, size, wait, step)


def _nothing(queue: QueueState, blocking: bool, wait: Sequence[EventState]) -> EventState:
    """A command on no bytes, which drivers refuse. It still takes its place in the queue."""
    done = queue.marker(wait)
    if blocking and (status := waits.wait_status(done)):
        raise done.failure(status, MARKER.routine)
    return done
