"""Computes at once by a kept plan, or notes the step for later if `fuse` has deferred an operand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np

from .._api import Queue
from .._lowlevel import DeviceArray, state_of, wrong_type
from .._lowlevel import constants as c
from ..arrays import copying
from ..arrays.array import Array
from ..arrays.changes import is_spared, listeners, note_made
from ..arrays.dtypes import DType
from ..arrays.layouts import Layout, Shape, broadcast
from ..arrays.operators import Operators
from ..arrays.storage import one_step
from .graph import Graph, Step
from .kernels import gathered, is_awkward
from .operations import Operation, Reducing, conversion, like_ufunc
from .plans import Plan

_WIDEST_ALIGNMENT = 128
_MOST_PLANS = 2048  # for each queue
_GONE = "a value of a fused function is gone after the call; return it, alone or in tuples, lists and dicts"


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
    if listeners:
        if type(out := outs[0]) is Deferred and len(outs) == 1 and out._become(operation, operands):
            return
        given, outs = ([x._computed() if type(x) is Deferred else x for x in each] for each in (given, outs))
        targets, run = [*outs], run and not any(isinstance(x, Array) and is_spared(x) for x in outs)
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
    """The steps that a call of a fused function has deferred. It is among the `listeners` during the call."""

    __slots__ = ("_count", "_graph", "_preamble", "operands", "parts", "queue", "steps", "thread")

    def __init__(self, queue: Queue) -> None:
        self.queue, self._count, self.thread, self._preamble = queue, 0, get_ident(), ""
        # Each deferred `real` or `imag`, its complex value, and whether it is the latter. They are views.
        self.parts: tuple[tuple[Deferred, Deferred, bool], ...] = ()
        self.operands: list[Any] = []
        self.steps: list[Step] = []
        self._graph: Graph | None = None

    def given(self, array: Array) -> Deferred:
        self.operands.append(array)
        return Deferred(self, -len(self.operands))

    def own(self, array: Array) -> Deferred:
        """An array that this call has computed."""
        note_made(array)
        return self.given(array)

    def note(self, step: Step) -> Deferred:
        """Add a step, and return its first value."""
        if self not in listeners:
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
        if work.preamble:
            if self._preamble not in ("", work.preamble):
                given = [each._computed() if type(each) is Deferred else each for each in operands]
                return [*map(self.own, evaluate(work, given))]
            self._preamble = work.preamble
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
        copies, self._graph = {}, None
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

    def close(self) -> None:
        listeners.discard(self)
        self.parts = ()  # They refer back to it, which would keep the operands until a collection.

    def compute(self, references: tuple[int, ...], run: bool = True) -> list[Array]:
        if self not in listeners:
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


class Deferred(DeviceArray, Operators):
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
        tape = self._tape
        for part, whole, _ in tape.parts:
            if part is self:
                whole._computed()
        if self._ref >= 0:
            self._ref = tape.own(array := tape.compute((self._ref,))[0])._ref
            for part, whole, imaginary in tape.parts:
                if whole is self:
                    part._ref = tape.given(array._part(imaginary))._ref
        return tape.operands[~self._ref]  # type: ignore[no-any-return]

    def _become(self, operation: Operation, operands: Sequence[Any]) -> bool:
        """Take a result in place with no memory, unless it has some or a view, or the result does not fit."""
        if self._ref < 0 or any(self is part or self is whole for part, whole, _ in self._tape.parts):
            return False
        value = self._tape.record(operation, operands)[0]
        if fits := value.shape == self.shape and np.can_cast(value.dtype, self.dtype, "same_kind"):
            self._ref = self._tape.record(conversion(self.dtype), [value])[0]._ref
        return bool(fits)

    def _part(self, imaginary: bool) -> Any:
        if self.dtype.kind != "c":
            return super()._part(True) if imaginary else self
        if self._ref < 0:
            return self._tape.given(self._computed()._part(imaginary))
        part: Any = super()._part(imaginary)
        self._tape.parts += ((part, self, imaginary),)
        return part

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
        array = self._computed()
        (gathered(array) if is_spared(array) else array)[index] = values

    def copy(self) -> Any:
        return self._tape.record(conversion(self.dtype), [self])[0]

    def __deepcopy__(self, memo: object = None) -> Any:
        return self.copy()

    __copy__ = __deepcopy__

    def transpose(self, *axes: Any) -> Any:
        return self._tape.given(self._computed().transpose(*axes))

    def reshape(self, *shape: Any) -> Any:
        return self._tape.given(self._computed().reshape(*shape))


def _when_computed(name: str) -> property:
    return property(lambda self: getattr(self._computed(), name))


# All else that an array has, and that a launch asks of it, needs memory.
for _name in vars(Array).keys() - vars(Deferred).keys() - {"__weakref__"}:
    setattr(Deferred, _name, _when_computed(_name))
