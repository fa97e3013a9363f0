"""Checks the plain numbers in an instruction: choices, masks, and how many operands follow from those."""

from __future__ import annotations

from collections.abc import Container

from . import grammar as g
from .reader import Instruction

_LANGUAGES = 16  # Some are to spare, for later compilers.
_VENDORS_BITS, _ALIGNED = 1 << 16, 2  # A mask has the former from there on.
_ALIGNMENT, _ROUNDING = 44, 39
# How many numbers follow each execution mode, and each decoration.
_MODES = {17: 3, 18: 3, 30: 1, 31: 0, 33: 0, 34: 0, 35: 1, 36: 1, 37: 1, 38: 3, 39: 3}
_DECORATIONS = dict.fromkeys(g.numbers("1 6 11 35 38-40 44-47"), 1) | dict.fromkeys(
    g.numbers("10 19-28 42"), 0
)
_CHOICES = {g.BUILT_IN: g.BUILT_INS, g.PARAMETER_TRAIT: g.PARAMETER_TRAITS, _ROUNDING: range(4)}
_MEMORY_MASKS = {g.LOAD: 1, g.STORE: 2, g.COPY: 2, g.COPY_SIZED: 3}  # the place of each one's
_GROUP_OPERATIONS = g.numbers("264-271 342 349-364")
_CONSTANT_OPERATIONS = g.numbers("65-67 70 79 81-82 109-115 117 120-122 124 126-141 164-200")


def is_known(value: int, core: Container[int], is_extended: bool) -> bool:
    """Whether a number is OpenCL's, or may be that of an extension."""
    is_vendors = is_extended and g.FIRST_EXTENSION <= value < 2 * g.FIRST_EXTENSION
    return is_vendors or value in core or value in g.ADOPTED


def _are_memory_masks(words: list[int]) -> bool:
    """A copy may have a mask for each side."""
    for _ in range(2):
        if not words or words[0] >= _VENDORS_BITS:
            break
        length = 2 if words[0] & _ALIGNED else 1
        if words[0] > 7 or len(words) < length or (length == 2 and words[1].bit_count() != 1):
            return False
        words = words[length:]
    return not words or words[0] >= _VENDORS_BITS


def _is_decoration(kind: int, rest: list[int], is_extended: bool) -> bool:
    if kind == g.LINKAGE:  # a name, and how it is linked
        return (
            len(rest) >= 2 and rest[-1] <= 2 and not rest[-2] >> 24 and all(each >> 24 for each in rest[:-2])
        )
    if kind not in _DECORATIONS:
        return is_known(kind, (), is_extended)
    if len(rest) != _DECORATIONS[kind]:
        return False
    if kind == _ALIGNMENT:
        return rest[0].bit_count() == 1
    return kind not in _CHOICES or is_known(rest[0], _CHOICES[kind], is_extended)


def has_sound_literals(each: Instruction, is_extended: bool) -> bool:
    opcode, words = each.opcode, each.operands
    if opcode in _MEMORY_MASKS:
        masks = words[_MEMORY_MASKS[opcode] :]
        return _are_memory_masks(masks) and (is_extended or not masks or masks[0] < _VENDORS_BITS)
    if opcode in g.IMAGE_MASKS and (rest := words[g.IMAGE_MASKS[opcode] :]):
        # Each of the low bits brings an operand, and that for gradients two.
        return rest[0] < 1 << 15 and len(rest) - 1 == (rest[0] & 0x3FF).bit_count() + bool(rest[0] & 4)
    if opcode in _GROUP_OPERATIONS:
        return words[1] <= 3
    match opcode:
        case g.SOURCE:
            return words[0] < _LANGUAGES
        case g.CAPABILITY:
            return is_known(words[0], g.CAPABILITIES, is_extended)
        case g.POINTER:
            return is_known(words[0], g.STORAGE_CLASSES, is_extended)
        case g.EXECUTION_MODE:
            return _MODES.get(words[1]) == len(words) - 2 or is_known(words[1], (), is_extended)
        case g.DECORATE:
            return _is_decoration(words[1], words[2:], is_extended)
        case g.FUNCTION:
            return not words[0] & ~(0xF | _VENDORS_BITS * is_extended)
        case g.LOOP_MERGE:
            is_core = words[2] < 1 << 9 and len(words) - 3 == (words[2] >> 3).bit_count()
            return is_core or (is_extended and words[2] >= _VENDORS_BITS)
        case g.SPECIAL_OPERATION:
            return is_known(words[0], _CONSTANT_OPERATIONS, is_extended) and len(words) > 1
        case g.INT:
            return 0 < words[0] <= 1 << 12 and not words[1]
        case g.FLOAT:
            return words[0] in (16, 32, 64)
        case g.IMAGE:
            return words[1] in (0, 1, 2, 5) and max(words[2:]) <= 2
        case g.PIPE:
            return words[0] <= 2
    return True
