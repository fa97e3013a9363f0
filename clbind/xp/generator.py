"""Writes the kernel for values that share a shape: the one source of all elementwise code and reductions."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from .._api import Kernel, Queue
from .._lowlevel import state_of
from ..arrays import layouts
from ..arrays.layouts import Shape
from . import walks
from .dtypes import cast, ctype
from .graph import Node, Value
from .kernels import built, group_size, is_cpu, text, without_macros
from .walks import Axis, Walk

_BITS = {2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}
_LANES = {1: 8, 2: 4, 4: 4, 8: 2}  # by the size of the widest element
# A GPU may work out get_global_id in 32 bits.
_WIDE_ID = "((long)get_group_id(0) * (long)get_local_size(0) + (long)get_local_id(0))"


class Launch(NamedTuple):
    """A kernel's arguments are the slots' buffers and numbers, then its own numbers."""

    kernel: Kernel
    items: int
    group: int
    slots: list[int]
    numbers: list[int | Value]  # An operand stands for the elements that lie before its first.


def _ancestry(values: Sequence[Value]) -> tuple[list[Value], list[Node]]:
    """What a kernel is given, and the steps by which it gets from there to the values."""
    given, nodes, pending = dict[Value, None](), set[Node](), [*reversed(values)]
    while pending:
        node = (value := pending.pop()).maker
        if node is None or node.axes is not None:
            given[value] = None
        elif node not in nodes:
            nodes.add(node)
            pending += reversed(node.arguments)
    return [*given], sorted(nodes, key=lambda node: node.order)


class Generator:
    """One kernel, which stores values in arrays and reduces others. All are broadcast to one shape."""

    def __init__(
        self, queue: Queue, shape: Shape, stores: list[tuple[Value, Value]], folds: list[Node], fresh: int
    ) -> None:
        """`stores` pairs each value with its array. Slots from `fresh` on are new, and overlap nothing."""
        self.queue, self.shape, self.folds, self.fresh, self.cpu = queue, shape, folds, fresh, is_cpu(queue)
        self.device = state_of(queue).device
        self.targets = {f"y{index}": target for index, (_, target) in enumerate(stores)}
        self.wanted = [(value, target.kind) for value, target in stores]
        self.wanted += [each for node in folds for each in zip(node.arguments, node.code.inputs, strict=True)]
        self.states = [dtype for _, dtype in self.wanted[len(stores) :]]
        given, self.nodes = _ancestry([value for value, _ in self.wanted])
        self.given = {f"x{index}": value for index, value in enumerate(given)}
        self.walkers = {name: each for name, each in (self.given | self.targets).items() if each.layout}
        placed = [layouts.broadcast(each.layout, shape) for each in self.walkers.values() if each.layout]
        self.starts = [layout.offset // layout.itemsize for layout in placed]
        self.axes = [
            Axis(length, tuple(layout.strides[axis] // layout.itemsize for layout in placed))
            for axis, length in enumerate(shape)
        ]
        self.in_memory = [index for index, each in enumerate(self.walkers.values()) if each.in_memory]
        widest = max(each.kind.itemsize for each in self.walkers.values() if each.in_memory)
        self.lanes = 1 if self.cpu else _LANES.get(widest, 1)
        self.along: dict[str, int] = {}  # if neighbours are taken together, each walker's stride between them

    def _take_neighbours(self, axes: list[Axis], is_wanted: bool) -> bool:
        """Let a work item move `lanes` elements of the first axis at once, if every array is aligned."""
        strides, lanes = axes[0].strides[: len(self.walkers)], self.lanes
        moving = [index for index in self.in_memory if strides[index]]
        numbers = [
            each[index] for each in (self.starts, *[axis.strides for axis in axes[1:]]) for index in moving
        ]
        if is_wanted and set(strides) <= {0, 1} and not any(n % lanes for n in numbers):
            self.along = dict(zip(self.walkers, strides, strict=True))
        else:
            self.lanes = 1
        return bool(self.along)

    def _in_lanes(self, axes: list[Axis], is_wanted: bool = True) -> list[Axis]:
        """The axes of a walk, whose first counts several elements as one if that is worth a build."""
        is_wanted = (
            is_wanted and prod(self.shape) > walks.LARGE and not (self.cpu or axes[0].length % self.lanes)
        )
        if not self._take_neighbours(axes, is_wanted):
            return axes
        return [Axis(axes[0].length // self.lanes, tuple(n * self.lanes for n in axes[0].strides)), *axes[1:]]

    def mapping(self) -> Launch:
        """The launch, if there is nothing to reduce."""
        count = len(self.walkers)
        axes = walks.merged(self.axes, first := count - len(self.targets)) or [Axis(1, (1,) * count)]
        if len(axes) > 1:
            axes = self._in_lanes(axes)
        # On a CPU without exact launches, a loop in each work item is faster.
        elif self._take_neighbours(axes, not self.cpu or self.device.has_non_uniform_groups):
            numbers = {f"{name}_at": start for name, start in zip(self.walkers, self.starts, strict=True)}
            new = [f"{name}_at" for name, each in self.targets.items() if each.slot >= self.fresh]
            macros: dict[str, object] = {name: numbers.pop(name) for name in new}
            length, group = axes[0].length, group_size(self.queue, most=1024 if self.cpu else 256)
            return self._launch(
                "flat", "", macros, numbers | {"length": length}, [], -(-length // self.lanes), group
            )
        rows = [self.starts[first], *(axis.strides[first] for axis in axes[1:])]
        is_ragged = axes[0].strides[first] == 1 and any(each % 8 for each in rows)
        walk = walks.mapping(axes, self.in_memory, self.cpu, group_size(self.queue), self.lanes, is_ragged)
        return self._walking(walk, ["run"], [])

    def reduction(self, group: int) -> tuple[Walk, int, bool]:
        """The walk of the first pass, as `walks.reducing` gives it."""
        reduced = self.folds[0].axes or ()
        results = layouts.packed(tuple(1 if axis in reduced else n for axis, n in enumerate(self.shape)), 1)
        axes = [
            each.counted(0 if axis in reduced else results.strides[axis])
            for axis, each in enumerate(self.axes)
        ]
        sizes = [prod(n for n, strides in axes if strides[index]) for index in range(len(self.walkers))]
        leader = max(self.in_memory, key=sizes.__getitem__, default=0)
        axes = walks.merged(axes, leader) or [Axis(1, (1,) * len(self.walkers) + (0,))]
        axes = self._in_lanes(axes, not axes[0].strides[-1])
        return walks.reducing(axes, len(self.walkers) + 1, self.cpu, group, self.lanes)

    def reducing(self, walk: Walk, states: Sequence[Value]) -> Launch:
        """The launch that leaves its states in these arrays."""
        return self._walking(walk, ["result", "run", "column"], states)

    def _walking(self, walk: Walk, counters: list[str], states: Sequence[Value]) -> Launch:
        names, last = [*self.walkers, *counters], len(walk.axes) - 1
        macros: dict[str, object] = {
            "WALKERS(DO, axis)": " ".join(f"DO({name}, axis)" for name in names),
            "AXES": "".join(f"AXIS({axis}) " for axis in range(last)) + f"LAST_AXIS({last})",
            "GROUP": walk.group,
            "WIDTH": walks.CPU_COLUMNS,
        }
        numbers = {"items": walk.items, **walk.numbers}
        numbers |= {f"length{index}": axis.length for index, axis in enumerate(walk.axes[:-1])}
        strides = walk.steps | {f"stride{index}": axis.strides for index, axis in enumerate(walk.axes)}
        for index, (name, start) in enumerate(zip(names, self.starts + [0] * len(counters), strict=True)):
            numbers |= {f"{name}_at": start} | {f"{name}_{way}": each[index] for way, each in strides.items()}
        for name, each in self.walkers.items():
            if (
                name in self.given and not each.shape
            ):  # What follows from such operands alone is then computed once, outside the loop.
                macros |= {f"{name}_{way}": numbers.pop(f"{name}_{way}") for way in strides}
        if self.cpu:  # A compiler vectorises a loop only if it knows the steps.
            known = [name for name in numbers if name.endswith("_step") and numbers[name] in (0, 1)]
            macros |= {name: numbers.pop(name) for name in [*known, "shift"]}
        return self._launch(walk.kernel, text("walk.cl"), macros, numbers, states, walk.items, walk.group)

    def _launch(
        self, name: str, header: str, macros: dict[str, object], numbers: dict[str, int],
        states: Sequence[Value], items: int, group: int,
    ) -> Launch:  # fmt: skip
        kept = {f"s{index}": state for index, state in enumerate(states)}
        passed = {name: each for name, each in self.given.items() if each.in_memory or not each.layout}
        apart = "restrict " * all(each.slot >= self.fresh for each in self.targets.values())
        parameters = [
            f"global const {ctype(each.kind)} *{apart}{name}"
            if each.in_memory
            else f"{ctype(each.kind)} {name}"
            for name, each in passed.items()
        ]
        for target, each in (written := self.targets | kept).items():
            parameters.append(f"global {ctype(each.kind)} *{apart}{target}")
        parameters += [f"long {number}" for number in numbers]
        macros |= {"CPU": int(self.cpu), "LANES": self.lanes, "ELEMENT": self._element()}
        macros |= {f"{name}_lane": stride for name, stride in self.along.items()}
        for macro, side in ("INPUTS(DO)", passed), ("OUTPUTS(DO)", self.targets):
            held = {name: each.kind for name, each in side.items() if self.lanes > 1 and self.along.get(name)}
            bits = {name: _BITS[self.lanes * dtype.itemsize] for name, dtype in held.items()}
            macros[macro] = " ".join(f"DO({name}, {ctype(held[name])}, {bits[name]})" for name in held)
        macros["ITEM"] = "(long)get_global_id(0)" if self.cpu else _WIDE_ID
        macros["KEEP(state, at)"] = "{" + "".join(f" {each}[at] = state.{each};" for each in kept) + " }"

        functions = self._functions()
        fields = "".join(f" {ctype(dtype)} s{index};" for index, dtype in enumerate(self.states))
        source = [
            *(f"#define {macro} {value}" for macro, value in macros.items()),
            f"typedef struct {{{fields} }} xp_state;" * bool(fields),
            *(f"static {head};" for head in functions),
            text("lanes.cl"),
            header,
            text(f"{name}.cl").replace("PARAMETERS", ", ".join(parameters)),
        ]
        # Users' text comes after the rest, so that its names and macros cannot reach into that.
        source = [without_macros("\n".join(source)), *self._definitions()]
        source += [f"static {head}\n{{\n{body}\n}}" for head, body in functions.items()]
        options = "-cl-opt-disable" * state_of(self.queue).quirks.lacks_intrinsics
        if exact := self.cpu and name == "flat":  # Its last group may be smaller.
            options = f"-cl-std=CL{min(self.device.version_number[0], 3)}.0"
        kernel = built(self.queue, "\n".join(source), f"xp_{name}", options)
        if not states:  # A reduction's walk depends on its group.
            group = group_size(self.queue, kernel, group)
        slots = [each.slot for each in (passed | written).values()]
        # A plan serves views at other offsets too.
        starts = {
            f"{name}_at": each
            for name, each in self.walkers.items()
            if each.in_memory and each.layout and each.layout.offset
        }
        given = [starts.get(name, number) for name, number in numbers.items()]
        return Launch(kernel, items if exact else items + -items % group, group, slots, given)

    def _definitions(self) -> list[str]:
        """What the steps call: first what needs no preamble, then the preamble and what does."""
        plain, prefaced = dict[str, None](), dict[str, None]()
        for node in *self.nodes, *self.folds:
            texts = dict.fromkeys([node.preamble, *node.code.definitions])
            (prefaced if node.preamble else plain).update(texts)
        return [*map(without_macros, plain), without_macros("\n".join(prefaced))]

    def _element(self) -> str:
        """The statement that computes an element, given the macros `AT` and `INDEX` for its operands."""
        arguments = [
            (f"{name}[PLACE({name})]" if self.along.get(name) == 0 else f"AT({name})") if each.in_memory
            else f"INDEX({name})" if each.layout else name
            for name, each in self.given.items()
        ]  # fmt: skip
        arguments += [f"&{name}_new" for name in self.targets]
        arguments += [f"&one.s{index}" for index in range(len(self.states))]
        before = "".join(f"{ctype(each.kind)} {name}_new; " for name, each in self.targets.items())
        after = "".join(f" AT({name}) = {name}_new;" for name in self.targets)
        return f"{{ {before}xp_element({', '.join(arguments)});{after} }}"

    def _functions(self) -> dict[str, str]:
        """The body of each function that the kernel calls, by its head."""
        names, lines = {value: f"xp_{name}" for name, value in self.given.items()}, []
        parameters = [f"{ctype(value.kind)} {name}" for value, name in names.items()]
        for node in self.nodes:
            given = zip(node.arguments, node.code.inputs, strict=True)
            inputs = [cast(names[value], value.kind, dtype) for value, dtype in given]
            for value in node.results:
                lines.append(f"{ctype(value.kind)} {names.setdefault(value, f'xp_v{len(names)}')};")
            lines.append(node.code.statement.format(*inputs, *[names[value] for value in node.results]))
        for index, (value, dtype) in enumerate(self.wanted):
            parameters.append(f"{ctype(dtype)} *xp_y{index}")
            lines.append(f"*xp_y{index} = {cast(names[value], value.kind, dtype)};")
        functions = {f"void xp_element({', '.join(parameters)})": "\n".join(lines)}
        if self.folds:
            first, lines = 0, []
            for node in self.folds:
                own = range(first, first := first + len(node.code.inputs))
                lines.append(node.code.statement.format(*[f"xp_{side}.s{n}" for side in "ab" for n in own]))
            lines.append("return xp_a;")
            functions["xp_state xp_combine(xp_state xp_a, xp_state xp_b)"] = "\n".join(lines)
            identities = ", ".join(each for node in self.folds for each in node.code.identities)
            functions["xp_state xp_identity(void)"] = f"xp_state xp_a = {{{identities}}};\nreturn xp_a;"
        return functions
