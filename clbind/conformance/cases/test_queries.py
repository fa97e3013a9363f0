"""Objects tell how they were made, in answers of the right size, and count their references."""

import struct
from functools import partial

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .calls import SECTIONS, about, command, resolve, with_images
from .common import ADD, RGBA8, same
from .raw import code_name
from .scene import DEPTH, HEIGHT, POINTER, SIZE, SOURCE, WIDTH, image_format, image_shape

QUERIES = []
ANY = object()


def answers(function, owner, *others, since=(1, 0), label="", **table):
    """Each entry is a `struct` code with a value, or with a function that gives it, or else bytes of text."""
    for name, entry in table.items():
        code, expected = ("text", entry) if isinstance(entry, bytes) else entry
        values = function, [owner, *others], getattr(cl, name), code, expected, since
        marks = pytest.mark.spec(SECTIONS[function])
        QUERIES.append(pytest.param(*values, id=f"{label or owner}:{name}", marks=marks))


def sized(code, names):
    return dict.fromkeys(names.split(), (code, ANY))


def of_device(code, names):
    return sized(code, " ".join(f"DEVICE_{name}" for name in names.split()))


def flagged_buffer(raw):
    return raw.clCreateBuffer(raw.context, cl.MEM_READ_ONLY | cl.MEM_HOST_WRITE_ONLY, 4097, None)


def memory_with(raw, kind, flags):
    host = raw.host if flags & cl.MEM_COPY_HOST_PTR else None
    if kind == "buffer":
        return raw.clCreateBuffer(raw.context, flags, SIZE, host)
    raw.need_images()
    return raw.clCreateImage(raw.context, flags, image_format(), image_shape(), host)


def plain_sampler(raw):
    raw.need_images()
    return raw.clCreateSampler(raw.context, False, cl.ADDRESS_CLAMP_TO_EDGE, cl.FILTER_NEAREST)


def listed_sampler(properties):
    return with_images(lambda raw: raw.clCreateSamplerWithProperties(raw.context, properties))


SAMPLER_LIST = [
    cl.SAMPLER_ADDRESSING_MODE,
    cl.ADDRESS_MIRRORED_REPEAT,
    cl.SAMPLER_FILTER_MODE,
    cl.FILTER_LINEAR,
    0,
]
QUEUE_LIST = [cl.QUEUE_PROPERTIES, cl.QUEUE_PROFILING_ENABLE, 0]
CONTEXT, DEVICE, NOTHING = ("N", "context"), ("N", "device"), ("N", 0)
WIDTHS = " ".join(
    f"{which}_VECTOR_WIDTH_{kind}"
    for which in ("PREFERRED", "NATIVE")
    for kind in ["CHAR", "SHORT", "INT", "LONG", "HALF", "FLOAT", "DOUBLE"]
)

# fmt: off
answers("clGetPlatformInfo", "platform",
        **sized("text",
                "PLATFORM_PROFILE PLATFORM_VERSION PLATFORM_NAME PLATFORM_VENDOR PLATFORM_EXTENSIONS"))
