"""The operators, on scalars, on vectors, and on a vector with a scalar."""

import operator
from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything, rounded
from .bench import each_case
from .calls import case_of, exactly, lanewise, truths
from .functions import approximately
from .scalars import DTYPES, INTEGERS, SCALARS, WIDTHS, bits, limits, signed, wrapped

VECTORS = WIDTHS[1:]


def divide(x, y):
    return abs(x) // abs(y) * np.where((x < 0) == (y < 0), 1, -1)


ARITHMETIC = {"add": ("+", operator.add), "subtract": ("-", operator.sub), "multiply": ("*", operator.mul)}
OF_INTEGERS = ARITHMETIC | {
    "divide": ("/", divide),
    "remainder": ("%", lambda x, y: x - y * divide(x, y)),
    "and": ("&", operator.and_),
    "or": ("|", operator.or_),
    "xor": ("^", operator.xor),
    "shift_left": ("<<", operator.lshift),
    "shift_right": (">>", operator.rshift),
}
UNARY = {
    "negate": {"-x": operator.neg, "+x": operator.pos},
    "invert": {"~x": operator.invert},
}
STEPS = {"++x": 1, "--x": -1, "x++": 0, "x--": 0, "(x++, x)": 1, "(x--, x)": -1}
TESTS = {
    "compare": {
        "x < y": np.less, "x <= y": np.less_equal, "x > y": np.greater, "x >= y": np.greater_equal,
        "x == y": np.equal, "x != y": np.not_equal,
    },
    "logic": {"x && y": np.logical_and, "x || y": np.logical_or, "!x": lambda x, y: x == 0},
}  # fmt: skip


def in_type(function, name, traits, *operands):
    """The reference of an operator that computes in an integer type."""
    operands = [operand.astype(object) for operand in operands]
    shifts = function in (operator.lshift, operator.rshift)
    value = function(operands[0], operands[1] % bits(name)) if shifts else function(*operands)
    result = wrapped(value, name)
    overflows = (result.astype(object) != value) & (DTYPES[name].kind == "i" and not shifts)
    return [Answer(result), anything(overflows)]


def promoting(expression, arity, name, function, scalars=""):
    """A scalar narrower than int computes as an int. A vector computes in its own type."""
    calls, promoted = (
        partial(lanewise, expression, arity, scalars=scalars),
        "int" if bits(name) < 32 else name,
    )
    return calls(promoted, partial(in_type, function, promoted), widths=[1]) + calls(
        name, partial(in_type, function, name), widths=VECTORS
    )


def divisible(name):
    """A quotient that does not exist may spoil the other lanes, so there is none."""
    x, y = samples.operands(name, name)
    y[y == 0] = 7
    x[x == limits(name)[0]] += DTYPES[name].kind == "i"
    return x, y


def integer_cases(name):
    for word, (symbol, function) in OF_INTEGERS.items():
        operands = partial(divisible, name) if symbol in "/%" else None
        calls = promoting(f"x {symbol} y", 2, name, function)
        calls += lanewise(f"x {symbol}= y", 2, name, calls[-1].reference, widths=[4])
        yield case_of(f"{word}-{name}", [name] * 2, calls, operands)
        if word in ("subtract", "shift_right"):
            calls = promoting(f"x {symbol} y", 2, name, function, "y")
            yield case_of(f"{word}-{name}", [name] * 2, calls, scalars="y")
    for word, forms in UNARY.items():
        calls = [call for form, function in forms.items() for call in promoting(form, 1, name, function)]
        yield case_of(f"{word}-{name}", [name], calls)
    references = {step: partial(in_type, partial(operator.add, step), name) for step in (-1, 0, 1)}
    calls = [call for form, step in STEPS.items() for call in lanewise(form, 1, name, references[step])]
    yield case_of(f"increment-{name}", [name], calls)


def of_reals(function, name, traits, *operands):
    if function in ("divide", "recip"):
        answers = approximately(function, name, traits, *operands)
    else:
        answers = rounded(function(*(operand.astype("f8") for operand in operands)), name, traits)
    value = answers[0].value.astype(DTYPES[name])
    unknown = ~np.all(np.isfinite([*operands, value]), axis=0) & (name in traits.finite_only)
    return [*answers, anything(unknown), Answer(0.0, where=(value == 0) & traits.embedded)]


def real_cases(name):
    operands = partial(samples.operands, name, name, count=4096)
    for word, (symbol, function) in (ARITHMETIC | {"divide": ("/", "divide")}).items():
        reference = partial(of_reals, function, name)
        calls = lanewise(f"x {symbol} y", 2, name, reference)
        calls += lanewise(f"x {symbol}= y", 2, name, reference, widths=[1, 4])
        yield case_of(f"{word}-{name}", [name] * 2, calls, operands)
    for scalars in "xy":
        calls = lanewise("x - y", 2, name, partial(of_reals, operator.sub, name), scalars=scalars)
        yield case_of(f"subtract-{name}", [name] * 2, calls, scalars=scalars)
    yield case_of(
        f"reciprocal-{name}", [name], lanewise(f"({name})1 / x", 1, name, partial(of_reals, "recip", name))
    )
    yield case_of(f"negate-{name}", [name], lanewise("-x", 1, name, partial(of_reals, operator.neg, name)))


def cases(name):
    yield from (integer_cases if name in INTEGERS else real_cases)(name)
    for word, forms in TESTS.items():
        calls = [
            call for form, holds in forms.items() for call in truths(form, 2, name, holds, is_operator=True)
        ]
        yield case_of(f"{word}-{name}", [name] * 2, calls)
    choose = partial(lanewise, "z ? x : y", 3, name)
    calls = choose(exactly(lambda x, y, z: np.where(z != 0, x, y)), widths=[1])
    calls += choose(exactly(lambda x, y, z: np.where(z < 0, x, y)), widths=VECTORS)
    yield case_of(f"choose-{name}", [name, name, signed(name)], calls)


@pytest.mark.spec("Operators")
@each_case(case for name in SCALARS for case in cases(name))
def test_operator(case, verify):
    verify(case)
