"""Makes the function that `setf` calls for one format."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, cast

from ..._native import constants as c
from ..._native.errors import error, wrong_type
from .launcher import Launcher, define
from .parameters import LETTER_NAMES, ROUTINE, BufferPointer, Number, Real

# As in a launcher, packing checks the numbers, and all that it cannot take goes to `convert`.
_SETTER = """
def make(values, context, parameters, pack, convert):
    def set_all(given):
        try:
            [{names}] = given
            if {checks}:
                {packing}
                {stores}
                return
        except MISFITS:
            pass
        values[:{count}] = convert(given)
    return set_all
"""
_CHECKS = {
    BufferPointer: "{value}._state.argument_in is context or {value}._state.fit in {parameter}.fits",
    Real: Real.check,
    Number: "True",
}


@cache
def _factory(*kinds: Any) -> Callable[..., Any]:
    names = {f"a{index}": kind for index, kind in enumerate(kinds)}
    numbers = ", ".join(name for name, kind in names.items() if kind is not BufferPointer)
    checks = [
        _CHECKS[kind].format(value=name, parameter=f"parameters[{name[1:]}]") for name, kind in names.items()
    ]
    source = _SETTER.format(
        names=", ".join(names),
        checks=" and ".join(f"({check})" for check in checks) or True,
        packing=f"pack({numbers})" if numbers else "",
        stores="; ".join(  # + copies an array
            f"values[{index}] = {'+' * (kind is Number)}a{index}" for index, kind in enumerate(kinds)
        ),
        count=len(names),
    )
    return define(source, "make")


def setter(launcher: Launcher, format: str, values: list[Any]) -> Callable[[tuple[Any, ...]], None]:
    """A function that checks a tuple of arguments against the format, and stores all or none in `values`."""
    if not isinstance(format, str):
        raise wrong_type("the format", "a str", format)
    letters = format.replace(" ", "")
    if unknown := [letter for letter in letters if letter not in LETTER_NAMES]:
        raise ValueError(
            f"the format {format!r} has {unknown[0]!r}, which is none of {''.join(LETTER_NAMES)}"
        )
    if len(letters) > (count := len(launcher.parameters)):
        cause = f"the format {format!r} has {len(letters)} letters, but {launcher.name} takes {count}"
        raise error(ROUTINE, c.INVALID_ARG_INDEX, cause)
    pairs = list(zip(launcher.parameters, letters, strict=False))
    for parameter, letter in pairs:
        parameter.check_letter(letter)

    def convert(given: tuple[Any, ...]) -> list[Any]:
        if len(given) != len(pairs):
            raise TypeError(f"the format {format!r} takes {len(pairs)} values, but got {len(given)}")
        return [each.convert_as(letter, value) for (each, letter), value in zip(pairs, given, strict=True)]

    def set_converted(given: tuple[Any, ...]) -> None:
        values[: len(pairs)] = convert(given)

    if "h" in letters or not all(type(each) in _CHECKS for each, _ in pairs):
        return set_converted
    pack = struct.Struct("=" + "".join(each.code for each, _ in pairs if isinstance(each, Number))).pack
    make = _factory(*(cast(Hashable, type(each)) for each, _ in pairs))
    return make(values, launcher.context, launcher.parameters, pack, convert)  # type: ignore[no-any-return]
