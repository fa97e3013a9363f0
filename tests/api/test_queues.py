import numpy as np
import pytest
from support import download, eventually, known_defect, upload

import clbind as cl
from clbind.conformance.cases.common import ADD, SHAPES

CORNER, PIXEL = (0, 0, 0), (1, 1, 1)
RECTANGLE = *CORNER, *CORNER, 4, 1, 1, 0, 0, 0, 0
# Each command's type, and its arguments, where a name stands for an object of the `operands` fixture.
COMMANDS = {
    "marker": (cl.COMMAND_MARKER,),
    "barrier": (cl.COMMAND_BARRIER,),
    "wait_for_events": (cl.COMMAND_BARRIER,),
    "read_buffer": (cl.COMMAND_READ_BUFFER, "buffer", False, 0, 4, "host"),
    "write_buffer": (cl.COMMAND_WRITE_BUFFER, "buffer", False, 0, "host"),
    "copy_buffer": (cl.COMMAND_COPY_BUFFER, "buffer", "other buffer", 0, 0, 4),
    "fill_buffer": (cl.COMMAND_FILL_BUFFER, "buffer", b"x", 0, 4),
    "read_buffer_rect": (cl.COMMAND_READ_BUFFER_RECT, "buffer", False, *RECTANGLE, "host"),
    "write_buffer_rect": (cl.COMMAND_WRITE_BUFFER_RECT, "buffer", False, *RECTANGLE, "host"),
    "copy_buffer_rect": (cl.COMMAND_COPY_BUFFER_RECT, "buffer", "other buffer", *RECTANGLE),
    "read_image": (cl.COMMAND_READ_IMAGE, "image", False, *CORNER, *PIXEL, 0, 0, "host"),
    "write_image": (cl.COMMAND_WRITE_IMAGE, "image", False, *CORNER, *PIXEL, 0, 0, "host"),
    "fill_image": (cl.COMMAND_FILL_IMAGE, "image", 1, 2, 3, 4, *CORNER, *PIXEL),
    "copy_image": (cl.COMMAND_COPY_IMAGE, "image", "other image", *CORNER, *CORNER, *PIXEL),
    "copy_image_to_buffer": (cl.COMMAND_COPY_IMAGE_TO_BUFFER, "image", "buffer", *CORNER, *PIXEL, 0),
    "copy_buffer_to_image": (cl.COMMAND_COPY_BUFFER_TO_IMAGE, "buffer", "image", 0, *CORNER, *PIXEL),
    "migrate_mem_objects": (cl.COMMAND_MIGRATE_MEM_OBJECTS, "buffers", 0),
    "nd_range_kernel": (cl.COMMAND_NDRANGE_KERNEL, "kernel", None, [1], None),
    "task": (cl.COMMAND_TASK, "kernel"),
}


@pytest.fixture(params=COMMANDS)
def name(request):
    return request.param


@pytest.fixture
def arguments(request, ctx, build, name):
    def operand(word):
        if word.endswith("image"):
            request.getfixturevalue("images")
            return SHAPES[cl.Image2D].image(ctx, SHAPES[cl.Image2D].pixels())
        if word == "kernel":
            kernel = build(ADD).kernel("add")
            kernel.setf("mi", operand("buffer"), 1)
            return kernel
        if word == "buffers":
            return [operand("buffer")]
        return bytearray(4) if word == "host" else upload(ctx, bytes(4))

    return [operand(each) if isinstance(each, str) else each for each in COMMANDS[name][1:]]


def test_command_waits_for_its_events_and_returns_its_own(ctx, queue, name, arguments):
    gate = ctx.user_event()
    try:
        event = getattr(queue, name)(*arguments, None, gate, None)
        assert event.command_execution_status > cl.COMPLETE
    finally:
        gate.set_status(cl.COMPLETE)
    event.wait()
    assert type(event) is cl.Event and event.command_execution_status == cl.COMPLETE
    assert event.command_queue == queue and event.context == ctx


def test_command_has_its_type_under_the_old_name(request, device, queue, name, arguments):
    if name == "task":
        for driver in ("pocl", "3.1"), ("pocl", "5.0"), ("pocl", "7.1"), ("oclgrind", "21.10"):
            known_defect(request, device, *driver, "reports a task as COMMAND_NDRANGE_KERNEL")
    assert queue.id  # A shared queue has the driver's own events.
    event = getattr(queue, f"enqueue_{name}")(*arguments)
    queue.finish()
    assert cl.enum2str(event.command_type) == cl.enum2str(COMMANDS[name][0])


def test_command_without_an_event(queue, name, arguments):
    assert getattr(queue, name)(*arguments, event=False) is None
    queue.finish(timeout=60)


@pytest.mark.parametrize("properties", range(4), ids=["plain", "out of order", "profiling", "both"])
def test_queue_orders_commands_by_events_and_barriers(ctx, device, build, properties):
    if properties & ~device.properties:
        pytest.skip("the device lacks these queue properties")
    queue, add, data = ctx.queue(device, properties), build(ADD).kernel("add"), ctx.buffer(0, 32)
    assert (queue.properties, queue.device, queue.context) == (properties, device, ctx)
    add(queue, 8, None, data, 1, wait=[queue.write_buffer(data, False, 0, np.arange(8, dtype="i4"))])
    queue.barrier()
    queue.wait_for_events(add(queue, 8, None, data, 10))
    add(queue, 8, None, data, 100, event=False)
    queue.marker().wait()
    assert download(queue, data, "i4").tolist() == list(range(111, 119))


def test_command_waits_for_another_queue_that_nobody_flushed(ctx, device, queue):
    buffer, data = ctx.buffer(0, 4), bytearray()
    queue.read_buffer(buffer, True, 0, 4, data, ctx.queue(device).write_buffer(buffer, False, 0, b"sent"))
    assert data == b"sent"


def test_flush_starts_the_commands(ctx, queue):
    event = queue.fill_buffer(ctx.buffer(0, 64), b"x", 0, 64)
    queue.flush()
    eventually(lambda: event.command_execution_status == cl.COMPLETE)
    assert "complete" in repr(event)


def test_finish_completes_every_command(ctx, queue):
    buffer, data = ctx.buffer(0, 4), bytearray()
    queue.fill_buffer(buffer, b"ab", 0, 4, event=False)
    queue.read_buffer(buffer, False, 0, 4, data, event=False)
    queue.finish()
    assert data == b"abab"
