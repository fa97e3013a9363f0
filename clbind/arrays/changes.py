"""Tells the fused calls and preparations that are under way of arrays that are made or about to change."""

from __future__ import annotations

from threading import get_ident
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from .array import Array
    from .storage import Storage

# Each has the `thread` that it listens to, and a method `before_change`. Callers first test for none.
listeners: set[Any] = set()


class Spared(BaseException):
    """Ends a rehearsal before it changes an array. The function's own `except Exception` lets it pass."""


class Rehearsal:
    """A call that is made only to build kernels. It may change no memory but what it has made."""

    def __init__(self) -> None:
        self.thread, self.made = get_ident(), WeakSet["Storage"]()

    def before_change(self, array: Array) -> None:
        if array._storage not in self.made:
            raise Spared


def _listening() -> list[Any]:
    return [each for each in listeners.copy() if each.thread == get_ident()]


def _rehearsals() -> list[Rehearsal]:
    return [each for each in _listening() if isinstance(each, Rehearsal)]


def before_change(array: Array) -> None:
    for each in _listening():
        each.before_change(array)


def note_made(array: Array) -> None:
    for each in _rehearsals():
        each.made.add(array._storage)


def is_spared(array: Array) -> bool:
    """Whether a change to it would end a rehearsal."""
    return any(array._storage not in each.made for each in _rehearsals())
