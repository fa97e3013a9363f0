"""A valid call of each entry point, by section of the specification and with its names for the parameters.

A string stands for that object of the scene, and a function for its result there.
"""

# ruff: noqa: C408  (The tables name parameters, as calls do.)

import pytest

import clbind as cl

from .raw import callback, is_command
from .scene import SIZE, image_format, image_shape

CALLS, SECTIONS = {}, {}
CORNER, PIXELS, BLOCK = [0, 0, 0], [2, 2, 1], [4, 2, 2]
IGNORE = {
    kind: callback(f"cl_{kind}_callback", lambda *_: None) for kind in ("event", "memory", "destructor")
}


def section(title, **calls):
    for name, arguments in calls.items():
        if is_command(name):
            lists = {"num_events_in_wait_list": 0, "event_wait_list": None, "event": None}
            arguments = {"command_queue": "queue", **arguments, **lists}
        CALLS[name], SECTIONS[name] = arguments, title


def resolve(raw, value):
    if isinstance(value, list):
        return [resolve(raw, each) for each in value]
    if isinstance(value, str):
        return getattr(raw, value)
    return value(raw) if type(value) is type(resolve) else value


def arguments_of(raw, name, changes=()):
    assert set(changes) <= set(CALLS[name]), f"{name} has no such parameter"
    return [resolve(raw, value) for value in (CALLS[name] | dict(changes)).values()]


def command(raw, name, **changes):
    """The arguments for `raw.enqueue`."""
    return name, *arguments_of(raw, name, changes)[:-3]


def about(name, *values, label=None):
    """A case's parameters, with the section that defines the entry point."""
    return pytest.param(name, *values, id=label or name, marks=pytest.mark.spec(SECTIONS[name]))


def query(name, **owners):
    return dict(
        **owners, param_name=name, param_value_size=4096, param_value="host", param_value_size_ret=None
    )


def counted(kind, **owner):
    return {
        f"clRetain{kind}": owner,
        f"clRelease{kind}": {key: retained(kind, *owner.values()) for key in owner},
    }


def retained(kind, word):
    def retain(raw):
        getattr(raw, f"clRetain{kind}")(getattr(raw, word))
        return getattr(raw, word)

    return retain


def pitches(*sides):
    return {f"{side}_{axis}_pitch": n for side in sides for axis, n in (("row", 10), ("slice", 100))}


def having(version, name, what, value):
    """A value, for a call that only devices with some optional feature take."""
    return lambda raw: raw.need(version, name, what) or resolve(raw, value)


def with_images(value):
    return lambda raw: raw.need_images() or resolve(raw, value)


def with_linker(value):
    return having((1, 2), cl.DEVICE_LINKER_AVAILABLE, "a linker", value)


def with_svm(value):
    return having((2, 0), cl.DEVICE_SVM_CAPABILITIES, "shared virtual memory", value)


def timed_device(raw):
    if raw.version < (2, 1) or not raw.number(
        "clGetPlatformInfo", raw.platform, cl.PLATFORM_HOST_TIMER_RESOLUTION
    ):
        pytest.skip("the platform lacks timers")
    return raw.device


def divisible_device(raw):
    if cl.DEVICE_PARTITION_EQUALLY not in raw.about.partition_properties or raw.about.max_compute_units < 2:
        pytest.skip("the device cannot be partitioned")
    return raw.device


ON_PLATFORM = [cl.CONTEXT_PLATFORM, "platform", 0]
NO_CALLBACK = dict(pfn_notify=None, user_data=0)
ON_DEVICE = dict(num_devices=1, device_list=["device"])
NEW_BUFFER = dict(flags=0, size=SIZE, host_ptr=None)
NEW_IMAGE = dict(flags=0, image_format=image_format(), image_desc=image_shape(), host_ptr=None)
TRANSFER = dict(buffer="buffer", blocking=False, offset=0, size=16, ptr="host")
RECTANGLE = dict(
    buffer="buffer", blocking=False, buffer_origin=CORNER, host_origin=CORNER, region=BLOCK,
    **pitches("buffer", "host"), ptr="host",
)  # fmt: skip
PICTURE = dict(
    image="image", blocking=False, origin=CORNER, region=PIXELS, row_pitch=0, slice_pitch=0, ptr="host"
)
TWO_BUFFERS = dict(src_buffer="buffer", dst_buffer="other_buffer")
TWO_CORNERS = dict(src_origin=CORNER, dst_origin=CORNER)

