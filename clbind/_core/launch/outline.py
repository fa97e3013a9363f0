"""Finds in source text what can be asked about a type: its members' names, and which of them are arrays.

C cannot list a struct's members, and asking for one that is not there fails a build. So this keeps only what
holds whichever way the conditionals go. All sizes, offsets and types then come from the compiler.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

_TOKEN = re.compile(
    r"""^[ \t]*(\#)[ \t]*(\w*).* | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+' | ([\w$]+|\S)""",
    re.MULTILINE | re.VERBOSE,
)
_MACRO = re.compile(r"""(?:\#[ \t]*define[ \t]+|(?<!\S)["']?-D[\s"']*)(\w++)(?!\()""")
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w++)(\([^)\n]*\))?(.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*(\w+)(.*)")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_BRANCHES = {
    "if": "#if",
    "ifdef": "#if",
    "ifndef": "#if",
    "elif": "#elif",
    "else": "#else",
    "endif": "#endif",
}
_RECORDS = "struct", "union"
QUALIFIERS = {"const", "volatile", "restrict"} | {
    prefix + space for prefix in ("", "__") for space in ("global", "constant", "local", "private", "generic")
}
_DEEPEST = 16


class Outline(NamedTuple):
    """What the text shows of a type. For an array, all but `rank` is about its elements."""

    rank: int = 0
    keyword: str = ""  # "struct", "union", or "incomplete" for a type with no size
    members: tuple[tuple[str, Outline], ...] = ()


class _Group(NamedTuple):
    opener: str
    items: list[_Item]


_Item: TypeAlias = str | _Group


def _opens(item: _Item, opener: str) -> bool:
    return isinstance(item, _Group) and item.opener == opener


def _live_lines(text: str) -> Iterator[str]:
    """The lines that no `#if 0` disables. Such a conditional starts at its next branch instead."""
    levels: list[str] = []  # for each open conditional: "dead", "taken" after its #else, or "open"
    for line in text.split("\n"):
        directive, condition = found.groups() if (found := _DIRECTIVE.match(line)) else ("", "")
        branch, state = _BRANCHES.get(directive), levels[-1] if levels else "open"
        if branch == "#if":
            levels.append("dead" if condition.strip() == "0" else "open")
        elif branch and state != "open":
            levels[-1:] = {"#elif": ["open"], "#else": ["taken"], "#endif": []}[branch]
            line = "#if" if branch == "#elif" else ""
        elif branch == "#endif":
            del levels[-1:]
        if "dead" not in levels:
            yield line


def _attribute_macros(text: str) -> dict[str, bool]:
    """The macros that stand for an attribute or for nothing, and whether each takes arguments."""
    meanings = defaultdict(set)
    for name, parameters, body in _DEFINITION.findall(text):
        is_attribute = re.fullmatch(r"(?:__attribute__\s*\(\(.*\)\))?", body.strip())
        meanings[name].add(bool(parameters) if is_attribute else None)
    return {name: True in each for name, each in meanings.items() if each in ({True}, {False})}


def _groups(text: str) -> list[_Group]:
    """The whole text and each bracketed part of it, without qualifiers and attributes."""
    text = "\n".join(_live_lines(text))
    attributes = _attribute_macros(text) | {"__attribute__": True}
    stack = [_Group("", [])]
    groups = stack.copy()
    for _, directive, word in _TOKEN.findall(text):
        opener, items = stack[-1]
        if word in _CLOSERS:
            stack.append(group := _Group(word, []))
            groups.append(group)
            if items and isinstance(items[-1], str) and attributes.get(items[-1]):
                items.pop()
            else:
                items.append(group)
        elif word == _CLOSERS.get(opener):
            stack.pop()
        elif (
            (token := _BRANCHES.get(directive, word))
            and token not in QUALIFIERS
            and attributes.get(token, True)
        ):
            items.append(token)
    return groups


def _declarators(statement: Sequence[_Item]) -> Iterator[tuple[str, int, Sequence[_Item]]]:
    """Each plain name that a statement declares, its array's rank, and the words of its type."""
    pieces: list[list[_Item]] = [[]]
    for item in statement:
        if item == ",":
            pieces.append([])
        else:
            pieces[-1].append(item)
    specifiers: list[_Item] = []
    for piece in pieces:
        rank = 0
        while piece and _opens(piece[-1], "["):
            piece.pop()
            rank += 1
        if piece is pieces[0]:
            specifiers = [item for item in piece[:-1] if item != "*"]
        is_plain = specifiers and piece and ":" not in piece and specifiers[-1] not in _RECORDS
        if is_plain and isinstance(name := piece[-1], str) and name.isidentifier():
            yield name, rank, () if "*" in piece else specifiers


