"""The extension module. A call on `lib` returns a negative error code, or else its product."""

from typing import Any, TypeAlias

import _clbind

Pointer: TypeAlias = Any  # cffi's objects have no static types

ffi: Any = _clbind.ffi
lib: Any = _clbind.lib
NULL: Pointer = ffi.NULL


def address_of(pointer: Pointer) -> int:
    """The address that a cffi pointer or array holds."""
    return int(ffi.cast("uintptr_t", pointer))
