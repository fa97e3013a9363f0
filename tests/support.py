"""Helpers that tests share."""

import mmap
import os
import signal
import subprocess
import sys
import sysconfig
import textwrap
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from each_device import driver_of

import clbind as cl
from clbind._core import pinned, staging, transfers
from clbind.conformance.cases.common import download, eventually, upload  # noqa: F401

TESTS = Path(__file__).parent
ROOT = TESTS.parent
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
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
        """Run `python ARGUMENTS`, which must end in time and with this status, unless that is `None`."""
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=timeout, **options
        )
        assert status in (result.returncode, None), (
            f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
        )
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


_STOPPABLE = """kernel void busy(global uint *x, global volatile const uint *stop, ulong rounds) {
    uint value = *x;
    for (ulong i = 0; i < rounds && !*stop; i++) value = value * value + (uint)i;
    *x = value;
}"""
_LONGEST_LOOP = {"rusticl": 50_000}  # llvmpipe ends any loop after 65535 rounds.


def _spinner(queue, stop):
    """A function that launches so many rounds, which end early once `stop` is not zero."""
    kernel, cell = queue.context.build_program(_STOPPABLE).kernel("busy"), upload(queue.context, bytes(4))
    longest = _LONGEST_LOOP.get(driver_of(queue.device)[0], sys.maxsize)

    def launch(rounds):
        return kernel(queue, int(rounds) // longest + 1, 1, cell, stop, min(int(rounds), longest))

    launch(1).wait()  # Drivers may compile at the first launch.
    return launch


@cache
def _rounds_per_second(device):
    """The best of many brief runs. Load only slows a run, and seldom strikes all of them."""
    context = device.platform.context(None, device)
    launch = _spinner(context.queue(device, cl.QUEUE_PROFILING_ENABLE), upload(context, bytes(4)))

    def seconds(rounds):
        (event := launch(rounds)).wait()
        return event.duration

    rounds, overhead = 1000, max(seconds(1) for _ in range(3))
    while min(seconds(rounds) for _ in range(3)) < min(0.001 + 10 * overhead, 0.05):
        rounds *= 2
    return rounds / min(seconds(rounds) for _ in range(20))


def long_kernel(queue, seconds):
    """A function that launches a kernel which runs for about this long, and longer under load."""
    launch = _spinner(queue, upload(queue.context, bytes(4)))
    return partial(launch, seconds * _rounds_per_second(queue.device))


@contextmanager
def lasting_kernel(queue):
    """Yields a function that launches a kernel which runs until the block ends.

    Where a running kernel cannot see the host's memory, it runs for two seconds.
    """
    if driver_of(queue.device)[0] not in ("pocl", "intel") or not queue.device.type & cl.DEVICE_TYPE_CPU:
        yield long_kernel(queue, 2)
        return
    stop = mmap.mmap(-1, mmap.PAGESIZE)
    launch = _spinner(queue, queue.context.buffer_sv(cl.MEM_USE_HOST_PTR, stop))
    try:
        yield partial(launch, 1 << 35)  # It ends within a minute or so if the test wrongly waits for it.
    finally:
        stop[0] = 1


def ctrl_c():
    """Press Ctrl-C, from any thread. On Windows `os.kill` would end the process."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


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
    """CI's main environment has every outside program that a test needs. Elsewhere the test is skipped."""
    if not found:
        (pytest.fail if os.environ.get("CLBIND_TEST_ALL") else pytest.skip)(f"{name} is not installed")


def type_check(paths, cache, *options):
    """Fail unless mypy accepts these programs."""
    needs_program(find_spec("mypy"), "mypy")
    Child({}).run(
        "-m",
        "mypy",
        "--follow-imports=silent",
        f"--cache-dir={cache}",
        *options,
        *paths,
        cwd=ROOT,
        timeout=300,
    )


needs_posix = pytest.mark.skipif(os.name != "posix", reason="it tests what only POSIX systems have")
