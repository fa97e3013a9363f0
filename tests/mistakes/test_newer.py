"""Mistakes with shared virtual memory, SPIR-V, pipes and device queues."""

import gc
import pickle
from contextlib import suppress

import numpy as np
from mistakes.rig import FAILED, RGBA8, each, refused

import clbind as cl
from clbind.conformance.cases.newer import adding_module, assemble, need
from clbind.conformance.cases.test_svm import FINE, NODE, WALK, contents, holding

ON_DEVICE = cl.QUEUE_ON_DEVICE | cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
LATER = """
kernel void piped(write_only pipe int out, read_only pipe int in) {
    int x; read_pipe(in, &x); write_pipe(out, &x);
}
typedef struct { int a[200]; } big;
kernel void bulky(write_only pipe big out) { big x = {0}; write_pipe(out, &x); }
kernel void queued(global int *out, queue_t queue) {
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ *out = 7; });
}
kernel void deep(global float *out, image2d_depth_t image) { *out = read_imagef(image, (int2)0); }
"""

# Each is the statement, with `s` for 16 shared ints, then the error and a word of its text.
SHARED = {
    "ctx.svm(0, 'i4')": ("INVALID_BUFFER_SIZE", "0 bytes"),
    "ctx.svm((1 << 40, 1 << 40), 'i4')": ("INVALID_BUFFER_SIZE", "max_mem_alloc_size"),
    "ctx.svm(-1, 'i4')": (OverflowError, "a length"),
    "ctx.svm(1, object)": (TypeError, "Python objects"),
    "ctx.svm(1, 'i4', cl.MEM_SVM_ATOMICS)": ("INVALID_VALUE", "MEM_SVM_FINE_GRAIN_BUFFER"),
    "ctx.svm(1, 'i4', cl.MEM_USE_HOST_PTR)": ("INVALID_VALUE", "_HOST_PTR"),
    "ctx.svm(1, 'i4', cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY)": ("INVALID_VALUE", "contradict"),
    "ctx.svm(1, 'i4', 0, 24)": ("INVALID_VALUE", "power of two"),
    "ctx.svm(1, 'i4', 0, 1 << 32)": ("INVALID_VALUE", "power of two"),
    "s.array": ("INVALID_OPERATION", "map_svm"),
    "np.asarray(s)": ("INVALID_OPERATION", "map_svm"),
    "memoryview(s)": (TypeError, "SVM"),
    "list(s)": (TypeError, "one element"),
    "s[3]": (TypeError, "one element"),
    "s[[1, 2]]": (TypeError, "list"),
    "s[np.arange(2)]": (TypeError, "ndarray"),
    "s[True]": (TypeError, "bool"),
    "s[::2]": (ValueError, "gaps"),
    "s[::-1]": (ValueError, "order"),
    "s[16]": (IndexError, "16"),
    "s[:3].view('i8')": (ValueError, "size"),
    "pickle.dumps(s)": (TypeError, "cannot be pickled"),
    "queue.write_buffer(rig.data, True, 0, s)": (TypeError, "SVM"),
    "queue.read_buffer(s, True, 0, 4, bytearray())": (TypeError, "a Buffer"),
    "queue.migrate_mem_objects([s], 0)": (TypeError, "a Memory"),
    "queue.copy_svm(s, s[:8])": ("INVALID_VALUE", "64 bytes"),
    "queue.copy_svm(np.zeros(16), s)": ("INVALID_VALUE", "128 bytes"),
    "queue.copy_svm(s, np.zeros(15, 'i4'))": ("INVALID_VALUE", "60"),
    "queue.copy_svm(s[:9], s[7:])": ("MEM_COPY_OVERLAP", "overlap"),
    "queue.copy_svm(s, bytes(64))": (TypeError, "read-only"),
    "queue.copy_svm(s, np.zeros(32, 'i4')[::2])": (ValueError, "contiguous"),
    "queue.copy_svm(bytes(4), bytearray(4))": (TypeError, "an SVM"),
    "queue.copy_svm(rig.data, s)": (TypeError, "an SVM"),
    "queue.copy_svm(s, other)": ("INVALID_CONTEXT", "another context"),
    "queue.fill_svm(s, 1 << 31)": (OverflowError, "2147483648"),
    "queue.fill_svm(s, np.array(1 << 31))": (OverflowError, "2147483648"),
    "queue.fill_svm(s, None)": (TypeError, "None"),
    "queue.fill_svm(s, b'abc')": ("INVALID_VALUE", "3 bytes"),
    "queue.fill_svm(s, b'')": ("INVALID_VALUE", "0 bytes"),
    "queue.fill_svm(other, 0)": ("INVALID_CONTEXT", "another context"),
    "queue.map_svm(s[:0])": ("INVALID_VALUE", "no bytes"),
    "queue.map_svm(s, True, 7)": ("INVALID_VALUE", "MAP_READ"),
    "(queue.map_svm(s, True, cl.MAP_READ), queue.map_svm(s))": ("INVALID_OPERATION", "mapped for reading"),
    "queue.map_svm(other)": ("INVALID_CONTEXT", "another context"),
    "queue.migrate_svm([])": ("INVALID_VALUE", "empty"),
    "queue.migrate_svm(s)": (TypeError, "a list"),
    "queue.migrate_svm([s], 64)": ("INVALID_VALUE", "MIGRATE"),
    "rig.add.set_svm_pointers([rig.data])": (TypeError, "an SVM"),
    "rig.add.set_svm_pointers([other])": ("INVALID_CONTEXT", "another context"),
    "rig.add(queue, 1, None, other, 1)": ("INVALID_CONTEXT", "argument 0"),
    "rig.add(queue, 1, None, s, s)": (TypeError, "argument 1"),
    "rig.add(queue, 1, None, s.view('f4'), 1)": (TypeError, "points to int"),
    "rig.add(queue, 1, None, s.view('u1')[1:], 1)": ("INVALID_ARG_VALUE", "alignment of 4"),
    "rig.kernel('wide')(queue, 1, None, ctx.svm(32, 'f4')[4:])": ("INVALID_ARG_VALUE", "alignment of 64"),
    "rig.kernel('sample').set_arg(1, s)": (TypeError, "an Image"),
    "(s.release(), rig.add(queue, 1, None, s, 1))": ("INVALID_MEM_OBJECT", "was released"),
    "(s.release(), s.address)": ("INVALID_MEM_OBJECT", "was released"),
}
MODULES = {
    "ctx.program_with_il(b'')": ("INVALID_VALUE", "magic number"),
    "ctx.program_with_il(b'BC\\xc0\\xde' * 9)": ("INVALID_VALUE", "LLVM bitcode"),
    "ctx.program_with_il(b'; SPIR-V')": ("INVALID_VALUE", "spirv-as"),
    "ctx.program_with_il(module[:-4])": ("INVALID_VALUE", "cut short"),
    "ctx.program_with_il(module + b'\\n')": ("INVALID_VALUE", "whole words"),
    "ctx.program_with_il(module[:4] + b'\\0\\x09\\1\\0' + module[8:])": ("INVALID_VALUE", "SPIR-V_1.9"),
    "ctx.program_with_il(adding_module(32))": ("INVALID_VALUE", "32 bits"),
    "ctx.program_with_il(extended(module, (11, 50, 'OpenCL.stdx')))": ("INVALID_VALUE", "byte 44"),
    "ctx.program_with_il('add.spv')": (TypeError, "pathlib.Path"),
    "ctx.program_with_il(module + bytes(32 << 20))": ("INVALID_VALUE", "32 MiB"),
    "ctx.program_with_binary([rig.device], [module[:-4]])": ("INVALID_BINARY", "cut short"),
    "ctx.build_program(module)": ("INVALID_VALUE", "program_with_il"),
    "program.set_specialization_constant(5, 1)": ("INVALID_SPEC_ID", "[3, 4]"),
    "program.set_specialization_constant(3, 1 << 32)": (OverflowError, "constant 3"),
    "program.set_specialization_constant(3, 1.5)": (ValueError, "whole"),
    "program.set_specialization_constant(3, bytes(8))": ("INVALID_VALUE", "4 bytes"),
    "program.set_specialization_constant(4, 'no')": (TypeError, "a bool"),
    "rig.program.set_specialization_constant(3, 1)": ("INVALID_PROGRAM", "program_with_il"),
    "program.kernel('add')": ("INVALID_PROGRAM_EXECUTABLE", "built"),
}
OBJECTS = {
    "ctx.pipe(0, 0, 4)": ("INVALID_PIPE_SIZE", "0 bytes"),
    "ctx.pipe(0, 4, 0)": ("INVALID_PIPE_SIZE", "not 0"),
    "ctx.pipe(0, 1 << 32, 4)": ("INVALID_PIPE_SIZE", "pipe_max_packet_size"),
    "ctx.pipe(0, 1024, (1 << 32) - 2)": ("MEM_OBJECT_ALLOCATION_FAILURE", "max_mem_alloc_size"),
    "ctx.pipe(cl.MEM_READ_ONLY, 4, 4)": ("INVALID_VALUE", "flags"),
    "queue.fill_buffer(pipe, b'x', 0, 1)": (TypeError, "a Buffer"),
    "rig.add(queue, 1, None, pipe, 1)": (TypeError, "a Buffer"),
    "kernel('piped')(queue, 1, None, pipe, rig.image())": ("INVALID_MEM_OBJECT", "needs a pipe"),
    "kernel('piped')(queue, 1, None, pipe, None)": ("INVALID_MEM_OBJECT", "needs a pipe"),
    "kernel('piped')(queue, 1, None, pipe, rig.data)": (TypeError, "a Pipe"),
    "kernel('piped')(queue, 1, None, pipe, pipe)": ("INVALID_KERNEL_ARGS", "same pipe"),
    "kernel('piped')(queue, 1, None, pipe, ctx.pipe(0, 2, 4))": ("INVALID_ARG_VALUE", "4 bytes"),
    "kernel('piped')(queue, 1, None, pipe, rig.other.pipe(0, 4, 4))": ("INVALID_CONTEXT", "another context"),
    "kernel('bulky')(queue, 1, None, pipe)": ("INVALID_ARG_VALUE", "800 bytes"),
    "kernel('queued')(queue, 1, None, rig.data, queue)": ("INVALID_DEVICE_QUEUE", "QUEUE_ON_DEVICE"),
    "kernel('queued')(queue, 1, None, rig.data, None)": ("INVALID_DEVICE_QUEUE", "QUEUE_ON_DEVICE"),
    "kernel('deep')(queue, 1, None, rig.data, rig.image())": ("INVALID_MEM_OBJECT", "depth image"),
    "kernel('deep')(queue, 1, None, rig.data, pipe)": (TypeError, "an Image"),
    "kernel('deep').suggested_local_size(queue, 1)": ("INVALID_KERNEL_ARGS", "argument 1"),
    "rig.add.suggested_local_size(queue, 0)": ("INVALID_GLOBAL_WORK_SIZE", "no work items"),
    "rig.add.suggested_local_size(queue, (1, 1, 1, 1))": ("INVALID_WORK_DIMENSION", "1 to 3"),
    "rig.add.max_sub_group_size(device, 0)": ("INVALID_VALUE", "at least 1"),
    "rig.add.sub_group_count(device, ())": ("INVALID_VALUE", "1 to 3"),
    "ctx.queue(device, cl.QUEUE_ON_DEVICE)": ("INVALID_VALUE", "OUT_OF_ORDER"),
    "ctx.queue(device, cl.QUEUE_ON_DEVICE_DEFAULT | 1)": ("INVALID_VALUE", "QUEUE_ON_DEVICE"),
    "ctx.queue(device, ON_DEVICE, 1 << 32)": ("INVALID_VALUE", "queue_on_device_max_size"),
    "ctx.queue(device, ON_DEVICE, priority=1)": ("INVALID_QUEUE_PROPERTIES", "priority"),
    "ctx.queue(device, 0, 1024)": ("INVALID_VALUE", "size"),
    "ctx.set_default_device_queue(queue)": ("INVALID_COMMAND_QUEUE", "QUEUE_ON_DEVICE"),
    "queue.size": ("INVALID_COMMAND_QUEUE", "QUEUE_ON_DEVICE"),
    "ctx.buffer(0, 4, properties=[1, 1, 1, 2])": ("INVALID_PROPERTY", "twice"),
}


