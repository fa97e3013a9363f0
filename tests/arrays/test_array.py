import operator
import weakref
from functools import partial

import anyio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import download, eventually

import clbind as cl
from clbind.arrays.pool import size_class

SOURCE = """
typedef float real;
typedef struct { char tag; float3 place; } point;
kernel void twice(global real *out, global const float *in) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
kernel void both(global float *a, global float *b) { a[get_global_id(0)] += 1; b[get_global_id(0)] += 10; }
kernel void strided(global char *base, long offset, long stride) {
    *(global float *)(base + offset + stride * (long)get_global_id(0)) = -1;
}
kernel void lift(global point *p, global float4 *q) { p->place.z += q->w; }
"""


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(SOURCE)


def counting(queue, size=8, flags=0):
    return cl.to_device(queue, np.arange(size, dtype="f4"), flags)


def test_struct_dtype_matches_the_compiler(ctx, queue):
    inner = cl.struct_dtype([("flag", "uchar"), ("pair", "short2"), ("tail", "char", 3)])
    outer = cl.struct_dtype(
        a="char", b="float3", c=inner, d=(inner, 2), e="long", f="c8", g="uchar16", h="short"
    )
    source = """
    typedef struct { uchar flag; short2 pair; char tail[3]; } inner;
    typedef struct { char a; float3 b; inner c; inner d[2]; long e; float2 f; uchar16 g; short h; } outer;
    #define AT(field) *out++ = (global char *)&p->field - (global char *)p;
    kernel void layout(global outer *p, global long *out) {
        AT(a) AT(b) AT(c) AT(d) AT(e) AT(f) AT(g) AT(h) *out++ = sizeof(outer); *out = sizeof(inner);
    }"""
    out = cl.Array(queue, 10, "i8")
    ctx.build_program(source).kernel("layout")(queue, 1, None, cl.Array(queue, 1, outer), out)
    assert out.get().tolist() == [outer.fields[name][1] for name in "abcdefgh"] + [
        outer.itemsize,
        inner.itemsize,
    ]


def test_numpy_knows_the_alignment():
    assert (cl.dtype("float3").itemsize, cl.dtype("float3").alignment, cl.dtype("long16").alignment) == (
        16,
        16,
        128,
    )
    fields = [("tag", "i1"), ("place", cl.dtype("float3"))]
    assert np.dtype(fields, align=True) == cl.struct_dtype(fields) and cl.struct_dtype(fields).alignment == 16


def test_vectors_and_structs_as_arguments(queue, program):
    points = cl.zeros(queue, 1, cl.struct_dtype(tag="char", place="float3"))
    points.fill((1, (2, 3, 4)))
    quaternion = cl.zeros(queue, (), cl.dtype("float4"))
    quaternion.fill((0, 0, 0, 0.5))
    for value in quaternion, quaternion[None].view("f4"):
        program.kernel("lift")(queue, 1, None, points, value)
    assert points.get()[0].item() == (1, (2, 3, 5))
    with pytest.raises(TypeError, match="points to a struct of 32 bytes"):
        program.kernel("lift")(queue, 1, None, quaternion, quaternion)


@pytest.mark.parametrize("dtype", ["f8", "i4", "u1", "f2"])
def test_a_contradicting_dtype_raises(queue, program, dtype):
    twice, good, bad = program.kernel("twice"), counting(queue), cl.zeros(queue, 8, dtype)
    twice(queue, 8, None, good, good)
    for arguments in (bad, good), (good, bad), (good, bad[::-1]):
        with pytest.raises(TypeError, match=f"points to float, but the array holds {np.dtype(dtype)}"):
            twice(queue, 8, None, *arguments)
        with pytest.raises(TypeError, match="points to float"):
            twice.setf("mm", *arguments)


def test_sharing_between_arguments(queue, program):
    array, both = counting(queue), program.kernel("both")
    both(queue, 4, None, array[::2], array[1::2])
    assert array.get().tolist() == [1, 11, 3, 13, 5, 15, 7, 17]
    for other in array[2:6], array, array.buffer:
        with pytest.raises(ValueError, match="const"):
            both(queue, 4, None, array[::2], other)
    program.kernel("twice")(queue, 7, None, array[1:], array[:-1])
    assert array.get().tolist() == [1, 2, 22, 6, 26, 10, 30, 14]


