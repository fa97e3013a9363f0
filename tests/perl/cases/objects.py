"""Platforms, devices, contexts, queues, raw info, constants and name lookups."""

from common import kind, show, yes

import clbind as cl

platform = cl.platforms()[0]
device = platform.devices()[0]
ctx = platform.context(None, [device])
queue = ctx.queue(device)

show("classes", *map(kind, [platform, device, ctx, queue]))
show("platform version prefix", platform.version[:6])
show("device version prefix", device.version[:6])
show("raw name is name plus NUL", yes(platform.info(cl.PLATFORM_NAME) == platform.name.encode() + b"\0"))
show("raw type width", len(device.info(cl.DEVICE_TYPE)))
raw_units = device.info(cl.DEVICE_MAX_COMPUTE_UNITS)
show("raw units match", yes(cl.unpack("L", raw_units)[0] == device.max_compute_units))
show("device knows platform", yes(device.platform.name == platform.name))
show("available, compiler", yes(device.available), yes(device.compiler_available))
show("runs kernels", device.execution_capabilities & cl.EXEC_KERNEL)

limits = device.max_work_item_sizes
show("one limit per dimension", yes(len(limits) == device.max_work_item_dimensions))

members = ctx.devices
props = ctx.properties
show("context devices", ctx.num_devices, len(members), yes(members[0].name == device.name))
show("context properties", len(props), cl.enum2str(props[0]), props[-1])

explicit = cl.context([cl.CONTEXT_PLATFORM, platform], [device])
by_type = platform.context_from_type(None, cl.DEVICE_TYPE_ALL)
global_ = cl.context_from_type([cl.CONTEXT_PLATFORM, platform], cl.DEVICE_TYPE_ALL)
show("other contexts", *map(kind, [explicit, by_type, global_]))

timed = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE)
show("queue properties", queue.properties, timed.properties)
show("queue raw properties", *cl.unpack("Q", timed.info(cl.QUEUE_PROPERTIES)))
show("queue owners", kind(timed.context), kind(timed.device))

show("sizes", cl.SIZEOF_CHAR, cl.SIZEOF_HALF, cl.SIZEOF_UINT, cl.SIZEOF_LONG, cl.SIZEOF_DOUBLE)
show("limits", cl.SCHAR_MIN, cl.USHRT_MAX, cl.INT_MIN, cl.LONG_MAX)
show("floats", *(f"{real:.9g}" for real in [cl.M_PI, cl.M_PI_F, cl.FLT_EPSILON]))
show("err2str", *map(cl.err2str, [-1, -11, -30, -68, -4242]))
show("enum2str", *map(cl.enum2str, [cl.BGRA, cl.HALF_FLOAT, cl.ADDRESS_REPEAT, 0x7ABC]))
platform.unload_compiler()
