"""Renders a Julia set into an OpenCL image, and saves it."""

import struct
import zlib
from itertools import count
from pathlib import Path

from .._api import default_queue
from .._lowlevel import constants as c

WIDTH, HEIGHT = 960, 540


def png(pixels: bytes | bytearray, width: int, height: int) -> bytes:
    """A PNG file of RGBA pixels."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + pixels[4 * width * y : 4 * width * (y + 1)] for y in range(height))
    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def demo() -> int:
    """Write julia.png in the current folder, or julia-2.png and so on if that name is taken."""
    context, device = default_queue().context, default_queue().device
    queue = context.queue(device, c.QUEUE_PROFILING_ENABLE)
    julia = context.build_program(Path(__file__).with_name("julia.cl")).kernel("julia")
    picture = context.image2d(c.MEM_WRITE_ONLY, c.RGBA, c.UNORM_INT8, WIDTH, HEIGHT)
    done, pixels = julia(queue, (WIDTH, HEIGHT), None, picture, (-0.79, 0.15)), bytearray()
    queue.read_image(picture, True, 0, 0, 0, WIDTH, HEIGHT, 1, 0, 0, pixels)
    assert done

    names = (Path(f"julia-{number}.png" if number > 1 else "julia.png") for number in count(1))
    path = next(name for name in names if not name.exists())
    path.write_bytes(png(pixels, WIDTH, HEIGHT))
    print(f"device: {device.name} ({device.platform.name})")
    print(f"kernel: {done.duration * 1e3:.2f} ms for {WIDTH} x {HEIGHT} pixels")
    print(f"wrote:  {path}")
    return 0
