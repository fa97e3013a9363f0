"""The kinds of kernel parameter, and how each checks and converts a caller's value."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ..._native import constants as c
from ..._native import host
from ..._native.errors import error, wrong_type
from ..._native.extension import ffi
from ..._native.numbers import SIZE_MAX, unsigned, within, wrapped
from ..._native.states import foreign, state_or_none, unwrap
from ..._schedule.context import ContextState
from ..memory import HANDLE_SIZE, BufferState, MemoryState, pack_handle
from ..svm import SVMState
from .types import BUILT_IN, SCALAR_CODES, DeviceType, Field

ROUTINE = "clSetKernelArg"
UNSET: Any = object()
LETTER_TYPES = dict(zip("cCsSiIlLhfd", SCALAR_CODES, strict=True))
LETTER_NAMES = LETTER_TYPES | {"m": "a memory object", "a": "a sampler", "z": "local memory", "e": "an event"}
_PLAIN_NUMBERS = {int, float}
_FLOAT_OVERFLOW = 2**128 - 2**103  # the least that rounds to infinity


class DeviceArray:
    """The base of `Array`, through which launches accept one without the core importing it."""

    __slots__ = ()

    def _check(self, parameter: BufferPointer) -> None:
        """Raise if it does not suit the parameter."""
        raise NotImplementedError

    def _launch(self, launcher: Any, queue: Any, sizes: Any, values: Any, wait: Any, event: bool) -> Any:
        """Call `launcher.launch` with a buffer in place of each array among the values."""
        raise NotImplementedError


class Parameter:
    """One parameter. `check` and `field` are its part of a launcher's source; see launcher.py."""

    check = "{value} = {parameter}.convert({value})"
    field = "{value}"
    is_object = False  # whether its values are objects of the driver, whose states a launch must hold
    writes = False  # whether the kernel may write such an object
    letters = ""  # those that `setf` accepts for it
    fragile = False  # whether the quirk `drops_arguments` concerns it
    access, noun = 0, ""  # of an image or a pipe
    size: int = HANDLE_SIZE
    code = f"{HANDLE_SIZE}s"

    def __init__(self, label: str, context: ContextState) -> None:
        self.label, self.context = label, context

    @property
    def mark(self) -> int:
        """Its entry in the `argument_sizes` of cdefs/launch.c."""
        return self.size

    def argument_of(self, state: Any) -> bytes:
        """What a launch packs for the result of `state_of`."""
        return pack_handle(state.handle)

    def convert(self, value: Any) -> Any:
        """The value, checked and in a plain form. Converting that again changes nothing."""
        raise NotImplementedError

    def state_of(self, value: Any) -> Any:
        """The state of an object that may be passed, or `None` for a null pointer."""
        raise NotImplementedError

    def convert_as(self, letter: str, value: Any) -> Any:
        """As `convert`, for a value that the caller gave the type of a `setf` letter."""
        if letter not in self.letters:
            self.check_letter(letter)
        return self.convert(value)

    def check_letter(self, letter: str) -> None:
        if letter not in self.letters:
            size = BUILT_IN[LETTER_TYPES[letter]].size if letter in LETTER_TYPES else HANDLE_SIZE
            advice = f"use {self.letters[0]!r}" if self.letters else "use set_arg"
            cause = f"{self.label} cannot be set as {LETTER_NAMES[letter]} ({letter!r}); {advice}"
            raise error(ROUTINE, c.INVALID_ARG_VALUE if self.size in (0, size) else c.INVALID_ARG_SIZE, cause)

    def _member(self, value: Any, kind: type[Any]) -> Any:
        if (state := unwrap(value, kind, self.label, ROUTINE)).context is not self.context:
            raise foreign(value, self.label, ROUTINE)
        return state


def _real(value: Any, code: str, what: str) -> float:
    if not hasattr(value, "as_integer_ratio") and not hasattr(value, "__index__"):
        raise wrong_type(what, "a real number", value)
    try:
        struct.pack("=" + code, number := float(value))
    except OverflowError:
        raise OverflowError(f"{what} cannot hold {value}") from None
    return number


