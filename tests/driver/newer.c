/* The entry points of OpenCL 2.0 to 3.1. They count as misuses until a test makes the device that new. */

#include "driver.h"

enum { QUEUE_PROPERTIES = 0x1093, PIPE = 0x10F7 };
enum { SVM_FREE = 0x1209, SVM_MEMCPY, SVM_MEMFILL, SVM_MAP, SVM_UNMAP, SVM_MIGRATE };
enum { ALIGNMENT = 128, MAX_ALLOCATIONS = 1024, SUB_GROUP_SIZE = 32 };

_Atomic bool is_new;
static const char *version;
static Object *allocations[MAX_ALLOCATIONS]; /* guarded by state_lock */
static size_t allocations_used;

void test_driver_grow_new(bool is_2_2) {
    version = is_2_2 ? "OpenCL 2.2 clbind" : "OpenCL 3.1 clbind";
    is_new = true;
}

static cl_int enter_newer(int slot) {
    misuses += !is_new;
    return enter(slot);
}

#undef ENTER
#undef NEW_ENTER
#define ENTER(name) TRY(enter_newer(SLOT_##name))
#define NEW_ENTER(name) do { cl_int failure = enter_newer(SLOT_##name); NEW_REQUIRE(!failure, failure); } while (0)

cl_int newer_device_info(QUERY) {
    switch (name) {
    case 0x102F: return TEXT(version);
    case 0x1030: return TEXT("cl_khr_fp16 cl_khr_fp64 cl_khr_priority_hints cl_khr_throttle_hints");
    case 0x1050: case 0x1057: return UINT(1024);   /* QUEUE_ON_DEVICE_MAX_SIZE, PIPE_MAX_PACKET_SIZE */
    case 0x1053: return ULONG(0xb);                /* SVM_CAPABILITIES: coarse, fine and atomics */
    case 0x105B: return TEXT("SPIR-V_1.0 SPIR-V_1.2");
    case 0x105C: return UINT(32);                  /* MAX_NUM_SUB_GROUPS */
    case 0x1065: case 0x1068: case 0x1069: case 0x1071: return UINT(true); /* the optional features */
    case 0x1070: return ULONG(3);                  /* DEVICE_ENQUEUE_CAPABILITIES */
    }
    return INVALID_VALUE;
}

/* Queues */

cl_command_queue clCreateCommandQueueWithProperties(cl_context handle, cl_device_id device, const cl_bitfield *words, cl_int *error) {
    NEW_ENTER(clCreateCommandQueueWithProperties);
    NEW_FIND(context, handle, CONTEXT);
    NEW(self, QUEUE, context);
    self->queue.device = device;
    size_t length = 0;
    for (; words[length]; length += 2)
        if (words[length] == QUEUE_PROPERTIES) self->queue.properties = words[length + 1];
    self->queue.words_size = (length + 1) * sizeof *words;
    self->allocation = memcpy(malloc(self->queue.words_size), words, self->queue.words_size);
    return CREATED(self);
}

cl_int clSetDefaultDeviceCommandQueue(cl_context context, cl_device_id device, cl_command_queue queue) {
    ENTER(clSetDefaultDeviceCommandQueue);
    REQUIRE(find(queue, QUEUE), INVALID_QUEUE);
    return SUCCESS;
}

/* Shared virtual memory. Each allocation is a memory object, so that it shows in the counts. */

void *clSVMAlloc(cl_context handle, cl_bitfield flags, size_t size, cl_uint alignment) {
    Object *context = find(handle, CONTEXT), *self = context && !enter_newer(SLOT_clSVMAlloc) ? create(MEMORY, context) : NULL;
    REQUIRE(self, NULL);
    self->allocation = self->memory.bytes = aligned_alloc(ALIGNMENT, (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT);
    self->memory.size = size;
    pthread_mutex_lock(&state_lock);
    bool fits = self->allocation && allocations_used < MAX_ALLOCATIONS;
    if (fits) allocations[allocations_used++] = self;
    pthread_mutex_unlock(&state_lock);
    return fits ? self->allocation : (release(self), NULL);
}

/* The allocation that holds a range. With `take`, it must start there, and is struck off. */
static Object *allocation_of(cl_address address, size_t size, bool take) {
    Object *found = NULL;
    pthread_mutex_lock(&state_lock);
    for (size_t i = 0; i < allocations_used && !found; i++) {
        size_t offset = address - (cl_address)allocations[i]->memory.bytes;
        if (take ? !offset : spans(allocations[i], offset, size)) found = allocations[i];
        if (found && take) allocations[i] = allocations[--allocations_used];
    }
    pthread_mutex_unlock(&state_lock);
    return found;
}

/* Declares `owner`, the allocation of a range. Memory that is freed or not shared counts as a misuse. */
#define SHARED(owner, address, size) \
    Object *owner = allocation_of(address, size, false); \
    misuses += !owner; \
    REQUIRE(owner, INVALID_VALUE)

void clSVMFree(cl_context context, cl_address memory) {
    Object *self = find(context, CONTEXT) ? allocation_of(memory, 0, true) : NULL;
    enter_newer(SLOT_clSVMFree);
    misuses += !self;
    if (self) release(self);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, cl_address dst, cl_address src, size_t size, EVENTS) {
    ENTER(clEnqueueSVMMemcpy);
    SHARED(owner, allocation_of(dst, size, false) ? dst : src, size);
    TRY(ENQUEUE(SVM_MEMCPY));
    if (size <= LONGEST_WHOLE_FILL) memcpy((void *)dst, (void *)src, size);
    return SUCCESS;
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, cl_address memory, const void *pattern, size_t pattern_size, size_t size, EVENTS) {
    ENTER(clEnqueueSVMMemFill);
    SHARED(owner, memory, size);
    REQUIRE(pattern_size <= ALIGNMENT && !(memory % pattern_size) && !(size % pattern_size), INVALID_VALUE);
    REQUIRE(memory - (cl_address)owner->memory.bytes + size < FILL_LIMIT, FAULT);
    TRY(ENQUEUE(SVM_MEMFILL));
    for (size_t done = 0; done < size; done += pattern_size) memcpy((char *)memory + done, pattern, pattern_size);
    return SUCCESS;
}

cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_bitfield flags, cl_address memory, size_t size, EVENTS) {
    ENTER(clEnqueueSVMMap);
    SHARED(owner, memory, size);
    return ENQUEUE(SVM_MAP);
}

