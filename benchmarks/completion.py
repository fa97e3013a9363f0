"""From a launch to the program's learning of its end."""

import asyncio
import gc
import threading
import time

from harness import heading, row, seconds_of

import clbind as cl


def run(bench):
    ours, theirs, cell, py_cell, rate = bench.busy_kernels()
    queue, py_queue = bench.queue, bench.py_queue

    def launchers(seconds):
        rounds = int(seconds * rate)
        return lambda: ours(queue, 1, None, cell, rounds), lambda: theirs(
            py_queue, (1,), None, py_cell, rounds
        )

    gc.collect()  # or else clbind's threads may be the ones to free the other groups' memory
    time.sleep(0.5)
    event = launchers(1)[0]()
    before = own_cpu_time(bench)
    waited = seconds_of(event.wait)
    share = (own_cpu_time(bench) - before) / waited

    heading("Completion")
    for label, seconds, count in (
        ("tiny", 0, 200),
        ("100 us", 1e-4, 50),
        ("1 ms", 1e-3, 20),
        ("30 ms", 0.03, 1),
        ("1 s", 1, 1),
    ):
        waits = [bench.loop("launch().wait()", launch=launch) for launch in launchers(seconds)]
        bench.compare(f"`wait`, {label} kernel", *waits, count=count, rounds=3 if seconds == 1 else 15)
    for label, seconds, count in ("tiny", 0, 200), ("1 ms", 1e-3, 10):
        on_a_loop(bench, label, *launchers(seconds), count)
    bench.compare(
        "one callback of 2,000",
        *(callbacks(each) for each in launchers(0)),
        count=2000,
        rounds=3,
    )
    for count in 10_000, 100_000:
        row(f"one of {count:,} pending awaits", *asyncio.run(pending(bench, count, awaited=True)))
        row(f"one of {count:,} pending callbacks", *asyncio.run(pending(bench, count, awaited=False)))

    print(f"\nA wait of 1 s used {share:.1%} of a core.")


def own_cpu_time(bench):
    if bench.is_gpu:  # Then the driver's threads count too.
        return time.process_time()
    return sum(
        time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
        for thread in threading.enumerate()
        if "clbind" in thread.name or thread is threading.main_thread()
    )


def on_a_loop(bench, label, ours, theirs, count):
    loop = asyncio.new_event_loop()

    async def our_callback():
        done = loop.create_future()
        ours().cb(lambda event, status: done.set_result(status))
        assert await done == cl.COMPLETE

    async def their_callback():
        done = loop.create_future()
        theirs().set_callback(cl.COMPLETE, lambda status: loop.call_soon_threadsafe(done.set_result, status))
        bench.py_queue.flush()
        assert await done == cl.COMPLETE

    def repeated(start):
        async def repeat(count):
            for _ in range(count):
                await start()

        return lambda count: loop.run_until_complete(repeat(count))

    executor = repeated(lambda: loop.run_in_executor(None, theirs().wait))
    bench.compare(
        f"`await`, {label} kernel; against `wait` in an executor", repeated(ours), executor, count=count
    )
    bench.compare(
        f"callback on a loop, {label} kernel", repeated(our_callback), repeated(their_callback), count=count
    )
    loop.close()


def callbacks(enqueue):
    def deliver(count):
        done, calls = threading.Event(), []

        def note(*arguments):
            calls.append(arguments[-1])
            if len(calls) == count:
                done.set()

        for _ in range(count):
            event = enqueue()
            (event.cb if isinstance(event, cl.Event) else event.set_callback)(cl.COMPLETE, note)
        event.wait()
        assert done.wait(60) and set(calls) == {cl.COMPLETE}

    return deliver


async def pending(bench, count, awaited):
    """The seconds for each of many commands behind one user event, from its launch to its delivery."""
    gate, start, loop = bench.ctx.user_event(), time.perf_counter(), asyncio.get_running_loop()
    waiters, cell, threads = [], bench.ctx.buffer(0, 1), threading.active_count()
    for _ in range(count):
        event = bench.queue.fill_buffer(cell, b"0", 0, 1, gate)
        waiters.append(asyncio.ensure_future(event) if awaited else loop.create_future())
        if not awaited:
            event.cb(lambda event, status, done=waiters[-1]: done.set_result(status))
    for _ in range(3):
        await asyncio.sleep(0)
    assert threading.active_count() <= threads + 4
    gate.set_status(cl.COMPLETE)
    await asyncio.wait(waiters)
    return (time.perf_counter() - start) / count, None
