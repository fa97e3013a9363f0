import gc
import select
import sys
import threading
import time
import weakref

import pytest
from support import download, eventually, needs_posix, upload

import clbind as cl


def poll_until(condition):
    eventually(lambda: cl.poll() or condition())


@pytest.mark.parametrize("wanted", [cl.SUBMITTED, cl.RUNNING, cl.COMPLETE])
@pytest.mark.parametrize("when", ["before", "after", "failed", "dropped", "released"])
def test_runs_exactly_once(ctx, queue, polled, wanted, when):
    gate, seen = ctx.user_event(), []
    event = queue.fill_buffer(ctx.buffer(0, 4), b"x", 0, 4, gate)
    if when == "after":
        gate.set_status(cl.COMPLETE)
        event.wait()
    event.cb(wanted, lambda event, status: seen.append((type(event), status)))
    if when == "released":
        event.release()
    if when == "dropped":
        del event
    if when != "after":
        gate.set_status(-42 if when == "failed" else cl.COMPLETE)
    poll_until(lambda: seen)
    queue.finish()
    cl.poll()
    # A driver may call a gated command submitted.
    allowed = {-42, cl.SUBMITTED} if wanted == cl.SUBMITTED else {-42}
    assert len(seen) == 1 and seen[0][0] is cl.Event
    assert seen[0][1] in (allowed if when == "failed" else {wanted})


def test_poll_after_finish_has_every_callback_in_order(queue, polled):
    seen = []
    for index in range(500):
        queue.marker().cb(lambda event, status, index=index: seen.append(index))
    queue.finish()
    cl.poll()
    assert seen == list(range(500))


def test_callbacks_added_in_reverse_order_all_run(ctx, queue, polled):
    gates, seen = [ctx.user_event() for _ in range(200)], []
    events = [queue.marker(gate) for gate in gates]
    for event in reversed(events):
        event.cb(lambda event, status: seen.append(event))
    for count, gate in enumerate(gates[:3], 1):
        gate.set_status(cl.COMPLETE)
        poll_until(lambda count=count: seen == events[:count])
    for gate in gates[3:]:
        gate.set_status(cl.COMPLETE)
    poll_until(lambda: len(seen) == 200)
    assert set(seen) == set(events)


def test_never_nest_and_may_block(ctx, queue):
    buffer, log = upload(ctx, b"abcd"), []

    def outer(event, status):
        log.append("enter")
        queue.marker().cb(lambda *_: log.append("inner"))
        queue.finish()
        cl.poll()
        time.sleep(0.02)
        log.append(download(queue, buffer).tobytes())

    queue.marker().cb(outer)
    eventually(lambda: len(log) == 3)
    assert log == ["enter", b"abcd", "inner"]


def test_freed_afterwards_without_the_collector(queue):
    class Callback:
        def __call__(self, event, status):
            pass

    callback = Callback()
    reference = weakref.ref(callback)
    gc.disable()
    try:
        queue.marker().cb(callback)
        del callback
        eventually(lambda: reference() is None)
    finally:
        gc.enable()


def test_exception_leaves_poll_and_the_rest_stay_queued(queue, polled):
    seen, event = [], queue.marker()
    event.cb(lambda *_: 1 / 0)
    event.cb(lambda *_: seen.append(1))
    queue.finish()
    with pytest.raises(ZeroDivisionError):
        cl.poll()
    assert not seen
    cl.poll()
    assert seen == [1]


def test_exception_on_the_thread_is_reported(queue, monkeypatch):
    reported, seen, event = [], [], queue.marker()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: reported.append(kind))
    event.cb(lambda *_: 1 / 0)
    event.cb(lambda *_: seen.append(1))
    eventually(lambda: seen)
    assert reported == [ZeroDivisionError]


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit])
def test_exits_interrupt_the_main_thread_and_delivery_goes_on(queue, kind):
    def leave(event, status):
        raise kind

    with pytest.raises(KeyboardInterrupt):
        queue.marker().cb(leave)
        threading.Event().wait(20)
    done = threading.Event()
    queue.marker().cb(lambda *_: done.set())
    assert done.wait(20)


def test_block_waits_for_a_running_callback_unless_that_calls_it(queue):
    entered, log = threading.Event(), []

    def slow(event, status):
        with cl.INTERRUPT.scope_block():
            entered.set()
        time.sleep(0.05)
        log.append("left")

    queue.marker().cb(slow)
    assert entered.wait(20)
    with cl.INTERRUPT.scope_block():
        assert log == ["left"]


def test_poll_and_the_thread_run_one_callback_at_a_time(queue):
    inside, overlaps, ran = [], [], []

    def callback(event, status):
        inside.append(1)
        time.sleep(0.0005)
        overlaps.append(len(inside) > 1)
        ran.append(inside.pop())

    for _ in range(100):
        queue.marker().cb(callback)
        queue.marker().cb(callback)
        cl.poll()
    eventually(lambda: len(ran) == 200)
    assert not any(overlaps)


