"""The C of the elementwise functions, which the files in numbers/ define for each kind of number.

There `T` is the type, `R` its real part's, and `U` an unsigned type in which it can wrap. `T_add` and `R_add`
are those types' functions, and a constant such as `M_PI` has the precision of `R`.
"""

import re
from functools import cache

from ..arrays.dtypes import DType
from .dtypes import FLOAT, ctype, real_of
from .kernels import text

# The first file that defines a function wins.
_FILES = {
    "b": ("bool", "integer", "common"), "i": ("integer", "common"), "u": ("integer", "common"),
    "f": ("real", "common"), "c": ("complex",),
}  # fmt: skip


@cache
def _defined_in(file: str) -> dict[str, str]:
    found = re.finditer(
        r"^\w+ T_(\w+)\(.*?\)(?: \{.*\}|\n\{\n(?:.*\n)*?\})$", text(f"numbers/{file}.cl"), re.M
    )
    return {each[1]: each[0] for each in found}


@cache
def c_function(name: str, dtype: DType) -> tuple[str, tuple[str, ...]]:
    """A function's name in C for a dtype other than float16, and the definitions that it needs, in order."""
    tables = [_defined_in(file) for file in _FILES[dtype.kind]]
    generic = next((table[name] for table in tables if name in table), None)
    if generic is None:
        if dtype.kind != "f":
            raise TypeError(f"{name} does not take {dtype}")
        return name, ()
    real, own, needed = real_of(dtype), f"xp_{name}_{dtype.name}", list[str]()
    types = {"T": ctype(dtype), "R": ctype(real), "U": "ulong" if dtype.itemsize == 8 else "uint"}

    def spelled(word: re.Match[str]) -> str:
        letter, rest = word[1], word[2]
        if letter == "M":
            return word[0] + "_F" * (real == FLOAT)
        if not rest:
            return types[letter]
        if (letter, rest) == ("T", name):
            return own
        called, definitions = c_function(rest, dtype if letter == "T" else real)
        needed.extend(definitions)
        return called

    definition = "static " + re.sub(r"\b([TRUM])(?:_(\w+))?\b", spelled, generic)
    return own, (*dict.fromkeys(needed), definition)
