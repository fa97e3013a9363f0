"""What sanitize.sh runs: every path of the C code from many threads, on the test driver."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import _clbind

import clbind as cl
import driver

SOURCE = "kernel void k(global int *a, char b, float3 c, local int *d, long16 e, short f) {}"
THREADS, STEPS = 8, 300

library = Path(os.environ["CLBIND_LIBRARY"])
assert Path(_clbind.__file__).parent == library.parent, f"{_clbind.__file__} is not the instrumented build"
sys.setswitchinterval(1e-5)
control, heard = driver.Control(library), []
[device] = cl.platforms()[0].devices()
ctx = cl.context(None, device, lambda text, data: heard.append(text.encode() == data))
kernel = ctx.build_program(SOURCE).kernel("k")


def work(seed):
    queue = ctx.queue(device)
    for step in range(STEPS):
        buffer, gate = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, bytearray(64)), ctx.user_event()
        buffer.destructor_callback(lambda: heard.append(True))
        values = buffer, seed, (1, 2, 3), 4 + step, range(16), step
        kernel(queue, (4, 4, 4)[: 1 + step % 3], None, *values, event=False)
        kernel(queue, 8, 2, *values, wait=gate).cb(lambda event, status: heard.append(status == 0))
        gate.set_status(cl.COMPLETE)
        # The test driver's commands end at once, so clbind never has to ask it for this hint.
        _clbind.lib.clSetEventCallback(
            gate.id, 0, _clbind.ffi.addressof(_clbind.lib, "clbind_on_event"), gate.id
        )
        control.notify(ctx.id, "n" * step, b"n" * step)  # on a thread of the driver's
        queue.write_buffer(buffer, False, 0, bytes([seed]) * 64)
        with queue.map_buffer(buffer) as mapped:
            assert mapped[63] == seed
    buffer, data = ctx.buffer(0, 9 << 20), bytearray([seed]) * (9 << 20)  # large enough to be staged
    queue.write_buffer(buffer, True, 0, data)
    queue.read_buffer(buffer, True, 0, len(data), copy := bytearray())
    assert copy == data


with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(work, range(THREADS)))
expected, deadline = 3 * THREADS * STEPS, time.monotonic() + 30
while len(heard) < expected and time.monotonic() < deadline:
    time.sleep(0.01)
assert (len(heard), all(heard), control.misuses()) == (expected, True, 0), len(heard)
print(control.calls("clEnqueueNDRangeKernel"), "launches and", len(heard), "callbacks")
