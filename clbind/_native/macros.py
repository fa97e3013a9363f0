"""Writes the macros of `-D` without white space or quotes, which each driver treats its own way.

PoCL and Oclgrind drop every double quote, escaped or not, so the preprocessor has to make the strings.
"""

import os
import re
from collections.abc import Iterable

_QUOTE = "__clbind_quote"
_TOKEN = re.compile(
    r"""(?P<blank>(?:\\?\s|/\*.*?\*/|//[^\n]*)+) | "(?P<string>(?:\\.|[^"\\])*+)"
    | '(?P<character>(?:\\.|[^'\\])*+)' | (?P<stray>"|\\\Z)""",
    re.VERBOSE | re.DOTALL,
)
_BLANK = "/**/"


def portable_macros(definitions: Iterable[str]) -> list[str]:
    """Definitions that mean the same, with those that they need."""
    strings: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        if token["stray"]:
            raise ValueError(f"the macro {token.string!r} leaves a string open or ends in a backslash")
        if token["character"] is not None:
            return _character(token["character"])
        if token["string"] is not None:
            # In a macro of its own, no word of it is taken for a parameter.
            name = f"__clbind_string_{len(strings)}"
            strings.append(f"{name}={_QUOTE}({_escaped(token['string'], _BLANK)})")
            return _BLANK + name + _BLANK
        if token.string.endswith("/", 0, token.start()):  # A comment here would start with two slashes.
            return '" "' if token.string.startswith(("*", "/", "="), token.end()) else ""
        return _BLANK

    macros = [_TOKEN.sub(rewrite, definition.strip()) for definition in definitions]
    return [f"{_QUOTE}(text)=#text", *strings, *macros] if strings else macros


def _character(literal: str) -> str:
    """A character constant as the `int` that it is, since NVIDIA drops single quotes."""
    plain = _escaped(literal, r"\040")
    if re.fullmatch(r"[^\\]|\\([0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|[abfnrtv])", plain):
        return f"({int.from_bytes(plain.encode().decode('unicode_escape').encode('latin-1'), signed=True)})"
    return f"'{plain}'"


def _escaped(literal: str, space: str) -> str:
    """The inside of a literal, in harmless characters. A file's name stays fit for `#include`."""

    def rewrite(found: re.Match[str]) -> str:
        return space if found["space"] else "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0][-1]))

    return re.sub(r"(?P<space>(?<=\w) (?=\w))|\\\W|(?<=/)/|[^\w\\./+:-]", rewrite, literal)
