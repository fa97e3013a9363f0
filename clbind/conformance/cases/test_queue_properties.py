"""Device queues, and hints for the host's."""

import numpy as np
import pytest

import clbind as cl

from .common import ADD, download, upload
from .newer import need, need_version, newest_c

pytestmark = pytest.mark.spec("Command-Queues")

ON_DEVICE = cl.QUEUE_ON_DEVICE | cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
SOURCE = """
#define SPAWN(queue) enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(4), \\
                                    ^{ out[get_global_id(0) + 1] = 7; })
kernel void given(global int *out, queue_t queue) { out[0] = SPAWN(queue); }
kernel void by_default(global int *out) { out[0] = SPAWN(get_default_queue()); }
"""


@pytest.fixture
def own(device):
    """A context of its own, since a default device queue stays in one."""
    need(device, "device_queues")
    return device.platform.context(None, [device])


def spawned(context, device, name, *more):
    queue, out = context.queue(device), upload(context, np.full(5, -1, "i4"))
    context.build_program(SOURCE, newest_c(device)).kernel(name)(queue, 1, None, out, *more)
    return download(queue, out, "i4").tolist()


def test_a_kernel_enqueues_on_its_argument(own, device):
    assert spawned(own, device, "given", own.queue(device, ON_DEVICE)) == [0, 7, 7, 7, 7]


def test_a_kernel_enqueues_on_the_default_queue(own, device):
    default = own.queue(device, ON_DEVICE | cl.QUEUE_ON_DEVICE_DEFAULT)
    assert own.queue(device, ON_DEVICE | cl.QUEUE_ON_DEVICE_DEFAULT) == default
    assert spawned(own, device, "by_default") == [0, 7, 7, 7, 7]


def test_the_default_queue_can_be_replaced(own, device):
    need_version(device, 3, 0)
    if not device.device_enqueue_capabilities & cl.DEVICE_QUEUE_REPLACEABLE_DEFAULT:
        pytest.skip("the device lacks DEVICE_QUEUE_REPLACEABLE_DEFAULT")
    own.set_default_device_queue(chosen := own.queue(device, ON_DEVICE))
    assert own.queue(device).device_default == chosen
    assert spawned(own, device, "by_default") == [0, 7, 7, 7, 7]


def test_a_device_queue_tells_its_size(own, device):
    queue = own.queue(device, ON_DEVICE, size := device.queue_on_device_preferred_size // 2)
    assert (queue.size, queue.properties, queue.device) == (size, ON_DEVICE, device)


@pytest.mark.parametrize("level", ["HIGH", "MED", "LOW"])
@pytest.mark.parametrize("hint", ["priority", "throttle"])
def test_a_queue_with_a_hint_works(ctx, device, build, hint, level):
    need(device, f"queue_{hint}")
    key, value = (getattr(cl, f"QUEUE_{hint.upper()}_{word}KHR") for word in ("", f"{level}_"))
    queue, data = ctx.queue(device, **{hint: value}), upload(ctx, np.int32([1]))
    build(ADD).kernel("add")(queue, 1, None, data, 2)
    assert download(queue, data, "i4").tolist() == [3]
    need_version(device, 3, 0)
    assert queue.properties_array == [cl.QUEUE_PROPERTIES, 0, key, value, 0]
