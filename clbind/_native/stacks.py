"""Gives the threads that a driver starts room for kernels' private memory.

PoCL keeps that of a whole work-group, up to 4096 items, on the stack of one thread. It neither sizes those
stacks nor reports what a kernel needs, so with the usual 8 MiB an array of 2 KiB ends the process.
A large stack costs address space only, until it is used.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

_LARGEST = 1 << 30
_Attributes = ctypes.c_size_t * 16  # room for any system's `pthread_attr_t`
_calls: set[object] = set()  # those under way, of which the last restores the size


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


def _default_size(wanted: int = 0) -> int:
    """Set the size for threads that ask for none, if one is given, and return the former. Only glibc can."""
    process, attributes, size = ctypes.PyDLL(None), _Attributes(), ctypes.c_size_t()
    if hasattr(process, "pthread_getattr_default_np") and not process.pthread_getattr_default_np(attributes):
        process.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        if wanted and not process.pthread_attr_setstacksize(attributes, ctypes.c_size_t(wanted)):
            process.pthread_setattr_default_np(attributes)
        process.pthread_attr_destroy(attributes)
    return size.value


_usual_size = cache(_default_size)


@contextmanager
def large_stacks() -> Iterator[None]:
    """Enlarge the stacks of the threads that start meanwhile and ask for no size of their own."""
    usual, call = _usual_size(), object()
    try:
        _calls.add(call)
        _default_size(max(_affordable_size(), usual))
        yield
    finally:
        _calls.discard(call)
        if not _calls:
            _default_size(usual)
