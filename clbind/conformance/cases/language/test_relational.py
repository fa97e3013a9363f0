"""The relational functions."""

from functools import partial

import numpy as np
import pytest

from . import samples
from .bench import each_case
from .calls import BLOCK, Call, case_of, exactly, function_case, lanewise, truths
from .scalars import DTYPES, REALS, SCALARS, WIDTHS, raw, signed, unsigned

TESTS = {
    "isequal(x, y)": np.equal,
    "isnotequal(x, y)": np.not_equal,
    "isgreater(x, y)": np.greater,
    "isgreaterequal(x, y)": np.greater_equal,
    "isless(x, y)": np.less,
    "islessequal(x, y)": np.less_equal,
    "islessgreater(x, y)": lambda x, y: (x < y) | (x > y),
    "isordered(x, y)": lambda x, y: ~(np.isnan(x) | np.isnan(y)),
    "isunordered(x, y)": lambda x, y: np.isnan(x) | np.isnan(y),
    "isfinite(x)": np.isfinite,
    "isinf(x)": np.isinf,
    "isnan(x)": np.isnan,
    "isnormal(x)": lambda x: np.isfinite(x) & (abs(x) >= np.finfo(x.dtype).tiny),
    "signbit(x)": np.signbit,
}


def one_lane_apart(name):
    """Blocks in which all lanes, none, or all but one have the top bit, and then random ones."""
    (x,) = samples.operands(name, count=1024)
    top = np.array(np.iinfo(x.dtype).min, x.dtype)
    x[-4 * BLOCK : -2 * BLOCK] |= top
    x[-2 * BLOCK :] &= ~top
    x[[-3 * BLOCK, -BLOCK]] ^= top
    return [x]


def bitselect(x, y, z):
    return (raw(x) & ~raw(z) | raw(y) & raw(z)).view(x.dtype)


def cases(name):
    for expression, holds in TESTS.items() if name in REALS else ():
        arity = expression.count(",") + 1
        yield case_of(
            f"{expression.partition('(')[0]}-{name}", [name] * arity, truths(expression, arity, name, holds)
        )
    for function in (np.any, np.all) if DTYPES[name].kind == "i" else ():
        reference = exactly(lambda x, function=function: function(x < 0, axis=1))
        calls = [Call(f"{function.__name__}(x)", (n,), "int", 1, reference, whole=True) for n in WIDTHS]
        yield case_of(f"{function.__name__}-{name}", [name], calls, partial(one_lane_apart, name))
    yield function_case("bitselect", [name] * 3, name, exactly(bitselect))
    if_nonzero = exactly(lambda x, y, z: np.where(z != 0, y, x))
    if_top_bit = exactly(lambda x, y, z: np.where(z.view(DTYPES[signed(name)]) < 0, y, x))
    select = partial(lanewise, "select(x, y, z)", 3, name)
    for mask in (signed(name), unsigned(name)):
        calls = select(if_nonzero, widths=[1]) + select(if_top_bit, widths=WIDTHS[1:])
        yield case_of(f"select-{name}-{mask}", [name, name, mask], calls)


@pytest.mark.spec("Relational Functions")
@each_case(case for name in SCALARS for case in cases(name))
def test_function(case, verify):
    verify(case)
