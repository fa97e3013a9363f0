"""Host memory that unfinished reads will fill. A later write of the same bytes must take its turn.

NVIDIA 580 takes a small write's bytes at the enqueue.
"""

from .._native.extension import Pointer, address_of

_MOST_COMPARED = 64

reads: dict[int, range] = {}


class Incoming:
    """Lists the addresses of a read for as long as it lives, and keeps `memory`, which keeps them valid."""

    _reads = reads  # Module globals vanish at exit.

    def __init__(self, pointer: Pointer, size: int, memory: object) -> None:
        self._memory, start = memory, address_of(pointer)
        reads[id(self)] = range(start, start + size)

    def __del__(self) -> None:
        self._reads.pop(id(self), None)


def is_awaited(pointer: Pointer, size: int) -> bool:
    """Whether a read may have yet to fill this memory."""
    if len(reads) > _MOST_COMPARED:
        return True
    start = address_of(pointer)
    return any(each.start < start + size and start < each.stop for each in reads.copy().values())
