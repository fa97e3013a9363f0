"""Shared virtual memory, and the methods of `Queue` that work on it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .._core import svm_commands
from .._core.mapping import Mapping
from .._core.memory import migration_flags
from .._core.svm import SVMState, own_svm
from .._native import constants as c
from .._native import features, host
from .._native.errors import error, wrong_type
from .._native.extension import lib
from .._native.regions import Rectangle
from .._native.states import state_or_none
from .._schedule.commands import MARKER, Kind
from .._schedule.events import EventState
from .._schedule.queues import QueueState
from .base import Child, Object, wrap
from .buffer_commands import Enqueued, Waits, enqueue
from .event import Event, event_for
from .mapped import Mapped

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from .contexts import Context

_MIGRATE = Kind(lib.clEnqueueSVMMigrateMem, c.COMMAND_SVM_MIGRATE_MEM)


class SVM(Object):
    """Shared virtual memory: elements that have one address on the host and on the devices.

    It is a kernel argument, and so is each contiguous slice. The memory is freed once no slice, NumPy view,
    mapping or unfinished command is left.
    """

    _state: SVMState

    @property
    def context(self) -> Context:
        """The context whose devices share it."""
        return wrap(self._state.context)

    @property
    def address(self) -> int:
        """The address of its first element, which a kernel may follow as a pointer."""
        return self._state.handle

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._state.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._state.dtype

    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
        return self._state.size

    @property
    def flags(self) -> int:
        """The `MEM_` bits that made it."""
        return self._state.flags

    @property
    def array(self) -> np.ndarray[Any, Any]:
        """A NumPy view of fine-grained memory. Coarse memory raises: use `Queue.map_svm`."""
        if not (state := self._state).is_fine:
            advice = "use map_svm or copy_svm, or allocate it with MEM_SVM_FINE_GRAIN_BUFFER"
            raise error("SVM.array", c.INVALID_OPERATION, f"the host cannot touch {state!r}; {advice}")
        return state.on_host()

    def view(self, dtype: npt.DTypeLike) -> SVM:
        """The same bytes as elements of another dtype."""
        return wrap(self._state.viewed_as(dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return self.array.astype(self.dtype if dtype is None else dtype, copy=bool(copy))

    def __getitem__(self, index: Any) -> SVM:
        return wrap(self._state.part(index))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self!r} has no axis")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True


class MappedSVM(Mapped):
    """Mapped shared virtual memory."""

    def __init__(
        self, queue: QueueState, memory: SVMState, blocking: bool, flags: int, wait: list[EventState]
    ) -> None:
        function, self._lengths = lib.clEnqueueSVMMap, (size := memory.size, 1, 1)
        if not size:
            raise error(function.__name__, c.INVALID_VALUE, f"there are no bytes to map in {memory!r}")
        self._shape, self._dtype = memory.shape, memory.dtype
        self._layout = Rectangle((0, 0, 0), self._lengths, 0, 0, "", "")
        self._mapping = Mapping(queue, memory, function, blocking, flags, (size,), range(size), wait)

    def array(self, dtype: npt.DTypeLike | None = None, shape: Any = None) -> np.ndarray[Any, Any]:
        """A NumPy view, as `data` is, by default of the memory's dtype and shape. Another dtype is flat."""
        flat = super().array(self._dtype if dtype is None else dtype)
        if shape is None:
            return flat.reshape(self._shape) if flat.dtype == self._dtype else flat
        return flat.reshape(shape)


def svm_list(context: Any, given: Iterable[SVM], routine: str) -> list[SVMState]:
    """The states of a caller's sequence of shared memory."""
    if state_or_none(given) or not isinstance(given, Iterable):
        raise wrong_type("the memory", "a list of SVM", given)
    return [own_svm(context, each, "each item", routine) for each in given]


class SVMCommands(Child):
    _state: QueueState

    def _svm_waits(self, wait: Waits, routine: str) -> list[EventState]:
        features.SVM.require(self._state.device, routine)
        return self._state.wait_list(wait, routine)

    def map_svm(
        self, memory: SVM, blocking: bool = True, map_flags: int | None = c.MAP_READ | c.MAP_WRITE,
        *wait: Event | None,
    ) -> MappedSVM:  # fmt: skip
        """Let the host touch shared memory. Until the unmap, no command may use a coarse allocation."""
        queue, routine = self._state, "clEnqueueSVMMap"
        states = self._svm_waits(wait, routine)
        state = own_svm(queue.context, memory, "the memory", routine)
        return MappedSVM(queue, state, blocking, map_flags or c.MAP_READ, states)

    def copy_svm(
        self, src: SVM | host.Data, dst: SVM | host.Data, *wait: Event | None, event: bool = True
    ) -> Enqueued:
        """Copy all bytes of `src` to `dst`, which has as many. One of them may be host memory.

        It does not block, so leave that memory alone until the command ends. A bytearray is resized to fit.
        """
        states = self._svm_waits(wait, svm_commands.COPY.routine)
        return event_for(svm_commands.copy(self._state, src, dst, states, event))

    def fill_svm(self, memory: SVM, value: Any, *wait: Event | None, event: bool = True) -> Enqueued:
        """Set each element to a value, or with `bytes` repeat that pattern."""
        queue, routine = self._state, svm_commands.FILL.routine
        states = self._svm_waits(wait, routine)
        state = own_svm(queue.context, memory, "the memory", routine)
        return event_for(svm_commands.fill(queue, state, value, states, event))

    def migrate_svm(
        self, memory: Iterable[SVM], flags: int | None = 0, *wait: Event | None, event: bool = True
    ) -> Enqueued:
        """Move shared memory to this queue's device, or with `MIGRATE_MEM_OBJECT_HOST` to the host."""
        queue, routine = self._state, _MIGRATE.routine
        features.require_entry(queue.device, routine)
        features.SVM.require(queue.device, routine)
        flags, states = migration_flags(flags, routine), svm_list(queue.context, memory, routine)
        if not states:
            raise error(routine, c.INVALID_VALUE, "the list of memory is empty")
        if not (states := [each for each in states if each.size]):  # To a driver, no bytes mean all.
            return enqueue(queue, MARKER, (), (), wait, event)
        arguments = len(states), [each.handle for each in states], [each.size for each in states], flags
        discards = bool(flags & c.MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)
        return enqueue(queue, _MIGRATE, arguments, [(each, None, discards) for each in states], wait, event)
