"""The dtypes that arrays compute with, and their names and conversions in OpenCL C."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from .._api import Queue
from .._lowlevel import SCALAR_CODES, state_of
from ..arrays.dtypes import VECTORS, DType

# What an operand holds. A Python int, float or complex is its type, and takes its precision from the others.
Kind: TypeAlias = DType | type

BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
HALF, FLOAT, DOUBLE = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
COMPLEX_FLOAT, COMPLEX_DOUBLE = np.dtype(np.complex64), np.dtype(np.complex128)

# Few devices compute with halves, so a float16 travels as its bits and is converted for each operation.
NUMBERS: dict[DType, str] = {np.dtype(code): name for name, code in SCALAR_CODES.items()} | {
    BOOL: "uchar", HALF: "ushort", COMPLEX_FLOAT: "float2", COMPLEX_DOUBLE: "double2",
}  # fmt: skip
NARROWER: dict[DType, DType] = {DOUBLE: FLOAT, COMPLEX_DOUBLE: COMPLEX_FLOAT}


def ctype(dtype: DType) -> str:
    """The OpenCL type that holds an element."""
    if dtype in VECTORS:
        return VECTORS[dtype].name
    if dtype not in NUMBERS:
        raise TypeError(f"arrays compute with bools, integers, floats and complex numbers, not with {dtype}")
    return NUMBERS[dtype]


@cache
def real_of(dtype: DType) -> DType:
    """The dtype of a number's real part."""
    return np.empty(0, dtype).real.dtype


def promoted(*kinds: Kind) -> DType:
    """The dtype in which operands meet, by NumPy 2's rules, which extend the standard's."""
    dtypes = [each for each in kinds if isinstance(each, np.dtype)]
    result: DType = np.result_type(*(dtypes or kinds))
    for weak in kinds:
        if isinstance(weak, type):
            result = np.add.resolve_dtypes((result, weak, None))[2]
    return result


def has_doubles(queue: Queue) -> bool:
    return "cl_khr_fp64" in state_of(queue).device.extensions


def fitted(dtype: DType, queue: Queue) -> DType:
    """A dtype that nobody asked for, in single precision if the device has no other."""
    return dtype if has_doubles(queue) else NARROWER.get(dtype, dtype)


def supported(dtype: Any, queue: Queue) -> DType:
    """A dtype that the caller asked for, if the device can compute with it."""
    if (kind := np.dtype(dtype)) in NARROWER and not has_doubles(queue):
        raise TypeError(f"{queue.device.name!r} has no double precision, so use {NARROWER[kind]} for {kind}")
    return kind  # type: ignore[no-any-return]


def cast(value: str, source: DType, target: DType) -> str:
    """The C that converts a value as NumPy's `astype` does. Halves need the functions of prelude.cl."""
    given, wanted = ctype(source), ctype(target)
    if source == target:
        return value
    if source in VECTORS or target in VECTORS:
        if given != wanted:
            raise TypeError(f"cannot convert {given} to {wanted}")
        return value
    if source == BOOL:  # A view or a kernel may leave any byte for true.
        value = f"({value} != 0)"
    if source == HALF:
        return cast(f"xp_from_half({value})", FLOAT, target)
    if target == BOOL:
        return f"(uchar)any({value} != 0)" if source.kind == "c" else f"(uchar)({value} != 0)"
    if source.kind == "c":
        return (
            f"convert_{wanted}({value})"
            if target.kind == "c"
            else cast(f"{value}.x", real_of(source), target)
        )
    if target == HALF:
        return f"xp_half_from_double({value})" if source == DOUBLE else f"xp_half_from_float({value})"
    if target.kind == "c":
        return f"({wanted})({cast(value, source, real_of(target))}, 0)"
    if source.kind == "f" and target.kind in "iu":  # What is out of range wraps, as it does on the host.
        if wanted == "ulong":
            return f"({value} < 0 ? (ulong)(long){value} : (ulong){value})"
        return f"({wanted})({'long' if target.itemsize > 4 or wanted == 'uint' else 'int'}){value}"
    return f"({wanted}){value}"
