"""Building, compiling and linking.

Drivers get no callback: some skip it, and Intel's runtime then reports a failed build as a success.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import takewhile
from typing import Any, TypeAlias

from .._native import constants as c
from .._native.devices import DeviceState
from .._native.errors import BuildError, OpenCLError, error
from .._native.extension import NULL, decoded, ffi, lib
from .._native.info import query
from .._native.options import Options, checked_options
from .._native.shelter import sheltered
from .._schedule.context import ContextState
from .program import ProgramState, Recipe
from .sources import NO_PARAMETERS, driver_options

_BAD_OPTIONS = c.INVALID_BUILD_OPTIONS, c.INVALID_COMPILER_OPTIONS, c.INVALID_LINKER_OPTIONS
_FAILURES = c.BUILD_PROGRAM_FAILURE, c.COMPILE_PROGRAM_FAILURE, c.LINK_PROGRAM_FAILURE, c.INVALID_BINARY
_claiming = threading.RLock()  # guards the step from finding a program idle to marking it as being built

Settle: TypeAlias = Callable[[ProgramState, DeviceState], None]


class Step:
    """A build, compilation or link that is checked and has not run. Any thread may run it, once."""

    routine: str
    options: str
    _devices: Sequence[DeviceState]
    _runner: int | None = None  # the thread that has begun it

    def _work(self) -> tuple[int, ProgramState | None]:
        raise NotImplementedError

    def claim(self) -> None:
        """Keep others from the program. Whoever calls this must see to it that `close` is called."""

    def close(self) -> None:
        """Let others have the program, unless another thread runs the step. It cannot begin after this."""

    def _whole(self, settle: Settle | None) -> tuple[int, ProgramState | None]:
        with closing(self):
            self._runner = threading.get_ident()
            self.claim()
            code, program = self._work()
            if settle and program and not code:
                settle(program, self._devices[0])
            return code, program

    def run(
        self, settle: Settle | None = None, notify: Callable[[ProgramState], object] | None = None
    ) -> ProgramState:
        """The program, once settled. `notify` hears of it even if the step fails, which raises."""
        code, program = sheltered(self._whole, settle)
        if notify and program:
            notify(program)
        if code or not program:
            raise self._explain(code, program)
        return program

    def _explain(self, code: int, program: ProgramState | None) -> OpenCLError:
        if code == c.INVALID_OPERATION:
            cause = "a program to build must have no kernels left, and one to link must have been compiled"
            return error(self.routine, code, cause)
        if code not in _FAILURES + _BAD_OPTIONS:
            return error(self.routine, code)
        logs = [
            f"on {device.name}:\n{program.build_log(device).strip()}"
            for device in (program.context.devices.values() if program else ())
            if program
            and device.handle in program.options
            and program.build_status(device) != c.BUILD_SUCCESS
        ]
        log = "\n".join(logs) or "the driver gave no log"
        options = f"with the options {self.options!r}, " if self.options else ""
        failure = error(self.routine, code, options + log, BuildError)
        failure.log = log  # type: ignore[attr-defined]
        return failure


class _InPlace(Step):
    """A build or compilation, which needs the program to itself."""

    _is_closed = False

    def __init__(
        self, program: ProgramState, function: Any, devices: Sequence[DeviceState] | None, options: str,
        headers: Mapping[str, ProgramState] | None = None, extra: tuple[Any, ...] = (),
    ) -> None:  # fmt: skip
        self.routine, self.options = function.__name__, options
        self._program, self._function, self._extra = program, function, extra
        self._headers, self._devices = headers, program.own_devices() if devices is None else devices

    def claim(self) -> None:
        with _claiming:
            if self._is_closed:
                raise error(self.routine, c.INVALID_OPERATION, "the call that started it was interrupted")
            if self not in (program := self._program).builds:
                program.check_idle(self.routine, c.INVALID_OPERATION)
                if program.kernels:  # Oclgrind would free their code.
                    cause = "a program to build must have no kernels left"
                    raise error(self.routine, c.INVALID_OPERATION, cause)
                program.builds.add(self)

    def close(self) -> None:
        with _claiming:
            self._is_closed = True
            if self._runner in (None, threading.get_ident()):
                self._program.builds.discard(self)

    def _attempt(self, argument_info: bool) -> int:
        program, handles = self._program, [device.handle for device in self._devices]
        with driver_options(self.options, program.folder, argument_info) as words:
            return int(self._function(program.handle, len(handles), handles, words, *self._extra, NULL, 0))

    def _work(self) -> tuple[int, ProgramState]:
        program = self._program
        recipe = Recipe(program, self.options, self._headers) if program.source else None
        fragile = program.context.quirks.info_needs_parameters
        code = self._attempt(not (fragile and re.search(NO_PARAMETERS, program.source)))
        if fragile and code in _FAILURES and "ptxas" in program.build_log(self._devices[0]):
            code = self._attempt(False)  # An include or a macro may hide such a kernel.
        if code != c.INVALID_OPERATION:
            program.options.update({device.handle: self.options for device in self._devices})
            succeeded = program.succeeded_on(self._devices) if code else list(self._devices)
            program.ready = [each for each in program.ready or () if each not in self._devices] + succeeded
            program.recipe, program.settled_for = recipe if succeeded else program.recipe, None
        return code, program


def building(program: ProgramState, devices: Sequence[DeviceState] | None, options: Options) -> Step:
    checked = checked_options(options, "clBuildProgram", c.INVALID_BUILD_OPTIONS)
    return _InPlace(program, lib.clBuildProgram, devices, checked)


def compiling(
    program: ProgramState, devices: Sequence[DeviceState] | None, options: Options,
    headers: Mapping[str, ProgramState],
) -> Step:  # fmt: skip
    routine = "clCompileProgram"
    checked = checked_options(options, routine, c.INVALID_COMPILER_OPTIONS)
    for name, header in headers.items():
        if not header.source and not query(header.query, header.handle, name=c.PROGRAM_SOURCE).rstrip(b"\0"):
            raise error(routine, c.INVALID_OPERATION, f"the header {name!r} has no source")
    handles = [header.handle for header in headers.values()]
    names = [ffi.new("char[]", os.fsencode(name)) for name in headers]
    extra = len(handles), handles or NULL, names or NULL
    return _InPlace(program, lib.clCompileProgram, devices, checked, dict(headers), extra)


def _linkable(program: ProgramState, device: DeviceState) -> bool:
    if (program.source or program.inputs) and device not in program.built_devices():
        return False  # Oclgrind has no binary type for it yet, and answers with garbage.
    return program.binary_type(device) in (
        c.PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
        c.PROGRAM_BINARY_TYPE_LIBRARY,
    )


class Linking(Step):
    routine = "clLinkProgram"

    def __init__(
        self, context: ContextState, devices: Sequence[DeviceState] | None, options: Options,
        inputs: Sequence[ProgramState],
    ) -> None:  # fmt: skip
        self.options = checked_options(options, self.routine, c.INVALID_LINKER_OPTIONS)
        self._context, self._inputs = context, list(inputs)
        self._devices = list(context.devices.values()) if devices is None else devices
        if not inputs:
            raise error(self.routine, c.INVALID_VALUE, "the list of programs is empty")

    def _align_devices(self) -> None:
        """Link for the devices that all inputs start with, which may be more than were asked for."""
        lists = [part.ready or part.own_devices() for part in self._inputs]
        columns = takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
        shared = [column[0] for column in columns]
        if not set(self._devices) <= set(shared):
            cause = "this driver needs every input to be compiled for the same list of devices"
            raise error(self.routine, c.INVALID_OPERATION, cause)
        self._devices = shared[: max(map(shared.index, self._devices)) + 1]

    def _work(self) -> tuple[int, ProgramState | None]:
        for part in self._inputs:
            part.check_idle(self.routine, c.INVALID_OPERATION)
        # A device for which no input is compiled is left out.
        ready = {device: {_linkable(part, device) for part in self._inputs} for device in self._devices}
        self._devices = [device for device in ready if True in ready[device]]
        if not self._devices or {True, False} in ready.values():
            return c.INVALID_OPERATION, None
        if self._context.quirks.links_by_position:
            self._align_devices()
        handles, given = [each.handle for each in self._devices], [each.handle for each in self._inputs]
        with driver_options(self.options, None, False) as words:
            arguments = self._context.handle, len(handles), handles, words or NULL, len(given), given, NULL, 0
            raw = decoded(lib.clLinkProgram(*arguments, status := ffi.new("cl_int *")))
        if raw <= 0:
            return raw or status[0], None
        linked = ProgramState.new(raw, self._context)  # A failed link may make one too, for its log.
        linked.inputs = [each for part in self._inputs for each in part.inputs or [(part, part.recipe)]]
        linked.options = dict.fromkeys(handles, self.options)
        linked.ready = linked.succeeded_on(self._devices) if status[0] else list(self._devices)
        return status[0], linked
