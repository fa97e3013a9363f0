"""Launches a kernel, with one call into C.

Each list of parameter kinds gets a `launch` method that is written for it, and that checks values by packing
them. Whatever that cannot take as it stands goes to `Launcher.adapt`, which converts it or names the mistake.
"""

from __future__ import annotations

import struct
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, TypeAlias

from ..._native import constants as c
from ..._native.errors import OpenCLError, error
from ..._native.extension import lib
from ..._native.states import foreign, unwrap
from ..._schedule.commands import HostPart, Kind, Use
from ..._schedule.context import ContextState
from ..._schedule.events import EventState
from ..._schedule.queues import QueueState
from ..image import ImageState
from ..memory import HANDLE_SIZE, DeviceMemory, MemoryState, pack_handle
from ..svm import SVMState
from .geometry import GEOMETRY, ROUTINE, TASK, Group, Limits, checked_group, geometry, work_size
from .parameters import UNSET, DeviceArray, LocalPointer, Parameter, SharedPointer, Structure, Undeclared
from .types import DeviceType

Positions: TypeAlias = tuple[int, ...]

_LAUNCH = """
def launch(self, queue, global_size, local_size, offset, values, wait, event):
    try:
        state, context = queue._state, self.context
        [{names}] = values
        {checks}
        key, last_global, last_local, room, header = self.recent
        if (state.key is not key or offset is not None
                or (global_size is not last_global and global_size != last_global)
                or (local_size is not last_local and local_size != last_local)):
            room, header = self.header(state, global_size, local_size, offset)
        block = self.pack(header, {fields})
    except MISFITS:
        block = None
    if block is None{too_large}:
        return self.adapt(queue, (global_size, local_size, offset), values, wait, event)
    if wait or self.is_special:
        return self.submit(state, block, ({objects}), wait, event)
    return state.enqueue(self, (block,), ({objects}), (), event, self.name)
"""
_MISFITS = AttributeError, TypeError, ValueError, OverflowError, struct.error, OpenCLError
_SIZES = "the global size", "the local size", "the offset"
_MOST_HEADERS = 256


def define(source: str, name: str) -> Callable[..., Any]:
    """A function of generated source. No text from a user or a driver goes into that."""
    names: dict[str, Any] = {"MISFITS": _MISFITS, "pack_handle": pack_handle}
    exec(compile(source, "<clbind launcher>", "exec"), names)
    return names[name]  # type: ignore[no-any-return]


@cache
def _launcher_class(*kinds: type[Parameter]) -> type[Launcher]:
    words = [{"value": f"a{index}", "parameter": f"self.parameters[{index}]"} for index in range(len(kinds))]
    given = list(zip(kinds, words, strict=True))
    local = " + ".join(each["value"] for kind, each in given if kind is LocalPointer)
    source = _LAUNCH.format(
        names=", ".join(each["value"] for each in words),
        checks=("\n" + " " * 8).join(kind.check.format(**each) for kind, each in given),
        fields=", ".join(kind.field.format(**each) for kind, each in given),
        objects="".join(f"{each['value']}, " for kind, each in given if kind.is_object),
        too_large=f" or {local} > room" if local else "",
    )
    return type("Launcher", (Launcher,), {"launch": define(source, "launch")})


def launcher_for(
    kernel: int, context: ContextState, name: str, parameters: list[Parameter], limits: dict[int, Limits],
    shared: Positions,
) -> Launcher:  # fmt: skip
    """`limits` has each device that the kernel is built for."""
    kinds: Any = [SharedPointer if index in shared else type(each) for index, each in enumerate(parameters)]
    launcher = _launcher_class(*kinds)(kernel, context, name, parameters, limits)
    launcher.shared = shared
    return launcher