def test_only_views_that_are_written_are_copied_back(ctx, device, program, tmp_path):
    queue, twice = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE), program.kernel("twice")
    out, source = counting(queue), counting(queue)
    for arguments, copies in ((out, source[:]), 0), ((out, source[1:]), 1), ((out[1:], source), 2):
        with cl.trace(tmp_path / "trace"):
            twice(queue, 4, None, *arguments)
        assert (tmp_path / "trace").read_text().count('"cat": "copy_buffer"') == copies


def test_zero_copy_form(queue, program):
    array = counting(queue)
    view = array[6::-3]
    program.kernel("strided")(queue, view.size, None, view.buffer, view.offset, view.strides[0])
    assert array.get().tolist() == [-1, 1, 2, -1, 4, 5, -1, 7]


def test_two_queues_and_a_wait_list_are_ordered(ctx, device, queue, program):
    other, gate, twice = ctx.queue(device, device.properties & 1), ctx.user_event(), program.kernel("twice")
    array, out = counting(queue), cl.zeros(other, 8, "f4")
    twice(queue, 4, None, array[::2], array[1::2], wait=[gate])
    last = twice(other, 8, None, out, array)
    array.fill(0)
    assert last.command_execution_status > cl.COMPLETE
    gate.set_status(cl.COMPLETE)
    assert out.get().tolist() == [4, 2, 12, 6, 20, 10, 28, 14]
    assert not array.get().any()


def test_another_context_is_refused(device, queue, program):
    stranger = counting(device.platform.context(None, device).queue(device))
    with pytest.raises(cl.OpenCLError, match="INVALID_CONTEXT"):
        program.kernel("twice")(queue, 8, None, stranger, stranger)
    with pytest.raises(cl.OpenCLError, match="INVALID_CONTEXT"):
        counting(queue).set(stranger)


@pytest.mark.parametrize("flags", [cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY])
def test_kernel_access_flags_do_not_limit_the_host(queue, capfd, flags):
    array = counting(queue, 8, flags)
    array[::-2] = array[:4]
    assert array[::-1].get().tolist() == [0, 6, 1, 4, 2, 2, 3, 0]
    assert array.buffer.flags & flags and not capfd.readouterr().err


def test_host_access_flags(queue):
    with pytest.raises(cl.OpenCLError, match="forbid"):
        counting(queue, 8, cl.MEM_HOST_NO_ACCESS)[::2].get()
    array = counting(queue, 3, cl.MEM_HOST_READ_ONLY)
    with pytest.raises(cl.OpenCLError, match="forbid"):
        array[::2] = [5, 5]
    assert array.get().tolist() == [0, 1, 2]


def test_resize_and_offset_views(queue):
    array = counting(queue, 4)
    old = array.view_offset(1, 2)
    array.resize_ib(2)
    assert old.get().tolist() == [1, 2]
    del old
    array.resize_ib(6)
    assert array.get().tolist() == [0, 1, 2, 3, 0, 0]
    array.resize(3)
    array.zero(2)
    assert array.get().tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    "view", [lambda a: a[:], lambda a: a[1:][::2], lambda a: a.view("u1"), lambda a: a.T, lambda a: a[0]]
)
def test_resize_refuses_to_leave_a_view_behind(queue, view):
    array = counting(queue, 4)
    alive = view(array)
    for resize in lambda: array.resize(2), lambda: array.resize(8), lambda: array.resize_ib(8):
        with pytest.raises(ValueError, match="while a view of it is alive"):
            resize()
    array.resize_ib(3)
    array.resize((2, 2))
    assert array.get().tolist() == [[0, 1], [2, 3]]
    alive.zero()
    array.fill(1)
    assert alive.get().any()
    del alive
    array.resize(5)
    assert array.get().tolist() == [1, 1, 1, 1, 0]


def outcome(assign, read):
    try:
        assign()
    except (OverflowError, ValueError) as failure:
        return type(failure), read().tobytes()
    return read().tobytes()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["i1", "i4", "u2", "f4"])
