"""Helpers that tests share."""

import os
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from clbind._core import pinned, staging, transfers
from clbind.conformance.cases.common import download, eventually, upload  # noqa: F401
from clbind.conformance.fixtures import driver_of

TESTS = Path(__file__).parent
ROOT = TESTS.parent
_OPEN_QUEUE = "import clbind as cl; queue = cl.default_queue(); ctx, device = queue.context, queue.device"


def known_defect(request, device, driver, version, reason):
    """Make the running test a strict expected failure on the driver whose version starts this way."""
    name, found = driver_of(device)
    if name == driver and found.startswith(version):
        request.applymarker(pytest.mark.xfail(reason=f"{driver} {found}: {reason}", strict=True))


class Child:
    """Runs Python in another process."""

    def __init__(self, environment, prelude=""):
        path = os.pathsep.join(filter(None, (str(TESTS), os.environ.get("PYTHONPATH"))))
        self.environment = os.environ | {"PYTHONPATH": path, "PYTHONFAULTHANDLER": "1"} | environment
        self.prelude = prelude

    def run(self, *arguments, timeout=120, status=0, **options):
        """Run `python ARGUMENTS`, which must end in time and with this status."""
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=timeout, **options
        )
        assert result.returncode == status, f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    def __call__(self, code, *, opened=True, **options):
        """Run code with `cl`, `queue`, `ctx` and `device` at hand, unless `opened` is false."""
        return self.run("-c", f"{self.prelude}\n{_OPEN_QUEUE * opened}\n{textwrap.dedent(code)}", **options)


# One work item that takes time in proportion to `rounds`.
BUSY = """kernel void busy(global uint *x, ulong rounds) {
    uint value = *x;
    for (ulong i = 0; i < rounds; i++) value = value * value + (uint)i;
    *x = value;
}"""


def long_kernel(queue, seconds):
    """A function that launches a kernel which runs for about this long."""
    kernel, cell = queue.context.build_program(BUSY).kernel("busy"), upload(queue.context, bytes(4))
    rounds, took = 1000, 0
    kernel(queue, 1, None, cell, 1).wait()
    while took < 0.05:
        rounds, start = rounds * 2, time.perf_counter()
        kernel(queue, 1, None, cell, rounds).wait()
        took = time.perf_counter() - start
    return lambda: kernel(queue, 1, None, cell, int(rounds * seconds / took))


def small_staging(set_attribute, slot=999, chunk=256):
    """Have transfers go through slots up to `slot` bytes, and through several chunks from there on."""
    set_attribute(pinned, "SLOT_SIZE", slot)
    set_attribute(transfers, "SMALL", 64)
    set_attribute(transfers, "LARGEST_DIRECT", slot)
    for name, value in ("SMALLEST_TRANSFER", slot + 1), ("CHUNK_SIZE", chunk), ("COPIERS", 3):
        set_attribute(staging, name, value)


def force_staging(queue):
    """Have a queue treat its device as a GPU with memory of its own."""
    state = queue._state
    state.has_own_memory, state.stages = True, state.in_order and not state.profiling
    if not (slots := pinned.slots_of(state)).free:
        slots.grow(state)
    return queue


@contextmanager
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


def needs_own_threads(device):
    if driver_of(device)[0] == "oclgrind":
        pytest.skip("Oclgrind runs commands in the calling thread")


def needs_program(found, name):
    """CI installs every outside program that a test compares with. Elsewhere the test is skipped."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
