"""The kinds of kernel parameter, and how each checks and converts a caller's value."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..objects.image import CLASSES, Image
from ..objects.memory import HANDLE_SIZE, Buffer, Memory
from ..objects.sampler import Sampler
from ..objects.scope import Scope, foreign
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import error, wrong_type
from ..runtime.handles import live
from ..runtime.native import ffi
from ..runtime.numbers import unsigned, within, wrapped
from .types import BUILT_IN, SCALAR_CODES, DeviceType

if TYPE_CHECKING:
    from ..objects.event import Event
    from ..objects.queue import Queue

ROUTINE = "clSetKernelArg"
UNSET: Any = object()
LETTER_TYPES = dict(zip("cCsSiIlLhfd", SCALAR_CODES, strict=True))
LETTER_NAMES = LETTER_TYPES | {"m": "a memory object", "a": "a sampler", "z": "local memory", "e": "an event"}
_PLAIN_NUMBERS = {int, float}
_IMAGE_TYPE_NAMES = {kind._declared_as for kind in CLASSES.values()}


class DeviceArray:
    """The base of `Array`, through which launches accept one without the core importing it."""

    __slots__ = ()
    _argument_in = None

    @property
    def size(self) -> int:
        """The number of elements."""
        raise NotImplementedError

    def _check(self, parameter: BufferPointer) -> None:
        """Raise if it does not suit the parameter."""
        raise NotImplementedError

    def _direct(self, queue: Queue, parameter: BufferPointer) -> Buffer:
        """The buffer to pass for it. Any exception sends the launch to `_launch`."""
        raise NotImplementedError

    @staticmethod
    def _launch(
        queue: Queue,
        parameters: list[Parameter],
        values: list[Any],
        wait: Any,
        launch: Callable[..., Event | None],
    ) -> Event | None:
        """Call `launch(values)` with a buffer in place of each array, and return the last command's event."""
        raise NotImplementedError


class _NullPointer:
    _argument_in, _handle, _argument = None, 0, bytes(HANDLE_SIZE)

    def _direct(self, queue: object, parameter: object) -> _NullPointer:
        return self


NULL_POINTER = _NullPointer()


class Parameter:
    """One parameter. `check` and `field` are its part of a launcher's source; see launchers.py."""

    check = "{value} = {parameter}.convert({value})"
    field = "{value}"
    letters = ""  # those that `setf` accepts for it
    perishes = False  # whether a converted value needs checking again, since it can be released
    fragile = False  # whether the quirk `drops_arguments` concerns it
    size = HANDLE_SIZE
    code = f"{HANDLE_SIZE}s"

    def __init__(self, label: str, scope: Scope) -> None:
        self.label, self.scope = label, scope

    def convert(self, value: Any) -> Any:
        """The value in a form that the launcher is sure to take. Converting that again changes nothing."""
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
        if live(value, kind, self.label, ROUTINE)._scope is not self.scope:
            raise foreign(value, self.label, ROUTINE)
        return value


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

    def __init__(self, label: str, scope: Scope, kind: DeviceType) -> None:
        super().__init__(label, scope)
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

    def __init__(self, label: str, scope: Scope, size: int) -> None:
        super().__init__(label, scope)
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

    def __init__(self, label: str, scope: Scope, kind: DeviceType) -> None:
        super().__init__(label, scope, kind.size)
        self.lanes, self.lane = kind.lanes, Number(f"each part of {label}", scope, BUILT_IN[kind.scalar])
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


def by_value(label: str, scope: Scope, kind: DeviceType) -> Parameter:
    """The parameter for a scalar, vector or struct."""
    if not kind.scalar:
        return Structure(label, scope, kind.size)
    return (Vector if kind.lanes > 1 else Real if SCALAR_CODES[kind.scalar] in "efd" else Number)(
        label, scope, kind
    )


class LocalPointer(Parameter):
    """A `local` pointer, given as its size in bytes."""

    letters, size, code = "z", 0, "Q"

    def convert(self, value: Any) -> int:
        if not (size := unsigned(value, f"the size in bytes of {self.label}")):
            raise error(ROUTINE, c.INVALID_ARG_SIZE, f"{self.label} needs at least 1 byte of local memory")
        return size