answers(
    "clGetDeviceInfo", "device", DEVICE_PLATFORM=("N", "platform"), DEVICE_PARENT_DEVICE=NOTHING,
    DEVICE_REFERENCE_COUNT=("I", 1), **sized("text", "DRIVER_VERSION"),
    **of_device("text", "NAME VENDOR VERSION OPENCL_C_VERSION PROFILE EXTENSIONS BUILT_IN_KERNELS"),
    **of_device("I", f"""AVAILABLE COMPILER_AVAILABLE LINKER_AVAILABLE PREFERRED_INTEROP_USER_SYNC
        ENDIAN_LITTLE ERROR_CORRECTION_SUPPORT IMAGE_SUPPORT VENDOR_ID MAX_COMPUTE_UNITS MAX_CLOCK_FREQUENCY
        MAX_WORK_ITEM_DIMENSIONS MAX_CONSTANT_ARGS ADDRESS_BITS GLOBAL_MEM_CACHE_TYPE LOCAL_MEM_TYPE
        GLOBAL_MEM_CACHELINE_SIZE MEM_BASE_ADDR_ALIGN MAX_READ_IMAGE_ARGS MAX_WRITE_IMAGE_ARGS MAX_SAMPLERS
        PARTITION_MAX_SUB_DEVICES {WIDTHS}"""),
    **of_device("Q", """TYPE EXECUTION_CAPABILITIES QUEUE_PROPERTIES GLOBAL_MEM_SIZE GLOBAL_MEM_CACHE_SIZE
        LOCAL_MEM_SIZE MAX_MEM_ALLOC_SIZE MAX_CONSTANT_BUFFER_SIZE SINGLE_FP_CONFIG DOUBLE_FP_CONFIG
        PARTITION_AFFINITY_DOMAIN"""),
    **of_device("N", """PROFILING_TIMER_RESOLUTION PRINTF_BUFFER_SIZE MAX_WORK_GROUP_SIZE MAX_PARAMETER_SIZE
        IMAGE2D_MAX_WIDTH IMAGE2D_MAX_HEIGHT IMAGE3D_MAX_WIDTH IMAGE3D_MAX_HEIGHT IMAGE3D_MAX_DEPTH
        IMAGE_MAX_BUFFER_SIZE IMAGE_MAX_ARRAY_SIZE"""),
)
answers("clGetContextInfo", "context", CONTEXT_NUM_DEVICES=("I", 1), CONTEXT_DEVICES=DEVICE,
        CONTEXT_PROPERTIES=("3N", [cl.CONTEXT_PLATFORM, "platform", 0]))
answers("clGetCommandQueueInfo", "queue", QUEUE_CONTEXT=CONTEXT, QUEUE_DEVICE=DEVICE,
        QUEUE_PROPERTIES=("Q", 0))
for bits in 1, 2, 3:
    answers("clGetCommandQueueInfo", lambda raw, bits=bits: raw.new_queue(bits), label=f"queue_with_{bits}",
            QUEUE_PROPERTIES=("Q", bits))
answers("clGetCommandQueueInfo",
        lambda raw: raw.clCreateCommandQueueWithProperties(raw.context, raw.device, QUEUE_LIST),
        label="listed_queue", since=(3, 0), QUEUE_PROPERTIES=("Q", QUEUE_LIST[1]),
        QUEUE_PROPERTIES_ARRAY=("3Q", QUEUE_LIST))
answers("clGetMemObjectInfo", flagged_buffer, label="buffer", MEM_TYPE=("I", cl.MEM_OBJECT_BUFFER),
        MEM_FLAGS=("Q", cl.MEM_READ_ONLY | cl.MEM_HOST_WRITE_ONLY), MEM_SIZE=("N", 4097),
        MEM_HOST_PTR=NOTHING,
        MEM_MAP_COUNT=("I", 0), MEM_CONTEXT=CONTEXT, MEM_ASSOCIATED_MEMOBJECT=NOTHING, MEM_OFFSET=("N", 0))
answers("clGetMemObjectInfo", "sub_buffer", MEM_TYPE=("I", cl.MEM_OBJECT_BUFFER), MEM_SIZE=("N", SIZE),
        MEM_CONTEXT=CONTEXT, MEM_ASSOCIATED_MEMOBJECT=("N", "whole"), MEM_OFFSET=("N", "alignment"))
answers("clGetMemObjectInfo", lambda raw: raw.new_part(flagged_buffer(raw), 0, 4), label="inherited",
        MEM_FLAGS=("Q", cl.MEM_READ_ONLY | cl.MEM_HOST_WRITE_ONLY))
for flags in ("READ_WRITE ALLOC_HOST_PTR", "WRITE_ONLY COPY_HOST_PTR HOST_READ_ONLY",
              "READ_ONLY ALLOC_HOST_PTR COPY_HOST_PTR HOST_NO_ACCESS"):
    for kind in "buffer", "image":
        bits = sum(getattr(cl, f"MEM_{each}") for each in flags.split())
        answers("clGetMemObjectInfo", lambda raw, kind=kind, bits=bits: memory_with(raw, kind, bits),
                label=f"{kind}_{flags.replace(' ', '+')}", MEM_FLAGS=("Q", bits), MEM_HOST_PTR=NOTHING)
answers("clGetMemObjectInfo", lambda raw: raw.new_part(raw.buffer, 0, 4, cl.MEM_READ_ONLY), label="narrowed",
        MEM_FLAGS=("Q", cl.MEM_READ_ONLY | cl.MEM_USE_HOST_PTR))
answers("clGetMemObjectInfo", "image", MEM_TYPE=("I", cl.MEM_OBJECT_IMAGE2D), MEM_CONTEXT=CONTEXT)
answers("clGetMemObjectInfo", "buffer_image", MEM_ASSOCIATED_MEMOBJECT=("N", "buffer"))
answers("clGetImageInfo", "volume", IMAGE_FORMAT=("2I", list(RGBA8)), IMAGE_ELEMENT_SIZE=("N", 4),
        IMAGE_WIDTH=("N", WIDTH), IMAGE_HEIGHT=("N", HEIGHT), IMAGE_DEPTH=("N", DEPTH),
        IMAGE_ROW_PITCH=("N", 4 * WIDTH), IMAGE_SLICE_PITCH=("N", 4 * WIDTH * HEIGHT),
        IMAGE_ARRAY_SIZE=("N", 0),
        IMAGE_BUFFER=NOTHING, IMAGE_NUM_MIP_LEVELS=("I", 0), IMAGE_NUM_SAMPLES=("I", 0))
answers("clGetImageInfo", "image", IMAGE_DEPTH=("N", 0), IMAGE_SLICE_PITCH=("N", 0))
answers("clGetImageInfo", "buffer_image", IMAGE_BUFFER=("N", "buffer"), IMAGE_HEIGHT=("N", 0))
answers("clGetPipeInfo", "pipe", PIPE_PACKET_SIZE=("I", 4), PIPE_MAX_PACKETS=("I", 16))
for label, sampler, normalized, addressing, filtering in [
    ("sampler", "sampler", 1, cl.ADDRESS_REPEAT, cl.FILTER_LINEAR),
    ("plain_sampler", plain_sampler, 0, cl.ADDRESS_CLAMP_TO_EDGE, cl.FILTER_NEAREST),
    ("listed_sampler", listed_sampler(SAMPLER_LIST), 1, cl.ADDRESS_MIRRORED_REPEAT, cl.FILTER_LINEAR),
    ("default_sampler", listed_sampler([0]), 1, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST),
    ("unnormalized_sampler", listed_sampler([cl.SAMPLER_NORMALIZED_COORDS, 0, 0]), 0, cl.ADDRESS_CLAMP,
     cl.FILTER_NEAREST),
]:
    answers("clGetSamplerInfo", sampler, label=label, SAMPLER_CONTEXT=CONTEXT,
            SAMPLER_NORMALIZED_COORDS=("I", normalized), SAMPLER_ADDRESSING_MODE=("I", addressing),
            SAMPLER_FILTER_MODE=("I", filtering))
answers("clGetProgramInfo", "program", PROGRAM_CONTEXT=CONTEXT, PROGRAM_NUM_DEVICES=("I", 1),
        PROGRAM_DEVICES=DEVICE, PROGRAM_SOURCE=SOURCE.encode(), PROGRAM_BINARY_SIZES=("N", ANY),
        PROGRAM_NUM_KERNELS=("N", lambda raw: 4 + raw.about.image_support),
        PROGRAM_KERNEL_NAMES=("text", ANY))
answers("clGetProgramBuildInfo", "program", "device", PROGRAM_BUILD_STATUS=("i", cl.BUILD_SUCCESS),
        PROGRAM_BUILD_OPTIONS=b"-cl-kernel-arg-info", PROGRAM_BUILD_LOG=("text", ANY),
        PROGRAM_BINARY_TYPE=("I", cl.PROGRAM_BINARY_TYPE_EXECUTABLE))
answers("clGetProgramBuildInfo", "unbuilt_program", "device", PROGRAM_BUILD_STATUS=("i", cl.BUILD_NONE),
        PROGRAM_BUILD_OPTIONS=b"", PROGRAM_BUILD_LOG=b"")