# fmt: off
section(
    "Querying Platform Info",
    clGetPlatformIDs=dict(num_entries=1, platforms="host", num_platforms=None),
    clGetPlatformInfo=query(cl.PLATFORM_NAME, platform="platform"),
)
section(
    "Querying Devices",
    clGetDeviceIDs=dict(platform="platform", device_type=cl.DEVICE_TYPE_ALL, num_entries=1, devices="host",
                        num_devices=None),
    clGetDeviceInfo=query(cl.DEVICE_NAME, device="device"),
    clGetDeviceAndHostTimer=dict(device=timed_device, device_timestamp="host", host_timestamp="host"),
    clGetHostTimer=dict(device=timed_device, host_timestamp="host"),
)
section(
    "Partitioning a Device",
    clCreateSubDevices=dict(in_device=divisible_device, properties=[cl.DEVICE_PARTITION_EQUALLY, 1, 0],
                            num_devices=0, out_devices=None, num_devices_ret="host"),
    **counted("Device", device="device"),
)
section(
    "Contexts",
    clCreateContext=dict(properties=ON_PLATFORM, num_devices=1, devices=["device"], **NO_CALLBACK),
    clCreateContextFromType=dict(properties=ON_PLATFORM, device_type=cl.DEVICE_TYPE_ALL, **NO_CALLBACK),
    clGetContextInfo=query(cl.CONTEXT_DEVICES, context="context"),
    clSetContextDestructorCallback=dict(context=lambda raw: raw.new_context(),
                                        pfn_notify=IGNORE["destructor"],
                                        user_data=0),
    **counted("Context", context="context"),
)
section(
    "Command-Queues",
    clCreateCommandQueue=dict(context="context", device="device", properties=0),
    clCreateCommandQueueWithProperties=dict(context="context", device="device", properties=None),
    clGetCommandQueueInfo=query(cl.QUEUE_CONTEXT, command_queue="queue"),
    **counted("CommandQueue", command_queue="queue"),
)
section("Flush and Finish", clFlush=dict(command_queue="queue"), clFinish=dict(command_queue="queue"))
section(
    "Creating Buffer Objects",
    clCreateBuffer=dict(context="context", **NEW_BUFFER),
    clCreateBufferWithProperties=dict(context="context", properties=None, **NEW_BUFFER),
    clCreateSubBuffer=dict(buffer="buffer", flags=0, buffer_create_type=cl.BUFFER_CREATE_TYPE_REGION,
                           buffer_create_info=[0, 16]),
)
section(
    "Reading, Writing and Copying Buffer Objects",
    clEnqueueReadBuffer=TRANSFER, clEnqueueWriteBuffer=TRANSFER,
    clEnqueueReadBufferRect=RECTANGLE, clEnqueueWriteBufferRect=RECTANGLE,
    clEnqueueCopyBuffer=dict(**TWO_BUFFERS, src_offset=0, dst_offset=0, size=16),
    clEnqueueCopyBufferRect=dict(**TWO_BUFFERS, **TWO_CORNERS, region=BLOCK, **pitches("src", "dst")),
)
section(
    "Filling Buffer Objects",
    clEnqueueFillBuffer=dict(buffer="buffer", pattern="host", pattern_size=4, offset=0, size=16),
)
section(
    "Mapping Buffer Objects",
    clEnqueueMapBuffer=dict(buffer="buffer", blocking=False, map_flags=cl.MAP_READ, offset=0, size=16),
)
section(
    "Creating Image Objects",
    clCreateImage=dict(context=with_images("context"), **NEW_IMAGE),
    clCreateImageWithProperties=dict(context=with_images("context"), properties=None, **NEW_IMAGE),
)
section(
    "Querying List of Supported Image Formats",
    clGetSupportedImageFormats=dict(context=with_images("context"), flags=cl.MEM_READ_ONLY,
                                    image_type=cl.MEM_OBJECT_IMAGE2D, num_entries=1, image_formats="host",
                                    num_image_formats=None),
)
section(
    "Reading, Writing and Copying Image Objects",
    clEnqueueReadImage=PICTURE, clEnqueueWriteImage=PICTURE,
    clEnqueueCopyImage=dict(src_image="image", dst_image="other_image", **TWO_CORNERS, region=PIXELS),
)
section(
    "Filling Image Objects",
    clEnqueueFillImage=dict(image="image", fill_color="host", origin=CORNER, region=PIXELS),
)
section(
    "Copying Between Image and Buffer Objects",
    clEnqueueCopyImageToBuffer=dict(src_image="image", dst_buffer="buffer", src_origin=CORNER, region=PIXELS,
                                    dst_offset=0),
    clEnqueueCopyBufferToImage=dict(src_buffer="buffer", dst_image="image", src_offset=0, dst_origin=CORNER,
                                    region=PIXELS),
)
section(
    "Mapping Image Objects",
    clEnqueueMapImage=dict(image="image", blocking=False, map_flags=cl.MAP_READ, origin=CORNER, region=PIXELS,
                           image_row_pitch="host", image_slice_pitch="host"),
)
section("Image Object Queries", clGetImageInfo=query(cl.IMAGE_WIDTH, image="image"))
section(
    "Pipes",
    clCreatePipe=dict(context=having((2, 0), cl.DEVICE_PIPE_MAX_PACKET_SIZE, "pipes", "context"), flags=0,
                      pipe_packet_size=4, pipe_max_packets=16, properties=None),
    clGetPipeInfo=query(cl.PIPE_PACKET_SIZE, pipe="pipe"),
)
section(
    "Retaining and Releasing Memory Objects",
    clSetMemObjectDestructorCallback=dict(memobj="buffer", pfn_notify=IGNORE["memory"], user_data=0),
    **counted("MemObject", memobj="buffer"),
)
section("Unmapping Mapped Memory Objects",
        clEnqueueUnmapMemObject=dict(memobj="buffer", mapped_ptr="mapping"))
