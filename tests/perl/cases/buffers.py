"""Buffers: create, read, write, fill, copy, sub-buffers, rectangles, migration."""

from common import hexed, kind, show, yes

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)


def contents(buffer):
    queue.read_buffer(buffer, 1, 0, buffer.size, data := bytearray(), event=False)
    return data


text = ctx.buffer_sv(cl.MEM_READ_WRITE | cl.MEM_COPY_HOST_PTR, b"portable-compute")
show("created", kind(text), text.size, text.flags, cl.enum2str(text.type), text.offset, text.host_ptr)
show("raw size", *cl.unpack("Q", text.info(cl.MEM_SIZE)))

out = bytearray(b"this scalar is longer than the read")
queue.read_buffer(text, 1, 9, 4, out)
show("read replaces the scalar", out, len(out))

queue.write_buffer(text, 1, 8, b"+")
pending = queue.read_buffer(text, 0, 4, 8, later := bytearray())
pending.wait()
show("non-blocking read", later)

words = ctx.buffer(cl.MEM_READ_WRITE, 16)
queue.fill_buffer(words, b"\xa5", 0, 16)
queue.fill_buffer(words, cl.pack("C*", 1, 2, 3, 4), 4, 8)
show("filled", hexed(contents(words)))
queue.enqueue_copy_buffer(text, words, 0, 13, 3)
queue.enqueue_read_buffer(words, 1, 10, 6, tail := bytearray())
show("copied, old method names", hexed(tail))

align = device.mem_base_addr_align / 8
parent = ctx.buffer(cl.MEM_READ_WRITE, 2 * align)
queue.fill_buffer(parent, b".", 0, 2 * align)
window = parent.sub_buffer_region(cl.MEM_READ_WRITE, align, 6)
queue.write_buffer(window, 1, 1, b"peek")
queue.read_buffer(parent, 1, align - 2, 10, around := bytearray())
show("sub-buffer", kind(window), window.size, yes(window.offset == align), around)
show("parent size matches", yes(window.associated_memobject.size == parent.size))

# A grid 6 wide and 4 high. Perl's module miscounts the host length of rectangles,
# so reads are trimmed and the write is padded.
grid = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, b"abcdefghijklmnopqrstuvwx")
queue.read_buffer_rect(grid, 1, 2, 1, 0, 0, 0, 0, 3, 2, 1, 6, 0, 0, 0, patch := bytearray())
show("rect read", patch[:6])
queue.write_buffer_rect(grid, 1, 4, 2, 0, 0, 0, 0, 2, 2, 1, 6, 0, 0, 0, b"1234----")
show("rect write", contents(grid))
target = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, b"_" * 12)
queue.copy_buffer_rect(grid, target, 3, 2, 0, 1, 1, 0, 3, 2, 1, 6, 0, 4, 0)
show("rect copy", contents(target))

moved = queue.migrate_mem_objects([grid, target], cl.MIGRATE_MEM_OBJECT_HOST)
moved.wait()
show("migrated", cl.enum2str(moved.command_type), contents(target))
