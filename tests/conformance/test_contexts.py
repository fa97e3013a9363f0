import pytest
from conformance.common import refused

import clbind as cl

PROPERTIES = {
    "mapping": lambda platform: {cl.CONTEXT_PLATFORM: platform},
    "list": lambda platform: [cl.CONTEXT_PLATFORM, platform],
    "raw list": lambda platform: (cl.CONTEXT_PLATFORM, platform.id, 0),
}


@pytest.mark.parametrize("form", PROPERTIES)
def test_properties_in_every_form(device, form):
    ctx = cl.context(PROPERTIES[form](device.platform), [device])
    assert ctx.properties == [cl.CONTEXT_PLATFORM, device.platform.id, 0]
    assert (ctx.devices, ctx.num_devices) == ([device], 1)


def test_context_without_properties(device):
    ctx = cl.context(None, [device], notify=print)
    assert ctx.properties in ([], [0]) and ctx.devices == [device]


def test_platform_names_itself_in_the_properties(device):
    assert device.platform.context(None, device).properties == [cl.CONTEXT_PLATFORM, device.platform.id, 0]


def test_repeated_device_counts_once(device):
    assert cl.context(None, [device, device]).devices == [device]


@pytest.mark.parametrize("form", PROPERTIES)
def test_context_from_type_on_a_named_platform(device, form):
    ctx = cl.context_from_type(PROPERTIES[form](device.platform), cl.DEVICE_TYPE_ALL)
    assert ctx.devices == device.platform.devices()


def test_context_from_type_finds_a_platform(device):
    found = cl.context_from_type(None, device.type).devices
    assert found and all(each.type & device.type for each in found)


def test_context_from_type_defaults_to_the_default_device(device):
    assert device.platform.context_from_type().devices == device.platform.devices(cl.DEVICE_TYPE_DEFAULT)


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
