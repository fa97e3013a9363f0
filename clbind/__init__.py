"""OpenCL for Python, with the API of Perl's OpenCL module and events that can be awaited."""

from .events.callbacks import INTERRUPT, poll
from .objects.builds import Build
from .objects.context import Context, context, context_from_type
from .objects.default import default_queue
from .objects.device import Device, SubDevice
from .objects.event import Event, UserEvent, wait_for_events, wait_for_events_async
from .objects.image import Image, Image1D, Image1DArray, Image1DBuffer, Image2D, Image2DArray, Image3D
from .objects.kernel import Kernel
from .objects.mapped import Mapped, MappedBuffer, MappedImage
from .objects.memory import Buffer, BufferObj, Memory
from .objects.platform import Platform, platforms
from .objects.program import Program
from .objects.queue import Queue
from .objects.sampler import Sampler
from .runtime.constants import *  # noqa: F403
from .runtime.errors import BuildError, OpenCLError, enum2str, err2str, errno
from .runtime.handles import Object
from .tools.pack import pack, unpack
