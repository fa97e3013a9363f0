import array

import numpy as np
import pytest
from support import download, eventually, upload

import clbind as cl
from clbind.conformance.cases.common import noise, refused

blocking_or_not = pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "queued"])
GRID = np.arange(24, dtype="i4").reshape(4, 6)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(GRID.tobytes(), id="bytes"),
        pytest.param(bytearray(GRID), id="bytearray"),
        pytest.param(memoryview(GRID), id="memoryview"),
        pytest.param(array.array("i", range(24)), id="array"),
        pytest.param(GRID, id="C order"),
        pytest.param(np.asfortranarray(GRID), id="Fortran order"),
        pytest.param(GRID.repeat(2, axis=1)[:, ::2], id="strided"),
        pytest.param(GRID[::-1].copy()[::-1], id="reversed"),
        pytest.param(GRID.astype(GRID.dtype.newbyteorder()), id="swapped"),
    ],
)
def test_data_arrives_in_logical_order(ctx, queue, data):
    written = ctx.buffer(cl.MEM_READ_WRITE, GRID.nbytes)
    queue.write_buffer(written, False, 0, data)
    assert (
        download(queue, written).tobytes() == download(queue, upload(ctx, data)).tobytes() == GRID.tobytes()
    )


@blocking_or_not
@pytest.mark.parametrize("size", [0, 1, 1000, (9 << 20) + 3])
def test_write_and_read_at_an_offset(ctx, queue, blocking, size):
    model, patch, found = noise(size + 12), noise(size, seed=1), np.empty(size + 2, "u1")
    buffer = upload(ctx, model)
    queue.write_buffer(buffer, blocking, 5, patch)
    event = queue.read_buffer(buffer, blocking, 4, size + 2, found)
    if not blocking:
        event.wait()
    model[5 : 5 + size] = patch
    assert np.array_equal(found, model[4 : 6 + size]) and np.array_equal(download(queue, buffer), model)


@pytest.mark.parametrize("length", [0, 3, 50])
def test_read_resizes_a_bytearray(ctx, queue, length):
    queue.read_buffer(upload(ctx, b"abcdef"), True, 1, 4, data := bytearray(length))
    assert data == b"bcde"


def test_read_leaves_the_rest_of_a_larger_array(ctx, queue):
    queue.read_buffer(upload(ctx, b"abcdef"), True, 1, 2, data := array.array("B", b"...."))
    assert data.tobytes() == b"bc.."


def test_use_host_ptr_never_writes_into_bytes(ctx, queue):
    data = bytes(range(64))
    buffer = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, data)
    queue.fill_buffer(buffer, b"x", 0, 32)
    assert download(queue, buffer).tobytes() == b"x" * 32 + data[32:] and list(data) == list(range(64))


def test_host_access_flags_hold(ctx, queue):
    with refused(cl.INVALID_OPERATION):
        download(queue, ctx.buffer(cl.MEM_HOST_WRITE_ONLY, 4))
    with refused(cl.INVALID_OPERATION):
        queue.write_buffer(ctx.buffer(cl.MEM_HOST_READ_ONLY, 4), True, 0, b"data")


def test_destructor_callbacks_run_newest_first(ctx, polled):
    buffer, calls = ctx.buffer(cl.MEM_READ_WRITE, 4), []
    buffer.destructor_callback(lambda: calls.append("older"))
    buffer.destructor_callback(lambda: calls.append("newer"))
    cl.poll()
    assert not calls
    buffer.release()
    eventually(lambda: (cl.poll(), len(calls) == 2)[1])
    assert calls == ["newer", "older"]
