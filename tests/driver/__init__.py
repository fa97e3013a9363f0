"""A small OpenCL driver in C, for fault injection, leak counts, OpenGL sharing and overhead timing.

Use the built library as an ICD (`OCL_ICD_VENDORS=path`) or as the OpenCL library (`CLBIND_LIBRARY=path`).

- It offers OpenCL 1.2, until `Control.grow_new` is called. Any SPIR-V module has one kernel, `add`.
- Commands complete at once, even behind an open user event. Kernels, images and rectangles move no data.
- A fill of over 256 MiB writes only its first and last 4 KiB. One that NVIDIA could not take is refused.
- A build fails if the source holds `#error`; the log is the source from there on.
- OpenGL objects are pretend: buffers of 1024 bytes, RGBA images of 16 x 8 x 4. The name 0 is invalid.
"""

import ctypes
import itertools
import os
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = ("driver.c", "platform.c", "memory.c", "program.c", "commands.c", "newer.c")

PLATFORM_NAME = "clbind test driver"
BUILT_IN_KERNEL = "built_in_copy"
KINDS = ("device", "context", "queue", "memory", "sampler", "program", "kernel", "event")
VENDORS_ORDER = 0x4F00  # a channel order of three channels that no specification has
GLX_DISPLAY = 0xD15B1A
GLX_CONTEXT = 0xC0E7E7


def compile_library(library, sources, *flags):
    """Make a shared library with the compiler that `CC` names, and return its path."""
    if os.name != "posix":
        import pytest

        pytest.skip("the tests' C libraries need a POSIX system")
    library.parent.mkdir(parents=True, exist_ok=True)
    paths = [HERE / source for source in sources]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    subprocess.run([*compiler, "-shared", "-fPIC", "-O2", "-Wall", *flags, *paths, "-o", library], check=True)
    return library


def build(folder, *extra_cc_flags):
    """Compile the driver into `folder`, and return the library's path."""
    # Without -Bsymbolic the dispatch table would point at the loader's functions of the same names.
    flags = ["-pthread", "-Wl,-Bsymbolic", f"-I{HERE.parents[1] / 'cdefs'}", *extra_cc_flags]
    return compile_library(Path(folder).resolve() / "libclbind_test_driver.so", SOURCES, *flags)


def build_fake_glx(folder):
    """Compile a `libGL.so.1` into `folder`, and return its path. Once loaded, it answers to that name."""
    return compile_library(Path(folder).resolve() / "libGL.so.1", ["fake_glx.c"], "-Wl,-soname,libGL.so.1")


class Control:
    """Steers and observes the driver at `path`, within this process. With `watch`, calls are counted."""

    def __init__(self, path, *, watch=True):
        self._library = ctypes.CDLL(str(path))
        slot, count, text = ctypes.c_int, ctypes.c_uint64, ctypes.c_char_p
        entry_point = self._declare("entry_point", text, slot)
        self._fail = self._declare("fail", None, slot, count, ctypes.c_int32)
        self._reset = self._declare("reset", None)
        self._calls = self._declare("calls", count, slot)
        self._live = self._declare("live", count, ctypes.c_int)
        self._misuses = self._declare("misuses", count)
        self._notify = self._declare("notify", ctypes.c_bool, ctypes.c_void_p, text, text, ctypes.c_size_t)
        names = itertools.takewhile(lambda name: name is not None, map(entry_point, itertools.count()))
        self._slots = {
            name.decode(): index
            for index, name in enumerate(names)
            if name and not name.startswith(b"clGetExtensionFunctionAddress")  # These have no error code.
        }
        self.entry_points = tuple(self._slots)
        if watch:
            self._declare("watch", None)()

    def _declare(self, name, result, *arguments):
        return ctypes.CFUNCTYPE(result, *arguments)((f"test_driver_{name}", self._library))

    def fail(self, entry_point, nth=1, code=-5):
        """Make the `nth` call of `entry_point` from now return `code` and do nothing else, once."""
        self._fail(self._slots[entry_point], nth, code)

    def reset(self):
        """Forget planned failures, and zero the counts of calls and misuses."""
        self._reset()

    def calls(self, entry_point):
        """How often `entry_point` was called since the last reset, failures included."""
        return self._calls(self._slots[entry_point])

    def all_calls(self):
        """The count for every entry point that was called since the last reset."""
        return {name: count for name in self.entry_points if (count := self.calls(name))}

    def live(self):
        """The number of live objects of each kind. A child keeps its parent alive."""
        return {kind: self._live(index) for index, kind in enumerate(KINDS)}

    def misuses(self):
        """How often a freed, unknown or wrong kind of handle was passed, or a reference released twice."""
        return self._misuses()

    def filled_bytes(self):
        """The sum of the sizes of all buffer fills."""
        return self._declare("filled_bytes", ctypes.c_uint64)()

    def grow_old(self):
        """Make the device one of OpenCL 1.1."""
        self._declare("grow_old", None)()

    def grow_new(self, *, only_2_2=False):
        """Make the device one of OpenCL 3.1 with every optional feature. Call it before the first query."""
        self._declare("grow_new", None, ctypes.c_bool)(only_2_2)

    def stick_to_svm(self):
        """Refuse a buffer for a parameter that has had shared memory, as NVIDIA's driver does."""
        self._declare("stick_to_svm", None)()

    def notify(self, context_id, text, private_info=b""):
        """Call a context's callback on a new driver thread, and wait for it. False if it has none."""
        encoded = text.encode() if isinstance(text, str) else text
        return self._notify(context_id, encoded, private_info, len(private_info))
