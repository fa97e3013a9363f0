"""Kernels."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..events.state import Registry, lock
from ..kernels import formats, launchers
from ..kernels.declarations import parameters_of
from ..kernels.parameters import UNSET, LocalPointer
from ..kernels.plans import WorkSize
from ..runtime import constants as c
from ..runtime.cpython import called_directly
from ..runtime.errors import OpenCLError, error, wrong_type
from ..runtime.handles import live
from ..runtime.info import Info, query, size_t, text, uint, ulong
from ..runtime.native import lib
from ..runtime.numbers import unsigned
from . import program as program_module
from .commands import Waits
from .device import Device
from .event import Event
from .image import Image
from .memory import Buffer, BufferObj, Memory
from .sampler import Sampler
from .scope import Child, Scope

if TYPE_CHECKING:
    from .queue import Queue

_states: Registry[KernelState] = Registry()


class KernelState:
    """A kernel, as its wrappers share it. Its declaration is read on first need."""

    def __init__(self, handle: int, program: program_module.ProgramState) -> None:
        self.handle, self.program = handle, program
        self.binding: launchers.Binding | None = None
        self.launch_values: Callable[..., Event | None] = partial(_first_launch_values, weakref.ref(self))
        self.values: list[Any] = []  # from `setf` and `set_*`; the driver gets them at each launch
        self.setters: dict[str, Callable[..., None]] = {}  # by format
        _states.add(handle, self)
        program.kernels.add(self)

    def bound(self) -> launchers.Binding:
        if self.binding is None:
            binding = launchers.Binding(
                self.handle, self.program.scope, *parameters_of(self.handle, self.program)
            )
            with lock:
                if self.binding is None:
                    self.values += [UNSET] * len(binding.parameters)
                    self.launch, self.launch_values = binding.launchers()
                    self.binding = binding
        return self.binding


def _first_launch_values(reference: weakref.ref[KernelState], *arguments: Any) -> Event | None:
    state = reference()
    assert state
    state.bound()
    return state.launch_values(*arguments)


def _setter(letter: str, name: str) -> Callable[[Kernel, int, Any], None]:
    def set_value(self: Kernel, index: int, value: Any) -> None:
        self._set(index, letter, value)

    set_value.__name__, set_value.__qualname__ = f"set_{name}", f"Kernel.set_{name}"
    set_value.__doc__ = f"Set one `{name}` argument, as `setf` does for `{letter}`."
    return set_value


@called_directly
class Kernel(Child, partial[Event | None]):
    """A function that runs on a device. Call it, or use `setf` and `Queue.nd_range_kernel`.

    `kernel(queue, global_size, local_size, *args, offset=None, wait=(), event=True)` converts each argument
    to its declared type and launches, in one atomic step. It leaves what `setf` has set as it is.
    """

    # Each kernel has a launcher made for its parameters, which `partial` calls with no frame between.
    __slots__ = ("_state",)  # `partial` would keep it in a dict, which is slower.

    if TYPE_CHECKING:

        def __call__(
            self, queue: Queue, global_size: WorkSize, local_size: WorkSize | None, /, *args: Any,
            offset: WorkSize | None = None, wait: Waits | Event = (), event: bool = True,
        ) -> Event | None: ...  # fmt: skip

    _invalid = c.INVALID_KERNEL
    _query, _retain, _release = lib.clGetKernelInfo, lib.clRetainKernel, lib.clReleaseKernel
    _parts = ("_scope", "_state")
    _state: KernelState

    function_name = Info(c.KERNEL_FUNCTION_NAME, text, "The name in the source.")
    num_args = Info(c.KERNEL_NUM_ARGS, uint, "How many arguments it takes.")
    attributes = Info(c.KERNEL_ATTRIBUTES, text, "Its `__attribute__`s.")
    reference_count = Info(c.KERNEL_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def program(self) -> program_module.Program:
        """The program that it comes from."""
        return program_module.Program._of(self._state.program)

    @property
    def setf_format(self) -> str:
        """The format for `setf` that matches the declaration, with `?` where only `set_arg` serves."""
        return "".join(parameter.letters[:1] or "?" for parameter in self._state.bound().parameters)

    @staticmethod
    def _of(state: KernelState, handle: int) -> Kernel:
        def first_launch(*arguments: Any, **options: Any) -> Event | None:
            state.bound()
            if (kernel := reference()) and isinstance(kernel._handle, int):
                kernel._launch_with(state.launch)
            return state.launch(*arguments, **options)

        kernel = Kernel(first_launch)
        reference = weakref.ref(kernel)
        kernel._handle, kernel._scope, kernel._state, kernel._cache = handle, state.program.scope, state, {}
        return kernel

    def _launch_with(self, launcher: Callable[..., Event | None]) -> None:
        partial.__setstate__(self, (launcher, (), None, vars(self)))  # type: ignore[attr-defined]

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        return self  # From Python 3.14 on, a `partial` in a class would become a method.

    @staticmethod
    def _new(raw: int, program: program_module.ProgramState) -> Kernel:
        handle = program.scope.owner(Kernel._release)(raw)
        return Kernel._of(KernelState(handle, program), handle)

    @classmethod
    def _adopt(cls, handle: int) -> Kernel:
        raw = size_t.ask(cls._query, handle, c.KERNEL_PROGRAM)
        try:
            program = program_module.Program.from_id(raw)._state
        except OpenCLError as failure:
            if failure.code != c.INVALID_PROGRAM:
                raise
            # Intel's runtime disowns a program that only its kernels still hold.
            program = program_module.ProgramState(
                raw, Scope.of(size_t.ask(cls._query, handle, c.KERNEL_CONTEXT))
            )
            program.options = dict.fromkeys(program.scope.devices, "")
        with lock:
            return Kernel._of(_states.get(handle) or KernelState(handle, program), handle)

    def release(self) -> None:
        """Give up this wrapper's reference now. Using it afterwards raises `OpenCLError`."""
        super().release()
        released: Any = self._handle
        self._launch_with(lambda *_, **__: released.fail("clEnqueueNDRangeKernel"))

    def _describe(self) -> str:
        return repr(self.function_name)

    def setf(self, format: str, *args: Any) -> None:
        """Set the first arguments, one for each letter. Spaces are ignored.

        `c C s S i I l L` are char, short, int and long, signed and unsigned; `h f d` are half, float and
        double; `m` is a buffer, image, array or `None`; `a` a sampler; `z` the size of local memory.
        """
        state = self._state
        try:
            setter = state.setters[format]
        except KeyError:
            setter = state.setters[format] = formats.setter(state.bound(), format, state.values)
        setter(args)

    def _index(self, index: int, routine: str) -> int:
        if (index := unsigned(index, "the index")) >= self.num_args:
            cause = f"{self.function_name} takes {self.num_args} arguments, so there is no index {index}"
            raise error(routine, c.INVALID_ARG_INDEX, cause)
        return index

    def _set(self, index: int, letter: str | None, value: Any) -> None:
        state = self._state
        parameters = (state.binding or state.bound()).parameters
        if type(index) is not int or not 0 <= index < len(parameters):
            index = self._index(index, "clSetKernelArg")
        parameter = parameters[index]
        state.values[index] = parameter.convert_as(letter, value) if letter else parameter.convert(value)

    def set_arg(self, index: int, value: Any) -> None:
        """Set one argument of any type, vectors and structs included, converted as a call converts it."""
        self._set(index, None, value)

    set_char = _setter("c", "char")
    set_uchar = _setter("C", "uchar")
    set_short = _setter("s", "short")
    set_ushort = _setter("S", "ushort")
    set_int = _setter("i", "int")
    set_uint = _setter("I", "uint")
    set_long = _setter("l", "long")
    set_ulong = _setter("L", "ulong")
    set_half = _setter("h", "half")
    set_float = _setter("f", "float")
    set_double = _setter("d", "double")

    def set_memory(self, index: int, value: Memory | None) -> None:
        """Set one argument to a buffer, an image or an array. `None` is a null pointer."""
        self._set(index, "m", value)

    def set_buffer(self, index: int, value: Buffer | None) -> None:
        """As `set_memory`, but an image raises `TypeError`."""
        if type(value) is not BufferObj and isinstance(value, Image):
            raise wrong_type("the value", "a Buffer", value)
        self._set(index, "m", value)

    def set_image(self, index: int, value: Image) -> None:
        """As `set_memory`, for images only."""
        self._set(index, "m", value if value is None else live(value, Image, "the value", "clSetKernelArg"))

    def set_sampler(self, index: int, value: Sampler) -> None:
        """Set one argument to a sampler."""
        self._set(index, "a", value)

    def set_local(self, index: int, size: int) -> None:
        """Give a `local` pointer this many bytes."""
        self._set(index, "z", size)

    def set_event(self, index: int, value: Event) -> None:
        """Perl has this, but no OpenCL 1.2 kernel can declare an event, so it raises `OpenCLError`."""
        self._set(index, "e", value)

    def arg_info(self, index: int, name: int) -> bytes:
        """The raw answer to a `KERNEL_ARG_` query about an argument."""
        return query(
            lib.clGetKernelArgInfo, self._handle, self._index(index, "clGetKernelArgInfo"), name=name
        )

    def arg_name(self, index: int) -> str:
        """An argument's name."""
        return text(self.arg_info(index, c.KERNEL_ARG_NAME))

    def arg_type_name(self, index: int) -> str:
        """An argument's type, such as `float*`."""
        return text(self.arg_info(index, c.KERNEL_ARG_TYPE_NAME))

    def arg_type_qualifier(self, index: int) -> int:
        """An argument's `KERNEL_ARG_TYPE_` bits."""
        return ulong(self.arg_info(index, c.KERNEL_ARG_TYPE_QUALIFIER))

    def arg_address_qualifier(self, index: int) -> int:
        """An argument's `KERNEL_ARG_ADDRESS_` space."""
        return uint(self.arg_info(index, c.KERNEL_ARG_ADDRESS_QUALIFIER))

    def arg_access_qualifier(self, index: int) -> int:
        """An image argument's `KERNEL_ARG_ACCESS_` mode."""
        return uint(self.arg_info(index, c.KERNEL_ARG_ACCESS_QUALIFIER))

    def work_group_info(self, device: Device, name: int) -> bytes:
        """The raw answer to a `KERNEL_` work-group query about a device."""
        state, handle = self._state, self._scope.device(device, "clGetKernelWorkGroupInfo")._handle
        if name == c.KERNEL_LOCAL_MEM_SIZE and state.binding:  # The driver has the last launch's arguments.
            given = zip(state.binding.parameters, state.values, strict=True)
            dynamic = sum(
                size for each, size in given if isinstance(each, LocalPointer) and size is not UNSET
            )
            return ulong.encode(state.binding.static_local_memory[handle] + dynamic)
        return query(lib.clGetKernelWorkGroupInfo, self._handle, handle, name=name)

    def work_group_size(self, device: Device) -> int:
        """The most work items that a group of this kernel can have."""
        return size_t(self.work_group_info(device, c.KERNEL_WORK_GROUP_SIZE))

    def compile_work_group_size(self, device: Device) -> list[int]:
        """The local size that the source requires, or three zeros."""
        return size_t.each(self.work_group_info(device, c.KERNEL_COMPILE_WORK_GROUP_SIZE))

    def preferred_work_group_size_multiple(self, device: Device) -> int:
        """What a group's size is best a multiple of."""
        return size_t(self.work_group_info(device, c.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE))

    def global_work_size(self, device: Device) -> list[int]:
        """The largest global size of a built-in kernel, or of any kernel on a custom device."""
        return size_t.each(self.work_group_info(device, c.KERNEL_GLOBAL_WORK_SIZE))

    def local_mem_size(self, device: Device) -> int:
        """The bytes of local memory that it uses, with those of the arguments that are set."""
        return ulong(self.work_group_info(device, c.KERNEL_LOCAL_MEM_SIZE))

    def private_mem_size(self, device: Device) -> int:
        """The bytes of private memory that each work item uses."""
        return ulong(self.work_group_info(device, c.KERNEL_PRIVATE_MEM_SIZE))
