"""The driver's own wait lists, barriers and blocking calls. A user event holds back what must wait."""

import time

import numpy as np
import pytest

import clbind as cl

from .calls import CALLS, COMMANDS, arguments_of, command, each_command
from .common import eventually, same
from .raw import PATIENCE, Aside, status_name
from .scene import SIZE, handle

pytestmark = pytest.mark.spec("Event Objects")
MARKERS = pytest.mark.spec("Markers, Barriers and Waiting for Events")
MARKER, BARRIER = "clEnqueueMarkerWithWaitList", "clEnqueueBarrierWithWaitList"
OUT_OF_ORDER = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
BLOCKING = [name for name in COMMANDS if "blocking" in CALLS[name]]
MOMENT = 0.02  # seconds, in which a command that wrongly goes ahead ends
either_order = pytest.mark.parametrize("order", [0, OUT_OF_ORDER], ids=["in_order", "out_of_order"])


def fill(raw, queue, byte=b"x", wait=(), buffer=None):
    return raw.enqueue("clEnqueueFillBuffer", queue, buffer or raw.new_buffer(), byte, 1, 0, SIZE, wait=wait)


def check_held(raw, queue, event, gate):
    """The event's command must not start before the gate opens, and must end then."""
    flush = Aside(raw.clFlush, queue)  # A driver that runs commands in clFlush waits there.
    time.sleep(MOMENT)
    status = raw.status(event)
    raw.open(gate)
    flush.result()
    assert status_name(status) in ("QUEUED", "SUBMITTED"), "the status while it had to wait"
    raw.wait(event)
    assert status_name(raw.status(event)) == "COMPLETE"


def check_blocks(raw, gate, function, *arguments):
    call = Aside(function, *arguments)
    call.join(2 * MOMENT)
    returned = not call.is_alive()
    raw.open(gate)
    call.result()
    assert not returned, "expected the call to block until a user event was set, but it returned before"


@each_command
def test_command_waits_for_each_event_of_its_list(raw, name):
    raw.wait(raw.enqueue(*command(raw, name)))  # The first one may be slow.
    for place in range(3):
        arguments, gates = command(raw, name), [raw.gate(raw.context) for _ in range(3)]
        event = raw.enqueue(*arguments, wait=gates)
        last = gates.pop(place)
        for gate in gates:
            raw.open(gate)
        check_held(raw, raw.queue, event, last)


@each_command
def test_command_waits_for_the_end_of_a_long_list(raw, name):
    gates = [raw.gate(raw.context) for _ in range(50)]
    for gate in gates:
        raw.open(gate)
    done = sorted(gates * 2)  # An event may be listed twice.
    raw.wait(raw.enqueue(*command(raw, name), wait=done))
    check_held(raw, raw.queue, raw.enqueue(*command(raw, name), wait=[*done, raw.user_event]), raw.user_event)


@each_command
def test_command_without_an_event_waits_out_of_order(raw, name):
    queue = raw.new_queue(OUT_OF_ORDER)
    getattr(raw, name)(*command(raw, name, command_queue=queue)[1:], 1, [raw.user_event], None)
    check_blocks(raw, raw.user_event, raw.clFinish, queue)


@each_command
def test_command_keeps_its_place_in_the_queue(raw, name):
    raw.wait(raw.enqueue(*command(raw, name)))
    arguments = command(raw, name)
    fill(raw, raw.queue, wait=[raw.user_event])
    check_held(raw, raw.queue, raw.enqueue(*arguments), raw.user_event)


@either_order
def test_command_waits_for_one_of_another_queue(raw, order):
    first, second = raw.new_queue(order), raw.new_queue(order)
    target = raw.new_buffer()
    filled = fill(raw, first, b"\7", [raw.user_event], raw.buffer)
    copied = raw.enqueue("clEnqueueCopyBuffer", second, raw.buffer, target, 0, 0, SIZE, wait=[filled])
    flush = Aside(raw.clFlush, first)
    flush.join(MOMENT)
    if flush.is_alive():
        raw.open(raw.user_event)
        flush.result()
        pytest.skip("the driver blocks in clFlush")
    check_held(raw, second, copied, raw.user_event)
    same(raw.download(target), np.full(SIZE, 7))


@either_order
def test_chain_of_dependent_kernels(raw, order):
    queue, data = raw.new_queue(order), raw.upload(np.zeros(1, "u4"))
    kernel, events, expected = raw.new_kernel("busy", handle(data)), [], 0
    for rounds in range(50, 0, -1):
        raw.set_argument(kernel, 1, np.uint32(rounds))
        wait = events[-1:] if order else []
        events.append(raw.enqueue("clEnqueueNDRangeKernel", queue, kernel, 1, None, [1], [1], wait=wait))
        for step in range(rounds):
            expected = (expected * expected + step) % 2**32
    raw.wait(events[-1])
    assert {status_name(raw.status(each)) for each in events} == {"COMPLETE"}
    same(raw.download(data, "u4"), [expected])


@MARKERS
@either_order
@pytest.mark.parametrize("name", [MARKER, BARRIER])
def test_empty_list_means_all_earlier_commands(raw, name, order):
    queue = raw.new_queue(order)
    for wait in [], [raw.user_event], []:
        fill(raw, queue, wait=wait)
    check_held(raw, queue, raw.enqueue(name, queue), raw.user_event)


