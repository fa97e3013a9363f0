"""Exceptions, the last error code, and the names of codes and enumerations."""

import threading
from typing import Any

from .constants import INVALID_OPERATION, _codes, _enums
from .extension import decoded, lib
from .versions import SINCE, version_name

_CODE_NAMES = {value: name for name, value in vars(_codes).items() if name[0] != "_"}
_ENUM_NAMES = {value: name for name, value in vars(_enums).items() if name[0] != "_"}
_OUT_OF_REACH = {
    lib.CLBIND_MISSING: "the OpenCL library has no such entry point; that needs one for {} or later",
    lib.CLBIND_FORKED: "this process was forked from one that had called OpenCL, and drivers do not survive "
    "that; start processes with the 'spawn' method, as in multiprocessing.get_context('spawn')",
}


class _LastError(threading.local):
    code = 0


last_error = _LastError()


class OpenCLError(RuntimeError):
    """An error from the driver, or from a check that clbind made in its place.

    `code` is the OpenCL error code, `name` its name, and `routine` the OpenCL function that failed.
    """

    def __init__(self, routine: str, code: int, cause: str = "") -> None:
        self.routine, self.code, self.name, self.cause = routine, code, err2str(code), cause
        super().__init__(f"{routine}: {self.name}" + (f": {cause}" if cause else ""))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.routine, self.code, self.cause), self.__dict__


class BuildError(OpenCLError):
    """A failed build, compilation or link. `log` has each failing device's name and log."""

    log = ""


def error(routine: str, code: int, cause: str = "", kind: type[OpenCLError] = OpenCLError) -> OpenCLError:
    """The exception for a failure, whose code becomes this thread's `errno`."""
    if code in _OUT_OF_REACH:
        code, cause = INVALID_OPERATION, _OUT_OF_REACH[code].format(version_name(SINCE.get(routine, (1, 2))))
    last_error.code = code
    return kind(routine, code, cause)


def call(function: Any, *arguments: object, cause: str = "") -> int:
    """Call an entry point, and return its product or raise its error."""
    result: int = function(*arguments)
    if result < 0 and (result := decoded(result)) < 0:
        raise error(function.__name__, result, cause)
    return result


def wrong_type(what: str, expected: str, value: object) -> TypeError:
    """The exception for a value of the wrong Python type."""
    return TypeError(f"{what} must be {expected}, not {type(value).__name__}")


def errno() -> int:
    """The code of the last OpenCL error in the calling thread."""
    return last_error.code


def err2str(code: int | None = None) -> str:
    """The name of an error code, by default of `errno()`."""
    code = errno() if code is None else code
    return _CODE_NAMES.get(code) or f"ERROR({code})"


def enum2str(value: int) -> str:
    """The name of a query, image format, command type or other enumerated value."""
    return _ENUM_NAMES.get(value) or f"ENUM(0x{value:04x})"
