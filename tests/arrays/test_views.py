"""Chains of views against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import clbind as cl
from clbind.arrays import copying, launching

DTYPES = [
    *map(np.dtype, ("u1", "i2", "f2", "f4", "i8", "c8", "c16", "S3", "M8[s]", "?")),
    cl.dtype("uchar3"),
    cl.dtype("float4"),
    cl.struct_dtype(a="char", b=cl.struct_dtype(c="short", d=("u1", 3))),
]


def filled(shape, dtype, seed=0):
    """Values with no NaN among them, and with zero in any padding."""
    array, rng = np.zeros(shape, dtype), np.random.default_rng(seed)

    def fill(part):
        for name in part.dtype.names or ():
            fill(part[name])
        if not part.dtype.names:
            part[...] = rng.integers(0, 2 if part.dtype == bool else 100, part.shape).astype(part.dtype)

    fill(array)
    return array


def factors(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0] or [0, 2])))
        size //= shape[-1] or 1
    return (*shape, size)


def view_pair(draw, host, device):
    for _ in range(draw(st.integers(0, 3))):
        step = draw(st.sampled_from(["index", "index", "transpose", "reshape"]))
        if step == "index":
            index = draw(hnp.basic_indices(host.shape, allow_newaxis=True))
            parts = index if isinstance(index, tuple) else (index,)
            host, device = host[index if ... in parts else (*parts, ...)], device[index]
        elif step == "transpose":
            axes = draw(st.permutations(range(host.ndim)))
            host, device = host.transpose(axes), device.transpose(axes)
        else:
            shape = factors(draw, host.size)
            host, device = host.reshape(shape), device.reshape(shape)
    return host, device


def roots(draw, queue):
    shape = draw(
        hnp.array_shapes(min_dims=0, max_dims=4, min_side=draw(st.sampled_from([0, 2, 3])), max_side=6)
    )
    host = filled(shape, draw(st.sampled_from(DTYPES)))
    return host, cl.to_device(queue, host)


@settings(max_examples=300)
@given(st.data())
def test_reading_and_writing_match_numpy(queue, data):
    root, device_root = roots(data.draw, queue)
    host, view = view_pair(data.draw, root, device_root)
    assert (view.shape, view.dtype, view.size, view.nbytes) == (
        host.shape,
        host.dtype,
        host.size,
        host.nbytes,
    )
    assert np.array_equal(view.get(), host) and np.array_equal(view.copy().get(), host)
    if host.size and np.shares_memory(host, root):
        assert view.offset == host.ctypes.data - root.ctypes.data

    action = data.draw(st.sampled_from(["set", "broadcast", "device", "fill", "zero"]))
    values = filled(
        host.shape[1:] if action == "broadcast" else () if action == "fill" else host.shape, host.dtype, 1
    )
    if action == "zero":
        view.zero(count := data.draw(st.integers(0, host.size)))
        for index in list(np.ndindex(host.shape))[:count]:
            host[index] = np.zeros((), host.dtype)
    else:
        view.fill(values[()]) if action == "fill" else view.set(
            cl.to_device(queue, values) if action == "device" else values
        )
        host[...] = values
    assert np.array_equal(np.asarray(device_root), root)


@settings(max_examples=150)
@given(st.data())
def test_overlapping_assignment(queue, data):
    host = filled(data.draw(hnp.array_shapes(min_dims=1, max_dims=3, min_side=2, max_side=7)), "i2")
    device, pair = cl.to_device(queue, host), ([], [])
    for length in host.shape:
        count = data.draw(st.integers(1, length))
        for index in pair:
            start = data.draw(st.integers(0, length - count))
            index.append(slice(start, start + count))
    dst, src = map(tuple, pair)
    flip = tuple(slice(None, None, data.draw(st.sampled_from([1, -1]))) for _ in host.shape)
    device[dst] = device[src][flip]
    host[dst] = host[src][flip].copy()
    assert np.array_equal(device.get(), host)


@pytest.fixture(scope="session")
def number(ctx):
    source = "kernel void number(global int *v) { v[get_global_id(0)] += 1000 * (1 + get_global_id(0)); }"
    return ctx.build_program(source).kernel("number")


@settings(max_examples=100)
@given(st.data())
def test_a_kernel_sees_c_order_and_writes_to_the_parent(queue, number, data):
    root = filled(data.draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5)), "i4")
    device_root = cl.to_device(queue, root)
    host, view = view_pair(data.draw, root, device_root)
    if data.draw(st.booleans()):
        number(queue, view.size, 1, view)
    else:
        number.setf("m", view)
        queue.nd_range_kernel(number, None, [view.size], [1])
    host += 1000 * np.arange(1, host.size + 1, dtype="i4").reshape(host.shape)
    assert np.array_equal(device_root.get(), root)


def test_more_axes_than_the_kernel_takes(queue):
    host = filled((2,) * 10, "u2")
    assert np.array_equal(cl.to_device(queue, host).T.get(), host.T)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (np.s_[2:5], "plain"),
        (np.s_[:, 1:5], "rectangle"),
        (np.s_[1:, 2:, 3:200], "rectangle"),
        (np.s_[..., ::2], "kernel"),
    ],
)
def test_the_cheapest_command_is_used(queue, index, expected):
    host = filled((6, 8, 256), "f4")
    view, target = cl.to_device(queue, host)[index], cl.zeros(queue, host[index].shape, "f4")
    commands = {cl.COMMAND_COPY_BUFFER: "plain", cl.COMMAND_COPY_BUFFER_RECT: "rectangle"}
    assert commands.get(copying.copy(queue, target._place, view._place).command_type, "kernel") == expected
    assert np.array_equal(target.get(), host[index])


def test_view_as_another_dtype(queue):
    host = filled((4, 6), "f4")
    device = cl.to_device(queue, host)
    for dtype in "u1", "i4", "c8":
        assert np.array_equal(device[::-2, 2:].view(dtype).get(), host[::-2, 2:].view(dtype))
    with pytest.raises(ValueError, match="contiguous"):
        device.T.view("u1")


@pytest.mark.parametrize("index", [4, -5, (0, 0, 0), "0", 1.0, (..., ...)])
def test_bad_indices(queue, index):
    with pytest.raises(IndexError):
        cl.zeros(queue, (4, 4), "f4")[index]


def test_bad_shapes(queue):
    array = cl.zeros(queue, (4, 6), "f4")
    for mistake in (
        lambda: array.reshape(5, -1),
        lambda: array.transpose(0, 0),
        lambda: array.set(np.ones(4)),
        lambda: array.fill([1, 2]),
        lambda: array[1:].resize(3),
        lambda: array.T.view_offset(1, 2),
    ):
        with pytest.raises(ValueError):
            mistake()
    with pytest.raises(TypeError, match="Python objects"):
        cl.to_device(queue, np.array([{}]))
    with pytest.raises(IndexError, match="20 elements at offset 5"):
        array.view_offset(5, 20)
    assert not array.get().any()


def test_contiguous_views_reach_kernels_with_no_copy(queue, monkeypatch):
    source = (
        "kernel void add(global int *y, global const int *x) { y[get_global_id(0)] += x[get_global_id(0)]; }"
    )
    add, step = queue.context.build_program(source).kernel("add"), queue.device.mem_base_addr_align // 32
    copies, gather = [], launching.gathered
    monkeypatch.setattr(launching, "gathered", lambda *given: copies.append(given) or gather(*given))
    values = np.arange(4 * step, dtype="i4")
    array, ones = cl.to_device(queue, values), cl.to_device(queue, np.ones_like(values))
    for to, start, copied in (0, None, 0), (step, None, 0), (2 * step, 0, 0), (1, None, 1), (step, 0, 2):
        part, other = np.s_[to : to + 2 * step], np.s_[start : (start or 0) + 2 * step]
        copies.clear()
        add(queue, 2 * step, None, array[part], (ones if start is None else array)[other])
        values[part] += 1 if start is None else values[other]
        assert np.array_equal(array.get(), values) and len(copies) == copied
    with queue.map_buffer(array.buffer, True, cl.MAP_WRITE, 4 * step, 4):
        add(queue, step, None, array[:step], ones)
    assert np.array_equal(array[:step].get(), values[:step] + 1)
