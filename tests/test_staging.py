"""Transfers through page-locked memory, forced here at small sizes on any device."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from support import driver_of, eventually, force_staging, long_kernel, needs_own_threads

import clbind as cl
from clbind._core import staging, transfers
from clbind._core.memory import MemoryState
from clbind._native import host
from clbind._native.extension import ffi

CHUNK = 1000


@pytest.fixture
def staged(device, monkeypatch):
    """A queue that stages, and the size of each job that has gone through the chunks."""
    monkeypatch.setattr(staging, "SMALLEST_TRANSFER", CHUNK)
    monkeypatch.setattr(staging, "SMALLEST_LANDING", CHUNK)
    monkeypatch.setattr(staging, "CHUNK_SIZE", CHUNK)
    monkeypatch.setattr(staging, "COPIERS", 3)
    jobs, run = [], staging.Staged._run
    monkeypatch.setattr(staging.Staged, "_run", lambda job, chunks: (jobs.append(job.size), run(job, chunks)))
    return force_staging(device.platform.context(None, device).queue(device)), jobs


def noise(size):
    return np.random.default_rng(size).integers(0, 256, size, "u1")


@pytest.mark.parametrize("size", [CHUNK, CHUNK + 63, CHUNK + 65, 3 * CHUNK, 77_777])
def test_round_trip_at_an_offset(staged, size):
    queue, jobs = staged
    buffer, data, back = queue.context.buffer(0, size + 20), noise(size), np.zeros(size + 30, "u1")
    queue.fill_buffer(buffer, b"\7", 0, size + 20)
    written = queue.write_buffer(buffer, True, 13, data)
    read = queue.read_buffer(buffer, True, 0, size + 20, back)
    assert back.tolist() == [7] * 13 + data.tolist() + [7] * 7 + [0] * 10
    assert (written.command_type, read.command_type) == (cl.COMMAND_WRITE_BUFFER, cl.COMMAND_READ_BUFFER)
    assert read.command_execution_status == cl.COMPLETE and read.command_queue == queue
    assert len(jobs) == 2


def test_waits_for_the_wait_list_and_the_queue(staged, device):
    queue, jobs = staged
    context, back = queue.context, bytearray()
    gate, buffer = context.user_event(), context.buffer(0, 9000)
    queue.fill_buffer(buffer, b"a", 0, 4000, gate)
    other = context.queue(device).fill_buffer(buffer, b"b", 4000, 5000, gate)
    threading.Timer(0.02, gate.set_status, [cl.COMPLETE]).start()
    assert queue.read_buffer(buffer, True, 0, 9000, back, other, event=False) is None
    assert back == b"a" * 4000 + b"b" * 5000 and jobs


def test_a_failed_wait_list_moves_nothing(staged):
    queue, jobs = staged
    gate = queue.context.user_event()
    threading.Timer(0.02, gate.set_status, [-3]).start()
    with pytest.raises(cl.OpenCLError, match="clEnqueueWriteBuffer: EXEC_STATUS_ERROR"):
        queue.write_buffer(queue.context.buffer(0, 9000), True, 0, noise(9000), gate)
    assert not jobs


def test_the_drivers_error_comes_through(staged, monkeypatch):
    queue, _ = staged
    monkeypatch.setattr(MemoryState, "check_host_access", lambda *_: None)
    with pytest.raises(cl.OpenCLError, match="clEnqueueWriteBuffer: INVALID_OPERATION"):
        queue.write_buffer(queue.context.buffer(cl.MEM_HOST_READ_ONLY, 9000), True, 0, noise(9000))


def test_an_interrupted_write_still_completes(staged, monkeypatch):
    queue, _ = staged
    buffer, back, copy = queue.context.buffer(0, 50_000), bytearray(), staging.Staged._run
    caught = threading.Event()

    def interrupted(job, chunks):
        os.kill(os.getpid(), signal.SIGINT)
        caught.wait(20)
        copy(job, chunks)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(staging.Staged, "_run", interrupted)
        queue.write_buffer(buffer, True, 0, noise(50_000))
    caught.set()
    queue.read_buffer(buffer, True, 0, 50_000, back)
    assert back == noise(50_000).tobytes()


@pytest.mark.parametrize("size", [1, 63, CHUNK - 1])
def test_small_transfers_follow_other_commands(staged, size):
    queue, jobs = staged
    buffer, back = queue.context.buffer(0, size + 20), np.zeros(size + 9, "u1")
    queue.fill_buffer(buffer, b"\7", 0, size + 20)
    written = queue.write_buffer(buffer, True, 13, noise(size))
    queue.fill_buffer(buffer, b"\1", 13, 1, event=False)
    read = queue.read_buffer(buffer, True, 13, size, back)
    assert back.tolist() == [1, *noise(size)[1:]] + [0] * 9
    assert (written.command_type, read.command_type) == (cl.COMMAND_WRITE_BUFFER, cl.COMMAND_READ_BUFFER)
    assert read.command_execution_status == cl.COMPLETE
    assert len(queue._state.context.landings) == 1 and not jobs


def once_gated(queue, count, action, *arguments):
    """Act from another thread, once the queue holds this many commands behind a user event."""

    def act():
        eventually(lambda: len(queue._state.held_commands()) == count)
        time.sleep(0.02)
        action(*arguments)

    threading.Thread(target=act).start()


def test_a_failed_small_read_leaves_its_destination(staged):
    queue, _ = staged
    gate, back = queue.context.user_event(), bytearray(b"kept")
    queue.marker(gate)
    once_gated(queue, 2, gate.set_status, -3)
    with pytest.raises(cl.OpenCLError, match="clEnqueueReadBuffer: EXEC_STATUS_ERROR"):
        queue.read_buffer(queue.context.buffer(0, 4), True, 0, 4, back)
    assert back == b"kept"


def test_an_interrupted_small_read_keeps_its_landing(staged):
    queue, _ = staged
    gate, buffer, back = queue.context.user_event(), queue.context.buffer(0, 4), bytearray()
    queue.fill_buffer(buffer, b"mine", 0, 4, gate)
    with pytest.raises(KeyboardInterrupt):
        once_gated(queue, 2, os.kill, os.getpid(), signal.SIGINT)
        queue.read_buffer(buffer, True, 0, 4, bytearray())
    assert not queue._state.context.landings
    gate.set_status(cl.COMPLETE)
    queue.read_buffer(buffer, True, 0, 4, back)
    assert back == b"mine"


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("size", [4, 9000])
@pytest.mark.parametrize("behind", ["a user event", "a kernel"])
def test_a_write_sends_what_an_earlier_read_brings(staged, device, monkeypatch, behind, size, blocking):
    queue, _ = staged
    write, taken = transfers.WRITE_BUFFER.function, []

    def taking_the_bytes_at_once(queue, memory, blocking, offset, size, pointer, *rest):  # as NVIDIA does
        taken.append(host.readable(bytes(ffi.buffer(pointer, size))))
        return write(queue, memory, blocking, offset, size, taken[-1], *rest)

    monkeypatch.setattr(transfers.WRITE_BUFFER, "function", taking_the_bytes_at_once)
    context, middle, back = queue.context, bytearray(size), bytearray()
    first, second = context.buffer(0, size), context.buffer(0, size)
    queue.write_buffer(first, True, 0, noise(size))
    if behind == "a kernel":
        needs_own_threads(device)
        long_kernel(queue, 0.1)()
    else:
        queue.marker(gate := context.user_event())
        once_gated(queue, 3 if blocking else 4, gate.set_status, cl.COMPLETE)
    queue.read_buffer(first, False, 0, size, middle)
    queue.write_buffer(second, blocking, 0, middle)
    queue.read_buffer(second, True, 0, size, back)
    assert back == noise(size).tobytes()


@pytest.mark.parametrize("smallest", [500, 20_000])
def test_many_threads(staged, smallest):
    queue, _ = staged
    matched = []

    def round_trips(size):
        buffer, back = queue.context.buffer(0, size), bytearray()
        for _ in range(10):
            queue.marker()
            queue.write_buffer(buffer, True, 0, noise(size))
            queue.marker()
            queue.read_buffer(buffer, True, 0, size, back)
            matched.append(back == noise(size).tobytes())

    threads = [threading.Thread(target=round_trips, args=[smallest + n]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert matched == [True] * 40


def test_pinned_memory_goes_direct_and_outlives_its_queue(staged):
    queue, jobs = staged
    pinned, buffer, back = cl.pinned(queue, (90, 25), "f4"), queue.context.buffer(0, 9000), bytearray()
    pinned[:] = np.arange(25)
    queue.write_buffer(buffer, True, 0, pinned)
    assert not jobs
    queue.read_buffer(buffer, True, 0, 9000, back)
    rows = pinned[3:]
    queue.release()
    del pinned, buffer
    assert back[300:] == rows.tobytes()


def test_memory_that_the_caller_had_the_driver_allocate_goes_direct(staged):
    queue, jobs = staged
    buffer, back = queue.context.buffer(0, 9000), bytearray()
    with queue.map_buffer(queue.context.buffer(cl.MEM_ALLOC_HOST_PTR, 9000)) as mapped:
        mapped.set(0, noise(9000))
        queue.write_buffer(buffer, True, 0, mapped.data)
    assert not jobs and not queue._state.context.pinned
    queue.read_buffer(buffer, True, 0, 9000, back)
    assert back == noise(9000).tobytes()


def test_which_queues_stage(ctx, device):
    own_memory = not device.host_unified_memory and driver_of(device)[0] != "oclgrind"
    assert ctx.queue(device)._state.stages == own_memory
    assert not ctx.queue(device, cl.QUEUE_PROFILING_ENABLE)._state.stages


def test_a_real_large_transfer(ctx, queue):
    data, back = noise((40 << 20) + 12345), bytearray()
    buffer = ctx.buffer(0, data.size)
    queue.write_buffer(buffer, True, 0, data)
    queue.read_buffer(buffer, True, 0, data.size, back)
    assert back == data.tobytes()
