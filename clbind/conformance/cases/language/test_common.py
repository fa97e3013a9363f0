"""The common functions."""

from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything, either_zero, ulp
from .bench import each_case
from .calls import apart, exactly, function_case
from .functions import approximately
from .scalars import DTYPES, REALS


def picked(value, *operands):
    """Of zeros with both signs, either may be picked."""
    zeros = [
        np.any([(each == 0) & (np.signbit(each) == sign) for each in operands], axis=0) for sign in (0, 1)
    ]
    return [Answer(value), *either_zero((value == 0) & zeros[0] & zeros[1])]


def extreme(function, traits, x, y):
    return [*picked(function(x, y), x, y), anything(~(np.isfinite(x) & np.isfinite(y)))]


def clamp(traits, x, low, high):
    return [*picked(np.fmin(np.fmax(x, low), high), x, low, high), anything(~(low <= high))]


def with_ordered_limits(name):
    x, low, high = samples.operands(name, name, name, count=4096)
    return x, np.fmin(low, high), np.fmax(low, high)


def sign(x):
    return np.where(np.isnan(x), 0, np.where(x == 0, x, np.sign(x)))


def within(tolerance, value, name, traits):
    """The specification bounds only float in the full profile. The other types must still follow the formula,
    so double gets float's bound, and half the error that a few roundings can make."""
    tolerance = 2.0**-6 if name == "half" or traits.embedded else tolerance
    return [Answer(value, tolerance / ulp(value, name))]


def mix(name, traits, x, y, share):
    return within(1e-3, x + (y.astype("f8") - x) * share, name, traits)


def blends(name):
    x, y, share = samples.generator().uniform([[-2], [-2], [-0.1]], [[2], [2], [1.1]], (3, 2048))
    return [each.astype(DTYPES[name]) for each in (x, y, share.clip(0, 1))]


def smoothstep(name, traits, low, high, x):
    t = np.clip((x.astype("f8") - low) / (high.astype("f8") - low), 0, 1)
    return within(1e-5, t * t * (3 - 2 * t), name, traits)


def ramps(name):
    low, rise, x = samples.generator().uniform([[-2], [0.25], [-3]], [[1], [4], [4]], (3, 2048))
    x[::16], x[1::16] = low[::16], (low + rise)[1::16]
    return [each.astype(DTYPES[name]) for each in (low, low + rise, x)]


def cases(name):
    for function in ("degrees", "radians"):
        yield function_case(function, [name], name, partial(approximately, function, name))
    yield from apart(function_case("sign", [name], name, exactly(sign)))
    table = [
        ("clamp", 3, clamp, partial(with_ordered_limits, name), "yz"),
        ("max", 2, partial(extreme, np.maximum), None, "y"),
        ("min", 2, partial(extreme, np.minimum), None, "y"),
        ("mix", 3, partial(mix, name), partial(blends, name), "z"),
        ("smoothstep", 3, partial(smoothstep, name), partial(ramps, name), "xy"),
        ("step", 2, exactly(lambda edge, x: np.where(x < edge, 0.0, 1.0)), None, "x"),
    ]
    for function, arity, reference, operands, may_be_scalars in table:
        for scalars in ("", may_be_scalars):
            case = function_case(function, [name] * arity, name, reference, operands, scalars=scalars)
            yield from apart(case) if function == "step" else [case]


@pytest.mark.spec("Common Functions")
@each_case(case for name in REALS for case in cases(name))
def test_function(case, verify):
    verify(case)
