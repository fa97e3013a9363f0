"""OpenCL C's types, and their layouts."""

from __future__ import annotations

import re
import struct
from math import prod
from typing import Any, NamedTuple

from ..._native import constants as c
from .outline import QUALIFIERS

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
    signless: bool = False  # whether it may be its unsigned twin, which SPIR-V does not tell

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

    def misreads(self, dtype: Any) -> bool:
        """Whether a pointer to this type is surely wrong for shared memory of a dtype. Bytes suit any."""
        if self.keyword == "struct":
            return bool(dtype.names and dtype.itemsize != self.size)
        return bool(self.scalar and not dtype.names and dtype != "u1" and _misread(dtype, self.scalar, False))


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


_ALIASES = {"bool": BUILT_IN["uchar"], "flag": BUILT_IN["int"], "sampler_t": SAMPLER, "queue_t": QUEUE}
_ADDRESS_SIZED = {"size_t": "u", "uintptr_t": "u", "ptrdiff_t": "", "intptr_t": ""}


class Declared(NamedTuple):
    """One parameter, as a driver or a module declares it."""

    name: str
    type_name: str
    space: str
    access: int
    qualifiers: int

    @property
    def has_access(self) -> bool:
        """Whether it is an image or a pipe."""
        return self.access != c.KERNEL_ARG_ACCESS_NONE and not self.type_name.endswith("*")

    @property
    def is_pipe(self) -> bool:
        # Oclgrind sets no bit, but reports the packet's type.
        return bool(
            self.qualifiers & c.KERNEL_ARG_TYPE_PIPE or (self.has_access and built_in(self.type_name))
        )

    @property
    def is_image(self) -> bool:
        return self.has_access and not self.is_pipe

    @property
    def subject(self) -> str:
        """The type that values are checked against, if it has a name: for a pointer or a pipe, its items'."""
        if self.space == "local ":
            return ""
        name = self.type_name.removesuffix("*")
        if self.space and not self.has_access and name == self.type_name:
            return ""
        name = " ".join(word for word in re.sub(r"\[\d*\]", "", name).split() if word not in QUALIFIERS)
        return name if name != "void" and re.fullmatch(r"[\w$ ]+", name) else ""

    def built_in_type(self, address_bits: int) -> DeviceType | None:
        """The subject, unless the program defines it."""
        name = self.subject
        if self.is_image:
            return DeviceType(0, 0, name) if re.fullmatch(r"image[123]d(_[a-z]+)*_t", name) else None
        if name == "flag":  # Only atomic_flag is built in.
            return None
        name = name.removeprefix("atomic_")
        if name in _ADDRESS_SIZED:
            name = _ADDRESS_SIZED[name] + ("long" if address_bits == 64 else "int")
        return built_in(name) or _ALIASES.get(name)
