"""Short programs that together reach every entry point, and the loop that fails each of their calls in turn.

As a script: `scenarios.py LIBRARY SCENARIO` prints what became of each fault, as JSON.
"""

import asyncio
import copy
import gc
import json
import sys
import time
from contextlib import contextmanager

import driver

import clbind as cl
from clbind.conformance.cases.newer import adding_module

SOURCE = "kernel void k(global int *a, image2d_t b, sampler_t c, local int *d, float e) {}"
RGBA8 = cl.RGBA, cl.UNORM_INT8
CODE = cl.OUT_OF_RESOURCES
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def new_context(properties=None):
    return cl.context(properties, cl.platforms()[0].devices())


@contextmanager
def open_queue(ctx, properties=0):
    """A queue that ends idle, which leaves its finaliser nothing to do."""
    queue = ctx.queue(ctx.devices[0], properties)
    yield queue
    queue.finish()


@scenario
def devices():
    [platform] = cl.platforms()
    platform.unload_compiler()
    parts = platform.devices()[0].sub_devices([cl.DEVICE_PARTITION_BY_COUNTS, 1, 1])
    assert platform.context(None, parts).devices == parts
    assert cl.Device.from_id(parts[0].id) == parts[0]
    assert cl.context_from_type().num_devices == 1


@scenario
def foreign_handles():
    ctx = new_context()
    buffer, program = ctx.buffer(0, 256), ctx.build_program(SOURCE)
    with open_queue(ctx) as queue:
        for each in (
            ctx, queue, buffer, buffer.sub_buffer_region(0, 128, 4), program, program.kernel("k"),
            ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D_BUFFER, 4, 0, data=buffer), ctx.user_event(),
            ctx.sampler(False, cl.ADDRESS_NONE, cl.FILTER_NEAREST), queue.marker(),
        ):  # fmt: skip
            assert type(each).from_id(each.id).reference_count


@scenario
def buffers():
    ctx, data, rectangle = new_context(), bytearray(64), (0, 0, 0, 0, 0, 0, 4, 2, 1, 0, 0, 0, 0)
    one, two = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, bytearray(64)), ctx.buffer(0, 64)
    two.destructor_callback(lambda: None)
    with open_queue(ctx) as queue:
        queue.finish()
        queue.write_buffer(one, True, 0, data)
        queue.fill_buffer(one, b"x", 0, 64)
        queue.copy_buffer(one, two, 0, 0, 64)
        queue.finish()  # The scenario "staging" has the read that follows other commands.
        queue.read_buffer(two, True, 0, 64, data)
        queue.write_buffer_rect(one, True, *rectangle, data)
        queue.copy_buffer_rect(one, two, *rectangle)
        queue.read_buffer_rect(two, True, *rectangle, data)
        queue.migrate_mem_objects([one, two], 0)
        with queue.map_buffer(two) as mapped:
            assert mapped[:] == data == b"x" * 64


@scenario
def images():
    ctx, data, whole = new_context(), bytearray(16), (0, 0, 0, 2, 2, 1)
    assert RGBA8 in ctx.supported_image_formats(0, cl.MEM_OBJECT_IMAGE2D)
    one, two = ctx.image2d(cl.MEM_USE_HOST_PTR, *RGBA8, 2, 2, 0, bytearray(16)), ctx.image2d(0, *RGBA8, 2, 2)
    buffer = ctx.buffer(0, 16)
    with open_queue(ctx) as queue:
        queue.write_image(one, True, *whole, 0, 0, data)
        queue.fill_image(one, 0, 0, 0, 0, *whole)
        queue.copy_image(one, two, 0, 0, 0, *whole)
        queue.copy_image_to_buffer(two, buffer, *whole, 0)
        queue.copy_buffer_to_image(buffer, one, 0, *whole)
        queue.read_image(one, True, *whole, 0, 0, data)
        queue.map_image(two).unmap()


