"""The files that a source includes, read at its build so that later changes to them do not matter."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from .._native.options import portable_words

_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|(?<=include)[ \t]*<[^>\n]*>)"""
    rb"|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
)
_INCLUDE = re.compile(rb"""^[ \t]*#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>|\w+(?=[ \t\r]*$))""", re.MULTILINE)
_COMPUTED = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+(\w+)", re.MULTILINE)
_UNFOLLOWED = re.compile(rb"(?:%:[ \t]*include|#[ \t]*(?:include(?![ \t]*+[\"<])|import\b)|__has_include)")
_HEADER_SUFFIXES = ".h", ".cl", ".clh", ".hpp", ".inc", ".c"
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_MOST_FILES, _MOST_INLINED, _DEEPEST = 4096, 1 << 26, 200


def _code(text: bytes) -> bytes:
    """The text without comments and line continuations."""
    joined = re.sub(rb"\r\n?", b"\n", text.removeprefix(b"\xef\xbb\xbf")).replace(b"\\\n", b"")
    return _COMMENT.sub(lambda found: found[1] or b" ", joined)


class Includes:
    """A source and all that it may include, whichever way its conditionals go.

    Drivers search the folders in different orders. With `everywhere`, a name counts in each that has it.
    """

    def __init__(
        self, source: bytes, folder: str | None, options: str, embedded: Mapping[str, bytes],
        everywhere: bool = False,
    ) -> None:  # fmt: skip
        self._options, self._embedded = os.fsencode(options), embedded
        self._folders = [folder] if folder else []
        self._words = portable_words(options, self._note_folder)
        self._folders.append(os.curdir)
        self.files = {"": _code(source)}  # by path, or by the name of an embedded header
        self._targets: dict[tuple[str, bytes], str] = {}  # by the including file and the directive's operand
        pending = [""]
        while pending and len(self.files) < _MOST_FILES:
            for operand in _INCLUDE.findall(self.files[includer := pending.pop()]):
                for path, text in islice(self._find(includer, operand), None if everywhere else 1):
                    self._targets.setdefault((includer, operand), path)
                    if path not in self.files:
                        self.files[path] = _code(text)
                        pending.append(path)
        files = self.files.items()
        lost = any(
            (path, name) not in self._targets for path, text in files for name in _COMPUTED.findall(text)
        )
        # Where macros hide a file's name, any header in the folders may be the one.
        self.suspects = self._headers_in_folders() if lost else {}

    def _headers_in_folders(self) -> dict[str, tuple[int, int]]:
        """The time and size of each, by its path."""
        found = {}
        for folder in [*self._folders, *map(os.path.dirname, self.files)]:
            with suppress(OSError):
                for name in os.listdir(folder):
                    if name.endswith(_HEADER_SUFFIXES):
                        status = os.stat(path := os.path.abspath(os.path.join(folder, name)))
                        found[path] = status.st_mtime_ns, status.st_size
        return found

    def _note_folder(self, folder: str) -> str:
        self._folders.append(folder)
        return ""

    def _find(self, includer: str, operand: bytes) -> Iterator[tuple[str, bytes]]:
        if operand[:1] not in b'"<':  # a macro, which can be followed if it has one plain value
            definition = rb"""(?:#[ \t]*define[ \t]+%b[ \t]|-D[\s"']*%b=)[ \t\\"'<]*([^\s\\"'>]+)"""
            values = set(re.findall(definition % (operand, operand), self.text + b"\n" + self._options))
            operand = b'"%b"' % (values.pop() if len(values) == 1 else b"")
        name = os.fsdecode(operand[1:-1])
        beside = [os.path.dirname(includer)] if includer and operand[:1] == b'"' else []
        for key in (os.path.normpath(os.path.join(each, name)) for each in [*beside, ""]):
            if key in self._embedded:
                yield key, self._embedded[key]
        for path in (os.path.join(each, name) for each in beside + self._folders):
            if os.path.isfile(path):
                with suppress(OSError), open(path, "rb") as file:
                    yield os.path.realpath(path), file.read()

    @property
    def is_certain(self) -> bool:
        """Whether plain directives name all its files, and no macro or option such as `-include` does."""
        by_option = any(word.startswith(("-i", "--include")) for word in self._words)
        return not (by_option or _UNFOLLOWED.search(self.text))

    @property
    def text(self) -> bytes:
        """Each file once, for searching."""
        return b"\n".join(self.files.values())

    def inlined(self) -> bytes | None:
        """The source with each file in place of its `#include`, unless that is too large."""
        room, numbers = _MOST_INLINED, {path: number for number, path in enumerate(self.files)}

        def expand(path: str, chain: tuple[str, ...]) -> bytes:
            nonlocal room
            room -= len(self.files[path]) + 256
            if room < 0 or len(chain) > _DEEPEST:
                raise OverflowError

            def replace(found: re.Match[bytes]) -> bytes:
                if (target := self._targets.get((path, found[1]))) is None:
                    return found[0]
                return b"" if target in chain else expand(target, (*chain, target))

            text, once = _ONCE.subn(b"", self.files[path])
            text, guard = _INCLUDE.sub(replace, text) + b"\n", b"clbind_once_%d" % numbers[path]
            return b"#ifndef %b\n#define %b\n%b#endif\n" % (guard, guard, text) if once else text

        try:
            return expand("", ())
        except OverflowError:
            return None
