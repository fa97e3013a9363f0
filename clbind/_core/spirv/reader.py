"""Splits a module into instructions, and checks its form. Drivers end the process on most damage."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

from . import grammar as g

LARGEST_MODULE = 32 << 20
_HEADER = 5
_OTHER_FORMATS = {
    b"BC\xc0\xde": "; it is LLVM bitcode, which llvm-spirv translates",
    b"; SP": "; it is assembly text, which spirv-as translates",
}


class Damage(Exception):
    """What is wrong with a module."""


class Instruction(NamedTuple):
    at: int  # its first byte
    opcode: int
    type: int  # of its result, or 0
    result: int
    operands: list[int]  # the other words, less its string
    text: str
    references: list[tuple[str, int]]  # each id that it uses, after its letter in `grammar.Shape`

    def damage(self, problem: str) -> Damage:
        return Damage(f"the instruction at byte {self.at} (opcode {self.opcode}) {problem}")


def words_of(data: bytes) -> array[int]:
    """A module's words, in the host's byte order."""
    if not g.is_spirv(data):
        hint = _OTHER_FORMATS.get(data[:4], "")
        raise Damage(f"it starts with {data[:4]!r}, not with the magic number of SPIR-V{hint}")
    if len(data) > LARGEST_MODULE:
        raise Damage(
            f"it has more than the {LARGEST_MODULE >> 20} MiB that clbind takes; split it, and link the parts"
        )
    if len(data) % 4 or len(data) <= 4 * _HEADER:
        raise Damage(f"its {len(data)} bytes are not a header and whole words; it may be cut short")
    words = array("I", data)
    if words[0] != g.MAGIC:
        words.byteswap()
    if words[1] & 0xFF0000FF or words[4]:
        raise Damage("its header is garbled")
    return words


def _string(words: list[int], start: int) -> tuple[str, int] | None:
    """The string that starts at a word, and the place of the word after it."""
    end = next((place for place in range(start, len(words)) if not words[place] >> 24), None)
    if end is None:
        return None
    raw, _, padding = b"".join(each.to_bytes(4, "little") for each in words[start : end + 1]).partition(b"\0")
    if len(padding) > 3 or any(padding):
        return None
    return raw.decode(errors="replace"), end + 1


def _decoded(at: int, opcode: int, words: list[int]) -> Instruction:
    blank = Instruction(at, opcode, 0, 0, words, "", [])
    if opcode >= g.FIRST_EXTENSION:
        return blank
    if (shape := g.SHAPES.get(opcode)) is None:
        raise blank.damage("is none of OpenCL's")
    own, operands, text, references, place = {"T": 0, "R": 0}, [], "", [], 0
    rest = cycle(shape.rest)
    letters = iter(shape.letters)
    while (letter := next(letters, "")) or place < len(words):
        if place >= len(words) or not (letter := letter or next(rest, "")):
            raise blank.damage("has the wrong length")
        if letter == "s":
            if (found := _string(words, place)) is None:
                raise blank.damage("has a string with no end")
            text, place = found
            continue
        word, place = words[place], place + 1
        if letter in own:
            own[letter] = word
        else:
            operands.append(word)
        if letter in "Ttvli":
            references.append((letter.lower(), word))
    if shape.rest and (len(operands) - len(shape.letters.strip("TR"))) % len(shape.rest):
        raise blank.damage("has the wrong length")
    if "R" in shape.letters and not own["R"]:
        raise blank.damage("defines the id 0")
    return Instruction(at, opcode, own["T"], own["R"], operands, text, references)


def instructions(words: array[int]) -> Iterator[Instruction]:
    place = _HEADER
    while place < len(words):
        length, opcode = divmod(words[place], 1 << 16)
        if not 0 < length <= len(words) - place:
            raise Damage(f"the instruction at byte {4 * place} has {length} words; it may be cut short")
        yield _decoded(4 * place, opcode, words[place + 1 : place + length].tolist())
        place += length
