"""Elementwise functions and reductions that users write in OpenCL C."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._lowlevel import built_in, wrong_type
from ..arrays import dtypes
from ..arrays.array import Array
from ..arrays.dtypes import VECTORS, DType
from .dtypes import BOOL, COMPLEX_DOUBLE, COMPLEX_FLOAT, Kind, ctype
from .evaluation import evaluate, evaluate_into, in_background
from .fusion import fuse
from .operations import Code, Kinds, Operation, Reducing
from .statistics import hashable

_OTHER_NAMES = {"bool": BOOL, "complex64": COMPLEX_FLOAT, "complex128": COMPLEX_DOUBLE}
_TAKERS = {int: "iufc", float: "fc", complex: "c"}  # the kinds of dtype that take each Python number


def declared_type(name: str) -> DType:
    """The dtype of an OpenCL scalar or vector, "bool", "complex64" or "complex128"."""
    if not isinstance(name, str):
        raise wrong_type("a type", 'a name such as "float"', name)
    if (name := " ".join(name.split())) in _OTHER_NAMES:
        return _OTHER_NAMES[name]
    if (kind := built_in(name)) and kind.scalar == "half":
        raise ValueError(f"declare {name} as float; float16 arrays are converted")
    return dtypes.dtype(name)


def _parameters(declaration: str) -> list[tuple[str, DType]]:
    if not isinstance(declaration, str):
        raise wrong_type("a list of parameters", 'text such as "float a, int b"', declaration)
    found = []
    bare = re.sub(r"//[^\n]*|/\*.*?\*/|\bconst\b", " ", declaration, flags=re.S)
    for part in filter(str.strip, bare.split(",")):
        if not (words := re.fullmatch(r"([\w\s]+)\s([^\W\d]\w*)", part.strip())):
            raise ValueError(f'{part.strip()!r} must declare one element, as "float x" does, and no pointer')
        found.append((words[2], declared_type(words[1])))
    return found


def _in_c(dtype: DType) -> str:
    return "bool" if dtype == BOOL else ctype(dtype)


def _defined(preamble: str, result: str, parameters: Sequence[str], *lines: str) -> tuple[str, str]:
    """A function's name and text. Equal text gets one name, so that it is built once."""
    rest = f"({', '.join(parameters) or 'void'})\n{{\n" + "\n".join(lines) + "\n}"
    name = "xp_" + hashlib.sha256(f"{preamble}{result}{rest}".encode()).hexdigest()[:16]
    return name, labelled(f"static {result} {name}{rest}", "declarations")


def labelled(code: str, label: str) -> str:
    """A user's text, whose lines the compiler's messages count from 1."""
    if not isinstance(code, str):
        raise wrong_type(label, "OpenCL C in a str", code)
    return code and f'#line 1 "{label}"\n{code}\n'


def check_operand(kind: Kind, name: str, wanted: DType) -> None:
    if isinstance(kind, type):
        fits = wanted.kind in _TAKERS[kind]
    elif kind in VECTORS or wanted in VECTORS:
        fits = ctype(kind) == ctype(wanted)
    else:
        fits = bool(np.can_cast(kind, wanted, "same_kind"))
    if not fits:
        given = kind.__name__ if isinstance(kind, type) else kind
        raise TypeError(f"{name} is declared as {_in_c(wanted)}, which cannot take {given}; convert it first")


@lru_cache(256)
def _mapping(inputs: str, outputs: str, body: str, preamble: str) -> tuple[Operation, int]:
    """A snippet's operation, and how many inputs it has. The outputs' old values may follow those."""
    given, made = _parameters(inputs), _parameters(outputs)
    if not made or len(dict(given + made)) < len(given + made):
        raise ValueError(f"there must be an output, and no name twice, in {inputs!r} and {outputs!r}")
    parameters = [f"{_in_c(dtype)} {name}" for name, dtype in given + made]
    parameters += [f"{ctype(dtype)} *xp_{name}" for name, dtype in made]
    stores = "".join(f" *xp_{name} = {name};" for name, _ in made)
    lines = "#define return goto xp_end", "{", body, ";}", "#undef return", f"xp_end:{stores}"
    function, definition = _defined(preamble, "void", parameters, *lines)

    def code(kinds: Kinds, _: object) -> Code:
        taken = (given + made)[: len(kinds)]
        for kind, (name, dtype) in zip(kinds, given, strict=False):
            check_operand(kind, name, dtype)
        arguments = [f"{{{place}}}" for place in range(len(taken))]
        arguments += [f"({ctype(dtype)})0" for _, dtype in (given + made)[len(taken) :]]
        arguments += [f"&{{{len(taken) + place}}}" for place in range(len(made))]
        statement = f"{function}({', '.join(arguments)});"
        return Code(tuple(dict(taken).values()), tuple(dict(made).values()), statement, (definition,))

    return Operation("the function", code, len(made), preamble), len(given)


