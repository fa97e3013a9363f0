"""gevent, and the docs' recipes for Tk, Qt and notebooks."""

import re
from importlib.util import find_spec

import pytest
from support import ROOT, Child, needs_own_threads, needs_posix, needs_program

PAGE = (ROOT / "docs" / "events.md").read_text(encoding="utf-8")


def recipe(name):
    return re.search(rf"^### {name}\n.*?^```py\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


@pytest.mark.parametrize("first", ["", "import clbind"], ids=["patched first", "imported first"])
def test_gevent(device, child, first):
    needs_program(find_spec("gevent"), "gevent")
    needs_own_threads(device)
    code = f"""
        {first}
        from gevent import monkey
        monkey.patch_all()
        import gevent, threading, clbind as cl, support
        queue, ticks, done = cl.default_queue(), [], threading.Event()
        launch, gate = support.long_kernel(queue, 0.3), queue.context.user_event()
        queue.context.build_program_async("").result()
        gevent.spawn(lambda: [(ticks.append(1), gevent.sleep(0.01)) for _ in range(10**6)])
        gevent.spawn_later(0.01, gate.set_status, 0)
        queue.marker(gate)
        launch().cb(lambda *_: done.set())
        assert cl.zeros(queue, 1, "u4").get() == 0 and done.wait(20) and len(ticks) > 5
    """
    assert not child(code, opened=False).stderr


ON_THE_MAIN_THREAD = """
import threading
def show(event, status):
    print(threading.current_thread() is threading.main_thread())
    {}
queue.marker().cb(show)
"""


@needs_posix
def test_tk():
    needs_program(find_spec("_tkinter"), "Tk")
    start = "import tkinter; root = tkinter.Tcl()\n"  # Its event loop needs no screen.
    end = ON_THE_MAIN_THREAD.format("root.setvar('done', 1)") + "root.tk.call('vwait', 'done')"
    assert Child({})(start + recipe("Tk") + end).stdout == "True\n"


def test_qt():
    needs_program(find_spec("PySide6"), "PySide6")
    start = "from PySide6.QtCore import QCoreApplication; app = QCoreApplication()\n"
    end = ON_THE_MAIN_THREAD.format("app.quit()") + "app.exec()"
    assert Child({})(start + recipe("Qt") + end).stdout == "True\n"


def test_notebook():
    """A notebook runs each cell inside asyncio's loop, and allows `await` in it."""
    code = f"""
        import ast, asyncio
        cell = compile({recipe("Notebooks")!r}, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        asyncio.run(eval(cell))
    """
    assert Child({})(code).stdout == "first\nsecond\n"
