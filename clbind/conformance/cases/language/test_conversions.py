"""Conversions between every two types, with each rounding mode and with saturation, and casts."""

from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything
from .bench import each_case
from .calls import Call, apart, case_of, exactly, lanewise
from .rounding import MODES, near_ties, to_real
from .scalars import DTYPES, INTEGERS, REALS, SCALARS, bits, limits, wrapped

TO_WHOLE = {"": np.trunc, "_rte": np.rint, "_rtz": np.trunc, "_rtp": np.ceil, "_rtn": np.floor}


def to_integer(name, saturates, mode, traits, x):
    from_real, (least, most) = x.dtype.kind == "f", limits(name)
    if from_real:
        whole = np.nan_to_num(TO_WHOLE[mode](x.astype("f8"))).clip(-(2.0**65), 2.0**65)
        value = np.array([int(each) for each in whole.tolist()], object)
    else:
        value = x.astype(object)
    if saturates:
        return [Answer(value.clip(least, most).astype(DTYPES[name]))]
    # Only from an integer to an unsigned type is the result defined out of range.
    outside = ~((x.astype(object) >= least) & (x.astype(object) <= most))
    return [Answer(wrapped(value, name)), anything(outside & (from_real or least < 0))]


def operands(source, target):
    (general,) = samples.operands(source, count=1024 if source in INTEGERS else 2560)
    if source == "half":
        general = np.concatenate([samples.edges(source, 1), general[::31], np.arange(-40, 40, 0.25, "f2")])
    if target in REALS:
        critical = near_ties(source, target)
    elif source in REALS:
        ends = [end + step for end in limits(target) for step in (-1.5, -1, -0.5, 0, 0.5, 1, 1.5)]
        inside = samples.random_bits(target, 256) + samples.generator().choice([0, 0.25, 0.5, 0.75], 256)
        critical = np.concatenate([samples.with_neighbours(ends, source), inside.astype(DTYPES[source])])
    else:
        critical = wrapped(samples.random_bits(target, 128), source)
    return [samples.filled(np.concatenate([critical, general]), source)]


def conversions(source, target):
    """Without saturation and with it. Between integers the rounding modes do nothing, and come apart."""
    make, idle = partial(operands, source, target), []
    for suffix in ("",) if target in REALS else ("", "_sat"):
        true = partial(to_real, target) if target in REALS else partial(to_integer, target, bool(suffix))
        default = partial(true, "")
        calls = lanewise(f"convert_{target}#{suffix}(x)", 1, target, default)
        calls += [] if suffix else lanewise(f"({target})x", 1, target, default, widths=[1])
        for mode in MODES[1:]:
            expression = f"convert_{target}#{suffix}{mode}(x)"
            if source in REALS or target in REALS:
                calls += lanewise(expression, 1, target, partial(true, mode))
            else:
                idle += lanewise(expression, 1, target, default)
        case = case_of(f"convert_{target}{suffix}-{source}", [source], calls, make)
        yield from apart(case, "nan", np.isnan) if suffix and source in REALS else [case]
    if idle:
        yield case_of(f"convert_{target}-{source}-rounding", [source], idle, make)


@pytest.mark.spec("Explicit Conversions")
@each_case(case for target in SCALARS for source in SCALARS for case in conversions(source, target))
def test_convert(case, verify):
    verify(case)


def reinterpretation(source, target):
    reference = exactly(lambda x: x.view(DTYPES[target]))
    first_three = exactly(lambda x: x[:, :3].view(DTYPES[target]))
    calls = lanewise(f"as_{target}#(x)", 1, target, reference)
    calls.append(Call(f"as_{target}3(x)", (4,), target, 3, first_three, whole=True))
    return case_of(f"as_{target}-{source}", [source], calls)


@pytest.mark.spec("Reinterpreting Types Using as_type() and as_typen()")
@each_case(reinterpretation(a, b) for a in SCALARS for b in SCALARS if a != b and bits(a) == bits(b))
def test_reinterpret(case, verify):
    verify(case)
