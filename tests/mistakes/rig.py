"""The objects that mistakes are made with, and the checks of how they end."""

from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from support import download, driver_of, upload

import clbind as cl

# Few of these are ever launched, since PoCL compiles each on its first launch.
SOURCE = """
typedef float real;
typedef struct { int count; float weight; } record;
kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }
kernel void numbers(global long *out, char c, ushort s, int i, long l, float f) {
    out[0] = c; out[1] = s; out[2] = i; out[3] = l; out[4] = f;
}
kernel void compound(global float *out, float4 v, record r, real x) { out[0] = v.w + r.count + r.weight + x; }
kernel void scratch(global int *out, local int *a, local int *b) {
    a[0] = 1; b[0] = 2; barrier(CLK_LOCAL_MEM_FENCE); out[0] = a[0] + b[0];
}
kernel void sample(global uint *out, read_only image2d_t image, sampler_t how, long more) {
    out[0] = read_imageui(image, how, (int2)(1, 0)).x + more;
}
kernel __attribute__((reqd_work_group_size(2, 1, 1))) void paired(global int *out) { out[0] = 1; }
kernel void wide(global float16 *data) { data[0] += 1; }
"""
RGBA8 = cl.RGBA, cl.UNSIGNED_INT8
COPY, USE = cl.MEM_COPY_HOST_PTR, cl.MEM_USE_HOST_PTR
FAILED = "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"


def each(name, values):
    """Parametrise a test. Over a dict, it gets each key."""
    return pytest.mark.parametrize(name, list(values))


@contextmanager
def refused(kind, *words):
    """Expect a Python exception, or an OpenCLError by the name of its code, with the words in its text."""
    names = kind.split("|") if isinstance(kind, str) else ()
    with pytest.raises(cl.OpenCLError if names else kind) as caught:
        yield caught
    text = str(caught.value)
    if names:
        failure = caught.value
        assert failure.code in [getattr(cl, name) for name in names], text
        assert failure.code == cl.errno(), (text, cl.errno())
        assert text.startswith(f"{failure.routine}: {failure.name}: "), text
    assert all(str(word) in text for word in words), (words, text)


@cache
def _program():
    return cl.default_queue().context.build_program(SOURCE)


@cache
def _other_context():
    device = cl.default_queue().device
    return device.platform.context(None, [device])


class Rig:
    """A new queue, and a buffer `data` of the 16 ints from 0 on."""

    def __init__(self):
        self.program, self.other = _program(), _other_context()
        self.ctx, self.device = self.program.context, cl.default_queue().device
        self.driver = driver_of(self.device)[0]
        self.queue, self.add = self.ctx.queue(self.device), self.kernel("add")
        self.data = upload(self.ctx, np.arange(16, dtype="i4"))

    def kernel(self, name):
        return self.program.kernel(name)

    def ints(self, buffer=None):
        return download(self.queue, buffer or self.data, "i4").tolist()

    def untouched(self):
        return self.ints() == list(range(16))

    def image(self, ctx=None, flags=0):
        """4 x 4 pixels, of the bytes from 0 on."""
        return (ctx or self.ctx).image2d(flags | COPY, *RGBA8, 4, 4, 0, bytes(range(64)))

    def sampler(self, ctx=None):
        return (ctx or self.ctx).sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST)

    def out_of_order_queue(self):
        if not self.device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
            pytest.skip("the device has no out-of-order queues")
        return self.ctx.queue(self.device, cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)

    def check_usable(self):
        self.queue.write_buffer(self.data, True, 0, np.full(16, 40, "i4"))
        self.add(self.queue, 16, None, self.data, 2)
        assert self.ints() == [42] * 16
