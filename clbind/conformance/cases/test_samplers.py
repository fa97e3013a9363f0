import numpy as np
import pytest

import clbind as cl

from .common import COPY, download, same, upload

pytestmark = [pytest.mark.spec("Sampler Objects"), pytest.mark.usefixtures("images")]

SAMPLE = """
kernel void sample(read_only image2d_t image, sampler_t sampler, global const float2 *at, global float *out) {
    out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]).x;
}
"""
ROW = np.array([10, 20, 40, 80], "f4")
# How NumPy extends the row as each mode does.
PADDINGS = {
    cl.ADDRESS_NONE: "edge",
    cl.ADDRESS_CLAMP_TO_EDGE: "edge",
    cl.ADDRESS_CLAMP: "constant",
    cl.ADDRESS_REPEAT: "wrap",
    cl.ADDRESS_MIRRORED_REPEAT: "symmetric",
}
MODES = [
    pytest.param(normalized, mode, filtering, id=f"{normalized}-{cl.enum2str(mode)}-{cl.enum2str(filtering)}")
    for mode in PADDINGS
    for filtering in (cl.FILTER_NEAREST, cl.FILTER_LINEAR)
    for normalized in (False, True)
    if normalized or mode < cl.ADDRESS_REPEAT  # Repeating is defined only for normalized coordinates.
]


@pytest.fixture
def image(ctx):
    return ctx.image2d(COPY, cl.RGBA, cl.FLOAT, 4, 4, data=np.tile(ROW.repeat(4), 4))


@pytest.mark.parametrize(("normalized", "addressing", "filtering"), MODES)
def test_sampler_reads_as_specified(ctx, queue, build, image, normalized, addressing, filtering):
    sampler = ctx.sampler(normalized, addressing, filtering)
    assert sampler.normalized_coords is normalized
    assert (sampler.addressing_mode, sampler.filter_mode) == (addressing, filtering)
    x = np.linspace(0.75, 3.25, 16) if addressing == cl.ADDRESS_NONE else np.arange(-1.75, 6, 0.5)
    at = np.stack([x, np.full(16, 1.5)], axis=1).astype("f4") / (4 if normalized else 1)
    out = ctx.buffer(cl.MEM_WRITE_ONLY, 64)
    build(SAMPLE).kernel("sample")(queue, 16, None, image, sampler, upload(ctx, at), out)
    row = np.pad(ROW, 4, PADDINGS[addressing])
    linear, nearest = np.interp(x, np.arange(-4, 8) + 0.5, row), row[np.floor(x).astype(int) + 4]
    expected = linear if filtering == cl.FILTER_LINEAR else nearest
    # GPUs interpolate with 8-bit weights.
    found = download(queue, out, "f4")
    same(np.where(abs(found - expected) <= 0.3, expected, found), expected, "samples")
