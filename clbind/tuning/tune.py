"""The contest between candidates, and its winner."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from inspect import iscoroutine
from statistics import median
from typing import Any, NamedTuple, cast

import numpy as np

from .._api import BuildError, Event, Kernel, OpenCLError, Queue
from .._lowlevel import QueueState, error, unwrap
from .._lowlevel import constants as c
from . import cache
from .keys import check_key, contest_key, shape_of
from .patterns import Candidate, Pattern
from .trials import Trials

# After each round, only those within this factor of the best go on.
_CUTS = 2.0, 1.6, 1.4, 1.3, 1.25, 1.2, 1.2, 1.15, 1.15, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1
_FAILED_CHECK = "it failed the check"


class Result(NamedTuple):
    """How one candidate did: its median seconds, or `None` and the reason why it was dropped."""

    name: str
    defines: dict[str, object]
    seconds: float | None
    reason: str


class Results(list[Result]):
    """Every candidate's `Result`, fastest first. It prints as a table."""

    def __repr__(self) -> str:
        rows = [("pattern", "defines", "time")]
        for name, defines, seconds, reason in self:
            outcome = f"dropped: {reason}" if seconds is None else f"{seconds * 1e3:.4f} ms"
            rows.append((name, " ".join(f"{key}={value}" for key, value in defines.items()), outcome))
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        return "\n".join(f"{name:{first}}  {defines:{second}}  {outcome}" for name, defines, outcome in rows)


def _results(candidates: list[Candidate], outcomes: list[float | str]) -> Results:
    results = [
        Result(
            each.pattern.name, each.defines, *((None, outcome) if isinstance(outcome, str) else (outcome, ""))
        )
        for each, outcome in zip(candidates, outcomes, strict=True)
    ]
    return Results(sorted(results, key=lambda result: (result.seconds is None, result.seconds)))


class Tuned:
    """The winner. Call it with a queue and arguments of the shapes that it was tuned for.

    `name` and `defines` say which it is, `kernel` is its kernel, and `results` tells how all did.
    """

    def __init__(self, candidate: Candidate, kernel: Kernel, results: Results, args: tuple[Any, ...]) -> None:
        self.name, self.defines, self.kernel, self.results = (
            candidate.pattern.name,
            candidate.defines,
            kernel,
            results,
        )
        self._candidate, self._shapes = candidate, list(map(shape_of, args))

    def __call__(
        self, queue: Queue, *args: Any, wait: Sequence[Event | None] | Event = (), event: bool = True
    ) -> Event | None:
        if (shapes := list(map(shape_of, args))) != self._shapes:  # The work sizes would not fit.
            raise ValueError(
                f"{self.name} was tuned for arguments like {self._shapes}, not {shapes}; tune again"
            )
        return self._candidate.launch(self.kernel, queue, args, wait, event)

    def __repr__(self) -> str:
        return f"<clbind.Tuned {self.name!r} with {self.defines}>"


def _qualify(candidate: Candidate, trials: Trials, check: Callable[[], object] | None) -> Kernel | str:
    """The candidate's kernel after a correct first run, or the reason why it is out."""
    if candidate.pattern.memory == "image" and not trials.queue.device.image_support:
        return "the device has no images"
    try:
        kernel = candidate.build(trials.queue.context)
        trials.run(candidate, kernel)
    except BuildError as failure:
        return "the build failed: " + " ".join(failure.log.split())
    except OpenCLError as failure:
        return str(failure)
    try:
        verdict = None if check is None else check()
    except AssertionError as failure:
        return f"{_FAILED_CHECK}: " + " ".join(str(failure).split())
    if iscoroutine(verdict):  # It would count as true, though nothing has been checked.
        verdict.close()
        raise TypeError("tune cannot await the check; make it a plain function")
    if isinstance(verdict, np.ndarray):
        verdict = verdict.all()
    return kernel if verdict is None or verdict else _FAILED_CHECK


def _race(candidates: list[Candidate], entrants: list[Kernel | str], trials: Trials) -> list[float | str]:
    """Each candidate's median seconds. They take turns, so that drift in the machine meets them alike."""
    running = {index: kernel for index, kernel in enumerate(entrants) if isinstance(kernel, Kernel)}
    times: dict[int, list[float]] = {index: [] for index in running}
    for cut in _CUTS:
        for index, kernel in running.items():
            times[index].append(trials.run(candidates[index], kernel))
        best = min((min(times[index]) for index in running), default=0)
        running = {index: kernel for index, kernel in running.items() if min(times[index]) <= cut * best}
        if len(running) <= 1:
            break
    return [
        entrant if isinstance(entrant, str) else median(times[index])
        for index, entrant in enumerate(entrants)
    ]


def _fastest(outcomes: list[float | str]) -> int:
    return min((seconds, index) for index, seconds in enumerate(outcomes) if not isinstance(seconds, str))[1]


def tune(
    queue: Queue,
    patterns: Iterable[Pattern],
    args: Iterable[Any] = (),
    check: Callable[[], object] | None = None,
) -> Tuned:
    """The fastest candidate that the device can run and that passes `check()`.

    A check fails by raising `AssertionError`, or by returning a false value other than `None`. Each run
    starts from the arguments' present contents, which are back at the end. The outcome is remembered on
    disk, so a later run builds and checks only the winner.
    """
    unwrap(queue, QueueState, "the queue", "tune")
    device, args = queue.device, tuple(args)
    candidates = [candidate for pattern in patterns for candidate in pattern._candidates()]
    if not candidates:
        raise ValueError("tune needs at least one pattern")
    key = contest_key(device, candidates, args)
    key_with_check = key, check_key(check)  # Another check may pass those that this one drops.
    trials = Trials(queue, args)
    try:
        count = len(candidates)
        if key and (outcomes := cache.recall(key_with_check, count) or cache.recall(key, count)):
            winner = candidates[_fastest(outcomes)]
            if isinstance(kernel := _qualify(winner, trials, check), Kernel):
                return Tuned(winner, kernel, _results(candidates, outcomes), args)
        entrants = [_qualify(candidate, trials, check) for candidate in candidates]
        outcomes = _race(candidates, entrants, trials)
    finally:
        trials.restore()
    results = _results(candidates, outcomes)
    if results[0].seconds is None:
        raise error("tune", c.INVALID_OPERATION, f"no candidate can be used on {device.name}:\n{results}")
    if key and repr(key) == repr(contest_key(device, candidates, args)):  # A header may have changed since.
        owes_to_check = any(result.reason.startswith(_FAILED_CHECK) for result in results)
        cache.remember(key_with_check if owes_to_check else key, outcomes)
        if not owes_to_check:
            cache.forget(key_with_check)
    index = _fastest(outcomes)
    return Tuned(candidates[index], cast(Kernel, entrants[index]), results, args)