@MARKERS
@pytest.mark.parametrize("listed", [False, True], ids=["earlier_command", "wait_list"])
@pytest.mark.parametrize("name", ["clEnqueueFillBuffer", "clEnqueueNDRangeKernel", MARKER])
def test_barrier_holds_later_commands_out_of_order(raw, name, listed):
    queue = raw.new_queue(OUT_OF_ORDER)
    raw.wait(done := raw.enqueue(*command(raw, name, command_queue=queue)))
    if not listed:
        fill(raw, queue, wait=[raw.user_event])
    raw.enqueue(BARRIER, queue, wait=[raw.user_event] * listed)
    later = raw.enqueue(*command(raw, name, command_queue=queue), wait=[done])
    check_held(raw, queue, later, raw.user_event)


@MARKERS
@pytest.mark.parametrize("listed", [False, True], ids=["earlier_command", "wait_list"])
def test_barrier_without_an_event_holds_later_commands(raw, listed):
    queue = raw.new_queue(OUT_OF_ORDER)
    if not listed:
        fill(raw, queue, wait=[raw.user_event])
    raw.clEnqueueBarrierWithWaitList(queue, int(listed), [raw.user_event] if listed else None, None)
    check_held(raw, queue, fill(raw, queue), raw.user_event)


@MARKERS
def test_second_barrier_does_not_lift_the_first(raw):
    queue = raw.new_queue(OUT_OF_ORDER)
    for event in raw.user_event, raw.event:
        raw.enqueue(BARRIER, queue, wait=[event])
    check_held(raw, queue, fill(raw, queue), raw.user_event)


@pytest.mark.parametrize("name", [name for name in BLOCKING if "Write" not in name])
def test_blocking_command_returns_only_at_its_end(raw, name):
    arguments_of(raw, name)
    changes = {"blocking": True, "num_events_in_wait_list": 1, "event_wait_list": ["user_event"]}
    check_blocks(raw, raw.user_event, getattr(raw, name), *arguments_of(raw, name, changes))


@pytest.mark.parametrize("name", [name for name in BLOCKING if "Write" not in name])
def test_blocking_command_waits_for_earlier_ones(raw, name):
    arguments_of(raw, name)
    arguments = arguments_of(raw, name, {"blocking": True})
    fill(raw, raw.queue, wait=[raw.user_event], buffer=raw.buffer)
    check_blocks(raw, raw.user_event, getattr(raw, name), *arguments)


@pytest.mark.parametrize("name", [name for name in BLOCKING if "Write" in name])
def test_blocking_write_is_done_with_the_host_memory(raw, name):
    """It may return early, if it has taken the bytes."""
    sent, found = np.ones(SIZE, "u1"), np.zeros(SIZE, "u1")
    write = command(raw, name, blocking=True, ptr=sent)
    read = command(raw, name.replace("Write", "Read"), ptr=found)
    gate = raw.user_event
    call = Aside(lambda: (raw.enqueue(*write, wait=[gate]), sent.fill(2)))
    call.join(2 * MOMENT)
    raw.open(gate)
    call.result()
    raw.wait(raw.enqueue(*read))
    assert set(found.tolist()) == {0, 1}


@pytest.mark.parametrize("name", BLOCKING)
def test_queued_command_returns_at_once(raw, name):
    arguments, gate = command(raw, name), raw.user_event
    call = Aside(lambda: raw.enqueue(*arguments, wait=[gate]))
    call.join(PATIENCE)
    blocked = call.is_alive()
    raw.open(gate)
    call.result()
    assert not blocked, "expected a non-blocking call to return, but it waited for a user event"


@pytest.mark.parametrize("place", range(3))
def test_wait_for_events_waits_for_each(raw, place):
    events = [raw.event] * 3
    events[place] = fill(raw, raw.queue, wait=[raw.user_event])
    check_blocks(raw, raw.user_event, raw.wait, *events)
    assert status_name(raw.status(events[place])) == "COMPLETE"


def test_wait_for_a_user_event(raw):
    check_blocks(raw, raw.user_event, raw.wait, raw.user_event)


@pytest.mark.spec("Flush and Finish")
@either_order
def test_finish_waits_for_every_command(raw, order):
    queue = raw.new_queue(order)
    events = [fill(raw, queue, wait=wait) for wait in ([raw.user_event], [])]
    check_blocks(raw, raw.user_event, raw.clFinish, queue)
    assert [status_name(raw.status(each)) for each in events] == ["COMPLETE"] * 2


@pytest.mark.spec("Flush and Finish")
def test_flush_starts_the_commands(raw):
    event = fill(raw, raw.queue)
    raw.clFlush(raw.queue)
    eventually(lambda: raw.status(event) == cl.COMPLETE, PATIENCE, "a flushed command to complete")


@pytest.mark.spec("Command-Queues")
def test_releasing_a_queue_flushes_it(raw):
    event = fill(raw, queue := raw.new_queue())
    raw.clReleaseCommandQueue(queue)
    eventually(lambda: raw.status(event) == cl.COMPLETE, PATIENCE, "a released queue's command to complete")
