import numpy as np
import pytest
from support import download, upload

import clbind as cl
from clbind.conformance.cases.common import ADD

# Each work item notes the dimensions, then its global id and its group's size along each axis.
WHERE = """
kernel void where(global uint *out) {
    size_t index = 0;
    for (int axis = 2; axis >= 0; axis--)
        index = index * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    out += 7 * index;
    out[0] = get_work_dim();
    for (int axis = 0; axis < 3; axis++)
        out[1 + axis] = get_global_id(axis), out[4 + axis] = get_local_size(axis);
}
kernel void idle(void) {}
"""


def three(sizes, filler):
    given = [] if sizes is None else np.atleast_1d(sizes).tolist()
    return [int(each) for each in given] + [filler] * (3 - len(given))


@pytest.fixture
def add(build):
    return build(ADD).kernel("add")


@pytest.fixture
def data(ctx):
    return upload(ctx, np.zeros(8, "i4"))


@pytest.mark.parametrize("way", ["call", "nd_range_kernel"])
@pytest.mark.parametrize(
    ("offset", "size", "group"),
    [
        pytest.param(None, 6, 2, id="bare numbers"),
        pytest.param(None, [12 / 2], [2.0], id="whole floats"),
        pytest.param(None, np.array([6]), (np.int32(2),), id="NumPy"),
        pytest.param(None, (2,), None, id="driver's groups"),
        pytest.param([5], [6], [2], id="1D offset"),
        pytest.param((5, 7), (4, 3), (2, 1), id="2D offset"),
        pytest.param([1, 2, 3], [4, 6, 2], [2, 3, 2], id="3D offset"),
    ],
)
def test_work_items_see_the_range(ctx, queue, build, way, offset, size, group):
    kernel, lengths = build(WHERE).kernel("where"), three(size, 1)
    out = ctx.buffer(cl.MEM_WRITE_ONLY, 28 * np.prod(lengths))
    if way == "call":
        kernel(queue, size, group, out, offset=offset)
    else:
        kernel.set_buffer(0, out)
        queue.nd_range_kernel(kernel, offset, size, group)
    found = download(queue, out, "u4").reshape(-1, 7)
    assert (found[:, 0] == np.size(size)).all()
    assert np.array_equal(
        found[:, 1:4], np.array(list(np.ndindex(*lengths[::-1])))[:, ::-1] + three(offset, 0)
    )
    assert (found[:, 4:] == (found[0, 4:] if group is None else three(group, 1))).all()


def test_sizes_may_change_with_every_launch(ctx, queue, add):
    data, size, group = upload(ctx, np.zeros(600, "i4")), [0], [0]
    for size[0] in [*range(2, 602, 2)] * 2:
        group[0] = 1 + size[0] % 4 // 2
        add(queue, size, group, data, 1, event=False)
    assert download(queue, data, "i4").tolist() == [600 - index // 2 * 2 for index in range(600)]


def test_task_runs_one_work_item(queue, add, data):
    add.setf("mi", data, 5)
    queue.task(add)
    assert download(queue, data, "i4").tolist() == [5] + [0] * 7


def test_kernel_without_arguments(queue, build):
    idle = build(WHERE).kernel("idle")
    events = idle(queue, 1, 1), queue.task(idle)
    queue.finish()
    assert [each.command_execution_status for each in events] == [cl.COMPLETE] * 2


def test_each_launch_keeps_the_values_that_it_was_given(queue, add, data):
    for amount in range(100):
        assert add(queue, 8, None, data, amount, event=False) is None
        add.setf("mi", data, 1000 * amount)
        queue.nd_range_kernel(add, None, [8], event=False)
    assert download(queue, data, "i4").tolist() == [1001 * sum(range(100))] * 8


def test_call_leaves_the_set_arguments(ctx, queue, add, data):
    other = upload(ctx, np.zeros(8, "i4"))
    add.setf("mi", data, 1)
    add(queue, 8, None, other, 50)
    queue.nd_range_kernel(add, None, [8])
    assert [download(queue, each, "i4")[0] for each in (data, other)] == [1, 50]


def test_wrappers_share_arguments_and_separate_kernels_do_not(queue, add, data):
    twin, separate = cl.Kernel.from_id(add.id), add.program.kernel("add")
    add.setf("mi", data, 1)
    separate.setf("mi", data, 10)
    twin.set_int(1, 100)
    for kernel in add, separate:
        queue.nd_range_kernel(kernel, None, [8])
    assert download(queue, data, "i4").tolist() == [110] * 8


@pytest.mark.parametrize("form", [lambda gate: gate, lambda gate: [None, gate]], ids=["bare", "list"])
def test_call_waits_for_its_events(ctx, queue, add, data, form):
    gate = ctx.user_event()
    try:
        event = add(queue, 8, None, data, 3, wait=form(gate))
        assert event.command_execution_status > cl.COMPLETE
    finally:
        gate.set_status(cl.COMPLETE)
    assert download(queue, data, "i4").tolist() == [3] * 8
    assert event.command_type == cl.COMMAND_NDRANGE_KERNEL


def test_kernel_prints(child):
    source = 'kernel void say(int n) { printf("n is %d\\n", n); }'
    assert (
        child(f"ctx.build_program({source!r}).kernel('say')(queue, 1, 1, 7); queue.finish()").stdout
        == "n is 7\n"
    )
