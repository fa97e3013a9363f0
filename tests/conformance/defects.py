"""Defects that drivers might have, each with the cases that must notice it."""

from conformance.forwarder import Defect

DEFECTS = []


def plant(name, entry_point, caught_by, before="", after=""):
    DEFECTS.append(Defect(name, f"cl{entry_point}", caught_by, before, after))


def miscompile(name, caught_by, text):
    """Put this text, which redefines a built-in function, before each source."""
    before = f"""const char **all = malloc(8 * count + 8); size_t *sizes = calloc(count + 1, 8);
        all[0] = "{text}\\n";
        for (cl_uint i = 0; i < count; i++) all[i + 1] = strings[i], sizes[i + 1] = lengths ? lengths[i] : 0;
        strings = all, lengths = sizes, count++"""
    plant(name, "CreateProgramWithSource", f"language/{caught_by}", before)


def redefine(name, caught_by, call, body):
    function = call.partition("(")[0]
    miscompile(name, caught_by, f"#undef {function}\\n#define {call} ({body})")


def moved(triple, x, y):
    return (
        f"size_t *other = memcpy(malloc(24), {triple}, 24); other[0] = {x}; other[1] = {y}; {triple} = other"
    )


NO_WAIT = "wait_count = 0, wait = NULL"

# fmt: off
# Error codes, and invalid calls that are accepted
plant("wrong code for an empty buffer", "CreateBuffer", "errors/refuses[clCreateBuffer:size=0]",
      after="if (error && *error == CL_INVALID_BUFFER_SIZE) *error = CL_INVALID_VALUE")
plant("wrong code for a kernel's name", "CreateKernel", "errors/refuses[clCreateKernel:*name",
      after="if (error && *error == CL_INVALID_KERNEL_NAME) *error = CL_INVALID_KERNEL")
plant("wrong code for unset arguments", "EnqueueNDRangeKernel",
      "errors/refuses[clEnqueueNDRangeKernel:*argument",
      after="if (result == CL_INVALID_KERNEL_ARGS) result = CL_INVALID_ARG_VALUE")
plant("overlapping copy accepted", "EnqueueCopyBuffer", "errors/refuses[clEnqueueCopyBuffer:overlap_ahead]",
      after="if (result == CL_MEM_COPY_OVERLAP) result = 0")
plant("argument of any size accepted", "SetKernelArg", "errors/refuses[clSetKernelArg:*for_an_int",
      after="if (result == CL_INVALID_ARG_SIZE) result = 0")
plant("user event set twice", "SetUserEventStatus", "errors/refuses[clSetUserEventStatus:",
      after="if (result == CL_INVALID_OPERATION) result = 0")
plant("misaligned sub-buffer rounded down", "CreateSubBuffer", "errors/refuses[clCreateSubBuffer:odd_origin]",
      moved("region", "region[0] & ~127", "region[1]"))
plant("host access flags ignored", "CreateBuffer", "errors/refuses[clEnqueueReadBuffer:HOST",
      "flags &= ~CL_MEM_HOST_NO_ACCESS")
plant("uneven groups accepted", "EnqueueNDRangeKernel", "errors/refuses[clEnqueueNDRangeKernel:uneven",
      "if (local_size && global_size[0] % local_size[0]) local_size = NULL")
plant("errcode_ret left alone", "CreateSampler", "errors/accepts[clCreateSampler]", "error = NULL")
plant("crash without errcode_ret", "CreateUserEvent", "errors/needs_no_errcode_ret[clCreateUserEvent]",
      "*error = 0")
plant("short room accepted", "GetDeviceInfo", "queries/answer[device:DEVICE_VENDOR]",
      after="if (result == CL_INVALID_VALUE && value) result = 0")

# Callbacks
plant("callback never fires", "SetEventCallback",
      "callbacks/callback_for_a_status[status-set_before-RUNNING]",
      "if (status == CL_RUNNING) return 0")
plant("callback fires twice", "SetEventCallback", "callbacks/command_calls_back[clEnqueueCopyBuffer]",
      "REAL(clSetEventCallback)(event, status, notify, token)")
plant("callback fires early", "SetEventCallback", "callbacks/callback_is_not_early",
      "notify(event, status, token); return 0")
plant("callback loses its data", "SetEventCallback", "callbacks/user_event_calls_back[complete]", "token = 0")
plant("destructor fires at once", "SetMemObjectDestructorCallback", "callbacks/memory_destructors*[buffer]",
      "notify(memory, token); return 0")
plant("build calls back twice", "BuildProgram", "callbacks/build_calls_back*Build*right",
      after="if (notify) notify(program, token)")
plant("build calls back early", "BuildProgram", "callbacks/build_does_not",
      "if (notify) notify(program, token), notify = NULL, token = 0")

