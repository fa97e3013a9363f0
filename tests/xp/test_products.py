"""Products of matrices and tensors."""

import numpy as np
import pytest

from clbind import xp


def check(cases, left, right, dtype="f4"):
    a, b = cases.values(left, dtype), cases.values(right, dtype)
    np.testing.assert_array_equal((cases.view_of(a) @ cases.view_of(b)).get(), np.asarray(a @ b), strict=True)


def test_tiles(cases):
    for left, right in ((17, 33), (33, 18)), ((2, 1, 8, 5), (3, 5, 9)), ((cases.length(9), 1), (1, 16)):
        check(cases, left, right)


def test_full_tiles(full_size_cases):
    check(full_size_cases, (65, 17), (17, 9))


def test_vectors_and_thin_or_empty_matrices(cases):
    for left, right in (
        ((5,), (5,)),
        ((9, 5), (5,)),
        ((5,), (2, 5, 9)),
        ((4, 3, 3), (3, 3)),
        ((9, 0), (0, 9)),
        ((0, 9, 2), (2, 9)),
    ):
        check(cases, left, right)


def test_each_dtype(cases):
    for dtype in cases.dtypes("c8", "? i1 u2 i4 u8 f2 f8 c16"):
        check(cases, (9, 3), (3, 8), dtype)
        if not xp.kernels.is_cpu(cases.queue):
            check(cases, (2, 3), (3,), dtype)


def test_an_infinity_stays_in_its_row(cases):
    a, b = np.ones((9, 3), "f4"), np.ones((3, 9), "f4")
    a[2, 2] = np.inf
    cases.same(xp.matmul(cases.on_device(a), cases.on_device(b)), a.sum(1, keepdims=True) * b[0])


def test_tensordot(cases):
    a, b = cases.values((9, 2, 3), "f4"), cases.values((2, 3, 8), "f4")
    for axes in 0, 2, ([2, 1], [-2, 0]), (1, 0):
        got = xp.tensordot(cases.on_device(a), cases.on_device(b), axes=axes)
        np.testing.assert_array_equal(got.get(), np.tensordot(a, b, axes), strict=True)


def test_mistakes(cases):
    a = cases.on_device(np.ones((2, 3), "f4"))
    for other in a, a[0, 0], a[0, :1]:
        with pytest.raises(ValueError, match="cannot be multiplied"):
            a @ other
    with pytest.raises(ValueError, match="cannot be summed"):
        xp.tensordot(a, a, axes=1)
