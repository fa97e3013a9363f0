import errno
import os
import resource

import anyio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import clbind as cl

WIDTH = 4
ROW = 4 * WIDTH
SOURCE = """
kernel void smear(global const int *in, global int *out, int before, int rows, int halo) {
    int i = get_global_id(0), row = i / 4 + before, sum = 0;
    for (int r = max(row - halo, 0); r <= min(row + halo, rows - 1); r++) sum += in[r * 4 + i % 4];
    out[i] = sum;
}
kernel void bump(global int *v) { if (get_global_id(0) % 2) v[get_global_id(0)] += 1; }
"""


@pytest.fixture(scope="session")
def program(ctx):
    return ctx.build_program(SOURCE)


def numbers(rows):
    return np.random.default_rng(rows).integers(0, 100, (rows, WIDTH), "i4")


def stored(store, host):
    array = store.array(host.shape, host.dtype)
    array[:] = host
    return array


def smeared(host, halo):
    return np.array([host[max(row - halo, 0) : row + halo + 1].sum(0) for row in range(len(host))], "i4")


def smear(program, store, src, dst, halo):
    program.kernel("smear")(
        store.queue, dst.array.size, 1, src.array, dst.array, src.halo_before, len(src.array), halo
    )


def within_budgets(stats):
    return all(
        0 <= tier.resident <= tier.peak <= tier.budget for tier in (stats.compute, stats.host, stats.file)
    )


@settings(max_examples=40)
@given(st.data())
def test_any_sequence_of_passes_matches_numpy(queue, program, data):
    draw = data.draw
    rows, halo = draw(st.integers(1, 40)), draw(st.integers(0, 2))
    store = cl.Residency(
        queue, ROW * draw(st.sampled_from([6, 7, 20, 64, 400])), draw(st.integers(ROW, 30 * ROW))
    )
    models, borrowed = [numbers(rows), np.zeros((rows, WIDTH), "i4"), numbers(rows) * 2], numbers(rows) * 2
    arrays = [stored(store, models[0]), store.array((rows, WIDTH), "i4"), store.from_numpy(borrowed)]
    for _ in range(draw(st.integers(1, 5))):
        a, b, _ = draw(st.permutations(range(3)))
        action, last = (
            draw(st.sampled_from(["write", "overwrite", "in place", "host"])),
            draw(st.integers(0, 50)),
        )
        if action == "host":
            index = draw(st.slices(rows))
            arrays[a][index, 1:] = models[a][index, 1:] = last
        elif action == "in place":
            for step, (segment,) in enumerate(store.segments(read=[arrays[a]], write=[arrays[a]])):
                program.kernel("bump")(queue, segment.array.size, 1, segment.array)
                models[a][segment.start : segment.stop, 1::2] += 1
                if step == last:
                    break
        else:
            expected = smeared(models[a], halo)
            for step, (src, dst) in enumerate(
                store.segments([arrays[a]], halo=halo, **{action: [arrays[b]]})
            ):
                smear(program, store, src, dst, halo)
                if step != last or action == "write":
                    models[b][dst.start : dst.stop] = expected[dst.start : dst.stop]
                if step == last:
                    break
        assert np.array_equal(borrowed, models[2])
    assert all(np.array_equal(array.get(), model) for array, model in zip(arrays, models, strict=True))
    assert within_budgets(store.stats)


@given(hnp.basic_indices((9, 3, 2), allow_newaxis=False))
def test_indexing(queue, index):
    host = np.arange(54, dtype="i2").reshape(9, 3, 2)
    array = stored(cl.Residency(queue, 99, 99), host)
    assert np.array_equal(array[index], host[index])
    array[index] = host[index] = -host[index]
    assert np.array_equal(np.asarray(array), host)


