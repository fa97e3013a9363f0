"""Dropping and releasing in any order, from any thread, and across a fork."""

import copy
import functools
import gc
import itertools
import os
import pickle
import signal
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mistakes.rig import each, refused
from support import eventually, frequent_switches, upload

import clbind as cl

# What makes each, a use of it, and the code of using it too late.
KINDS = {
    "context": (
        lambda rig: cl.context(None, [rig.device]),
        lambda rig, it: it.buffer(0, 4),
        "INVALID_CONTEXT",
    ),
    "queue": (
        lambda rig: rig.ctx.queue(rig.device),
        lambda rig, it: rig.add(it, 16, None, rig.data, 0).wait(),
        "INVALID_COMMAND_QUEUE",
    ),
    "buffer": (
        lambda rig: rig.ctx.buffer(0, 64),
        lambda rig, it: rig.add(rig.queue, 16, None, it, 0),
        "INVALID_MEM_OBJECT",
    ),
    "image": (
        lambda rig: rig.image(),
        lambda rig, it: rig.queue.fill_image(it, *[0] * 7, 1, 1, 1),
        "INVALID_MEM_OBJECT",
    ),
    "sampler": (lambda rig: rig.sampler(), lambda rig, it: it.reference_count, "INVALID_SAMPLER"),
    "program": (lambda rig: rig.add.program, lambda rig, it: it.kernel("add"), "INVALID_PROGRAM"),
    "kernel": (
        lambda rig: rig.kernel("add"),
        lambda rig, it: it(rig.queue, 16, None, rig.data, 0),
        "INVALID_KERNEL",
    ),
    "event": (lambda rig: rig.queue.marker(), lambda rig, it: it.wait(), "INVALID_EVENT"),
}
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")


def together(*jobs):
    """Run each job in a thread, with frequent switches between them."""
    start = threading.Barrier(len(jobs))
    with frequent_switches(), ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (start.wait(), job())[1], jobs))


@each("kind", KINDS)
def test_use_after_release(rig, kind):
    make, use, code = KINDS[kind]
    with make(rig) as subject:
        use(rig, subject)
        handle = subject.id
    subject.release()
    for late in lambda: use(rig, subject), lambda: subject.id, lambda: subject.reference_count:
        with refused(code, hex(handle), "was released"):
            late()
    assert "released" in repr(subject)


@each("kind", KINDS)
def test_copy_or_pickle(rig, kind):
    for duplicate in copy.copy, copy.deepcopy, pickle.dumps:
        with refused(TypeError, "cannot be pickled or copied"):
            duplicate(KINDS[kind][0](rig))


@each("kind", KINDS)
def test_release_while_other_threads_use_it(rig, kind):
    make, use, code = KINDS[kind]

    def use_until_released():
        with refused(code, "was released"):
            while True:
                use(rig, subject)
                used.set()

    for _ in range(5):
        subject, used = make(rig), threading.Event()
        together(use_until_released, use_until_released, lambda: (used.wait(), subject.release()))  # noqa: B023


@each("how", ["drop", "release", "release in a thread"])
def test_every_order_while_a_command_waits(rig, how):
    for order in itertools.permutations(["queue", "kernel", "whole", "part", "event"]):
        gate, result = rig.ctx.user_event(), np.zeros(16, "i4")
        held = {
            "queue": rig.ctx.queue(rig.device),
            "kernel": rig.kernel("add"),
            "whole": upload(rig.ctx, result),
        }
        held["part"] = held["whole"].sub_buffer_region(0, 0, 64)
        held["event"] = held["kernel"](held["queue"], 16, None, held["part"], 3, wait=gate)
        done = held["queue"].read_buffer(held["part"], False, 0, 64, result)

        def let_go(order=order, held=held):
            for name in order:
                held.pop(name) if how == "drop" else held[name].release()

        together(let_go) if "thread" in how else let_go()
        gate.set_status(cl.COMPLETE)
        done.wait()
        assert (result == 3).all(), order


def test_every_order_with_the_context(rig):
    for order in itertools.permutations(range(4)):
        ctx = cl.context(None, [rig.device])
        owners = [ctx, ctx.queue(rig.device), upload(ctx, b"kept"), rig.sampler(ctx)]
        mapped = owners[1].map_buffer(owners[2], False)
        for index in order:
            owners[index].release()
        assert mapped[:] == b"kept"


def test_kernel_outlives_its_program_and_context(rig):
    with cl.context(None, [rig.device]) as ctx, ctx.build_program(rig.program.source) as program:
        kernel, queue, buffer = program.kernel("add"), ctx.queue(rig.device), upload(ctx, bytes(64))
    kernel(queue, 16, None, buffer, 1)
    assert queue.map_buffer(buffer).array("i4").tolist() == [1] * 16


