"""The size of each pipe's packets. A pipe's type does not tell it, but each read and write does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from . import grammar as g
from .reader import Instruction


def packet_sizes(
    code: Sequence[Instruction],
    defined: Mapping[int, Instruction],
    parameters: Mapping[int, list[Instruction]],
) -> dict[int, int]:
    """The bytes by the id of a pipe, followed back through calls and variables."""
    pipe_types = {each.result for each in code if each.opcode == g.PIPE}
    pipes = {each.result for each in code if each.type in pipe_types}
    origins: dict[int, list[int]] = defaultdict(list)
    todo: list[tuple[int, int]] = []
    for each in code if pipes else ():
        words = each.operands
        if each.opcode == g.CALL:
            for parameter, argument in zip(parameters.get(words[0], ()), words[1:], strict=False):
                if argument in pipes:
                    origins[parameter.result].append(argument)
        elif each.opcode == g.STORE and words[1] in pipes:
            origins[words[0]].append(words[1])
        elif each.opcode in (g.LOAD, g.SELECT, g.PHI) and each.result in pipes:
            origins[each.result] += words[:1] if each.opcode == g.LOAD else filter(pipes.__contains__, words)
        elif (
            each.opcode in g.PIPE_TRANSFERS and (size := defined.get(words[-2])) and size.opcode == g.CONSTANT
        ):
            todo.append((words[0], size.operands[0]))
    sizes: dict[int, int] = {}
    while todo:
        pipe, bytes_each = todo.pop()
        if pipe not in sizes:
            sizes[pipe] = bytes_each
            todo += [(origin, bytes_each) for origin in origins[pipe]]
    return sizes
