import numpy as np
import pytest

import clbind as cl

from .common import ADD, aligned, download, noise, same, upload

pytestmark = pytest.mark.spec("Buffer Objects")


@pytest.mark.parametrize("host", [0, cl.MEM_ALLOC_HOST_PTR, cl.MEM_HOST_READ_ONLY, cl.MEM_HOST_NO_ACCESS])
@pytest.mark.parametrize("access", [cl.MEM_READ_WRITE, cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY])
def test_buffer_reports_how_it_was_made(ctx, access, host):
    buffer = ctx.buffer(access | host, 100)
    assert (buffer.type, buffer.flags, buffer.size) == (cl.MEM_OBJECT_BUFFER, access | host, 100)
    assert (buffer.offset, buffer.map_count, buffer.reference_count) == (0, 0, 1)
    assert buffer.context == ctx and buffer.associated_memobject is None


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
    same(download(queue, buffer), model.ravel())


def test_sub_buffer_shares_its_parents_bytes(ctx, device, queue, build):
    origin = device.mem_base_addr_align // 8
    model = np.arange(origin, dtype="i4")
    whole = upload(ctx, model)
    part = whole.sub_buffer_region(cl.MEM_READ_WRITE, origin, 32)
    assert (part.offset, part.size, part.associated_memobject) == (origin, 32, whole)
    build(ADD).kernel("add")(queue, 8, None, part, 1000)
    model[origin // 4 :][:8] += 1000
    same(download(queue, whole, "i4"), model)
    whole.release()
    same(download(queue, part, "i4"), model[origin // 4 :][:8])


def test_use_host_ptr_shows_results_in_the_callers_array(ctx, queue, build):
    data = aligned(np.arange(8, dtype="i4"))
    buffer = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, data)
    build(ADD).kernel("add")(queue, 8, None, buffer, 10)
    with queue.map_buffer(buffer, True, cl.MAP_READ) as mapped:
        assert mapped.ptr == buffer.host_ptr == data.ctypes.data
        assert data.tolist() == list(range(10, 18))


@pytest.mark.parametrize("flags", [0, cl.MIGRATE_MEM_OBJECT_HOST], ids=["to the device", "to the host"])
def test_migration_keeps_the_contents(ctx, queue, flags):
    buffers = [upload(ctx, b"one"), upload(ctx, b"two")]
    queue.migrate_mem_objects(buffers, flags).wait()
    assert [download(queue, each).tobytes() for each in buffers] == [b"one", b"two"]
