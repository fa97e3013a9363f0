"""A test that asks for `device`, `ctx`, `queue` or `child` runs on every device, or on those of --device.

The first three, with `build` and `images`, come from the plugin `clbind.conformance.fixtures`.
"""

import signal

import pytest
from hypothesis import HealthCheck, settings
from support import Child, driver_of

import clbind as cl
from clbind._api.default import devices_by_index
from clbind._native import installed

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require", default="", help="fail unless these drivers are found, as in pocl,intel")


def pytest_sessionstart(session):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job would ignore Ctrl-C.
    found = {driver_of(device)[0] for device in devices_by_index().values()}
    if missing := set(filter(None, session.config.getoption("--require").split(","))) - found:
        raise pytest.UsageError(f"these drivers were not found: {sorted(missing)}")


@pytest.fixture
def child(device):
    """Runs code in a process of its own, where a crash or a hang fails only this test."""
    index = next(index for index, each in devices_by_index().items() if each == device)
    return Child({"CLBIND_DEVICE": index})


@pytest.fixture(scope="session")
def test_driver(tmp_path_factory):
    """The path of the test driver's library."""
    import driver

    return driver.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def child_on_test_driver(test_driver):
    """As `child`, with `control` for the test driver."""
    prelude = f"import driver; control = driver.Control({str(test_driver)!r})"
    return Child({"CLBIND_LIBRARY": str(test_driver), "CLBIND_DEVICE": ""}, prelude)


@pytest.fixture
def no_system_driver(tmp_path):
    """A `Child` that sees only the [cpu] extra."""
    if any(each.place.startswith("HKLM") for each in installed.system_entries()):
        pytest.skip("the registry's drivers cannot be hidden")
    (tmp_path / "vendors").mkdir()
    return Child({"OCL_ICD_VENDORS": f"{tmp_path}/vendors/", "OCL_ICD_FILENAMES": "", "CLBIND_DEVICE": ""})


@pytest.fixture(params=["asyncio", "trio", "uvloop"])
def anyio_backend(request):
    if request.param == "uvloop":
        pytest.importorskip("uvloop", reason="uvloop has no Windows build")
        return "asyncio", {"use_uvloop": True}
    return request.param


@pytest.fixture
def polled():
    """Callbacks run only inside `cl.poll()`."""
    with cl.INTERRUPT.scope_block():
        yield
