"""Making, rearranging and describing arrays."""

import numpy as np
import pytest

import clbind as cl
import clbind.xp as xp


@pytest.fixture
def cases(full_size_cases):
    return full_size_cases


@pytest.mark.parametrize(
    "name, args, options",
    [
        ("arange", (5,), {}),
        ("arange", (9, -4, -3), {}),
        ("arange", (3, 3), {}),
        ("arange", (0, 1, 0.25), {}),
        ("arange", (2**63, 2**63 + 3), {"dtype": "u8"}),
        ("linspace", (0, 1, 5), {}),
        ("linspace", (2, 3, 1), {}),
        ("linspace", (0, 2j, 4), {"endpoint": False}),
        ("linspace", (-3, 3, 5), {"dtype": "i4"}),
        ("eye", (3,), {}),
        ("eye", (2, 4), {"k": 1}),
        ("eye", (3, 2), {"k": -9}),
        ("full", ((2, 1), True), {}),
        ("full", (3, 1j), {}),
        ("ones", (2,), {"dtype": "i1"}),
        ("zeros", ((),), {}),
        ("asarray", ([[1, 2]],), {}),
    ],
    ids=str,
)
def test_creation(cases, queue, name, args, options):
    made = getattr(xp, name)(*args, **options, device=queue)
    cases.same(made, getattr(np, name)(*args, **options))
    assert made.device == queue


@pytest.mark.parametrize(
    "work",
    [
        lambda a: np.concatenate([a, a[:1].astype("f8")]),
        lambda a: np.concatenate([a, a.T], axis=None),
        lambda a: np.stack([a, a], -2),
        lambda a: np.roll(a, 5),
        lambda a: np.roll(a, (1, -6), (0, 2)),
        lambda a: np.tile(a, (2, 1, 0, 1)),
        lambda a: np.tile(a, 2),
        lambda a: np.flip(a, (0, 2)),
        lambda a: np.moveaxis(a, (0, 1), (2, 0)),
        lambda a: np.expand_dims(a, -1),
        lambda a: a[:1, :, :1].squeeze(),
        lambda a: np.broadcast_to(a[0, :, :1], (2, 3, 5)),
        lambda a: a.swapaxes(0, -1).ravel(),
        lambda a: a.flatten(),
        lambda a: np.tril(a, 1),
        lambda a: np.triu(a, -1),
        lambda a: np.meshgrid(a[0, 0], a[0, :, 0], a[:, 0, 0])[1],
        lambda a: np.where(a > 3, a, 0),
        lambda a: a.clip(2, a[0, 1]),
        lambda a: a.astype("i1").clip(np.int16(300)),
        lambda a: a[range(1, -1, -1)].conjugate() * (None not in a),
        lambda a: np.round(a / 8, 1),
        lambda a: np.full_like(a, 7, shape=2),
        lambda a: np.add.reduce(a),
        lambda a: np.unique(np.where(a > 9, np.nan, a % 3)),
        lambda a: np.vstack([np.hstack([a[0, 0], a[1, 1]])] * 2),
        lambda a: np.outer(a[0], np.rint(a[1] / 4)),
        lambda a: np.where(a > 20)[2],
        lambda a: np.add(a, 0.1, dtype="f8"),
        lambda a: a + np.asarray([1], "f4", like=a),
        lambda a: np.float32(2) * a,
        lambda a: np.multiply(a, a[0], out=np.empty_like(a)),
        lambda a: np.mean(a, (0, 1), "f8"),
        lambda a: np.clip(a, 2, 9, out=a[::-1]),
        lambda a: np.add.reduce(a, out=a[1]),
        lambda a: np.matmul(a[0, :, :3], a[0], out=a[0]),
        lambda a: np.divide(a, a[0], out=a, where=a[0] > 0),
        lambda a: np.diff(a, axis=1, prepend=np.float32(5)),
        lambda a: np.concatenate(np.unique(np.where(a > 9, np.nan, a % 3).ravel(), True, True, True)[1:]),
        lambda a: a[:, ::-1].sort(1) or a,
        lambda a: a.astype("u1").view(bool).sum(),
    ],
)
def test_numpys_functions_stay_on_the_device(cases, work):
    values = np.arange(24, dtype="f4").reshape(2, 3, 4)
    got, wanted = work(cases.on_device(values)), work(values)
    assert isinstance(got, cl.Array) and (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got.get(), wanted, rtol=1e-6)


def test_numpy_compares_with_expected_values(cases):
    array = cases.on_device(values := np.array([1, np.inf, np.nan, 3], "f4"))
    assert np.isclose(array, values * np.array([1.000001, -1, 1, 1.1], "f4")).tolist() == [True] + [False] * 3
    assert np.allclose(values, array, equal_nan=True) and np.array_equal(array[:2], values[:2])
    assert not np.array_equal(array, values) and not np.array_equal(array[:1], 1)


