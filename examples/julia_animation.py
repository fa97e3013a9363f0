"""Renders a Julia set whose constant moves in a circle, and saves julia.gif. Needs Pillow."""

import cmath

from PIL import Image

import clbind as cl

WIDTH, HEIGHT, FRAMES = 360, 240, 36
SOURCE = """
kernel void julia(write_only image2d_t frame, float2 c)
{
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float2 z = convert_float2(pixel - get_image_dim(frame) / 2) * 3.6f / get_image_width(frame);
    int step = 0;
    while (++step < 64 && dot(z, z) < 4)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    float heat = step / 64.0f;
    write_imagef(frame, pixel, (float4)(sqrt(heat), heat, heat * heat, 1));
}
"""

queue = cl.default_queue()
julia = queue.context.build_program(SOURCE).kernel("julia")
frame = queue.context.image2d(cl.MEM_WRITE_ONLY, cl.RGBA, cl.UNORM_INT8, WIDTH, HEIGHT)

frames = []
for index in range(FRAMES):
    julia(queue, (WIDTH, HEIGHT), None, frame, cmath.rect(0.7885, cmath.tau * index / FRAMES))
    frames.append(Image.fromarray(cl.from_image(queue, frame)).convert("RGB"))
frames[0].save("julia.gif", save_all=True, append_images=frames[1:], duration=80, loop=0)
print(f"wrote {FRAMES} frames to julia.gif")
