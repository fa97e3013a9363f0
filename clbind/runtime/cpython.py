"""Classes with the flags that only CPython's C API can give. ctypes, unlike cffi, keeps the GIL for that."""

import ctypes
from typing import Any, TypeVar

_C = TypeVar("_C", bound=type)

VECTORCALL = 1 << 11  # Instances are called with no tuple and no dict. Python 3.12 inherits this by itself.
METHOD_DESCRIPTOR = 1 << 17  # As a class attribute, an instance is called with `self` and never bound.


class _Spec(ctypes.Structure):  # PyType_Spec
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basicsize", ctypes.c_int),
        ("itemsize", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_char_p),
    )


_NO_SLOTS = bytes(2 * ctypes.sizeof(ctypes.c_void_p))
_from_spec = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_Spec), ctypes.py_object)(
    ("PyType_FromSpecWithBases", ctypes.pythonapi)
)


def subclass(base: type, name: str, flags: int = 0) -> Any:
    """A class that adds only flags to its base. A `class` statement would add garbage collection too."""
    return _from_spec(_Spec(name.encode(), flags=flags, slots=_NO_SLOTS), base)


def called_directly(kind: _C) -> _C:
    """Let a subclass of `partial` pass on its arguments as fast as `partial` does."""
    direct: _C = subclass(kind, f"{kind.__module__}.{kind.__name__}", VECTORCALL)
    direct.__doc__ = kind.__doc__
    return direct
