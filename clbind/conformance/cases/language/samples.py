"""Operands: the values at which implementations go wrong, and then seeded random ones of every size."""

from functools import cache
from itertools import product

import numpy as np

from .scalars import DTYPES, REALS, bits, limits, raw, unsigned, wrapped


def generator(seed=0):
    return np.random.default_rng(seed)


def random_bits(name, shape, seed=0):
    """Any values of a type, but no signalling NaN, which a device need not support."""
    dtype = DTYPES[name]
    values = generator(seed).integers(0, 2 ** bits(name), shape, DTYPES[unsigned(name)]).view(dtype)
    return quiet(values) if name in REALS else values


def quiet(values):
    raw(values)[np.isnan(values)] |= 1 << np.finfo(values.dtype).nmant - 1
    return values


def every_half():
    return quiet(np.arange(2**16, dtype="u2").view("f2"))


def with_neighbours(values, name):
    """The values in a floating-point type, and the numbers on both sides of each."""
    values = np.asarray(values, "f8").astype(DTYPES[name])
    sides = (np.nextafter(values, values.dtype.type(end)) for end in (-np.inf, np.inf))
    return np.concatenate([values, *sides])


def both_signs(values):
    return np.concatenate([values, -values])


def edges(name, arity):
    """The special values of a type. With more operands there are fewer, since all of them meet."""
    if name in REALS:
        info = np.finfo(DTYPES[name])
        values = [0, 1, np.inf, np.nan, info.max, info.smallest_subnormal]
        if arity < 3:
            whole = 2.0 ** (info.nmant + 1)  # From here on, every number is even.
            values += [0.5, 1.5, 2, 2.5, 3, 4, 10, 1 + info.eps, 1 - info.epsneg, whole, whole - 1]
            values += [info.tiny, info.tiny - info.smallest_subnormal]
        return both_signs(np.array(values, DTYPES[name]))
    size, (least, most) = bits(name), limits(name)
    values = [0, 1, 2, -1, least, least + 1, most, most - 1, most // 2 + 1, 2 ** (size // 2)]
    if arity < 3:
        values += [3, -2, size - 1, size, size + 1, most // 2, most // 3, -(2 ** (size // 2))]
        values += [2 ** (size // 2) - 1, 2 ** (size // 2 - 1), 2 ** (size - 2) + 1]
    return np.unique(wrapped(values, name))


def _landmarks(name):
    """Where functions of one operand change their method or their behaviour."""
    if name not in REALS:
        powers = [sign * 2**n + step for n in range(bits(name)) for step in (-1, 0, 1) for sign in (1, -1)]
        return wrapped([*powers, *range(-128, 256)], name)
    info = np.finfo(DTYPES[name])
    ends = np.array([info.max, info.tiny, info.smallest_subnormal], "f8")
    marks = [
        np.arange(0, 12, 0.25), np.arange(1, 33) * np.pi / 4, [np.e, 27, 90, 180, 360],
        2.0 ** np.arange(-30, 66), 10.0 ** np.arange(-3, 12),
        np.log(ends), np.log2(ends), np.log10(ends), np.log(ends) + np.log(2), ends,
        2.0 ** (info.nmant - np.arange(3)) + [1, 0.5, 0.25], 2.0 ** (info.nmant - np.arange(1, 3)) + 1.5,
    ]  # fmt: skip
    return both_signs(with_neighbours(np.concatenate(marks), name))


def _strata(random, low, high, count):
    """One random number from each of `count` equal parts of a range, so that no stretch goes unseen."""
    return random.permutation(low + (high - low) * (np.arange(count) + random.random(count)) / count)


def _random(name, count, seed):
    random, part = generator(seed), count // 8
    if name not in REALS:
        values = random_bits(name, count, seed)
        values[count // 2 :] >>= random.integers(0, bits(name), count - count // 2).astype(values.dtype)
        return values
    info = np.finfo(DTYPES[name])
    reach = float(info.maxexp)
    sizes = [
        2 ** _strata(random, info.minexp - info.nmant, reach, 2 * part),
        2 ** _strata(random, -min(reach, 32), min(reach, 32), part),
        1 + random.choice([-1, 1], part // 2) * 2 ** _strata(random, -info.nmant, 0, part // 2),
    ]
    sizes = np.concatenate(sizes)
    spans = [_strata(random, -end, end, part) for end in (1, 16, 1.2 * reach)]
    rest = _strata(random, -4, 4, count - len(sizes) - 3 * part)
    return np.concatenate([sizes * random.choice([-1, 1], len(sizes)), *spans, rest]).astype(DTYPES[name])


@cache
def _operands(names, count):
    if names == ("half",):
        return [every_half()]
    special = [edges(name, len(names)) for name in names]
    if len(names) == 1:
        special = [np.concatenate([special[0], _landmarks(names[0])])]
    else:
        special = [np.array(column) for column in zip(*product(*special), strict=True)]
    rest = count - len(special[0])
    columns = [_random(name, rest, seed) for seed, name in enumerate(names)]
    for column in columns[1:]:
        # In every other sample the operands are of unlike size, and in a few they are equal or nearly so.
        column[::2] = generator().permutation(column[::2])
        if column.dtype == columns[0].dtype:
            column[::32] = columns[0][::32]
            raw(column)[1::32] = raw(columns[0])[1::32] ^ 1
    columns = [quiet(column) if column.dtype.kind == "f" else column for column in columns]
    return [np.concatenate(parts) for parts in zip(special, columns, strict=True)]


def operands(*names, count=2048):
    """An array for each operand, of these types. One operand of type half takes every value."""
    return [column.copy() for column in _operands(names, count)]


def filled(values, name, multiple=128):
    """The values, and as many random ones as bring their number to a multiple."""
    return np.concatenate([values, random_bits(name, -len(values) % multiple)])
