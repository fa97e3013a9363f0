import errno
import os
import tempfile

import anyio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import needs_posix

import clbind as cl
from clbind.residency import spill_file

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
        assert len(os.listdir(tmp_path)) == (os.name == "nt")  # There an open file keeps its name.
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


@needs_posix
def test_a_full_disk_loses_nothing(queue):
    import resource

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


def backed(store, host, backing):
    return store.from_numpy(host.copy()) if backing == "borrowed" else stored(store, host)


@pytest.mark.parametrize("backing", ["borrowed", "stored"])
def test_zip_keeps_the_last_step_and_drops_none(queue, backing):
    store, host = cl.Residency(queue, 64 * ROW), numbers(10)
    for count in range(4):
        array, expected = backed(store, host, backing), host.copy()
        for value, (dst,) in zip(range(count), store.segments(overwrite=[array]), strict=False):
            dst.array.fill(value)
            expected[dst.start : dst.stop] = value
        for (dst,), value in zip(store.segments(overwrite=[array]), range(count), strict=False):
            dst.array.fill(value)
        assert np.array_equal(array.get(), expected)


def write_through_the_buffer(queue, program, array, model):
    queue.write_buffer(array.buffer, False, ROW, np.full(WIDTH, 7, "i4"))
    model[1] = 7


def assign_then_take_the_buffer(queue, program, array, model):
    array[0] = model[0] = 3
    write_through_the_buffer(queue, program, array, model)


def assign_parts(queue, program, array, model):
    array[1] = model[1] = [1, 2, 3, 4]
    array[::-2, 1:3] = model[::-2, 1:3] = 0
    array[2, 3] = model[2, 3] = 9


def assign_every_column(queue, program, array, model):
    for column in range(WIDTH):
        array[:, column] = model[:, column] = column


def copy_on_another_queue(queue, program, array, model):
    other = queue.context.queue(queue.device)
    program.kernel("smear")(other, WIDTH, 1, cl.to_device(other, numbers(1)), array[2], 0, 1, 0)
    model[2] = numbers(1)


def launch_that_skips_elements(queue, program, array, model):
    program.kernel("bump")(queue, array.size, 1, array)
    model[:] = [0, 1, 0, 1]


def only_read(queue, program, array, model):
    program.kernel("smear")(queue, WIDTH, 1, array, cl.zeros(queue, WIDTH, "i4"), 0, 1, 0)
    array.get()
    array[:0].fill(1)


def only_take_the_buffer(queue, program, array, model):
    assert array.buffer.size >= array.nbytes


def refused_launch(queue, program, array, model):
    with pytest.raises(cl.OpenCLError):
        program.kernel("bump")(queue, array.size, queue.device.max_work_group_size * 2, array)


@pytest.mark.parametrize("backing", ["borrowed", "stored"])
@pytest.mark.parametrize(
    "commands",
    [
        write_through_the_buffer, assign_then_take_the_buffer, assign_parts, assign_every_column,
        copy_on_another_queue, launch_that_skips_elements, only_read, only_take_the_buffer, refused_launch,
    ],
)  # fmt: skip
def test_an_overwrite_segment_changes_only_where_it_is_written(queue, program, backing, commands):
    for last in 5, None:
        store, expected = cl.Residency(queue, 64 * ROW, 20 * ROW), numbers(32) + 100
        array = backed(store, expected, backing)
        for step, (dst,) in enumerate(store.segments(overwrite=[array])):
            if step < 4:  # so that every buffer has held other rows
                dst.array[:] = expected[dst.start : dst.stop] = -1
            else:
                commands(queue, program, dst.array, expected[dst.start : dst.stop])
            if step == last:
                break
        assert np.array_equal(array.get(), expected) and within_budgets(store.stats)


@pytest.mark.parametrize("assign", [lambda a: a.fill(0), lambda a: a[1:].set(a[:-1])])
def test_an_assignment_to_a_read_segment_lasts_for_its_step(queue, assign):
    store = cl.Residency(queue)
    clean, dirty = stored(store, numbers(8)), store.array((8, WIDTH), "i4")
    for (dst,) in store.segments(overwrite=[dirty]):
        dst.array.set(numbers(8))
    for _ in range(2):
        for step in store.segments([clean, dirty]):
            for src in step:
                assert np.array_equal(src.array.get(), numbers(8))
                assign(src.array)
    assert np.array_equal(clean.get(), numbers(8)) and np.array_equal(dirty.get(), numbers(8))


