"""Commands that are held on the host, as their events, mappings and other libraries see them."""

import ctypes
import threading
import time

import anyio
import numpy as np
import pytest
from support import (
    download,
    eventually,
    force_staging,
    long_kernel,
    needs_own_threads,
    small_staging,
    upload,
)

import clbind as cl
from clbind._native.extension import NULL, ffi, lib
from clbind._native.info import uint
from clbind._schedule import queues, scheduler

SOURCE = "kernel void add(global int *v, int n) { v[get_global_id(0)] += n; }"
OUT_OF_ORDER = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE


@pytest.fixture(scope="session")
def add(ctx):
    return ctx.build_program(SOURCE).kernel("add")


def foreign_copy(queue_id, source, target):
    """As another library would enqueue it."""
    assert lib.clEnqueueCopyBuffer(queue_id, source.id, target.id, 0, 0, source.size, 0, NULL, False) == 0


def test_nothing_blocks_behind_a_failure_and_a_running_kernel(ctx, device, queue):
    needs_own_threads(device)
    running, gate, buffer = long_kernel(queue, 1.5)(), ctx.user_event(), ctx.buffer(0, 4)
    queue.marker(gate)
    gate.set_status(-1)
    later = queue.fill_buffer(buffer, b"x", 0, 4)
    with pytest.raises(TimeoutError):
        queue.finish(0.01)

    async def give_up():
        with anyio.move_on_after(0.01):
            await queue.finish_async()

    anyio.run(give_up)
    assert running.command_execution_status > cl.COMPLETE
    later.wait()


@pytest.mark.parametrize("status", [cl.COMPLETE, -77])
@pytest.mark.parametrize("asked", ["while held", "afterwards"])
def test_all_wrappers_and_the_driver_give_one_status(ctx, queue, add, status, asked):
    event = add(queue, 1, None, ctx.buffer(0, 4), 1, wait=(gate := ctx.user_event()))
    twin = cl.Event.from_id(event.id) if asked == "while held" else None
    assert event.command_type == cl.COMMAND_NDRANGE_KERNEL
    gate.set_status(status)
    queue.finish()
    twin = twin or cl.Event.from_id(event.id)
    assert twin == event and (twin.id, type(twin), twin.command_queue) == (event.id, cl.Event, queue)
    assert twin.command_execution_status == event.command_execution_status == status
    in_driver = ctypes.c_int32()

    def driver_agrees():
        pointer = ffi.from_buffer(in_driver)
        lib.clGetEventInfo(event.id, cl.EVENT_COMMAND_EXECUTION_STATUS, 4, pointer, NULL)
        return in_driver.value == status

    eventually(driver_agrees)


def test_a_command_enqueued_after_a_failure_is_seen_does_not_fail(ctx, queue):
    for _ in range(50):
        gate, later = ctx.user_event(), []
        gate.cb(lambda *_, later=later: later.append(queue.marker()))
        for _ in range(50):
            queue.marker(gate)
        gate.set_status(-1)
        eventually(lambda later=later: later)
        later[0].wait(20)


@pytest.mark.parametrize("learnt_by", ["its event", "finish", "a read"])
def test_a_late_refusal_is_raised_once(child_on_test_driver, learnt_by):
    child_on_test_driver(f"""
        import pytest
        from support import eventually
        buffer, gate = ctx.buffer(0, 4), ctx.user_event()
        refused, behind = queue.fill_buffer(buffer, b"x", 0, 4, gate), queue.marker()
        control.fail("clEnqueueFillBuffer", code=cl.OUT_OF_RESOURCES)
        gate.set_status(cl.COMPLETE)
        eventually(lambda: behind.command_execution_status == cl.OUT_OF_RESOURCES)
        read = lambda: queue.read_buffer(buffer, True, 0, 4, bytearray())
        with pytest.raises(cl.OpenCLError, match="clEnqueueFillBuffer: OUT_OF_RESOURCES"):
            {{"its event": refused.wait, "finish": queue.finish, "a read": read}}[{learnt_by!r}]()
        read()
    """)


def test_the_driver_gets_no_command_and_no_release_while_a_user_event_is_unset(child_on_test_driver):
    child_on_test_driver("""
        buffer, gate = ctx.buffer(0, 4), ctx.user_event()
        kernel = ctx.build_program("kernel void k(global int *v) {}").kernel("k")
        kernel(queue, 1, None, buffer).wait()
        control.reset()
        event = kernel(queue, 1, None, buffer, wait=gate)
        del buffer, kernel
        calls = set(control.all_calls())
        assert not calls & {"clEnqueueNDRangeKernel", "clReleaseMemObject", "clReleaseKernel"}
        gate.set_status(cl.COMPLETE)
        event.wait()
        assert control.calls("clEnqueueNDRangeKernel") == 1 and not control.misuses()
    """)


