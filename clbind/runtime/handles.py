"""Who owns a driver's object.

A handle is an integer that owns one reference and gives it up when it dies. A call in progress holds
the handles that it passes, so `release()` in another thread or in a callback never pulls one from under it.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, NoReturn, Self, TypeAlias, TypeVar

from . import cpython, library
from .errors import call, error, wrong_type
from .numbers import unsigned

_O = TypeVar("_O", bound="Object")
Owner: TypeAlias = Callable[[int], int]

# It passes the handle on with no Python frame, in which a Ctrl-C would be lost.
_Finaliser = cpython.subclass(partial, "clbind.Finaliser", cpython.METHOD_DESCRIPTOR | cpython.VECTORCALL)


@cache
def owner(release: Callable[[int], object], dispose: Callable[[int], object] | None = None) -> Owner:
    """The type of the handles that `release` frees, by way of `dispose` if that is given."""
    # The collector finalises a cycle in any order, so other finalisers would meet freed handles.
    kind = cpython.subclass(int, "clbind.Handle")
    kind.__del__ = _Finaliser(dispose or release)
    kind.entry_point = release
    return kind  # type: ignore[no-any-return]


class Released:
    """Stands in for the handle and state of a released object, and raises when it is used."""

    def __init__(self, kind: type["Object"], identity: int) -> None:
        self.kind, self.identity = kind, identity

    def fail(self, routine: str = "", code: int = 0) -> NoReturn:
        name = self.kind.__name__
        raise error(routine or name, code or self.kind._invalid, f"{name} {self.identity:#x} was released")

    def __index__(self) -> NoReturn:
        self.fail()

    __int__ = __index__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.fail()

    def __hash__(self) -> int:
        return hash(self.identity)


class Object:
    """The base of every OpenCL object. It is released with its last reference, or by `release` or `with`."""

    _invalid: ClassVar[int]  # the error code for a bad object of this kind
    _retain: ClassVar[Any] = None
    _release: ClassVar[Any] = None
    _parts: ClassVar[tuple[str, ...]] = ()  # attributes that keep the driver's object alive
    _handle: int
    _cache: dict[int, Any]

    @property
    def id(self) -> int:
        """The raw OpenCL handle."""
        return int(self._handle)

    @classmethod
    def from_id(cls, handle: int) -> Self:
        """Wrap and retain a raw handle from another library. It must be a live object of this kind."""
        raw = unsigned(handle, "a handle")
        if not raw:
            raise error(f"{cls.__name__}.from_id", cls._invalid, "the handle is null")
        library.load()
        wrapper = cls._adopt(cls._retained(raw))
        if not isinstance(wrapper, cls):
            cause = f"{raw:#x} is a {type(wrapper).__name__}"
            raise error(f"{cls.__name__}.from_id", cls._invalid, cause)
        return wrapper

    @classmethod
    def _retained(cls, raw: int) -> int:
        if cls._retain is None:
            return raw
        call(cls._retain, raw)
        return owner(cls._release)(raw)

    @classmethod
    def _adopt(cls, handle: int) -> "Object":
        """The most specific wrapper for an owned handle, of which nothing else is known."""
        raise TypeError("call from_id on the class of the object, such as Buffer or Event")

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        if not isinstance(self._handle, Released):
            released = Released(type(self), int(self._handle))
            self._cache = {}
            for name in ("_handle", *self._parts):
                setattr(self, name, released)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __eq__(self, other: object) -> bool:
        return self._handle == other._handle if isinstance(other, Object) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} lives in this process's driver and cannot be pickled or copied; send "
            "kernel source, program binaries or NumPy arrays, and make the objects in the other process"
        )

    def _describe(self) -> str:
        return ""

    def __repr__(self) -> str:
        name = f"clbind.{type(self).__name__}"
        if isinstance(self._handle, Released):
            return f"<{name}, released>"
        return f"<{' '.join(filter(None, (name, self._describe())))} at {self._handle:#x}>"


def live(value: object, kind: type[_O], what: str, routine: str) -> _O:
    """The value, which must be a `kind` that has not been released."""
    if not isinstance(value, kind):
        raise wrong_type(what, f"a{'n' * (kind.__name__[0] in 'EI')} {kind.__name__}", value)
    if not isinstance(value._handle, int):
        value._handle.fail(routine)
    return value
