"""Fills and transfers in every OpenCL 1.2 format that the device offers."""

import numpy as np
import pytest

import clbind as cl

from .common import noise, shapes

pytestmark = [pytest.mark.spec("Image Format Descriptor"), pytest.mark.usefixtures("images")]

# Which of red, green, blue and alpha each order stores. An x is padding.
ORDERS = {
    cl.R: "r", cl.A: "a", cl.INTENSITY: "r", cl.LUMINANCE: "r", cl.Rx: "rx", cl.RG: "rg", cl.RA: "ra",
    cl.RGx: "rgx", cl.RGB: "rgb", cl.RGBx: "rgbx", cl.RGBA: "rgba", cl.BGRA: "bgra", cl.ARGB: "argb",
}  # fmt: skip
NORMALIZED = {cl.SNORM_INT8: "i1", cl.SNORM_INT16: "i2", cl.UNORM_INT8: "u1", cl.UNORM_INT16: "u2"}
INTEGERS = {
    cl.SIGNED_INT8: "i1", cl.SIGNED_INT16: "i2", cl.SIGNED_INT32: "i4",
    cl.UNSIGNED_INT8: "u1", cl.UNSIGNED_INT16: "u2", cl.UNSIGNED_INT32: "u4",
}  # fmt: skip
REALS = {cl.HALF_FLOAT: "f2", cl.FLOAT: "f4"}
PACKED = {cl.UNORM_SHORT_565: (5, 6, 5), cl.UNORM_SHORT_555: (5, 5, 5), cl.UNORM_INT_101010: (10, 10, 10)}
DTYPES = NORMALIZED | INTEGERS | REALS | dict(zip(PACKED, ("u2", "u2", "u4"), strict=True))


def color_for(kind):
    """Four different channels, which need the sign and the whole width of an integer type."""
    if kind in INTEGERS:
        limits = np.iinfo(INTEGERS[kind])
        return limits.max - 1, limits.min + 2, 3, limits.max // 3
    return 0.25, 0.75 if np.dtype(DTYPES[kind]).kind == "u" else -0.75, 0.125, 1.0


def stored(order, kind, color):
    """The channels before they are rounded, without the padding."""
    channels = np.array([color["rgba".index(letter)] for letter in ORDERS[order].rstrip("x")], "f8")
    if kind in PACKED:
        return channels.clip(0, 1) * (2 ** np.array(PACKED[kind]) - 1)
    if kind in NORMALIZED:
        limits = np.iinfo(NORMALIZED[kind])
        return (channels * limits.max).clip(max(limits.min, -limits.max), limits.max)
    return channels


def unpacked(kind, words):
    if kind not in PACKED:
        return words
    red, green, blue = PACKED[kind]
    return words.astype("i8") >> [green + blue, blue, 0] & 2 ** np.array([red, green, blue]) - 1


@pytest.fixture(params=ORDERS, ids=cl.enum2str)
def order(request):
    return request.param


@pytest.fixture
def kinds(ctx, order):
    formats = ctx.supported_image_formats(cl.MEM_READ_WRITE, cl.MEM_OBJECT_IMAGE2D)
    if found := [kind for kind in DTYPES if (order, kind) in formats]:
        return found
    pytest.skip(f"the device has no format of the order {cl.enum2str(order)}")


@shapes()
def test_required_formats_are_offered(ctx, shape):
    required = {(cl.RGBA, kind) for kind in (cl.UNORM_INT8, cl.UNORM_INT16, *INTEGERS, *REALS)}
    required.add((cl.BGRA, cl.UNORM_INT8))
    for flags in [cl.MEM_READ_ONLY] + [cl.MEM_WRITE_ONLY] * (shape.kind is not cl.Image3D):
        missing = required - set(ctx.supported_image_formats(flags, shape.type))
        assert [" ".join(map(cl.enum2str, each)) for each in missing] == [], "the missing formats"


def check_fill(ctx, queue, order, kind, color, slack):
    image, data = ctx.image2d(cl.MEM_READ_WRITE, order, kind, 4, 2), bytearray()
    queue.fill_image(image, *color, 0, 0, 0, 4, 2, 1)
    queue.read_image(image, True, 0, 0, 0, 4, 2, 1, 0, 0, data)
    expected = stored(order, kind, color)
    found = unpacked(kind, np.frombuffer(data, DTYPES[kind]).reshape(8, -1))[:, : len(expected)]
    if kind in (cl.SNORM_INT8, cl.SNORM_INT16):  # The two least codes both mean -1.
        found = found.clip(-np.iinfo(found.dtype).max, None)
    wanted = f"{expected.round(2).tolist()} within {slack}"
    for pixel in found.tolist():
        assert np.allclose(pixel, expected, rtol=0, atol=slack), (
            f"{color} as {cl.enum2str(kind)}: expected {wanted}, got {pixel}"
        )


def test_fill_converts_the_color(ctx, queue, order, kinds):
    for kind in kinds:
        check_fill(ctx, queue, order, kind, color_for(kind), int(kind in NORMALIZED or kind in PACKED))


@pytest.mark.spec("Conversion Rules")
@pytest.mark.parametrize("kind", NORMALIZED, ids=cl.enum2str)
def test_fill_rounds_and_saturates(ctx, device, queue, kind):
    if (cl.RGBA, kind) not in ctx.supported_image_formats(cl.MEM_READ_WRITE, cl.MEM_OBJECT_IMAGE2D):
        pytest.skip("the device lacks the format")
    slack = 0.6 if device.profile == "FULL_PROFILE" else 1
    for color in [*np.linspace(-1, 1, 24).round(3).reshape(-1, 4).tolist(), [1.01, -1.5, 300, -300]]:
        check_fill(ctx, queue, cl.RGBA, kind, color, slack)


def test_written_bytes_come_back(ctx, queue, order, kinds):
    for kind in kinds:
        image, found = ctx.image2d(cl.MEM_READ_WRITE, order, kind, 4, 2), bytearray()
        # OpenCL 1.2 leaves open whether the padding is stored.
        counts = [1] if kind in PACKED else [len(ORDERS[order]), len(ORDERS[order].rstrip("x"))]
        assert (
            image.format == (order, kind) and image.element_size / np.dtype(DTYPES[kind]).itemsize in counts
        )
        queue.write_image(image, True, 0, 0, 0, 4, 2, 1, 0, 0, data := noise(8 * image.element_size))
        queue.read_image(image, True, 0, 0, 0, 4, 2, 1, 0, 0, found)
        assert found == data.tobytes(), cl.enum2str(kind)