def test_block_nests_and_the_pipe_shows_waiting_callbacks(queue):
    seen, pipe = [], cl.INTERRUPT.pipe_fileno
    with cl.INTERRUPT.scope_block():
        with cl.INTERRUPT.scope_block():
            queue.marker().cb(lambda *_: seen.append(1))
            assert select.select([pipe], [], [], 20)[0]
        assert not seen
        cl.INTERRUPT.handle()
        assert seen == [1] and not select.select([pipe], [], [], 0)[0]
        queue.marker().cb(lambda *_: seen.append(2))
        assert select.select([pipe], [], [], 20)[0]
    eventually(lambda: seen == [1, 2])
    with pytest.raises(RuntimeError, match="without a matching block"):
        cl.INTERRUPT.unblock()


def test_busy_loop(child):
    child("""
        flag = []
        queue.marker().cb(lambda *_: flag.append(1))
        while not flag: pass
    """)


def test_threading_event_never_deadlocks(child):
    child("""
        import threading
        for _ in range(1500):
            done = threading.Event()
            queue.marker().cb(lambda *_: done.set())
            while not done.wait(0.00005): pass
            done = threading.Event()
            queue.marker().cb(lambda *_: done.set())
            done.wait()
    """)


def test_printing_in_a_callback_while_the_program_prints(child):
    result = child("""
        seen = []
        for _ in range(200):
            before = len(seen)
            queue.marker().cb(lambda *_: (seen.append(1), print("callback", flush=True)))
            while len(seen) == before: print("main", flush=True)
    """)
    assert result.stdout.count("callback") == 200 and "Traceback" not in result.stderr


def test_runs_on_a_thread_of_its_own_while_the_main_thread_waits(ctx, queue):
    gate, threads = ctx.user_event(), []

    def register():
        queue.marker().cb(lambda *_: (threads.append(threading.current_thread()), gate.set_status(0)))

    threading.Timer(0.01, register).start()
    gate.wait(20)
    assert [thread.name for thread in threads] == ["clbind-callbacks"]


def test_callbacks_do_not_disturb_calls(ctx, queue, device):
    add = ctx.build_program("kernel void add(global int *sum, int n) { *sum += n; }").kernel("add")
    ours, theirs, other, seen = upload(ctx, bytes(4)), upload(ctx, bytes(4)), ctx.queue(device), []

    def callback(event, status):
        add(other, 1, None, theirs, 1000)
        with pytest.raises(cl.OpenCLError):
            ctx.buffer(0, 0)
        seen.append(status)

    with pytest.raises(cl.OpenCLError):
        queue.fill_buffer(ours, b"abc", 0, 3)
    for _ in range(300):
        add(queue, 1, None, ours, 1).cb(callback)
    eventually(lambda: len(seen) == 300)
    assert (download(queue, ours, "i4"), download(other, theirs, "i4")) == (300, 300_000)
    assert cl.errno() == cl.INVALID_VALUE


@needs_posix
def test_takes_no_signal_and_cuts_no_sleep_short(child):
    code = """
        import ctypes, signal, threading
        handlers = lambda: [signal.getsignal(number) for number in signal.valid_signals()]
        before, done = handlers(), threading.Event()
        import clbind as cl
        gate = cl.default_queue().context.user_event()
        gate.cb(lambda *_: (masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, ())), done.set()))
        masks = []
        threading.Timer(0.01, gate.set_status, [0]).start()
        assert ctypes.CDLL(None).usleep(200_000) == 0
        assert done.wait(20) and handlers() == before and masks == [set()]
    """
    child(code, opened=False)


def test_may_take_locks_that_the_main_thread_takes(child):
    child("""
        from concurrent.futures import ThreadPoolExecutor
        pool, ran = ThreadPoolExecutor(1), []
        for count in range(100):
            queue.marker().cb(lambda *_: (pool.submit(int).result(), ran.append(1)))
            while len(ran) <= count:
                pool.submit(int).result()
    """)


def test_first_import_in_a_thread(child):
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        def job():
            import clbind as cl
            done = threading.Event()
            cl.default_queue().marker().cb(lambda *_: done.set())
            return done.wait(20)
        assert ThreadPoolExecutor(1).submit(job).result()
    """
    child(code, opened=False)


def test_notices_go_to_stderr_or_to_the_callback(child_on_test_driver):
    result = child_on_test_driver("""
        from support import eventually
        seen = []
        own = device.platform.context(None, [device], lambda *notice: seen.append(notice))
        control.notify(ctx.id, "to stderr")
        control.notify(own.id, "to the callback", b"\\0private")
        eventually(lambda: seen)
        assert seen == [("to the callback", b"\\0private")]
    """)
    assert result.stderr == "OpenCL Context Notify: to stderr\n"


def test_nothing_runs_while_nothing_is_pending(child_on_test_driver):
    child_on_test_driver("""
        import time
        from support import eventually
        from clbind._schedule import scheduler
        seen = []
        queue.write_buffer(ctx.buffer(0, 4), False, 0, b"abcd").cb(lambda *_: seen.append(1))
        eventually(lambda: seen and scheduler._asleep_until == float("inf"))
        before = control.all_calls()
        time.sleep(0.2)
        assert control.all_calls() == before and scheduler._asleep_until == float("inf")
    """)


def test_stop_iteration_is_an_exception_like_any_other(queue, polled):
    queue.marker().cb(lambda *_: next(iter([])))
    queue.finish()
    with pytest.raises(StopIteration):
        cl.poll()
    cl.poll()
