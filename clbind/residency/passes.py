"""One pass over segmented arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ..arrays.array import Array
from ..arrays.layouts import packed
from ..arrays.pool import Storage
from ..objects import staging
from ..objects.memory import BufferObj
from .backing import Borrowed
from .device_tier import DeviceTier, Slot
from .segmented import SegmentedArray

if TYPE_CHECKING:
    from .store import Residency

_LARGEST_SEGMENT = 128 << 20  # so that even a short pass overlaps
_SEGMENTS_PER_BUDGET = 16
_EFFICIENT_SEGMENT, _STAGED_SEGMENT = 4 << 20, 128 << 20  # below these, the cost of each step shows


@dataclass(frozen=True)
class Segment:
    """The rows from `start` up to `stop`, on the device until the loop's next step.

    `array` also has `halo_before` rows before them and `halo_after` rows after them.
    """

    array: Array
    start: int
    stop: int
    halo_before: int
    halo_after: int


@dataclass(frozen=True)
class Role:
    """What a pass does with an array."""

    array: SegmentedArray
    halo: int
    writes: bool
    overwrites: bool


class Segments:
    """The steps of a pass, for `for` or `async for`. Each is a tuple with a `Segment` of every array."""

    def __init__(self, store: Residency, roles: list[Role], progress: Callable[[int], object] | None) -> None:
        self._store, self._roles, self._progress = store, roles, progress
        self._length = length = len(roles[0].array)
        budget, largest = store._stats.compute.budget, store.queue.device.max_mem_alloc_size
        widest = max(max(role.array._row_size for role in roles), 1)

        def need(rows: int, keep: bool) -> int:  # A kept segment lies beside its copy with the halo.
            return sum(
                (min(rows + 2 * role.halo, length) + rows * (keep and role.halo > 0)) * role.array._row_size
                for role in roles
            )

        def allowed(rows: int) -> bool:
            return all(min(rows + 2 * role.halo, length) * role.array._row_size <= largest for role in roles)

        if need(1, False) > budget or not allowed(1):
            raise ValueError(
                f"one row of each array, with its halo, needs {need(1, False)} bytes, but "
                f"compute_resident_size is {budget} and the device's largest allocation is {largest}"
            )
        # The same cut for any number of arrays, where it fits, lets later passes find segments in place.
        size = min(budget // _SEGMENTS_PER_BUDGET, _LARGEST_SEGMENT)
        staged = store._device.transfers._lane.stages and budget // 4 >= staging.SMALLEST_TRANSFER
        if budget >= _EFFICIENT_SEGMENT:
            size = max(size, min(_STAGED_SEGMENT if staged else _EFFICIENT_SEGMENT, budget // 4))
        rows = max(min(size // widest, length), 1)
        while rows > 1 and (2 * need(rows, True) > budget or not allowed(rows)):
            rows //= 2
        self._rows, self._keeps = rows, 2 * need(rows, True) <= budget

    def __len__(self) -> int:
        return -(-self._length // self._rows)

    def __iter__(self) -> _Pass:
        return _Pass(self)

    def __aiter__(self) -> _Pass:
        return _Pass(self)

    def __repr__(self) -> str:
        return f"<clbind.Segments, {len(self)} steps of {self._rows} rows>"


class _Pass:
    """An iterator that tidies up as soon as it is dropped, which an asynchronous generator would not."""

    def __init__(self, plan: Segments) -> None:
        self.plan, self.store = plan, plan._store
        self.start = self.stop = 0
        self.slots: list[Slot] = []  # in use by this step
        self.lent: list[tuple[Role, Slot, Storage]] = []
        self.retired: list[Slot] = []  # scratch that the last step's kernel may still use
        self.open = False
        with self.store._opened():
            if self.store._looping:
                raise RuntimeError("a store runs one loop over segments at a time")
            self.open = self.store._looping = True

    def _resident(self, tier: DeviceTier, array: SegmentedArray) -> Slot:
        contents, span = array._contents, array._span(self.start, self.stop)
        for _, slot in contents.parts(span):
            if slot and slot.span == span:
                self.slots.append(tier.use(slot))
                return slot
        tier.clear(contents, span)
        slot = self._scratch(tier, array, 0)
        if span:
            tier.load(slot, contents, span)
            tier.own(slot, contents, span)
        return slot

    def _scratch(self, tier: DeviceTier, array: SegmentedArray, halo: int) -> Slot:
        self.slots.append(tier.take(min(self.plan._rows + 2 * halo, len(array)) * array._row_size or 1))
        return self.slots[-1]

    def _segment(self, tier: DeviceTier, role: Role) -> Segment:
        array, queue = role.array, self.store.queue
        first, last = max(self.start - role.halo, 0), min(self.stop + role.halo, len(array))
        if role.overwrites:  # What the rows held stays until the step is complete.
            slot = self._scratch(tier, array, 0)
        elif not role.halo:
            slot = self._resident(tier, array)
            slot.dirty = slot.dirty or role.writes
        else:
            if self.plan._keeps:
                self._resident(tier, array)
            slot = self._scratch(tier, array, role.halo)
            tier.load(slot, array._contents, array._span(first, last))
        # A wrapper of its own is released after the step, so an array that is kept cannot show later rows.
        lent = BufferObj._of(slot.buffer._handle, slot.buffer._scope, slot.buffer._size)
        storage = Storage(queue, len(array._span(first, last)), buffer=lent)
        self.lent.append((role, slot, storage))
        layout = packed((last - first, *array.shape[1:]), array.dtype.itemsize)
        return Segment(
            Array._of(queue, storage, layout, array.dtype),
            self.start,
            self.stop,
            self.start - first,
            last - self.stop,
        )

    def _end_step(self, tier: DeviceTier, *, complete: bool) -> None:
        queue, lent, slots = tier.queue, self.lent, self.slots
        self.lent, self.slots = [], []
        for slot in slots:
            slot.in_use = False
        for _, _, storage in lent:
            storage.on(queue)
            storage.buffer.release()
        done = queue.marker() if slots else None
        queue.flush()
        for slot in slots:
            slot.idle_after = done
        # The last step's scratch is spare now, unless it had to be taken over already.
        tier.spare += [
            s for s in self.retired if s in tier.slots and not (s.owner or s in slots or s in tier.spare)
        ]
        self.retired = slots
        for role, slot, _ in lent:
            if complete and role.overwrites and (span := role.array._span(self.start, self.stop)):
                tier.clear(role.array._contents, span, replaced=True)
                tier.own(slot, role.array._contents, span)
                slot.dirty = True

    def _advance(self) -> tuple[Segment, ...] | None:
        try:
            with self.store._opened() as tier:
                if self.open:
                    self._end_step(tier, complete=True)
                    self.start, self.stop = self.stop, min(self.stop + self.plan._rows, self.plan._length)
                if self.open and self.start < self.stop:
                    return tuple(self._segment(tier, role) for role in self.plan._roles)
        except BaseException:
            self.close()
            raise
        self.close()
        return None

    def _report(self, rows: int) -> None:
        try:
            if rows and self.plan._progress:
                self.plan._progress(rows)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """End the pass, and bring every caller's array up to date."""
        with self.store._lock:
            if not self.open or self.store._closed:
                return
            self.open = self.store._looping = False
            tier = self.store._device
            self._end_step(tier, complete=False)
            self._end_step(tier, complete=False)  # Scratch becomes spare one step after its use.
            for role in self.plan._roles:
                backing = role.array._contents.backing
                # The caller may change a writable array at any time, so no copy of it can be trusted later.
                if isinstance(backing, Borrowed) and backing.bytes.flags.writeable:
                    tier.clear(role.array._contents, range(role.array.nbytes))

    __del__ = close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Segment, ...]:
        rows, step = self.stop - self.start, self._advance()
        self._report(rows)
        if step is None:
            raise StopIteration
        return step

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> tuple[Segment, ...]:
        from anyio import to_thread

        rows, advance = self.stop - self.start, [self._advance]
        try:  # The worker must not keep this iterator, or `break` would not end the pass.
            step = await to_thread.run_sync(lambda: advance.pop()())
        except BaseException:
            self.close()
            raise
        self._report(rows)
        if step is None:
            raise StopAsyncIteration
        return step
