"""What a type checker makes of a user's program."""

import inspect
import subprocess
import sys
from importlib.util import find_spec

from support import ROOT, needs_program

import clbind as cl

PROGRAM = """
import PIL.Image

import clbind as cl

async def idioms(queue: cl.Queue, kernel: cl.Kernel, array: cl.Array, buffer: cl.Buffer) -> cl.Event:
    kernel(queue, 1, None, array).wait()
    await kernel(queue, 1, None, array, wait=[queue.marker(), None])
    await queue.map_buffer(buffer, True, cl.MAP_READ, None, None).unmap()
    cl.wait_for_events(queue.fill_buffer(buffer, b"x", 0, 4), queue.barrier())
    if queue.marker(event=False) is None:
        queue.finish()
    queue.marker().wiat()  # type: ignore[union-attr]
    return queue.marker()

def picture(queue: cl.Queue, pixels: PIL.Image.Image) -> cl.Image:
    return cl.to_image(queue, pixels)

def every_command(queue: cl.Queue) -> None:
"""


def test_the_event_of_a_command_needs_no_check_for_none(tmp_path):
    needs_program(find_spec("mypy"), "mypy")
    program = PROGRAM
    for name, method in inspect.getmembers(cl.Queue, inspect.isfunction):
        if "event" in inspect.signature(method).parameters and not name.startswith("_"):
            program += f"    queue.{name}(*eval('()')).wait()\n"
    (path := tmp_path / "program.py").write_text(program)
    options = "--strict", "--warn-unreachable", "--follow-imports=silent", f"--cache-dir={tmp_path}"
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, path], cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout
