"""The error lists of the specification. Each mistake changes a valid call of `calls.py` in one respect.

An invalid handle is always NULL or a memory object of the wrong type, since drivers need not detect others.
"""

# ruff: noqa: C408  (The tables name parameters, as calls do.)

import numpy as np
import pytest

import clbind as cl

from .calls import CALLS, COMMANDS, ON_PLATFORM, divisible_device, resolve
from .common import ADD, SHAPES
from .scene import DEPTH, HEIGHT, POINTER, SIZE, WIDTH, handle, image_format, image_shape

MISTAKES = []  # of (entry point, label, permitted codes, changes)
UNKNOWN, UNKNOWN_BIT, LARGEST = 0x7FF0, 1 << 50, (1 << 8 * POINTER) - 1


def refuses(names, codes, label="", /, **changes):
    """The label defaults to the changes, which then must be plain values."""
    codes = codes if isinstance(codes, tuple) else (codes,)
    spelt = {None: "NULL", UNKNOWN: "unknown", UNKNOWN_BIT: "unknown"}
    label = label or ",".join(
        f"{key}={'x'.join(map(str, value)) if isinstance(value, list) else spelt.get(value, value)}"
        for key, value in changes.items()
    )
    MISTAKES.extend((f"cl{name}", label.replace(" ", "_"), codes, changes) for name in names.split())


def each_of(names, codes, **changes):
    """One mistake for each of the changes."""
    for key, value in changes.items():
        refuses(names, codes, **{key: value})


def only(condition, reason, value):
    return lambda raw: resolve(raw, value) if condition(raw) else pytest.skip(reason)


def before(major, minor, value):
    return only(lambda raw: raw.version < (major, minor), f"OpenCL {major}.{minor} allows it", value)


def flag_names(flags):
    names = "READ_WRITE WRITE_ONLY READ_ONLY USE_HOST_PTR ALLOC_HOST_PTR COPY_HOST_PTR HOST_WRITE_ONLY"
    names += " HOST_READ_ONLY HOST_NO_ACCESS"
    return "+".join(name for name in names.split() if flags & getattr(cl, f"MEM_{name}"))


# What holds wherever a parameter has a certain name
NULL_HANDLES = {
    "platform": cl.INVALID_PLATFORM, "context": cl.INVALID_CONTEXT, "command_queue": cl.INVALID_COMMAND_QUEUE,
    "device": cl.INVALID_DEVICE, "in_device": cl.INVALID_DEVICE, "sampler": cl.INVALID_SAMPLER,
    "program": cl.INVALID_PROGRAM, "kernel": cl.INVALID_KERNEL, "event": cl.INVALID_EVENT,
    "memobj": cl.INVALID_MEM_OBJECT, "pipe": cl.INVALID_MEM_OBJECT,
}  # fmt: skip
NULL_IS_ALLOWED = {
    ("GetKernelWorkGroupInfo", "device"),
    ("GetPlatformInfo", "platform"),
    ("GetDeviceIDs", "platform"),
}
NEEDED = "ptr pattern fill_color region origin src_origin dst_origin buffer_origin host_origin"
for name, parameters in ((name.removeprefix("cl"), parameters) for name, parameters in CALLS.items()):
    for key, value in parameters.items():
        kind = key.removeprefix("src_").removeprefix("dst_")
        if kind in ("buffer", "image"):
            refuses(name, cl.INVALID_MEM_OBJECT, **{key: None})
            refuses(name, cl.INVALID_MEM_OBJECT, **{key: "volume" if kind == "buffer" else "whole"})
            if f"cl{name}" in COMMANDS:
                refuses(name, cl.INVALID_CONTEXT, **{key: f"foreign_{kind}"})
        elif key in NULL_HANDLES and value is not None and (name, key) not in NULL_IS_ALLOWED:
            refuses(name, NULL_HANDLES[key], **{key: None})
        elif key in NEEDED.split():
            refuses(name, cl.INVALID_VALUE, **{key: None})
    if "param_value_size_ret" in parameters:
        each_of(name, cl.INVALID_VALUE, param_name=UNKNOWN, param_value_size=1)
    if "event_wait_list" in parameters:
        refuses(name, cl.INVALID_EVENT_WAIT_LIST, "count without wait list", num_events_in_wait_list=1)
        refuses(name, cl.INVALID_EVENT_WAIT_LIST, "wait list without count", event_wait_list=["event"])
        for code, label, event in (
            (cl.INVALID_EVENT_WAIT_LIST, "NULL", 0),
            (cl.INVALID_CONTEXT, "foreign", "foreign_event"),
        ):
            refuses(name, code, f"{label} event", num_events_in_wait_list=2, event_wait_list=["event", event])
    if parameters.get("pfn_notify", 0) is None:
        refuses(name, cl.INVALID_VALUE, "user_data without callback", user_data=1)
    elif "pfn_notify" in parameters:
        refuses(name, cl.INVALID_VALUE, pfn_notify=None)
    if "device_list" in parameters:
        each_of(name, cl.INVALID_VALUE, num_devices=0, device_list=None)
        refuses(name, cl.INVALID_DEVICE, "NULL device", device_list=[0])
    if "map_flags" in parameters:
        refuses(name, cl.INVALID_VALUE, map_flags=UNKNOWN_BIT)
        refuses(
            name, cl.INVALID_VALUE, "READ+INVALIDATE", map_flags=cl.MAP_READ | cl.MAP_WRITE_INVALIDATE_REGION
        )

# fmt: off
# Platforms, devices, contexts and queues
each_of("GetPlatformIDs", cl.INVALID_VALUE, num_entries=0, platforms=None)
each_of("GetDeviceIDs", cl.INVALID_VALUE, num_entries=0, devices=None)
for kind in 0, UNKNOWN_BIT:
    refuses("GetDeviceIDs CreateContextFromType", cl.INVALID_DEVICE_TYPE, device_type=kind)
refuses("GetDeviceIDs CreateContextFromType", cl.DEVICE_NOT_FOUND, "absent type", device_type=only(
    lambda raw: not raw.about.platform.devices(cl.DEVICE_TYPE_CUSTOM), "there is a custom device",
    cl.DEVICE_TYPE_CUSTOM))
each_of("GetDeviceAndHostTimer", cl.INVALID_VALUE, device_timestamp=None, host_timestamp=None)
refuses("GetHostTimer", cl.INVALID_VALUE, host_timestamp=None)
refuses("CreateSubDevices", cl.INVALID_VALUE, "unknown property", properties=[UNKNOWN, 1, 0])
refuses("CreateSubDevices", cl.INVALID_VALUE, "too little room", num_devices=1, out_devices="host")
refuses("CreateSubDevices", cl.INVALID_DEVICE_PARTITION_COUNT, "too many units", in_device=divisible_device,
        properties=[only(lambda raw: cl.DEVICE_PARTITION_BY_COUNTS in raw.about.partition_properties,
                         "the device lacks partition by counts", cl.DEVICE_PARTITION_BY_COUNTS),
                    lambda raw: raw.about.max_compute_units, 1, 0, 0])
CONTEXTS = "CreateContext CreateContextFromType"
refuses(CONTEXTS, cl.INVALID_PROPERTY, "unknown property", properties=[*ON_PLATFORM[:2], UNKNOWN, 1, 0])
refuses(CONTEXTS, cl.INVALID_PROPERTY, "repeated property", properties=ON_PLATFORM[:2] + ON_PLATFORM)
each_of("CreateContext", cl.INVALID_VALUE, num_devices=0, devices=None)
refuses("CreateContext", cl.INVALID_DEVICE, "NULL device", devices=[0])
refuses("CreateCommandQueue", cl.INVALID_VALUE, properties=UNKNOWN_BIT)
refuses("CreateCommandQueue", cl.INVALID_QUEUE_PROPERTIES, "unsupported property", properties=only(
    lambda raw: not raw.about.properties & 1, "the device has out-of-order queues", 1))
refuses("CreateCommandQueueWithProperties", cl.INVALID_VALUE, "unknown property", properties=[UNKNOWN, 1, 0])
refuses("CreateCommandQueueWithProperties", cl.INVALID_VALUE, "unknown bit",
        properties=[cl.QUEUE_PROPERTIES, UNKNOWN_BIT, 0])

# Making memory objects
BUFFERS, IMAGES = "CreateBuffer CreateBufferWithProperties", "CreateImage CreateImageWithProperties"
for flags in (cl.MEM_READ_WRITE | cl.MEM_READ_ONLY, cl.MEM_READ_WRITE | cl.MEM_WRITE_ONLY,
              cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY, cl.MEM_HOST_READ_ONLY | cl.MEM_HOST_WRITE_ONLY,
              cl.MEM_HOST_READ_ONLY | cl.MEM_HOST_NO_ACCESS, cl.MEM_HOST_WRITE_ONLY | cl.MEM_HOST_NO_ACCESS):
    refuses("CreateBuffer CreateImage", cl.INVALID_VALUE, flag_names(flags), flags=flags)
for flags in cl.MEM_USE_HOST_PTR | cl.MEM_ALLOC_HOST_PTR, cl.MEM_USE_HOST_PTR | cl.MEM_COPY_HOST_PTR:
    refuses(f"{BUFFERS} {IMAGES}", cl.INVALID_VALUE, flag_names(flags), flags=flags, host_ptr="host")
for flags in cl.MEM_USE_HOST_PTR, cl.MEM_COPY_HOST_PTR:
    refuses(f"{BUFFERS} {IMAGES}", cl.INVALID_HOST_PTR, f"{flag_names(flags)} without host_ptr", flags=flags)
refuses(f"{BUFFERS} {IMAGES}", cl.INVALID_HOST_PTR, "host_ptr without flag", host_ptr="host")
refuses(f"{BUFFERS} {IMAGES} CreateSubBuffer CreatePipe GetSupportedImageFormats", cl.INVALID_VALUE,
        flags=UNKNOWN_BIT)
refuses("CreateBufferWithProperties CreateImageWithProperties", cl.INVALID_PROPERTY, "unknown property",
        properties=[UNKNOWN, 1, 0])
refuses(BUFFERS, cl.INVALID_BUFFER_SIZE, size=0)
refuses(BUFFERS, cl.INVALID_BUFFER_SIZE, "over the limit", size=lambda raw: raw.about.max_mem_alloc_size + 1)
refuses("CreateSubBuffer", cl.INVALID_MEM_OBJECT, buffer="sub_buffer")
each_of("CreateSubBuffer", cl.INVALID_VALUE, buffer_create_type=UNKNOWN, buffer_create_info=None)
refuses("CreateSubBuffer", cl.INVALID_VALUE, "past the end", buffer_create_info=[0, SIZE + 1])
refuses("CreateSubBuffer", cl.INVALID_VALUE, "origin and size too much", buffer="whole",
        buffer_create_info=["alignment", lambda raw: raw.alignment + SIZE + 1])
