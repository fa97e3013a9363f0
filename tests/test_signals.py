"""A driver's compiler leaves the program's signal handlers alone, and they leave its builds alone."""

import signal
import textwrap

import pytest
from driver import compile_library
from support import Child, needs_posix

from clbind._native import library

pytestmark = needs_posix

PRELUDE = """
import os, signal, threading, uuid
import clbind as cl

def divider(queue):  # The source is new, so that no cache spares the compiler.
    source = f"kernel void f(global int *o, int a, int b) {{ *o = a / b + {uuid.uuid4().int >> 100} * !a; }}"
    return queue.context.build_program(source)

def divide(queue, a, b):
    out = queue.context.buffer(0, 4)
    divider(queue).kernel("f")(queue, 1, None, out, a, b)
    queue.read_buffer(out, True, 0, 4, data := bytearray())
    return cl.unpack("l", data)[0]
"""


def run(child, code, **options):
    return child(PRELUDE + textwrap.dedent(code), opened=False, **options)


@pytest.mark.parametrize("named", [False, True])
def test_handlers_from_before_and_after_keep_working(child, named):
    if named:  # Then the drivers start in a later call.
        child.environment["CLBIND_LIBRARY"] = library.load()
    code = """
        calls = []
        early = [signal.SIGUSR1, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU, signal.SIGABRT]
        late = [signal.SIGUSR2, signal.SIGTERM]
        for number in early:
            signal.signal(number, lambda number, frame: calls.append(number))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]) | {signal.SIGWINCH}
        queue = cl.default_queue()
        for number in late:
            signal.signal(number, lambda number, frame: calls.append(number))
        for _ in range(2):
            for number in early + late:
                signal.raise_signal(number)
            assert divide(queue, 6, 2) == 3
        assert calls == (early + late) * 2
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == mask
    """
    run(child, code)


def test_a_signal_without_a_handler_still_ends_the_process(child):
    run(child, "divider(cl.default_queue()); signal.raise_signal(signal.SIGUSR1)", status=-signal.SIGUSR1)


def test_division_by_zero_after_ctrl_c(child):
    code = """
        queue = cl.default_queue()
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            divide(queue, 1, 0)
            print(divide(queue, 6, 2))
    """
    assert run(child, code).stdout == "3\n"


def test_a_signal_in_the_middle_of_a_build(child, tmp_path):
    code = """
        calls = []
        signal.signal(signal.SIGHUP, lambda number, frame: calls.append(number))
        os.mkfifo("pause.h")
        def serve_header():
            with open("pause.h", "w"):  # The compiler waits until it is closed.
                signal.raise_signal(signal.SIGHUP)
                open("empty.h", "w").close()
                os.replace("empty.h", "pause.h")
        context = cl.default_queue().context
        threading.Thread(target=serve_header, daemon=True).start()
        program = context.build_program('#include "pause.h"\\nkernel void k(int a) {}', ["-I", os.getcwd()])
        assert program.kernel_names == ["k"] and calls == [signal.SIGHUP]
    """
    run(child, code, cwd=tmp_path)


def test_building_under_a_hail_of_signals(child):
    code = """
        queue, calls = cl.default_queue(), []
        def on_alarm(number, frame):
            calls.append(number)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.signal(signal.SIGHUP, lambda number, frame: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        stop = threading.Event()
        def hang_up():
            while not stop.wait(0.001):
                os.kill(os.getpid(), signal.SIGHUP)
        threading.Thread(target=hang_up, daemon=True).start()
        try:
            assert divide(queue, 6, 2) == 3 and all(divider(queue).binaries)
            source = f"kernel void k{uuid.uuid4().hex}(global int *o) {{}}"
            assert queue.context.build_program_async(source).result().num_kernels == 1
        finally:
            stop.set()
            signal.setitimer(signal.ITIMER_REAL, 0)
        assert calls
    """
    run(child, code)


@pytest.fixture(scope="module")
def with_compiler(tmp_path_factory):
    """A child whose `take_signals` does as LLVM does, with handlers that end the process."""
    folder = tmp_path_factory.mktemp("compiler")
    (folder / "compiler.c").write_text("""
        #include <signal.h>
        #include <unistd.h>
        static void crash(int number) { _exit(41); }
        static void inform(int number) { _exit(42); }
        void take_signals(void) {
            int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGSYS, SIGXCPU};
            for (int i = 0; i < 6; i++) signal(numbers[i], crash);
            signal(SIGUSR1, inform);
        }
    """)
    compile_library(folder / "compiler.so", [folder / "compiler.c"])
    prelude = "import ctypes; from clbind._native.shelter import sheltered\n"
    return Child({}, f"{prelude}take_signals = ctypes.CDLL({str(folder / 'compiler.so')!r}).take_signals")


def test_handlers_that_are_set_during_another_threads_call(with_compiler):
    code = """
        calls, step = [], threading.Barrier(2)
        def driver():
            step.wait(), step.wait(), take_signals(), step.wait(), step.wait()
        thread = threading.Thread(target=sheltered, args=[driver])
        thread.start()
        step.wait()
        signal.signal(signal.SIGHUP, lambda number, frame: calls.append(number))
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        step.wait(), step.wait()
        signal.signal(signal.SIGUSR1, lambda number, frame: calls.append(number))
        sheltered(lambda: (step.wait(), thread.join()))  # This call starts with the compiler's handlers.
        for number in signal.SIGHUP, signal.SIGUSR2, signal.SIGUSR1:
            signal.raise_signal(number)
        assert calls == [signal.SIGHUP, signal.SIGUSR1]
    """
    run(with_compiler, code)


def test_ctrl_c_at_any_line(with_compiler):
    code = """
        import itertools, sys
        calls = []
        for number in signal.SIGHUP, signal.SIGUSR1:
            signal.signal(number, lambda number, frame: calls.append(number))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        for target in itertools.count():
            lines = itertools.count()
            def trace(frame, event, argument):
                if frame.f_globals is not sheltered.__globals__:
                    return None
                if event == "line" and next(lines) == target:
                    raise KeyboardInterrupt
                return trace
            sys.settrace(trace)
            try:
                sheltered(take_signals)
                break
            except KeyboardInterrupt:
                assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == mask
                signal.raise_signal(signal.SIGHUP), signal.raise_signal(signal.SIGUSR1)
            finally:
                sys.settrace(None)
        assert len(calls) == 2 * target > 100
    """
    run(with_compiler, code)
