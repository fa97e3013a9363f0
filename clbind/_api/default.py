"""The queue for programs that just want the best device."""

import os
import threading
from functools import cache

from .._native import constants as c
from .._native.errors import error
from .._native.installed import install_advice
from .._native.states import Released
from .base import wrap
from .device import Device
from .platform import platforms
from .queue import Queue


def devices_by_index() -> dict[str, Device]:
    """Every device, by `platform:device` index."""
    return {
        f"{p}:{d}": device for p, each in enumerate(platforms()) for d, device in enumerate(each.devices())
    }


def matching_devices(wanted: str) -> list[Device]:
    """The devices with this index, or with this text in their name or their platform's."""
    devices = devices_by_index()
    if not devices:
        raise error(
            "clGetDeviceIDs", c.DEVICE_NOT_FOUND, f"no OpenCL driver offers a device. {install_advice()}"
        )
    if wanted in devices:
        return [devices[wanted]]
    part = wanted.casefold()
    if found := [
        each for each in devices.values() if part in f"{each.name}\n{each.platform.name}".casefold()
    ]:
        return found
    choices = ", ".join(f"{index} ({device.name})" for index, device in devices.items())
    raise error("clGetDeviceIDs", c.DEVICE_NOT_FOUND, f"no device matches {wanted!r}; there are {choices}")


def _rank(device: Device) -> tuple[bool, ...]:
    simulated = (
        device.type & c.DEVICE_TYPE_GPU and device.type & c.DEVICE_TYPE_CPU
    )  # as Oclgrind says of itself
    gpu = device.type & c.DEVICE_TYPE_GPU
    usable = device.available and not device._state.is_too_old
    return usable, not simulated, bool(gpu), bool(gpu) and not device.host_unified_memory


@cache
def _shared() -> Queue:
    device = max(matching_devices(os.environ.get("CLBIND_DEVICE", "").strip()), key=_rank)
    return device.platform.context(None, device).queue(device)


_handed_out: list[Queue] = []
_choosing = threading.RLock()  # so that all threads get one queue


def default_queue() -> Queue:
    """A queue on the best device, GPU first, and the same on every call. It must have OpenCL 1.2 or later.

    `CLBIND_DEVICE` picks a device by `platform:device` index or by part of its name or its platform's.
    """
    with _choosing:
        if not _handed_out or isinstance(_handed_out[0]._state, Released):
            _handed_out[:] = [wrap(_shared()._state)]
        return _handed_out[0]
