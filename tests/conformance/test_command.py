"""`clbind conformance` as a user runs it: in some other folder, on a driver with defects."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conformance import forwarder
from conformance.forwarder import Defect
from support import ROOT, eventually

from clbind.conformance.results import Run, counterparts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the forwarding library is for Linux")
NAME = '<script>"&]]>\x1b[2J\x01'
# It prints 32 MiB, and returns only once its log has been cut.
LOUD = """write(2, calloc(32, 1 << 20), 32 << 20);
    while (lseek(2, 0, SEEK_END) > 1 << 20) usleep(1000);
    return CL_INVALID_VALUE"""
TROUBLES = [
    Defect("", "clCreateSampler", "", 'fputs("last words <b>", stderr); abort()'),
    Defect("", "clCreateSubBuffer", "", "exit(0)"),
    Defect("", "clRetainProgram", "", 'fclose(fopen("hanging", "w")); for (;;) pause()'),
    Defect("", "clRetainKernel", "", 'system("sleep 100 & echo $! >helper"); abort()'),
    Defect("", "clRetainCommandQueue", "", LOUD),
    Defect("", "clGetDeviceInfo", "", "if (name == CL_DRIVER_VERSION) return CL_INVALID_VALUE"),
    Defect("", "clRetainEvent", "", 'setenv("DAMAGED", "", 1); return CL_INVALID_VALUE'),
    Defect("", "clEnqueueReadBuffer", "", 'if (getenv("DAMAGED")) abort()'),
    Defect(
        "",
        "clGetDeviceInfo",
        "",
        r"""if (name == CL_DEVICE_NAME) {
            const char text[] = "<script>\"&]]>\033[2J\001";
            if (value) memcpy(value, text, sizeof text);
            if (needed) *needed = sizeof text;
            return 0;
        }""",
    ),
]
ABORTS, EXITS, HANGS, FAILS, PASSES = (
    f"errors/accepts[cl{name}]"
    for name in ("CreateSampler", "CreateSubBuffer", "RetainProgram", "RetainEvent", "GetEventProfilingInfo")
)
REPORTS = ["--json", "out.json", "--junit", "out.xml", "--html", "out.html"]


def only(*names):
    return [word for name in names for word in ("--only", name)]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    (folder / "switch").write_bytes(forwarder.ALL.to_bytes(4, sys.byteorder))
    return {
        "CLBIND_LIBRARY": str(forwarder.build(folder, TROUBLES)),
        "PLANTED_DEFECT": str(folder / "switch"),
    }


@pytest.fixture
def start(tmp_path, index, troubled):
    # None of these may disturb it.
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)", "utf-8")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option", "utf-8")

    def start(*arguments, driver=troubled, output=subprocess.PIPE):
        return subprocess.Popen(
            [sys.executable, "-m", "clbind", "conformance", "--device", index, *arguments],
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_ADDOPTS": "-k nothing"} | driver,
            cwd=tmp_path,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    return start


@pytest.fixture
def run(start):
    def run(*arguments, status, **options):
        process = start(*arguments, **options)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == status and "Traceback" not in output, output
        return output

    return run


def cases_in(folder):
    [found] = json.loads((folder / "out.json").read_bytes())["runs"]
    return {case["name"]: case for case in found["cases"]}


def test_crashes_and_hangs_cost_one_case_each(run, tmp_path):
    output = run(*only(ABORTS, EXITS, HANGS, FAILS, PASSES), "--timeout", "3", *REPORTS, status=1)
    cases = cases_in(tmp_path)
    outcomes = {EXITS: "crashed", ABORTS: "crashed", HANGS: "hung", FAILS: "failed", PASSES: "passed"}
    assert {name: case["outcome"] for name, case in cases.items()} == outcomes
    assert [case.get("worked_around") for case in cases.values()] == [False] * 4 + [None]
    assert "SIGABRT\nlast words <b>" in cases[ABORTS]["detail"]
    assert "expected SUCCESS, got INVALID_VALUE" in output and "Specification: Event Objects" in output
    assert "\x1b" not in output

    report = json.loads((tmp_path / "out.json").read_bytes())
    assert (report["format"], report["runs"][0]["device"], report["runs"][0]["complete"]) == (1, NAME, True)
    [suite] = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "1", "3"]
    assert '<script>"&]]>' in suite.get("name")
    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, _: tags.append(tag), texts.append
    page.feed((tmp_path / "out.html").read_text("utf-8"))
    assert not {"script", "b", "link", "img"} & set(tags)
    assert all(text in "".join(texts) for text in ('<script>"&]]>', "last words <b>", HANGS))

    rerun = shlex.split(cases[FAILS]["detail"].partition("Rerun: ")[2])
    run(*rerun[2:], *REPORTS, status=1)
    assert list(cases_in(tmp_path)) == [FAILS]


def test_a_driver_leaves_no_program_and_no_full_disk_behind(run, tmp_path):
    run(*only("errors/accepts[clRetainKernel]", "errors/accepts[clRetainCommandQueue]"), *REPORTS, status=1)
    assert [case["outcome"] for case in cases_in(tmp_path).values()] == ["failed", "crashed"]
    command_line = Path("/proc", (tmp_path / "helper").read_text("utf-8").strip(), "cmdline")
    with suppress(FileNotFoundError):
        assert command_line.read_bytes() == b""  # as a zombie has


def test_a_case_is_not_blamed_for_the_damage_of_another(run, tmp_path):
    run(*only("queries/reference_count[user_event]", "transfers/read[1@0]"), *REPORTS, status=1)
    assert [case["outcome"] for case in cases_in(tmp_path).values()] == ["failed", "passed"]


def test_reports_survive_a_full_log_and_an_odd_baseline(start, tmp_path):
    old = {"platform": None, "device": 1, "driver_version": None, "cases": []}
    (tmp_path / "old.json").write_text(json.dumps({"format": 1, "runs": [old]}), "utf-8")
    with open("/dev/full", "wb") as full:
        assert start(*only(PASSES), "--compare", "old.json", *REPORTS, output=full).wait(120) == 0
    assert list(cases_in(tmp_path)) == [PASSES]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "terminated"])
def test_interrupt_still_writes_the_reports(start, tmp_path, number):
    process = start(*only("errors/accepts[clFinish]", HANGS, PASSES), *REPORTS)
    eventually((tmp_path / "hanging").exists, 60)
    os.killpg(process.pid, number) if number == signal.SIGINT else process.terminate()
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 130 and "1 passed; stopped early" in output and "Traceback" not in output
    assert list(cases_in(tmp_path)) == ["errors/accepts[clFinish]"]
    assert "stopped early" in (tmp_path / "out.html").read_text("utf-8")


def test_fail_fast_and_compare(run, tmp_path):
    chosen = only(EXITS, FAILS, PASSES)
    run(*chosen, "--fail-fast", *REPORTS, status=1)
    assert list(cases_in(tmp_path)) == [EXITS]

    # As a Windows shell would save it
    (tmp_path / "old.json").write_text((tmp_path / "out.json").read_text("utf-8"), "utf-16")
    assert f"{FAILS}: new, failed" in run(*chosen, "--fail-fast", "--compare", "old.json", status=0)

    mended = run(*chosen, "--compare", "out.json", *REPORTS, status=0, driver={})
    assert f"{EXITS}: crashed -> passed" in mended
    broken = run(*only(FAILS, PASSES), "--fail-fast", "--compare", "out.json", *REPORTS, status=1)
    assert f"{FAILS}: passed -> failed" in broken and list(cases_in(tmp_path)) == [FAILS]


def test_workarounds_are_off_and_then_tried(run, tmp_path, device):
    if not device.driver_version.startswith("3.1+debian"):
        pytest.skip("it needs a defect of PoCL 3.1")
    name = "images/fill_a_region[Image1DBuffer]"
    run("--device", device.name, *only(name), *REPORTS, status=1, driver={})
    assert [cases_in(tmp_path)[name][key] for key in ("outcome", "worked_around")] == ["crashed", True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (only("contexts/no such case"), "no case matches 'contexts/no such case'; the features are"),
        ([*only("contexts/"), "--device", "no such device"], "no device matches"),
        (["--timeout", "nan"], "'nan' is not a number of seconds"),
        (["--json", "absent/out.json"], "there is no folder absent"),
        (["--json", "out", "--html", "./out"], "a file of its own"),
        (["--compare", "pytest.ini"], "pytest.ini is not a conformance report"),
        (["--compare", "newer.json"], "has format 2"),
        (["--compare", "newer.json", "--html", "newer.json"], "only --json may replace"),
        (["--compare", "absent.json"], "absent.json"),
    ],
)
def test_mistakes_are_named_before_anything_runs(run, tmp_path, arguments, cause):
    (tmp_path / "newer.json").write_text('{"format": 2}', "utf-8")
    assert cause in run(*arguments, status=2, driver={})


def test_runs_find_their_earlier_selves():
    earlier = [Run("A", "one", "1"), Run("A", "two", "1"), Run("B", "old name", "1")]
    now = [Run("B", "new name", "2"), Run("A", "new", "2"), Run("A", "one", "2"), Run("C", "one", "1")]
    assert counterparts(now, earlier) == [earlier[2], earlier[1], earlier[0], None]
