"""Host memory as the driver needs it: contiguous, in C order and in native byte order."""

import weakref
from typing import Any, TypeAlias

from .errors import wrong_type
from .extension import Pointer, ffi

Data: TypeAlias = Any  # any object with the buffer protocol

_BYTES = ffi.typeof("char[]")
_from_buffer = ffi.from_buffer
_plain_dtypes: set[object] = set()  # NumPy's, learnt on the way, since asking for a format is slow


def _plain_pointer(data: Data, what: str, writable: bool = False) -> Pointer | None:
    """A pointer to the data, if its bytes are surely its values in order."""
    try:
        if type(data) is bytes or type(data) is bytearray or getattr(data, "dtype", None) in _plain_dtypes:
            return _from_buffer(_BYTES, data, writable)
        # CPython 3.11 and 3.12 crash on collecting a memoryview with exports, unless NumPy holds it.
        if type(data) is not memoryview and len(code := memoryview(data).format) == 1 and code != "O":
            if hasattr(data, "dtype"):
                _plain_dtypes.add(data.dtype)
            return _from_buffer(_BYTES, data, writable)
    except TypeError:
        if isinstance(data, str):
            raise TypeError(f"{what} must be bytes, not str; call .encode() on it") from None
        raise wrong_type(what, "bytes, a NumPy array or another buffer", data) from None
    except (ValueError, BufferError):
        pass  # It has gaps, is read-only, or holds dates, for which NumPy exports no format.
    return None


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
    if (pointer := _plain_pointer(data, what)) is not None:
        return pointer
    array = _as_array(data, what)
    return _from_buffer(_BYTES, array.astype(array.dtype.newbyteorder("="), order="C", copy=False))


def in_place(data: Data, what: str = "data") -> Pointer:
    """A pointer to the data's own memory, which must already be in the right order."""
    if (pointer := _plain_pointer(data, what)) is not None:
        return pointer
    array = _as_array(data, what)
    if not array.flags.c_contiguous:
        raise ValueError(
            f"{what} must be contiguous in C order, but has shape {array.shape} and strides {array.strides}"
        )
    if not _is_native(array.dtype):
        raise ValueError(f"{what} must be in native byte order, not {array.dtype}")
    return _from_buffer(_BYTES, array)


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
        return _from_buffer(_BYTES, data)
    if (pointer := _plain_pointer(data, what, True)) is None:
        pointer = in_place(data, what)
        if is_read_only(data):
            raise TypeError(
                f"{what} is a read-only {type(data).__name__}; pass a bytearray or a writable array"
            )
    if len(pointer) < size:
        raise ValueError(f"{what} has {len(pointer)} bytes, but {size} are needed")
    return pointer


def owner_of(data: Data) -> object:
    """The object whose memory an array or a view shows."""
    owner: Any = data
    while (base := owner.obj if type(owner) is memoryview else getattr(owner, "base", None)) is not None:
        owner = base
    return owner


def keepalive(pointer: Pointer, data: Data) -> object:
    """An object that keeps host memory alive and unresizable for as long as it lives."""
    owner = owner_of(data)
    # NumPy's resize(refcheck=False) ignores exports, but not weak references.
    return (pointer, weakref.ref(owner)) if hasattr(owner, "__array_finalize__") else pointer
