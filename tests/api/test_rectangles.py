"""Rectangles between two volumes of bytes, against NumPy's slices."""

import pytest
from support import upload

import clbind as cl


def test_read_never_shrinks_a_bytearray(ctx, queue):
    found = bytearray(b"." * 12)
    queue.read_buffer_rect(upload(ctx, b"abcd"), True, 0, 0, 0, 1, 0, 0, 2, 2, 1, 0, 0, 4, 0, found)
    assert found == b".ab..cd....."


def test_a_copy_whose_layers_the_driver_would_misplace_raises(device, images):
    context = device.platform.context(None, device)
    context._state.quirks = context._state.quirks._replace(misplaces_layers=True)
    queue, form = context.queue(device), (0, cl.RGBA, cl.UNSIGNED_INT8)
    volume, layers = (
        context.image3d(*form, 4, 2, 2),
        context.image(*form, cl.MEM_OBJECT_IMAGE1D_ARRAY, 4, 0, 0, 2),
    )
    with pytest.raises(cl.OpenCLError, match="misplaces the layers"):
        queue.copy_image(volume, layers, 0, 0, 0, 0, 0, 0, 4, 2, 1)
    queue.copy_image(volume, layers, 0, 0, 0, 0, 0, 0, 4, 1, 1).wait()
