"""Copies, pickles, DLPack and PyOpenCL's arrays."""

import copy
import gc
import pickle
import weakref
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest
from support import eventually

import clbind as cl
import clbind.xp as xp

with suppress(Exception):  # PyOpenCL may be absent. Its loader crashes on PoCL 7.1's objects that are older.
    import_module("pyopencl").get_platforms()


def test_copies_are_made_on_the_device(queue):
    array = cl.to_device(queue, np.arange(4), cl.MEM_HOST_NO_ACCESS)
    shallow, [deep, again] = copy.copy(array[::-2]), copy.deepcopy([array, array])
    array.zero()
    assert (+shallow).tolist() == [3, 1] and (+deep).tolist() == [0, 1, 2, 3] and again is deep


def test_a_pickle_loads_on_the_default_queue(queue, child):
    saved = pickle.dumps(cl.to_device(queue, np.arange(6, dtype="i2").reshape(2, 3)).T)
    code = f"import pickle; a = pickle.loads({saved!r}); print(a.queue == queue, a.dtype, a.tolist())"
    assert child(code).stdout.strip() == "True int16 [[0, 3], [1, 4], [2, 5]]"


def test_a_pickle_of_another_format_is_refused(queue):
    load, (version, elements) = cl.zeros(queue, 1, "f4").__reduce__()
    with pytest.raises(ValueError, match=f"has format {version + 1}"):
        load(version + 1, elements)


def test_dlpack(queue):
    array = xp.from_dlpack(np.arange(6.0).reshape(2, 3).T, device=queue)
    assert np.from_dlpack(array[::-1]).tolist() == [[2, 5], [1, 4], [0, 3]]
    for shared in lambda: array.__dlpack__(copy=False), lambda: xp.from_dlpack(np.ones(1), copy=False):
        with pytest.raises(BufferError, match="copy"):
            shared()


def test_a_pyopencl_array_is_shared_and_kept(device):
    pyopencl = pytest.importorskip("pyopencl")
    from pyopencl import array, tools

    queue = device.platform.context(None, device).queue(device)
    their_queue = pyopencl.CommandQueue.from_int_ptr(queue.id)
    pool = tools.MemoryPool(tools.ImmediateAllocator(their_queue))
    theirs = array.to_device(their_queue, np.arange(6, dtype="f4"), pool)
    ours = xp.asarray(theirs[1::2], copy=False)
    ours *= 10
    assert ours.queue == queue and theirs.get().tolist() == [0, 10, 2, 30, 4, 50]
    del theirs
    assert pool.active_blocks == 1
    del ours
    assert pool.active_blocks == 0


def test_segments_of_large_data_compute(queue):
    with cl.Residency(queue, compute_resident_size=1 << 11) as store:
        given, doubled = store.from_numpy(np.arange(600, dtype="f4")), store.array(600, "f4")
        for source, target in store.segments(read=[given], overwrite=[doubled]):
            np.add(source.array, source.array, out=target.array)
        assert np.array_equal(doubled[:], 2 * np.arange(600))


def test_kept_kernels_do_not_keep_their_context(device):
    queue = device.platform.context(None, device).queue(device)
    assert float(cl.zeros(queue, 3, "f4").sum() + 1) == 1
    states = weakref.ref(queue._state), weakref.ref(queue._state.context)
    queue.finish()
    del queue
    eventually(lambda: gc.collect() >= 0 and not any(each() for each in states))
