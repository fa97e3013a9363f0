"""Work sizes, private memory, and programs that are built for some of a context's devices."""

import pytest
from support import Child, driver_of

import clbind as cl

COUNT = "kernel ATTRIBUTE void k(global int *n) { atomic_inc(n); }"
REQUIRED = "__attribute__((reqd_work_group_size(2, 2, 1)))"


def counter(ctx, attribute="", options=None):
    return ctx.build_program(COUNT.replace("ATTRIBUTE", attribute), options).kernel("k")


@pytest.mark.parametrize("items, group", [(0, None), ((3, 0), (2, 2))])
def test_no_work_items(ctx, queue, device, items, group):
    kernel, count = counter(ctx), cl.zeros(queue, 1, "i4")
    if device.version < "OpenCL 2.1":
        with pytest.raises(cl.OpenCLError, match="INVALID_GLOBAL_WORK_SIZE"):
            kernel(queue, items, group, count)
    else:
        kernel(queue, items, group, count).wait()
    assert count.get()[0] == 0


def test_no_local_memory(ctx, queue, device):
    if device.platform.version < "OpenCL 3.1":
        pytest.skip("it is legal from OpenCL 3.1 on")
    kernel = ctx.build_program("kernel void k(global int *out, local int *unused) { *out = 1; }").kernel("k")
    kernel(queue, 1, None, out := cl.zeros(queue, 1, "i4"), 0)
    assert out.get()[0] == 1


def test_non_uniform_groups(ctx, queue, device):
    if not ctx._state.devices[device.id].has_non_uniform_groups:
        pytest.skip("the device has no non-uniform groups")
    counter(ctx, options="-cl-std=CL3.0")(queue, 10, 4, count := cl.zeros(queue, 1, "i4"))
    assert count.get()[0] == 10
    with pytest.raises(cl.OpenCLError, match="must divide"):
        counter(ctx, options="-cl-std=CL3.0 -cl-uniform-work-group-size")(queue, 10, 4, count)


def test_a_required_size_needs_no_local_size(ctx, queue):
    counter(ctx, REQUIRED)(queue, (4, 2), None, count := cl.zeros(queue, 1, "i4"))
    assert count.get()[0] == 8


@pytest.mark.parametrize("attribute, items, group, cause", [
    ("", 10, 4, "must divide"),
    (REQUIRED, (4, 4), (4, 1), "reqd_work_group_size"),
    (REQUIRED, 4, 2, "reqd_work_group_size"),
    (REQUIRED, (3, 4), None, "must divide"),
    (REQUIRED, None, None, "clEnqueueTask.*reqd_work_group_size"),
])  # fmt: skip
def test_a_held_launch_is_refused_at_once(ctx, queue, attribute, items, group, cause):
    kernel, gate = counter(ctx, attribute), ctx.user_event()
    kernel.setf("m", ctx.buffer(0, 4))
    with pytest.raises(cl.OpenCLError, match=cause) as caught:
        queue.nd_range_kernel(kernel, None, items, group, gate) if items else queue.task(kernel, gate)
    gate.set_status(0)
    assert caught.value.code == cl.INVALID_WORK_GROUP_SIZE


def test_a_group_past_the_kernels_own_limit(ctx, queue, device):
    kernel = counter(ctx)
    limits = kernel._state.bind().limits  # These devices allow every kernel their largest group.
    limits[device.id] = limits[device.id]._replace(most_items=4)
    with pytest.raises(cl.OpenCLError, match=r"INVALID_WORK_GROUP_SIZE.*work_group_size of 4"):
        kernel(queue, 8, 8, ctx.buffer(0, 4))


def test_large_private_arrays(child, device):
    items = 16 if driver_of(device)[0] == "oclgrind" else 1 << 14
    child(f"""
        kernel = ctx.build_program('''kernel void k(global int *out) {{
            int room[4096], id = get_global_id(0);
            for (int i = 0; i < 4096; i++) room[i] = i + out[id];
            out[id] = room[(out[id] + 7) & 4095];
        }}''').kernel("k")
        for group in None, min(kernel.work_group_size(device), {items}):
            kernel(queue, {items}, group, out := cl.zeros(queue, {items}, "i4"))
            assert (out.get() == 7).all()
    """)


@pytest.mark.parametrize("steps", [
    "program.compile([mine], GOOD); program = ctx.link_program(None, None, [program])",
    "program.compile(None, GOOD); program = ctx.link_program([mine], None, [program])",
    "fail(other); program.build([mine], GOOD)",
    "lib.clBuildProgram(program.id, 1, [mine.id], GOOD.encode(), NULL, 0)",
])  # fmt: skip
def test_a_program_for_one_of_two_devices(child, device, steps):
    name, version = driver_of(device)
    if name not in ("pocl", "intel") or device.max_compute_units < 2:
        pytest.skip("the driver offers no second device")
    kinds = "pthread basic" if version < "4" else "cpu cpu-minimal"
    code = f"""
        import clbind as cl, pytest
        from clbind._native.extension import NULL, lib
        [platform] = [each for each in cl.platforms() if each.name == {device.platform.name!r}]
        pair, GOOD = platform.devices(), "-D BASE=int"
        if len(pair) < 2:
            pair = pair[0].sub_devices([cl.DEVICE_PARTITION_EQUALLY, 1])[:2]
        ctx = platform.context(None, pair)
        fail = lambda device: pytest.raises(cl.BuildError, program.build, [device], "-D BASE=nothing")
        for mine, other in pair, pair[::-1]:
            program = ctx.program_with_source("typedef BASE T; kernel void k(global T *p, T x) {{ *p = x; }}")
            {steps}
            queue = ctx.queue(mine)
            program.kernel("k")(queue, 1, None, out := cl.zeros(queue, 1, "i4"), 3)
            assert out.get()[0] == 3
    """
    Child(child.environment | {"POCL_DEVICES": kinds})(code, opened=False)


@pytest.mark.parametrize("pause", [0, 1])
def test_a_launch_that_lacks_a_linker_raises(child, device, tmp_path, pause):
    if driver_of(device)[0] != "pocl":
        pytest.skip("only PoCL runs the system's linker")
    child.environment |= {"PATH": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path)}
    child(f"""
        import pytest, time
        out = cl.zeros(queue, 1, "int32")
        with pytest.raises(cl.OpenCLError):
            ctx.build_program("kernel void f(global int *o) {{ *o = 1; }}").kernel("f")(queue, 1, None, out)
            time.sleep({pause})
            out.get()
    """)
