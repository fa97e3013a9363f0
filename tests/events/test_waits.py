import threading

import pytest
from support import ctrl_c, download, eventually, lasting_kernel, long_kernel, needs_own_threads, upload

import clbind as cl

BLOCKING_CALLS = {
    "wait": lambda queue, buffer: queue.marker().wait(),
    "wait_for_events": lambda queue, buffer: cl.wait_for_events(queue.marker()),
    "finish": lambda queue, buffer: queue.finish(),
    "read": lambda queue, buffer: queue.read_buffer(buffer, True, 0, 4, bytearray()),
    "write": lambda queue, buffer: queue.write_buffer(buffer, True, 0, bytearray(b"abcd")),
    "map": lambda queue, buffer: queue.map_buffer(buffer),
}


def interrupted(call, *arguments):
    """Another thread can only send this if the call lets go of the GIL."""
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, ctrl_c).start()
        call(*arguments)


@pytest.mark.parametrize("call", BLOCKING_CALLS.values(), ids=BLOCKING_CALLS)
def test_ctrl_c_behind_a_user_event(ctx, queue, call):
    gate, buffer = ctx.user_event(), upload(ctx, b"abcd")
    queue.marker(gate)
    interrupted(call, queue, buffer)
    gate.set_status(cl.COMPLETE)
    assert download(queue, buffer).tobytes() == b"abcd"


@pytest.mark.parametrize("used", [False, True], ids=["new buffer", "used buffer"])
def test_ctrl_c_behind_a_running_kernel(device, used):
    needs_own_threads(device)
    queue = device.platform.context(None, device).queue(device)
    buffer = upload(queue.context, b"abcd")
    with lasting_kernel(queue) as launch:
        if used:
            queue.marker()
            download(queue, buffer)
        running = launch()
        for call in BLOCKING_CALLS.values():
            interrupted(call, queue, buffer)
        assert running.command_execution_status > cl.COMPLETE
    assert download(queue, buffer).tobytes() == b"abcd"


@pytest.mark.parametrize("events", [(True, False), (False, True)])
def test_finish_covers_commands_with_and_without_events(ctx, device, queue, events):
    needs_own_threads(device)
    buffer, data = upload(ctx, b"abcd"), bytearray()
    queue.marker(event=events[0])
    running = long_kernel(queue, 0.05)()
    queue.read_buffer(buffer, False, 0, 4, data, event=False)
    queue.marker(event=events[1])
    queue.finish()
    assert running.command_execution_status == cl.COMPLETE and data == b"abcd"
    data.clear()  # It is no longer lent.


def test_timeouts(ctx, queue):
    gate = ctx.user_event()
    event = queue.marker(gate)
    for wait in gate.wait, event.wait, queue.finish:
        for timeout in 0, 0.01:
            with pytest.raises(TimeoutError):
                wait(timeout=timeout)
    with pytest.raises(ValueError, match="-1"):
        event.wait(-1)
    gate.set_status(cl.COMPLETE)
    queue.finish(20)
    event.wait(0)


def test_timeouts_hold_while_a_kernel_runs(device, queue):
    needs_own_threads(device)
    with lasting_kernel(queue) as launch:
        running = launch()
        for wait in running.wait, queue.marker().wait, queue.finish:
            with pytest.raises(TimeoutError):
                wait(timeout=0.05)
        assert running.command_execution_status > cl.COMPLETE
    running.wait(60)


def test_dropping_objects_does_not_wait_for_a_kernel(ctx, device):
    needs_own_threads(device)
    queue, buffer = ctx.queue(device), upload(ctx, bytes(16 << 20))
    queue.fill_buffer(buffer, b"x", 0, 4).wait()
    running = long_kernel(queue, 0.7)()
    del buffer, queue
    assert running.command_execution_status > cl.COMPLETE
    running.wait()


@pytest.mark.parametrize("event", [True, False])
def test_a_launch_does_not_wait_to_free_what_the_last_one_used(ctx, device, queue, event):
    needs_own_threads(device)
    buffer, freed = ctx.buffer(0, 16 << 20), []
    buffer.destructor_callback(lambda: freed.append(True))
    with lasting_kernel(queue) as launch:
        queue.fill_buffer(buffer, b"x", 0, 4, event=event)
        queue.flush()
        del buffer
        eventually(lambda: freed)
        running = launch()
        assert running.command_execution_status > cl.COMPLETE
    running.wait()


def test_a_failure_does_not_let_later_commands_overtake_a_running_kernel(ctx, device, queue):
    needs_own_threads(device)
    running, gate = long_kernel(queue, 0.2)(), ctx.user_event()
    queue.marker(gate)
    gate.set_status(-1)
    queue.marker().wait()
    assert running.command_execution_status == cl.COMPLETE


@pytest.mark.parametrize(
    "code",
    [
        "gate = ctx.user_event(); gate.cb(print); queue.marker(gate).cb(print)",
        "queue.read_buffer(ctx.buffer(0, 99), False, 0, 99, bytearray(), ctx.user_event(), event=False)",
        "ctx.queue(device, device.properties).marker(ctx.user_event()).cb(print)",
        "cl.INTERRUPT.block(); [queue.marker().cb(print) for _ in range(1000)]",
        "b = ctx.buffer(0, 1 << 26); [queue.read_buffer(b, False, 0, b.size, bytearray()) for _ in '123']",
        "ctx.build_program('kernel void k() {}').kernel('k')(ctx.queue(device), 1, None, event=False)",
        "[ctx.build_program_async(f'kernel void k{n}() {{}}') for n in range(100)]",
        "mapped = queue.map_buffer(ctx.buffer(0, 9)); view = mapped.data; pinned = cl.pinned(queue, 9, 'u1')",
    ],
)
def test_exit_is_clean(child, code):
    result = child(code, timeout=60)
    assert (result.stdout, result.stderr) == ("", "")


def test_exit_does_not_wait_out_a_long_kernel(device, child):
    needs_own_threads(device)
    seconds = 3 if device.type & cl.DEVICE_TYPE_GPU else 300  # A GPU may be shared.
    assert not child(f"import support; support.long_kernel(queue, {seconds})().cb(print)", timeout=60).stderr
