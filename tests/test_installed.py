"""Drivers that are registered with the system, or in the Python environment, and those that are broken."""

import os
import shutil
import sys

import driver
import pytest
from support import Child, needs_posix

from clbind._native import installed

needs_cpu_extra = pytest.mark.skipif(not installed.cpu_runtime(), reason="it needs the [cpu] extra")
needs_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has a registry")
UNCHOSEN = {"OCL_ICD_VENDORS": "", "OCL_ICD_FILENAMES": "", "CLBIND_DEVICE": "", "CLBIND_LIBRARY": ""}
NAMES = "import clbind as cl; print(*(each.name for each in cl.platforms()), sep='\\n')"


@pytest.fixture
def vendors(tmp_path):
    (folder := tmp_path / "an environment" / "etc" / "OpenCL" / "vendors").mkdir(parents=True)
    return folder


def in_environment(vendors, **variables):
    return Child(UNCHOSEN | variables, f"import sys; sys.prefix = {str(vendors.parents[2])!r}")


def platforms(child):
    return child(NAMES, opened=False).stdout.splitlines()


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{} \r\n\r\n", "beside.so\n"], ids=ascii)
def test_an_environments_driver_joins_the_systems(vendors, test_driver, saved):
    shutil.copy(test_driver, vendors / "beside.so")
    (vendors / "mine.icd").write_bytes(saved.format(test_driver).encode())
    child = in_environment(vendors)
    child.prelude += "; from clbind._native import library; library.cpu_runtime = lambda: None"
    found = platforms(child)
    assert driver.PLATFORM_NAME in found
    if os.path.exists("/etc/OpenCL/vendors/pocl.icd"):
        assert "Portable Computing Language" in found


def test_children_inherit_no_trace_of_it(vendors, test_driver):
    (vendors / "mine.icd").write_text(str(test_driver))
    in_environment(vendors)("import os; assert os.environ['OCL_ICD_VENDORS'] == ''")


def test_an_environments_copy_of_a_driver_replaces_the_systems(vendors, test_driver):
    (vendors / "mine.icd").write_text(str(shutil.copy(test_driver, vendors / "libpocl.so.99")))
    found = platforms(in_environment(vendors))
    assert driver.PLATFORM_NAME in found and "Portable Computing Language" not in found


def test_the_variable_hides_an_environments_drivers(vendors, test_driver, tmp_path):
    (vendors / "mine.icd").write_text(str(test_driver))
    child = in_environment(vendors, OCL_ICD_VENDORS=f"{tmp_path}/")
    child.prelude += "; from clbind._native import library; library.cpu_runtime = lambda: None"
    assert "no OpenCL driver was found" in child(NAMES, opened=False, status=1).stderr


def test_doctor_reads_the_environment(vendors):
    (vendors / "gone.icd").write_text("no-such-driver")
    (vendors / "wide.icd").write_text("driver", encoding="utf-16")
    report = in_environment(vendors)("from clbind.tools.doctor import doctor; doctor()", opened=False).stdout
    assert "gone.icd: 'no-such-driver' does not load" in report
    assert "wide.icd: it does not name a library in plain text" in report


@needs_cpu_extra
@pytest.mark.parametrize("broken", [False, True])
def test_falling_back_names_a_broken_driver_once(no_system_driver, broken):
    no_system_driver.environment |= {
        "OCL_ICD_FILENAMES": "no-such-driver" * broken,
        "PYTHONWARNINGS": "always",
    }
    result = no_system_driver(f"{NAMES}; cl.platforms()")
    assert result.stdout == "Intel(R) OpenCL\n"
    assert result.stderr.count("does not start: no-such-driver") == broken
    assert broken or not result.stderr


@needs_cpu_extra
@needs_posix
def test_the_cpu_extra_serves_when_its_own_loader_has_started(no_system_driver):
    """In a conda environment, that is the loader which the name finds."""
    no_system_driver.environment["LD_LIBRARY_PATH"] = os.path.dirname(installed.cpu_runtime())
    assert platforms(no_system_driver) == ["Intel(R) OpenCL"]


@pytest.mark.parametrize(
    ("system", "machine", "has", "lacks"),
    [
        ("linux", "x86_64", ["[cpu]", "pocl-opencl-icd"], []),
        ("linux", "aarch64", ["pocl-opencl-icd"], ["[cpu]"]),
        ("win32", "AMD64", ['".[cpu]"'], ["Debian"]),
        ("darwin", "arm64", ["macOS"], ["[cpu]", "Debian"]),
    ],
)
def test_the_advice_fits_the_system(monkeypatch, system, machine, has, lacks):
    with monkeypatch.context() as patch:
        patch.setattr("platform.machine", lambda: machine)
        patch.setattr(sys, "platform", system)
        advice = installed.install_advice()
    assert all(each in advice for each in has) and not any(each in advice for each in lacks)


@needs_windows
def test_doctor_reads_the_registry():
    """A key of the user's stands in for the machine's, and is removed afterwards."""
    report = Child(UNCHOSEN)(
        r"""
        import os, winreg
        from clbind.tools.doctor import doctor
        display = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0001"
        def remove(parent, name):
            with winreg.OpenKey(parent, name) as key:
                while winreg.QueryInfoKey(key)[0]:
                    remove(key, winreg.EnumKey(key, 0))
            winreg.DeleteKey(parent, name)
        name = rf"Software\clbind-test-{os.getpid()}"
        winreg.HKEY_LOCAL_MACHINE = machine = winreg.CreateKey(winreg.HKEY_CURRENT_USER, name)
        try:
            vendors = winreg.CreateKey(machine, r"SOFTWARE\Khronos\OpenCL\Vendors")
            for library, value in (r"C:\gone.dll", 0), (r"C:\off.dll", 1), ("kernel32.dll", 0):
                winreg.SetValueEx(vendors, library, 0, winreg.REG_DWORD, value)
            gpu = winreg.CreateKey(machine, display)
            winreg.SetValueEx(gpu, "OpenCLDriverName", 0, winreg.REG_MULTI_SZ, [r"C:\gpu.dll"])
            doctor()
        finally:
            remove(winreg.HKEY_CURRENT_USER, name)
        """,
        opened=False,
    ).stdout
    for line in (
        r"Vendors: 'C:\gone.dll' does not load",
        r"Vendors: C:\off.dll is switched off",
        "Vendors: 'kernel32.dll' does not load: it loads, but is no OpenCL driver",
        r"0001: 'C:\gpu.dll' does not load",
    ):
        assert line in report
