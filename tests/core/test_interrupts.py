"""A KeyboardInterrupt at any line ends that call and nothing else."""

import asyncio
import faulthandler
import select
import threading

import numpy as np
import pytest
from core.stepping import interrupt_everywhere
from support import BUSY, download, eventually, force_staging, needs_own_threads, small_staging, upload

import clbind as cl

SOURCE = BUSY + "kernel void add(global int *v, int n) { v[get_global_id(0)] += n; }"
PATIENCE = 20
OUT_OF_ORDER = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(SOURCE)


@pytest.fixture(scope="session")
def add(program):
    return program.kernel("add")


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(300, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def ints(queue, buffer):
    queue.finish(PATIENCE)
    return download(queue, buffer, "i4").tolist()


def check_queue(queue, add):
    """Commands run, gates open and fail, callbacks come, and another thread gets in."""
    buffer, heard, ctx = upload(queue.context, bytes(4)), threading.Event(), queue.context
    for status in cl.COMPLETE, -1:
        add(queue, 1, None, buffer, 1, wait=(gate := ctx.user_event()))
        gate.set_status(status)
        queue.finish(PATIENCE)
    rival = threading.Thread(target=lambda: add(queue, 1, None, buffer, 10).cb(lambda *_: heard.set()))
    rival.start()
    assert heard.wait(PATIENCE) and ints(queue, buffer) == [11]
    rival.join()


def test_launch_and_wait(device, ctx, program, add):
    needs_own_threads(device)
    queue, busy, cell = ctx.queue(device), program.kernel("busy"), upload(ctx, bytes(4))
    busy(queue, 1, None, cell, 1).wait()

    def scenario():
        buffer = upload(ctx, bytes(4))

        def call():
            busy(queue, 1, None, cell, 1000 if device.type & cl.DEVICE_TYPE_GPU else 10**6, event=False)
            add(queue, 1, None, buffer, 1).wait()
            queue.marker(ctx.queue(device).marker(), event=False)
            queue.finish()

        def check():
            assert ints(queue, buffer) in ([0], [1])
            check_queue(queue, add)

        return call, check

    assert {"queues.py", "events.py", "waits.py"} <= interrupt_everywhere(scenario)


@pytest.mark.parametrize("status", [cl.COMPLETE, -7])
@pytest.mark.parametrize("kind", ["in order", "out of order", "shared"])
def test_user_events(device, ctx, add, kind, status):
    queue = ctx.queue(device, OUT_OF_ORDER & device.properties if kind == "out of order" else 0)
    if kind == "shared":
        assert queue.id

    def scenario():
        buffer, gate, events = upload(ctx, bytes(4)), ctx.user_event(), []

        def call():
            events.append(add(queue, 1, None, buffer, 1, wait=gate))
            events.append(queue.barrier())
            assert events[0].id
            with pytest.raises(TimeoutError):
                events[1].wait(0.0001)
            gate.set_status(status)
            queue.finish()

        def check():
            if gate.command_execution_status > 0:
                gate.set_status(status)
            assert ints(queue, buffer) in ([[0]] if status else [[1]] if events else [[0], [1]])
            assert [event.command_execution_status for event in events] == [status] * len(events)
            check_queue(queue, add)

        return call, check

    assert {"queues.py", "backlog.py", "events.py", "scheduler.py"} <= interrupt_everywhere(scenario)


@pytest.mark.parametrize("size", [0, 400, 4000], ids=["direct", "landed", "staged"])
def test_transfers(device, monkeypatch, size):
    queue = device.platform.context(None, device).queue(device)
    add = queue.context.build_program(SOURCE).kernel("add")
    if size:
        small_staging(monkeypatch.setattr, chunk=2000)
        force_staging(queue)
    size = size or 400

    def scenario():
        buffer, first, second = upload(queue.context, b"a" * size), bytearray(size), bytearray(size)
        source = bytearray(b"b" * size)

        def call():
            queue.read_buffer(buffer, False, 0, size, first, event=False)
            queue.write_buffer(buffer, True, 0, source)
            queue.read_buffer(buffer, True, 0, size, second)

        def check():
            queue.finish(PATIENCE)
            assert first in (bytes(size), b"a" * size) and second in (bytes(size), b"b" * size)
            assert download(queue, buffer).tobytes() in (b"a" * size, b"b" * size)
            check_queue(queue, add)

        return call, check

    assert {
        "transfers.py",
        "staging.py" if size == 4000 else "keepalive.py",
        "queues.py",
    } <= interrupt_everywhere(scenario)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("order", [0, cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE])
def test_mapping(ctx, device, add, gated, order):
    queue = ctx.queue(device, order & device.properties)

    def scenario():
        buffer, gate, mappings = upload(ctx, bytes(4)), ctx.user_event(), []

        def call():
            mappings.append(queue.map_buffer(buffer, not gated, cl.MAP_WRITE, 0, 4, gate if gated else None))
            gate.set_status(cl.COMPLETE)
            mappings[0][0] = 5
            mappings[0].unmap()

        def check():
            if gate.command_execution_status > 0:
                gate.set_status(cl.COMPLETE)
            if mappings and mappings[0].mapped:
                try:
                    mappings[0].unmap()
                except BufferError:  # The traceback holds a view.
                    return
            queue.finish(PATIENCE)
            assert ints(queue, buffer) in ([0], [5])
            eventually(lambda: buffer.map_count == 0)  # On PoCL it can lag under load.

        return call, check

    assert "mapping.py" in interrupt_everywhere(scenario)


def test_a_map_behind_a_kernel_of_an_out_of_order_queue(ctx, device, program):
    needs_own_threads(device)
    queue = ctx.queue(device, cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE & device.properties)
    busy, cell = program.kernel("busy"), upload(ctx, bytes(4))

    def scenario():
        buffer, ahead, kept = ctx.buffer(0, 4096), busy(queue, 1, None, cell, 2_000_000), []

        def check():
            kept.clear()
            queue.finish(PATIENCE)
            eventually(lambda: buffer.map_count == 0)

        return lambda: kept.append(queue.map_buffer(buffer, False, cl.MAP_WRITE, 0, None, ahead)), check

    assert "mapping.py" in interrupt_everywhere(scenario)


def test_dropping_a_mapping(ctx, queue, add):
    def scenario():
        buffer = upload(ctx, bytes(4))
        mappings = [queue.map_buffer(buffer)]

        def check():
            add(queue, 1, None, buffer, 1)
            assert ints(queue, buffer) == [1]
            eventually(lambda: buffer.map_count == 0)

        return mappings.clear, check

    assert "mapping.py" in interrupt_everywhere(scenario)


def test_callbacks(queue):
    pipe = cl.INTERRUPT.pipe_fileno

    def scenario():
        heard, added = [], []

        def call():
            with cl.INTERRUPT.scope_block():
                for name in "ab":
                    queue.marker().cb(lambda *_, name=name: heard.append(name))
                    added.append(name)
                queue.finish()
                cl.poll()

        def check():
            queue.marker().cb(lambda *_: heard.append("last"))
            eventually(lambda: "last" in heard)
            assert set(added) <= set(heard) and len(set(heard)) == len(heard)
            with cl.INTERRUPT.scope_block():
                queue.marker().cb(lambda *_: heard.append("polled"))
                queue.finish()
                cl.poll()
                assert heard[-1] == "polled" and not select.select([pipe], [], [], 0)[0]

        return call, check

    assert {"callbacks.py", "pipe.py"} <= interrupt_everywhere(scenario)


def test_awaiting(ctx, queue, add):
    def scenario():
        gate, loop, heard = ctx.user_event(), asyncio.new_event_loop(), []

        async def main():
            event = queue.marker(gate)
            event.cb(lambda *_: heard.append(1))
            heard.append(0)
            loop.call_later(0.001, lambda: gate.command_execution_status and gate.set_status(cl.COMPLETE))
            await event
            while 1 not in heard:
                await asyncio.sleep(0.001)

        def check():
            if gate.command_execution_status > 0:
                gate.set_status(cl.COMPLETE)
            for task in asyncio.all_tasks(loop):
                task.cancel()
            loop.run_until_complete(asyncio.wait_for(queue.finish_async(), PATIENCE))
            loop.close()
            eventually(lambda: heard != [0])
            assert heard.count(1) <= 1

        return lambda: loop.run_until_complete(main()), check

    assert {"waits.py", "loops.py"} <= interrupt_everywhere(scenario)


def test_arrays_and_the_pool(device, ctx, queue, add):
    other, pool = ctx.queue(device), cl.memory_pool(queue)
    pool.cap = 3 * 2048
    cl.zeros(queue, (4, 4), "i4").T.get()

    def scenario():
        array = cl.zeros(queue, 4, "i4")

        def call():
            add(other, 2, None, array[1:3], 1)
            spares = [cl.Array(queue, size, "i4") for size in (1, 1, 9, 600)]
            add(other, 1, None, spares[0], 0)
            del spares
            array.get()

        def check():
            seen = []
            rival = threading.Thread(target=lambda: (add(queue, 4, None, array, 2), seen.append(array.get())))
            rival.start()
            rival.join(PATIENCE)
            assert seen[0].tolist() in ([2, 2, 2, 2], [2, 3, 3, 2])
            fresh = [cl.to_device(queue, np.int32([n])) for n in range(4)]
            assert [each.get()[0] for each in fresh] == [0, 1, 2, 3]
            pool.clear()
            assert pool.stats.held_bytes == 0

        return call, check

    assert {"pool.py", "storage.py", "launching.py"} <= interrupt_everywhere(scenario)


@pytest.mark.parametrize("ending", ["end", "break"])
def test_residency(queue, add, ending):
    def scenario():
        store, host = cl.Residency(queue, 64, 64), np.zeros(32, "i4")
        stored, borrowed = store.array(32, "i4"), store.from_numpy(host)
        stored[:] = np.arange(32)

        def call():
            stored[:2] = 0, 1
            for step, (_, segment) in enumerate(store.segments(write=[stored, borrowed])):
                add(queue, segment.array.size, None, segment.array, 1)
                if ending == "break" and step == 1:
                    break
            stored.get()

        def check():
            assert sum(len(segment.array) for (segment,) in store.segments([stored])) == 32
            assert stored.get().tolist() == list(range(32)) and np.array_equal(borrowed.get(), host)
            assert sorted(host, reverse=True) == host.tolist() and set(host) <= {0, 1}
            assert all(0 <= tier.resident <= tier.budget for tier in (store.stats.compute, store.stats.host))
            store.close()

        return call, check

    assert {"passes.py", "store.py", "segmented.py", "workers.py"} <= interrupt_everywhere(scenario)


def test_a_background_build(ctx, add):
    def scenario():
        program = ctx.program_with_source(SOURCE)

        def check():
            eventually(lambda: "building" not in repr(program))
            assert program.build_async().result(PATIENCE).num_kernels == 2

        return lambda: program.build_async().done(), check

    assert {"workers.py", "builds.py"} <= interrupt_everywhere(scenario)
