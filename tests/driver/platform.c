/* The platform, devices, contexts and queues. */

#include "driver.h"

enum { PARTITION_EQUALLY = 0x1086, PARTITION_BY_COUNTS = 0x1087, TYPE_DEFAULT = 1, TYPE_GPU = 4 };

static const struct { const void *dispatch; } the_platform = {dispatch_table};
static bool is_old;
static const cl_device_id root_device = (cl_device_id)objects;

__attribute__((constructor)) static void create_root_device(void) {
    objects[0].dispatch = dispatch_table;
    objects[0].kind = DEVICE;
    objects[0].counts = 1;
    objects[0].device.units = MAX_DEVICES;
}

void test_driver_grow_old(void) { is_old = true; }

static cl_int list_one(uintptr_t handle, cl_uint capacity, uintptr_t *handles, cl_uint *count) {
    REQUIRE(handles ? capacity > 0 : count != NULL, INVALID_VALUE);
    if (handles) *handles = handle;
    if (count) *count = 1;
    return SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    ENTER(clGetPlatformIDs);
    char *filenames = getenv("OCL_ICD_FILENAMES");
    if (filenames) filenames[strcspn(filenames, ":")] = 0; /* as NVIDIA's loader does */
    return list_one((uintptr_t)&the_platform, capacity, platforms, count);
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return (void *)clGetPlatformIDs;
    return strcmp(name, "clGetPlatformInfo") ? NULL : (void *)clGetPlatformInfo;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return clGetExtensionFunctionAddress(name);
}

cl_int clGetPlatformInfo(cl_platform_id platform, QUERY) {
    ENTER(clGetPlatformInfo);
    REQUIRE(!platform || platform == (uintptr_t)&the_platform, INVALID_PLATFORM);
    switch (name) {
    case 0x900: return TEXT("FULL_PROFILE");
    case 0x901: return TEXT("OpenCL 1.2 clbind");                 /* VERSION */
    case 0x902: return TEXT("clbind test driver");                /* NAME */
    case 0x903: return TEXT("clbind");                            /* VENDOR */
    case 0x904: return TEXT("cl_khr_icd cl_khr_gl_sharing");      /* EXTENSIONS */
    case 0x905: return is_new ? ULONG(1) : INVALID_VALUE;         /* HOST_TIMER_RESOLUTION */
    case 0x920: return TEXT("TEST");                              /* ICD_SUFFIX_KHR */
    }
    return INVALID_VALUE;
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform) { return enter(SLOT_clUnloadPlatformCompiler); }

cl_int clGetDeviceIDs(cl_platform_id platform, cl_bitfield type, cl_uint capacity, cl_device_id *devices, cl_uint *count) {
    ENTER(clGetDeviceIDs);
    if (count) *count = 0;
    REQUIRE(type & (TYPE_DEFAULT | TYPE_GPU), DEVICE_NOT_FOUND);
    return list_one(root_device, capacity, devices, count);
}

