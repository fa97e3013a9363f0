"""Rectangles between two volumes of bytes, against NumPy's slices."""

from support import upload


def test_read_never_shrinks_a_bytearray(ctx, queue):
    found = bytearray(b"." * 12)
    queue.read_buffer_rect(upload(ctx, b"abcd"), True, 0, 0, 0, 1, 0, 0, 2, 2, 1, 0, 0, 4, 0, found)
    assert found == b".ab..cd....."
