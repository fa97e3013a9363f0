"""Kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .._core.image import ImageState
from .._core.launch import formats, queries
from .._core.launch.declarations import answers_of
from .._core.launch.geometry import WorkSize
from .._core.launch.kernel import KernelState
from .._core.launch.parameters import UNSET, LocalPointer
from .._native import constants as c
from .._native.errors import error, wrong_type
from .._native.extension import lib
from .._native.info import query, size_t, text, uint, ulong
from .._native.numbers import SIZE_MAX, unsigned, within
from .._native.states import unwrap
from .base import Child, Info, wrap
from .buffer_commands import Enqueued, Waits
from .device import Device
from .event import Event, event_for
from .image import Image
from .memory import Buffer, BufferObj, Memory
from .sampler import Sampler
from .svm import SVM, svm_list

if TYPE_CHECKING:
    from .program import Program
    from .queue import Queue


def _setter(letter: str, name: str) -> Callable[[Kernel, int, Any], None]:
    def set_value(self: Kernel, index: int, value: Any) -> None:
        self._set(index, letter, value)

    set_value.__name__, set_value.__qualname__ = f"set_{name}", f"Kernel.set_{name}"
    set_value.__doc__ = f"Set one `{name}` argument, as `setf` does for `{letter}`."
    return set_value


class Kernel(Child):
    """A function that runs on a device. Call it, or use `setf` and `Queue.nd_range_kernel`.

    `kernel(queue, global_size, local_size, *args, offset=None, wait=(), event=True)` converts each argument
    to its declared type and launches, in one atomic step. It leaves what `setf` has set as it is.
    """

    _state_type, _adopt = KernelState, staticmethod(KernelState.adopt)
    _state: KernelState

    function_name = Info(c.KERNEL_FUNCTION_NAME, text, "The name in the source.")
    num_args = Info(c.KERNEL_NUM_ARGS, uint, "How many arguments it takes.")
    attributes = Info(c.KERNEL_ATTRIBUTES, text, "Its `__attribute__`s.")
    reference_count = Info(c.KERNEL_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def program(self) -> Program:
        """The program that it comes from."""
        return wrap(self._state.program)

    @property
    def setf_format(self) -> str:
        """The format for `setf` that matches the declaration, with `?` where only `set_arg` serves."""
        return "".join(parameter.letters[:1] or "?" for parameter in self._state.bind().parameters)

    def __call__(
        self, queue: Queue, global_size: WorkSize, local_size: WorkSize | None, /, *args: Any,
        offset: WorkSize | None = None, wait: Waits | Event = (), event: bool = True,
    ) -> Enqueued:  # fmt: skip
        launcher = self._state.launcher or self._state.bind()
        return event_for(launcher.launch(queue, global_size, local_size, offset, args, wait, event))

    def setf(self, format: str, *args: Any) -> None:
        """Set the first arguments, one for each letter. Spaces are ignored.

        `c C s S i I l L` are char, short, int and long, signed and unsigned; `h f d` are half, float and
        double; `m` is any memory, an array or `None`; `a` a sampler; `z` the size of local memory.
        """
        state = self._state
        try:
            setter = state.setters[format]
        except KeyError:
            setter = state.setters[format] = formats.setter(state.bind(), format, state.values)
        setter(args)

    def _index(self, index: int, routine: str) -> int:
        if (index := unsigned(index, "the index")) >= self.num_args:
            cause = f"{self.function_name} takes {self.num_args} arguments, so there is no index {index}"
            raise error(routine, c.INVALID_ARG_INDEX, cause)
        return index

    def _set(self, index: int, letter: str | None, value: Any) -> None:
        state = self._state
        parameters = (state.launcher or state.bind()).parameters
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

    def set_memory(self, index: int, value: Memory | SVM | None) -> None:
        """Set one argument to a memory object, shared memory or an array. `None` is a null pointer."""
        self._set(index, "m", value)

    def set_buffer(self, index: int, value: Buffer | None) -> None:
        """As `set_memory`, but an image raises `TypeError`."""
        if type(value) is not BufferObj and isinstance(value, Image):
            raise wrong_type("the value", "a Buffer", value)
        self._set(index, "m", value)

    def set_image(self, index: int, value: Image) -> None:
        """As `set_memory`, for images only."""
        if value is not None:
            unwrap(value, ImageState, "the value", "clSetKernelArg")
        self._set(index, "m", value)

    def set_sampler(self, index: int, value: Sampler) -> None:
        """Set one argument to a sampler."""
        self._set(index, "a", value)

    def set_local(self, index: int, size: int) -> None:
        """Give a `local` pointer this many bytes."""
        self._set(index, "z", size)

    def set_event(self, index: int, value: Event) -> None:
        """Perl has this, but no kernel can declare an event, so it raises `OpenCLError`."""
        self._set(index, "e", value)

    def set_svm_pointers(self, memory: Iterable[SVM]) -> None:
        """Name the shared memory that later launches reach through stored pointers, in place of the last.

        The kernel keeps it alive. An allocation that is passed as an argument need not be named.
        """
        state = self._state
        state.reach(svm_list(state.context, memory, "clSetKernelExecInfo"))

    def clone(self) -> Kernel:
        """A kernel of its own, which starts with this one's arguments and `set_svm_pointers`."""
        return wrap(self._state.clone())

    def arg_info(self, index: int, name: int) -> bytes:
        """The raw answer to a `KERNEL_ARG_` query about an argument."""
        state, index = self._state, self._index(index, "clGetKernelArgInfo")
        arguments = state.program.arguments_in_module(state.name)  # A driver need not know those.
        answer = answers_of(arguments[index].declared).get(name) if arguments else None
        return answer or query(lib.clGetKernelArgInfo, state.handle, index, name=name)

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
        state, handle = self._state, self._state.context.device(device, "clGetKernelWorkGroupInfo").handle
        if name == c.KERNEL_LOCAL_MEM_SIZE and state.launcher:  # The driver has the last launch's arguments.
            given = zip(state.launcher.parameters, state.values, strict=True)
            dynamic = sum(
                size for each, size in given if isinstance(each, LocalPointer) and size is not UNSET
            )
            return ulong.encode(state.launcher.limits[handle].local_memory + dynamic)
        return query(lib.clGetKernelWorkGroupInfo, self._state.handle, handle, name=name)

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

    def max_sub_group_size(self, device: Device, local_size: WorkSize) -> int:
        """The work items of each sub-group but the last, in a group of this size."""
        return queries.for_local_size(
            self._state, device, c.KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local_size
        )

    def sub_group_count(self, device: Device, local_size: WorkSize) -> int:
        """The sub-groups in a group of this size."""
        return queries.for_local_size(self._state, device, c.KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, local_size)

    def local_size_for_sub_group_count(self, device: Device, count: int, dimensions: int = 1) -> list[int]:
        """A local size that makes just so many sub-groups, or zeros if none does."""
        given, length = [within(count, 1, SIZE_MAX, "the count")], within(dimensions, 1, 3, "dimensions")
        return queries.sub_group_info(
            self._state, device, c.KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, given, length
        )

    def max_num_sub_groups(self, device: Device) -> int:
        """The most sub-groups that a group of this kernel can have."""
        return queries.sub_group_info(self._state, device, c.KERNEL_MAX_NUM_SUB_GROUPS)[0]

    def compile_num_sub_groups(self, device: Device) -> int:
        """The sub-groups that the source requires in a group, or 0."""
        return queries.sub_group_info(self._state, device, c.KERNEL_COMPILE_NUM_SUB_GROUPS)[0]

    def suggested_local_size(
        self, queue: Queue, global_size: WorkSize, offset: WorkSize | None = None
    ) -> list[int]:
        """The local size that the driver would choose, given what `setf` and `set_*` have set."""
        return queries.suggested_local_size(self._state, queue, global_size, offset)