def attempt(rig, statement, expected, **names):
    with refused(*expected):
        eval(
            statement,
            globals() | {"rig": rig, "ctx": rig.ctx, "queue": rig.queue, "device": rig.device} | names,
        )


def extended(module, instruction):
    """The module with one more instruction after its three capabilities, and room for more ids."""
    return assemble([], 99) + module[20:44] + assemble([instruction], 0)[20:] + module[44:]


def later(rig, built={}):  # noqa: B006
    need(rig.device, "pipes", "device_queues")
    return built.get("program") or built.setdefault("program", rig.ctx.build_program(LATER, "-cl-std=CL2.0"))


@each("statement", SHARED)
def test_shared_memory(rig, statement):
    need(rig.device, "svm")
    whole = holding(rig.queue, np.arange(16, dtype="i4"), 0)
    rig.add(rig.queue, 1, None, whole, 0)  # A launch that has passed must not let the next one through.
    attempt(rig, statement, SHARED[statement], s=whole[:], other=rig.other.svm(16, "i4"), pickle=pickle)
    assert contents(rig.queue, whole).tolist() == list(range(16))


@each("statement", MODULES)
def test_modules(rig, statement):
    need(rig.device, "spirv")
    module = adding_module()
    attempt(rig, statement, MODULES[statement], module=module, program=rig.ctx.program_with_il(module))


