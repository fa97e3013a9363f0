"""The generator, against a model of its stream in Python."""

import copy
import pickle
import zlib
from math import erf

import numpy as np
import pytest

import clbind as cl


def philox(counter, key):
    (a, b, c, d), (first, second) = counter, key
    for _ in range(10):
        (left_high, left_low), (right_high, right_low) = (
            divmod(a * 0xD2511F53, 2**32),
            divmod(c * 0xCD9E8D57, 2**32),
        )
        a, b, c, d = right_high ^ b ^ first, right_low, left_high ^ d ^ second, left_low
        first, second = (first + 0x9E3779B9) % 2**32, (second + 0xBB67AE85) % 2**32
    return a, b, c, d


def words(seed, counters, dtype):
    *key, extra = np.random.SeedSequence(seed).generate_state(3).tolist()
    return np.array([philox((counter, 0, 0, extra), key) for counter in counters], "u4").view(dtype).ravel()


def test_the_model_gives_the_published_answers():
    assert philox((0,) * 4, (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox((2**32 - 1,) * 4, (2**32 - 1,) * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)


def test_the_stream(cases):
    rng = cl.default_rng(5, cases.queue)
    cases.same(
        rng.random((3, 333), np.float32),
        ((words(5, range(250), "u4")[:999] >> 8) / 2**24).astype("f4").reshape(3, 333),
    )
    cases.same(rng.random(5), (words(5, range(250, 253), "u8")[:5] >> 11) / 2**53)
    cases.same(
        rng.integers(-7, 10, 6), [(int(word) * 17 >> 64) - 7 for word in words(5, range(253, 256), "u8")]
    )
    cases.same(rng.integers(2**64, size=2, dtype="u8"), words(5, [256], "u8"))


@pytest.mark.parametrize("dtype, checksum", [("f4", 2200845187), ("f8", 434852778)])
def test_normal_numbers_are_accurate_and_the_same_on_every_driver(cases, dtype, checksum):
    got, bits = cl.default_rng(5, cases.queue).standard_normal(2000, dtype).get(), 8 * int(dtype[1])
    first, second = words(5, range(2000 * bits // 128), f"u{dtype[1]}").reshape(-1, 2).T
    fraction = np.finfo(dtype).nmant
    radius = np.sqrt(-2 * np.log((first.astype(dtype) + 0.5).astype("f8") / 2.0**bits)) * np.where(
        second & 1, -1, 1
    )
    angle = ((second >> bits - fraction) / 2**fraction - 0.5) * np.pi / 2
    pairs = np.array([np.cos(angle), np.sin(angle)])
    wanted = (radius * np.where(second & 2, pairs[::-1], pairs)).T.ravel()
    np.testing.assert_allclose(got, wanted, rtol=4 * np.finfo(dtype).eps)
    assert zlib.crc32(got) == checksum


def test_distributions(cases):
    rng, count = cl.default_rng(1, cases.queue), cases.length(4000)
    normal = np.vectorize(erf)(rng.standard_normal(count, "f4").get() / 2**0.5) / 2 + 0.5
    # Without redrawing, multiples of 3 would be twice as likely as the rest.
    wide = rng.integers(3 << 62, size=count, dtype="u8").get()
    for sample in normal, wide / (3 << 62):
        assert abs(np.sort(sample) - np.linspace(0, 1, count)).max() < 2 / count**0.5
    assert abs((wide % 3 == 0).mean() - 1 / 3) < 2 / count**0.5


def test_numpys_parameters(cases):
    rng = cl.default_rng([1, 2], cases.queue)
    assert rng.random().shape == rng.integers(5).shape == () and rng.random((2, 0)).shape == (2, 0)
    assert set(rng.integers(-128, -126, 99, np.int8, endpoint=True).get()) == {-128, -127, -126}
    assert set(rng.integers(2, size=99, dtype=bool).get().tolist()) == {False, True}
    columns = rng.integers([-5, 10], [[-3, 13]], (99, 2)).get().T
    assert [set(column) for column in columns] == [{-5, -4}, {10, 11, 12}]
    out, twin = cl.zeros(cases.queue, 8, "f4"), copy.copy(rng)
    rng.random(out=out[::2])
    cases.same(out[::2], twin.random(4, "f4").get())
    assert not out[1::2].get().any() and rng.random(out=out) is out
    cases.same(out, twin.random(8, "f4").get())


def test_without_doubles_floats_are_single(cases, monkeypatch):
    monkeypatch.setattr("clbind.xp.dtypes.has_doubles", lambda queue: False)
    rng = cl.default_rng(3, cases.queue)
    assert rng.random(2).dtype == np.float32
    with pytest.raises(TypeError, match="no double precision"):
        rng.random(2, np.float64)


def test_a_pickle_goes_on_where_it_was():
    (rng := cl.default_rng(3)).random(10)
    assert pickle.loads(pickle.dumps(rng)).random().get() == rng.random().get()


def test_mistakes(cases):
    rng = cl.default_rng(None, cases.queue)
    for action, kind, cause in (
        (lambda: rng.integers(3, 3), ValueError, "no integer"),
        (lambda: rng.integers(257, dtype="u1"), ValueError, "fit uint8"),
        (lambda: rng.integers(2.5), TypeError, "integer"),
        (lambda: rng.random(3, "i4"), TypeError, "float32 or float64"),
        (lambda: rng.random(3, out=cl.zeros(cases.queue, 4, "f4")), ValueError, "out must be"),
        (lambda: cl.default_rng(-1), ValueError, "negative"),
        (lambda: cl.default_rng(0, cases.queue.context), TypeError, "queue"),
    ):
        with pytest.raises(kind, match=cause):
            action()
