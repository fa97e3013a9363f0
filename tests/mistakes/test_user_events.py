"""User events that fail or stay unset, and bad wait lists."""

import numpy as np
from mistakes.rig import FAILED, each, refused
from support import eventually

import clbind as cl

COMMANDS = {
    "launch": lambda rig, *wait, **how: rig.add(rig.queue, 16, None, rig.data, 1, wait=wait, **how),
    "write": lambda rig, *wait, **how: rig.queue.write_buffer(rig.data, False, 0, bytes(64), *wait, **how),
    "read": lambda rig, *wait, **how: rig.queue.read_buffer(
        rig.data, False, 0, 64, bytearray(), *wait, **how
    ),
    "fill": lambda rig, *wait, **how: rig.queue.fill_buffer(rig.data, b"x", 0, 64, *wait, **how),
    "copy": lambda rig, *wait, **how: rig.queue.copy_buffer(rig.data, rig.data, 0, 32, 32, *wait, **how),
    "image": lambda rig, *wait, **how: rig.queue.copy_image_to_buffer(
        rig.image(), rig.data, 0, 0, 0, 4, 4, 1, 0, *wait, **how
    ),
    "marker": lambda rig, *wait, **how: rig.queue.marker(*wait, **how),
    "barrier": lambda rig, *wait, **how: rig.queue.barrier(*wait, **how),
    "wait_for_events": lambda rig, *wait, **how: rig.queue.wait_for_events(*wait, **how),
}


def check_failed(*events):
    for event in events:
        with refused(FAILED, "status -77"):
            event.wait()
        assert event.command_execution_status == -77


@each("command", COMMANDS)
def test_dependents_fail_without_running(rig, command):
    gate, heard = rig.ctx.user_event(), []
    events = COMMANDS[command](rig, gate), COMMANDS["launch"](rig), COMMANDS[command](rig)
    for event in events:
        event.cb(lambda event, status: heard.append(status))
    gate.set_status(-77)
    check_failed(gate, *events)
    eventually(lambda: len(heard) == 3)
    assert heard == [-77] * 3
    assert rig.untouched()


@each("command", COMMANDS)
def test_dependents_without_events(rig, command):
    gate = rig.ctx.user_event()
    COMMANDS[command](rig, gate, event=False)
    COMMANDS["launch"](rig, event=False)
    gate.set_status(-77)
    rig.queue.finish()
    assert rig.untouched()


@each("command", COMMANDS)
def test_command_after_the_failure(rig, command):
    gate = rig.ctx.user_event()
    dependent = rig.queue.marker(gate)
    gate.set_status(-77)
    for failed in gate, dependent:
        with refused(FAILED, "status -77"):
            COMMANDS[command](rig, failed)
    rig.queue.finish()
    assert rig.untouched()


@each("command", COMMANDS)
def test_flush_and_wait_behind_an_unset_event(rig, command):
    gate = rig.ctx.user_event()
    event = COMMANDS[command](rig, gate)
    rig.queue.flush()
    for wait in gate.wait, event.wait, rig.queue.finish:
        with refused(TimeoutError, "in time"):
            wait(0.001)
    gate.set_status(cl.COMPLETE)
    event.wait()
    assert event.command_execution_status == cl.COMPLETE


@each("command", COMMANDS)
def test_bad_wait_list(rig, command):
    released = rig.queue.marker()
    released.release()
    with refused("INVALID_EVENT|INVALID_EVENT_WAIT_LIST", "was released"):
        COMMANDS[command](rig, released)
    with refused("INVALID_CONTEXT", "another context"):
        COMMANDS[command](rig, rig.other.user_event())
    with refused(TypeError, "Event", "Buffer"):
        COMMANDS[command](rig, rig.data)
    assert rig.untouched()


def test_commands_ahead_of_the_failure_run(rig):
    first, second = rig.ctx.user_event(), rig.ctx.user_event()
    ahead, behind = COMMANDS["launch"](rig, first), COMMANDS["fill"](rig, second)
    second.set_status(-77)
    check_failed(behind)
    first.set_status(cl.COMPLETE)
    ahead.wait()
    assert rig.ints() == list(range(1, 17))