section(
    "Migrating Memory Objects",
    clEnqueueMigrateMemObjects=dict(num_mem_objects=1, mem_objects=["buffer"], flags=0),
)
section("Memory Object Queries", clGetMemObjectInfo=query(cl.MEM_SIZE, memobj="buffer"))
section(
    "Shared Virtual Memory",
    clEnqueueSVMFree=dict(command_queue=with_svm("queue"), num_svm_pointers=1, svm_pointers=["unkept_svm"],
                          pfn_free_func=None, user_data=0),
    clEnqueueSVMMemcpy=dict(blocking=False, dst_ptr="svm", src_ptr="other_svm", size=16),
    clEnqueueSVMMemFill=dict(command_queue=with_svm("queue"), svm_ptr="svm", pattern="host", pattern_size=4,
                             size=16),
    clEnqueueSVMMap=dict(command_queue=with_svm("queue"), blocking=False, map_flags=cl.MAP_READ,
                         svm_ptr="other_svm", size=16),
    clEnqueueSVMUnmap=dict(command_queue=with_svm("queue"), svm_ptr="mapped_svm"),
    clEnqueueSVMMigrateMem=dict(command_queue=with_svm("queue"), num_svm_pointers=1, svm_pointers=["svm"],
                                sizes=[16], flags=0),
)
section(
    "Sampler Objects",
    clCreateSampler=dict(context=with_images("context"), normalized_coords=True,
                         addressing_mode=cl.ADDRESS_CLAMP, filter_mode=cl.FILTER_NEAREST),
    clCreateSamplerWithProperties=dict(context=with_images("context"), sampler_properties=[0]),
    clGetSamplerInfo=query(cl.SAMPLER_CONTEXT, sampler="sampler"),
    **counted("Sampler", sampler="sampler"),
)
section(
    "Creating Program Objects",
    clCreateProgramWithSource=dict(context="context", count=1, strings=[b"int n;"], lengths=None),
    clCreateProgramWithBinary=dict(context="context", **ON_DEVICE, lengths=[lambda raw: len(raw.binary)],
                                   binaries=["binary"], binary_status=None),
)
section("Retaining and Releasing Program Objects", **counted("Program", program="unbuilt_program"))
section(
    "Building Program Executables",
    clBuildProgram=dict(program="unbuilt_program", **ON_DEVICE, options=None, **NO_CALLBACK),
)
section(
    "Separate Compilation and Linking of Programs",
    clCompileProgram=dict(program=with_linker("unbuilt_program"), **ON_DEVICE, options=None,
                          num_input_headers=0,
                          input_headers=None, header_include_names=None, **NO_CALLBACK),
    clLinkProgram=dict(context=with_linker("context"), **ON_DEVICE, options=None, num_input_programs=1,
                       input_programs=["object_code"], **NO_CALLBACK),
)
section(
    "Program Object Queries",
    clGetProgramInfo=query(cl.PROGRAM_CONTEXT, program="unbuilt_program"),
    clGetProgramBuildInfo=query(cl.PROGRAM_BUILD_STATUS, program="program", device="device"),
)
section(
    "Creating Kernel Objects",
    clCreateKernel=dict(program="program", kernel_name=b"idle"),
    clCreateKernelsInProgram=dict(program="program", num_kernels=0, kernels=None, num_kernels_ret="host"),
    **counted("Kernel", kernel="kernel"),
)
section(
    "Setting Kernel Arguments",
    clSetKernelArg=dict(kernel="kernel", arg_index=1, arg_size=4, arg_value="host"),
    clSetKernelArgSVMPointer=dict(kernel="kernel", arg_index=0, arg_value="svm"),
    clSetKernelExecInfo=dict(kernel=with_svm("kernel"), param_name=cl.KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM,
                             param_value_size=4, param_value="host"),
)
section("Copying Kernel Objects", clCloneKernel=dict(kernel="kernel"))
section(
    "Kernel Object Queries",
    clGetKernelInfo=query(cl.KERNEL_FUNCTION_NAME, kernel="kernel"),
    clGetKernelArgInfo=query(cl.KERNEL_ARG_NAME, kernel="kernel", arg_index=0),
    clGetKernelWorkGroupInfo=query(cl.KERNEL_WORK_GROUP_SIZE, kernel="kernel", device="device"),
)
section(
    "Executing Kernels",
    clEnqueueNDRangeKernel=dict(kernel="kernel", work_dim=1, global_work_offset=None, global_work_size=[1],
                                local_work_size=[1]),
    clEnqueueTask=dict(kernel="kernel"),
)
section(
    "Event Objects",
    clCreateUserEvent=dict(context="context"),
    clSetUserEventStatus=dict(event="user_event", execution_status=cl.COMPLETE),
    clWaitForEvents=dict(num_events=1, event_list=["event"]),
    clGetEventInfo=query(cl.EVENT_CONTEXT, event="event"),
    clSetEventCallback=dict(event="event", command_exec_callback_type=cl.COMPLETE, pfn_notify=IGNORE["event"],
                            user_data=0),
    **counted("Event", event="event"),
)
section(
    "Markers, Barriers and Waiting for Events", clEnqueueMarkerWithWaitList={},
    clEnqueueBarrierWithWaitList={}
)
section(
    "Profiling Operations on Memory Objects and Kernels",
    clGetEventProfilingInfo=query(cl.PROFILING_COMMAND_END, event="event"),
)
# fmt: on

COMMANDS = list(filter(is_command, CALLS))
each_command = pytest.mark.parametrize("name", COMMANDS)
