"""Kernels get their ranges and their arguments."""

import ctypes
import math
import sys
from itertools import permutations

import numpy as np
import pytest

import clbind as cl

from .common import ADD, COPY, noise, same
from .scene import POINTER, handle, image_format, image_shape

pytestmark = pytest.mark.spec("Executing Kernels")
ARGUMENTS = pytest.mark.spec("Setting Kernel Arguments")
FIELDS = ["global_id", "global_size", "global_offset", "local_id", "local_size", "group_id", "num_groups"]
TYPES = {
    "char": 1, "ushort": 2, "int": 4, "float": 4, "long": 8, "uchar2": 2, "short4": 8, "float4": 16,
    "int8": 32, "uint16": 64, "long16": 128, "record": 12,
}  # fmt: skip
SOURCE = f"""
kernel void where(global uint *out, uint count) {{
    #define PLACE(axis) (get_global_id(axis) - get_global_offset(axis))
    size_t index = PLACE(0) + get_global_size(0) * (PLACE(1) + get_global_size(1) * PLACE(2));
    if (index >= count) return;
    out += index * {3 * len(FIELDS) + 1};
    {" ".join(f"*out++ = get_{each}({axis});" for axis in range(3) for each in FIELDS)}
    *out = get_work_dim();
}}
kernel void mark(global uchar *out, uint count) {{
    size_t index = get_global_id(0) + get_global_id(1) + get_global_id(2);
    if (index < count) out[index]++;
}}
kernel void far(global ulong *out) {{ out[0] = get_global_id(0), out[1] = get_global_offset(0); }}
typedef struct {{ int a; char b[4]; float c; }} record;
kernel void echo(global uchar *out, {", ".join(f"{each} a_{each}" for each in TYPES)}) {{
    {" ".join(f"*(global {each} *)(out + {128 * i}) = a_{each};" for i, each in enumerate(TYPES))}
}}
kernel void pointers(global int *out, constant int *in, global int *maybe,
                     local int *first, local int *second) {{
    int i = get_local_id(0);
    for (int k = i; k < 256; k += 4) first[k] = in[i], second[k] = 100 * in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = first[255 - i] + second[255 - i] + (maybe ? 10000 : 0);
}}
"""


@pytest.fixture(scope="module")
def program(stock):
    return stock.built(SOURCE)


def launch(raw, kernel, size, group=None, offset=None, wait=()):
    return raw.enqueue("clEnqueueNDRangeKernel", raw.queue, kernel, len(size), offset, size, group, wait=wait)


def adder(raw, amount):
    data = raw.upload(np.zeros(8, "i4"))
    return data, raw.new_kernel("add", handle(data), np.int32(amount))


@pytest.mark.parametrize(
    ("size", "group", "offset"),
    [
        pytest.param([6], [2], None, id="1D"),
        pytest.param([6], [2], [70_001], id="1D_offset"),
        pytest.param([7], None, [5], id="drivers_groups"),
        pytest.param([4, 3], [2, 1], [5, 7], id="2D_offset"),
        pytest.param([4, 6, 4], [2, 3, 2], [1, 2, 3], id="3D_offset"),
        pytest.param([4, 6, 4], [2, 3, 2], None, id="3D"),
        pytest.param([3, 2], None, [4, 9], id="2D_drivers_groups"),
        pytest.param([3, 2, 2], None, [4, 9, 6], id="3D_drivers_groups"),
    ],
)
def test_work_items_see_their_range(raw, program, size, group, offset):
    count = math.prod(size)
    out = raw.upload(np.zeros((count, 3 * len(FIELDS) + 1), "u4"))
    raw.wait(
        launch(
            raw, raw.new_kernel("where", handle(out), np.uint32(count), program=program), size, group, offset
        )
    )
    table = raw.download(out, "u4").reshape(count, -1)
    same(table[:, -1], [len(size)] * count, "results of get_work_dim")
    found = dict(zip(FIELDS, table[:, :-1].reshape(count, 3, -1).transpose(2, 0, 1), strict=True))
    size, offset = np.array([*size, 1, 1][:3]), np.array([*(offset or []), 0, 0, 0][:3])
    group = np.array([*group, 1, 1][:3]) if group else found["local_size"][0]
    index = np.array(list(np.ndindex(*size[::-1])))[:, ::-1]
    expected = index + offset, size, offset, index % group, group, index // group, size // group
    for field, values in zip(FIELDS, expected, strict=True):
        same(found[field], np.broadcast_to(values, index.shape), f"results of get_{field}")


