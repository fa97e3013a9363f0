"""The state of programs, and how they are made."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from .._native import constants as c
from .._native import host
from .._native.devices import DeviceState
from .._native.errors import call, error, wrong_type
from .._native.extension import decoded, ffi, lib
from .._native.info import names, query, sint, size_t, text, uint
from .._native.states import Registry, State
from .._schedule.context import ContextState
from .includes import Includes
from .sources import is_truncated

if TYPE_CHECKING:
    from .spirv.module import Argument, Module

_programs: Registry[ProgramState] = Registry()
_LOST = b"#error the included files have changed"


class Recipe:
    """What it takes to build or compile a source again as it is now. Only a compilation has `headers`."""

    def __init__(
        self, program: ProgramState, options: str, headers: Mapping[str, ProgramState] | None
    ) -> None:
        self.source, self.folder, self.options, self.headers = (
            program.source,
            program.folder,
            options,
            headers,
        )
        self.includes = self._read()

    def _read(self) -> Includes:
        embedded = {name: header.source for name, header in (self.headers or {}).items()}
        return Includes(self.source, self.folder, self.options, embedded)

    def source_as_built(self) -> bytes:
        """The source, with the included files written into it if they have changed or gone since."""
        then, now = self.includes, self._read()
        if not then.suspects.items() <= now.suspects.items():
            return _LOST
        return self.source if now.files == then.files else then.inlined() or _LOST


def _needs_uniform_groups(options: str) -> bool:
    return "-cl-uniform-work-group-size" in options or not re.search(r"-cl-std=(?!CL1\.)", options, re.I)


class ProgramState(State):
    """A program, as its wrappers and kernels share it, with what it takes to build it again."""

    noun, invalid = "Program", c.INVALID_PROGRAM
    query, retain, release = lib.clGetProgramInfo, lib.clRetainProgram, lib.clReleaseProgram
    is_disowned = False  # whether the driver answers no query about it
    module: Module | None = None  # if it was made of SPIR-V

    def __init__(
        self, handle: int, context: ContextState, source: bytes = b"", folder: str | None = None
    ) -> None:
        self.handle, self.context, self.source, self.folder = handle, context, source, folder
        self.options: dict[int, str] = {}  # the caller's, by device
        self.ready: list[DeviceState] | None = None  # where clbind has built it; PoCL has one status for all
        self.recipe: Recipe | None = None  # of the last build or compilation of its source
        self.inputs: list[tuple[ProgramState, Recipe | None]] = []  # the compiled objects, if it was linked
        self.builds: WeakSet[object] = WeakSet()  # the one that is under way
        self.kernels: WeakSet[object] = WeakSet()
        self.settled: dict[str, Any] = {}  # each kernel's declarations and types, by its name
        self.settled_for: tuple[DeviceState, str] | None = None  # and that device's options in the driver
        self.declarations: dict[str, Any] = {}  # each kernel's parameters and limits, by its name
        _programs.add(handle, self)

    @staticmethod
    def new(raw: int, context: ContextState, source: bytes = b"", folder: str | None = None) -> ProgramState:
        return ProgramState(context.owner(ProgramState.release)(raw), context, source, folder)

    @staticmethod
    def adopt(handle: int) -> ProgramState:
        def make() -> ProgramState:
            context = ContextState.adopt(size_t.ask(ProgramState.query, handle, c.PROGRAM_CONTEXT))
            source = query(ProgramState.query, handle, name=c.PROGRAM_SOURCE).rstrip(b"\0")
            return ProgramState(handle, context, source)

        return _programs.adopt(handle, make)

    def describe(self) -> str:
        return "building" if self.builds else f"of {len(self.source)} bytes of source" if self.source else ""

    def check_idle(self, routine: str, code: int = c.INVALID_PROGRAM_EXECUTABLE) -> None:
        if self.builds:
            raise error(routine, code, "the program is still being built")

    def device_handles(self) -> list[int]:
        """The devices that the driver names for it."""
        return size_t.each(query(self.query, self.handle, name=c.PROGRAM_DEVICES))

    def own_devices(self) -> list[DeviceState]:
        """Its devices. PoCL names the parent in place of its sub-devices."""
        own = self.context.devices
        return [own[each] for each in self.device_handles() if each in own] or list(own.values())

    def built_devices(self) -> list[DeviceState]:
        """The devices for which its last build, compilation or link succeeded."""
        if self.is_disowned:
            return list(self.context.devices.values())
        return self.succeeded_on(self.own_devices()) if self.ready is None else self.ready

    def succeeded_on(self, devices: Iterable[DeviceState]) -> list[DeviceState]:
        """Those of the devices for which the driver reports success."""
        asked = ((each, sint(self._build_info(each, c.PROGRAM_BUILD_STATUS))) for each in devices)
        return [device for device, status in asked if status == c.BUILD_SUCCESS]

    @property
    def recipes(self) -> list[Recipe]:
        """Those of all the sources that it is made of."""
        return [self.recipe] if self.recipe else [recipe for _, recipe in self.inputs if recipe]

    def arguments_in_module(self, kernel: str) -> list[Argument] | None:
        """A kernel's parameters, if it comes from SPIR-V."""
        modules = filter(None, (each.module for each in (self, *(part for part, _ in self.inputs))))
        return next((module.kernels[kernel] for module in modules if kernel in module.kernels), None)

    def needs_uniform_groups(self, device: DeviceState) -> bool:
        """Whether it is known to be compiled so that the local size must divide the global size."""
        if self.source:
            return _needs_uniform_groups(self.build_options(device))
        return any(_needs_uniform_groups(recipe.options) for recipe in self.recipes)

    def build_info(self, device: DeviceState, name: int) -> bytes:
        if self.builds and name == c.PROGRAM_BUILD_STATUS:  # PoCL would block until the end
            return sint.encode(c.BUILD_IN_PROGRESS)
        return self._build_info(device, name)

    def _build_info(self, device: DeviceState, name: int) -> bytes:
        return query(lib.clGetProgramBuildInfo, self.handle, device.handle, name=name)

    def build_status(self, device: DeviceState) -> int:
        return sint(self.build_info(device, c.PROGRAM_BUILD_STATUS))

    def build_log(self, device: DeviceState) -> str:
        return text(self.build_info(device, c.PROGRAM_BUILD_LOG))

    def options_in_driver(self, device: DeviceState) -> str:
        return text(self.build_info(device, c.PROGRAM_BUILD_OPTIONS))

    def build_options(self, device: DeviceState) -> str:
        return (
            self.options[device.handle] if device.handle in self.options else self.options_in_driver(device)
        )

    def binary_type(self, device: DeviceState) -> int:
        return uint(self.build_info(device, c.PROGRAM_BINARY_TYPE))

    def kernel_names(self) -> list[str]:
        return names(query(self.query, self.handle, name=c.PROGRAM_KERNEL_NAMES))

    def check_linker(self, routine: str) -> None:
        """Raise if the driver would end the process when it makes machine code of the source."""
        if self.context.quirks.aborts_without_linker and self.recipes and not shutil.which("ld"):
            cause = "this driver needs the system's linker, but there is no `ld` on PATH; install binutils"
            raise error(routine, c.LINKER_NOT_AVAILABLE, cause)

    def create_kernel(self, name: str) -> int:
        """The handle of a new kernel."""
        routine = "clCreateKernel"
        if not isinstance(name, str):
            raise wrong_type("the kernel's name", "a str", name)
        self.check_idle(routine)
        raw = c.INVALID_KERNEL_NAME
        if "\0" not in name:
            raw = decoded(lib.clCreateKernel(self.handle, name.encode()))
        if raw == c.INVALID_KERNEL_NAME:
            if any(self.build_status(device) == c.BUILD_SUCCESS for device in self.context.devices.values()):
                if name in (known := self.kernel_names()):
                    raise error(routine, raw, f"{name!r} calls a function that the driver lacks")
                raise error(routine, raw, f"there is no kernel {name!r} among {known}")
            raw = c.INVALID_PROGRAM_EXECUTABLE
        if raw < 0:
            raise error(routine, raw, f"the kernel {name!r} needs a program that has been built")
        return self.context.owner(lib.clReleaseKernel)(raw)


