"""Mapped buffers and images: get, set, rows, in-place edits, explicit and implicit unmap."""

from common import hexed, kind, show, yes
from support import eventually

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)

buffer = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, b"0123456789abcdef")


def contents():
    queue.read_buffer(buffer, 1, 0, 16, data := bytearray())
    return data


mapped = queue.map_buffer(buffer)
show("mapped", kind(mapped), yes(mapped.mapped), mapped.size, len(mapped.data), yes(mapped.ptr))
show("shape", mapped.width, mapped.height, mapped.depth, mapped.row_pitch, mapped.slice_pitch)
show("map event", cl.enum2str(mapped.event.command_type))
show("get", mapped.get(2, 3), mapped.get(14, 10), mapped.get(-3, 2))
mapped.set(0, b"AB")
mapped.data[4:6] = b"EF"
mapped.data[15] &= ~(1 << 5)  # clear bit 5 of the last byte
show("whole scalar", mapped.data)
mapped.unmap()
mapped.wait()
show("unmapped", yes(mapped.mapped), mapped.ptr, cl.enum2str(mapped.event.command_type))
show("device copy", contents())

with queue.map_buffer(buffer, 1, cl.MAP_WRITE, 10) as part:
    show("to the end", part.size)
    part.set(0, b"--")
show("unmapped by leaving scope", contents())

gate = ctx.user_event()
lazy = queue.map_buffer(buffer, 0, cl.MAP_READ, 4, 4, gate)
gate.set_status(cl.COMPLETE)
lazy.wait()
show("non-blocking", lazy.data, lazy.get_row(2, 1))
done = queue.unmap(lazy)
done.wait()
eventually(lambda: not buffer.map_count)  # The specification lets it lag.
show("queue unmap", kind(done), cl.enum2str(done.command_type), buffer.map_count)

image_format = (cl.RGBA, cl.UNSIGNED_INT8)
image = ctx.image2d(cl.MEM_COPY_HOST_PTR, *image_format, 3, 2, 0, cl.pack("C*", *range(24)))
rows = queue.map_image(image)
show("image", kind(rows), rows.width, rows.height, rows.depth, rows.element_size, yes(rows.row_pitch >= 12))
for y in 0, 1:
    show(f"row {y}", hexed(rows.get_row(None, 0, y)))
show("one pixel", hexed(rows.get_row(1, 2, 1)))
rows.set_row(b"\xde\xad\xbe\xef", 1, 1)
rows.unmap()
queue.read_image(image, 1, 0, 1, 0, 3, 1, 1, 12, 0, data := bytearray())
show("row after unmap", hexed(data))

corner = queue.map_image(image, 1, cl.MAP_READ, 1, 1)
show("corner", corner.width, corner.height, hexed(corner.get_row(None)))
corner.unmap()

cube = ctx.image3d(cl.MEM_COPY_HOST_PTR, *image_format, 2, 2, 2, 0, 0, cl.pack("C*", *range(100, 132)))
slices = queue.map_image(cube, 1, cl.MAP_READ)
show("volume", slices.width, slices.height, slices.depth, hexed(slices.get_row(2, 0, 1, 1)))
slices.unmap()
queue.finish()
