"""Functions whose operations run as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from ..arrays.array import Array
from ..arrays.operators import open_tapes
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
        open_tapes.add(tape)
        named = dict(zip(kwargs, given[len(args) :], strict=True)) if kwargs else kwargs
        result = function(*given[: len(args)], **named)
        if run and type(result) is Deferred and result._tape is tape and result._ref >= 0:
            result = tape.compute((result._ref,))[0]
        else:
            result = _finished(tape, result, run)
        open_tapes.discard(tape)  # Ctrl-C could strike the first line of a `finally`.
    except BaseException:
        open_tapes.discard(tape)
        raise
    return result


def _finished(tape: Tape, result: Any, run: bool) -> Any:
    """A function's result, with an array in place of each deferred one."""
    parts = result if isinstance(result, tuple | list) else [result]
    ours = {
        place: each._ref for place, each in enumerate(parts) if type(each) is Deferred and each._tape is tape
    }
    pending = tuple([reference for reference in ours.values() if reference >= 0])
    made = iter(tape.compute(pending, run) if pending else ())
    if not run:
        return None
    arrays = list(parts)
    for place, reference in ours.items():
        arrays[place] = next(made) if reference >= 0 else tape.operands[~reference]
    if parts is not result:
        return arrays[0]
    return type(result)(*arrays) if hasattr(result, "_fields") else type(result)(arrays)


def fuse(function: Callable[_P, _R]) -> Fused[_P, _R]:
    """Make a function of arrays run as one kernel, with no temporaries. It may reduce, and return a tuple.

    What uses a reduction's result, or has another shape, gets a kernel of its own.
    """

    @wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        return _traced(function, args, kwargs, True)

    async def prepare(*args: Any, **kwargs: Any) -> None:
        await in_background(_traced, function, args, kwargs, False)

    vars(fused)["prepare"] = prepare
    return cast("Fused[_P, _R]", fused)
