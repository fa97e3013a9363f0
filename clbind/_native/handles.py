"""Who owns a driver's object.

A handle is an integer that owns one reference and gives it up when it dies. A call in progress holds
the handles that it passes, so `release()` in another thread or in a callback never pulls one from under it.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

Owner: TypeAlias = Callable[[int], int]


class _Spec(ctypes.Structure):  # PyType_Spec, of CPython's stable ABI
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basicsize", ctypes.c_int),
        ("itemsize", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_char_p),
    )


_SPEC = _Spec(b"clbind.Handle", slots=bytes(2 * ctypes.sizeof(ctypes.c_void_p)))
_from_spec = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_Spec), ctypes.py_object)(
    ("PyType_FromSpecWithBases", ctypes.pythonapi)
)
_as_method = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(("PyInstanceMethod_New", ctypes.pythonapi))


@cache
def owner(release: Callable[[int], object]) -> Owner:
    """The type of the handles that `release` frees."""
    # A `class` statement would hand them to the collector, which finalises a cycle in any order, so that
    # other finalisers would meet freed handles.
    kind: Any = _from_spec(_SPEC, int)
    # A Python function round `release` would lose a Ctrl-C that lands in it.
    kind.__del__ = _as_method(release)
    return kind  # type: ignore[no-any-return]
