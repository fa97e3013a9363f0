import time

import anyio
import numpy as np
import pytest
from support import eventually, upload

import clbind as cl
from clbind.conformance.cases.common import ADD, refused


@pytest.fixture
def buffer(ctx):
    return upload(ctx, np.zeros(8, "i4"))


def test_user_event_is_submitted_until_it_is_set(ctx):
    event = ctx.user_event()
    assert (event.command_type, event.command_execution_status) == (cl.COMMAND_USER, cl.SUBMITTED)
    assert event.context == ctx and event.command_queue is None
    event.set_status(cl.COMPLETE)
    event.wait()
    assert event.command_execution_status == cl.COMPLETE


def test_wait_for_events_of_several_queues(ctx, device):
    events = [ctx.queue(device).fill_buffer(ctx.buffer(0, 4), b"x", 0, 4) for _ in range(3)]
    cl.wait_for_events(None, *events)
    assert [each.command_execution_status for each in events] == [cl.COMPLETE] * 3


@pytest.mark.parametrize("status", [cl.SUBMITTED, cl.RUNNING, cl.COMPLETE])
def test_callback_gets_the_event_and_a_status_that_far_on(queue, buffer, polled, status):
    event, calls = queue.fill_buffer(buffer, b"x", 0, 4), []
    event.cb(status, lambda *arguments: calls.append(arguments))
    eventually(lambda: (cl.poll(), calls)[1])
    [(given, reached)] = calls
    assert given == event and cl.COMPLETE <= reached <= status


def test_every_awaitable(ctx, queue, buffer):
    async def main():
        add = (await ctx.program_with_source(ADD).build_async()).kernel("add")
        await add(queue, 8, None, buffer, 1)
        await cl.wait_for_events_async(add(queue, 8, None, buffer, 2), None)
        add(queue, 8, None, buffer, 4)
        await queue.finish_async()
        with await queue.map_buffer(buffer, False, cl.MAP_READ) as mapped:
            return mapped.array("i4").tolist()

    assert anyio.run(main) == [7] * 8


@pytest.mark.parametrize("command", ["kernel", "write"])
def test_profiling_times_are_in_order(ctx, device, build, buffer, command):
    queue, add = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE), build(ADD).kernel("add")
    began = time.perf_counter()
    event = (
        add(queue, 8, None, buffer, 1) if command == "kernel" else queue.write_buffer(buffer, False, 0, b"x")
    )
    event.wait()
    elapsed = time.perf_counter() - began
    times = [getattr(event, f"profiling_command_{each}") for each in ("queued", "submit", "start", "end")]
    assert times == sorted(times) and times[0] > 0
    assert event.duration == (times[3] - times[2]) / 1e9 <= elapsed + 0.01


def test_no_times_without_a_profiling_queue(queue, buffer):
    event = queue.fill_buffer(buffer, b"x", 0, 4)
    event.wait()
    with refused(cl.PROFILING_INFO_NOT_AVAILABLE):
        event.profiling_info(cl.PROFILING_COMMAND_END)


def test_no_times_for_a_user_event(ctx):
    event = ctx.user_event()
    event.set_status(cl.COMPLETE)
    with refused(cl.PROFILING_INFO_NOT_AVAILABLE):
        event.profiling_info(cl.PROFILING_COMMAND_END)