answers("clGetKernelInfo", "kernel", KERNEL_FUNCTION_NAME=b"idle", KERNEL_NUM_ARGS=("I", 3),
        KERNEL_CONTEXT=CONTEXT, KERNEL_PROGRAM=("N", "program"))
for index, (name, kind, space) in enumerate([(b"data", b"int*", cl.KERNEL_ARG_ADDRESS_GLOBAL),
                                             (b"number", b"int", cl.KERNEL_ARG_ADDRESS_PRIVATE),
                                             (b"scratch", b"int*", cl.KERNEL_ARG_ADDRESS_LOCAL)]):
    answers("clGetKernelArgInfo", "kernel", index, label=f"argument_{index}", KERNEL_ARG_NAME=name,
            KERNEL_ARG_TYPE_NAME=kind, KERNEL_ARG_ADDRESS_QUALIFIER=("I", space),
            KERNEL_ARG_ACCESS_QUALIFIER=("I", cl.KERNEL_ARG_ACCESS_NONE), KERNEL_ARG_TYPE_QUALIFIER=("Q", 0))
answers("clGetKernelWorkGroupInfo", "kernel", "device", KERNEL_COMPILE_WORK_GROUP_SIZE=("3N", [0, 0, 0]),
        **sized("N", "KERNEL_WORK_GROUP_SIZE KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"),
        **sized("Q", "KERNEL_LOCAL_MEM_SIZE KERNEL_PRIVATE_MEM_SIZE"))
answers("clGetKernelWorkGroupInfo", lambda raw: raw.new_kernel("paired"), None, label="without_device",
        KERNEL_COMPILE_WORK_GROUP_SIZE=("3N", [2, 1, 1]))
answers("clGetEventInfo", "user_event", EVENT_COMMAND_QUEUE=NOTHING, EVENT_CONTEXT=CONTEXT,
        EVENT_COMMAND_TYPE=("I", cl.COMMAND_USER), EVENT_COMMAND_EXECUTION_STATUS=("i", cl.SUBMITTED))
answers("clGetEventProfilingInfo", "event", **sized("Q", "PROFILING_COMMAND_QUEUED PROFILING_COMMAND_END"))
# fmt: on


@pytest.mark.parametrize(("function", "owners", "name", "code", "expected", "since"), QUERIES)
def test_answer(raw, function, owners, name, code, expected, since):
    if raw.version < since:
        pytest.skip(f"the query needs OpenCL {since[0]}.{since[1]}")
    question = function, *resolve(raw, owners), name
    answer = raw.info(*question)
    if code == "text":
        assert answer.find(0) == len(answer) - 1 >= 0, f"expected text up to one NUL, got {answer[-80:]}"
        found = answer[:-1]
    else:
        assert len(answer) == struct.calcsize(code), "the size of the answer"
        found = list(struct.unpack(code, answer)) if code[0].isdigit() else struct.unpack(code, answer)[0]
    if expected is not ANY:
        assert found == resolve(raw, expected)

    room, size = np.full(len(answer) + 64, 0xA5, "u1"), ffi.new("size_t *")
    getattr(raw, function)(*question[1:], len(answer) + 32, room, size)
    assert size[0] == len(answer), "the size of the answer, given spare room"
    assert room[-32:].tolist() == [0xA5] * 32, "the bytes behind the room"
    if len(answer) > 1:
        refusal, _ = raw.attempt(*question, len(answer) - 1, room, None)
        assert code_name(refusal) == "INVALID_VALUE", "with one byte too little room"


@pytest.mark.spec("Memory Object Queries")
@pytest.mark.parametrize("part", [False, True], ids=["buffer", "sub_buffer"])
def test_used_host_memory_is_reported(raw, part):
    buffer, origin = raw.upload(host := raw.host, cl.MEM_USE_HOST_PTR), raw.alignment * part
    address = raw.number(
        "clGetMemObjectInfo", raw.new_part(buffer, origin, 4) if part else buffer, cl.MEM_HOST_PTR
    )
    assert address - host.ctypes.data == origin, "its distance from host_ptr"


