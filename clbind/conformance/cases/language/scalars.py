"""The language's scalar types, by name, and their vectors."""

import numpy as np

DTYPES = {
    name: np.dtype(code)
    for name, code in {
        "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
        "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
    }.items()
}  # fmt: skip
NAMES = {dtype: name for name, dtype in DTYPES.items()}
INTEGERS = [name for name, dtype in DTYPES.items() if dtype.kind != "f"]
REALS = ["float", "double", "half"]
SCALARS = INTEGERS + REALS
WIDTHS = 1, 2, 3, 4, 8, 16
_NEEDS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64", "long": "int64", "ulong": "int64"}


def vector(name, width):
    return name if width == 1 else f"{name}{width}"


def padded(width):
    """The components that a vector takes up in memory."""
    return 4 if width == 3 else width


def bits(name):
    return 8 * DTYPES[name].itemsize


def signed(name):
    return NAMES[np.dtype(f"i{DTYPES[name].itemsize}")]


def unsigned(name):
    return f"u{signed(name)}"


def limits(name):
    info = np.iinfo(DTYPES[name])
    return int(info.min), int(info.max)


def wrapped(integers, name):
    """Integers of any size, modulo the range of a type."""
    return (np.asarray(integers, object) % 2 ** bits(name)).astype(DTYPES[unsigned(name)]).view(DTYPES[name])


def raw(values):
    """The bits of each value, as an unsigned integer."""
    return values.view(f"u{values.itemsize}")


def needs_of(*names):
    """What a device must offer to have these types."""
    return frozenset(_NEEDS[name] for name in names if name in _NEEDS)
