"""Perl's `pack` and `unpack`, on top of `struct`."""

from __future__ import annotations

from math import ldexp
from struct import Struct
from struct import error as StructError

from .._lowlevel import wrapped
from .pack_templates import DIGITS_PER_BYTE, MOVES, NUMBERS, Item, parse

TYPE_CHECKING = False  # Importing typing would cost more than the rest of this module.
if TYPE_CHECKING:
    from typing import Any

_PADDING = b" \t\n\r\f\v\0"


def pack(template: str, *values: object) -> bytearray:
    """Return `values` as a `bytearray`, laid out by a template of Perl's `pack`.

    | Letters | Meaning |
    | --- | --- |
    | `c C`, `s S`, `i I l L`, `q Q` | signed and unsigned integers of 8, 16, 32 and 64 bits |
    | `s! S!`, `i! I!`, `l! L!`, `j J` | the host's short, int and long, and an integer as wide as a pointer |
    | `n N`, `v V` | unsigned 16 and 32 bits, big-endian and little-endian; signed with `!` |
    | `f`, `d F` | float and double |
    | `a A Z` | bytes, cut to the count or padded: with NULs, with spaces, with at least one NUL |
    | `H`, `b B` | a `str` of hex digits, and of bits with each byte's lowest or highest first |
    | `x`, `x!` | a NUL byte, and NULs up to a multiple of the count |
    | `@` | fills with NULs or cuts, up to the count's offset in the innermost group |

    A letter or a `(group)` may be followed by `<` or `>` for its byte order, then by a count: `4`, `[4]`,
    `*`, or a template's length, as in `x![d]`. `#` starts a comment. An integer may fit its width as signed
    or as unsigned. Where Perl would wrap a number, invent a missing value or drop a spare one, this raises.
    A template may nest 100 deep, and its counts may come to 2**24 items and 4 GiB.
    """
    packed = bytearray()
    used = _pack_items(parse(template), values, 0, packed)
    if used < len(values):
        raise ValueError(f"pack: too many values: {template!r} takes {used}, got {len(values)}")
    return packed


def unpack(template: str, data: object) -> list[Any]:
    """Return the list of values that `data`, any buffer, holds by a template of `pack`.

    `a`, `A` and `Z` give `bytes`, and `H`, `b` and `B` a `str`. As in Perl, `*` takes as many whole items
    as are left, and spare bytes are ignored. Data that is too short for a count raises `ValueError`.
    """
    values: list[Any] = []
    _unpack_items(parse(template), _as_bytes(data, "unpack: data"), 0, values)
    return values


def _as_bytes(data: Any, what: str) -> bytes:
    if isinstance(data, bytes):
        return data
    try:
        return memoryview(data).tobytes()
    except TypeError:
        advice = "; call .encode() on it" if isinstance(data, str) else ""
        raise TypeError(f"{what} must be bytes or a buffer, not {type(data).__name__}{advice}") from None


def _pack_items(items: list[Item], values: tuple[object, ...], used: int, packed: bytearray) -> int:
    """Append the items to `packed`, and return how many values are used up by then."""
    start = len(packed)
    for item in items:
        letter, count, left = item.letter, item.count, len(values) - used
        if letter in MOVES:
            end = (start if letter[0] == "@" else len(packed)) + item.length(count or 0, len(packed))
            del packed[end:]
            packed += bytes(end - len(packed))
        elif letter == "(" and count is not None:
            for _ in range(count):
                used = _pack_items(item.members, values, used, packed)
        elif letter == "(":
            while (before := used) < len(values):
                used = _pack_items(item.members, values, used, packed)
                if used == before:
                    raise ValueError("pack: a group with '*' takes no values, so it would never end")
        else:
            needed = 1 if letter not in NUMBERS else left if count is None else count
            if needed > left:
                raise ValueError(f"pack: too few values: {letter!r} needs {needed}, with {left} left")
            if letter in NUMBERS:
                packed += _pack_numbers(item, values[used : used + needed], used)
            else:
                convert = _pack_digits if letter in DIGITS_PER_BYTE else _pack_text
                packed += convert(item, values[used], f"pack: value {used} (for {letter!r})")
            used += needed
    return used


