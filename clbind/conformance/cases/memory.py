"""Data for transfers, and the buffers that hold it."""

import math

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .common import COPY, aligned, noise

GUARD = 160
HOMES = {"ALLOC_HOST_PTR": COPY | cl.MEM_ALLOC_HOST_PTR, "USE_HOST_PTR": cl.MEM_USE_HOST_PTR}
_NOISE = noise(100_003)  # of a prime length, so that no misplaced block matches


def odd(*shape):
    return np.resize(_NOISE | 1, shape)


def even(*shape):
    return np.resize(_NOISE[::-1] & 0xFE, shape)


def stored(raw, data, home=""):
    """A buffer that holds the data."""
    if data.nbytes > min(raw.about.max_mem_alloc_size, raw.about.global_mem_size // 4):
        pytest.skip("the device has too little memory")
    if home == "sub_buffer":
        return raw.new_part(raw.upload(np.append(even(raw.alignment), data)), raw.alignment, data.size)
    return raw.upload(aligned(data), HOMES[home]) if home else raw.upload(data)


def view(address, *shape, strides=None):
    size = (
        1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if strides
        else math.prod(shape)
    )
    return np.ndarray(shape, "u1", ffi.buffer(ffi.cast("char *", address), size), strides=strides)


def patched(model, offset, patch):
    model[offset : offset + patch.size] = patch
    return model
