"""Copies and fills of shared virtual memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._native import constants as c
from .._native import host
from .._native.errors import error
from .._native.extension import address_of, lib
from .._native.states import state_or_none
from .._schedule.commands import MARKER, HostPart, Kind, Use
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from .chains import Step, chained
from .fills import LONGEST_FILL
from .memory import WIDEST_ALIGNMENT
from .svm import SVMState, own_svm
from .transfers import destination, mapping_at

COPY = Kind(lib.clEnqueueSVMMemcpy, c.COMMAND_SVM_MEMCPY)
FILL = Kind(lib.clEnqueueSVMMemFill, c.COMMAND_SVM_MEMFILL)
_FILL_BY_COPIES = chained(FILL)
_SEED_SIZE = 64 << 10


def _with_host_memory(queue: QueueState, kept: object) -> HostPart:
    part = HostPart(kept)
    # A GPU's driver may block its caller on ordinary memory, or take the bytes before earlier commands end.
    part.takes_its_turn = queue.has_own_memory
    return part


def _check_copy(source: int, target: int, size: int, room: int) -> None:
    if size != room:
        cause = f"the source has {size} bytes and the destination {room}; slice one to fit"
        raise error(COPY.routine, c.INVALID_VALUE, cause)
    if abs(source - target) < size:
        cause = f"the {size} bytes at {source:#x} and at {target:#x} overlap"
        raise error(COPY.routine, c.MEM_COPY_OVERLAP, cause)


def copy(
    queue: QueueState, src: Any, dst: Any, wait: Sequence[EventState], wanted: bool
) -> EventState | None:
    """Enqueue a copy, of which one side may be host memory."""
    context, routine = queue.context, COPY.routine
    if state_or_none(src) and not state_or_none(dst):
        source = own_svm(context, src, "the source", routine)
        pointer = destination(queue, dst, source.size if type(dst) is bytearray else 0, False, wait)
        return _copy_with_host(queue, source, False, pointer, dst, wait, wanted)
    target = own_svm(context, dst, "the source or the destination", routine)
    if not state_or_none(src):
        return _copy_with_host(queue, target, True, host.readable(src, "the source"), src, wait, wanted)
    source = own_svm(context, src, "the source", routine)
    _check_copy(source.handle, target.handle, size := source.size, target.size)
    if not size:
        return queue.enqueue(MARKER, (), (), wait, wanted)
    uses = (source, None, False), (target, None, True)
    return queue.enqueue(COPY, (False, target.handle, source.handle, size), uses, wait, wanted, size)


def _copy_with_host(
    queue: QueueState, shared: SVMState, writes: bool, pointer: Any, data: host.Data,
    wait: Sequence[EventState], wanted: bool,
) -> EventState | None:  # fmt: skip
    sides = [(shared.handle, shared.size), (address_of(pointer), len(pointer))]
    (source, size), (target, room) = reversed(sides) if writes else sides
    _check_copy(source, target, size, room)
    if not size:
        return queue.enqueue(MARKER, (), (), wait, wanted)
    uses: list[Use] = [(shared, None, writes)]
    mapping = mapping_at(queue, pointer)
    if mapping and isinstance(mapping.memory, SVMState):  # The driver takes that address for the device's.
        uses.append((mapping.memory, None, not writes))
    # A view would keep the caller from enqueueing the unmap command.
    part = _with_host_memory(queue, (shared, mapping or host.keepalive(pointer, data)))
    if not writes:
        part.brings = mapping or data
    done = queue.enqueue(COPY, (False, target, source, size), uses, wait, True, size, part)
    if mapping:
        mapping.note_transfer(done)
    return done if wanted else None


def _pattern(memory: SVMState, value: Any) -> bytes:
    """The bytes of one element, or those that the caller gave."""
    import numpy as np

    if isinstance(value, bytes | bytearray) and memory.dtype.kind != "S":
        return bytes(value)
    if value is None or (isinstance(value, str) and memory.dtype.kind in "biufc"):  # NumPy would take these.
        raise TypeError(f"the value must be an element of {memory.dtype} or bytes, not {value!r}")
    is_number = isinstance(value, np.number | np.ndarray) and not value.ndim and value.dtype.kind in "iufc"
    element = np.zeros((), memory.dtype)  # with defined padding
    element[()] = value.item() if is_number else value  # so that an overflow raises
    return element.tobytes()


def fill(
    queue: QueueState, memory: SVMState, value: Any, wait: Sequence[EventState], wanted: bool
) -> EventState | None:
    """Enqueue a fill with a pattern of any length that divides the size."""
    pattern, address, size = _pattern(memory, value), memory.handle, memory.size
    if not pattern or size % len(pattern):
        cause = f"the pattern's {len(pattern)} bytes must divide the {size} of {memory!r}"
        raise error(FILL.routine, c.INVALID_VALUE, cause)
    if not size:
        return queue.enqueue(MARKER, (), (), wait, wanted)
    uses = ((memory, None, True),)
    unit = pattern[: min(len(pattern) & -len(pattern), address & -address, WIDEST_ALIGNMENT)]
    if unit * (len(pattern) // len(unit)) == pattern and memory.origin + size <= LONGEST_FILL:
        return queue.enqueue(FILL, (address, unit, len(unit), size), uses, wait, wanted, size)

    # What no driver can fill, or NVIDIA's must not, grows from a seed by copies that double it.
    seed = host.readable(pattern * (min(size, _SEED_SIZE) // len(pattern) or 1))
    steps: list[Step] = [(COPY.function, (False, address, address_of(seed), done := len(seed)))]
    while done < size:
        steps.append((COPY.function, (False, address + done, address, min(done, size - done))))
        done *= 2
    part = _with_host_memory(queue, (memory, seed))
    return queue.enqueue(_FILL_BY_COPIES, (steps,), uses, wait, wanted, size, part)
