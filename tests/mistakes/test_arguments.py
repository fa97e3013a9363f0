"""Kernel arguments and work sizes."""

import numpy as np
import pytest
from mistakes.rig import COPY, RGBA8, USE, each, refused
from support import download

import clbind as cl

WAYS = "call", "setf", "set_arg"
SAMPLE_NAMES = "out", "image", "how", "more"


def launch(rig, kernel, way, letters, *values):
    if way == "call":
        return kernel(rig.queue, 1, None, *values)
    if way == "setf":
        kernel.setf(letters, *values)
    for index, value in enumerate(values if way == "set_arg" else ()):
        kernel.set_arg(index, value)
    return rig.queue.nd_range_kernel(kernel, None, [1])


def sample_arguments(rig, ctx=None):
    return [(ctx or rig.ctx).buffer(0, 4), rig.image(ctx), rig.sampler(ctx), 100]


def check_samples(rig, kernel, way):
    values = sample_arguments(rig)
    launch(rig, kernel, way, "mmal", *values)
    assert rig.ints(values[0]) == [104]


@each("way", WAYS)
@each("index, given", [(index, given) for index in range(4) for given in range(4) if index != given])
def test_buffer_image_sampler_and_long_swapped(rig, way, index, given):
    kernel, values = rig.kernel("sample"), sample_arguments(rig)
    values[index] = values[given]
    with refused(TypeError, f"argument {index} of sample", SAMPLE_NAMES[index], type(values[given]).__name__):
        launch(rig, kernel, way, "mmal", *values)
    check_samples(rig, kernel, way)


@each("letters, index", [
    ("lmal", 0), ("mlal", 1), ("mmll", 2), ("amal", 0), ("mmml", 2), ("mmam", 3), ("zmal", 0), ("mmad", 3),
    ("mmae", 3),
])  # fmt: skip
def test_letter_of_the_wrong_kind(rig, letters, index):
    kernel, values = rig.kernel("sample"), sample_arguments(rig)
    by_letter = {"m": values[0], "a": values[2], "e": rig.queue.marker()}
    values[index] = by_letter.get(letters[index], 0xDEAD0)
    with refused("INVALID_ARG_VALUE", f"argument {index} of sample", repr(letters[index])):
        kernel.setf(letters, *values)
    check_samples(rig, kernel, "setf")


@each("way", WAYS)
def test_none_for_an_image_sampler_or_number(rig, way):
    for index, kind in (1, "INVALID_MEM_OBJECT"), (2, TypeError), (3, TypeError):
        values = sample_arguments(rig)
        values[index] = None
        with refused(kind, f"argument {index} of sample", "None"):
            launch(rig, rig.kernel("sample"), way, "mmal", *values)


@each("way", WAYS)
@each("index", range(3))
def test_object_of_another_context(rig, way, index):
    values = sample_arguments(rig)
    values[index] = sample_arguments(rig, rig.other)[index]
    with refused("INVALID_CONTEXT", f"argument {index} of sample", "another context"):
        launch(rig, rig.kernel("sample"), way, "mmal", *values)


@each("way", [*WAYS, "after setf"])
@each("index, code", enumerate(["INVALID_MEM_OBJECT", "INVALID_MEM_OBJECT", "INVALID_SAMPLER"]))
def test_released_object(rig, way, index, code):
    kernel, values = rig.kernel("sample"), sample_arguments(rig)
    kernel.setf("mmal", *values)
    handle = values[index].id
    values[index].release()
    with refused(code, hex(handle), "was released"):
        launch(rig, kernel, way, "mmal", *values)
    check_samples(rig, kernel, "setf")


def test_objects_dropped_after_setf(rig):
    kernel = rig.kernel("sample")
    kernel.setf("mmal", rig.data, rig.image(), rig.sampler(), 1)
    rig.queue.nd_range_kernel(kernel, None, [1])
    assert rig.ints()[0] == 5


