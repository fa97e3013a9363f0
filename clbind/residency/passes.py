"""One pass over segmented arrays."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from .._lowlevel import Job, staging, state_of
from ..arrays.array import Array
from .backing import Borrowed
from .device_tier import DeviceTier, Slot
from .loans import Draft, Loan, Reading
from .segmented import SegmentedArray

if TYPE_CHECKING:
    from .store import Residency

_LARGEST_SEGMENT = 128 << 20  # so that even a short pass overlaps
_SEGMENTS_PER_BUDGET = 16
_EFFICIENT_SEGMENT, _STAGED_SEGMENT = 4 << 20, 128 << 20  # below these, the cost of each step shows


@dataclass(frozen=True, eq=False)
class Segment:
    """The rows from `start` up to `stop`, on the device until the loop's next step.

    `array` also has `halo_before` rows before them and `halo_after` rows after them.
    """

    array: Array
    start: int
    stop: int
    halo_before: int
    halo_after: int


@dataclass(frozen=True, eq=False)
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
        staged = state_of(store._device.transfers).stages and budget // 4 >= staging.SMALLEST_TRANSFER
        if budget >= _EFFICIENT_SEGMENT:
            size = max(size, min(_STAGED_SEGMENT if staged else _EFFICIENT_SEGMENT, budget // 4))
        rows = max(min(size // widest, length), 1)
        while rows > 1 and (2 * need(rows, True) > budget or not allowed(rows)):
            rows //= 2
        self._rows, self._keeps = rows, 2 * need(rows, True) <= budget

    def __len__(self) -> int:
        return -(-self._length // self._rows)

    def __iter__(self) -> Iterator[tuple[Segment, ...]]:
        # A generator, so that a Ctrl-C between two steps lands inside the `try`.
        loop = _Loop(self)
        try:
            while step := loop.report(self._store._call(loop.run.advance)):
                yield step
        except BaseException:
            loop.close()
            raise

    def __aiter__(self) -> _AsyncLoop:
        return _AsyncLoop(self)

    def __repr__(self) -> str:
        return f"<clbind.Segments, {len(self)} steps of {self._rows} rows>"


class _Loop:
    """The caller's end of a pass."""

    def __init__(self, plan: Segments) -> None:
        self.plan, self.run, self._reported = plan, Pass(plan, weakref.ref(self)), 0

    def report(self, step: tuple[Segment, ...] | None) -> tuple[Segment, ...] | None:
        """Tell of the rows before a step, and return it."""
        done = step[0].start if step else self.plan._length
        rows, self._reported = done - self._reported, done
        if rows and self.plan._progress:
            self.plan._progress(rows)
        return step

    def start_closing(self) -> Job[None]:
        return self.plan._store._worker.submit(self.run.close, self.plan._store._device)

    def close(self) -> None:
        closing = self.start_closing()
        if not self.plan._store._worker.thread.is_current():  # The collector may end a loop on any thread.
            closing.result()


class _AsyncLoop(_Loop):
    """An iterator that tidies up as soon as it is dropped, which an asynchronous generator would not."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> tuple[Segment, ...]:
        from anyio import CancelScope

        try:
            step = self.report(await self.plan._store._submit(self.run.advance).result_async())
        except GeneratorExit:
            raise
        except BaseException:
            with CancelScope(shield=True):
                await self.start_closing().result_async()
            raise
        if step is None:
            raise StopAsyncIteration
        return step

    def __del__(self) -> None:
        if not self.run.ended:
            self.close()


class Pass:
    """One loop's segments. Only the store's thread changes it."""

    def __init__(self, plan: Segments, loop: weakref.ref[_Loop]) -> None:
        self.plan, self.store, self._loop = plan, plan._store, loop
        self.start = self.stop = 0
        self.slots: list[Slot] = []  # in use by this step
        self.lent: list[Loan] = []
        self.retired: list[Slot] = []  # scratch that the last step's kernel may still use
        self.ended = False

    def is_abandoned(self) -> bool:
        """Whether a Ctrl-C kept its loop from closing it."""
        return self._loop() is None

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
        array = role.array
        first, last = max(self.start - role.halo, 0), min(self.stop + role.halo, len(array))
        if role.overwrites:  # What the rows held stays until a command writes them.
            slot = self._scratch(tier, array, 0)
            tier.zero(slot)
        elif not role.halo:
            slot = self._resident(tier, array)
            slot.dirty = slot.dirty or role.writes
        else:
            if self.plan._keeps:
                self._resident(tier, array)
            slot = self._scratch(tier, array, role.halo)
            tier.load(slot, array._contents, array._span(first, last))
        kind = Draft if role.overwrites else Loan if role.writes else Reading
        self.lent.append(loan := kind(array, slot, first, last))
        return Segment(loan.array, self.start, self.stop, self.start - first, last - self.stop)

    def show(self, tier: DeviceTier, array: SegmentedArray, span: range) -> None:
        """Let the host find what the current step has written to a span so far."""
        for loan in self.lent:
            if loan.source is array and loan.span.start < span.stop and span.start < loan.span.stop:
                loan.show(tier)

    def _end_step(self, tier: DeviceTier) -> None:
        queue, lent, slots = tier.queue, self.lent, self.slots
        self.lent, self.slots = [], []
        for slot in slots:
            slot.in_use = False
        for loan in lent:
            loan.end()
        done = queue.marker() if slots else None
        queue.flush()
        for slot in slots:
            slot.idle_after = done
        # The last step's scratch is spare now, unless it had to be taken over already.
        tier.spare += [
            s for s in self.retired if s in tier.slots and not (s.owner or s in slots or s in tier.spare)
        ]
        self.retired = slots
        for loan in lent:
            loan.commit(tier)

    def advance(self, tier: DeviceTier) -> tuple[Segment, ...] | None:
        """End the current step, and begin the next if there is one."""
        if self.ended:
            return None
        if self.store._pass not in (None, self):
            raise RuntimeError("a store runs one loop over segments at a time")
        self.store._pass = self
        self._end_step(tier)
        self.start, self.stop = self.stop, min(self.stop + self.plan._rows, self.plan._length)
        if self.start < self.stop:
            return tuple(self._segment(tier, role) for role in self.plan._roles)
        self.close(tier)
        return None

    def close(self, tier: DeviceTier) -> None:
        """End the pass, and bring every caller's array up to date."""
        self.ended = True
        if self.store._pass is not self:
            return
        self.store._pass = None
        try:
            self._end_step(tier)
            self._end_step(tier)  # Scratch becomes spare one step after its use.
        finally:
            for role in self.plan._roles:
                backing = role.array._contents.backing
                # Even a read-only array may change, through its base or its file, so no copy can be trusted.
                if isinstance(backing, Borrowed) and not backing.frozen:
                    tier.clear(role.array._contents, range(role.array.nbytes))
