"""Commands that are held on the host: behind a user event, for work before they start, or behind those.

No two drivers agree on what follows when a user event fails, and several crash or hang. So a command
reaches the driver only once all its user events are complete, and one that fails never does.

A caller only adds a `Held` and posts it. All the rest runs on the scheduler, in `gates.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter_ns

from .._native.errors import OpenCLError
from .commands import Command, Kind
from .events import EventState


class Held:
    """A command in a backlog."""

    command: Command | None = None  # until it is sent, fails or is withdrawn
    added = registered = started = released = False
    failed_at = status = 0  # The time is on the clock of `perf_counter_ns`.
    refusal: OpenCLError | None = None
    turn: EventState | None = None  # a marker for all that the driver runs ahead of it
    latch = 0  # a user event that keeps its place in a shared queue
    early: tuple[int, int] | None = None  # its event and a user event ahead of it, if it was sent early
    own_queue = 0  # where it was sent early

    def __init__(
        self, event: EventState, kind: Kind, wait: Sequence[EventState], follows: Sequence[Held]
    ) -> None:
        self.event, self.wait = event, wait
        self.sweeps, self.fences = kind.sweeps and not wait, kind.fences
        self.follows = follows  # the held commands that the queue's order puts ahead of it
        self.admitted_at = perf_counter_ns()
        self.blockers: set[object] = set()  # those of `follows` and `wait` that still hold it back
        self.followers: list[Held] = []
        self.waiters: list[Held] = []

    def forget(self) -> None:
        """Let go of all that it holds, since a backlog may still name it as its fence."""
        del self.event, self.followers, self.waiters
        self.wait, self.turn, self.early, self.latch, self.own_queue = (), None, None, 0, 0


class Backlog:
    """One queue's held commands. Callers hold the queue's lock, but for the scheduler's `remove`."""

    def __init__(self, in_order: bool) -> None:
        self._in_order = in_order
        self.entries: dict[Held, None] = {}
        self._fence: Held | None = None  # the newest one that all later commands follow
        self._unswept: dict[Held, None] = {}  # out of order: those that no later marker waits for

    def ahead_of(self, sweeps: bool) -> list[Held]:
        """The held commands that a new one must follow."""
        if sweeps and not self._in_order:
            return list(self._unswept.copy())
        return [fence] if (fence := self._fence) in self.entries and fence else []

    def add(self, held: Held) -> None:
        """Make a command the newest. This is safe to repeat."""
        if held.added:
            return
        self.entries[held] = None
        if held.fences or self._in_order:
            self._fence = held
        if not self._in_order:
            self._unswept[held] = None
            for each in held.follows if held.sweeps else ():
                self._unswept.pop(each, None)
        held.added = True

    def remove(self, held: Held) -> None:
        self._unswept.pop(held, None)
        self.entries.pop(held, None)