class Launcher(Kind):
    """The kind of command that launches one kernel. Its operands are the states of the object arguments.

    Threads share it with no lock: its caches change by one whole entry at a time.
    """

    # It takes the caller's queue, the three work sizes, the values, a wait list and `event`.
    launch: Callable[..., EventState | None]
    reached: Sequence[Use] = ()  # the shared memory that the kernel finds through stored pointers
    shared: Positions = ()  # the parameters for which it expects shared memory
    owner: Callable[
        [], Any
    ]  # a weak reference to the kernel's state, which has launchers for other positions

    def __init__(
        self, kernel: int, context: ContextState, name: str, parameters: list[Parameter],
        limits: dict[int, Limits],
    ) -> None:  # fmt: skip
        super().__init__(lib.clbind_launch, c.COMMAND_NDRANGE_KERNEL, ROUTINE)
        self.kernel, self.context, self.name = kernel, context, name
        self.parameters, self.limits = parameters, limits
        self._keeps_objects = context.quirks.drops_arguments and any(each.fragile for each in parameters)
        objects = enumerate(each for each in parameters if each.is_object)
        directed = [(index, each) for index, each in objects if each.access]
        # The pairs of operands that must not be one image or pipe.
        self._rivals = [(a, b) for a, b in combinations(directed, 2) if a[1].access != b[1].access]
        self._untried: object = None  # stands for work sizes that the driver has yet to compile for
        self.is_special = self._keeps_objects or bool(self._rivals)
        self.recent: tuple[Any, ...] = (None,) * 5  # the last queue and sizes, and their room and header
        self._undeclared = any(isinstance(each, Undeclared) for each in parameters)
        self._headers: dict[object, tuple[int, bytes]] = {}
        self._settings: dict[object, tuple[int, Group]] = {}
        self._variants: dict[tuple[int, ...], Launcher] = {}
        self._sizes = struct.pack(f"{len(parameters) + 1}N", len(parameters), *(p.mark for p in parameters))
        fields = "".join(f"{each.code}{-struct.calcsize(each.code) % 8}x" for each in parameters)
        self.pack = struct.Struct(f"={HANDLE_SIZE + GEOMETRY.size + len(self._sizes)}s{fields}").pack

    def header(self, queue: QueueState, global_size: Any, local_size: Any, offset: Any) -> tuple[int, bytes]:
        """The local memory left for arguments, and the part of a launch that no argument changes."""
        # A NumPy array raises when it is hashed, and `adapt` makes it plain.
        key = (
            queue.key,
            tuple(global_size) if type(global_size) is list else global_size,
            tuple(local_size) if type(local_size) is list else local_size,
            tuple(offset) if type(offset) is list else offset,
        )
        if (found := self._headers.get(key)) is None:
            if len(self._headers) >= _MOST_HEADERS:
                self._headers.clear()
                self._settings.clear()
            setting = self._settings.get((key[0], key[2]))
            room, group = setting or self._new_setting(queue, key[2])
            if queue.quirks.compiles_at_launch and not (setting and group):
                self._untried, self.is_special = object(), True
            sizes = geometry(queue.device, self.limits[queue.device.handle], key[1], group, offset)
            found = self._headers[key] = room, pack_handle(self.kernel) + sizes + self._sizes
        if offset is None:
            self.recent = (
                queue.key,
                global_size if global_size is key[1] else [*global_size],  # The caller may change a list.
                local_size if local_size is key[2] else [*local_size],
                found[0],
                found[1],
            )
        return found

    def _new_setting(self, queue: QueueState, local_size: Any) -> tuple[int, Group]:
        """What a header owes to the queue and the local size, which change less than the global size."""
        if self._undeclared:
            raise TypeError("the values decide the layout")
        device = queue.device
        if queue.context is not self.context:
            raise foreign(queue, f"the queue for {self.name}", ROUTINE)
        if (limits := self.limits.get(device.handle)) is None:
            raise error(ROUTINE, c.INVALID_PROGRAM_EXECUTABLE, f"{self.name} was not built for {device!r}")
        if (room := device.local_mem_size - limits.local_memory) < 0:
            raise self._too_much_local_memory(queue, 0)
        setting = self._settings[queue.key, local_size] = room, checked_group(device, limits, local_size)
        return setting

    def note_success(self, sizes: object) -> None:
        """A launch has run, so later ones need not be watched."""
        if sizes is self._untried:
            self._untried, self.is_special = None, self._keeps_objects or bool(self._rivals)

    def _too_much_local_memory(self, queue: QueueState, dynamic: int) -> OpenCLError:
        static, limit = self.limits[queue.device.handle].local_memory, queue.device.local_mem_size
        cause = f"{self.name} needs {dynamic} bytes of local memory for arguments and {static} for itself"
        return error(ROUTINE, c.OUT_OF_RESOURCES, f"{cause}, but the device has {limit}")

    def adapt(
        self, queue: object, sizes: tuple[Any, ...], values: Sequence[Any], wait: Any, event: bool
    ) -> EventState | None:
        """Launch with values that need converting, or raise the error that names the wrong one."""
        parameters = self.parameters
        if (count := len(values)) != len(parameters):
            missing = f"; {parameters[count].label} is missing" if count < len(parameters) else ""
            cause = f"{self.name} takes {len(parameters)} arguments after the sizes, but got {count}{missing}"
            raise TypeError(cause)
        state = unwrap(queue, QueueState, "the queue", ROUTINE)
        for value in values:
            if isinstance(value, DeviceArray):
                return value._launch(self, queue, sizes, values, wait, event)  # type: ignore[no-any-return]

        fields, objects, dynamic = [], [], 0
        for parameter, value in zip(parameters, values, strict=True):
            if value is UNSET:
                raise error(ROUTINE, c.INVALID_KERNEL_ARGS, f"{parameter.label} has not been set")
        for parameter, value in zip(parameters, values, strict=True):
            if parameter.is_object:
                objects.append(each := parameter.state_of(value))
                fields.append(parameter.argument_of(each))
            else:
                fields.append(plain := parameter.convert(value))
                dynamic += plain if isinstance(parameter, LocalPointer) else 0
        shared: Positions = ()
        if SVMState in map(type, objects):
            places = (index for index, each in enumerate(parameters) if each.is_object)
            shared = tuple(
                place for place, each in zip(places, objects, strict=True) if type(each) is SVMState
            )
        launcher = self if shared == self.shared else self._sibling(shared)
        launcher = launcher._variant(fields) if self._undeclared else launcher
        room, header = launcher.header(state, *map(_plain, sizes, _SIZES))
        if dynamic > room:
            raise self._too_much_local_memory(state, dynamic)
        return launcher.submit(state, launcher.pack(header, *fields), objects, wait, event)

    def _sibling(self, shared: Positions) -> Launcher:
        if (kernel := self.owner()) is None:
            raise error(ROUTINE, c.INVALID_KERNEL, f"{self.name} was released")
        return kernel.expect_shared(shared)  # type: ignore[no-any-return]

    def _variant(self, values: list[Any]) -> Launcher:
        """This launcher with the sizes of the values for the parameters whose type is unknown."""
        given = list(zip(self.parameters, values, strict=True))
        key = tuple(len(value) for each, value in given if isinstance(each, Undeclared))
        if key not in self._variants:
            sized = [
                Structure(p.label, p.context, DeviceType(len(v), 1)) if isinstance(p, Undeclared) else p
                for p, v in given
            ]
            variant = Launcher(self.kernel, self.context, self.name, sized, self.limits)
            variant.reached, self._variants[key] = self.reached, variant
        return self._variants[key]

    def submit(
        self, queue: QueueState, block: bytes, objects: Sequence[Any], wait: Any, event: bool
    ) -> EventState | None:
        """Enqueue a packed launch that may have a wait list or images, or meet a quirk."""
        for (first, one), (second, other) in self._rivals:
            if objects[first].handle == objects[second].handle:
                cause = (
                    f"{one.label} and {other.label} differ in access, so they cannot be the same {one.noun}"
                )
                raise error(ROUTINE, c.INVALID_KERNEL_ARGS, cause)
        if self._keeps_objects and self.context.quirks.broken_buffer_images:
            memory = [each for each in objects if isinstance(each, MemoryState)]
            if len(memory) == 1 and isinstance(memory[0], ImageState) and memory[0].parent:
                cause = f"this driver crashes if an Image1DBuffer is {self.name}'s only memory argument"
                raise error(ROUTINE, c.INVALID_OPERATION, f"{cause}; pass a buffer too, or use PoCL 7")
        waits = queue.wait_list(as_events(wait), ROUTINE) if wait else ()
        kept = HostPart(objects) if self._keeps_objects else None
        if untried := self._untried:
            kept = _Watched(self, untried, objects)
        return queue.enqueue(self, (block,), objects, waits, event, self.name, kept)

    def uses(self, operands: Sequence[Any]) -> Sequence[Use]:
        given = zip([each for each in self.parameters if each.is_object], operands, strict=True)
        passed: list[Use] = [
            (state, None, parameter.writes and not state.flags & c.MEM_READ_ONLY)
            for parameter, state in given
            if isinstance(state, DeviceMemory)
        ]
        return [*passed, *self.reached]

    def refusal(
        self, context: ContextState, code: int, arguments: Sequence[Any], operands: Sequence[Any]
    ) -> OpenCLError:
        position, reason = divmod(-code, 1 << 32)
        if position:
            return error("clSetKernelArg", -reason, f"{self.parameters[position - 1].label} was refused")
        if code in (c.MEM_OBJECT_ALLOCATION_FAILURE, c.OUT_OF_HOST_MEMORY):
            return super().refusal(context, code, arguments, operands)
        dimensions, *numbers = GEOMETRY.unpack_from(arguments[0], HANDLE_SIZE)
        items, group = numbers[3 : 3 + dimensions], numbers[6 : 6 + dimensions]
        cause = f"launching {self.name} with the global size {items}"
        cause += f" and the local size {group if any(group) else None}"
        if code in (c.INVALID_WORK_GROUP_SIZE, c.OUT_OF_RESOURCES):
            cause += (
                ", which must divide it and suit the kernel's work_group_size and compile_work_group_size"
            )
        return error(ROUTINE if dimensions else "clEnqueueTask", code, cause)


class _Watched(HostPart):
    """Having a part on the host, a launch is watched to its end, so its queue learns if it fails."""

    def __init__(self, launcher: Launcher, sizes: object, objects: object) -> None:
        self.memory, self._sizes, self._launcher = objects, sizes, weakref.ref(launcher)

    def after(self, status: int) -> None:
        if not status and (launcher := self._launcher()):
            launcher.note_success(self._sizes)
        super().after(status)


def as_events(wait: Any) -> Sequence[Any]:
    """A `wait` keyword, which may be one event or none, as a sequence."""
    if type(wait) is list or type(wait) is tuple:
        return wait
    return () if wait is None else tuple(wait) if hasattr(wait, "__iter__") else (wait,)


def _plain(size: Any, what: str) -> Any:
    return size if size is TASK or (size is None and what != _SIZES[0]) else work_size(size, what)
