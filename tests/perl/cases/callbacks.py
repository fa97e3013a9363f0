"""Callbacks delivered by poll and by an event loop; destructor callbacks."""

import asyncio
import time

from common import kind, show

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)

log = []


def poll_until(count):
    for _ in range(1000):
        cl.poll()
        if len(log) >= count:
            return
        time.sleep(0.01)
    raise TimeoutError("callback never ran")


cl.INTERRUPT.block()  # from here on callbacks run only when asked for

gate = ctx.user_event()
gate.cb(cl.COMPLETE, lambda event, status: log.append(f"{cl.enum2str(event.command_type)}={status}"))
cl.poll()
show("before completion", len(log))
gate.set_status(cl.COMPLETE)
time.sleep(0.05)
show("before poll", len(log))
poll_until(1)
show("after poll", *log)


def read_back(event, status):
    queue.read_buffer(buffer, 1, 0, 5, data := bytearray())
    log.append(data)


log.clear()
buffer = ctx.buffer(cl.MEM_READ_WRITE, 5)
payload = b"tulip"
written = queue.write_buffer(buffer, 0, 0, payload)
written.cb(cl.COMPLETE, read_back)
queue.finish()
poll_until(1)
show("blocking call inside a callback", *log)

log.clear()
doomed = ctx.buffer(cl.MEM_READ_WRITE, 8)
doomed.destructor_callback(lambda *args: log.append(f"first/{len(args)}"))
doomed.destructor_callback(lambda *args: log.append(f"second/{len(args)}"))
cl.poll()
show("while alive", len(log))
del doomed
poll_until(2)
show("destructors, name/argument count", *log)


def die(event, status):
    raise RuntimeError("from the callback")


log.clear()
bad = ctx.user_event()
bad.cb(cl.COMPLETE, die)
bad.set_status(cl.COMPLETE)
try:
    poll_until(1)
except RuntimeError as error:
    show("poll rethrows", error)


async def wait_in_event_loop():
    done = asyncio.get_running_loop().create_future()
    marker = queue.marker()
    marker.cb(cl.COMPLETE, lambda event, status: done.set_result((cl.enum2str(event.command_type), status)))
    queue.flush()
    return await asyncio.wait_for(done, 10)


cl.INTERRUPT.unblock()
show("event loop", *asyncio.run(wait_in_event_loop()))

# Last, because Oclgrind never fires a callback added to a finished event.
log.clear()
written.cb(cl.COMPLETE, lambda event, status: log.extend([kind(event), status]))
poll_until(2)
show("added after completion", *log)
