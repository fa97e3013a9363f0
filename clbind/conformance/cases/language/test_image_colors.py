"""How reads and writes convert colors, for each channel type and in every order that the device has it."""

from functools import partial

import numpy as np
import pytest

import clbind as cl

from . import samples
from .answers import Answer, first_fault, with_flushed_results
from .bench import Case, blank, differences, each_case, given
from .pixels import COLORS, IMAGES, Shape
from .rounding import near_ties, to_real
from .scalars import DTYPES, REALS, limits

PLANE = Shape("image2d", cl.MEM_OBJECT_IMAGE2D, (32, 16))
COUNT = 512
# The channels in memory, and those that a read gives as red, green, blue and alpha
ORDERS = {
    "R": ("r", "r001"), "A": ("a", "000a"), "RG": ("rg", "rg01"), "RA": ("ra", "r00a"),
    "RGBA": ("rgba", "rgba"), "BGRA": ("bgra", "rgba"), "ARGB": ("argb", "rgba"), "ABGR": ("abgr", "rgba"),
    "INTENSITY": ("r", "rrrr"), "LUMINANCE": ("r", "rrr1"),
}  # fmt: skip
# How a channel is stored, and the suffix of the functions for it
TYPES = {
    "UNORM_INT8": ("uchar", "f"), "UNORM_INT16": ("ushort", "f"), "SNORM_INT8": ("char", "f"),
    "SNORM_INT16": ("short", "f"), "HALF_FLOAT": ("half", "f"), "FLOAT": ("float", "f"),
    "SIGNED_INT8": ("char", "i"), "SIGNED_INT16": ("short", "i"), "SIGNED_INT32": ("int", "i"),
    "UNSIGNED_INT8": ("uchar", "ui"), "UNSIGNED_INT16": ("ushort", "ui"), "UNSIGNED_INT32": ("uint", "ui"),
}  # fmt: skip


def orders(bench, flags, channel_type):
    formats = bench.queue.context.supported_image_formats(flags, PLANE.type)
    found = [order for order in ORDERS if (getattr(cl, order), getattr(cl, channel_type)) in formats]
    return found or pytest.skip(f"the device lacks images of {channel_type}")


def spread(values, channels):
    """A row for each pixel. Each of the first values comes to every channel."""
    return np.column_stack([np.roll(np.resize(values, COUNT), -37 * k) for k in range(channels)])


def as_read(channel_type, traits, stored):
    name, _ = TYPES[channel_type]
    if "NORM" in channel_type:
        value = np.maximum(stored / limits(name)[1], -1)
        return [Answer(value, np.where(np.isin(value, [-1, 0, 1]), 0, 2 if traits.embedded else 1.5))]
    return with_flushed_results([Answer(stored)], name) if name == "float" else [Answer(stored)]


def read(bench, order, channel_type, pixels, at):
    color = COLORS[TYPES[channel_type][1]]
    at, out = PLANE.addresses(at, "i4"), blank((2, len(at[0]), 4), DTYPES[color])
    image = PLANE.image(bench, cl.MEM_READ_ONLY, getattr(cl, order), getattr(cl, channel_type), pixels)
    sampler = bench.queue.context.sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST)
    bench.run(len(at), None, image, sampler, at, out)
    return out[0]


def check_read(channel_type, bench):
    name, _ = TYPES[channel_type]
    every_byte = np.arange(256).astype(DTYPES[name])
    values = np.concatenate([samples.edges(name, 1), every_byte, samples.random_bits(name, COUNT)])
    for order in orders(bench, cl.MEM_READ_ONLY, channel_type):
        channels, sources = ORDERS[order]
        pixels = spread(values, len(channels))
        colors = read(bench, order, channel_type, pixels, PLANE.every_pixel())
        for lane, (source, actual) in enumerate(zip(sources, colors.T.copy(), strict=True)):
            stored = pixels[:, max(channels.find(source), 0)]
            fixed = [Answer(np.full(COUNT, source == "1", actual.dtype))]
            answers = as_read(channel_type, bench.traits, stored) if source in channels else fixed
            yield from first_fault(f"{order}, lane {lane}", answers, actual, stored)


