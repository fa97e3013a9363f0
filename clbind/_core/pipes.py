"""The state of pipes."""

from __future__ import annotations

from .._native import constants as c
from .._native import features
from .._native.errors import error
from .._native.extension import NULL, decoded, lib
from .._native.info import fact, size_t, uint
from .._native.numbers import unsigned
from .._native.regions import unsigned_or_zero
from .._schedule.context import ContextState
from .memory import MemoryState, await_room, refused_allocation

_ROUTINE = "clCreatePipe"
_MOST_BYTES = c.UINT_MAX - 4096  # with the quirk `wraps_pipe_sizes`, which leaves room for a header


class PipeState(MemoryState):
    noun = "Pipe"

    size = fact(lib.clGetMemObjectInfo, c.MEM_SIZE, size_t)
    packet_size = fact(lib.clGetPipeInfo, c.PIPE_PACKET_SIZE, uint)

    def __init__(self, handle: int, context: ContextState) -> None:
        self.handle, self.root, self.context = handle, +handle, context

    def describe(self) -> str:
        return f"of packets of {self.packet_size} bytes"


def create_pipe(context: ContextState, flags: int | None, packet_size: int, max_packets: int) -> PipeState:
    features.PIPES.require(context, _ROUTINE)
    if (flags := unsigned_or_zero(flags, "flags")) & ~(c.MEM_READ_WRITE | c.MEM_HOST_NO_ACCESS):
        cause = f"a pipe takes only MEM_READ_WRITE and MEM_HOST_NO_ACCESS, not the flags {flags:#x}"
        raise error(_ROUTINE, c.INVALID_VALUE, cause)
    packet_size, count = unsigned(packet_size, "the packet size"), unsigned(max_packets, "max_packets")
    devices = filter(features.PIPES.is_met_by, context.devices.values())
    most = max(uint.ask(each.query, each.handle, c.DEVICE_PIPE_MAX_PACKET_SIZE) for each in devices)
    # Drivers keep a spare packet, and count them all in 32 bits.
    if not (0 < packet_size <= most and 0 < count < c.UINT_MAX):
        limits = (
            f"packets of 1 to {most} bytes (pipe_max_packet_size), and from 1 to {c.UINT_MAX - 1} of them"
        )
        raise error(_ROUTINE, c.INVALID_PIPE_SIZE, f"a pipe has {limits}, not {count} of {packet_size} bytes")
    raw = c.MEM_OBJECT_ALLOCATION_FAILURE
    if (size := packet_size * count) <= context.largest_allocation:
        if context.quirks.wraps_pipe_sizes and size + packet_size > _MOST_BYTES:
            cause = f"this driver's pipes hold under 4 GiB, not {count} packets of {packet_size} bytes"
            raise error(_ROUTINE, c.INVALID_PIPE_SIZE, cause)
        await_room(context, size)
        raw = decoded(lib.clCreatePipe(context.handle, flags, packet_size, count, NULL))
    if raw < 0:
        raise refused_allocation(context, _ROUTINE, raw, f"a pipe of {size} bytes")
    return PipeState(context.own_memory(raw), context)