@pytest.mark.parametrize(
    "learn",
    [
        "event.command_execution_status",
        "heard = []; event.cb(lambda *_: heard.append(1)); eventually(lambda: heard)",
        "eventually(lambda: not clbind._schedule.keepalive.pending)",
    ],
)
def test_learning_of_an_end_is_a_synchronisation_point(child_on_test_driver, learn):
    child_on_test_driver(f"""
        import clbind
        from support import eventually
        event = queue.read_buffer(ctx.buffer(0, 4), False, 0, 4, bytearray())
        {learn}
        assert control.calls("clWaitForEvents")
    """)


@pytest.mark.parametrize("status", [cl.COMPLETE, -1])
@pytest.mark.parametrize("shared", ["before", "after"])
@pytest.mark.parametrize("properties", [0, OUT_OF_ORDER], ids=["in order", "out of order"])
def test_another_librarys_commands_follow_held_ones(ctx, device, add, properties, shared, status):
    needs_own_threads(device)
    queue, gate = ctx.queue(device, properties & device.properties), ctx.user_event()
    value, first, second = (upload(ctx, np.int32(1)) for _ in range(3))
    add(queue, 1, None, value, 1).wait()
    raw = queue.id if shared == "before" else None
    for copy in first, second:
        add(queue, 1, None, value, 10, wait=gate)
        queue.barrier()
        foreign_copy(raw := raw or queue.id, value, copy)
        assert lib.clEnqueueBarrierWithWaitList(raw, 0, NULL, False) == 0
    gate.set_status(status)
    queue.finish(20)
    assert [download(queue, each, "i4")[0] for each in (first, second)] == ([2, 2] if status else [12, 22])


def test_another_librarys_commands_follow_a_staged_write(device, monkeypatch):
    needs_own_threads(device)
    small_staging(monkeypatch.setattr)
    ctx = device.platform.context(None, device)
    queue, source, target = force_staging(ctx.queue(device)), upload(ctx, bytes(9000)), ctx.buffer(0, 9000)
    queue.write_buffer(source, False, 0, b"x" * 9000)
    foreign_copy(queue.id, source, target)
    assert download(queue, target).tobytes() == b"x" * 9000


def test_free_commands_of_an_out_of_order_queue_pass_held_ones(ctx, device, add):
    if not device.properties & OUT_OF_ORDER:
        pytest.skip("the device has no out-of-order queues")
    queue, gate, buffer = ctx.queue(device, OUT_OF_ORDER), ctx.user_event(), upload(ctx, bytes(4))
    held = add(queue, 1, None, ctx.buffer(0, 4), 1, wait=gate)
    queue.marker(add(queue, 1, None, buffer, 1)).wait(20)
    assert held.command_execution_status > cl.COMPLETE
    gate.set_status(cl.COMPLETE)
    held.wait(20)


@pytest.mark.parametrize("status", [cl.COMPLETE, -1])
def test_a_held_map_has_its_address_and_pitches_at_once(ctx, queue, status):
    image, gate = ctx.image2d(0, cl.RGBA, cl.UNSIGNED_INT8, 4, 2), ctx.user_event()
    queue.fill_image(image, 1, 2, 3, 4, 0, 0, 0, 4, 2, 1, gate)
    mapped = queue.map_image(image, False, cl.MAP_READ)
    address, pitch = mapped.ptr, mapped.row_pitch
    assert address and pitch >= 16 and mapped.size == pitch + 16 and mapped.event.command_execution_status > 0
    gate.set_status(status)
    if status:
        with pytest.raises(cl.OpenCLError, match="status -1"):
            mapped.wait()
    else:
        mapped.wait()
        assert ctypes.string_at(address + pitch, 4) == mapped.get_row(1, 0, 1) == b"\1\2\3\4"
    mapped.unmap().wait()
    queue.fill_image(image, 0, 0, 0, 0, 0, 0, 0, 4, 2, 1).wait()


def test_mappings_keep_commands_out_by_the_order_in_which_they_run(ctx, device, queue):
    other, gate, buffer, out = ctx.queue(device), ctx.user_event(), upload(ctx, b"abcd"), ctx.buffer(0, 4)
    mapped = queue.map_buffer(buffer, False, cl.MAP_READ | cl.MAP_WRITE, 0, 4, gate)
    other.write_buffer(buffer, True, 0, b"wxyz")
    gate.set_status(cl.COMPLETE)
    assert mapped[:] == b"wxyz"
    copied = other.copy_buffer(buffer, out, 0, 0, 4, gate := ctx.user_event())
    mapped[:1] = b"X"
    mapped.unmap().wait()
    gate.set_status(cl.COMPLETE)
    copied.wait()
    assert download(queue, out).tobytes() == b"Xxyz"


