"""The integer functions. The references compute with Python's integers, which never overflow."""

from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything
from .bench import each_case
from .calls import case_of, function_case, lanewise
from .scalars import DTYPES, INTEGERS, NAMES, bits, limits, signed, unsigned, wrapped


def unbounded(function, result):
    """The reference of a function of Python's integers, whose result wraps into a type."""

    def reference(traits, *operands):
        rows = zip(*(operand.tolist() for operand in operands), strict=True)
        return [Answer(wrapped([function(*row) for row in rows], result))]

    return reference


def with_ordered_limits(name):
    x, low, high = samples.operands(name, name, name)
    return x, np.minimum(low, high), np.maximum(low, high)


def of_24_bits(name, arity):
    x, y, *rest = samples.operands(*[name] * arity)
    return x >> 8, y << 8 >> 8, *rest


def product_of_24_bits(name, traits, x, y, z=0):
    """A signed sum that overflows is undefined, as it is for the operator."""
    total = wrapped(x.astype(object) * y.astype(object), name).astype("i8") + z
    return [Answer(wrapped(total, name)), anything((total != wrapped(total, name)) & (name == "int"))]


def cases(name):
    size, (least, most) = bits(name), limits(name)
    mask = 2**size - 1

    def saturated(value):
        return max(least, min(value, most))

    def case(function, arity, true, result=name, operands=None, **options):
        return function_case(function, [name] * arity, result, unbounded(true, result), operands, **options)

    yield case("abs", 1, abs, unsigned(name))
    yield case("abs_diff", 2, lambda x, y: abs(x - y), unsigned(name))
    yield case("add_sat", 2, lambda x, y: saturated(x + y))
    yield case("sub_sat", 2, lambda x, y: saturated(x - y))
    yield case("mad_sat", 3, lambda x, y, z: saturated(x * y + z))
    yield case("hadd", 2, lambda x, y: x + y >> 1)
    yield case("rhadd", 2, lambda x, y: x + y + 1 >> 1)
    yield case("mul_hi", 2, lambda x, y: x * y >> size)
    yield case("mad_hi", 3, lambda x, y, z: (x * y >> size) + z)
    yield case("rotate", 2, lambda x, y: x << y % size | (x & mask) >> size - y % size)
    yield case("clz", 1, lambda x: size - (x & mask).bit_length())
    yield case("popcount", 1, lambda x: (x & mask).bit_count())
    ordered = partial(with_ordered_limits, name)
    for scalars in ("", "yz"):
        yield case("clamp", 3, lambda x, low, high: min(max(x, low), high), operands=ordered, scalars=scalars)
        yield case("max", 2, max, scalars=scalars[:1])
        yield case("min", 2, min, scalars=scalars[:1])
    if size < 64:
        wide = NAMES[np.dtype(f"{DTYPES[name].kind}{size // 4}")]
        yield function_case(
            "upsample", [name, unsigned(name)], wide, unbounded(lambda x, y: x << size | y, wide)
        )
    if size == 32:
        for function, arity in (("mul24", 2), ("mad24", 3)):
            operands = partial(of_24_bits, name, arity)
            yield function_case(function, [name] * arity, name, partial(product_of_24_bits, name), operands)


def ctz_case(name):
    reference = unbounded(lambda x: (x & -x).bit_length() - 1 if x else bits(name), name)
    return function_case("ctz", [name], name, reference, needs=["OpenCL C 2.0"])


@pytest.mark.spec("Integer Functions")
@each_case([*(case for name in INTEGERS for case in cases(name)), *map(ctz_case, INTEGERS)])
def test_function(case, verify):
    verify(case)


def with_fields(name):
    """Two values, and a field whose offset is z / 256 and whose count is z % 256."""
    x, y = samples.operands(name, name)
    random = samples.generator()
    offset = random.integers(0, bits(name) + 1, len(x)) * (random.random(len(x)) < 0.8)
    count = np.minimum(random.integers(0, bits(name) * 5 // 4, len(x)), bits(name) - offset)
    return x, y, (offset * 256 + count).astype("u4")


def bit_cases(name):
    needs, size = ["cl_khr_extended_bit_ops"], bits(name)

    def extract(x, _, field):
        return x >> field // 256 & 2 ** (field % 256) - 1

    def extract_signed(x, _, field):
        top = 2 ** (field % 256) // 2
        return (extract(x, _, field) ^ top) - top

    def insert(x, y, field):
        mask = 2 ** (field % 256) - 1 << field // 256
        return x & ~mask | y << field // 256 & mask

    reverse = unbounded(lambda x: int(f"{x % 2**size:0{size}b}"[::-1], 2), name)
    yield function_case("bit_reverse", [name], name, reverse, needs=needs)
    for function, values, result, true in (
        ("bitfield_insert", "x, y", name, insert),
        ("bitfield_extract_signed", "x", signed(name), extract_signed),
        ("bitfield_extract_unsigned", "x", unsigned(name), extract),
    ):
        calls = partial(
            lanewise, f"{function}({values}, z / 256, z % 256)", 3, result, unbounded(true, result)
        )
        both = calls(widths=[1]) + calls(scalars="z")
        yield case_of(
            f"{function}-{name}",
            [name, name, "uint"],
            both,
            partial(with_fields, name),
            scalars="z",
            needs=needs,
        )


@pytest.mark.spec("Extended Bit Operations")
@each_case(case for name in INTEGERS for case in bit_cases(name))
def test_bit_operation(case, verify):
    verify(case)
