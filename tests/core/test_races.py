"""A second thread at the worst moment. remove_locks.py checks that each lock has a test that needs it."""

import select
import threading
import time
from collections import deque
from functools import partial

import pytest
from core.stepping import overtake_everywhere
from support import eventually, force_staging, long_kernel, needs_own_threads, small_staging, upload

import clbind as cl
from clbind._core import transfers
from clbind._core.launch.launcher import Launcher
from clbind._native import library
from clbind._native.states import Registry
from clbind._schedule import keepalive, scheduler, workers
from clbind._schedule.pipe import Pipe
from clbind.tools import trace

SOURCE = "kernel void add(global int *v, int n) { v[get_global_id(0)] += n; }"


@pytest.fixture(scope="session")
def add(ctx):
    return ctx.build_program(SOURCE).kernel("add")


def test_a_command_follows_the_held_commands_of_both_threads(ctx, device):
    def scenario():
        queue, gates = ctx.queue(device), [ctx.user_event(), ctx.user_event()]

        def check(*events):
            last = queue.marker()
            gates[0].set_status(cl.COMPLETE)
            with pytest.raises(TimeoutError):
                last.wait(0.002)
            gates[1].set_status(cl.COMPLETE)
            queue.finish(20)
            assert [each.command_execution_status for each in events] == [cl.COMPLETE] * 2

        return partial(queue.marker, gates[0]), partial(queue.marker, gates[1]), check

    overtake_everywhere(scenario, "backlog.py")


def test_a_queue_never_looks_idle_too_soon(ctx, device):
    def scenario():
        queue, gate = ctx.queue(device), ctx.user_event()

        def check(*_):
            with pytest.raises(TimeoutError):
                queue.finish(0)
            gate.set_status(cl.COMPLETE)

        return partial(queue.marker, gate), lambda: queue.marker().wait(0.002), check

    overtake_everywhere(scenario, "queues.py")


def test_a_staged_transfer_waits_for_a_blocking_call_in_the_driver(device, monkeypatch):
    needs_own_threads(device)
    small_staging(monkeypatch.setattr)
    ctx = device.platform.context(None, device)
    queue, buffer = force_staging(ctx.queue(device)), upload(ctx, bytes(4000))
    queue._state.writes_behind = False
    queue._state.waits_in_driver, write, seen = True, transfers.WRITE_BUFFER.function, bytearray()

    def overtaken(*arguments):
        rival = threading.Thread(target=queue.read_buffer, args=(buffer, False, 0, 4000, seen))
        rival.start()
        rival.join()
        time.sleep(0.1)
        return write(*arguments)

    monkeypatch.setattr(transfers.WRITE_BUFFER, "function", overtaken)
    queue.write_buffer(buffer, True, 0, b"first")
    queue.finish(20)
    assert seen[:5] == b"first"


def test_a_sweep_loses_no_running_command():
    class Fake:
        in_order, host = True, None

        def __init__(self, queue, status):
            self.queue, self.poll = queue, lambda: self.final
            self.final = status

    def scenario():
        running = Fake(queue := Fake(None, 0), cl.RUNNING)
        keepalive.pending[queue] = deque([Fake(queue, cl.COMPLETE)])

        def check(*results):
            kept, running.final = running in keepalive.snapshot(), cl.COMPLETE
            keepalive.sweep()
            assert kept and results == (None, None)

        return keepalive.sweep, partial(keepalive.hold, running), check

    overtake_everywhere(scenario, "keepalive.py")


def test_a_held_event_has_one_id(ctx, queue):
    def scenario():
        event = queue.marker(gate := ctx.user_event())

        def check(first, second):
            gate.set_status(cl.COMPLETE)
            assert first == second == event.id and cl.Event.from_id(first) == event

        return lambda: event.id, lambda: event.id, check

    overtake_everywhere(scenario, "events.py")


def test_a_user_event_is_set_once(ctx):
    def scenario():
        gate = ctx.user_event()

        def check(*results):
            [refusal] = filter(None, results)
            assert "already been set" in str(refusal) and gate.command_execution_status == -1 - results.index(
                None
            )

        return partial(gate.set_status, -1), partial(gate.set_status, -2), check

    overtake_everywhere(scenario, "events.py")


def test_the_pipe_shows_what_waits():
    waiting = []
    pipe = Pipe(waiting)
    descriptor = pipe.fileno()

    def scenario():
        waiting.clear()
        pipe.update()
        waiting.append(1)

        def check(*_):
            assert not select.select([descriptor], [], [], 0)[0]

        return pipe.update, lambda: (waiting.clear(), pipe.update()), check

    overtake_everywhere(scenario, "pipe.py")