def test_image_of_the_wrong_type_or_access(rig):
    kernel, volume = rig.kernel("sample"), rig.ctx.image3d(0, *RGBA8, 2, 2, 2)
    with refused("INVALID_MEM_OBJECT", "image2d_t", "Image3D"):
        kernel.set_image(1, volume)
    with refused("INVALID_ARG_VALUE", "access", "argument 1"):
        kernel.set_image(1, rig.image(flags=cl.MEM_WRITE_ONLY))


@each("setter, index, code", [
    ("int", 5, "VALUE"), ("float", 3, "VALUE"), ("double", 4, "VALUE"), ("double", 5, "SIZE"),
    ("int", 4, "SIZE"), ("long", 3, "SIZE"), ("int", 1, "SIZE"), ("half", 5, "SIZE"), ("local", 4, "VALUE"),
    ("event", 4, "VALUE"),
])  # fmt: skip
def test_setter_of_the_wrong_type(rig, setter, index, code):
    with refused(f"INVALID_ARG_{code}", f"argument {index} of numbers", setter):
        getattr(rig.kernel("numbers"), f"set_{setter}")(index, 1)


@each("way", WAYS)
@each("index, value, kind, word", [
    (1, 256, OverflowError, 256), (1, -129, OverflowError, -129), (2, 65536, OverflowError, 65536),
    (3, 2**32, OverflowError, 2**32), (3, np.int64(2**40), OverflowError, 2**40),
    (4, 2**64, OverflowError, 2**64), (5, 1e39, OverflowError, 1e39),
    (5, np.float64(1e39), OverflowError, 1e39), (3, 1.5, ValueError, 1.5),
    (3, np.float32(1.5), ValueError, 1.5), (3, float("nan"), ValueError, "nan"),
    (3, float("inf"), ValueError, "inf"), (3, "1", TypeError, "str"), (5, "1", TypeError, "str"),
    (5, 1j, TypeError, "complex"), (5, np.complex64(1j), TypeError, "complex"), (3, [1], TypeError, "list"),
    (5, np.ones(2), TypeError, "ndarray"), (3, np.ones(2, int), TypeError, "ndarray"),
])  # fmt: skip
def test_number_that_does_not_fit(rig, way, index, value, kind, word):
    values = [rig.data, 1, 2, 3, 4, 5]
    values[index] = value
    if way == "setf" and word == 1e39:
        pytest.skip("setf passes infinity")
    with refused(kind, f"argument {index} of numbers", word):
        launch(rig, rig.kernel("numbers"), way, "mcSilf", *values)
    assert rig.untouched()


@each("way", WAYS)
def test_numbers_of_other_types_are_converted_by_value(rig, way):
    values = True, np.int64(7), 8 / 2, np.array(-5, ">i2"), np.int32(9)
    launch(rig, rig.kernel("numbers"), way, "mcSilf", rig.data, *values)
    assert download(rig.queue, rig.data, "i8")[:5].tolist() == [1, 7, 4, -5, 9]


def test_call_does_not_wrap_the_sign(rig):
    with refused(OverflowError, "ushort s", -1):
        rig.kernel("numbers")(rig.queue, 1, None, rig.data, 0, -1, 0, 0, 0)
    with refused(OverflowError, "int amount", 2**31):
        rig.add(rig.queue, 16, None, rig.data, 2**31)


def test_vector_struct_and_typedef(rig):
    kernel, record = rig.kernel("compound"), np.array((1, 2), ">i4,>f4")[()]
    for index, value, kind, word in [
        (1, (1, 2, 3), ValueError, "4 numbers, not 3"),
        (1, 1.0, TypeError, "sequence of 4"),
        (1, bytes(12), "INVALID_ARG_SIZE", "16 bytes, but got 12"),
        (2, bytes(12), "INVALID_ARG_SIZE", "8 bytes, but got 12"),
        (2, np.int64(1), TypeError, "int64"),
        (2, rig.data, TypeError, "Buffer"),
    ]:
        with refused(kind, f"argument {index} of compound", word):
            kernel.set_arg(index, value)
    with refused("INVALID_ARG_VALUE", "real x", "use 'f'"):
        kernel.set_int(3, 1)
    kernel(rig.queue, 1, None, rig.data, np.arange(4), record, 4)
    assert download(rig.queue, rig.data, "f4")[0] == 10