def test_finalisers_in_a_cycle_do_not_wait_for_a_gate(rig):
    gate, queue, buffer, destroyed = (
        rig.ctx.user_event(),
        rig.ctx.queue(rig.device),
        rig.ctx.buffer(0, 64),
        [],
    )
    buffer.destructor_callback(lambda: destroyed.append(True))
    mapped = queue.map_buffer(buffer)
    cycle = [queue, buffer, mapped, mapped.data, queue.marker(gate)]
    cycle.append(cycle)
    del queue, buffer, mapped, cycle
    together(gc.collect)
    gate.set_status(cl.COMPLETE)
    eventually(lambda: destroyed, 5)


def test_finaliser_in_a_cycle_uses_its_objects(rig):
    seen = []

    class Owner:
        def __del__(self):
            seen.append(bytes(self.queue.map_buffer(self.buffer)[:]))

    # The collector finalises the oldest object first.
    queue, buffer, owner = rig.ctx.queue(rig.device), upload(rig.ctx, b"kept"), Owner()
    owner.queue, owner.buffer, owner.cycle = queue, buffer, owner
    del queue, buffer, owner
    gc.collect()
    assert seen == [b"kept"]


def test_one_kernel_and_queue_from_many_threads(rig):
    def count_to(amount):
        buffer = upload(rig.ctx, bytes(64))
        for _ in range(50):
            rig.add(rig.queue, 16, None, buffer, amount, event=False)
        return rig.ints(buffer)

    assert together(*(lambda n=n: count_to(n) for n in range(8))) == [[50 * n] * 16 for n in range(8)]


@each("target", ["user event", "mapping"])
def test_one_thread_wins_what_can_be_done_once(rig, target):
    def attempt(action):
        try:
            action()
        except cl.OpenCLError as failure:
            return failure.name
        return "won"

    for _ in range(10):
        if target == "mapping":
            action, lost = rig.queue.map_buffer(rig.data).unmap, "INVALID_VALUE"
        else:
            action, lost = lambda gate=rig.ctx.user_event(): gate.set_status(0), "INVALID_OPERATION"  # noqa: B008
        assert sorted(together(*[lambda action=action: attempt(action)] * 4)) == [lost] * 3 + ["won"]


def test_gates_fail_while_other_threads_enqueue(rig):
    def fail_gates():
        for _ in range(100):
            gate = rig.ctx.user_event()
            rig.queue.fill_buffer(rig.data, b"x", 0, 64, gate)
            gate.set_status(-1)

    def enqueue():
        for _ in range(100):
            rig.add(rig.queue, 16, None, rig.data, 0, event=False)
            rig.queue.finish()

    together(fail_gates, enqueue, enqueue)
    assert rig.untouched()


AFTER_FORK = {
    "platforms": lambda rig: cl.platforms(),
    "context": lambda rig: cl.context(None, [rig.device]),
    "buffer": lambda rig: rig.ctx.buffer(0, 4),
    "launch": lambda rig: rig.add(rig.queue, 16, None, rig.data, 1),
    "read": lambda rig: rig.ints(),
    "map": lambda rig: rig.queue.map_buffer(rig.data),
    "finish": lambda rig: rig.queue.finish(),
    "wait": lambda rig: rig.gate.wait(),
    "set_status": lambda rig: rig.gate.set_status(0),
    "build": lambda rig: rig.unbuilt.build(),
    "build_async": lambda rig: rig.unbuilt.build_async().result(),
}


@needs_fork
@each("call", AFTER_FORK)
def test_call_after_fork(rig, call):
    rig.gate, rig.unbuilt = rig.ctx.user_event(), rig.ctx.program_with_source("")
    rig.add(rig.queue, 16, None, rig.data, 0).wait()
    if call == "build_async":  # The thread that this starts is not inherited.
        rig.ctx.build_program_async("kernel void idle(void) {}").result()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process = os.fork()
    if not process:
        try:
            signal.alarm(5)
            with refused("INVALID_OPERATION", "forked", "spawn"):
                AFTER_FORK[call](rig)
            vars(rig).clear()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    assert status == 0, status


@needs_fork
def test_forked_child_releases_nothing(child_on_test_driver):
    result = child_on_test_driver("""
        import gc, os, sys
        buffer = ctx.buffer(0, 64)
        kernel = ctx.build_program("kernel void idle(void) {}").kernel("idle")
        held = [ctx.queue(device), queue.map_buffer(buffer), kernel(queue, 1, None), ctx.user_event()]
        if not (process := os.fork()):
            control.reset()
            buffer.release()
            del held, kernel
            gc.collect()
            sys.exit(print(control.all_calls()))
        print(os.waitpid(process, 0)[1])
    """)
    assert result.stdout.split() == ["{}", "0"]


def test_a_kernel_stays_itself_in_a_class_and_in_a_partial(rig):
    class Holder:
        add = rig.kernel("add")

    launch = functools.partial(Holder().add, rig.queue, 16, None, rig.data)
    launch(1)
    launch(2, event=False)
    assert rig.ints() == list(range(3, 19))
    Holder.add.release()
    with refused("INVALID_KERNEL", "was released"):
        launch(1)


def test_releasing_an_event_frees_it(child_on_test_driver):
    child_on_test_driver("""
        before = control.live()
        (event := queue.marker()).wait()
        assert control.live() != before
        event.release()
        assert control.live() == before
    """)
