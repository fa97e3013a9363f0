"""Host memory of every layout, memory that goes away during a transfer, and mappings."""

import array
import gc
import mmap
import weakref

import numpy as np
from mistakes.rig import COPY, RGBA8, USE, each, refused
from support import download, eventually

import clbind as cl

GRID = np.arange(16, dtype="i4").reshape(4, 4)
# Each holds the values of GRID.
LAYOUTS = {
    "transposed": lambda: GRID.T.copy().T,
    "fortran": lambda: np.asfortranarray(GRID),
    "strided": lambda: GRID.repeat(2, 1)[:, ::2],
    "reversed": lambda: GRID[::-1].copy()[::-1],
    "swapped": lambda: GRID.astype(">i4"),
    "swapped fields": lambda: GRID.astype(">i4").view([("pair", ">i4", 2)]),
    "strided memoryview": lambda: memoryview(GRID.repeat(2))[::2],
    "swapped memoryview": lambda: memoryview(GRID.astype(">i4")),
}
READ_ONLY = {
    "bytes": lambda: bytes(64),
    "array": lambda: np.frombuffer(bytes(64), "i4"),
    "memoryview": lambda: memoryview(bytearray(64)).toreadonly(),
}
# What makes each, and what would take its memory away.
MOVABLE = {
    "bytearray": (lambda: bytearray(64), lambda data: data.clear()),
    "array": (lambda: array.array("i", bytes(64)), lambda data: data.extend(range(99))),
    "mmap": (lambda: mmap.mmap(-1, 64), lambda data: data.close()),
    "numpy": (lambda: np.zeros(16, "i4"), lambda data: data.resize(1 << 16, refcheck=False)),
}


@each("layout", LAYOUTS)
def test_source_goes_in_logical_order(rig, layout):
    data, target, pixels = LAYOUTS[layout](), rig.ctx.buffer(0, 64), bytearray()
    rig.queue.write_buffer(target, False, 0, data)
    assert rig.ints(target) == rig.ints(rig.ctx.buffer_sv(COPY, data)) == list(range(16))
    rig.queue.read_image(rig.ctx.image2d(COPY, *RGBA8, 4, 4, 0, data), True, 0, 0, 0, 4, 4, 1, 0, 0, pixels)
    assert pixels == GRID.tobytes()


@each("layout", LAYOUTS)
def test_memory_that_cannot_be_used_in_place(rig, layout):
    word = "byte order" if "swapped" in layout else "strides"
    with refused(ValueError, "destination", word):
        rig.queue.read_buffer(rig.data, True, 0, 64, LAYOUTS[layout]())
    with refused(ValueError, "MEM_USE_HOST_PTR", word):
        rig.ctx.buffer_sv(USE, LAYOUTS[layout]())


def test_broadcast_source(rig):
    rig.queue.write_buffer(rig.data, True, 0, np.broadcast_to(np.int32(3), 16))
    assert rig.ints() == [3] * 16


@each("kind", READ_ONLY)
def test_read_only_memory_is_never_written(rig, kind):
    data = READ_ONLY[kind]()
    with refused(TypeError, "read-only", type(data).__name__):
        rig.queue.read_buffer(rig.data, True, 0, 64, data)
    buffer = rig.ctx.buffer_sv(USE, data)
    rig.add(rig.queue, 16, None, buffer, 1)
    assert rig.ints(buffer) == [1] * 16
    assert bytes(data) == bytes(64)


@each("data, word", [
    ("text", ".encode()"), ([1, 2], "list"), (64, "int"), (np.array([None] * 8), "Python objects"),
    (np.zeros(4, "i8,O"), "Python objects"),
])  # fmt: skip
def test_what_holds_no_bytes(rig, data, word):
    with refused(TypeError, word):
        rig.queue.write_buffer(rig.data, True, 0, data)
    with refused(TypeError, word):
        rig.queue.read_buffer(rig.data, True, 0, 8, data)
    for flags in COPY, USE:
        with refused(TypeError, word):
            rig.ctx.buffer_sv(flags, data)


