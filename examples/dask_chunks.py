"""Computes with a Dask array whose chunks are clbind arrays, on a local cluster of processes.

Each worker keeps its chunks on its own default queue. A chunk that another process needs travels as a pickle.
"""

import dask.array as da
import numpy as np
from dask.array.dispatch import numel_lookup
from dask.distributed import Client

import clbind as cl
from clbind import xp

da.register_chunk_type(cl.Array)


@numel_lookup.register(cl.Array)
def count_elements(chunk, **options):
    """For means and variances, Dask would otherwise count in NumPy arrays."""
    return xp.broadcast_to(xp.ones((), dtype=chunk.dtype), chunk.shape).sum(**options)


def scatter_matrix(points):
    centred = points - points.mean(axis=0)
    return centred.T @ centred


if __name__ == "__main__":
    points = np.random.default_rng(0).standard_normal((4000, 16), dtype=np.float32)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        on_devices = da.from_array(points, chunks=(1000, 16)).map_blocks(xp.asarray)
        result = scatter_matrix(on_devices).compute()
    print(f"{type(result).__name__} is right:", np.allclose(result.get(), scatter_matrix(points), atol=0.02))
