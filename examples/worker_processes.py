"""Spreads work over processes, with Dask or, given the argument "spawn", with multiprocessing.

OpenCL objects cannot leave their process, so each worker makes its own, and only NumPy arrays travel.
"""

import multiprocessing
import sys

import numpy as np

import clbind as cl

SOURCE = "kernel void square(global float *v) { v[get_global_id(0)] *= v[get_global_id(0)]; }"


def square(block):
    queue = cl.default_queue()  # one for each process
    array = cl.to_device(queue, block)
    queue.context.build_program(SOURCE).kernel("square")(queue, array.size, None, array)
    return array.get()


def with_dask(values):
    import dask.array
    from dask.distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        return dask.array.from_array(values, chunks=250).map_blocks(square, meta=values[:0]).compute()


def with_spawn(values):
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        return np.concatenate(pool.map(square, np.split(values, 4)))


if __name__ == "__main__":
    values = np.arange(1000, dtype=np.float32)
    squares = (with_spawn if sys.argv[1:] == ["spawn"] else with_dask)(values)
    print("all squared:", np.array_equal(squares, values**2))
