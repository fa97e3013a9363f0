"""Working with PyOpenCL, NumPy and Pillow."""

import pickle
from contextlib import suppress

import numpy as np
import pyopencl
import pytest
from PIL import Image
from support import download, upload

import clbind as cl

with suppress(pyopencl.Error):  # Its own loader crashes on PoCL 7.1's objects that are older than it.
    pyopencl.get_platforms()


def test_pyopencl_uses_our_objects(ctx, queue):
    buffer, back = ctx.buffer(0, 8), np.zeros(2, "i4")
    written = queue.write_buffer(buffer, False, 0, np.array([3, 4], "i4"))
    their_queue, their_buffer = (
        pyopencl.CommandQueue.from_int_ptr(queue.id),
        pyopencl.Buffer.from_int_ptr(buffer.id),
    )
    their_event = pyopencl.Event.from_int_ptr(written.id)
    buffer.release()
    pyopencl.enqueue_copy(their_queue, back, their_buffer, wait_for=[their_event])
    assert back.tolist() == [3, 4] and their_queue.context == pyopencl.Context.from_int_ptr(ctx.id)


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_we_use_pyopencls_objects(device):
    their_context = pyopencl.Context([pyopencl.Device.from_int_ptr(device.id)])
    their_queue, their_buffer = pyopencl.CommandQueue(their_context), pyopencl.Buffer(their_context, 1, 8)
    their_event = pyopencl.enqueue_fill_buffer(their_queue, their_buffer, np.float32(1), 0, 8)
    their_program = pyopencl.Program(their_context, "kernel void add(global float *v, float n) { *v += n; }")
    their_kernel = their_program.build(cache_dir=False).add  # From its cache, a program has no source.
    queue, buffer = cl.Queue.from_id(their_queue.int_ptr), cl.Buffer.from_id(their_buffer.int_ptr)
    filled, add = cl.Event.from_id(their_event.int_ptr), cl.Kernel.from_id(their_kernel.int_ptr)
    assert queue.context == buffer.context == cl.Context.from_id(their_context.int_ptr)
    del their_context, their_queue, their_buffer, their_event, their_kernel, their_program
    add(queue, 1, None, buffer, 2, wait=[filled])
    assert download(queue, buffer, "f4").tolist() == [3, 1]


def test_a_user_event_that_pyopencl_sets(ctx, queue):
    gate, buffer = pyopencl.UserEvent(pyopencl.Context.from_int_ptr(ctx.id)), upload(ctx, b"old!")
    written = queue.write_buffer(buffer, False, 0, b"new!", cl.Event.from_id(gate.int_ptr))
    gate.set_status(0)
    written.wait(20)
    assert download(queue, buffer).tobytes() == b"new!"


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "u4", "f2", "f4"])
@pytest.mark.parametrize("shape", [(5,), (3, 5), (3, 5, 4), (2, 3, 5, 4)])
def test_images_from_and_to_arrays(queue, shape, dtype):
    pixels = np.arange(np.prod(shape)).astype(dtype).reshape(shape)[..., ::-1]
    assert np.array_equal(cl.from_image(queue, cl.to_image(queue, pixels)), pixels)


def test_pillow(queue):
    picture = Image.linear_gradient("L").resize((7, 5)).convert("RGB")
    image = cl.to_image(queue, picture)
    assert (image.format, image.width, image.height) == ((cl.RGBA, cl.UNORM_INT8), 7, 5)
    assert Image.fromarray(cl.from_image(queue, image)) == picture.convert("RGBA")
    assert cl.to_image(queue, picture.convert("L"), normalized=False).format == (cl.R, cl.UNSIGNED_INT8)
    with pytest.raises(ValueError, match="palette"):
        cl.to_image(queue, picture.convert("P"))
    with pytest.raises(TypeError, match="float64"):
        cl.to_image(queue, np.zeros((2, 2)))


def test_pickling_says_what_to_send(ctx, queue):
    buffer = ctx.buffer(0, 4)
    for handle in ctx, queue, buffer, queue.device, queue.marker(), queue.map_buffer(buffer):
        with pytest.raises(TypeError, match="send kernel source, program binaries or NumPy arrays"):
            pickle.dumps(handle)
