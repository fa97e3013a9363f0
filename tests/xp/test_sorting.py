"""Sorting, searching and the set functions."""

import numpy as np
import pytest

import clbind as cl
from clbind import xp


def check_sort(cases, values, array, axis=-1, descending=False):
    if descending:  # Equal elements still keep their order.
        order = values.shape[axis] - 1 - np.flip(np.argsort(np.flip(values, axis), axis, "stable"), axis)
    else:
        order = np.argsort(values, axis, "stable")
    cases.same(xp.argsort(array, axis=axis, descending=descending), order)
    got = xp.sort(array, axis=axis, descending=descending)
    assert (got.dtype, got.get().tobytes()) == (
        values.dtype,
        np.take_along_axis(values, order, axis).tobytes(),
    )


def test_each_dtype(cases):
    for dtype in cases.dtypes("f4", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f8"):
        for length, descending in (40, False), (70, True), (cases.length(170), dtype.itemsize > 2):
            values = cases.values(length, dtype, special=True)
            check_sort(cases, values, cases.on_device(values), descending=descending)


def test_each_axis_of_views(cases):
    for shape in (0,), (1,), (3, 0), (2, cases.length(90)), (66, 2, 2):
        values = cases.values(shape, "f4", special=True)
        for axis in range(len(shape)):
            check_sort(cases, values, cases.view_of(values), axis)
    check_sort(cases, values[1:].reshape(-1), cases.on_device(values)[1:].reshape(-1))


def test_an_out_of_order_queue(cases):
    queue = cases.queue.context.queue(cases.queue.device, cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    values = cases.values(cases.length(200), "f4")
    cases.same(xp.unique_counts(cl.to_device(queue, values)).counts, np.unique(values, return_counts=True)[1])


def test_full_tiles(full_size_cases):
    cases = full_size_cases
    for values in cases.values(cases.length(4500), "i2", True), np.zeros(cases.length(4500), "i2"):
        cases.same(xp.argsort(cases.on_device(values)), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(cases, side):
    for dtype in cases.dtypes("f4", "i1 u8 f8"):
        for length in 0, 1, 2, 7, 100:
            values, sought = cases.values(length, dtype, True), cases.values((9, 7), dtype, True)
            wanted = np.searchsorted(np.sort(values), sought, side)
            cases.same(
                xp.searchsorted(cases.view_of(np.sort(values)), cases.view_of(sought), side=side), wanted
            )
        sorter = cases.on_device(np.argsort(values))
        cases.same(
            xp.searchsorted(cases.on_device(values), cases.on_device(sought), side=side, sorter=sorter),
            wanted,
        )
    cases.same(xp.searchsorted(cases.on_device(np.arange(5.0)), 2, side=side), 2 + (side == "right"))


@pytest.mark.filterwarnings("ignore:invalid value")  # NumPy warns of signalling NaNs.
def test_set_functions(cases):
    for dtype in cases.dtypes("f4", "? i8 c8"):
        for shape in (0,), (), (15, cases.length(9)):
            values = cases.values(shape, dtype, special=True)
            array = cases.view_of(values)
            distinct, indices, inverse, counts = np.unique(values, True, True, True, equal_nan=False)
            found = xp.unique_all(array)
            cases.same(found.values, distinct)
            cases.same(found.indices, indices)
            cases.same(found.inverse_indices, inverse.reshape(shape))
            cases.same(found.counts, counts)
            cases.same(xp.unique_values(array), distinct)
            cases.same(xp.unique_counts(array).counts, counts)
            cases.same(xp.unique_inverse(array).inverse_indices, inverse.reshape(shape))


def test_mistakes(cases):
    row = cases.on_device(np.arange(4, dtype="f4"))
    with pytest.raises(TypeError, match="complex64"):
        xp.sort(row.view("c8"))
    with pytest.raises(IndexError, match="axis"):
        xp.sort(row[0])
    with pytest.raises(ValueError, match="middle"):
        xp.searchsorted(row, row, side="middle")
    with pytest.raises(ValueError, match="one axis"):
        xp.searchsorted(row.reshape(2, 2), row)
    with pytest.raises(IndexError, match="index 9"):
        xp.searchsorted(row, row, sorter=cases.on_device(np.array([0, 1, 2, 9])))
