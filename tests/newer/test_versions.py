"""The newer getters on each driver, and what a driver or a loader of OpenCL 1.2 does with newer calls."""

import json

import driver
import pytest
from support import Child

import clbind as cl
from clbind._api.newer_device import NewerDevice
from clbind._native.extension import ffi, lib
from clbind._native.versions import SINCE
from clbind.conformance.cases.newer import need, need_version, version_of

GETTERS = {name: each for name, each in vars(NewerDevice).items() if hasattr(each, "query")}
CALLS = {
    "ctx.svm(1, 'u1')": "OpenCL 2.0 with shared virtual memory",
    "queue.fill_svm(None, 0)": "OpenCL 2.0 with shared virtual memory",
    "queue.migrate_svm([])": "OpenCL 2.1",
    "kernel.set_svm_pointers([])": "OpenCL 2.0 with shared virtual memory",
    "ctx.program_with_il(b'')": "OpenCL 2.1 with SPIR-V",
    "kernel.program.set_specialization_constant(0, 0)": "OpenCL 2.2",
    "kernel.program.release_callback(print)": "OpenCL 2.2",
    "kernel.program.il": "OpenCL 2.1",
    "kernel.program.build_global_variable_total_size(device)": "OpenCL 2.0",
    "ctx.pipe(0, 4, 4)": "OpenCL 2.0 with pipes",
    "ctx.queue(device, 5)": "OpenCL 2.0 with device queues",
    "ctx.queue(device, priority=1)": "cl_khr_priority_hints",
    "ctx.queue(device, throttle=1)": "cl_khr_throttle_hints",
    "ctx.set_default_device_queue(queue)": "OpenCL 2.1",
    "ctx.destructor_callback(print)": "OpenCL 3.0",
    "ctx.buffer(0, 4, properties={})": "OpenCL 3.0",
    "ctx.sampler(0, cl.ADDRESS_NONE, cl.FILTER_NEAREST, properties={})": "OpenCL 2.0",
    "kernel.clone()": "OpenCL 2.1",
    "kernel.max_sub_group_size(device, 1)": "OpenCL 2.1 with sub-groups",
    "kernel.suggested_local_size(queue, 1)": "OpenCL 3.1 or cl_khr_suggested_local_work_size",
    "device.host_timer()": "OpenCL 2.1",
    "device.device_and_host_timer()": "OpenCL 2.1",
    "device.uuid": "OpenCL 3.1 or cl_khr_device_uuid",
    "device.svm_capabilities": "OpenCL 2.0",
    "device.platform.numeric_version": "OpenCL 3.0",
    "queue.device_default": "OpenCL 2.1",
}


def new_driver(test_driver, code):
    prelude = f"import driver; control = driver.Control({str(test_driver)!r}); control.grow_new()"
    return Child({"CLBIND_LIBRARY": str(test_driver), "CLBIND_DEVICE": ""}, prelude)(code)


def test_each_getter_answers_or_names_its_need(device):
    for name, getter in GETTERS.items():
        try:
            value = getattr(device, name)
        except cl.OpenCLError as failure:
            assert "needs OpenCL" in str(failure) and version_of(device) < (3, 1), name
        else:
            if isinstance(value, int) and len(raw := device.info(getter.query)) in (4, 8):
                assert value == int.from_bytes(raw, "little"), name
            else:
                assert value == getter.decode(device.info(getter.query)), name


def test_versions_and_names(device):
    need_version(device, 3, 0)
    assert str(device.numeric_version).startswith("{}.{}.".format(*version_of(device)))
    assert all(name.isidentifier() for name, _ in device.opencl_c_features)
    if "cl_khr_spirv_queries" in device.extensions:
        assert "OpenCL.std" in device.spirv_extended_instruction_sets


def test_program_scope_variables_are_counted(ctx, device):
    need(device, "generic_address_space", "pipes")
    program = ctx.build_program("global int v[100]; kernel void k(int i) { v[i]++; }", "-cl-std=CL2.0")
    assert program.build_global_variable_total_size(device) >= 400


def test_extension_functions(device):
    assert device.platform.extension_function("clNoSuchFunctionKHR") is None
    need(device, "suggested_local_size")
    address = device.platform.extension_function("clGetKernelSuggestedLocalWorkSizeKHR")
    function = ffi.cast("clGetKernelSuggestedLocalWorkSize_type", address)
    assert function(0, 0, 1, ffi.NULL, [1], [0]) in (cl.INVALID_COMMAND_QUEUE, cl.INVALID_KERNEL)


def test_info_shows_the_features(device, child):
    platforms = json.loads(child.run("-m", "clbind", "info", "--json").stdout)["platforms"]
    [shown] = [each for one in platforms for each in one["devices"] if each["version"] == device.version]
    assert shown["optional_features"] == device.optional_features
    line = " ".join(device.optional_features) or "none"
    assert f"optional_features         {line}\n" in child.run("-m", "clbind", "info").stdout


