"""Each transfer with many combinations of its arguments, since a defect may need several of them at once.

The combinations are drawn at random, but are the same in every run. As in `transfers`, what is moved is odd
and what lies around it is even.
"""

import math
import random
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .common import COPY, RGBA8, SHAPES, aligned, box, same
from .memory import GUARD, HOMES, even, odd, patched, stored, view
from .scene import image_format, image_shape

pytestmark = pytest.mark.spec("Reading, Writing and Copying Buffer Objects")
IMAGES = pytest.mark.spec("Reading, Writing and Copying Image Objects")
KINDS = {kind.__name__: shape for kind, shape in SHAPES.items() if kind is not cl.Image1DBuffer}
CHANNELS = {cl.UNSIGNED_INT8: "u1", cl.UNSIGNED_INT16: "u2", cl.UNSIGNED_INT32: "u4"}
ORDERS = {cl.R: 1, cl.RG: 2, cl.RGBA: 4}
each_kind = pytest.mark.parametrize("kind", KINDS)


class Dice(random.Random):
    def flip(self):
        return self.random() < 0.5

    def up_to(self, most):
        """A number from 1, where each order of magnitude is as likely, and round ones are common."""
        number = int((most + 1) ** self.random())
        return number & -(1 << self.randrange(number.bit_length())) if self.flip() else number

    def offset(self, most):
        return self.up_to(most) if self.random() < 0.75 else 0


def rounds(count):
    return map(Dice, range(count))


def run(raw, dice, name, *arguments):
    """Run a command with or without an event. Its product, and words that tell which command it was."""
    event = ffi.new("cl_event *") if dice.flip() else None
    product = getattr(raw, name)(raw.queue, *arguments, 0, None, event)
    raw.wait(raw.own("Event", event[0])) if event else raw.clFinish(raw.queue)
    # Handles and addresses would differ from run to run.
    shown = [each if isinstance(each, list) or _is_plain(each) else "_" for each in arguments]
    return product, f"bytes after {name}(_, {', '.join(map(str, shown))}, ...)"


def _is_plain(value):
    return isinstance(value, int) and value < 1 << 22


def drawn_range(dice, verb):
    """The size of a pattern, and a size and two offsets that are multiples of it."""
    unit, most = (1 << dice.randrange(8), 3000) if verb == "fill" else (1, 300_000)
    return unit, unit * dice.up_to(most), unit * dice.offset(5000), unit * dice.offset(5000)


@pytest.mark.parametrize("verb", ["read", "write", "copy", "fill", "map"])
def test_buffer(raw, verb):
    for dice in rounds(60):
        unit, size, here, there = drawn_range(dice, verb)
        data, model = odd(here + size + GUARD), even(there + size + GUARD)
        source, target = (
            stored(raw, each, dice.choice(["", *HOMES, "sub_buffer"])) for each in (data, model)
        )
        patch, found = data[here : here + size], model.copy()
        if verb == "read":
            _, what = run(raw, dice, "clEnqueueReadBuffer", source, dice.flip(), here, size, found[there:])
        elif verb == "write":
            _, what = run(raw, dice, "clEnqueueWriteBuffer", target, dice.flip(), there, size, patch)
        elif verb == "copy":
            _, what = run(raw, dice, "clEnqueueCopyBuffer", source, target, here, there, size)
        elif verb == "fill":
            patch = np.resize(patch[:unit], size)
            _, what = run(raw, dice, "clEnqueueFillBuffer", target, patch, unit, there, size)
        else:
            flags = dice.choice([cl.MAP_WRITE, cl.MAP_READ | cl.MAP_WRITE, cl.MAP_WRITE_INVALIDATE_REGION])
            address, what = run(raw, dice, "clEnqueueMapBuffer", target, dice.flip(), flags, there, size)
            view(address, size)[:] = patch
            run(raw, dice, "clEnqueueUnmapMemObject", target, address)
        same(found if verb == "read" else raw.download(target), patched(model, there, patch), what)


