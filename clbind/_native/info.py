"""The `clGet...Info` queries."""

import struct
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from .constants import MEM_SIZE
from .errors import call, enum2str, error
from .extension import NULL, ffi, lib
from .numbers import within
from .versions import Version

_T = TypeVar("_T")
_new = ffi.new


def query(function: Any, *subject: int, name: int) -> bytes:
    """The raw answer of an info function about `subject`."""
    name = within(name, 0, 0xFFFFFFFF, "the query's name")
    size = ffi.new("size_t *")
    failure = function(*subject, name, 0, NULL, size)
    answer = ffi.new("char[]", size[0])
    if not failure and size[0]:  # PoCL 3.1 crashes on fetching an empty answer
        failure = function(*subject, name, size[0], answer, NULL)
    if failure:
        raise error(function.__name__, failure, f"asking for {enum2str(name)}")
    return bytes(ffi.buffer(answer))


def listed(function: Any, item: str, *subject: object, empty: int = 0, cause: str = "") -> list[Any]:
    """The answer of a function that first counts its items, then fills an array. Code `empty` means none."""
    count = ffi.new("cl_uint *")
    failure = function(*subject, 0, NULL, count)
    if failure and failure != empty:
        raise error(function.__name__, failure, cause)
    if failure or not count[0]:
        return []
    items = ffi.new(f"{item}[]", count[0])
    call(function, *subject, count[0], items, NULL, cause=cause)
    return [(each.channel_order, each.channel_type) if item == "cl_image_format" else each for each in items]


class Scalar(Generic[_T]):
    """Decodes an answer of one C type."""

    def __init__(self, ctype: str, code: str, kind: Callable[[int], _T]) -> None:
        self.pointer, self.size = ffi.typeof(f"{ctype} *"), ffi.sizeof(ctype)
        self.code, self.kind = code, kind

    def __call__(self, raw: bytes) -> _T:
        return self.kind(*struct.unpack(self.code, raw))

    def encode(self, value: int) -> bytes:
        """The raw answer that stands for a value."""
        return struct.pack(self.code, value)

    def each(self, raw: bytes) -> list[_T]:
        """Decodes an array of the type."""
        return [self.kind(*item) for item in struct.iter_unpack(self.code, raw)]

    def ask(self, function: Any, handle: int, name: int) -> _T:
        """The decoded answer in one call, since its size is known."""
        answer = _new(self.pointer)
        if failure := function(handle, name, self.size, answer, NULL):
            raise error(function.__name__, failure, f"asking for {enum2str(name)}")
        return self.kind(answer[0])


sint = Scalar("int32_t", "i", int)
uint = Scalar("uint32_t", "I", int)
ulong = Scalar("uint64_t", "Q", int)
size_t = Scalar("size_t", "N", int)
intptr = Scalar("intptr_t", "n", int)
boolean = Scalar("uint32_t", "I", bool)
version = Scalar("uint32_t", "I", Version)


def text(raw: bytes) -> str:
    """Decodes a string. Bad bytes, as in a build log that quotes a Latin-1 line, are replaced."""
    return raw.rstrip(b"\0").decode(errors="replace")


def names(raw: bytes) -> list[str]:
    """Decodes names that semicolons separate."""
    return [name for name in text(raw).split(";") if name]


def pointed_names(raw: bytes) -> list[str]:
    """Decodes an array of pointers to strings."""
    return [text(ffi.string(ffi.cast("char *", address))) for address in size_t.each(raw) if address]


def ask(function: Any, handle: int, name: int, decode: Callable[[bytes], _T]) -> _T:
    """The decoded answer to a query."""
    if isinstance(decode, Scalar):
        return decode.ask(function, handle, name)  # type: ignore[no-any-return]
    return decode(query(function, handle, name=name))


def fact(function: Any, name: int, decode: Callable[[bytes], _T]) -> "cached_property[_T]":
    """An attribute of a state, which asks the driver on first use."""
    return cached_property(lambda state: ask(function, state.handle, name, decode))


def memory_size(handle: int) -> int:
    """The bytes of a memory object, or 0 if the driver does not say."""
    size = ffi.new(size_t.pointer)
    lib.clGetMemObjectInfo(handle, MEM_SIZE, size_t.size, size, NULL)
    return int(size[0])
