"""Overlaps the uploads, kernels and downloads of many jobs on four queues. Each job has a timeout."""

import sys

import anyio
import numpy as np

import clbind as cl

SOURCE = "kernel void root(global float *v) { v[get_global_id(0)] = sqrt(v[get_global_id(0)]); }"


async def job(queue, root, number, outcomes, ready=None):
    values = np.full(50_000, number**2, np.float32)
    buffer = queue.context.buffer(cl.MEM_READ_WRITE, values.nbytes)
    with anyio.move_on_after(0.05 if ready else 30) as timeout:
        queue.write_buffer(buffer, False, 0, values, ready, event=False)
        root(queue, values.size, None, buffer, event=False)
        await queue.read_buffer(buffer, False, 0, values.nbytes, values)
    outcomes[number] = (
        "timed out" if timeout.cancelled_caught else "right" if np.allclose(values, number) else "wrong"
    )


async def main():
    ctx, device = cl.default_queue().context, cl.default_queue().device
    root = (await ctx.build_program_async(SOURCE)).kernel("root")
    queues, outcomes, never = [ctx.queue(device) for _ in range(4)], {}, ctx.user_event()
    async with anyio.create_task_group() as tasks:
        for number in range(100):
            tasks.start_soon(job, queues[number % 4], root, number, outcomes)
        tasks.start_soon(job, ctx.queue(device), root, 100, outcomes, never)
    never.set_status(-1)  # This fails the commands of the job that gave up, and frees their memory.
    for outcome in sorted(set(outcomes.values())):
        print(f"{outcome}: {list(outcomes.values()).count(outcome)}")


anyio.run(main, backend=sys.argv[1] if sys.argv[1:] else "asyncio")
