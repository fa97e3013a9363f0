"""The kinds of value that instructions give and take, where no closer rule in checks.py applies.

A signature has a letter for the result, and then one for each operand that is a value. A letter for numbers
also stands for vectors of them.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import grammar as g

_ANY = "."  # but a function
_KINDS = {
    "b": {g.BOOL}, "i": {g.INT}, "f": {g.FLOAT}, "n": {g.INT, g.FLOAT}, "p": {g.POINTER},
    "x": {g.INT, g.FLOAT, g.POINTER}, "S": {g.STRUCT}, "F": {g.FUNCTION},
    "m": {g.IMAGE}, "s": {g.SAMPLER}, "M": {g.SAMPLED_IMAGE}, "e": {g.EVENT}, "E": {g.DEVICE_EVENT},
    "P": {g.PIPE}, "r": {g.RESERVATION}, "q": {g.QUEUE},
    "R": {g.STRUCT, g.POINTER},  # an ndrange_t, which compilers pass either way
}  # fmt: skip


def _table(signatures: dict[str, str]) -> dict[int, str]:
    return {each: text.replace(" ", "") for text, listed in signatures.items() for each in g.numbers(listed)}


INSTRUCTIONS = _table({
    ". F": "57", ". ppi": "64", "i p": "69 321", ". .i": "77", ". ..i": "78",
    # images
    "s": "45", "M ms": "86", "n Mn": "88", "n mn": "98", ". mnn": "99", "m M": "100",
    "i m": "101 102 104 106 107", "i mi": "103",
    # arithmetic
    "x x": "124", "f ff": "142 148", "S ii": "149-152", "b b": "154 155", "b f": "156-160",
    "i iiii": "201-205", "b pp": "401 402", "i pp": "403",
    # barriers and atomics
    ". iii": "224 225", "x piix": "227 229 232-242", ". piix": "228 319", "x piiixx": "230 231",
    "b pii": "318", ". p": "256 257",
    # groups
    "e ippii": "259", ". iip": "260", "b ib": "261 262 334 335 362-364", ". i.i": "263 337 345-348 365 366",
    "i ii": "264 267 268 270 271 342-344 349 351 353 354 356 357 359-361",
    "f if": "265 266 269 350 352 355 358", "b i": "333 336 340 341", ". i": "338 339",
    # pipes
    "i Ppii": "274 275", "i Pripii": "276 277", "r Piii": "278 279", ". Prii": "280 281", "b r": "282",
    "i Pii": "283 284", "r iPiii": "285 286", ". iPrii": "287 288",
    # device queues
    "i qipp": "291", "i qiRippFpii": "292", "i RFpii": "293 294", "i iFpii": "325",
    "i Fpii": "295 296 326", ". Eip": "297 298 301 302", "E": "299", "b E": "300", "q": "303",
})  # fmt: skip

# Those of the set OpenCL.std, which have just so many values, but for printf.
LIBRARY = _table({
    "f f": "0-6 8 9 11 12 14-23 25 35 37-41 53 55-57 59-67 69-74 76-81 83-88 90-94 96 100 103 106 107 "
    "109 110",
    "f ff": "7 10 13 24 27-29 32 43 44 47 48 50 51 68 75 82 89 97 98 101 104 105 108",
    "f fff": "26 42 95 99 102", "f fp": "30 31 36 45 58", "f ffp": "52", "i f": "33", "f fi": "34 49 54",
    "f i": "46", "i i": "141 151 152 166 201", "i ii": "142-148 156-165 169 170 202 203",
    "i iii": "149 150 153-155 167 168 204", "n ip": "171", ". nip": "172", "f ip": "173 174 179",
    ". fip": "175-178 180 181", "n ni": "182", "n nni": "183 187", "i p": "184", ". pi": "185",
    "n nnn": "186",
})  # fmt: skip
PRINTF = 184
END_WITH_A_NUMBER = g.numbers("171 174 176 178 179 181")  # such as the lanes of vloadn


def fits(signature: str, kinds: Sequence[int]) -> bool:
    """Whether a result and operands have the opcodes of the right types. A function has its own opcode."""
    return all(
        kind != g.FUNCTION if letter == _ANY else kind in _KINDS[letter]
        for letter, kind in zip(signature.ljust(len(kinds), _ANY), kinds, strict=False)
    )
