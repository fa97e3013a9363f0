"""Remembers tuning results between runs. Losing an entry only means tuning again."""

import hashlib
import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def _folder() -> Path:
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or (
            "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        )
    return Path(os.path.expanduser(base), "clbind", "tune")


def _path(key: object) -> Path:
    return _folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"


def recall(key: object, count: int) -> list[float | str] | None:
    """Each of `count` candidates' seconds or reason for being dropped, if a sound entry exists."""
    with suppress(OSError, ValueError, RecursionError):
        outcomes = json.loads(_path(key).read_bytes())
        if isinstance(outcomes, list) and len(outcomes) == count:
            times = [each for each in outcomes if not isinstance(each, str)]
            return (
                outcomes if times and all(isinstance(each, float) and each >= 0 for each in times) else None
            )
    return None


def remember(key: object, outcomes: list[float | str]) -> None:
    """Store the outcomes whole or not at all."""
    path = _path(key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(json.dumps(outcomes), encoding="utf-8")
            draft.replace(path)


def forget(key: object) -> None:
    """Remove an entry, if there is one."""
    with suppress(OSError):
        _path(key).unlink()
