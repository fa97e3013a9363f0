"""Typed arrays on the device, and their views."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeVar, cast

import numpy as np
import numpy.typing as npt

from .._api import Buffer, Event, Queue, default_queue
from .._lowlevel import (
    ACCESS_BITS,
    BufferState,
    DeviceArray,
    QueueState,
    foreign,
    unsigned,
    unwrap,
    wrap,
)
from . import copying, launching, layouts, operators, transfers
from .changes import before_change, listeners, note_made
from .copying import Place
from .dtypes import DType, HostArray, storable
from .host import converted, delivered
from .layouts import Layout, Shape
from .operators import Operators, holds_arrays
from .storage import Storage
from .watcher import Watcher

_T = TypeVar("_T")
_LARGE_TRANSPOSE = 1 << 18
_PICKLE_FORMAT = 1
HOST_IN_DLPACK, _OPENCL_IN_DLPACK = (1, 0), (4, 0)
_HAS_VERSIONED_DLPACK = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
_PICKERS = Operators, np.ndarray, list, tuple, range, bool, np.bool_


def described(shape: Any, dtype: npt.DTypeLike) -> tuple[Shape, DType]:
    """A checked shape and dtype. As in NumPy, a dtype's own shape joins the array's."""
    kind = storable(np.dtype(dtype))
    return layouts.checked_shape(shape) + kind.shape, kind.base


class Array(DeviceArray, Operators):
    """An array on the device, whose contents start undefined. Indexing gives views, as in NumPy.

    `flags` is a set of `MEM_` access bits. Any array or view can be a kernel argument.
    """

    __slots__ = ("__weakref__", "_dtype", "_is_view", "_layout", "_queue", "_storage", "_whole")

    def __init__(self, queue: Queue, shape: Any, dtype: npt.DTypeLike, flags: int = 0) -> None:
        shape, self._dtype = described(shape, dtype)
        self._storage = Storage(queue, prod(shape) * self._dtype.itemsize, unsigned(flags, "flags"))
        self._layout = layouts.packed(shape, self._dtype.itemsize)
        self._queue, self._whole, self._is_view = queue, True, False
        if listeners:
            note_made(self)

    @staticmethod
    def _of(queue: Queue, storage: Storage, layout: Layout, dtype: DType) -> Array:
        array = Array.__new__(Array)
        array._queue, array._storage, array._layout, array._dtype = queue, storage, layout, dtype
        array._whole = (
            not layout.offset and prod(layout.shape) * layout.itemsize == storage.nbytes and layout.contiguous
        )
        array._is_view = True
        storage.views.add(weakref.ref(array, storage.views.discard))
        return array

    @staticmethod
    def from_buffer(
        queue: Queue, buffer: Buffer, shape: Any, dtype: npt.DTypeLike, offset: int = 0,
        strides: Sequence[int] | None = None,
    ) -> Array:  # fmt: skip
        """A view of a buffer's bytes, with no copy. `offset` and `strides` are bytes."""
        routine, (lengths, kind) = "Array.from_buffer", described(shape, dtype)
        state = unwrap(buffer, BufferState, "the buffer", routine)
        if unwrap(queue, QueueState, "the queue", routine).context is not state.context:
            raise foreign(buffer, "the buffer", routine)
        layout = layouts.packed(lengths, kind.itemsize, unsigned(offset, "the offset"))
        if strides is not None:
            layout = layouts.with_strides(layout, strides, np.dtype(dtype).ndim)
        span = range(layout.offset, layout.offset) if 0 in lengths else layout.span
        if span.start < 0 or span.stop > state.size:
            raise ValueError(f"the elements reach from byte {span.start} to {span.stop} of {buffer!r}")
        storage = Storage(queue, span.stop, state.flags & ACCESS_BITS | state.host_access, wrap(state))
        return Array._of(queue, storage, layout, kind)

    def _view(self, layout: Layout) -> Array:
        return Array._of(self._queue, self._storage, layout, self._dtype)

    def _computed(self) -> Array:
        return self

    def _part(self, imaginary: bool) -> Array:
        if self._dtype.kind != "c":
            return super()._part(True) if imaginary else self[...]
        return self[..., None].view(f"f{self._layout.itemsize // 2}")[..., int(imaginary)]

    @property
    def _place(self) -> Place:
        return Place(self._storage, self._layout)

    @property
    def queue(self) -> Queue:
        """The queue of its own commands. A launch on another queue is ordered with these."""
        return self._queue

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The type of an element."""
        return self._dtype

    @property
    def nbytes(self) -> int:
        """The bytes of its elements."""
        return self.size * self._layout.itemsize

    @property
    def flags(self) -> int:
        """The `MEM_` bits that made it."""
        return self._storage.flags

    @property
    def buffer(self) -> Buffer:
        """The root buffer, which may be a little larger. Ordering its use on other queues is up to you."""
        if watcher := self._storage.watcher:
            watcher.before_export()
        self._storage.pool = None
        return self._storage.buffer

    @property
    def offset(self) -> int:
        """The bytes from the start of `buffer` to the first element."""
        return self._layout.offset

    @property
    def strides(self) -> Shape:
        """The bytes from an element to the next along each axis."""
        return self._layout.strides

    def __repr__(self) -> str:
        view = f", a view at offset {self.offset} with strides {self.strides}" if self._is_view else ""
        return f"<clbind.Array {self.shape} of {self._dtype}{view}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_PICKLE_FORMAT, self.get())

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _OPENCL_IN_DLPACK

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if copy is False or dl_device not in (None, HOST_IN_DLPACK):
            raise BufferError("a device array is exported only to the host, by a copy")
        options = {"max_version": max_version} if max_version and _HAS_VERSIONED_DLPACK else {}
        return self.get().__dlpack__(**options)

    def __getitem__(self, index: Any) -> Array:
        if _picks_elements(index):
            return operators.indexing.get_items(self, index)  # type: ignore[no-any-return]
        return self._view(layouts.indexed(self._layout, index))

    def __setitem__(self, index: Any, values: Any) -> None:
        if _picks_elements(index):
            operators.indexing.set_items(self, index, values)
        else:
            self[index].set(values)

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in another order, by default reversed."""
        return self._view(layouts.transposed(self._layout, _unpacked(axes)))

    def reshape(self, *shape: Any) -> Array:
        """The elements in another shape. As in NumPy, a view where strides allow it, and else a copy."""
        wanted = layouts.inferred(_unpacked(shape), self.size)
        layout = layouts.reshaped(self._layout, wanted)
        return self._view(layout) if layout else self.copy().reshape(wanted)

    def view(self, dtype: npt.DTypeLike) -> Array:
        """The same bytes as another dtype. Another size changes the last axis, which must be contiguous."""
        if (kind := np.dtype(dtype)) != storable(kind) or kind.shape:
            raise ValueError(f"a view needs a dtype in native byte order and with no shape, not {kind}")
        return Array._of(self._queue, self._storage, layouts.retyped(self._layout, kind.itemsize), kind)

    def view_offset(self, offset: int, count: int | None = None) -> Array:
        """A flat view of `count` elements from `offset` on, by default up to the end."""
        start = unsigned(offset, "the offset")
        stop = max(self.size, start) if count is None else start + unsigned(count, "the count")
        if stop > self.size:
            raise IndexError(
                f"{stop - start} elements at offset {start} run past the {self.size} of {self!r}"
            )
        if (flat := layouts.reshaped(self._layout, (self.size,))) is None:
            raise ValueError(f"the elements of {self!r} are not evenly spaced, so no flat view has them")
        return self._view(flat)[start:stop]

    def get(self, out: HostArray | None = None) -> HostArray:
        """The elements as a new NumPy array, or in `out`, which has the same shape and dtype."""
        return delivered(transfers.download(self, True, out)[0], out)

    async def get_async(self, out: HostArray | None = None) -> HostArray:
        """Await what `get` blocks for. If this is cancelled, `out` may still be filled."""
        return await transfers.download_async(self, out)

    def _before_assignment(self) -> None:
        if watcher := self._storage.watcher:
            watcher.before_assignment()
        if listeners:
            before_change(self)

    def _assign(self, values: Array) -> Event | None:
        self._before_assignment()
        if _needs_generator(self, values):
            operators.evaluation.assign(self, values)
            return None
        source = Place(values._storage, layouts.broadcast(values._layout, self.shape))
        return copying.copy(self._queue, self._place, source)

    def _joined(self, values: Any) -> Array:
        """One array of values that lie on the device, in whole or in part."""
        if not isinstance(values, Operators):
            values = operators.xp.asarray(values, dtype=self._dtype, device=self._queue)
        return values._computed()  # type: ignore[no-any-return]

    def set(self, values: Any) -> None:
        """Assign host values or another `Array`, converted and broadcast as NumPy does."""
        if isinstance(values, int | float | complex | np.generic):
            transfers.check_access(self, writes=True)
            self.fill(values)
        elif holds_arrays(values):
            self._assign(self._joined(values))
        else:
            transfers.upload(self, values, True)

    async def set_async(self, values: Any) -> None:
        """Await `set`. Leave the values unchanged until then."""
        if not holds_arrays(values):
            return await transfers.upload_async(self, values)
        if _needs_generator(self, values := self._joined(values)):
            await operators.evaluation.prepare_assignment(self, values)
        if not (self._layout.contiguous and values._layout.contiguous and values.shape == self.shape):
            await copying.prepare(self._queue)
        await (self._assign(values) or cast(Event, self._queue.marker()))

    def fill(self, value: Any) -> None:
        """Give every element one value, which is a tuple for a vector or struct."""
        if isinstance(value, Operators) and not value.ndim:
            return self.set(value)
        if (element := converted(value, self._dtype)).ndim:
            raise ValueError(f"fill takes one value of {self._dtype}, not the shape {element.shape}")
        self._fill(element.tobytes())

    def _fill(self, element: bytes) -> None:
        self._before_assignment()
        queue, pattern = self._queue, element[:1] if len(set(element)) == 1 else element
        if not self.size:
            return
        if self._layout.contiguous and not (128 % len(pattern) or self.offset % len(pattern)):
            with self._storage.lock:
                queue.fill_buffer(self._storage.on(queue), pattern, self.offset, self.nbytes, event=False)
            self._place.note_write()
            return
        one = copying.scratch(queue, layouts.packed((), len(element)))
        transfers.write(queue, one.storage, False, 0, element)
        copying.copy(queue, self._place, Place(one.storage, layouts.broadcast(one.layout, self.shape)))

    def zero(self, count: int | None = None) -> None:
        """Clear the first `count` elements in C order, by default all."""
        if count is None or (count := unsigned(count, "the count")) == self.size:
            self._fill(bytes(self._layout.itemsize))
        elif count > self.size:
            raise IndexError(f"cannot clear {count} elements of {self!r}")
        elif count:
            rows, rest = divmod(count, self.size // len(self))
            self[:rows].zero()
            self[rows].zero(rest)

    def copy(self) -> Array:
        """A new contiguous array with these elements."""
        duplicate = Array(self._queue, self.shape, self._dtype, self.flags)
        duplicate._assign(self)
        return duplicate

    def _resizable(self, size: Any) -> Shape:
        if self._is_view:
            raise ValueError(f"a view cannot be resized: {self!r}")
        return layouts.checked_shape(size)

    def resize(self, size: Any) -> None:
        """Take another length or shape. Elements that fit are kept, and new ones are zero.

        Another number of elements means new memory, so it raises `ValueError` while a view is alive.
        """
        shape, old = self._resizable(size), self._storage
        if listeners:
            before_change(self)
        with old.lock:
            if old is not self._storage:  # Another thread has resized it meanwhile.
                return self.resize(shape)
            if prod(shape) == self.size:
                self._layout = layouts.packed(shape, self._dtype.itemsize)
                return
            if old.views:
                raise ValueError(
                    f"cannot resize {self!r} to {shape} while a view of it is alive, since the view would "
                    "stay on the old memory; delete the views first, or resize a copy()"
                )
            new = Array(self._queue, shape, self._dtype, self.flags)
            # By places, since a failure's traceback would keep a view of this array alive.
            kept = layouts.packed((min(self.nbytes, new.nbytes),), 1)
            copying.copy(self._queue, Place(new._storage, kept), Place(old, kept))
            new.view_offset(min(self.size, new.size)).zero()
            self._storage, self._layout = new._storage, new._layout

    def resize_ib(self, size: Any) -> None:
        """`resize`, but only if that makes it bigger."""
        if prod(self._resizable(size)) > self.size:
            self.resize(size)

    _check = launching.check
    _launch = launching.launch_with_arrays


def allocated(queue: Queue, layout: Layout, dtype: DType, nbytes: int) -> Array:
    """A new array of a layout with no gaps, with none of the constructor's checks."""
    array = Array.__new__(Array)
    array._queue, array._storage, array._layout, array._dtype = queue, Storage(queue, nbytes), layout, dtype
    array._whole, array._is_view = True, False
    return array


def _unpickled(version: int, elements: HostArray) -> Array:  # Pickles hold this name.
    if version != _PICKLE_FORMAT:
        raise ValueError(f"the pickled array has format {version}, and this clbind reads {_PICKLE_FORMAT}")
    initialize(array := Array(default_queue(), elements.shape, elements.dtype), elements)
    return array


def _needs_generator(target: Array, values: Array) -> bool:
    """Whether an assignment converts, or is large and transposes, which a plain copy does slowly."""
    if target._dtype != values._dtype:
        return True
    is_large = target._layout.itemsize in (1, 2, 4, 8) and prod(values._layout.shape) >= _LARGE_TRANSPOSE
    return is_large and layouts.densest(target._layout) != layouts.densest(values._layout)


def _picks_elements(index: Any) -> bool:
    """Whether an index has a mask or an array of positions, so that no view can serve."""
    for part in index if type(index) is tuple else (index,):
        if type(part) is not slice and isinstance(part, _PICKERS):
            return True
    return False


def initialize(array: Array, data: HostArray) -> None:
    """Give a new array its elements, with none of the checks of an assignment."""
    transfers.write(array._queue, array._storage, True, 0, data)


def array_in(queue: Queue, buffer: Buffer, shape: Shape, dtype: DType, watcher: Watcher) -> Array:
    """An array at the start of a buffer that stays its caller's."""
    storage = Storage(queue, prod(shape) * dtype.itemsize, buffer=buffer)
    storage.watcher = watcher
    return Array._of(queue, storage, layouts.packed(shape, dtype.itemsize), dtype)


def end_loan(array: Array) -> None:
    """Release the buffer of `array_in` and drop its watcher, once its queue follows all earlier uses."""
    array._storage.watcher = array._storage.parts = None
    with_buffer(array, array.queue, Buffer.release)


def with_buffer(array: Array, queue: Queue, action: Callable[[Buffer], _T]) -> _T:
    """Call `action`, which enqueues commands on the array's buffer, as one step after all earlier uses."""
    return array._storage.step(queue, action, array._storage.buffer)


def _unpacked(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Numbers that were given either one by one or as a sequence."""
    return tuple(arguments[0]) if len(arguments) == 1 and np.iterable(arguments[0]) else arguments
