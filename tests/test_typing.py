"""What a type checker makes of a user's program."""

import inspect

from support import type_check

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
    program = PROGRAM
    for name, method in inspect.getmembers(cl.Queue, inspect.isfunction):
        if "event" in inspect.signature(method).parameters and not name.startswith("_"):
            program += f"    queue.{name}(*eval('()')).wait()\n"
    (path := tmp_path / "program.py").write_text(program)
    type_check([path], tmp_path, "--strict", "--warn-unreachable")
