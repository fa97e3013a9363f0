/* An OpenCL driver for tests. Commands complete at once, and only buffers hold data. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define __stdcall
#include "opencl.h"
#include "slots.h"

#pragma GCC visibility push(hidden)

enum {
    SUCCESS = 0, DEVICE_NOT_FOUND = -1, ALLOCATION_FAILURE = -4, OUT_OF_HOST_MEMORY = -6, NO_PROFILING_INFO = -7,
    FORMAT_NOT_SUPPORTED = -10, BUILD_FAILURE = -11, WAITED_EVENT_FAILED = -14, COMPILE_FAILURE = -15,
    INVALID_VALUE = -30, INVALID_PLATFORM = -32, INVALID_DEVICE = -33, INVALID_CONTEXT = -34, INVALID_QUEUE = -36,
    INVALID_HOST_PTR = -37, INVALID_MEMORY = -38, INVALID_IMAGE_SIZE = -40, INVALID_SAMPLER = -41,
    INVALID_BINARY = -42, INVALID_PROGRAM = -44, INVALID_EXECUTABLE = -45, INVALID_KERNEL_NAME = -46,
    INVALID_KERNEL = -48, INVALID_ARG_INDEX = -49, INVALID_ARG_SIZE = -51, INVALID_KERNEL_ARGS = -52,
    INVALID_WAIT_LIST = -57, INVALID_EVENT = -58, INVALID_OPERATION = -59, INVALID_GL_OBJECT = -60,
    INVALID_BUFFER_SIZE = -61, INVALID_IMAGE_DESCRIPTOR = -65, INVALID_PARTITION_COUNT = -68,
};

#define MAX_ALLOCATION ((uint64_t)8 << 30)
#define MAX_IMAGE_EDGE 16384
#define BUILT_IN_KERNEL "built_in_copy"
enum { MAX_DEVICES = 8, MAX_PROPERTIES = 17, MAX_OBJECTS = 1 << 20 };

/* In the order of KINDS in __init__.py. */
typedef enum { DEVICE, CONTEXT, QUEUE, MEMORY, SAMPLER, PROGRAM, KERNEL, EVENT, KIND_COUNT } Kind;

typedef struct Callback {
    struct Callback *next;
    union { cl_event_callback on_event; cl_memory_callback on_release; };
    uintptr_t token;
    cl_int status;
} Callback;

typedef struct Object {
    const void *dispatch; /* ICD loaders look for it first in every handle */
    _Atomic uint64_t counts; /* the caller's references in the low half, children's in the high; 0 once freed */
    Kind kind;
    struct Object *parent, *next_free;
    void *allocation; /* freed with the object */
    Callback *callbacks;
    union {
        struct { cl_uint units; intptr_t partition[MAX_DEVICES + 3]; size_t partition_length; } device;
        struct { struct ContextSetup *setup; } context;
        struct { cl_device_id device; cl_bitfield properties; size_t words_size; } queue;
        struct {
            cl_bitfield flags;
            size_t size, offset, element_size;
            char *bytes;
            void *host;
            _Atomic cl_uint map_count;
            cl_image_format format;
            cl_image_desc shape; /* a buffer has only the type */
            cl_uint gl_type, gl_name, gl_target;
            cl_int gl_level;
        } memory;
        struct { cl_bool normalized; cl_uint addressing, filter; } sampler;
        struct { char *source, *options; bool shows_source; _Atomic cl_int status; _Atomic cl_uint binary_type; } program;
        struct { struct Signature *signature; } kernel;
        struct { _Atomic cl_int status; cl_uint command; uint64_t time; } event;
    };
} Object;

typedef struct ContextSetup {
    cl_context_callback notify;
    uintptr_t token;
    cl_uint device_count, property_count;
    cl_device_id devices[MAX_DEVICES];
    intptr_t properties[MAX_PROPERTIES];
} ContextSetup;

typedef struct { _Atomic uint64_t calls, failing_call; _Atomic cl_int code; } Tally;

extern const void *const dispatch_table[];
extern Object objects[MAX_OBJECTS];
extern Tally tallies[SLOT_COUNT];
extern _Atomic uint64_t misuses;
extern _Atomic bool is_watched; /* until a test watches, benchmarks are spared the cost of counting calls */
extern _Atomic bool is_new;     /* whether the device is newer than OpenCL 1.2 */
extern pthread_mutex_t state_lock; /* for callback lists and build results */

