"""Fills past the sizes and offsets that NVIDIA's driver survives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import download, upload

import clbind as cl
from clbind._core import fills

SIZE = 4096
OUT_OF_ORDER = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE


@pytest.fixture
def low_limits(monkeypatch):
    """One-byte patterns reach 40 bytes, and wide ones 2560, so that a small buffer has every case."""
    monkeypatch.setattr(fills, "LONGEST_FILL", 256)
    monkeypatch.setattr(fills, "PATTERN_LIMIT", 40)
    monkeypatch.setattr(fills, "LARGEST_SEED", 128)


@pytest.fixture
def strict(child_on_test_driver):
    """Runs code on the test driver, which refuses unsafe fills and touches little of a long one."""
    child_on_test_driver.environment["MALLOC_PERTURB_"] = "0"  # glibc would touch all of it
    return child_on_test_driver


def test_the_test_driver_refuses_unsafe_fills(strict):
    code = """
        from clbind._core import fills
        fills.LONGEST_FILL, buffer = 1 << 40, ctx.buffer(0, 3 << 30)
        for pattern, offset, size in (b"x" * 64, 0, 2**31), (b"x", 2**31 - 1, 1):
            try:
                queue.fill_buffer(buffer, pattern, offset, size)
            except cl.OpenCLError as error:
                print(error.code)
    """
    assert strict(code).stdout.split() == ["-9999", "-9999"]


def test_gigabytes_at_odd_offsets(strict):
    strict("""
        from support import eventually
        cl._core.pinned.MOST_SLABS = 0  # They would count as memory that is kept.
        G, kept = 1 << 30, control.live()["memory"]
        cases = [(0, 3 * G), (0, 5 * G), (0, 5 * G + 1), (3, 3 * G + 7), (2 * G + 1, G + 77), (4 * G + 5, 3),
                 (2 * G - 1, 1), (2 * G - 8, 16), (5 * G - 63, 130), (0, 2 * G), (G, G)]
        for length in 1, 2, 4, 64, 128:
            pattern = bytes(range(1, length + 1))
            for origin in 0, 2 * G:
                for offset, size in cases:
                    start, size = offset // length * length, -(-size // length) * length
                    whole = ctx.buffer(0, 8 * G)
                    buffer = whole.sub_buffer_region(0, origin, 6 * G) if origin else whole
                    before = control.filled_bytes()
                    event = queue.fill_buffer(buffer, pattern, start, size)
                    assert event.command_type == cl.COMMAND_FILL_BUFFER
                    assert abs(control.filled_bytes() - before - size) <= 128
                    for seam in start, start + size, *range(start, start + size, G):
                        low = max(seam - 200, 0)
                        queue.read_buffer(buffer, True, low, 400, data := bytearray())
                        inside = range(start, start + size)
                        wanted = [pattern[at % length] * (at in inside) for at in range(low, low + 400)]
                        assert list(data) == wanted, (length, origin, start, size, seam)
        del whole, buffer, event
        eventually(lambda: control.live()["memory"] == kept)
        assert not control.misuses()
    """)


def test_arrays_of_gigabytes(strict):
    strict("""
        for size in (3 << 30) + 1, (5 << 30) + 33:
            before = control.filled_bytes()
            array = cl.zeros(queue, size, "u1")
            assert abs(control.filled_bytes() - before - size) <= 128
            array[5:-1].fill(7)
            assert array[:7].get().tolist() == [0] * 5 + [7, 7]
            assert array[-80:].get().tolist() == [7] * 79 + [0]
    """)


def test_a_short_fill_is_one_command(strict):
    strict("""
        buffer = ctx.buffer(0, 5 << 30)
        for pattern, offset in (b"x", 1), (b"x", (1 << 30) + 1), (b"four", 4 << 30):
            control.reset()
            queue.fill_buffer(buffer, pattern, offset, 1000, event=False)
            assert control.all_calls() == {"clEnqueueFillBuffer": 1}
    """)


@settings(max_examples=60)
@given(
    length=st.sampled_from([1, 2, 4, 16, 64, 128]),
    ends=st.tuples(st.integers(0, SIZE), st.integers(0, SIZE)),
    out_of_order=st.booleans(),
    gated=st.booleans(),
)
def test_data_and_event(ctx, device, low_limits, length, ends, out_of_order, gated):
    queue, buffer = ctx.queue(device, OUT_OF_ORDER * out_of_order & device.properties), ctx.buffer(0, SIZE)
    start, stop = sorted(end // length * length for end in ends)
    pattern, gate = bytes(range(1, length + 1)), ctx.user_event() if gated else None
    cleared = queue.write_buffer(buffer, False, 0, bytes(SIZE), gate)
    event = queue.fill_buffer(buffer, pattern, start, stop - start, cleared)
    if gate:
        assert event.command_execution_status == cl.QUEUED
        gate.set_status(cl.COMPLETE)
    event.wait()
    assert event.command_type == (cl.COMMAND_FILL_BUFFER if stop > start else cl.COMMAND_MARKER)
    wanted = bytes(start) + pattern * ((stop - start) // length) + bytes(SIZE - stop)
    assert download(ctx.queue(device), buffer).tobytes() == wanted


def test_a_fill_that_fails_writes_no_part(ctx, queue, low_limits):
    buffer, gate = upload(ctx, bytes(SIZE)), ctx.user_event()
    event = queue.fill_buffer(buffer, b"x", 1, SIZE - 2, gate)
    gate.set_status(-1)
    with pytest.raises(cl.OpenCLError, match="status -1"):
        event.wait()
    mapped = queue.map_buffer(buffer, True, cl.MAP_READ, SIZE - 8)
    with mapped, pytest.raises(cl.OpenCLError, match="mapped"):
        queue.fill_buffer(buffer, b"x", 1, SIZE - 2)
    assert not np.any(download(queue, buffer))
