"""Contexts, and the methods that make every other object."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core import builds, device_queues
from .._core.image import adopt_memory, create_image, supported_formats
from .._core.memory import create_buffer, create_sampler, when_destroyed
from .._core.pipes import create_pipe
from .._core.program import from_built_in_kernels, from_source
from .._core.sources import Source, read_source
from .._core.spirv.programs import from_any_binaries, from_il
from .._core.svm import allocate
from .._native import constants as c
from .._native import host, library
from .._native.devices import GL_KEYS, DeviceState, device_states, platform_states
from .._native.errors import call, enum2str, error
from .._native.extension import NULL, ffi, lib
from .._native.features import require_entry
from .._native.handles import owner
from .._native.info import intptr, text, uint
from .._native.numbers import unsigned, within
from .._native.options import Options
from .._native.regions import unsigned_or_zero
from .._native.shelter import sheltered
from .._schedule import notices, scheduler
from .._schedule.callbacks import Callback
from .._schedule.context import ContextState
from .._schedule.events import UserEventState, own_event
from .base import Info, Object, Queryable, wrap
from .build import Build, run_step
from .device import Device, Devices, device_list, own_devices
from .event import UserEvent
from .image import Image
from .memory import BufferObj, Pipe
from .program import Program, ProgramNotify, own_program
from .queue import Queue
from .sampler import Sampler
from .svm import SVM

if TYPE_CHECKING:
    import numpy.typing as npt

Properties: TypeAlias = Iterable[Any] | Mapping[int, Any] | None
Notify: TypeAlias = Callable[[str, bytes], object] | None

_GLX_GETTERS = {c.GLX_DISPLAY_KHR: "glXGetCurrentDisplay", c.GL_CONTEXT_KHR: "glXGetCurrentContext"}
_ON_NOTICE = ffi.addressof(lib, "clbind_on_context")


class Context(Queryable):
    """Some devices of one platform, and the memory, programs and queues that they share."""

    _state_type, _adopt = ContextState, staticmethod(ContextState.adopt)
    _state: ContextState

    num_devices = Info(c.CONTEXT_NUM_DEVICES, uint, "How many devices it has.")
    properties = Info(c.CONTEXT_PROPERTIES, intptr.each, "The keys and values that made it, then 0.")
    reference_count = Info(c.CONTEXT_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def devices(self) -> list[Device]:
        """Its devices."""
        return [wrap(device) for device in self._state.devices.values()]

    def destructor_callback(self, notify: Callable[[], object]) -> None:
        """Queue `notify()` when the driver destroys the context, after all that was made in it."""
        require_entry(state := self._state, "clSetContextDestructorCallback")
        callback = Callback(notify)
        when_destroyed(lib.clSetContextDestructorCallback, state.handle, lambda text, data: callback.post())

    def queue(
        self, device: Device, properties: int | None = 0, size: int | None = None,
        priority: int | None = None, throttle: int | None = None,
    ) -> Queue:  # fmt: skip
        """A command queue. `properties` is a set of `QUEUE_` bits.

        With `QUEUE_ON_DEVICE` only kernels can enqueue on it, and it may have a `size` in bytes. Any other
        takes a `QUEUE_PRIORITY_` and a `QUEUE_THROTTLE_` level as hints.
        """
        chosen = self._state.device(device, "clCreateCommandQueue")
        return wrap(device_queues.create_queue(self._state, chosen, properties, size, priority, throttle))

    def set_default_device_queue(self, queue: Queue) -> None:
        """Make a device queue the one that `get_default_queue()` gives kernels. The context keeps it."""
        device_queues.set_default(self._state, queue)

    def user_event(self) -> UserEvent:
        """An event that completes when you call its `set_status`."""
        state = self._state
        return wrap(UserEventState(state, own_event(call(lib.clCreateUserEvent, state.handle))))

    def sampler(
        self,
        normalized_coords: bool,
        addressing_mode: int,
        filter_mode: int,
        *,
        properties: Properties = None,
    ) -> Sampler:
        """A sampler with an `ADDRESS_` mode and a `FILTER_` mode, and the `properties` of extensions."""
        more = _more(properties, "clCreateSamplerWithProperties")
        return wrap(create_sampler(self._state, normalized_coords, addressing_mode, filter_mode, more))

    def buffer(self, flags: int | None, size: int, *, properties: Properties = None) -> BufferObj:
        """A buffer of `size` bytes, whose contents are undefined. `flags` is a set of `MEM_` bits.

        `properties` are the keys and values of extensions, and need OpenCL 3.0.
        """
        more = None if properties is None else _more(properties, "clCreateBufferWithProperties")
        return wrap(create_buffer(self._state, flags, size, None, more))

    def buffer_sv(self, flags: int | None, data: host.Data) -> BufferObj:
        """A buffer that holds `data`. `flags` must have `MEM_COPY_HOST_PTR` or `MEM_USE_HOST_PTR`."""
        return wrap(create_buffer(self._state, flags, None, data))

    def svm(self, shape: Any, dtype: npt.DTypeLike, flags: int | None = 0, alignment: int = 0) -> SVM:
        """Shared virtual memory, whose contents are undefined. It is aligned for any type by default.

        `flags` may have a kernel's access, `MEM_SVM_FINE_GRAIN_BUFFER`, and with that `MEM_SVM_ATOMICS`.
        """
        return wrap(allocate(self._state, shape, dtype, flags, alignment))

    def pipe(self, flags: int | None, packet_size: int, max_packets: int) -> Pipe:
        """A pipe with room for `max_packets` packets of `packet_size` bytes."""
        return wrap(create_pipe(self._state, flags, packet_size, max_packets))

    def image(
        self, flags: int | None, channel_order: int, channel_type: int, type: int, width: int, height: int,
        depth: int = 0, array_size: int = 0, row_pitch: int = 0, slice_pitch: int = 0,
        num_mip_levels: int = 0, num_samples: int = 0, data: host.Data = None,
        *, properties: Properties = None,
    ) -> Image:  # fmt: skip
        """An image of any `MEM_OBJECT_` type. `data` may be a buffer for it to lie in: always for
        `MEM_OBJECT_IMAGE1D_BUFFER`, and for a 2D image on a device with `cl_khr_image2d_from_buffer`.
        """
        if num_mip_levels or num_samples:
            cause = f"num_mip_levels and num_samples must be 0, not {num_mip_levels} and {num_samples}"
            raise error("clCreateImage", c.INVALID_IMAGE_DESCRIPTOR, cause)
        sizes, pitches = (width, height, depth, array_size), (row_pitch, slice_pitch)
        kind, more = (channel_order, channel_type, type), _more(properties, "clCreateImageWithProperties")
        return wrap(create_image(self._state, flags, kind, sizes, pitches, data, more))

    def image2d(
        self, flags: int | None, channel_order: int, channel_type: int, width: int, height: int,
        row_pitch: int = 0, data: host.Data = None,
    ) -> Image:  # fmt: skip
        """A 2D image, with the pixels of `data` if `flags` asks to copy or use them."""
        kind = channel_order, channel_type, c.MEM_OBJECT_IMAGE2D
        return wrap(create_image(self._state, flags, kind, (width, height, 0, 0), (row_pitch, 0), data))

    def image3d(
        self, flags: int | None, channel_order: int, channel_type: int, width: int, height: int, depth: int,
        row_pitch: int = 0, slice_pitch: int = 0, data: host.Data = None,
    ) -> Image:  # fmt: skip
        """A 3D image, with the pixels of `data` if `flags` asks to copy or use them."""
        kind = channel_order, channel_type, c.MEM_OBJECT_IMAGE3D
        return wrap(
            create_image(self._state, flags, kind, (width, height, depth, 0), (row_pitch, slice_pitch), data)
        )

    def supported_image_formats(self, flags: int | None, image_type: int) -> list[tuple[int, int]]:
        """Each `(channel_order, channel_type)` that images of these flags and this type can have."""
        return supported_formats(self._state, flags, image_type)

    def _share(self, function: Any, flags: int | None, *names: int) -> Any:
        """Wrap the OpenGL object that `names` identify."""
        state = self._state
        state.require_gl(function.__name__)
        numbers = [within(name, 0, 0xFFFFFFFF, "an OpenGL name, target or level") for name in names]
        raw = call(
            function, state.handle, unsigned_or_zero(flags, "flags"), *numbers, cause=f"sharing {names}"
        )
        return wrap(adopt_memory(state.own_memory(raw)))

    def gl_buffer(self, flags: int | None, buffer: int) -> BufferObj:
        """A buffer that shares an OpenGL buffer object."""
        return self._share(lib.clCreateFromGLBuffer, flags, buffer)

    def gl_renderbuffer(self, flags: int | None, renderbuffer: int) -> Image:
        """An image that shares an OpenGL renderbuffer."""
        return self._share(lib.clCreateFromGLRenderbuffer, flags, renderbuffer)

    def gl_texture(self, flags: int | None, target: int, miplevel: int, texture: int) -> Image:
        """An image that shares a level of an OpenGL texture."""
        return self._share(lib.clCreateFromGLTexture, flags, target, miplevel, texture)

    gl_texture2d = gl_texture3d = gl_texture

    def program_with_source(self, source: Source) -> Program:
        """An unbuilt program. With a `Path`, the files beside it can be included."""
        return wrap(from_source(self._state, *read_source(source)))

    def program_with_il(self, spirv: host.Data | os.PathLike[str]) -> Program:
        """An unbuilt program from a SPIR-V module, given as bytes or a `Path`."""
        return wrap(from_il(self._state, spirv))

    def program_with_binary(
        self, devices: Devices, binaries: Iterable[host.Data]
    ) -> tuple[Program, list[int]]:
        """An unbuilt program from one binary for each device, and each binary's status."""
        chosen = own_devices(self._state, devices, "clCreateProgramWithBinary")
        program, statuses = from_any_binaries(self._state, chosen, binaries)
        return wrap(program), statuses

    def program_with_built_in_kernels(self, devices: Devices, kernel_names: str | Iterable[str]) -> Program:
        """A program of built-in kernels, named in a list or separated by semicolons."""
        chosen = own_devices(self._state, devices, "clCreateProgramWithBuiltInKernels")
        return wrap(from_built_in_kernels(self._state, chosen, kernel_names))

    def build_program(self, program: Program | Source, options: Options = None) -> Program:
        """Build a program, or source, for every device. A failure raises `BuildError` with the log."""
        program = program if isinstance(program, Program) else self.program_with_source(program)
        program.build(None, options)
        return program

    def build_program_async(self, program: Program | Source, options: Options = None) -> Build:
        """Start `build_program` in the background. Await the result for the program."""
        program = program if isinstance(program, Program) else self.program_with_source(program)
        return program.build_async(None, options)

    def _linking(self, devices: Devices | None, options: Options, parts: Iterable[Program]) -> builds.Step:
        state, routine = self._state, "clLinkProgram"
        chosen = None if devices is None else own_devices(state, devices, routine)
        inputs = [own_program(state, part, "each program to link", routine) for part in parts]
        return builds.Linking(state, chosen, options, inputs)

    def link_program(
        self, devices: Devices | None, options: Options, programs: Iterable[Program],
        notify: ProgramNotify = None,
    ) -> Program:  # fmt: skip
        """Link compiled programs into a new one, for all devices if `devices` is `None`."""
        return run_step(self._linking(devices, options, programs), notify)

    def link_program_async(
        self, devices: Devices | None, options: Options, programs: Iterable[Program],
        notify: ProgramNotify = None,
    ) -> Build:  # fmt: skip
        """Start `link_program` in the background. Await the result for the program."""
        return Build(self._linking(devices, options, programs), notify)