Object *create(Kind kind, Object *parent);
void hold(Object *object);
bool release(Object *object);
cl_int check_arguments(const Object *kernel);
cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value, bool is_shared);
cl_int add_callback(Object *object, Callback callback);
cl_int on_release(Object *object, cl_memory_callback notify, uintptr_t token);
cl_int enqueue(cl_command_queue queue, cl_uint command, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int newer_device_info(cl_uint name, size_t size, void *value, size_t *needed);
cl_int answer(const void *data, size_t length, size_t size, void *value, size_t *needed);

/* Counts a call, and returns the error that a test has planned for it. */
static inline cl_int enter(int slot) {
    Tally *tally = &tallies[slot];
    return is_watched && ++tally->calls == tally->failing_call ? tally->code : SUCCESS;
}

/* Built with -DTAG=..., it sets high bits in the handles that it makes, as systems with tagged pointers do. */
#ifndef TAG
#define TAG 0
#endif

static inline uintptr_t tagged(const void *pointer) {
    bool is_object = (uintptr_t)pointer - (uintptr_t)objects < sizeof objects;
    return (uintptr_t)pointer | (TAG && is_object && ((Object *)pointer)->kind != DEVICE ? (uintptr_t)TAG : 0);
}

static inline Object *untagged(uintptr_t handle) {
    return (Object *)(handle & ~(uintptr_t)TAG);
}

/* The live object behind a handle. Any other number but 0 counts as a misuse, and is never followed. */
static inline Object *find(uintptr_t handle, Kind kind) {
    Object *object = untagged(handle);
    uintptr_t offset = (uintptr_t)object - (uintptr_t)objects;
    if (offset < sizeof objects && offset % sizeof(Object) == 0 && object->counts && object->kind == kind) return object;
    if (handle) misuses++;
    return NULL;
}

static inline bool all_live(cl_uint count, const uintptr_t *handles, Kind kind) {
    for (cl_uint i = 0; handles && i < count; i++)
        if (!find(handles[i], kind)) return false;
    return !count == !handles;
}

static inline Object *context_of(Object *object) {
    while (object->kind != CONTEXT) object = object->parent;
    return object;
}

static inline bool spans(const Object *memory, size_t offset, size_t size) {
    return offset <= memory->memory.size && size <= memory->memory.size - offset;
}

static inline uintptr_t report(cl_int *error, cl_int code, const void *result) {
    if (error) *error = code;
    return tagged(result);
}

#pragma GCC visibility pop

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* For entry points that return a status. */
#define REQUIRE(condition, code) do { if (!(condition)) return code; } while (0)
#define TRY(call) do { cl_int failure = (call); REQUIRE(!failure, failure); } while (0)
#define ENTER(name) TRY(enter(SLOT_##name))
#define FIND(object, handle, kind) Object *object = find(handle, kind); REQUIRE(object, INVALID_##kind)

/* For those that return a handle, and report through `error`. */
#define NEW_REQUIRE(condition, code) REQUIRE(condition, report(error, code, NULL))
#define NEW_ENTER(name) do { cl_int failure = enter(SLOT_##name); NEW_REQUIRE(!failure, failure); } while (0)
#define NEW_FIND(object, handle, kind) Object *object = find(handle, kind); NEW_REQUIRE(object, INVALID_##kind)
#define NEW(object, kind, parent) Object *object = create(kind, parent); NEW_REQUIRE(object, OUT_OF_HOST_MEMORY)
#define CREATED(object) report(error, SUCCESS, object)

/* For commands. The driver refuses the fills that NVIDIA's hangs or faults on. */
#define EVENTS cl_uint wait_count, const cl_event *wait, cl_event *event
#define ENQUEUE(command) enqueue(queue, command, wait_count, wait, event)
#define FILL_LIMIT ((uint64_t)1 << 31)
enum { FAULT = -9999, LONGEST_WHOLE_FILL = 256 << 20 };

/* For info queries. */
#define QUERY cl_uint name, size_t size, void *value, size_t *needed
#define BYTES(data, length) answer(data, length, size, value, needed)
#define TEXT(text) BYTES(text, strlen(text) + 1)
#define VALUES(type, ...) BYTES(((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))
#define UINT(number) VALUES(cl_uint, number)
#define ULONG(number) VALUES(uint64_t, number)
#define SIZE(number) VALUES(size_t, number)
#define HANDLE(object) VALUES(uintptr_t, tagged((const void *)(object)))
#define REFERENCES(object) UINT((cl_uint)(object)->counts)