@pytest.mark.parametrize(
    ("size", "group", "axis"),
    [(1, None, 0), (1021, None, 0), (1 << 18, None, 0), *((70_001, 1, axis) for axis in range(3))],
)
def test_each_work_item_runs_once(raw, program, size, group, axis):
    out = raw.upload(np.zeros(size + 64, "u1"))
    kernel = raw.new_kernel("mark", handle(out), np.uint32(size + 64), program=program)
    raw.wait(launch(raw, kernel, [1] * axis + [size], group and [group] * (axis + 1)))
    same(raw.download(out), np.arange(size + 64) < size, "counts")


def test_axis_may_be_a_variable(raw):
    answers = " ".join(f"*out++ = get_{each}(axis);" for each in FIELDS)
    source = f"""kernel void ask(global uint *out) {{
        size_t index = 0;
        for (int axis = 2; axis >= 0; axis--)
            index = index * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
        if (index == 5) for (int axis = 0; axis < 3; axis++) {{ {answers} }}
    }}"""
    out = raw.upload(np.zeros(3 * len(FIELDS), "u4"))
    raw.wait(launch(raw, raw.new_kernel("ask", handle(out), program=raw.built(source)), [6], [2]))
    same(raw.download(out, "u4"), [5, 6, 0, 1, 2, 2, 3] + [0, 1, 0, 0, 1, 0, 1] * 2)


def test_offset_beyond_32_bits(raw, program):
    if raw.about.address_bits < 64 or POINTER < 8:
        pytest.skip("the device has 32-bit addresses")
    out, offset = raw.upload(np.zeros(2, "u8")), (5 << 32) + 3
    raw.wait(launch(raw, raw.new_kernel("far", handle(out), program=program), [1], [1], [offset]))
    same(raw.download(out, "u8"), [offset] * 2)


def test_task_is_one_work_item(raw):
    data, kernel = adder(raw, 5)
    raw.run("clEnqueueTask", raw.queue, kernel)
    same(raw.download(data, "i4"), [5] + [0] * 7)


def test_empty_range_does_nothing(raw):
    if raw.version < (2, 1):
        pytest.skip("it needs OpenCL 2.1")
    data, kernel = adder(raw, 5)
    raw.wait(launch(raw, kernel, [0]))
    same(raw.download(data, "i4"), [0] * 8)


@ARGUMENTS
def test_values_of_every_size_arrive(raw, program):
    out, values = (
        raw.upload(np.zeros(128 * len(TYPES), "u1")),
        [noise(n, seed=n) | 0x81 for n in TYPES.values()],
    )
    for value in values:
        value[3::4] &= 0xBF  # so that no float is a NaN
    raw.wait(launch(raw, raw.new_kernel("echo", handle(out), *values, program=program), [1], [1]))
    for name, value, slot in zip(TYPES, values, raw.download(out).reshape(-1, 128), strict=True):
        same(slot[: value.size], value, f"bytes of the {name}")


