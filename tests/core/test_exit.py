"""The end of a program is as it would be without clbind."""

import numpy as np
import pytest
from support import FREE_THREADED, needs_own_threads, needs_posix

HOLDERS = {
    "a context's notify": "own = device.platform.context(None, [device], note)",
    "a destructor callback": "buffer = ctx.buffer(0, 4); buffer.destructor_callback(note)",
    "a pending callback": "gate = ctx.user_event(); gate.cb(note); queue.marker(gate).cb(note)",
    "a blocked callback": "cl.INTERRUPT.block(); queue.marker().cb(note); queue.finish()",
    "a build's callback": "cl.INTERRUPT.block(); ctx.program_with_source('').build_async(None, None, note)",
    "a loop's callback": "async def main(): ctx.user_event().cb(note)\nimport asyncio; asyncio.run(main())",
    "used host memory": "class Own(bytearray): f = note\nkept = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, Own(4))",
    "a held write": "class Own(bytearray): f = note\n"
    "queue.write_buffer(ctx.buffer(0, 4), False, 0, Own(4), ctx.user_event())",
    "a store": "store = cl.Residency(queue); array = store.array(9, 'u1')\n"
    "next(kept := iter(store.segments([array], progress=note)))",
}


@pytest.mark.skipif(FREE_THREADED, reason="without the GIL, Python 3.14 itself loses such files at times")
@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_open_files_are_flushed(child, tmp_path, holder):
    result = child(
        f"def note(*_): pass\n{holder}\nout = open('out', 'w'); out.write('results')", cwd=tmp_path
    )
    assert ((tmp_path / "out").read_text(), result.stderr) == ("results", "")


def test_a_running_callback_ends_first(child):
    result = child("""
        import threading, time
        entered = threading.Event()
        queue.marker().cb(lambda *_: (entered.set(), time.sleep(0.3), print("done")))
        entered.wait()
    """)
    assert result.stdout == "done\n"


@pytest.mark.parametrize("when", ["atexit.register(work)", "kept = Late()"])
def test_late_code_can_still_use_everything(child, when):
    code = f"""
        import atexit
        def work():
            gate, data = ctx.user_event(), bytearray()
            queue.fill_buffer(buffer, b"x", 0, 4, gate)
            gate.set_status(0)
            queue.read_buffer(buffer, True, 0, 4, data)
            print(data.decode(), flush=True)
        class Late:
            def __del__(self): work()
        {when}
        import clbind as cl
        queue = cl.default_queue()
        buffer = (ctx := queue.context).buffer(0, 4)
    """
    result = child(code, opened=False)
    assert (result.stdout, result.stderr) == ("xxxx\n", "")


READ_BEHIND_A_KERNEL = """
    import numpy as np, support
    buffer = support.upload(ctx, b"data")
    support.download(queue, buffer)
    support.long_kernel(queue, 4)()
    queue.read_buffer(buffer, False, 0, 4, {})
"""


def test_a_read_into_a_file_is_completed(device, child, tmp_path):
    needs_own_threads(device)
    result = child(READ_BEHIND_A_KERNEL.format("np.memmap('out', 'u1', 'w+', shape=4)"), cwd=tmp_path)
    assert (np.fromfile(tmp_path / "out", "u1").tobytes(), result.stderr) == (b"data", "")


def test_a_read_that_is_given_up_is_named(device, child):
    needs_own_threads(device)
    seconds = 5 if "nvidia" in device.vendor.lower() else 300  # A GPU may be shared.
    result = child(READ_BEHIND_A_KERNEL.replace("4)()", f"{seconds})()").format("bytearray()"))
    assert "ended before 1 of its reads" in result.stderr


@pytest.mark.parametrize("wait", ["gate.wait()", "other.marker(gate).wait()"])
def test_a_running_callback_cannot_wait_for_ever(child, wait):
    result = child(f"""
        import threading
        entered, gate, other = threading.Event(), ctx.user_event(), ctx.queue(device)
        queue.marker().cb(lambda *_: (entered.set(), {wait}))
        entered.wait()
    """)
    assert "EXEC_STATUS_ERROR" in result.stderr


@needs_posix
def test_a_forked_child_exits_while_a_kernel_runs(child, device):
    needs_own_threads(device)
    child(
        """
        import os, sys, support
        support.long_kernel(queue, 0.5)()
        queue.flush()
        if not (forked := os.fork()):
            sys.exit(3)
        assert os.waitstatus_to_exitcode(os.waitpid(forked, 0)[1]) == 3
    """,
        timeout=30,
    )


def test_a_finaliser_may_use_arrays_whose_context_is_garbage_too(child):
    result = child("""
        import gc
        class Job:
            def __del__(self):
                print(self.array[::2].copy().get().sum())
        job = Job()
        job.cycle, job.array = job, cl.zeros(device.platform.context(None, device).queue(device), 9999, "i4")
        del job
        gc.collect()
    """)
    assert (result.stdout, result.stderr) == ("0\n", "")
