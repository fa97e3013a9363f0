"""Runs candidates on the caller's arguments, which it keeps as they were."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._api import SVM, Buffer, Event, Image, Kernel, Queue
from .._lowlevel import EventState, recorders, state_of, wrap
from .._lowlevel import constants as c
from ..arrays.array import Array
from .patterns import Candidate


def _saved(queue: Queue, value: object) -> Callable[[], object] | None:
    """Copy an argument's contents, and return the function that puts them back."""
    if isinstance(value, Array):
        return partial(value.set, value.copy())
    if isinstance(value, Buffer):
        copy = queue.context.buffer(c.MEM_READ_WRITE, value.size)
        queue.copy_buffer(value, copy, 0, 0, value.size)
        return partial(queue.copy_buffer, copy, value, 0, 0, value.size)
    if isinstance(value, SVM) and value.nbytes:
        queue.copy_svm(value, spare := queue.context.svm(value.nbytes, "u1"))
        return partial(queue.copy_svm, spare, value)
    if isinstance(value, Image):
        width, height, depth = state_of(value).lengths
        copy = queue.context.buffer(c.MEM_READ_WRITE, width * height * depth * value.element_size)
        queue.copy_image_to_buffer(value, copy, 0, 0, 0, width, height, depth, 0)
        return partial(queue.copy_buffer_to_image, copy, value, 0, 0, 0, 0, width, height, depth)
    return None


class Trials:
    """Times launches on a profiling queue of its own."""

    def __init__(self, queue: Queue, args: tuple[Any, ...]) -> None:
        self.args, self.queue = args, queue.context.queue(queue.device, c.QUEUE_PROFILING_ENABLE)
        self.queues = {self.queue, queue, *(each.queue for each in args if isinstance(each, Array))}
        self._finish()
        self.restorers = [restore for each in args if (restore := _saved(self.queue, each))]
        self._finish()

    def _finish(self) -> None:
        for queue in self.queues:
            queue.finish()

    def restore(self) -> None:
        """Put the arguments' first contents back."""
        self._finish()
        for restore in self.restorers:
            restore()
        self._finish()

    def run(self, candidate: Candidate, kernel: Kernel) -> float:
        """The device's seconds for one launch from the first contents, with the copies that it needs."""
        events: list[Event] = []

        def record(event: EventState, detail: object) -> None:
            if event.queue is state_of(self.queue) and detail is not None:
                events.append(wrap(event))

        self.restore()
        recorders.append(record)
        try:
            candidate.launch(kernel, self.queue, self.args, (), False)
        finally:
            recorders.remove(record)
        self._finish()
        return float(sum(event.duration for event in events))
