"""Makes each kernel's launcher: a function written for its parameters, with one call into C.

The launcher checks values by packing them. Whatever it cannot take as it stands goes to `Binding.adapt`,
which raises a clear error, or converts the values and calls the launcher again.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from ..events import leases
from ..objects import queue as queue_module
from ..objects.commands import QueueState, recorders, refusal, submit
from ..objects.event import Event, as_events, issued
from ..objects.memory import HANDLE_SIZE, Memory
from ..objects.scope import Scope, foreign
from ..runtime import constants as c
from ..runtime.errors import OpenCLError, error
from ..runtime.handles import live
from ..runtime.native import lib
from .parameters import UNSET, DeviceArray, LocalPointer, Parameter, Structure, Undeclared
from .plans import GEOMETRY, ROUTINE, TASK, Group, checked_group, geometry, work_size

if TYPE_CHECKING:
    from ..objects.queue import Queue

_BODY = """
        try:
            lane = queue._lane
            key, last_global, last_local, room, plan = binding.recent
            if (lane.key is not key or offset is not None
                    or (global_size is not last_global and global_size != last_global)
                    or (local_size is not last_local and local_size != last_local)):
                room, plan = binding.plan(lane, global_size, local_size, offset)
            {checks}
            block = pack(event, plan, {fields})
        except Exception:
            block = None
        if block is None{too_many}{too_large}:
            return binding.adapt(queue, global_size, local_size, {given}, offset, wait, event)
        if wait or careful or recorders or (ticket := lane.ticket) is None:
            return binding.submit(lane, block, [{names}], wait, event)
        result = launch(block)
        if result > 0:
            return issued(lane, result)
        if result:
            raise binding.refusal(lane, block, [{names}], result)
        lane.last = 0
"""
_LAUNCHERS = """
def make(binding, scope, careful, pack, {parameters}):
    def call(queue, global_size, local_size, {defaults}/, *extra, offset=None, wait=(), event=True):{call}
    def call_with(queue, global_size, local_size, values, offset, wait, event):
        [{names}] = values{call_with}
    return call, call_with
"""
_NEVER = (None,) * 5
_MOST_PLANS = 256


def define(source: str) -> Callable[..., Any]:
    """The function `make` of generated source. No text from a user or a driver goes into that."""
    names = {"UNSET": UNSET, "launch": lib.clbind_launch, "issued": issued, "recorders": recorders}
    exec(compile(source, "<clbind launcher>", "exec"), names)
    return names["make"]  # type: ignore[no-any-return]


@cache
def _factory(kinds: tuple[type[Parameter], ...]) -> Callable[..., Any]:
    values = [f"a{index}" for index in range(len(kinds))]
    words = [{"value": value, "parameter": f"p{index}"} for index, value in enumerate(values)]
    given = list(zip(kinds, words, strict=True))
    local = " + ".join(each["value"] for kind, each in given if kind is LocalPointer)
    parts = {
        "fields": ", ".join(kind.field.format(**each) for kind, each in given),
        "names": ", ".join(values),
        "too_large": f" or {local} > room" if local else "",
    }

    def body(converted: bool, **more: str) -> str:
        checks = [kind.check.format(**each) for kind, each in given if kind.perishes or not converted]
        return _BODY.format(**parts, **more, checks="\n".join(checks).replace("\n", "\n" + " " * 12))

    source = _LAUNCHERS.format(
        parameters=", ".join(each["parameter"] for each in words),
        defaults="".join(f"{value}=UNSET, " for value in values),
        names=parts["names"],
        call=body(False, too_many=" or extra", given=f"binding.counted([{parts['names']}], extra)"),
        call_with=body(True, too_many="", given=f"[{parts['names']}]"),
    )
    return define(source)


def _enqueue(queue: int, block: bytes, count: int, handles: object, want_event: bool) -> int:
    result: int = lib.clbind_launch_after(queue, block, count, handles, want_event)
    if result < 0:
        raise _Refused(result)
    return result


_enqueue.__name__ = ROUTINE


class _Refused(Exception):
    """Carries the driver's code out of `submit`, to where the arguments are known."""