def test_host_memory_for_a_buffer(rig):
    with refused(TypeError, "argument 0 of add", "device memory"):
        rig.add(rig.queue, 16, None, np.zeros(16, "i4"), 1)
    with refused(TypeError, "argument 0 of add", "bytearray"):
        rig.add(rig.queue, 16, None, bytearray(64), 1)


def test_misaligned_host_memory_for_vectors(rig):
    store = np.zeros(128, "f4")
    start = -store.ctypes.data % 128 // 4 + 1
    buffer = rig.ctx.buffer_sv(USE, store[start : start + 16])
    if rig.device.host_unified_memory:
        with refused("INVALID_MEM_OBJECT", "aligned to 64", hex(store[start:].ctypes.data)):
            rig.kernel("wide")(rig.queue, 1, None, buffer)
    else:
        rig.kernel("wide")(rig.queue, 1, None, buffer)
        assert download(rig.queue, buffer, "f4").tolist() == [1] * 16


def test_argument_left_unset(rig):
    with refused("INVALID_KERNEL_ARGS", "argument 0 of add", "not been set"):
        rig.queue.task(rig.add)
    rig.add(rig.queue, 16, None, rig.data, 0)
    rig.add.setf("m", rig.data)
    with refused("INVALID_KERNEL_ARGS", "int amount", "not been set"):
        rig.queue.nd_range_kernel(rig.add, None, [16])


def test_wrong_count_index_or_format(rig):
    with refused(TypeError, "takes 2", "got 1", "amount"):
        rig.add(rig.queue, 16, None, rig.data)
    with refused(TypeError, "takes 2", "got 3"):
        rig.add(rig.queue, 16, None, rig.data, 1, 2)
    with refused(TypeError, "'mi'", "got 1"):
        rig.add.setf("mi", rig.data)
    with refused("INVALID_ARG_INDEX", "3 letters", "takes 2"):
        rig.add.setf("mii", rig.data, 1, 2)
    with refused(ValueError, "'q'"):
        rig.add.setf("mq", rig.data, 1)
    with refused("INVALID_ARG_INDEX", 2**32):
        rig.add.set_int(2**32, 1)
    with refused(OverflowError, -1):
        rig.add.set_int(-1, 1)


def test_wrong_queue_or_kernel(rig):
    with refused("INVALID_CONTEXT", "queue for add", "another context"):
        rig.add(rig.other.queue(rig.device), 16, None, rig.data, 1)
    with refused(TypeError, "Queue", "Context"):
        rig.add(rig.ctx, 16, None, rig.data, 1)
    with refused(TypeError, "Kernel", "Program"):
        rig.queue.nd_range_kernel(rig.program, None, [16])


