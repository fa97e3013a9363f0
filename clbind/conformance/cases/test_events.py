"""What the driver's events say: their commands, their statuses and their times."""

import re
import time

import numpy as np
import pytest

import clbind as cl

from .calls import command, each_command
from .raw import Aside, code_name, status_name
from .scene import SIZE, handle

pytestmark = pytest.mark.spec("Event Objects")
PROFILING = pytest.mark.spec("Profiling Operations on Memory Objects and Kernels")
ODD_TYPES = {"NDRangeKernel": "NDRANGE_KERNEL", "SVMMemFill": "SVM_MEMFILL"}
FAILURE = -1234


def command_type(name):
    stem = name.removeprefix("clEnqueue").removesuffix("WithWaitList")
    return "COMMAND_" + ODD_TYPES.get(stem, "_".join(re.findall("SVM|[A-Z][a-z]+", stem)).upper())


def times_of(raw, event):
    """When it was queued and submitted, and when it started and ended."""
    names = range(cl.PROFILING_COMMAND_QUEUED, cl.PROFILING_COMMAND_END + 1)
    return [raw.number("clGetEventProfilingInfo", event, name) for name in names]


@pytest.fixture
def profiled(raw):
    return raw.new_queue(cl.QUEUE_PROFILING_ENABLE)


@each_command
def test_event_names_its_queue_and_context(raw, name):
    event = raw.enqueue(*command(raw, name))
    raw.clFinish(raw.queue)
    assert status_name(raw.status(event)) == "COMPLETE"
    assert raw.number("clGetEventInfo", event, cl.EVENT_COMMAND_QUEUE) == raw.queue
    assert raw.number("clGetEventInfo", event, cl.EVENT_CONTEXT) == raw.context


@each_command
def test_event_has_its_commands_type(raw, name):
    if name == "clEnqueueSVMMigrateMem" and raw.version < (3, 0):
        pytest.skip("this command has a type only from OpenCL 3.0 on")
    event = raw.enqueue(*command(raw, name))
    assert cl.enum2str(raw.number("clGetEventInfo", event, cl.EVENT_COMMAND_TYPE)) == command_type(name)


def test_status_only_advances(raw):
    kernel = raw.new_kernel("busy", handle(raw.buffer), np.uint32(10_000))
    event = raw.enqueue("clEnqueueNDRangeKernel", raw.queue, kernel, 1, None, [1], [1])
    seen = [raw.status(event)]
    raw.clFlush(raw.queue)
    seen += [raw.status(event) for _ in range(200)]
    raw.wait(event)
    seen.append(raw.status(event))
    assert seen == sorted(seen, reverse=True)
    assert set(seen) - {cl.QUEUED, cl.SUBMITTED, cl.RUNNING} == {cl.COMPLETE}


@pytest.mark.parametrize("status", [cl.COMPLETE, FAILURE], ids=["complete", "failed"])
def test_user_event_is_submitted_until_it_is_set(raw, status):
    assert status_name(raw.status(raw.user_event)) == "SUBMITTED"
    raw.clSetUserEventStatus(raw.user_event, status)
    assert raw.status(raw.user_event) == status


def test_wait_reports_a_failed_user_event(raw):
    raw.clSetUserEventStatus(raw.user_event, FAILURE)
    code, _ = Aside(raw.attempt, "clWaitForEvents", 2, [raw.event, raw.user_event]).result()
    assert code_name(code) == "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"


@pytest.fixture
def apart(raw):
    """A context of the case's own, since a failed command may leave one unusable."""
    context = raw.new_context()
    buffer = raw.clCreateBuffer(context, cl.MEM_USE_HOST_PTR, SIZE, host := raw.host)
    return raw.clCreateCommandQueue(context, raw.device, 0), buffer, host, raw.gate(context)


