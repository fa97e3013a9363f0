"""A pytest plugin. A test that needs `device` runs on every device, or on those of --device."""

import re

from clbind._lowlevel import matching_devices

_DRIVERS = {
    "Portable Computing Language": "pocl",
    "Intel(R) OpenCL": "intel",
    "Oclgrind": "oclgrind",
    "NVIDIA CUDA": "nvidia",
}


def pytest_addoption(parser):
    parser.addoption("--device", default="", help="a platform:device index, or part of a name")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        devices = matching_devices(metafunc.config.getoption("--device"))
        names = ["-".join(driver_of(device)) for device in devices]
        metafunc.parametrize("device", devices, ids=names, scope="session")


def driver_of(device):
    """A short name and a version for a device's driver, such as ("pocl", "3.1")."""
    version = re.search(r"\d+(\.\d+)?", device.driver_version)
    return _DRIVERS.get(device.platform.name, device.platform.name), version[0] if version else ""
