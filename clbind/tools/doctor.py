"""Finds out why OpenCL does or does not work. Drivers run only in child processes, since they may crash."""

import ctypes
import os
import subprocess
import sys
from tempfile import TemporaryFile

from .._lowlevel import constants as c
from .._lowlevel import devices_by_index, installed, library
from .pack import pack, unpack

_PATIENCE = 120  # seconds for one child


def _library() -> str:
    return library.load()


def _devices() -> str:
    return "\n".join(
        f"{index} {each.name} ({each.platform.name})" for index, each in devices_by_index().items()
    )


def _driver(path: str) -> str:
    if path == installed.cpu_runtime():
        library.open_cpu_runtime(path)
    # Loaders on Windows also search PATH, as mode 0 does.
    if not hasattr(
        ctypes.CDLL(path, winmode=None if os.path.isabs(path) else 0), "clGetExtensionFunctionAddress"
    ):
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
    command = [sys.executable, "-X", "utf8", "-W", "ignore", "-m", __name__, check, *arguments]
    # A process that a driver starts could keep a pipe open for ever.
    with TemporaryFile() as out, TemporaryFile() as errors:
        try:
            status = subprocess.run(command, stdout=out, stderr=errors, timeout=_PATIENCE).returncode
        except subprocess.TimeoutExpired:
            return False, f"hung for {_PATIENCE} seconds"
        (said := errors if status else out).seek(0)
        text = said.read().decode(errors="replace").strip()
    return not status, text if status in (0, 1) else f"crashed with status {status} {text[-300:]}"


def _entries() -> list[installed.Entry]:
    entries = installed.system_entries() + installed.environment_entries()
    if runtime := installed.cpu_runtime():
        entries.append(installed.Entry("the [cpu] extra, used when no other driver has a device", runtime))
    return entries


def _shown(path: str) -> str:
    """A stray carriage return must show, but a backslash of Windows must not double."""
    return f"'{path}'" if path.isprintable() else repr(path)


def doctor() -> int:
    """Report on the library, each driver entry and each device. Returns 1 if no device works."""
    print("library:", _in_child("_library")[1])
    print("drivers:" if (entries := _entries()) else "drivers: none is registered")
    for place, path, problem in entries:
        if problem:
            print(f"  {place}: {problem}")
        else:
            loaded, answer = _in_child("_driver", path)
            print(f"  {place}: {_shown(path)} {answer if loaded else f'does not load: {answer}'}")

    print("devices:")
    listed, answer = _in_child("_devices")
    working = 0
    for line in answer.splitlines() if listed else ():
        works, outcome = _in_child("_kernel", line.split()[0])
        working += works
        print(f"  {line}: {outcome if works else f'FAILED: {outcome}'}")
    if not listed and installed.install_advice() not in answer:
        print(f"  listing them failed: {answer}")
    if not working:
        print(f"No device works. {installed.install_advice()}.")
    return 0 if working else 1


if __name__ == "__main__":
    try:
        print(globals()[sys.argv[1]](*sys.argv[2:]))
    except Exception as failure:
        sys.exit(str(failure))
