"""Perl's `pack` and `unpack`, on top of `struct`."""

from __future__ import annotations

from functools import lru_cache
from math import ldexp
from struct import Struct
from struct import error as StructError

from clbind.runtime.numbers import wrapped

TYPE_CHECKING = False  # Importing typing would cost more than the rest of this module.
if TYPE_CHECKING:
    from typing import Any

# Perl's letter: the struct code and its size in bytes.
_NUMBERS = {
    "c": ("b", 1), "s": ("h", 2), "i": ("i", 4), "l": ("i", 4), "q": ("q", 8),
    "C": ("B", 1), "S": ("H", 2), "I": ("I", 4), "L": ("I", 4), "Q": ("Q", 8),
    "n": ("H", 2), "N": ("I", 4), "v": ("H", 2), "V": ("I", 4), "f": ("f", 4), "d": ("d", 8),
}  # fmt: skip
_FIXED_ORDER = {"n": ">", "N": ">", "v": "<", "V": "<"}
_TAKES_ORDER = "sSiIlLqQfd("
_LETTERS = "".join(_NUMBERS) + "xaAZH"
_WHITESPACE = " \t\n\r\f\v"
_PADDING = _WHITESPACE.encode() + b"\0"


class _Item:
    """One letter or group of a template. A count of `None` stands for `*`."""

    __slots__ = ("count", "letter", "members", "order")

    def __init__(self, letter: str, members: list[_Item]) -> None:
        self.letter = letter
        self.members = members
        self.count: int | None = 1
        self.order = _FIXED_ORDER.get(letter, "=")

    def set_order(self, order: str) -> None:
        if self.letter in _TAKES_ORDER:
            if self.order not in ("=", order):
                raise ValueError("'<' and '>' contradict each other")
            self.order = order
            for member in self.members:
                member.set_order(order)


def pack(template: str, *values: object) -> bytes:
    """Return `values` as bytes, laid out by a template of Perl's `pack`.

    | Letters | Meaning |
    | --- | --- |
    | `c C`, `s S`, `i I l L`, `q Q` | signed and unsigned integers of 8, 16, 32 and 64 bits |
    | `n N`, `v V` | unsigned 16 and 32 bits, big-endian and little-endian |
    | `f d` | float and double |
    | `a A Z` | bytes, cut to the count or padded: with NULs, with spaces, with at least one NUL |
    | `H` | a `str` of hex digits |
    | `x` | a NUL byte |

    A letter or a `(group)` may be followed by `<` or `>` for its byte order, then by a count or `*`.
    An integer may fit its width as signed or as unsigned. Where Perl would wrap a number, invent a
    missing value or drop a spare one, this raises.
    """
    pieces: list[bytes] = []
    used = _pack_items(_parse(template), values, 0, pieces)
    if used < len(values):
        raise ValueError(f"pack: too many values: {template!r} takes {used}, got {len(values)}")
    return b"".join(pieces)


def unpack(template: str, data: object) -> list[Any]:
    """Return the list of values that `data`, any buffer, holds by a template of `pack`.

    `a`, `A` and `Z` give `bytes`, and `H` a `str`. As in Perl, `*` takes as many whole items as are
    left, and spare bytes are ignored. Data that is too short for a count raises `ValueError`.
    """
    values: list[Any] = []
    _unpack_items(_parse(template), _as_bytes(data, "unpack: data"), 0, values)
    return values


@lru_cache(maxsize=256)
def _parse(template: str) -> list[_Item]:
    if not isinstance(template, str):
        raise TypeError(f"a pack template must be a str, not {type(template).__name__}")
    try:
        return _parse_items(list(reversed(template)), in_group=False)
    except ValueError as error:
        raise ValueError(f"pack template {template!r}: {error}") from None


