"""Work that the driver is spared: events that nobody uses, barriers in order, and waits for small writes."""

from functools import partial

import numpy as np
import pytest
from support import download, eventually, long_kernel, needs_own_threads, upload

import clbind as cl
from clbind._native.extension import lib
from clbind._native.info import sint

KERNEL = 'k = ctx.build_program("kernel void k() {}").kernel("k"); control.reset()\n'


def test_dropped_events_and_barriers_cost_the_driver_nothing(child_on_test_driver):
    child_on_test_driver(f"""{KERNEL}
for _ in range(100):
    k(queue, 1, None)
    queue.barrier()
calls = control.all_calls()
assert calls["clEnqueueNDRangeKernel"] == 100
assert not any(calls.get(name) for name in ("clReleaseEvent", "clEnqueueBarrierWithWaitList")), calls
    """)


def test_kept_events_soon_are_the_drivers(child_on_test_driver):
    child_on_test_driver(f"""{KERNEL}
kept = [k(queue, 1, None) for _ in range(1000)]
assert 0 < control.calls("clEnqueueMarkerWithWaitList") < 40
assert {{each.command_type for each in kept}} == {{cl.COMMAND_NDRANGE_KERNEL}}
assert len({{each.id for each in kept}}) == 1000
    """)


def test_an_event_does_not_wait_for_later_commands(ctx, device):
    needs_own_threads(device)
    run = long_kernel(queue := ctx.queue(device), 1)
    buffer = ctx.buffer(0, 4)
    for _ in range(100):  # by when the queue makes light events again
        queue.barrier()
    first = queue.fill_buffer(buffer, b"x", 0, 4)
    assert not first._state.handle
    later = run()
    first.wait()
    assert later.command_execution_status > cl.COMPLETE and first.command_type == cl.COMMAND_FILL_BUFFER
    queue.finish()


USES = {
    "polled": lambda event, other: eventually(lambda: event.command_execution_status == cl.COMPLETE),
    "in a wait list": lambda event, other: other.marker(event).wait(20),
    "exported": lambda event, other: lib.clWaitForEvents(1, [event.id]),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_light_event_ends_after_its_command(ctx, device, use):
    needs_own_threads(device)
    queue, other, buffer = ctx.queue(device), ctx.queue(device), upload(ctx, bytes(4))
    run = long_kernel(queue, 0.05)
    for _ in range(100):
        queue.barrier()
    run()
    event = queue.fill_buffer(buffer, b"x", 0, 4)
    assert not event._state.handle
    use(event, other)
    assert download(other, buffer).tobytes() == b"xxxx"


@pytest.fixture
def only_queue(device):
    queue = device.platform.context(None, device).queue(device)
    if not queue._state.writes_behind:
        pytest.skip("this driver's writes are always waited for")
    return queue


def test_a_small_blocking_write_takes_a_copy(only_queue):
    buffer, data = only_queue.context.buffer(0, 400), np.zeros(1, "i4")
    for index in range(100):
        data[0] = index
        event = only_queue.write_buffer(buffer, True, 4 * index, data)
        data[0] = -1
        assert event.command_execution_status == cl.COMPLETE and len(only_queue._state._copies) <= 16
    assert download(only_queue, buffer, "i4").tolist() == list(range(100))


def test_a_small_blocking_write_still_waits_for_earlier_commands(only_queue):
    earlier = long_kernel(only_queue, 0.1)()
    only_queue.write_buffer(only_queue.context.buffer(0, 4), True, 0, b"abcd")
    assert earlier.command_execution_status == cl.COMPLETE


OBSERVERS = {
    "a second queue": lambda queue, buffer: queue.context.queue(queue.device),
    "the buffer's id": lambda queue, buffer: buffer.id,
    "the queue's id": lambda queue, buffer: queue.id,
    "the context's id": lambda queue, buffer: queue.context.id,
}


@pytest.mark.parametrize("observe", OBSERVERS.values(), ids=OBSERVERS)
def test_a_small_blocking_write_ends_before_another_queue_could_look(only_queue, observe):
    state, buffer = only_queue._state, only_queue.context.buffer(0, 4)
    run = long_kernel(only_queue, 0.1)
    state.context.is_private = True
    run()
    state.note_completed(state._enqueued)  # as if the write itself were slow
    only_queue.write_buffer(buffer, True, 0, b"abcd")
    status = partial(
        sint.ask, lib.clGetEventInfo, state.context.unconfirmed, cl.EVENT_COMMAND_EXECUTION_STATUS
    )
    assert status() > cl.COMPLETE
    observe(only_queue, buffer)
    assert status() == cl.COMPLETE
    last = state.context.unconfirmed
    only_queue.write_buffer(buffer, True, 0, b"abcd")
    assert state.context.unconfirmed is last


def test_a_small_blocking_write_sends_what_a_held_read_brings(only_queue, monkeypatch):
    ctx, write_behind = only_queue.context, only_queue._state.write_behind
    source, target, gate, middle = upload(ctx, b"data"), ctx.buffer(0, 4), ctx.user_event(), bytearray(4)
    only_queue.read_buffer(source, False, 0, 4, middle, gate)

    def overtaken(*arguments):
        gate.set_status(cl.COMPLETE)
        only_queue.finish(20)
        return write_behind(*arguments)

    monkeypatch.setattr(only_queue._state, "write_behind", overtaken)
    only_queue.write_buffer(target, True, 0, middle)
    assert download(only_queue, target).tobytes() == b"data"
