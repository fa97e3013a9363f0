"""Checks the branches of a module's functions, and that every path to a value's use has computed it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from . import grammar as g
from .reader import Instruction

_Edges = Mapping[int, list[int]]


class _Block:
    """A node of the tree of dominators. With `jump`, any ancestor is a logarithmic number of steps away."""

    def __init__(self, parent: _Block | None = None) -> None:
        self.parent: _Block = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.jump: _Block = self.parent
        if parent and parent.depth - parent.jump.depth == parent.jump.depth - parent.jump.jump.depth:
            self.jump = parent.jump.jump

    def at_depth(self, depth: int) -> _Block:
        block = self
        while block.depth > depth:
            block = block.jump if block.jump.depth >= depth else block.parent
        return block

    def common_ancestor(self, other: _Block) -> _Block:
        one, two = self.at_depth(other.depth), other.at_depth(self.depth)
        while one is not two:
            one, two = (one.parent, two.parent) if one.jump is two.jump else (one.jump, two.jump)
        return one


def _postorder(entry: int, targets: _Edges) -> Iterator[int]:
    seen, path = {entry}, [(entry, iter(targets[entry]))]
    while path:
        if label := next((each for each in path[-1][1] if each not in seen), 0):
            seen.add(label)
            path.append((label, iter(targets[label])))
        else:
            yield path.pop()[0]


def _dominators(entry: int, targets: _Edges) -> dict[int, _Block]:
    """The blocks that can be reached. Backward branches are left out, which can only excuse a use."""
    blocks: dict[int, _Block] = {}
    parents: dict[int, _Block] = {}
    for label in reversed(list(_postorder(entry, targets))):
        block = blocks[label] = _Block(parents.get(label))
        for target in targets[label]:
            parents[target] = block.common_ancestor(parents.get(target, block))
    return blocks


def _targets(branch: Instruction, at: Callable[[int], Instruction]) -> list[int]:
    if branch.opcode != g.SWITCH:
        return [word for letter, word in branch.references if letter == "l"]
    selector = at(at(branch.operands[0]).type)
    step = 1 + -(-selector.operands[0] // 32) if selector.opcode == g.INT else 2
    labels = branch.operands[1::step]
    if (len(branch.operands) - 2) % step or {at(word).opcode for word in labels} != {g.LABEL}:
        raise branch.damage("has a case with no label")
    return labels


def check_flow(body: Sequence[Instruction], at: Callable[[int], Instruction]) -> None:
    """Check one function, from its first label on. `at` gives the instruction that defines an id."""
    targets: dict[int, list[int]] = {}
    sources: dict[int, set[int]] = defaultdict(set)
    home: dict[int, int] = {}  # the label of the block that defines an id
    label = entry = body[0].result
    for each in body:
        label = home[each.result] = each.result if each.opcode == g.LABEL else label
        if each.opcode in g.TERMINATORS:
            targets[label] = _targets(each, at)
            for target in targets[label]:
                sources[target].add(label)
                if target == entry or not body[0].at < at(target).at <= body[-1].at:
                    raise each.damage("branches to the first block, or out of its function")
    blocks = _dominators(entry, targets)
    for each in body:
        label = each.result if each.opcode == g.LABEL else label
        uses = [(word, label) for letter, word in each.references if letter == "v"]
        if each.opcode == g.PHI:
            uses = list(zip(each.operands[::2], each.operands[1::2], strict=True))
            if {source for _, source in uses} != sources[label]:
                raise each.damage("does not name the blocks that lead to it")
        for word, place in uses:
            maker, user = blocks.get(home.get(word, entry)), blocks.get(place)
            if user and not (maker and user.at_depth(maker.depth) is maker):
                raise each.damage(f"can be reached before the id {word} has a value")
