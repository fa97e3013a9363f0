"""Lets the device choose among three ways to multiply matrices. A second run remembers the choice."""

from pathlib import Path

import numpy as np

import clbind as cl

SOURCE = Path(__file__).with_name("matmul.cl")


def patterns(n):
    return [
        cl.Pattern("cached", SOURCE, "cached", memory="global", defines={"ROWS": [4, 8], "GROUP": [4, 16]},
                   sizes=lambda ROWS, GROUP: ((n // 4, n // ROWS), (GROUP, 8))),
        cl.Pattern("tiled", SOURCE, "tiled", memory="local", defines={"TILE": [16, 32], "ROWS": [2, 8]},
                   sizes=lambda TILE, ROWS: ((n, n // ROWS), (TILE, TILE // ROWS))),
        cl.Pattern("textured", SOURCE, "textured", memory="image", defines={"ROWS": [4, 8]},
                   sizes=lambda ROWS: ((n, n // ROWS), (16, 8))),
    ]  # fmt: skip


if __name__ == "__main__":
    queue, n = cl.default_queue(), 256
    left, right = np.random.default_rng(0).random((2, n, n), np.float32)
    a, b, c = cl.to_device(queue, left), cl.to_device(queue, right), cl.zeros(queue, (n, n), np.float32)
    expected = left @ right

    best = cl.tune(queue, patterns(n), (a, b, c, n), check=lambda: np.allclose(c.get(), expected, rtol=1e-4))
    print(best.results)
    best(queue, a, b, c, n)
    print(f"{best.name} with {best.defines} is right: {np.allclose(c.get(), expected, rtol=1e-4)}")
