"""What clbind adds to shared virtual memory: slices, fills of any dtype, order, and its life."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anyio
import numpy as np
import pytest
from core.stepping import interrupt_everywhere
from support import eventually, force_staging, frequent_switches, lasting_kernel, upload

import clbind as cl
from clbind._core import outliving, svm
from clbind.conformance.cases.common import ADD
from clbind.conformance.cases.newer import need
from clbind.conformance.cases.test_svm import FINE, NODE, WALK, contents, holding


@pytest.fixture(autouse=True)
def has_svm(device):
    need(device, "svm")


@pytest.fixture
def add(build):
    return build(ADD).kernel("add")


def is_freed(address):
    return address not in svm._unfreed


def survives(address):
    """Whether memory is still there once the scheduler has dealt with all that was dropped."""
    gc.collect()
    for _ in range(3):
        cl._schedule.scheduler.call(cl._schedule.keepalive.sweep)
    return not is_freed(address)


@pytest.mark.parametrize(
    "index",
    [np.s_[1:3], 2, -1, np.s_[2, 1:], np.s_[1, 2, 1:3], ..., np.s_[np.int8(1) :, :], np.s_[3:99], (None, 1)],
)
def test_a_slice_is_what_numpy_would_give(queue, index):
    memory = holding(queue, data := np.arange(60, dtype="i2").reshape(4, 3, 5), 0)
    assert np.array_equal(contents(queue, memory[index]), data[index])
    assert memory[index].address - memory.address == data[index].ctypes.data - data.ctypes.data


def test_an_empty_slice_marks_a_place(ctx, queue, build):
    memory, out = ctx.svm(8, "i4"), cl.zeros(queue, 1, "i8")
    source = "kernel void span(global int *begin, global int *end, global long *out) { *out = end - begin; }"
    build(source).kernel("span")(queue, 1, None, memory[2:], memory[7:7], out)
    assert (out.get()[0], memory[8:].address - memory.address) == (5, 32)
    cl.wait_for_events(
        queue.fill_svm(memory[:0], 1), queue.copy_svm(b"", memory[:0]), queue.migrate_svm([memory[:0]])
    )


@pytest.mark.parametrize("index, start", [
    (np.s_[1, 4:], 8), (np.s_[-1, 2:2], 10), (np.s_[..., 3:3], 3), (np.s_[None, 1:, 1:1], 5),
    (np.s_[3:, 4:], 12),
])  # fmt: skip
def test_an_empty_slice_of_a_row_marks_a_place(ctx, index, start):
    memory = ctx.svm((3, 4), "i2")
    assert memory[index].address == memory.address + 2 * start


def test_a_view_as_rows(queue):
    memory = holding(queue, np.arange(4, dtype="i4"), 0)
    assert contents(queue, memory.view(("i4", 2))).tolist() == [[0, 1], [2, 3]]


def test_unknown_flags_are_not_blamed_on_a_lack_of_memory(ctx):
    with pytest.raises(cl.OpenCLError, match=r"INVALID_VALUE.*flags 0x100000"):
        ctx.svm(1, "i4", 1 << 20)
        pytest.skip("the driver takes any flags")


def test_what_it_tells(ctx):
    memory = ctx.svm((2, 3), ("f4", 4), cl.MEM_READ_ONLY)
    assert (memory.shape, memory.dtype, memory.nbytes, len(memory)) == ((2, 3, 4), "f4", 96, 2)
    assert (memory.context, memory.flags, memory.view("u1").shape) == (ctx, cl.MEM_READ_ONLY, (2, 3, 16))
    assert (memory[:] == memory, memory[:1] == memory, len({memory, memory[...]})) == (True, False, 1)
    assert "(2, 3, 4) of float32, coarse" in repr(memory)


@pytest.mark.parametrize("dtype, value", [
    ("f8", 1.5), ("c16", 1 + 2j), ("?", True), ("i4,i4,i4", (1, 2, 3)), ("i4,i4,i4", (0, 0, 0)),
    ("S3", b"ab"), ([("row", "u2", 100)], (range(100),)),
])  # fmt: skip
def test_a_fill_takes_any_dtype(queue, dtype, value):
    memory = holding(queue, expected := np.ones(20_001, dtype), 0)
    queue.fill_svm(memory[1:-2], value)
    expected[1:-2] = value
    assert np.array_equal(contents(queue, memory), expected)


def test_host_memory_of_every_kind(ctx, queue):
    memory, data = ctx.svm((2, 2), "i4"), bytearray(1)
    queue.copy_svm(np.array([[1, 3], [2, 4]], ">i4").T, memory)
    queue.copy_svm(memory, data).wait()
    assert data == np.int32([1, 2, 3, 4]).tobytes()
    with queue.map_buffer(buffer := ctx.buffer(0, 16)) as mapped:
        queue.copy_svm(memory, mapped.array(), event=False)
    with queue.map_buffer(buffer) as mapped:
        assert mapped[:] == data


def test_a_mapping_has_the_shape_and_dtype(ctx, queue):
    with queue.map_svm(ctx.svm((4, 6), "f4")[1:3]) as mapped:
        assert (mapped.array().shape, mapped.array().dtype, mapped.size) == ((2, 6), "f4", 48)
        assert (mapped.array("u1").shape, mapped.array("i4", (3, 4)).shape) == ((48,), (3, 4))


def test_parts_can_be_mapped_together(queue):
    memory = holding(queue, np.arange(8, dtype="i4"), 0)
    with queue.map_svm(memory[:4]) as low, queue.map_svm(memory[4:]) as high:
        low.array()[:] += high.array()
        high.array()[:] = 0
    with queue.map_svm(memory, True, cl.MAP_READ) as one, queue.map_svm(memory, True, cl.MAP_READ) as two:
        assert one.array().tolist() == two.array().tolist() == [4, 6, 8, 10, 0, 0, 0, 0]


@pytest.mark.parametrize("staged", [False, True])
def test_commands_see_what_earlier_ones_wrote_on_the_host(ctx, queue, staged):
    queue, middle, last = force_staging(queue) if staged else queue, np.zeros(999, "i4"), np.zeros(999, "i4")
    first, memory, target = upload(ctx, np.arange(999, dtype="i4")), ctx.svm(999, "i4"), ctx.buffer(0, 3996)
    with lasting_kernel(queue) as launch:
        running = launch()
        queue.read_buffer(first, False, 0, 3996, middle)
        queue.copy_svm(middle, memory)
        queue.copy_svm(memory, last)
        queue.write_buffer(target, False, 0, last)
        assert running.command_execution_status > 0  # None of them blocked.
    queue.read_buffer(target, True, 0, 3996, found := np.zeros(999, "i4"))
    assert found.tolist() == list(range(999))


@pytest.mark.anyio
async def test_everything_can_be_awaited(ctx, queue, add):
    memory, gate = ctx.svm(4, "i4"), ctx.user_event()
    queue.fill_svm(memory, 1, gate)
    add(queue, 4, None, memory, 2)
    mapped = queue.map_svm(memory, False)
    assert mapped.ptr == memory.address
    with anyio.move_on_after(0.01):
        await mapped
    gate.set_status(cl.COMPLETE)
    assert (await mapped).array().tolist() == [3] * 4
    await mapped.unmap()
    await queue.migrate_svm([memory])
    await queue.copy_svm(memory, found := np.zeros(4, "i4"))
    assert found.tolist() == [3] * 4


def test_setf_and_clones(queue, add):
    memory = holding(queue, np.zeros(4, "i4"), 0)
    for _ in range(2):  # The second time, the check is remembered.
        add.setf("mi", memory[1:], 1)
    queue.nd_range_kernel(add, None, 3)
    (clone := add.clone()).set_int(1, 10)
    queue.nd_range_kernel(clone, None, 2)
    queue.nd_range_kernel(add, None, 1)
    assert contents(queue, memory).tolist() == [0, 12, 11, 1]


def test_memory_is_freed_with_its_last_holder(ctx, queue):
    address = (memory := ctx.svm(8, "i4")).address
    part, mapped = memory[2:], queue.map_svm(memory[:2])
    memory.release()
    assert survives(address)
    del part
    view = mapped.array()
    del mapped
    assert survives(address)
    del view
    eventually(lambda: is_freed(address))


def test_a_view_of_fine_memory_keeps_it(ctx, device):
    need(device, "fine_grained_svm")
    view = np.asarray(ctx.svm(1 << 20, "i4", FINE))[:4]
    address = view.ctypes.data
    assert survives(address)
    del view
    eventually(lambda: is_freed(address))


@pytest.mark.parametrize("command", ["launch", "fill", "copy", "upload", "held", "dropped queue"])
def test_a_command_keeps_dropped_memory(ctx, device, add, command):
    if command == "dropped queue" and ctx._state.quirks.release_blocks:
        pytest.skip("the driver would wait for the kernel to release it")
    queue, gate = ctx.queue(device), ctx.user_event()
    address = (memory := ctx.svm(1 << 20, "i4")).address
    with lasting_kernel(queue) as launch:
        launch()
        if command == "fill":
            queue.fill_svm(memory, 1, event=False)
        elif command in ("copy", "upload"):
            queue.copy_svm(memory[:9] if command == "copy" else bytes(36), memory[9:18], event=False)
        else:
            add(queue, 1 << 20, None, memory, 1, wait=[gate] * (command == "held"), event=False)
        del memory, launch
        if command == "dropped queue":
            del queue
        assert survives(address)
        gate.set_status(cl.COMPLETE)
        assert survives(address)
    eventually(lambda: is_freed(address))


def test_many_dropped_nodes_share_a_marker(ctx, device):
    queue, nodes = ctx.queue(device), [ctx.svm(4, "i4") for _ in range(300)]
    addresses = [node.address for node in nodes]
    with lasting_kernel(queue) as launch:
        launch()
        while nodes:
            nodes.pop()
            cl._schedule.scheduler.call(cl._schedule.notices.read)
        assert all(map(survives, (addresses[0], addresses[-1])))
        assert len(cl._schedule.keepalive.snapshot(queue._state)) <= 3
    eventually(lambda: all(map(is_freed, addresses)))


def test_reclaiming_frees_what_awaits_the_next_round(ctx, queue):
    addresses = []
    with lasting_kernel(queue) as launch:
        launch()
        for _ in range(3):
            addresses.append(ctx.svm(4, "i4").address)
            assert survives(addresses[-1])
    outliving.reclaim()
    assert all(map(is_freed, addresses))


def test_a_lazy_driver_gets_its_memory_back_before_it_runs_out(device, monkeypatch):
    state = (ctx := cl.context(None, [device]))._state
    state.quirks = state.quirks._replace(allocates_lazily=True)
    kept, reclaims = [ctx.svm(1 << 10, "u1")], []
    monkeypatch.setattr(outliving, "reclaim", lambda: reclaims.append(len(kept)))
    state.memory_size = 2 * sum(size for _, size in svm._unfreed.copy().values())
    while not reclaims and len(kept) < 100:
        kept.append(ctx.svm(state.memory_size // 100, "u1"))
    assert reclaims


def test_the_reaper_waits_for_a_kernel_ahead_of_a_held_command(ctx, device):
    """On NVIDIA such a release would stall every call until the kernel ends."""
    queue, gate, released = ctx.queue(device), ctx.user_event(), threading.Event()
    own = cl._schedule.reaper.patient_owner(lambda handle: released.set())
    with lasting_kernel(queue) as launch:
        launch()
        queue.marker(gate)
        own(1)
        assert not released.wait(0.2)
    assert released.wait(20)  # It does not wait for the held command.
    gate.set_status(cl.COMPLETE)


def test_a_held_launch_keeps_the_pointers_that_it_had(ctx, queue, build):
    last = holding(queue, np.array([(0, 2)], NODE), 0)
    first, total = holding(queue, np.array([(address := last.address, 1)], NODE), 0), ctx.svm(1, "i8")
    (walk := build(WALK).kernel("walk")).set_svm_pointers([last])
    del last
    walk.clone()(queue, 1, None, first, total, wait=(gate := ctx.user_event()))
    walk.set_svm_pointers([])
    assert survives(address)
    gate.set_status(cl.COMPLETE)
    assert contents(queue, total).tolist() == [12]
    eventually(lambda: is_freed(address))


def test_a_finaliser_in_a_cycle_may_still_use_it(ctx, device):
    found = []

    class Owner:
        def __del__(self):
            found.extend(contents(self.queue, self.memory))

    owner = Owner()
    owner.queue, owner.itself = ctx.queue(device), owner
    owner.memory = holding(owner.queue, np.full(1 << 22, 7, "i4"), 0)[-1:]
    address = owner.memory._state.root
    del owner
    gc.collect()
    assert found == [7]
    eventually(lambda: is_freed(address))


@pytest.mark.parametrize("shared", [False, True])
def test_out_of_order_and_shared_queues(ctx, device, add, shared):
    queue, gate = (
        ctx.queue(device, device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
        ctx.user_event(),
    )
    assert not shared or queue.id
    address, found = (memory := ctx.svm(1 << 22, "i4")).address, np.zeros(2, "i4")
    added = add(queue, 1 << 22, None, memory, 2, wait=queue.fill_svm(memory, 1, gate))
    copied = queue.copy_svm(memory[-2:], found, added)
    mapped = queue.map_svm(memory[:2], False, cl.MAP_READ, added)
    del memory
    gate.set_status(cl.COMPLETE)
    copied.wait()
    assert found.tolist() == mapped.array().tolist() == [3, 3]
    del mapped
    eventually(lambda: is_freed(address))


def test_an_interrupt_at_any_line_leaves_the_memory_usable(queue, add):
    def scenario():
        memory = holding(queue, np.zeros(4, "i4"), 0)
        mappings = []

        def call():
            queue.fill_svm(queue.context.svm(3, "i4"), 1)
            queue.copy_svm(np.ones(2, "i4"), memory[2:])
            mappings.append(queue.map_svm(memory))
            mappings[0].unmap()

        def check():
            queue.finish(20)
            if mappings and mappings[0].mapped:
                mappings[0].unmap()
            queue.fill_svm(memory, 5)
            add(queue, 4, None, memory, 1)
            assert contents(queue, memory).tolist() == [6] * 4

        return call, check

    assert {"svm.py", "svm_commands.py", "mapping.py"} <= interrupt_everywhere(scenario)


def test_tuning_puts_it_back(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    memory = holding(queue, np.zeros(8, "i4"), 0)
    tuned = cl.tune(queue, [cl.Pattern("plain", ADD, "add", sizes=lambda: (8, None))], (memory, 1))
    tuned(queue, memory, 1)
    assert contents(queue, memory).tolist() == [1] * 8


def test_threads_allocate_launch_and_drop(ctx, device, add):
    def work(seed):
        queue = ctx.queue(device)
        for amount in range(seed, seed + 30):
            queue.fill_svm(memory := ctx.svm(1 << 16, "i4"), 1)
            add(queue, 1 << 16, None, memory, amount)
            if amount % 3 == 0:
                assert contents(queue, memory[-1:]).tolist() == [amount + 1]

    outliving.reclaim()
    before = set(svm._unfreed)
    with frequent_switches(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    eventually(lambda: set(svm._unfreed) <= before)


def test_allocations_and_frees_take_turns_where_they_would_collide(device, monkeypatch):
    outliving.reclaim()
    state = (ctx := cl.context(None, [device]))._state
    state.quirks, inside, crowds = state.quirks._replace(svm_calls_collide=True), [], []

    def watched(function):
        def call(*arguments):
            inside.append(call)
            time.sleep(0.001)
            crowds.append(len(inside))
            inside.pop()
            return function(*arguments)

        return call

    monkeypatch.setattr(svm, "lib", SimpleNamespace(clSVMAlloc=watched(svm.lib.clSVMAlloc)))
    monkeypatch.setattr(svm, "_free", watched(svm._free))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: ctx.svm(1, "i4").address, range(40)))
    eventually(lambda: len(crowds) >= 80)
    assert set(crowds) == {1}


def test_the_exit_spares_memory_that_is_in_use(device, child):
    need(device, "fine_grained_svm")
    result = child(f"""
        class Reader:
            def __del__(self):
                print(self.view[-1])
        reader = Reader()
        reader.view = ctx.svm(1 << 22, "i4", {FINE}).array
        reader.view[:] = 7
        ctx.build_program({ADD!r}).kernel("add")(queue, 1 << 22, None, ctx.svm(1 << 22, "i4"), 1)
        mapped = queue.map_svm(ctx.svm(4, "i4"), False)
    """)
    assert (result.stdout, result.stderr) == ("7\n", "")
