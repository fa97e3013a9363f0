import pytest

import clbind as cl

from .common import refused

pytestmark = pytest.mark.spec("Contexts")

PROPERTIES = {
    "mapping": lambda platform: {cl.CONTEXT_PLATFORM: platform},
    "list": lambda platform: [cl.CONTEXT_PLATFORM, platform],
    "raw list": lambda platform: (cl.CONTEXT_PLATFORM, platform.id, 0),
}


def test_context_without_properties(device):
    ctx = cl.context(None, [device], notify=print)
    assert ctx.properties in ([], [0]) and ctx.devices == [device]


@pytest.mark.parametrize("form", PROPERTIES)
def test_context_from_type_on_a_named_platform(device, form):
    ctx = cl.context_from_type(PROPERTIES[form](device.platform), cl.DEVICE_TYPE_ALL)
    assert ctx.devices == device.platform.devices()


def test_context_from_an_absent_type_is_refused(device):
    if device.platform.devices(cl.DEVICE_TYPE_CUSTOM):
        pytest.skip("the platform has a custom device")
    with refused(cl.DEVICE_NOT_FOUND):
        device.platform.context_from_type(None, cl.DEVICE_TYPE_CUSTOM)


def test_children_outlive_a_released_context(device):
    with cl.context(None, [device]) as ctx:
        queue, buffer, handle = ctx.queue(device), ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, b"alive"), ctx.id
    queue.read_buffer(buffer, True, 0, 5, data := bytearray())
    assert data == b"alive"
    assert queue.context.id == buffer.context.id == handle
