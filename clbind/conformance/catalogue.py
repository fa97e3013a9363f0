"""The cases' names, and the choice among them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .results import UsageError

FOLDER = Path(__file__).parent / "cases"


class Case(NamedTuple):
    name: str  # feature/function[parameters]
    path: Path
    section: str  # of the specification
    is_raw: bool  # whether it calls the driver directly, so that no workaround can help
    is_batched: bool  # whether it may build the kernels of later cases with its own


def feature_in(path: Path) -> str:
    return (path.relative_to(FOLDER).parent / path.stem.removeprefix("test_")).as_posix()


def files_for(patterns: Sequence[str]) -> list[Path]:
    """The files to collect. Patterns that start with a feature spare the others."""
    paths = sorted(FOLDER.rglob("test_*.py"), key=feature_in)
    named = [[path for path in paths if each.startswith(f"{feature_in(path)}/")] for each in patterns]
    return [path for path in paths if any(path in each for each in named)] if named and all(named) else paths


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """The name that is the pattern, or else those that hold it. Only `*` is special, since names have `[`."""
    if pattern in names:
        return [pattern]
    parts = pattern.casefold().split("*")
    expression = re.compile("".join(f"(?>.*?{re.escape(part)})" for part in parts))  # It never backtracks.
    return [name for name in names if expression.match(name.casefold())]


def chosen(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    names, wanted = [case.name for case in cases], set()
    for pattern in patterns or ["*"]:
        if not (found := matching(names, pattern)):
            features = ", ".join(map(feature_in, files_for([])))
            raise UsageError(f"no case matches {pattern!r}; the features are {features}")
        wanted.update(found)
    return [case for case in cases if case.name in wanted]
