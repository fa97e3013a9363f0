"""A set of watched events that finds the finished ones without asking about each."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeAlias

from .state import Completion, Lane

Action: TypeAlias = Callable[[int], object]


class Watched:
    """An event, and what to do when it reaches which status."""

    __slots__ = ("actions", "earliest", "event", "handle", "hinted")

    def __init__(self, event: Completion, handle: int) -> None:
        self.event, self.handle, self.hinted = event, handle, False
        self.earliest = 0  # the first status that an action waits for
        self.actions: dict[object, tuple[int, Action]] = {}


class Pending:
    """Watched events, oldest first for each queue. Callers hold the lock."""

    def __init__(self, on_unfinished: Callable[[Watched], None]) -> None:
        self.events: dict[int, Watched] = {}
        self.lanes: dict[Lane | None, OrderedDict[int, None]] = {}
        self.round: list[int] = []  # the events that the current scan has yet to ask about, next last
        self.on_unfinished = on_unfinished

    def add(self, event: Completion, handle: int, status: int, action: Action) -> object:
        """Call `action` with the event's status once that reaches `status`. Returns a key for `remove`."""
        if (watched := self.events.get(handle)) is None:
            watched = self.events[handle] = Watched(event, handle)
            if event._lane not in self.lanes:
                self.lanes[event._lane] = OrderedDict()
            self.lanes[event._lane][handle] = None
        key = object()
        watched.actions[key] = status, action
        if status > watched.earliest:
            watched.earliest = status
        return key

    def remove(self, handle: int, key: object) -> None:
        """Forget an action, if it has not run."""
        if (watched := self.events.get(handle)) and watched.actions.pop(key, None) and not watched.actions:
            lane = watched.event._lane
            del self.events[handle], self.lanes[lane][handle]
            if not self.lanes[lane]:
                del self.lanes[lane]

    def abandon(self) -> list[Watched]:
        """Stop watching, and return what was watched."""
        watched = list(self.events.values())
        self.events.clear()
        self.lanes.clear()
        return watched

    def check(self, handle: int, *, oldest: bool = False) -> bool:
        """Run the actions that are due on one event. Returns whether none is left."""
        if (watched := self.events.get(handle)) is None:
            return True
        status = watched.event._status(watched.handle)
        if status <= 0 and (lane := watched.event._lane) and lane.in_order and not oldest:
            self._check_oldest(lane)  # so that a queue's callbacks keep their order
        for key, (wanted, action) in list(watched.actions.items()) if status <= watched.earliest else ():
            if status <= wanted and key in watched.actions:
                self.remove(handle, key)
                action(status if status < 0 else wanted)
        if watched.actions:
            self.on_unfinished(watched)
        return not watched.actions

    def _check_oldest(self, lane: Lane | None) -> None:
        while (handles := self.lanes.get(lane)) and self.check(next(iter(handles)), oldest=True):
            pass

    def collect(self, scan: int) -> int:
        """Check each queue's oldest events, then others until `scan` were unfinished. Returns the misses."""
        for lane in list(self.lanes):
            self._check_oldest(lane)
        misses = len(self.lanes)
        if len(self.events) == misses:
            self.round.clear()
            return misses
        self.round = self.round or [int(handle) for handle in reversed(self.events)]
        while self.round and misses < len(self.lanes) + scan:
            misses += not self.check(self.round.pop())
        return misses
