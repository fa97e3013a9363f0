"""Large transfers of ordinary memory, which the mover's threads take in pieces through page-locked chunks."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, TypeAlias

from .._native.errors import OpenCLError
from .._native.extension import NULL, Pointer, decoded, ffi, lib
from .._native.regions import Rectangle, Triple
from .._schedule import scheduler, workers
from .._schedule.commands import HostPart, Kind, Use, as_refusal
from .._schedule.events import own_event
from .._schedule.queues import QueueState
from .pinned import page_locked

# Measured on an H100: one thread copies at half the direct path's speed, and each piece costs about 100 us.
COPIERS = workers.MOVERS
_GRAIN = 48  # which the size of every pixel divides
CHUNK_SIZE = (4 << 20) + -(4 << 20) % _GRAIN  # Rounding down would leave round sizes a tiny last piece.
SMALLEST_TRANSFER = 16 << 20 if COPIERS >= 4 else sys.maxsize  # for a caller that may block in the driver
_under_way: set[Staged] = set()  # The scheduler keeps it.

Place: TypeAlias = tuple[Any, ...]  # the driver's arguments between the blocking flag and the pointer


class Transfer(Kind):
    """A kind of read or write. `narrow` gives the place of a piece that has no gaps on the host.

    It takes the memory's state, the whole's place, and the piece's origin and lengths, with x in bytes.
    """

    def __init__(self, function: Any, command_type: int, narrow: Callable[..., Place]) -> None:
        super().__init__(function, command_type)
        self.narrow = narrow


def pieces(lengths: Triple, most: int) -> Iterator[tuple[Triple, Triple]]:
    """The origins and lengths of boxes of at most `most` bytes that make up a box."""
    width, height, depth = lengths
    columns = width if width <= most else most - most % _GRAIN
    rows = min(most // columns, height)
    layers = most // (columns * rows) if rows == height else 1
    for z, y, x in product(range(0, depth, layers), range(0, height, rows), range(0, width, columns)):
        yield (x, y, z), (min(columns, width - x), min(rows, height - y), min(layers, depth - z))


def _copy(chunk: Pointer, start: Pointer, rows: Rectangle, lengths: Triple, *, to_chunk: bool) -> None:
    """Copy a piece between a chunk, where it has no gaps, and the caller's memory."""
    width, height, depth = lengths
    span = (depth - 1) * rows.slice_pitch + (height - 1) * rows.row_pitch + width
    if span == width * height * depth:
        lib.memcpy(*((chunk, start) if to_chunk else (start, chunk)), span)
        return
    import numpy as np

    packed = np.ndarray(lengths[::-1], "u1", ffi.buffer(chunk, width * height * depth))
    spread = np.ndarray(
        lengths[::-1], "u1", ffi.buffer(start, span), 0, (rows.slice_pitch, rows.row_pitch, 1)
    )
    np.copyto(*((packed, spread) if to_chunk else (spread, packed)))


def _share(transfers: int) -> int:
    """The threads for each of so many transfers. Pieces of one that run at once contend in the driver."""
    return -(-COPIERS // transfers)


def _share_anew() -> None:
    for each in _under_way if len(_under_way) <= COPIERS else ():  # Beyond that, each keeps one thread.
        each.fit_lanes()


class Staged(HostPart):
    """A read or a write that the mover's threads do piece by piece, so that transfers share them evenly.

    Each thread holds one chunk at a time, which bounds the page-locked memory.
    """

    takes_its_turn = replaces_command = True

    def __init__(
        self, queue: QueueState, kind: Transfer, use: Use, place: Place, rows: Rectangle, pointer: Pointer,
        memory: object,
    ) -> None:  # fmt: skip
        super().__init__(memory)
        self._queue, self._kind, self._use, self._place, self.rows = queue, kind, use, place, rows
        self._address = ffi.cast("char *", pointer) + rows.start  # `memory` keeps it valid.
        self._refusal: OpenCLError | None = None

    def start(self, finish: Callable[[OpenCLError | None], None]) -> None:
        size, queue = self.rows.size, self._queue
        queue.context.check_unmapped([self._use], self._kind.routine)
        self._side_queue, self._finish = queue.side_queue(), finish
        # A lone transfer gains from a few threads at any size, and from all only once each has a chunk.
        self._widest = min(COPIERS, max(min(-(-3 * size // CHUNK_SIZE), 4), 4 * size // (3 * CHUNK_SIZE)))
        # Each piece costs more in a busy driver, so beside other transfers there are as few as can be.
        lanes = 1 if _under_way else self._widest
        count = lanes * -(-size // (lanes * CHUNK_SIZE))  # as many for each thread
        self._pieces = deque(pieces(self.rows.lengths, min(size // count + 2 * _GRAIN, CHUNK_SIZE)))
        self._lanes: set[int] = set()
        _under_way.add(self)
        self.fit_lanes()
        _share_anew()

    def fit_lanes(self) -> None:
        """Run as many lanes as its share of the threads allows. Any others end after their piece."""
        self._width = min(self._widest, _share(len(_under_way)))
        for lane in set(range(min(self._width, len(self._pieces)))) - self._lanes:
            self._lanes.add(lane)
            workers.mover.submit(self._run_lane, lane)

    def _run_lane(self, lane: int) -> None:
        try:
            self._queue.await_host_work()
            while lane < self._width:
                self._move(*self._pieces.popleft())
                if self._pieces and workers.mover.has_backlog:
                    workers.mover.submit(self._run_lane, lane)
                    return
        except IndexError:
            pass  # No piece is left.
        except Exception as failure:
            self._refusal = as_refusal(failure)
            self._pieces.clear()
        scheduler.post(self._end_lane, lane)

    def _end_lane(self, lane: int) -> None:
        self._lanes.remove(lane)
        self.fit_lanes()
        if not self._lanes:
            _under_way.remove(self)
            self._finish(self._refusal)
            del self._finish  # It holds the command, and so this.
            _share_anew()

    def _move(self, origin: Triple, lengths: Triple) -> None:
        (memory, _, writes), rows, context = self._use, self.rows, self._queue.context
        start = self._address + origin[0] + origin[1] * rows.row_pitch + origin[2] * rows.slice_pitch
        place = self._kind.narrow(memory, self._place, origin, lengths)
        spare = context.attachments.setdefault((Staged, int(self._queue.device.handle)), [])
        chunk, own_queue = self._take_chunk(spare)
        if writes:
            _copy(chunk, start, rows, lengths, to_chunk=True)
        # Blocking calls would take turns, and leave the bus idle between them.
        queue = own_queue or self._side_queue
        raw = decoded(self._kind.function(queue, memory.handle, False, *place, chunk, 0, NULL, True))
        if code := raw if raw < 0 else lib.clWaitForEvents(1, [own_event(raw)]):
            raise self._kind.refusal(context, code, place, [self._use])
        if not writes:
            _copy(chunk, start, rows, lengths, to_chunk=False)
        spare.append((chunk, own_queue))

    def _take_chunk(self, spare: list[tuple[Pointer, int]]) -> tuple[Pointer, int]:
        """A chunk, and its own queue if it needs one."""
        with suppress(IndexError):
            return spare.pop()
        queue = self._queue
        own_queue = queue.context.private_queue(queue.device) if queue.quirks.spins_after_shared_waits else 0
        try:
            return page_locked(queue, CHUNK_SIZE, for_caller=False), own_queue
        except OpenCLError:  # Page-locked memory is scarce.
            return ffi.new("char[]", CHUNK_SIZE), own_queue
