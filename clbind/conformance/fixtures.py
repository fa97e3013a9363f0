"""A pytest plugin. A test that needs `device` runs on every device, or on those of --device."""

import re
from collections.abc import Callable
from functools import cache

import pytest

from .._api import Context, Device, Program, Queue
from .._lowlevel import matching_devices

_DRIVERS = {
    "Portable Computing Language": "pocl",
    "Intel(R) OpenCL": "intel",
    "Oclgrind": "oclgrind",
    "NVIDIA CUDA": "nvidia",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", default="", help="a platform:device index, or part of a name")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "spec(title): the section of the specification that a case checks")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "device" in metafunc.fixturenames:
        devices = matching_devices(metafunc.config.getoption("--device"))
        names = ["-".join(driver_of(device)) for device in devices]
        metafunc.parametrize("device", devices, ids=names, scope="session")


def driver_of(device: Device) -> tuple[str, str]:
    """A short name and a version for a device's driver, such as ("pocl", "3.1")."""
    version = re.search(r"\d+(\.\d+)?", device.driver_version)
    return _DRIVERS.get(device.platform.name, device.platform.name), version[0] if version else ""


@pytest.fixture(scope="session")
def ctx(device: Device) -> Context:
    return device.platform.context(None, [device], lambda text, data: None)


@pytest.fixture
def queue(ctx: Context, device: Device) -> Queue:
    return ctx.queue(device)


@pytest.fixture(scope="session")
def build(ctx: Context) -> Callable[..., Program]:
    """`build(source, options)` builds each source once, since builds take most of the suite's time."""
    return cache(ctx.build_program)


@pytest.fixture
def images(device: Device) -> None:
    if not device.image_support:
        pytest.skip("the device has no images")
