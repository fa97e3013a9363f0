"""NumPy dtypes with OpenCL's sizes and alignments."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias, cast

import numpy as np

from .._lowlevel import BUILT_IN, SCALAR_CODES, DeviceType, built_in

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = np.ndarray[Any, Any]


def _aligned(fields: Any, alignment: int) -> DType:
    """A structured dtype with an alignment of its own, which only its pickled state can set."""
    result: Any = np.dtype(fields)
    state = result.__reduce__()[2]
    result.__setstate__((*state[:6], alignment, *state[7:]))
    return cast(DType, result)


def _of(kind: DeviceType) -> DType:
    lane = np.dtype(SCALAR_CODES[kind.scalar])
    if kind.lanes == 1:
        return lane
    numbered = [f"s{index:x}" for index in range(kind.lanes)]
    names = (
        {"names": list("xyzw"[: kind.lanes]), "titles": numbered} if kind.lanes <= 4 else {"names": numbered}
    )
    fields: Any = {**names, "formats": [lane] * kind.lanes, "itemsize": kind.size}
    return _aligned(fields, kind.alignment)


VECTORS = {_of(kind): kind for kind in BUILT_IN.values() if kind.lanes > 1}


def dtype(name: str) -> DType:
    """The dtype of an OpenCL scalar or vector type, such as "uint" or "float3".

    A vector has the fields x, y, z, w or s0 to sf, and one of 3 takes the room of 4. The names are
    OpenCL's: "float16" is sixteen floats, and "half" is NumPy's float16.
    """
    if (kind := built_in(name)) is None:
        raise ValueError(
            f"{name!r} is no OpenCL type; there are {', '.join(SCALAR_CODES)}, and their vectors"
        )
    return _of(kind)


def _laid_out(given: DType) -> tuple[DType, int]:
    """A dtype as OpenCL lays it out, and its alignment."""
    if given.subdtype:
        item, alignment = _laid_out(given.subdtype[0])
        return np.dtype((item, given.shape)), alignment
    if given.names is None or given in VECTORS:
        return given, given.itemsize if given in VECTORS or given.kind == "c" else given.alignment
    parts = [_laid_out(given[name]) for name in given.names]
    offsets, end, widest = [], 0, max(alignment for _, alignment in parts)
    for part, alignment in parts:
        offsets.append(end + -end % alignment)
        end = offsets[-1] + part.itemsize
    formats = [part for part, _ in parts]
    fields: Any = {
        "names": given.names,
        "formats": formats,
        "offsets": offsets,
        "itemsize": end + -end % widest,
    }
    return _aligned(fields, widest), widest


def struct_dtype(
    fields: Mapping[str, Any] | Iterable[tuple[Any, ...]] | DType = (), /, **named: Any
) -> DType:
    """The dtype of an OpenCL struct, from `(name, type)` or `(name, type, shape)` fields, or keywords.

    A type is an OpenCL name such as "float3", or a NumPy dtype. Nested structs are laid out too.
    """
    if isinstance(fields, np.dtype):
        fields = {name: fields[name] for name in fields.names or ()}
    described = [
        (name, dtype(kind) if isinstance(kind, str) and built_in(kind) else kind, *shape)
        for name, kind, *shape in [
            *(fields.items() if isinstance(fields, Mapping) else fields),
            *named.items(),
        ]
    ]
    if not described:
        raise ValueError("a struct needs at least one field")
    return _laid_out(storable(np.dtype(described)))[0]


@cache
def storable(given: DType) -> DType:
    """The dtype in native byte order, if a device can hold it."""
    if given.hasobject or not given.itemsize:
        raise TypeError(f"a device needs a dtype of fixed size with no Python objects, not {given}")
    return given.newbyteorder("=")


def _leaves(given: DType) -> Iterator[tuple[bool, int]]:
    """Whether each number in an element is a float, and its size."""
    given = given.base
    for name in given.names or ():
        yield from _leaves(given[name])
    if not given.names:
        size = 1 if given.kind in "SV" else given.itemsize // (2 if given.kind == "c" else 1)
        yield given.kind in "fc", size


def serves(given: DType, pointee: DeviceType) -> bool:
    """Whether memory of a dtype can be what a pointer points to. Signedness is not checked."""
    if not pointee.scalar:
        if pointee.keyword == "struct" or (given.names and given not in VECTORS):
            return given.itemsize == pointee.size and given.kind in "Vc"
        return pointee.size % given.itemsize == 0  # A union, say, may be made of any numbers.
    lane = np.dtype(SCALAR_CODES[pointee.scalar])
    fitting = {(True, 2), (False, 2)} if lane.itemsize == 2 else {(lane.kind == "f", lane.itemsize)}
    whole = pointee.lanes == 1 or given.itemsize in (lane.itemsize, pointee.size)
    return whole and fitting.issuperset(_leaves(given))


def has_rows_for(given: DType, shape: tuple[int, ...], record: DeviceType) -> bool:
    """Whether the last axis holds just the numbers of one struct, as (n, 3) floats do for x, y and z."""
    scalar = record.sole_scalar
    is_one_each = bool(shape) and shape[-1] * given.itemsize == record.size
    return bool(scalar) and is_one_each and not given.names and serves(given, BUILT_IN[scalar])