@pytest.mark.spec("Shared Virtual Memory")
@pytest.mark.parametrize("verb", ["read", "write", "copy", "fill"])
def test_shared_virtual_memory(raw, verb):
    for dice in rounds(40):
        unit, size, here, there = drawn_range(dice, verb)
        data, model = odd(here + size + GUARD), even(there + size + GUARD)
        source, target = (raw.kept_svm(each.size) for each in (data, model))
        for address, each in (source, data), (target, model):
            raw.run("clEnqueueSVMMemcpy", raw.queue, True, address, each, each.size)
        patch, found = data[here : here + size], model.copy()
        if verb == "fill":
            patch = np.resize(patch[:unit], size)
            _, what = run(raw, dice, "clEnqueueSVMMemFill", target + there, patch, unit, size)
        else:
            ends = (
                found[there:] if verb == "read" else target + there,
                patch if verb == "write" else source + here,
            )
            _, what = run(raw, dice, "clEnqueueSVMMemcpy", dice.flip(), *ends, size)
        if verb != "read":
            raw.run("clEnqueueSVMMemcpy", raw.queue, True, found, target, found.size)
        same(found, patched(model, there, patch), what)


class Side(NamedTuple):
    """Bytes that hold a rectangle."""

    bytes: np.ndarray
    origin: list
    pitches: tuple  # as given, where 0 leaves one to the driver
    rectangle: np.ndarray  # a view of `bytes`

    @classmethod
    def drawn(cls, dice, region, make, unit=1, origin=(0, 0, 0), has_slices=True):
        row = region[0] + unit * (row_gap := dice.offset(9) * dice.flip())
        plane = row * (region[1] + (plane_gap := dice.offset(3) * dice.flip() * has_slices))
        pitches = row * bool(row_gap or dice.flip()), plane * bool(plane_gap or dice.flip()) * has_slices
        return cls.pitched(region, make, origin, pitches)

    @classmethod
    def pitched(cls, region, make, origin, pitches):
        row = pitches[0] or region[0]
        plane = pitches[1] or row * region[1]
        start = origin[0] + origin[1] * row + origin[2] * plane
        whole = make(start + region[2] * plane + GUARD)
        return cls(
            whole, list(origin), pitches, np.ndarray(region[::-1], "u1", whole, start, (plane, row, 1))
        )


def check_rectangle(raw, dice, verb, region, here, there):
    source, target, found = stored(raw, here.bytes), stored(raw, there.bytes), there.bytes.copy()
    first, second = (there, here) if verb == "write" else (here, there)
    place = first.origin, second.origin, region, *first.pitches, *second.pitches
    arguments = {
        "read": (source, dice.flip(), *place, found),
        "write": (target, dice.flip(), *place, here.bytes),
        "copy": (source, target, *place),
    }
    _, what = run(raw, dice, f"clEnqueue{verb.title()}BufferRect", *arguments[verb])
    there.rectangle[:] = here.rectangle
    same(found if verb == "read" else raw.download(target), there.bytes, what)


@pytest.mark.parametrize("verb", ["read", "write", "copy"])
def test_rectangle(raw, verb):
    for dice in rounds(80):
        region = [dice.up_to(300), dice.up_to(20), dice.up_to(6)]
        here, there = (
            Side.drawn(dice, region, make, origin=[dice.offset(5) for _ in range(3)]) for make in (odd, even)
        )
        check_rectangle(raw, dice, verb, region, here, there)


@pytest.mark.parametrize("verb", ["read", "write", "copy"])
def test_rectangle_with_each_pair_of_layouts(raw, verb):
    """Drivers take short cuts where the two sides' pitches agree, which drawn ones seldom do."""
    dice, region = Dice(0), [8, 3, 2]
    layouts = [(row, (row or region[0]) * rows) for row in (0, 8, 12, 16) for rows in (0, 3, 4, 6)]
    for first, second in product(layouts, repeat=2):
        origins = ([dice.offset(2) for _ in range(3)] for _ in range(2))
        sides = map(Side.pitched, [region] * 2, (odd, even), origins, (first, second))
        check_rectangle(raw, dice, verb, region, *sides)


