"""Finds out why OpenCL does or does not work. Drivers run only in child processes, since they may crash."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .._lowlevel import constants as c
from .._lowlevel import devices_by_index, library
from .pack import pack, unpack

_PATIENCE = 120  # seconds for one child


def _library() -> str:
    return library.load()


def _devices() -> str:
    return "\n".join(
        f"{index} {each.name} ({each.platform.name})" for index, each in devices_by_index().items()
    )


def _driver(path: str) -> str:
    if path == library.cpu_runtime():
        library.open_cpu_runtime(path)
    if not hasattr(ctypes.CDLL(path), "clGetExtensionFunctionAddress"):
        raise OSError("it loads, but is no OpenCL driver")
    return "loads"


def _kernel(index: str) -> str:
    device = devices_by_index()[index]
    context, result = device.platform.context(None, device), bytearray()
    queue = context.queue(device)
    numbers = context.buffer_sv(c.MEM_COPY_HOST_PTR, pack("l*", *range(64)))
    source = "kernel void square(global int *v) { v[get_global_id(0)] *= v[get_global_id(0)]; }"
    context.build_program(source).kernel("square")(queue, 64, None, numbers)
    queue.read_buffer(numbers, True, 0, numbers.size, result)
    if unpack("l*", result) != [number * number for number in range(64)]:
        raise RuntimeError("the kernel ran but gave wrong numbers; PoCL does so without a system linker")
    return "ran a kernel correctly"


def _in_child(check: str, *arguments: str) -> tuple[bool, str]:
    """Whether one of the functions above succeeded, and its answer or its error."""
    command = [sys.executable, "-m", __name__, check, *arguments]
    try:
        child = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return False, f"hung for {_PATIENCE} seconds"
    if child.returncode in (0, 1):
        return not child.returncode, (child.stderr if child.returncode else child.stdout).strip()
    return False, f"crashed with status {child.returncode} {child.stderr.strip()[-300:]}"


def _entries() -> Iterator[tuple[str, str | OSError]]:
    """Each place that names a driver, with the driver's library."""
    for path in filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)):
        yield "OCL_ICD_FILENAMES", path
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    for entry in (
        sorted(vendors.glob("*.icd")) if vendors.is_dir() else [vendors] * (vendors.suffix == ".icd")
    ):
        try:
            yield str(entry), os.fsdecode(entry.read_bytes()).removesuffix("\n")
        except OSError as failure:
            yield str(entry), failure
    if os.environ.get("OCL_ICD_VENDORS") and not vendors.is_dir() and vendors.suffix != ".icd":
        yield "OCL_ICD_VENDORS", str(vendors)
    if runtime := library.cpu_runtime():
        yield "the [cpu] extra, used when no other driver has a device", runtime


def doctor() -> int:
    """Report on the library, each driver entry and each device. Returns 1 if no device works."""
    print("library:", _in_child("_library")[1])
    print("drivers:")
    for place, path in list(_entries()) or [("no entry was found", "")]:
        if isinstance(path, OSError) or not path:
            print(f"  {place}: {path or 'no library is named'}")
        else:
            loaded, answer = _in_child("_driver", path)
            print(f"  {place}: {path!r} {answer if loaded else f'does not load: {answer}'}")

    print("devices:")
    listed, answer = _in_child("_devices")
    working = 0
    for line in answer.splitlines() if listed else ():
        works, outcome = _in_child("_kernel", line.split()[0])
        working += works
        print(f"  {line}: {outcome if works else f'FAILED: {outcome}'}")
    if not listed and library.INSTALL_ADVICE not in answer:
        print(f"  listing them failed: {answer}")
    if not working:
        print(f"No device works. {library.INSTALL_ADVICE}.")
    return 0 if working else 1


if __name__ == "__main__":
    try:
        print(globals()[sys.argv[1]](*sys.argv[2:]))
    except Exception as failure:
        sys.exit(str(failure))