def test_a_loop_that_is_left_open_loses_nothing(queue):
    host = numbers(8)
    with cl.Residency(queue) as store:
        array = store.from_numpy(host)
        steps = iter(store.segments(overwrite=[array]))
        (dst,) = next(steps)
        dst.array[:2] = 5
        assert np.array_equal(array[1:3], [[5] * WIDTH, numbers(8)[2]])
        dst.array[2:] = 6
    assert host[:, 0].tolist() == [5] * 2 + [6] * 6
    with cl.Residency(queue) as store:
        steps = iter(store.segments(overwrite=[store.from_numpy(host)]))
        next(steps)[0].array.fill(7)
    assert (host == 7).all()


@pytest.mark.anyio
async def test_async_for_keeps_the_overwritten_segment(queue):
    store = cl.Residency(queue, 4 * ROW)
    array = stored(store, numbers(4))
    async for (dst,) in store.segments(overwrite=[array]):
        await dst.array.set_async([[1, 2, 3, 4]])
        break
    assert np.array_equal(array.get(), [[1, 2, 3, 4], *numbers(4)[1:]])


@pytest.mark.parametrize("halo", [0, 1])
def test_a_read_only_array_is_uploaded_again_unless_frozen(queue, tmp_path, halo):
    writer, store = np.memmap(tmp_path / "data", "i4", "w+", shape=(8, WIDTH)), cl.Residency(queue)
    for reader in (
        np.memmap(tmp_path / "data", "i4", "r", shape=(8, WIDTH)),
        np.broadcast_to(writer, (8, WIDTH)),
    ):
        array = store.from_numpy(reader)
        for value in 5, 7:
            writer[:] = value
            assert [src.array.get().mean() for (src,) in store.segments([array], halo=halo)] == [value]
    frozen, before = store.from_numpy(writer, frozen=True), store.stats.uploaded
    for _ in range(3):
        assert [src.array.get().mean() for (src,) in store.segments([frozen], halo=halo)] == [7]
    assert store.stats.uploaded - before == writer.nbytes
    for write in lambda: store.segments(write=[frozen]), lambda: frozen.__setitem__(0, 1):
        with pytest.raises(ValueError, match="frozen=True"):
            write()


@pytest.mark.parametrize("host_budget", [9 * ROW, 99 * ROW])
@pytest.mark.parametrize("source", ["host", "mapping", "itself", "twin", "mapped twin", "slice", "other"])
def test_assignments_that_overlap(queue, tmp_path, source, host_budget):
    store, model = cl.Residency(queue, host_resident_size=host_budget), numbers(40)
    host = np.memmap(tmp_path / "data", "i4", "w+", shape=model.shape)
    mapping, host[:] = np.memmap(tmp_path / "data", "i4", "r", shape=model.shape), model
    array = store.from_numpy(host)
    pick = {
        "host": lambda rows: host[rows],
        "mapping": lambda rows: mapping[rows],
        "itself": lambda rows: array if rows == slice(None) else array[rows],
        "twin": lambda rows: store.from_numpy(host[rows]),
        "mapped twin": lambda rows: store.from_numpy(mapping[rows]),
        "slice": lambda rows: array[rows],
        "other": lambda rows: stored(cl.Residency(queue), host[rows]),
    }[source]
    for to, rows in np.s_[::-1, :], np.s_[1:, :-1], np.s_[:-3, 3:], np.s_[::2, :20], np.s_[:, 5:6]:
        array[to] = pick(rows)
        model[to] = model[rows].copy()
        assert np.array_equal(host, model)
    assert within_budgets(store.stats)


@pytest.mark.parametrize("file_budget", [40 * ROW, None])
def test_a_stored_array_is_assigned_to_itself(queue, file_budget):
    array = stored(cl.Residency(queue, None, 9 * ROW, file_budget), numbers(40))
    array[::-1] = array
    assert np.array_equal(array.get(), numbers(40)[::-1])


