"""The geometric functions."""

from functools import partial

import numpy as np
import pytest

from . import samples
from .answers import Answer, anything, mp, split, ulp
from .bench import each_case
from .calls import BLOCK, Call, apart, case_of
from .scalars import DTYPES, REALS

COUNT = 768
# The bound in ulps is a + b * width.
BOUNDS = {
    "length": {"float": (2.75, 0.5), "double": (5.5, 1), "half": (0.25, 0.5)},
    "distance": {"float": (2.5, 2), "double": (5.5, 2), "half": (0, 2)},
    "normalize": {"float": (2, 1), "double": (4.5, 1), "half": (1, 1)},
    "fast_length": {"float": (8191.5, 1)},
    "fast_distance": {"float": (8191.5, 2)},
    "fast_normalize": {"float": (8192, 1)},
}


def points(name, arity, extreme, special=False):
    """Each block has a scale of its own. At an extreme one, squares overflow or underflow."""
    random, info = samples.generator(), np.finfo(DTYPES[name])
    reach = info.maxexp - 5 if extreme else info.maxexp // 4
    scales = 2 ** np.linspace(-reach if extreme or name != "half" else 0, reach, COUNT // BLOCK).repeat(BLOCK)
    columns = random.uniform(0.125, 2, (arity, COUNT)) * random.choice([-1, 1], (arity, COUNT)) * scales
    columns[:, ::29], columns[:, 320:326] = 0, 0
    if special:
        columns[0, [353, 370, 371, 390, 391, 410]] = np.inf, -np.inf, np.inf, np.nan, np.inf, np.nan
    return list(columns.astype(DTYPES[name]))


def _loosened(answer, name, traits, *vectors):
    """The embedded profile sets no bounds, and a device that flushes may lose the parts of small vectors."""
    info, largest = np.finfo(DTYPES[name]), np.abs(np.hstack(vectors)).max(axis=1, keepdims=True)
    small = (largest > 0) & (largest < float(info.tiny) / float(info.eps) * 64) & (name in traits.flushed)
    return [answer, anything(np.broadcast_to(small | traits.embedded, answer.value.shape))]


def _ulps(function, name, vectors):
    constant, factor = BOUNDS[function][name]
    return constant + factor * vectors.shape[1]


def length(function, name, traits, x, y=None):
    y = np.zeros_like(x) if y is None else y
    pairs = zip(x.tolist(), y.tolist(), strict=True)
    lengths = [mp.norm([mp.mpf(a) - b for a, b in zip(*pair, strict=True)]) for pair in pairs]
    value, residual = split(lengths, name)
    return _loosened(Answer(value[:, None], _ulps(function, name, x), residual), name, traits, x, y)


def normalize(function, name, traits, x):
    has_infinity, has_nan = np.isinf(x).any(axis=1, keepdims=True), np.isnan(x).any(axis=1, keepdims=True)
    finite = np.where(has_infinity | has_nan, np.copysign(np.isinf(x), x), x)
    norms = [mp.norm(row) or 1 for row in finite.tolist()]
    parts = [mp.mpf(part) / norm for row, norm in zip(finite.tolist(), norms, strict=True) for part in row]
    value, residual = (each.reshape(x.shape) for each in split(parts, name))
    is_zero = (x == 0).all(axis=1, keepdims=True)
    value = np.where(has_nan, np.nan, np.where(is_zero, x, value))
    ulps = np.broadcast_to(np.where(is_zero, 0, _ulps(function, name, x)), x.shape)
    return _loosened(Answer(value, ulps, residual), name, traits, x)


def _of_products(value, operations, name, traits, x, y):
    """The bound is absolute, and it is float's for double too."""
    epsilon = float(np.finfo("f2" if name == "half" else "f4").eps)
    largest = np.abs(np.hstack([x, y])).max(axis=1, keepdims=True).astype("f8")
    ulps = np.maximum(largest**2 * operations * epsilon / ulp(value, name), 0.5)
    return _loosened(Answer(value, ulps), name, traits, x, y)


def dot(name, traits, x, y):
    value = (x.astype("f8") * y).sum(axis=1, keepdims=True)
    return _of_products(value, 2 * x.shape[1] - 1, name, traits, x, y)


def cross(name, traits, x, y):
    value = np.zeros(x.shape)
    value[:, :3] = np.cross(x[:, :3].astype("f8"), y[:, :3].astype("f8"))
    answers = _of_products(value, 3, name, traits, x[:, :3], y[:, :3])
    answers[0].ulps[:, 3:] = 0.5
    return answers


def case(function, name, arity, reference, operands, widths=(1, 2, 3, 4)):
    expression, gives_vector = (
        f"{function}({'x, y' if arity == 2 else 'x'})",
        function.endswith(("normalize", "cross")),
    )
    calls = [
        Call(expression, (n,) * arity, name, n if gives_vector else 1, reference, whole=True) for n in widths
    ]
    return case_of(f"{function}-{name}", [name] * arity, calls, operands)


def has_no_direction(x):
    return (x == 0).all(axis=1, keepdims=True) | ~np.isfinite(x).all(axis=1, keepdims=True)


def cases(name):
    yield case("dot", name, 2, partial(dot, name), partial(points, name, 2, False))
    yield case("cross", name, 2, partial(cross, name), partial(points, name, 2, False), widths=(3, 4))
    for function in (function for function, bounds in BOUNDS.items() if name in bounds):
        arity, extreme = 2 if function.endswith("distance") else 1, not function.startswith("fast")
        reference = partial(normalize if function.endswith("normalize") else length, function, name)
        operands = partial(points, name, arity, extreme, function == "normalize")
        whole = case(function, name, arity, reference, operands)
        yield from apart(whole, picks=has_no_direction) if function.endswith("normalize") else [whole]


@pytest.mark.spec("Geometric Functions")
@each_case(case for name in REALS for case in cases(name))
def test_function(case, verify):
    verify(case)
