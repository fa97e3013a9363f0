"""A timeline of commands, in the format of Chrome's tracer."""

import json
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._api import Event, enum2str
from .._lowlevel import EventState, is_gated, recorders, wait_status, wrap
from .._lowlevel import constants as c

_BACKLOG = 1000  # events to hold before reading the finished ones


class _Timeline:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # Any thread may record.
        self.waiting: deque[tuple[EventState, str | int | None]] = deque()
        self.slices: list[dict[str, Any]] = []
        self.labels: list[dict[str, Any]] = []
        self.numbers: dict[object, int] = {}  # of devices and queues

    def record(self, event: EventState, detail: str | int | None) -> None:
        with self.lock:
            self.waiting.append((event, detail))
            while len(self.waiting) > _BACKLOG and self.waiting[0][0].poll() <= 0:
                self._read(*self.waiting.popleft())

    def _number(self, key: object, kind: str, name: str, process: int = 0) -> int:
        if key not in self.numbers:
            number = self.numbers[key] = len(self.numbers) + 1
            label = {"name": name if kind == "process" else f"{name} {number}"}
            self.labels.append(
                {"ph": "M", "name": f"{kind}_name", "pid": process or number, "tid": number, "args": label}
            )
        return self.numbers[key]

    def _read(self, state: EventState, detail: str | int | None) -> None:
        if state.poll() != c.COMPLETE or not (queue := state.queue):
            return
        # The copy that ends a launch on a view stands for the kernel, but has a slice of its own here.
        event: Event = wrap(EventState(queue, state.handle, 0, state.known_type))
        start, end = event.profiling_command_start, event.profiling_command_end
        kind = enum2str(event.command_type).removeprefix("COMMAND_").lower()
        process = self._number(int(queue.device.handle), "process", queue.device.name)
        place = {"pid": process, "tid": self._number(queue.key, "thread", "queue", process)}
        about = {"name": detail if isinstance(detail, str) else kind, "cat": kind}
        sizes = {"args": {"bytes": detail}} if isinstance(detail, int) else {}
        if start:  # Some drivers time no markers.
            self.slices.append(
                {"ph": "X", **about, **place, "ts": start, "dur": (end - start) / 1e3, **sizes}
            )

    def document(self) -> dict[str, Any]:
        for event, detail in self.waiting.copy():
            if not is_gated(event):
                wait_status(event)
                self._read(event, detail)
        zero: dict[int, int] = {}  # Each device has its own clock.
        for each in sorted(self.slices, key=lambda each: each["ts"]):
            each["ts"] = (each["ts"] - zero.setdefault(each["pid"], each["ts"])) / 1e3
        return {"traceEvents": self.labels + self.slices, "displayTimeUnit": "ns"}


@contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Record the commands of all profiling queues in a file that Perfetto opens, with a track for each queue.

    Leaving the block waits for the commands, except those behind a user event that is not set.
    """
    timeline = _Timeline()
    with open(path, "w", encoding="utf-8") as file:
        recorders.append(timeline.record)
        try:
            yield
        finally:
            recorders.remove(timeline.record)
            json.dump(timeline.document(), file)
