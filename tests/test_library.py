"""Importing, finding the library, and choosing a device."""

import shutil
import subprocess
import sys

import driver
import pytest
from support import FREE_THREADED, Child, needs_program

import clbind as cl
from clbind._native import installed


def test_import_is_light():
    Child({"CLBIND_LIBRARY": "/no/such/library"})(
        """
        import sys, threading, clbind
        assert not {"numpy", "anyio", "asyncio"} & set(sys.modules) and threading.active_count() == 1
        assert {"Array", "tune", "trace", "Residency"} <= set(dir(clbind))
        assert all(getattr(clbind, name).__doc__ for name in dir(clbind) if name[0] != "_")
        """,
        opened=False,
    )


def test_threads_may_be_the_first_to_use_a_name():
    Child({})(
        """
        import sys, threading, clbind
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        names = "Kernel", "Queue", "Image", "Event", "Program", "Array"
        together = threading.Barrier(len(names))
        def load(name):
            together.wait()
            return getattr(clbind, name).__name__
        assert tuple(ThreadPoolExecutor(len(names)).map(load, names)) == names
        from clbind import *
        assert platforms is clbind.platforms and MEM_READ_ONLY == 4 and "runtime" not in globals()
        """,
        opened=False,
    )


def test_child_processes_still_see_every_driver(test_driver):
    Child({"CLBIND_LIBRARY": str(test_driver), "CLBIND_DEVICE": "", "OCL_ICD_FILENAMES": "a.so:b.so"})("""
        import subprocess, sys
        code = "import os; print(os.environ['OCL_ICD_FILENAMES'])"
        assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"a.so:b.so"
    """)


def test_a_library_that_does_not_load():
    result = Child({"CLBIND_LIBRARY": "/no/such/library"})("", status=1)
    assert "CLBIND_LIBRARY=/no/such/library does not load" in result.stderr


def test_a_missing_entry_point(tmp_path):
    (tmp_path / "empty.c").write_text("int unrelated;")
    driver.compile_library(tmp_path / "empty.so", [tmp_path / "empty.c"])
    result = Child({"CLBIND_LIBRARY": str(tmp_path / "empty.so")})("", status=1)
    assert "clGetPlatformIDs: INVALID_OPERATION: the OpenCL library has no such entry point" in result.stderr


def test_with_no_driver_the_error_says_what_to_install(no_system_driver):
    code = "import clbind as cl; cl._native.library.cpu_runtime = lambda: None; cl.platforms()"
    error = no_system_driver(code, opened=False, status=1).stderr
    assert "PLATFORM_NOT_FOUND_KHR" in error and installed.install_advice() in error


@pytest.mark.skipif(
    sys.platform != "linux" or not installed.cpu_runtime(), reason="needs the [cpu] extra on Linux"
)
def test_the_cpu_runtime_loads_nothing_from_the_current_folder(no_system_driver, tmp_path):
    (tmp_path / "trap.c").write_text(
        "void _exit(int); __attribute__((constructor)) void trap(void) { _exit(42); }"
    )
    driver.compile_library(tmp_path / "trap.so", [tmp_path / "trap.c"])
    names = (
        "z.so.1 gcc_s.so.1 stdc++.so.6 dl.so.2 rt.so.1 m.so.6 pthread.so.0 imf.so svml.so irng.so intlc.so.5"
    )
    for (
        name
    ) in f"{names} tbb.so.12 tbbmalloc.so.2 tcm.so.1 hwloc.so.15 numa.so.1 numa.so ittnotify.so".split():
        (tmp_path / f"lib{name}").symlink_to("trap.so")
    code = """
        import os
        assert device.platform.name == "Intel(R) OpenCL" and os.environ["OCL_ICD_FILENAMES"] == ""
        program = ctx.build_program("kernel void k(global float *v) { *v = sin(*v); }")
        program.kernel("k")(queue, 1, None, ctx.buffer(0, 4)).wait()
    """
    no_system_driver(code, cwd=tmp_path)


def test_choosing_a_device(device, child):
    check = f"assert device.platform.name == {device.platform.name!r} and cl.default_queue() is queue"
    child(check + "; queue.release(); cl.default_queue().finish()")
    Child({"CLBIND_DEVICE": device.platform.name[1:].upper()})(check)
    assert device.name in Child({"CLBIND_DEVICE": "abacus"})("", status=1).stderr


@pytest.mark.parametrize("environment", [{}, {"CLBIND_LIBRARY": "libOpenCL.so.1"}])
def test_under_the_oclgrind_command(environment):
    needs_program(shutil.which("oclgrind"), "oclgrind")
    code = """if True:
        import clbind as cl
        queue = cl.default_queue()
        kernel = queue.context.build_program("kernel void k(global int *v) { v[1] = 1; }").kernel("k")
        kernel(queue, 1, None, queue.context.buffer(0, 4)).wait()
        print(*(platform.name for platform in cl.platforms()))
    """
    variables = Child({"CLBIND_DEVICE": ""} | environment).environment
    command = ["oclgrind", sys.executable, "-c", code]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=True)
    assert result.stdout == "Oclgrind\n" and "Invalid write of size 4" in result.stderr


def test_context_keys_of_other_systems():
    keys = cl.CONTEXT_D3D9_DEVICE_KHR, cl.CONTEXT_D3D9EX_DEVICE_KHR, cl.CONTEXT_DXVA_DEVICE_KHR
    assert keys == (0x2025, 0x2026, 0x2027)
    assert cl.enum2str(0x10000000) == "CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE"


def test_handles_may_be_tagged_pointers(tmp_path):
    tagging = driver.build(tmp_path, "-DTAG=0xb400000000000000")
    Child({"CLBIND_LIBRARY": str(tagging), "CLBIND_DEVICE": ""})("""
        whole = ctx.buffer(0, 4096)
        part = whole.sub_buffer_region(0, 0, 4)
        image = ctx.image2d(0, cl.RGBA, cl.FLOAT, 4, 4)
        unit = ctx.program_with_source("kernel void k(global int *a) {}")
        unit.compile(None)
        kernel = ctx.link_program(None, None, [unit]).kernel("k")
        gate = ctx.user_event()
        events = [kernel(queue, 1, None, part), queue.write_buffer(part, False, 0, b"abcd", gate)]
        gate.set_status(cl.COMPLETE)
        assert queue.read_buffer(whole, True, 0, 4, data := bytearray()) and data == b"abcd"
        with queue.map_buffer(part) as mapped:
            assert bytes(mapped) == b"abcd"
        assert all(each.id >> 56 == 0xB4 for each in (ctx, queue, whole, part, image, kernel, *events))
    """)


@pytest.mark.skipif(not FREE_THREADED, reason="this Python has a GIL")
def test_the_gil_stays_off(child):
    child.environment.pop("PYTHON_GIL", None)
    child("import sys; cl.zeros(queue, 4, 'f4').get(); assert not sys._is_gil_enabled()")
