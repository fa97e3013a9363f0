"""What a module says of its kernels' parameters and its specialisation constants."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ..._native import constants as c
from ..launch.types import BUILT_IN, QUEUE, SAMPLER, Declared, DeviceType, Field
from . import grammar as g
from .checks import Checker
from .packets import packet_sizes
from .reader import Instruction, instructions, words_of

_INTEGERS, _REALS = {8: "char", 16: "short", 32: "int", 64: "long"}, {16: "half", 32: "float", 64: "double"}
_SPACES = {g.GLOBAL: "global ", g.CONSTANT_SPACE: "constant ", g.LOCAL: "local "}
_DIMENSIONS = {0: "1d", 1: "2d", 2: "3d", 5: "1d_buffer"}
_OPENCL_LANGUAGES = 3, 4, 6
_NO_ACCESS = c.KERNEL_ARG_ACCESS_NONE
_MOST_FIELDS = 256  # in all the levels of a struct; with more, only its size is kept
_LONGEST_NAME = 256  # Every parameter of a type gets a copy of its name.
_LARGEST_TYPE = 1 << 40


class Argument(NamedTuple):
    """A parameter, and its type or that of its elements, if the module settles it."""

    declared: Declared
    kind: DeviceType | None


class _Laid(NamedTuple):
    """A type, or an array of it."""

    kind: DeviceType
    shape: tuple[int, ...] = ()
    size: int = 0
    weight: int = 1  # its fields and axes at all levels


class Module:
    """A checked module. Making one raises `Damage`, in time that grows with its length."""

    def __init__(self, data: bytes) -> None:
        words = words_of(data)
        code = list(instructions(words))
        self.data, self.version = words.tobytes(), (words[1] >> 16, words[1] >> 8 & 0xFF)
        self._defined = Checker(code, words[3]).defined
        self.address_bits = 32 * next(each.operands[0] for each in code if each.opcode == g.MEMORY_MODEL)
        self.extensions = {each.text for each in code if each.opcode == g.EXTENSION}
        self.capabilities = {each.operands[0] for each in code if each.opcode == g.CAPABILITY}
        self._other_languages = [
            each.at + 4
            for each in code
            if each.opcode == g.SOURCE and each.operands[0] not in _OPENCL_LANGUAGES
        ]
        self._names = {each.operands[0]: each.text[:_LONGEST_NAME] for each in code if each.opcode == g.NAME}
        self._marks = _decorations(code)
        self._laid: dict[int, _Laid] = {}
        for each in code:  # A type's parts come before it.
            if each.opcode in g.TYPES and (laid := self._lay_out(each)) and laid.size < _LARGEST_TYPE:
                self._laid[each.result] = laid
        self.kernels = self._kernels(code)
        # The type of each constant by its number. A bool is `None`.
        self.constants: dict[int, DeviceType | None] = {
            mark[1]: laid.kind if (laid := self._laid.get(each.type)) else None
            for each in code
            if each.opcode in (g.SPECIAL, g.SPECIAL_TRUE, g.SPECIAL_FALSE)
            for mark in self._marks[each.result]
            if mark[0] == g.SPECIAL_ID
        }
        del self._defined, self._names, self._marks, self._laid, self._packets

    def without_other_languages(self) -> bytes:
        """Its data, with any source language but OpenCL's marked as unknown. That changes no code."""
        data = bytearray(self.data)
        for at in self._other_languages:
            data[at : at + 4] = bytes(4)
        return bytes(data)

    def _lay_out(self, each: Instruction) -> _Laid | None:
        words = each.operands
        if each.opcode == g.STRUCT:
            return self._struct(each)
        name, inner = "", self._laid.get(words[0]) if words else None
        if each.opcode == g.ARRAY and inner and (count := self._defined.get(words[1])):
            if count.opcode != g.CONSTANT or inner.weight > _MOST_FIELDS:
                return None  # A specialisation constant may change its length.
            length = sum(word << 32 * place for place, word in enumerate(count.operands[:2]))
            return _Laid(inner.kind, (length, *inner.shape), length * inner.size, inner.weight + 1)
        if each.opcode in (g.INT, g.FLOAT) and words[1:] in ([], [0] * (each.opcode == g.INT)):
            name = (_INTEGERS if each.opcode == g.INT else _REALS).get(words[0], "")
        elif each.opcode == g.POINTER:
            name = _INTEGERS[self.address_bits]
        elif each.opcode == g.VECTOR and inner:
            name = f"{inner.kind.scalar}{words[1]}"
        if (kind := BUILT_IN.get(name)) is None:
            return None
        return _Laid(kind._replace(signless=kind.scalar in _INTEGERS.values()), (), kind.size)

    def _struct(self, each: Instruction) -> _Laid | None:
        is_packed, fields, end, widest, weight = (g.PACKED,) in self._marks[each.result], [], 0, 1, 1
        for index, word in enumerate(each.operands):
            if (member := self._member(word)) is None:
                return None
            alignment = 1 if is_packed else member.kind.alignment
            fields.append(Field(f"field{index}", end := end + -end % alignment, member.kind, member.shape))
            end, widest, weight = end + member.size, max(widest, alignment), weight + member.weight
        is_union = self._names.get(each.result, "").startswith("union.")  # It shows as one of its members.
        if is_union or weight > _MOST_FIELDS:
            fields, weight = [], 1
        size, keyword = end + -end % widest, "union" if is_union else "struct"
        return (
            _Laid(DeviceType(size, widest, "", 1, keyword, tuple(fields)), (), size, weight) if size else None
        )

    def _member(self, word: int) -> _Laid | None:
        """A member's layout. A pointer may be declared after the struct that it points to."""
        found = self._defined.get(word)
        return self._lay_out(found) if found and found.opcode == g.POINTER else self._laid.get(word)

    def _kernels(self, code: list[Instruction]) -> dict[str, list[Argument]]:
        parameters: dict[int, list[Instruction]] = {}
        for each in code:
            if each.opcode == g.FUNCTION:
                current = parameters[each.result] = []
            elif each.opcode == g.PARAMETER:
                current.append(each)
        for result, given in parameters.items():
            signature = self._defined.get((function := self._defined[result]).operands[1])
            if signature and signature.operands[1:] != [each.type for each in given]:
                raise function.damage("has other parameters than its type")
        self._packets = packet_sizes(code, self._defined, parameters)
        entries = {each.text: each.operands[1] for each in code if each.opcode == g.ENTRY_POINT}
        arguments = {
            result: [self._argument(each, index) for index, each in enumerate(parameters[result])]
            for result in set(entries.values())
        }
        return {name: arguments[result] for name, result in entries.items()}

    def _type_name(self, word: int) -> str:
        laid = self._laid.get(word)
        if laid and not laid.shape and laid.kind.scalar and self._defined[word].opcode != g.POINTER:
            return laid.kind.name
        keyword, dot, name = self._names.get(word, "").partition(".")
        return f"{keyword} {name}" if dot else "void"

    def _argument(self, parameter: Instruction, index: int) -> Argument:
        name, word = self._names.get(parameter.result) or f"arg{index}", parameter.type
        traits = {mark[1] for mark in self._marks[parameter.result] if mark[0] == g.PARAMETER_TRAIT}
        found = self._defined.get(word)
        opcode, words = (found.opcode, found.operands) if found else (0, [])
        if opcode == g.IMAGE:
            _, dimensions, is_depth, is_array, *_ = words
            kind = f"image{_DIMENSIONS[dimensions]}{'_array' * is_array}{'_depth' * (is_depth == 1)}_t"
            access = c.KERNEL_ARG_ACCESS_READ_ONLY + sum(words[7:8])
            return Argument(Declared(name, kind, "global ", access, 0), DeviceType(0, 0, kind))
        if opcode == g.PIPE:
            packet = DeviceType(size, 1) if (size := self._packets.get(parameter.result)) else None
            access = c.KERNEL_ARG_ACCESS_READ_ONLY + words[0]
            return Argument(Declared(name, "void", "global ", access, c.KERNEL_ARG_TYPE_PIPE), packet)
        if opaque := {g.SAMPLER: SAMPLER, g.QUEUE: QUEUE}.get(opcode):
            return Argument(Declared(name, opaque.scalar, "", _NO_ACCESS, 0), opaque)

        space = ""
        if opcode == g.POINTER:
            space, word = _SPACES.get(words[0], ""), words[1]
            if not space and g.BY_VALUE not in traits:
                word = 0  # It is for a block, which only a kernel can enqueue.
        type_name, laid = self._type_name(word), self._laid.get(word)
        known = laid.kind if laid and (space or not laid.shape) else None
        if space:
            # Bytes are also what a compiler makes of void, and of a pointee that it no longer knows.
            is_const = g.NOT_WRITTEN in traits or words[0] == g.CONSTANT_SPACE
            declared = Declared(name, f"{type_name}*", space, _NO_ACCESS, c.KERNEL_ARG_TYPE_CONST * is_const)
            return Argument(declared, None if type_name == "char" else known)
        if known and known.signless and traits & {g.ZERO_EXTENDED, g.SIGN_EXTENDED}:
            known = BUILT_IN[type_name := "u" * (g.ZERO_EXTENDED in traits) + type_name]
        return Argument(Declared(name, type_name, "", _NO_ACCESS, 0), known)


def _decorations(code: list[Instruction]) -> dict[int, set[tuple[int, ...]]]:
    """The decorations that matter here, by the id that they mark. Each is a number and at most one more."""
    marks: dict[int, set[tuple[int, ...]]] = defaultdict(set)
    for each in code:
        words = each.operands
        if each.opcode == g.DECORATE and words[1] in (g.SPECIAL_ID, g.PACKED, g.PARAMETER_TRAIT):
            if len(marks[words[0]]) < 16:
                marks[words[0]].add(tuple(words[1:3]))
        elif each.opcode == g.GROUP_DECORATE:
            for target in words[1:]:
                if len(marks[target]) < 16:
                    marks[target] |= marks[words[0]]
    return marks
