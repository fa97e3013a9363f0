"""Functions whose operations run as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from contextlib import suppress
from copy import copy
from functools import wraps
from operator import is_
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from ..arrays.array import Array
from ..arrays.changes import Rehearsal, Spared, listeners
from .evaluation import Deferred, Tape, in_background

_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)


class Fused(Protocol[_P, _R]):
    """A function of arrays that builds its kernels on first need."""

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...

    def prepare(self, *args: _P.args, **kwargs: _P.kwargs) -> Coroutine[Any, Any, None]:
        """Build what a call with such arguments needs, without holding the event loop."""


def _traced(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], run: bool) -> Any:
    # The function runs at every call, so it may branch on numbers and read variables that change.
    tape, given = None, [*args, *kwargs.values()]
    for place, each in enumerate(given):
        if isinstance(each, Array):
            tape = tape or Tape(each._queue)
            given[place] = tape.given(each)
        elif type(each) is Deferred:  # It is a part of another fused function.
            tape = None
            break
    if tape is None:
        return function(*args, **kwargs)
    try:
        listeners.add(tape)
        named = dict(zip(kwargs, given[len(args) :], strict=True)) if kwargs else kwargs
        result = function(*given[: len(args)], **named)
        if run and type(result) is Deferred and result._tape is tape and result._ref >= 0:
            result = tape.compute((result._ref,))[0]
        else:
            result = _finished(tape, result, run)
        tape.close()  # Ctrl-C could strike the first line of a `finally`.
    except BaseException:
        tape.close()
        raise
    return result


def _replaced(result: Any, tape: Tape, array_for: Callable[[int], Any]) -> Any:
    """A function's result, with an array in place of each value of the tape."""
    if type(result) is Deferred:
        return array_for(result._ref) if result._tape is tape else result
    if not isinstance(result, tuple | list | dict):
        return result
    parts = [*(result.values() if isinstance(result, dict) else result)]
    arrays = [_replaced(each, tape, array_for) for each in parts]
    if all(map(is_, arrays, parts)):
        return result
    if isinstance(result, dict):
        (twin := copy(result)).update(zip(result, arrays, strict=True))
        return twin
    return type(result)(*arrays) if hasattr(result, "_fields") else type(result)(arrays)


def _references(result: Any, tape: Tape) -> list[int]:
    """The values in a function's result that are yet to be computed."""
    found = []
    for each in result.values() if isinstance(result, dict) else result:
        if type(each) is Deferred:
            if each._tape is tape and each._ref >= 0:
                found.append(each._ref)
        elif isinstance(each, tuple | list | dict):
            found += _references(each, tape)
    return found


def _finished(tape: Tape, result: Any, run: bool) -> Any:
    pending = tuple(_references([result], tape))
    arrays = tape.compute(pending, run) if pending else []
    if not run:
        return None
    made = dict(zip(pending, arrays, strict=True))
    return _replaced(
        result, tape, lambda reference: made[reference] if reference >= 0 else tape.operands[~reference]
    )


def _rehearsed(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    listeners.add(rehearsal := Rehearsal())  # This is a worker thread, where Ctrl-C does not strike.
    try:
        with suppress(Spared):
            _traced(function, args, kwargs, False)
    finally:
        listeners.discard(rehearsal)


def fuse(function: Callable[_P, _R]) -> Fused[_P, _R]:
    """Make a function of arrays run as one kernel, with no temporaries. It may reduce, and return several.

    What uses a reduction's result, or has another shape, gets a kernel of its own.
    """

    @wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        return _traced(function, args, kwargs, True)

    async def prepare(*args: Any, **kwargs: Any) -> None:
        await in_background(_rehearsed, function, args, kwargs)

    vars(fused)["prepare"] = prepare
    return cast("Fused[_P, _R]", fused)