class BufferPointer(Parameter):
    """A `global` or `constant` pointer."""

    # The handle is held in a local, so that a release in another thread waits for the launch.
    check = (
        "if {value}._argument_in is not scope: {value} = {value}._direct(queue, {parameter})\n"
        "{value}_handle = {value}._handle"
    )
    field = "{value}._argument"
    letters, perishes = "m", True

    def __init__(
        self,
        label: str,
        scope: Scope,
        const: bool = False,
        pointee: Callable[[], DeviceType | None] = lambda: None,
    ) -> None:
        super().__init__(label, scope)
        self.const, self.pointee = const, pointee
        self.accepted: set[object] = set()  # the dtypes that have passed `DeviceArray._check`

    def convert(self, value: Any) -> Any:
        if getattr(value, "_argument_in", None) is self.scope:
            return value
        if value is None or value is NULL_POINTER:
            return NULL_POINTER
        if isinstance(value, DeviceArray):
            value._check(self)
            return value
        if hasattr(value, "__array__") and getattr(value, "ndim", False):
            raise TypeError(f"{self.label} needs device memory, not a host array; see to_device or buffer_sv")
        if self._member(value, Buffer)._argument_in is None and (pointee := self.pointee()):
            on_host = all(device.host_unified_memory for device in self.scope.devices.values())
            if on_host and value._host_address % pointee.alignment:
                cause = (
                    f"{self.label} needs memory aligned to {pointee.alignment} bytes, but MEM_USE_HOST_PTR"
                )
                raise error(
                    ROUTINE, c.INVALID_MEM_OBJECT, f"{cause} gave the address {value._host_address:#x}"
                )
        return value


class _ObjectParameter(Parameter):
    perishes = True
    check = Parameter.check + "\n{value}_handle = {value}._handle"
    field = f"{{value}}_handle.to_bytes({HANDLE_SIZE}, {sys.byteorder!r})"


class ImageParameter(_ObjectParameter):
    """An image of one type."""

    letters = "m"

    def __init__(self, label: str, scope: Scope, type_name: str = "", access: int = 0) -> None:
        super().__init__(label, scope)
        self.type_name = type_name if type_name in _IMAGE_TYPE_NAMES else ""
        self.fragile = self.type_name in ("", "image1d_buffer_t")
        self.forbidden = {
            c.KERNEL_ARG_ACCESS_READ_ONLY: c.MEM_WRITE_ONLY,
            c.KERNEL_ARG_ACCESS_WRITE_ONLY: c.MEM_READ_ONLY,
        }.get(access, 0)

    def convert(self, value: Any) -> Any:
        if value is None:
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} cannot be None")
        if self.type_name not in ("", self._member(value, Image)._declared_as):
            raise error(ROUTINE, c.INVALID_ARG_VALUE, f"{self.label} cannot be {value!r}")
        if value.flags & self.forbidden:
            cause = f"the access of {self.label} contradicts the flags {value.flags:#x} of {value!r}"
            raise error(ROUTINE, c.INVALID_ARG_VALUE, cause)
        return value


class SamplerParameter(_ObjectParameter):
    """A sampler."""

    letters, fragile = "a", True

    def convert(self, value: Any) -> Any:
        return self._member(value, Sampler)


class Undeclared(Parameter):
    """A parameter passed by value whose type nothing can tell. Each value must bring its own."""

    def convert(self, value: Any) -> Any:
        if isinstance(value, bytes | bytearray) or (hasattr(value, "dtype") and hasattr(value, "tobytes")):
            return bytes(ffi.buffer(host.readable(value, self.label)))
        if isinstance(value, Memory | Sampler | DeviceArray) or value is None:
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
        number = Number(self.label, self.scope, BUILT_IN[LETTER_TYPES[letter]])
        return struct.pack("=" + number.code, number.convert_as(letter, value))
