"""The objects that direct calls work on. Each is made when a case first names it."""

from functools import cached_property as once

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi
from .common import ADD, COPY, RGBA8, aligned
from .raw import Raw

SIZE = 1000  # of `buffer` and `svm`
WIDTH, HEIGHT, DEPTH = 8, 5, 4  # of the images
POINTER = ffi.sizeof("void *")
# `idle`, `paired` and `pictures` do nothing, so that a launch which should have been refused does no harm.
SOURCE = f"""{ADD}
kernel void idle(global int *data, int number, local int *scratch) {{}}
kernel __attribute__((reqd_work_group_size(2, 1, 1))) void paired(int number) {{}}
kernel void busy(global uint *x, uint rounds) {{
    uint value = *x;
    for (uint i = 0; i < rounds; i++) value = value * value + i;
    *x = value;
}}
#ifdef __IMAGE_SUPPORT__
kernel void pictures(read_only image2d_t in, write_only image2d_t out, sampler_t sampler) {{}}
#endif
"""


def handle(value):
    """A kernel argument that names an object."""
    return np.array([value], np.uintp)


def image_format(order=RGBA8[0], kind=RGBA8[1]):
    return ffi.new("cl_image_format *", [order, kind])


def image_shape(kind=cl.MEM_OBJECT_IMAGE2D, width=WIDTH, height=HEIGHT, **fields):
    return ffi.new("cl_image_desc *", {"type": kind, "width": width, "height": height, **fields})


def shared(make):
    """An object that cases share, since it is slow to make and none of them changes it."""
    own = once(make)
    own.attrname = make.__name__
    return property(lambda self: own.__get__(self.stock or self))


