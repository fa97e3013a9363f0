"""The public classes and functions of the binding. The layers above import these from here."""

from .._native.errors import BuildError, OpenCLError, enum2str, err2str, errno
from .._native.versions import DotProductAcceleration, NameVersion, Version
from .._schedule.callbacks import INTERRUPT, poll
from .base import Object
from .build import Build
from .contexts import Context, context, context_from_type
from .default import default_queue
from .device import Device, SubDevice
from .event import Event, UserEvent, wait_for_events, wait_for_events_async
from .image import Image, Image1D, Image1DArray, Image1DBuffer, Image2D, Image2DArray, Image3D
from .kernel import Kernel
from .mapped import Mapped, MappedBuffer, MappedImage
from .memory import Buffer, BufferObj, Memory, Pipe
from .platform import Platform, platforms
from .program import Program
from .queue import Queue
from .sampler import Sampler
from .svm import SVM, MappedSVM

__all__ = [
    "INTERRUPT",
    "SVM",
    "Buffer",
    "BufferObj",
    "Build",
    "BuildError",
    "Context",
    "Device",
    "DotProductAcceleration",
    "Event",
    "Image",
    "Image1D",
    "Image1DArray",
    "Image1DBuffer",
    "Image2D",
    "Image2DArray",
    "Image3D",
    "Kernel",
    "Mapped",
    "MappedBuffer",
    "MappedImage",
    "MappedSVM",
    "Memory",
    "NameVersion",
    "Object",
    "OpenCLError",
    "Pipe",
    "Platform",
    "Program",
    "Queue",
    "Sampler",
    "SubDevice",
    "UserEvent",
    "Version",
    "context",
    "context_from_type",
    "default_queue",
    "enum2str",
    "err2str",
    "errno",
    "platforms",
    "poll",
    "wait_for_events",
    "wait_for_events_async",
]  # fmt: skip
