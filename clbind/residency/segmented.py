"""An array that is spread over the tiers."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from math import prod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..arrays.dtypes import DType, HostArray
from ..arrays.layouts import Shape
from .backing import Borrowed
from .device_tier import Contents, DeviceTier

if TYPE_CHECKING:
    from .store import Residency


class SegmentedArray:
    """An array of any size in a `Residency`. Index it to read and write rows from the host."""

    def __init__(self, store: Residency, shape: Shape, dtype: DType, contents: Contents) -> None:
        self.shape, self.dtype = shape, dtype
        self._store, self._contents = store, contents
        self._row_size = prod(shape[1:]) * dtype.itemsize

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

    def _check_writable(self) -> None:
        if isinstance(backing := self._contents.backing, Borrowed) and not backing.bytes.flags.writeable:
            raise ValueError(f"{self!r} is backed by a read-only array")

    def _read(self, start: int, stop: int) -> HostArray:
        rows = np.empty((stop - start, *self.shape[1:]), self.dtype)
        into = rows.reshape(-1).view(np.uint8)
        self._store._call(DeviceTier.read, self._contents, self._span(start, stop), into)
        return rows

    def _write(self, tier: DeviceTier, start: int, rows: HostArray) -> None:
        span, data = self._span(start, start + len(rows)), rows.reshape(-1).view(np.uint8)
        self._check_writable()
        for _, slot in list(self._contents.parts(span)):
            if slot:  # Saved first, so that nothing is lost if there is no room for the new bytes.
                tier.clear(self._contents, slot.span)
        for part, memory in self._contents.backing.pieces(span, writing=True):
            assert memory is not None
            memory[:] = data[part.start - span.start : part.stop - span.start]

    def _select(self, index: Any) -> tuple[range, tuple[Any, ...], bool]:
        """The rows that an index picks, the index within each, and whether the first axis is dropped."""
        first, *rest = index if isinstance(index, tuple) and index else (index if index != () else ...,)
        if not all(
            part is None or part is ... or isinstance(part, slice | int | np.integer) for part in rest
        ):
            raise IndexError(f"a segmented array takes integers, slices and an ellipsis, not {index!r}")
        if first is ...:
            indexes_first_axis = len([part for part in rest if part is not None]) == len(self.shape)
            return self._select(tuple(rest) if indexes_first_axis else (slice(None), ..., *rest))
        if isinstance(first, slice):
            return range(len(self))[first], tuple(rest), False
        if not -len(self) <= (row := operator.index(first)) < len(self):
            raise IndexError(f"index {row} is out of bounds for {len(self)} rows")
        return range(row % len(self), row % len(self) + 1), tuple(rest), True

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
        rows, rest, single = self._select(index)
        result = np.empty(self._picked_shape(rows, rest), self.dtype)
        for block, start, stop in self._blocks(rows):
            result[block] = self._read(start, stop)[:: rows.step, *rest]
        return result[0] if single else result

    def __setitem__(self, index: Any, values: Any) -> None:
        rows, rest, _ = self._select(index)
        given = values if isinstance(values, np.ndarray) else np.asarray(values, self.dtype)
        given = np.broadcast_to(given, self._picked_shape(rows, rest))
        complete = abs(rows.step) == 1 and rest in ((), (...,))
        for block, start, stop in self._blocks(rows):
            data = (
                np.empty((stop - start, *self.shape[1:]), self.dtype) if complete else self._read(start, stop)
            )
            data[:: rows.step, *rest] = given[block]
            self._store._call(self._write, start, data)