cl_int clGetDeviceInfo(cl_device_id handle, QUERY) {
    ENTER(clGetDeviceInfo);
    FIND(self, handle, DEVICE);
    REQUIRE(!is_old || name <= 0x103D, INVALID_VALUE);
    if (is_new && !newer_device_info(name, size, value, needed)) return SUCCESS;
    switch (name) {
    case 0x1000: return ULONG(TYPE_GPU);
    case 0x1001: return UINT(0x7e57);                             /* VENDOR_ID */
    case 0x1002: case 0x1043: return UINT(self->device.units);    /* MAX_COMPUTE_UNITS, PARTITION_MAX_SUB_DEVICES */
    case 0x1003: return UINT(3);                                  /* MAX_WORK_ITEM_DIMENSIONS */
    case 0x1004: return SIZE(1024);                               /* MAX_WORK_GROUP_SIZE */
    case 0x1005: return VALUES(size_t, 1024, 1024, 64);           /* MAX_WORK_ITEM_SIZES */
    case 0x1006 ... 0x100B: case 0x1034: return UINT(1);          /* PREFERRED_VECTOR_WIDTH_* */
    case 0x1036 ... 0x103C: return UINT(1);                       /* NATIVE_VECTOR_WIDTH_* */
    case 0x100C: return UINT(1000);                               /* MAX_CLOCK_FREQUENCY */
    case 0x100D: return UINT(64);                                 /* ADDRESS_BITS */
    case 0x100E: case 0x100F: return UINT(128);                   /* MAX_READ_IMAGE_ARGS, MAX_WRITE_IMAGE_ARGS */
    case 0x1010: return ULONG(MAX_ALLOCATION);
    case 0x1011 ... 0x1015: case 0x1041: return SIZE(MAX_IMAGE_EDGE); /* IMAGE?D_MAX_*, IMAGE_MAX_ARRAY_SIZE */
    case 0x1016: case 0x1026: return UINT(true);                  /* IMAGE_SUPPORT, ENDIAN_LITTLE */
    case 0x1017: return SIZE(4096);                               /* MAX_PARAMETER_SIZE */
    case 0x1018: case 0x1021: return UINT(16);                    /* MAX_SAMPLERS, MAX_CONSTANT_ARGS */
    case 0x1019: return UINT(1024);                               /* MEM_BASE_ADDR_ALIGN, in bits */
    case 0x101A: case 0x101D: return UINT(128);                   /* MIN_DATA_TYPE_ALIGN_SIZE, ..._CACHELINE_SIZE */
    case 0x101B: case 0x1032: case 0x1033: return ULONG(0x3f);    /* SINGLE, DOUBLE and HALF_FP_CONFIG */
    case 0x101C: return UINT(2);                                  /* GLOBAL_MEM_CACHE_TYPE: read and write */
    case 0x101E: return ULONG(1 << 20);                           /* GLOBAL_MEM_CACHE_SIZE */
    case 0x101F: return ULONG(4 * MAX_ALLOCATION);                /* GLOBAL_MEM_SIZE */
    case 0x1020: case 0x1023: return ULONG(1 << 16);              /* MAX_CONSTANT_BUFFER_SIZE, LOCAL_MEM_SIZE */
    case 0x1022: return UINT(1);                                  /* LOCAL_MEM_TYPE: dedicated */
    case 0x1024: case 0x1035: return UINT(false);                 /* ERROR_CORRECTION_SUPPORT, HOST_UNIFIED_MEMORY */
    case 0x1025: return SIZE(1);                                  /* PROFILING_TIMER_RESOLUTION */
    case 0x1027: case 0x1028: case 0x103E: return UINT(true);     /* AVAILABLE, COMPILER_ and LINKER_AVAILABLE */
    case 0x1029: return ULONG(1);                                 /* EXECUTION_CAPABILITIES: no native kernels */
    case 0x102A: return ULONG(3);                                 /* QUEUE_PROPERTIES: out of order, profiling */
    case 0x102B: return TEXT("clbind test device");               /* NAME */
    case 0x102C: return TEXT("clbind");                           /* VENDOR */
    case 0x102D: return TEXT("1.0");                              /* DRIVER_VERSION */
    case 0x102E: return TEXT("FULL_PROFILE");
    case 0x102F: return TEXT(is_old ? "OpenCL 1.1 clbind" : "OpenCL 1.2 clbind");
    case 0x1030: return TEXT("cl_khr_fp16 cl_khr_fp64 cl_khr_gl_sharing");
    case 0x1031: return HANDLE(&the_platform);
    case 0x103D: return TEXT("OpenCL C 1.2 clbind");
    case 0x103F: return TEXT(BUILT_IN_KERNEL);
    case 0x1040: case 0x1049: return SIZE(1 << 20);               /* IMAGE_MAX_BUFFER_SIZE, PRINTF_BUFFER_SIZE */
    case 0x1042: return HANDLE(self->parent);
    case 0x1044: return VALUES(intptr_t, PARTITION_EQUALLY, PARTITION_BY_COUNTS);
    case 0x1045: return ULONG(0);                                 /* PARTITION_AFFINITY_DOMAIN */
    case 0x1046: return BYTES(self->device.partition, self->device.partition_length * sizeof(intptr_t));
    case 0x1047: return REFERENCES(self);
    case 0x1048: return UINT(true);                               /* PREFERRED_INTEROP_USER_SYNC */
    }
    return INVALID_VALUE;
}

