"""What a command is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._native import constants as c
from .._native.errors import OpenCLError, error
from .._native.extension import lib
from .._native.regions import Rectangle

if TYPE_CHECKING:
    from .context import ContextState

OUT_OF_MEMORY = c.MEM_OBJECT_ALLOCATION_FAILURE, c.OUT_OF_RESOURCES, c.OUT_OF_HOST_MEMORY
_CAUSES = {
    c.INVALID_OPERATION: "the memory's MEM_HOST_ flags may forbid this access",
    c.MEM_COPY_OVERLAP: "the source and the destination overlap",
}

# A memory object's state, the bytes or pixels used (`None` for all), and whether they are written.
Use: TypeAlias = tuple[Any, Rectangle | Sequence[int] | None, bool]


class Kind:
    """A kind of command.

    `function` takes the queue, the command's arguments, a wait list's length and handles, and whether an
    event is wanted. It returns that event, 0, or a negative code.
    """

    sweeps = False  # whether with no wait list it waits for all earlier commands
    fences = False  # whether all later commands wait for it

    def __init__(self, function: Any, command_type: int = 0, routine: str = "") -> None:
        self.function, self.command_type = function, command_type
        self.routine: str = routine or function.__name__

    def uses(self, operands: Sequence[Any]) -> Sequence[Use]:
        """The memory that a command with these operands uses."""
        return operands

    def refusal(
        self, context: ContextState, code: int, arguments: Sequence[Any], operands: Sequence[Any]
    ) -> OpenCLError:
        """The exception for a command that the driver refused."""
        if code not in OUT_OF_MEMORY:
            values = [each for each in arguments if type(each) is int]
            cause = f"{_CAUSES.get(code, 'the driver refused it')}; the values were {values}"
        else:  # Some drivers allocate a memory object on its first use.
            total = sum(memory.size for memory, _, _ in self.uses(operands))
            cause = f"the command uses {total} bytes of memory objects; {context.limits()}"
        return error(self.routine, code, cause)


def as_refusal(failure: Exception) -> OpenCLError:
    """The error of a command whose work on the host raised, as with a `MemoryError`."""
    if isinstance(failure, OpenCLError):
        return failure.with_traceback(None)
    return OpenCLError("clbind", c.OUT_OF_HOST_MEMORY, repr(failure))


class _Marker(Kind):
    sweeps = True


class _Barrier(_Marker):
    fences = True


MARKER = _Marker(lib.clEnqueueMarkerWithWaitList, c.COMMAND_MARKER)
BARRIER = _Barrier(lib.clEnqueueBarrierWithWaitList, c.COMMAND_BARRIER)


class HostPart:
    """A command's share on the host: memory to keep until it ends, and work before and after it."""

    # If so, the command starts only once all that it follows has ended, and from a thread that may block.
    takes_its_turn = False
    replaces_command = False  # If so, `start` does all the work in that turn, and the driver gets no command.
    pages = 0.0  # how many of the driver's own it needs until it ends; see crowding.py
    is_awaited = False  # If so, its caller waits for it, and keeps its event if that wait is cut short.
    event: Any = None  # the command's, from just before the driver may have that
    brings: object = None  # the caller's object that a read fills

    def __init__(self, memory: object = None) -> None:
        self.memory: Any = memory

    def start(self, finish: Callable[[OpenCLError | None], None]) -> None:
        """Set the work going. The scheduler calls this, and must be the one to call `finish`."""
        raise NotImplementedError

    def before(self) -> None:
        """Work to do when its turn has come. An `OpenCLError` fails the command."""

    def undo(self, queue: int) -> int:
        """Enqueue what undoes a command that the driver got early. Returns that event's handle, or 0."""
        return 0

    def after(self, status: int) -> None:
        """Work to do before anyone learns of its end. Several threads, or a Ctrl-C, may repeat it."""
        self.memory = self.brings = self.event = None


class Command(NamedTuple):
    """A command that has not reached the driver. `operands` keep alive all that `arguments` name."""

    kind: Kind
    arguments: tuple[Any, ...]
    operands: Sequence[Any]
    host: HostPart | None
