"""Programs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._core import builds
from .._core.launch.kernel import KernelState
from .._core.launch.settling import adopt_program, settle_foreign
from .._core.memory import when_destroyed
from .._core.program import ProgramState, from_source
from .._core.sources import Source, read_source
from .._core.spirv.programs import specialize
from .._native import constants as c
from .._native import features
from .._native.devices import DeviceState
from .._native.errors import call, error
from .._native.extension import NULL, ffi, lib
from .._native.info import boolean, listed, names, size_t, text, uint
from .._native.options import Options
from .._native.shelter import sheltered
from .._native.states import foreign, unwrap
from .._schedule.callbacks import Callback
from .._schedule.context import ContextState
from .base import Child, Info, wrap
from .build import Build, run_step
from .device import Device, Devices, own_devices
from .kernel import Kernel

ProgramNotify: TypeAlias = "Callable[[Program], object] | None"
Headers: TypeAlias = "Mapping[str, Program | Source] | None"


class Program(Child):
    """Kernels, as source, SPIR-V or binaries."""

    _state_type, _adopt = ProgramState, staticmethod(adopt_program)
    _state: ProgramState

    source = Info(c.PROGRAM_SOURCE, text, "The source, which is empty for a binary.")
    num_devices = Info(c.PROGRAM_NUM_DEVICES, uint, "How many devices it is for.", changes=True)
    reference_count = Info(c.PROGRAM_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)
    il = Info(c.PROGRAM_IL, bytes, "The SPIR-V that made it, or no bytes.", needs=features.V2_1)
    scope_global_ctors_present = Info(
        c.PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, boolean, "Whether its variables have constructors.",
        changes=True, needs=features.V2_2,
    )  # fmt: skip
    scope_global_dtors_present = Info(
        c.PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, boolean, "Whether its variables have destructors.",
        changes=True, needs=features.V2_2,
    )  # fmt: skip

    @property
    def devices(self) -> list[Device]:
        """The devices that it is for."""
        return [Device.from_id(handle) for handle in self._state.device_handles()]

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
            call(
                lib.clGetProgramInfo,
                self._state.handle,
                c.PROGRAM_BINARIES,
                ffi.sizeof(pointers),
                pointers,
                NULL,
            )
        return [bytes(ffi.buffer(store)) for store in stores]

    def info(self, name: int) -> bytes:
        """The raw answer to a `PROGRAM_` query, with the trailing NUL of a string."""
        if name == c.PROGRAM_BINARIES:
            raise error(
                "clGetProgramInfo", c.INVALID_VALUE, "PROGRAM_BINARIES takes pointers; use `binaries`"
            )
        if name in (c.PROGRAM_NUM_KERNELS, c.PROGRAM_KERNEL_NAMES, c.PROGRAM_BINARY_SIZES):
            self._state.check_idle("clGetProgramInfo")
        if name == c.PROGRAM_BINARY_SIZES:  # PoCL compiles for this answer.
            self._state.check_linker("clGetProgramInfo")
            return sheltered(super().info, name)
        return super().info(name)

    def set_specialization_constant(self, spec_id: int, value: Any) -> None:
        """Give a constant of the module a value for later builds: a number, a bool, or its bytes."""
        specialize(self._state, spec_id, value)

    def release_callback(self, notify: Callable[[], object]) -> None:
        """Queue `notify()` when the driver destroys the program. OpenCL 3.0 made this optional."""
        features.PROGRAM_DESTRUCTORS.require(state := self._state, "clSetProgramReleaseCallback")
        callback = Callback(notify)
        when_destroyed(lib.clSetProgramReleaseCallback, state.handle, lambda text, data: callback.post())

    def _devices(self, devices: Devices | None, routine: str) -> list[DeviceState] | None:
        return None if devices is None else own_devices(self._state.context, devices, routine)

    def _building(self, devices: Devices | None, options: Options) -> builds.Step:
        return builds.building(self._state, self._devices(devices, "clBuildProgram"), options)

    def _compiling(self, devices: Devices | None, options: Options, headers: Headers) -> builds.Step:
        state, routine = self._state, "clCompileProgram"
        included = {
            name: own_program(state.context, header, f"the header {name!r}", routine)
            if isinstance(header, Program)
            else from_source(state.context, *read_source(header))
            for name, header in (headers or {}).items()
        }
        return builds.compiling(state, self._devices(devices, routine), options, included)

    def build(
        self, devices: Devices | None = None, options: Options = None, notify: ProgramNotify = None
    ) -> None:
        """Build for some devices or all, then queue `notify(program)`. A failure raises `BuildError`."""
        run_step(self._building(devices, options), notify)

    def build_async(
        self, devices: Devices | None = None, options: Options = None, notify: ProgramNotify = None
    ) -> Build:
        """Start `build` in the background. A failure shows in `build_status`, or on awaiting the result."""
        return Build(self._building(devices, options), notify)

    def compile(
        self, devices: Devices | None, options: Options = None, headers: Headers = None,
        notify: ProgramNotify = None,
    ) -> None:  # fmt: skip
        """Compile for `link_program`. `headers` maps the names in `#include` to programs or source."""
        run_step(self._compiling(devices, options, headers), notify)

    def compile_async(
        self, devices: Devices | None = None, options: Options = None, headers: Headers = None,
        notify: ProgramNotify = None,
    ) -> Build:  # fmt: skip
        """Start `compile` in the background. Await the result for the program."""
        return Build(self._compiling(devices, options, headers), notify)

    def _device(self, device: Device) -> DeviceState:
        return self._state.context.device(device, "clGetProgramBuildInfo")

    def build_info(self, device: Device, name: int) -> bytes:
        """The raw answer to a `PROGRAM_BUILD_` query about a device."""
        return self._state.build_info(self._device(device), name)

    def build_status(self, device: Device) -> int:
        """BUILD_NONE, BUILD_IN_PROGRESS, BUILD_SUCCESS or BUILD_ERROR."""
        return self._state.build_status(self._device(device))

    def build_options(self, device: Device) -> str:
        """The options of the last build, as the caller gave them."""
        return self._state.build_options(self._device(device))

    def build_log(self, device: Device) -> str:
        """The compiler's messages."""
        return self._state.build_log(self._device(device))

    def binary_type(self, device: Device) -> int:
        """The `PROGRAM_BINARY_TYPE_` of what it holds for a device."""
        return self._state.binary_type(self._device(device))

    def build_global_variable_total_size(self, device: Device) -> int:
        """The bytes of its variables in global memory."""
        features.V2_0.require(self._device(device), "clGetProgramBuildInfo", "the query", c.INVALID_VALUE)
        self._state.check_idle("clGetProgramBuildInfo")
        return size_t(self.build_info(device, c.PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE))

    def kernel(self, name: str) -> Kernel:
        """The built program's kernel of this name. Each call makes a new one, with arguments of its own."""
        settle_foreign(state := self._state)
        return wrap(KernelState(state.create_kernel(name), state))

    def kernels_in_program(self) -> list[Kernel]:
        """A new kernel for each that the built program has."""
        state, function = self._state, lib.clCreateKernelsInProgram
        state.check_idle(function.__name__)
        settle_foreign(state)
        found = listed(function, "cl_kernel", state.handle, cause="the program must be built")
        handles = list(map(state.context.owner(KernelState.release), found))
        return [wrap(KernelState(handle, state)) for handle in handles]


def own_program(context: ContextState, program: object, what: str, routine: str) -> ProgramState:
    """The state of a caller's program, which must be the context's."""
    if (state := unwrap(program, ProgramState, what, routine)).context is not context:
        raise foreign(state, what, routine)
    return state