def _pack_numbers(item: Item, numbers: tuple[object, ...], first_index: int) -> bytes:
    code, size = NUMBERS[item.letter], item.length(1)
    layout = Struct(f"{item.order}{len(numbers)}{code}")
    try:
        return layout.pack(*numbers)
    except (StructError, OverflowError, TypeError):
        pass  # struct refuses whole floats and the other sign, and never says which value it refused.
    converted = []
    for index, number in enumerate(numbers, first_index):
        what = f"pack: value {index} (for {item.letter!r})"
        converted.append(
            _real(number, code, what) if code in "fd" else wrapped(number, 8 * size, code.islower(), what)
        )
    return layout.pack(*converted)


def _real(number: Any, code: str, what: str) -> float:
    try:
        real = ldexp(number, 0)  # Unlike float(), this does not parse text.
        Struct("=" + code).pack(real)
    except TypeError:
        raise TypeError(f"{what} must be a number, not {type(number).__name__}") from None
    except OverflowError:
        raise OverflowError(f"{what} is out of range: {number!r}") from None
    return real


def _pack_digits(item: Item, value: object, what: str) -> bytes:
    digits = value if isinstance(value, str) else _as_bytes(value, what).decode("latin-1")
    base, allowed, name = (
        (16, "0123456789abcdefABCDEF", "hex digit") if item.letter == "H" else (2, "01", "bit")
    )
    if stray := digits.strip(allowed):
        raise ValueError(f"{what} holds {stray[0]!r}, which is not a {name}")
    digits = digits[: item.count]
    size = item.length(len(digits))
    digits = digits.ljust(size * DIGITS_PER_BYTE[item.letter], "0") or "0"
    if item.letter == "b":
        packed = int(digits[::-1], base).to_bytes(size, "little")
    else:
        packed = int(digits, base).to_bytes(size, "big")
    return packed.ljust(item.length(item.count or 0), b"\0")


def _pack_text(item: Item, value: object, what: str) -> bytes:
    text = _as_bytes(value, what)
    terminator = 1 if item.letter == "Z" else 0
    count = len(text) + terminator if item.count is None else item.count
    return text[: max(count - terminator, 0)].ljust(count, b" " if item.letter == "A" else b"\0")


def _unpack_items(items: list[Item], data: bytes, offset: int, values: list[Any]) -> int:
    """Append the items' values to `values`, and return the offset after them."""
    start = offset
    for item in items:
        if item.letter != "(":
            offset = start if item.letter[0] == "@" else offset
            offset += _unpack_letter(item, data, offset, values)
        elif item.count is not None:
            for _ in range(item.count):
                offset = _unpack_items(item.members, data, offset, values)
        else:
            while (before := offset) < len(data):
                offset = _unpack_items(item.members, data, offset, values)
                if offset == before:
                    raise ValueError("unpack: a group with '*' takes no bytes, so it would never end")
    return offset


def _unpack_letter(item: Item, data: bytes, offset: int, values: list[Any]) -> int:
    """Append one letter's values to `values`, and return how many bytes they took."""
    letter, count, left = item.letter, item.count, len(data) - offset
    size = item.length(1) if letter in NUMBERS else 1
    if count is not None:
        length = item.length(count, offset)
    elif letter == "x!":
        length = item.length(len(data), offset)
    elif letter == "Z" and (nul := data.find(0, offset)) >= 0:
        length = nul + 1 - offset
    else:
        length = left - left % size
    if length > left:
        raise ValueError(
            f"unpack: too little data: {letter!r} needs {length} bytes at offset {offset}, with {left} left"
        )
    if letter in NUMBERS:
        values += Struct(f"{item.order}{length // size}{NUMBERS[letter]}").unpack_from(data, offset)
    elif letter not in MOVES:
        values.append(_unpack_text(item, data[offset : offset + length]))
    return length


def _unpack_text(item: Item, text: bytes) -> bytes | str:
    match item.letter:
        case "A":
            return text.rstrip(_PADDING)
        case "Z":
            return text.partition(b"\0")[0]
        case "H":
            return text.hex()[: item.count]
        case "b" | "B":
            step = -1 if item.letter == "b" else 1
            return "".join(f"{byte:08b}"[::step] for byte in text)[: item.count]
    return text
