"""Turns steps into launches, once for each set of dtypes and layouts, and runs them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from .._api import Queue
from .._lowlevel import state_of
from ..arrays.array import Array, allocated
from ..arrays.dtypes import VECTORS, DType
from ..arrays.layouts import Layout, Shape, packed
from .dtypes import BOOL, DOUBLE, FLOAT, HALF, ctype, supported
from .generator import Generator, Launch
from .graph import Graph, Node, Value, common_shape
from .kernels import group_size

Run: TypeAlias = Callable[[Queue, Sequence[Any]], list[Array]]


def _whole(dtype: DType, fitting: range, number: Any) -> int:
    if (whole := int(number)) not in fitting:
        raise OverflowError(f"{dtype} cannot hold {whole}")
    return whole


@cache
def _converter(dtype: DType) -> Callable[[Any], Any]:
    """What makes a kernel's argument of a number."""
    if dtype in VECTORS:
        return lambda unchanged: unchanged
    if dtype.kind in "iu":
        return partial(_whole, dtype, range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1))
    if dtype == HALF:
        return lambda number: np.float16(number).view(np.uint16)
    if dtype == FLOAT:  # Packing rounds a float, but refuses to round it to infinity.
        return lambda number: near if -3e38 < (near := float(number)) < 3e38 else np.float32(number)
    return bool if dtype == BOOL else float if dtype == DOUBLE else dtype.type


@lru_cache(1024)
def _compiled(constants: int, *lines: str) -> Callable[..., Run]:
    """What makes a plan's function of its constants. No text from a user goes into the lines."""
    head = f"def make({', '.join(f'k{index}' for index in range(constants))}):\n def run(queue, operands):"
    names: dict[str, Any] = {"allocated": allocated}
    exec(compile("\n  ".join([head, *lines]) + "\n return run", "<clbind plan>", "exec"), names)
    return names["make"]  # type: ignore[no-any-return]


def _reductions(values: Sequence[Value]) -> list[Node]:
    """Those that the values depend on."""
    nodes, pending = set[Node](), [*values]
    while pending:
        if (node := pending.pop().maker) and node not in nodes:
            nodes.add(node)
            pending += node.arguments
    return sorted((node for node in nodes if node.axes is not None), key=lambda node: node.order)


def _check_destination(value: Value, out: Value, queue: Queue) -> None:
    supported(out.kind, queue)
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

    `run` launches them, under the operands' locks, and returns the results that are new. It holds no queue.
    A slot is the number of an operand or, after those, of an array that it makes.
    """

    def __init__(self, graph: Graph, results: Sequence[Value], outs: int) -> None:
        """The last `outs` operands take the results."""
        self._new: list[tuple[Layout, DType, int]] = []
        self._operands = len(graph.operands)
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
                _check_destination(value, out, graph.queue)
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

        self.run = self._written(graph, launches, [] if outs else [homes[value].slot for value in results])

    def _written(self, graph: Graph, launches: list[Launch], results: list[int]) -> Run:
        """A function with a line for each operand, new array and launch, which spares a call three loops."""
        constants: list[object] = []

        def named(constant: object) -> str:
            constants.append(constant)
            return f"k{len(constants) - 1}"

        lines = [f"[{', '.join(f'a{each.slot}' for each in graph.operands)}] = operands"]
        for slot, operand in enumerate(graph.operands):
            if operand.in_memory:
                lines.append(f"b{slot} = a{slot}._storage.on(queue)")
            elif not (operand.layout or isinstance(operand.kind, type)):
                lines.append(f"b{slot} = {named(_converter(operand.kind))}(a{slot})")
        for slot, new in enumerate(self._new, self._operands):
            lines.append(
                f"b{slot} = (a{slot} := allocated(queue, {', '.join(map(named, new))}))._storage.buffer"
            )
        for kernel, items, group, slots, numbers in launches:
            values = [f"b{slot}" for slot in slots] + [
                f"a{each.slot}._layout.offset // {each.kind.itemsize}"
                if isinstance(each, Value)
                else named(each)
                for each in numbers
            ]
            launcher, sizes = named(state_of(kernel).bind()), f"{named(items)}, {named(group)}, None"
            lines += ["queue.barrier(event=False)"] * (not state_of(graph.queue).in_order)
            lines.append(f"{launcher}.launch(queue, {sizes}, ({', '.join(values)},), (), False)")
        lines.append(f"return [{', '.join(f'a{slot}' for slot in results)}]")
        return _compiled(len(constants), *lines)(*constants)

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
