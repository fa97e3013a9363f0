"""The child processes' side. Only they load a driver, so that the command outlives it."""

import faulthandler
import multiprocessing
import os
import reprlib
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import pytest

from .._api import Device, OpenCLError
from .._lowlevel import devices_by_index, matching_devices, turn_off_workarounds
from .catalogue import FOLDER, Case, feature_in
from .results import Result, Run, Spoiled, UsageError

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 400
_brief.maxlist = _brief.maxtuple = _brief.maxset = _brief.maxdict = 32


def main(job: Callable[..., None], pipe: Connection, log: Path, *arguments: object) -> None:
    """Do a job, with all that this process and its driver print going to the log."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent sees Ctrl-C too, and ends this process.
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in 1, 2:
        os.dup2(output, stream)
    faulthandler.enable()
    if sys.platform != "win32":
        import resource

        os.setsid()  # so that what the driver starts, such as a linker, can be ended with it
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name in "PYTEST_ADDOPTS", "PYTEST_PLUGINS":
        os.environ.pop(name, None)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    job(pipe, *arguments)


def end_group(child: int | None) -> None:
    """End a child and the programs that it has started."""
    if child and sys.platform != "win32":
        with suppress(OSError):  # There are none.
            os.killpg(child, signal.SIGKILL)


def _end_with_parent() -> None:
    cast(Any, multiprocessing.parent_process()).join()
    end_group(os.getpid())
    os._exit(1)


def _pytest(plugin: object, *arguments: str | Path) -> int:
    """Run pytest, untouched by the user's settings and plugins."""
    fixed = (
        "-qq -s --tb=short --import-mode=importlib --disable-plugin-autoload -p clbind.conformance.fixtures "
        "-p no:cacheprovider -p no:faulthandler -p no:logging -p no:warnings"
    )
    places = "-c", os.devnull, f"--rootdir={FOLDER}", f"--confcutdir={FOLDER}"
    return pytest.main([*fixed.split(), *places, *map(str, arguments)], [plugin])


def _name_of(item: pytest.Item) -> str:
    return f"{feature_in(item.path)}/{item.name.removeprefix('test_')}"


def survey(pipe: Connection, paths: Sequence[Path], wanted: str) -> None:
    """Send the cases of these files, and then an empty run for each wanted device, by its index."""
    if _pytest(lister := _Lister(), *paths):
        return
    pipe.send(lister.cases)
    try:
        devices = matching_devices(wanted)
        indexed = [(index, each) for index, each in devices_by_index().items() if each in devices]
        pipe.send({index: _empty_run(each) for index, each in indexed})
    except OpenCLError as failure:
        pipe.send(UsageError(str(failure)))


def _empty_run(device: Device) -> Run:
    def text(query: str) -> str:
        try:
            return " ".join(attrgetter(query)(device).splitlines())
        except OpenCLError:  # That is for a case to report, and no reason to run none.
            return "unknown"

    return Run(text("platform.name"), text("name"), text("driver_version"))


class _Lister:
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.cases = list(map(_case_of, session.items))
        return True


def _case_of(item: pytest.Item) -> Case:
    marker, fixtures = item.get_closest_marker("spec"), cast(pytest.Function, item).fixturenames
    section = marker.args[0] if marker else ""
    return Case(_name_of(item), item.path, section, "raw" in fixtures, "verify" in fixtures)


def serve(pipe: Connection, index: str, workarounds: bool) -> None:
    """For each case that arrives, send None as it starts and then its result and whether more may follow."""
    if not workarounds:
        turn_off_workarounds()
    server = _Server(pipe, devices_by_index()[index])
    while True:
        _pytest(server, server.wanted.path)


class _Server:
    """A pytest plugin, which runs cases in one session until one of another file is wanted."""

    def __init__(self, pipe: Connection, device: Device) -> None:
        self._pipe, self._device = pipe, device
        self.wanted: Case = pipe.recv()

    @pytest.fixture(scope="session")
    def device(self) -> Device:
        return self._device

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {_name_of(item): item for item in session.items}
        if self.wanted.name not in items:
            print(f"{self.wanted.path} did not load", flush=True)
            os._exit(1)
        while item := items.get(self.wanted.name):
            self._result = Result(self.wanted.name, "passed")
            self._pipe.send(None)
            # What follows is not known yet. Naming the module keeps its fixtures.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            self._pipe.send((self._result, True))
            self.wanted = self._pipe.recv()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        if call.excinfo and not self._result.is_fault:
            cause = call.excinfo.value
            skipped = isinstance(cause, pytest.skip.Exception)
            self._result.outcome = "skipped" if skipped else "failed"
            self._result.detail = str(cause) if skipped else _explanation(cause)
            if isinstance(cause, Spoiled):
                self._pipe.send((self._result, False))
                os._exit(0)
        if call.when == "call":
            call.excinfo = None  # or pytest would spend time on a report of its own
        return (yield)

    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        return "", "", ""  # No dots, since the log is for the driver's words.

    @pytest.hookimpl(wrapper=True)
    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> Generator[None, Any, Any]:
        """Cases put what they found on the left."""
        yield
        if op.endswith("in") and isinstance(right, str):
            return [[f"expected a text with{'out' * (op != 'in')} {left!r}, got {_brief.repr(right)}"]]
        relation = {"==": "", "in": "one of ", "not in": "none of "}.get(op, f"{op} ")
        return [[f"expected {relation}{_brief.repr(right)}, got {_brief.repr(left)}"]]


def _explanation(failure: BaseException) -> str:
    message = str(failure).partition("\nassert ")[0]  # pytest's part adds nothing to one that has the values.
    text = (message if "expected" in message else str(failure)).replace("assert expected", "expected")
    if not isinstance(failure, AssertionError | pytest.fail.Exception):
        text = f"expected no error, got {type(failure).__name__}: {text}"
    frames = traceback.extract_tb(failure.__traceback__)
    for frame in [each for each in frames if Path(each.filename).name.startswith("test_")][-1:]:
        text += f"\nAt {Path(frame.filename).name}:{frame.lineno}: {frame.line}"
    return text
