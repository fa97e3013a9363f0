"""The elementwise functions against NumPy, and the ways in which a kernel walks its operands."""

import operator
import re

import numpy as np
import pytest

import clbind as cl
import clbind.xp as xp
from clbind.xp.elementwise import NAMES_OF_UFUNCS, OPERATIONS
from clbind.xp.kernels import is_cpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Casting complex")

UFUNCS = {name: ufunc for ufunc, name in NAMES_OF_UFUNCS.items()}
INEXACT = re.compile(r"a?(sin|cos|tan).*|exp.*|log(?!ical).*|hypot|pow|sqrt|divide|reciprocal").fullmatch
OWN_DTYPE = "ceil conj floor round trunc"  # Older NumPy makes floats of integers.


@pytest.fixture
def cases(full_size_cases):
    return full_size_cases


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        near = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, limits.bits, limits.max]
        return np.array([each for each in near if each >= limits.min], dtype)
    if dtype.kind == "f":
        return np.array([np.nan, -np.inf, -7.5, -2, -1, -0.5, -0.0, 0, 0.1, 1, 2.5, 3, 1e4, np.inf], dtype)
    return np.array([0.5 + 2j, -3 - 0.25j, 1e-3 + 1e-3j, -0.4 + 0.8j, 2, -2, 1j / 3, 25 - 1j], dtype)


def expected(name, *operands):
    """NumPy's result, or `None` if it has none."""
    if name in OWN_DTYPE.split() and operands[0].dtype.kind in "biu":
        return operands[0]
    if name == "sign" and operands[0].dtype.kind == "c":  # Older NumPy has another meaning.
        return operands[0] / abs(operands[0])
    try:
        return UFUNCS[name](*operands[: getattr(UFUNCS[name], "nin", 1)])
    except TypeError:
        return None


def check(cases, name, got, wanted):
    if wanted.dtype.kind == "c" or (wanted.dtype.kind == "f" and (INEXACT(name) or name in ("abs", "sign"))):
        eps = np.finfo(wanted.dtype).eps
        assert got.dtype == wanted.dtype, name
        loose = 200 if wanted.dtype.kind == "c" and name in ("pow", "log1p", "expm1") else 16
        np.testing.assert_allclose(
            got.get(), wanted, rtol=loose * eps, atol=eps * (name[:3] == "log"), err_msg=name
        )
    elif name in ("maximum", "minimum"):  # Which zero wins differs among NumPy's builds.
        np.testing.assert_array_equal(got.get(), wanted, name, strict=True)
    else:
        try:
            cases.same(got, wanted)
        except AssertionError as failure:
            raise AssertionError(f"{name} of {got.dtype}") from failure


def test_every_function_on_edge_values(cases):
    for dtype in cases.dtypes("i4 f4 c8", "? i1 u1 i2 u2 u4 i8 u8 f2 f8 c16"):
        first, second = (each.ravel() for each in np.meshgrid(*[edge_values(dtype)] * 2))
        names = [name for name in OPERATIONS if name != "nextafter" or dtype.char in "fd"]
        names = [name for name in names if dtype.kind in "fc" or name == "divide" or not INEXACT(name)]
        wanted = {name: result for name in names if (result := expected(name, first, second)) is not None}
        for start in range(0, len(wanted), 32):  # A kernel has room for only so many arguments.
            batch = [*wanted][start : start + 32]

            @cl.fuse
            def each_function(*operands, batch=batch):
                return [getattr(xp, name)(*operands[: getattr(UFUNCS[name], "nin", 1)]) for name in batch]

            for name, got in zip(batch, each_function(*map(cases.on_device, (first, second))), strict=True):
                check(cases, name, got, np.asarray(wanted[name]))


def test_complex_special_values(cases):
    parts = np.array([np.nan, -np.inf, -1e30, -2, -0.0, 0, 1e-30, 0.5, np.inf], "f4")
    values = np.stack(np.meshgrid(parts, parts), -1).view("c8").ravel()
    values = values[abs(values.imag) != np.float32(1e30)]  # No two drivers need agree on its sine.
    names = ["sqrt", "log", "exp", "asin", "acos", "atanh", "cosh", "sinh"]
    results = cl.fuse(lambda z: [getattr(xp, name)(z) for name in names])(cases.on_device(values))
    for name, got in zip(names, results, strict=True):
        wanted, got = UFUNCS[name](values).view("f4").reshape(-1, 2), got.get().view("f4").reshape(-1, 2)
        signless = ~np.isfinite(values.imag) | np.isnan(values.real)  # C99 leaves some of those signs open.
        wanted[signless], got[signless] = abs(wanted[signless]), abs(got[signless])
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-37, err_msg=name)


