"""The standard's elementwise functions. Their dtypes and special values are NumPy's."""

from __future__ import annotations

from math import inf
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from ..arrays.array import Array
from ..arrays.operators import Operators
from .dtypes import real_of
from .evaluation import evaluate, evaluate_into
from .fusion import fuse
from .kernels import like
from .operations import WHERE, Operation, conversion, like_ufunc, of_own_dtype

Operand: TypeAlias = Array | complex | np.generic
_F = TypeVar("_F")

OPERATIONS: dict[str, Operation] = {}
NAMES_OF_UFUNCS: dict[Any, str] = {}
_BELOW = -inf
_COMPARISONS = "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"


class Unary(Protocol):
    def __call__(self, x: Array, /) -> Array: ...


class Binary(Protocol):
    def __call__(self, x1: Operand, x2: Operand, /) -> Array: ...


def _named(function: _F, name: str, ufunc: Any) -> _F:
    NAMES_OF_UFUNCS[ufunc] = name
    own: Any = function
    own.__name__ = own.__qualname__ = name
    own.__doc__ = f"`numpy.{ufunc.__name__}` of each element."
    return function


def _unary(name: str, ufunc: Any = None, operation: Operation | None = None) -> Unary:
    ufunc = ufunc or getattr(np, name)
    OPERATIONS[name] = work = operation or like_ufunc(name, ufunc)

    def function(x: Array, /) -> Array:
        return evaluate(work, (x,))[0]

    return _named(function, name, ufunc)


def _binary(name: str, ufunc: Any = None) -> Binary:
    ufunc = ufunc or getattr(np, name)
    OPERATIONS[name] = work = like_ufunc(name, ufunc)

    def function(x1: Operand, x2: Operand, /) -> Array:
        return evaluate(work, (x1, x2))[0]

    def adapted(x1: Operand, x2: Operand, /) -> Array:
        return evaluate(*_simplified(name, (x1, x2)))[0]

    return _named(adapted if name == "pow" or name in _COMPARISONS else function, name, ufunc)


def _is_integral(operand: object) -> bool:
    return isinstance(operand, Operators) and operand.dtype.kind in "iu"


def _comparable(number: Any, other: Any) -> Any:
    """A Python integer that no element can reach compares as an infinity does."""
    if type(number) is not int or 0 <= number < 128 or not _is_integral(other):
        return number
    limits = np.iinfo(other.dtype)
    return inf if number > limits.max else _BELOW if number < limits.min else number


def _simplified(name: str, operands: tuple[Any, ...]) -> tuple[Operation, tuple[Any, ...]]:
    """The operation and its operands, where the value of a Python number decides them."""
    if name in _COMPARISONS:
        first, second = operands
        return OPERATIONS[name], (_comparable(first, second), _comparable(second, first))
    if name == "pow" and isinstance(exponent := operands[1], int | float | np.integer):
        base = operands[0]
        if type(exponent) is int and exponent == 2:
            return OPERATIONS["square"], (base,)
        if (
            type(exponent) is float
            and exponent in (0.5, 2)
            and isinstance(base, Operators)
            and base.dtype.kind in "fc"
        ):
            return OPERATIONS["square" if exponent == 2 else "sqrt"], (base,)
        if exponent < 0 and not isinstance(exponent, float) and _is_integral(base):
            raise ValueError(f"integers have no power {exponent} among the integers; convert them to floats")
    return OPERATIONS[name], operands


def into(name: str, out: Any, *operands: Any) -> Any:
    """Put a function's result in an array, as `+=` does."""
    evaluate_into(*_simplified(name, operands), (out,))
    return out


abs = _unary("abs")
acos = _unary("acos", np.arccos)
acosh = _unary("acosh", np.arccosh)
asin = _unary("asin", np.arcsin)
asinh = _unary("asinh", np.arcsinh)
atan = _unary("atan", np.arctan)
atanh = _unary("atanh", np.arctanh)
bitwise_invert = _unary("bitwise_invert", np.invert)
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
reciprocal = _unary("reciprocal")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")

add = _binary("add")
atan2 = _binary("atan2", np.arctan2)
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift", np.left_shift)
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift", np.right_shift)
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
pow = _binary("pow", np.power)
remainder = _binary("remainder")
subtract = _binary("subtract")

ceil = _unary("ceil", np.ceil, of_own_dtype("ceil"))
conj = _unary("conj", np.conj, of_own_dtype("conj"))
floor = _unary("floor", np.floor, of_own_dtype("floor"))
round = _unary("round", np.round, of_own_dtype("round"))
trunc = _unary("trunc", np.trunc, of_own_dtype("trunc"))
real = _unary("real", np.real, of_own_dtype("real", real_of))
imag = _unary("imag", np.imag, of_own_dtype("imag", real_of))


def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """The element of `x1` where the condition holds, and else that of `x2`."""
    return evaluate(WHERE, (condition, x1, x2))[0]


@fuse
def clipped(x: Array, min: Any = None, max: Any = None) -> Array:
    """NumPy's `clip`, whose bounds take part in the promotion."""
    result = evaluate(conversion(x.dtype), (x,))[0]
    if min is not None and _comparable(min, x) is not _BELOW:
        result = maximum(result, min)
    if max is not None and _comparable(max, x) is not inf:
        result = minimum(result, max)
    return result


@fuse
def _clipped_in_dtype(x: Array, low: Any, high: Any) -> Array:
    result = clipped(x, low, high)
    return result.astype(x.dtype, copy=False) if np.can_cast(result.dtype, x.dtype, "same_kind") else result


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Each element, held within the bounds. The dtype stays unless a bound is of a wider kind."""
    return _clipped_in_dtype(like(x), min, max)
