"""The instructions that a module for OpenCL may have, by the numbers of the SPIR-V 1.6 specification."""

from __future__ import annotations

from typing import NamedTuple

MAGIC = 0x07230203
FIRST_EXTENSION = 4096  # Opcodes and enumerations from here on are vendors', of which nothing is known.

NAME, STRING, EXTENSION, IMPORT, EXTENDED = 5, 7, 10, 11, 12
MEMORY_MODEL, ENTRY_POINT, CAPABILITY, DECORATE, DECORATION_GROUP, GROUP_DECORATE = 14, 15, 17, 71, 73, 74
VOID, BOOL, INT, FLOAT, VECTOR, IMAGE, SAMPLER, ARRAY, STRUCT = 19, 20, 21, 22, 23, 25, 26, 28, 30
POINTER, FUNCTION_TYPE, QUEUE, PIPE, FORWARD_POINTER = 32, 33, 37, 38, 39
TRUE, FALSE, CONSTANT, SPECIAL_TRUE, SPECIAL_FALSE, SPECIAL = 41, 42, 43, 48, 49, 50
FUNCTION, PARAMETER, FUNCTION_END, CALL, VARIABLE, LOAD, STORE = 54, 55, 56, 57, 59, 61, 62
COPY, COPY_SIZED, SHUFFLE, EXTRACT, INSERT, SELECT, BRANCH_IF = 63, 64, 79, 81, 82, 169, 250
SAMPLED_IMAGE, EVENT, DEVICE_EVENT, RESERVATION = 27, 34, 35, 36
SOURCE, EXECUTION_MODE, GROUP_MEMBER_DECORATE, LOOP_MERGE = 3, 16, 75, 246
COMPOSITE, NULL, SPECIAL_COMPOSITE, SPECIAL_OPERATION, CONSTRUCT, BITCAST = 44, 46, 51, 52, 80, 124
PHI, LABEL, SWITCH, RETURN, RETURN_VALUE = 245, 248, 251, 253, 254

# Storage classes, then decorations, then the values of PARAMETER_TRAIT
CONSTANT_SPACE, INPUT, LOCAL, GLOBAL, GENERIC = 0, 1, 4, 5, 8
SPECIAL_ID, PACKED, BUILT_IN, PARAMETER_TRAIT, LINKAGE = 1, 10, 11, 38, 41
ZERO_EXTENDED, SIGN_EXTENDED, BY_VALUE, NOT_WRITTEN = 0, 1, 2, 6


def is_spirv(data: bytes) -> bool:
    return MAGIC in (int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big"))


def numbers(text: str) -> frozenset[int]:
    """The set that a text such as "1 4-6" lists."""
    ends = (word.partition("-") for word in text.split())
    return frozenset(each for low, _, high in ends for each in range(int(low), int(high or low) + 1))


TYPES = numbers("19-23 25-28 30-38 322 327")
PIPE_TRANSFERS = numbers("274-277")
TERMINATORS = numbers("249-251 253-255")
# Those that stand outside functions, and those that may stand anywhere.
DECLARATIONS = TYPES | numbers("2-7 10-11 14-17 39 41-46 48-52 71-75 323 330-332")
ANYWHERE = numbers("0 1 8 12 59 317")
CAPABILITIES = numbers("4-15 17-20 22 38-39 43-44 46-47 58-68 71")
STORAGE_CLASSES = numbers("0-1 4-5 7-8 11")
BUILT_INS = numbers("24-34 36-41")
PARAMETER_TRAITS = numbers("0-7")
# Opcodes, capabilities, modes and decorations of extensions that later versions took in.
ADOPTED = numbers("4450-4455 4459-4470 5632-5635 6016-6019")
IMAGE_MASKS = {88: 2, 98: 2, 99: 3}  # the place of the mask in each read and write, which values follow


class Shape(NamedTuple):
    """An instruction's operands, a letter each: the result's `T`ype, the `R`esult, a `t`ype, a `v`alue, a
    `l`abel, any `i`d, a `n`umber or a `s`tring. `rest` repeats after them, and `+` is left unread.
    """

    letters: str
    rest: str = ""


_SHAPES = {
    Shape(""): "0 56 253 255 317",
    Shape("n"): "17",
    Shape("nn"): "14",
    Shape("nn", "+"): "3",
    Shape("nis", "i"): "15",
    Shape("s"): "2 4 10 330",
    Shape("i", "i"): "74",
    Shape("is"): "5",
    Shape("in", "n"): "16 71 331 332",
    Shape("ins"): "6",
    Shape("inn"): "8",
    Shape("inn", "n"): "72",
    Shape("i", "in"): "75",
    Shape("tn"): "39",
    Shape("R"): "19 20 26 34-37 73 248 322 327",
    Shape("Rs"): "7 11 31",
    Shape("Rn"): "38",
    Shape("Rn", "n"): "22",
    Shape("Rnn"): "21",
    Shape("Rnt"): "32",
    Shape("R", "t"): "30",
    Shape("Rt"): "27",
    Shape("Rt", "t"): "33",
    Shape("Rtn"): "23",
    Shape("Rtv"): "28",
    Shape("Rtnnnnnn", "n"): "25",
    Shape("TR"): "1 41 42 46 48 49 55 299 303",
    Shape("TRn", "n"): "43 50 52",
    Shape("TRnnn"): "45 323",
    Shape("TRnt"): "54",
    Shape("TRn", "v"): "59",
    Shape("TRin", "+"): "12",
    Shape("TR", "v"): "44 51 80",
    Shape("TR", "vl"): "245",
    Shape("TRv", "v"): "57 65-67 70 292",
    Shape("TRv", "n"): "61 81",
    Shape("TRvn"): "123",
    Shape("TRvnv", "v"): "264-271 342 349-364",
    Shape("TRvv", "n"): "79 82 88 98",
    Shape(
        "TRv"
    ): "69 83 100-102 104 106 107 109-115 117-122 124 126 127 154-160 168 200 204 205 282 300 321 324 328 "
    "333 400",
    Shape(
        "TRvv"
    ): "77 86 103 128-142 148-152 161-167 170-191 194-199 261 262 334-336 338-340 343 344 401-403",
    Shape("TRvvv"): "60 78 169 202 203 227 232 233 263 283 284 304 318 337 341 345-348 365 366",
    Shape("TRvvvv"): "201 229 234-242 274 275 278 279 291 295 296 326",
    Shape("TRvvvvv"): "285 286 293 294 325",
    Shape("TRvvvvvv"): "230 231 259 276 277",
    Shape("v"): "254 297 298",
    Shape("vn"): "256 257",
    Shape("vv"): "225 301",
    Shape("vv", "n"): "62 63",
    Shape("vvv"): "224 260 302 319 329",
    Shape("vvv", "n"): "64 99",
    Shape("vvvv"): "228 280 281",
    Shape("vvvvv"): "287 288",
    Shape("l"): "249",
    Shape("ln"): "247",
    Shape("lln", "n"): "246",
    Shape("vll", "n"): "250",
    Shape("vl", "n"): "251",
}
SHAPES = {opcode: shape for shape, opcodes in _SHAPES.items() for opcode in numbers(opcodes)}