@scenario
def programs():
    ctx = new_context()
    part = ctx.program_with_source(SOURCE)
    part.compile(None, None, {"header.h": "#define A"})
    linked = ctx.link_program(None, None, [part])
    loaded, _ = ctx.program_with_binary(ctx.devices, linked.binaries)
    assert len(loaded.build_async().result().kernels_in_program()) == 1
    assert ctx.program_with_built_in_kernels(ctx.devices, driver.BUILT_IN_KERNEL).num_kernels == 1
    try:
        ctx.build_program("#error as planned")
    except cl.BuildError as failure:
        assert "as planned" in failure.log


@scenario
def launches():
    ctx = new_context()
    kernel, sampler = (
        ctx.build_program(SOURCE).kernel("k"),
        ctx.sampler(False, cl.ADDRESS_NONE, cl.FILTER_NEAREST),
    )
    values = ctx.buffer(0, 4), ctx.image2d(0, *RGBA8, 2, 2), sampler, 4, 1.5
    with open_queue(ctx, cl.QUEUE_PROFILING_ENABLE) as queue:
        first = kernel(queue, 4, 2, *values)
        kernel.setf("mmazf", *values)
        queue.nd_range_kernel(kernel, None, [4], None, first)
        last = queue.task(kernel)
        last.wait()
        assert last.duration > 0


async def finish_and_note(queue, failures):
    try:
        await queue.finish_async()
    except cl.OpenCLError as failure:  # asyncio would keep its traceback in a cycle.
        failures.append(copy.copy(failure))


@scenario
def waits():
    ctx = new_context()
    with open_queue(ctx) as queue:
        queue.flush()
        cl.wait_for_events(queue.barrier(), queue.marker())
        asyncio.run(finish_and_note(queue, failures := []))
        if failures:
            raise failures.pop()
        ctx.user_event().set_status(cl.COMPLETE)


@scenario
def opengl():
    ctx = new_context({cl.GL_CONTEXT_KHR: driver.GLX_CONTEXT})
    shared = ctx.gl_buffer(0, 1), ctx.gl_renderbuffer(0, 2), ctx.gl_texture(0, 0x0DE1, 0, 3)
    assert (shared[0].gl_object_info[1], shared[2].target) == (1, 0x0DE1)
    with open_queue(ctx) as queue:
        queue.acquire_gl_objects(shared)
        queue.release_gl_objects(shared)


@scenario
def gates():
    ctx = new_context()
    gate = ctx.user_event()
    with open_queue(ctx) as queue:
        try:
            events = queue.marker(gate), queue.barrier()
        finally:
            try:
                gate.set_status(cl.COMPLETE)
            except cl.OpenCLError:
                gate.set_status(cl.COMPLETE)  # An open gate would rightly keep its commands alive.
                raise
        cl.wait_for_events(*events)


@scenario
def background():
    ctx = new_context()
    queue, buffer = ctx.queue(ctx.devices[0]), ctx.buffer(0, 4)
    queue.read_buffer(buffer, False, 0, 4, bytearray(), event=False)
    queue.map_buffer(buffer, False)


@scenario
def staging():
    ctx, data = new_context(), bytearray(b"x") * (8 << 20)
    buffer = ctx.buffer(0, len(data))
    with open_queue(ctx) as queue:
        queue.write_buffer(buffer, True, 0, data)
        queue.marker()
        queue.read_buffer(buffer, True, len(data) - 128, 128, data)
        assert data == b"x" * 128


@scenario
def shared_memory():
    ctx, data = new_context(), bytearray(64)
    kernel = ctx.build_program("kernel void k(global char *a) {}").kernel("k")
    one, two = ctx.svm(64, "u1"), ctx.svm(64, "u1", cl.MEM_SVM_FINE_GRAIN_BUFFER | cl.MEM_SVM_ATOMICS)
    kernel.set_svm_pointers([two])
    with open_queue(ctx) as queue:
        queue.fill_svm(one[:48], b"xxx!!!").wait()
        queue.fill_svm(one, b"x")
        queue.copy_svm(one, two)
        queue.migrate_svm([one, two])
        kernel(queue, 1, None, one[1:])
        queue.copy_svm(two, data).wait()
        with queue.map_svm(one) as mapped:
            assert mapped[:] == data == b"x" * 64