def test_a_held_command_that_meets_a_mapping_fails(ctx, device, queue):
    gate, buffer = ctx.user_event(), upload(ctx, b"abcd")
    filled = ctx.queue(device).fill_buffer(buffer, b"x", 0, 4, gate)
    with queue.map_buffer(buffer) as mapped:
        gate.set_status(cl.COMPLETE)
        with pytest.raises(cl.OpenCLError, match="mapped for writing"):
            filled.wait()
        assert mapped[:] == b"abcd"


def test_a_region_mapped_for_reading_may_be_read_but_not_written(ctx, queue, add):
    buffer, out = upload(ctx, bytes(8)), ctx.buffer(0, 8)
    peek = ctx.build_program("kernel void k(global const int *v, global int *out) { *out = *v; }").kernel("k")
    with queue.map_buffer(buffer, True, cl.MAP_READ, 0, 4):
        peek(queue, 1, None, buffer, out)
        queue.copy_buffer(buffer, out, 0, 0, 8)
        for write in lambda: add(queue, 1, None, buffer, 1), lambda: queue.fill_buffer(buffer, b"x", 3, 1):
            with pytest.raises(cl.OpenCLError, match="mapped for reading"):
                write()


def test_a_failed_unmap_still_frees_the_region(ctx, queue):
    gate, buffer = ctx.user_event(), upload(ctx, b"abcd")
    queue.map_buffer(buffer).unmap(gate)
    gate.set_status(-1)
    eventually(lambda: queue.finish() or not buffer.map_count)
    assert download(queue, buffer).tobytes() == b"abcd"


@pytest.mark.parametrize("listed", [True, False], ids=["in the wait list", "on another queue"])
def test_an_unmap_follows_a_transfer_from_the_mapped_bytes(ctx, device, queue, listed):
    gate, target = ctx.user_event(), ctx.buffer(0, 1 << 16)
    mapped = queue.map_buffer(ctx.buffer(cl.MEM_ALLOC_HOST_PTR, 1 << 16))
    mapped.array()[:] = 7
    written = ctx.queue(device).write_buffer(target, False, 0, mapped.data, gate)
    unmapped = mapped.unmap(written if listed else None)
    with pytest.raises(TimeoutError):
        unmapped.wait(0.01)
    gate.set_status(cl.COMPLETE)
    unmapped.wait(20)
    assert (download(queue, target) == 7).all()


def test_a_blocking_read_may_resize_what_an_earlier_write_sends(ctx, queue):
    buffer, data, gate = upload(ctx, b"--------"), bytearray(b"abcd"), ctx.user_event()
    queue.write_buffer(buffer, False, 0, data, gate)
    with pytest.raises(BufferError, match="from 4 to 3 bytes"):
        queue.read_buffer(buffer, False, 0, 3, data)
    threading.Timer(0.01, gate.set_status, [cl.COMPLETE]).start()
    queue.read_buffer(buffer, True, 2, 3, data)
    assert data == b"cd-"


def test_the_event_of_a_launch_on_a_view_is_the_kernels_and_ends_with_the_copy(ctx, device, monkeypatch):
    queue = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE)
    source = "kernel void k(global float *v, int n) { float x = *v; while (n--) x = x * .5f + 1; *v = x; }"
    kernel, array, stamps = ctx.build_program(source).kernel("k"), cl.zeros(queue, 8, "f4"), []
    monkeypatch.setattr(queues, "recorders", [lambda state, name: name == "k" and stamps.append(state)])
    event = kernel(queue, 1, None, array[::2], 100)
    event.wait()
    launch = cl.Event.from_id(stamps[0].export())
    assert event != launch and event.command_type == launch.command_type == cl.COMMAND_NDRANGE_KERNEL
    assert (event.profiling_command_start, event.duration) == (
        launch.profiling_command_start,
        launch.duration,
    )
    assert download(ctx.queue(device), array.buffer, "f4")[0] == 2


def test_an_array_stays_ordered_when_a_user_event_fails_its_move_to_another_queue(ctx, device, queue, add):
    needs_own_threads(device)
    other, gate, array = ctx.queue(device), ctx.user_event(), cl.zeros(queue, 1, "i4")
    add(queue, 1, None, array, 0).wait()
    long_kernel(queue, 0.2)()
    add(queue, 1, None, array, 1)
    queue.marker(gate)
    add(other, 1, None, array, 10)
    gate.set_status(-1)
    copy = cl.zeros(other, 1, "i4")
    copy.set(array)
    assert copy.get().tolist() == [1]


def test_the_pool_stays_flat_with_two_queues(ctx, device, queue, add):
    run = ctx.queue(device)
    cl.memory_pool(queue).cap = cl.memory_pool(run).cap = 1 << 30
    for _ in range(200):
        add(run, 1, None, cl.to_device(queue, np.zeros(4, "i4")), 1)
        run.finish()
    assert cl.memory_pool(run).stats.held_bytes == 0 and cl.memory_pool(queue).stats.misses == 1


