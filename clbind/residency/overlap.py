"""Whether host arrays show the same bytes, be it at one address or through two mappings of a file."""

from __future__ import annotations

import os
from contextlib import suppress
from mmap import mmap

import numpy as np

from .._lowlevel import host
from ..arrays.dtypes import HostArray


def _mapped_file(array: HostArray) -> tuple[tuple[int, int], int] | None:
    """The file behind a view of a memmap, and the position of the view's first element in it."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if isinstance(root, np.memmap) and root.filename:
        with suppress(OSError):
            status = os.stat(root.filename)
            return (status.st_dev, status.st_ino), root.offset + array.ctypes.data - root.ctypes.data
    return None


def may_overlap(first: HostArray, second: HostArray) -> bool:
    """False only if writing to one surely leaves the other as it is."""
    if np.may_share_memory(first, second):
        return True
    if not all(isinstance(host.owner_of(each), mmap) for each in (first, second)):
        return False
    ours, theirs = _mapped_file(first), _mapped_file(second)
    return not (ours and theirs) or ours[0] == theirs[0]


def shift_in_file(first: HostArray, second: HostArray) -> int | None:
    """How far apart two contiguous arrays start, if they map some of the same bytes of a file."""
    ours, theirs = _mapped_file(first), _mapped_file(second)
    if ours and theirs and ours[0] == theirs[0] and -second.nbytes < theirs[1] - ours[1] < first.nbytes:
        return theirs[1] - ours[1]
    return None