class Scene(Raw):
    def __init__(self, device, stock=None):
        super().__init__(device)
        self.stock = stock

    def new_context(self):
        return self.clCreateContext([cl.CONTEXT_PLATFORM, self.platform, 0], 1, [self.device], None, 0)

    def new_queue(self, properties=0):
        if properties & ~self.about.properties:
            pytest.skip(f"the device lacks the queue properties {properties:#x}")
        queue = self.clCreateCommandQueue(self.context, self.device, properties)
        if properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
            # A driver that now and then hangs on freeing these would make other cases fail at random.
            self._references.pop()
            self.at_close("clFinish", queue)
        return queue

    def new_buffer(self, flags=0):
        """Its memory has room to spare, in case a driver oversteps it."""
        return self.clCreateBuffer(self.context, flags | cl.MEM_USE_HOST_PTR, SIZE, self.host)

    def new_image(self, flags=0, shape=None, layout=None, context=None):
        self.need_images()
        description = layout or image_format(), shape or image_shape()
        return self.clCreateImage(
            context or self.context, flags | cl.MEM_USE_HOST_PTR, *description, self.host
        )

    def new_part(self, buffer, origin, size, flags=0):
        return self.clCreateSubBuffer(buffer, flags, cl.BUFFER_CREATE_TYPE_REGION, [origin, size])

    def new_program(self, source=SOURCE, context=None):
        return self.clCreateProgramWithSource(context or self.context, 1, [source.encode()], None)

    def built(self, source, options="", context=None):
        program = self.new_program(source, context)
        code, _ = self.attempt("clBuildProgram", program, 0, None, options.encode(), None, 0)
        assert code == cl.SUCCESS, f"expected it to build, got {cl.err2str(code)}: {self.log(program)[:1000]}"
        return program

    def compiled(self, source, options=""):
        if not self.about.linker_available:
            pytest.skip("the device has no linker")
        program = self.new_program(source)
        self.clCompileProgram(program, 0, None, options.encode(), 0, None, None, None, 0)
        return program

    def log(self, program):
        return self.text("clGetProgramBuildInfo", program, self.device, cl.PROGRAM_BUILD_LOG)

    def binary_of(self, program):
        binary = np.zeros(self.number("clGetProgramInfo", program, cl.PROGRAM_BINARY_SIZES), "u1")
        self.clGetProgramInfo(program, cl.PROGRAM_BINARIES, POINTER, handle(binary.ctypes.data), None)
        return binary.tobytes()

    def new_kernel(self, name, *arguments, program=None):
        """An argument is an array or a NumPy number, or a plain number of bytes of local memory."""
        kernel = self.clCreateKernel(program or self.program, name.encode())
        for index, value in enumerate(arguments):
            self.set_argument(kernel, index, value)
        return kernel

    def set_argument(self, kernel, index, value):
        size, data = (value, None) if isinstance(value, int) else (value.nbytes, np.array(value))
        self.clSetKernelArg(kernel, index, size, data)

    def new_svm(self, size=SIZE):
        if self.version < (2, 0) or not self.device_number(cl.DEVICE_SVM_CAPABILITIES):
            pytest.skip("the device lacks shared virtual memory")
        return self.clSVMAlloc(self.context, cl.MEM_READ_WRITE, size, 0)

    def kept_svm(self, size=SIZE):
        self.at_close("clSVMFree", self.context, address := self.new_svm(size))
        return address

    def upload(self, data, flags=COPY):
        return self.clCreateBuffer(self.context, flags, data.nbytes, data)

    def download(self, buffer, dtype="u1"):
        data = np.zeros(self.number("clGetMemObjectInfo", buffer, cl.MEM_SIZE), "u1")
        self.clEnqueueReadBuffer(self.side_queue, buffer, True, 0, data.nbytes, data, 0, None, None)
        return data.view(dtype)

    def device_number(self, name):
        return self.number("clGetDeviceInfo", self.device, name)

    def need_images(self):
        if not self.about.image_support:
            pytest.skip("the device has no images")

    def need(self, version, query, what):
        if self.version < version or not self.info("clGetDeviceInfo", self.device, query).strip(b"\0"):
            pytest.skip(f"the device lacks {what}")

    @shared
    def context(self):
        return self.new_context()

    @shared
    def foreign_context(self):
        return self.new_context()

    @shared
    def program(self):
        return self.built(SOURCE, "-cl-kernel-arg-info")

    @shared
    def foreign_kernel(self):
        program = self.built("kernel void idle(int n) {}", context=self.foreign_context)
        return self.new_kernel("idle", np.int32(0), program=program)

    @shared
    def object_code(self):
        return self.compiled(ADD)

    @shared
    def binary(self):
        return self.binary_of(self.program)

    # A `property` is new each time.
    host = property(lambda self: aligned(np.zeros(1 << 14, "u1")))
    alignment = once(lambda self: self.about.mem_base_addr_align // 8)
    queue = once(lambda self: self.new_queue())
    side_queue = once(lambda self: self.new_queue())  # for preparing and checking; no gate ever holds it
    buffer = once(lambda self: self.new_buffer())
    other_buffer = once(lambda self: self.new_buffer())
    whole = once(lambda self: self.upload(np.zeros(2 * self.alignment + SIZE, "u1")))
    sub_buffer = once(lambda self: self.new_part(self.whole, self.alignment, SIZE))
    foreign_buffer = once(lambda self: self.clCreateBuffer(self.foreign_context, 0, SIZE, None))
    image = once(lambda self: self.new_image())
    other_image = once(lambda self: self.new_image())
    volume = once(lambda self: self.new_image(shape=image_shape(cl.MEM_OBJECT_IMAGE3D, depth=DEPTH)))
    foreign_image = once(lambda self: self.new_image(context=self.foreign_context))
    unbuilt_program = once(lambda self: self.new_program(ADD))
    kernel = once(lambda self: self.new_kernel("idle", handle(self.buffer), np.int32(0), 4))
    user_event = once(lambda self: self.gate(self.context))
    svm = once(lambda self: self.kept_svm())
    other_svm = property(kept_svm)
    unkept_svm = property(new_svm)

    @once
    def buffer_image(self):
        self.need_images()
        shape = image_shape(cl.MEM_OBJECT_IMAGE1D_BUFFER, height=0, buffer=self.buffer)
        return self.clCreateImage(self.context, 0, image_format(), shape, None)

    @once
    def sampler(self):
        self.need_images()
        return self.clCreateSampler(self.context, True, cl.ADDRESS_REPEAT, cl.FILTER_LINEAR)

    @once
    def pipe(self):
        self.need((2, 0), cl.DEVICE_PIPE_MAX_PACKET_SIZE, "pipes")
        return self.clCreatePipe(self.context, 0, 4, 16, None)

    @once
    def image_kernel(self):
        self.need_images()
        return self.new_kernel("pictures")

    @once
    def event(self):
        """A complete event of a profiled command."""
        queue = self.new_queue(cl.QUEUE_PROFILING_ENABLE)
        self.wait(event := self.enqueue("clEnqueueFillBuffer", queue, self.new_buffer(), b"x", 1, 0, SIZE))
        return event

    @once
    def foreign_event(self):
        self.open(event := self.gate(self.foreign_context))
        return event

    @property
    def mapping(self):
        return self.run("clEnqueueMapBuffer", self.side_queue, self.buffer, True, cl.MAP_READ, 0, 16)

    @property
    def former_mapping(self):
        """It lies apart from `mapping`, which may still be there."""
        address = self.run("clEnqueueMapBuffer", self.side_queue, self.buffer, True, cl.MAP_READ, 64, 16)
        self.run("clEnqueueUnmapMemObject", self.side_queue, self.buffer, address)
        return address

    @property
    def mapped_svm(self):
        self.run("clEnqueueSVMMap", self.side_queue, True, cl.MAP_READ, address := self.kept_svm(), 16)
        return address
