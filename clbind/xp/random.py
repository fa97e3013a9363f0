"""Random numbers whose stream is the same on every driver."""

from __future__ import annotations

import math
import operator
import threading
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

from .._api import Queue, default_queue
from .._lowlevel import QueueState, unwrap
from ..arrays.array import Array
from ..arrays.creation import to_device
from ..arrays.dtypes import DType
from ..arrays.layouts import Shape, checked_shape
from . import kernels, tiles
from .dtypes import DOUBLE, FLOAT, fitted, supported

_FORMAT = 1  # of a pickle


@tiles.remembered
def _drawing(queue: Queue, blocks: int, dtype: DType, normal: bool, reaches: bool) -> tiles.Launch:
    macros: dict[str, Any] = {"result_t": dtype, "WIDTH": 32 if dtype == FLOAT else 64, "REACHES": reaches}
    if dtype.kind == "f":
        macros |= _float_macros(dtype) | {"NORMAL": normal}
    return tiles.for_items(tiles.kernel(queue, "random.cl", "draw", **macros), queue, blocks)


@cache
def _float_macros(dtype: DType) -> dict[str, object]:
    single, digits = dtype == FLOAT, np.finfo(dtype).nmant + 1

    def exactly(*values: float) -> str:
        return ", ".join(float(dtype.type(value)).hex() + "f" * single for value in values)

    def term(power: int) -> float:
        return 2 * float(Fraction(math.pi / 2) ** power / math.factorial(power))  # `pow` differs among hosts.

    terms = range(4 if single else 8, -1, -1)  # of Taylor's series, the highest first
    return {
        "WORD": "uint" if single else "ulong",
        "DIGITS": digits,
        "UNIT": exactly(2**-digits),
        "ATANH": exactly(*(-2 / (2 * k + 1) for k in range(4 if single else 10, -1, -1))),
        "SINE": exactly(*((-1) ** k * term(2 * k + 1) for k in terms)),
        "COSINE": exactly(*((-1) ** k * term(2 * k) for k in terms)),
        "LOG_2": exactly(0.6931471805599453),
        "ROOT_GUESS": "0x5ef75a86u" if single else "0x5fdeeb50c7b537a9ul",
    }


class Generator:
    """A stream of random numbers on a device. Threads may share it, and each draw gets its own part."""

    def __init__(self, seed: Any = None, queue: Queue | None = None) -> None:
        self._queue = default_queue() if queue is None else queue
        unwrap(self._queue, QueueState, "the queue", "default_rng")
        sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        low, high, salt = sequence.generate_state(3).tolist()
        self._key = high << 32 | low, salt
        self._position = 0  # the next counter
        self._lock = threading.RLock()  # guards the position

    def __repr__(self) -> str:
        return f"<clbind.Generator on {self._queue!r}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return _FORMAT, self._key, self._position

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _FORMAT:
            raise ValueError(f"this clbind reads generators of format {_FORMAT}, not {state[0]}")
        Generator.__init__(self, 0)
        self._key, self._position = state[1:]

    def __deepcopy__(self, memo: object = None) -> Generator:
        twin = Generator(0, self._queue)
        twin._key, twin._position = self._key, self._position
        return twin

    __copy__ = __deepcopy__

    def _draw(self, out: Array, normal: bool = False, limits: tuple[Any, ...] = ()) -> Array:
        if count := out.size:
            blocks = -(-count // (4 if out.dtype == FLOAT else 2))
            draw = _drawing(
                self._queue, blocks, out.dtype, normal, bool(limits) and isinstance(limits[1], Array)
            )
            with self._lock:
                position, self._position = self._position, self._position + blocks
            draw(self._queue, out, count, *self._key, position, *limits)
        return out

    def _floats(self, size: Any, dtype: npt.DTypeLike | None, out: Array | None, normal: bool) -> Array:
        if out is not None:
            out = kernels.checked(out, "out")
            size, dtype = out.shape if size is None else size, out.dtype if dtype is None else dtype
        kind = fitted(DOUBLE, self._queue) if dtype is None else supported(dtype, self._queue)
        shape = () if size is None else checked_shape(size)
        if kind not in (FLOAT, DOUBLE):
            raise TypeError(f"random floats are float32 or float64, not {kind}")
        if out is None:
            return self._draw(kernels.new(self._queue, shape, kind), normal)
        if (out.shape, out.dtype) != (shape, kind):
            raise ValueError(f"out must be {shape} of {kind}, but is {out!r}")
        if not (out._is_view or out.flags):
            return self._draw(out, normal)
        out.set(self._floats(shape, kind, None, normal))
        return out

    def random(self, size: Any = None, dtype: npt.DTypeLike | None = None, out: Array | None = None) -> Array:
        """Floats that are uniform from 0 up to but without 1."""
        return self._floats(size, dtype, out, False)

    def standard_normal(
        self, size: Any = None, dtype: npt.DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Floats that are normal, with a mean of 0 and a deviation of 1."""
        return self._floats(size, dtype, out, True)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: npt.DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`. The bounds are host values."""
        if (kind := np.dtype(dtype)).kind not in "biu" or not kind.isnative:
            raise TypeError(f"random integers need an integer or bool dtype, not {kind}")
        least, most = (_bound(0), _bound(low)) if high is None else (_bound(low), _bound(high))
        most = most if endpoint else np.asarray(most - 1, object)
        shape: Shape = np.broadcast_shapes(least.shape, most.shape) if size is None else checked_shape(size)
        floor, ceiling = (0, 1) if kind.kind == "b" else (np.iinfo(kind.str).min, np.iinfo(kind.str).max)
        if (least > most).any() and 0 not in shape:
            raise ValueError(f"no integer lies from {least} to {most}")
        if (least < floor).any() or (most > ceiling).any():
            raise ValueError(f"the integers from {least} to {most} do not all fit {kind}")
        out = Array(self._queue, shape, np.dtype(f"u{kind.itemsize}"))
        if 0 in shape:
            return out.view(kind)
        if not (least.ndim or most.ndim):
            return self._draw(out, limits=(least.item() % 2**64, most - least)).view(kind)
        reaches = to_device(self._queue, np.broadcast_to((most - least).astype("u8"), shape))
        offsets = to_device(self._queue, np.asarray(least % 256**kind.itemsize, out.dtype))
        return (self._draw(out, limits=(0, reaches)) + offsets).view(kind)


def _bound(value: Any) -> npt.NDArray[Any]:
    """Python's integers, which no dtype limits."""
    if isinstance(value, Array):
        raise TypeError(f"the bounds of random integers are host values, not {value!r}; use its get()")
    return np.asarray(np.frompyfunc(operator.index, 1, 1)(np.asarray(value, object)), object)


def default_rng(seed: Any = None, queue: Queue | None = None) -> Generator:
    """A generator on a queue, by default `default_queue()`. The seed is what NumPy's `SeedSequence` takes."""
    return seed if isinstance(seed, Generator) else Generator(seed, queue)
