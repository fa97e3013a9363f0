"""The math functions, each within its bound in ulps and with the results prescribed for special values."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything, either_zero, rounded
from .bench import EXACT_DIVISION, each_case
from .calls import SPACES, VARIABLES, apart, case_of, exactly, function_case, is_special, lanewise
from .functions import FUNCTIONS, ROUNDED, approximately, each, is_whole
from .scalars import DTYPES, REALS, limits, unsigned

BINARY = "atan2", "atan2pi", "divide", "hypot", "pow", "powr"
ELSEWHERE = "degrees", "radians", "divide", "recip"  # common functions, and operators
REDUCED = [
    "cos",
    "divide",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "powr",
    "recip",
    "rsqrt",
    "sin",
    "sqrt",
    "tan",
]
INT_MIN, INT_MAX = limits("int")


def operands(name, arity=1):
    return samples.operands(*[name] * arity, count=8192 if arity == 1 else 4096)


def with_exponents(name):
    """Reals with integers: special, small, and large enough to cross the whole range."""
    x, n = samples.operands(name, "int", count=4096)
    random, reach = samples.generator(), 2.2 * np.finfo(DTYPES[name]).maxexp
    n[1024::2], n[1025::4] = random.integers(-12, 13, 1536), random.integers(-reach, reach, 768)
    return x, n


def powers(name):
    """Many of the results lie between the ends of the range, and many negative bases have whole exponents."""
    x, y = operands(name, 2)
    reach = np.finfo(DTYPES[name]).maxexp
    x[2048::2] = abs(x[2048::2])
    y[2048::4] = samples.generator().uniform(-1.1 * reach, 1.1 * reach, 512) / np.log2(
        x[2048::4].astype("f8")
    )
    y[2049::4] = np.rint(y[2049::4])
    return x, y


def is_special_or_pole(x):
    return is_special(x) | (is_whole(x) & (x < 0))


def in_two(cases):
    """Special operands have cases of their own, but not where a faulty loop would then hang twice."""
    for case in cases:
        function = case.name.partition("-")[0]
        if function in ("nan", "fmod", "remainder", "remquo"):
            yield case
        else:
            yield from apart(case, picks=is_special_or_pole if function == "lgamma_r" else is_special)


def approximate_case(function, name):
    reference = partial(approximately, function, name)
    if function in ("pown", "rootn"):
        return function_case(function, [name, "int"], name, reference, partial(with_exponents, name))
    arity = 2 if function in BINARY else 1
    make = partial(powers, name) if function in ("pow", "powr") else partial(operands, name, arity)
    return function_case(function, [name] * arity, name, reference, make)


@pytest.mark.spec("Relative Error as ULPs")
@each_case(
    in_two(approximate_case(each, name) for name in REALS for each in FUNCTIONS if each not in ELSEWHERE)
)
def test_bound(case, verify):
    verify(case)


def exact_division_case(function, expression, arity):
    calls = lanewise(expression, arity, "float", partial(approximately, function, "float", ulps=ROUNDED))
    make = partial(operands, "float", arity)
    return case_of(f"{function}-float", ["float"] * arity, calls, make, needs=[EXACT_DIVISION])


@pytest.mark.spec("Math Intrinsics Options")
@each_case([exact_division_case("divide", "x / y", 2), exact_division_case("sqrt", "sqrt(x)", 1)])
def test_correctly_rounded_on_request(case, verify):
    verify(case)


def round_half_away(x):
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def logb(x):
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(abs(x)))


def ilogb(traits, x):
    value = np.where(x == 0, INT_MIN, np.where(np.isfinite(x), np.frexp(x)[1] - 1, INT_MAX))
    return [Answer(value), Answer(-INT_MAX, where=x == 0), Answer(INT_MIN, where=np.isnan(x))]


def choice(function):
    """The reference of a function that picks an operand. Of two zeros it may pick either."""
    return lambda traits, x, y: [
        Answer(function(x, y)),
        *either_zero((x == 0) & (y == 0) & (np.signbit(x) != np.signbit(y))),
    ]


def maxmag(x, y):
    return np.where(abs(x) > abs(y), x, np.where(abs(y) > abs(x), y, np.fmax(x, y)))


def minmag(x, y):
    return np.where(abs(x) < abs(y), x, np.where(abs(y) < abs(x), y, np.fmin(x, y)))


def fdim(name, traits, x, y):
    return rounded(np.where(x <= y, 0, x.astype("f8") - y), name, traits)


def ldexp(name, traits, x, n):
    return rounded(np.ldexp(x.astype("f8"), n.clip(-5000, 5000)), name, traits)


def nextafter(name, traits, x, y):
    skips_subnormals = (x == 0) & (abs(y) > 0) & (name in traits.flushed)
    smallest_normal = np.copysign(np.finfo(x.dtype).tiny, y)
    return [Answer(np.where(x == y, y, np.nextafter(x, y))), Answer(smallest_normal, where=skips_subnormals)]


def _fused(name, x, y, z):
    """x * y + z as a double that rounds to the type as the true result does."""
    if not (x and y and math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    true = Fraction(x) * Fraction(y) + Fraction(z)
    if abs(true) >= 2**1024 - 2**970:
        return math.inf if true > 0 else -math.inf
    value = float(true)
    # An odd last bit records that the double is inexact, so that rounding twice does no harm.
    if name != "double" and value != true and value / math.ulp(value) % 2 == 0:
        return math.nextafter(value, math.inf if true > value else -math.inf)
    return value


def fma(name, traits, x, y, z):
    return rounded(each(partial(_fused, name))(x.astype("f8"), y.astype("f8"), z.astype("f8")), name, traits)


def mad(name, traits, x, y, z):
    fused = fma(name, traits, x, y, z)
    if name != "float" or traits.embedded:
        return [*fused, anything(True)]
    lost = (abs(x * y) <= np.finfo("f4").tiny) & (name in traits.flushed)
    return [*fused, Answer(x * y + z), Answer(z, where=lost), *either_zero(lost & (z == 0))]


def cancelling(name):
    """In many samples z all but cancels the product, which leaves what an unfused product loses."""
    x, y, z = operands(name, 3)
    z[2048::2] = -(x * y)[2048::2]
    # These products lie midway between two numbers, so that a tiny z decides how they round.
    info, odd = np.finfo(DTYPES[name]), 2 * np.arange(64) + 1
    x[-64:], y[-64:], z[-64:] = 1 + odd * float(info.eps), 1.5, np.resize([1, 1, -1, -1], 64) * info.tiny
    return x, y, z


def remainder(x, y):
    return each(math.remainder)(x.astype("f8"), y.astype("f8"))


def exact_cases(name):
    one, two, three = (partial(operands, name, arity) for arity in (1, 2, 3))
    unary = {"ceil": np.ceil, "fabs": np.abs, "floor": np.floor, "logb": logb, "rint": np.rint}
    for function, true in (unary | {"round": round_half_away, "trunc": np.trunc}).items():
        yield function_case(function, [name], name, exactly(true), one)
    yield function_case("ilogb", [name], "int", ilogb, one)
    yield function_case(
        "nan", [unsigned(name)], name, exactly(lambda code: np.full(len(code), np.nan))
    )._replace(name=f"nan-{name}")
    binary = {
        "copysign": exactly(np.copysign), "fdim": partial(fdim, name), "fmod": exactly(np.fmod),
        "maxmag": choice(maxmag), "minmag": choice(minmag), "nextafter": partial(nextafter, name),
        "remainder": exactly(remainder),
    }  # fmt: skip
    for function, reference in binary.items():
        yield function_case(function, [name] * 2, name, reference, two)
    for scalars in ("", "y"):
        yield function_case("fmax", [name] * 2, name, choice(np.fmax), two, scalars=scalars)
        yield function_case("fmin", [name] * 2, name, choice(np.fmin), two, scalars=scalars)
        exponents = partial(with_exponents, name)
        yield function_case("ldexp", [name, "int"], name, partial(ldexp, name), exponents, scalars=scalars)
    yield function_case("fma", [name] * 3, name, partial(fma, name), partial(cancelling, name))
    yield function_case("mad", [name] * 3, name, partial(mad, name), three)
    yield function_case("lgamma", [name], name, lgamma, one)


def lgamma(traits, x):
    """Its accuracy is undefined, which leaves the edge cases."""
    zero, pole = np.isin(x, [1, 2]), np.isinf(x) | (is_whole(x) & (x <= 0))
    return [Answer(np.where(zero, 0, np.where(pole, np.inf, np.nan))), anything(~(zero | pole | np.isnan(x)))]


@pytest.mark.spec("Math Functions")
@each_case(in_two(case for name in REALS for case in exact_cases(name)))
def test_exact(case, verify):
    verify(case)


def fract(name, traits, x):
    below_one = 1 - float(np.finfo(x.dtype).epsneg)
    part = np.minimum(x.astype("f8") - np.floor(x), below_one)
    return rounded(np.where((x == 0) | np.isinf(x), np.copysign(0, x), part), name, traits)


def exponent(x):
    return np.where(np.isfinite(x), np.frexp(x)[1], 0)


def sign_of_gamma(traits, x):
    sign = np.where(x > 0, 1, np.where(is_whole(x), 0, np.where(np.floor(x) % 2 == 0, 1, -1)))
    return [Answer(sign), anything(~np.isfinite(x))]


def _quotient(x, y):
    """The lower seven bits, with the sign."""
    if not (math.isfinite(x) and math.isfinite(y) and y):
        return 0
    quotient = round(Fraction(x) / Fraction(y))
    return -(-quotient % 128) if quotient < 0 else quotient % 128


def quotient(x, y):
    return each(_quotient)(x.astype("f8"), y.astype("f8")).astype("i4")


def pointer_cases(name):
    """Functions with a second result, which they store in any address space."""
    table = {
        "fract": (partial(fract, name), name, exactly(np.floor)),
        "frexp": (exactly(lambda x: np.frexp(x)[0]), "int", exactly(exponent)),
        "lgamma_r": (lgamma, "int", sign_of_gamma),
        "modf": (exactly(lambda x: np.modf(x)[0]), name, exactly(np.trunc)),
        "remquo": (exactly(remainder), "int", exactly(quotient)),
        "sincos": (partial(approximately, "sin", name), name, partial(approximately, "cos", name)),
    }
    for function, (first, kind, second) in table.items():
        arity, stored = (2, "*slot % 128") if function == "remquo" else (1, "*slot")
        call, calls = f"{function}({', '.join(VARIABLES[:arity])}, slot)", []
        for space in SPACES:
            calls += lanewise(call, arity, name, first, slot=(space, kind))
            calls += lanewise(f"({call}, {stored})", arity, kind, second, slot=(space, kind))
        yield case_of(
            f"{function}-{name}",
            [name] * arity,
            calls,
            partial(samples.operands, *[name] * arity, count=4096),
        )


@pytest.mark.spec("Math Functions")
@each_case(in_two(case for name in REALS for case in pointer_cases(name)))
def test_two_results(case, verify):
    verify(case)


def half_precision(function, traits, *operands):
    x = operands[0]
    outside = abs(x) > 2**16 if function in ("cos", "sin", "tan") else (x < 0) & (function == "powr")
    return [*approximately(function, "float", traits, *operands, ulps=8192), anything(outside)]


def reduced_cases(function):
    arity = 2 if function in BINARY else 1
    make = partial(operands, "float", arity)
    reference = partial(half_precision, function)
    yield function_case(f"half_{function}", ["float"] * arity, "float", reference, make, flushed=["float"])
    # Range and accuracy are the implementation's own, so it need only build and run at each width.
    yield function_case(
        f"native_{function}", ["float"] * arity, "float", lambda traits, x, *_: [Answer(x, np.inf)]
    )


@pytest.mark.spec("Math Functions")
@each_case(case for function in REDUCED for case in reduced_cases(function))
def test_reduced_accuracy(case, verify):
    verify(case)