class Binding:
    """A kernel and its parameters. It does not hold its launchers, so that no cycle delays a release."""

    def __init__(
        self,
        kernel: int,
        scope: Scope,
        name: str,
        parameters: list[Parameter],
        static_local_memory: dict[int, int],
    ) -> None:
        self.kernel, self.scope, self.name = kernel, scope, name
        self.parameters, self.static_local_memory = parameters, static_local_memory
        self.undeclared = any(isinstance(each, Undeclared) for each in parameters)
        self._held = [i for i, each in enumerate(parameters) if each.fragile and scope.quirks.drops_arguments]
        self.recent: tuple[Any, ...] = _NEVER  # the last queue and sizes, and what `plan` gave for them
        self._plans: dict[object, tuple[int, bytes]] = {}
        self._settings: dict[object, tuple[int, bytes, Group]] = {}
        self._variants: dict[tuple[int, ...], Binding] = {}
        self._sizes = struct.pack(
            f"{len(parameters) + 1}N", len(parameters), *(each.size for each in parameters)
        )
        plan_size = 2 * HANDLE_SIZE + GEOMETRY.size + len(self._sizes)
        fields = "".join(f"{each.code}{-each.size % 8}x" for each in parameters)
        self._pack = struct.Struct(f"=?{HANDLE_SIZE - 1}x{plan_size}s{fields}").pack

    def launchers(self) -> tuple[Callable[..., Event | None], Callable[..., Event | None]]:
        """The function for `kernel(...)`, and its twin that takes a list of converted values."""
        make = _factory(tuple(map(type, self.parameters)))
        careful = self._held or self.scope.claims  # The claims come and go in this very dict.
        call, call_with = make(self, self.scope, careful, self._pack, *self.parameters)
        call.__qualname__ = self.name
        return call, call_with

    def plan(self, lane: QueueState, global_size: Any, local_size: Any, offset: Any) -> tuple[int, bytes]:
        """The local memory left for arguments, and the part of a launch that no argument changes."""
        # A NumPy array raises when it is hashed, and `adapt` makes it plain.
        key = (
            lane.key,
            tuple(global_size) if type(global_size) is list else global_size,
            tuple(local_size) if type(local_size) is list else local_size,
            tuple(offset) if type(offset) is list else offset,
        )
        if (found := self._plans.get(key)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
                self._settings.clear()
            room, handles, group = self._settings.get((key[0], key[2])) or self._new_setting(lane, key[2])
            found = self._plans[key] = (
                room,
                handles + geometry(lane.device, key[1], group, offset) + self._sizes,
            )
        if offset is None:
            self.recent = (
                lane.key,
                global_size if global_size is key[1] else [*global_size],  # The caller may change a list.
                local_size if local_size is key[2] else [*local_size],
                found[0],
                found[1],
            )
        return found

    def _new_setting(self, lane: QueueState, local_size: Any) -> tuple[int, bytes, Group]:
        """What a plan owes to the queue and the local size, which change less often than the global size."""
        if self.undeclared:
            raise TypeError("the values decide the layout")
        device = lane.device
        if lane.scope is not self.scope:
            raise foreign(queue_module.Queue._of(lane), f"the queue for {self.name}", ROUTINE)
        if (static := self.static_local_memory.get(device._handle)) is None:
            raise error(ROUTINE, c.INVALID_PROGRAM_EXECUTABLE, f"{self.name} was not built for {device!r}")
        if (room := device.local_mem_size - static) < 0:
            raise self._too_much_local_memory(lane, 0)
        setting = room, struct.pack("NN", lane.handle, self.kernel), checked_group(device, local_size)
        self._settings[lane.key, local_size] = setting
        return setting

    def _too_much_local_memory(self, lane: QueueState, dynamic: int) -> OpenCLError:
        static, limit = self.static_local_memory[lane.device._handle], lane.device.local_mem_size
        cause = f"{self.name} needs {dynamic} bytes of local memory for arguments and {static} for itself"
        return error(ROUTINE, c.OUT_OF_RESOURCES, f"{cause}, but the device has {limit}")

    def counted(self, values: list[Any], extra: tuple[Any, ...]) -> list[Any]:
        """The values of a call, which must be one for each parameter."""
        if (count := sum(value is not UNSET for value in values) + len(extra)) != len(values):
            missing = f"; {self.parameters[count].label} is missing" if count < len(values) else ""
            raise TypeError(
                f"{self.name} takes {len(values)} arguments after the sizes, but got {count}{missing}"
            )
        return values

    def adapt(
        self,
        queue: Queue,
        global_size: Any,
        local_size: Any,
        values: list[Any],
        offset: Any,
        wait: Any,
        event: bool,
    ) -> Event | None:
        """Launch with values that need converting, or raise the error that names the wrong one."""
        lane = live(queue, queue_module.Queue, "the queue", ROUTINE)._lane
        for parameter, value in zip(self.parameters, values, strict=True):
            if value is UNSET:
                raise error(ROUTINE, c.INVALID_KERNEL_ARGS, f"{parameter.label} has not been set")
        values = [parameter.convert(value) for parameter, value in zip(self.parameters, values, strict=True)]
        arrays = [value for value in values if isinstance(value, DeviceArray)]
        sizes = [
            _plain(size, what) for size, what in zip((global_size, local_size, offset), _SIZES, strict=True)
        ]
        if (
            global_size is not TASK
            and 0 in work_size(global_size, _SIZES[0])
            and any(not each.size for each in arrays)
        ):
            return queue.marker(*as_events(wait), event=event)  # An empty array leaves nothing to do.

        binding = self._variant(values) if self.undeclared else self
        room, _ = binding.plan(lane, *sizes)
        given = zip(self.parameters, values, strict=True)
        if (dynamic := sum(size for each, size in given if isinstance(each, LocalPointer))) > room:
            raise self._too_much_local_memory(lane, dynamic)

        def launch(values: list[Any], wait: Any = (), event: bool = True) -> Event | None:
            return binding.launchers()[1](queue, sizes[0], sizes[1], values, sizes[2], wait, bool(event))

        if not arrays:
            return launch(values, wait, event)
        done = arrays[0]._launch(queue, self.parameters, values, as_events(wait), launch)
        return done if event else None

    def _variant(self, values: list[Any]) -> Binding:
        """This binding with the sizes of the values for the parameters whose type is unknown."""
        given = list(zip(self.parameters, values, strict=True))
        key = tuple(len(value) for each, value in given if isinstance(each, Undeclared))
        if key not in self._variants:
            sized = [
                Structure(p.label, p.scope, len(v)) if isinstance(p, Undeclared) else p for p, v in given
            ]
            self._variants[key] = Binding(self.kernel, self.scope, self.name, sized, self.static_local_memory)
        return self._variants[key]

    def submit(
        self, lane: QueueState, block: bytes, values: list[Any], wait: Any, event: bool
    ) -> Event | None:
        """Launch while there is more to do: for a wait list, a gate, a mapping, a trace or a quirk."""
        for value in values if self.scope.claims else ():
            if isinstance(value, Memory):
                value._check_unmapped(None, ROUTINE)
        held = (
            [(values[i]._handle, getattr(values[i], "_parent", 0)) for i in self._held] if self._held else ()
        )
        try:
            done = submit(lane, _enqueue, (block,), as_events(wait), True if held else event, self.name)
        except _Refused as refused:
            raise self.refusal(lane, block, values, refused.args[0]) from None
        if held and done:
            leases.hold(lane, done, done._handle, held)
        return done if event else None

    def refusal(self, lane: QueueState, block: bytes, values: list[Any], result: int) -> OpenCLError:
        """The exception for a launch that the driver refused."""
        position, code = divmod(-result, 1 << 32)
        if position:
            return error("clSetKernelArg", -code, f"{self.parameters[position - 1].label} was refused")
        if code in (-c.MEM_OBJECT_ALLOCATION_FAILURE, -c.OUT_OF_HOST_MEMORY):
            return refusal(
                lane, ROUTINE, result, [value._handle for value in values if isinstance(value, Memory)]
            )
        dimensions, *numbers = GEOMETRY.unpack_from(block, 3 * HANDLE_SIZE)
        items, group = numbers[3 : 3 + dimensions], numbers[6 : 6 + dimensions]
        cause = f"launching {self.name} with the global size {items}"
        cause += f" and the local size {group if any(group) else None}"
        if result in (c.INVALID_WORK_GROUP_SIZE, c.OUT_OF_RESOURCES):
            cause += (
                ", which must divide it and suit the kernel's work_group_size and compile_work_group_size"
            )
        return error(ROUTINE if dimensions else "clEnqueueTask", result, cause)


_SIZES = "the global size", "the local size", "the offset"


def _plain(size: Any, what: str) -> Any:
    return size if size is TASK or (size is None and what != _SIZES[0]) else work_size(size, what)
