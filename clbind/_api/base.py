"""What all public objects share, and the table from a state to its wrapper."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, Self, TypeVar, overload

from .._native import library
from .._native.constants import INVALID_VALUE
from .._native.errors import enum2str, error
from .._native.features import Need
from .._native.info import ask, query, size_t
from .._native.numbers import unsigned
from .._native.states import Released, State

if TYPE_CHECKING:
    from .contexts import Context

_T = TypeVar("_T")
_O = TypeVar("_O", bound="Object")

# Getters return parents as well as children. Through this table, no module need import its parent's.
_classes: dict[str, type[Object]] = {}


def wrap(state: State) -> Any:
    """A new wrapper, which can be released apart from any other."""
    wrapper = _classes[state.class_name]()
    wrapper._state = state
    return wrapper


class Object:
    """The base of every OpenCL object. It is released with its last reference, or by `release` or `with`."""

    _state_type: ClassVar[type[State] | None] = None
    _state: State

    def __init_subclass__(cls) -> None:
        _classes.setdefault(cls.__name__, cls)

    @property
    def id(self) -> int:
        """The raw OpenCL handle."""
        return self._state.export()

    @classmethod
    def from_id(cls, handle: int) -> Self:
        """Wrap and retain a raw handle from another library. It must be a live object of this kind."""
        if (kind := cls._state_type) is None:
            raise TypeError("call from_id on the class of the object, such as Buffer or Event")
        if not (raw := unsigned(handle, "a handle")):
            raise error(f"{cls.__name__}.from_id", kind.invalid, "the handle is null")
        library.load()
        reference = kind.retained(raw)
        wrapper = wrap(cls._adopt(reference))
        if not isinstance(wrapper, cls):
            raise error(f"{cls.__name__}.from_id", kind.invalid, f"{raw:#x} is a {type(wrapper).__name__}")
        wrapper._reference = reference
        return wrapper

    @staticmethod
    def _adopt(handle: int, /) -> State:
        """The state for an owned handle, of which nothing else is known."""
        raise NotImplementedError

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        if isinstance(state := self._state, State):
            self._state, self._reference = Released(state), 0  # type: ignore[assignment]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        ours, theirs = self._state, other._state
        alive = isinstance(ours, State) and isinstance(theirs, State)
        return ours.identity == theirs.identity if alive else ours is theirs

    def __hash__(self) -> int:
        return hash(self._state.identity)

    def __reduce__(self) -> NoReturn:
        raise not_portable(self)

    def __repr__(self) -> str:
        return repr(self._state)


def not_portable(value: object) -> TypeError:
    return TypeError(
        f"a {type(value).__name__} lives in this process's driver and cannot be pickled or copied; send "
        "kernel source, program binaries or NumPy arrays, and make the objects in the other process"
    )


class Queryable(Object):
    """An object with an info function."""

    def info(self, name: int) -> bytes:
        """The raw answer to a query, with the trailing NUL of a string."""
        state = self._state
        return query(state.query, state.handle, name=name)


class Child(Queryable):
    """An object that was made in a context."""

    @property
    def context(self) -> Context:
        """The context that it belongs to."""
        return wrap(self._state.context)  # type: ignore[attr-defined]


class Info(property, Generic[_T]):
    """A getter that answers one query. The answer is kept unless it `changes`."""

    def __init__(
        self, name: int, decode: Callable[[bytes], _T], doc: str, *, changes: bool = False, via: Any = None,
        needs: Need | None = None,
    ) -> None:  # fmt: skip
        self.query, self.decode = name, decode

        def ask_driver(owner: Object) -> _T:
            state = owner._state
            if needs:
                needs.require(state, (via or state.query).__name__, enum2str(name), INVALID_VALUE)
            return ask(via or state.query, state.handle, name, decode)

        def recall(owner: Object) -> _T:
            answers = owner._state.answers
            if (answer := answers.get(name)) is None:
                answer = ask_driver(owner)
                # A caller could change a kept list, or release a kept object.
                if isinstance(answer, int | str | tuple):
                    answers[name] = answer
            return answer

        super().__init__(ask_driver if changes else recall)
        self.__doc__ = f"{doc} (`{enum2str(name)}`)"

    if TYPE_CHECKING:

        @overload
        def __get__(self, owner: None, kind: type, /) -> Self: ...
        @overload
        def __get__(self, owner: object, kind: type | None = None, /) -> _T: ...
        def __get__(self, owner: object, kind: type | None = None, /) -> Self | _T: ...


def wrapper(kind: Callable[[], type[_O]]) -> Callable[[bytes], _O | None]:
    """A decoder of a handle that may be null."""
    return lambda raw: kind().from_id(handle) if (handle := size_t(raw)) else None
