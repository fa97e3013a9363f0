"""Runs one kernel in Perl's way, then in one call."""

import clbind as cl

SOURCE = """
kernel void scale(global float *values, float factor)
{
    values[get_global_id(0)] *= factor;
}
"""

queue = cl.default_queue()
scale = queue.context.build_program(SOURCE).kernel("scale")
values = queue.context.buffer_sv(cl.MEM_COPY_HOST_PTR, cl.pack("f*", 1, 2, 3, 4))

scale.setf("mf", values, 10)
queue.nd_range_kernel(scale, None, [4], None)

scale(queue, 4, None, values, 0.5)

data = bytearray()
queue.read_buffer(values, True, 0, values.size, data)
print(cl.unpack("f*", data))
