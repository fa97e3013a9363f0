"""Solves Poisson's equation on a square by conjugate gradients. Only the stopping test downloads."""

import clbind as cl
from clbind import xp

SIDE = 64
INSIDE = slice(1, -1), slice(1, -1)

turn = cl.elementwise("float r, float norm, float before", "float p", "p = r + norm / before * p")


@cl.fuse
def push(grid):
    """The operator at a grid's inner points, and its inner product with them. The views cost no copies."""
    pushed = 4 * grid[INSIDE] - grid[:-2, 1:-1] - grid[2:, 1:-1] - grid[1:-1, :-2] - grid[1:-1, 2:]
    return pushed, xp.sum(grid[INSIDE] * pushed)


@cl.fuse
def descend(solution, residual, direction, pushed, step):
    residual = residual - step * pushed
    return solution + step * direction, residual, xp.sum(residual**2)


def solve(load, tolerance=1e-5):
    """The solution, and the number of steps."""
    grid = xp.zeros((SIDE + 2, SIDE + 2), dtype=load.dtype)  # the direction, within a border of zeros
    direction, solution, residual, norm = grid[INSIDE], xp.zeros_like(load), load, xp.sum(load**2)
    direction[...] = load
    goal, steps = tolerance**2 * float(norm), 0
    while steps % 10 or float(norm) > goal:  # A download waits for the device, so look only now and then.
        (pushed, curvature), before = push(grid), norm
        solution, residual, norm = descend(solution, residual, direction, pushed, norm / curvature)
        turn(residual, norm, before, out=direction)
        steps += 1
    return solution, steps


load = cl.default_rng(1).standard_normal((SIDE, SIDE), dtype=xp.float32)
bordered = xp.zeros((SIDE + 2, SIDE + 2), dtype=xp.float32)
bordered[INSIDE], steps = solve(load)
print(f"after {steps} steps, solved:", float(xp.max(abs(push(bordered)[0] - load))) < 1e-3)
