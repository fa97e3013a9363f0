import array

import numpy as np
import pytest
from conformance.common import ADD, aligned, noise, refused
from support import download, eventually, upload

import clbind as cl

blocking_or_not = pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "queued"])
GRID = np.arange(24, dtype="i4").reshape(4, 6)


@pytest.mark.parametrize("host", [0, cl.MEM_ALLOC_HOST_PTR, cl.MEM_HOST_READ_ONLY, cl.MEM_HOST_NO_ACCESS])
@pytest.mark.parametrize("access", [cl.MEM_READ_WRITE, cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY])
def test_buffer_reports_how_it_was_made(ctx, access, host):
    buffer = ctx.buffer(access | host, 100)
    assert (buffer.type, buffer.flags, buffer.size) == (cl.MEM_OBJECT_BUFFER, access | host, 100)
    assert (buffer.offset, buffer.map_count, buffer.reference_count) == (0, 0, 1)
    assert buffer.context == ctx and buffer.associated_memobject is None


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


def test_copy_between_buffers_and_within_one(ctx, queue):
    source, target = upload(ctx, b"abcdefgh"), upload(ctx, b"........")
    queue.copy_buffer(source, target, 1, 0, 3)
    queue.copy_buffer(target, target, 0, 3, 3)
    assert download(queue, target).tobytes() == b"bcdbcd.."


@pytest.mark.parametrize("length", [1, 2, 4, 8, 16, 32, 64, 128])
def test_fill_with_each_pattern_length(ctx, queue, length):
    model, pattern = noise(5, length), noise(length, seed=1)
    buffer = upload(ctx, model)
    queue.fill_buffer(buffer, pattern, length, 3 * length)
    model[1:4] = pattern
    assert download(queue, buffer).tobytes() == model.tobytes()


def test_sub_buffer_shares_its_parents_bytes(ctx, device, queue, built):
    origin = device.mem_base_addr_align // 8
    model = np.arange(origin, dtype="i4")
    whole = upload(ctx, model)
    part = whole.sub_buffer_region(cl.MEM_READ_WRITE, origin, 32)
    assert (part.offset, part.size, part.associated_memobject) == (origin, 32, whole)
    built(ADD).kernel("add")(queue, 8, None, part, 1000)
    model[origin // 4 :][:8] += 1000
    assert np.array_equal(download(queue, whole, "i4"), model)
    whole.release()
    assert np.array_equal(download(queue, part, "i4"), model[origin // 4 :][:8])


def test_use_host_ptr_shows_results_in_the_callers_array(ctx, queue, built):
    data = aligned(np.arange(8, dtype="i4"))
    buffer = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, data)
    built(ADD).kernel("add")(queue, 8, None, buffer, 10)
    with queue.map_buffer(buffer, True, cl.MAP_READ) as mapped:
        assert mapped.ptr == buffer.host_ptr == data.ctypes.data
        assert data.tolist() == list(range(10, 18))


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


@pytest.mark.parametrize("flags", [0, cl.MIGRATE_MEM_OBJECT_HOST], ids=["to the device", "to the host"])
def test_migration_keeps_the_contents(ctx, queue, flags):
    buffers = [upload(ctx, b"one"), upload(ctx, b"two")]
    queue.migrate_mem_objects(buffers, flags).wait()
    assert [download(queue, each).tobytes() for each in buffers] == [b"one", b"two"]


def test_destructor_callbacks_run_newest_first(ctx, polled):
    buffer, calls = ctx.buffer(cl.MEM_READ_WRITE, 4), []
    buffer.destructor_callback(lambda: calls.append("older"))
    buffer.destructor_callback(lambda: calls.append("newer"))
    cl.poll()
    assert not calls
    buffer.release()
    eventually(lambda: (cl.poll(), len(calls) == 2)[1])
    assert calls == ["newer", "older"]