def test_numpy_raises_where_it_would_download(cases):
    array = cases.on_device(np.ones((2, 2)))
    for cause, work in [
        ("numpy.linalg.inv does not run", np.linalg.inv),
        ("numpy.cbrt does not run", np.cbrt),
        ("numpy.add.at does not run", lambda a: np.add.at(a, 0, 1)),
        ("out must be a clbind.Array", lambda a: a.sum(out=np.ones(()))),
        ("float64 does not fit an array of int64", lambda a: a.sum(out=a[0, 0].view("i8"))),
        ("take casting", lambda a: np.add(a, 1, casting="no")),
        ("take order='F'", lambda a: np.reshape(a, 4, "F")),
    ]:
        with pytest.raises(TypeError, match=cause):
            work(array)


def test_arrays_in_lists_are_not_downloaded(cases, monkeypatch):
    table, row = cases.on_device(np.zeros((4, 2), "f4")), cases.on_device(np.array([1, 0]))
    downloads, get = [], cl.Array.get
    monkeypatch.setattr(cl.Array, "get", lambda array: downloads.append(array) or get(array))
    table.fill(row[0])
    table[:2] = [row, [row[1], 7]]
    table[[3]] = [row]
    assert not downloads
    assert table[[row[0], row[1], 2, 3]].tolist() == [[0, 7], [1, 0], [1, 1], [1, 0]]
    assert len(downloads) == 2  # the check of the indices, and the result


def test_what_is_copied(cases, queue):
    array, other = cases.on_device(np.zeros((2, 3), "f4")), queue.context.queue(queue.device)
    assert xp.asarray(array) is xp.astype(array, xp.float32, copy=False) is array.to_device(queue) is array
    copies = [xp.asarray(array, copy=True), array.astype("f4"), xp.reshape(array, (6,), copy=True)]
    copies += [
        array.to_device(other),
        xp.asarray([array, array]),
        xp.roll(array, 0, axis=()),
        xp.diff(array, n=0),
    ]
    views = [xp.reshape(array, (6,), copy=False), array.mT, *xp.unstack(array, axis=1)]
    array += 1
    assert not any(each.get().any() for each in copies) and all(each.get().all() for each in views)
    assert copies[3].queue == other
    for needs_one in lambda: xp.reshape(array.T, (6,), copy=False), lambda: xp.asarray([1], copy=False):
        with pytest.raises(ValueError, match=r"no view|without a copy"):
            needs_one()


def test_parts_are_views(cases):
    array = cases.on_device(np.array([1 + 2j, 3 + 4j], "c8"))
    array.real[0] = 9
    array[::-1].imag += array.real
    assert array.tolist() == [9 + 5j, 3 + 13j] and array.real.imag.tolist() == [0, 0]


def test_numbers_of_arrays(cases):
    array = cases.on_device(np.array([0, 2, 5]))
    assert (bool(array[0]), int(array[1]), float(array[2]), complex(array[1])) == (False, 2, 5.0, 2 + 0j)
    assert "abc"[array[1]] == "c" and f"{array[2]:03}" == "005" and array[2:].item() == 5
    assert 5 in array and 4 not in array
    with pytest.raises(TypeError, match="no axes"):
        float(array)


def test_dtype_rules():
    assert xp.result_type(xp.uint8, xp.int8) == xp.int16 and xp.result_type(xp.float32, 1j, 3) == xp.complex64
    assert xp.can_cast(xp.uint8, xp.int16) and not xp.can_cast(xp.int8, xp.uint64)
    assert xp.isdtype(xp.uint8, ("bool", "integral")) and not xp.isdtype(xp.bool, "numeric")
    assert (xp.finfo(xp.complex64).eps, xp.iinfo(xp.int8).min) == (2**-23, -128)


def test_a_device_without_doubles(device, monkeypatch):
    queue = device.platform.context(None, device).queue(device)
    monkeypatch.setitem(vars(queue._state.device), "extensions", "")
    info, whole = xp.__array_namespace_info__(), xp.arange(3, device=queue)
    assert info.default_dtypes(device=queue)["real floating"] == xp.float32
    assert [*info.dtypes(device=queue, kind=("real floating", "complex floating"))] == [
        "float32",
        "complex64",
    ]
    made = whole / 2, whole.mean(), xp.asarray(0.5, device=queue), xp.linspace(0, 1, 3, device=queue)
    assert all(each.dtype == xp.float32 for each in made)
    for double in (
        lambda: whole.astype("f8"),
        lambda: -cl.zeros(queue, 1, "f8"),
        lambda: xp.ones_like(whole, dtype="f8"),
    ):
        with pytest.raises(TypeError, match="no double precision"):
            double()