@each("statement", OBJECTS)
def test_pipes_queues_and_queries(rig, statement):
    attempt(rig, statement, OBJECTS[statement], kernel=later(rig).kernel, pipe=rig.ctx.pipe(0, 4, 4))


@each("packet_size, count", [(1024, 1 << 22), (1, (1 << 32) - 2)])
def test_a_pipe_has_all_its_room_or_is_refused(rig, packet_size, count):
    need(rig.device, "pipes")
    with suppress(cl.OpenCLError):
        assert rig.ctx.pipe(0, packet_size, count).size >= packet_size * count


def test_a_module_with_an_unknown_extension(rig):
    need(rig.device, "spirv")
    with refused("INVALID_VALUE|BUILD_PROGRAM_FAILURE"):
        rig.ctx.build_program(rig.ctx.program_with_il(extended(adding_module(), (10, "SPV_KHR_ray_tracing"))))


def test_commands_on_mapped_coarse_memory(rig):
    need(rig.device, "svm")
    queue, memory, spare = rig.queue, rig.ctx.svm(16, "i4"), rig.ctx.svm(1, "i4")
    rig.add.set_svm_pointers([memory])
    with queue.map_svm(memory[:4]) as mapped:
        for command in (
            lambda: rig.kernel("add")(queue, 1, None, memory[8:], 1),
            lambda: rig.add(queue, 1, None, spare, 1),
            lambda: queue.fill_svm(memory[8:], 0),
            lambda: queue.copy_svm(memory[8:9], spare),
            lambda: queue.copy_svm(mapped.array()[:1], spare).wait(),
            lambda: queue.map_svm(memory[3:]),
        ):
            with refused("INVALID_OPERATION", "mapped for writing"):
                command()
        gc.collect()  # A traceback held a view.
        view = mapped.array()
        with refused(BufferError, "views"):
            mapped.unmap()
        del view
    with refused("INVALID_OPERATION", "unmapped"):
        mapped.array()
    with refused("INVALID_VALUE", "clEnqueueSVMUnmap"):
        mapped.unmap()


def test_fine_memory_may_stay_mapped(rig):
    need(rig.device, "fine_grained_svm")
    memory = holding(rig.queue, np.zeros(1, "i4"), FINE)
    with rig.queue.map_svm(memory) as mapped:
        rig.add(rig.queue, 1, None, memory, 3).wait()
        assert mapped.array().tolist() == [3]
    with refused("MEM_COPY_OVERLAP"):
        rig.queue.copy_svm(memory.array, memory)


def test_a_failed_gate_fails_shared_commands(rig):
    need(rig.device, "svm")
    memory, gate = holding(rig.queue, np.zeros(4, "i4"), 0), rig.ctx.user_event()
    waiting = [rig.queue.fill_svm(memory, 1, gate), rig.queue.copy_svm(bytes(range(16)), memory)]
    waiting.append(mapped := rig.queue.map_svm(memory, False))
    gate.set_status(-1)
    for one in waiting:
        with refused(FAILED):
            one.wait()
    del mapped, waiting, one
    assert contents(rig.queue, memory).tolist() == [0] * 4


def test_dropping_all_that_running_kernels_use(rig):
    need(rig.device, "svm")
    walk, total = rig.ctx.build_program(WALK).kernel("walk"), rig.ctx.svm(1, "i8")
    for _ in range(10):
        # So large that the C library unmaps them, and a late use would crash.
        big, far = rig.ctx.svm(1 << 24, "i4"), rig.ctx.svm(1 << 22, NODE)
        rig.add(rig.queue, 1 << 20, None, big, 1, event=False)
        rig.queue.copy_svm(np.array([(far[1:].address, 1), (0, 2)], NODE), far[:2])
        walk.set_svm_pointers([far])
        walk(rig.queue, 1, None, far, total, event=False)
        walk.set_svm_pointers([])
        del big, far
        gc.collect(0)
    assert contents(rig.queue, total).tolist() == [12]