def test_integer_powers(cases):
    bases, exponents = np.array([[-3], [-1], [0], [1], [7]], "i4"), np.array([0, 1, 2, 13, 31], "i4")
    on_device = cases.on_device(bases)
    cases.same(on_device ** cases.on_device(exponents), bases**exponents)
    assert (on_device ** cases.on_device(-exponents))[:, 1].tolist() == [0, -1, 0, 1, 0]
    with pytest.raises(ValueError, match="no power -1"):
        on_device**-1


def test_conversions(cases):
    targets = [np.dtype(each) for each in "?bBhHiIqQefdFD"]
    for dtype in cases.dtypes("f4", "? i1 u4 i8 u8 f2 f8 c8 c16"):
        values = np.array([0, 1, 2.75, 100.5, 127]).astype(dtype) * (1j + 1 if dtype.kind == "c" else True)
        results = cl.fuse(lambda x: [x.astype(each) for each in targets])(cases.on_device(values))
        for target, got in zip(targets, results, strict=True):
            cases.same(got, values.astype(target))


def test_promotion_and_python_numbers(cases):
    small, single = cases.on_device(np.array([0, 200], "u1")), cases.on_device(np.array([1, 3], "f4"))
    huge, signed = cases.on_device(np.array([2**63, 5], "u8")), cases.on_device(np.array([-1, 5]))

    @cl.fuse
    def mixed(small, single, huge, signed):
        return small + 100, small / 400, single * 0.5, single * np.float64(2), single + 1j, small * single, \
            small > -1, small == 1000, signed < huge, huge == signed, single + np.array(1, "i1")  # fmt: skip

    assert [(each.dtype.name, each.tolist()) for each in mixed(small, single, huge, signed)] == [
        ("uint8", [100, 44]), ("float64", [0, 0.5]), ("float32", [0.5, 1.5]), ("float64", [2, 6]),
        ("complex64", [1 + 1j, 3 + 1j]), ("float32", [0, 600]), ("bool", [True, True]), ("bool", [False] * 2),
        ("bool", [True, False]), ("bool", [False, True]), ("float32", [2, 4]),
    ]  # fmt: skip
    with pytest.raises(OverflowError, match="256"):
        small + 256


def test_operators_and_their_reflections(cases):
    names = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"

    def each_operator(x):
        return [getattr(operator, name)(x, 3) for name in names.split()]

    def reflected(x):
        return [getattr(operator, name)(3, x) for name in names.split()] + [
            -x,
            +x,
            ~x,
            abs(-x),
            *divmod(x, 2),
        ]

    values = np.arange(1, 6)
    for function in each_operator, reflected:
        for got, wanted in zip(cl.fuse(function)(cases.on_device(values)), function(values), strict=True):
            cases.same(got, wanted)


def test_any_views_and_broadcasts(cases):
    for _ in range(60 if cases.is_simulated else 5):
        shape = cases.rng.choice([1, 2, 3, 5, 37], cases.rng.integers(5))
        shape[2:] = np.minimum(shape[2:], 3)
        first = cases.values(tuple(cases.rng.permutation(shape)), "f4")
        second = cases.values(
            [n if cases.rng.random() < 0.7 else 1 for n in first.shape][cases.rng.integers(2) :], "f4"
        )
        cases.same(cases.view_of(first) - (target := cases.view_of(second)), first - second)
        target += 1
        cases.same(target, second + np.float32(1))


def test_lengths_and_offsets_around_the_width_of_a_load(cases):
    for dtype in cases.dtypes("f4", "u1 i2 c16"):
        values = cases.values(cases.length(1100), dtype)
        array = cases.on_device(values)
        for start, length in (0, 0), (0, 1), (0, 15), (0, 1025), (16, 33), (1, 64), (3, len(values)):
            part = slice(start, start + length)
            cases.same(array[part] + array[part], values[part] + values[part])
            cases.same(array[part] + array[2], values[part] + values[2])


