"""The state behind a public object. A wrapper holds only this, and gives it up when it is released."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Generic, NoReturn, TypeVar
from weakref import WeakValueDictionary

from . import constants as c
from .errors import call, error, wrong_type
from .handles import owner

_S = TypeVar("_S", bound="State")


class State:
    """What is known of one driver object. Whoever holds it keeps that object alive."""

    noun: ClassVar[str]  # the public class that takes every state of this kind
    invalid: ClassVar[int]  # the error code for a bad object of this kind
    query: ClassVar[Any]
    retain: ClassVar[Any] = None
    release: ClassVar[Any] = None
    handle: int

    @classmethod
    def retained(cls, raw: int) -> int:
        """A handle with a reference of its own."""
        if cls.retain is None:
            return raw
        call(cls.retain, raw)
        return owner(cls.release)(raw)

    @property
    def class_name(self) -> str:
        """The public class of its wrappers."""
        return self.noun

    @property
    def identity(self) -> int:
        """What two states of one object have in common."""
        return int(self.handle)

    @cached_property
    def answers(self) -> dict[int, Any]:
        """The answers to its wrappers' getters, by query."""
        return {}

    def export(self) -> int:
        """The raw handle, for another library."""
        return int(self.handle)

    @property
    def shown_handle(self) -> int:
        """The number that names it in messages."""
        return int(self.handle)

    def describe(self) -> str:
        return ""

    def __repr__(self) -> str:
        words = f"clbind.{self.class_name}", self.describe(), f"at {self.shown_handle:#x}"
        return f"<{' '.join(filter(None, words))}>"


class Released:
    """Stands in for the state of a released object, and raises when it is used."""

    def __init__(self, state: State) -> None:
        self.state_type, self.class_name = type(state), state.class_name
        self.identity, self.shown_handle = state.identity, state.shown_handle

    def fail(self, routine: str = "", code: int = 0) -> NoReturn:
        cause = f"{self.class_name} {self.shown_handle:#x} was released"
        raise error(routine or self.class_name, code or self.state_type.invalid, cause)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.fail()

    def __repr__(self) -> str:
        return f"<clbind.{self.class_name}, released>"


def state_of(value: Any) -> Any:
    """The state of what is known to be a public object. If that was released, any use of this raises."""
    return value._state


def state_or_none(value: object) -> State | Released | None:
    """The state of a value, if that is a public object."""
    state = getattr(value, "_state", None)
    return state if isinstance(state, State | Released) else None


def unwrap(value: object, kind: type[_S], what: str, routine: str, code: int = 0) -> _S:
    """The state of a caller's object, which must be of this kind and not released."""
    state = getattr(value, "_state", None)
    if isinstance(state, kind):
        return state
    if isinstance(state, Released) and issubclass(state.state_type, kind):
        state.fail(routine, code)
    raise wrong_type(what, f"a{'n' * (kind.noun[0] in 'EI' or kind.noun == 'SVM')} {kind.noun}", value)


def foreign(value: object, what: str, routine: str) -> Exception:
    """The exception for an object of another context."""
    return error(routine, c.INVALID_CONTEXT, f"{what}, {value!r}, belongs to another context")


class Registry(Generic[_S]):
    """Finds the state that all wrappers of a handle share, for as long as something holds it."""

    def __init__(self) -> None:
        self._states: WeakValueDictionary[int, _S] = WeakValueDictionary()
        self._adopting = threading.RLock()  # so that two threads do not each make a state for one handle

    def add(self, handle: int, state: _S) -> None:
        self._states[int(handle)] = state  # a plain int, or the key would own the handle

    def adopt(self, handle: int, make: Callable[[], _S]) -> _S:
        """The handle's state. If it has none, `make` must add one."""
        with self._adopting:
            return self._states.get(handle) or make()

    def all(self) -> list[_S]:
        return [state for reference in self._states.valuerefs() if (state := reference()) is not None]
