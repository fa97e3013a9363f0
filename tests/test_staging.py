"""Transfers through page-locked memory, forced here at small sizes on any device."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from support import (
    ctrl_c,
    download,
    driver_of,
    eventually,
    force_staging,
    long_kernel,
    needs_own_threads,
    small_staging,
    upload,
)

import clbind as cl
from clbind._core import pinned, staging, transfers
from clbind._core.memory import MemoryState
from clbind._native import host
from clbind._native.extension import ffi
from clbind._schedule import workers

CHUNK = 1000


@pytest.fixture
def staged(device, monkeypatch):
    """A queue that stages, and the size of each job that has gone through the chunks."""
    small_staging(monkeypatch.setattr, CHUNK - 1, CHUNK)
    jobs, start = [], staging.Staged.start

    def noting(job, finish):
        jobs.append(job.rows.size)
        start(job, finish)

    monkeypatch.setattr(staging.Staged, "start", noting)
    queue = force_staging(device.platform.context(None, device).queue(device))
    queue._state.writes_behind = False
    return queue, jobs


def free_slots(queue):
    return len(pinned.slots_of(queue._state).free)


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
    buffer, back, copy = queue.context.buffer(0, 50_000), bytearray(), staging.Staged._move
    caught = threading.Event()

    def interrupted(job, origin, lengths):
        if not any(origin):
            ctrl_c()
        caught.wait(20)
        copy(job, origin, lengths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(staging.Staged, "_move", interrupted)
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
    assert free_slots(queue) == 4 and not jobs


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
        once_gated(queue, 2, ctrl_c)
        queue.read_buffer(buffer, True, 0, 4, bytearray())
    assert free_slots(queue) == 3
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
        taken.append(copy := host.readable(bytes(ffi.buffer(pointer, size))))
        return write(queue, memory, blocking, offset, size, copy, *rest)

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
    locked, buffer, back = cl.pinned(queue, (90, 25), "f4"), queue.context.buffer(0, 9000), bytearray()
    locked[:] = np.arange(25)
    queue.write_buffer(buffer, True, 0, locked)
    assert not jobs
    queue.read_buffer(buffer, True, 0, 9000, back)
    rows = locked[3:]
    queue.release()
    del locked, buffer
    assert back[300:] == rows.tobytes()


def test_memory_that_the_caller_had_the_driver_allocate_goes_direct(staged):
    queue, jobs = staged
    buffer, back = queue.context.buffer(0, 9000), bytearray()
    before = queue._state.context.pinned.copy()
    with queue.map_buffer(queue.context.buffer(cl.MEM_ALLOC_HOST_PTR, 9000)) as mapped:
        mapped.set(0, noise(9000))
        queue.write_buffer(buffer, True, 0, mapped.data)
    assert not jobs and queue._state.context.pinned == before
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


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(st.tuples(st.integers(1, 300), st.integers(1, 9), st.integers(1, 5)), st.integers(48, 4000))
def test_pieces_cover_a_box_once(lengths, most):
    counts = np.zeros(lengths, int)
    for origin, part in staging.pieces(lengths, most):
        assert np.prod(part) <= most
        counts[tuple(slice(start, start + length) for start, length in zip(origin, part, strict=True))] += 1
    assert (counts == 1).all()


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("gap", [0, 7])
@pytest.mark.parametrize("lengths", [(1500, 2, 1), (40, 30, 2), (9, 5, 40)])
def test_rectangles(staged, lengths, gap, blocking):
    (queue, jobs), (width, height, depth) = staged, lengths
    on_host, on_device = (depth + 1, height + gap, width + gap), (depth + 3, height + 2, width + 5)
    data, back, whole = noise(np.prod(on_host)).reshape(on_host), np.zeros(on_host, "u1"), bytearray()
    buffer = queue.context.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes(np.prod(on_device)))
    pitches = on_device[2], on_device[1] * on_device[2], on_host[2], on_host[1] * on_host[2]
    place = 3, 1, 2, gap, gap, 1, *lengths, *pitches
    queue.write_buffer_rect(buffer, blocking, *place, data)
    event = queue.read_buffer_rect(buffer, blocking, *place, back)
    queue.read_buffer(buffer, True, 0, buffer.size, whole)
    expected, part = np.zeros(on_device, "u1"), data[1:, gap:, gap:]
    expected[2:-1, 1:-1, 3:-2] = part
    assert whole == expected.tobytes() and event.command_type == cl.COMMAND_READ_BUFFER_RECT
    assert (back[1:, gap:, gap:] == part).all() and back.sum() == part.sum()
    assert jobs[:2] == [part.size] * 2


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize(
    "kind, lengths",
    [("1D", (900, 1, 1)), ("1D_ARRAY", (30, 20, 1)), ("2D", (300, 4, 1)), ("2D_ARRAY", (5, 4, 30)),
     ("3D", (20, 15, 3))],
)  # fmt: skip
def test_images(staged, kind, lengths, gap):
    (queue, jobs), (width, height, depth) = staged, lengths
    layers = {"1D_ARRAY": height, "2D_ARRAY": depth}.get(kind, 0)
    shape = width + 2, height * (kind in ("2D", "2D_ARRAY", "3D")), depth * (kind == "3D"), layers
    image = queue.context.image(0, cl.RGBA, cl.UNSIGNED_INT8, getattr(cl, f"MEM_OBJECT_IMAGE{kind}"), *shape)
    data = noise(4 * depth * height * (width + gap)).reshape(depth, height, width + gap, 4)
    back, pixel, place = np.zeros_like(data), bytearray(), (2, 0, 0, *lengths, data.strides[1], 0)
    queue.write_image(image, False, *place, data)
    queue.read_image(image, False, *place, back)
    queue.read_image(image, True, width + 1, height - 1, depth - 1, 1, 1, 1, 0, 0, pixel)
    assert (back[:, :, :width] == data[:, :, :width]).all() and not back[:, :, width:].any()
    assert pixel == data[-1, -1, width - 1].tobytes() and len(jobs) == 2


LEARNING = {
    "its event": lambda queue, event: event.wait(),
    "its status": lambda queue, event: eventually(lambda: event.command_execution_status == cl.COMPLETE),
    "a later event": lambda queue, event: queue.marker().wait(),
    "finish": lambda queue, event: queue.finish(),
    "another queue": lambda queue, event: queue.context.queue(queue.device).marker(event).wait(),
}


@pytest.mark.parametrize("learn", LEARNING.values(), ids=LEARNING)
def test_a_read_has_let_go_of_its_memory_when_its_end_is_known(staged, device, learn):
    needs_own_threads(device)
    queue, _ = staged
    buffer, back, run = (
        queue.context.buffer_sv(cl.MEM_COPY_HOST_PTR, noise(500)),
        bytearray(500),
        long_kernel(queue, 0.01),
    )
    queue.read_buffer(buffer, True, 0, 1, bytearray())
    run()
    event = queue.read_buffer(buffer, False, 0, 500, back)
    learn(queue, event)
    back.append(1)  # That raises while the read holds it.
    assert back[:500] == noise(500).tobytes()


@pytest.mark.parametrize("sizes", [(500, 500), (500, 9000), (9000, 500), (500, 10)])
@pytest.mark.parametrize("blocking", [True, False])
def test_reads_into_the_same_memory_keep_their_order(staged, sizes, blocking):
    (queue, _), back = staged, np.zeros(9000, "u1")
    first, second = (queue.context.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes([value]) * 9000) for value in (1, 2))
    for _ in range(8):
        queue.read_buffer(first, False, 0, sizes[0], back)
        queue.read_buffer(second, blocking, 0, sizes[1], back)
    queue.finish()
    assert (back[: sizes[1]] == 2).all() and (back[sizes[1] : sizes[0]] == 1).all()


@pytest.mark.parametrize("properties", [0, cl.QUEUE_PROFILING_ENABLE])
def test_no_large_transfer_reaches_a_driver_that_would_block_its_caller(staged, monkeypatch, properties):
    context, callers = staged[0].context, set()
    queue = force_staging(context.queue(staged[0].device, properties))
    for kind in transfers.READ_BUFFER, transfers.WRITE_BUFFER:

        def blocking(queue, memory, _, *rest, function=kind.function):  # as NVIDIA does
            callers.add(threading.current_thread().name)
            return function(queue, memory, True, *rest)

        monkeypatch.setattr(kind, "function", blocking)
    buffer, back = context.buffer(0, 9000), bytearray()
    queue.write_buffer(buffer, False, 0, noise(9000))
    queue.read_buffer(buffer, False, 0, 9000, back).wait(20)
    assert back == noise(9000).tobytes() and callers == {"clbind-mover"}


def test_transfers_share_the_threads_and_a_bounded_number_of_chunks(staged, device, monkeypatch):
    context, order, move = staged[0].context, [], staging.Staged._move
    monkeypatch.setattr(staging, "COPIERS", workers.MOVERS)
    begun, queued = threading.Event(), threading.Event()

    def noting(job, origin, lengths):
        begun.set()
        queued.wait(20)
        order.append(job.rows.size)
        move(job, origin, lengths)

    monkeypatch.setattr(staging.Staged, "_move", noting)
    queues, sizes = [force_staging(context.queue(device)) for _ in range(2)], (500_000, 2000)
    for queue, size in zip(queues, sizes, strict=True):
        queue.write_buffer(context.buffer(0, size), False, 0, noise(size))
        assert begun.wait(20)
    eventually(lambda: len(staging._under_way) == 2 and workers.mover.has_backlog)
    queued.set()
    for queue in queues:
        queue.finish(60)
    assert sizes[1] not in order[len(order) // 2 :]
    assert len(context._state.attachments[staging.Staged, device.id]) <= workers.MOVERS


def test_transfers_of_mapped_host_memory_keep_their_place(staged):
    (queue, _), memory = staged, np.zeros(500, "u1")
    context = queue.context
    over, source, copy = (
        context.buffer_sv(cl.MEM_USE_HOST_PTR, memory),
        upload(context, noise(500)),
        context.buffer(0, 500),
    )
    mapped = queue.map_buffer(over, True, cl.MAP_WRITE)
    queue.read_buffer(source, False, 0, 500, memory)
    mapped.unmap()
    queue.copy_buffer(over, copy, 0, 0, 500)
    assert (download(queue, copy) == noise(500)).all()

    if driver_of(queue.device)[0] != "oclgrind":
        long_kernel(queue, 0.05)()
    queue.fill_buffer(over, b"\7", 0, 500)
    with queue.map_buffer(over, False, cl.MAP_READ):
        queue.write_buffer(copy, False, 0, memory)
    assert (download(queue, copy) == 7).all()
