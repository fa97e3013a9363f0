"""Cumulative sums and products, and scans with a user's operation."""

import numpy as np
import pytest

import clbind as cl
from clbind import xp


def test_sums_along_each_axis_of_views(cases):
    long = cases.length(90)
    for shape in (0,), (1,), (cases.length(7001),), (3, long), (long, 33), (2, 70, 3), (4, 0), (2,) * 10:
        values = cases.values(shape, "i4")
        for axis in range(-min(len(shape), 3), 0):
            for array in cases.on_device(values), cases.view_of(values):
                cases.same(xp.cumulative_sum(array, axis=axis), np.cumsum(values, axis))


def test_each_dtype(cases):
    for dtype in cases.dtypes("f4 c8", "? i1 u1 i2 u2 u4 i8 u8 f2 f8 c16"):
        values = cases.values(300, dtype)
        cases.same(xp.cumulative_sum(cases.on_device(values)), np.cumsum(values))
        factors = (values | True if dtype.kind in "biu" else np.where(values == 0, -1, 1)).astype(dtype)
        factors[5] = {"c": 1j, "f": 0.5}.get(dtype.kind, 3)
        np.testing.assert_array_equal(
            xp.cumulative_prod(cases.on_device(factors)).get(), np.cumprod(factors), strict=True
        )


def test_a_chosen_dtype_wraps_and_an_initial_value_leads(cases):
    values = cases.values((3, 200), "i4") + 5
    got = xp.cumulative_sum(cases.on_device(values), axis=1, dtype=xp.int8, include_initial=True)
    cases.same(got, np.pad(np.cumsum(values, 1, np.int8), [(0, 0), (1, 0)]))
    empty = cases.on_device(np.zeros((0, 2), "f4"))
    cases.same(xp.cumulative_prod(empty, axis=0, include_initial=True), np.ones((1, 2), "f4"))


def test_special_values(cases):
    values = np.full(300, -0.0, "f4")
    values[[200, 250]] = np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        cases.same(xp.cumulative_sum(cases.on_device(values)), np.cumsum(values))


def test_float_sums_are_accurate_and_repeat(full_size_cases):
    cases = full_size_cases
    values = cases.rng.random(cases.length(9000), "f4")
    first, second = (xp.cumulative_sum(cases.on_device(values)).get() for _ in range(2))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, np.cumsum(values, dtype="f8"), rtol=1e-5)


@pytest.mark.parametrize("exclusive", [False, True])
def test_an_operation_that_does_not_commute(cases, exclusive):
    latest = cl.scan("int", combine="either(b, a)", identity="0", preamble="#define either(x, y) (x ? x : y)")
    for shape, axis in ((cases.length(900),), 0), ((150, 40), 0), ((3, 150), -1):
        values = (cases.rng.integers(1, 1000, shape) * (cases.rng.random(shape) < 0.05)).astype("i4")
        rows = np.moveaxis(values, axis, -1)
        wanted = np.take_along_axis(
            rows, np.maximum.accumulate((rows != 0) * np.arange(rows.shape[-1]), -1), -1
        )
        if exclusive:
            wanted = np.concatenate([0 * wanted[..., :1], wanted[..., :-1]], -1)
        cases.same(
            latest(cases.view_of(values), axis=axis, exclusive=exclusive), np.moveaxis(wanted, -1, axis)
        )


@pytest.mark.anyio
async def test_after_prepare_a_scan_builds_nothing(cases, monkeypatch, anyio_backend):
    highest = cl.scan("int", combine="max(a, b)", identity="INT_MIN")
    array = cases.on_device(values := cases.values(cases.length(900), "i2", special=True))
    await highest.prepare(array)
    monkeypatch.setattr(cl.Context, "build_program", None)
    cases.same(highest(array), np.maximum.accumulate(values, dtype="i4"))


def test_a_preambles_macros_stay_out_of_the_kernel(cases):
    weighted = cl.scan("int", "a + b * length; // the earlier, then the later", "0;", "#define length 1")
    assert weighted(cases.on_device(np.array([1, 2, 3], "i4"))).tolist() == [1, 3, 6]


def test_mistakes(cases):
    matrix = cases.on_device(np.ones((2, 2), "f4"))
    with pytest.raises(ValueError, match="needs an axis"):
        xp.cumulative_sum(matrix)
    with pytest.raises(IndexError, match="axis 2"):
        xp.cumulative_sum(matrix, axis=2)
    with pytest.raises(TypeError, match=r"clbind\.Array"):
        xp.cumulative_sum([1, 2])