def test_numpy_scalars_are_assigned_as_numpy_does(queue, dtype):
    store = cl.Residency(queue)
    for value in np.int64(2**32 + 5), np.int64(-1), np.float64("nan"), np.float64(1e300), np.float32(2.5):
        for index in 0, slice(None), slice(None, None, 2):
            host, array, large = np.zeros(3, dtype), cl.zeros(queue, 3, dtype), store.array(3, dtype)
            expected = outcome(partial(host.__setitem__, index, value), host.copy)
            assert outcome(partial(large.__setitem__, index, value), large.get) == expected
            view = array[index]
            awaited = partial(anyio.run, view.set_async)
            for assign in partial(array.__setitem__, index), view.fill, view.set, awaited:
                array.zero()
                assert outcome(partial(assign, value), array.get) == expected


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_are_elementwise_or_raise_and_hashing_works(queue, name):
    compare, array, segmented = getattr(operator, name), counting(queue), cl.Residency(queue).array(8, "f4")
    assert np.array_equal(compare(array, 2).get(), compare(array.get(), 2))
    assert bool(compare(0, array[0])) == compare(0, 0)
    for pair in (
        (segmented, 0),
        (0, segmented),
        (segmented, segmented),
        (segmented, array),
        (array, segmented),
    ):
        with pytest.raises(TypeError, match=r"array\.get\(\)"):
            compare(*pair)
    assert len({array, array[0], segmented}) == 3 and segmented in {segmented} and array not in {array[0]: 1}


def test_host_arrays_in_any_order(queue):
    host = np.arange(24, dtype=">i4").reshape(2, 3, 4).T[::-1]
    array = cl.to_device(queue, host)
    assert array.dtype == "=i4" and np.array_equal(array.get(), host)


@pytest.mark.anyio
async def test_awaiting(queue):
    array = cl.zeros(queue, (3, 4), "i4")
    await array.set_async(np.arange(12).reshape(3, 4))
    await array[:, ::-2].set_async([-1, -2])
    await array[:0].set_async(1)
    assert (await array.T[1:].get_async()).tolist() == [[-2] * 3, [2, 6, 10], [-1] * 3]
    assert (await array[:0].get_async()).shape == (0, 4)


@given(st.integers(1, 2**40))
def test_the_pool_wastes_at_most_an_eighth(size):
    assert size <= size_class(size) <= size * 1.125


def test_the_pool_reuses_within_its_cap(queue):
    pool = cl.memory_pool(queue)
    pool.cap = 5000
    for size in 1000, 990, 1020:
        cl.Array(queue, size, "u1")
    assert pool.stats == (2, 1, 1024)
    arrays = [cl.Array(queue, 2000, "u1") for _ in range(3)]
    del arrays
    assert pool.stats.held_bytes == 4096
    pool.clear()
    assert pool.stats.held_bytes == 0


def test_the_pool_never_hands_out_memory_that_is_needed(ctx, device, queue):
    other, gate = ctx.queue(device), ctx.user_event()
    cl.memory_pool(queue).cap = cl.memory_pool(other).cap = 1 << 20
    kept, view, source, out = (
        counting(queue).buffer,
        counting(queue)[2:],
        counting(queue),
        cl.zeros(other, 8, "f4"),
    )
    other.barrier(gate)
    out.set(source)
    del source
    others = [cl.zeros(queue, 8, "f4") for _ in range(4)]
    queue.finish()
    gate.set_status(cl.COMPLETE)
    assert out.get().tolist() == download(queue, kept, "f4").tolist() == list(range(8))
    assert view.get().tolist() == list(range(2, 8)) and not others[0].get().any()


def test_a_full_device_empties_the_pool(child_on_test_driver):
    child_on_test_driver("""
        cl.Array(queue, 4096, "u1")
        assert cl.memory_pool(queue).stats.held_bytes == 4096
        control.fail("clCreateBuffer", 1, cl.MEM_OBJECT_ALLOCATION_FAILURE)
        array = cl.Array(queue, 100, "u1")
        assert cl.memory_pool(queue).stats.held_bytes == 0
    """)


def test_one_build_for_a_context_which_arrays_do_not_keep_alive(device, monkeypatch):
    context, builds, build = device.platform.context(None, device), [], cl.Program.build
    monkeypatch.setattr(cl.Program, "build", lambda *arguments: (builds.append(1), build(*arguments)))
    for dtype in "f4", "u1":
        cl.zeros(context.queue(device), (4, 4), dtype).T.copy().get()
    state = weakref.ref(context._state)
    del context
    eventually(lambda: state() is None)
    assert len(builds) == 1
