"""Finds the files that a build may read."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._api import OpenCLError
from .._lowlevel import Options, checked_options, portable_words
from .._lowlevel import constants as c

_LITERAL_OR_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?<=include)\s*<[^>\n]*>)|/\*.*?\*/|//[^\n]*""", re.DOTALL
)
_INCLUDE = re.compile(
    rb"""(?:(?:\#|%:)[ \t]*(?:include(?:_next)?|import)\b|\b__has_include(?:_next)?\s*\()
    [ \t]*(?:"([^"\n]*)"|<([^>\n]*)>)?""",
    re.VERBOSE,
)


def _names(code: bytes) -> Iterator[str | None]:
    """The name in each directive, whatever the conditions round it, or `None` where a macro gives it."""
    joined = re.sub(rb"\\[ \t]*\r?\n", b"", code)
    for found in _INCLUDE.finditer(_LITERAL_OR_COMMENT.sub(lambda each: each[1] or b" ", joined)):
        yield os.fsdecode(name) if (name := found[1] or found[2]) else None


def included(code: bytes, folder: str | None, options: Options) -> list[tuple[str, str]] | None:
    """The name and digest of each file that the code may include, or `None` if only a compiler can tell.

    Drivers search in different orders, so a name counts in every folder that has it.
    """
    folders, words = [folder] if folder else [], []

    def note_folder(path: str) -> str:
        folders.append(path)
        return ""

    with suppress(OpenCLError):  # The build will fail, and tell why.
        words = portable_words(checked_options(options, "tune", c.INVALID_BUILD_OPTIONS), note_folder)
    if any(word.startswith(("-i", "--include")) for word in words):  # such as Clang's -include and -isystem
        return None
    pending, seen, found = [(code, ".")], set(), []
    while pending:
        text, beside = pending.pop()
        for name in _names(text):
            if name is None:
                return None
            for path in (Path(each, name) for each in (beside, *folders, ".")):
                with suppress(OSError, ValueError):
                    if (place := (path.parent.resolve(), path.name)) not in seen and path.is_file():
                        seen.add(place)
                        pending.append((contents := path.read_bytes(), str(path.parent)))
                        found.append((name, hashlib.sha256(contents).hexdigest()))
    return found
