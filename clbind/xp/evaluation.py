"""Computes at once by a kept plan, or notes the step for later if `fuse` has deferred an operand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np

from .._api import Queue
from .._lowlevel import constants as c
from .._lowlevel import state_of, wrong_type
from ..arrays import copying
from ..arrays.array import Array
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, Shape, broadcast
from ..arrays.operators import Operators, open_tapes
from ..arrays.storage import one_step
from .graph import Graph, Step
from .kernels import gathered, is_awkward
from .operations import Operation, Reducing, conversion, like_ufunc
from .plans import Plan

_WIDEST_ALIGNMENT = 128
_MOST_PLANS = 2048  # for each queue
_GONE = "a value of a fused function is gone after the call; return it, alone or in a tuple"


Recipe: TypeAlias = tuple[tuple[Step, ...], tuple[int, ...]]  # the steps, and which of their values to keep


def evaluate(
    work: Operation | Reducing | Recipe, operands: Sequence[Any], outs: int = 0, run: bool = True
) -> list[Array]:
    """The results, as new arrays unless the last `outs` operands take them. Without `run` it only builds."""
    key: list[object] = [work, outs]
    storages, queue = [], None
    for each in operands:
        if isinstance(each, Array):
            storages.append(storage := each._storage)
            if (layout := each._layout)[0]:  # Of an offset, only its alignment shapes a plan.
                key += layout[0] % _WIDEST_ALIGNMENT, layout[1], layout[2], each._dtype, storage.flags
            else:
                key += layout, each._dtype, storage.flags
            queue = queue or each._queue
        elif (kind := type(each)) is Deferred:
            return each._tape.record(work, operands)  # type: ignore[no-any-return]
        else:
            key.append(each if kind is Layout else kind)
    if queue is None:
        raise TypeError("at least one operand must be a clbind.Array")
    plans = state_of(queue).attachments.get(Plan) or state_of(queue).attachments.setdefault(Plan, {})
    if (plan := plans.get(known := tuple(key))) is None:
        if any(map(_is_unfit, given := operands[: len(operands) - outs])):
            given = [_made_fit(each) if _is_unfit(each) else each for each in given]
            return evaluate(work, [*given, *operands[len(given) :]], outs, run)
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        plan = plans[known] = _planned(queue, work, operands, outs).run
    return one_step(storages, plan, (queue, operands)) if run else []


def _is_unfit(operand: object) -> bool:
    return (
        is_awkward(operand)
        if isinstance(operand, Array)
        else isinstance(operand, np.ndarray) and not operand.ndim
    )


def _made_fit(operand: Any) -> Any:
    return gathered(operand) if isinstance(operand, Array) else operand[()]


def _planned(queue: Queue, work: Operation | Reducing | Recipe, operands: Sequence[Any], outs: int) -> Plan:
    if not isinstance(work, Operation | Reducing):
        graph = Graph(queue).catch_up(operands, work[0])
        return Plan(graph, [graph[each] for each in work[1]], outs)
    graph = Graph(queue).catch_up(operands, [(work, *[~place for place in range(len(operands) - outs)])])
    return Plan(graph, graph.made, outs)


def evaluate_into(
    operation: Operation, operands: Sequence[Any], outs: Sequence[Any], run: bool = True
) -> None:
    """Put the results in arrays, as if all operands were read before any result is written."""
    given, targets = [*operands], [*outs]
    if open_tapes:
        if type(out := outs[0]) is Deferred and out._ref >= 0 and len(outs) == 1:
            return out._become(evaluate(operation, operands)[0])
        given, outs = ([x._computed() if type(x) is Deferred else x for x in each] for each in (given, outs))
        targets = [*outs]
    for place, out in enumerate(outs):
        if not isinstance(out, Array):
            raise wrong_type("out", "a clbind.Array", out)
        if run:
            out._before_assignment()
        if not (out._whole and not out._storage.flags) and is_awkward(out, c.MEM_READ_ONLY):
            targets[place] = gathered(out)
        for index, each in enumerate(given):
            if each is not out and isinstance(each, Array) and copying.clash(out._place, each._place):
                given[index] = gathered(each)
    evaluate(operation, given + targets, len(outs), run)
    for place, out in enumerate(outs if run else ()):
        if targets[place] is not out:
            copying.copy(out._queue, out._place, targets[place]._place)
        elif out._storage.watcher:
            out._place.note_write()


def assign(target: Array, values: Array, run: bool = True) -> None:
    """Convert and broadcast the values, as an assignment does."""
    if target.dtype == values.dtype:  # Any dtype can be moved as its bits.
        target, values = target.view(f"u{target.itemsize}"), values.view(f"u{target.itemsize}")
    evaluate_into(
        conversion(target.dtype), [values._view(broadcast(values._layout, target.shape))], [target], run
    )


async def prepare_assignment(target: Array, values: Array) -> None:
    await in_background(assign, target, values, False)


async def in_background(function: Callable[..., object], *args: Any, **kwargs: Any) -> None:
    """Await a function that builds."""
    from anyio import to_thread

    await to_thread.run_sync(partial(function, *args, **kwargs))


class Tape:
    """The steps that a call of a fused function has deferred. It is in `open_tapes` during the call."""

    __slots__ = ("_count", "_graph", "_thread", "operands", "queue", "steps")

    def __init__(self, queue: Queue) -> None:
        self.queue, self._count, self._thread = queue, 0, get_ident()
        self.operands: list[Any] = []
        self.steps: list[Step] = []
        self._graph: Graph | None = None

    def given(self, array: Array) -> Deferred:
        self.operands.append(array)
        return Deferred(self, -len(self.operands))

    def note(self, step: Step) -> Deferred:
        """Add a step, and return its first value."""
        if self not in open_tapes:
            raise TypeError(_GONE)
        self.steps.append(step)
        self._count = (first := self._count) + step[0].results
        return Deferred(self, first)

    def record(self, work: Any, operands: Sequence[Any]) -> list[Deferred]:
        if type(work) is tuple:
            made: list[Deferred] = []
            for operation, *references in work[0]:
                made += self.record(operation, [operands[~n] if n < 0 else made[n] for n in references])
            return [made[each] for each in work[1]]
        step: Step = (work,)
        for each in operands:
            if type(each) is Deferred and each._tape is self:
                step += (each._ref,)
            else:
                if isinstance(each, Deferred | np.ndarray):
                    each = each._computed() if isinstance(each, Deferred) else each[()]
                self.operands.append(each)
                step += (-len(self.operands),)
        values = [self.note(step)]
        while len(values) < work.results:
            values.append(Deferred(self, values[-1]._ref + 1))
        return values

    def before_change(self, array: Array) -> None:
        """Let the steps so far read copies of the operands that are about to change."""
        if get_ident() != self._thread:
            return
        copies = {}
        for reference in {each for step in self.steps for each in step[1:] if each < 0}:
            operand = self.operands[~reference]
            if isinstance(operand, Array) and copying.share_a_buffer(operand._place, array._place):
                copies[reference] = self.given(gathered(operand))._ref
        self.steps = [(work, *[copies.get(each, each) for each in given]) for work, *given in self.steps]

    def described(self, reference: int) -> tuple[Shape, DType]:
        """The shape and dtype of a value that a step makes."""
        kinds = [
            (each._layout.shape, each._dtype)
            if isinstance(each, Array)
            else each
            if type(each) is Layout
            else type(each)
            for each in self.operands
        ]
        known = state_of(self.queue).attachments.setdefault(Graph, {})
        if (found := known.get(key := (reference, *self.steps, *kinds))) is None:
            self._graph = self._graph or Graph(self.queue)
            value = self._graph.catch_up(self.operands, self.steps)[reference]
            if len(known) >= _MOST_PLANS:
                known.clear()
            found = known[key] = value.shape, value.kind
        return found  # type: ignore[no-any-return]

    def compute(self, references: tuple[int, ...], run: bool = True) -> list[Array]:
        if self not in open_tapes:
            raise TypeError(_GONE)
        return evaluate((tuple(self.steps), references), self.operands, 0, run)


def _noting(name: str, ufunc: Any) -> Iterator[Callable[[Deferred, Any], Any]]:
    """An operator and its reflection, which take the commonest steps straight to the tape."""
    operation = like_ufunc(ufunc.__name__, ufunc)

    def method(general: Callable[[Any, Any], Any], reflected: bool) -> Callable[[Deferred, Any], Any]:
        def note(self: Deferred, other: Any) -> Any:
            tape, kind = self._tape, type(other)
            if kind is float or kind is int:
                tape.operands.append(other)
                reference = -len(tape.operands)
            elif kind is Deferred and other._tape is tape:
                reference = other._ref
            else:
                return general(self, other)
            return tape.note(
                (operation, reference, self._ref) if reflected else (operation, self._ref, reference)
            )

        return note

    return (method(getattr(Operators, f"__{side}{name}__"), bool(side)) for side in ("", "r"))


class Deferred(Operators):
    """An array inside a fused function. What needs its elements in memory computes them there and then."""

    __slots__ = ("_ref", "_tape")
    __add__, __radd__, __sub__, __rsub__ = *_noting("add", np.add), *_noting("sub", np.subtract)
    __mul__, __rmul__, __truediv__, __rtruediv__ = (
        *_noting("mul", np.multiply),
        *_noting("truediv", np.divide),
    )

    def __init__(self, tape: Tape, reference: int) -> None:
        self._tape, self._ref = tape, reference

    def _computed(self) -> Array:
        if self._ref >= 0:
            self._ref = self._tape.given(self._tape.compute((self._ref,))[0])._ref
        return self._tape.operands[~self._ref]  # type: ignore[no-any-return]

    def _become(self, value: Any) -> None:
        if value.shape != self.shape or not np.can_cast(value.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{value!r} does not fit {self!r}")
        self._ref = self._tape.record(conversion(self.dtype), [value])[0]._ref

    @property
    def shape(self) -> Shape:
        return self._computed().shape if self._ref < 0 else self._tape.described(self._ref)[0]

    @property
    def dtype(self) -> DType:
        return self._computed().dtype if self._ref < 0 else self._tape.described(self._ref)[1]

    @property
    def queue(self) -> Queue:
        return self._tape.queue

    def __repr__(self) -> str:
        return f"<deferred clbind.Array {self.shape} of {self.dtype}>"

    def __getitem__(self, index: Any) -> Any:
        return self._tape.given(self._computed()[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        self._computed()[index] = values

    def get(self) -> Any:
        return self._computed().get()

    def copy(self) -> Any:
        return self._tape.record(conversion(self.dtype), [self])[0]

    def transpose(self, *axes: Any) -> Any:
        return self._tape.given(self._computed().transpose(*axes))

    def reshape(self, *shape: Any) -> Any:
        return self._tape.given(self._computed().reshape(*shape))
