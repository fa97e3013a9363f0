"""Vector components and literals, the shuffles, and the predefined constants."""

from functools import partial
from itertools import product, starmap

import numpy as np
import pytest

from . import samples
from .answers import mp
from .bench import each_case
from .calls import Call, case_of, exactly
from .scalars import DTYPES, REALS, SCALARS, WIDTHS, limits, padded, unsigned, vector

VECTORS = WIDTHS[1:]


def selections(width):
    """Names for parts of a vector, with the lanes that each stands for."""
    lanes, half = list(range(padded(width))), padded(width) // 2
    named = {"lo": lanes[:half], "hi": lanes[half:], "even": lanes[::2], "odd": lanes[1::2]}
    chosen = {name: part for name, part in named.items() if max(part) < width}
    backward = lanes[:width][::-1]
    chosen["s" + "".join(f"{lane:x}" for lane in backward)] = backward
    chosen[f"S{width - 1:X}0"] = [width - 1, 0]
    if width <= 4:
        chosen["".join("xyzw"[lane] for lane in backward)] = backward
    return chosen


def assigned(lanes, x, y):
    result = x.copy()
    result[:, lanes] = y
    return result


def picking(name, expression, widths, lanes):
    """A call whose result is these lanes of x and then y."""
    reference = exactly(lambda *operands: np.hstack(operands)[:, lanes])
    return Call(expression, widths, name, len(lanes), reference, whole=True)


def components(name):
    calls = []
    for n in VECTORS:
        for part, lanes in selections(n).items():
            calls.append(picking(name, f"x.{part}", (n,), lanes))
            store = exactly(partial(assigned, lanes))
            calls.append(Call(f"(x.{part} = y, x)", (n, len(lanes)), name, n, store, whole=True))
        calls.append(picking(name, "x.s1010", (n,), [1, 0, 1, 0]))
        calls.append(picking(name, f"({vector(name, n)})(x)", (1,), [0] * n))
        first = n // 2
        calls.append(picking(name, f"({vector(name, n)})(x, y)", (first, n - first), list(range(n))))
    calls += [picking(name, f"x.s{lane:x}", (16,), [lane]) for lane in range(16)]
    return case_of(name, [name] * 2, calls, lambda: list(samples.random_bits(name, (2, 128))))


@pytest.mark.spec("Vector Components")
@each_case(map(components, SCALARS))
def test_components(case, verify):
    verify(case)


def shuffled(*operands):
    table = np.hstack(operands[:-1])
    return np.take_along_axis(table, (operands[-1] % table.shape[1]).astype(int), axis=1)


def shuffle(function, name, wide):
    """A `wide` mask has any bits. The other has only the five that some shuffle heeds."""
    sources, expression = (1, "shuffle(x, y)") if function == "shuffle" else (2, "shuffle2(x, y, z)")
    types, sizes, reference = [name] * sources + [unsigned(name)], (2, 4, 8, 16), exactly(shuffled)
    calls = [
        Call(expression, (m,) * sources + (n,), name, n, reference, whole=True) for m in sizes for n in sizes
    ]

    def operands():
        *values, mask = (samples.random_bits(each, 256, seed) for seed, each in enumerate(types))
        return *values, mask if wide else mask % 32

    return case_of(f"{function}-{name}{'-wide_mask' * wide}", types, calls, operands)


@pytest.mark.spec("Miscellaneous Vector Functions")
@each_case(starmap(shuffle, product(("shuffle", "shuffle2"), SCALARS, (False, True))))
def test_shuffle(case, verify):
    verify(case)


def constants(title, values, needs=()):
    """The case of expressions that have no operands. `values` gives each one's type and value."""
    calls = [
        Call(expression, (1,), name, 1, exactly(partial(np.full_like, fill_value=value, dtype=DTYPES[name])))
        for expression, (name, value) in values.items()
    ]
    return case_of(title, ["int"], calls, lambda: [np.zeros(128, "i4")], needs=needs)


def sizes(name):
    values = {}
    for width in WIDTHS:
        kind, size = vector(name, width), padded(width) * DTYPES[name].itemsize
        values[f"vec_step({kind})"] = "int", padded(width)
        values[f"sizeof({kind})"] = "int", size
        values[f"sizeof(struct {{ char first; {kind} aligned; }})"] = "int", 2 * size
    return constants(name, values | {f"({name})1": (name, 1)})


@pytest.mark.spec("Alignment of Types")
@each_case(map(sizes, SCALARS))
def test_sizes(case, verify):
    verify(case)


def integer_macros(title, **prefixes):
    values = {"CHAR_BIT": ("int", 8)} if title == "char" else {}
    for prefix, name in prefixes.items():
        least, most = limits(name)
        values[f"{prefix}_MAX"] = name, most
        values |= {f"{prefix}_MIN": (name, least)} if least else {}
    return constants(title, values)


@pytest.mark.spec("Integer Macros")
@each_case([
    integer_macros("char", CHAR="char", SCHAR="char", UCHAR="uchar"),
    integer_macros("short", SHRT="short", USHRT="ushort"),
    integer_macros("int", INT="int", UINT="uint"),
    integer_macros("long", LONG="long", ULONG="ulong"),
])  # fmt: skip
def test_integer_macros(case, verify):
    verify(case)


NUMBERS = {
    "E": mp.e, "LOG2E": 1 / mp.ln2, "LOG10E": 1 / mp.ln10, "LN2": mp.ln2, "LN10": mp.ln10, "PI": mp.pi,
    "PI_2": mp.pi / 2, "PI_4": mp.pi / 4, "1_PI": 1 / mp.pi, "2_PI": 2 / mp.pi,
    "2_SQRTPI": 2 / mp.sqrt(mp.pi), "SQRT2": mp.sqrt(2), "SQRT1_2": mp.sqrt(0.5),
}  # fmt: skip


def real_macros(name):
    prefix, suffix = {"float": ("FLT", "_F"), "double": ("DBL", ""), "half": ("HALF", "_H")}[name]
    info = np.finfo(DTYPES[name])
    reals = {f"M_{word}{suffix}": float(value) for word, value in NUMBERS.items()}
    reals |= {f"{prefix}_MAX": info.max, f"{prefix}_MIN": info.tiny, f"{prefix}_EPSILON": info.eps}
    reals |= {"HUGE_VAL": np.inf} if name == "double" else {}
    reals |= (
        {"MAXFLOAT": info.max, "HUGE_VALF": np.inf, "INFINITY": np.inf, "NAN": np.nan}
        if name == "float"
        else {}
    )
    counts = {
        "DIG": info.precision, "MANT_DIG": info.nmant + 1, "MAX_EXP": info.maxexp, "MIN_EXP": info.minexp + 1,
        "MAX_10_EXP": int(np.log10(float(info.max))), "MIN_10_EXP": int(np.log10(float(info.tiny))),
    }  # fmt: skip
    values = {macro: (name, value) for macro, value in reals.items()}
    values |= {f"{prefix}_{word}": ("int", count) for word, count in counts.items()}
    # The operand keeps the compiler from folding the call.
    values[f"ilogb(({name})x) == FP_ILOGB0"] = values[f"ilogb(({name})(NAN + x)) == FP_ILOGBNAN"] = "int", 1
    return constants(name, values)


@pytest.mark.spec("Floating-point Macros and Pragmas")
@each_case(map(real_macros, REALS))
def test_real_macros(case, verify):
    verify(case)