def test_numpy_integers_index_and_extra_axes_broadcast(queue):
    array = cl.Residency(queue).array((3, 2), "i4")
    array[np.int64(1)] = [[[1, 2]]]
    assert array[np.int64(1)].tolist() == [1, 2]
    with pytest.raises(IndexError, match="takes integers"):
        array[True]


def test_a_loop_refuses_to_write_a_file_under_another_mapping(queue, tmp_path):
    store, writer = cl.Residency(queue), np.memmap(tmp_path / "data", "i4", "w+", shape=16)
    reader = np.memmap(tmp_path / "data", "i4", "r")
    for rows, halo in (np.s_[1:9], 0), (np.s_[:8], 1):
        with pytest.raises(ValueError, match="shares its memory"):
            store.segments([store.from_numpy(reader[rows])], [store.from_numpy(writer[:8])], halo=halo)
    for rows, halo in (np.s_[8:], 1), (np.s_[:8], 0):
        assert len(
            store.segments([store.from_numpy(reader[rows])], [store.from_numpy(writer[:8])], halo=halo)
        )


@needs_posix
def test_more_arrays_than_open_files(child):
    child("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        with cl.Residency(queue, host_resident_size=1 << 12) as store:
            arrays = [store.array(100, "i4") for _ in range(1500)]
            for number, array in enumerate(arrays):
                array[:] = number
            assert all((array.get() == number).all() for number, array in enumerate(arrays))
    """)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 90)), min_size=10, max_size=40))
def test_freed_room_in_the_file_is_used_again(queue, changes):
    store, alive = cl.Residency(queue, host_resident_size=200), {}
    for turn, (place, size) in enumerate(changes):
        values = np.arange(size, dtype="i2") + 100 * turn
        alive[place] = stored(store, values), values
    assert all(np.array_equal(array.get(), values) for array, values in alive.values())
    assert all(np.array_equal(array[3:], values[3:]) for array, values in alive.values())
    if file := store._host.file._file:
        assert os.fstat(file.fileno()).st_size <= store.stats.file.peak
        alive.clear()
        assert store.stats.file.resident == 0 == os.fstat(file.fileno()).st_size


def test_a_full_store_can_still_be_changed(queue):
    store, expected = cl.Residency(queue, 4 * ROW, 16 * ROW, 16 * ROW), numbers(30)
    array = stored(store, expected)
    array[1::2, 1] = expected[1::2, 1] = -1
    assert np.array_equal(array.get(), expected) and within_budgets(store.stats)


def test_spilling_avoids_a_temporary_folder_in_memory(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: True)
    for usual, in_memory, chosen in (
        ("/tmp", [], "/tmp"),
        ("/tmp", ["/tmp"], "/var/tmp"),
        ("/tmp", ["/tmp", "/var/tmp"], "/tmp"),
        ("/named", ["/named"], "/named"),
    ):
        monkeypatch.setattr(tempfile, "tempdir", usual)
        monkeypatch.setattr(spill_file, "lies_in_memory", in_memory.__contains__)
        assert spill_file.default_folder() == chosen


@needs_posix
@pytest.mark.skipif(not os.path.ismount("/dev/shm"), reason="it needs a folder that lies in memory")
def test_a_folder_in_memory_is_recognised():
    assert spill_file.lies_in_memory("/dev/shm") and not spill_file.lies_in_memory("/proc")


def test_a_kernel_from_a_binary_writes_an_overwrite_segment(ctx, queue, device, program):
    loaded = ctx.build_program(ctx.program_with_binary([device], program.binaries)[0])
    store = cl.Residency(queue, 16 * ROW)
    array = store.array((20, WIDTH), "i4")
    for (dst,) in store.segments(overwrite=[array]):
        loaded.kernel("bump")(queue, dst.array.size, 1, dst.array)
    assert array.get().tolist() == [[0, 1, 0, 1]] * 20


@pytest.mark.parametrize("index", [None, (None, 2), (None, None, slice(1, 4), 0), (..., None, 1, 2)])
def test_a_new_first_axis(queue, index):
    array = stored(cl.Residency(queue), expected := numbers(6))
    assert np.array_equal(array[index], expected[index])
    array[index] = expected[index] = -expected[index]
    assert np.array_equal(array.get(), expected)
