"""Masks and arrays of integers as indices."""

import numpy as np
import pytest

import clbind as cl
from clbind import xp
from clbind.xp import scans


def random_index(rng, shape):
    """Any mixture of parts, which NumPy may refuse."""
    parts, axis = [], 0
    while axis < len(shape) and (not parts or rng.random() < 0.85):
        kind, length = rng.integers(10), shape[axis]
        if kind < 4:
            part = rng.integers(-length, length + (rng.random() < 0.05), [(3,), (3,), (2, 1), ()][kind])
        elif kind < 6:
            part = rng.random(shape[axis : axis + kind - 3]) < 0.6
        else:
            part = [slice(None, None, -2), -1, None, ... if rng.random() < 0.7 else True][kind - 6]
        parts.append(part)
        axis += part.ndim if kind in (4, 5) else kind < 8
    return tuple(parts)


def test_any_index_reads_and_writes_as_in_numpy(cases):
    refused = 0
    for _ in range(150):
        values = cases.rng.integers(1000, size=cases.rng.integers(1, 5, cases.rng.integers(1, 5)), dtype="i4")
        array, index = cases.view_of(values), random_index(cases.rng, values.shape)
        ours = tuple(
            cases.on_device(part) if isinstance(part, np.ndarray) and cases.rng.random() < 0.7 else part
            for part in index
        )
        try:
            wanted = values[index]
        except IndexError:
            refused += 1
            with pytest.raises(IndexError):
                array[ours]
            continue
        cases.same(array[ours], wanted)
        fresh = -cases.rng.integers(1000, size=wanted.shape[cases.rng.integers(2) :], dtype="i4")
        values[index], array[ours] = fresh, cases.on_device(fresh)
        cases.same(array, values)
    assert 5 < refused < 50


def test_masks_of_many_tiles(cases):
    for dtype in cases.dtypes("f4", "? i2 f8 c16"):
        values = cases.values((7, cases.length(300)), dtype)
        array = cases.on_device(values)
        for share in 0, 0.3, 1:
            mask = cases.rng.random(values.shape) < share
            cases.same(array[cases.on_device(mask)], values[mask])
        cases.same(array[0, ::-3][cases.view_of(mask[0, ::3])], values[0, ::-3])
        mask = cases.rng.random(values.shape) < 0.5
        values[mask] = array[cases.view_of(mask)] = 1
        cases.same(array, values)


def test_a_mask_that_changes_between_the_passes_writes_no_stray_memory(cases, monkeypatch):
    flags = np.arange(cases.length(200)) == 7
    mask, running_sum = cases.on_device(flags), scans.running_sum
    monkeypatch.setattr(scans, "running_sum", lambda *given: mask[7:].fill(True) or running_sum(*given))
    assert xp.nonzero(mask)[0].size == 1 and mask.get()[7:].all()


def test_a_selection_has_the_queue_of_its_array(cases):
    mask = cl.to_device(cases.queue.context.queue(cases.queue.device), [True, False, True])
    cases.same(kept := cases.on_device(np.arange(3, dtype="f4"))[mask], np.array([0, 2], "f4"))
    assert kept.queue is cases.queue


def test_any_byte_but_zero_is_true(cases):
    octets = cases.values(300, "u1", special=True)
    cases.same(xp.nonzero(cases.on_device(octets).view(bool))[0], np.nonzero(octets)[0])


def test_assigning_a_number_by_a_mask_does_not_wait(cases):
    array = cases.on_device(values := np.arange(9, dtype="i4"))
    mask, gate = cases.on_device(values > 4), cases.queue.context.user_event()
    cases.queue.barrier(gate)
    array[mask] = values[values > 4] = -1
    gate.set_status(cl.COMPLETE)
    cases.same(array, values)


def test_nonzero(cases):
    for shape in (0,), (cases.length(500),), (3, 0), (4, 5, 6):
        values = cases.values(shape, "f4", special=True)
        for got, wanted in zip(xp.nonzero(cases.on_device(values)), np.nonzero(values), strict=True):
            cases.same(got, wanted)