@each("data", [b"", np.zeros(0), np.zeros((3, 0)).T])
def test_empty_memory(rig, data):
    rig.queue.write_buffer(rig.data, False, 0, data).wait()
    assert rig.untouched()
    for flags in COPY, USE:
        with refused("INVALID_BUFFER_SIZE", "0 bytes"):
            rig.ctx.buffer_sv(flags, data)


def test_destination_too_small(rig):
    with refused(ValueError, "60 bytes", 64):
        rig.queue.read_buffer(rig.data, True, 0, 64, np.zeros(15, "i4"))


@each("kind", MOVABLE)
@each("use", ["read", "write", "buffer"])
def test_memory_resized_while_in_use(rig, kind, use):
    make, take_away = MOVABLE[kind]
    data, gate = make(), rig.ctx.user_event()
    if use == "read":
        rig.queue.read_buffer(rig.data, False, 0, 64, data, gate, event=False)
    elif use == "write":
        rig.queue.write_buffer(rig.data, False, 0, data, gate, event=False)
    else:
        buffer = rig.ctx.buffer_sv(USE, data)
    with refused(ValueError if kind == "numpy" else BufferError, "close" if kind == "mmap" else "size"):
        take_away(data)
    gate.set_status(cl.COMPLETE)
    rig.queue.finish()
    assert bytes(data) == (GRID.tobytes() if use == "read" else bytes(64))
    if use == "buffer":
        destroyed = []
        buffer.destructor_callback(lambda: destroyed.append(True))
        buffer.release()
        eventually(lambda: destroyed and cl.poll() is None)  # PoCL 7.1 destroys it on a thread of its own.
    take_away(data)


@each("flags", [COPY, USE])
@each("writable", [True, False])
def test_memoryview_in_a_garbage_cycle(rig, flags, writable):
    def fail_and_keep_the_traceback():
        view = memoryview(bytearray(8) if writable else bytes(8))
        cycle = [view, rig.ctx.buffer_sv(flags, view)]
        with refused("INVALID_VALUE", "offset 60") as caught:
            rig.queue.write_buffer(rig.data, True, 60, view)
        cycle += cycle, caught
        return weakref.ref(view)

    reference = fail_and_keep_the_traceback()
    eventually(lambda: gc.collect() >= 0 and reference() is None, 5)


def test_memory_dropped_during_a_transfer(rig):
    gate, size = rig.ctx.user_event(), 1 << 20  # Freeing this much unmaps it.
    buffer = rig.ctx.buffer(0, size)
    rig.queue.write_buffer(buffer, False, 0, np.full(size, 7, "u1"), gate)
    rig.queue.read_buffer(buffer, False, 0, size, bytearray(), event=False)
    bystanders = [np.full(size, 1, "u1") for _ in range(4)]
    gate.set_status(cl.COMPLETE)
    assert (download(rig.queue, buffer) == 7).all()
    assert all((bystander == 1).all() for bystander in bystanders)


def test_pattern_changed_after_the_fill_was_enqueued(rig):
    gate, pattern = rig.ctx.user_event(), np.array([5], "i4")
    rig.queue.fill_buffer(rig.data, pattern, 0, 64, gate)
    pattern[0] = 6
    gate.set_status(cl.COMPLETE)
    assert rig.ints() == [5] * 16


@each("status", [cl.COMPLETE, -1, None])
def test_memory_is_let_go_though_nobody_waits(rig, status):
    data, gate = np.zeros(16, "i4"), None if status is None else rig.ctx.user_event()
    rig.queue.read_buffer(rig.data, False, 0, 64, data, gate, event=False)
    reference = weakref.ref(data)
    del data
    gate.set_status(status) if gate else rig.queue.flush()
    eventually(lambda: reference() is None, 5)


