"""Build options: checked, split into words, and written so that every driver reads them alike."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from .errors import error, wrong_type
from .macros import portable_macros

Options: TypeAlias = str | Iterable[str | os.PathLike[str]] | None

# Single quotes enclose a whole word or value. Elsewhere they are an apostrophe, or C's.
_SINGLE_QUOTED = r"""(?P<head>-[DI]|[^\s"'=]*=|)'(?P<body>[^']*)'(?!\S)"""
_BACKSLASHES = r'(?:\\\\)*+\\"|\\++'  # An odd number of them escapes a quote.
_PIECE = "|".join(
    [
        r"""'(?:\\?"| )'""",  # C's constants for a quote and a space
        *[r"\\\s"] * (os.name != "nt"),  # On Windows that is the end of a folder's name.
        _BACKSLASHES,
        rf'"(?:{_BACKSLASHES}|[^"\\])*+"',
        r'[^\s"\\]',
    ]
)
_WORD = re.compile(rf"{_SINGLE_QUOTED}|(?:{_PIECE})++(?!\S)|(?P<unclosed>\S[\s\S]*)")
_MACRO = re.compile(r"\s*(?!\d)[\w$]+(?:[\s(=]|\Z)")
# An option that is not among these may be a vendor's that takes the next word, as `-x spir` does.
_COMPLETE = re.compile(
    r"""-(?: .*=.* | w | [gOW].* | f.*(?<!-limit)(?<!-depth) | create-library | enable-link-options
    | cl-(?: single-precision-constant | denorms-are-zero | fp32-correctly-rounded-divide-sqrt | opt-disable
        | strict-aliasing | uniform-work-group-size | no-subgroup-ifp | mad-enable | no-signed-zeros
        | unsafe-math-optimizations | finite-math-only | fast-relaxed-math | kernel-arg-info ))""",
    re.VERBOSE | re.DOTALL,
)
_TYPESET_DASHES = tuple("\u2010\u2011\u2012\u2013\u2014\u2212")


def checked_options(options: Options, routine: str, code: int) -> str:
    """The options as one string, which means the same when it is given again."""
    if isinstance(options, bytes | bytearray) or not isinstance(options, Iterable | None):
        raise wrong_type("the options", "a str or a list of words", options)
    words = None if isinstance(options, str) else [_listed_word(word) for word in options or ()]
    text = str(options) if words is None else " ".join(map(_quoted, filter(None, words)))
    try:
        for word in words or ():
            if re.search(r"\s-D\s*\w+=(?!=)", word):  # It would vanish into the value before it.
                raise ValueError(f"{word!r} holds several options; make each an item of the list")
        portable_words(text, str)
    except ValueError as cause:
        raise error(routine, code, f"in the options {text!r}, {cause}") from None
    return text


def portable_words(options: str, include: Callable[[str], str]) -> list[str]:
    """Checked options for a driver. `include` writes the option for a folder."""
    parsed = list(_parse(options))
    others = [include(value) if kind == "-I" else value for kind, value in parsed if kind != "-D"]
    macros = portable_macros(value for kind, value in parsed if kind == "-D")
    return others + [f"-D {macro}" for macro in macros]


def _listed_word(word: object) -> str:
    if not isinstance(word, str | os.PathLike):
        raise wrong_type("each word of the options", "a str or a path", word)
    return os.fsdecode(word)


def _quoted(word: str) -> str:
    if not re.search(r"""[\s"']|\\\Z""", word):
        return word
    return '"' + re.sub(r'(\\*+)("|\Z)', lambda end: 2 * end[1] + (end[2] and '\\"'), word) + '"'


def _unquoted(typed: str) -> str:
    """Backslashes are special only before a quote or a bare space, so Windows paths need no care."""

    def quote(found: re.Match[str]) -> str:
        pairs, odd = divmod(len(found[1]), 2)
        return "\\" * pairs + '"' * odd

    text = ""
    for piece in re.findall(_PIECE, typed):
        if piece[0] == '"' or piece[-1] == '"':
            text += re.sub(r'(\\*+)"', quote, piece)
        else:
            text += piece[-1] if piece[-1].isspace() else piece
    return text


def _split(options: str) -> Iterator[tuple[str, str]]:
    """Each word without its quotes, and as it was typed."""
    if "\0" in options:
        raise ValueError("there is a NUL")
    for word in _WORD.finditer(options):
        head, body = word["head"], word["body"]
        if word["unclosed"]:
            raise ValueError("a quote is left open")
        if body is None:
            yield _unquoted(word[0]), word[0]
        elif head.endswith("=") and not re.search(r"\S\s|\s\S", body):  # C's character constant
            yield word[0], word[0]
        else:
            yield head + body, word[0]


def _parse(options: str) -> Iterator[tuple[str, str]]:
    """Each option: `-D` or `-I` and its value, or else nothing and a word to pass on."""
    words, takes_value = _split(options), False
    for word, typed in words:
        if (kind := word[:2]) in ("-D", "-I"):
            value = word[2:].lstrip() or next(words, ("", ""))[0]
            if not value or (kind == "-D" and not _MACRO.match(value)):
                raise ValueError(f"{kind} needs a {'folder' if kind == '-I' else 'name'}, not {value!r}")
            yield kind, value
            takes_value = False
            continue
        is_option = bool(re.match(r"--?[^\s=-][^\s=]*(?:=|\Z)", word))
        if not is_option and (not takes_value or word.startswith(_TYPESET_DASHES) or not word.strip("-")):
            hint = "an option starts with an ASCII '-', and a value with spaces needs double quotes"
            raise ValueError(f"{word!r} is no option; {hint}")
        if typed.count('"') % 2:  # It would crash PoCL.
            raise ValueError(f"{word!r} has a quote without a partner")
        # Only the vendor knows what quotes mean in its own values.
        yield "", word if is_option and "=" not in word else re.sub(r"\s", " ", typed)
        takes_value = is_option and not _COMPLETE.fullmatch(word)
