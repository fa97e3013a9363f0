"""Events: command types, wait lists, user events, markers, barriers, profiling."""

import contextlib

from common import kind, show, yes

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)


def command(event):
    return cl.enum2str(event.command_type)


counter = ctx.buffer(cl.MEM_READ_WRITE, 4)
backup = ctx.buffer(cl.MEM_READ_WRITE, 4)
source = "kernel void append (global int *n, int digit) { *n = *n * 10 + digit; }"
append = ctx.build_program(source).kernel("append")


def value(buffer):
    queue.read_buffer(buffer, 1, 0, 4, data := bytearray())
    return cl.unpack("l", data)[0]


filled = queue.fill_buffer(counter, cl.pack("l", 9), 0, 4)
last = None  # None in a wait list is skipped
for digit in range(1, 5):
    append.setf("mi", counter, digit)
    last = queue.nd_range_kernel(append, None, [1], None, last, filled)
copied = queue.copy_buffer(counter, backup, 0, 0, 4, None, last, None)
read = queue.read_buffer(backup, 0, 0, 4, data := bytearray(), copied)
cl.wait_for_events(read, None, last)
show("chain", *cl.unpack("l", data))
show("commands", *map(command, [filled, last, copied, read]))
raw_status = read.info(cl.EVENT_COMMAND_EXECUTION_STATUS)
show("finished", kind(read), read.command_execution_status, *cl.unpack("l", raw_status))
show("owners", kind(read.command_queue), kind(read.context))

gate = ctx.user_event()
show("user event", kind(gate), command(gate), gate.command_execution_status)
payload = cl.pack("l", -77)
held = queue.write_buffer(counter, 0, 0, payload, gate)
show("held back", yes(held.command_execution_status > cl.COMPLETE))
gate.set_status(cl.COMPLETE)
queue.flush()
held.wait()
show("released", gate.command_execution_status, command(held), value(counter))

plain = queue.marker()
after = queue.marker(held, plain)
barrier = queue.barrier(after)
queue.barrier(event=False)
queue.finish()
show("ordering", command(plain), command(after), command(barrier), barrier.command_execution_status)

failed = ctx.user_event()
failed.set_status(-42)
show("failed, raw status", *cl.unpack("l", failed.info(cl.EVENT_COMMAND_EXECUTION_STATUS)))
with contextlib.suppress(cl.OpenCLError):
    cl.wait_for_events(failed)
show("waiting on it", cl.err2str())

timed = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE)
job = timed.nd_range_kernel(append, None, [1])
job.wait()
stamps = [
    job.profiling_command_queued,
    job.profiling_command_submit,
    job.profiling_command_start,
    job.profiling_command_end,
]
show("queued <= start <= end", yes(stamps[0] <= stamps[2] <= stamps[3]), len(stamps))
show("raw stamp", yes(cl.unpack("Q", job.profiling_info(cl.PROFILING_COMMAND_END))[0] == stamps[3]))
show("other queue's result", value(counter))
