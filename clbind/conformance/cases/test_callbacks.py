"""The driver calls back once, not too early, and with the right arguments."""

import re
import time

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .calls import COMMANDS, command, each_command
from .common import ADD, eventually, noise, same
from .raw import Aside, callback

pytestmark = pytest.mark.spec("Event Objects")
MEMORY = pytest.mark.spec("Retaining and Releasing Memory Objects")
TOKEN = 0x5EED
BROKEN = "kernel void broken(int n) { n = m; }"
statuses = pytest.mark.parametrize("status", ["SUBMITTED", "RUNNING", "COMPLETE"])


class Listener(list):
    """The arguments of each call of `function`."""

    def __init__(self, kind, look=tuple):
        super().__init__()
        self.function = callback(f"cl_{kind}_callback", lambda *given: self.append(given + look()))

    def heard(self, count=1):
        eventually(lambda: len(self) >= count, 3, f"{count} callback{'s' * (count > 1)}")
        time.sleep(0.005)
        assert len(self) == count, f"expected {count} calls of the callback, got {len(self)}"
        return list(self)

    def check_silent(self, reason):
        time.sleep(0.02)
        assert not self, f"expected no callback {reason}, got {len(self)}"


def fill(raw, wait=()):
    return raw.enqueue(*command(raw, "clEnqueueFillBuffer"), wait=wait)


def listen(raw, event, status="COMPLETE", look=tuple):
    raw.clSetEventCallback(event, getattr(cl, status), (calls := Listener("event", look)).function, TOKEN)
    return calls


@each_command
def test_command_calls_back(raw, name):
    event = raw.enqueue(*command(raw, name), wait=[raw.user_event])
    calls = listen(raw, event)
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    assert calls.heard() == [(event, cl.COMPLETE, TOKEN)]


@pytest.mark.parametrize(
    "name", ["clEnqueueReadBuffer", "clEnqueueNDRangeKernel", "clEnqueueMarkerWithWaitList"]
)
def test_command_calls_back_once_for_each_status(raw, name):
    event = raw.enqueue(*command(raw, name), wait=[raw.user_event])
    listeners = [listen(raw, event, status) for status in ("RUNNING", "COMPLETE")]
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    assert [calls.heard()[0][0] for calls in listeners] == [event] * 2


@statuses
@pytest.mark.parametrize("late", [False, True], ids=["set_before", "set_after"])
@pytest.mark.parametrize("checked", ["event_and_user_data", "status"])
def test_callback_for_a_status(raw, status, late, checked):
    event = fill(raw, [raw.user_event])
    calls = None if late else listen(raw, event, status)
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    [(given, reached, token)] = (listen(raw, event, status) if late else calls).heard()
    if checked == "status":
        assert reached == getattr(cl, status)
    else:
        assert (given, token) == (event, TOKEN)


@pytest.mark.parametrize("status", ["RUNNING", "COMPLETE"])
def test_callback_is_not_early(raw, status):
    calls = listen(raw, fill(raw, [raw.user_event]), status)
    flush = Aside(raw.clFlush, raw.queue)
    try:
        calls.check_silent("while the command waits for a user event")
    finally:
        raw.open(raw.user_event)
        flush.result()


def test_results_are_there_when_the_callback_runs(raw):
    data, found = noise(4 << 20) | 1, np.zeros(4 << 20, "u1")
    arguments = raw.queue, raw.upload(data), False, 0, data.size, found
    event = raw.enqueue("clEnqueueReadBuffer", *arguments, wait=[raw.user_event])
    calls = listen(raw, event, look=lambda: (found[::-4099].copy(),))
    raw.open(raw.user_event)
    raw.clFlush(raw.queue)
    same(calls.heard()[0][-1], data[::-4099], "sampled bytes")


def test_every_callback_of_an_event_runs(raw):
    event, calls = fill(raw, [raw.user_event]), Listener("event")
    for token in range(20):
        raw.clSetEventCallback(event, cl.COMPLETE, calls.function, token)
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    assert sorted(token for *_, token in calls.heard(20)) == list(range(20))


def test_released_event_still_calls_back(raw):
    calls = listen(raw, event := fill(raw, [raw.user_event]))
    raw.clReleaseEvent(event)
    raw.open(raw.user_event)
    raw.clFinish(raw.queue)
    assert calls.heard() == [(event, cl.COMPLETE, TOKEN)]


@pytest.mark.parametrize("status", [cl.COMPLETE, -1234], ids=["complete", "failed"])
def test_user_event_calls_back(raw, status):
    calls = listen(raw, raw.user_event)
    calls.check_silent("before the event is set")
    raw.clSetUserEventStatus(raw.user_event, status)
    assert calls.heard() == [(raw.user_event, status, TOKEN)]