cl_int clCreateSubDevices(cl_device_id handle, const intptr_t *properties, cl_uint capacity, cl_device_id *devices, cl_uint *count) {
    ENTER(clCreateSubDevices);
    FIND(parent, handle, DEVICE);
    REQUIRE(properties && (properties[0] == PARTITION_EQUALLY || properties[0] == PARTITION_BY_COUNTS), INVALID_VALUE);
    bool equally = properties[0] == PARTITION_EQUALLY;
    intptr_t spare_units = parent->device.units;
    cl_uint parts = equally && properties[1] > 0 ? spare_units / properties[1] : 0;
    for (; !equally && properties[1 + parts]; spare_units -= properties[++parts])
        REQUIRE(properties[1 + parts] > 0 && properties[1 + parts] <= spare_units, INVALID_PARTITION_COUNT);
    REQUIRE(parts && (!devices || capacity >= parts), INVALID_VALUE);
    for (cl_uint i = 0; devices && i < parts; i++) {
        Object *child = create(DEVICE, parent);
        REQUIRE(child, OUT_OF_HOST_MEMORY);
        child->device.units = properties[equally ? 1 : 1 + i];
        child->device.partition_length = equally ? 3 : parts + 3;
        memcpy(child->device.partition, properties, (equally ? 2 : 1 + parts) * sizeof *properties);
        devices[i] = (cl_device_id)child;
    }
    if (count) *count = parts;
    return SUCCESS;
}

static cl_context create_context(const intptr_t *properties, cl_uint count, const cl_device_id *devices, cl_context_callback notify, uintptr_t token, cl_int *error) {
    ContextSetup setup = {.notify = notify, .token = token, .device_count = count};
    NEW_REQUIRE(devices && count && count <= MAX_DEVICES, INVALID_VALUE);
    for (cl_uint i = 0; i < count; i++) NEW_REQUIRE(find(setup.devices[i] = devices[i], DEVICE), INVALID_DEVICE);
    if (properties) {
        while (properties[setup.property_count]) setup.property_count += 2;
        NEW_REQUIRE(++setup.property_count <= MAX_PROPERTIES, INVALID_VALUE);
        memcpy(setup.properties, properties, setup.property_count * sizeof *properties);
    }
    NEW(self, CONTEXT, NULL);
    self->allocation = self->context.setup = memcpy(malloc(sizeof setup), &setup, sizeof setup);
    for (cl_uint i = 0; i < count; i++) hold((Object *)devices[i]);
    return CREATED(self);
}

cl_context clCreateContext(const intptr_t *properties, cl_uint count, const cl_device_id *devices, cl_context_callback notify, uintptr_t token, cl_int *error) {
    NEW_ENTER(clCreateContext);
    return create_context(properties, count, devices, notify, token, error);
}

cl_context clCreateContextFromType(const intptr_t *properties, cl_bitfield type, cl_context_callback notify, uintptr_t token, cl_int *error) {
    NEW_ENTER(clCreateContextFromType);
    NEW_REQUIRE(type & (TYPE_DEFAULT | TYPE_GPU), DEVICE_NOT_FOUND);
    return create_context(properties, 1, &root_device, notify, token, error);
}

cl_int clGetContextInfo(cl_context handle, QUERY) {
    ENTER(clGetContextInfo);
    FIND(self, handle, CONTEXT);
    ContextSetup *setup = self->context.setup;
    switch (name) {
    case 0x1080: return REFERENCES(self);
    case 0x1081: return BYTES(setup->devices, setup->device_count * sizeof(cl_device_id));
    case 0x1082: return BYTES(setup->properties, setup->property_count * sizeof(intptr_t));
    case 0x1083: return UINT(setup->device_count);
    }
    return INVALID_VALUE;
}

cl_command_queue clCreateCommandQueue(cl_context handle, cl_device_id device, cl_bitfield properties, cl_int *error) {
    NEW_ENTER(clCreateCommandQueue);
    NEW_FIND(context, handle, CONTEXT);
    NEW_REQUIRE(find(device, DEVICE), INVALID_DEVICE);
    NEW_REQUIRE(properties <= 3, INVALID_VALUE);
    NEW(self, QUEUE, context);
    self->queue.device = device;
    self->queue.properties = properties;
    return CREATED(self);
}

cl_int clGetCommandQueueInfo(cl_command_queue handle, QUERY) {
    ENTER(clGetCommandQueueInfo);
    FIND(self, handle, QUEUE);
    switch (name) {
    case 0x1090: return HANDLE(context_of(self));
    case 0x1091: return HANDLE(self->queue.device);
    case 0x1092: return REFERENCES(self);
    case 0x1093: return ULONG(self->queue.properties);
    case 0x1098: return BYTES(self->allocation, self->queue.words_size);
    }
    return INVALID_VALUE;
}

cl_int clFlush(cl_command_queue queue) {
    ENTER(clFlush);
    return find(queue, QUEUE) ? SUCCESS : INVALID_QUEUE;
}

cl_int clFinish(cl_command_queue queue) {
    ENTER(clFinish);
    return find(queue, QUEUE) ? SUCCESS : INVALID_QUEUE;
}