def test_used_memory_outlives_its_wrappers(rig):
    gate, buffer = rig.ctx.user_event(), rig.ctx.buffer_sv(USE, np.full(1 << 18, 9, "i4"))
    part = buffer.sub_buffer_region(0, 0, 64)
    buffer.release()
    rig.queue.copy_buffer(part, rig.data, 0, 0, 64, gate)
    del buffer, part
    gate.set_status(cl.COMPLETE)
    assert rig.ints() == [9] * 16


VIEWS = {
    "data": lambda mapped: mapped.data,
    "slice": lambda mapped: mapped.data[4:].cast("i"),
    "array": lambda mapped: mapped.array("i4")[::2],
    "array of data": lambda mapped: np.asarray(mapped.data),
}


@each("kind", VIEWS)
def test_unmap_under_a_view(rig, kind):
    mapped = rig.queue.map_buffer(rig.data)
    view = VIEWS[kind](mapped)
    with refused(BufferError, "1 views"):
        mapped.unmap()
    assert mapped[4] == 1
    del view
    mapped.unmap()


@each("kind", VIEWS)
def test_view_outlives_its_mapping_buffer_and_queue(rig, kind):
    buffer = rig.ctx.buffer_sv(COPY, bytes([3]) * (1 << 20))
    view = VIEWS[kind](rig.ctx.queue(rig.device).map_buffer(buffer))
    buffer.release()
    gc.collect(0)
    assert set(view.tobytes()) == {3}


def test_mapping_used_after_unmap(rig):
    with rig.queue.map_buffer(rig.data) as mapped:
        pass
    for use in lambda: mapped.data, lambda: mapped[0], lambda: mapped.set(0, b"x"), mapped.array:
        with refused("INVALID_OPERATION", "unmapped"):
            use()
    with refused("INVALID_VALUE", "unmapped"):
        mapped.unmap()


def test_mapping_overrun_or_written_against_its_flags(rig):
    with rig.queue.map_buffer(rig.data) as mapped, refused(IndexError, "4 bytes at offset 62", 64):
        mapped.set(62, b"abcd")
    with rig.queue.map_image(rig.image()) as mapped, refused(IndexError, "(3, 0, 0)"):
        mapped.set_row(bytes(8), 3)
    with rig.queue.map_buffer(rig.data, True, cl.MAP_READ) as mapped:
        with refused("INVALID_OPERATION", "MAP_READ"):
            mapped[0] = 1
        assert mapped.data.readonly
    with refused("INVALID_VALUE", "flags 5"):
        rig.queue.map_buffer(rig.data, True, cl.MAP_READ | cl.MAP_WRITE_INVALIDATE_REGION)
    with refused("INVALID_VALUE", "no bytes", "offset 64"):
        rig.queue.map_buffer(rig.data, True, cl.MAP_READ, 64)


def test_mapping_read_before_it_arrives(rig):
    rig.add(rig.queue, 16, None, rig.data, 1)
    with rig.queue.map_buffer(rig.data, False) as mapped:
        assert mapped.array("i4").tolist() == list(range(1, 17))


def test_command_on_a_region_mapped_for_writing(rig):
    part = rig.data.sub_buffer_region(0, 0, 32)
    with rig.queue.map_buffer(rig.data, True, cl.MAP_WRITE, 16, 16):
        for command in (
            lambda: rig.add(rig.queue, 16, None, rig.data, 1),
            lambda: rig.queue.read_buffer(part, True, 12, 8, bytearray()),
            lambda: rig.queue.fill_buffer(rig.data, b"x", 31, 1),
            lambda: rig.queue.write_buffer_rect(rig.data, True, *[0] * 6, 1, 2, 1, 16, 0, 0, 0, b"xy"),
            lambda: rig.queue.map_buffer(rig.data),
            lambda: rig.queue.migrate_mem_objects([rig.data], 0),
        ):
            with refused("INVALID_OPERATION", "bytes 16 to 32", "mapped for writing"):
                command()
    assert rig.untouched()