@each("statuses", [(-77, 0), (0, -77), (-77, -77)])
def test_one_of_two_gates_fails(rig, statuses):
    gates = rig.ctx.user_event(), rig.ctx.user_event()
    event = COMMANDS["launch"](rig, *gates, gates[0])
    for gate, status in zip(gates, statuses, strict=True):
        gate.set_status(status)
    check_failed(event)
    assert rig.untouched()


def test_failure_crosses_queues_along_a_long_chain(rig):
    queues, gate = (rig.queue, rig.ctx.queue(rig.device)), rig.ctx.user_event()
    event = gate
    for step in range(1200):  # more than Python's recursion limit
        event = queues[step % 2].fill_buffer(rig.data, b"x", 0, 64, event)
    gate.set_status(-77)
    check_failed(event)
    queues[1].finish()
    assert rig.untouched()


@each("second", [0, -5])
@each("first", [0, -77])
def test_status_is_set_once_through_any_wrapper(rig, first, second):
    gate = rig.ctx.user_event()
    twin = cl.Event.from_id(gate.id)
    gate.set_status(first)
    for wrapper in gate, twin:
        with refused("INVALID_OPERATION", f"already been set, to {first}"):
            wrapper.set_status(second)
        assert wrapper.command_execution_status == first


def test_failure_on_an_out_of_order_queue(rig):
    queue, gate = rig.out_of_order_queue(), rig.ctx.user_event()
    first = queue.fill_buffer(rig.data, b"x", 0, 64, gate)
    events = first, queue.barrier(), queue.fill_buffer(rig.data, b"y", 0, 64)
    gate.set_status(-77)
    check_failed(*events)
    queue.marker().wait()
    assert rig.untouched()


@each("gate_comes", ["first", "last"])
def test_a_barrier_orders_free_and_gated_commands(rig, gate_comes):
    queue, gate = rig.out_of_order_queue(), rig.ctx.user_event()
    if gate_comes == "first":
        queue.marker(gate)
    queue.fill_buffer(rig.data, np.int32(1), 0, 64)
    queue.barrier()
    last = rig.add(queue, 16, None, rig.data, 2, wait=gate)
    gate.set_status(cl.COMPLETE)
    last.wait()
    assert rig.ints() == [3] * 16


@each("ending", ["", "gate.set_status(-77)"])
def test_exit_with_a_gate_on_an_out_of_order_queue(child, ending):
    code = f"""
        queue = ctx.queue(device, device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        gate, buffer = ctx.user_event(), ctx.buffer(0, 64)
        queue.fill_buffer(buffer, b"x", 0, 64, gate)
        queue.barrier()
        {ending}
        print("done")
    """
    assert child(code, timeout=15).stdout == "done\n"


def test_failed_read_leaves_its_destination(rig):
    gate, data = rig.ctx.user_event(), np.full(16, -1, "i4")
    event = rig.queue.read_buffer(rig.data, False, 0, 64, data, gate)
    gate.set_status(-77)
    check_failed(event)
    rig.queue.finish()
    assert (data == -1).all()


def test_failed_map(rig):
    gate = rig.ctx.user_event()
    with rig.queue.map_buffer(rig.data, False, cl.MAP_WRITE, 0, 64, gate) as mapped:
        gate.set_status(-77)
        with refused(FAILED, "status -77"):
            mapped[0]
    assert rig.untouched()


def test_failed_unmap(rig):
    gate, mapped = rig.ctx.user_event(), rig.queue.map_buffer(rig.ctx.buffer(0, 64))
    event = mapped.unmap(gate)
    gate.set_status(-77)
    check_failed(event)


@each("status", [cl.COMPLETE, -77])
def test_status_set_twice_or_to_nonsense(rig, status):
    gate = rig.ctx.user_event()
    with refused("INVALID_VALUE", "not 1"):
        gate.set_status(cl.RUNNING)
    with refused(OverflowError, -(2**32)):
        gate.set_status(-(2**32))
    gate.set_status(status)
    with refused("INVALID_OPERATION", f"set, to {status}"):
        gate.set_status(cl.COMPLETE)


def test_times_that_do_not_exist(rig):
    event = rig.queue.fill_buffer(rig.data, b"x", 0, 64)
    event.wait()
    for timeless in event, rig.ctx.user_event():
        with refused("PROFILING_INFO_NOT_AVAILABLE", "QUEUE_PROFILING_ENABLE"):
            _ = timeless.duration
