"""Contexts, devices, queues, samplers and OpenGL sharing."""

from mistakes.rig import each, refused

import clbind as cl

GL_TEXTURE_2D = 0x0DE1
GL_CALLS = {
    "buffer": lambda rig: rig.ctx.gl_buffer(0, 1),
    "texture": lambda rig: rig.ctx.gl_texture(0, GL_TEXTURE_2D, 0, 1),
    "renderbuffer": lambda rig: rig.ctx.gl_renderbuffer(0, 1),
    "acquire": lambda rig: rig.queue.acquire_gl_objects([rig.data]),
    "release": lambda rig: rig.queue.release_gl_objects([rig.data]),
    "object info": lambda rig: rig.data.gl_object_info,
    "texture info": lambda rig: rig.image().target,
}


@each("call", GL_CALLS)
def test_opengl_without_sharing(rig, call):
    with refused("INVALID_GL_OBJECT" if "info" in call else "INVALID_CONTEXT", "GL_CONTEXT_KHR"):
        GL_CALLS[call](rig)


def test_properties_of_a_context_that_has_none(rig):
    ctx = cl.context(None, [rig.device])
    assert ctx.properties in ([], [0])
    assert not any(ctx.info(cl.CONTEXT_PROPERTIES))


def test_bad_context(rig):
    with refused("INVALID_VALUE", "empty"):
        cl.context(None, [])
    with refused(TypeError, "Device", "Platform"):
        cl.context(None, [rig.device.platform])
    with refused("INVALID_PROPERTY", "keys and values"):
        cl.context([cl.CONTEXT_PLATFORM], [rig.device])
    with refused("INVALID_PLATFORM|INVALID_DEVICE", 1234):
        cl.context({cl.CONTEXT_PLATFORM: 1234}, [rig.device])
    if rig.driver != "oclgrind":  # It ignores unknown keys, and only a driver knows its own.
        with refused("INVALID_PROPERTY|INVALID_VALUE", 0x7777):
            cl.context({0x7777: 1}, [rig.device])


@each(
    "properties",
    [
        [],
        [cl.DEVICE_PARTITION_EQUALLY],
        [cl.DEVICE_PARTITION_EQUALLY, 0],
        [cl.DEVICE_PARTITION_EQUALLY, 10**6],
        [0x7777, 1],
    ],
)
def test_bad_partition(rig, properties):
    with refused("INVALID_VALUE|DEVICE_PARTITION_FAILED|INVALID_DEVICE_PARTITION_COUNT", *properties[1:]):
        rig.device.sub_devices(properties)


def test_bad_queue_or_sampler(rig):
    with refused("INVALID_VALUE|INVALID_QUEUE_PROPERTIES", "0x4000"):
        rig.ctx.queue(rig.device, 0x4000)
    with refused(TypeError, "Device", "NoneType"):
        rig.ctx.queue(None)
    with refused("INVALID_VALUE", "FILTER_NEAREST and ADDRESS_CLAMP"):
        rig.ctx.sampler(False, cl.FILTER_NEAREST, cl.ADDRESS_CLAMP)
    with refused("INVALID_VALUE", "empty"):
        rig.queue.migrate_mem_objects([], 0)


def test_unknown_query(rig):
    for subject in rig.device, rig.ctx, rig.queue, rig.data, rig.program, rig.add, rig.queue.marker():
        with refused("INVALID_VALUE", "0x7777"):
            subject.info(0x7777)


def test_null_or_mistaken_handle(rig):
    with refused("INVALID_MEM_OBJECT", "null"):
        cl.Buffer.from_id(0)
    with refused("INVALID_MEM_OBJECT", hex(rig.data.id), "Buffer"):
        cl.Image.from_id(rig.data.id)
