"""A driver that blocks its caller when it is full, as NVIDIA's does, never gets that much."""

import asyncio

import numpy as np
import pytest
from support import download, eventually, force_staging, lasting_kernel, needs_own_threads, upload

import clbind as cl
from clbind._core import transfers
from clbind._schedule import crowding


@pytest.fixture
def crowded(device, monkeypatch):
    needs_own_threads(device)
    monkeypatch.setattr(crowding, "MOST_PAGES", 4)
    monkeypatch.setattr(crowding, "COMMANDS_PER_REVIEW", 10)
    context = device.platform.context(None, device)
    context._state.quirks = context._state.quirks._replace(blocks_when_crowded=True)
    return force_staging(context.queue(device))


def count_calls(monkeypatch, kind):
    calls, function = [], kind.function
    monkeypatch.setattr(kind, "function", lambda *given: calls.append(1) or function(*given))
    return calls


@pytest.mark.parametrize("gated", [False, True])
def test_transfers_behind_a_kernel(crowded, monkeypatch, gated):
    buffer, gate = upload(crowded.context, bytes(range(30))), crowded.context.user_event()
    download(crowded, buffer)
    calls, targets = count_calls(monkeypatch, transfers.READ_BUFFER), [bytearray() for _ in range(8)]
    with lasting_kernel(crowded) as launch:
        launch()
        crowded.marker(gate if gated else None)
        for offset, target in enumerate(targets):
            last = crowded.read_buffer(buffer, False, offset, 1, target)
        gate.set_status(cl.COMPLETE)
        eventually(lambda: len(calls) >= 4)
        with pytest.raises(TimeoutError):
            last.wait(0.05)
        assert len(calls) == 4
    last.wait(20)
    assert b"".join(targets) == bytes(range(8))


def test_ended_transfers_make_room(crowded):
    buffer = upload(crowded.context, b"x")
    download(crowded, buffer)
    for _ in range(20):
        event = crowded.read_buffer(buffer, False, 0, 1, bytearray())
        assert not crowded._state.is_holding
        event.wait(20)


def test_launches_of_a_loop_behind_a_kernel(crowded, monkeypatch):
    kernel = crowded.context.build_program("kernel void k(global int *v) { *v += 1; }").kernel("k")
    cell = upload(crowded.context, bytes(4))
    kernel(crowded, 1, None, cell).wait()
    calls = count_calls(monkeypatch, kernel._state.launcher)

    async def main():
        with lasting_kernel(crowded) as launch:
            launch()
            for _ in range(100):
                kernel(crowded, 1, None, cell)
            await asyncio.sleep(0.05)
            assert len(calls) <= 20
        await crowded.finish_async()

    asyncio.run(main())
    assert download(crowded, cell).view(np.int32) == 101
