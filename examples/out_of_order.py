"""Orders the commands of an out-of-order queue: first with barriers, then with wait lists."""

import clbind as cl

ctx, device = cl.default_queue().context, cl.default_queue().device
queue = ctx.queue(device, device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
source = "kernel void add(global int *a, global const int *b) { a[get_global_id(0)] += b[get_global_id(0)]; }"
add = ctx.build_program(source).kernel("add")
left, right = (ctx.buffer(cl.MEM_READ_WRITE, 3 * cl.SIZEOF_INT) for _ in range(2))
sums = bytearray()

# A barrier holds back all that follows until all before it has ended.
queue.write_buffer(left, False, 0, cl.pack("l*", 1, 2, 3))
queue.write_buffer(right, False, 0, cl.pack("l*", 10, 20, 30))
queue.barrier()
add(queue, 3, None, left, right)
queue.barrier()
queue.read_buffer(left, False, 0, left.size, sums)
queue.finish()
print("with barriers:", cl.unpack("l*", sums))

# A wait list names just what one command needs.
written = queue.write_buffer(right, False, 0, cl.pack("l*", 100, 200, 300))
added = add(queue, 3, None, left, right, wait=[written])
queue.read_buffer(left, True, 0, left.size, sums, added)
print("with wait lists:", cl.unpack("l*", sums))
