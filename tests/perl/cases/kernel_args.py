"""Every scalar argument type through set_TYPE and setf, coercions, local memory, NULL buffers."""

from common import show

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)

program = ctx.build_program("""\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void echo_ints (global long *seen, char a, uchar b, short c, ushort d,
                       int e, uint f, long g, ulong h)
{
  seen[0] = a; seen[1] = b; seen[2] = c; seen[3] = d;
  seen[4] = e; seen[5] = f; seen[6] = g; seen[7] = h;
}
kernel void echo_reals (global double *seen, ushort bits, float f, double d)
{
  ushort copy = bits;
  seen[0] = vload_half (0, (private half *)&copy); seen[1] = f; seen[2] = d;
}
kernel void mirror (global int *v, local int *tmp)
{
  size_t me = get_local_id (0);
  tmp[me] = v[get_global_id (0)];
  barrier (CLK_LOCAL_MEM_FENCE);
  v[get_global_id (0)] = tmp[get_local_size (0) - 1 - me];
}
kernel void is_null (global int *seen, global int *maybe) { seen[0] = maybe == 0; }
""")

seen = ctx.buffer(cl.MEM_READ_WRITE, 64)


def run(kernel, template):
    queue.task(kernel)
    queue.read_buffer(seen, 1, 0, 64, data := bytearray())
    return cl.unpack(template, data)


ints = program.kernel("echo_ints")
ints.set_buffer(0, seen)
ints.set_char(1, -128)
ints.set_uchar(2, 255)
ints.set_short(3, -32768)
ints.set_ushort(4, 65535)
ints.set_int(5, -2147483648)
ints.set_uint(6, 4294967295)
ints.set_long(7, -9007199254740993)
ints.set_ulong(8, 18446744073709551615)
show("extremes", *run(ints, "q7 Q"))

ints.setf("m cC sS iI lL", seen, -1, 2, -3, 4, -5, 6, -7, 8)
show("setf", *run(ints, "q7 Q"))
ints.setf("mc", seen, 99)
show("setf prefix keeps the rest", *run(ints, "q7 Q"))
ints.setf("m cC sS iI lL", seen, 200, -1, 40000, -1, 2147483648, -2, 0, -1)
show("either sign fits the width", *run(ints, "q7 Q"))
ints.setf("m cC sS iI lL", seen, -1.0, 1.0, -2.0, 2.0, 8 / 2, 9 / 3, 0.0, 1e3)
show("whole floats", *run(ints, "q7 Q"))

reals = program.kernel("echo_reals")
reals.set_memory(0, seen)
reals.set_half(1, 0x3E00)
reals.set_float(2, 0.1)
reals.set_double(3, 0.1)
show("reals", *(f"{real:.17g}" for real in run(reals, "d3")))
reals.setf("mhfd", seen, 0xC000, 3, -4)
show("reals by setf", *(f"{real:.17g}" for real in run(reals, "d3")))

values = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, cl.pack("l*", *range(1, 9)))
mirror = program.kernel("mirror")
mirror.setf("mz", values, 4 * cl.SIZEOF_INT)
queue.nd_range_kernel(mirror, None, [8], [4])
queue.read_buffer(values, 1, 0, 32, data := bytearray())
show("mirrored in fours", *cl.unpack("l*", data))
mirror.set_local(1, 2 * cl.SIZEOF_INT)
queue.nd_range_kernel(mirror, None, [8], [2])
queue.read_buffer(values, 1, 0, 32, data)
show("then in pairs", *cl.unpack("l*", data))

null = program.kernel("is_null")
null.setf("mm", seen, values)
show("real buffer is null", *run(null, "l"))
null.set_buffer(1, None)
show("undef buffer is null", *run(null, "l"))
