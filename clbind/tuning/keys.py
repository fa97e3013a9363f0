"""What an outcome depends on, in forms whose `repr` is the same in every run."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np

from .._api import SVM, Buffer, Device, Image, OpenCLError, Sampler
from .._lowlevel import Includes, checked_options, state_of
from .._lowlevel import constants as c
from ..arrays.array import Array
from .patterns import Candidate


def shape_of(value: object) -> object:
    """The dimensions of device memory, or `None` for any other argument."""
    if isinstance(value, Array | SVM):
        return value.shape, value.dtype
    if isinstance(value, Image):
        return state_of(value).lengths, value.format
    return value.size if isinstance(value, Buffer) else None


def _argument(value: Any) -> object:
    if isinstance(value, Array):  # A partial view is copied at each launch.
        return shape_of(value), value.strides
    if isinstance(value, Buffer | Image | SVM):
        return "memory", shape_of(value)
    if isinstance(value, Sampler):
        return value.normalized_coords, value.addressing_mode, value.filter_mode
    if isinstance(value, np.ndarray | np.generic):  # NumPy's repr rounds, and padding bytes vary.
        return value.dtype, _argument(value.tolist())
    if isinstance(value, tuple | list):
        return [_argument(each) for each in value]
    with suppress(TypeError):
        return bytes(memoryview(value))
    return value


def _included(candidate: Candidate) -> str | None:
    """A digest of the files that it may include, or `None` if only a compiler can tell which they are."""
    try:
        options = checked_options(candidate.pattern.options, "tune", c.INVALID_BUILD_OPTIONS)
        includes = Includes(candidate.code, candidate.folder, options, {}, everywhere=True)
    except OpenCLError:  # The build will fail, and tell why.
        return ""
    return hashlib.sha256(includes.text).hexdigest() if includes.is_certain else None


def contest_key(device: Device, candidates: Sequence[Candidate], args: Sequence[Any]) -> object:
    """All that decides the times, or `None` if some of it cannot be known."""
    headers = [_included(each) for each in candidates]
    if None in headers:
        return None
    return (
        (device.platform.name, device.name, device.driver_version, device.max_compute_units),
        [(each.pattern, each.code, each.global_size, each.local_size) for each in candidates],
        headers,
        _argument(args),
    )


def _code(code: CodeType) -> object:
    constants = [_code(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants


def check_key(check: Callable[..., object] | None) -> object:
    """A check's code, and the plain values that it takes from outside, such as a tolerance."""
    if isinstance(check, partial):
        return check_key(check.func), _plain(*check.args, *check.keywords.values())
    if not inspect.isfunction(function := getattr(check, "__func__", check)):
        return repr(check)
    values = [*(function.__defaults__ or ()), *map(function.__globals__.get, function.__code__.co_names)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            values.append(cell.cell_contents)
    return _code(function.__code__), _plain(*values)


def _plain(*values: object) -> list[object]:
    return [each for each in values if isinstance(each, Number | str)]
