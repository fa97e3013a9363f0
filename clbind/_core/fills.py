"""Fills that are long, or far into a buffer.

NVIDIA 580 is reported to hang on a fill of 2 GiB, and faults on one that ends 2**31 patterns or more into its
buffer. So no driver gets either: the pattern is widened, and what that cannot reach is copied into place.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from .._native.extension import lib
from .._schedule.commands import Use
from .chains import Step, scratch_buffer
from .memory import BufferState

LONGEST_FILL = 1 << 30  # Any fill that ends within so many bytes is safe as it is.
PATTERN_LIMIT = 1 << 31
LARGEST_SEED = 64 << 20
_WIDE = 64  # the width that is known to work past 4 GiB


def _pieces(pattern: bytes, start: int, stop: int) -> Iterator[tuple[bytes, int, int]]:
    """A pattern, a start and a stop for an unaligned head, each wide piece, and an unaligned tail."""
    wide = pattern * max(_WIDE // len(pattern), 1)
    first, last = start + -start % len(wide), stop - stop % len(wide)
    if first >= last:
        yield pattern, start, stop
        return
    if start < first:
        yield pattern, start, first
    for ends in pairwise([*range(first, last, LONGEST_FILL), last]):
        yield wide, *ends
    if last < stop:
        yield pattern, last, stop


def safe_steps(buffer: BufferState, pattern: bytes, start: int, size: int) -> tuple[list[Step], list[Use]]:
    """The steps of a fill, of which the last is itself a fill, and the scratch memory that they use."""

    def fill(target: BufferState, unit: bytes, begin: int, end: int) -> Step:
        return lib.clEnqueueFillBuffer, (target.handle, unit, len(unit), begin, end - begin)

    def reaches(unit: bytes, end: int) -> bool:
        return buffer.origin + end < PATTERN_LIMIT * len(unit)

    if size <= LONGEST_FILL and reaches(pattern, start + size):
        return [fill(buffer, pattern, start, start + size)], []
    pieces = list(_pieces(pattern, start, start + size))
    fills = [fill(buffer, unit, begin, end) for unit, begin, end in pieces if reaches(unit, end)]
    if not (far := [(begin, end) for unit, begin, end in pieces if not reaches(unit, end)]):
        return fills, []

    seed = scratch_buffer(buffer.context, min(max(end - begin for begin, end in far), LARGEST_SEED))
    seeding = fill(seed, pattern, 0, seed.size)
    copies: list[Step] = [
        (lib.clEnqueueCopyBuffer, (seed.handle, buffer.handle, 0, at, min(seed.size, end - at)))
        for begin, end in far
        for at in range(begin, end, seed.size)
    ]
    return [seeding, *copies, *(fills or [seeding])], [(seed, None, True)]