def drawn_region(dice, *kinds):
    """One that fits each kind of image."""
    return [
        dice.up_to(most) if all(KINDS[kind].lengths[axis] > 1 for kind in kinds) else 1
        for axis, most in enumerate([70, 20, 6])
    ]


class Layout(NamedTuple):
    """An image format."""

    order: int
    channel: int

    @classmethod
    def drawn(cls, raw, dice, *kinds):
        """One that the device has for each kind of image."""
        raw.need_images()
        choices = set(product(ORDERS, CHANNELS))
        for kind in kinds:
            offered = np.zeros((1024, 2), "u4")
            raw.clGetSupportedImageFormats(
                raw.context, cl.MEM_READ_WRITE, KINDS[kind].type, 1024, offered, None
            )
            choices &= set(map(tuple, offered[offered[:, 0] > 0].tolist()))
        return cls(*dice.choice(sorted(choices or [RGBA8])))

    @property
    def pixel_size(self):
        return ORDERS[self.order] * np.dtype(CHANNELS[self.channel]).itemsize


def shape_of(kind, lengths, **fields):
    names = compress(["width", "height", "depth", "array_size"], KINDS[kind].sizes)
    return image_shape(KINDS[kind].type, **{"height": 0} | dict(zip(names, lengths, strict=False)), **fields)


def pixels_of(raw, image, lengths, unit):
    found = np.zeros((*lengths[::-1], unit), "u1")
    raw.run("clEnqueueReadImage", raw.queue, image, True, [0, 0, 0], lengths, 0, 0, found)
    return found


@pytest.mark.spec("Creating Image Objects")
@each_kind
@pytest.mark.parametrize("home", ["COPY_HOST_PTR", *HOMES])
def test_image_from_host_memory(raw, kind, home):
    for dice in rounds(15):
        lengths, layout = drawn_region(dice, kind), Layout.drawn(raw, dice, kind)
        lengths[2] += kind == "Image3D"
        flags, unit = HOMES.get(home, COPY), layout.pixel_size
        extent, has_slices = [lengths[0] * unit, *lengths[1:]], KINDS[kind].lengths[2] > 1
        host = Side.drawn(dice, extent, lambda size: aligned(odd(size)), unit, has_slices=has_slices)
        shape = shape_of(kind, lengths, row_pitch=host.pitches[0], slice_pitch=host.pitches[1])
        image = raw.clCreateImage(raw.context, flags, image_format(*layout), shape, host.bytes)
        what = f"bytes of an image of {lengths} pixels of {unit} bytes with the pitches {host.pitches}"
        same(pixels_of(raw, image, lengths, unit).reshape(extent[::-1]), host.rectangle, what)


class Picture:
    """An image with a margin round a region, and a model of it whose axes are z, y, x and the byte."""

    def __init__(self, raw, dice, kind, layout, region, make):
        self._raw, shape = raw, KINDS[kind]
        self.origin, behind = ([dice.offset(3) * (n > 1) for n in shape.lengths] for _ in range(2))
        self.lengths = np.sum([self.origin, region, behind], axis=0).tolist()
        self.lengths[2] += kind == "Image3D"  # Some drivers want more than one slice.
        description = shape_of(kind, self.lengths)
        self.model = make(*self.lengths[::-1], layout.pixel_size)
        self.part = self.model[box(self.origin, region)]
        self.image = raw.clCreateImage(raw.context, COPY, image_format(*layout), description, self.model)

    def check(self, patch, what):
        """The image must hold the patch in its region, and be as it was elsewhere."""
        self.part[:] = patch
        same(pixels_of(self._raw, self.image, self.lengths, self.model.shape[3]), self.model, what)


