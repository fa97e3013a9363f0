"""What the generator can do with elements. Given its operands' dtypes, an operation says how in C."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays.dtypes import DType
from .dtypes import BOOL, FLOAT, HALF, INDEX, NARROWER, Kind, cast, ctype, promoted
from .functions import c_function

Kinds: TypeAlias = tuple[Kind, ...]


class Code(NamedTuple):
    """An operation for certain dtypes. In `statement`, `{0}`, `{1}`... are its inputs, then its outputs.

    A reduction's inputs are its state. The statement combines a second state, which follows, into the first.
    """

    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]
    statement: str
    definitions: tuple[str, ...] = ()
    identities: tuple[str, ...] = ()  # a reduction's first state


class Operation:
    """`code` takes the kinds of the operands, and a function that fits a dtype to the device.

    A user's `preamble` goes before its definitions. A kernel has at most one, since their names may clash.
    """

    def __init__(
        self, name: str, code: Callable[[Kinds, Callable[[DType], DType]], Code], results: int = 1,
        preamble: str = "",
    ) -> None:  # fmt: skip
        self.name, self.code, self.results, self.preamble = name, code, results, preamble


class Reducing(NamedTuple):
    """An operation that combines states, along some axes."""

    operation: Operation
    axis: int | tuple[int, ...] | None
    keepdims: bool
    may_be_empty: bool = True
    results: int = 1

    @property
    def preamble(self) -> str:
        return self.operation.preamble


def fitting(doubles: bool) -> Callable[[DType], DType]:
    return lambda dtype: dtype if doubles else NARROWER.get(dtype, dtype)


def _call(name: str, inputs: tuple[DType, ...], output: DType) -> Code:
    if HALF in inputs:
        if name == "nextafter":
            raise TypeError("nextafter does not take float16")
        inner, result = FLOAT, FLOAT if output == HALF else output
    else:
        inner, result = inputs[0], output
    function, definitions = c_function(name, inner)
    arguments = ", ".join(cast(f"{{{place}}}", each, inner) for place, each in enumerate(inputs))
    value = cast(f"{function}({arguments})", result, output)
    return Code(inputs, (output,), f"{{{len(inputs)}}} = {value};", definitions)


@cache
def like_ufunc(name: str, ufunc: Any) -> Operation:
    """A function of numbers/ whose dtypes are those of a NumPy ufunc."""

    def code(kinds: Kinds, fit: Callable[[DType], DType]) -> Code:
        if name.startswith("logical"):
            return _call(name, (BOOL,) * len(kinds), BOOL)
        *loop, output = map(fit, ufunc.resolve_dtypes((*kinds, None)))
        if loop[0].kind == loop[-1].kind:
            return _call(name, tuple(loop), output)
        # No type holds both an int64 and a uint64, so a negative one settles the comparison at once.
        signed = [each.kind for each in loop].index("i")
        unsigned = _call(name, (loop[1 - signed],) * 2, output)
        settled = int(ufunc(*[-1 if place == signed else 0 for place in (0, 1)]))
        statement = f"if ({{{signed}}} < 0) {{2}} = {settled}; else {unsigned.statement}"
        return unsigned._replace(inputs=tuple(loop), statement=statement)

    return Operation(name, code)


def of_own_dtype(name: str, result: Callable[[DType], DType] = np.dtype) -> Operation:
    """A function of numbers/ that takes one operand as it is."""
    return Operation(name, lambda kinds, _: _call(name, (own := promoted(*kinds),), result(own)))


@cache
def conversion(dtype: DType) -> Operation:
    ctype(dtype)
    return Operation("astype", lambda *_: Code((dtype,), (dtype,), "{1} = {0};"))


def _choice(kinds: Kinds, fit: Callable[[DType], DType]) -> Code:
    dtype = fit(promoted(*kinds[1:]))
    return Code((BOOL, dtype, dtype), (dtype,), "{3} = {0} ? {1} : {2};")


WHERE = Operation("where", _choice)


def _farthest(dtype: DType, downwards: bool) -> str:
    """The least or greatest value in C."""
    if dtype.kind in "fc":
        return f"({ctype(dtype)})({'-' * downwards}INFINITY)"
    if dtype.kind == "b" or (dtype.kind == "u" and downwards):
        return str(int(not downwards))
    return f"{ctype(dtype).upper().replace('SHORT', 'SHRT')}_{'MIN' if downwards else 'MAX'}"


@cache
def folding(name: str, dtype_of: Callable[[DType], DType] | DType | None) -> Operation:
    """The reduction by a function of numbers/. Its dtype is given, follows from the operand's, or is that."""

    def code(kinds: Kinds, _: object) -> Code:
        own = promoted(*kinds)
        output = own if dtype_of is None else dtype_of if isinstance(dtype_of, np.dtype) else dtype_of(own)
        state = FLOAT if output == HALF else output
        function, definitions = c_function(name, state)
        if name in ("minimum", "maximum"):
            identity = _farthest(state, name == "maximum")
        else:
            identity = cast(str(int(name != "add")), INDEX, state)
        return Code((state,), (output,), f"{{0}} = {function}({{0}}, {{1}});", definitions, (identity,))

    return Operation(name, code)


@cache
def locating(name: str) -> Operation:
    """The reduction of values and positions to the first NaN, or what is `less` or `greater` than all."""

    def code(kinds: Kinds, _: object) -> Code:
        state = FLOAT if (own := promoted(kinds[0])) == HALF else own
        (beats, first), (isnan, second) = c_function(name, state), c_function("isnan", state)

        def wins(one: str, other: str) -> str:
            return f"({beats}({one}, {other}) || {isnan}({one}) > {isnan}({other}))"

        taken = (
            f"!{beats}({{0}}, {{2}}) && ({wins('{2}', '{0}')} || (!{wins('{0}', '{2}')} && {{3}} < {{1}}))"
        )
        statement = f"if ({taken}) {{0}} = {{2}}, {{1}} = {{3}};"
        identities = _farthest(state, name == "greater"), "LONG_MAX"
        return Code((state, INDEX), (state, INDEX), statement, first + second, identities)

    return Operation("argmax" if name == "greater" else "argmin", code)
