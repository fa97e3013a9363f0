import json

import pytest

import clbind as cl


def test_a_track_for_each_profiling_queue(ctx, device, queue, tmp_path):
    first, second = (ctx.queue(device, cl.QUEUE_PROFILING_ENABLE) for _ in range(2))
    kernel, buffer = (
        ctx.build_program("kernel void mark(global int *v) { *v = 1; }").kernel("mark"),
        ctx.buffer(0, 64),
    )
    gate = ctx.user_event()
    with pytest.raises(ZeroDivisionError), cl.trace(tmp_path / "run.json"):
        queue.fill_buffer(buffer, b"x", 0, 8).wait()
        first.write_buffer(buffer, True, 0, bytes(64), event=False)
        launched = kernel(first, 1, None, buffer)
        second.read_buffer(buffer, False, 0, 16, bytearray(), launched).release()
        second.fill_buffer(buffer, b"x", 0, 8, gate)
        _ = 1 / 0
    gate.set_status(cl.COMPLETE)
    kernel(first, 1, None, buffer).wait()

    records = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    write, mark, read = (each for each in records if each["ph"] == "X" and each["name"] != "marker")
    assert [(each["name"], each.get("args")) for each in (write, mark, read)] == [
        ("write_buffer", {"bytes": 64}),
        ("mark", None),
        ("read_buffer", {"bytes": 16}),
    ]
    assert write["tid"] == mark["tid"] != read["tid"] and 0 <= write["ts"] <= mark["ts"]
    assert mark["dur"] == pytest.approx(launched.duration * 1e6)
    assert [each["name"] for each in records if each["ph"] == "M"] == [
        "process_name",
        "thread_name",
        "thread_name",
    ]


def test_a_long_run_does_not_hold_every_event(child_on_test_driver, tmp_path):
    child_on_test_driver(f"""
        timed, buffer = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE), ctx.buffer(0, 4)
        with cl.trace({str(tmp_path / "run.json")!r}):
            for _ in range(3000):
                timed.fill_buffer(buffer, b"x", 0, 4, event=False)
            assert sum(control.live().values()) < 1100
    """)
    assert (tmp_path / "run.json").read_text().count('"name": "fill_buffer"') == 3000
