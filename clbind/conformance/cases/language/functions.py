"""The math functions whose results are approximate: their bounds, true values and prescribed values."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .answers import Answer, mp, rounded, split

ROUNDED = 0.5  # as a bound: correctly rounded


def never(*operands):
    return False


class Function(NamedTuple):
    ulps: float  # for float and double
    half_ulps: float
    # It takes and returns doubles, and follows the specification in the edge cases.
    estimate: Callable
    # It takes mpmath's numbers, and is asked only about finite operands and results other than zero.
    precise: Callable
    # Where the result is prescribed exactly. So is any NaN, and a zero or infinity from a zero or infinity.
    prescribed: Callable = never


def each(function):
    """A function of `math` for arrays. It gives NaN outside its domain."""

    def guarded(*operands):
        try:
            return function(*operands)
        except OverflowError:
            return math.inf
        except ValueError:
            return math.nan

    return np.vectorize(guarded, otypes=["f8"])


def is_whole(x):
    return np.isfinite(x) & (x == np.rint(x))


def _turn(x):
    """The exact equivalent of x in [-1, 1], for a period of 2."""
    return np.where(abs(x) <= 1, x, x - 2 * np.rint(x / 2))


def sinpi(x):
    turn = _turn(x)
    folded = np.where(abs(turn) > 0.5, np.copysign(1, turn) - turn, turn)
    return np.where(is_whole(x), np.copysign(0, x), np.sin(np.pi * folded))


def cospi(x):
    return np.sin(np.pi * (0.5 - abs(_turn(x))))


def tgamma(x):
    return np.where(abs(x) < 1e-300, 1 / x, each(math.gamma)(x))


def powr(x, y):
    invalid = (x < 0) | np.isnan(x) | np.isnan(y) | ((x == 1) & np.isinf(y))
    return np.where(invalid | ((y == 0) & ((x == 0) | np.isinf(x))), np.nan, np.power(abs(x), y))


def rootn(x, n):
    size, odd = np.power(abs(x), 1 / n), n % 2 == 1
    return np.where((n == 0) | ((x < 0) & ~odd), np.nan, np.where(odd, np.copysign(size, x), size))


def _tamed(x):
    """Past this, exponential functions are far outside every type, and mpmath grows slow."""
    return max(-2000, min(x, 2000))


def _power(x, y):
    size = mp.exp(_tamed(y * mp.log(abs(x))))
    return -size if x < 0 and int(y) % 2 else size


def _root(x, n):
    return mp.sign(x) * mp.exp(mp.log(abs(x)) / n)


def _at(*points):
    return lambda x: np.isin(x, points)


def _infinite(x):
    return np.isinf(x)


def _on_an_axis(y, x):
    return (y == 0) | (x == 0) | np.isinf(y) | np.isinf(x)


def _unit_power(x, y):
    return (y == 0) | (x == 1) | ((x == -1) & np.isinf(y))


def _pole_or_zero(x):
    return is_whole(x) | is_whole(2 * x)


FUNCTIONS = {
    "acos": Function(4, 2, np.arccos, mp.acos, _at(1)),
    "acosh": Function(4, 2, np.arccosh, mp.acosh, _at(1)),
    "acospi": Function(5, 2, lambda x: np.arccos(x) / np.pi, lambda x: mp.acos(x) / mp.pi, _at(1)),
    "asin": Function(4, 2, np.arcsin, mp.asin),
    "asinh": Function(4, 2, np.arcsinh, mp.asinh),
    "asinpi": Function(5, 2, lambda x: np.arcsin(x) / np.pi, lambda x: mp.asin(x) / mp.pi),
    "atan": Function(5, 2, np.arctan, mp.atan),
    "atanh": Function(5, 2, np.arctanh, mp.atanh, _at(-1, 1)),
    "atanpi": Function(5, 2, lambda x: np.arctan(x) / np.pi, lambda x: mp.atan(x) / mp.pi, _infinite),
    "cbrt": Function(2, 2, np.cbrt, lambda x: _root(x, 3)),
    "cos": Function(4, 2, np.cos, mp.cos, _at(0)),
    "cosh": Function(4, 2, np.cosh, lambda x: mp.cosh(_tamed(x)), _at(0)),
    "cospi": Function(4, 2, cospi, mp.cospi, lambda x: (x == 0) | (is_whole(2 * x) & ~is_whole(x))),
    "degrees": Function(2, 2, np.degrees, mp.degrees),
    "erf": Function(16, 4, each(math.erf), lambda x: mp.erf(_tamed(x)), _infinite),
    "erfc": Function(16, 4, each(math.erfc), lambda x: mp.erfc(_tamed(x)), _infinite),
    "exp": Function(3, 2, np.exp, lambda x: mp.exp(_tamed(x)), _at(0)),
    "exp2": Function(3, 2, np.exp2, lambda x: mp.exp(_tamed(x) * mp.ln2), _at(0)),
    "exp10": Function(3, 2, lambda x: np.power(10, x), lambda x: mp.exp(_tamed(x) * mp.ln10)),
    "expm1": Function(3, 2, np.expm1, lambda x: mp.expm1(_tamed(x)), _infinite),
    "log": Function(3, 2, np.log, mp.log, _at(1)),
    "log2": Function(3, 2, np.log2, lambda x: mp.log(x) / mp.ln2, _at(1)),
    "log10": Function(3, 2, np.log10, lambda x: mp.log(x) / mp.ln10, _at(1)),
    "log1p": Function(2, 2, np.log1p, lambda x: mp.log(mp.fadd(1, x, exact=True)), _at(-1)),
    "radians": Function(2, 2, np.radians, mp.radians),
    "recip": Function(2.5, 1, np.reciprocal, lambda x: 1 / x),
    "rsqrt": Function(2, 1, lambda x: 1 / np.sqrt(x), lambda x: 1 / mp.sqrt(x)),
    "sin": Function(4, 2, np.sin, mp.sin),
    "sinh": Function(4, 2, np.sinh, lambda x: mp.sinh(_tamed(x))),
    "sinpi": Function(4, 2, sinpi, mp.sinpi, is_whole),
    "sqrt": Function(3, 1.5, np.sqrt, mp.sqrt),
    "tan": Function(5, 2.5, np.tan, mp.tan),
    "tanh": Function(5, 2, np.tanh, lambda x: mp.tanh(_tamed(x)), _infinite),
    "tanpi": Function(
        6, 2, lambda x: sinpi(x) / cospi(x), lambda x: mp.sinpi(x) / mp.cospi(x), _pole_or_zero
    ),
    "tgamma": Function(16, 4, tgamma, lambda x: mp.gamma(min(x, 2000))),
    "atan2": Function(6, 2, np.arctan2, mp.atan2),
    "atan2pi": Function(
        6, 2, lambda y, x: np.arctan2(y, x) / np.pi, lambda y, x: mp.atan2(y, x) / mp.pi, _on_an_axis
    ),
    "divide": Function(2.5, 1, np.divide, lambda x, y: x / y),
    "hypot": Function(4, 2, np.hypot, mp.hypot, _on_an_axis),
    "pow": Function(16, 4, np.power, _power, _unit_power),
    "pown": Function(16, 4, np.power, _power, lambda x, n: n == 0),
    "powr": Function(16, 4, powr, _power, _unit_power),
    "rootn": Function(16, 4, rootn, _root),
}  # fmt: skip

_ROUNDED_IN_DOUBLE = "divide", "recip", "sqrt"
# The functions for which the embedded profile has a wider bound
_EMBEDDED = {
    "float": {3: "divide recip", 4: "cbrt exp exp2 exp10 expm1 log log2 log10 log1p rsqrt sqrt"},
    "half": {
        3: "acos acosh acospi asin asinh asinpi atan atanh atanpi atan2 atan2pi cosh exp exp2 exp10 expm1 "
        "hypot log log2 log10 log1p sinh tan tanh tanpi",
        5: "pow pown powr rootn",
    },
    "double": {},
}


def bound(function, name, traits):
    if name == "double" and function in _ROUNDED_IN_DOUBLE:
        return ROUNDED
    usual = FUNCTIONS[function].half_ulps if name == "half" else FUNCTIONS[function].ulps
    wider = [ulps for ulps, functions in _EMBEDDED[name].items() if function in functions.split()]
    return wider[0] if wider and traits.embedded else usual


def approximately(function, name, traits, *operands, ulps=None):
    """The reference of one of the FUNCTIONS, in a type."""
    _, _, estimate, precise, prescribed = FUNCTIONS[function]
    operands, ulps = [operand.astype("f8") for operand in operands], ulps or bound(function, name, traits)
    value = estimate(*operands)
    if ulps == ROUNDED:
        return rounded(value, name, traits)
    ordinary = np.all(np.isfinite(operands) & np.not_equal(operands, 0), axis=0)
    exact = np.isnan(value) | (~ordinary & ((value == 0) | np.isinf(value))) | prescribed(*operands)
    residual = np.zeros_like(value)
    if name == "double":
        rows = np.flatnonzero(ordinary & ~exact & (value != 0))
        arguments = zip(*(map(mp.mpf, operand[rows].tolist()) for operand in operands), strict=True)
        value[rows], residual[rows] = split([precise(*row) for row in arguments], name)
        # Elsewhere the estimate stands, as the pi of atan2(0, -1) does, and may be half an ulp off.
        ulps = np.full(len(value), ulps + 0.5)
        ulps[rows] -= 0.5
    return [Answer(value, np.where(exact, 0, ulps), residual)]
