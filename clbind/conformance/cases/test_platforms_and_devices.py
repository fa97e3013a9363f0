import re

import numpy as np
import pytest

import clbind as cl

from .common import ADD, download, need_partition, refused, upload

pytestmark = pytest.mark.spec("Querying Devices")


def test_platform_and_device_lead_to_each_other(device):
    assert device.platform in cl.platforms()
    assert device in device.platform.devices()
    assert type(device) is cl.Device and device.parent_device is None


@pytest.mark.parametrize("kind", ["CPU", "GPU", "ACCELERATOR", "CUSTOM"])
def test_devices_are_selected_by_type(device, kind):
    bit, platform = getattr(cl, f"DEVICE_TYPE_{kind}"), device.platform
    assert platform.devices(bit) == [each for each in platform.devices() if each.type & bit]


def test_versions_have_the_specified_form(device):
    assert re.match(r"OpenCL \d\.\d", device.platform.version)
    assert re.match(r"OpenCL \d\.\d", device.version)
    assert re.match(r"OpenCL C \d\.\d", device.opencl_c_version)
    assert {device.profile, device.platform.profile} <= {"FULL_PROFILE", "EMBEDDED_PROFILE"}


def test_limits_reach_the_specified_minimums(device):
    assert device.address_bits in (32, 64)
    assert len(device.max_work_item_sizes) == device.max_work_item_dimensions >= 3
    assert 1 << 20 <= device.max_mem_alloc_size <= device.global_mem_size
    assert device.max_parameter_size >= 256 and device.local_mem_size >= 1024
    assert device.mem_base_addr_align >= 512
    assert device.properties & cl.QUEUE_PROFILING_ENABLE
    assert device.execution_capabilities & cl.EXEC_KERNEL
    assert device.single_fp_config & (cl.FP_ROUND_TO_NEAREST | cl.FP_ROUND_TO_ZERO)
    assert bool(device.double_fp_config) == ("cl_khr_fp64" in device.extensions.split())


def test_unknown_query_is_refused(device):
    with refused(cl.INVALID_VALUE):
        device.info(cl.MEM_SIZE)


def test_equal_partition(device):
    need_partition(device, cl.DEVICE_PARTITION_EQUALLY)
    parts = device.sub_devices([cl.DEVICE_PARTITION_EQUALLY, 1, 0])
    assert len(set(parts)) == device.max_compute_units
    for part in parts:
        assert type(part) is cl.SubDevice and part.max_compute_units == 1
        assert part.parent_device == device and part.platform == device.platform
        assert part.partition_type[:2] == [cl.DEVICE_PARTITION_EQUALLY, 1]


def test_partition_by_counts(device):
    need_partition(device, cl.DEVICE_PARTITION_BY_COUNTS)
    counts = [1, device.max_compute_units - 1]
    parts = device.sub_devices([cl.DEVICE_PARTITION_BY_COUNTS, *counts])
    assert [part.max_compute_units for part in parts] == counts


def test_partition_that_the_device_lacks_is_refused(device):
    with refused(cl.INVALID_VALUE):
        device.sub_devices([cl.DEVICE_NAME, 1])


def test_sub_device_outlives_its_first_wrapper(device):
    need_partition(device, cl.DEVICE_PARTITION_EQUALLY)
    with device.sub_devices([cl.DEVICE_PARTITION_EQUALLY, 1])[0] as part:
        twin = cl.Device.from_id(part.id)
        assert type(twin) is cl.SubDevice and twin == part and twin.reference_count == 2
    assert (twin.reference_count, twin.max_compute_units) == (1, 1)


def test_sub_devices_share_a_context_a_program_and_a_buffer(device):
    need_partition(device, cl.DEVICE_PARTITION_EQUALLY)
    parts = device.sub_devices([cl.DEVICE_PARTITION_EQUALLY, 1])[:2]
    ctx = cl.context(None, parts)
    assert ctx.devices == parts
    add, data = ctx.build_program(ADD).kernel("add"), upload(ctx, np.arange(8, dtype="i4"))
    first, second = (ctx.queue(part) for part in parts)
    add(second, 8, None, data, 100, wait=[add(first, 8, None, data, 10)])
    assert download(second, data, "i4").tolist() == list(range(110, 118))
