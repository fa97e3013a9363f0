"""An array's operators and computing methods. This is the one place that reaches up to `clbind.xp`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib import import_module
from math import prod
from operator import index
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from .._api import Queue
from .dtypes import DType, HostArray
from .layouts import Shape

if TYPE_CHECKING:
    from .array import Array

_VERSIONS = None, "2021.12", "2022.12", "2023.12", "2024.12"


class _Above:
    """A module of `clbind.xp`, which loads on first use."""

    def __init__(self, name: str = "") -> None:
        self._name = f"clbind.xp{name}"

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module(self._name), name))


xp, _elementwise, _protocols = _Above(), _Above(".elementwise"), _Above(".protocols")
creation, evaluation, indexing = _Above(".creation"), _Above(".evaluation"), _Above(".indexing")


def holds_arrays(values: object) -> bool:
    """Whether it is a device array, or a nested sequence with one, which NumPy would download."""
    if not isinstance(values, list | tuple):
        return isinstance(values, Operators)
    return not {int, float, complex, bool}.issuperset(map(type, values)) and any(map(holds_arrays, values))


def _unary(name: str) -> Callable[[Any], Array]:
    return lambda self: getattr(xp, name)(self)


def _binary(name: str) -> Callable[[Any, Any], Array]:
    return lambda self, other: (
        getattr(xp, name)(self, other) if isinstance(other, _OPERANDS) else NotImplemented
    )


def _forms(
    name: str,
) -> tuple[Callable[[Any, Any], Array], Callable[[Any, Any], Array], Callable[[Any, Any], Array]]:
    """An operator's plain, reflected and in-place methods."""
    return (
        _binary(name),
        lambda self, other: (
            getattr(xp, name)(other, self) if isinstance(other, _OPERANDS) else NotImplemented
        ),
        lambda self, other: (
            _elementwise.into(name, self, self, other) if isinstance(other, _OPERANDS) else NotImplemented
        ),
    )


def _method(name: str) -> Callable[..., Array]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _protocols.call(name, (self, *args), kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, f"Array.{name}", "As NumPy's, on the device."
    return method


class Operators:
    """What an array shares with its stand-in inside a fused function."""

    __slots__ = ()
    __array_priority__ = 1.0  # so that dask picks this type's functions over NumPy's

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> DType: ...
        @property
        def queue(self) -> Queue: ...
        def get(self) -> HostArray: ...
        def transpose(self, *axes: Any) -> Array: ...
        def reshape(self, *shape: Any) -> Array: ...
        def __getitem__(self, index: Any) -> Array: ...
        def __setitem__(self, index: Any, values: Any) -> None: ...
        def _computed(self) -> Array: ...

    __add__, __radd__, __iadd__ = _forms("add")
    __sub__, __rsub__, __isub__ = _forms("subtract")
    __mul__, __rmul__, __imul__ = _forms("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _forms("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forms("floor_divide")
    __mod__, __rmod__, __imod__ = _forms("remainder")
    __pow__, __rpow__, __ipow__ = _forms("pow")
    __lshift__, __rlshift__, __ilshift__ = _forms("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _forms("bitwise_right_shift")
    __xor__, __rxor__, __ixor__ = _forms("bitwise_xor")
    __and__, __rand__, __iand__ = _forms("bitwise_and")
    __or__, __ror__, __ior__ = _forms("bitwise_or")
    __matmul__, __rmatmul__, _ = _forms("matmul")
    __lt__, __le__, __gt__, __ge__ = map(_binary, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __pos__, __abs__, __invert__ = map(_unary, ("negative", "positive", "abs", "bitwise_invert"))

    sum, prod, min, max, any, all = map(_method, ("sum", "prod", "min", "max", "any", "all"))
    mean, std, var, argmin, argmax = map(_method, ("mean", "std", "var", "argmin", "argmax"))
    cumsum, cumprod, argsort, clip, round, dot = map(
        _method, ("cumsum", "cumprod", "argsort", "clip", "round", "dot")
    )
    astype, ravel, squeeze, swapaxes, take, repeat = map(
        _method, ("astype", "ravel", "squeeze", "swapaxes", "take", "repeat")
    )

    def __imatmul__(self, other: Any) -> Self:
        if (product := self @ other).shape != self.shape:
            raise ValueError(
                f"a product of shape {product.shape} does not fit an array of shape {self.shape}"
            )
        _elementwise.into("conj" if product.dtype.kind == "b" else "positive", self, product)
        return self

    def __divmod__(self, other: Any) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Array, Array]:
        return other // self, other % self

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, _OPERANDS) and bool(xp.any(xp.equal(self, value)))

    def conj(self) -> Array:
        """The complex conjugates."""
        return xp.conj(self)  # type: ignore[no-any-return]

    conjugate = conj

    def sort(self, axis: int = -1) -> None:
        """Sort in place, stably."""
        self[...] = xp.sort(self, axis=axis)

    def nonzero(self) -> tuple[Array, ...]:
        """For each axis, the positions of the elements that are not zero."""
        return xp.nonzero(self)  # type: ignore[no-any-return]

    def flatten(self) -> Array:
        """A copy with one axis."""
        return xp.reshape(self, (-1,), copy=True)  # type: ignore[no-any-return]

    def _part(self, imaginary: bool) -> Array:
        return (xp.imag if imaginary else xp.real)(self)  # type: ignore[no-any-return]

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return self._part(False)

    @real.setter
    def real(self, values: Any) -> None:
        self._computed()._part(False).set(values)

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros if there are none."""
        return self._part(True)

    @imag.setter
    def imag(self, values: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"{self!r} has no imaginary parts to set")
        self._computed()._part(True).set(values)

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return xp.matrix_transpose(self)  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of an element."""
        return self.dtype.itemsize

    @property
    def device(self) -> Queue:
        """The array API's name for `queue`."""
        return self.queue

    def to_device(self, device: Queue, /, *, stream: None = None) -> Array:
        """The array itself if it has this queue, and else a copy that has."""
        if stream is not None:
            raise ValueError(f"a device is a queue, so there is no stream such as {stream!r}")
        return creation.moved(self, device)  # type: ignore[no-any-return]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def item(self) -> Any:
        """Download the only element, as a Python number."""
        if self.size != 1:
            raise ValueError(
                f"{self!r} is not one value; pick an element, or reduce it as any() and all() do"
            )
        return self.get().item()

    def tolist(self) -> Any:
        """Download the elements, as nested lists."""
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def _number(self) -> Any:
        if self.shape:
            raise TypeError(f"only an array with no axes is a number, and not {self!r}")
        return self.get().item()

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"only an array of integers is an index, and not {self!r}")
        return index(self._number())

    def __format__(self, specification: str) -> str:
        return format(self._number(), specification) if specification else str(self)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.get(), dtype)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in _VERSIONS:
            raise ValueError(f"arrays follow the standard up to {_VERSIONS[-1]}, and not {api_version!r}")
        return import_module("clbind.xp")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **kwargs: Any) -> Any:
        if not all(isinstance(each, _OPERANDS) for each in operands):
            return NotImplemented
        return _protocols.array_ufunc(ufunc, method, operands, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if not all(issubclass(each, Operators | np.ndarray) for each in types):
            return NotImplemented
        return _protocols.array_function(self, function, args, kwargs)


# Arrays and sequences on the host are among them to get advice, where `==` would otherwise just say False.
_OPERANDS = Operators, int, float, complex, np.generic, np.ndarray, list, tuple
