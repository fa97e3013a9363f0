"""Every call that clbind makes is failed in turn, on the test driver."""

import json
from functools import cache
from typing import NamedTuple

import pytest
from faults import scenarios
from support import Child

from clbind._native.extension import ffi, lib

# The failures that may pass without an exception, by scenario. So may every release: finalisers make them.
MAY_BE_ABSORBED = {
    "launches": {
        "clGetDeviceInfo": "a launch whose quick checks fail repeats them, to name the cause",
        "clGetMemObjectInfo": "a launch whose quick checks fail repeats them, to name the cause",
    },
    "gates": {
        "clGetEventInfo": "an event whose status is unknown is treated as a gate, and asked again",
        "clWaitForEvents": "so is one whose end could not be confirmed",
        "clFlush": "the flush after a gate opens has no caller, and each wait flushes again",
    },
    "background": {
        "clGetEventInfo": "nobody waits for the transfer whose memory is to be let go",
        "clWaitForEvents": "nobody waits for the transfer whose memory is to be let go",
        "clEnqueueUnmapMemObject": "a dropped mapping's finaliser makes it",
        "clEnqueueMarkerWithWaitList": "a dropped queue's finaliser makes it",
        "clFlush": "a dropped queue's finaliser makes it",
    },
    "shared_memory": {
        "clSVMAlloc": "it is tried again once dropped memory has been freed",
        "clSVMFree": "it has no result",
        "clGetEventInfo": "a look at whether a copy's host memory can be let go is made again",
        "clWaitForEvents": "a look at whether a copy's host memory can be let go is made again",
    },
    "dropped_shared_memory": {
        "clSVMAlloc": "it is tried again once dropped memory has been freed",
        "clSVMFree": "it has no result",
        "clEnqueueMarkerWithWaitList": "the marker that dropped memory waits for is tried again",
        "clFlush": "the marker that dropped memory waits for is tried again",
        "clGetEventInfo": "nobody waits for that marker, and it is asked again",
        "clWaitForEvents": "nobody waits for that marker, and it is asked again",
    },
    "staging": {
        "clCreateBuffer": "without page-locked chunks the transfer takes the direct path",
        "clCreateCommandQueue": "without the chunks' queues the transfer takes the direct path",
        "clEnqueueMapBuffer": "without page-locked chunks the transfer takes the direct path",
        "clEnqueueUnmapMemObject": "the chunks' finaliser makes it",
    },
}
UNREACHED = {
    "clEnqueueSVMFree": "it frees in one queue's order, and shared memory must outlast the commands of all",
    "clGetExtensionFunctionAddressForPlatform": "it has no error code",
    "clFinish": "clbind waits for an event instead, which answers Ctrl-C",
    "clSetEventCallback": "only a hint, for an unfinished command; polling finds the completion without it",
    "clCreateContextFromType": "clbind lists the devices itself and calls clCreateContext",
}
each_scenario = pytest.mark.parametrize("scenario", scenarios.SCENARIOS)


class Fault(NamedTuple):
    entry_point: str
    nth: int
    outcome: str
    leaked: dict
    misuses: int


@cache
def trials(library, scenario):
    """The clean run, then each fault."""
    result = Child({"CLBIND_LIBRARY": str(library)}).run(scenarios.__file__, library, scenario)
    assert not result.stderr
    return [Fault(*record) for record in json.loads(result.stdout)]


@each_scenario
def test_each_failure_surfaces(test_driver, scenario):
    clean, *faults = trials(test_driver, scenario)
    assert clean.outcome == "absorbed"

    def is_right(fault):
        excused = fault.entry_point.startswith("clRelease") or fault.entry_point in MAY_BE_ABSORBED.get(
            scenario, ()
        )
        return fault.outcome == "surfaced" or (excused and fault.outcome == "absorbed")

    assert [fault for fault in faults if not is_right(fault)] == []


@each_scenario
def test_references_balance_after_each_failure(test_driver, scenario):
    faults = trials(test_driver, scenario)
    assert [fault for fault in faults if fault.misuses] == []
    assert [fault for fault in faults if fault.leaked and not fault.entry_point.startswith("clRelease")] == []


def test_every_entry_point_is_failed(test_driver):
    failed = {fault.entry_point for name in scenarios.SCENARIOS for fault in trials(test_driver, name)}
    assert set(ffi.string(lib.clbind_entry_names).decode().split()) - failed <= set(UNREACHED)


@pytest.mark.parametrize("entry_point, call", [
    ("clCreateBuffer", "ctx.buffer(0, 12344)"),
    ("clCreateImage", "ctx.image2d(0, cl.RGBA, cl.UNORM_INT8, 1543, 2)"),
    ("clEnqueueFillBuffer", "queue.fill_buffer(buffer, b'x', 0, 1)"),
    ("clEnqueueMapBuffer", "queue.map_buffer(buffer, True, cl.MAP_READ, 0, 1)"),
    ("clEnqueueNDRangeKernel", "kernel(queue, 1, 1, buffer)"),
])  # fmt: skip
def test_out_of_memory_gives_the_size_and_the_limit(child_on_test_driver, entry_point, call):
    result = child_on_test_driver(f"""
        buffer = ctx.buffer(0, 12344)
        kernel = ctx.build_program("kernel void k(global int *a) {{}}").kernel("k")
        control.fail({entry_point!r}, code=cl.MEM_OBJECT_ALLOCATION_FAILURE)
        try:
            {call}
        except cl.OpenCLError as failure:
            print(device.max_mem_alloc_size, failure, sep="\\n")
    """)
    limit, text = result.stdout.splitlines()
    assert text.startswith(f"{entry_point}: MEM_OBJECT_ALLOCATION_FAILURE: ")
    assert "12344 bytes" in text and limit in text