def _property_table(properties: Properties, routine: str = "clCreateContext") -> dict[int, Any]:
    if isinstance(properties, Mapping):
        return dict(properties)
    words = list(properties or ())
    if len(words) % 2 and words.pop() != 0:
        raise error(routine, c.INVALID_PROPERTY, f"properties must be keys and values: {properties}")
    table = dict(zip(words[::2], words[1::2], strict=True))
    if 2 * len(table) != len(words):
        raise error(routine, c.INVALID_PROPERTY, f"a key stands twice in the properties {properties}")
    return table


def _more(properties: Properties, routine: str) -> list[int] | None:
    """Keys and values in turn, unless none were given."""
    pairs = _property_table(properties, routine).items()
    return None if properties is None else [unsigned(word, "a property") for pair in pairs for word in pair]


def with_platform(properties: Properties, platform: int) -> dict[int, Any]:
    """The properties, naming the platform unless they name one."""
    return {c.CONTEXT_PLATFORM: platform} | _property_table(properties)


def _property_value(key: int, value: object) -> int:
    if value is None and key in _GLX_GETTERS and not (value := library.call_glx(_GLX_GETTERS[key])):
        cause = f"{enum2str(key)} is None, but no GLX context is current"
        raise error("clCreateContext", c.INVALID_GL_SHAREGROUP_REFERENCE_KHR, cause)
    number = value.id if isinstance(value, Object) else value
    return within(number, -sys.maxsize - 1, sys.maxsize, f"the value of {enum2str(key)}")


