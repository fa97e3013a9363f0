"""An array that is spread over the tiers."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..arrays.dtypes import DType, HostArray
from ..arrays.host import converted
from ..arrays.layouts import Shape
from .backing import Borrowed
from .device_tier import Contents, DeviceTier
from .overlap import may_overlap

if TYPE_CHECKING:
    from .store import Residency


class SegmentedArray:
    """An array of any size in a `Residency`. Index it to read and write rows from the host."""

    def __init__(self, store: Residency, shape: Shape, dtype: DType, contents: Contents) -> None:
        self.shape, self.dtype = shape, dtype
        self._store, self._contents = store, contents
        self._row_size = prod(shape[1:]) * dtype.itemsize

    def _refuse_comparison(self, other: object) -> NoReturn:  # Python's own would compare identities.
        raise TypeError(
            f"{self!r} cannot be compared; compare its elements on the host, as in array.get() == other, "
            "or test identity with `is`"
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison
    __hash__ = object.__hash__

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its elements."""
        return len(self) * self._row_size

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<clbind.SegmentedArray {self.shape} of {self.dtype}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a SegmentedArray lives in this process and cannot be pickled; send slices of it")

    def _span(self, start: int, stop: int) -> range:
        return range(start * self._row_size, stop * self._row_size)

    @property
    def _borrowed(self) -> HostArray | None:
        """The bytes of the caller's array, if one backs it."""
        return backing.bytes if isinstance(backing := self._contents.backing, Borrowed) else None

    def _check_writable(self) -> None:
        if isinstance(backing := self._contents.backing, Borrowed):
            if backing.frozen:
                raise ValueError(f"{self!r} is read-only, since it was made with frozen=True")
            if not backing.bytes.flags.writeable:
                raise ValueError(f"{self!r} is backed by a read-only array")

    def _show_current_step(self, tier: DeviceTier, span: range) -> None:
        if self._store._pass:
            self._store._pass.show(tier, self, span)

    def _read_into(self, tier: DeviceTier, span: range, into: HostArray) -> None:
        self._show_current_step(tier, span)
        tier.read(self._contents, span, into)

    def _read(self, start: int, stop: int) -> HostArray:
        rows = np.empty((stop - start, *self.shape[1:]), self.dtype)
        into = rows.reshape(-1).view(np.uint8)
        self._store._call(self._read_into, self._span(start, stop), into)
        return rows

    def _write(self, tier: DeviceTier, start: int, rows: HostArray) -> None:
        span, data = self._span(start, start + len(rows)), rows.reshape(-1).view(np.uint8)
        self._check_writable()
        self._show_current_step(tier, span)
        for _, slot in list(self._contents.parts(span)):
            if slot:  # Saved first, so that nothing is lost if there is no room for the new bytes.
                tier.clear(self._contents, slot.span)
        for part, memory in self._contents.backing.pieces(span, writing=True):
            assert memory is not None
            memory[:] = data[part.start - span.start : part.stop - span.start]

    def _select(self, index: Any) -> tuple[range, tuple[Any, ...], tuple[Any, ...]]:
        """The rows that an index picks, the index within each, and the one that drops or adds first axes."""
        first, *rest = (index or (...,)) if isinstance(index, tuple) else (index,)
        if any(isinstance(part, bool) for part in (first, *rest)) or not all(
            part is None or part is ... or isinstance(part, slice | int | np.integer) for part in rest
        ):
            raise IndexError(f"a segmented array takes integers, slices and an ellipsis, not {index!r}")
        if first is None:
            rows, within, leading = self._select(tuple(rest))
            return rows, within, (None, *leading)
        if first is ...:
            indexes_first_axis = len([part for part in rest if part is not None]) == len(self.shape)
            return self._select(tuple(rest) if indexes_first_axis else (slice(None), ..., *rest))
        if isinstance(first, slice):
            return range(len(self))[first], tuple(rest), ()
        if not -len(self) <= (row := operator.index(first)) < len(self):
            raise IndexError(f"index {row} is out of bounds for {len(self)} rows")
        return range(row % len(self), row % len(self) + 1), tuple(rest), (0,)

    def _blocks(self, rows: range) -> Iterator[tuple[slice, int, int]]:
        """Runs of the picked rows that are small enough to hold, each with the rows that it spans."""
        count = max(self._store._host.page_size // max(self._row_size * abs(rows.step), 1), 1)
        for at in range(0, len(rows), count):
            block = rows[at : at + count]
            yield slice(at, at + count), min(block[0], block[-1]), max(block[0], block[-1]) + 1

    def _picked_shape(self, rows: range, rest: tuple[Any, ...]) -> Shape:
        return (len(rows), *np.empty((0, *self.shape[1:]), bool)[:, *rest].shape[1:])

    def get(self) -> HostArray:
        """All of it as a new NumPy array, which is outside the budgets."""
        return self._read(0, len(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a segmented array cannot become a NumPy array without a copy")
        return np.asarray(self.get(), dtype)

    def __getitem__(self, index: Any) -> Any:
        rows, rest, leading = self._select(index)
        result = np.empty(self._picked_shape(rows, rest), self.dtype)
        for block, start, stop in self._blocks(rows):
            result[block] = self._read(start, stop)[:: rows.step, *rest]
        return result[leading] if leading else result

    def _may_overlap(self, values: HostArray | SegmentedArray) -> bool:
        ours, theirs = self._borrowed, values._borrowed if isinstance(values, SegmentedArray) else values
        return values is self or (ours is not None and theirs is not None and may_overlap(ours, theirs))

    def _source(self, values: Any, shape: Shape) -> HostArray | SegmentedArray:
        """Values in a shape, which stay as they are while this array is written block by block."""
        if isinstance(values, np.ndarray | SegmentedArray) and values.shape == shape:
            if not self._may_overlap(values):
                return np.asarray(values) if isinstance(values, np.ndarray) else values
            if values.nbytes > self._store._stats.host.budget:  # A copy may not fit in memory.
                with suppress(OSError, ValueError):  # If it is beyond the budgets, NumPy's way remains.
                    staged = self._store.array(shape, values.dtype)
                    staged[:] = values
                    return staged
        given = np.asarray(values) if isinstance(values, np.ndarray) else converted(values, self.dtype)
        if self._may_overlap(given):
            given = given.copy()
        while given.ndim > len(shape) and len(given) == 1:
            given = given[0, ...]
        return np.broadcast_to(given, shape)

    def __setitem__(self, index: Any, values: Any) -> None:
        rows, rest, _ = self._select(index)
        self._store._check_open()
        given = self._source(values, self._picked_shape(rows, rest))
        complete = abs(rows.step) == 1 and rest in ((), (...,))
        for block, start, stop in self._blocks(rows):
            data = (
                np.empty((stop - start, *self.shape[1:]), self.dtype) if complete else self._read(start, stop)
            )
            data[:: rows.step, *rest] = given[block]
            self._store._call(self._write, start, data)
