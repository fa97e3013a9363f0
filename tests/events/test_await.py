import asyncio
import threading

import anyio
import numpy as np
import pytest
from support import download, eventually, long_kernel, needs_own_threads, upload

import clbind as cl

pytestmark = pytest.mark.anyio


async def test_everything_awaitable(ctx, queue):
    buffer, data = ctx.buffer(0, 4), bytearray()
    await queue.write_buffer(buffer, False, 0, b"abcd")
    await cl.wait_for_events_async(None, queue.read_buffer(buffer, False, 0, 4, data), queue.marker())
    assert data == b"abcd"
    with await queue.map_buffer(buffer, False) as mapped:
        mapped[:2] = b"xy"
    queue.read_buffer(buffer, False, 0, 4, data, event=False)
    await queue.finish_async()
    data.append(0)  # the memory is ours again
    assert data == b"xycd\0"


async def test_many_tasks_on_one_event(ctx, queue):
    gate, woken = ctx.user_event(), []
    event = queue.marker(gate)

    async def wait():
        await event
        woken.append(event.command_execution_status)

    async with anyio.create_task_group() as tasks:
        for _ in range(300):
            tasks.start_soon(wait)
        await anyio.wait_all_tasks_blocked()
        assert not woken
        ours = [t for t in threading.enumerate() if t.name.startswith("clbind-")]
        assert len([t for t in ours if not t.name.startswith(("clbind-mover", "clbind-residency"))]) <= 4
        gate.set_status(cl.COMPLETE)
    assert woken == [cl.COMPLETE] * 300


async def test_a_failed_command_raises(ctx, queue):
    gate = ctx.user_event()
    event = queue.marker(gate)
    threading.Timer(0.01, gate.set_status, [-7]).start()
    with pytest.raises(cl.OpenCLError, match="status -7"):
        await event
    await queue.finish_async()


async def test_cancelling_is_immediate_and_the_memory_stays_safe(ctx, queue):
    gate, buffer, data = ctx.user_event(), upload(ctx, b"abcd"), bytearray()
    with anyio.move_on_after(0.01) as scope:
        await queue.read_buffer(buffer, False, 0, 4, data, gate)
    assert scope.cancelled_caught
    with pytest.raises(BufferError):
        data.clear()
    gate.set_status(cl.COMPLETE)
    await queue.finish_async()
    assert data == b"abcd"


async def test_the_loop_runs_during_a_kernel(device, queue):
    needs_own_threads(device)
    event, turns = long_kernel(queue, 0.3)(), []

    async def tick():
        while True:
            turns.append(event.command_execution_status)
            await anyio.sleep(0.001)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(tick)
        await event
        tasks.cancel_scope.cancel()
    assert sum(status > 0 for status in turns) > 2


async def test_callbacks_run_on_the_loop_even_when_blocked(queue, polled):
    done = anyio.Event()
    queue.marker().cb(lambda *_: queue.marker().cb(lambda *_: done.set()))
    with anyio.fail_after(20):
        await done.wait()


async def test_poll_runs_this_loops_callbacks(queue):
    seen = []
    queue.marker().cb(lambda *_: seen.append(1))
    queue.finish()
    assert not seen
    cl.poll()
    assert seen == [1]


async def test_builds(ctx, device, queue):
    program = await ctx.build_program_async("kernel void k(global int *p) { *p = N; }", "-D N=3")
    part = ctx.program_with_source('#include "n.h"\nkernel void k(global int *p) { *p = N; }')
    assert await part.compile_async(None, None, {"n.h": "#define N 4"}) == part
    linked, buffer = await ctx.link_program_async(None, None, [part]), ctx.buffer(0, 4)
    for built, expected in (program, 3), (linked, 4):
        await built.kernel("k")(queue, 1, None, buffer)
        assert download(queue, buffer, "i4") == expected
    broken = ctx.program_with_source("kernel void k() { missing_name; }")
    with pytest.raises(cl.BuildError, match="missing_name"):
        await broken.build_async()
    assert broken.build_status(device) == cl.BUILD_ERROR


def test_loops_in_several_threads_and_one_after_another(ctx, queue):
    gate, results = ctx.user_event(), []
    event = queue.marker(gate)

    async def job():
        where = []
        event.cb(lambda *_: where.append(threading.current_thread()))
        await event
        while not where:
            await anyio.sleep(0.001)
        results.append(where == [threading.current_thread()])

    def loops(backends):
        for backend in backends:
            anyio.run(job, backend=backend)

    orders = [("asyncio", "trio"), ("trio", "asyncio")] * 2
    threads = [threading.Thread(target=loops, args=[order]) for order in orders]
    for thread in threads:
        thread.start()
    gate.set_status(cl.COMPLETE)
    for thread in threads:
        thread.join()
    assert results == [True] * 8


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_closed_loops_callback_goes_to_the_thread(ctx, backend):
    gate, seen = ctx.user_event(), []

    async def register():
        gate.cb(lambda event, status: seen.append(status))

    anyio.run(register, backend=backend)
    gate.set_status(cl.COMPLETE)
    eventually(lambda: seen == [cl.COMPLETE])


def test_a_callback_that_a_loop_accepted_but_never_ran_is_not_lost(ctx):
    gate, seen, loop = ctx.user_event(), [], asyncio.new_event_loop()

    async def register():
        gate.cb(lambda event, status: seen.append(status))

    loop.run_until_complete(register())
    gate.set_status(cl.COMPLETE)
    loop.close()
    eventually(lambda: seen == [cl.COMPLETE])


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_callback_from_outside_a_loop_stays_off_one_that_runs_by_then(ctx, backend):
    gate, threads = ctx.user_event(), []
    gate.cb(lambda *_: threads.append(threading.current_thread().name))

    async def main():
        gate.set_status(cl.COMPLETE)
        with anyio.fail_after(20):
            while not threads:
                await anyio.sleep(0.001)

    anyio.run(main, backend=backend)
    assert threads == ["clbind-callbacks"]


def test_asyncio_helpers_take_events(ctx, queue):
    buffer, gate = ctx.buffer(0, 8), ctx.user_event()

    async def main():
        await asyncio.gather(*(queue.write_buffer(buffer, False, 4 * i, np.int32(i)) for i in range(2)))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(gate, 0.01)

    asyncio.run(main())
    assert download(queue, buffer, "i4").tolist() == [0, 1]
