import pytest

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


def test_platform_names_itself_in_the_properties(device):
    assert device.platform.context(None, device).properties == [cl.CONTEXT_PLATFORM, device.platform.id, 0]


def test_repeated_device_counts_once(device):
    assert cl.context(None, [device, device]).devices == [device]


def test_context_from_type_finds_a_platform(device):
    found = cl.context_from_type(None, device.type).devices
    assert found and all(each.type & device.type for each in found)


def test_context_from_type_defaults_to_the_default_device(device):
    assert device.platform.context_from_type().devices == device.platform.devices(cl.DEVICE_TYPE_DEFAULT)
