"""Programs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias
from weakref import WeakSet

from ..events.state import Registry, lock
from ..runtime import constants as c
from ..runtime import host
from ..runtime.errors import call, error, wrong_type
from ..runtime.info import Info, listed, names, query, sint, size_t, text, uint
from ..runtime.native import NULL, ffi, lib
from . import builds
from .device import Device, Devices, device_list
from .kernel import Kernel
from .scope import Child, Scope
from .sources import Source, is_truncated, read_source

ProgramNotify: TypeAlias = "Callable[[Program], object] | None"
Headers: TypeAlias = "Mapping[str, Program | Source] | None"

_states: Registry[ProgramState] = Registry()


class ProgramState:
    """A program, as its wrappers and kernels share it, with what it takes to build it again."""

    def __init__(self, handle: int, scope: Scope, source: bytes = b"", folder: str | None = None) -> None:
        self.handle, self.scope, self.source, self.folder = handle, scope, source, folder
        self.options: dict[int, str] = {}  # the caller's, by device
        self.headers: dict[str, Program] | None = None  # set if it was compiled, and not built
        self.inputs: list[Program] = []  # set if it was linked
        self.building = False
        self.kernels: WeakSet[object] = WeakSet()
        self.types: dict[str, Any] = {}  # what its own type names stand for
        self.declarations: dict[str, Any] = {}  # by kernel name
        _states.add(handle, self)


class Program(Child):
    """Kernels, as source or binaries."""

    _invalid = c.INVALID_PROGRAM
    _query, _retain, _release = lib.clGetProgramInfo, lib.clRetainProgram, lib.clReleaseProgram
    _parts = ("_scope", "_state")
    _state: ProgramState

    source = Info(c.PROGRAM_SOURCE, text, "The source, which is empty for a binary.")
    num_devices = Info(c.PROGRAM_NUM_DEVICES, uint, "How many devices it is for.", changes=True)
    reference_count = Info(c.PROGRAM_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def devices(self) -> list[Device]:
        """The devices that it is for."""
        return [Device.from_id(handle) for handle in size_t.each(self.info(c.PROGRAM_DEVICES))]

    @property
    def num_kernels(self) -> int:
        """How many kernels the built program has."""
        return size_t(self.info(c.PROGRAM_NUM_KERNELS))

    @property
    def kernel_names(self) -> list[str]:
        """The names of the built program's kernels."""
        return names(self.info(c.PROGRAM_KERNEL_NAMES))

    @property
    def binary_sizes(self) -> list[int]:
        """The length of each device's binary."""
        return size_t.each(self.info(c.PROGRAM_BINARY_SIZES))

    @property
    def binaries(self) -> list[bytes]:
        """Each device's binary, which is empty where it has none."""
        sizes = self.binary_sizes
        stores = [ffi.new("char[]", size) for size in sizes]
        pointers = ffi.new("char *[]", [store if len(store) else NULL for store in stores])
        if any(sizes):
            call(self._query, self._handle, c.PROGRAM_BINARIES, ffi.sizeof(pointers), pointers, NULL)
        return [bytes(ffi.buffer(store)) for store in stores]

    def info(self, name: int) -> bytes:
        """The raw answer to a `PROGRAM_` query, with the trailing NUL of a string."""
        if name == c.PROGRAM_BINARIES:
            raise error(
                "clGetProgramInfo", c.INVALID_VALUE, "PROGRAM_BINARIES takes pointers; use `binaries`"
            )
        if name in (c.PROGRAM_NUM_KERNELS, c.PROGRAM_KERNEL_NAMES, c.PROGRAM_BINARY_SIZES):
            self._check_idle("clGetProgramInfo")
        return super().info(name)

    @staticmethod
    def _of(state: ProgramState) -> Program:
        program = Program()
        program._handle, program._scope, program._state, program._cache = state.handle, state.scope, state, {}
        return program

    @staticmethod
    def _new(raw: int, scope: Scope, source: bytes = b"", folder: str | None = None) -> Program:
        return Program._of(ProgramState(scope.owner(Program._release)(raw), scope, source, folder))

    @classmethod
    def _adopt(cls, handle: int) -> Program:
        with lock:
            if (state := _states.get(handle)) is None:
                scope = Scope.of(size_t.ask(cls._query, handle, c.PROGRAM_CONTEXT))
                state = ProgramState(
                    handle, scope, query(cls._query, handle, name=c.PROGRAM_SOURCE).rstrip(b"\0")
                )
        program = Program._of(state)
        program._handle = handle
        return program

    def _describe(self) -> str:
        state = self._state
        return (
            "building"
            if state.building
            else f"of {len(state.source)} bytes of source"
            if state.source
            else ""
        )

    def build(
        self, devices: Devices | None = None, options: str | None = None, notify: ProgramNotify = None
    ) -> None:
        """Build for some devices or all, then queue `notify(program)`. A failure raises `BuildError`."""
        builds.building(self, devices, options, notify)._run()

    def build_async(
        self, devices: Devices | None = None, options: str | None = None, notify: ProgramNotify = None
    ) -> builds.Build:
        """Start `build` in the background. A failure shows in `build_status`, or on awaiting the result."""
        return builds.building(self, devices, options, notify)._start()

    def compile(
        self, devices: Devices | None, options: str | None = None, headers: Headers = None,
        notify: ProgramNotify = None,
    ) -> None:  # fmt: skip
        """Compile for `link_program`. `headers` maps the names in `#include` to programs or source."""
        builds.compiling(self, devices, options, headers, notify)._run()

    def compile_async(
        self, devices: Devices | None = None, options: str | None = None, headers: Headers = None,
        notify: ProgramNotify = None,
    ) -> builds.Build:  # fmt: skip
        """Start `compile` in the background. Await the result for the program."""
        return builds.compiling(self, devices, options, headers, notify)._start()

    def build_info(self, device: Device, name: int) -> bytes:
        """The raw answer to a `PROGRAM_BUILD_` query about a device."""
        handle = self._scope.device(device, "clGetProgramBuildInfo")._handle
        if self._state.building and name == c.PROGRAM_BUILD_STATUS:  # PoCL would block until the end
            return sint.encode(c.BUILD_IN_PROGRESS)
        return query(lib.clGetProgramBuildInfo, self._handle, handle, name=name)

    def build_status(self, device: Device) -> int:
        """BUILD_NONE, BUILD_IN_PROGRESS, BUILD_SUCCESS or BUILD_ERROR."""
        return sint(self.build_info(device, c.PROGRAM_BUILD_STATUS))

    def build_options(self, device: Device) -> str:
        """The options of the last build, as the caller gave them."""
        reported = text(self.build_info(device, c.PROGRAM_BUILD_OPTIONS))
        return self._state.options.get(device._handle, reported)

    def build_log(self, device: Device) -> str:
        """The compiler's messages."""
        return text(self.build_info(device, c.PROGRAM_BUILD_LOG))

    def binary_type(self, device: Device) -> int:
        """The `PROGRAM_BINARY_TYPE_` of what it holds for a device."""
        return uint(self.build_info(device, c.PROGRAM_BINARY_TYPE))

    def _check_idle(self, routine: str, code: int = c.INVALID_PROGRAM_EXECUTABLE) -> None:
        if self._state.building:
            raise error(routine, code, "the program is still being built")

    def kernel(self, name: str) -> Kernel:
        """The built program's kernel of this name. Each call makes a new one, with arguments of its own."""
        if not isinstance(name, str):
            raise wrong_type("the kernel's name", "a str", name)
        self._check_idle("clCreateKernel")
        raw = c.INVALID_KERNEL_NAME if "\0" in name else lib.clCreateKernel(self._handle, name.encode())
        if raw == c.INVALID_KERNEL_NAME:
            if any(self.build_status(device) == c.BUILD_SUCCESS for device in self._scope.devices.values()):
                raise error("clCreateKernel", raw, f"there is no kernel {name!r} among {self.kernel_names}")
            raw = c.INVALID_PROGRAM_EXECUTABLE
        if raw < 0:
            raise error("clCreateKernel", raw, f"the kernel {name!r} needs a program that has been built")
        return Kernel._new(raw, self._state)

    def kernels_in_program(self) -> list[Kernel]:
        """A new kernel for each that the built program has."""
        self._check_idle("clCreateKernelsInProgram")
        found = listed(
            lib.clCreateKernelsInProgram, "cl_kernel", self._handle, cause="the program must be built"
        )
        return [Kernel._new(raw, self._state) for raw in found]


