"""Memory objects that are shared with OpenGL."""

from typing import Any, TypeVar, cast

from ..runtime.errors import call
from ..runtime.numbers import unsigned, within
from .memory import Memory
from .scope import Scope

_M = TypeVar("_M", bound=Memory)


def share(kind: type[_M], scope: Scope, function: Any, flags: int, *names: int) -> _M:
    """Wrap the OpenGL object that `names` identify."""
    scope.require_gl(function.__name__)
    numbers = [within(name, 0, 0xFFFFFFFF, "an OpenGL name, target or level") for name in names]
    raw = call(function, scope.handle, unsigned(flags, "flags"), *numbers, cause=f"sharing {names}")
    return cast(_M, kind._adopt(scope.own_memory(raw)))
