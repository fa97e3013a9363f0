"""The event loop of the calling thread.

anyio finds a loop only from inside a task, but callbacks are also registered from other callbacks. So this
asks asyncio and trio themselves, if the program loaded them.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import Any


class Loop:
    """An asyncio loop or a trio run, with the callbacks that wait for it."""

    def __init__(self, native: Any) -> None:
        import anyio.lowlevel

        self.native = native
        self.checkpoint, self.new_event = anyio.lowlevel.checkpoint, anyio.Event
        self.thread = threading.get_ident()
        self.calls: deque[Any] = deque()
        self.told_at = 0.0  # when it was asked to run the calls, until it starts to
        self.polling_until = 0.0  # One task at a time polls for its event.

    def call_soon(self, function: Callable[[], object]) -> bool:
        """Run a function on the loop, from any thread. Returns False if the loop has closed."""
        try:
            (getattr(self.native, "call_soon_threadsafe", None) or self.native.run_sync_soon)(function)
        except RuntimeError:
            return False
        return True

    @property
    def abandoned(self) -> bool:
        """Whether it closed without running what it had accepted, which only asyncio does."""
        return hasattr(self.native, "is_closed") and self.native.is_closed()


class _Current(threading.local):
    loop: Loop | None = None


_current = _Current()


def _native_loop() -> object:
    asyncio, trio = sys.modules.get("asyncio"), sys.modules.get("trio")
    for find in (
        asyncio and getattr(asyncio, "get_running_loop", None),  # Another thread may be importing them.
        trio and getattr(getattr(trio, "lowlevel", None), "current_trio_token", None),
    ):
        try:
            if find:
                return find()
        except RuntimeError:  # It is not running.
            pass
    return None


def running_loop() -> Loop | None:
    """The loop that runs in this thread, if any."""
    if (native := _native_loop()) is None:
        return None
    if _current.loop is None or _current.loop.native is not native:
        _current.loop = Loop(native)
    return _current.loop


def forget_loop() -> None:
    """Let go of this thread's last loop, which may hold the program's objects."""
    _current.loop = None
