"""Mixed operations from 8 threads, which must leave memory, threads and descriptors flat. Linux only.

Each thread has a queue of its own, and shares queues, arrays and a pool with the others.

python tests/soak.py [OPERATIONS]
"""

import argparse
import asyncio
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from core.sharing import Shared
from support import small_staging

import clbind as cl

SOURCE = "kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }"
THREADS, ROUNDS, WARM_UP_ROUNDS, ITEMS = 8, 10, 2, 16


class Usage(NamedTuple):
    resident_kib: int
    python_blocks: int
    threads: int
    descriptors: int


ALLOWED_GROWTH = Usage(resident_kib=16 << 10, python_blocks=5000, threads=0, descriptors=0)


def usage():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    counts = (len(os.listdir(f"/proc/self/{folder}")) for folder in ("task", "fd"))
    return Usage(pages * os.sysconf("SC_PAGESIZE") >> 10, sys.getallocatedblocks(), *counts)


class Worker:
    """One thread's queue and loop, and a buffer whose every item must equal `total`."""

    def __init__(self, seed, kernel, device, shared):
        self.sharer = shared.user(seed)
        self.random, self.kernel, self.ctx = random.Random(seed), kernel, kernel.context
        self.queue, self.loop = self.ctx.queue(device), asyncio.new_event_loop()
        self.buffer = self.ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, np.zeros(ITEMS, "i4"))
        self.total = self.registered = self.cancelled = 0
        self.heard = [0, 0]  # on this worker's loop, and on the callbacks' thread

    def launch(self, *wait):
        self.total += 1
        return self.kernel(self.queue, ITEMS, None, self.buffer, 1, wait=wait)

    def write(self):
        self.total = self.random.randrange(1000)
        self.queue.write_buffer(self.buffer, False, 0, np.full(ITEMS, self.total, "i4"), event=False)

    def read(self):
        self.queue.read_buffer(self.buffer, True, 0, 4 * ITEMS, data := np.empty(ITEMS, "i4"))
        assert (data == self.total).all(), (data, self.total)

    def map(self):
        with self.queue.map_buffer(self.buffer) as mapped:
            assert mapped.array("i4")[-1] == self.total

    def hear(self, *_, on_loop=False):
        self.heard[not on_loop] += 1

    def callback(self):
        self.registered += 1
        self.launch().cb(self.hear)

    def temporary_buffer(self):
        self.registered += 1
        temporary = self.ctx.buffer_sv(cl.MEM_USE_HOST_PTR, bytearray(4096))
        temporary.destructor_callback(self.hear)
        self.queue.copy_buffer(self.buffer, temporary, 0, 0, 4 * ITEMS)

    def temporary_queue(self):
        self.ctx.queue(self.queue.device).marker(self.launch())

    def failed_gate(self):
        gate = self.ctx.user_event()
        event = self.queue.fill_buffer(self.buffer, b"x", 0, 4 * ITEMS, gate)
        gate.set_status(-1)
        assert event.command_execution_status == -1

    def cancelled_await(self):
        self.loop.run_until_complete(self.cancel_then_await())

    async def cancel_then_await(self):
        gate, delivered = self.ctx.user_event(), asyncio.Event()
        event = self.launch(gate)
        self.registered += 1
        event.cb(lambda *_: (self.hear(on_loop=True), delivered.set()))
        waiter = asyncio.ensure_future(event)
        for _ in range(self.random.randrange(1, 4)):  # Cancel at each stage of the wait.
            await asyncio.sleep(0)
        self.cancelled += waiter.cancel()
        with suppress(asyncio.CancelledError):
            await waiter
        gate.set_status(cl.COMPLETE)
        await event
        await delivered.wait()

    def share(self):
        self.sharer.run(1)

    def run(self, count):
        weights = {
            self.launch: 40, self.write: 15, self.read: 10, self.callback: 15, self.temporary_buffer: 8,
            self.map: 4, self.failed_gate: 3, self.cancelled_await: 4, self.temporary_queue: 1,
            self.share: 25,
        }  # fmt: skip
        for operation in self.random.choices(list(weights), list(weights.values()), k=count):
            operation()
        self.read()


def await_callbacks(workers):
    deadline = time.monotonic() + 30
    while missing := sum(worker.registered - sum(worker.heard) for worker in workers):
        assert time.monotonic() < deadline, f"{missing} callbacks did not run exactly once"
        time.sleep(0.001)


def soak(operations):
    """The usage after each round."""
    queue = cl.default_queue()
    kernel = queue.context.build_program(SOURCE).kernel("add")
    small_staging(setattr)
    shared = Shared(queue.context, queue.device)
    workers = [Worker(seed, kernel, queue.device, shared) for seed in range(THREADS)]
    share, samples, start = operations // (THREADS * ROUNDS), [], time.monotonic()
    print(queue.device.name)
    print(*(f"{name:>14}" for name in ("operations", "seconds", *Usage._fields)))
    with ThreadPoolExecutor(THREADS) as pool:
        for done in range(1, ROUNDS + 1):
            list(pool.map(Worker.run, workers, [share] * THREADS))
            await_callbacks(workers)
            samples.append(usage())
            row = done * share * THREADS, round(time.monotonic() - start), *samples[-1]
            print(*(f"{number:14}" for number in row), flush=True)
    shared.check([worker.sharer for worker in workers])
    for worker in workers:
        worker.loop.close()
    print(
        sum(w.registered for w in workers),
        "callbacks,",
        sum(w.cancelled for w in workers),
        "cancelled awaits",
    )
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("operations", nargs="?", type=int, default=1_000_000)
    samples = soak(parser.parse_args().operations)
    figures = zip(Usage._fields, samples[WARM_UP_ROUNDS - 1], samples[-1], ALLOWED_GROWTH, strict=True)
    if grown := [
        f"{name} grew from {first} to {last}" for name, first, last, room in figures if last - first > room
    ]:
        sys.exit("; ".join(grown))
    print("flat")


if __name__ == "__main__":
    main()