@IMAGES
@each_kind
@pytest.mark.parametrize("verb", ["read", "write"])
def test_image_and_host(raw, kind, verb):
    for dice in rounds(25):
        region, makers = drawn_region(dice, kind), (odd, even) if verb == "read" else (even, odd)
        picture = Picture(raw, dice, kind, Layout.drawn(raw, dice, kind), region, makers[0])
        depth, height, width, unit = picture.part.shape
        has_slices = KINDS[kind].lengths[2] > 1
        host = Side.drawn(dice, [width * unit, height, depth], makers[1], unit, has_slices=has_slices)
        place, given = (picture.origin, region, *host.pitches), host.bytes.copy()
        _, what = run(raw, dice, f"clEnqueue{verb.title()}Image", picture.image, dice.flip(), *place, given)
        if verb == "write":
            picture.check(host.rectangle.reshape(picture.part.shape), what)
        else:
            host.rectangle[:] = picture.part.reshape(host.rectangle.shape)
            same(given, host.bytes, what)


@IMAGES
@pytest.mark.parametrize("target_kind", KINDS)
@each_kind
def test_image_copy(raw, kind, target_kind):
    for dice in rounds(8):
        region, layout = drawn_region(dice, kind, target_kind), Layout.drawn(raw, dice, kind, target_kind)
        source = Picture(raw, dice, kind, layout, region, odd)
        target = Picture(raw, dice, target_kind, layout, region, even)
        place = source.origin, target.origin, region
        target.check(source.part, run(raw, dice, "clEnqueueCopyImage", source.image, target.image, *place)[1])


@pytest.mark.spec("Copying Between Image and Buffer Objects")
@each_kind
@pytest.mark.parametrize("to_buffer", [True, False], ids=["to_buffer", "from_buffer"])
def test_image_and_buffer(raw, kind, to_buffer):
    for dice in rounds(15):
        region = drawn_region(dice, kind)
        picture = Picture(raw, dice, kind, Layout.drawn(raw, dice, kind), region, odd if to_buffer else even)
        offset, size = picture.part.shape[3] * dice.offset(100), picture.part.size
        buffer = stored(raw, data := (even if to_buffer else odd)(offset + size + GUARD))
        place = picture.origin, region
        if to_buffer:
            _, what = run(raw, dice, "clEnqueueCopyImageToBuffer", picture.image, buffer, *place, offset)
            same(raw.download(buffer), patched(data, offset, picture.part.ravel()), what)
        else:
            _, what = run(raw, dice, "clEnqueueCopyBufferToImage", buffer, picture.image, offset, *place)
            picture.check(data[offset:-GUARD].reshape(picture.part.shape), what)


@pytest.mark.spec("Filling Image Objects")
@each_kind
def test_image_fill(raw, kind):
    for dice in rounds(15):
        region, layout = drawn_region(dice, kind), Layout.drawn(raw, dice, kind)
        picture, pixel = (
            Picture(raw, dice, kind, layout, region, even),
            odd(16).view(CHANNELS[layout.channel])[:4],
        )
        _, what = run(
            raw, dice, "clEnqueueFillImage", picture.image, pixel.astype("u4"), picture.origin, region
        )
        picture.check(pixel.view("u1")[: layout.pixel_size], what)


@pytest.mark.spec("Mapping Image Objects")
@each_kind
def test_image_map(raw, kind):
    for dice in rounds(15):
        region = drawn_region(dice, kind)
        picture = Picture(raw, dice, kind, Layout.drawn(raw, dice, kind), region, even)
        row, plane = pitches = [ffi.new("size_t *", 1) for _ in range(2)]
        arguments = picture.image, dice.flip(), cl.MAP_READ | cl.MAP_WRITE, picture.origin, region, *pitches
        address, what = run(raw, dice, "clEnqueueMapImage", *arguments)
        shape = picture.part.shape
        assert kind == "Image1D" or row[0] >= math.prod(shape[2:]), "the row pitch"
        if any(KINDS[kind].sizes[2:]):
            assert plane[0] >= math.prod(shape[2:]), "the slice pitch"
        else:
            assert plane[0] == 0, "the slice pitch"
        step = plane[0] if kind == "Image1DArray" else row[0]
        mapped = view(address, *shape, strides=(plane[0], step, shape[3], 1))
        mapped |= 1
        run(raw, dice, "clEnqueueUnmapMemObject", picture.image, address)
        picture.check(picture.part | 1, what)
