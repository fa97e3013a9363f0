import pytest
from each_device import driver_of

from clbind._lowlevel import devices_by_index, matching_devices


@pytest.fixture(scope="module")
def index(pytestconfig):
    """Of the one device behind the forwarding library."""
    wanted = matching_devices(pytestconfig.getoption("--device"))
    for index, device in devices_by_index().items():
        if device in wanted and driver_of(device)[0] in ("pocl", "intel"):
            return index
    pytest.skip("it needs PoCL or Intel's runtime, which pass these cases")
