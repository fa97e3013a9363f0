"""`fuse`, users' snippets, and what is built and launched for them."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import anyio
import numpy as np
import pytest
from core.stepping import interrupt_everywhere
from support import frequent_switches

import clbind as cl
import clbind.xp as xp
from clbind.arrays.changes import listeners

lerp = cl.elementwise("float a, float b, float t", "float out", "out = a + t * (b - a)")
norm1 = cl.reduction("float x", "float", map="fabs(x)", combine="a + b", identity="0")


@cl.fuse
def distance(x, y):
    return xp.sum((x - y) ** 2)


@pytest.fixture
def cases(full_size_cases):
    return full_size_cases


@pytest.fixture
def builds(monkeypatch):
    """The source of each program that is built."""
    sources, build = [], cl.Context.build_program
    monkeypatch.setattr(cl.Context, "build_program", lambda *given: sources.append(given[1]) or build(*given))
    return sources


def test_an_expression_and_its_sums_are_one_launch(queue, tmp_path):
    @cl.fuse
    def step(x, p, alpha):
        x = x + alpha * p
        return x, xp.sum(x * x), norm1(lerp(x, p, 0.5))

    timed = queue.context.queue(queue.device, cl.QUEUE_PROFILING_ENABLE)
    x, p, alpha = (cl.to_device(timed, np.array(each, "f4")) for each in ([1, 2, 3], [1, 0, -9], 2))
    step(x, p, alpha)  # NVIDIA's pool touches each new buffer.
    with cl.trace(path := tmp_path / "trace.json"):
        results = step(x, p, alpha)
    assert [each.tolist() for each in results] == [[3, 2, -15], 238, 15]
    assert [
        each["name"] for each in json.loads(path.read_text("utf-8"))["traceEvents"] if each["ph"] == "X"
    ] == ["xp_reduce"]


def test_what_follows_a_reduction_or_needs_memory(cases):
    def work(xp, x):
        powers = xp.exp(x - xp.max(x, axis=1, keepdims=True))
        powers /= powers.sum(axis=1, keepdims=True)
        return powers[:, 1:] - x[:, :-1], x.T, powers.shape, float(powers.sum()) > 1

    values = cases.values((3, 50), "f4")
    got, wanted = cl.fuse(work)(xp, x=cases.on_device(values)), work(np, values)
    np.testing.assert_allclose(got[0].get(), wanted[0], atol=1e-6)
    cases.same(got[1], wanted[1])
    assert got[2:] == wanted[2:]


def test_each_call_sees_the_present_variables(cases):
    class Pair(NamedTuple):
        first: cl.Array
        second: cl.Array

    @cl.fuse
    def scaled(x, flip):
        return Pair(*[(other - x if flip else x - other) * factor] * 2)

    array = cases.on_device(np.array([1, 2], "f4"))
    for factor, flip, other in (2, False, array * 2), (3, False, array * 4), (3, True, array * 4):
        assert (
            scaled(array, flip).second.tolist()
            == ((other.get() - [1, 2]) * (factor if flip else -factor)).tolist()
        )


def test_changes_in_place_keep_their_order(cases):
    def work(x, y, total):
        before = x + y
        x += before
        y[::2] = 0
        total += x * y
        after = captured[0] + x
        captured[0][...] = after * 2
        before *= 2
        before[0] = 7
        return before, after, x - y, captured[0], total

    values = [np.arange(4, dtype="f4") + start for start in range(4)]
    *arrays, other = map(cases.on_device, values)
    captured = [other]
    got = cl.fuse(work)(*arrays)
    captured = values[3:]
    for array, wanted in zip([*got, *arrays], [*work(*values[:3]), *values[:3]], strict=True):
        cases.same(array, wanted)


def _by_a_kernel(x):
    source = "kernel void clear(global float *x) { x[get_global_id(0)] = 0; }"
    x.queue.context.build_program(source).kernel("clear")(x.queue, x.size, None, x)


CHANGES = {
    "mask": lambda x: x.__setitem__(x > 1, 0),
    "indices": lambda x: x.__setitem__([0, 1], 0),
    "fill": lambda x: x.fill(0),
    "operator": lambda x: x.__iadd__(1),
    "real": lambda x: x.real.fill(0),
    "random": lambda x: cl.default_rng(1, x.queue).random(out=x),
    "kernel": _by_a_kernel,
    "resize": lambda x: x.resize(3),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_any_change_follows_what_was_deferred_and_prepare_makes_none(cases, change):
    def work(x, captured=None):
        before = x + 1
        change(x if captured is None else captured[0])
        return before

    change(plain := cases.on_device(np.array([1, 2], "f4")))
    for is_captured in False, True:
        array = cases.on_device(np.array([1, 2], "f4"))
        given = array, [array] if is_captured else None
        anyio.run(cl.fuse(work).prepare, *given)
        assert array.tolist() == [1, 2]
        assert cl.fuse(work)(*given).tolist() == [2, 3]
        assert array.tolist() == plain.tolist() != [1, 2]


def test_prepare_goes_on_past_changes_in_place(queue, builds):
    @cl.fuse
    def step(x):
        x -= xp.concat([x[1:], x[:1]])
        x[0] = 5
        return x * x - x

    array = cl.to_device(queue, np.array([1, 3], "i2"))
    anyio.run(step.prepare, array)
    builds.clear()
    assert step(array).tolist() == [20, 2] and not builds


def test_copies_and_parts_alias_as_in_the_plain_function(cases):
    def work(z):
        twin, deep, double = copy.copy(z), copy.deepcopy(z), z + z
        twin += z
        real = double.real
        double += z
        z.imag[0] = 9
        (sum := z + z).imag[...] = 0
        return {"copies": [twin, (deep,)], "real": real, "sum": sum, "bytes": z.nbytes}

    array = cases.on_device(values := np.array([1 + 2j, 3j], "c8"))
    got, wanted = cl.fuse(work)(array), work(values)
    for pick in "real", "sum":
        cases.same(got[pick], wanted[pick])
    cases.same(got["copies"][0], wanted["copies"][0])
    cases.same(got["copies"][1][0], wanted["copies"][1][0])
    assert got["bytes"] == 16
    cases.same(array, values)


def test_an_argument_need_not_be_numbers(cases):
    table = cases.on_device(np.zeros(3, [("a", "f4"), ("b", "i4")]))
    assert cl.fuse(lambda x, rows: x + len(rows))(cases.on_device(np.ones(1, "f4")), table).tolist() == [4]
    with pytest.raises(TypeError, match="arrays compute with"):
        cl.fuse(lambda rows: rows + 1)(table)


def test_each_snippet_keeps_its_own_preamble(cases):
    preamble = "#define b {0}\nfloat offset(void) {{ return {0}; }}"
    one, other = (
        cl.elementwise(
            "float const x /* in, */,", "float y // out", "y = b * x + offset()", preamble.format(k)
        )
        for k in (2, 30)
    )
    mixed = cl.fuse(lambda x: one(x) + other(x) + one(x))
    assert mixed(cases.on_device(np.array([1, 2], "f4"))).tolist() == [68, 102]


def test_shapes_and_dtypes_follow_the_operands(cases):
    described = cl.fuse(lambda x, y: ((product := x * y).shape, product.dtype))
    array = cases.on_device(np.ones((2, 3), "f4"))
    for x, y in (array, 2), (array[0], 2), (array, 1j), (array, np.array(2, "f4")), (array, np.array(2.0)):
        assert described(x, y) == (x.shape, xp.result_type(x, y[()] if isinstance(y, np.ndarray) else y))


def test_a_deferred_value_ends_with_the_call(cases):
    leaked = []
    cl.fuse(lambda x: leaked.append(x + 1))(cases.on_device(np.ones(3, "f4")))
    with pytest.raises(TypeError, match="gone after the call"):
        leaked[0] + 1


def test_ctrl_c_at_any_line_ends_only_that_call(cases):
    array = cases.on_device(np.array([1, 2], "f4"))
    assert float(distance(array, 4)) == 13

    def check():
        assert not listeners and float(distance(array, 4)) == 13

    interrupt_everywhere(lambda: (lambda: distance(array, 4), check))


def test_new_numbers_and_lengths_build_nothing(cases, builds):
    for length in 5, 1, 77, 3000:
        array = cases.on_device(np.ones(length, "f4"))
        assert float(distance(array * length, array)) == pytest.approx((length - 1) ** 2 * length)
        if length == 5:
            builds.clear()
    assert not builds


def test_a_program_is_built_once_for_a_context(queue, builds):
    for each in queue, queue.context.queue(queue.device):
        twice = cl.elementwise("short once", "short out", "out = 2 * once")
        assert twice(cl.to_device(each, np.array([4], "i2"))).tolist() == [8]
    assert len(builds) == 1


def test_prepare_builds_beside_the_loop(device, builds):
    array = cl.to_device(device.platform.context(None, device).queue(device), np.array([1, -3], "f4"))
    calls = [(lerp, array, 1, 0.5), (norm1, array), (distance, array, 1)]

    async def prepare():
        async with anyio.create_task_group() as tasks:
            for function, *operands in calls:
                tasks.start_soon(function.prepare, *operands)

    anyio.run(prepare)
    assert len(builds) == 3
    assert [function(*operands).tolist() for function, *operands in calls] == [[1, -1], 4, 16]
    assert len(builds) == 3


def test_elementwise_broadcasts_converts_and_writes_views(cases):
    column, row = cases.on_device(np.array([[0], [4]], "i1")), cases.on_device(np.array([2.0, 8]))
    cases.same(pickle.loads(pickle.dumps(lerp))(column, row, 0.5), np.array([[1, 4], [3, 6]], "f4"))
    out = cases.on_device(np.zeros((2, 2)))
    lerp(column, row, 1, out=out.T)
    assert out.tolist() == [[2, 2], [8, 8]]


def test_several_outputs_which_start_as_out(cases):
    body = "odd = n & MASK(1); if (n > 2) return; // the rest stay\n total += n"
    split = cl.elementwise("const int n", "bool odd, long total", body, "#define MASK(k) k\n#define lane 0")
    array = cases.on_device(np.arange(1, 5))
    odd, total = split(array)
    assert (odd.tolist(), total.tolist()) == ([True, False] * 2, [1, 2, 0, 0])
    assert split(array, out=(odd, array))[1].tolist() == [2, 4, 3, 4]


def test_vectors_and_complex_numbers(cases):
    swap = cl.elementwise("float2 z, float4 v", "complex64 out", "out = z.yx + v.zw")
    vectors = cases.on_device(np.array([(0, 0, 10, 20)], cl.dtype("float4")))
    assert swap(cases.on_device(np.array([1 + 2j, 3j], "c8")), vectors).tolist() == [12 + 21j, 13 + 20j]


def test_reduction_over_axes(cases):
    values = cases.values((4, 300), "i4")
    highest = cl.reduction("int x, int k", "int", map="x * k", combine="max(a, b)", identity="INT_MIN")
    highest = pickle.loads(pickle.dumps(highest))
    cases.same(
        highest(cases.on_device(values), -2, axis=0, keepdims=True), (values * -2).max(0, keepdims=True)
    )


def test_mistakes_in_snippets(ctx, device):
    array = cl.zeros(ctx.queue(device), 2, "f4")  # This context does not print its failed build.
    for kind, cause, mistake in [
        (ValueError, "no pointer", lambda: cl.elementwise("float *x", "float y", "")),
        (ValueError, "no OpenCL type", lambda: cl.elementwise("real x", "float y", "")),
        (ValueError, "no name twice", lambda: cl.elementwise("float x", "float x", "")),
        (TypeError, "take 3 operands, not 2", lambda: lerp(array, array)),
        (TypeError, "t is declared as float, which cannot take complex", lambda: lerp(array, array, 1j)),
        (TypeError, "out must be a clbind.Array", lambda: lerp(array, array, 1, out=np.ones(2, "f4"))),
        (cl.BuildError, "typo", lambda: cl.elementwise("float x", "float y", "\ny = typo")(array)),
    ]:
        with pytest.raises(kind, match=cause):
            mistake()


def test_threads_and_queues_share_arrays(queue, device):
    orders = 0, 0, device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    total = cl.zeros(queue, 64, "f4")

    def add_ones(order):
        ones = cl.to_device(queue.context.queue(device, order), np.ones(64, "f4"))
        for _ in range(10):
            np.add(ones * (ones.sum() / 64), total, out=total)

    with frequent_switches(), ThreadPoolExecutor() as pool:
        list(pool.map(add_ones, orders))
    assert total.tolist() == [30] * 64
