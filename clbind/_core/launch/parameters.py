"""The kinds of kernel parameter, and how each checks and converts a caller's value."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from ..._native import constants as c
from ..._native import host
from ..._native.errors import error, wrong_type
from ..._native.extension import ffi
from ..._native.numbers import unsigned, within, wrapped
from ..._native.states import foreign, state_or_none, unwrap
from ..._schedule.context import ContextState
from ..image import TYPES, ImageState
from ..memory import HANDLE_SIZE, BufferState, SamplerState
from .types import BUILT_IN, SCALAR_CODES, DeviceType

ROUTINE = "clSetKernelArg"
UNSET: Any = object()
LETTER_TYPES = dict(zip("cCsSiIlLhfd", SCALAR_CODES, strict=True))
LETTER_NAMES = LETTER_TYPES | {"m": "a memory object", "a": "a sampler", "z": "local memory", "e": "an event"}
_PLAIN_NUMBERS = {int, float}
_IMAGE_TYPE_NAMES = {kind.declared_as for kind in TYPES.values()}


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
    size = HANDLE_SIZE
    code = f"{HANDLE_SIZE}s"

    def __init__(self, label: str, context: ContextState) -> None:
        self.label, self.context = label, context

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
        return self.convert(value) if self.real else wrapped(value, self.bits, self.signed, self.label)


class Real(Number):
    """A floating-point scalar."""

    # Packing would take the real part of a NumPy complex number, or the one element of an array.
    check = "type({value}) is float or {value}.as_integer_ratio"


class Structure(Parameter):
    """A struct, given as its bytes."""

    def __init__(self, label: str, context: ContextState, size: int) -> None:
        super().__init__(label, context)
        self.size, self.code = size, f"{size}s"

    def convert(self, value: Any) -> bytes:
        if type(value) is not bytes:
            if hasattr(value, "dtype") and value.dtype.kind != "V":
                raise TypeError(f"{self.label} needs bytes or a structured NumPy scalar, not {value.dtype}")
            value = bytes(ffi.buffer(host.readable(value, self.label)))
        if len(value) != self.size:
            raise error(
                ROUTINE, c.INVALID_ARG_SIZE, f"{self.label} has {self.size} bytes, but got {len(value)}"
            )
        return bytes(value)


class Vector(Structure):
    """A vector, given as a sequence of numbers or as its bytes."""

    def __init__(self, label: str, context: ContextState, kind: DeviceType) -> None:
        super().__init__(label, context, kind.size)
        self.lanes, self.lane = kind.lanes, Number(f"each part of {label}", context, BUILT_IN[kind.scalar])
        self.packer = struct.Struct(f"={kind.lanes}{self.lane.code}{self.lane.size * (kind.lanes == 3)}x")

    def convert(self, value: Any) -> bytes:
        if type(value) in (tuple, list) and _PLAIN_NUMBERS.issuperset(map(type, value)):
            try:
                return self.packer.pack(*value)
            except (struct.error, OverflowError):
                pass  # The conversion below names the cause.
        if isinstance(value, bytes | bytearray):
            return super().convert(value)
        if isinstance(value, complex) or getattr(getattr(value, "dtype", None), "kind", "") == "c":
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
        return Structure(label, context, kind.size)
    return (Vector if kind.lanes > 1 else Real if SCALAR_CODES[kind.scalar] in "efd" else Number)(
        label, context, kind
    )


class LocalPointer(Parameter):
    """A `local` pointer, given as its size in bytes."""

    letters, size, code = "z", 0, "Q"

    def convert(self, value: Any) -> int:
        if not (size := unsigned(value, f"the size in bytes of {self.label}")):
            raise error(ROUTINE, c.INVALID_ARG_SIZE, f"{self.label} needs at least 1 byte of local memory")
        return size


class _ObjectParameter(Parameter):
    check = "{value} = {parameter}.state_of({value})"
    field = "pack_handle({value}.handle)"
    is_object = True

    def convert(self, value: Any) -> Any:
        self.state_of(value)
        return value  # A wrapper that is released after `setf` must fail the launch.


class BufferPointer(_ObjectParameter):
    """A `global` or `constant` pointer."""

    check = "if ({value} := {value}._state).argument_in is not context: raise TypeError"
    field = "{value}.argument"
    letters = "m"

    def __init__(
        self,
        label: str,
        context: ContextState,
        const: bool = False,
        pointee: Callable[[], DeviceType | None] = lambda: None,
    ) -> None:
        super().__init__(label, context)
        self.const, self.writes, self.pointee = const, not const, pointee
        self.accepted: set[object] = set()  # the dtypes that have passed `DeviceArray._check`

    def convert(self, value: Any) -> Any:
        if isinstance(value, DeviceArray):
            value._check(self)
        else:
            self.state_of(value)
        return value

    def state_of(self, value: Any) -> BufferState | None:
        if value is None:
            return None
        if hasattr(value, "__array__") and getattr(value, "ndim", False):
            raise TypeError(f"{self.label} needs device memory, not a host array; see to_device or buffer_sv")
        buffer: BufferState = self._member(value, BufferState)
        if buffer.argument_in is None and (pointee := self.pointee()):
            on_host = all(device.host_unified_memory for device in self.context.devices.values())
            if on_host and buffer.host_address % pointee.alignment:
                need = f"{self.label} needs memory aligned to {pointee.alignment} bytes"
                cause = f"{need}, but MEM_USE_HOST_PTR gave the address {buffer.host_address:#x}"
                raise error(ROUTINE, c.INVALID_MEM_OBJECT, cause)
        return buffer


class ImageParameter(_ObjectParameter):
    """An image of one type."""

    letters = "m"

    def __init__(self, label: str, context: ContextState, type_name: str = "", access: int = 0) -> None:
        super().__init__(label, context)
        self.type_name = type_name if type_name in _IMAGE_TYPE_NAMES else ""
        self.fragile = self.type_name in ("", "image1d_buffer_t")
        self.writes = access in (c.KERNEL_ARG_ACCESS_WRITE_ONLY, c.KERNEL_ARG_ACCESS_READ_WRITE)
        self.forbidden = {
            c.KERNEL_ARG_ACCESS_READ_ONLY: c.MEM_WRITE_ONLY,
            c.KERNEL_ARG_ACCESS_WRITE_ONLY: c.MEM_READ_ONLY,
        }.get(access, 0)

    def state_of(self, value: Any) -> ImageState:
        if value is None:
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} cannot be None")
        image: ImageState = self._member(value, ImageState)
        if self.type_name not in ("", image.kind.declared_as):
            raise error(ROUTINE, c.INVALID_ARG_VALUE, f"{self.label} cannot be {value!r}")
        if image.flags & self.forbidden:
            cause = f"the access of {self.label} contradicts the flags {image.flags:#x} of {value!r}"
            raise error(ROUTINE, c.INVALID_ARG_VALUE, cause)
        return image


class SamplerParameter(_ObjectParameter):
    """A sampler."""

    letters, fragile = "a", True

    def state_of(self, value: Any) -> Any:
        return self._member(value, SamplerState)


class Undeclared(Parameter):
    """A parameter passed by value whose type nothing can tell. Each value must bring its own."""

    def convert(self, value: Any) -> Any:
        if isinstance(value, bytes | bytearray) or (hasattr(value, "dtype") and hasattr(value, "tobytes")):
            return bytes(ffi.buffer(host.readable(value, self.label)))
        if state_or_none(value) or isinstance(value, DeviceArray) or value is None:
            raise wrong_type(self.label, "a value", value)
        raise TypeError(
            f"the type of {self.label} is unknown, since the program has no source; pass a NumPy "
            f"scalar such as numpy.float32({value!r}), or use setf"
        )

    def check_letter(self, letter: str) -> None:
        if letter not in LETTER_TYPES:
            super().check_letter(letter)

    def convert_as(self, letter: str, value: Any) -> bytes:
        self.check_letter(letter)
        number = Number(self.label, self.context, BUILT_IN[LETTER_TYPES[letter]])
        return struct.pack("=" + number.code, number.convert_as(letter, value))
