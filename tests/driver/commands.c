/* Events and commands. A command is complete when its call returns, whatever its wait list holds. */

#include "driver.h"

#include <time.h>

enum { COMPLETE = 0, SUBMITTED = 2, PROFILING_ENABLE = 2, IMAGE1D_ARRAY = 0x10F5 };
enum {
    NDRANGE_KERNEL = 0x11F0, TASK, NATIVE_KERNEL, READ_BUFFER, WRITE_BUFFER, COPY_BUFFER, READ_IMAGE, WRITE_IMAGE,
    COPY_IMAGE, COPY_IMAGE_TO_BUFFER, COPY_BUFFER_TO_IMAGE, MAP_BUFFER, MAP_IMAGE, UNMAP, MARKER, ACQUIRE_GL,
    RELEASE_GL, READ_RECT, WRITE_RECT, COPY_RECT, USER, BARRIER, MIGRATE, FILL_BUFFER, FILL_IMAGE,
};

static Object *create_event(Object *parent, cl_uint command, cl_int status) {
    Object *self = create(EVENT, parent);
    REQUIRE(self, NULL);
    struct timespec now = {0};
    if (parent->kind == QUEUE && parent->queue.properties & PROFILING_ENABLE) clock_gettime(CLOCK_MONOTONIC, &now);
    self->event.time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    self->event.command = command;
    atomic_store_explicit(&self->event.status, status, memory_order_release);
    return self;
}

cl_event clCreateUserEvent(cl_context handle, cl_int *error) {
    NEW_ENTER(clCreateUserEvent);
    NEW_FIND(context, handle, CONTEXT);
    Object *self = create_event(context, USER, SUBMITTED);
    return report(error, self ? SUCCESS : OUT_OF_HOST_MEMORY, self);
}

cl_int clSetUserEventStatus(cl_event handle, cl_int status) {
    ENTER(clSetUserEventStatus);
    FIND(self, handle, EVENT);
    REQUIRE(self->event.command == USER, INVALID_EVENT);
    REQUIRE(status <= COMPLETE, INVALID_VALUE);
    pthread_mutex_lock(&state_lock);
    Callback *callbacks = self->callbacks;
    self->callbacks = NULL;
    bool was_open = atomic_compare_exchange_strong(&self->event.status, &(cl_int){SUBMITTED}, status);
    pthread_mutex_unlock(&state_lock);
    for (Callback *callback = callbacks, *next; callback; callback = next) {
        callback->on_event(handle, status < 0 ? status : callback->status, callback->token);
        next = callback->next;
        free(callback);
    }
    return was_open ? SUCCESS : INVALID_OPERATION;
}

cl_int clSetEventCallback(cl_event handle, cl_int wanted, cl_event_callback notify, uintptr_t token) {
    ENTER(clSetEventCallback);
    FIND(self, handle, EVENT);
    REQUIRE(notify && wanted >= COMPLETE && wanted <= SUBMITTED, INVALID_VALUE);
    pthread_mutex_lock(&state_lock);
    cl_int status = self->event.status, result = SUCCESS;
    if (status > wanted) result = add_callback(self, (Callback){.on_event = notify, .token = token, .status = wanted});
    pthread_mutex_unlock(&state_lock);
    if (status <= wanted) notify(handle, status < 0 ? status : wanted, token);
    return result;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    ENTER(clWaitForEvents);
    REQUIRE(count && events, INVALID_VALUE);
    cl_int result = SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        FIND(self, events[i], EVENT);
        while (self->event.status > COMPLETE) nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        if (self->event.status < 0) result = WAITED_EVENT_FAILED;
    }
    return result;
}

cl_int clGetEventInfo(cl_event handle, QUERY) {
    ENTER(clGetEventInfo);
    FIND(self, handle, EVENT);
    switch (name) {
    case 0x11D0: return HANDLE(self->parent->kind == QUEUE ? self->parent : NULL);
    case 0x11D1: return UINT(self->event.command);
    case 0x11D2: return REFERENCES(self);
    case 0x11D3: return VALUES(cl_int, self->event.status);
    case 0x11D4: return HANDLE(context_of(self));
    }
    return INVALID_VALUE;
}

cl_int clGetEventProfilingInfo(cl_event handle, QUERY) {
    ENTER(clGetEventProfilingInfo);
    FIND(self, handle, EVENT);
    REQUIRE(self->event.time, NO_PROFILING_INFO);
    cl_uint stage = name - 0x1280; /* QUEUED, SUBMIT, START and END are a nanosecond apart */
    return stage < 4 ? ULONG(self->event.time + stage) : INVALID_VALUE;
}