refuses("CreateSubBuffer", cl.INVALID_BUFFER_SIZE, "empty", buffer_create_info=[0, 0])
refuses("CreateSubBuffer", cl.MISALIGNED_SUB_BUFFER_OFFSET, "odd origin", buffer_create_info=[1, 16])
refuses("CreateSubBuffer", cl.MISALIGNED_SUB_BUFFER_OFFSET, "half aligned", buffer="whole",
        buffer_create_info=[lambda raw: raw.alignment // 2, 16])
for flags in cl.MEM_USE_HOST_PTR, cl.MEM_ALLOC_HOST_PTR, cl.MEM_COPY_HOST_PTR:
    refuses("CreateSubBuffer", cl.INVALID_VALUE, flag_names(flags), flags=flags)
for parent, flags in [
    (cl.MEM_WRITE_ONLY, cl.MEM_READ_WRITE), (cl.MEM_WRITE_ONLY, cl.MEM_READ_ONLY),
    (cl.MEM_READ_ONLY, cl.MEM_READ_WRITE), (cl.MEM_READ_ONLY, cl.MEM_WRITE_ONLY),
    (cl.MEM_HOST_WRITE_ONLY, cl.MEM_HOST_READ_ONLY), (cl.MEM_HOST_READ_ONLY, cl.MEM_HOST_WRITE_ONLY),
    (cl.MEM_HOST_NO_ACCESS, cl.MEM_HOST_READ_ONLY), (cl.MEM_HOST_NO_ACCESS, cl.MEM_HOST_WRITE_ONLY),
]:
    refuses("CreateSubBuffer", cl.INVALID_VALUE, f"{flag_names(flags)} of {flag_names(parent)}", flags=flags,
            buffer=lambda raw, parent=parent: raw.new_buffer(parent))
refuses(IMAGES, cl.INVALID_IMAGE_FORMAT_DESCRIPTOR, image_format=None)
for label, layout in {"unknown order": image_format(UNKNOWN), "unknown type": image_format(kind=UNKNOWN),
                      "packed RGBA": image_format(kind=cl.UNORM_SHORT_565)}.items():
    refuses("CreateImage", cl.INVALID_IMAGE_FORMAT_DESCRIPTOR, label, image_format=layout)
refuses(IMAGES, cl.INVALID_IMAGE_DESCRIPTOR, image_desc=None)
for label, shape in {"unknown kind": image_shape(UNKNOWN),
                     "pitch without host_ptr": image_shape(row_pitch=64),
                     "samples": image_shape(num_samples=2)}.items():
    refuses("CreateImage", cl.INVALID_IMAGE_DESCRIPTOR, label, image_desc=shape)
BAD_SIZE = cl.INVALID_IMAGE_SIZE, cl.INVALID_IMAGE_DESCRIPTOR  # Both descriptions fit.
refuses("CreateImage", BAD_SIZE, "width=0", image_desc=image_shape(width=0))
refuses("CreateImage", BAD_SIZE, "height=0", image_desc=image_shape(height=0))
refuses("CreateImage", BAD_SIZE, "short pitch", flags=cl.MEM_COPY_HOST_PTR, host_ptr="host",
        image_desc=image_shape(row_pitch=4 * WIDTH - 4))
for kind, field, limit in [
    (cl.MEM_OBJECT_IMAGE2D, "width", "image2d_max_width"),
    (cl.MEM_OBJECT_IMAGE2D, "height", "image2d_max_height"),
    (cl.MEM_OBJECT_IMAGE3D, "depth", "image3d_max_depth"),
    (cl.MEM_OBJECT_IMAGE2D_ARRAY, "array_size", "image_max_array_size"),
]:
    refuses("CreateImage", cl.INVALID_IMAGE_SIZE, f"over {limit}", image_desc=lambda raw, a=kind, b=field,
            c=limit:
            image_shape(a, **{b: getattr(raw.about, c) + 1}))
each_of("GetSupportedImageFormats", cl.INVALID_VALUE, image_type=UNKNOWN, num_entries=0)
each_of("CreatePipe", cl.INVALID_PIPE_SIZE, pipe_packet_size=0, pipe_max_packets=0)
refuses("CreatePipe", cl.INVALID_PIPE_SIZE, "over the limit",
        pipe_packet_size=lambda raw: raw.device_number(cl.DEVICE_PIPE_MAX_PACKET_SIZE) + 1)
each_of("CreateSampler", cl.INVALID_VALUE, addressing_mode=UNKNOWN, filter_mode=UNKNOWN)
for label, pairs in {"unknown property": [UNKNOWN, 1], "unknown filter": [cl.SAMPLER_FILTER_MODE, UNKNOWN],
                     "repeated property": [cl.SAMPLER_FILTER_MODE, cl.FILTER_LINEAR] * 2}.items():
    refuses("CreateSamplerWithProperties", cl.INVALID_VALUE, label, sampler_properties=[*pairs, 0])

# Commands on buffers
RANGES = "EnqueueReadBuffer EnqueueWriteBuffer EnqueueMapBuffer"
refuses(RANGES, cl.INVALID_VALUE, "too long", size=SIZE + 1)
refuses(RANGES, cl.INVALID_VALUE, "past the end", offset=SIZE - 15)
refuses("EnqueueFillBuffer", cl.INVALID_VALUE, "past the end", offset=SIZE - 12)
refuses(f"{RANGES} EnqueueFillBuffer", cl.INVALID_VALUE, "past a sub-buffer", buffer="sub_buffer",
        offset=SIZE - 12)
refuses(f"{RANGES} EnqueueFillBuffer", cl.INVALID_VALUE, "end wraps", buffer="sub_buffer", offset=LARGEST - 3)
refuses("EnqueueMapBuffer EnqueueSVMMap", cl.INVALID_VALUE, size=0)
each_of("EnqueueCopyBuffer", cl.INVALID_VALUE, src_offset=SIZE - 15, dst_offset=SIZE - 15, size=SIZE + 1)
refuses("EnqueueCopyBuffer", cl.MEM_COPY_OVERLAP, "overlap ahead", dst_buffer="buffer", dst_offset=15)
refuses("EnqueueCopyBuffer", cl.MEM_COPY_OVERLAP, "overlap behind", dst_buffer="buffer", src_offset=15)
refuses("EnqueueCopyBuffer EnqueueCopyBufferRect", cl.MEM_COPY_OVERLAP, "overlap of sub-buffers",
        src_buffer="sub_buffer", dst_buffer=lambda raw: raw.new_part(raw.whole, raw.alignment, SIZE))
refuses("EnqueueCopyBufferRect", cl.MEM_COPY_OVERLAP, "overlap", dst_buffer="buffer", dst_origin=[3, 1, 1])
refuses("EnqueueCopyBufferRect", cl.INVALID_VALUE, "two pitches in one buffer", dst_buffer="buffer",
        dst_origin=[0, 0, 2], dst_row_pitch=20, dst_slice_pitch=200)
FILLS = "EnqueueFillBuffer EnqueueSVMMemFill"
each_of(FILLS, cl.INVALID_VALUE, pattern_size=0, size=18)
refuses(FILLS, cl.INVALID_VALUE, pattern_size=3, size=12)
refuses(FILLS, cl.INVALID_VALUE, pattern_size=256, size=256)
refuses("EnqueueFillBuffer", cl.INVALID_VALUE, offset=2)
for names, sides in [("EnqueueReadBufferRect EnqueueWriteBufferRect", "buffer host"),
                     ("EnqueueCopyBufferRect", "src dst")]:
    for region in [0, 2, 2], [4, 0, 2], [4, 2, 0]:
        refuses(names, cl.INVALID_VALUE, region=region)
    for side in sides.split():
        each_of(names, cl.INVALID_VALUE, **{f"{side}_row_pitch": 2, f"{side}_slice_pitch": 10})
        refuses(names, cl.INVALID_VALUE, **{f"{side}_slice_pitch": 25})
        if side != "host":
            refuses(names, cl.INVALID_VALUE, f"past the end of {side}", **{f"{side}_origin": [7, 8, 8]})
            refuses(names, cl.INVALID_VALUE, f"a slice past {side}", **{f"{side}_origin": [0, 0, 9]})
for forbidden, verb, map_flags in [
    (cl.MEM_HOST_WRITE_ONLY, "Read", cl.MAP_READ), (cl.MEM_HOST_NO_ACCESS, "Read", cl.MAP_READ),
    (cl.MEM_HOST_READ_ONLY, "Write", cl.MAP_WRITE),
    (cl.MEM_HOST_NO_ACCESS, "Write", cl.MAP_WRITE_INVALIDATE_REGION),
]:
    for kind, names in ("buffer", f"Enqueue{verb}Buffer Enqueue{verb}BufferRect"), ("image",
                                                                                    f"Enqueue{verb}Image"):
        guarded = {kind: lambda raw, kind=kind, flags=forbidden: getattr(raw, f"new_{kind}")(flags)}
        refuses(names, cl.INVALID_OPERATION, flag_names(forbidden), **guarded)
        refuses(f"EnqueueMap{kind.title()}", cl.INVALID_OPERATION, f"{verb.lower()} {flag_names(forbidden)}",
                map_flags=map_flags, **guarded)
    names = f"Enqueue{verb}Buffer Enqueue{verb}BufferRect"
    refuses(names, cl.INVALID_OPERATION, f"inherited {flag_names(forbidden)}",
            buffer=lambda raw, flags=forbidden: raw.new_part(raw.new_buffer(flags), 0, SIZE))
    refuses(names, cl.INVALID_OPERATION, f"sub-buffer with {flag_names(forbidden)}",
            buffer=lambda raw, flags=forbidden: raw.new_part(raw.buffer, 0, SIZE, flags))
refuses("EnqueueUnmapMemObject", cl.INVALID_VALUE, "never mapped", mapped_ptr="host")
refuses("EnqueueUnmapMemObject", cl.INVALID_VALUE, "mapping of another buffer", memobj="other_buffer")
refuses("EnqueueUnmapMemObject", cl.INVALID_VALUE, "twice", mapped_ptr="former_mapping")
each_of("EnqueueMigrateMemObjects", cl.INVALID_VALUE, num_mem_objects=0, mem_objects=None, flags=UNKNOWN_BIT)
refuses("EnqueueMigrateMemObjects", cl.INVALID_MEM_OBJECT, "NULL object", mem_objects=[0])
refuses("EnqueueMigrateMemObjects", cl.INVALID_CONTEXT, "foreign object", mem_objects=["foreign_buffer"])

# Commands on images
for names, origins in {
    "EnqueueReadImage EnqueueWriteImage EnqueueFillImage EnqueueMapImage": ["origin"],
    "EnqueueCopyImage": ["src_origin", "dst_origin"],
    "EnqueueCopyImageToBuffer": ["src_origin"], "EnqueueCopyBufferToImage": ["dst_origin"],
}.items():
    for region in [0, 2, 1], [2, 2, 0], [2, 2, 2], [WIDTH + 1, 1, 1]:
        refuses(names, cl.INVALID_VALUE, region=region)
    for key in origins:
        for origin in [WIDTH - 1, 0, 0], [0, HEIGHT - 1, 0], [0, 0, 1]:
            refuses(names, cl.INVALID_VALUE, **{key: origin})
        refuses(names, cl.INVALID_VALUE, f"{key} behind a volume",
                **{key: [0, 0, DEPTH], key.replace("origin", "image"): "volume"})
IMAGE_TRANSFERS = "EnqueueReadImage EnqueueWriteImage"
for shape in (each for each in SHAPES.values() if each.kind not in (cl.Image1DBuffer, cl.Image2D)):
    sizes = dict(zip(("width", "height", "depth", "array_size"), shape.sizes, strict=True))
    for axis, name in enumerate("xyz"):
        refuses(IMAGE_TRANSFERS, cl.INVALID_VALUE, f"past {shape.kind.__name__} in {name}",
                image=lambda raw, a=shape.type, b=sizes: raw.new_image(shape=image_shape(a, **b)),
                origin=[shape.lengths[axis] * (each == axis) for each in range(3)], region=[1, 1, 1])
refuses(IMAGE_TRANSFERS, cl.INVALID_VALUE, "slice pitch in 2D", slice_pitch=64)
refuses("EnqueueCopyImage", cl.MEM_COPY_OVERLAP, "overlap", dst_image="image", dst_origin=[1, 1, 0])
refuses("EnqueueCopyImage", cl.IMAGE_FORMAT_MISMATCH, "two formats",
        dst_image=lambda raw: raw.new_image(layout=image_format(kind=cl.UNORM_INT8)))
refuses("EnqueueCopyImageToBuffer", cl.INVALID_VALUE, dst_offset=SIZE - 12)
refuses("EnqueueCopyBufferToImage", cl.INVALID_VALUE, src_offset=SIZE - 12)
refuses("EnqueueCopyImageToBuffer", cl.INVALID_MEM_OBJECT, "own buffer", src_image="buffer_image",
        region=[2, 1, 1])
refuses("EnqueueCopyBufferToImage", cl.INVALID_MEM_OBJECT, "own buffer", dst_image="buffer_image",
        region=[2, 1, 1])
refuses("EnqueueMapImage", cl.INVALID_VALUE, image_row_pitch=None)
refuses("EnqueueMapImage", cl.INVALID_VALUE, image="volume", image_slice_pitch=None)

# Shared virtual memory
each_of("EnqueueSVMFree", cl.INVALID_VALUE, svm_pointers=None, num_svm_pointers=0)
each_of("EnqueueSVMMemcpy", cl.INVALID_VALUE, dst_ptr=None, src_ptr=None)
refuses("EnqueueSVMMemcpy", cl.MEM_COPY_OVERLAP, "overlap", src_ptr=lambda raw: raw.svm + 15)
refuses("EnqueueSVMMemFill EnqueueSVMMap EnqueueSVMUnmap", cl.INVALID_VALUE, svm_ptr=None)
refuses("EnqueueSVMMemFill", cl.INVALID_VALUE, "misaligned", svm_ptr=lambda raw: raw.svm + 2)
each_of("EnqueueSVMMigrateMem", cl.INVALID_VALUE, num_svm_pointers=0, svm_pointers=None, flags=UNKNOWN_BIT)
refuses("SetKernelExecInfo", cl.INVALID_VALUE, param_name=UNKNOWN)

# Programs
each_of("CreateProgramWithSource", cl.INVALID_VALUE, count=0, strings=None)
refuses("CreateProgramWithSource", cl.INVALID_VALUE, "NULL string", count=2, strings=[b"int n;", None])
each_of("CreateProgramWithBinary", cl.INVALID_VALUE, lengths=None, binaries=None)
refuses("CreateProgramWithBinary", cl.INVALID_VALUE, lengths=[0])
refuses("CreateProgramWithBinary", cl.INVALID_VALUE, "NULL binary", binaries=[None])
refuses("CreateProgramWithBinary", cl.INVALID_BINARY, "no binary", lengths=[256], binaries=[b"\xa5" * 256])
for name, bad_option, failure in [("BuildProgram", cl.INVALID_BUILD_OPTIONS, cl.BUILD_PROGRAM_FAILURE),
                                  ("CompileProgram", cl.INVALID_COMPILER_OPTIONS,
                                   cl.COMPILE_PROGRAM_FAILURE)]:
    refuses(name, bad_option, "unknown option", options=b"-cl-no-such-option")
    refuses(name, failure, "wrong source",
            program=lambda raw: raw.new_program("kernel void broken(int n) { n = m; }"))
    refuses(name, cl.INVALID_OPERATION, "kernels attached", program=lambda raw: raw.number(
        "clGetKernelInfo", raw.new_kernel("add", program=raw.built(ADD)), cl.KERNEL_PROGRAM))
refuses("CompileProgram", cl.INVALID_VALUE, num_input_headers=1)
refuses("CompileProgram", cl.INVALID_VALUE, "headers without count", input_headers=["unbuilt_program"],
        header_include_names=[b"a.h"])
refuses("CompileProgram", cl.INVALID_OPERATION, "no source",
        program=lambda raw: raw.clCreateProgramWithBinary(
    raw.context, 1, [raw.device], [len(raw.binary)], [raw.binary], None))
each_of("LinkProgram", cl.INVALID_VALUE, num_input_programs=0, input_programs=None)
refuses("LinkProgram", cl.INVALID_PROGRAM, "NULL program", input_programs=[0])
refuses("LinkProgram", cl.INVALID_LINKER_OPTIONS, "unknown option", options=b"-cl-no-such-option")
refuses("LinkProgram", cl.INVALID_OPERATION, "one not compiled", num_input_programs=2,
        input_programs=["object_code", "unbuilt_program"])
for query in "PROGRAM_NUM_KERNELS", "PROGRAM_KERNEL_NAMES":
    refuses("GetProgramInfo", cl.INVALID_PROGRAM_EXECUTABLE, f"{query} unbuilt",
            param_name=getattr(cl, query))

# Kernels
refuses("CreateKernel CreateKernelsInProgram", cl.INVALID_PROGRAM_EXECUTABLE, program="unbuilt_program")
refuses("CreateKernel", cl.INVALID_KERNEL_NAME, "unknown name", kernel_name=b"absent")
refuses("CreateKernel", cl.INVALID_KERNEL_NAME, "part of a name", kernel_name=b"idl")
refuses("CreateKernel", cl.INVALID_VALUE, kernel_name=None)
refuses("CreateKernelsInProgram", cl.INVALID_VALUE, "too little room", num_kernels=1, kernels="host")
refuses("SetKernelArg SetKernelArgSVMPointer GetKernelArgInfo", cl.INVALID_ARG_INDEX, arg_index=3)
for size in 2, 8:
    refuses("SetKernelArg", cl.INVALID_ARG_SIZE, f"{size} bytes for an int", arg_size=size)
refuses("SetKernelArg", cl.INVALID_ARG_SIZE, "2 bytes for a buffer", arg_index=0, arg_size=2)
refuses("SetKernelArg", cl.INVALID_ARG_SIZE, "no local memory", arg_index=2, arg_size=before(3, 1, 0),
        arg_value=None)
refuses("SetKernelArg", cl.INVALID_ARG_VALUE, "NULL for an int", arg_value=None)
refuses("SetKernelArg", cl.INVALID_ARG_VALUE, "value for local memory", arg_index=2)
ON_IMAGES = dict(kernel="image_kernel", arg_size=POINTER)
refuses("SetKernelArg", (cl.INVALID_MEM_OBJECT, cl.INVALID_ARG_VALUE), "NULL image", **ON_IMAGES, arg_index=0)
refuses("SetKernelArg", cl.INVALID_SAMPLER, "NULL sampler", **ON_IMAGES, arg_index=2)
refuses("SetKernelArg", cl.INVALID_ARG_SIZE, "2 bytes for a sampler", kernel="image_kernel", arg_index=2,
        arg_size=2, arg_value=lambda raw: handle(raw.sampler))
for index, flags in enumerate([cl.MEM_WRITE_ONLY, cl.MEM_READ_ONLY]):
    refuses("SetKernelArg", cl.INVALID_ARG_VALUE, f"{flag_names(flags)} image", **ON_IMAGES, arg_index=index,
            arg_value=lambda raw, flags=flags: handle(raw.new_image(flags)))
refuses("GetKernelWorkGroupInfo", cl.INVALID_VALUE, "not built in", param_name=cl.KERNEL_GLOBAL_WORK_SIZE)
LAUNCHES, RANGE = "EnqueueNDRangeKernel EnqueueTask", "EnqueueNDRangeKernel"
refuses(LAUNCHES, cl.INVALID_CONTEXT, kernel="foreign_kernel")
refuses(LAUNCHES, cl.INVALID_KERNEL_ARGS, "no argument set", kernel=lambda raw: raw.new_kernel("idle"))
refuses(LAUNCHES, cl.INVALID_KERNEL_ARGS, "last argument unset",
        kernel=lambda raw: raw.new_kernel("idle", handle(raw.buffer), np.int32(0)))
refuses(LAUNCHES, cl.INVALID_WORK_GROUP_SIZE, "not the required size",
        kernel=lambda raw: raw.new_kernel("paired", np.int32(0)))
refuses(RANGE, cl.INVALID_WORK_DIMENSION, work_dim=0)
refuses(RANGE, cl.INVALID_WORK_DIMENSION, "too many dimensions", global_work_size=[1] * 64,
        local_work_size=None,
        work_dim=lambda raw: raw.about.max_work_item_dimensions + 1)
refuses(RANGE, cl.INVALID_GLOBAL_WORK_SIZE, "no global size", global_work_size=before(2, 1, None))
refuses(RANGE, cl.INVALID_GLOBAL_WORK_SIZE, "empty range", global_work_size=before(2, 1, [0]))
refuses(RANGE, cl.INVALID_GLOBAL_OFFSET, "end wraps", global_work_offset=[LARGEST], global_work_size=[2])
refuses(RANGE, cl.INVALID_WORK_GROUP_SIZE, "uneven groups", global_work_size=[3], local_work_size=[2])
refuses(RANGE, cl.INVALID_WORK_GROUP_SIZE, "uneven in y", work_dim=2, global_work_size=[2, 3],
        local_work_size=[1, 2])
refuses(RANGE, cl.INVALID_WORK_GROUP_SIZE, "uneven in z", work_dim=3, global_work_size=[2, 2, 3],
        local_work_size=[1, 1, 2])
for axis, size in ("y", [2, 2, 1]), ("z", [2, 1, 2]):
    refuses(RANGE, cl.INVALID_WORK_GROUP_SIZE, f"not the required size in {axis}", work_dim=3,
            global_work_size=size, local_work_size=size,
            kernel=lambda raw: raw.new_kernel("paired", np.int32(0)))
TOO_MANY = only(lambda raw: np.prod(raw.about.max_work_item_sizes[:2]) > raw.about.max_work_group_size,
                "all sizes within the axes' limits fit", lambda raw: raw.about.max_work_item_sizes[:2])
refuses(RANGE, cl.INVALID_WORK_GROUP_SIZE, "group too large", work_dim=2, global_work_size=TOO_MANY,
        local_work_size=TOO_MANY)
TOO_WIDE = [lambda raw: raw.about.max_work_item_sizes[0] + 1]
refuses(RANGE, (cl.INVALID_WORK_ITEM_SIZE, cl.INVALID_WORK_GROUP_SIZE), "group too wide",
        global_work_size=TOO_WIDE, local_work_size=TOO_WIDE)


# Events
def set_event(raw):
    raw.open(raw.user_event)
    return raw.user_event


def unprofiled_event(raw):
    raw.wait(event := raw.enqueue("clEnqueueFillBuffer", raw.queue, raw.buffer, b"x", 1, 0, 4))
    return event


def pending_event(raw):
    queue = raw.new_queue(cl.QUEUE_PROFILING_ENABLE)
    return raw.enqueue("clEnqueueFillBuffer", queue, raw.buffer, b"x", 1, 0, 4, wait=[raw.user_event])


refuses("SetUserEventStatus", cl.INVALID_EVENT, "a command's event", event="event")
for status in cl.RUNNING, cl.SUBMITTED:
    refuses("SetUserEventStatus", cl.INVALID_VALUE, execution_status=status)
refuses("SetUserEventStatus", cl.INVALID_OPERATION, "twice", event=set_event)
each_of("WaitForEvents", cl.INVALID_VALUE, num_events=0, event_list=None)
refuses("WaitForEvents", cl.INVALID_EVENT, "NULL event", num_events=2, event_list=["event", 0])
refuses("WaitForEvents", cl.INVALID_CONTEXT, "two contexts", num_events=2,
        event_list=["event", "foreign_event"])
for status in cl.QUEUED, UNKNOWN:
    refuses("SetEventCallback", cl.INVALID_VALUE, command_exec_callback_type=status)
for label, event in ("user event", set_event), ("not profiled", unprofiled_event), ("pending", pending_event):
    refuses("GetEventProfilingInfo", cl.PROFILING_INFO_NOT_AVAILABLE, label, event=event)
# fmt: on
