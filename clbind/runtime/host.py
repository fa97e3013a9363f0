"""Host memory as the driver needs it: contiguous, in C order and in native byte order."""

import weakref
from typing import Any, TypeAlias

from .errors import wrong_type
from .native import Pointer, ffi

Data: TypeAlias = Any  # any object with the buffer protocol

_BYTES = ffi.typeof("char[]")


def _is_plain(data: Data, what: str) -> bool:
    """Whether the bytes are surely the values in order, which can be told without NumPy."""
    if type(data) is bytes or type(data) is bytearray:
        return True
    try:
        view = memoryview(data)
    except TypeError:
        if isinstance(data, str):
            raise TypeError(f"{what} must be bytes, not str; call .encode() on it") from None
        raise wrong_type(what, "bytes, a NumPy array or another buffer", data) from None
    except ValueError:
        if isinstance(data, memoryview) or not hasattr(data, "dtype"):
            raise
        return False  # NumPy exports no format for dates
    # CPython 3.11 and 3.12 crash on collecting a memoryview that has exports, but not one that NumPy holds.
    return type(data) is not memoryview and view.c_contiguous and len(view.format) == 1 and view.format != "O"


def _as_array(data: Data, what: str) -> Any:
    import numpy as np

    array = np.asarray(data if hasattr(data, "dtype") else memoryview(data))
    if array.dtype.hasobject:
        raise TypeError(f"{what} holds Python objects (dtype {array.dtype}), which a device cannot use")
    return array


def _is_native(dtype: Any) -> bool:
    # `isnative` overlooks the fields that are arrays.
    return bool(dtype == dtype.newbyteorder("="))


def readable(data: Data, what: str = "data") -> Pointer:
    """A pointer to the data's values, or to a copy in the right order. It keeps them alive."""
    if not _is_plain(data, what):
        data = _as_array(data, what)
        data = data.astype(data.dtype.newbyteorder("="), order="C", copy=False)
    return ffi.from_buffer(_BYTES, data)


def in_place(data: Data, what: str = "data") -> Pointer:
    """A pointer to the data's own memory, which must already be in the right order."""
    if not _is_plain(data, what):
        data = _as_array(data, what)
        if not data.flags.c_contiguous:
            raise ValueError(
                f"{what} must be contiguous in C order, but has shape {data.shape} and strides {data.strides}"
            )
        if not _is_native(data.dtype):
            raise ValueError(f"{what} must be in native byte order, not {data.dtype}")
    return ffi.from_buffer(_BYTES, data)


def is_read_only(data: Data) -> bool:
    """Whether a buffer refuses writes."""
    return not data.flags.writeable if hasattr(data, "flags") else memoryview(data).readonly


def writable(data: Data, size: int, *, shrink: bool = True, what: str = "the destination") -> Pointer:
    """A pointer to `size` bytes that the driver may fill. A bytearray is resized to fit."""
    if isinstance(data, bytearray):
        if len(data) < size:
            data.extend(bytes(size - len(data)))
        elif shrink and len(data) > size:
            del data[size:]
        return ffi.from_buffer(_BYTES, data)
    pointer = in_place(data, what)
    if is_read_only(data):
        raise TypeError(f"{what} is a read-only {type(data).__name__}; pass a bytearray or a writable array")
    if len(pointer) < size:
        raise ValueError(f"{what} has {len(pointer)} bytes, but {size} are needed")
    return pointer


def lease(pointer: Pointer, data: Data) -> object:
    """An object that keeps host memory alive and unresizable for as long as it lives."""
    owner: Any = data.obj if isinstance(data, memoryview) else data
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    # NumPy's resize(refcheck=False) ignores exports, but not weak references.
    return (pointer, weakref.ref(owner)) if hasattr(owner, "__array_finalize__") else pointer
