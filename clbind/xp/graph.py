"""Operations on operands, with the dtype and shape of every value that they make."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from .._api import Queue
from .._lowlevel import integer
from ..arrays.array import Array
from ..arrays.layouts import Layout, Shape
from .dtypes import BOOL, INDEX, Kind, ctype, has_doubles, supported
from .operations import Code, Operation, Reducing, conversion, fitting

# An operation, then its arguments: n is the nth value that steps have made, and ~n the nth operand.
Step: TypeAlias = tuple[Any, ...]


@dataclass(eq=False)
class Value:
    """An operand, or what a step makes of operands.

    An operand is an array, a number, or a `Layout` that stands for the positions of its own elements.
    """

    kind: Any
    shape: Shape
    maker: Node | None = None
    stage: int = 0  # how many reductions must end, one after another, before it is known
    slot: int = -1  # its place among the operands and the new arrays, if it has one
    layout: Layout | None = None
    in_memory: bool = False


@dataclass(eq=False)
class Node:
    """A step whose dtypes are settled."""

    order: int
    code: Code
    arguments: list[Value]
    shape: Shape  # to which the arguments are broadcast
    stage: int
    preamble: str
    axes: tuple[int, ...] | None = None  # those of a reduction
    results: list[Value] = field(default_factory=list)


def kind_of(number: object) -> Kind:
    """The kind of an operand on the host."""
    if isinstance(number, np.generic | np.ndarray) and not number.ndim:
        return number.dtype
    if isinstance(number, bool):
        return BOOL
    for weak in int, float, complex:
        if isinstance(number, weak):
            return weak
    advice = "; put it on the device with xp.asarray" if isinstance(number, np.ndarray | list | tuple) else ""
    raise TypeError(f"an operand must be a clbind.Array or a number, not {type(number).__name__}{advice}")


def checked_axis(axis: Any, ndim: int) -> int:
    """An axis, counted from the front."""
    if not -ndim <= (index := integer(axis, "an axis")) < ndim:
        raise np.exceptions.AxisError(index, ndim)
    return index % ndim


def checked_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """An axis, several, or `None` for all."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple(checked_axis(each, ndim) for each in (axis if isinstance(axis, tuple | list) else (axis,)))
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axis} name one axis twice")
    return axes


def common_shape(*shapes: Shape) -> Shape:
    """The shape to which all are broadcast."""
    if len(distinct := set(shapes) - {()}) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        raise ValueError(f"the shapes {', '.join(map(str, shapes))} cannot be broadcast together") from None


class Graph:
    """The values of a list of operands and a list of steps, which may both grow."""

    def __init__(self, queue: Queue) -> None:
        self.queue, self._fit = queue, fitting(has_doubles(queue))
        self.operands: list[Value] = []
        self.made: list[Value] = []
        self._steps = self._nodes = 0

    def __getitem__(self, reference: int) -> Value:
        return self.operands[~reference] if reference < 0 else self.made[reference]

    def catch_up(self, operands: Any, steps: Any) -> Graph:
        for each in operands[len(self.operands) :]:
            self.operands.append(self._operand(each, len(self.operands)))
        for operation, *references in steps[self._steps :]:
            arguments = [self[each] for each in references]
            reduces = isinstance(operation, Reducing)
            self.made += (self._reduce if reduces else self._map)(operation, arguments)
            self._steps += 1
        return self

    def _operand(self, operand: object, slot: int) -> Value:
        if isinstance(operand, Array):
            return Value(operand.dtype, operand.shape, slot=slot, layout=operand._layout, in_memory=True)
        if isinstance(operand, Layout):
            return Value(INDEX, operand.shape, slot=slot, layout=operand)
        return Value(kind_of(operand), (), slot=slot)

    def _check(self, *dtypes: Any) -> None:
        """Raise unless the device computes with them."""
        for dtype in dtypes:
            ctype(supported(dtype, self.queue))

    def _node(self, operation: Operation, arguments: list[Value]) -> Node:
        kinds = tuple(each.kind for each in arguments)
        self._check(*[each.kind for each in arguments if each.in_memory])
        try:
            code = operation.code(kinds, self._fit)
        except TypeError as failure:
            if not str(failure).startswith("ufunc"):
                raise
            names = " and ".join(getattr(each, "__name__", str(each)) for each in kinds)
            raise TypeError(f"{operation.name} does not take {names}") from None
        self._check(*code.inputs, *code.outputs)
        for argument, dtype in zip(arguments, code.inputs, strict=True):
            if not (argument.layout or argument.maker):  # The host converts a number, which has one use.
                argument.kind = dtype
        self._nodes += 1
        shape, stage = (
            common_shape(*[each.shape for each in arguments]),
            max(each.stage for each in arguments),
        )
        return Node(self._nodes, code, arguments, shape, stage, operation.preamble)

    def _map(self, operation: Operation, arguments: list[Value]) -> list[Value]:
        node = self._node(operation, arguments)
        node.results = [Value(dtype, node.shape, node, node.stage) for dtype in node.code.outputs]
        return node.results

    def _reduce(self, how: Reducing, arguments: list[Value]) -> list[Value]:
        node = self._node(how.operation, arguments)
        node.axes = axes = tuple(sorted(checked_axes(how.axis, len(node.shape))))
        if not (how.may_be_empty or all(node.shape[axis] for axis in axes)):
            raise ValueError(f"there is no {how.operation.name} of no elements, as in the shape {node.shape}")
        lengths = list(enumerate(node.shape))
        shape = tuple(1 if axis in axes else n for axis, n in lengths if how.keepdims or axis not in axes)
        node.results = [Value(dtype, shape, node, node.stage + 1) for dtype in node.code.inputs]
        return [
            state if state.kind == dtype else self._map(conversion(dtype), [state])[0]
            for state, dtype in zip(node.results, node.code.outputs, strict=True)
        ]