def _parse_items(unread: list[str], in_group: bool) -> list[_Item]:
    """Parse to the end of the group or template. The next character is the last of `unread`."""
    items: list[_Item] = []
    while unread:
        letter = unread.pop()
        if letter in _WHITESPACE:
            continue
        if letter == ")" and in_group:
            return items
        if letter != "(" and letter not in _LETTERS:
            raise ValueError(f"unexpected {letter!r}; the letters are {' '.join(_LETTERS)}")
        item = _Item(letter, _parse_items(unread, in_group=True) if letter == "(" else [])
        while unread and unread[-1] in "<>":
            if letter not in _TAKES_ORDER:
                raise ValueError(f"{unread[-1]!r} cannot follow {letter!r}")
            item.set_order(unread.pop())
        digits = ""
        while unread and unread[-1] in "0123456789":
            digits += unread.pop()
        if digits:
            item.count = int(digits)
        elif unread and unread[-1] == "*":
            unread.pop()
            item.count = None
        items.append(item)
    if in_group:
        raise ValueError("'(' is never closed")
    return items


def _as_bytes(data: Any, what: str) -> bytes:
    if isinstance(data, bytes):
        return data
    try:
        return memoryview(data).tobytes()
    except TypeError:
        advice = "; call .encode() on it" if isinstance(data, str) else ""
        raise TypeError(f"{what} must be bytes or a buffer, not {type(data).__name__}{advice}") from None


def _pack_items(items: list[_Item], values: tuple[object, ...], used: int, pieces: list[bytes]) -> int:
    """Append the packed items to `pieces`, and return how many values are used up by then."""
    for item in items:
        letter, count, left = item.letter, item.count, len(values) - used
        if letter == "x":
            pieces.append(bytes(count or 0))
        elif letter == "(" and count is not None:
            for _ in range(count):
                used = _pack_items(item.members, values, used, pieces)
        elif letter == "(":
            while (before := used) < len(values):
                used = _pack_items(item.members, values, used, pieces)
                if used == before:
                    raise ValueError("pack: a group with '*' takes no values, so it would never end")
        else:
            needed = 1 if letter not in _NUMBERS else left if count is None else count
            if needed > left:
                raise ValueError(f"pack: too few values: {letter!r} needs {needed}, with {left} left")
            if letter in _NUMBERS:
                pieces.append(_pack_numbers(item, values[used : used + needed], used))
            else:
                pieces.append(_pack_text(item, values[used], f"pack: value {used} (for {letter!r})"))
            used += needed
    return used


def _pack_numbers(item: _Item, numbers: tuple[object, ...], first_index: int) -> bytes:
    code, size = _NUMBERS[item.letter]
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


def _pack_text(item: _Item, value: object, what: str) -> bytes:
    letter, count = item.letter, item.count
    if letter == "H":
        digits = value if isinstance(value, str) else _as_bytes(value, what).decode("latin-1")
        if stray := digits.strip("0123456789abcdefABCDEF"):
            raise ValueError(f"{what} holds {stray[0]!r}, which is not a hex digit")
        count = len(digits) if count is None else count
        return bytes.fromhex(digits[:count].ljust(count + count % 2, "0"))
    text = _as_bytes(value, what)
    terminator = 1 if letter == "Z" else 0
    count = len(text) + terminator if count is None else count
    return text[: max(count - terminator, 0)].ljust(count, b" " if letter == "A" else b"\0")


def _unpack_items(items: list[_Item], data: bytes, offset: int, values: list[Any]) -> int:
    """Append the items' values to `values`, and return the offset after them."""
    for item in items:
        if item.letter != "(":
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


def _unpack_letter(item: _Item, data: bytes, offset: int, values: list[Any]) -> int:
    """Append one letter's values to `values`, and return how many bytes they took."""
    letter, count, left = item.letter, item.count, len(data) - offset
    code, size = _NUMBERS.get(letter, ("", 1))
    if count is not None:
        length = (count + 1) // 2 if letter == "H" else count * size
    elif letter == "Z" and (nul := data.find(0, offset)) >= 0:
        length = nul + 1 - offset
    else:
        length = left - left % size
    if length > left:
        raise ValueError(
            f"unpack: too little data: {letter!r} needs {length} bytes at offset {offset}, with {left} left"
        )
    if code:
        values += Struct(f"{item.order}{length // size}{code}").unpack_from(data, offset)
    elif letter != "x":
        text = data[offset : offset + length]
        if letter == "A":
            text = text.rstrip(_PADDING)
        elif letter == "Z":
            text = text.partition(b"\0")[0]
        values.append(text.hex()[:count] if letter == "H" else text)
    return length