def _common(first: Outline, second: Outline) -> Outline:
    """What two definitions of one name agree on."""
    if first[:2] != second[:2]:
        incomplete = "incomplete" in (first.keyword, second.keyword)
        return Outline(min(first.rank, second.rank), "incomplete" * incomplete)
    others = dict(second.members)
    shared = tuple((name, _common(each, others[name])) for name, each in first.members if name in others)
    return first._replace(members=shared)


class Outlines:
    """The typedefs, structs and unions of a text that has no comments."""

    def __init__(self, text: str, options: str) -> None:
        self._macros = set(_MACRO.findall(f"{text}\n{options}"))
        self.has_struct_macros = bool(re.search(r"#[ \t]*define\b.*\b(?:struct|union)\b", text))
        self._definitions: dict[str, list[tuple[int, Sequence[_Item]]]] = defaultdict(list)
        self._known: dict[str, Outline] = {"void": Outline(0, "incomplete")}
        for _, items in _groups(text):
            statement: list[_Item] = []
            keyword = ""
            for item in items:
                if item == ";":
                    if "typedef" in statement:
                        for name, rank, words in _declarators(statement[statement.index("typedef") + 1 :]):
                            self._definitions[name].append((rank, words))
                    statement, keyword = [], ""
                elif item not in _BRANCHES.values():
                    if item in _RECORDS:
                        keyword = str(item)
                    elif keyword and _opens(item, "{") and isinstance(tag := statement[-1], str):
                        self._definitions[f"{keyword} {tag}"].append((0, (keyword, item)))
                    statement.append(item)

    def __contains__(self, name: str) -> bool:
        return name in self._definitions

    def of(self, name: str, depth: int = 0) -> Outline:
        """The outline of a typedef's name, or of one such as `struct point`."""
        if name not in self._known:
            self._known[name] = Outline()  # for a name that is defined by itself
            if name in self and name.split()[-1] not in self._macros:
                each = (self._declared(*how, depth + 1) for how in self._definitions[name])
                self._known[name] = reduce(_common, each)
            elif name.partition(" ")[0] in _RECORDS:
                self._known[name] = Outline(0, "incomplete")
        return self._known[name]

    def _declared(self, rank: int, specifiers: Sequence[_Item], depth: int) -> Outline:
        keyword = next((str(item) for item in specifiers if item in _RECORDS), "")
        body = next((item for item in specifiers if isinstance(item, _Group) and item.opener == "{"), None)
        words = [item for item in specifiers if isinstance(item, str)]
        if depth > _DEEPEST:
            found = Outline()
        elif keyword and body:
            found = Outline(0, keyword, self._members(body.items, depth + 1))
        else:
            is_name = len(words) == len(specifiers) == 1 + bool(keyword)
            found = self.of(" ".join(words), depth) if is_name else Outline()
        return found._replace(rank=found.rank + rank)

    def _members(self, body: list[_Item], depth: int) -> tuple[tuple[str, Outline], ...]:
        levels: list[list[Outline]] = [[Outline()]]  # for each open conditional, the branches so far
        exhaustive: set[int] = set()  # the levels that have come to an #else
        statement: list[_Item] = []
        for item in body:
            found: Sequence[tuple[str, Outline]] = ()
            if item == "#if":
                levels.append([Outline()])
                exhaustive.discard(len(levels))
            elif item in _BRANCHES.values() and len(levels) == 1:
                return ()
            elif item in ("#elif", "#else"):
                levels[-1].append(Outline())
                if item == "#else":
                    exhaustive.add(len(levels))
            elif item == "#endif":
                branches = levels.pop()
                found = reduce(_common, branches).members if len(levels) + 1 in exhaustive else ()
            elif item == ";":
                found, statement = self._declared_members(statement, depth), []
            else:
                statement.append(item)
            levels[-1][-1] = Outline(members=(*levels[-1][-1].members, *found))
        return levels[0][0].members

    def _declared_members(self, statement: list[_Item], depth: int) -> Sequence[tuple[str, Outline]]:
        if len(statement) == 2 and _opens(statement[1], "{"):  # An anonymous member lends its own.
            return self._declared(0, statement, depth).members
        return [
            (name, self._declared(rank, specifiers, depth))
            for name, rank, specifiers in _declarators(statement)
            if name not in self._macros
        ]