@pytest.mark.parametrize("sign", ["wait", "status", "memory"])
def test_failed_user_event_terminates_its_command(raw, apart, sign):
    queue, buffer, host, gate = apart
    event = raw.enqueue("clEnqueueFillBuffer", queue, buffer, b"x", 1, 0, SIZE, wait=[gate])
    raw.clSetUserEventStatus(gate, FAILURE)
    code, _ = Aside(raw.attempt, "clWaitForEvents", 1, [event]).result()
    if sign == "wait":
        assert code_name(code) == "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"
    elif sign == "status":
        assert raw.status(event) < 0
    else:
        assert np.count_nonzero(host) == 0, "the number of bytes that it wrote"


@pytest.mark.spec("Reading, Writing and Copying Buffer Objects")
def test_blocking_read_reports_a_failed_event(raw, apart):
    queue, buffer, _, gate = apart
    read = Aside(raw.attempt, "clEnqueueReadBuffer", queue, buffer, True, 0, 4, raw.host, 1, [gate], None)
    read.join(0.1)
    raw.clSetUserEventStatus(gate, FAILURE)
    assert code_name(read.result()[0]) == "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"


@PROFILING
@each_command
def test_times_are_in_order(raw, profiled, name):
    raw.wait(event := raw.enqueue(*command(raw, name, command_queue=profiled)))
    times = times_of(raw, event)
    assert times == sorted(times), "queued, submitted, started and ended"
    assert times[0] > 0


@PROFILING
def test_commands_of_one_queue_follow_each_other(raw, profiled):
    kernel = raw.new_kernel("busy", handle(raw.buffer), np.uint32(1000))
    events = [raw.enqueue("clEnqueueNDRangeKernel", profiled, kernel, 1, None, [1], [1]) for _ in range(5)]
    raw.clFinish(profiled)
    times = [each for event in events for each in times_of(raw, event)[2:]]
    assert times == sorted(times), "the start and the end of each"


@PROFILING
@pytest.mark.parametrize("name", ["clEnqueueReadBuffer", "clEnqueueCopyBuffer", "clEnqueueNDRangeKernel"])
def test_waiting_shows_before_the_start(raw, profiled, name):
    event = raw.enqueue(*command(raw, name, command_queue=profiled), wait=[raw.user_event])
    time.sleep(0.05)
    raw.open(raw.user_event)
    raw.wait(event)
    queued, _, start, _ = times_of(raw, event)
    assert start - queued >= 40_000_000, "the nanoseconds before the start, of a command held for 50 ms"


@PROFILING
def test_times_are_nanoseconds(raw, profiled):
    """The host's clock brackets the time from one command to another."""
    clock, events = [], []
    for pause in 0.1, 0:
        clock.append(time.perf_counter())
        raw.wait(event := raw.enqueue(*command(raw, "clEnqueueFillBuffer", command_queue=profiled)))
        clock.append(time.perf_counter())
        events.append(event)
        time.sleep(pause)
    for first, second in zip(*(times_of(raw, event) for event in events), strict=True):
        seconds, least, most = (second - first) / 1e9, clock[2] - clock[1], clock[3] - clock[0]
        assert 0.8 * least < seconds < 1.2 * most, f"expected {least:.4f} to {most:.4f} s, got {seconds:.4f}"


@PROFILING
def test_kernel_takes_time_but_no_more_than_the_host_saw(raw, profiled):
    rounds = 20_000
    kernel = raw.new_kernel("busy", handle(raw.buffer), np.uint32(rounds))
    began = time.perf_counter_ns()
    raw.wait(event := raw.enqueue("clEnqueueNDRangeKernel", profiled, kernel, 1, None, [1], [1]))
    elapsed, (*_, start, end) = time.perf_counter_ns() - began, times_of(raw, event)
    least = rounds // 10 - raw.about.profiling_timer_resolution  # No device does ten rounds in a nanosecond.
    assert least <= end - start <= 1.2 * elapsed, f"expected {least} to {elapsed} ns, got {end - start}"


@PROFILING
def test_without_children_a_command_is_complete_at_its_end(raw):
    if raw.version < (2, 0):
        pytest.skip("the query needs OpenCL 2.0")
    assert (
        raw.number("clGetEventProfilingInfo", raw.event, cl.PROFILING_COMMAND_COMPLETE)
        >= times_of(raw, raw.event)[3]
    )