def from_source(context: ContextState, code: bytes, folder: str | None = None) -> ProgramState:
    """An unbuilt program, which can include the files of a folder."""
    characters = ffi.new("char[]", code or b"\n")
    raw = call(lib.clCreateProgramWithSource, context.handle, 1, [characters], [len(characters) - 1])
    return ProgramState.new(raw, context, code, folder)


def from_binaries(
    context: ContextState, devices: Sequence[DeviceState], binaries: Iterable[host.Data]
) -> tuple[ProgramState, list[int]]:
    """An unbuilt program, and each binary's status."""
    routine, handles = "clCreateProgramWithBinary", [device.handle for device in devices]
    pointers = [host.readable(each, "a binary") for each in binaries]
    sizes, statuses = [len(pointer) for pointer in pointers], ffi.new("cl_int[]", len(handles))
    if len(handles) != len(pointers) or 0 in sizes:
        cause = f"each of {len(handles)} devices needs a binary, but the binaries have the sizes {sizes}"
        raise error(routine, c.INVALID_VALUE, cause)
    if any(is_truncated(bytes(ffi.buffer(pointer))) for pointer in pointers):
        raise error(routine, c.INVALID_BINARY, f"a binary is cut short; the sizes are {sizes}")
    cause = f"binaries of {sizes} bytes must be whole, and from this driver and device"
    arguments = context.handle, len(handles), handles, sizes, pointers, statuses
    raw = call(lib.clCreateProgramWithBinary, *arguments, cause=cause)
    return ProgramState.new(raw, context), list(statuses)


def from_built_in_kernels(
    context: ContextState, devices: Sequence[DeviceState], kernel_names: str | Iterable[str]
) -> ProgramState:
    """A program of built-in kernels."""
    given = kernel_names.split(";") if isinstance(kernel_names, str) else kernel_names
    wanted = [name.strip() for name in given]
    offered = [name for device in devices for name in device.built_in_kernels]
    if not wanted or not set(wanted) <= set(offered):  # Intel's runtime crashes
        cause = f"asked for {wanted}, but the built-in kernels are {offered}"
        raise error("clCreateProgramWithBuiltInKernels", c.INVALID_VALUE, cause)
    arguments = context.handle, len(devices), [each.handle for each in devices], ";".join(wanted).encode()
    return ProgramState.new(call(lib.clCreateProgramWithBuiltInKernels, *arguments), context)