class Number(Parameter):
    """A scalar. Packing it checks its type and range."""

    check = ""

    def __init__(self, label: str, context: ContextState, kind: DeviceType) -> None:
        super().__init__(label, context)
        self.size, self.code = kind.size, SCALAR_CODES[kind.scalar]
        self.real, self.signed, self.bits = self.code in "efd", self.code.islower(), 8 * kind.size
        self.plain = float if self.real else int
        self.high = int(c.FLT_MAX) if self.real else (1 << self.bits - self.signed) - 1
        self.low = -self.high - 1 if self.signed else 0
        self.signless = kind.signless
        letter = next(letter for letter, name in LETTER_TYPES.items() if name == kind.scalar)
        self.letters = letter if self.real else letter + letter.swapcase() + "h" * (kind.size == 2)

    def _scalar(self, value: Any) -> Any:
        if getattr(value, "ndim", False):
            raise wrong_type(self.label, "one number", value)
        return value.item() if hasattr(value, "item") else value

    def convert(self, value: Any) -> int | float:
        value = self._scalar(value)
        if self.real:
            return _real(value, self.code, self.label)
        if self.signless:
            return wrapped(value, self.bits, self.signed, self.label)
        return within(value, self.low, self.high, self.label)

    def convert_as(self, letter: str, value: Any) -> int | float:
        if letter == self.letters[0] != "h" and type(value) is self.plain and self.low <= value <= self.high:
            return value
        self.check_letter(letter)
        value = self._scalar(value)
        if letter == "h":  # An int is the bits, and a float the value.
            whole = hasattr(value, "__index__")
            number = wrapped(value, 16, False, self.label) if whole else _real(value, "e", self.label)
            return struct.unpack("=" + self.code, struct.pack("=H" if whole else "=e", number))[0]  # type: ignore[no-any-return]
        if letter == "f" and abs(number := _real(value, "d", self.label)) >= _FLOAT_OVERFLOW:
            return math.copysign(math.inf, number)  # as C converts it
        return self.convert(value) if self.real else wrapped(value, self.bits, self.signed, self.label)


class Real(Number):
    """A floating-point scalar."""

    # Packing would take the real part of a NumPy complex number, or the one element of an array.
    check = "type({value}) is float or {value}.as_integer_ratio"


class _Bytes(Parameter):
    """A value that is passed as its bytes. For `setf`, a scalar of the same size supplies them."""

    def check_letter(self, letter: str) -> None:
        if letter not in LETTER_TYPES or not self._takes(BUILT_IN[LETTER_TYPES[letter]].size):
            super().check_letter(letter)

    def _takes(self, size: int) -> bool:
        return bool(size == self.size)

    def convert_as(self, letter: str, value: Any) -> bytes:
        self.check_letter(letter)
        number = Number(self.label, self.context, BUILT_IN[LETTER_TYPES[letter]])
        return struct.pack("=" + number.code, number.convert_as(letter, value))


def _is_complex(value: Any) -> bool:
    return isinstance(value, complex) or getattr(getattr(value, "dtype", None), "kind", "") == "c"


def _items(value: Any, count: int, what: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple) and not getattr(value, "ndim", False):
        raise wrong_type(what, f"a sequence of {count} values", value)
    if len(value) != count:
        raise ValueError(f"{what} takes {count} values, not {len(value)}")
    return value  # type: ignore[no-any-return]


def _elements(value: Any, shape: tuple[int, ...], what: str) -> Iterator[Any]:
    """The values in nested sequences of a shape."""
    if not shape:
        yield value
        return
    for item in _items(value, shape[0], what):
        yield from _elements(item, shape[1:], what)


