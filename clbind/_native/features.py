"""What a device may lack. A loader jumps to a missing entry point unchecked, so each call asks here first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from . import constants as c
from .devices import DeviceState, PlatformState
from .errors import error
from .info import ask, boolean, text, uint, ulong
from .versions import SINCE, version_name


class Need(NamedTuple):
    """A version, or else an extension. Where the version leaves a thing optional, `test` tells."""

    version: tuple[int, ...] | None
    extension: str = ""
    test: Callable[[DeviceState], object] | None = None
    option: str = ""  # what `test` looks for

    def is_met_by(self, holder: DeviceState | PlatformState) -> bool:
        if self.extension and holder.has_extension(self.extension):
            return True
        if self.version is None or holder.version_number < self.version:
            return False
        return not self.test or (isinstance(holder, DeviceState) and bool(self.test(holder)))

    def require(self, state: Any, routine: str, what: str = "it", code: int = c.INVALID_OPERATION) -> None:
        """Raise unless a platform or a device meets it, or some device of an object's context."""
        if isinstance(state, DeviceState | PlatformState):
            holders = [state]
        else:
            holders = list(getattr(state, "context", state).devices.values())
        if not any(map(self.is_met_by, holders)):
            newer = version_name(self.version) if self.version else ""
            newer += f" with {self.option}" if self.option else ""
            wanted = " or ".join(filter(None, (newer, self.extension)))
            offers = ", and ".join(
                f"{each.name!r} offers {version_name(each.version_number)}" for each in holders
            )
            raise error(routine, code, f"{what} needs {wanted}, which is lacking: {offers}")


def require_entry(state: Any, routine: str) -> None:
    """Raise unless the driver is new enough to have an entry point."""
    Need(SINCE[routine]).require(state, routine)


def _answer(device: DeviceState, name: int, decode: Callable[[bytes], Any] = ulong) -> Any:
    if (answer := device.answers.get(name)) is None:
        answer = device.answers[name] = ask(device.query, device.handle, name, decode)
    return answer


def _svm(bit: int, option: str) -> Need:
    return Need((2, 0), "", lambda device: _answer(device, c.DEVICE_SVM_CAPABILITIES) & bit, option)


def _optional_from_3_0(version: tuple[int, int], test: Callable[[DeviceState], object], option: str) -> Need:
    return Need(version, "", lambda device: device.version_number < (3, 0) or test(device), option)


def _flag(name: int) -> Callable[[DeviceState], object]:
    return lambda device: _answer(device, name, boolean)


def _enqueues(bit: int) -> Callable[[DeviceState], object]:
    return lambda device: _answer(device, c.DEVICE_DEVICE_ENQUEUE_CAPABILITIES) & bit


def _has_host_timer(device: DeviceState) -> int:
    return ulong.ask(PlatformState.query, device.platform.handle, c.PLATFORM_HOST_TIMER_RESOLUTION)


def il_versions(device: DeviceState) -> list[str]:
    """Such as `SPIR-V_1.2`."""
    return str(_answer(device, c.DEVICE_IL_VERSION, text)).split()


V2_0, V2_1, V2_2, V3_0 = Need((2, 0)), Need((2, 1)), Need((2, 2)), Need((3, 0))
VERSIONING = Need((3, 0), "cl_khr_extended_versioning")
SVM = _svm(c.DEVICE_SVM_COARSE_GRAIN_BUFFER, "shared virtual memory")
FINE_SVM = _svm(c.DEVICE_SVM_FINE_GRAIN_BUFFER, "DEVICE_SVM_FINE_GRAIN_BUFFER")
SVM_ATOMICS = _svm(c.DEVICE_SVM_ATOMICS, "DEVICE_SVM_ATOMICS")
SPIRV = Need((2, 1), "", lambda device: any("SPIR-V" in each for each in il_versions(device)), "SPIR-V")
PIPES = _optional_from_3_0((2, 0), _flag(c.DEVICE_PIPE_SUPPORT), "pipes")
DEVICE_QUEUES = _optional_from_3_0((2, 0), _enqueues(c.DEVICE_QUEUE_SUPPORTED), "device queues")
REPLACEABLE_QUEUE = _optional_from_3_0(
    (2, 1), _enqueues(c.DEVICE_QUEUE_REPLACEABLE_DEFAULT), "DEVICE_QUEUE_REPLACEABLE_DEFAULT"
)
SUB_GROUPS = Need((2, 1), "", lambda device: _answer(device, c.DEVICE_MAX_NUM_SUB_GROUPS, uint), "sub-groups")
TIMERS = Need((2, 1), "", _has_host_timer, "a host timer")
PROGRAM_DESTRUCTORS = Need((2, 2), "", lambda device: device.version_number < (3, 0), "OpenCL C++")
SUGGESTED_SIZE = Need((3, 1), "cl_khr_suggested_local_work_size")
SPIRV_QUERIES = Need((3, 1), "cl_khr_spirv_queries")
PRIORITY, THROTTLE = Need(None, "cl_khr_priority_hints"), Need(None, "cl_khr_throttle_hints")

OPTIONAL = {
    "svm": SVM,
    "fine_grained_svm": FINE_SVM,
    "svm_atomics": SVM_ATOMICS,
    "spirv": SPIRV,
    "pipes": PIPES,
    "device_queues": DEVICE_QUEUES,
    "sub_groups": SUB_GROUPS,
    "non_uniform_groups": Need((2, 0), "", lambda device: device.has_non_uniform_groups),
    "generic_address_space": _optional_from_3_0((2, 0), _flag(c.DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT), ""),
    "work_group_functions": _optional_from_3_0(
        (2, 0), _flag(c.DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT), ""
    ),
    "timers": TIMERS,
    "suggested_local_size": SUGGESTED_SIZE,
    "queue_priority": PRIORITY,
    "queue_throttle": THROTTLE,
}