def test_the_cap_counts_each_buffers_overhead(queue):
    pool = cl.memory_pool(queue)
    pool.cap = 10 * 2048
    arrays = [cl.Array(queue, 4, "u1") for _ in range(100)]
    del arrays
    assert pool.stats.held_bytes == 10 * 4


def test_a_finaliser_on_the_scheduler_may_wait(ctx, device, queue):
    seen = []

    class Owner:
        def __del__(self):
            gate = ctx.user_event()
            event = queue.marker(gate)
            gate.set_status(cl.COMPLETE)
            event.wait()
            seen.append(threading.current_thread().name)

    scheduler.post(Owner)
    eventually(lambda: seen == ["clbind-scheduler"])


def test_waiting_for_one_refused_command_does_not_hide_another(ctx, device, add):
    if not device.properties & OUT_OF_ORDER:
        pytest.skip("the device has no out-of-order queues")
    queue, gate, buffers = (
        ctx.queue(device, OUT_OF_ORDER),
        ctx.user_event(),
        [ctx.buffer(0, n) for n in (4, 8)],
    )
    with queue.map_buffer(buffers[0]), queue.map_buffer(buffers[1]):
        events = [add(queue, 1, None, buffer, 1, wait=gate) for buffer in buffers]
        gate.set_status(cl.COMPLETE)
        with pytest.raises(cl.OpenCLError, match="bytes 0 to 8"):
            events[1].wait(20)
        with pytest.raises(cl.OpenCLError, match="bytes 0 to 4"):
            queue.finish(20)


@pytest.mark.parametrize("flags", [cl.MAP_READ, cl.MAP_WRITE_INVALIDATE_REGION])
def test_a_failed_map_whose_address_was_asked_for_leaves_nothing_mapped(ctx, queue, flags):
    buffer, gate = upload(ctx, b"kept"), ctx.user_event()
    mapped = queue.map_buffer(buffer, False, flags, 0, None, gate)
    assert mapped.ptr
    gate.set_status(-1)
    queue.finish(20)
    eventually(lambda: buffer.map_count == 0)
    assert download(queue, buffer).tobytes() == b"kept"


def test_a_finish_that_times_out_holds_no_more(ctx, queue):
    queue.marker(gate := ctx.user_event())
    for _ in range(50):
        with pytest.raises(TimeoutError):
            queue.finish(0)
    assert len(queue._state.held_commands()) == 2
    gate.set_status(cl.COMPLETE)
    queue.finish(20)


@pytest.mark.parametrize("shared_and_gated", [False, True])
def test_a_barrier_with_a_wait_list_does_not_lift_an_earlier_one(ctx, device, shared_and_gated):
    needs_own_threads(device)
    queue = ctx.queue(device, device.properties & OUT_OF_ORDER)
    gate, source, target = ctx.user_event(), upload(ctx, b"abcd"), ctx.buffer(0, 4)
    assert not shared_and_gated or queue.id
    done = queue.marker()
    slow = long_kernel(queue, 0.2)()
    queue.barrier()
    queue.barrier(gate if shared_and_gated else done)
    gate.set_status(cl.COMPLETE)
    queue.copy_buffer(source, target, 0, 0, 4).wait(20)
    assert slow.command_execution_status == cl.COMPLETE


def test_a_held_command_of_a_shared_queue_stays_behind_a_barrier(ctx, device):
    needs_own_threads(device)
    queue = ctx.queue(device, device.properties & OUT_OF_ORDER)
    gate, source, target = ctx.user_event(), upload(ctx, b"abcd"), ctx.buffer(0, 4)
    theirs = ctx.user_event()
    assert lib.clEnqueueBarrierWithWaitList(queue.id, 1, [theirs.id], False) == 0
    copy = queue.copy_buffer(source, target, 0, 0, 4, gate)
    gate.set_status(cl.COMPLETE)
    try:
        with pytest.raises(TimeoutError):
            copy.wait(0.2)
    finally:
        theirs.set_status(cl.COMPLETE)
    copy.wait(20)


def test_an_out_of_order_queue_outlives_its_last_kernel_where_the_driver_would_hang(ctx, device):
    if not ctx._state.quirks.hangs_on_freeing_queues:
        pytest.skip("the driver frees a queue safely")
    queue = ctx.queue(device, OUT_OF_ORDER)
    handle, start = int(queue._state.handle), time.perf_counter()
    lib.clRetainCommandQueue(handle)
    del queue
    eventually(lambda: uint.ask(lib.clGetCommandQueueInfo, handle, cl.QUEUE_REFERENCE_COUNT) == 1)
    assert time.perf_counter() > start + 0.5
    lib.clReleaseCommandQueue(handle)
