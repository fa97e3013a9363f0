from clbind.conformance.cases.common import ADD


def test_builds_work_after_unloading_the_compiler(child):
    code = f"device.platform.unload_compiler(); print(ctx.build_program({ADD!r}).kernel_names)"
    assert child(code).stdout == "['add']\n"


def test_default_queue_is_on_the_chosen_device_and_stays_the_same(device, child):
    assert child("print(cl.default_queue() is queue, device.name)").stdout == f"True {device.name}\n"
