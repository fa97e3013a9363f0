/* Object lifetimes, the dispatch table, and the functions by which tests control the driver. */

#include "driver.h"

#include <sched.h>

#define AS_POINTER(slot, name) [slot] = (const void *)name,
#define AS_NAME(slot, name) [slot] = #name,
const void *const dispatch_table[SLOT_COUNT] = {ENTRY_POINTS(AS_POINTER)};
static const char *const entry_names[SLOT_COUNT] = {ENTRY_POINTS(AS_NAME)};

Tally tallies[SLOT_COUNT];
_Atomic uint64_t misuses;
_Atomic bool is_watched;
pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

/* Objects never leave this array, so a stale handle is safe to look at. A freed one is reused only
   after QUARANTINE more of its kind were freed; until then each use of it is noticed. */
enum { QUARANTINE = 1024 };
Object objects[MAX_OBJECTS];
static size_t objects_used = 1; /* the first is the root device */
static struct { Object *oldest, *newest; size_t freed, live; } pools[KIND_COUNT];
static atomic_flag pools_busy = ATOMIC_FLAG_INIT; /* cheaper than a mutex, and every event takes it twice */

static const uint64_t CHILD = (uint64_t)1 << 32;

static void lock_pools(void) {
    while (atomic_flag_test_and_set_explicit(&pools_busy, memory_order_acquire)) sched_yield();
}

static void unlock_pools(void) { atomic_flag_clear_explicit(&pools_busy, memory_order_release); }

Object *create(Kind kind, Object *parent) {
    Object *object = NULL;
    lock_pools();
    if (pools[kind].freed > QUARANTINE) {
        object = pools[kind].oldest;
        pools[kind].oldest = object->next_free;
        pools[kind].freed--;
    } else if (objects_used < MAX_OBJECTS) {
        object = &objects[objects_used++];
    }
    pools[kind].live += object != NULL;
    unlock_pools();
    if (!object) return NULL;
    if (kind != EVENT) memset(&object->memory, 0, sizeof object->memory); /* the largest variant */
    object->dispatch = dispatch_table;
    object->kind = kind;
    object->parent = parent;
    object->allocation = object->callbacks = NULL;
    atomic_store_explicit(&object->counts, 1, memory_order_release);
    if (parent) parent->counts += CHILD;
    return object;
}

static void drop(Object *object, uint64_t share);

static void destroy(Object *object) {
    Kind kind = object->kind;
    Object *parent = object->parent;
    for (Callback *callback = object->callbacks, *next; callback; callback = next) {
        if (kind != EVENT) callback->on_release(tagged(object), callback->token);
        next = callback->next;
        free(callback);
    }
    if (kind == PROGRAM) free(object->program.options);
    if (kind == CONTEXT)
        for (cl_uint i = 0; i < object->context.setup->device_count; i++) drop((Object *)object->context.setup->devices[i], CHILD);
    free(object->allocation);
    lock_pools();
    *(pools[kind].freed++ ? &pools[kind].newest->next_free : &pools[kind].oldest) = object;
    pools[kind].newest = object;
    pools[kind].live--;
    unlock_pools();
    if (parent) drop(parent, CHILD);
}

static void drop(Object *object, uint64_t share) {
    if ((object->counts -= share) == 0) destroy(object);
}

void hold(Object *object) { object->counts += CHILD; }

/* Gives up one of the caller's references. Children may keep an object alive that has none left. */
bool release(Object *object) {
    uint64_t counts = object->counts;
    do {
        if ((uint32_t)counts == 0) {
            misuses++;
            return false;
        }
    } while (!atomic_compare_exchange_weak(&object->counts, &counts, counts - 1));
    if (counts == 1) destroy(object);
    return true;
}

/* The root device, objects[0], is not counted. */
#define RETAIN_AND_RELEASE(name, kind) \
    cl_int clRetain##name(uintptr_t handle) { \
        ENTER(clRetain##name); \
        FIND(object, handle, kind); \
        if (object != objects) object->counts++; \
        return SUCCESS; \
    } \
    cl_int clRelease##name(uintptr_t handle) { \
        ENTER(clRelease##name); \
        FIND(object, handle, kind); \
        return object == objects || release(object) ? SUCCESS : INVALID_##kind; \
    }
RETAIN_AND_RELEASE(Device, DEVICE)
RETAIN_AND_RELEASE(Context, CONTEXT)
RETAIN_AND_RELEASE(CommandQueue, QUEUE)
RETAIN_AND_RELEASE(MemObject, MEMORY)
RETAIN_AND_RELEASE(Sampler, SAMPLER)
RETAIN_AND_RELEASE(Program, PROGRAM)
RETAIN_AND_RELEASE(Kernel, KERNEL)
RETAIN_AND_RELEASE(Event, EVENT)

/* The caller holds state_lock. The newest comes first, the order that destructors run in. */
cl_int add_callback(Object *object, Callback callback) {
    Callback *node = malloc(sizeof *node);
    REQUIRE(node, OUT_OF_HOST_MEMORY);
    *node = callback;
    node->next = object->callbacks;
    object->callbacks = node;
    return SUCCESS;
}

cl_int on_release(Object *object, cl_memory_callback notify, uintptr_t token) {
    REQUIRE(notify, INVALID_VALUE);
    pthread_mutex_lock(&state_lock);
    cl_int result = add_callback(object, (Callback){.on_release = notify, .token = token});
    pthread_mutex_unlock(&state_lock);
    return result;
}

cl_int answer(const void *data, size_t length, size_t size, void *value, size_t *needed) {
    REQUIRE(!value || size >= length, INVALID_VALUE);
    if (value && length) memcpy(value, data, length);
    if (needed) *needed = length;
    return SUCCESS;
}

/* Control functions; Control in __init__.py describes them. */

void test_driver_watch(void) { is_watched = true; }

const char *test_driver_entry_point(int slot) {
    return slot >= SLOT_COUNT ? NULL : entry_names[slot] ? entry_names[slot] : "";
}

void test_driver_fail(int slot, uint64_t nth, cl_int code) {
    tallies[slot].code = code;
    tallies[slot].failing_call = tallies[slot].calls + nth;
}

void test_driver_reset(void) {
    for (int slot = 0; slot < SLOT_COUNT; slot++) tallies[slot].calls = tallies[slot].failing_call = 0;
    misuses = 0;
}

uint64_t test_driver_calls(int slot) { return tallies[slot].calls; }

uint64_t test_driver_misuses(void) { return misuses; }

uint64_t test_driver_live(int kind) {
    lock_pools();
    size_t live = pools[kind].live;
    unlock_pools();
    return live;
}

typedef struct { ContextSetup *setup; const char *text; const void *private_info; size_t size; } Notice;

static void *deliver(void *argument) {
    Notice *notice = argument;
    notice->setup->notify(notice->text, notice->private_info, notice->size, notice->setup->token);
    return NULL;
}

bool test_driver_notify(cl_context handle, const char *text, const void *private_info, size_t size) {
    Object *context = find(handle, CONTEXT);
    REQUIRE(context && context->context.setup->notify, false);
    Notice notice = {context->context.setup, text, private_info, size};
    pthread_t thread;
    return !pthread_create(&thread, NULL, deliver, &notice) && !pthread_join(thread, NULL);
}
