"""The results that the specification allows, and how far an actual one lies from them.

A reference takes the device's traits and one array for each operand, and returns a list of answers.
The first is the true result. An actual result is legal if it meets any of them.
"""

from itertools import product
from typing import Any, NamedTuple

import mpmath
import numpy as np

from .bench import tally
from .scalars import DTYPES, NAMES, raw

mp = mpmath.mp.clone()
mp.prec = 100
_SLACK = 2.0**-16  # of an ulp, for the reference's own error


class Answer(NamedTuple):
    """Each field is one value, or an array with one for each sample."""

    value: Any
    ulps: Any = 0  # With 0, only the value itself will do, and a zero must have its sign.
    residual: Any = 0  # what the true result exceeds the value by, in ulps
    where: Any = True

    def at(self, rows):
        return Answer(*(np.ravel(field)[rows] if np.ndim(field) else field for field in self))


def anything(where):
    """The result is undefined there, or left to the implementation."""
    return Answer(0, np.inf, where=where)


def either_zero(where):
    return [Answer(0.0, where=where), Answer(-0.0, where=where)]


def ulp(value, name):
    """The spacing of a type at each value. At a power of two it is the larger one."""
    info = np.finfo(DTYPES[name])
    magnitude = np.clip(np.abs(np.asarray(value, "f8")), float(info.tiny), float(info.max))
    return np.ldexp(1.0, np.frexp(magnitude)[1] - 1 - info.nmant)


def split(numbers, name):
    """The values and residuals of mpmath's numbers. NumPy alone cannot judge the last bit of a double."""
    most = np.finfo("f8").max
    values = np.clip([float(number) for number in numbers], -most, most)
    triples = zip(numbers, values.tolist(), ulp(values, name).tolist(), strict=True)
    return values, np.array([float((number - value) / step) for number, value, step in triples])


def rounded(value, name, traits):
    """The correctly rounded result, by the device's default mode."""
    nearest = value.astype(DTYPES[name])
    if name not in traits.truncated:
        return [Answer(nearest)]
    # The value may itself have been rounded up to a number of the type, so a tie counts too.
    return [
        Answer(nearest),
        Answer(np.nextafter(nearest, nearest.dtype.type(0)), where=abs(nearest) >= abs(value)),
    ]


def error_in_ulps(answer, actual):
    name, value = NAMES[actual.dtype], np.asarray(answer.value, "f8")
    most, step = float(np.finfo(actual.dtype).max), ulp(value, name)
    error = (np.clip(actual.astype("f8"), -most, most) - value) / step - answer.residual
    # Infinity stands for every number from one ulp past the largest.
    error = np.where(actual == np.inf, np.maximum(error + 1, 0), error)
    return np.where(actual == -np.inf, np.minimum(error - 1, 0), error)


def _meets(answer, actual):
    value = np.asarray(answer.value).astype(actual.dtype)
    meets = (raw(actual) == raw(value)) | (answer.ulps == np.inf)
    if actual.dtype.kind == "f":
        meets |= np.isnan(actual) & np.isnan(value)
        meets |= (answer.ulps > 0) & (abs(error_in_ulps(answer, actual)) <= answer.ulps + _SLACK)
    return meets & answer.where


def illegal(answers, rows, actual):
    """The indexes of the actual results that meet no answer. `rows` gives the sample of each."""
    best = np.ravel(answers[0].value).astype(actual.dtype)
    suspects = np.flatnonzero(raw(actual) != raw(best)[rows])
    for answer in answers:
        if len(suspects):
            suspects = suspects[~_meets(answer.at(rows[suspects]), actual[suspects])]
    return suspects


def shown(value):
    if np.ndim(value):
        return f"({', '.join(map(shown, value))})"
    if value.dtype.kind == "f" and np.isfinite(value) and value != 0:
        mantissa, exponent = float(value).hex().split("p")
        return f"{value!s} [{mantissa.rstrip('0').rstrip('.')}p{exponent}]"
    return str(value)


def verdict(answers, row, actual):
    """The expected and the actual value of one sample, in words."""
    answer = answers[0].at(row)
    if abs(answer.residual) > 1:  # It is past the largest double.
        answer = Answer(answer.value * np.inf)
    if actual.dtype.kind != "f" or not np.isfinite(answer.value):
        return f"expected {shown(answer.value)}, got {shown(actual)}"
    bound = f" within {answer.ulps:.4g} ulps" if answer.ulps else ""
    error = error_in_ulps(answer, actual)
    off = f", an error of {error:.4g} ulps" if error and not np.isnan(error) else ""
    return f"expected {shown(answer.value)}{bound}, got {shown(actual)}{off}"


def first_fault(what, answers, actual, operands):
    """Yields a line about the first illegal result, where each has one operand of its own."""
    wrong = illegal(answers, np.arange(actual.size), actual.ravel())
    for k in wrong[:1]:
        lane = f", lane {k % actual.shape[1]}" if actual.ndim > 1 else ""
        found = verdict(answers, k, actual.ravel()[k])
        yield f"{what}{lane}, of {shown(operands.ravel()[k])}: {found} {tally(wrong, actual)}"


def _is_subnormal(values):
    return (values != 0) & (abs(values) < np.finfo(values.dtype).tiny)


def _spread(answer, rows, count):
    """An answer about some of the samples, as one about all."""
    fields = [np.zeros(count, np.asarray(field).dtype) for field in answer]
    for whole, field in zip(fields, answer, strict=True):
        whole[rows] = field
    return Answer(*fields)


def with_flushed_operands(reference, traits, operands):
    """The answers, and those for every way of taking subnormal operands as zeros of either sign."""
    answers = reference(traits, *operands)
    choices = [(None, 0.0, -0.0) if NAMES[each.dtype] in traits.flushed else (None,) for each in operands]
    for zeros in list(product(*choices))[1:]:
        pairs = list(zip(operands, zeros, strict=True))
        rows = np.flatnonzero(
            np.all([_is_subnormal(each) for each, zero in pairs if zero is not None], axis=0)
        )
        if len(rows):
            flushed = [
                each[rows] if zero is None else np.full(len(rows), zero, each.dtype) for each, zero in pairs
            ]
            answers += [_spread(answer, rows, len(operands[0])) for answer in reference(traits, *flushed)]
    return answers


def with_flushed_results(answers, name):
    """The answers, and zero wherever one of them may be subnormal before rounding."""
    tiny, small = float(np.finfo(DTYPES[name]).tiny), False
    for value, ulps, _, where in answers:
        size = abs(np.asarray(value, "f8"))
        small = small | (where & ((size != 0) | (ulps > 0)) & (size - ulps * ulp(size, name) <= tiny))
    return answers + either_zero(small)
