"""Building, compiling and linking, in the calling thread or in the background.

Drivers get no callback: some skip it, and Intel's runtime then reports a failed build as a success.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

from ..events import shutdown, waits, workers
from ..events.callbacks import Callback, interrupter
from ..events.state import lock
from ..runtime import constants as c
from ..runtime.errors import BuildError, OpenCLError, error, last_error
from ..runtime.handles import live
from ..runtime.native import NULL, ffi, lib
from . import program as programs
from .device import Device, Devices
from .scope import Scope, foreign
from .sources import NO_PARAMETERS, checked_options, driver_options

if TYPE_CHECKING:
    from .program import Headers, Program, ProgramNotify

_BAD_OPTIONS = c.INVALID_BUILD_OPTIONS, c.INVALID_COMPILER_OPTIONS, c.INVALID_LINKER_OPTIONS
_FAILURES = c.BUILD_PROGRAM_FAILURE, c.COMPILE_PROGRAM_FAILURE, c.LINK_PROGRAM_FAILURE, c.INVALID_BINARY


class Build:
    """A build, compilation or link in the background. Await it, or call `result`, for the program."""

    def __init__(
        self,
        routine: str,
        work: Callable[[], tuple[int, Program | None]],
        options: str,
        notify: ProgramNotify,
    ) -> None:
        self._routine, self._work, self._options = routine, work, options
        self._callback = None if notify is None else Callback(notify)
        self._outcome: Program | Exception | None = None
        self._wakers: list[Callable[[None], object]] = []

    def _run(self) -> Program:
        code, program = self._work()
        if self._callback and program:
            self._callback.post(program)
        if code or not program:
            raise self._explain(code, program)
        return program

    def _explain(self, code: int, program: Program | None) -> OpenCLError:
        if code == c.INVALID_OPERATION:
            cause = "a program to build must have no kernels left, and one to link must have been compiled"
            return error(self._routine, code, cause)
        if code not in _FAILURES + _BAD_OPTIONS:
            return error(self._routine, code)
        logs = [
            f"on {device.name}:\n{program.build_log(device).strip()}"
            for device in (program._scope.devices.values() if program else ())
            if program and device._handle in program._state.options
            and program.build_status(device) != c.BUILD_SUCCESS
        ]  # fmt: skip
        log = "\n".join(logs) or "the driver gave no log"
        options = f"with the options {self._options!r}, " if self._options else ""
        failure = error(self._routine, code, options + log, BuildError)
        failure.log = log  # type: ignore[attr-defined]
        return failure

    def _start(self) -> Build:
        workers.builder.start()
        workers.builder.put(self._run_in_background)
        return self

    def _run_in_background(self) -> None:
        outcome: Program | Exception
        try:
            outcome = RuntimeError("the interpreter is exiting") if shutdown.exiting.is_set() else self._run()
        except Exception as failure:
            outcome = failure.with_traceback(None)
        with lock:
            self._outcome = outcome
            del self._work, self._callback
            while self._wakers:
                self._wakers.pop()(None)

    def _when_done(self, wake: Callable[[None], object]) -> None:
        with lock:
            if self.done():
                wake(None)
            else:
                self._wakers.append(wake)

    def done(self) -> bool:
        """Whether it has ended, well or badly."""
        return self._outcome is not None

    def result(self, timeout: float | None = None) -> Program:
        """Block until it ends, and return the program or raise its `BuildError`."""
        sleeper = waits.Sleeper()
        self._when_done(sleeper.wake)
        sleeper.sleep(waits.deadline_after(timeout))
        if self._outcome is None:
            raise TimeoutError("the OpenCL build did not end in time")
        if isinstance(self._outcome, OpenCLError):
            last_error.code = self._outcome.code
        if isinstance(self._outcome, Exception):
            raise copy(self._outcome)  # The kept one would make a cycle through its traceback.
        return self._outcome

    def __await__(self) -> Generator[Any, None, Program]:
        yield from waits.woken(lambda loop, wake: self._when_done(wake)).__await__()
        return self.result()

    def __repr__(self) -> str:
        return f"<clbind.Build by {self._routine}, {'ended' if self.done() else 'under way'}>"


def _in_place(
    program: Program, function: Any, devices: Devices | None, options: str, extra: tuple[Any, ...],
    notify: ProgramNotify,
) -> Build:  # fmt: skip
    """A build or compilation, which has the program to itself from now on."""
    routine, state = function.__name__, program._state
    own = programs.Program._of(state)
    if devices is None:  # PoCL names the parent in place of its sub-devices.
        devices = [each for each in program.devices if each.id in state.scope.devices]
        devices = devices or state.scope.devices.values()
    handles = programs.own_devices(state.scope, devices, routine)

    def attempt(argument_info: bool) -> int:
        with driver_options(options, state.folder, argument_info) as words:
            return int(
                interrupter.shielded(function, state.handle, len(handles), handles, words, *extra, NULL, 0)
            )

    def work() -> tuple[int, Program]:
        try:
            fragile = state.scope.quirks.info_needs_parameters
            code = attempt(not (fragile and re.search(NO_PARAMETERS, state.source)))
            if fragile and code in _FAILURES and "ptxas" in own.build_log(state.scope.devices[handles[0]]):
                code = attempt(False)  # An include or a macro may hide such a kernel.
            if code != c.INVALID_OPERATION:
                state.options.update(dict.fromkeys(handles, options))
                state.declarations, state.types = {}, {}
            return code, own
        finally:
            state.building = False

    build = Build(routine, work, options, notify)
    with lock:
        program._check_idle(routine, c.INVALID_OPERATION)
        if state.kernels:  # Oclgrind would free their code.
            raise error(routine, c.INVALID_OPERATION, "a program to build must have no kernels left")
        state.building = True
    return build


def building(program: Program, devices: Devices | None, options: str | None, notify: ProgramNotify) -> Build:
    """A build that has not started."""
    checked = checked_options(options, "clBuildProgram", c.INVALID_BUILD_OPTIONS)
    build = _in_place(program, lib.clBuildProgram, devices, checked, (), notify)
    program._state.headers = None
    return build


def _member(scope: Scope, program: object, what: str, routine: str) -> Program:
    given = live(program, programs.Program, what, routine)
    if given._scope is not scope:
        raise foreign(given, what, routine)
    return programs.Program._of(given._state)


def compiling(
    program: Program, devices: Devices | None, options: str | None, headers: Headers, notify: ProgramNotify
) -> Build:
    """A compilation that has not started."""
    routine, scope, included = "clCompileProgram", program._scope, {}
    checked = checked_options(options, routine, c.INVALID_COMPILER_OPTIONS)
    for name, header in (headers or {}).items():
        given = header if isinstance(header, programs.Program) else programs.from_source(scope, header)
        included[name] = _member(scope, given, f"the header {name!r}", routine)
        if not given._state.source and not given.source:
            raise error(routine, c.INVALID_OPERATION, f"the header {name!r} has no source")
    handles = [header._handle for header in included.values()]
    names = [ffi.new("char[]", os.fsencode(name)) for name in included]
    extra = len(handles), handles or NULL, names or NULL
    build = _in_place(program, lib.clCompileProgram, devices, checked, extra, notify)
    program._state.headers = included
    return build


def _linkable(program: Program, device: Device) -> bool:
    if program._state.source and program.build_status(device) != c.BUILD_SUCCESS:
        return False  # Oclgrind has no binary type for it yet, and answers with garbage.
    return program.binary_type(device) in (
        c.PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
        c.PROGRAM_BINARY_TYPE_LIBRARY,
    )


def linking(
    scope: Scope,
    devices: Devices | None,
    options: str | None,
    parts: Iterable[Program],
    notify: ProgramNotify,
) -> Build:
    """A link that has not started."""
    routine = "clLinkProgram"
    checked = checked_options(options, routine, c.INVALID_LINKER_OPTIONS)
    handles = programs.own_devices(scope, scope.devices.values() if devices is None else devices, routine)
    inputs = [_member(scope, part, "each program to link", routine) for part in parts]
    if not inputs:
        raise error(routine, c.INVALID_VALUE, "the list of programs is empty")

    def work() -> tuple[int, Program | None]:
        for part in inputs:
            part._check_idle(routine, c.INVALID_OPERATION)
            if not all(_linkable(part, scope.devices[handle]) for handle in handles):
                return c.INVALID_OPERATION, None
        status, given = ffi.new("cl_int *"), [part._handle for part in inputs]
        arguments = (
            scope.handle,
            len(handles),
            handles,
            os.fsencode(checked) or NULL,
            len(given),
            given,
            NULL,
            0,
        )
        raw = interrupter.shielded(lib.clLinkProgram, *arguments, status)
        if raw <= 0:
            return raw or status[0], None
        linked = programs.Program._new(raw, scope)  # A failed link may make one too, for its log.
        linked._state.inputs, linked._state.options = inputs, dict.fromkeys(handles, checked)
        return status[0], linked

    return Build(routine, work, checked, notify)