@ARGUMENTS
def test_many_structures_of_odd_sizes_arrive(raw):
    """Together they nearly fill the least room that the full profile has for arguments."""
    if raw.about.max_parameter_size < 1024:
        pytest.skip("the device has little room for arguments")
    sizes = [1, 3, 7, 33, 259, 401] + [4] * 34
    types = "".join(f"typedef struct {{ uchar bytes[{n}]; }} of_{n};" for n in set(sizes))
    parameters = ", ".join(f"of_{n} a{i}" for i, n in enumerate(sizes))
    body = "".join(f"*(global of_{n} *)out = a{i}; out += {n};" for i, n in enumerate(sizes))
    program = raw.built(f"{types} kernel void echo(global uchar *out, {parameters}) {{ {body} }}")
    out, data = raw.upload(np.zeros(sum(sizes), "u1")), noise(sum(sizes)) | 1
    values = np.split(data, np.cumsum(sizes)[:-1])
    raw.wait(launch(raw, raw.new_kernel("echo", handle(out), *values, program=program), [1], [1]))
    same(raw.download(out), data, "bytes")


@ARGUMENTS
@pytest.mark.parametrize("maybe", ["buffer", "NULL_handle", "NULL_value"])
def test_constant_local_and_null_pointers(raw, program, maybe):
    out, numbers = raw.upload(np.zeros(4, "i4")), raw.upload(np.arange(1, 5, dtype="i4"))
    third = {"buffer": handle(numbers), "NULL_handle": handle(0), "NULL_value": POINTER}[maybe]
    raw.wait(
        launch(
            raw,
            raw.new_kernel("pointers", handle(out), handle(numbers), third, 1024, 1024, program=program),
            [4],
            [4],
        )
    )
    same(raw.download(out, "i4"), np.array([404, 303, 202, 101]) + 10000 * (maybe == "buffer"))


@ARGUMENTS
def test_launch_keeps_the_values_that_were_set(raw):
    (first, kernel), second = adder(raw, 1), raw.upload(np.zeros(8, "i4"))
    launch(raw, kernel, [8], wait=[raw.user_event])
    raw.clSetKernelArg(kernel, 1, 4, amount := np.array([10], "i4"))
    amount[0] = 1000  # The driver has its own copy.
    launch(raw, kernel, [8])
    raw.set_argument(kernel, 0, handle(second))
    last = launch(raw, kernel, [8])
    raw.set_argument(kernel, 1, np.int32(100))
    raw.open(raw.user_event)
    raw.wait(last)
    same([raw.download(each, "i4") for each in (first, second)], [[11] * 8, [10] * 8])


def check_replacements(raw, kernel, choices):
    """Set the second parameter to each choice after each other one. A choice is a value and its answer."""
    for pair in permutations(choices, 2):
        for launches_between in True, False:
            raw.set_argument(kernel, 0, handle(out := raw.upload(np.zeros(1, "i4"))))
            raw.set_argument(kernel, 1, choices[pair[0]][0])
            if launches_between:
                raw.wait(launch(raw, kernel, [1], [1]))
            value, answer = choices[pair[1]]
            raw.set_argument(kernel, 1, value)
            raw.wait(launch(raw, kernel, [1], [1]))
            same(raw.download(out, "i4"), [answer], f"answers with {pair[1]} in place of {pair[0]}")


