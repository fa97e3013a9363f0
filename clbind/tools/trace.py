"""A timeline of commands, in the format of Chrome's tracer."""

import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..events import gates, waits
from ..events.state import lock
from ..objects.commands import recorders
from ..objects.event import Event
from ..runtime import constants as c
from ..runtime.errors import enum2str
from ..runtime.info import uint, ulong
from ..runtime.native import lib

_BACKLOG = 1000  # events to hold before reading the finished ones


class _Timeline:
    def __init__(self) -> None:
        self.waiting: deque[tuple[Event, int, str | int | None]] = deque()
        self.slices: list[dict[str, Any]] = []
        self.labels: list[dict[str, Any]] = []
        self.numbers: dict[object, int] = {}  # of devices and queues

    def record(self, event: Event, detail: str | int | None) -> None:
        with lock:
            self.waiting.append((event, event._handle, detail))
            while len(self.waiting) > _BACKLOG and self.waiting[0][0]._status(self.waiting[0][1]) <= 0:
                self._read(*self.waiting.popleft())

    def _number(self, key: object, kind: str, name: str, process: int = 0) -> int:
        if key not in self.numbers:
            number = self.numbers[key] = len(self.numbers) + 1
            label = {"name": name if kind == "process" else f"{name} {number}"}
            self.labels.append(
                {"ph": "M", "name": f"{kind}_name", "pid": process or number, "tid": number, "args": label}
            )
        return self.numbers[key]

    def _read(self, event: Event, handle: int, detail: str | int | None) -> None:
        if event._status(handle) != c.COMPLETE or not (lane := event._lane):
            return
        stamps = c.PROFILING_COMMAND_START, c.PROFILING_COMMAND_END
        start, end = (ulong.ask(lib.clGetEventProfilingInfo, handle, name) for name in stamps)
        command = event._command_type or uint.ask(lib.clGetEventInfo, handle, c.EVENT_COMMAND_TYPE)
        kind = enum2str(command).removeprefix("COMMAND_").lower()
        process = self._number(int(lane.device._handle), "process", lane.device.name)
        place = {"pid": process, "tid": self._number(lane.key, "thread", "queue", process)}
        about = {"name": detail if isinstance(detail, str) else kind, "cat": kind}
        sizes = {"args": {"bytes": detail}} if isinstance(detail, int) else {}
        if start:  # Some drivers time no markers.
            self.slices.append(
                {"ph": "X", **about, **place, "ts": start, "dur": (end - start) / 1e3, **sizes}
            )

    def document(self) -> dict[str, Any]:
        for event, handle, detail in self.waiting:
            if not gates.is_gate(event, handle):
                waits.settle(event, handle)
                self._read(event, handle, detail)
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