@each("way", WAYS)
def test_local_memory_sizes(rig, way):
    kernel, limit = rig.kernel("scratch"), rig.device.local_mem_size
    for sizes in (limit + 1, 4), (limit // 2 + 4, limit // 2), (2**63, 2**63):
        with refused("OUT_OF_RESOURCES", sum(sizes), limit):
            launch(rig, kernel, way, "mzz", rig.data, *sizes)
    if rig.device.platform.version < "OpenCL 3.1":
        with refused("INVALID_ARG_SIZE", "argument 1", "at least 1"):
            launch(rig, kernel, way, "mzz", rig.data, 0, 4)
    with refused(OverflowError, "argument 2", -4):
        launch(rig, kernel, way, "mzz", rig.data, 4, -4)
    with refused(TypeError, "argument 1", "Buffer"):
        launch(rig, kernel, way, "mzz", rig.data, rig.data, 4)
    launch(rig, kernel, way, "mzz", rig.data, 4, 4)
    assert rig.ints()[0] == 3


def test_too_much_local_memory_in_the_body(rig):
    size = rig.device.local_mem_size * 2
    source = """kernel void hoard(global int *out) {
        local volatile char room[SIZE]; room[out[1]] = 1; barrier(CLK_LOCAL_MEM_FENCE); out[0] = room[out[2]];
    }"""
    with refused(
        "OUT_OF_RESOURCES|BUILD_PROGRAM_FAILURE", rig.device.local_mem_size
    ):  # Some compilers see it first.
        rig.ctx.build_program(source, f"-D SIZE={size}").kernel("hoard")(rig.queue, 1, None, rig.data)


@each("way", ["call", "setf"])
@each("items, group, offset, kind, word", [
    (16, 0, None, "INVALID_WORK_GROUP_SIZE", "(0,)"),
    ((4, 4), (2, 0), None, "INVALID_WORK_GROUP_SIZE", "(2, 0)"),
    (16, 3, None, "INVALID_WORK_GROUP_SIZE", "local size [3]"),
    (4, 8, None, "INVALID_WORK_GROUP_SIZE", "local size [8]"),
    (2**20, 2**20, None, "INVALID_WORK_GROUP_SIZE", 2**20),
    ((4, 4), (4,), None, "INVALID_WORK_GROUP_SIZE", "(4, 4)"),
    (16, (), None, "INVALID_WORK_GROUP_SIZE", "()"),
    ((2**32, 2**32), None, None, "INVALID_GLOBAL_WORK_SIZE", 2**32),
    ((), None, None, "INVALID_WORK_DIMENSION", "1 to 3"),
    ((1, 1, 1, 1), None, None, "INVALID_WORK_DIMENSION", "(1, 1, 1, 1)"),
    (16, None, 2**64 - 1, "INVALID_GLOBAL_OFFSET", 2**64 - 1),
    (16, None, (0, 0), "INVALID_GLOBAL_OFFSET", "(0, 0)"),
    (-1, None, None, OverflowError, -1), (2**64, None, None, OverflowError, 2**64),
    (16, -4, None, OverflowError, -4), (16, None, -1, OverflowError, -1), (7.5, None, None, ValueError, 7.5),
    (None, None, None, TypeError, "global size"), ("16", None, None, TypeError, "str"),
])  # fmt: skip
def test_bad_work_size(rig, way, items, group, offset, kind, word):
    rig.add.setf("mi", rig.data, 1)
    with refused(kind, word):
        if way == "call":
            rig.add(rig.queue, items, group, rig.data, 1, offset=offset)
        else:
            rig.queue.nd_range_kernel(rig.add, offset, items, group)
    assert rig.untouched()


def test_local_size_against_the_required_one(rig):
    with refused("INVALID_WORK_GROUP_SIZE", "paired", 4):
        rig.kernel("paired")(rig.queue, 8, 4, rig.data)
    assert rig.untouched()


def test_size_list_changed_between_launches(rig):
    size = [16]
    rig.add(rig.queue, size, None, rig.data, 0)
    size[0] = 2**63
    with refused("INVALID_GLOBAL_WORK_SIZE", 2**63):
        rig.add(rig.queue, size, None, rig.data, 1)


def test_kinds_are_checked_for_a_binary_too(rig):
    if rig.driver == "pocl":
        pytest.skip("PoCL compiles every kernel for a binary; test_programs.py tries a small one")
    program, _ = rig.ctx.program_with_binary([rig.device], rig.program.binaries)
    kernel = rig.ctx.build_program(program).kernel("sample")
    for index, value in (0, np.int64(0xDEAD0)), (1, rig.data), (2, np.int64(0xDEAD0)), (3, rig.data):
        with refused(TypeError, f"argument {index} of sample"):
            kernel.set_arg(index, value)
    out = rig.ctx.buffer_sv(COPY, bytes(4))
    launch(rig, kernel, "setf", "mmal", out, rig.image(), rig.sampler(), 1)
    assert rig.ints(out) == [5]