def test_sixteen_times_the_budget_through_files(queue, program, tmp_path):
    host, done = numbers(1024), []
    with cl.Residency(queue, host.nbytes // 16, host.nbytes // 4, directory=tmp_path) as store:
        big, out = stored(store, host), store.array(host.shape, "i4")
        for src, dst in store.segments(read=[big], overwrite=[out], halo=2, progress=done.append):
            smear(program, store, src, dst, 2)
        assert np.array_equal(out.get(), smeared(host, 2)) and sum(done) == 1024
        assert within_budgets(store.stats) and store.stats.spilled and store.stats.loaded
        assert not os.listdir(tmp_path)
    assert store.stats.file.resident == 0
    with pytest.raises(ValueError, match="closed"):
        out.get()


def test_nothing_moves_without_need(queue, program):
    host = numbers(64)
    store = cl.Residency(queue, 4 * host.nbytes)
    a, b = stored(store, host), stored(store, host)
    for src, dst in store.segments(read=[a], overwrite=[b]):
        smear(program, store, src, dst, 0)
    for src, dst in store.segments(read=[b], write=[a], halo=1):
        smear(program, store, src, dst, 1)
    assert (store.stats.uploaded, store.stats.downloaded) == (host.nbytes, 0)

    tight = cl.Residency(queue, host.nbytes // 4)
    assert len(list(tight.segments(read=[stored(tight, host)]))) > 4
    assert (tight.stats.uploaded, tight.stats.downloaded) == (host.nbytes, 0)


def test_the_next_upload_does_not_wait_for_the_kernel(ctx, queue):
    store, gate = cl.Residency(queue, 32 * ROW), ctx.user_event()
    steps = iter(store.segments(write=[stored(store, numbers(64))]))
    next(steps)
    kernel_in_flight, before = queue.marker(gate), store.stats.uploaded
    next(steps)
    assert store.stats.uploaded > before and kernel_in_flight.command_execution_status > cl.COMPLETE
    gate.set_status(cl.COMPLETE)


def test_an_exception_keeps_writes_and_a_kept_segment_is_dead(queue):
    host = np.zeros((8, WIDTH), "i4")
    store = cl.Residency(queue, 4 * ROW)
    with pytest.raises(ZeroDivisionError):
        for (segment,) in store.segments(write=[store.from_numpy(host)]):
            segment.array.fill(segment.start + 1)
            _ = 1 / (2 - segment.start)
    assert host[:, 0].tolist() == [1, 2, 3, 0, 0, 0, 0, 0]
    with pytest.raises(cl.OpenCLError, match="released"):
        segment.array.get()


def test_a_memmap_and_later_changes_to_it(queue, program, tmp_path):
    mapped, store = np.memmap(tmp_path / "data", "i4", "w+", shape=(16, WIDTH)), cl.Residency(queue)
    array = store.from_numpy(mapped)
    for value in 5, 7:
        mapped[:] = value
        for (segment,) in store.segments(write=[array]):
            program.kernel("bump")(queue, segment.array.size, 1, segment.array)
    assert np.fromfile(tmp_path / "data", "i4").tolist() == [7, 8] * 32


@pytest.mark.anyio
async def test_async_for_with_break_and_cancellation(queue):
    host = np.zeros((8, WIDTH), "i4")
    store = cl.Residency(queue, 4 * ROW)
    array = store.from_numpy(host)
    async for (segment,) in store.segments(write=[array]):
        segment.array.fill(1)
        if segment.start == 4:
            break
    assert host[:, 0].tolist() == [1] * 5 + [0] * 3
    with anyio.CancelScope() as scope:
        async for (segment,) in store.segments(write=[array]):
            segment.array.fill(2)
            scope.cancel()
    assert host[:, 0].tolist() == [2] + [1] * 4 + [0] * 3
    assert [segment.start async for (segment,) in store.segments([array])] == list(range(8))


def test_a_full_file_tier_loses_nothing(queue):
    store = cl.Residency(queue, 4 * ROW, 8 * ROW, 8 * ROW)
    array = store.array((64, WIDTH), "i4")
    with pytest.raises(OSError, match="file_resident_size=128") as caught:
        for (segment,) in store.segments(write=[array]):
            segment.array.fill(segment.start + 1)
    assert caught.value.errno == errno.ENOSPC and segment.stop >= 16
    assert array[: segment.stop, 0].tolist() == list(range(1, segment.stop + 1))
    assert within_budgets(store.stats)
    del array, caught
    assert np.array_equal(stored(store, numbers(12)).get(), numbers(12))


def test_a_full_disk_loses_nothing(queue):
    store = cl.Residency(queue, 4 * ROW, 8 * ROW)
    first, limits = stored(store, numbers(12)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10 * ROW + 1, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot spill"):
            stored(store, numbers(64))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert np.array_equal(first.get(), numbers(12))


def test_mistakes(queue):
    store, frozen = cl.Residency(queue, 3 * ROW), numbers(8)
    a, b, short = (store.array((rows, WIDTH), "i4") for rows in (8, 8, 7))
    same = store.from_numpy(frozen)
    frozen.flags.writeable = False
    for message, mistake in {
        "needs 64 bytes, but compute_resident_size is 48": lambda: store.segments([a], [b], halo=1),
        "has 400 bytes": lambda: store.array((2, 100), "f4"),
        "in place with a halo": lambda: store.segments([a], [a], halo=1),
        "under overwrite": lambda: store.segments([a], overwrite=[a]),
        "same number of rows": lambda: store.segments([a, short]),
        "another store": lambda: cl.Residency(queue).segments([a]),
        "contiguous": lambda: store.from_numpy(numbers(8).T),
        "read-only": lambda: store.segments(write=[store.from_numpy(frozen)]),
        "shares its memory": lambda: store.segments([store.from_numpy(frozen)], [same]),
    }.items():
        with pytest.raises(ValueError, match=message):
            mistake()
