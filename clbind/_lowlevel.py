"""All that the layers above the binding may use beside its public names, which `_api` has."""

from ._api.base import wrap
from ._api.default import devices_by_index, matching_devices
from ._core import staging
from ._core.image import CHANNEL_CODES, CHANNEL_COUNTS, PACKED_TYPES, ImageState
from ._core.includes import Includes
from ._core.launch.geometry import TASK, work_size
from ._core.launch.kernel import KernelState
from ._core.launch.launcher import Launcher, as_events
from ._core.launch.objects import ImageParameter
from ._core.launch.parameters import BufferPointer, DeviceArray
from ._core.launch.types import BUILT_IN, SCALAR_CODES, DeviceType, built_in
from ._core.memory import ACCESS_BITS, BufferState
from ._core.pinned import page_locked
from ._core.program import from_source
from ._core.sources import Source, read_source
from ._core.transfers import read_buffer, write_buffer
from ._native import constants, host, installed, library
from ._native.errors import error, wrong_type
from ._native.extension import ffi, lib
from ._native.numbers import integer, unsigned, wrapped
from ._native.options import Options, checked_options
from ._native.quirks import turn_off_workarounds
from ._native.states import foreign, state_of, unwrap
from ._schedule import reaper
from ._schedule.commands import BARRIER, OUT_OF_MEMORY
from ._schedule.events import EventState
from ._schedule.gates import is_gated
from ._schedule.queues import QueueState, all_queues, recorders
from ._schedule.waits import await_status, wait_status
from ._schedule.workers import Job, Worker

__all__ = [
    "ACCESS_BITS",
    "BARRIER",
    "BUILT_IN",
    "CHANNEL_CODES",
    "CHANNEL_COUNTS",
    "OUT_OF_MEMORY",
    "PACKED_TYPES",
    "SCALAR_CODES",
    "TASK",
    "BufferPointer",
    "BufferState",
    "DeviceArray",
    "DeviceType",
    "EventState",
    "ImageParameter",
    "ImageState",
    "Includes",
    "Job",
    "KernelState",
    "Launcher",
    "Options",
    "QueueState",
    "Source",
    "Worker",
    "all_queues",
    "as_events",
    "await_status",
    "built_in",
    "checked_options",
    "constants",
    "devices_by_index",
    "error",
    "ffi",
    "foreign",
    "from_source",
    "host",
    "installed",
    "integer",
    "is_gated",
    "lib",
    "library",
    "matching_devices",
    "page_locked",
    "read_buffer",
    "read_source",
    "reaper",
    "recorders",
    "staging",
    "state_of",
    "turn_off_workarounds",
    "unsigned",
    "unwrap",
    "wait_status",
    "work_size",
    "wrap",
    "wrapped",
    "write_buffer",
    "wrong_type",
]  # fmt: skip