def from_source(scope: Scope, source: Source) -> Program:
    """An unbuilt program."""
    code, folder = read_source(source)
    characters = ffi.new("char[]", code or b"\n")
    raw = call(lib.clCreateProgramWithSource, scope.handle, 1, [characters], [len(characters) - 1])
    return Program._new(raw, scope, code, folder)


def own_devices(scope: Scope, devices: Devices, routine: str) -> list[int]:
    """The handles of devices, all of which must be the context's."""
    return [scope.device(device, routine)._handle for device in device_list(devices, routine)]


def from_binaries(scope: Scope, devices: Devices, binaries: Iterable[host.Data]) -> tuple[Program, list[int]]:
    """An unbuilt program, and each binary's status."""
    routine = "clCreateProgramWithBinary"
    handles, pointers = (
        own_devices(scope, devices, routine),
        [host.readable(each, "a binary") for each in binaries],
    )
    sizes, statuses = [len(pointer) for pointer in pointers], ffi.new("cl_int[]", len(handles))
    if len(handles) != len(pointers) or 0 in sizes:
        cause = f"each of {len(handles)} devices needs a binary, but the binaries have the sizes {sizes}"
        raise error(routine, c.INVALID_VALUE, cause)
    if any(is_truncated(bytes(ffi.buffer(pointer))) for pointer in pointers):
        raise error(routine, c.INVALID_BINARY, f"a binary is cut short; the sizes are {sizes}")
    cause = f"binaries of {sizes} bytes must be whole, and from this driver and device"
    raw = call(
        lib.clCreateProgramWithBinary,
        scope.handle,
        len(handles),
        handles,
        sizes,
        pointers,
        statuses,
        cause=cause,
    )
    return Program._new(raw, scope), list(statuses)


def from_built_in_kernels(scope: Scope, devices: Devices, kernel_names: str | Iterable[str]) -> Program:
    """A program of built-in kernels."""
    routine = "clCreateProgramWithBuiltInKernels"
    handles = own_devices(scope, devices, routine)
    wanted = [
        name.strip() for name in (kernel_names.split(";") if isinstance(kernel_names, str) else kernel_names)
    ]
    offered = [name for handle in handles for name in scope.devices[handle].built_in_kernels]
    if not wanted or not set(wanted) <= set(offered):  # Intel's runtime crashes
        raise error(routine, c.INVALID_VALUE, f"asked for {wanted}, but the built-in kernels are {offered}")
    arguments = scope.handle, len(handles), handles, ";".join(wanted).encode()
    return Program._new(call(lib.clCreateProgramWithBuiltInKernels, *arguments), scope)
