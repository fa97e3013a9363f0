"""OpenGL sharing, which only the test driver offers."""

import textwrap

import driver
import pytest

import clbind as cl
from clbind.conformance.cases.common import refused

SHARING = """
import ctypes

def refusal(function, *arguments):
    try:
        function(*arguments)
    except cl.OpenCLError as error:
        return error.name

ctx = device.platform.context({cl.GLX_DISPLAY_KHR: 0x10, cl.GL_CONTEXT_KHR: 0x20}, [device])
queue = ctx.queue(device)
"""


@pytest.fixture
def sharing(child_on_test_driver):
    """Runs code with a context that shares with OpenGL, and returns the lines that it prints."""
    return lambda code: child_on_test_driver(SHARING + textwrap.dedent(code)).stdout.splitlines()


def test_context_passes_the_handles_on(sharing):
    code = "print(ctx.properties[2:])"
    assert sharing(code) == [str([cl.GLX_DISPLAY_KHR, 0x10, cl.GL_CONTEXT_KHR, 0x20, 0])]


def test_apples_share_group(sharing):
    code = """
        ctx = cl.context({cl.CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE: 0x30}, [device])
        ctx.queue(device).acquire_gl_objects([buffer := ctx.gl_buffer(0, 7)]).wait()
        print(ctx.properties, buffer.gl_object_info[1])
    """
    assert sharing(code) == [f"{[cl.CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE, 0x30, 0]} 7"]


@pytest.mark.parametrize(
    "key", [cl.GL_CONTEXT_KHR, cl.CGL_SHAREGROUP_KHR, cl.CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE]
)
def test_device_without_sharing_refuses_every_key(device, key):
    if "_gl_sharing" in device.extensions:
        pytest.skip("the device shares with OpenGL")
    with refused(cl.INVALID_OPERATION):
        cl.context({key: 0x30}, [device])


def test_none_is_the_current_glx_display_and_context(sharing, tmp_path):
    code = f"""
        current = [cl.GLX_DISPLAY_KHR, None, cl.GL_CONTEXT_KHR, None]
        print(refusal(cl.context, current, [device]))
        ctypes.CDLL({str(driver.build_fake_glx(tmp_path))!r})
        print(cl.context(current, [device]).properties)
        print(device.platform.context_from_type(current).properties[2:])
    """
    expected = str([cl.GLX_DISPLAY_KHR, driver.GLX_DISPLAY, cl.GL_CONTEXT_KHR, driver.GLX_CONTEXT, 0])
    assert sharing(code) == ["INVALID_GL_SHAREGROUP_REFERENCE_KHR", expected, expected]


def test_buffer(sharing):
    code = """
        buffer, data = ctx.gl_buffer(cl.MEM_READ_ONLY, 7), bytearray()
        print(type(buffer).__name__, buffer.size, buffer.flags, *buffer.gl_object_info)
        queue.write_buffer(buffer, True, 1020, b"tail")
        queue.read_buffer(buffer, True, 1020, 4, data)
        print(data.decode())
    """
    assert sharing(code) == [f"BufferObj 1024 {cl.MEM_READ_ONLY} {cl.GL_OBJECT_BUFFER} 7", "tail"]


def test_renderbuffer(sharing):
    code = """
        image = ctx.gl_renderbuffer(cl.MEM_WRITE_ONLY, 8)
        print(type(image).__name__, image.width, image.height, *image.gl_object_info)
        print(refusal(getattr, image, "target"))
    """
    assert sharing(code) == [f"Image2D 16 8 {cl.GL_OBJECT_RENDERBUFFER} 8", "INVALID_GL_OBJECT"]


def test_texture_has_the_class_of_its_target(sharing):
    textures = [
        ("gl_texture", 0x0DE0, "Image1D", cl.GL_OBJECT_TEXTURE1D),
        ("gl_texture", 0x8C18, "Image1DArray", cl.GL_OBJECT_TEXTURE1D_ARRAY),
        ("gl_texture", 0x8C2A, "Image1DBuffer", cl.GL_OBJECT_TEXTURE_BUFFER),
        ("gl_texture", 0x0DE1, "Image2D", cl.GL_OBJECT_TEXTURE2D),
        ("gl_texture", 0x8C1A, "Image2DArray", cl.GL_OBJECT_TEXTURE2D_ARRAY),
        ("gl_texture", 0x806F, "Image3D", cl.GL_OBJECT_TEXTURE3D),
        ("gl_texture2d", 0x8515, "Image2D", cl.GL_OBJECT_TEXTURE2D),  # a face of a cube
        ("gl_texture3d", 0x806F, "Image3D", cl.GL_OBJECT_TEXTURE3D),
    ]
    code = f"""
        for method, target, *_ in {textures}:
            image = getattr(ctx, method)(cl.MEM_READ_WRITE, target, 2, 9)
            print(type(image).__name__, image.target, image.gl_mipmap_level, *image.gl_object_info)
    """
    assert sharing(code) == [f"{name} {target} 2 {kind} 9" for _, target, name, kind in textures]


@pytest.mark.parametrize("verb", ["acquire", "release"])
def test_acquire_and_release(sharing, verb):
    code = f"""
        objects = [ctx.gl_buffer(cl.MEM_READ_WRITE, 1), ctx.gl_renderbuffer(cl.MEM_READ_WRITE, 2)]
        event = queue.{verb}_gl_objects(objects, None, queue.marker())
        event.wait()
        print(cl.enum2str(event.command_type))
        print(queue.enqueue_{verb}_gl_objects(iter(objects), event=False))
        print(queue.{verb}_gl_objects([], event=False))
        print(control.calls("clEnqueue{verb.title()}GLObjects"), control.misuses())
    """
    assert sharing(code) == [f"COMMAND_{verb.upper()}_GL_OBJECTS", "None", "None", "3 0"]


def test_driver_errors_are_raised(sharing):
    code = """
        print(refusal(ctx.gl_buffer, 0, 0), refusal(ctx.gl_renderbuffer, 0, 0))
        print(refusal(ctx.gl_texture, 0, 0x1234, 0, 1), refusal(getattr, ctx.buffer(0, 4), "gl_object_info"))
    """
    assert sharing(code) == ["INVALID_GL_OBJECT INVALID_GL_OBJECT", "INVALID_VALUE INVALID_GL_OBJECT"]


def test_shared_objects_are_released_once(sharing):
    code = """
        from support import eventually
        objects = [ctx.gl_buffer(0, 1), ctx.gl_renderbuffer(0, 2), ctx.gl_texture(0, 0x0DE1, 0, 3)]
        print(control.live()["memory"])
        del objects
        eventually(lambda: not control.live()["memory"])
        print(control.misuses())
    """
    assert sharing(code) == ["3", "0"]


def test_context_without_sharing_refuses_every_call(ctx, queue):
    """Some drivers would end the process."""
    buffer = ctx.buffer(cl.MEM_READ_WRITE, 4)
    for function, *arguments in [
        (ctx.gl_buffer, 0, 1),
        (ctx.gl_renderbuffer, 0, 1),
        (ctx.gl_texture, 0, 0x0DE1, 0, 1),
        (queue.acquire_gl_objects, [buffer]),
        (queue.release_gl_objects, [buffer]),
    ]:
        with refused(cl.INVALID_CONTEXT):
            function(*arguments)
    with refused(cl.INVALID_GL_OBJECT):
        _ = buffer.gl_object_info
