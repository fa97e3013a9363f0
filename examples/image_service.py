"""A service that blurs pictures, and twenty clients of it. A request is a PNG file, and so is its answer."""

import io
import sys

import anyio
import numpy as np
from anyio.abc import SocketAttribute
from PIL import Image, UnidentifiedImageError

import clbind as cl

SOURCE = """
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blur(read_only image2d_t picture, global uchar4 *blurred)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    uint4 sum = 0;
    for (int near = 0; near < 9; near++)
        sum += read_imageui(picture, edge, at + (int2)(near % 3 - 1, near / 3 - 1));
    blurred[at.y * get_global_size(0) + at.x] = convert_uchar4(sum / 9);
}
"""


def decode(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGBA"))


def encode(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


async def receive_all(stream):
    return b"".join([part async for part in stream])


class Service:
    def __init__(self, kernel):
        self.kernel = kernel

    async def blur(self, pixels):
        context = self.kernel.context
        queue = context.queue(context.devices[0])  # With a queue each, the requests overlap.
        picture = await cl.to_image_async(queue, pixels, normalized=False)
        blurred = cl.Array(queue, pixels.shape, np.uint8)
        self.kernel(queue, (picture.width, picture.height), None, picture, blurred)
        return await blurred.get_async()

    async def answer(self, stream):
        async with stream:
            with anyio.move_on_after(60):
                try:
                    pixels = await anyio.to_thread.run_sync(decode, await receive_all(stream))
                    await stream.send(await anyio.to_thread.run_sync(encode, await self.blur(pixels)))
                except (UnidentifiedImageError, cl.OpenCLError) as failure:
                    await stream.send(f"refused: {type(failure).__name__}".encode())


async def request(port, file):
    async with await anyio.connect_tcp("127.0.0.1", port) as stream:
        await stream.send(file)
        await stream.send_eof()
        return await receive_all(stream)


async def client(port, number, outcomes):
    pixels = np.random.default_rng(number).integers(0, 256, (30 + number, 50, 4), np.uint8)
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge")
    expected = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1)).sum((3, 4)) // 9
    outcomes.append(np.array_equal(decode(await request(port, encode(pixels))), expected))


async def main():
    service = Service((await cl.default_queue().context.build_program_async(SOURCE)).kernel("blur"))
    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    outcomes: list[bool] = []
    async with listener, anyio.create_task_group() as server:
        server.start_soon(listener.serve, service.answer)
        port = listener.extra(SocketAttribute.local_port)
        async with anyio.create_task_group() as clients:
            for number in range(20):
                clients.start_soon(client, port, number, outcomes)
        print(f"right: {sum(outcomes)}")
        print((await request(port, b"no picture")).decode())
        server.cancel_scope.cancel()


anyio.run(main, backend=sys.argv[1] if sys.argv[1:] else "asyncio")