class Structure(_Bytes):
    """A struct or union, given as its bytes or as its fields' values."""

    def __init__(self, label: str, context: ContextState, kind: DeviceType) -> None:
        super().__init__(label, context)
        self.kind, self.size, self.code = kind, kind.size, f"{kind.size}s"
        self._accepted: set[object] = set()  # the dtypes whose fields have been checked

    def convert(self, value: Any) -> bytes:
        if type(value) is not bytes:
            if isinstance(value, tuple | list):
                return self._from_fields(value)
            if _is_complex(value) and not getattr(value, "ndim", False) and self._lanes:
                return self._lanes.convert(value)
            if hasattr(value, "dtype") and value.dtype not in self._accepted:
                if (
                    value.dtype.kind not in ("V" if self.kind.fields else "Vc")
                    and self.kind.keyword != "union"
                ):
                    cause = f"needs a tuple, bytes or a structured NumPy scalar, not {value.dtype}"
                    raise TypeError(f"{self.label} {cause}")
                if value.nbytes == self.size:
                    self.kind.check_fields(value.dtype, self.label)
                    self._accepted.add(value.dtype)
            value = bytes(ffi.buffer(host.readable(value, self.label)))
        if len(value) != self.size:
            raise error(
                ROUTINE, c.INVALID_ARG_SIZE, f"{self.label} has {self.size} bytes, but got {len(value)}"
            )
        return bytes(value)

    @cached_property
    def _lanes(self) -> Vector | None:
        """The pair of real numbers that it amounts to, if it does."""
        # Libraries make their complex types with macros, which leave only the size to go by.
        scalar = self.kind.sole_scalar if self.kind.fields else {8: "float", 16: "double"}.get(self.size)
        pair = BUILT_IN[f"{scalar}2"] if scalar in ("float", "double") else None
        return Vector(self.label, self.context, pair) if pair and pair.size == self.size else None

    @cached_property
    def _members(self) -> list[tuple[Field, Parameter]]:
        """Its fields, provided that they lie one after another and are all known."""
        end = 0
        for field in self.kind.fields:
            if not 0 <= field.offset - end < max(field.kind.alignment, self.kind.alignment):
                break
            end = field.offset + field.size
        else:
            if end and self.size - end < self.kind.alignment:
                labels = (f"the field {field.name} of {self.label}" for field in self.kind.fields)
                return [(f, by_value(next(labels), self.context, f.kind)) for f in self.kind.fields]
        cause = "has fields that overlap or that macros hide; pass bytes or a structured NumPy scalar"
        raise TypeError(f"{self.label} {cause}")

    def _from_fields(self, values: Sequence[Any]) -> bytes:
        data, members = bytearray(self.size), self._members
        names, given = [field.name for field, _ in members], list(getattr(values, "_fields", ()))
        if given != names and sorted(given) == sorted(names):
            raise TypeError(f"{self.label} has its fields in the order {names}, but the tuple has {given}")
        for (field, member), value in zip(members, _items(values, len(members), self.label), strict=True):
            if isinstance(value, bytes | bytearray) and field.shape and member.size == 1:
                if len(value) > field.size:
                    raise ValueError(f"{member.label} holds {field.size} bytes, not {len(value)}")
                data[field.offset : field.offset + len(value)] = value
                continue
            for index, each in enumerate(_elements(value, field.shape, member.label)):
                struct.pack_into(
                    "=" + member.code, data, field.offset + index * member.size, member.convert(each)
                )
        return bytes(data)


class Vector(Structure):
    """A vector, given as a sequence of numbers or as its bytes."""

    def __init__(self, label: str, context: ContextState, kind: DeviceType) -> None:
        super().__init__(label, context, kind)
        lane = BUILT_IN[kind.scalar]._replace(signless=kind.signless)
        self.lanes, self.lane = kind.lanes, Number(f"each part of {label}", context, lane)
        self.packer = struct.Struct(f"={kind.lanes}{self.lane.code}{self.lane.size * (kind.lanes == 3)}x")

    def convert(self, value: Any) -> bytes:
        if type(value) in (tuple, list) and _PLAIN_NUMBERS.issuperset(map(type, value)):
            try:
                return self.packer.pack(*value)
            except (struct.error, OverflowError):
                pass  # The conversion below names the cause.
        if isinstance(value, bytes | bytearray):
            return super().convert(value)
        if _is_complex(value):
            value = value.real, value.imag
        elif hasattr(value, "tolist"):
            value = value.tolist()
        if not isinstance(value, Sequence) or isinstance(value, str):
            raise wrong_type(self.label, f"a sequence of {self.lanes} numbers", value)
        if len(value) not in (self.lanes, self.size // self.lane.size):
            raise ValueError(f"{self.label} takes {self.lanes} numbers, not {len(value)}")
        return self.packer.pack(*map(self.lane.convert, value[: self.lanes]))


def by_value(label: str, context: ContextState, kind: DeviceType) -> Parameter:
    """The parameter for a scalar, vector or struct."""
    if not kind.scalar:
        return Structure(label, context, kind)
    return (Vector if kind.lanes > 1 else Real if SCALAR_CODES[kind.scalar] in "efd" else Number)(
        label, context, kind
    )


class LocalPointer(Parameter):
    """A `local` pointer, given as its size in bytes."""

    letters, size, code = "z", 0, "Q"

    def convert(self, value: Any) -> int:
        size = unsigned(value, f"the size in bytes of {self.label}")
        if not size and next(iter(self.context.devices.values())).platform.version_number < (3, 1):
            cause = f"{self.label} needs at least 1 byte of local memory before OpenCL 3.1"
            raise error(ROUTINE, c.INVALID_ARG_SIZE, cause)
        return size


class ObjectParameter(Parameter):
    """A parameter whose values are objects of the driver."""

    check = "{value} = {parameter}.state_of({value})"
    field = "pack_handle({value}.handle)"
    is_object = True

    def convert(self, value: Any) -> Any:
        self.state_of(value)
        return value  # A wrapper that is released after `setf` must fail the launch.

    def _check_alignment(self, memory: MemoryState, alignment: int) -> None:
        """A CPU runs kernels on the very memory of MEM_USE_HOST_PTR, and crashes if it is not aligned."""
        if memory.host_address % alignment and any(
            device.host_unified_memory and device.type & c.DEVICE_TYPE_CPU
            for device in self.context.devices.values()
        ):
            need = f"{self.label} needs memory aligned to {alignment} bytes"
            cause = f"{need}, but MEM_USE_HOST_PTR gave the address {memory.host_address:#x}"
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, cause)


