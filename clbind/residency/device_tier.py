"""The segments that are on the device."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .._api import Buffer, Event, Queue
from .._lowlevel import reaper, state_of, wait_status
from ..arrays.dtypes import HostArray
from .backing import Borrowed, Paged
from .stats import Stats


@dataclass(eq=False)
class Contents:
    """One array's bytes: its backing, and the slots that hold parts of it, disjoint and in order."""

    backing: Borrowed | Paged
    slots: list[Slot] = field(default_factory=list)

    def parts(self, span: range) -> Iterator[tuple[range, Slot | None]]:
        """The parts of a span, each with the slot that holds it, if one does."""
        position, index = span.start, bisect_left(self.slots, span.start + 1, key=lambda slot: slot.span.stop)
        end = bisect_left(self.slots, span.stop, key=lambda slot: slot.span.start)
        for slot in self.slots[index:end]:
            if position < slot.span.start:
                yield range(position, slot.span.start), None
            start, position = max(position, slot.span.start), min(span.stop, slot.span.stop)
            yield range(start, position), slot
        if position < span.stop:
            yield range(position, span.stop), None


@dataclass(eq=False)
class Slot:
    """A buffer on the device. With no owner it is scratch memory."""

    buffer: Buffer
    owner: Contents | None = None
    span: range = range(0)
    dirty: bool = False
    in_use: bool = False  # by the loop's current step
    idle_after: Event | None = None  # the end of the commands that last used it


class DeviceTier:
    """The slots, least recently used first.

    Transfers block, on a queue of their own. So they overlap the kernel that the caller enqueued last.
    """

    def __init__(self, queue: Queue, transfers: Queue, stats: Stats) -> None:
        self.queue, self.transfers, self.stats = queue, transfers, stats
        self.slots: OrderedDict[Slot, None] = OrderedDict()
        self.spare: list[Slot] = []  # scratch slots that no recent kernel uses

    def _settle(self, slot: Slot) -> None:
        if slot.in_use:
            self.queue.finish()
        done, slot.idle_after = slot.idle_after, None
        if done and wait_status(state_of(done)):
            self.queue.finish()  # If a user event failed the marker, commands ahead of it may still run.

    def write_back(self, slot: Slot) -> None:
        """Bring the backing up to date with a slot."""
        if slot.dirty and slot.owner:
            self._settle(slot)
            for part, memory in slot.owner.backing.pieces(slot.span, writing=True):
                self._download(slot, part, memory)
            slot.dirty = slot.in_use

    def _download(self, slot: Slot, part: range, memory: HostArray | None) -> None:
        offset = part.start - slot.span.start
        self.transfers.read_buffer(slot.buffer, True, offset, len(part), memory, event=False)
        self.stats.downloaded += len(part)

    def disown(self, slot: Slot) -> None:
        """Forget what a slot holds."""
        if slot.owner:
            slots = slot.owner.slots
            del slots[bisect_left(slots, slot.span.start, key=lambda each: each.span.start)]
        slot.owner, slot.dirty = None, False

    def discard(self, slot: Slot) -> None:
        """Make a slot spare."""
        self.disown(slot)
        self.spare.append(slot)

    def own(self, slot: Slot, owner: Contents, span: range) -> None:
        """Make a slot the holder of a span, which no other may hold."""
        slot.owner, slot.span = owner, span
        insort(owner.slots, slot, key=lambda each: each.span.start)

    def clear(self, owner: Contents, span: range, *, replaced: bool = False) -> None:
        """Take a span off the device. If it is about to be `replaced`, slots inside it are not saved."""
        for part, slot in list(owner.parts(span)):
            if slot:
                if slot.in_use:
                    raise RuntimeError("these rows belong to the current segment; change them through it")
                if not (replaced and part == slot.span):
                    self.write_back(slot)
                self.discard(slot)

    def take(self, size: int) -> Slot:
        """A scratch slot that is in use, for which others may have to leave the device."""
        slot = next((each for each in self.spare if each.buffer.size == size), None)
        while slot is None and not self.stats.compute._fits(size):
            victim = self.spare[0] if self.spare else next(each for each in self.slots if not each.in_use)
            if victim not in self.spare:
                self.write_back(victim)
                self.discard(victim)
            if victim.buffer.size == size:
                slot = victim
            else:
                self.release(victim)
                reaper.drain()  # so that the memory is free before more is taken
        if slot:
            self._settle(slot)
            self.spare.remove(slot)
        else:
            slot = Slot(self.queue.context.buffer(0, size))
            self.stats.compute._add(size)
        return self.use(slot)

    def use(self, slot: Slot) -> Slot:
        """Mark a slot as in use and as the most recent."""
        self.slots[slot], slot.in_use = None, True
        self.slots.move_to_end(slot)
        return slot

    def release(self, slot: Slot) -> None:
        """Free a spare slot's memory."""
        self._settle(slot)
        self.spare.remove(slot)
        del self.slots[slot]
        self.stats.compute._add(-slot.buffer.size)
        slot.buffer.release()

    def load(self, slot: Slot, owner: Contents, span: range) -> None:
        """Fill a slot with a span, from other slots where they hold it and else from the backing."""
        held = []
        for part, source in list(owner.parts(span)):
            if source:
                held.append((part, source))
                continue
            for piece, memory in owner.backing.pieces(part):
                offset = piece.start - span.start
                if memory is None:
                    self.transfers.fill_buffer(slot.buffer, b"\0", offset, len(piece), event=False)
                else:
                    self.transfers.write_buffer(slot.buffer, True, offset, memory, event=False)
                    self.stats.uploaded += len(piece)
        self.transfers.finish()
        for part, source in held:  # on the kernels' queue, behind those that write the source
            offsets = part.start - source.span.start, part.start - span.start
            source.idle_after = self.queue.copy_buffer(
                source.buffer, slot.buffer, *offsets, len(part), source.idle_after
            )
            slot.idle_after = source.idle_after
            self.queue.barrier(event=False)

    def zero(self, slot: Slot) -> None:
        """Wipe what a slot held before."""
        self.transfers.fill_buffer(slot.buffer, b"\0", 0, slot.buffer.size, event=False)
        self.transfers.finish()

    def patch(self, slot: Slot, owner: Contents, span: range, written: HostArray, step: int) -> None:
        """Give a scratch slot the owner's bytes wherever `written` is false, `step` bytes at a time."""
        self._settle(slot)
        for offset in range(0, len(span), step):
            if (kept := written[offset : offset + step]).all():
                continue
            old, new = np.empty((2, len(kept)), np.uint8)
            self.read(owner, span[offset : offset + step], old)
            if kept.any():
                self.transfers.read_buffer(slot.buffer, True, offset, len(new), new, event=False)
                self.stats.downloaded += len(new)
                np.copyto(old, new, where=kept)
            self.transfers.write_buffer(slot.buffer, True, offset, old, event=False)
            self.stats.uploaded += len(old)

    def read(self, owner: Contents, span: range, into: HostArray) -> None:
        """Copy a span to host bytes, moving nothing between tiers."""
        for part, slot in list(owner.parts(span)):
            if slot and slot.dirty:
                self._settle(slot)
                self._download(slot, part, into[part.start - span.start : part.stop - span.start])
                continue
            for piece, memory in owner.backing.pieces(part, keep=False):
                into[piece.start - span.start : piece.stop - span.start] = 0 if memory is None else memory
