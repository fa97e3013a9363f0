"""Turns steps into launches, once for each set of dtypes and layouts, and runs them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from .._api import Queue
from .._lowlevel import state_of
from ..arrays.array import Array, allocated
from ..arrays.dtypes import VECTORS, DType
from ..arrays.layouts import Layout, Shape, packed
from .dtypes import BOOL, DOUBLE, HALF, ctype
from .generator import Generator, Launch
from .graph import Graph, Node, Value, common_shape
from .kernels import group_size


def _whole(dtype: DType, fitting: range, number: Any) -> int:
    if (whole := int(number)) not in fitting:
        raise OverflowError(f"{dtype} cannot hold {whole}")
    return whole


def _converter(operand: Value) -> Callable[[Any], Any] | None:
    """What makes a kernel's argument of an operand that is no array."""
    if operand.in_memory:
        return None
    if operand.layout or isinstance(operand.kind, type) or operand.kind in VECTORS:
        return lambda unchanged: unchanged
    if operand.kind.kind in "iu":
        return partial(
            _whole, operand.kind, range(np.iinfo(operand.kind).min, np.iinfo(operand.kind).max + 1)
        )
    if operand.kind == HALF:
        return lambda number: np.float16(number).view(np.uint16)
    return bool if operand.kind == BOOL else float if operand.kind == DOUBLE else operand.kind.type


def _reductions(values: Sequence[Value]) -> list[Node]:
    """Those that the values depend on."""
    nodes, pending = set[Node](), [*values]
    while pending:
        if (node := pending.pop().maker) and node not in nodes:
            nodes.add(node)
            pending += node.arguments
    return sorted((node for node in nodes if node.axes is not None), key=lambda node: node.order)


def _check_destination(value: Value, out: Value) -> None:
    if common_shape(value.shape, out.shape) != out.shape:
        raise ValueError(f"a result of shape {value.shape} does not fit an array of shape {out.shape}")
    if not (
        np.can_cast(value.kind, out.kind, "same_kind") or ctype(value.kind) == ctype(out.kind) == "float2"
    ):
        raise TypeError(f"a result of {value.kind} does not fit an array of {out.kind}; use astype")
    if out.layout and any(n > 1 and not step for n, step in zip(out.shape, out.layout.strides, strict=True)):
        raise ValueError("a broadcast view has one place for many results, so it cannot be written")


class Plan:
    """The launches that compute some values. Those of one shape and stage share a kernel.

    Its slots are the operands, then the arrays that it makes, then the kernels' numbers. It holds no queue.
    """

    def __init__(self, graph: Graph, results: Sequence[Value], outs: int) -> None:
        """The last `outs` operands take the results."""
        self._new: list[tuple[Layout, DType, int]] = []
        self._operands = len(graph.operands)
        self._converters = [_converter(each) for each in graph.operands]
        self._in_order = state_of(graph.queue).in_order
        launches: list[Launch] = []

        folds = defaultdict[tuple[int, Shape], dict[object, list[Node]]](dict)
        for node in _reductions(results):
            folds[node.stage, node.shape].setdefault(node.axes, []).append(node)
            for state in node.results:
                self._give_room(state)
        stores, homes = defaultdict[tuple[int, Shape], list[tuple[Value, Value]]](list), dict[Value, Value]()
        for value, out in zip(
            results, graph.operands[-outs:] if outs else [None] * len(results), strict=True
        ):
            if out:
                _check_destination(value, out)
            if value not in homes:
                homes[value] = out or (
                    value if value.in_memory else self._give_room(Value(value.kind, value.shape))
                )
                if homes[value] is not value:
                    stores[value.stage, homes[value].shape].append((value, homes[value]))
        for key in sorted({*folds, *stores}):
            for nodes in folds[key].values():
                launches += self._reduce(graph.queue, key[1], stores.pop(key, []), nodes)
            if stores[key] and 0 not in key[1]:
                launches.append(Generator(graph.queue, key[1], stores[key], [], self._operands).mapping())

        places = [homes[value].slot - self._operands for value in results] * (not outs)
        self._results = None if places == [*range(len(self._new))] else places
        self._numbers: list[int] = []
        self._launches = []
        for kernel, items, group, slots, numbers in launches:
            first = self._operands + len(self._new) + len(self._numbers)
            self._numbers += numbers
            pick = itemgetter(*slots, *range(first, first + len(numbers)))
            self._launches.append((state_of(kernel).bind(), items, group, pick))

    def _give_room(self, value: Value) -> Value:
        value.slot, value.in_memory = self._operands + len(self._new), True
        value.layout = packed(value.shape, value.kind.itemsize)
        self._new.append((value.layout, value.kind, prod(value.shape) * value.kind.itemsize))
        return value

    def _reduce(
        self,
        queue: Queue,
        shape: Shape,
        stores: list[tuple[Value, Value]],
        nodes: list[Node],
        most: int = 256,
    ) -> list[Launch]:
        """The passes of reductions over the same axes. The first also stores."""
        finals = [state for node in nodes for state in node.results]
        if not (count := prod(finals[0].shape)):
            return []
        generator = Generator(queue, shape, stores, nodes, self._operands)
        room = state_of(queue).device.local_mem_size // (2 * sum(state.kind.itemsize for state in finals))
        walk, left, side_by_side = generator.reduction(group_size(queue, most=min(most, room)))
        partial_shape = (count, left) if side_by_side else (left, count)
        states = (
            finals if left == 1 else [self._give_room(Value(each.kind, partial_shape)) for each in finals]
        )
        launch = generator.reducing(walk, states)
        if (allowed := group_size(queue, launch.kernel, walk.group)) < walk.group:
            del self._new[len(self._new) - len(finals) * (left > 1) :]
            return self._reduce(queue, shape, stores, nodes, allowed)
        if left == 1:
            return [launch]
        partials = iter(states)
        again = [
            replace(node, arguments=[next(partials) for _ in node.results], axes=(int(side_by_side),))
            for node in nodes
        ]
        return [launch, *self._reduce(queue, partial_shape, [], again)]

    def run(self, queue: Queue, operands: Sequence[Any]) -> list[Array]:
        """Launch, and return the results that are new arrays. Hold the locks of the operands."""
        slots, made = [], []
        for operand, convert in zip(operands, self._converters):  # noqa: B905 (the keyword is slow)
            slots.append(convert(operand) if convert else operand._storage.on(queue))
        for layout, dtype, nbytes in self._new:
            made.append(array := allocated(queue, layout, dtype, nbytes))
            slots.append(array._storage.buffer)
        slots += self._numbers
        for launcher, items, group, pick in self._launches:
            if not self._in_order:
                queue.barrier(event=False)
            launcher.launch(queue, items, group, None, pick(slots), (), False)
        return made if self._results is None else [made[place] for place in self._results]