class BufferPointer(ObjectParameter):
    """A `global` or `constant` pointer."""

    check = "if ({value} := {value}._state).argument_in is not context: raise TypeError"
    field = "{value}.argument"
    letters, mark, code = "m", SIZE_MAX, f"{2 * HANDLE_SIZE}s"  # Packing pads a buffer's handle with zeros.

    def __init__(
        self,
        label: str,
        context: ContextState,
        const: bool = False,
        pointee: DeviceType | None = None,
        alignment: int = 1,
    ) -> None:
        super().__init__(label, context)
        self.const, self.writes, self.pointee = const, not const, pointee
        self.alignment = alignment
        self.accepted: set[object] = set()  # the dtypes that have passed `DeviceArray._check`
        self.fits: set[object] = set()  # the `fit` of shared memory that has passed

    def argument_of(self, state: Any) -> bytes:
        return bytes(state.argument) if state else b""

    def convert(self, value: Any) -> Any:
        if isinstance(value, DeviceArray):
            value._check(self)
        else:
            self.state_of(value)
        return value

    def state_of(self, value: Any) -> BufferState | SVMState | None:
        if value is None:
            return None
        if (state := state_or_none(value)) and state.class_name == SVMState.noun:
            return self._shared(self._member(value, SVMState))
        if hasattr(value, "__array__") and getattr(value, "ndim", False):
            raise TypeError(f"{self.label} needs device memory, not a host array; see to_device or buffer_sv")
        buffer: BufferState = self._member(value, BufferState)
        if buffer.argument_in is None:
            self._check_alignment(buffer, self.alignment)
        return buffer

    def _shared(self, memory: SVMState) -> SVMState:
        if (pointee := self.pointee) and memory.fit not in self.fits:
            wants = f"{self.label} points to {pointee.name}"
            if memory.handle % pointee.alignment:
                cause = f"{wants}, which needs an alignment of {pointee.alignment} bytes, but got {memory!r}"
                raise error(ROUTINE, c.INVALID_ARG_VALUE, cause)
            if pointee.misreads(memory.dtype):
                raise TypeError(f"{wants}, but got {memory!r}; pass its view(dtype) to mean the same bytes")
            if pointee.lanes == 3 and memory.shape[-1:] == (3,) and memory.dtype.itemsize < pointee.size:
                raise TypeError(
                    f"{wants}, which takes the room of four lanes; pad the last axis of {memory!r}"
                )
            if memory.dtype.names:
                pointee.check_fields(memory.dtype, self.label)
        self.fits.add(memory.fit)
        return memory


class SharedPointer(BufferPointer):
    """Its check stands in for that of a `BufferPointer`, in a launcher that expects shared memory there."""

    check = "if ({value} := {value}._state).fit not in {parameter}.fits: raise TypeError"


class Undeclared(_Bytes):
    """A parameter passed by value whose type nothing can tell. Each value must bring its own."""

    def convert(self, value: Any) -> Any:
        if isinstance(value, bytes | bytearray) or (hasattr(value, "dtype") and hasattr(value, "tobytes")):
            return bytes(ffi.buffer(host.readable(value, self.label)))
        if state_or_none(value) or isinstance(value, DeviceArray) or value is None:
            raise wrong_type(self.label, "a value", value)
        raise TypeError(
            f"the type of {self.label} is unknown, since no source shows it; pass a NumPy "
            f"scalar such as numpy.float32({value!r}), or use setf"
        )

    def _takes(self, size: int) -> bool:
        return True
