"""A second thread, or a Ctrl-C, at each step of an algorithm."""

import numpy as np
import pytest
from core.stepping import interrupt_everywhere, overtake_everywhere

import clbind as cl
from clbind import xp


@pytest.fixture
def queue():
    """One device is enough, since the steps are the host's."""
    return cl.default_queue().context.queue(cl.default_queue().device)


def test_two_draws_get_different_parts_of_the_stream(queue):
    stream = sorted(cl.default_rng(3, queue).random(8, "f4").get())

    def scenario():
        rng = cl.default_rng(3, queue)

        def draw():
            return rng.random(4, "f4").get()

        def check(first, second):
            assert sorted([*first, *second]) == stream

        return draw, draw, check

    overtake_everywhere(scenario, ("random.py",))


def test_a_sort_is_one_step_beside_an_assignment(queue, monkeypatch):
    monkeypatch.setattr(xp.sorting, "_SHORT_ROW", 1)
    monkeypatch.setattr(xp.kernels, "is_cpu", lambda queue: True)  # Short rows then take both kernels.
    versions = np.array([[9, 8, 7, 6], [0, 1, 2, 3]], "u1")
    sources = cl.to_device(queue, versions)
    xp.sort(sources[0])

    def scenario():
        array = sources[0].copy()

        def check(result, _):
            assert result.get().tolist() in np.sort(versions).tolist()

        return lambda: xp.sort(array), lambda: array.set(sources[1]), check

    overtake_everywhere(scenario, ("sorting.py",), patience=0.002)


def test_a_draw_works_after_an_interrupt(queue):
    rng = cl.default_rng(3, queue)
    rng.random(4, "f4")

    def check():
        assert len({*rng.random(4, "f4").get(), *rng.random(4, "f4").get()}) == 8

    assert "random.py" in interrupt_everywhere(lambda: (lambda: rng.random(4, "f4"), check))
