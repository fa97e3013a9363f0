"""Finds and opens the OpenCL library, on first use."""

import os
import sys
import threading

from . import constants as c
from .errors import error
from .extension import NULL, ffi, lib
from .shelter import sheltered

_SYSTEM_LIBRARY = {"win32": "OpenCL.dll", "darwin": "/System/Library/Frameworks/OpenCL.framework/OpenCL"}.get(
    sys.platform, "libOpenCL.so.1"
)
INSTALL_ADVICE = (
    "Install your GPU's OpenCL driver, or a CPU driver: clbind's [cpu] extra (pip install '.[cpu]' in its "
    "checkout) or PoCL (apt install pocl-opencl-icd)"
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

    problem = None
    try:
        _bind(_SYSTEM_LIBRARY)
    except OSError as cause:
        problem = f"no OpenCL library was found ({cause})"
    if (problem or not _has_device()) and (runtime := cpu_runtime()):
        try:
            return _bind_cpu_runtime(runtime)
        except OSError as cause:
            problem = f"Intel's CPU runtime at {runtime} does not load ({cause})"
    if problem:
        raise _not_found(problem)
    return _SYSTEM_LIBRARY


def _preloaded_oclgrind() -> str | None:
    """The library that the `oclgrind` command puts in the loader's place. Opening the loader misses it."""
    preloaded = os.environ.get("DYLD_INSERT_LIBRARIES" if sys.platform == "darwin" else "LD_PRELOAD", "")
    for path in preloaded.replace(":", " ").split():
        if os.path.basename(path).startswith("liboclgrind-rt."):
            return path
    return None


def _not_found(problem: str) -> Exception:
    return error("clGetPlatformIDs", c.PLATFORM_NOT_FOUND_KHR, f"{problem}. {INSTALL_ADVICE}")


def _bind(path: str) -> None:
    import ctypes

    library = ctypes.CDLL(path)
    for index, name in enumerate(ffi.string(lib.clbind_entry_names).decode().split()):
        address = ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value
        lib.clbind_entries[index] = ffi.cast("void *", address or 0)


def _has_device() -> bool:
    platforms, count = ffi.new("cl_platform_id[]", 64), ffi.new("cl_uint *")
    lib.clGetPlatformIDs(len(platforms), platforms, NULL)
    return any(p and lib.clGetDeviceIDs(p, c.DEVICE_TYPE_ALL, 0, NULL, count) == 0 for p in platforms)


def mend_environment() -> None:
    """Undo a loader's damage. NVIDIA's cuts this list short in place, which hides drivers from children."""
    if filenames := os.environ.get("OCL_ICD_FILENAMES"):
        os.putenv("OCL_ICD_FILENAMES", filenames)


def cpu_runtime() -> str | None:
    """The path of the driver that the [cpu] extra installed, if it did."""
    from importlib import metadata

    for distribution in metadata.distributions(name="intel-opencl-rt"):
        for file in distribution.files or ():
            if file.name in ("libintelocl.so", "intelocl64.dll"):
                return os.path.abspath(str(file.locate()))
    return None


def open_cpu_runtime(runtime: str) -> None:
    """Load the [cpu] extra's driver, after all that it needs."""
    import ctypes

    if sys.platform == "linux":
        own = [os.path.join(os.path.dirname(runtime), name) for name in _INTEL_OWN_NEEDS.split()]
        for need in _INTEL_SYSTEM_NEEDS.split() + own:
            ctypes.CDLL(need)
    ctypes.CDLL(runtime)


def _bind_cpu_runtime(runtime: str) -> str:
    open_cpu_runtime(runtime)
    loader = os.path.join(os.path.dirname(runtime), _SYSTEM_LIBRARY)
    # The loader reads the variable once. Child processes must not inherit it.
    before = os.environ.get("OCL_ICD_FILENAMES")
    os.environ["OCL_ICD_FILENAMES"] = runtime
    try:
        _bind(loader)
        _has_device()
    finally:
        del os.environ["OCL_ICD_FILENAMES"]
        if before is not None:
            os.environ["OCL_ICD_FILENAMES"] = before
    return loader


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
