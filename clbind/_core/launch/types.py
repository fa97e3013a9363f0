"""OpenCL C's scalar and vector types."""

import struct
from typing import NamedTuple

# As the `struct` module with "=", and NumPy, spell them.
SCALAR_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "long": "q", "ulong": "Q", "half": "e", "float": "f", "double": "d",
}  # fmt: skip
LANES = 1, 2, 3, 4, 8, 16


class DeviceType(NamedTuple):
    """A type's layout. A struct has no `scalar`."""

    size: int
    alignment: int
    scalar: str = ""
    lanes: int = 1

    @property
    def name(self) -> str:
        return f"{self.scalar}{self.lanes if self.lanes > 1 else ''}" or f"a struct of {self.size} bytes"


def _built_in(scalar: str, lanes: int) -> DeviceType:
    size = struct.calcsize("=" + SCALAR_CODES[scalar]) * (4 if lanes == 3 else lanes)
    return DeviceType(size, size, scalar, lanes)


BUILT_IN = {
    each.name: each for each in (_built_in(scalar, lanes) for scalar in SCALAR_CODES for lanes in LANES)
}


def built_in(name: str) -> DeviceType | None:
    """The type of this name, in any driver's spelling, unless the program defines it."""
    return BUILT_IN.get(name.replace("unsigned ", "u").replace("signed ", "").strip())