def test_large_views_move_in_lanes(cases, monkeypatch):
    if is_cpu(cases.queue):
        pytest.skip("only a GPU's work items do")
    monkeypatch.setattr("clbind.xp.walks.LARGE", 10)
    for dtype in "f4", "u1":
        values = cases.values((2, 3, 136), dtype)
        array = cases.on_device(values)
        for part in np.s_[1:, 1:, 8:], np.s_[..., :8], np.s_[:, ::-2, 4:-4], np.s_[..., 1:]:
            for other in np.s_[0], np.s_[..., :1]:
                cases.same(array[part] + array[part][other], values[part] + values[part][other])
            for axis in None, (0, 2):
                np.testing.assert_array_equal(array[part].sum(axis).get(), values[part].sum(axis))
            cases.same(array[part].argmax(2), values[part].argmax(2))


def test_a_plan_serves_every_offset(cases):
    values = cases.values((40, 33), "f4")
    array = cases.on_device(values)
    for row in range(1, 40):
        array[row] += array[row - 1]
    cases.same(array, values.cumsum(0))


def test_transposes_and_many_axes(cases, monkeypatch):
    monkeypatch.setattr("clbind.arrays.array._LARGE_TRANSPOSE", 100)
    square = cases.values((70, 70), "f4")
    cases.same((matrix := cases.on_device(square)) + matrix.T, square + square.T)
    matrix[...] = matrix.T.copy()[::-1].T
    cases.same(matrix, square.T[::-1].T)
    cube = cases.values((2,) * 9, "f4")
    cases.same((array := cases.on_device(cube)) + array.T, cube + cube.T)


@pytest.mark.parametrize("to, source", [
    (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]), (np.s_[:], np.s_[::-1]), (np.s_[:], np.s_[:]),
    (np.s_[:], np.s_[7]), (np.s_[::2], np.s_[1::2]),
])  # fmt: skip
def test_overlap_gives_numpys_result(cases, to, source):
    values = np.arange(600, dtype="f4")
    array = cases.on_device(values)
    array[to] += array[source]
    values[to] += values[source]
    cases.same(array, values)


def test_overlap_through_two_views_of_a_buffer(cases, queue):
    buffer = queue.context.buffer_sv(cl.MEM_COPY_HOST_PTR, values := np.arange(600, dtype="f4"))
    later, earlier = (cl.Array.from_buffer(queue, buffer, 599, "f4", offset) for offset in (4, 0))
    later += earlier
    cases.same(later, values[1:] + values[:-1])


def test_memory_that_kernels_cannot_use_as_it_is(cases, queue):
    values = np.arange(9, dtype="f4")
    unaligned = cl.zeros(queue, 37, "u1")[1:].view("f4")
    unaligned.set(values)
    for array in (
        unaligned,
        *(cl.to_device(queue, values, each) for each in (cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY)),
    ):
        array += array
        cases.same(array + array, 4 * values)


def test_assignment_converts(cases):
    array = cases.on_device(np.zeros((2, 3), "i2"))
    array[:, ::-1] = cases.on_device(np.array([[[1.5, -2.5, 3]]], "f4"))
    assert array.tolist() == [[3, -2, 1]] * 2


def test_mistakes_name_their_cause_and_change_nothing(cases, queue, device):
    whole, real = cases.on_device(np.arange(3)), cases.on_device(np.ones((2, 4), "f4"))
    stranger = cl.zeros(device.platform.context(None, device).queue(device), (2, 4), "f4")
    for kind, cause, mistake in [
        (ValueError, r"\(3,\), \(2, 4\) cannot be broadcast", lambda: whole + real),
        (ValueError, r"shape \(2, 4\) does not fit", lambda: operator.iadd(real[0], real)),
        (ValueError, "broadcast view", lambda: operator.iadd(xp.broadcast_to(whole, (2, 3)), 1)),
        (TypeError, "float64 does not fit an array of int64", lambda: operator.itruediv(whole, 2)),
        (TypeError, "bitwise_and does not take float32 and int", lambda: real & 1),
        (TypeError, "xp.asarray", lambda: whole == [0, 1, 2]),
        (TypeError, "xp.asarray", lambda: np.arange(3) + whole),
        (TypeError, "unsupported operand", lambda: whole + "1"),
        (TypeError, "must be a clbind.Array", lambda: xp.add(1, 2)),
        (TypeError, "not with", lambda: -cl.zeros(queue, 2, "S4")),
        (ValueError, "not one value", lambda: bool(whole)),
        (cl.OpenCLError, "context", lambda: real + stranger),
    ]:
        with pytest.raises(kind, match=cause):
            mistake()
    assert whole.tolist() == [0, 1, 2] and real.tolist() == [[1] * 4] * 2