def test_the_last_of_repeated_indices_wins(cases):
    places = cases.rng.integers(-300, 300, cases.length(400))
    values, array = np.zeros(300, "i4"), cl.zeros(cases.queue, 300, "i4")
    values[places] = array[cases.on_device(places)] = np.arange(places.size)
    cases.same(array, values)


def test_an_assignment_may_read_its_target(cases):
    array = cases.on_device(values := cases.rng.permutation(200))
    values[values.copy()], array[array] = values[::-1].copy(), array[::-1]
    cases.same(array, values)
    mask = cases.on_device(flags := values % 2 == 0)
    flags[flags[::-1].copy()] = mask[mask[::-1]] = False
    cases.same(mask, flags)


def test_structs_many_axes_and_access_flags(cases):
    records = np.array([(k, k / 2) for k in range(6)], [("key", "u1"), ("weight", "f4")])
    array = cl.to_device(cases.queue, records, cl.MEM_READ_ONLY)
    records[[4, 1]] = array[[4, 1]] = (9, 9.5)
    assert array[cases.on_device(records["key"] == 9)].get().tolist() == [(9, 9.5)] * 2
    assert array.get().tolist() == records.tolist()
    values = cases.values((2,) * 11, "i4")
    cases.same(cl.to_device(cases.queue, values, cl.MEM_WRITE_ONLY).T[[1, 0, 1]], values.T[[1, 0, 1]])
    cases.same(cases.on_device(values).T[[1, 0, 1]], values.T[[1, 0, 1]])


@pytest.mark.parametrize("wrong", [5, -6, 2**40, -(2**63)])
def test_an_index_out_of_range_changes_nothing(cases, wrong):
    array = cases.on_device(values := np.arange(5, dtype="i4"))
    for index in [0, wrong], cases.on_device(np.array([0, wrong])):
        for action in (
            array.__getitem__,
            lambda index: array.__setitem__(index, 7),
            lambda index: xp.take(array, index),
        ):
            with pytest.raises(IndexError, match=f"index {wrong} is out of bounds for axis 0 of length 5"):
                action(index)
    cases.same(array, values)


def test_take_and_repeat(cases):
    array = cases.view_of(values := cases.values((3, 4, 5), "i4", special=True))
    for axis, length in enumerate(values.shape):
        places, counts = cases.rng.integers(-length, length, (3, 4, 5)), cases.rng.integers(4, size=length)
        row = places[0, 0]
        cases.same(xp.take(array, cases.view_of(row), axis=axis), np.take(values, row, axis))
        for each in places, places[:1, :, :1]:
            cases.same(
                xp.take_along_axis(array, cases.view_of(each), axis=axis),
                np.take_along_axis(values, each, axis),
            )
        cases.same(xp.repeat(array, cases.on_device(counts), axis=axis), np.repeat(values, counts, axis))
        cases.same(xp.repeat(array, axis, axis=axis), np.repeat(values, axis, axis))
    cases.same(xp.repeat(array, 2), np.repeat(values, 2))


def test_an_empty_mask_fits_any_axis(cases):
    array = cases.on_device(values := np.arange(6, dtype="i4").reshape(2, 3))
    for shape, picked in ((0,), (0, 3)), ((2, 0), (0,)):
        array[mask := cases.on_device(np.ones(shape, bool))] = 9
        assert array[mask].shape == picked
    cases.same(array, values)


def test_mistakes(cases):
    array = cases.on_device(values := np.arange(6, dtype="i4").reshape(2, 3))
    for index, cause in (
        (cases.on_device(np.ones(3, bool)), "does not match"),
        (cases.on_device(np.ones(1, "f4")), "arrays of integers or bools"),
        (([0, 1], [0, 1, 2]), "cannot be broadcast"),
        (([0], 0, 0), "too many"),
    ):
        with pytest.raises(IndexError, match=cause):
            array[index]
    with pytest.raises(ValueError, match="cannot be broadcast"):
        array[[0, 1]] = [1, 2]
    with pytest.raises(ValueError, match="-1 times"):
        xp.repeat(array, -1)
    with pytest.raises(TypeError, match="must be integers"):
        xp.take(array, [True, False], axis=0)
    cases.same(array, values)