@scenario
def dropped_shared_memory():
    ctx = new_context()
    queue = ctx.queue(ctx.devices[0])
    queue.fill_svm(ctx.svm(4, "u1"), 0, event=False)


@scenario
def newer_objects():
    ctx = new_context()
    [device], on_device = ctx.devices, cl.QUEUE_ON_DEVICE | cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    ctx.destructor_callback(lambda: None)
    ctx.set_default_device_queue(inner := ctx.queue(device, on_device, 512))
    assert cl.Queue.from_id(inner.id) == inner
    hinted = ctx.queue(device, priority=cl.QUEUE_PRIORITY_LOW_KHR)
    assert hinted.properties_array[2:4] == [cl.QUEUE_PRIORITY_KHR, cl.QUEUE_PRIORITY_LOW_KHR]
    assert cl.Pipe.from_id((pipe := ctx.pipe(0, 4, 8)).id).max_packets == pipe.max_packets == 8
    ctx.buffer(0, 4, properties={})
    ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D, 4, 0, properties={})
    ctx.sampler(False, cl.ADDRESS_NONE, cl.FILTER_NEAREST, properties={})
    assert (device.device_and_host_timer(), device.host_timer()) == ((1, 2), 2)


@scenario
def modules():
    ctx = new_context()
    program, [device] = ctx.program_with_il(adding_module()), ctx.devices
    program.set_specialization_constant(3, 7)
    kernel = ctx.build_program(program).kernel("add").clone()
    assert kernel.max_sub_group_size(device, 64) == 32
    assert kernel.suggested_local_size(ctx.queue(device), (8, 8)) == [1, 1]


@scenario
def program_destructors():
    new_context().program_with_source(SOURCE).release_callback(lambda: None)


NEWER = "shared_memory", "dropped_shared_memory", "newer_objects", "modules", "program_destructors"


def attempt(run):
    """How a scenario ended: "surfaced" with the injected code, "absorbed", or else the wrong exception."""
    try:
        run()
    except cl.OpenCLError as failure:
        return "surfaced" if failure.code == CODE or f"status {CODE} " in str(failure) else repr(failure)
    except Exception as failure:
        return repr(failure)
    return "absorbed"


def leaked(control, before, patience):
    """The objects that are still alive once the background threads have had time to let go."""
    deadline = time.monotonic() + patience
    while (now := control.live()) != before and time.monotonic() < deadline:
        cl.poll()
        time.sleep(0.001)
    return {kind: now[kind] - before[kind] for kind in now if now[kind] != before[kind]}


def inject(control, run):
    """A record for the clean run, then one for each call that was made to fail."""
    records = []

    def trial(entry_point, nth):
        before = control.live()
        control.reset()
        if entry_point:
            control.fail(entry_point, nth, CODE)
        outcome = attempt(run)
        left = leaked(control, before, 0 if entry_point.startswith("clRelease") else 1)
        if not entry_point or control.calls(entry_point) >= nth:  # Polling varies the counts.
            records.append([entry_point, nth, outcome, left, control.misuses()])
        calls = control.all_calls()
        control.reset()
        if left:
            gc.collect()
        return calls

    # A release that fails leaks by definition, so those come last.
    for entry_point, count in sorted(trial("", 0).items(), key=lambda call: "Release" in call[0]):
        for nth in range(1, count + 1):
            trial(entry_point, nth)
    return records


if __name__ == "__main__":
    if sys.argv[2] != "staging":  # Slots grow in the background, where any call may fail unseen.
        cl._core.pinned.MOST_SLABS = 0
    gc.disable()  # A reference cycle that delays a release counts as a leak.
    control = driver.Control(sys.argv[1])
    if sys.argv[2] in NEWER:
        control.grow_new(only_2_2=sys.argv[2] == "program_destructors")
    print(json.dumps(inject(control, SCENARIOS[sys.argv[2]])))