def test_a_region_is_never_unmapped_under_a_view(ctx, queue):
    def scenario():
        mapped = queue.map_buffer(upload(ctx, b"abcd"))

        def check(view, unmapped):
            assert isinstance(view, memoryview) == isinstance(unmapped, BufferError) == mapped.mapped

        return lambda: mapped.data, mapped.unmap, check

    overtake_everywhere(scenario, "mapping.py")


def test_one_state_for_a_handle():
    class Fake:
        def __init__(self, registry):
            registry.add(7, self)

    def scenario():
        registry = Registry()
        adopt = partial(registry.adopt, 7, partial(Fake, registry))
        return adopt, adopt, same

    overtake_everywhere(scenario, "states.py")


def same(first, second):
    assert first is second and not isinstance(first, Exception)


def test_one_default_queue():
    def scenario():
        cl.default_queue().release()
        return cl.default_queue, cl.default_queue, same

    overtake_everywhere(scenario, "default.py")


def test_the_library_is_opened_once(monkeypatch):
    monkeypatch.setattr(library, "_choose", object)
    monkeypatch.setattr(library, "_path", None)

    def scenario():
        library._path = None
        return library.load, library.load, same

    overtake_everywhere(scenario, "library.py")


def test_a_call_on_the_scheduler_returns_after_its_job(queue):
    done = []
    scheduler.call(lambda: (time.sleep(0.1), done.append(True)))
    assert done


def test_a_thread_runs_once():
    def scenario():
        runs = []
        daemon = scheduler.Daemon("tested", lambda: runs.append(1))

        def check(*_):
            eventually(lambda: not [each for each in threading.enumerate() if each.name == "tested"])
            assert runs == [1]

        return daemon.start, daemon.start, check

    overtake_everywhere(scenario, "scheduler.py")


def test_one_of_two_builds_gets_the_program(ctx, monkeypatch):
    started = []
    monkeypatch.setattr(workers.builder, "submit", lambda *job: started.append(job))  # None ever ends.

    def scenario():
        start = ctx.program_with_source(SOURCE).build_async

        def check(*results):
            assert sorted(type(each).__name__ for each in results) == ["Build", "OpenCLError"]

        return start, start, check

    overtake_everywhere(scenario, "builds.py", patience=0.002)


def test_the_pool_counts_and_hands_out_each_buffer_once(queue):
    pool = cl.memory_pool(queue)
    pool.cap = 1 << 20

    def scenario():
        pool.clear()
        cl.Array(queue, 1024, "u1")
        before, make = pool.stats, partial(cl.Array, queue, 1024, "u1")

        def check(first, second):
            assert first.buffer != second.buffer
            assert pool.stats == (before.hits + 1, before.misses + 1, 0)

        return make, make, check

    overtake_everywhere(scenario, "pool.py")


def test_a_launch_on_a_view_is_one_step(queue, add):
    def scenario():
        array = cl.zeros(queue, 4, "i4")

        def check(*_):
            assert array.get().tolist() == [0, 11, 11, 0]

        return (
            partial(add, queue, 2, None, array[1:3], 1),
            partial(add, queue, 2, None, array[1:3], 10),
            check,
        )

    overtake_everywhere(scenario, "storage.py", patience=0.002)


def test_a_trace_has_each_command_once(ctx, device, monkeypatch):
    queue, buffer = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE), ctx.buffer(0, 4)
    monkeypatch.setattr(trace, "_BACKLOG", 0)

    def scenario():
        timeline, events = trace._Timeline(), [queue.fill_buffer(buffer, b"x", 0, 4) for _ in range(2)]
        queue.finish()

        def check(*results):
            assert results == (None, None) and (len(timeline.slices), len(timeline.labels)) == (2, 2)

        return *(partial(timeline.record, event._state, 4) for event in events), check

    overtake_everywhere(scenario, "trace.py", patience=0.002)


def test_a_signal_handler_or_finaliser_may_enqueue_inside_an_enqueue(ctx, device, monkeypatch):
    needs_own_threads(device)
    queue, make = ctx.queue(device), Launcher.__init__

    def interrupted(launcher, *arguments):
        make(launcher, *arguments)
        launch = launcher.function
        launcher.function = lambda *given: (queue.marker().wait(), launch(*given))[1]

    monkeypatch.setattr(Launcher, "__init__", interrupted)
    launch = long_kernel(queue, 0.2)
    running = launch()
    queue.finish()
    assert running.command_execution_status == cl.COMPLETE
