"""Checks that a module's instructions fit together: its layout, its ids, and the types of the common ones.

It is no full validator. It leaves vendors' instructions and debug information to the driver.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import grammar as g
from . import signatures
from .flow import check_flow
from .literals import has_sound_literals, is_known
from .reader import Damage, Instruction

_SHADER, _KERNEL, _KERNEL_MODEL, _OPENCL_MEMORY = 1, 6, 6, 2
_LIBRARIES = "OpenCL.std", "OpenCL.DebugInfo.100", "SPIRV.debug"
_LANES = 2, 3, 4, 8, 16
_UNKNOWN = Instruction(0, g.FIRST_EXTENSION, 0, 0, [], "", [])
_NO_VALUES = g.TYPES | {g.LABEL, g.STRING, g.IMPORT, g.DECORATION_GROUP}
_INTEGER_ARITHMETIC = g.numbers("126 128 130 132 134 135 137-139 197-200")
_REAL_ARITHMETIC = g.numbers("127 129 131 133 136 140 141")
_CHAINS, _ANY_LANE = g.numbers("65-67 70"), 0xFFFFFFFF
_CASTS, _TO_GENERIC = g.numbers("121-124"), 121
_BUILT_IN_USES = g.numbers("52 57 61 63-67 70 83 121 124 169 245")  # Such a variable can only be read.
_POINTER_TRAITS = g.numbers("2 3 5")
_NO_STORAGE = {g.VOID, g.FUNCTION_TYPE}
_SHIFTS, _LOGIC, _CLASSIFIERS = g.numbers("194-196"), g.numbers("164-168"), g.numbers("156-160")
_COMPARISONS = dict.fromkeys(g.numbers("170-179"), (g.INT, g.POINTER)) | dict.fromkeys(
    g.numbers("161-163 180-191"), (g.FLOAT,)
)
_CONVERSIONS = {
    **dict.fromkeys((109, 110), (g.FLOAT, g.INT)),
    **dict.fromkeys((111, 112), (g.INT, g.FLOAT)),
    **dict.fromkeys((113, 114, 118, 119), (g.INT, g.INT)),
    115: (g.FLOAT, g.FLOAT),
    117: (g.POINTER, g.INT),
    120: (g.INT, g.POINTER),
    **dict.fromkeys((121, 122, 123), (g.POINTER, g.POINTER)),
}


class Checker:
    """Raises `Damage` at the first fault. `defined` then has each instruction by its result."""

    def __init__(self, code: Sequence[Instruction], bound: int) -> None:
        self.code, self.defined = code, dict[int, Instruction]()
        self._home: dict[int, int] = {}  # the function in which an id is defined
        # A vendor's instruction may define either of its first two words.
        self._foreign = {
            word for each in code if each.opcode >= g.FIRST_EXTENSION for word in each.operands[:2]
        }
        self._promised = {each.operands[0] for each in code if each.opcode == g.FORWARD_POINTER}
        self._check_preamble()
        self._check_layout(bound)
        function = _UNKNOWN
        for each in code:
            function = each if each.opcode == g.FUNCTION else function
            self._check_references(each, function.result)
        for each in code:
            self._function = function = each if each.opcode == g.FUNCTION else function
            if each.opcode < g.FIRST_EXTENSION and not self._is_sound(each):
                raise each.damage("has operands that do not fit it")
        start = 0
        for place, each in enumerate(code):
            if each.opcode == g.LABEL:
                start = start or place
            elif each.opcode == g.FUNCTION_END and start:
                check_flow(code[start:place], self._at)
                start = 0

    def _check_preamble(self) -> None:
        capabilities = {each.operands[0] for each in self.code if each.opcode == g.CAPABILITY}
        models = [each.operands for each in self.code if each.opcode == g.MEMORY_MODEL]
        if _SHADER in capabilities:
            raise Damage("it is a shader for Vulkan or OpenGL, not a module of OpenCL kernels")
        if _KERNEL not in capabilities or models not in ([[1, _OPENCL_MEMORY]], [[2, _OPENCL_MEMORY]]):
            raise Damage("it lacks the Kernel capability or OpenCL's memory model")
        is_extended = self._is_extended = any(each.opcode == g.EXTENSION for each in self.code)
        for each in self.code:
            if not is_known(each.opcode, g.SHAPES, is_extended):
                raise each.damage("is none of OpenCL's, nor of an extension that the module names")
            if not has_sound_literals(each, is_extended):
                raise each.damage("has a number that means nothing there")
        if not any(each.opcode in (g.FUNCTION, g.VARIABLE) for each in self.code):
            raise Damage("it defines nothing; it may be cut short")

    def _check_layout(self, bound: int) -> None:
        """Declarations come first, and then functions, which are parameters and then whole blocks."""
        function, in_block, has_blocks, past_declarations = 0, False, False, False
        for each in self.code:
            opcode = each.opcode
            if each.result:
                if each.result >= bound or self.defined.setdefault(each.result, each) is not each:
                    raise each.damage(f"defines the id {each.result} again, or beyond the header's bound")
                self._home[each.result] = function
            if opcode in g.DECLARATIONS:
                fits = not past_declarations
            elif opcode == g.FUNCTION:
                fits, function, has_blocks, past_declarations = not function, each.result, False, True
            elif opcode == g.PARAMETER:
                fits = bool(function) and not has_blocks
            elif opcode == g.FUNCTION_END:
                fits, function = bool(function) and not in_block, 0
            elif opcode == g.LABEL:
                fits, in_block, has_blocks = bool(function) and not in_block, True, True
            else:
                fits = in_block or opcode in g.ANYWHERE or opcode >= g.FIRST_EXTENSION
                in_block = in_block and opcode not in g.TERMINATORS
            if not fits:
                raise each.damage("is out of place")
        if function:
            raise Damage("its last function has no end; it may be cut short")

    def _is_library_call(self, each: Instruction) -> bool:
        return each.opcode == g.EXTENDED and self._at(each.operands[0]).text == "OpenCL.std"

    def _further_values(self, each: Instruction) -> list[int]:
        """The operands that are values only because of an earlier one."""
        words = each.operands
        if self._is_library_call(each):
            return words[2 : -1 if words[1] in signatures.END_WITH_A_NUMBER else None]
        if each.opcode == g.SPECIAL_OPERATION and words[0] < g.FIRST_EXTENSION:
            return words[1 : {g.EXTRACT: 2, g.INSERT: 3, g.SHUFFLE: 3}.get(words[0])]
        return words[g.IMAGE_MASKS[each.opcode] + 1 :] if each.opcode in g.IMAGE_MASKS else []

    def _check_references(self, each: Instruction, function: int) -> None:
        each.references.extend(("v", word) for word in self._further_values(each))
        for letter, word in each.references:
            if (target := self.defined.get(word)) is None:
                if word not in self._foreign:
                    raise each.damage(f"uses the id {word}, which nothing defines; it may be cut short")
            elif letter != "i":
                kind = "t" if target.opcode in g.TYPES else "l" if target.opcode == g.LABEL else "v"
                may_come_later = each.opcode == g.PHI or kind == "l" or target.opcode == g.FUNCTION
                if (
                    kind != letter
                    or (kind == "v" and target.opcode in _NO_VALUES)
                    or self._home[word] not in (0, function)
                    or (target.at >= each.at and not may_come_later and word not in self._promised)
                    or (word in self._promised and target.opcode != g.POINTER)
                ):
                    raise each.damage(f"cannot use the id {word} there")

    def _at(self, word: int) -> Instruction:
        return self.defined.get(word, _UNKNOWN)

    def _element(self, kind: int) -> tuple[int, int]:
        """The opcode of a type's lanes, and how many there are."""
        if (found := self._at(kind)).opcode == g.VECTOR:
            return self._at(found.operands[0]).opcode, found.operands[1]
        return found.opcode, 1

    def _pointee(self, kind: int) -> int:
        return found.operands[1] if (found := self._at(kind)).opcode == g.POINTER else -1

    def _member(self, kind: int, index: int | None) -> int:
        """The type of a member, or -1. The index is `None` if it is not a constant."""
        found = self._at(kind)
        if found.opcode == g.STRUCT:
            return found.operands[index] if index is not None and index < len(found.operands) else -1
        return found.operands[0] if found.opcode in (g.VECTOR, g.ARRAY) else -1

    def _is_sound(self, each: Instruction) -> bool:
        given = [self._at(word) for letter, word in each.references if letter == "v"]
        types = [value.type for value in given]
        if each.opcode in g.DECLARATIONS and not self._is_sound_declaration(each):
            return False
        kinds = [g.FUNCTION if it.opcode == g.FUNCTION else self._element(it.type)[0] for it in given]
        kinds.insert(0, self._element(each.type)[0] if each.type else g.VOID)
        if g.FIRST_EXTENSION in kinds:  # A vendor's type or value may suit anything.
            return True
        pointers = [self._at(kind) for kind in types if self._at(kind).opcode == g.POINTER]
        if each.opcode not in _BUILT_IN_USES and any(it.operands[0] == g.INPUT for it in pointers):
            return False
        signature = signatures.INSTRUCTIONS.get(each.opcode, "")
        if self._is_library_call(each):
            signature = signatures.LIBRARY.get(each.operands[1], "")
            if len(signature) != len(kinds) and not (each.operands[1] == signatures.PRINTF and given):
                return False
        return signatures.fits(signature, kinds) and self._is_sound_operation(each, types)

    def _bits(self, kind: int) -> int:
        """The width of a number or a vector of them."""
        lane = self._at(found.operands[0]) if (found := self._at(kind)).opcode == g.VECTOR else found
        return lane.operands[0] * self._element(kind)[1]

    def _is_sound_cast(self, opcode: int, source: int, result: int) -> bool:
        spaces = [it.operands[0] for it in map(self._at, (source, result)) if it.opcode == g.POINTER]
        if len(spaces) == 2:
            is_generic = [space == g.GENERIC for space in spaces]
            leaves = opcode != _TO_GENERIC
            return spaces[0] == spaces[1] if opcode == g.BITCAST else is_generic == [leaves, not leaves]
        has_pointers = g.POINTER in (self._element(source)[0], self._element(result)[0])
        return has_pointers or self._bits(source) == self._bits(result)

    def _is_whole(self, kind: int, parts: list[int]) -> bool:
        """Whether values of these types make up a composite."""
        found = self._at(kind)
        if found.opcode == g.VECTOR:
            lanes = [self._element(each) for each in parts]
            return (*{lane for lane, _ in lanes}, sum(count for _, count in lanes)) == self._element(kind)
        if found.opcode == g.ARRAY:
            length = self._at(found.operands[1])
            is_full = length.opcode != g.CONSTANT or length.operands[0] == len(parts)
            return is_full and set(parts) <= {found.operands[0]}
        return found.opcode == g.STRUCT and found.operands == parts

    def _is_sound_arithmetic(self, each: Instruction, types: list[int]) -> bool:
        opcode, (element, lanes) = each.opcode, self._element(each.type)
        if opcode in _INTEGER_ARITHMETIC or opcode in _REAL_ARITHMETIC or opcode in _LOGIC:
            wanted = g.BOOL if opcode in _LOGIC else g.FLOAT if opcode in _REAL_ARITHMETIC else g.INT
            return element == wanted and set(types) == {each.type}
        if opcode in _CLASSIFIERS:
            return self._element(types[0])[1] == lanes
        if opcode in _SHIFTS:
            return element == g.INT and types[0] == each.type and self._element(types[1]) == (g.INT, lanes)
        if opcode in _COMPARISONS:
            compared, width = self._element(types[0])
            return (
                (element, lanes) == (g.BOOL, width)
                and types[0] == types[1]
                and compared in _COMPARISONS[opcode]
            )
        if opcode in _CONVERSIONS and (*self._element(types[0]), element) != (
            _CONVERSIONS[opcode][0], lanes, _CONVERSIONS[opcode][1],
        ):  # fmt: skip
            return False
        return opcode not in _CASTS or self._is_sound_cast(opcode, types[0], each.type)

    def _is_sound_declaration(self, each: Instruction) -> bool:
        words, kind = each.operands, self._at(each.type)
        match each.opcode:
            case g.IMPORT:
                return each.text in _LIBRARIES or each.text.startswith("NonSemantic.")
            case g.ENTRY_POINT:
                return words[0] == _KERNEL_MODEL and self._at(words[1]).opcode == g.FUNCTION
            case g.DECORATE if words[1] == g.PARAMETER_TRAIT and words[2] in _POINTER_TRAITS:
                target = self._at(words[0])
                is_number = self._element(target.type)[0] in (g.BOOL, g.INT, g.FLOAT)
                return target.opcode != g.FUNCTION and not is_number
            case g.EXECUTION_MODE:
                return self._at(words[0]).opcode == g.FUNCTION
            case g.GROUP_DECORATE | g.GROUP_MEMBER_DECORATE:
                return self._at(words[0]).opcode == g.DECORATION_GROUP
            case g.STRUCT | g.FUNCTION_TYPE:
                members = words if each.opcode == g.STRUCT else words[1:]
                return _NO_STORAGE.isdisjoint(self._at(word).opcode for word in members)
            case g.SAMPLED_IMAGE:
                return self._at(words[0]).opcode == g.IMAGE
            case g.NULL:
                return kind.opcode not in _NO_STORAGE
            case g.VECTOR:
                lane = self._at(words[0]).opcode
                is_vendors = self._is_extended and lane in (g.POINTER, g.FIRST_EXTENSION)
                return (is_vendors or lane in (g.BOOL, g.INT, g.FLOAT)) and words[1] in _LANES
            case g.POINTER:
                return self._is_extended or self._at(words[1]).opcode != g.FUNCTION_TYPE
            case g.IMAGE:
                return self._at(words[0]).opcode in (g.VOID, g.INT, g.FLOAT)
            case g.ARRAY:
                is_counted = self._at(self._at(words[1]).type).opcode in (g.INT, g.FIRST_EXTENSION)
                return is_counted and self._at(words[0]).opcode not in _NO_STORAGE
            case g.CONSTANT | g.SPECIAL if kind is not _UNKNOWN:
                return kind.opcode in (g.INT, g.FLOAT) and len(words) == -(-kind.operands[0] // 32)
            case g.TRUE | g.FALSE | g.SPECIAL_TRUE | g.SPECIAL_FALSE:
                return kind.opcode == g.BOOL
        return True

    def _signature(self, function: Instruction) -> list[int]:
        found = self._at(function.operands[1]) if function.opcode == g.FUNCTION else _UNKNOWN
        return found.operands if found.opcode == g.FUNCTION_TYPE else []

    def _field_number(self, index: Instruction) -> int | None:
        """The value of a constant of 32 bits. No other can pick a struct's field."""
        is_fixed = index.opcode in (g.CONSTANT, g.NULL) and self._at(index.type).operands[:1] == [32]
        return sum(index.operands) if is_fixed else None

    def _chain(self, each: Instruction, types: list[int]) -> bool:
        kind = self._pointee(types[0])
        for word in each.operands[1 + (each.opcode in (67, 70)) :]:  # These two first step the pointer.
            kind = self._member(kind, self._field_number(self._at(word)))
        are_whole = all(self._element(each)[0] == g.INT for each in types[1:])
        if (result := self._at(each.type)).opcode == g.VECTOR:
            return self._element(each.type)[0] == g.POINTER
        is_right = are_whole and kind == self._pointee(each.type) != -1
        return is_right and result.operands[0] == self._at(types[0]).operands[0]  # the same address space

    def _part(self, kind: int, indices: list[int]) -> int:
        for index in indices:
            is_past = (found := self._at(kind)).opcode == g.VECTOR and index >= found.operands[1]
            kind = -1 if is_past else self._member(kind, index)
        return kind

    def _shuffle(self, each: Instruction, types: list[int]) -> bool:
        lanes, picks = sum(self._element(kind)[1] for kind in types), each.operands[2:]
        is_uniform = len({self._member(kind, 0) for kind in (each.type, *types)}) == 1
        are_within = all(pick < lanes or pick == _ANY_LANE for pick in picks)
        return is_uniform and are_within and len(picks) == self._element(each.type)[1]

    def _is_sound_operation(self, each: Instruction, types: list[int]) -> bool:
        """`types` are those of its values."""
        words, result = each.operands, each.type
        match each.opcode:
            case g.EXTENDED:
                return self._at(words[0]).opcode == g.IMPORT
            case g.COMPOSITE | g.SPECIAL_COMPOSITE | g.CONSTRUCT:
                return self._is_whole(result, types)
            case g.FUNCTION:
                return self._signature(each)[:1] == [result]
            case g.CALL:
                return self._signature(self._at(words[0])) == [result, *types[1:]]
            case g.RETURN:
                return self._at(self._function.type).opcode == g.VOID
            case g.RETURN_VALUE:
                return types[0] == self._function.type
            case g.VARIABLE:
                return self._pointee(result) != -1 and self._at(result).operands[0] == words[0]
            case g.LOAD:
                return self._pointee(types[0]) == result
            case g.STORE:
                return self._pointee(types[0]) == types[1]
            case g.COPY | g.COPY_SIZED:
                return -1 not in map(self._pointee, types[:2])
            case g.PHI:
                return set(types) <= {result}
            case g.SHUFFLE:
                return self._shuffle(each, types)
            case g.EXTRACT:
                return self._part(types[0], words[1:]) == result
            case g.INSERT:
                return self._part(result, words[2:]) == types[0] and types[1] == result
            case g.SELECT:
                return self._element(types[0])[0] == g.BOOL and {*types[1:]} == {result}
            case g.BRANCH_IF:
                return self._at(types[0]).opcode == g.BOOL
        return self._chain(each, types) if each.opcode in _CHAINS else self._is_sound_arithmetic(each, types)