cl_int enqueue(cl_command_queue handle, cl_uint command, EVENTS) {
    FIND(queue, handle, QUEUE);
    REQUIRE(all_live(wait_count, wait, EVENT), INVALID_WAIT_LIST);
    if (event) REQUIRE(*event = tagged(create_event(queue, command, COMPLETE)), OUT_OF_HOST_MEMORY);
    return SUCCESS;
}

/* Declares `start`, the address of a range that must lie within the buffer. */
#define RANGE(start, handle, offset, size) \
    FIND(start##_owner, handle, MEMORY); \
    REQUIRE(size && spans(start##_owner, offset, size), INVALID_VALUE); \
    char *start = start##_owner->memory.bytes + offset

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, void *host, EVENTS) {
    ENTER(clEnqueueReadBuffer);
    RANGE(bytes, buffer, offset, size);
    REQUIRE(host, INVALID_VALUE);
    TRY(ENQUEUE(READ_BUFFER));
    memmove(host, bytes, size);
    return SUCCESS;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, const void *host, EVENTS) {
    ENTER(clEnqueueWriteBuffer);
    RANGE(bytes, buffer, offset, size);
    REQUIRE(host, INVALID_VALUE);
    TRY(ENQUEUE(WRITE_BUFFER));
    memmove(bytes, host, size);
    return SUCCESS;
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem src, cl_mem dst, size_t src_offset, size_t dst_offset, size_t size, EVENTS) {
    ENTER(clEnqueueCopyBuffer);
    RANGE(from, src, src_offset, size);
    RANGE(to, dst, dst_offset, size);
    TRY(ENQUEUE(COPY_BUFFER));
    memmove(to, from, size);
    return SUCCESS;
}

enum { FILLED_END = 4096 };
static _Atomic uint64_t filled_bytes;

uint64_t test_driver_filled_bytes(void) { return filled_bytes; }

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size, EVENTS) {
    ENTER(clEnqueueFillBuffer);
    RANGE(bytes, buffer, offset, size);
    REQUIRE(pattern && pattern_size && offset % pattern_size == 0 && size % pattern_size == 0, INVALID_VALUE);
    REQUIRE(size < FILL_LIMIT && (bytes_owner->memory.offset + offset + size) / pattern_size < FILL_LIMIT, FAULT);
    TRY(ENQUEUE(FILL_BUFFER));
    if (is_watched) filled_bytes += size;
    size_t written = size > LONGEST_WHOLE_FILL ? FILLED_END : size;
    memcpy(bytes, pattern, pattern_size);
    for (size_t done = pattern_size; done < written; done *= 2) memcpy(bytes + done, bytes, done < written - done ? done : written - done);
    if (written < size) memcpy(bytes + size - written, bytes, written);
    return SUCCESS;
}

static cl_int map_buffer(cl_command_queue queue, cl_mem buffer, size_t offset, size_t size, void **host, EVENTS) {
    ENTER(clEnqueueMapBuffer);
    RANGE(bytes, buffer, offset, size);
    TRY(ENQUEUE(MAP_BUFFER));
    bytes_owner->memory.map_count++;
    *host = bytes;
    return SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_bitfield flags, size_t offset, size_t size, EVENTS, cl_int *error) {
    void *host = NULL;
    report(error, map_buffer(queue, buffer, offset, size, &host, wait_count, wait, event), NULL);
    return host;
}

static cl_int map_image(cl_command_queue queue, cl_mem handle, const size_t *origin, const size_t *region, size_t *row_pitch, size_t *slice_pitch, void **host, EVENTS) {
    ENTER(clEnqueueMapImage);
    FIND(image, handle, MEMORY);
    cl_image_desc *shape = &image->memory.shape;
    REQUIRE(image->memory.element_size, INVALID_MEMORY);
    REQUIRE(origin && region && row_pitch, INVALID_VALUE);
    bool y_is_layer = shape->type == IMAGE1D_ARRAY;
    size_t limits[] = {shape->width, y_is_layer ? shape->array_size : shape->height, y_is_layer ? 0 : shape->depth + shape->array_size};
    size_t steps[] = {image->memory.element_size, y_is_layer ? shape->slice_pitch : shape->row_pitch, shape->slice_pitch};
    size_t offset = 0;
    for (int axis = 0; axis < 3; axis++) {
        size_t limit = limits[axis] ? limits[axis] : 1;
        REQUIRE(region[axis] && origin[axis] < limit && region[axis] <= limit - origin[axis], INVALID_VALUE);
        offset += origin[axis] * steps[axis];
    }
    TRY(ENQUEUE(MAP_IMAGE));
    image->memory.map_count++;
    *row_pitch = shape->row_pitch;
    if (slice_pitch) *slice_pitch = shape->slice_pitch;
    *host = image->memory.bytes + offset;
    return SUCCESS;
}

void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_bitfield flags, const size_t *origin, const size_t *region, size_t *row_pitch, size_t *slice_pitch, EVENTS, cl_int *error) {
    void *host = NULL;
    report(error, map_image(queue, image, origin, region, row_pitch, slice_pitch, &host, wait_count, wait, event), NULL);
    return host;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem handle, void *host, EVENTS) {
    ENTER(clEnqueueUnmapMemObject);
    FIND(self, handle, MEMORY);
    REQUIRE(self->memory.map_count && spans(self, (uintptr_t)host - (uintptr_t)self->memory.bytes, 1), INVALID_VALUE);
    TRY(ENQUEUE(UNMAP));
    self->memory.map_count--;
    return SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions, const size_t *offset, const size_t *global_size, const size_t *local_size, EVENTS) {
    ENTER(clEnqueueNDRangeKernel);
    FIND(kernel, handle, KERNEL);
    TRY(check_arguments(kernel));
    return ENQUEUE(NDRANGE_KERNEL);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel handle, EVENTS) {
    ENTER(clEnqueueTask);
    FIND(kernel, handle, KERNEL);
    TRY(check_arguments(kernel));
    return ENQUEUE(TASK);
}

