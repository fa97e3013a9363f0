"""Has CLBlast multiply matrices that clbind's arrays hold. Needs the library (apt install libclblast-dev)."""

import ctypes.util
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np

import clbind as cl

ROW_MAJOR, AS_IT_IS = 101, 111

queue = cl.default_queue()
clblast = ctypes.CDLL(ctypes.util.find_library("clblast") or "libclblast.so.1")


def matrix(array):
    """A view with contiguous rows as CLBlast takes it: a buffer, an offset and a row pitch in elements."""
    size = array.dtype.itemsize
    return c_void_p(array.buffer.id), c_size_t(array.offset // size), c_size_t(array.strides[0] // size)


left, right = np.arange(24, dtype=np.float32).reshape(4, 6), np.arange(15, dtype=np.float32).reshape(5, 3)
a, b, c = cl.to_device(queue, left)[1:, :5], cl.to_device(queue, right), cl.zeros(queue, (3, 3), np.float32)

status = clblast.CLBlastSgemm(
    ROW_MAJOR, AS_IT_IS, AS_IT_IS, *map(c_size_t, (*c.shape, a.shape[1])),
    c_float(1), *matrix(a), *matrix(b), c_float(0), *matrix(c), byref(c_void_p(queue.id)), None,
)  # fmt: skip
if status:
    raise RuntimeError(f"CLBlast failed with {cl.err2str(status)}")
print("equal to NumPy's product:", np.array_equal(c.get(), left[1:, :5] @ right))