def test_an_old_driver_gets_no_newer_call(child_on_test_driver):
    child_on_test_driver(f"""
        kernel = ctx.build_program("kernel void k() {{}}").kernel("k")
        for call, needed in {CALLS!r}.items():
            try:
                eval(call)
            except cl.OpenCLError as failure:
                assert f"needs {{needed}}" in str(failure) and "offers OpenCL 1.2" in str(failure), failure
            else:
                raise AssertionError(call)
        assert device.optional_features == [] and not control.all_calls().keys() & {set(SINCE)!r}
    """)


def test_an_old_loader_names_the_version(test_driver):
    index = ffi.string(lib.clbind_entry_names).decode().split().index("clCreatePipe")
    result = new_driver(test_driver, f"""
        cl._native.extension.lib.clbind_entries[{index}] = cl._native.extension.NULL
        try:
            ctx.pipe(0, 4, 4)
        except cl.OpenCLError as failure:
            print(failure)
    """)  # fmt: skip
    assert "has no such entry point; that needs one for OpenCL 2.0" in result.stdout


def test_what_only_the_test_driver_shows(test_driver):
    new_driver(test_driver, f"""
        hinted = ctx.queue(device, cl.QUEUE_PROFILING_ENABLE, None, 1, 4)
        assert hinted.properties_array[1:] == [2, cl.QUEUE_PRIORITY_KHR, 1, cl.QUEUE_THROTTLE_KHR, 4, 0]
        image = ctx.image2d(cl.MEM_COPY_HOST_PTR, {driver.VENDORS_ORDER}, cl.FLOAT, 2, 1, 0, bytes(24))
        assert image.element_size == 12

        huge = ctx.svm(5 << 30, "u1")  # It refuses the fills that NVIDIA's driver cannot take.
        queue.fill_svm(huge, 7)
        queue.fill_svm(huge[-9:], 8)
        queue.copy_svm(huge[-10:-8], found := bytearray()).wait()
        assert found[1] == 8 and not control.misuses()

        seen = control.live()["memory"]
        del huge
        control.fail("clSVMAlloc")
        kept = ctx.svm(1, "u1")  # What was dropped is freed before it tries again.
        assert control.live()["memory"] == seen
    """)  # fmt: skip


def test_a_driver_that_sticks_to_shared_memory(test_driver):
    new_driver(test_driver, """
        import itertools, pytest
        control.stick_to_svm()
        program = ctx.build_program("kernel void k(global int *a, global int *b) {}")
        choices = ctx.svm(1, "i4"), ctx.buffer(0, 4), None, cl.zeros(queue, 1, "i4")

        def launch_all(kernel):
            for pair in [*itertools.product(choices, choices)] * 2:
                kernel(queue, 1, None, *pair)
                kernel.setf("mm", *pair[::-1])
                queue.task(kernel)

        with pytest.raises(cl.OpenCLError, match="INVALID_KERNEL_ARGS"):
            launch_all(program.kernel("k"))
        ctx._state.quirks = ctx._state.quirks._replace(sticks_to_svm=True)
        launch_all(kernel := program.kernel("k"))
        kernel.set_svm_pointers(choices[:1])
        control.reset()
        launch_all(kernel)
        assert control.calls("clSetKernelExecInfo") == control.calls("clCreateKernel") == 3
    """)  # fmt: skip


def test_a_driver_that_unmaps_an_address_once(test_driver):
    new_driver(test_driver, """
        ctx._state.quirks = ctx._state.quirks._replace(unmaps_svm_once=True)
        memory = ctx.svm(8, "i4")
        parts = memory, memory[:2], memory[4:], memory
        mappings = [queue.map_svm(part, True, cl.MAP_READ) for part in parts]
        unmaps = [(each.unmap().wait(), control.calls("clEnqueueSVMUnmap"))[1] for each in mappings]
        assert unmaps == [0, 0, 1, 2]
        queue.fill_svm(memory, 0)
    """)  # fmt: skip


def test_no_command_reaches_a_device_queue(ctx, device, build):
    need(device, "device_queues")
    queue, buffer = ctx.queue(device, 5), ctx.buffer(0, 4)
    kernel, memory = build("kernel void k() {}").kernel("k"), ctx.svm(1, "u1")
    calls = [
        queue.flush, queue.finish, queue.marker, queue.barrier, lambda: queue.task(kernel),
        lambda: kernel(queue, 1, None), lambda: queue.fill_buffer(buffer, b"x", 0, 4),
        lambda: queue.write_buffer(buffer, True, 0, b"x"), lambda: queue.map_buffer(buffer),
        lambda: queue.read_buffer(buffer, True, 0, 4, bytearray()), lambda: queue.fill_svm(memory, 0),
        lambda: queue.map_svm(memory), lambda: cl.zeros(queue, 1, "u1"),
        lambda: queue.finish_async().send(None), lambda: kernel.suggested_local_size(queue, 1),
    ]  # fmt: skip
    for call in calls:
        with pytest.raises(cl.OpenCLError, match=r"INVALID_COMMAND_QUEUE.*only from kernels"):
            call()