/* The other commands check their memory objects, and move nothing. */
#define IDLE_COMMAND(name, command, count, memories, ...) \
    cl_int name(cl_command_queue queue, ##__VA_ARGS__, EVENTS) { \
        ENTER(name); \
        return all_live(count, memories, MEMORY) ? ENQUEUE(command) : INVALID_MEMORY; \
    }
#define BOTH ((cl_mem[]){src, dst})
#define PITCHES(side) size_t side##_row_pitch, size_t side##_slice_pitch

IDLE_COMMAND(clEnqueueReadBufferRect, READ_RECT, 1, &src, cl_mem src, cl_bool blocking, cl_triple from, cl_triple to, cl_triple region, PITCHES(src), PITCHES(host), void *host)
IDLE_COMMAND(clEnqueueWriteBufferRect, WRITE_RECT, 1, &dst, cl_mem dst, cl_bool blocking, cl_triple to, cl_triple from, cl_triple region, PITCHES(dst), PITCHES(host), const void *host)
IDLE_COMMAND(clEnqueueCopyBufferRect, COPY_RECT, 2, BOTH, cl_mem src, cl_mem dst, cl_triple from, cl_triple to, cl_triple region, PITCHES(src), PITCHES(dst))
IDLE_COMMAND(clEnqueueReadImage, READ_IMAGE, 1, &src, cl_mem src, cl_bool blocking, cl_triple from, cl_triple region, PITCHES(host), void *host)
IDLE_COMMAND(clEnqueueWriteImage, WRITE_IMAGE, 1, &dst, cl_mem dst, cl_bool blocking, cl_triple to, cl_triple region, PITCHES(host), const void *host)
IDLE_COMMAND(clEnqueueFillImage, FILL_IMAGE, 1, &dst, cl_mem dst, const void *color, cl_triple to, cl_triple region)
IDLE_COMMAND(clEnqueueCopyImage, COPY_IMAGE, 2, BOTH, cl_mem src, cl_mem dst, cl_triple from, cl_triple to, cl_triple region)
IDLE_COMMAND(clEnqueueCopyImageToBuffer, COPY_IMAGE_TO_BUFFER, 2, BOTH, cl_mem src, cl_mem dst, cl_triple from, cl_triple region, size_t offset)
IDLE_COMMAND(clEnqueueCopyBufferToImage, COPY_BUFFER_TO_IMAGE, 2, BOTH, cl_mem src, cl_mem dst, size_t offset, cl_triple to, cl_triple region)
IDLE_COMMAND(clEnqueueMigrateMemObjects, MIGRATE, count, memories, cl_uint count, const cl_mem *memories, cl_bitfield flags)
IDLE_COMMAND(clEnqueueAcquireGLObjects, ACQUIRE_GL, count, memories, cl_uint count, const cl_mem *memories)
IDLE_COMMAND(clEnqueueReleaseGLObjects, RELEASE_GL, count, memories, cl_uint count, const cl_mem *memories)
IDLE_COMMAND(clEnqueueMarkerWithWaitList, MARKER, 0, NULL)
IDLE_COMMAND(clEnqueueBarrierWithWaitList, BARRIER, 0, NULL)
