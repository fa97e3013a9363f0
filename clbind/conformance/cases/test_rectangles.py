"""Rectangles between two volumes of bytes, against NumPy's slices."""

import pytest

from .common import box, download, noise, same, upload

pytestmark = pytest.mark.spec("Reading, Writing and Copying Buffer Objects")

FIRST, SECOND = (4, 5, 16), (5, 7, 12)  # as NumPy shapes
PITCHES = 16, 5 * 16, 12, 7 * 12
placements = pytest.mark.parametrize(
    ("here", "there", "lengths"),
    [
        pytest.param((0, 0, 0), (0, 0, 0), (1, 1, 1), id="one byte"),
        pytest.param((3, 2, 1), (1, 4, 2), (9, 1, 1), id="row"),
        pytest.param((15, 0, 0), (11, 1, 0), (1, 5, 1), id="column"),
        pytest.param((3, 1, 1), (2, 3, 2), (7, 3, 2), id="inner block"),
        pytest.param((10, 2, 2), (6, 4, 3), (6, 3, 2), id="last corner"),
    ],
)


@placements
@pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "queued"])
def test_read(ctx, queue, here, there, lengths, blocking):
    source, found, model = noise(*FIRST), noise(*SECOND, seed=1), noise(*SECOND, seed=1)
    event = queue.read_buffer_rect(upload(ctx, source), blocking, *here, *there, *lengths, *PITCHES, found)
    if not blocking:
        event.wait()
    model[box(there, lengths)] = source[box(here, lengths)]
    same(found, model)


@placements
@pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "queued"])
def test_write(ctx, queue, here, there, lengths, blocking):
    model, source = noise(*FIRST), noise(*SECOND, seed=1)
    buffer = upload(ctx, model)
    queue.write_buffer_rect(buffer, blocking, *here, *there, *lengths, *PITCHES, source)
    model[box(here, lengths)] = source[box(there, lengths)]
    same(download(queue, buffer), model.ravel())


@placements
def test_copy(ctx, queue, here, there, lengths):
    source, model = noise(*FIRST), noise(*SECOND, seed=1)
    target = upload(ctx, model)
    queue.copy_buffer_rect(upload(ctx, source), target, *here, *there, *lengths, *PITCHES)
    model[box(there, lengths)] = source[box(here, lengths)]
    same(download(queue, target), model.ravel())


def test_copy_between_interleaved_regions_of_one_buffer(ctx, queue):
    buffer = upload(ctx, b"ab..cd..ef..")
    queue.copy_buffer_rect(buffer, buffer, 0, 0, 0, 2, 0, 0, 2, 3, 1, 4, 0, 4, 0)
    assert download(queue, buffer).tobytes() == b"ababcdcdefef"


def test_copy_between_sub_buffers(ctx, device, queue):
    origin = device.mem_base_addr_align // 8
    source, target = (upload(ctx, bytes(origin) + each) for each in (b"ab..cd..", b"--------"))
    parts = [each.sub_buffer_region(0, origin, 8) for each in (source, target)]
    queue.copy_buffer_rect(*parts, 0, 0, 0, 1, 0, 0, 2, 2, 1, 4, 0, 4, 0)
    assert download(queue, target)[origin:].tobytes() == b"-ab--cd-"


def test_pitch_zero_means_no_gaps(ctx, queue):
    source, found = noise(*FIRST), bytearray()
    queue.read_buffer_rect(upload(ctx, source), True, 3, 1, 1, 0, 0, 0, 7, 3, 2, *PITCHES[:2], 0, 0, found)
    assert found == source[1:3, 1:4, 3:10].tobytes()