@ARGUMENTS
@pytest.mark.parametrize("space", ["global", "constant"])
def test_pointer_is_replaced(raw, space):
    program = raw.built(f"kernel void first(global int *out, {space} int *in) {{ *out = in ? *in : -1; }}")
    whole = raw.upload(np.repeat(np.array([1, 2], "i4"), raw.alignment // 4))
    choices = {
        "a buffer": (handle(whole), 1),
        "its sub-buffer": (handle(raw.new_part(whole, raw.alignment, 4)), 2),
        "another buffer": (handle(raw.upload(np.array([3], "i4"))), 3),
        "a NULL handle": (handle(0), -1),
        "a NULL value": (POINTER, -1),
    }
    check_replacements(raw, raw.new_kernel("first", program=program), choices)


@ARGUMENTS
def test_image_is_replaced(raw):
    raw.need_images()
    program = raw.built("""kernel void last(global int *out, read_only image2d_t in) {
        *out = 100 * get_image_width(in) + read_imageui(in, get_image_dim(in) - 1).x;
    }""")
    choices = {}
    for width, byte in (2, 1), (2, 2), (5, 3):
        pixels = np.full((2, width, 4), byte, "u1")
        image = raw.clCreateImage(
            raw.context, COPY, image_format(), image_shape(width=width, height=2), pixels
        )
        choices[f"image {byte}"] = handle(image), 100 * width + byte
    check_replacements(raw, raw.new_kernel("last", program=program), choices)


@ARGUMENTS
def test_sampler_is_replaced(raw):
    raw.need_images()
    program = raw.built("""kernel void beyond(global int *out, sampler_t sampler, read_only image2d_t in) {
        *out = read_imageui(in, sampler, (float2)(1.375f, 0.125f)).x;
    }""")
    pixels = np.arange(1, 17, dtype="u1").repeat(4)
    image = raw.clCreateImage(raw.context, COPY, image_format(), image_shape(width=4, height=4), pixels)
    choices = {
        mode: (handle(raw.clCreateSampler(raw.context, True, getattr(cl, mode), cl.FILTER_NEAREST)), answer)
        for mode, answer in [
            ("ADDRESS_CLAMP_TO_EDGE", 4),
            ("ADDRESS_REPEAT", 2),
            ("ADDRESS_MIRRORED_REPEAT", 3),
        ]
    }
    kernel = raw.new_kernel("beyond", program=program)
    raw.set_argument(kernel, 2, handle(image))
    check_replacements(raw, kernel, choices)


@ARGUMENTS
def test_kernels_of_one_function_have_their_own_arguments(raw):
    pairs = [adder(raw, amount) for amount in (1, -2)]
    raw.wait(*(launch(raw, kernel, [8]) for _, kernel in pairs))
    same([raw.download(data, "i4") for data, _ in pairs], [[1] * 8, [-2] * 8])


@pytest.mark.spec("Copying Kernel Objects")
def test_clone_starts_with_the_arguments_and_then_has_its_own(raw):
    data, kernel = adder(raw, 1)
    clone = raw.clCloneKernel(kernel)
    raw.set_argument(kernel, 1, np.int32(10))
    raw.wait(launch(raw, clone, [8]), launch(raw, kernel, [8]))
    same(raw.download(data, "i4"), [11] * 8)


@pytest.mark.spec("Creating Kernel Objects")
def test_released_kernel_still_runs(raw):
    data, kernel = adder(raw, 3)
    event = launch(raw, kernel, [8])
    raw.clReleaseKernel(kernel)
    raw.wait(event)
    same(raw.download(data, "i4"), [3] * 8)


@pytest.mark.spec("Retaining and Releasing Program Objects")
def test_kernel_keeps_its_program(raw):
    program, data = raw.built(ADD), raw.upload(np.zeros(8, "i4"))
    kernel = raw.new_kernel("add", handle(data), np.int32(3), program=program)
    raw.clReleaseProgram(program)
    raw.wait(launch(raw, kernel, [8]))
    same(raw.download(data, "i4"), [3] * 8)


def test_no_launch_of_many_is_lost(raw):
    data, kernel = adder(raw, 1)
    for _ in range(1500):
        raw.clEnqueueNDRangeKernel(raw.queue, kernel, 1, None, [8], None, 0, None, None)
    raw.clFinish(raw.queue)
    same(raw.download(data, "i4"), [1500] * 8)


@pytest.mark.spec("printf")
def test_kernel_prints(raw, capfd):
    program = raw.built(
        'kernel void say(int n) { printf("%d %s %.2f %v2hld\\n", n, "is", 1.5f, (int2)(n, 8)); }'
    )
    raw.run("clEnqueueTask", raw.queue, raw.new_kernel("say", np.int32(7), program=program))
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
    assert capfd.readouterr().out.splitlines() == ["7 is 1.50 7,8"]
