"""OpenCL C's types, and their layouts."""

from __future__ import annotations

import struct
from math import prod
from typing import Any, NamedTuple

# As the `struct` module with "=", and NumPy, spell them.
SCALAR_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "long": "q", "ulong": "Q", "half": "e", "float": "f", "double": "d",
}  # fmt: skip
LANES = 1, 2, 3, 4, 8, 16


class Field(NamedTuple):
    """A member of a struct or union. For an array, `kind` is its elements' type."""

    name: str
    offset: int
    kind: DeviceType
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.kind.size * prod(self.shape)


class DeviceType(NamedTuple):
    """A type's layout. Only a built-in type has a `scalar`."""

    size: int
    alignment: int
    scalar: str = ""
    lanes: int = 1
    keyword: str = ""  # "struct" or "union", if it is known to be one
    fields: tuple[Field, ...] = ()  # those that the source spells out, by offset

    @property
    def name(self) -> str:
        own = f"a {self.keyword or 'type'} of {self.size} bytes"
        return f"{self.scalar}{self.lanes if self.lanes > 1 else ''}" or own

    @property
    def sole_scalar(self) -> str:
        """The scalar type of which it is made, if there is just one and no byte is padding or unknown."""
        if not self.fields:
            return "" if self.lanes == 3 else self.scalar
        end = 0
        for field in self.fields:
            if field.offset > end:
                return ""
            end = max(end, field.offset + field.size)
        scalars = {field.kind.sole_scalar for field in self.fields}
        return scalars.pop() if len(scalars) == 1 and end == self.size else ""

    def check_fields(self, dtype: Any, label: str, prefix: str = "") -> None:
        """Raise if a NumPy dtype has a field at another place, or of another type, than its namesake here."""
        named = dtype.fields or {}
        for field in self.fields:
            if given := named.get(field.name):
                path, (inner, offset, *_) = prefix + field.name, given
                if offset != field.offset:
                    cause = f"has {path} at offset {field.offset}, but the dtype has it at {offset}"
                elif (step := _step(inner, field)) != field.kind.size:
                    cause = f"has {field.kind.size} bytes for each of {path}, not {step}"
                elif field.kind.scalar and _misread(inner, field.kind.scalar, inner.itemsize == field.size):
                    cause = f"has {path} as {field.kind.name}, but the dtype has it as {inner.base}"
                else:
                    field.kind.check_fields(inner.base, label, f"{path}.")
                    continue
                raise TypeError(f"{label} {cause}; struct_dtype lays fields out as OpenCL does")
        # Where no name pairs the fields, only the first ones are sure to be meant for each other.
        firsts = [field for field in self.fields if not field.offset]
        if self.keyword == "struct" and len(firsts) == 1 and not any(f.name in named for f in self.fields):
            name, _, kind, _ = firsts[0]
            if kind.scalar and _misread(dtype, kind.scalar, True):
                raise TypeError(f"{label} starts with {kind.name} {prefix}{name}, but the dtype is {dtype}")


def _step(dtype: Any, field: Field) -> int:
    """The bytes that a dtype gives each element of an array field, where it shows them."""
    if field.shape and dtype.shape:
        if dtype.base.names:
            return int(dtype.base.itemsize)
        if field.kind.lanes == 3 and dtype.shape == (*field.shape, 3):
            return int(3 * dtype.base.itemsize)
    return field.kind.size


def _misread(dtype: Any, scalar: str, may_regroup: bool) -> bool:
    """Whether a dtype's first number is garbage as this scalar. Integers may regroup, as in a colour."""
    while (dtype := dtype.base).names:
        dtype = min(dtype.fields.values(), key=lambda field: field[1])[0]
    if dtype.kind not in "biufc":
        return False  # raw bytes
    size, is_real = dtype.itemsize // (2 if dtype.kind == "c" else 1), dtype.kind in "fc"
    wants_real = SCALAR_CODES[scalar] in "efd"
    if size == BUILT_IN[scalar].size:
        return is_real != wants_real and size != 2  # Halves often travel as their bits.
    return is_real or wants_real or not may_regroup


SAMPLER, QUEUE = DeviceType(0, 0, "sampler_t"), DeviceType(0, 0, "queue_t")
DEPTH_IMAGES = "image2d_depth_t", "image2d_array_depth_t"


def _built_in(scalar: str, lanes: int) -> DeviceType:
    size = struct.calcsize("=" + SCALAR_CODES[scalar]) * (4 if lanes == 3 else lanes)
    return DeviceType(size, size, scalar, lanes)


BUILT_IN = {
    each.name: each for each in (_built_in(scalar, lanes) for scalar in SCALAR_CODES for lanes in LANES)
}


def built_in(name: str) -> DeviceType | None:
    """The type of this name, in any driver's spelling, unless the program defines it."""
    return BUILT_IN.get(name.replace("unsigned ", "u").replace("signed ", "").strip())