cl_int clEnqueueSVMUnmap(cl_command_queue queue, cl_address memory, EVENTS) {
    ENTER(clEnqueueSVMUnmap);
    SHARED(owner, memory, 1);
    return ENQUEUE(SVM_UNMAP);
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const cl_address *memory, const size_t *sizes, cl_bitfield flags, EVENTS) {
    ENTER(clEnqueueSVMMigrateMem);
    for (cl_uint i = 0; i < count; i++) {
        SHARED(owner, memory[i], sizes[i]);
    }
    return ENQUEUE(SVM_MIGRATE);
}

/* The search for the address takes a lock, which benchmarks are spared. */
cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, cl_address memory) {
    ENTER(clSetKernelArgSVMPointer);
    if (is_watched) {
        SHARED(owner, memory, 0);
    }
    return set_argument(kernel, index, sizeof(cl_mem), NULL, true);
}

cl_int clSetKernelExecInfo(cl_kernel kernel, cl_uint name, size_t size, const void *value) {
    ENTER(clSetKernelExecInfo);
    for (size_t i = 0; i < size / sizeof(cl_address); i++) {
        SHARED(owner, ((const cl_address *)value)[i], 1);
    }
    return find(kernel, KERNEL) ? SUCCESS : INVALID_KERNEL;
}

/* Other memory. The properties are ignored. */

cl_mem clCreatePipe(cl_context handle, cl_bitfield flags, cl_uint packet_size, cl_uint max_packets, const intptr_t *properties, cl_int *error) {
    NEW_ENTER(clCreatePipe);
    NEW_FIND(context, handle, CONTEXT);
    NEW(self, MEMORY, context);
    self->memory.shape = (cl_image_desc){.type = PIPE, .width = packet_size, .height = max_packets};
    return CREATED(self);
}

cl_int clGetPipeInfo(cl_mem handle, QUERY) {
    ENTER(clGetPipeInfo);
    FIND(self, handle, MEMORY);
    return name == 0x1120 ? UINT(self->memory.shape.width) : name == 0x1121 ? UINT(self->memory.shape.height) : INVALID_VALUE;
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_bitfield *properties, cl_bitfield flags, size_t size, void *host, cl_int *error) {
    NEW_ENTER(clCreateBufferWithProperties);
    return clCreateBuffer(context, flags, size, host, error);
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_bitfield *properties, cl_bitfield flags, const cl_image_format *format, const cl_image_desc *shape, void *host, cl_int *error) {
    NEW_ENTER(clCreateImageWithProperties);
    return clCreateImage(context, flags, format, shape, host, error);
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_bitfield *properties, cl_int *error) {
    NEW_ENTER(clCreateSamplerWithProperties);
    return clCreateSampler(context, properties[1], properties[3], properties[5], error);
}

/* Programs and kernels */

cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t size, cl_int *error) {
    NEW_ENTER(clCreateProgramWithIL);
    const char *source = "kernel void add(global int *out, int amount)"; /* whatever the module holds */
    return clCreateProgramWithSource(context, 1, &source, NULL, error);
}

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value) {
    ENTER(clSetProgramSpecializationConstant);
    return find(program, PROGRAM) ? SUCCESS : INVALID_PROGRAM;
}

cl_kernel clCloneKernel(cl_kernel handle, cl_int *error) {
    NEW_ENTER(clCloneKernel);
    NEW_FIND(kernel, handle, KERNEL);
    return clCreateKernel(tagged(kernel->parent), (const char *)kernel->kernel.signature, error); /* which starts with the name */
}

cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint name, size_t input_size, const void *input, size_t size, void *value, size_t *needed) {
    ENTER(clGetKernelSubGroupInfo);
    return find(kernel, KERNEL) ? SIZE(SUB_GROUP_SIZE) : INVALID_KERNEL;
}

cl_int clGetKernelSuggestedLocalWorkSize(cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const size_t *offset, const size_t *global_size, size_t *local_size) {
    ENTER(clGetKernelSuggestedLocalWorkSize);
    FIND(kernel, handle, KERNEL);
    for (cl_uint i = 0; i < dimensions; i++) local_size[i] = 1;
    return check_arguments(kernel);
}

/* Timers and destructors */

cl_int clGetDeviceAndHostTimer(cl_device_id device, uint64_t *device_time, uint64_t *host_time) {
    *device_time = 1, *host_time = 2;
    return enter_newer(SLOT_clGetDeviceAndHostTimer);
}

cl_int clGetHostTimer(cl_device_id device, uint64_t *host_time) {
    *host_time = 2;
    return enter_newer(SLOT_clGetHostTimer);
}

cl_int clSetContextDestructorCallback(cl_context handle, cl_destructor_callback notify, uintptr_t token) {
    ENTER(clSetContextDestructorCallback);
    FIND(self, handle, CONTEXT);
    return on_release(self, notify, token);
}

cl_int clSetProgramReleaseCallback(cl_program handle, cl_program_callback notify, uintptr_t token) {
    ENTER(clSetProgramReleaseCallback);
    FIND(self, handle, PROGRAM);
    return on_release(self, notify, token);
}
