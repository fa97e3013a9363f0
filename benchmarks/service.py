"""Transfers under an event loop: a service's throughput, and the longest that a call holds the loop."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import pyopencl as py
from harness import bytes_name, heading, row

import clbind as cl

SOURCE = "kernel void k(global float *v) { v[get_global_id(0)] += 1; }"
CLIENTS = 8


def run(bench):
    with ThreadPoolExecutor(CLIENTS) as pool:
        asyncio.run(service(bench, pool))
    asyncio.run(awaited(bench))
    asyncio.run(holds(bench))
    regions(bench)


def clients(bench, pool):
    """For each way to serve, a function that makes one client's job out of its two host arrays."""
    kernel, theirs = bench.kernels(SOURCE, "k", [None])

    def in_thread(job):
        return lambda: asyncio.get_running_loop().run_in_executor(pool, job)

    def rival(source, target):
        queue, buffer = py.CommandQueue(bench.py_ctx), py.Buffer(bench.py_ctx, 0, source.nbytes)
        own = py.Kernel(theirs.program, "k")

        def job():
            py.enqueue_copy(queue, buffer, source)
            own(queue, source.shape, None, buffer)
            py.enqueue_copy(queue, target, buffer)

        return in_thread(job)

    def buffers(source, target, blocking=False):
        queue, buffer = bench.ctx.queue(bench.device), bench.ctx.buffer(0, source.nbytes)

        def job():
            queue.write_buffer(buffer, blocking, 0, source)
            kernel(queue, source.size, None, buffer)
            return queue.read_buffer(buffer, blocking, 0, target.nbytes, target)

        return job

    def arrays(source, target):
        array = cl.Array(bench.ctx.queue(bench.device), source.shape, source.dtype)

        async def job():
            await array.set_async(source)
            kernel(array.queue, source.size, None, array)
            await array.get_async(out=target)

        return job

    return {
        "PyOpenCL": rival,
        "buffers": buffers,
        "arrays": arrays,
        "blocking calls in threads": lambda *hosts: in_thread(buffers(*hosts, True)),
    }


async def service(bench, pool):
    async def serve(job, count):
        for _ in range(count):
            await job()

    heading(f"A job of a service with {CLIENTS} clients: upload, kernel and download", "PyOpenCL in threads")
    ways = clients(bench, pool)
    for size in 64 << 10, 300_000, 1 << 20, 3_000_000, 8 << 20, 64 << 20:
        hosts = [(np.full(size // 4, each, "f4"), np.zeros(size // 4, "f4")) for each in range(CLIENTS)]
        jobs = {name: [make(*pair) for pair in hosts] for name, make in ways.items()}
        times, count = {name: [] for name in ways}, min(max(40_000_000 // size, 2), 100)
        for _ in range(6):
            for name in ways:
                start = time.perf_counter()
                await asyncio.gather(*(serve(job, count) for job in jobs[name]))
                times[name].append((time.perf_counter() - start) / count / CLIENTS)
                for source, target in hosts:
                    assert (target[::997] == source[0] + 1).all()
                    target[::997] = 0
        for name in list(ways)[1:]:
            row(f"{bytes_name(size)}, {name}", median(times[name][1:]), median(times["PyOpenCL"][1:]))


async def awaited(bench):
    heading("Awaited transfers", "the blocking call")
    for size in 64, 100_000, 1 << 20, 5_000_000, 50_000_000, 256 << 20:
        host, count = np.ones(size, "u1"), min(max(20_000_000 // size, 1), 50)
        array = cl.to_device(bench.queue, host)
        for name in "set", "get":
            blocking, awaiting, times = getattr(array, name), getattr(array, f"{name}_async"), []
            for _ in range(11):
                start = time.perf_counter()
                for _ in range(count):
                    await awaiting(host)
                middle = time.perf_counter()
                for _ in range(count):
                    blocking(host)
                times.append([(middle - start) / count, (time.perf_counter() - middle) / count])
            row(f"`{name}_async`, {bytes_name(size)}", *np.median(times, axis=0))


async def longest_hold(call):
    """The longest gap between two turns of the loop while `call` is awaited, and its result."""
    task, longest = asyncio.ensure_future(call()), 0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0)
        longest = max(longest, time.perf_counter() - start)
    return longest, task.result()


async def holds(bench):
    heading("The longest hold of the loop, 64 B to 1 GiB", "")
    queue, (busy, _, cell, _, speed) = bench.ctx.queue(bench.device), bench.busy_kernels()
    worst = {}
    for side in 4, 100, 500, 1500, 4000, 16384 if bench.is_gpu else 8192:
        host = np.ones((side, side, 4), "u1")
        array, image = cl.to_device(queue, host), cl.to_image(queue, host)
        await array[:, ::2].get_async()  # The first one builds a program.
        calls = {
            "`to_device_async`": lambda host=host: cl.to_device_async(queue, host),
            "`set_async`": lambda array=array, host=host: array.set_async(host),
            "`get_async`": array.get_async,
            "`get_async` of a view": array[:, ::2].get_async,
            "`to_image_async`": lambda host=host: cl.to_image_async(queue, host),
            "`from_image_async`": lambda image=image: cl.from_image_async(queue, image),
        }
        for name, call in calls.items():
            for suffix in "", ", behind a kernel":
                if suffix:
                    busy(queue, 1, None, cell, int(speed * 0.03))
                held = (await longest_hold(call))[0]
                worst[name + suffix] = max(worst.get(name + suffix, (0, 0)), (held, host.nbytes))
    for name, (held, size) in worst.items():
        row(f"{name}; worst at {bytes_name(size)}", held, None)


def regions(bench):
    heading("Large images and rectangles")
    for height, width in (2500, 3000), (8192, 8192):
        host = np.random.default_rng(0).integers(0, 256, (height, width, 4), "u1")
        image, buffer, sample = (
            cl.to_image(bench.queue, host),
            bench.ctx.buffer(0, 2 * host.size),
            host[::99].copy(),
        )
        bench.queue.fill_buffer(buffer, b"\0", 0, buffer.size).wait()
        ours = {"image": image, "buffer": buffer, "host": host}
        theirs = {
            "image": py.Image.from_int_ptr(image.id),
            "buffer": py.Buffer.from_int_ptr(buffer.id),
            "host": host,
        }
        pixels = f"image, True, 0, 0, 0, {width}, {height}, 1, 0, 0, host"
        rows = f"buffer, True, 0, 0, 0, 0, 0, 0, {4 * width}, {height}, 1, {8 * width}, 0, 0, 0, host"
        py_pixels = f"origin=(0, 0), region=({width}, {height})"
        py_rows = f"buffer_origin=(0, 0), host_origin=(0, 0), region=({4 * width}, {height}), "
        py_rows += f"buffer_pitches=({8 * width},)"
        for name, arguments, rival in (
            ("write_image", pixels, f"image, host, {py_pixels}"),
            ("read_image", pixels, f"host, image, {py_pixels}"),
            ("write_buffer_rect", rows, f"buffer, host, {py_rows}"),
            ("read_buffer_rect", rows, f"host, buffer, {py_rows}"),
        ):
            mine = bench.loop(f"queue.{name}({arguments})", **ours)
            if "read" in name:
                host[::99] = 0
                mine(1)
                assert np.array_equal(host[::99], sample)
            loops = mine, bench.loop(f"py.enqueue_copy(py_queue, {rival})", **theirs)
            bench.compare(f"`{name}`, {bytes_name(host.size)}", *loops, count=1, rounds=7, size=host.size)