def _listener(notify: Notify) -> Callable[[bytes, bytes], object]:
    if notify is None:
        return lambda message, data: print("OpenCL Context Notify:", text(message), file=sys.stderr)
    callback = Callback(notify)
    return lambda message, data: callback.post(text(message), data)


def context(properties: Properties, devices: Devices, notify: Notify = None) -> Context:
    """A context for devices of one platform.

    `properties` is `None`, a mapping, or keys and values in turn. `None` for `GLX_DISPLAY_KHR` or
    `GL_CONTEXT_KHR` means the current one. `notify(text, data)` hears the driver's notices, which
    otherwise go to stderr.
    """
    chosen, table = device_list(devices, "clCreateContext"), _property_table(properties)
    platform = _platform_handle(table) or chosen[0].platform.handle
    for device in chosen:
        if platform != device.platform.handle:
            real = any(platform == each.handle for each in platform_states())
            named = table.get(c.CONTEXT_PLATFORM, chosen[0].platform)
            cause = f"{device!r} is not a device of the platform {named!r}"
            raise error("clCreateContext", c.INVALID_DEVICE if real else c.INVALID_PLATFORM, cause)
        device.require_opencl_1_2("clCreateContext")
        if GL_KEYS & table.keys() and "_gl_sharing" not in device.extensions:
            raise error("clCreateContext", c.INVALID_OPERATION, f"{device!r} cannot share with OpenGL")
    unique = list({device.handle: device for device in chosen}.values())
    scheduler.thread.start()  # In the shelter, it would inherit the blocked signals.
    return wrap(sheltered(_create, table, unique, _listener(notify), opening=True))