@pytest.mark.spec("Memory Object Queries")
@pytest.mark.parametrize("kind", ["buffer", "sub_buffer", "image"])
def test_map_count(raw, kind):
    memory, addresses, counts = getattr(raw, kind), [], []
    for verb in "map", "map", "map", "unmap", "unmap", "unmap":
        if verb == "unmap":
            raw.run("clEnqueueUnmapMemObject", raw.queue, memory, addresses.pop())
        elif kind == "image":
            addresses.append(raw.run(*command(raw, "clEnqueueMapImage", origin=[len(counts), 0, 0])))
        else:
            addresses.append(raw.run(*command(raw, "clEnqueueMapBuffer", buffer=memory, offset=len(counts))))
        counts.append(raw.number("clGetMemObjectInfo", memory, cl.MEM_MAP_COUNT))
    assert counts == [1, 2, 3, 2, 1, 0], "after each of three maps and three unmaps"


@pytest.mark.parametrize(
    ("function", "owners", "size"),
    [
        about("clGetDeviceIDs", ["platform", cl.DEVICE_TYPE_ALL], POINTER),
        about("clGetSupportedImageFormats", [with_images("context"), 1, cl.MEM_OBJECT_IMAGE2D], 8),
    ],
)
def test_list_stays_within_its_room(raw, function, owners, size):
    question, count = partial(getattr(raw, function), *resolve(raw, owners)), ffi.new("cl_uint *")
    question(0, None, count)
    total = count[0]
    whole, first = np.zeros((2, total + 1, size), "u1")
    question(total + 1, whole, count)
    assert (count[0], whole.any(axis=1).tolist()) == (total, [True] * total + [False])
    assert len(np.unique(whole[:-1], axis=0)) == total, "the number of different entries"
    question(1, first, None)
    whole[1:] = 0
    same(first, whole, "bytes, given room for one entry,")


# Each kind's name in the functions and in the query, and a way to make one.
COUNTED = {
    "context": ("Context", "CONTEXT", lambda raw: raw.context and raw.new_context()),
    "queue": ("CommandQueue", "QUEUE", "queue"),
    "buffer": ("MemObject", "MEM", "buffer"),
    "sub_buffer": ("MemObject", "MEM", "sub_buffer"),
    "image": ("MemObject", "MEM", "image"),
    "sampler": ("Sampler", "SAMPLER", "sampler"),
    "program": ("Program", "PROGRAM", lambda raw: raw.new_program(ADD)),
    "kernel": ("Kernel", "KERNEL", lambda raw: raw.new_kernel("add")),
    "user_event": ("Event", "EVENT", "user_event"),
    "pipe": ("MemObject", "MEM", "pipe"),
}


@pytest.mark.parametrize(
    ("kind", "prefix", "make"),
    [
        pytest.param(*entry, id=name, marks=pytest.mark.spec(SECTIONS[f"clRetain{entry[0]}"]))
        for name, entry in COUNTED.items()
    ],
)
def test_reference_count(raw, kind, prefix, make):
    made, counts = resolve(raw, make), []
    for verb in "", "Retain", "Retain", "Release", "Release":
        if verb:
            getattr(raw, f"cl{verb}{kind}")(made)
        counts.append(raw.number(f"clGet{kind}Info", made, getattr(cl, f"{prefix}_REFERENCE_COUNT")))
    assert counts == [1, 2, 3, 2, 1], "when new, after two retains and after two releases"


@pytest.mark.spec("Event Objects")
def test_reference_count_of_a_commands_event(raw):
    """The driver has references of its own, which it may drop at any time."""
    event = raw.event

    def count_after(function):
        function(event)
        return raw.number("clGetEventInfo", event, cl.EVENT_REFERENCE_COUNT)

    for _ in range(5):
        steps = np.diff(list(map(count_after, [raw.clRetainEvent] * 2 + [raw.clReleaseEvent] * 2))).tolist()
        if steps == [1, -1, -1]:
            break
    assert steps == [1, -1, -1], "the changes by a retain and two releases"
