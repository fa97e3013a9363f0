"""Which pixels a kernel reads and writes, in each kind of image and with each sampler."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

import clbind as cl

from . import samples
from .bench import Case, blank, differences, each_case, given
from .pixels import COLORS, IMAGES, IN_BUFFER, SHAPES, WHOLE
from .scalars import DTYPES

COUNT = 384
WRAPPING = "REPEAT", "MIRRORED_REPEAT"


def colors(shape, suffix, seed=0):
    size = (*shape.lengths[::-1], 4)
    if suffix == "f":
        return samples.generator(seed).uniform(-1, 1, size).astype("f4")
    return samples.random_bits(COLORS[suffix], size, seed)


class Sampling(NamedTuple):
    coordinates: str  # "int", "float" or "normalized"
    addressing: str
    filtering: str

    @property
    def flags(self):
        normalized = "TRUE" if self.coordinates == "normalized" else "FALSE"
        modes = f"CLK_ADDRESS_{self.addressing} | CLK_FILTER_{self.filtering}"
        return f"CLK_NORMALIZED_COORDS_{normalized} | {modes}"

    def sampler(self, context):
        modes = getattr(cl, f"ADDRESS_{self.addressing}"), getattr(cl, f"FILTER_{self.filtering}")
        return context.sampler(self.coordinates == "normalized", *modes)

    def positions(self, length, random):
        """In pixels. The edge between two is exact only for the nearest pixel of a plain coordinate."""
        margin = 0.5 if self.filtering == "LINEAR" else 0
        reach = {"NONE": 0, "CLAMP": 2, "CLAMP_TO_EDGE": 2}.get(self.addressing, 3 * length)
        whole = random.integers(-reach, length + reach, COUNT)
        if self.coordinates == "int":
            return whole
        exact = self.coordinates == "float" and not margin
        positions = whole + random.choice(
            [0, 2**-10, 0.5, 1 - 2**-10] if exact else [0.125, 0.25, 0.5, 0.75], COUNT
        )
        return positions.clip(margin + 0.125, length - margin - 0.125) if margin and not reach else positions

    def index(self, whole, length):
        """Where a pixel's number leads. In an image with a border after its last pixel, that is at -1."""
        if self.addressing == "REPEAT":
            return whole % length
        if self.addressing == "MIRRORED_REPEAT":
            return np.minimum(whole % (2 * length), (-1 - whole) % (2 * length))
        if self.addressing == "CLAMP":
            return np.where((whole < 0) | (whole >= length), -1, whole)
        return whole.clip(0, length - 1)

    def taps(self, positions, length):
        """The pixels that count along one axis, each with its weight."""
        if self.filtering == "NEAREST":
            return [(self.index(np.floor(positions).astype(int), length), 1)]
        first, share = np.divmod(positions - 0.5, 1)
        return [
            (self.index(first.astype(int) + k, length), weight) for k, weight in enumerate((1 - share, share))
        ]


def check_sampling(shape, suffix, sampling, bench):
    if sampling.filtering == "LINEAR" and bench.traits.embedded:
        pytest.skip("the embedded profile does not filter images of float")
    random, pixels, columns, axes = samples.generator(), colors(shape, suffix), [], []
    for length in shape.lengths[: len(shape.lengths) - shape.layered]:
        positions = sampling.positions(length, random)
        columns.append(positions / length if sampling.coordinates == "normalized" else positions)
        axes.append(sampling.taps(positions, length))
    if shape.layered:
        layers = random.integers(-2, shape.lengths[-1] + 2, COUNT)
        columns.append(
            layers if sampling.coordinates == "int" else layers + random.choice([0, 0.25, 0.49, 0.51], COUNT)
        )
        axes.append([(np.rint(columns[-1]).astype(int).clip(0, shape.lengths[-1] - 1), 1)])
    bordered, expected = np.pad(pixels, [(0, 1)] * len(axes) + [(0, 0)]).astype("f8"), 0
    for taps in product(*axes):
        indexes, weights = zip(*taps, strict=True)
        expected = expected + bordered[indexes[::-1]] * np.reshape(
            np.prod(np.broadcast_arrays(*weights), axis=0), (-1, 1)
        )
    at, out = (
        shape.addresses(columns, "i4" if sampling.coordinates == "int" else "f4"),
        blank((2, COUNT, 4), pixels.dtype),
    )
    image = shape.image(bench, cl.MEM_READ_ONLY, cl.RGBA, WHOLE[suffix], pixels)
    bench.run(COUNT, None, image, sampling.sampler(bench.queue.context), at, out)
    # The filter's precision is not defined. GPUs have weights of 8 bits, and these colors differ by up to 2.
    tolerance = 2 / 256 * len(axes) if sampling.filtering == "LINEAR" else 0
    for origin, actual in zip(("an argument", "a constant"), out, strict=True):
        wrong = np.flatnonzero(~np.all(abs(actual - expected) <= tolerance, axis=1))
        for k in wrong[:1]:
            yield (
                f"at {at[k].tolist()} in an image of {shape.lengths}, with the sampler as {origin}: "
                f"expected {expected[k].astype(out.dtype)}, got {actual[k]} ({len(wrong)} of {COUNT} wrong)"
            )


