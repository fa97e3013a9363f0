"""On Oclgrind, any stray access or data race fails a test of this folder."""

import numpy as np
import pytest
from support import driver_of

import clbind as cl
from clbind.xp import histograms, kernels, scans, sorting, tiles


@pytest.fixture(scope="session")
def watched_context(device):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCLGRIND_DATA_RACES", "1")
        return device.platform.context(None, [device])


@pytest.fixture
def queue(watched_context, device, capfd):
    yield (queue := watched_context.queue(device))
    queue.finish()
    if driver_of(device)[0] == "oclgrind":
        assert not [line for line in capfd.readouterr().err.splitlines() if not line.endswith(" generated.")]


@pytest.fixture
def small_tiles(monkeypatch, device):
    """A few thousand elements take as many levels as billions would. A GPU keeps its tiles."""
    if driver_of(device)[0] == "oclgrind":
        monkeypatch.setattr(kernels, "group_size", lambda queue, kernel=None, most=256: min(most, 16))
        monkeypatch.setattr(tiles, "_MOST_ITEMS", 5)
    monkeypatch.setattr(scans, "_CPU_SPAN", 20)
    monkeypatch.setattr(sorting, "_SERIAL_SPAN", 100)
    monkeypatch.setattr(histograms, "_LOCAL_BINS", 16)


class Cases:
    """Seeded operands, on the host and on the device."""

    def __init__(self, queue):
        self.queue, self.rng = queue, np.random.default_rng(17)
        self.is_simulated = driver_of(queue.device)[0] == "oclgrind"

    def dtypes(self, few, more):
        """A CPU driver takes up to a second to build a kernel, so it gets only the few."""
        return map(np.dtype, few.split() + ([] if kernels.is_cpu(self.queue) else more.split()))

    def length(self, simulated):
        """A length that takes several tiles."""
        return simulated if self.is_simulated else simulated * 101

    def values(self, shape, dtype, special=False):
        """Small whole numbers, whose sums are exact; or with `special`, any bits and many ties."""
        dtype = np.dtype(dtype)
        if dtype.kind == "c":
            return self.values((*np.ravel(shape).astype(int), 2), f"f{dtype.itemsize // 2}", special).view(
                dtype
            )[..., 0]
        made = np.asarray(
            self.rng.integers(-3 * (dtype.kind in "if"), 2 if dtype.kind == "b" else 4, shape), dtype
        )
        if special and dtype.kind != "b":
            bits = np.frombuffer(self.rng.bytes(made.nbytes), dtype).reshape(made.shape)
            made = np.where(self.rng.random(shape) < 0.6, bits, made)
        if special and dtype.kind == "f":
            rare = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
            made = np.where(self.rng.random(shape) < 0.2, self.rng.choice(rare, shape), made)
        return made

    def on_device(self, values):
        return cl.to_device(self.queue, values)

    def view_of(self, values):
        """The values in a view with an offset, gaps, reversed axes and another order of axes."""
        order, steps = self.rng.permutation(values.ndim), self.rng.choice([1, 1, 2, -1], values.ndim)
        room = np.zeros([abs(steps[axis]) * values.shape[axis] + 1 for axis in order], values.dtype)
        inner, back = (slice(1, None),) * values.ndim, np.argsort(order).tolist()
        index = (*(slice(None, None, int(step)) for step in steps), ...)
        room[(*inner, ...)].transpose(back)[index] = values
        return self.on_device(room)[inner].transpose(back)[index]

    @staticmethod
    def same(got, wanted):
        """Equal in shape, dtype and value, and in the sign of each real zero."""
        assert isinstance(got, cl.Array)
        np.testing.assert_array_equal(got := got.get(), wanted := np.asarray(wanted), strict=True)
        if wanted.dtype.kind == "f":
            assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all()


@pytest.fixture
def cases(queue, small_tiles):
    return Cases(queue)


@pytest.fixture
def full_size_cases(queue):
    return Cases(queue)
