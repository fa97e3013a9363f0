"""Reductions against NumPy."""

import numpy as np
import pytest

import clbind as cl
import clbind.xp as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def cases(full_size_cases):
    return full_size_cases


def test_any_axes_of_any_view(cases):
    for _ in range(50 if cases.is_simulated else 6):
        shape = cases.rng.choice([1, 2, 3, 9, 70], cases.rng.integers(5))
        shape[2:] = np.minimum(shape[2:], 2)
        values = cases.values(tuple(cases.rng.permutation(shape)), "f4")
        axis = tuple(each for each in range(values.ndim) if cases.rng.random() < 0.6)
        options = {"axis": axis, "keepdims": bool(cases.rng.integers(2))}
        cases.same(xp.sum(cases.view_of(values), **options), np.sum(values, **options) + np.float32(0))


@pytest.mark.parametrize(
    "shape, axis",
    [
        ((17000,), None),
        ((2, 17000), 1),
        ((300, 65), 0),
        ((4200, 3), 0),
        ((5, 130, 9), 1),
        ((40, 3, 40), (0, 2)),
    ],
)
def test_several_passes(cases, shape, axis):
    values = cases.values(shape, "f4")
    cases.same((array := cases.on_device(values)).sum(axis), values.sum(axis) + np.float32(0))
    if not isinstance(axis, tuple):
        cases.same(array.argmax(axis), values.argmax(axis))


def test_each_reduction_and_dtype(cases):
    names = ["sum", "prod", "min", "max", "any", "all", "argmin", "argmax", "count_nonzero"]
    for dtype in cases.dtypes("f4", "? i1 u2 i8 u8 f2 f8 c8"):
        for special in False, dtype.kind != "c":
            values = cases.values((6, 7), dtype, special)
            chosen = names[2:] if special and dtype.kind == "f" else names
            together = cl.fuse(lambda x, chosen=chosen: [getattr(xp, name)(x, axis=1) for name in chosen])
            for name, got in zip(chosen, together(cases.on_device(values)), strict=True):
                np.testing.assert_array_equal(got.get(), getattr(np, name)(values, axis=1), name, strict=True)


def test_mean_and_spread(cases):
    for dtype in cases.dtypes("f4", "i2 f2 c8"):
        values = cases.values((5, 40), dtype) + dtype.type(1000 if dtype.itemsize > 2 else 3)
        array, tolerance = cases.on_device(values), 2e-3 if dtype == "f2" else 1e-5
        for got, wanted in [
            (array.mean(), values.mean()),
            (xp.var(array, axis=1, correction=1), values.var(1, ddof=1)),
            (np.std(array, 1, keepdims=True), values.std(1, keepdims=True)),
        ]:
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(got.get(), wanted, rtol=tolerance)


def test_sums_are_as_accurate_as_pairwise_ones_and_repeat(cases):
    length = 9000 if cases.is_simulated else 1 << 23
    for values in np.full(length, 0.1, "f4"), cases.rng.random(length, "f4"):
        array, exact = cases.on_device(values), values.sum(dtype="f8")
        assert abs(float(array.sum()) / exact - 1) < 3 * np.finfo("f4").eps
        assert float(array.sum()) == float(array.sum())


def test_more_elements_than_32_bits_count(cases):
    if cases.is_simulated:
        pytest.skip("it would take days")
    rows = xp.broadcast_to(cases.on_device(np.arange(1 << 16, dtype="i4") % 3 == 0), ((1 << 16) + 1, 1 << 16))
    assert int(rows.sum()) == 21846 * ((1 << 16) + 1)


def test_no_elements(cases):
    empty = cases.on_device(np.zeros((3, 0), "f4"))
    assert empty.sum(1).tolist() == [0] * 3 and empty.sum(0).shape == (0,) and empty.max(0).shape == (0,)
    assert float(empty.prod()) == 1 and np.isnan(float(empty.mean()))
    for name in "min", "max", "argmin", "argmax":
        with pytest.raises(ValueError, match="of no elements"):
            getattr(empty, name)(axis=1)


def test_vecdot_and_diff(cases):
    first, second = cases.values((4, 5), "c8"), cases.values(5, "c8")
    got = xp.vecdot(array := cases.on_device(first), cases.on_device(second))
    assert np.array_equal(got.get(), (first.conj() * second).sum(-1))
    assert np.array_equal(xp.diff(array, n=2, append=array).get(), np.diff(first, 2, append=first))
    with pytest.raises(ValueError, match="differ along axis -1"):
        xp.vecdot(array, array[:, :1])


@pytest.mark.parametrize("axis, cause", [(2, "out of bounds"), ((0, -2), "twice")])
def test_bad_axes(cases, axis, cause):
    with pytest.raises(ValueError, match=cause):
        xp.sum(cases.on_device(np.ones((2, 2))), axis=axis)