def sampling_cases(shape, suffix):
    modes = product(
        ("int", "float", "normalized"), ("NONE", "CLAMP_TO_EDGE", "CLAMP", *WRAPPING), ("NEAREST", "LINEAR")
    )
    for sampling in map(Sampling._make, modes):
        if sampling.addressing in WRAPPING and sampling.coordinates != "normalized":
            continue
        if sampling.filtering == "LINEAR" and (suffix != "f" or sampling.coordinates == "int"):
            continue
        source = shape.sampling_reader(
            suffix, "int" if sampling.coordinates == "int" else "float", sampling.flags
        )
        name = "-".join([f"read_image{suffix}", shape.name, *sampling]).lower()
        yield Case(name, source, partial(check_sampling, shape, suffix, sampling), IMAGES)


@pytest.mark.spec("Addressing and Filter Modes")
@each_case(case for shape in SHAPES for suffix in COLORS for case in sampling_cases(shape, suffix))
def test_sample(case, verify):
    verify(case)


def check_read(shape, suffix, bench):
    pixels, at = colors(shape, suffix), shape.addresses(shape.every_pixel(), "i4")
    out = blank(pixels.shape, pixels.dtype)
    bench.run(len(at), None, shape.image(bench, cl.MEM_READ_ONLY, cl.RGBA, WHOLE[suffix], pixels), at, out)
    yield from differences("the pixels, with x and the channel last", out, pixels)


@pytest.mark.spec("Built-in Image Sampler-less Read Functions")
@each_case(
    Case(f"read_image{suffix}-{shape.name}", shape.reader(suffix), partial(check_read, shape, suffix), IMAGES)
    for shape in [*SHAPES, IN_BUFFER]
    for suffix in COLORS
)
def test_read(case, verify):
    verify(case)


def check_write(shape, suffix, bench):
    """Every other pixel is written, and the rest must stay."""
    if (
        shape.name == "image2d_array"
        and bench.traits.embedded
        and "cles_khr_2d_image_array_writes" not in bench.traits.offers
    ):
        pytest.skip("the device lacks cles_khr_2d_image_array_writes")
    pixels, at = colors(shape, suffix), shape.addresses([each[::2] for each in shape.every_pixel()], "i4")
    written = given(colors(shape, suffix, seed=1).reshape(-1, 4)[::2])
    image = shape.image(bench, cl.MEM_WRITE_ONLY, cl.RGBA, WHOLE[suffix], pixels)
    bench.run(len(at), None, image, at, written)
    pixels.reshape(-1, 4)[::2] = written
    yield from differences(
        "the pixels, with x and the channel last", shape.read(bench, image, pixels), pixels
    )


def write_case(shape, suffix):
    needs = IMAGES | ({"cl_khr_3d_image_writes"} if shape.name == "image3d" else set())
    return Case(
        f"write_image{suffix}-{shape.name}", shape.writer(suffix), partial(check_write, shape, suffix), needs
    )


@pytest.mark.spec("Built-in Image Write Functions")
@each_case(write_case(shape, suffix) for shape in [*SHAPES, IN_BUFFER] for suffix in COLORS)
def test_write(case, verify):
    verify(case)


def queries(shape):
    extent = shape.lengths[: len(shape.lengths) - shape.layered]
    table = {
        f"get_image_{word}(image)": n for word, n in zip(("width", "height", "depth"), extent, strict=False)
    }
    if len(extent) > 1:
        lanes = zip("xyzw", [*extent, 0][: 2 * len(extent) - 2], strict=False)
        table |= {f"get_image_dim(image).{lane}": n for lane, n in lanes}
    if shape.layered:
        table["get_image_array_size(image)"] = shape.lengths[-1]
    return table | {
        "get_image_channel_order(image) == CLK_RGBA": 1,
        "get_image_channel_data_type(image) == CLK_FLOAT": 1,
    }


def check_queries(shape, bench):
    table = queries(shape)
    out = blank(len(table), DTYPES["int"])
    bench.run(1, None, shape.image(bench, cl.MEM_READ_ONLY, cl.RGBA, cl.FLOAT, colors(shape, "f")), out)
    for (query, expected), actual in zip(table.items(), out, strict=True):
        if actual != expected:
            yield f"{query} of an image of {shape.lengths}: expected {expected}, got {actual}"


def query_case(shape):
    body = "\n    ".join(f"out[{number}] = {query};" for number, query in enumerate(queries(shape)))
    source = f"kernel void KERNEL(read_only {shape.name}_t image, global int *out) {{\n    {body}\n}}"
    return Case(shape.name, source, partial(check_queries, shape), IMAGES)


@pytest.mark.spec("Built-in Image Query Functions")
@each_case(map(query_case, [*SHAPES, IN_BUFFER]))
def test_query(case, verify):
    verify(case)
