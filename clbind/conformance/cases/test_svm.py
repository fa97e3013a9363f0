"""Shared virtual memory."""

import numpy as np
import pytest

import clbind as cl

from .common import ADD, download, eventually, noise, same, upload
from .newer import need, need_version, newest_c

pytestmark = pytest.mark.spec("Shared Virtual Memory")

FINE = cl.MEM_SVM_FINE_GRAIN_BUFFER
WALK = """
typedef struct node { global struct node *next; long value; } node;
kernel void walk(global const node *at, global long *total) {
    for (*total = 0; at; at = at->next) *total = *total * 10 + at->value;
}"""
NODE = np.dtype([("next", "u8"), ("value", "i8")])
HANDSHAKE = """
#define ORDER memory_order_seq_cst, memory_scope_all_svm_devices
kernel void answer(global atomic_int *cells) {
    atomic_store_explicit(cells, 1, ORDER);
    int given;
    while (!(given = atomic_load_explicit(cells + 1, ORDER))) {}
    atomic_store_explicit(cells + 2, given + 1, ORDER);
}"""


@pytest.fixture(params=["coarse", "fine"])
def grain(request, device):
    need(device, "svm", *["fine_grained_svm"] * (request.param == "fine"))
    return FINE if request.param == "fine" else 0


def holding(queue, values, flags):
    memory = queue.context.svm(values.shape, values.dtype, flags)
    queue.copy_svm(values, memory).wait()
    return memory


def contents(queue, memory):
    queue.copy_svm(memory, values := np.empty(memory.shape, memory.dtype)).wait()
    return values


@pytest.mark.parametrize("alignment", [0, 1, 16, 128])
def test_allocation_is_aligned(ctx, grain, alignment):
    assert [ctx.svm(3, "u1", grain, alignment).address % (alignment or 128) for _ in range(8)] == [0] * 8


@pytest.mark.parametrize("size", [1, 4099, 1 << 20])
def test_copy_from_the_host_across_and_back(ctx, queue, grain, size):
    source, target = holding(queue, data := noise(size), grain), ctx.svm(size, "u1", grain)
    copied = queue.copy_svm(source, target)
    same(contents(queue, target), data)
    assert copied.command_type == cl.COMMAND_SVM_MEMCPY


def test_copy_between_parts_of_one_allocation(queue, grain):
    memory = holding(queue, data := noise(100), grain)
    queue.copy_svm(memory[3:40], memory[51:88])
    data[51:88] = data[3:40]
    same(contents(queue, memory), data)


@pytest.mark.parametrize("length", [1, 2, 4, 8, 16, 32, 64, 128])
def test_fill_leaves_its_neighbours(queue, grain, length):
    memory, pattern = holding(queue, data := noise(1024), grain), noise(length, seed=1)
    filled = queue.fill_svm(memory[128:640], pattern.tobytes())
    data[128:640] = np.tile(pattern, 512 // length)
    same(contents(queue, memory), data)
    assert filled.command_type == cl.COMMAND_SVM_MEMFILL


@pytest.mark.parametrize("blocking", [True, False])
def test_mappings_and_kernels_see_each_other(ctx, queue, build, grain, blocking):
    memory = ctx.svm(64, "i4", grain)
    with queue.map_svm(memory, blocking, cl.MAP_WRITE_INVALIDATE_REGION) as mapped:
        mapped.array()[:] = range(64)
        assert (mapped.ptr, mapped.event.command_type) == (memory.address, cl.COMMAND_SVM_MAP)
    assert mapped.event.command_type == cl.COMMAND_SVM_UNMAP
    build(ADD).kernel("add")(queue, 64, None, memory, 5)
    with queue.map_svm(memory[8:12], blocking, cl.MAP_READ) as mapped:
        assert mapped.array().tolist() == [13, 14, 15, 16]


def test_an_argument_may_point_into_an_allocation(queue, build, grain):
    memory = holding(queue, np.zeros(8, "i4"), grain)
    build(ADD).kernel("add")(queue, 3, None, memory[3:6], 7)
    assert contents(queue, memory).tolist() == [0, 0, 0, 7, 7, 7, 0, 0]


def test_a_parameter_takes_buffers_and_shared_memory_in_turn(ctx, queue, build, grain):
    add, zeros = build(ADD).kernel("add"), np.zeros(2, "i4")
    memory, buffer = holding(queue, zeros, grain), upload(ctx, zeros)
    for amount, target in enumerate([memory, buffer, memory, buffer], 1):
        add(queue, 2, None, target, amount)
    assert (contents(queue, memory).tolist(), download(queue, buffer, "i4").tolist()) == ([4, 4], [6, 6])


def test_a_kernel_follows_pointers_into_other_allocations(ctx, device, queue, build, grain):
    if device.address_bits != 64:
        pytest.skip("the device lacks 64-bit pointers")
    nodes, total = [], ctx.svm(1, "i8", grain)
    for value in 3, 2, 1:
        nodes.append(holding(queue, np.array([(nodes[-1].address if nodes else 0, value)], NODE), grain))
    walk = build(WALK).kernel("walk")
    walk.set_svm_pointers(nodes[:-1])
    walk(queue, 1, None, nodes[-1], total)
    assert contents(queue, total).tolist() == [123]


@pytest.mark.parametrize("flags", [0, cl.MIGRATE_MEM_OBJECT_HOST], ids=["device", "host"])
def test_migration_keeps_the_contents(device, queue, grain, flags):
    need_version(device, 2, 1)
    memory = holding(queue, data := noise(4096), grain)
    queue.migrate_svm([memory[:100], memory[2048:]], flags).wait()
    same(contents(queue, memory), data)


def test_fine_memory_needs_no_mapping(ctx, device, queue, build):
    need(device, "fine_grained_svm")
    memory = ctx.svm(4, "i4", FINE)
    memory.array[:] = 1, 2, 3, 4
    build(ADD).kernel("add")(queue, 4, None, memory, 10).wait()
    assert memory.array.tolist() == [11, 12, 13, 14]


def test_a_buffer_can_lie_in_shared_memory(ctx, device, queue, build):
    need(device, "fine_grained_svm")
    memory = holding(queue, np.arange(4, dtype="i4"), FINE)
    buffer = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, memory.array)
    build(ADD).kernel("add")(queue, 4, None, buffer, 10).wait()
    assert memory.array.tolist() == [10, 11, 12, 13]
    assert (buffer.uses_svm_pointer, ctx.buffer(0, 4).uses_svm_pointer) == (True, False)


def test_the_host_and_a_running_kernel_talk_through_atomics(ctx, device, queue, build):
    need(device, "svm_atomics")
    options, wanted = (
        newest_c(device),
        {"__opencl_c_atomic_scope_all_devices", "__opencl_c_atomic_order_seq_cst"},
    )
    if "3.0" in options and not wanted <= dict(device.opencl_c_features).keys():
        pytest.skip("the device lacks atomics with the scope of all devices")
    memory = holding(queue, np.zeros(3, "i4"), FINE | cl.MEM_SVM_ATOMICS)
    running = build(HANDSHAKE, options).kernel("answer")(queue, 1, None, memory)
    queue.flush()
    try:
        eventually(lambda: memory.array[0] == 1)
    finally:
        memory.array[1] = 41
    running.wait()
    assert memory.array.tolist() == [1, 41, 42]
