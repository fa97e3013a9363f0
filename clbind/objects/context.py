"""Contexts, and the methods that make every other object."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from ..events import watcher
from ..events.callbacks import Callback
from ..runtime import constants as c
from ..runtime import host, library
from ..runtime.errors import call, enum2str, error
from ..runtime.handles import Object, owner
from ..runtime.info import Info, Queryable, intptr, listed, text, uint
from ..runtime.native import NULL, ffi, lib
from ..runtime.numbers import unsigned, within
from . import builds, gl
from . import platform as platform_module
from .device import Device, Devices, device_list
from .event import UserEvent
from .image import Image, create_image
from .memory import BufferObj, create_buffer
from .program import Program, ProgramNotify, from_binaries, from_built_in_kernels, from_source
from .queue import Queue
from .sampler import Sampler
from .scope import Scope
from .sources import Source

Properties: TypeAlias = Iterable[Any] | Mapping[int, Any] | None
Notify: TypeAlias = Callable[[str, bytes], object] | None

_GLX_GETTERS = {c.GLX_DISPLAY_KHR: "glXGetCurrentDisplay", c.GL_CONTEXT_KHR: "glXGetCurrentContext"}
_ON_NOTICE = ffi.addressof(lib, "clbind_on_context")


class Context(Queryable):
    """Some devices of one platform, and the memory, programs and queues that they share."""

    _invalid = c.INVALID_CONTEXT
    _query, _retain, _release = lib.clGetContextInfo, lib.clRetainContext, lib.clReleaseContext
    _parts = ("_scope",)
    _scope: Scope

    num_devices = Info(c.CONTEXT_NUM_DEVICES, uint, "How many devices it has.")
    properties = Info(c.CONTEXT_PROPERTIES, intptr.each, "The keys and values that made it, then 0.")
    reference_count = Info(c.CONTEXT_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @property
    def devices(self) -> list[Device]:
        """Its devices."""
        return [device._twin() for device in self._scope.devices.values()]

    @staticmethod
    def _of(scope: Scope) -> Context:
        context = Context()
        context._handle, context._scope, context._cache = scope.handle, scope, scope.cache
        return context

    @classmethod
    def _adopt(cls, handle: int) -> Context:
        context = Context._of(Scope.of(handle))
        context._handle = handle
        return context

    def _describe(self) -> str:
        return "on " + ", ".join(repr(device.name) for device in self.devices)

    def queue(self, device: Device, properties: int = 0) -> Queue:
        """A command queue. `properties` is a set of `QUEUE_` bits."""
        return Queue._create(self._scope, device, properties)

    def user_event(self) -> UserEvent:
        """An event that completes when you call its `set_status`."""
        return UserEvent._create(self._scope)

    def sampler(self, normalized_coords: bool, addressing_mode: int, filter_mode: int) -> Sampler:
        """A sampler with an `ADDRESS_` mode and a `FILTER_` mode."""
        return Sampler._create(self._scope, normalized_coords, addressing_mode, filter_mode)

    def buffer(self, flags: int, size: int) -> BufferObj:
        """A buffer of `size` bytes, whose contents are undefined. `flags` is a set of `MEM_` bits."""
        return create_buffer(self._scope, flags, size, None)

    def buffer_sv(self, flags: int, data: host.Data) -> BufferObj:
        """A buffer that holds `data`. `flags` must have `MEM_COPY_HOST_PTR` or `MEM_USE_HOST_PTR`."""
        return create_buffer(self._scope, flags, None, data)

    def image(
        self, flags: int, channel_order: int, channel_type: int, type: int, width: int, height: int,
        depth: int = 0, array_size: int = 0, row_pitch: int = 0, slice_pitch: int = 0,
        num_mip_levels: int = 0, num_samples: int = 0, data: host.Data = None,
    ) -> Image:  # fmt: skip
        """An image of any `MEM_OBJECT_` type. For `MEM_OBJECT_IMAGE1D_BUFFER`, `data` is the buffer."""
        if num_mip_levels or num_samples:
            cause = f"num_mip_levels and num_samples must be 0, not {num_mip_levels} and {num_samples}"
            raise error("clCreateImage", c.INVALID_IMAGE_DESCRIPTOR, cause)
        sizes, pitches = (width, height, depth, array_size), (row_pitch, slice_pitch)
        return create_image(self._scope, flags, (channel_order, channel_type, type), sizes, pitches, data)

    def image2d(
        self, flags: int, channel_order: int, channel_type: int, width: int, height: int,
        row_pitch: int = 0, data: host.Data = None,
    ) -> Image:  # fmt: skip
        """A 2D image, with the pixels of `data` if `flags` asks to copy or use them."""
        kind = channel_order, channel_type, c.MEM_OBJECT_IMAGE2D
        return create_image(self._scope, flags, kind, (width, height, 0, 0), (row_pitch, 0), data)

    def image3d(
        self, flags: int, channel_order: int, channel_type: int, width: int, height: int, depth: int,
        row_pitch: int = 0, slice_pitch: int = 0, data: host.Data = None,
    ) -> Image:  # fmt: skip
        """A 3D image, with the pixels of `data` if `flags` asks to copy or use them."""
        kind = channel_order, channel_type, c.MEM_OBJECT_IMAGE3D
        return create_image(
            self._scope, flags, kind, (width, height, depth, 0), (row_pitch, slice_pitch), data
        )

    def supported_image_formats(self, flags: int, image_type: int) -> list[tuple[int, int]]:
        """Each `(channel_order, channel_type)` that images of these flags and this type can have."""
        arguments = (
            self._handle,
            unsigned(flags, "flags"),
            within(image_type, 0, 0xFFFFFFFF, "the image type"),
        )
        return listed(lib.clGetSupportedImageFormats, "cl_image_format", *arguments)

    def gl_buffer(self, flags: int, buffer: int) -> BufferObj:
        """A buffer that shares an OpenGL buffer object."""
        return gl.share(BufferObj, self._scope, lib.clCreateFromGLBuffer, flags, buffer)

    def gl_renderbuffer(self, flags: int, renderbuffer: int) -> Image:
        """An image that shares an OpenGL renderbuffer."""
        return gl.share(Image, self._scope, lib.clCreateFromGLRenderbuffer, flags, renderbuffer)

    def gl_texture(self, flags: int, target: int, miplevel: int, texture: int) -> Image:
        """An image that shares a level of an OpenGL texture."""
        return gl.share(Image, self._scope, lib.clCreateFromGLTexture, flags, target, miplevel, texture)

    gl_texture2d = gl_texture3d = gl_texture

    def program_with_source(self, source: Source) -> Program:
        """An unbuilt program. With a `Path`, the files beside it can be included."""
        return from_source(self._scope, source)

    def program_with_binary(
        self, devices: Devices, binaries: Iterable[host.Data]
    ) -> tuple[Program, list[int]]:
        """An unbuilt program from one binary for each device, and each binary's status."""
        return from_binaries(self._scope, devices, binaries)

    def program_with_built_in_kernels(self, devices: Devices, kernel_names: str | Iterable[str]) -> Program:
        """A program of built-in kernels, named in a list or separated by semicolons."""
        return from_built_in_kernels(self._scope, devices, kernel_names)

    def build_program(self, program: Program | Source, options: str | None = None) -> Program:
        """Build a program, or source, for every device. A failure raises `BuildError` with the log."""
        program = program if isinstance(program, Program) else self.program_with_source(program)
        program.build(None, options)
        return program

    def build_program_async(self, program: Program | Source, options: str | None = None) -> builds.Build:
        """Start `build_program` in the background. Await the result for the program."""
        program = program if isinstance(program, Program) else self.program_with_source(program)
        return program.build_async(None, options)

    def link_program(
        self, devices: Devices | None, options: str | None, programs: Iterable[Program],
        notify: ProgramNotify = None,
    ) -> Program:  # fmt: skip
        """Link compiled programs into a new one, for all devices if `devices` is `None`."""
        return builds.linking(self._scope, devices, options, programs, notify)._run()

    def link_program_async(
        self, devices: Devices | None, options: str | None, programs: Iterable[Program],
        notify: ProgramNotify = None,
    ) -> builds.Build:  # fmt: skip
        """Start `link_program` in the background. Await the result for the program."""
        return builds.linking(self._scope, devices, options, programs, notify)._start()