def check_destructors(raw, kind, made):
    calls = Listener({"MemObject": "memory", "Context": "destructor"}[kind])
    for token in range(3):
        getattr(raw, f"clSet{kind}DestructorCallback")(made, calls.function, token)
    getattr(raw, f"clRetain{kind}")(made)
    getattr(raw, f"clRelease{kind}")(made)
    calls.check_silent("while a reference remains")
    getattr(raw, f"clRelease{kind}")(made)
    assert calls.heard(3) == [(made, 2), (made, 1), (made, 0)]


@MEMORY
@pytest.mark.parametrize("kind", ["buffer", "sub_buffer", "image", "buffer_image", "pipe"])
def test_memory_destructors_run_newest_first(raw, kind):
    check_destructors(raw, "MemObject", getattr(raw, kind))


@pytest.mark.spec("Contexts")
def test_context_destructors_run_newest_first(raw):
    assert raw.context  # Some drivers shut down with their last context.
    check_destructors(raw, "Context", raw.new_context())


@MEMORY
def test_sub_buffer_keeps_its_parent(raw):
    part, calls = raw.sub_buffer, Listener("memory")
    raw.clSetMemObjectDestructorCallback(raw.whole, calls.function, TOKEN)
    raw.clReleaseMemObject(raw.whole)
    calls.check_silent("while a sub-buffer remains")
    raw.clReleaseMemObject(part)
    assert calls.heard() == [(raw.whole, TOKEN)]


def check_memory_is_destroyed(raw, memory):
    """Once all that the case has made is released, nothing may keep a buffer or an image alive."""
    calls = Listener("memory")
    for each in memory:
        raw.clSetMemObjectDestructorCallback(each, calls.function, TOKEN)
    raw.close()
    assert sorted(calls.heard(len(memory))) == sorted((each, TOKEN) for each in memory)


@MEMORY
@pytest.mark.parametrize("kind", ["sub_buffer", "buffer_image", "kernel"])
def test_memory_is_destroyed_with_what_holds_it(raw, kind):
    holder = getattr(raw, kind)
    check_memory_is_destroyed(raw, raw.owned("MemObject") - {holder})


@MEMORY
@pytest.mark.parametrize("name", [each for each in COMMANDS if not re.search("SVM|WaitList|Map", each)])
def test_used_memory_is_destroyed(raw, name):
    """The commands left out use no memory object, or leave it mapped."""
    raw.run(*command(raw, name))
    check_memory_is_destroyed(raw, raw.owned("MemObject"))


@pytest.mark.spec("Building Program Executables")
@pytest.mark.parametrize("source", [ADD, BROKEN], ids=["right", "wrong"])
@pytest.mark.parametrize("name", ["clBuildProgram", "clCompileProgram"])
def test_build_calls_back_when_it_has_ended(raw, name, source):
    program, calls = raw.new_program(source), Listener("program")
    headers = (0, None, None) * (name == "clCompileProgram")
    raw.attempt(name, program, 0, None, None, *headers, calls.function, TOKEN)
    question = "clGetProgramBuildInfo", program, raw.device, cl.PROGRAM_BUILD_STATUS
    ended = np.int32(cl.BUILD_SUCCESS if source is ADD else cl.BUILD_ERROR).tobytes()
    eventually(lambda: raw.info(*question) == ended, 30, "the final build status")
    assert calls.heard() == [(program, TOKEN)]


@pytest.mark.spec("Building Program Executables")
def test_build_does_not_call_back_early(raw):
    program = raw.new_program(ADD)
    question = "clGetProgramBuildInfo", program, raw.device, cl.PROGRAM_BUILD_STATUS
    calls = Listener("program", lambda: (np.frombuffer(raw.info(*question), "i4").item(),))
    raw.clBuildProgram(program, 0, None, None, calls.function, TOKEN)
    eventually(lambda: calls, 30, "a callback")
    assert calls[0][-1] == cl.BUILD_SUCCESS, "the build status inside the callback"


@pytest.mark.spec("Separate Compilation and Linking of Programs")
def test_link_calls_back(raw):
    calls = Listener("program")
    program = raw.clLinkProgram(raw.context, 0, None, None, 1, [raw.object_code], calls.function, TOKEN)
    assert calls.heard() == [(program, TOKEN)]


@pytest.mark.spec("Shared Virtual Memory")
@pytest.mark.parametrize("count", [1, 2, 100])
def test_svm_free_calls_back(raw, count):
    """The caller may reuse its list as soon as the call returns."""
    addresses, calls = [raw.kept_svm() for _ in range(count)], []
    note = callback("cl_free_callback", lambda queue, n, at, token: calls.append((queue, [*at[0:n]], token)))
    given = ffi.new("cl_address[]", addresses)
    event = raw.enqueue("clEnqueueSVMFree", raw.queue, count, given, note, TOKEN, wait=[raw.user_event])
    given[0:count] = [0] * count
    raw.open(raw.user_event)
    raw.wait(event)
    assert calls == [(raw.queue, addresses, TOKEN)]
