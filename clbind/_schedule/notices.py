"""Passes on what the driver's threads have recorded in cdefs/notices.c."""

import itertools
from collections.abc import Callable
from math import inf

from .._native.extension import ffi, lib
from . import scheduler

_listeners: dict[int, Callable[[bytes, bytes], object]] = {}
_tokens = itertools.count(1)  # An odd token serves once.
forget = _listeners.pop  # takes a token and a default


class Keeper:
    """A listener that only keeps host memory."""

    def __init__(self, memory: object) -> None:
        self._memory = memory

    def __call__(self, text: bytes, data: bytes) -> None:
        self._memory = None


def listen(listener: Callable[[bytes, bytes], object], *, once: bool = False) -> int:
    """A token for the driver. The scheduler calls `listener(text, data)` for each notice with that token."""
    token = 2 * next(_tokens) + once
    _listeners[token] = listener
    return token


def forget_all() -> list[object]:
    """Stop listening, and return the listeners."""
    listeners: list[object] = list(_listeners.values())
    _listeners.clear()
    return listeners


def read() -> float:
    """Call the listeners. Only the scheduler does."""
    found, notice = [], lib.clbind_take_notices()
    while notice:
        payload = ffi.unpack(ffi.cast("char *", notice.payload), notice.text_size + notice.data_size)
        found.append((notice.token, payload[: notice.text_size], payload[notice.text_size :]))
        spent, notice = notice, notice.next
        lib.free(spent)
    for token, text, data in found:
        if listener := _listeners.pop(token, None) if token % 2 else _listeners.get(token):
            listener(text, data)
    return inf


scheduler.chores.append(read)