def _property_table(properties: Properties) -> dict[int, Any]:
    if isinstance(properties, Mapping):
        return dict(properties)
    words = list(properties or ())
    if len(words) % 2 and words.pop() != 0:
        raise error(
            "clCreateContext", c.INVALID_PROPERTY, f"properties must be keys and values: {properties}"
        )
    table = dict(zip(words[::2], words[1::2], strict=True))
    if 2 * len(table) != len(words):
        raise error(
            "clCreateContext", c.INVALID_PROPERTY, f"a key stands twice in the properties {properties}"
        )
    return table


def with_platform(properties: Properties, platform: platform_module.Platform) -> dict[int, Any]:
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
    platform = table.get(c.CONTEXT_PLATFORM, chosen[0].platform)
    for device in chosen:
        if platform not in (device.platform, device.platform.id):
            real = any(platform in (each, each.id) for each in platform_module.platforms())
            code = c.INVALID_DEVICE if real else c.INVALID_PLATFORM
            raise error("clCreateContext", code, f"{device!r} is not a device of {platform!r}")
        if c.GL_CONTEXT_KHR in table and "_gl_sharing" not in device.extensions:
            raise error("clCreateContext", c.INVALID_OPERATION, f"{device!r} cannot share with OpenGL")
    handles = list({device._handle: None for device in chosen})
    words = [word for key in table for word in (unsigned(key, "a key"), _property_value(key, table[key]))]
    token = watcher.listen(_listener(notify))
    try:
        arguments = [*words, 0] if words else NULL, len(handles), handles, _ON_NOTICE, token
        raw = call(lib.clCreateContext, *arguments, cause=f"for {chosen} with the properties {table}")
        scope = Scope(owner(lib.clReleaseContext)(raw), list(map(int, handles)))
    except BaseException:
        del watcher.listeners[token]
        raise
    scope.token = token
    return Context._of(scope)


def context_from_type(
    properties: Properties = None, type: int = c.DEVICE_TYPE_DEFAULT, notify: Notify = None
) -> Context:
    """A context for the devices of a `DEVICE_TYPE_`, on the first platform with one unless one is named."""
    table, everything = _property_table(properties), platform_module.platforms()
    named = table.get(c.CONTEXT_PLATFORM)
    candidates = [platform for platform in everything if named in (None, platform, platform.id)]
    if not candidates:
        raise error(
            "clCreateContextFromType", c.INVALID_PLATFORM, f"CONTEXT_PLATFORM {named!r} is no platform"
        )
    for platform in candidates:
        if devices := platform.devices(type):
            return context(with_platform(table, platform), devices, notify)
    raise error(
        "clCreateContextFromType", c.DEVICE_NOT_FOUND, f"{candidates} has no device of type {type:#x}"
    )
