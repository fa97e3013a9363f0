"""Conversion to a floating-point type in each rounding mode, and the samples that tell the modes apart."""

import numpy as np

from . import samples
from .answers import Answer
from .scalars import DTYPES, REALS, bits, limits, wrapped

MODES = "", "_rte", "_rtz", "_rtp", "_rtn"


def to_real(name, mode, traits, x):
    mode = mode or ("_rtz" if name in traits.truncated else "_rte")
    nearest = x.astype(DTYPES[name])
    if mode == "_rte":
        return [Answer(nearest)]
    # Python compares an integer with a float exactly.
    true, found = (x, nearest) if x.dtype.kind == "f" else (x.astype(object), nearest.astype(object))
    upward = {"_rtp": True, "_rtn": False, "_rtz": x < 0}[mode]
    neighbour = np.nextafter(nearest, np.where(upward, np.inf, -np.inf).astype(nearest.dtype))
    return [Answer(np.where(np.where(upward, found < true, found > true), neighbour, nearest))]


def near_ties(source, target):
    """Values of the source type at and next to the target's numbers, and the midpoints of those."""
    info = np.finfo(DTYPES[target])
    if source in REALS:
        ends = np.array(
            [0, info.smallest_subnormal, info.tiny - info.smallest_subnormal, 1, info.max], info.dtype
        )
        numbers = np.concatenate([ends, abs(samples.random_bits(target, 96))])
        step = np.where(numbers == info.max, 2.0 ** (info.maxexp - 1 - info.nmant), np.spacing(numbers))
        return samples.both_signs(
            samples.with_neighbours([*numbers, *(numbers + step.astype("f8") / 2)], source)
        )
    sizes = range(info.nmant + 1, bits(source))
    ties = [
        2**n + odd * 2 ** (n - info.nmant - 1) for n in sizes for odd in (1, 3, 2 ** (info.nmant + 1) - 1)
    ]
    values = [sign * tie + step for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    least, most = limits(source)
    return wrapped([value for value in values if least <= value <= most], source)
