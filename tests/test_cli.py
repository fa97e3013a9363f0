import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from support import ROOT, Child, needs_program

import clbind as cl
from clbind._native import installed, library

python = Child({})


def test_the_version_needs_no_driver_and_heads_the_changes():
    shown = Child({"CLBIND_LIBRARY": "/no/such/library"}).run("-m", "clbind", "--version").stdout
    assert shown.split() == ["clbind", (ROOT / "CHANGES").read_text(encoding="utf-8").split()[0]]


def test_info_agrees_with_clinfo(device):
    needs_program(
        shutil.which("clinfo") and library.load() == "libOpenCL.so.1", "clinfo with a system driver"
    )
    platforms = json.loads(python.run("-m", "clbind", "info", "--json").stdout)["platforms"]
    p, d = cl.platforms().index(device.platform), device.platform.devices().index(device)
    raw = subprocess.run(
        ["clinfo", "--raw", "-d", f"{p}:{d}"], capture_output=True, text=True, check=True
    ).stdout
    theirs = dict(re.findall(r"CL_DEVICE_(\w+) +(.*)", raw))
    compared = 0
    for name, value in platforms[p]["devices"][d].items():
        said = theirs.get(name.upper(), "").strip()
        # PoCL sizes these by the memory that is free at the moment.
        if name in ("global_mem_size", "max_mem_alloc_size", "max_clock_frequency", "image_max_buffer_size"):
            assert value == pytest.approx(int(said), rel=1)
        elif isinstance(value, bool) and said:
            assert said == ("CL_TRUE" if value else "CL_FALSE"), name
        elif said.isdigit() or name in ("name", "vendor", "version", "profile"):
            assert said == (" ".join(map(str, value)) if isinstance(value, list) else str(value).strip()), (
                name
            )
            compared += 1
    assert compared > 30


def test_readable_info(device):
    text = python.run("-m", "clbind", "info").stdout
    assert f": {device.name}\n" in text and re.search(rf"local_mem_size +{device.local_mem_size} \(", text)


def test_doctor_runs_each_device(device):
    assert f"({device.platform.name}): ran a kernel correctly" in python.run("-m", "clbind", "doctor").stdout


def test_doctor_names_each_problem(tmp_path, test_driver):
    entries = {"gone": "/no/such/libdriver.so", "other": "libm.so.6", "idle": test_driver}
    for name, path in entries.items():
        (tmp_path / f"{name}.icd").write_text(f"{path}\n")
    child = Child({"OCL_ICD_VENDORS": f"{tmp_path}/", "CLBIND_LIBRARY": str(test_driver)})
    report = child.run("-m", "clbind", "doctor", status=1).stdout
    assert re.search(r"gone\.icd: .* does not load: .*No such file", report)
    assert re.search(r"other\.icd: .* is no OpenCL driver", report)
    assert "FAILED: the kernel ran but gave wrong numbers" in report and installed.install_advice() in report


def test_build(child, tmp_path):
    path = tmp_path / "k.cl"
    path.write_text(
        "kernel void k(global const T *in, local int *l, uint n, float2 v, read_only image2d_t i) {}"
    )
    assert child.run("-m", "clbind", "build", path, "--options=-D T=short").stdout.splitlines() == [
        "k(global const short* in, local int* l, uint n, float2 v, read_only image2d_t i)",
        '  setf "mzI?m"  (set each ? with set_arg)',
    ]
    assert "unknown type name 'T'" in child.run("-m", "clbind", "build", path, status=1).stderr
    assert "No such file" in child.run("-m", "clbind", "build", tmp_path / "none.cl", status=1).stderr


def test_a_file_name_is_not_taken_for_source(ctx, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {}")
    with pytest.raises(TypeError, match=r"pathlib\.Path"):
        ctx.build_program(str(tmp_path / "k.cl"))


def test_demo_draws_and_overwrites_nothing(tmp_path):
    (tmp_path / "julia.png").write_text("mine")
    assert re.match(r"device: .+\nkernel: [\d.]+ ms", python.run("-m", "clbind", "demo", cwd=tmp_path).stdout)
    with Image.open(tmp_path / "julia-2.png") as picture:
        assert len(np.unique(np.asarray(picture).view("u4"))) > 300
    assert (tmp_path / "julia.png").read_text() == "mine"
