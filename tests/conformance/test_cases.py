"""Runs the suite on each device with the workarounds on. Exactly the known defects must show."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from each_device import driver_of

from clbind._lowlevel import devices_by_index
from clbind.conformance.catalogue import feature_in, files_for, matching
from clbind.conformance.results import FAULTS

KNOWN = tomllib.loads(Path(__file__).with_name("known_defects.toml").read_text("utf-8"))


def test_only_known_defects_show(device, tmp_path):
    driver = " ".join(driver_of(device))
    if driver not in KNOWN:
        pytest.skip(f"known_defects.toml has no table for {driver}; `clbind conformance` shows its defects")
    known = dict(KNOWN[driver])
    left_out, unsteady = known.pop("left_out", []), known.pop("unsteady", [])
    features = [f"{feature_in(path)}/" for path in files_for([])]
    chosen = [each for each in features if not each.startswith(tuple(left_out))]
    index = next(index for index, each in devices_by_index().items() if each == device)
    options = "--workarounds", "--device", index, "--json", tmp_path / "report.json"
    command = [
        sys.executable,
        "-m",
        "clbind",
        "conformance",
        *options,
        *(f"--only={each}" for each in chosen),
    ]
    assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode in (0, 1)

    [run] = json.loads((tmp_path / "report.json").read_bytes())["runs"]
    cases = {case["name"]: case for case in run["cases"] if case["outcome"] != "skipped"}
    unjudged = {name for pattern in unsteady for name in matching(list(cases), pattern)}
    patterns = [each for listed in known.values() for each in listed if not each.startswith(tuple(left_out))]
    matches = {pattern: matching(list(cases), pattern) for pattern in patterns}
    expected = set().union(*matches.values()) - unjudged
    faults = {name: case["detail"] for name, case in cases.items() if case["outcome"] in FAULTS}
    new = [f"{name}: {faults[name]}" for name in faults.keys() - expected - unjudged]
    assert not new, "\n\n".join(new)
    assert sorted(expected - faults.keys()) == [], "these pass, so take them out of known_defects.toml"
    assert [pattern for pattern, names in matches.items() if not names] == [], "these match no case that ran"
