"""The `setf` format and the region arithmetic, against plain models."""

import itertools
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import download

import clbind as cl
from clbind._native.numbers import unsigned_each
from clbind._native.regions import Rectangle

TYPES = {
    "c": "char",
    "C": "uchar",
    "s": "short",
    "S": "ushort",
    "i": "int",
    "I": "uint",
    "l": "long",
    "L": "ulong",
}
BITS = {"c": 8, "s": 16, "i": 32, "l": 64}
DECLARED = "cCsSiIlLf"
PARAMETERS = ", ".join(f"{name} {letter}" for letter, name in TYPES.items())
SOURCE = f"""kernel void echo(global long *out, {PARAMETERS}, float f) {{
    {" ".join(f"out[{index}] = {letter};" for index, letter in enumerate(TYPES))} out[8] = as_uint(f);
}}"""


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(SOURCE)


def fitting(letter):
    if letter == "f":
        return st.floats(width=32, allow_nan=False)
    low, high = -(2 ** (BITS[letter.lower()] - 1)), 2 ** BITS[letter.lower()] - 1
    return st.integers(low, high) | st.sampled_from([low, -low - 1, -low, high, -1.0])


def as_the_kernel_sees(letter, value):
    if letter == "f":
        return struct.unpack("=I", struct.pack("=f", value))[0]
    bits = BITS[letter.lower()]
    raw = int(value) % 2**bits
    return raw - 2**bits if raw >> bits - 1 and (letter.islower() or bits == 64) else raw


def launched(queue, kernel, out):
    queue.nd_range_kernel(kernel, None, [1])
    return download(queue, out, "i8").tolist()


@given(
    values=st.tuples(*map(fitting, DECLARED)),
    spelling=st.tuples(*(st.sampled_from([each, each.swapcase(), f" {each}  "]) for each in TYPES)),
)
def test_setf_passes_the_bits_whatever_the_signs_and_spaces(program, queue, values, spelling):
    kernel, out = program.kernel("echo"), queue.context.buffer(0, 72)
    kernel.setf(f"m{''.join(spelling)}f", out, *values)
    assert launched(queue, kernel, out) == list(map(as_the_kernel_sees, DECLARED, values))


@given(index=st.integers(0, 7), excess=st.integers(1, 2**70), below=st.booleans())
def test_setf_out_of_range_changes_nothing(program, queue, index, excess, below):
    kernel, out, bits = program.kernel("echo"), queue.context.buffer(0, 72), BITS[DECLARED[index].lower()]
    kernel.setf("m" + DECLARED, out, *[0] * 9)
    values = [1] * 9
    values[index] = -(2 ** (bits - 1)) - excess if below else 2**bits - 1 + excess
    with pytest.raises(OverflowError, match=f"argument {index + 1} of echo.*{values[index]}"):
        kernel.setf("m" + DECLARED, out, *values)
    assert launched(queue, kernel, out) == [0] * 9


@given(
    index=st.integers(0, 9), letter=st.sampled_from("cCsSiIlLhfdmaze") | st.characters(exclude_characters=" ")
)
def test_setf_accepts_only_letters_that_match_the_declaration(program, index, letter):
    kernel, letters = program.kernel("echo"), ("m" + DECLARED)[:index] + letter
    values = [None, *[0] * index]
    if letter in ["m", "cC", "cC", "sSh", "sSh", "iI", "iI", "lL", "lL", "f"][index]:
        assert kernel.setf(letters, *values) is None
    elif letter in "cCsSiIlLhfdmaze":
        with pytest.raises(cl.OpenCLError, match=f"INVALID_ARG_(SIZE|VALUE): argument {index} of echo"):
            kernel.setf(letters, *values)
    else:
        with pytest.raises(ValueError, match="which is none of"):
            kernel.setf(letters, *values)


def triples(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


@st.composite
def rectangles(draw):
    """A rectangle, and the offsets of its bytes."""
    origin, lengths = draw(triples(0, 2)), draw(triples(1, 4))
    row_gap, slice_gap = (draw(st.none() | st.integers(0, 6)) for _ in range(2))
    row = lengths[0] + (row_gap or 0)
    layer = row * lengths[1] + (slice_gap or 0)
    pitches = 0 if row_gap is None else row, 0 if slice_gap is None else layer
    axes = (range(start, start + length) for start, length in zip(origin, lengths, strict=True))
    offsets = {x + y * row + z * layer for x, y, z in itertools.product(*axes)}
    return Rectangle(origin, lengths, *pitches, "it", "test"), offsets


@given(rectangles())
def test_bounds_and_size(drawn):
    rectangle, offsets = drawn
    assert (rectangle.start, rectangle.stop, rectangle.size) == (min(offsets), max(offsets) + 1, len(offsets))


@given(rectangles(), st.integers(1, 12))
def test_touches(drawn, length):
    rectangle, offsets = drawn
    for start in range(-length - 1, rectangle.stop + 2):
        assert rectangle.touches(start, start + length) != offsets.isdisjoint(range(start, start + length))


@given(rectangles(), rectangles())
def test_overlaps(first, second):
    (one, offsets), (other, others) = first, second
    clashes = {mine - theirs for mine in offsets for theirs in others}
    shifts = range(min(clashes) - 2, max(clashes) + 3)
    assert {shift for shift in shifts if one.overlaps(other, shift)} == clashes


SIZES = st.integers(0, 8) | st.integers(0, 64).map(lambda bits: 2**bits - 1)


@given(st.tuples(SIZES, SIZES, SIZES), st.tuples(*[SIZES.filter(bool)] * 3), SIZES, SIZES)
def test_nothing_that_is_accepted_wraps_in_c(origin, lengths, row_pitch, slice_pitch):
    row = row_pitch or lengths[0]
    layer = slice_pitch or row * lengths[1]
    end = sum((start + n) * step for start, n, step in zip(origin, lengths, (1, row, layer), strict=True))
    well_formed = row >= lengths[0] and layer >= row * lengths[1]
    try:
        rectangle = Rectangle(origin, lengths, row_pitch, slice_pitch, "it", "test")
    except cl.OpenCLError as failure:
        assert failure.code == cl.INVALID_VALUE
        assert not well_formed or end >= 2**62
    else:
        assert well_formed and end < 2**64
        assert rectangle.size == math.prod(lengths)


@given(st.tuples(*[SIZES | st.integers(-2, 2**65) | st.sampled_from([-1, 2**64, 4.0])] * 3))
def test_coordinates_take_exactly_what_fits_a_size(numbers):
    triple = unsigned_each("x", "y", "z")
    if all(0 <= number < 2**64 for number in numbers):
        assert [(type(number), number) for number in triple(numbers)] == [(int, each) for each in numbers]
    else:
        with pytest.raises(OverflowError):
            triple(numbers)
