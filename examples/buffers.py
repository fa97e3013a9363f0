"""Fills, writes, reads and maps a buffer."""

import clbind as cl

queue = cl.default_queue()
buffer = queue.context.buffer(cl.MEM_READ_WRITE, 12)
queue.fill_buffer(buffer, b".", 0, 12)
queue.write_buffer(buffer, True, 2, b"harbour")

with queue.map_buffer(buffer) as mapped:
    mapped[2:3] = b"H"

text = bytearray()  # The read resizes it.
pending = queue.read_buffer(buffer, False, 0, buffer.size, text)
pending.wait()
print(text.decode())
