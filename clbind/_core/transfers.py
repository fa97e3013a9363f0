"""Reads and writes between host memory and a memory object, in the quickest safe way for each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, TypeAlias

from .._native import constants as c
from .._native import host
from .._native.extension import Pointer, address_of, ffi, lib
from .._native.regions import Rectangle, Triple
from .._schedule import crowding, keepalive, waits
from .._schedule.commands import MARKER, HostPart, Kind, Use
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from . import incoming, pinned, staging
from .memory import extent
from .staging import Place, Transfer

Step: TypeAlias = Callable[..., Any]  # calls a function with arguments, perhaps under a lock


def _narrow(_: object, place: Place, origin: Triple, lengths: Triple) -> Place:
    return place[0] + origin[0], lengths[0]


READ_BUFFER = Transfer(lib.clEnqueueReadBuffer, c.COMMAND_READ_BUFFER, _narrow)
WRITE_BUFFER = Transfer(lib.clEnqueueWriteBuffer, c.COMMAND_WRITE_BUFFER, _narrow)

# A transfer up to this size ends soon enough that the driver's own wait still answers Ctrl-C in time.
BRIEF_TRANSFER = 64 << 20
LARGEST_DIRECT = 4 << 20  # NVIDIA 580 blocks the caller of a larger transfer of ordinary memory.
SMALL = 32 << 10  # Up to here, page-locked memory makes a GPU's transfer no quicker.


def transfer(
    queue: QueueState, kind: Transfer, use: Use, blocking: bool, place: Place, pointer: Pointer,
    data: host.Data, size: int, wait: Sequence[EventState], step: Step = operator.call,
    rows: Rectangle | None = None,
) -> EventState:  # fmt: skip
    """Enqueue a read or a write of `size` bytes, inside `step`, and wait for it if it is `blocking`.

    `rows` tells where a rectangle or an image's region lies in the host's memory.
    """
    memory, _, writes = use
    if memory.host_access:
        memory.check_host_access(writes, kind.routine)
    locked = size > SMALL and bool(queue.context.pinned) and pinned.is_locked(queue, pointer)
    stages = queue.stages and not locked

    if blocking:
        fits_a_slot = stages and not rows and size <= pinned.SLOT_SIZE
        if not wait and _prepare_drivers_wait(queue, use, size, stages, fits_a_slot):
            arguments = memory.handle, True, *place, pointer
            if done := step(queue.run_blocking, kind, arguments, (use,), size):
                memory.may_upload = False
                queue.raise_refusal()
                return done  # type: ignore[no-any-return]
        if fits_a_slot and not writes and (slot := pinned.slots_of(queue).take(queue)):
            done = _run(queue, kind, use, True, (*place, slot), HostPart(slot), size, wait, step)
            ffi.memmove(pointer, slot, size)
            return done

    if mapping := mapping_at(queue, pointer) if queue.context.mapped_ranges else None:
        # A view would keep the caller from enqueueing the unmap command.
        kept, data, pointer = mapping, mapping, ffi.cast("char *", pointer)
    else:
        kept = host.keepalive(pointer, data)
    part, span = HostPart(kept), rows.stop if rows else size
    if queue.has_own_memory:
        if not (writes or blocking):
            part.memory = kept = incoming.Incoming(pointer, span, kept)
        if stages and size > LARGEST_DIRECT:
            rows = rows or Rectangle((0, 0, 0), (size, 1, 1), 0, 0, "the data", kind.routine)
            part = staging.Staged(queue, kind, use, place, rows, pointer, kept)
        elif size > LARGEST_DIRECT and not locked:
            part.takes_its_turn = True
        else:
            part.takes_its_turn = writes and _is_unfilled(pointer, span, locked, mapping)
            if queue.quirks.blocks_when_crowded and not locked:
                part.pages = crowding.pages_for(size, writes)
    if not writes:
        part.brings = data
    done = _run(queue, kind, use, blocking, (*place, pointer), part, size, wait, step)
    if mapping:
        mapping.note_transfer(done)
    return done


def _prepare_drivers_wait(queue: QueueState, use: Use, size: int, stages: bool, fits_a_slot: bool) -> bool:
    """Whether a blocking transfer had best let the driver wait. If so, the commands ahead end first."""
    if not queue.waits_in_driver or queue.is_holding or size > BRIEF_TRANSFER:
        return False
    if stages and size >= staging.SMALLEST_TRANSFER:
        return False
    (memory, _, writes), idle = use, queue.is_idle and not queue.shared
    if fits_a_slot and not memory.may_upload:  # Behind other commands, polling saves a round trip.
        suits = (idle or size > SMALL) if writes else (idle and size <= SMALL)
    else:
        suits = idle or stages or not queue.stages
    if suits and not idle:
        queue.finish()
    elif suits and keepalive.pending:
        keepalive.sweep(queue)
    return suits


def _is_unfilled(pointer: Pointer, size: int, locked: bool, mapping: Any) -> bool:
    """Whether the driver could take a write's bytes before an earlier command has filled them."""
    if mapping and mapping.is_arriving:
        return True
    return not locked and bool(incoming.reads) and incoming.is_awaited(pointer, size)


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


def mapping_at(queue: QueueState, pointer: Pointer) -> Any:
    """The mapping that host memory lies in, if any."""
    for mapped in queue.context.mapped_ranges.copy().values():
        if (mapping := mapped.mapping()) and mapping.shows(address_of(pointer)):
            return mapping
    return None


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
    is_plain = not (wait or memory.host_address or memory.host_access)  # Others can see the host's memory.
    if blocking and size <= SMALL and is_plain and queue.writes_behind and queue.context.is_private:
        arguments = memory.handle, False, offset, size
        if done := step(queue.write_behind, WRITE_BUFFER, arguments, (use,), ffi.buffer(pointer)):
            queue.raise_refusal()
            return done  # type: ignore[no-any-return]
    return transfer(queue, WRITE_BUFFER, use, blocking, (offset, size), pointer, data, size, wait, step)


def _nothing(queue: QueueState, blocking: bool, wait: Sequence[EventState]) -> EventState:
    """A command on no bytes, which drivers refuse. It still takes its place in the queue."""
    done = queue.marker(wait)
    if blocking and (status := waits.wait_status(done)):
        raise done.failure(status, MARKER.routine)
    return done