# Order, statuses and times
plant("copy ignores its wait list", "EnqueueCopyBuffer", "ordering/*each_event*CopyBuffer]", NO_WAIT)
plant("kernel waits for one event only", "EnqueueNDRangeKernel", "ordering/*each_event*NDRange",
      "wait_count = wait_count > 0")
plant("unmap ignores its wait list", "EnqueueUnmapMemObject", "ordering/*each_event*UnmapMem", NO_WAIT)
plant("barrier holds nothing", "EnqueueBarrierWithWaitList", "ordering/barrier_holds*Fill",
      "return REAL(clEnqueueMarkerWithWaitList)(queue, wait_count, wait, event)")
plant("blocking read does not block", "EnqueueReadBuffer", "ordering/blocking_command*ReadBuffer]",
      "blocking = 0")
plant("blocking write does not block", "EnqueueWriteBuffer", "ordering/blocking_write*WriteBuffer]",
      "blocking = 0")
plant("finish only flushes", "Finish", "ordering/finish_waits*in_order", "return REAL(clFlush)(queue)")
plant("wait skips the last event", "WaitForEvents", "ordering/wait_for_events", "count -= count > 1")
plant("status always complete", "GetEventInfo", "events/user_event_is_submitted",
      after="ANSWER(CL_EVENT_COMMAND_EXECUTION_STATUS, cl_int) = 0")
plant("failure taken for success", "SetUserEventStatus", "events/wait_reports", "status = 0")
plant("wrong command type", "GetEventInfo", "events/event_has*FillBuffer",
      after="ANSWER(CL_EVENT_COMMAND_TYPE, cl_uint) = CL_COMMAND_WRITE_BUFFER")
plant("start before submission", "GetEventProfilingInfo", "events/times_are_in_order[clEnqueueNDRange",
      after="ANSWER(CL_PROFILING_COMMAND_SUBMIT, uint64_t) += 1000000000")
plant("times in microseconds", "GetEventProfilingInfo", "events/times_are_nanoseconds",
      after="ANSWER(name, uint64_t) /= 1000")

# Bytes
plant("large copy one byte short", "EnqueueCopyBuffer", "transfers/copy[16777221", "size -= size > 1 << 23")
plant("large read one byte short", "EnqueueReadBuffer", "transfers/read[1048579", "size -= size > 1 << 20")
plant("odd write one byte long", "EnqueueWriteBuffer", "transfers/write[17@", "size += size % 2")
plant("fill uses half its pattern", "EnqueueFillBuffer", "transfers/fill_pattern[128-",
      "if (pattern_size == 128) pattern_size = 64")
plant("map ignores its offset", "EnqueueMapBuffer", "transfers/map_to_read[255", "offset = 0")
plant("sub-buffer ignores its origin", "CreateSubBuffer", "transfers/sub_buffer",
      moved("region", 0, "region[1]"))
plant("copied memory is used in place", "CreateBuffer", "transfers/copied_host_memory*4097",
      "if (flags & CL_MEM_COPY_HOST_PTR) flags ^= CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR")
plant("rectangle ignores the host's origin", "EnqueueReadBufferRect", "transfers/rectangle[pitches-read-13",
      moved("host_origin", 0, "host_origin[1]"))
plant("rectangle ignores a slice pitch", "EnqueueCopyBufferRect", "transfers/rectangle[pitches-copy-13",
      "dst_slice_pitch = 0")
plant("image write ignores the row pitch", "EnqueueWriteImage", "images/write_a_region_with_pitches[Image2D]",
      "row_pitch = 0")
plant("image fill misses a row", "EnqueueFillImage", "images/fill_a_region[Image2D]",
      moved("region", "region[0]", "region[1] - 1"))
plant("image copy swaps x and y", "EnqueueCopyImage", "transfers/large_image[copy-3D]",
      moved("dst_origin", "dst_origin[1]", "dst_origin[0]"))
plant("image copy ignores the buffer's offset", "EnqueueCopyImageToBuffer",
      "transfers/large_image[through*3D",
      "dst_offset = 0")
plant("shared fill one pattern short", "EnqueueSVMMemFill", "transfers/shared*fill-4097",
      "size -= pattern_size")
plant("sampler mirrors nothing", "CreateSampler", "samplers/*MIRRORED_REPEAT-FILTER_NEAREST",
      "if (addressing == CL_ADDRESS_MIRRORED_REPEAT) addressing = CL_ADDRESS_REPEAT")

# Queries and references
plant("size rounded up", "GetMemObjectInfo", "queries/answer[buffer:MEM_SIZE]",
      after="ANSWER(CL_MEM_SIZE, size_t) |= 63")
plant("text without its NUL", "GetKernelInfo", "queries/answer[kernel:KERNEL_FUNCTION_NAME]",
      "if (name == CL_KERNEL_FUNCTION_NAME && needed) { *needed = 4; return 0; }")
