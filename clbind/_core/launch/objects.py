"""The parameters that take an image, a sampler, a pipe or a device queue."""

from __future__ import annotations

from typing import Any

from ..._native import constants as c
from ..._native.errors import error
from ..._native.states import state_or_none
from ..._schedule.context import ContextState
from ..device_queues import own_device_queue
from ..image import ImageState
from ..memory import SamplerState
from ..pipes import PipeState
from .parameters import ROUTINE, ObjectParameter


class ImageParameter(ObjectParameter):
    """An image of one type."""

    letters, noun = "m", "image"

    def __init__(self, label: str, context: ContextState, type_name: str = "", access: int = 0) -> None:
        super().__init__(label, context)
        self.access, self.is_depth = access, "_depth" in type_name
        self.type_name = type_name.replace("_depth", "").replace("_msaa", "")
        self.fragile = self.type_name in ("", "image1d_buffer_t")
        self.writes = access in (c.KERNEL_ARG_ACCESS_WRITE_ONLY, c.KERNEL_ARG_ACCESS_READ_WRITE)
        self.forbidden = {
            c.KERNEL_ARG_ACCESS_READ_ONLY: c.MEM_WRITE_ONLY,
            c.KERNEL_ARG_ACCESS_WRITE_ONLY: c.MEM_READ_ONLY,
            c.KERNEL_ARG_ACCESS_READ_WRITE: c.MEM_READ_ONLY | c.MEM_WRITE_ONLY,
        }.get(access, 0)

    def state_of(self, value: Any) -> ImageState:
        if value is None:
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} cannot be None")
        image: ImageState = self._member(value, ImageState)
        if self.type_name not in ("", image.kind.declared_as):
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} cannot be {value!r}")
        if self.is_depth and image.format[0] != c.DEPTH:
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} needs a depth image, not {value!r}")
        if image.host_address:
            self._check_alignment(image, image.element_size & -image.element_size)
        if image.flags & self.forbidden:
            cause = f"the access of {self.label} contradicts the flags {image.flags:#x} of {value!r}"
            raise error(ROUTINE, c.INVALID_ARG_VALUE, cause)
        return image


class SamplerParameter(ObjectParameter):
    """A sampler."""

    letters, fragile = "a", True

    def state_of(self, value: Any) -> Any:
        return self._member(value, SamplerState)


class PipeParameter(ObjectParameter):
    """A pipe. A `packet_size` of 0 is unknown."""

    letters, noun = "m", "pipe"

    def __init__(self, label: str, context: ContextState, packet_size: int = 0, access: int = 0) -> None:
        super().__init__(label, context)
        self.packet_size, self.access = packet_size, access

    def state_of(self, value: Any) -> PipeState:
        if value is None or isinstance(state_or_none(value), ImageState):
            raise error(ROUTINE, c.INVALID_MEM_OBJECT, f"{self.label} needs a pipe, not {value!r}")
        pipe: PipeState = self._member(value, PipeState)
        if self.packet_size not in (0, pipe.packet_size):
            cause = f"{self.label} has packets of {self.packet_size} bytes, so it cannot be {value!r}"
            raise error(ROUTINE, c.INVALID_ARG_VALUE, cause)
        return pipe


class QueueParameter(ObjectParameter):
    """A `queue_t`."""

    def state_of(self, value: Any) -> Any:
        return own_device_queue(self.context, value, self.label, ROUTINE, c.INVALID_DEVICE_QUEUE)


class Unusable(ObjectParameter):
    """A parameter for which no value is safe."""

    def __init__(self, label: str, context: ContextState, reason: str) -> None:
        super().__init__(label, context)
        self.reason = reason

    def state_of(self, value: Any) -> Any:
        raise error(ROUTINE, c.INVALID_ARG_VALUE, f"{self.label} {self.reason}")

    def check_letter(self, letter: str) -> None:
        self.state_of(None)
