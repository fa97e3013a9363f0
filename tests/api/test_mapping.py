import pytest
from support import download, upload

import clbind as cl


@pytest.fixture
def buffer(ctx):
    return upload(ctx, b"0123456789abcdef")


def test_buffer_maps_whole_and_writable_by_default(queue, buffer):
    with queue.map_buffer(buffer) as mapped:
        assert type(mapped) is cl.MappedBuffer and mapped.mapped and mapped.ptr
        assert (len(mapped), mapped.size, mapped.width, mapped.height, mapped.depth) == (16, 16, 16, 1, 1)
        assert (mapped.row_pitch, mapped.slice_pitch) == (0, 0)
        assert repr(mapped) == "<clbind.MappedBuffer of 16 bytes, writable>"
    assert (mapped.mapped, mapped.ptr, len(mapped)) == (False, 0, 0)
    assert repr(mapped) == "<clbind.MappedBuffer of 16 bytes, unmapped>"


def test_every_way_to_read(queue, buffer):
    with queue.enqueue_map_buffer(buffer, True, cl.MAP_READ, 4, 8) as mapped:
        assert mapped.data == b"456789ab" and mapped.data.readonly
        assert (mapped[0], mapped[-1], mapped[1:3], mapped[::4]) == (ord("4"), ord("b"), b"56", b"48")
        assert (mapped.get(2, 3), mapped.get(-2, 9), mapped.get(5, -1)) == (b"678", b"ab", b"9a")
        assert (mapped.get_row(2, 1), mapped.get_row(None, 6)) == (b"56", b"ab")
        assert mapped.array(">u4").tolist() == [0x34353637, 0x38396162]


@pytest.mark.parametrize("flags", [cl.MAP_WRITE, cl.MAP_READ | cl.MAP_WRITE, cl.MAP_WRITE_INVALIDATE_REGION])
def test_every_way_to_write(queue, buffer, flags):
    with queue.map_buffer(buffer, True, flags, 4, 8) as mapped:
        mapped.set(0, b"AB")
        mapped.set_row(b"C", 2)
        mapped[3], mapped[4:6] = ord("D"), b"EF"
        mapped.data[6] = ord("G")
        mapped.array()[7] = ord("H")
    assert download(queue, buffer).tobytes() == b"0123ABCDEFGHcdef"


def test_access_waits_for_a_queued_map(queue, buffer):
    filled = queue.fill_buffer(buffer, b"x", 0, 16)
    with queue.map_buffer(buffer, False, cl.MAP_READ, 12, None, filled, None) as mapped:
        assert mapped[:] == b"xxxx" and mapped.event.command_execution_status == cl.COMPLETE


def test_event_follows_the_map_and_then_the_unmap(queue, buffer):
    mapped = queue.map_buffer(buffer, False)
    mapped.wait()
    assert mapped.event.command_type == cl.COMMAND_MAP_BUFFER
    assert mapped.unmap() == mapped.event
    mapped.wait()
    assert mapped.event.command_type == cl.COMMAND_UNMAP_MEM_OBJECT


@pytest.mark.parametrize("event", [True, False])
@pytest.mark.parametrize("way", ["mapped", "queue", "another queue"])
def test_unmap_publishes_the_writes(ctx, device, queue, buffer, way, event):
    mapped, used = queue.map_buffer(buffer), ctx.queue(device) if way == "another queue" else queue
    mapped.set(0, b"new")
    done = mapped.unmap(None, event=event) if way == "mapped" else used.unmap(mapped, None, event=event)
    assert isinstance(done, cl.Event if event else type(None))
    assert download(used, buffer).tobytes() == b"new3456789abcdef"


def test_dropping_the_last_view_unmaps(queue, buffer):
    view = queue.map_buffer(buffer).array()
    view[:3] = ord("x")
    del view
    assert download(queue, buffer).tobytes() == b"xxx3456789abcdef"
