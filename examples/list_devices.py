"""Lists every platform and device, and the 2D image formats that each can read and write."""

import clbind as cl

for platform in cl.platforms():
    print(f"{platform.name}, {platform.version}")
    for device in platform.devices():
        print(f"  {device.name}: {device.max_compute_units} units, {device.global_mem_size >> 20} MiB")
        if device.image_support:
            ctx = platform.context(None, [device])
            formats = ctx.supported_image_formats(cl.MEM_READ_WRITE, cl.MEM_OBJECT_IMAGE2D)
            for order in dict.fromkeys(order for order, _ in formats):
                print(f"    {cl.enum2str(order)}:", *(cl.enum2str(kind) for o, kind in formats if o == order))