def _check_count(operands: Sequence[object], count: int, inputs: str) -> None:
    if len(operands) != count:
        raise TypeError(f"the inputs {inputs!r} take {count} operands, not {len(operands)}")


class Elementwise:
    """A function of arrays and numbers that `elementwise` has made."""

    def __init__(self, inputs: str, outputs: str, body: str, preamble: str = "") -> None:
        self._texts = inputs, outputs, body, preamble
        self._operation, self._count = _mapping(
            inputs, outputs, labelled(body, "body"), labelled(preamble, "preamble")
        )

    def __call__(self, *operands: Any, out: Array | tuple[Array, ...] | None = None) -> Any:
        """The result, or a tuple of several. An output starts as the element of `out`, or as zero."""
        return self._call(operands, out, True)

    async def prepare(self, *operands: Any, out: Array | tuple[Array, ...] | None = None) -> None:
        """Build what such a call needs, without holding the event loop."""
        await in_background(self._call, operands, out, False)

    def _call(self, operands: tuple[Any, ...], out: Any, run: bool) -> Any:
        _check_count(operands, self._count, self._texts[0])
        if out is None:
            results = evaluate(self._operation, operands, 0, run)
            return results[0] if len(results) == 1 else tuple(results)
        outs = out if isinstance(out, tuple) else (out,)
        if len(outs) != self._operation.results:
            raise TypeError(f"out must have an array for each of {self._texts[1]!r}, but has {len(outs)}")
        evaluate_into(self._operation, operands + outs, outs, run)
        return out

    def __reduce__(self) -> tuple[Callable[..., Elementwise], tuple[str, ...]]:
        return elementwise, self._texts


def elementwise(inputs: str, outputs: str, body: str, preamble: str = "") -> Elementwise:
    """A function that runs `body` for each element, as in `("float a, float b", "float out", "out = a * b")`.

    Each operand is an array or a number. They are broadcast, and converted within their kind.
    """
    return Elementwise(inputs, outputs, body, preamble)


@lru_cache(256)
def _folding(dtype: DType, combine: str, identity: str, preamble: str) -> Operation:
    name = _in_c(dtype)
    function, combining = _defined(preamble, name, [f"{name} a", f"{name} b"], "return", combine, ";")
    start, starting = _defined(preamble, name, [], "return", identity, ";")
    statement = f"{{0}} = {function}({{0}}, {{1}});"
    code = Code((dtype,), (dtype,), statement, (combining, starting), (f"{start}()",))
    return Operation("the reduction", lambda *_: code, preamble=preamble)


@fuse
def _reduced(mapping: Operation, how: Reducing, *operands: Any) -> Array:
    return evaluate(how, evaluate(mapping, operands))[0]


class Reduction:
    """A function of arrays and numbers that `reduction` has made."""

    def __init__(
        self, inputs: str, output: str, map: str, combine: str, identity: str, preamble: str
    ) -> None:
        self._texts = inputs, output, map, combine, identity, preamble
        preamble, body = labelled(preamble, "preamble"), f"xp_mapped =\n{labelled(map, 'map')}"
        parts = labelled(combine, "combine"), labelled(identity, "identity")
        self._folding = _folding(declared_type(output), *parts, preamble)
        self._mapping, self._count = _mapping(inputs, f"{output} xp_mapped", body, preamble)

    def __call__(self, *operands: Any, axis: Any = None, keepdims: bool = False) -> Array:
        """The result over some axes, by default all."""
        return _reduced(*self._work(operands, axis, keepdims), *operands)

    async def prepare(self, *operands: Any, axis: Any = None, keepdims: bool = False) -> None:
        """Build what such a call needs, without holding the event loop."""
        await _reduced.prepare(*self._work(operands, axis, keepdims), *operands)

    def _work(self, operands: tuple[Any, ...], axis: Any, keepdims: bool) -> tuple[Operation, Reducing]:
        _check_count(operands, self._count, self._texts[0])
        return self._mapping, Reducing(self._folding, hashable(axis), keepdims)

    def __reduce__(self) -> tuple[type[Reduction], tuple[str, ...]]:
        return Reduction, self._texts


def reduction(
    inputs: str, output: str, *, map: str, combine: str, identity: str, preamble: str = ""
) -> Reduction:
    """A function that reduces `map` of its operands' elements, and takes `axis` and `keepdims`.

    `output` is a type. `combine` joins two values `a` and `b` of it, in no fixed order or grouping.
    """
    return Reduction(inputs, output, map, combine, identity, preamble)