plant("queue forgets its properties", "GetCommandQueueInfo", "queries/answer[queue_with_2",
      after="ANSWER(CL_QUEUE_PROPERTIES, cl_bitfield) = 0")
plant("wrong address bits", "GetDeviceInfo", "limits/kernels_see",
      after="ANSWER(CL_DEVICE_ADDRESS_BITS, cl_uint) = 32")
plant("overstated group size", "GetKernelWorkGroupInfo", "limits/largest_work_group",
      after="ANSWER(CL_KERNEL_WORK_GROUP_SIZE, size_t) *= 2")
plant("retain counts twice", "RetainProgram", "queries/reference_count[program]",
      "REAL(clRetainProgram)(program)")
plant("release does nothing", "ReleaseSampler", "queries/reference_count[sampler]", "return 0")

# Programs and launches
plant("-Werror ignored", "BuildProgram", "builds/werror",
      'if (options && !strcmp(options, "-Werror")) options = ""')
plant("options cut short", "BuildProgram", "builds/option_shows*many",
      "if (options) options = strndup(options, 1023)")
plant("lengths of strings ignored", "CreateProgramWithSource", "builds/strings_are_joined[counted]",
      "lengths = NULL")
plant("empty build log", "GetProgramBuildInfo", "builds/error_is_logged",
      after="ANSWER(CL_PROGRAM_BUILD_LOG, char) = 0")
plant("global offset ignored", "EnqueueNDRangeKernel", "launches/work_items_see*2D", "offset = NULL")
plant("local size ignored", "EnqueueNDRangeKernel", "launches/work_items_see*3D", "local_size = NULL")
plant("long argument cut in half", "SetKernelArg", "launches/values",
      "if (size == 128 && value) value = memcpy(calloc(128, 1), value, 64)")

# Defects that need several conditions at once
plant("sub-buffer ignores host access flags", "CreateSubBuffer", "errors/*ReadBuffer:sub-buffer_with_HOST_NO",
      "flags &= ~CL_MEM_HOST_NO_ACCESS")
plant("kernel waits for eight events only", "EnqueueNDRangeKernel", "ordering/*long_list*NDRange",
      "if (wait_count > 8) wait_count = 8")
plant("barrier without an event holds nothing", "EnqueueBarrierWithWaitList", "ordering/barrier_without",
      "if (!event) return REAL(clEnqueueMarkerWithWaitList)(queue, wait_count, wait, event)")
plant("map count stops at one", "GetMemObjectInfo", "queries/map_count[buffer]",
      after="ANSWER(CL_MEM_MAP_COUNT, cl_uint) = !!*(cl_uint *)value")
plant("row pitch needs a slice pitch", "EnqueueReadBufferRect", "sweeps/rectangle[read]",
      "if (!host_slice_pitch) host_row_pitch = 0")
plant("copy is short between aligned offsets", "EnqueueCopyBuffer", "sweeps/buffer[copy]",
      "size -= size > 1024 && size % 4 && src_offset % 4 == 0 && dst_offset % 4 == 0")
plant("structure cut at 128 bytes", "SetKernelArg", "launches/many_structures",
      "if (size > 128 && value) value = memcpy(calloc(size, 1), value, 128)")
plant("offset needs a local size", "EnqueueNDRangeKernel", "launches/work_items_see*3D_drivers",
      "if (!local_size) offset = NULL")
plant("times start with the command", "GetEventProfilingInfo", "events/waiting_shows",
      "if (name < CL_PROFILING_COMMAND_START) name = CL_PROFILING_COMMAND_START")
plant("NULL leaves the earlier argument", "SetKernelArg", "launches/pointer_is_replaced[global]",
      "if (size == sizeof(cl_mem) && !value) return 0")
plant("equal row pitches share a slice pitch", "EnqueueWriteBufferRect", "sweeps/rectangle_with_each*write",
      "if (row_pitch && row_pitch == host_row_pitch && !host_slice_pitch) host_slice_pitch = slice_pitch")
plant("event retained twice", "RetainEvent", "queries/reference_count_of", "REAL(clRetainEvent)(event)")
plant("copy leaks its source", "EnqueueCopyBuffer", "callbacks/used_memory_is_destroyed[clEnqueueCopyBuffer]",
      "REAL(clRetainMemObject)(src)")

# Built-in functions
redefine("round goes to even", "math/*[round-float", "round(x)", "rint(x)")
redefine("hadd rounds up", "integer/function[hadd-int]", "hadd(a, b)", "rhadd(a, b)")
redefine("add_sat wraps", "integer/function[add_sat-uint]", "add_sat(a, b)", "(a) + (b)")
redefine("isnormal takes all that is finite", "relational/function[isnormal-float", "isnormal(x)",
         "isfinite(x)")
redefine("atomic_min takes the maximum", "atomics/legacy[atomic_min-int-global]", "atomic_min(p, x)",
         "atomic_max(p, x)")
# fmt: on