def check_border(channel_type, bench):
    outside = np.array([[-1, PLANE.lengths[0], 0, 0], [0, 0, -1, PLANE.lengths[1]]])
    for order in orders(bench, cl.MEM_READ_ONLY, channel_type):
        channels, sources = ORDERS[order]
        pixels = np.ones((COUNT, len(channels)), DTYPES[TYPES[channel_type][0]])
        colors = read(bench, order, channel_type, pixels, outside)
        yield from differences(f"{order}, by side and lane", colors, [0, 0, 0, int(sources[3] == "1")])


def check_srgb(bench):
    """Encoded again, each color must lie within half a step of the stored one. Alpha is linear."""
    pixels = spread(np.arange(256, dtype="u1"), 4)
    colors = read(bench, "sRGBA", "UNORM_INT8", pixels, PLANE.every_pixel()).astype("f8")
    encoded = np.where(colors < 0.0031308, 12.92 * colors, 1.055 * colors ** (1 / 2.4) - 0.055)
    encoded[:, 3] = colors[:, 3]
    yield from differences("the colors encoded again, by pixel and lane", np.rint(255 * encoded), pixels)


def colors_for(channel_type):
    name, suffix = TYPES[channel_type]
    color, random = COLORS[suffix], samples.generator()
    if suffix != "f":
        inside = samples.random_bits(name, 128).astype(DTYPES[color])
        return np.concatenate([samples.edges(name, 1).astype(inside.dtype), inside, *samples.operands(color)])
    rest = random.uniform(-1.1, 1.1, COUNT).astype("f4")
    ties = random.permutation(near_ties("float", "half"))[: 256 if name == "half" else 0]
    return np.concatenate([samples.edges("float", 1), ties, rest])


def as_written(channel_type, traits, color):
    name, _ = TYPES[channel_type]
    if name in REALS:
        answers = [answer for mode in ("_rte", "_rtz") for answer in to_real(name, mode, traits, color)]
        return with_flushed_results(answers, name)
    least, most = limits(name)
    if "NORM" not in channel_type:
        return [Answer(color.astype("i8").clip(least, most))]
    scaled = np.nan_to_num(color.astype("f8")) * most
    # The result may be 0.6 from the scaled color. Below -1 it may be either of the two codes for -1.
    nearest = [Answer(np.rint(scaled + step).clip(least, most)) for step in (0, -0.1, 0.1)]
    return [*nearest, Answer(-most, where=(scaled < -most) & (least < 0))]


def check_write(channel_type, of_nan, bench):
    name, _ = TYPES[channel_type]
    values = colors_for(channel_type)
    colors, at = (
        given(spread(values[np.isnan(values) == of_nan], 4)),
        PLANE.addresses(PLANE.every_pixel(), "i4"),
    )
    for order in orders(bench, cl.MEM_WRITE_ONLY, channel_type):
        channels, sources = ORDERS[order]
        # Where one channel stands for several, it is not said which of them is stored.
        written = given(colors[:, ["rgba".index(each) if each in channels else 3 for each in sources]])
        written = written if order in ("INTENSITY", "LUMINANCE") else colors
        pixels = blank((COUNT, len(channels)), DTYPES[name])
        image = PLANE.image(bench, cl.MEM_WRITE_ONLY, getattr(cl, order), getattr(cl, channel_type), pixels)
        bench.run(COUNT, None, image, at, written)
        for channel, actual in zip(channels, PLANE.read(bench, image, pixels).T.copy(), strict=True):
            color = written[:, "rgba".index(channel)]
            answers = as_written(channel_type, bench.traits, color)
            yield from first_fault(f"{order}, channel {channel}", answers, actual, color)


def cases():
    flags = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST"
    for channel_type, (_, suffix) in TYPES.items():
        name, reader = f"image{suffix}-{channel_type.lower()}", PLANE.sampling_reader(suffix, "int", flags)
        yield Case(f"read_{name}", reader, partial(check_read, channel_type), IMAGES)
        yield Case(f"read_{name}-border", reader, partial(check_border, channel_type), IMAGES)
        for of_nan in (False, True) if suffix == "f" else (False,):
            check = partial(check_write, channel_type, of_nan)
            yield Case(f"write_{name}{'-nan' * of_nan}", PLANE.writer(suffix), check, IMAGES)
    yield Case("read_imagef-srgba", PLANE.sampling_reader("f", "int", flags), check_srgb, IMAGES)


@pytest.mark.spec("Conversion Rules")
@each_case(cases())
def test_conversion(case, verify):
    verify(case)
