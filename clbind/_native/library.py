"""Finds and opens the OpenCL library, on first use."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import constants as c
from .errors import error
from .extension import NULL, ffi, lib
from .installed import Entry, cpu_runtime, environment_entries, install_advice, system_entries
from .shelter import sheltered

_SYSTEM_LIBRARY = {"win32": "OpenCL.dll", "darwin": "/System/Library/Frameworks/OpenCL.framework/OpenCL"}.get(
    sys.platform, "libOpenCL.so.1"
)

# Intel's runtime has empty RUNPATH entries, so it would look for these in the current directory.
_INTEL_SYSTEM_NEEDS = "libdl.so.2 librt.so.1 libm.so.6 libpthread.so.0 libz.so.1 libgcc_s.so.1 libstdc++.so.6"
_INTEL_OWN_NEEDS = "libintlc.so.5 libimf.so libsvml.so libirng.so"

_lock = threading.RLock()
_path: str | None = None


def load() -> str:
    """Open the library if need be, and return its name."""
    global _path
    with _lock:
        if _path is None:
            _path = sheltered(_choose, opening=True)
        return _path


def in_use() -> bool:
    """Whether this process has opened the library itself."""
    return _path is not None and not lib.clbind_forked


def _choose() -> str:
    simulator = _preloaded_oclgrind()
    if chosen := simulator or os.environ.get("CLBIND_LIBRARY"):
        try:
            _bind(chosen)
        except OSError as cause:
            origin = "the preloaded " if simulator else "CLBIND_LIBRARY="
            raise _not_found(f"{origin}{chosen} does not load ({cause})") from None
        return chosen

    loader, problem, platforms = _SYSTEM_LIBRARY, "", []
    try:
        with _also_loading([each for each in environment_entries() if not each.problem]):
            loader = _bind_loader()
            platforms = _platforms()
    except OSError as cause:
        problem = f"no OpenCL library was found ({cause})"
    if not any(map(_has_device, platforms)) and (runtime := cpu_runtime()):
        try:
            open_cpu_runtime(runtime)
        except OSError as cause:
            problem = f"Intel's CPU runtime at {runtime} does not load ({cause})"
        else:
            _warn_of_broken_drivers(len(platforms))
            # No loader would find it now: one reads its list once, and no variable in an elevated process.
            _bind(runtime)
            return runtime
    if problem:
        raise _not_found(problem)
    return loader


def _bind_loader() -> str:
    """Bind the system's loader, or else the one of this Python environment."""
    own = os.path.join(sys.prefix, "Library/bin" if sys.platform == "win32" else "lib", _SYSTEM_LIBRARY)
    with suppress(OSError):
        _bind(_SYSTEM_LIBRARY)
        return _SYSTEM_LIBRARY
    _bind(loader := own if os.path.exists(own) else _SYSTEM_LIBRARY)
    return loader


@contextmanager
def _also_loading(entries: list[Entry]) -> Iterator[None]:
    """Have a loader that starts meanwhile read these entries beside the system's."""
    if not entries:
        yield
    elif sys.platform == "win32":
        listed = filter(None, [*(each.library for each in entries), os.environ.get("OCL_ICD_FILENAMES")])
        with _variable("OCL_ICD_FILENAMES", os.pathsep.join(listed)):
            yield
    else:  # One folder is all that every loader takes.
        from tempfile import TemporaryDirectory

        # The environment's copy of a driver replaces the system's. Two PoCLs in one process crash.
        own = {each.driver for each in entries}
        files = [each for each in system_entries() if each.place.endswith(".icd") and not each.problem]
        with TemporaryDirectory() as folder:
            for number, entry in enumerate([*(each for each in files if each.driver not in own), *entries]):
                with open(os.path.join(folder, f"{number:03}.icd"), "wb") as file:
                    file.write(os.fsencode(entry.library + "\n"))
            with _variable("OCL_ICD_VENDORS", folder + os.sep):
                yield


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    """Set a variable for a while. Child processes must not inherit it."""
    before = os.environ.get(name)
    try:
        os.environ[name] = value
        yield
    finally:
        os.environ.pop(name, None)
        if before is not None:
            os.environ[name] = before


def _warn_of_broken_drivers(platforms: int) -> None:
    """A driver that starts but has no hardware to drive, as Mesa's often does, is not broken."""
    entries = {each.driver: each for each in (*system_entries(), *environment_entries()) if not each.problem}
    if len(entries) > platforms:
        named = ", ".join(f"{each.library} ({each.place})" for each in entries.values())
        warnings.warn(
            f"clbind falls back to Intel's CPU runtime, since an installed driver does not start: {named}. "
            "`python -m clbind doctor` checks each",
            RuntimeWarning,
            stacklevel=1,
        )


def _preloaded_oclgrind() -> str | None:
    """The library that the `oclgrind` command puts in the loader's place. Opening the loader misses it."""
    preloaded = os.environ.get("DYLD_INSERT_LIBRARIES" if sys.platform == "darwin" else "LD_PRELOAD", "")
    for path in preloaded.replace(":", " ").split():
        if os.path.basename(path).startswith("liboclgrind-rt."):
            return path
    return None


def _not_found(problem: str) -> Exception:
    return error("clGetPlatformIDs", c.PLATFORM_NOT_FOUND_KHR, f"{problem}. {install_advice()}")


def _bind(path: str) -> None:
    import ctypes

    library = ctypes.CDLL(path)
    for index, name in enumerate(ffi.string(lib.clbind_entry_names).decode().split()):
        address = ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value
        lib.clbind_entries[index] = ffi.cast("void *", address or 0)


def _platforms() -> list[int]:
    platforms = ffi.new("cl_platform_id[]", 64)
    lib.clGetPlatformIDs(len(platforms), platforms, NULL)
    return list(filter(None, platforms))


def _has_device(platform: int) -> bool:
    return not lib.clGetDeviceIDs(platform, c.DEVICE_TYPE_ALL, 0, NULL, ffi.new("cl_uint *"))


def mend_environment() -> None:
    """Undo a loader's damage. NVIDIA's cuts this list short in place, which hides drivers from children."""
    if filenames := os.environ.get("OCL_ICD_FILENAMES"):
        os.putenv("OCL_ICD_FILENAMES", filenames)


def open_cpu_runtime(runtime: str) -> None:
    """Load the [cpu] extra's driver, after all that it needs."""
    import ctypes

    if sys.platform == "linux":
        own = [os.path.join(os.path.dirname(runtime), name) for name in _INTEL_OWN_NEEDS.split()]
        for need in _INTEL_SYSTEM_NEEDS.split() + own:
            ctypes.CDLL(need)
    ctypes.CDLL(runtime)


def call_glx(name: str) -> int:
    """What a GLX function returns, or 0 if the process has not loaded GLX."""
    import ctypes

    for path in (None, "libGLX.so.0", "libGL.so.1"):
        try:
            function = getattr(ctypes.CDLL(path, mode=getattr(os, "RTLD_NOLOAD", 0)), name)
        except (OSError, AttributeError, TypeError):
            continue
        function.restype = ctypes.c_size_t
        return int(function())
    return 0


def _forget_parent() -> None:
    global _lock
    _lock = threading.RLock()
    if _path is not None:
        lib.clbind_forked = 1


if not lib.clbind_make_locks():
    raise MemoryError("clbind could not allocate its locks")
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
