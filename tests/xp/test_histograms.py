"""Counts and sums by bin."""

import numpy as np
import pytest

from clbind import xp


def test_bincount(cases):
    for dtype in cases.dtypes("i4", "? u1 i8"):
        for length, minlength in (0, 3), (cases.length(300), 0), (5, 70):
            values, weights = cases.rng.integers(40, size=length).astype(dtype), cases.values(length, "f4")
            array = cases.view_of(values)
            cases.same(xp.bincount(array, minlength=minlength), np.bincount(values, minlength=minlength))
            got = xp.bincount(array, cases.view_of(weights), minlength)
            np.testing.assert_array_equal(got.get(), np.bincount(values, weights, minlength))


def test_a_weight_that_is_not_finite_stays_in_its_bin(cases):
    values, weights = np.array([2, 0, 3, 2], "i4"), np.array([1, np.nan, 1e-30, 1e30], "f4")
    cases.same(xp.bincount(cases.on_device(values), cases.on_device(weights)), np.bincount(values, weights))


def test_histogram(cases):
    for dtype in cases.dtypes("f4", "i2 f8"):
        values = (cases.rng.normal(size=(4, cases.length(60))) * 9).round(1).astype(dtype)
        for arguments in (), (7, (-2, 2.5)), ([-9, 0, 0, 1.5, 9],), (300,):
            got = xp.histogram(cases.view_of(values), *arguments)
            for ours, theirs in zip(got, np.histogram(values, *arguments), strict=True):
                cases.same(ours, theirs)


def test_special_values_edges_on_the_device_weights_and_density(cases):
    values, edges = cases.values(200, "f4", special=True), np.array([-3, -0.0, 1, 3], "f4")
    weights = cases.values(200, "f4") + 4
    array, finite = cases.on_device(values), np.isfinite(values)
    cases.same(xp.histogram(array, cases.on_device(edges))[0], np.histogram(values[finite], edges)[0])
    got = xp.histogram(array, edges, density=True, weights=cases.on_device(weights))[0].get()
    np.testing.assert_allclose(
        got, np.histogram(values[finite], edges, density=True, weights=weights[finite])[0]
    )
    cases.same(xp.histogram(array[:0], 2)[0], [0, 0])


def test_without_doubles_sums_and_edges_are_single(cases, monkeypatch):
    monkeypatch.setattr(xp.dtypes, "has_doubles", lambda queue: False)
    numbers = cases.on_device(np.array([0, 2, 2], "i4"))
    cases.same(xp.bincount(numbers, numbers), np.array([0, 0, 4], "f4"))
    cases.same(xp.histogram(numbers, 2)[1], np.array([0, 1, 2], "f4"))


def test_mistakes(cases):
    numbers = cases.on_device(np.array([1, -4], "i4"))
    for action, kind, cause in (
        (lambda: xp.bincount(numbers), ValueError, "found -4"),
        (lambda: xp.bincount(numbers.view("f4")), TypeError, "integers"),
        (lambda: xp.bincount(numbers[:1], numbers), ValueError, "shape"),
        (lambda: xp.histogram(numbers, numbers), ValueError, "ascend"),
        (lambda: xp.histogram(numbers, "auto"), TypeError, "host"),
        (lambda: xp.histogram(numbers.view("f4")), ValueError, "not finite"),
    ):
        with pytest.raises(kind, match=cause):
            action()
