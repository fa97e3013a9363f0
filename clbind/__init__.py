"""OpenCL for Python, with the API of Perl's OpenCL module and events that can be awaited."""

import typing as _typing

from .events import shutdown as _shutdown  # noqa: F401  # Its exit handler must follow those of the program.
from .events.callbacks import INTERRUPT as INTERRUPT
from .events.callbacks import poll as poll
from .runtime.constants import *  # noqa: F403
from .runtime.errors import BuildError as BuildError
from .runtime.errors import OpenCLError as OpenCLError
from .runtime.errors import enum2str as enum2str
from .runtime.errors import err2str as err2str
from .runtime.errors import errno as errno
from .runtime.handles import Object as Object

# These load on first use. The objects would add a third to the import, and NumPy much more.
_LAZY = {
    ".arrays.array": "Array pinned to_device zeros",
    ".arrays.dtypes": "dtype struct_dtype",
    ".arrays.images": "from_image to_image",
    ".arrays.pool": "Pool memory_pool",
    ".objects.builds": "Build",
    ".objects.context": "Context context context_from_type",
    ".objects.default": "default_queue",
    ".objects.device": "Device SubDevice",
    ".objects.event": "Event UserEvent wait_for_events wait_for_events_async",
    ".objects.image": "Image Image1D Image1DArray Image1DBuffer Image2D Image2DArray Image3D",
    ".objects.kernel": "Kernel",
    ".objects.mapped": "Mapped MappedBuffer MappedImage",
    ".objects.memory": "Buffer BufferObj Memory",
    ".objects.platform": "Platform platforms",
    ".objects.program": "Program",
    ".objects.queue": "Queue",
    ".objects.sampler": "Sampler",
    ".residency.passes": "Segment",
    ".residency.segmented": "SegmentedArray",
    ".residency.store": "Residency",
    ".tools.pack": "pack unpack",
    ".tools.trace": "trace",
    ".tuning.patterns": "Pattern",
    ".tuning.tune": "Tuned tune",
}

if _typing.TYPE_CHECKING:
    from .arrays.array import Array as Array
    from .arrays.array import pinned as pinned
    from .arrays.array import to_device as to_device
    from .arrays.array import zeros as zeros
    from .arrays.dtypes import dtype as dtype
    from .arrays.dtypes import struct_dtype as struct_dtype
    from .arrays.images import from_image as from_image
    from .arrays.images import to_image as to_image
    from .arrays.pool import Pool as Pool
    from .arrays.pool import memory_pool as memory_pool
    from .objects.builds import Build as Build
    from .objects.context import Context as Context
    from .objects.context import context as context
    from .objects.context import context_from_type as context_from_type
    from .objects.default import default_queue as default_queue
    from .objects.device import Device as Device
    from .objects.device import SubDevice as SubDevice
    from .objects.event import Event as Event
    from .objects.event import UserEvent as UserEvent
    from .objects.event import wait_for_events as wait_for_events
    from .objects.event import wait_for_events_async as wait_for_events_async
    from .objects.image import Image as Image
    from .objects.image import Image1D as Image1D
    from .objects.image import Image1DArray as Image1DArray
    from .objects.image import Image1DBuffer as Image1DBuffer
    from .objects.image import Image2D as Image2D
    from .objects.image import Image2DArray as Image2DArray
    from .objects.image import Image3D as Image3D
    from .objects.kernel import Kernel as Kernel
    from .objects.mapped import Mapped as Mapped
    from .objects.mapped import MappedBuffer as MappedBuffer
    from .objects.mapped import MappedImage as MappedImage
    from .objects.memory import Buffer as Buffer
    from .objects.memory import BufferObj as BufferObj
    from .objects.memory import Memory as Memory
    from .objects.platform import Platform as Platform
    from .objects.platform import platforms as platforms
    from .objects.program import Program as Program
    from .objects.queue import Queue as Queue
    from .objects.sampler import Sampler as Sampler
    from .residency.passes import Segment as Segment
    from .residency.segmented import SegmentedArray as SegmentedArray
    from .residency.store import Residency as Residency
    from .tools.pack import pack as pack
    from .tools.pack import unpack as unpack
    from .tools.trace import trace as trace
    from .tuning.patterns import Pattern as Pattern
    from .tuning.tune import Tuned as Tuned
    from .tuning.tune import tune as tune
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _LAZY.items():
            if name in names.split():
                import_module(".objects", __name__)  # Two threads must not enter its cycle at two places.
                return globals().setdefault(name, getattr(import_module(module, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *" ".join(_LAZY.values()).split()})

    __all__ = [name for name in __dir__() if name[0] != "_" and name not in ("events", "runtime")]
