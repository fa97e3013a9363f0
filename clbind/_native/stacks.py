"""Gives the threads that a driver starts room for kernels' private memory.

PoCL keeps that of a whole work-group, up to 4096 items, on the stack of one thread. It neither sizes those
stacks nor reports what a kernel needs, so with the usual 8 MiB an array of 2 KiB ends the process.
A large stack costs address space only, until it is used.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LARGEST = 1 << 30
_Attributes = ctypes.c_size_t * 16  # room for any system's `pthread_attr_t`
_changing = threading.RLock()  # or an overlapping call would take the large size for the one to restore


def _affordable_size() -> int:
    """A size that the system will grant to each thread, or 0 where address space is rationed."""
    if sys.platform == "linux":
        import resource

        limits = {resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
        with suppress(OSError), open("/proc/sys/vm/overcommit_memory") as policy:
            if policy.read().strip() == "2":
                return 0
        if limits == {resource.RLIM_INFINITY} and sys.maxsize >> 32:
            return min(_LARGEST, os.sysconf("SC_PHYS_PAGES") // 4 * os.sysconf("SC_PAGE_SIZE"))
    return 0


@contextmanager
def large_stacks() -> Iterator[None]:
    """Enlarge the stacks of the threads that start meanwhile and ask for no size of their own."""
    wanted = _affordable_size()
    if not wanted or not hasattr(process := ctypes.PyDLL(None), "pthread_setattr_default_np"):
        yield
        return
    attributes, usual = _Attributes(), ctypes.c_size_t()

    def set_default(size: int) -> None:
        process.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
        process.pthread_setattr_default_np(attributes)

    with _changing:
        process.pthread_getattr_default_np(attributes)
        process.pthread_attr_getstacksize(attributes, ctypes.byref(usual))
        try:
            set_default(max(wanted, usual.value))
            yield
        finally:
            set_default(usual.value)
            process.pthread_attr_destroy(attributes)
