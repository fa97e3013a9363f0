"""Blurs a 64 MiB image within 4 MiB on the device and 16 MiB on the host. Needs tqdm."""

import numpy as np
from tqdm import tqdm

import clbind as cl

HEIGHT, WIDTH, RADIUS = 4096, 4096, 2
SOURCE = """
kernel void blur(global const float *in, global float *out, int rows_before, int rows_in)
{
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    float sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            sum += in[clamp(y + rows_before + dy, 0, rows_in - 1) * width + clamp(x + dx, 0, width - 1)];
    out[y * width + x] = sum / ((2 * RADIUS + 1) * (2 * RADIUS + 1));
}
"""

queue = cl.default_queue()
blur = queue.context.build_program(SOURCE, f"-D RADIUS={RADIUS}").kernel("blur")

with cl.Residency(queue, compute_resident_size=4 << 20, host_resident_size=16 << 20) as store:
    sharp, soft = (store.array((HEIGHT, WIDTH), np.float32) for _ in range(2))
    sharp[::8] = 100  # a bright line in every eighth row

    with tqdm(total=HEIGHT, unit="row") as bar:
        for src, dst in store.segments(read=[sharp], overwrite=[soft], halo=RADIUS, progress=bar.update):
            blur(queue, (WIDTH, len(dst.array)), None, src.array, dst.array, src.halo_before, len(src.array))

    print("rows 2044 to 2052:", soft[2044:2053, 0].round().tolist())
    print(f"most on the device: {store.stats.compute.peak}, spilled to files: {store.stats.spilled}")
