"""OpenCL C's types, and their layouts."""

from __future__ import annotations

import struct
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

    def check_fields(self, dtype: Any, label: str, prefix: str = "") -> None:
        """Raise if a NumPy dtype has a field elsewhere than this type's field of the same name."""
        for field in self.fields:
            if given := (dtype.fields or {}).get(field.name):
                path, (inner, offset, *_) = prefix + field.name, given
                if offset != field.offset:
                    cause = f"has {path} at offset {field.offset}, but the dtype has it at {offset}"
                elif (
                    field.shape
                    and inner.shape
                    and inner.base.names
                    and inner.base.itemsize != field.kind.size
                ):
                    cause = f"has {field.kind.size} bytes for each of {path}, not {inner.base.itemsize}"
                else:
                    field.kind.check_fields(inner.base, label, f"{path}.")
                    continue
                raise TypeError(f"{label} {cause}; struct_dtype lays fields out as OpenCL does")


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