def _platform_handle(table: dict[int, Any]) -> int:
    named = table.get(c.CONTEXT_PLATFORM)
    return 0 if named is None else _property_value(c.CONTEXT_PLATFORM, named) or -1


def _create(
    table: dict[int, Any], devices: list[DeviceState], listener: Callable[[bytes, bytes], object]
) -> ContextState:
    words = [word for key in table for word in (unsigned(key, "a key"), _property_value(key, table[key]))]
    handles, token = [device.handle for device in devices], notices.listen(listener)
    try:
        arguments = [*words, 0] if words else NULL, len(handles), handles, _ON_NOTICE, token
        raw = call(lib.clCreateContext, *arguments, cause=f"for {devices} with the properties {table}")
        state = ContextState(owner(lib.clReleaseContext)(raw), devices)
    except BaseException:
        notices.forget(token, None)
        raise
    state.token = token
    return state


def context_from_type(
    properties: Properties = None, type: int = c.DEVICE_TYPE_DEFAULT, notify: Notify = None
) -> Context:
    """A context for the devices of a `DEVICE_TYPE_`, on the first platform with one unless one is named."""
    table, everything = _property_table(properties), platform_states()
    named = table.get(c.CONTEXT_PLATFORM)
    candidates = [platform for platform in everything if _platform_handle(table) in (0, platform.handle)]
    if not candidates:
        raise error(
            "clCreateContextFromType", c.INVALID_PLATFORM, f"CONTEXT_PLATFORM {named!r} is no platform"
        )
    too_old: list[DeviceState] = []
    for platform in candidates:
        found = device_states(platform, type)
        if devices := [device for device in found if not device.is_too_old]:
            return context(with_platform(table, platform.handle), map(wrap, devices), notify)
        too_old += found
    for device in too_old:
        device.require_opencl_1_2("clCreateContextFromType")
    raise error(
        "clCreateContextFromType", c.DEVICE_NOT_FOUND, f"{candidates} has no device of type {type:#x}"
    )
