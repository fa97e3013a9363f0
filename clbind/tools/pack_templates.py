"""Parses the templates of `pack` and `unpack`."""

from __future__ import annotations

import re
from functools import lru_cache
from struct import calcsize

MAX_DEPTH = 100
MAX_ITEMS = 1 << 24
MAX_BYTES = 1 << 32

_LONG, _POINTER = ({4: "i", 8: "q"}[calcsize(code)] for code in "lP")
# Perl's letter, and the code that `struct` has for it.
NUMBERS = {
    "c": "b", "s": "h", "i": "i", "l": "i", "q": "q", "j": _POINTER,
    "C": "B", "S": "H", "I": "I", "L": "I", "Q": "Q", "J": _POINTER.upper(),
    "n": "H", "N": "I", "v": "H", "V": "I", "f": "f", "d": "d", "F": "d",
    "s!": "h", "i!": "i", "l!": _LONG, "S!": "H", "I!": "I", "L!": _LONG.upper(),
    "n!": "h", "N!": "i", "v!": "h", "V!": "i",
}  # fmt: skip
DIGITS_PER_BYTE = {"H": 2, "b": 8, "B": 8}
MOVES = "x", "x!", "@", "@!"
_LETTERS = *NUMBERS, *MOVES, *"aAZ", *DIGITS_PER_BYTE
_FIXED_ORDER = {"n": ">", "N": ">", "v": "<", "V": "<"}
_TAKES_ORDER = "sSiIlLqQjJfdF("
_BLANKS = re.compile(r"(?:\s+|#.*)*+", re.ASCII)
_MODIFIERS = re.compile(r"[!<>]*")
_COUNT = re.compile(r"(\*)|([0-9]+)|\[([0-9]+)\]|(\[)|")


class Item:
    """One letter, with its `!`, or one group. A count of `None` stands for `*`."""

    __slots__ = ("count", "letter", "members", "order")

    def __init__(self, letter: str, members: list[Item]) -> None:
        self.letter = letter
        self.members = members
        self.count: int | None = 1
        self.order = _FIXED_ORDER.get(letter[0], "=")

    def set_order(self, order: str) -> None:
        """Give a byte order to it, or to those of its members that take one."""
        if self.letter[0] in _TAKES_ORDER:
            if self.order not in ("=", order):
                raise ValueError("'<' and '>' contradict each other")
            self.order = order
            for member in self.members:
                member.set_order(order)

    def length(self, count: int, offset: int = 0) -> int:
        """The bytes that a letter takes with this count, at this offset."""
        if self.letter in NUMBERS:
            return count * calcsize("=" + NUMBERS[self.letter])
        if self.letter == "x!":
            return count and -offset % count
        return -(-count // DIGITS_PER_BYTE.get(self.letter, 1))


@lru_cache(maxsize=256)
def parse(template: str) -> list[Item]:
    """The items of a template that is well formed and within the limits."""
    if not isinstance(template, str):
        raise TypeError(f"a pack template must be a str, not {type(template).__name__}")
    try:
        items = _Parser(template).items(closer="", depth=0)
        _cost(items)
    except ValueError as error:
        shown = template if len(template) <= 80 else template[:77] + "..."
        raise ValueError(f"pack template {shown!r}: {error}") from None
    return items


class _Parser:
    def __init__(self, template: str) -> None:
        self._template, self._position = template, 0

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._template, self._position)
        assert match  # Each pattern matches the empty string.
        self._position = match.end()
        return match

    def items(self, closer: str, depth: int) -> list[Item]:
        """Parse up to a closing bracket, or to the end if `closer` is empty."""
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested past the limit of {MAX_DEPTH} levels")
        items: list[Item] = []
        while True:
            self._take(_BLANKS)
            letter = self._template[self._position : self._position + 1]
            self._position += len(letter)
            if letter == closer:
                return items
            if not letter:
                raise ValueError(f"a {closer!r} is missing")
            items.append(self._item(letter, depth))

    def _item(self, letter: str, depth: int) -> Item:
        if letter != "(" and letter not in _LETTERS:
            raise ValueError(f"unexpected {letter!r}; the letters are {' '.join(_LETTERS)}")
        members = self.items(")", depth + 1) if letter == "(" else []
        modifiers = dict.fromkeys(self._take(_MODIFIERS)[0])
        item = Item(letter + "!" * ("!" in modifiers), members)
        for modifier in modifiers:
            if not (item.letter in _LETTERS if modifier == "!" else letter in _TAKES_ORDER):
                raise ValueError(f"{modifier!r} cannot follow {letter!r}")
            if modifier != "!":
                item.set_order(modifier)
        star, plain, bracketed, template = self._take(_COUNT).groups()
        if star:
            item.count = None
        elif digits := plain or bracketed:
            item.count = int(digits.lstrip("0")[:20] or 0)  # Twenty digits are past every limit.
        elif template:
            item.count = _measure(self.items("]", depth + 1))
        if (item.count or 0) > MAX_BYTES:
            raise ValueError(f"the count of {letter!r} is past the limit of {MAX_BYTES}")
        return item


def _measure(items: list[Item]) -> int:
    """The length of a template that stands for a count."""
    total = 0
    for item in items:
        if item.count is None or item.letter[0] == "@":
            raise ValueError("'*' and '@' have no length, so they cannot stand between '[' and ']'")
        total += item.count * _measure(item.members) if item.letter == "(" else item.length(item.count, total)
    return total


def _cost(items: list[Item]) -> tuple[int, int]:
    """How many items the counts make, and at most how many bytes. It raises if either is past its limit."""
    steps = size = 0
    for item in items:
        count = 1 if item.count is None else item.count
        if item.letter == "(":
            inner_steps, inner_size = _cost(item.members)
            steps, size = steps + count * max(inner_steps, 1), size + count * inner_size
        else:
            steps, size = steps + 1, size + item.length(count, offset=1)
    if steps > MAX_ITEMS:
        raise ValueError(f"its groups repeat past the limit of {MAX_ITEMS} items; '*' follows the data")
    if size > MAX_BYTES:
        raise ValueError(f"its counts come to more than the limit of {MAX_BYTES} bytes")
    return steps, size
