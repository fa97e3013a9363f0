"""Checks each feature on each device, and ends with a table of feature against driver.

To try one driver, run `pytest tests/conformance --device NAME`.
"""

from collections import Counter, defaultdict
from functools import cache, partial

import pytest
from support import driver_of, known_defect

OUTCOMES = "passed", "failed", "xfailed", "skipped"
_outcomes = {}  # by feature, driver and test


@pytest.fixture
def defect(request, device):
    """`defect(driver, version, reason)` makes the test a strict expected failure on that driver."""
    return partial(known_defect, request, device)


@pytest.fixture(scope="session")
def built(ctx):
    """Builds each source once for each device, since builds take most of the suite's time."""
    return cache(ctx.build_program)


@pytest.fixture
def images(device):
    if not device.image_support:
        pytest.skip("the device has no images")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
    if device and (report.when == "call" or not report.passed):
        key = item.path.stem.removeprefix("test_").replace("_", " "), " ".join(driver_of(device)), item.nodeid
        _outcomes[key] = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
    return report


def pytest_terminal_summary(terminalreporter):
    if not _outcomes:
        return
    counts = defaultdict(Counter)
    for (feature, driver, _), outcome in _outcomes.items():
        counts[feature, driver][outcome] += 1
        counts["total", driver][outcome] += 1
    features, drivers = (sorted({key[axis] for key in _outcomes}) for axis in (0, 1))
    rows = [["feature", *drivers]]
    for feature in [*features, "total"]:
        cells = ("/".join(str(counts[feature, driver][each]) for each in OUTCOMES) for driver in drivers)
        rows.append([feature, *cells])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    terminalreporter.section(f"conformance ({'/'.join(OUTCOMES)})")
    for name, *cells in rows:
        terminalreporter.write_line("   ".join([name.ljust(first), *map(str.rjust, cells, widths)]))
