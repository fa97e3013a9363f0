"""The extension module. A call on `lib` returns a negative error code, or else its product."""

from typing import Any, TypeAlias

import _clbind

Pointer: TypeAlias = Any  # cffi's objects have no static types

ffi: Any = _clbind.ffi
lib: Any = _clbind.lib
NULL: Pointer = ffi.NULL


def decoded(result: int) -> int:
    """A call's result, in which only a code is negative. A tagged pointer may have its top bit set."""
    return result + (1 << 64) if result < -(1 << 48) else result


def address_of(pointer: Pointer) -> int:
    """The address that a cffi pointer or array holds."""
    return int(ffi.cast("uintptr_t", pointer))
