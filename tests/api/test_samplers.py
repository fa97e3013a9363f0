import numpy as np
import pytest
from support import download, upload

import clbind as cl
from clbind.conformance.cases.common import COPY

pytestmark = pytest.mark.usefixtures("images")

SAMPLE = """
kernel void sample(read_only image2d_t image, sampler_t sampler, global const float2 *at, global float *out) {
    out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]).x;
}
"""
ROW = np.array([10, 20, 40, 80], "f4")


@pytest.fixture
def image(ctx):
    return ctx.image2d(COPY, cl.RGBA, cl.FLOAT, 4, 4, data=np.tile(ROW.repeat(4), 4))


@pytest.mark.parametrize("way", ["setf", "set_sampler", "set_arg"])
def test_image_and_sampler_through_the_setters(ctx, queue, build, image, way):
    kernel, out = build(SAMPLE).kernel("sample"), ctx.buffer(cl.MEM_WRITE_ONLY, 64)
    sampler = ctx.sampler(False, cl.ADDRESS_CLAMP_TO_EDGE, cl.FILTER_NEAREST)
    values = image, sampler, upload(ctx, np.full((16, 2), 2.5, "f4")), out
    named = kernel.set_image, kernel.set_sampler, kernel.set_buffer, kernel.set_memory
    if way == "setf":
        kernel.setf("mamm", *values)
    else:
        for index, value in enumerate(values):
            (kernel.set_arg if way == "set_arg" else named[index])(index, value)
    queue.nd_range_kernel(kernel, None, [16])
    assert download(queue, out, "f4").tolist() == [40] * 16
