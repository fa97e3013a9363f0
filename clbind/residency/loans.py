"""The arrays that a loop's step is lent, and what becomes of the writes to them."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

import numpy as np

from .._lowlevel import state_of, wrap
from ..arrays.array import array_in, end_loan, with_buffer
from ..arrays.layouts import Layout
from ..arrays.watcher import Watcher
from .device_tier import DeviceTier, Slot

if TYPE_CHECKING:
    from .segmented import SegmentedArray


class Loan(Watcher):
    """A `write` segment: rows in a slot, as an `Array` that it watches until the step ends.

    The methods that take the tier, and `end`, run on the store's thread.
    """

    def __init__(self, source: SegmentedArray, slot: Slot, start: int, stop: int) -> None:
        self.source, self.slot, self.span = source, slot, source._span(start, stop)
        # A wrapper of its own is released after the step, so an array that is kept cannot show later rows.
        buffer, shape = wrap(state_of(slot.buffer)), (stop - start, *source.shape[1:])
        self.array = array_in(source._store.queue, buffer, shape, source.dtype, self)
        self._ended = False

    def _follow_other_queues(self) -> None:
        with_buffer(self.array, self.array.queue, id)

    def show(self, tier: DeviceTier) -> None:
        """Let a read from the host find the writes so far."""
        self._follow_other_queues()
        self.commit(tier)

    def commit(self, tier: DeviceTier) -> None:
        """Make the writes part of the source. Those to the source's own slot already are."""

    def end(self) -> None:
        """Refuse further commands, and make the store's queue follow the earlier ones."""
        self._ended = True
        end_loan(self.array)


class Reading(Loan):
    """A `read` segment, whose slot stops standing for the source before it is assigned to."""

    def before_assignment(self) -> None:
        if self.slot.owner:
            self.source._store._call(self._detach)

    def _detach(self, tier: DeviceTier) -> None:
        if not self._ended:
            tier.write_back(self.slot)
            tier.disown(self.slot)


class Draft(Loan):
    """An `overwrite` segment: scratch memory that replaces just those bytes which commands were to write."""

    def __init__(self, source: SegmentedArray, slot: Slot, start: int, stop: int) -> None:
        self._written: set[Layout] = set()
        super().__init__(source, slot, start, stop)

    def note_write(self, layout: Layout) -> None:
        if 0 not in layout.shape:
            self._written.add(layout)

    def before_export(self) -> None:
        if not self.slot.owner:
            self.source._store._call(self._export)

    def _export(self, tier: DeviceTier) -> None:
        """Become a `write` segment, since there is no telling what commands on the buffer will write."""
        if not self._ended:
            self._follow_other_queues()
            self._complete(tier)

    def commit(self, tier: DeviceTier) -> None:
        if self._written:
            self._complete(tier)

    def _complete(self, tier: DeviceTier) -> None:
        """Fill in the old bytes where nothing was written, and let the slot hold the span."""
        contents, size, written = self.source._contents, len(self.span), self._written.copy()
        if self.slot.owner or not size:
            return
        if not written:
            tier.load(self.slot, contents, self.span)
        elif not any(prod(each.shape) * each.itemsize == size for each in written):
            mask = np.zeros(size, bool)
            for offset, shape, strides, itemsize in written:
                np.ndarray((*shape, itemsize), bool, mask.data, offset, (*strides, 1)).fill(True)
            if not mask.all():
                tier.patch(self.slot, contents, self.span, mask, self.source._store._host.page_size)
        tier.clear(contents, self.span, replaced=True)
        tier.own(self.slot, contents, self.span)
        self.slot.dirty = True