def test_a_struct_of_another_layout(rig):
    need(rig.device, "svm")
    walk = rig.ctx.build_program(WALK).kernel("walk")
    with refused(TypeError, "16 bytes"):
        walk.set_arg(0, rig.ctx.svm(1, [("next", "u8"), ("value", "i4")]))
    with refused(TypeError, "next at offset 0"):
        walk.set_arg(0, rig.ctx.svm(1, [("value", "i8"), ("next", "u8")]))


def test_cloning_after_the_last_arguments_are_gone(rig):
    need(rig.device, "svm")
    for target in rig.ctx.buffer(0, 4), rig.ctx.svm(1, "i4"):
        rig.add(rig.queue, 1, None, target, 1).wait()
        target.release()
        rig.add.clone()(rig.queue, 16, None, rig.data, 1)
    assert rig.ints() == list(range(2, 18))


def test_a_binary_programs_pipes_and_queues(rig):
    program = rig.ctx.build_program(rig.ctx.program_with_binary(rig.device, later(rig).binaries)[0])
    piped, pipe = program.kernel("piped"), rig.ctx.pipe(0, 4, 4)
    with refused("INVALID_MEM_OBJECT", "needs a pipe"):
        piped(rig.queue, 1, None, pipe, rig.image())
    with refused(TypeError, "a Pipe"):
        piped(rig.queue, 1, None, pipe, bytes(range(8)))
    with refused("INVALID_MEM_OBJECT"):
        program.kernel("deep")(rig.queue, 1, None, rig.data, rig.ctx.image2d(0, *RGBA8, 1, 1))
    # The launch must keep what the caller drops.
    piped(rig.queue, 1, None, rig.ctx.pipe(0, 4, 4), rig.ctx.pipe(0, 4, 4))
    program.kernel("queued")(rig.queue, 1, None, rig.data, rig.ctx.queue(rig.device, ON_DEVICE))
    assert rig.ints()[0] == 7
