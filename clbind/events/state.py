"""The state that the event machinery keeps for queues and events, and the lock that guards it."""

import os
import threading
from collections import OrderedDict, deque
from time import monotonic
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from ..runtime import constants as c
from ..runtime.errors import error
from ..runtime.handles import owner
from ..runtime.info import Queryable
from ..runtime.native import NULL, ffi, lib
from ..runtime.quirks import Quirks

_T = TypeVar("_T")
own_event = owner(lib.clReleaseEvent)
_STATUS, _new, _ask, _flush = ffi.typeof("cl_int *"), ffi.new, lib.clGetEventInfo, lib.clFlush

# Reentrant, since the collector may run a finaliser that enqueues. Interrupts wait while it is held.
lock: Any = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lock._at_fork_reinit)


class Registry(Generic[_T]):
    """The state that all wrappers of a handle share, for as long as something needs it."""

    def __init__(self) -> None:
        self._states: WeakValueDictionary[int, _T] = WeakValueDictionary()
        self.get = self._states.get

    def add(self, handle: int, state: _T) -> None:
        self._states[int(handle)] = state  # a plain int, or the key would own the handle

    def all(self) -> list[_T]:
        return [state for reference in self._states.valuerefs() if (state := reference()) is not None]


class Lane:
    """A command queue, as all its wrappers and events share it."""

    def __init__(
        self, handle: int, context_handle: int, properties: int, quirks: Quirks, spin: float
    ) -> None:
        self.handle, self.context_handle, self.quirks = handle, context_handle, quirks
        self.in_order = not properties & c.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.profiling = bool(properties & c.QUEUE_PROFILING_ENABLE)
        self.spin = spin  # seconds that a blocking wait polls before it sleeps
        self.last: int | None = None  # the newest command's event or 0, and None once all are complete
        self.keeps_last = self.in_order and quirks.light_events  # whether `last` owns that event
        self.shared = False  # another library may enqueue unseen
        self.leases: deque[tuple[Completion, int]] = deque()
        # gates.py keeps the rest.
        self.gated: OrderedDict[int, Any] = OrderedDict()
        # A call that enqueues without the lock holds this meanwhile. It is None while commands are gated.
        self.ticket: object = object()
        self.gates: set[int] = set()
        self.barrier: Any = None
        self.doomed: list[Any] = []
        self.obstacles: dict[int, Completion] = {}
        lanes.add(handle, self)

    def newest(self) -> "Completion | None":
        """The newest command's event, if that is at hand and not gated. It spares a marker."""
        if (last := self.last) and self.keeps_last and self.ticket:
            return Completion._on(self, last)
        return None

    def flush(self) -> None:
        """Hand the commands so far to the device."""
        if not self.quirks.runs_in_caller:
            code = _flush(self.handle)
        else:
            with lock:
                code = 0 if self.gated else _flush(self.handle)
        if code:
            raise error("clFlush", code)


lanes: Registry[Lane] = Registry()


class Completion(Queryable):
    """What the event machinery needs of an event.

    Code that outlives a call keeps the handle beside the wrapper, which the caller may release.
    """

    _invalid = c.INVALID_EVENT
    _lane: Lane | None  # None for a user event
    _final = c.QUEUED  # the status, once it is known to be complete or failed
    _lease: object = None  # the host memory that its command uses
    _doomed = False  # whether it failed because a user event did

    @staticmethod
    def _on(lane: Lane, handle: int) -> "Completion":
        event = Completion()
        event._handle, event._lane = handle, lane
        return event

    def _status(self, handle: int, until: float = 0.0) -> int:
        """The execution status, polled for an end `until` a `monotonic` time.

        A query that fails gives its own code, since waiting longer is futile.
        """
        if self._final <= 0:
            return self._final
        answer = _new(_STATUS)
        while True:
            status: int = _ask(handle, c.EVENT_COMMAND_EXECUTION_STATUS, 4, answer, NULL) or answer[0]
            if status <= 0 or not until or monotonic() >= until:
                break
        # A failure may have been recorded meanwhile, and Intel's runtime reports one as success.
        return self._final if self._final < 0 else status

    def _start(self) -> None:
        """Make sure that the command gets to run."""
        if self._lane:
            self._lane.flush()
