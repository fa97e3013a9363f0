/* Programs and kernels. Nothing is compiled: a binary is the source behind a header, a build fails if
   the source holds "#error", and a kernel is what `kernel void name(...)` declares. */

#include "driver.h"

#include <ctype.h>
#include <stdio.h>

enum { BUILD_SUCCESS = 0, BUILD_NONE = -1, BUILD_ERROR = -2 };
enum { NO_BINARY = 0, COMPILED_OBJECT = 1, LIBRARY = 2, EXECUTABLE = 4 };
enum { GLOBAL = 0x119B, LOCAL, CONSTANT, PRIVATE, READ_ONLY = 0x11A0, WRITE_ONLY, READ_WRITE, NO_ACCESS };
enum { CONST = 1, RESTRICT = 2, VOLATILE = 4 };
enum { MAX_WORD = 128 };

/* A binary is this, a byte for its type, the source, and a NUL by which truncation shows. */
static const char MAGIC[8] = "clbind\1\2";

/* As NVIDIA's driver does, it can refuse buffers for a parameter that has had shared memory. */
static bool sticks_to_svm;
void test_driver_stick_to_svm(void) { sticks_to_svm = true; }

typedef char Word[MAX_WORD];

typedef struct {
    _Atomic uintptr_t object; /* the handle last set, checked again at each launch */
    _Atomic bool is_set, had_shared, is_refused;
    Kind kind; /* MEMORY, SAMPLER, or KIND_COUNT for what takes no handle */
    cl_uint address, access;
    cl_bitfield qualifiers;
    Word type, name;
} Argument;

typedef struct Signature {
    Word name;
    cl_uint count;
    Argument arguments[];
} Signature;

/* Reads an identifier or one other character. A leading "__" is dropped, as in "__global". */
static bool next_word(const char **cursor, Word word) {
    const char *start = *cursor, *end;
    for (;;) {
        if (isspace((unsigned char)*start)) start++;
        else if (!strncmp(start, "//", 2)) start += strcspn(start, "\n");
        else if (!strncmp(start, "/*", 2) && (end = strstr(start + 2, "*/"))) start = end + 2;
        else break;
    }
    if (!strncmp(start, "__", 2)) start += 2;
    for (end = start; isalnum((unsigned char)*end) || *end == '_';) end++;
    if (end == start && *end) end++;
    snprintf(word, MAX_WORD, "%.*s", (int)(end - start), start);
    *cursor = end;
    return end > start;
}

static bool skip_past(const char **cursor, const char *wanted) {
    for (Word word; next_word(cursor, word);)
        if (!strcmp(word, wanted)) return true;
    return false;
}

/* Leaves the cursor at the first argument. */
static bool next_kernel(const char **cursor, Word name) {
    return skip_past(cursor, "kernel") && skip_past(cursor, "void") && next_word(cursor, name) && skip_past(cursor, "(");
}

static void append(Word text, const char *more) {
    memmove(text + strlen(text), more, strnlen(more, MAX_WORD - 1 - strlen(text))); /* the rest of `text` is NULs */
}

/* Returns whether another argument follows. */
static bool parse_argument(const char **cursor, Argument *argument) {
    *argument = (Argument){.kind = KIND_COUNT, .address = PRIVATE, .access = NO_ACCESS};
    Word word;
    while (next_word(cursor, word) && *word != ',' && *word != ')') {
        if (!strcmp(word, "global")) argument->address = GLOBAL;
        else if (!strcmp(word, "local")) argument->address = LOCAL;
        else if (!strcmp(word, "constant")) argument->address = CONSTANT, argument->qualifiers |= CONST;
        else if (!strcmp(word, "read_only")) argument->access = READ_ONLY;
        else if (!strcmp(word, "write_only")) argument->access = WRITE_ONLY;
        else if (!strcmp(word, "read_write")) argument->access = READ_WRITE;
        else if (!strcmp(word, "const")) argument->qualifiers |= CONST;
        else if (!strcmp(word, "restrict")) argument->qualifiers |= RESTRICT;
        else if (!strcmp(word, "volatile")) argument->qualifiers |= VOLATILE;
        else if (strcmp(word, "private")) {
            /* The last word is the name, so the one before it was part of the type. */
            if (!strcmp(argument->type, "unsigned")) strncpy(argument->type, *argument->name == '*' ? "uint" : "u", MAX_WORD);
            if (!strcmp(argument->type, "struct")) append(argument->type, " ");
            append(argument->type, argument->name);
            strcpy(argument->name, word);
        }
    }
    if (!strcmp(argument->type, "unsigned")) strcpy(argument->type, "uint");
    if (!strchr(argument->type, '*')) argument->qualifiers = 0;
    if (!strncmp(argument->type, "image", 5) && isdigit((unsigned char)argument->type[5])) {
        argument->address = GLOBAL;
        if (argument->access == NO_ACCESS) argument->access = READ_ONLY;
    }
    if (argument->address == GLOBAL || argument->address == CONSTANT) argument->kind = MEMORY;
    if (!strcmp(argument->type, "sampler_t")) argument->kind = SAMPLER;
    return *word == ',';
}

static void append_source(char **source, const char *text, size_t length) {
    size_t used = strlen(*source);
    *source = realloc(*source, used + length + 1);
    memcpy(*source + used, text, length);
    (*source)[used + length] = 0;
}

/* Takes over `source`. */
static cl_program create_program(cl_context handle, char *source, cl_uint binary_type, cl_int *error) {
    Object *context = find(handle, CONTEXT), *self = context ? create(PROGRAM, context) : NULL;
    if (!self) return free(source), report(error, context ? OUT_OF_HOST_MEMORY : INVALID_CONTEXT, NULL);
    self->allocation = self->program.source = source;
    self->program.shows_source = binary_type == NO_BINARY;
    self->program.binary_type = binary_type;
    self->program.status = BUILD_NONE;
    self->program.options = strdup("");
    return CREATED(self);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings, const size_t *lengths, cl_int *error) {
    NEW_ENTER(clCreateProgramWithSource);
    NEW_REQUIRE(count && strings, INVALID_VALUE);
    char *source = strdup("");
    for (cl_uint i = 0; i < count; i++) append_source(&source, strings[i], lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
    return create_program(context, source, NO_BINARY, error);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths, const char **binaries, cl_int *statuses, cl_int *error) {
    NEW_ENTER(clCreateProgramWithBinary);
    NEW_REQUIRE(count && devices && lengths && binaries, INVALID_VALUE);
    bool all_valid = true;
    for (cl_uint i = 0; i < count; i++) {
        bool valid = lengths[i] >= sizeof MAGIC + 2 && !memcmp(binaries[i], MAGIC, sizeof MAGIC) && !binaries[i][lengths[i] - 1];
        if (statuses) statuses[i] = valid ? SUCCESS : INVALID_BINARY;
        all_valid &= valid;
    }
    NEW_REQUIRE(all_valid, INVALID_BINARY);
    return create_program(context, strdup(binaries[0] + sizeof MAGIC + 1), binaries[0][sizeof MAGIC], error);
}

cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count, const cl_device_id *devices, const char *names, cl_int *error) {
    NEW_ENTER(clCreateProgramWithBuiltInKernels);
    NEW_REQUIRE(count && devices && names && !strcmp(names, BUILT_IN_KERNEL), INVALID_VALUE);
    char *source = strdup("kernel void " BUILT_IN_KERNEL "(global const int *src, global int *dst)");
    Object *self = untagged(create_program(context, source, EXECUTABLE, error));
    if (self) self->program.status = BUILD_SUCCESS;
    return tagged(self);
}

static bool build(Object *self, const char *options, cl_uint binary_type, cl_program_callback notify, uintptr_t token) {
    bool succeeds = !strstr(self->program.source, "#error");
    pthread_mutex_lock(&state_lock);
    free(self->program.options);
    self->program.options = strdup(options ? options : "");
    self->program.status = succeeds ? BUILD_SUCCESS : BUILD_ERROR;
    self->program.binary_type = succeeds ? binary_type : NO_BINARY;
    pthread_mutex_unlock(&state_lock);
    if (notify) notify(tagged(self), token);
    return succeeds;
}

cl_int clBuildProgram(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options, cl_program_callback notify, uintptr_t token) {
    ENTER(clBuildProgram);
    FIND(self, handle, PROGRAM);
    REQUIRE(all_live(count, devices, DEVICE), INVALID_DEVICE);
    return build(self, options, EXECUTABLE, notify, token) ? SUCCESS : BUILD_FAILURE;
}

cl_int clCompileProgram(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options, cl_uint header_count, const cl_program *headers, const char **header_names, cl_program_callback notify, uintptr_t token) {
    ENTER(clCompileProgram);
    FIND(self, handle, PROGRAM);
    REQUIRE(all_live(count, devices, DEVICE), INVALID_DEVICE);
    REQUIRE(all_live(header_count, headers, PROGRAM), INVALID_PROGRAM);
    return build(self, options, COMPILED_OBJECT, notify, token) ? SUCCESS : COMPILE_FAILURE;
}

cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices, const char *options, cl_uint program_count, const cl_program *programs, cl_program_callback notify, uintptr_t token, cl_int *error) {
    NEW_ENTER(clLinkProgram);
    NEW_REQUIRE(program_count, INVALID_VALUE);
    NEW_REQUIRE(all_live(count, devices, DEVICE), INVALID_DEVICE);
    NEW_REQUIRE(all_live(program_count, programs, PROGRAM), INVALID_PROGRAM);
    for (cl_uint i = 0; i < program_count; i++)
        NEW_REQUIRE(untagged(programs[i])->program.binary_type & (COMPILED_OBJECT | LIBRARY), INVALID_OPERATION);
    char *source = strdup("");
    for (cl_uint i = 0; i < program_count; i++) {
        const char *part = untagged(programs[i])->program.source;
        append_source(&source, part, strlen(part));
        append_source(&source, "\n", 1);
    }
    cl_uint binary_type = options && strstr(options, "-create-library") ? LIBRARY : EXECUTABLE;
    Object *self = untagged(create_program(context, source, binary_type, error));
    if (self) build(self, options, binary_type, notify, token);
    return tagged(self);
}

static bool is_executable(Object *self) { return self->program.binary_type == EXECUTABLE && self->program.status == BUILD_SUCCESS; }

static size_t count_kernels(Object *self) {
    size_t count = 0;
    Word name;
    for (const char *cursor = self->program.source; next_kernel(&cursor, name);) count++;
    return count;
}

static cl_int answer_kernel_names(Object *self, size_t size, void *value, size_t *needed) {
    char *names = calloc(count_kernels(self) + 1, MAX_WORD + 1);
    Word name;
    for (const char *cursor = self->program.source; next_kernel(&cursor, name);) strcat(strcat(names, *names ? ";" : ""), name);
    cl_int result = TEXT(names);
    free(names);
    return result;
}

cl_int clGetProgramInfo(cl_program handle, QUERY) {
    ENTER(clGetProgramInfo);
    FIND(self, handle, PROGRAM);
    ContextSetup *setup = context_of(self)->context.setup;
    cl_uint count = setup->device_count, binary_type = self->program.binary_type;
    size_t binary_sizes[MAX_DEVICES];
    for (cl_uint i = 0; i < count; i++) binary_sizes[i] = binary_type ? sizeof MAGIC + strlen(self->program.source) + 2 : 0;
    switch (name) {
    case 0x1160: return REFERENCES(self);
    case 0x1161: return HANDLE(context_of(self));
    case 0x1162: return UINT(count);
    case 0x1163: return BYTES(setup->devices, count * sizeof(cl_device_id));
    case 0x1164: return TEXT(self->program.shows_source ? self->program.source : "");
    case 0x1165: return BYTES(binary_sizes, count * sizeof(size_t));
    case 0x1166: /* BINARIES: the caller passes a destination for each device */
        REQUIRE(!value || size >= count * sizeof(char *), INVALID_VALUE);
        for (cl_uint i = 0; value && binary_type && i < count; i++)
            if (((char **)value)[i]) sprintf(((char **)value)[i], "%.8s%c%s", MAGIC, binary_type, self->program.source);
        return answer(NULL, count * sizeof(char *), 0, NULL, needed);
    case 0x1169: return BYTES("", 0); /* IL */
    case 0x1167: return is_executable(self) ? SIZE(count_kernels(self)) : INVALID_EXECUTABLE;
    case 0x1168: return is_executable(self) ? answer_kernel_names(self, size, value, needed) : INVALID_EXECUTABLE;
    }
    return INVALID_VALUE;
}

cl_int clGetProgramBuildInfo(cl_program handle, cl_device_id device, QUERY) {
    ENTER(clGetProgramBuildInfo);
    FIND(self, handle, PROGRAM);
    REQUIRE(find(device, DEVICE), INVALID_DEVICE);
    cl_int result = INVALID_VALUE;
    pthread_mutex_lock(&state_lock);
    const char *log = self->program.status == BUILD_ERROR ? strstr(self->program.source, "#error") : "";
    switch (name) {
    case 0x1181: result = VALUES(cl_int, self->program.status); break;
    case 0x1182: result = TEXT(self->program.options); break;
    case 0x1183: result = TEXT(log); break;
    case 0x1184: result = UINT(self->program.binary_type); break;
    }
    pthread_mutex_unlock(&state_lock);
    return result;
}

static cl_kernel create_kernel(Object *program, const Word name, const char *cursor, cl_int *error) {
    NEW(self, KERNEL, program);
    Signature *signature = calloc(1, sizeof *signature);
    strcpy(signature->name, name);
    for (bool more = true; more;) {
        Argument argument;
        more = parse_argument(&cursor, &argument);
        if (!*argument.type) continue; /* "()" or "(void)" */
        signature = realloc(signature, sizeof *signature + (signature->count + 1) * sizeof argument);
        memcpy(&signature->arguments[signature->count++], &argument, sizeof argument);
    }
    self->allocation = self->kernel.signature = signature;
    return CREATED(self);
}

cl_kernel clCreateKernel(cl_program handle, const char *wanted, cl_int *error) {
    NEW_ENTER(clCreateKernel);
    NEW_FIND(program, handle, PROGRAM);
    NEW_REQUIRE(is_executable(program), INVALID_EXECUTABLE);
    Word name;
    for (const char *cursor = program->program.source; wanted && next_kernel(&cursor, name);)
        if (!strcmp(name, wanted)) return create_kernel(program, name, cursor, error);
    return report(error, INVALID_KERNEL_NAME, NULL);
}

cl_int clCreateKernelsInProgram(cl_program handle, cl_uint capacity, cl_kernel *kernels, cl_uint *count) {
    ENTER(clCreateKernelsInProgram);
    FIND(program, handle, PROGRAM);
    REQUIRE(is_executable(program), INVALID_EXECUTABLE);
    REQUIRE(!kernels || capacity >= count_kernels(program), INVALID_VALUE);
    Word name;
    for (const char *cursor = program->program.source; kernels && next_kernel(&cursor, name);)
        REQUIRE(*kernels++ = create_kernel(program, name, cursor, NULL), OUT_OF_HOST_MEMORY);
    if (count) *count = count_kernels(program);
    return SUCCESS;
}

cl_int clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void *value) {
    ENTER(clSetKernelArg);
    return set_argument(handle, index, size, value, false);
}

cl_int set_argument(cl_kernel handle, cl_uint index, size_t size, const void *value, bool is_shared) {
    FIND(self, handle, KERNEL);
    REQUIRE(index < self->kernel.signature->count, INVALID_ARG_INDEX);
    Argument *argument = &self->kernel.signature->arguments[index];
    uintptr_t object = 0;
    REQUIRE(argument->kind == KIND_COUNT ? size > 0 : size == sizeof object, INVALID_ARG_SIZE);
    if (argument->kind != KIND_COUNT && value) memcpy(&object, value, sizeof object);
    REQUIRE(!object || find(object, argument->kind), argument->kind == MEMORY ? INVALID_MEMORY : INVALID_SAMPLER);
    atomic_store_explicit(&argument->object, object, memory_order_relaxed);
    if (sticks_to_svm) argument->is_refused = (argument->had_shared |= is_shared) && !is_shared;
    atomic_store_explicit(&argument->is_set, true, memory_order_relaxed);
    return SUCCESS;
}

cl_int check_arguments(const Object *self) {
    for (cl_uint i = 0; i < self->kernel.signature->count; i++) {
        Argument *argument = &self->kernel.signature->arguments[i];
        uintptr_t object = argument->object;
        REQUIRE(argument->is_set && !argument->is_refused && (!object || find(object, argument->kind)), INVALID_KERNEL_ARGS);
    }
    return SUCCESS;
}

cl_int clGetKernelInfo(cl_kernel handle, QUERY) {
    ENTER(clGetKernelInfo);
    FIND(self, handle, KERNEL);
    switch (name) {
    case 0x1190: return TEXT(self->kernel.signature->name);
    case 0x1191: return UINT(self->kernel.signature->count);
    case 0x1192: return REFERENCES(self);
    case 0x1193: return HANDLE(context_of(self));
    case 0x1194: return HANDLE(self->parent);
    case 0x1195: return TEXT(""); /* ATTRIBUTES */
    }
    return INVALID_VALUE;
}

cl_int clGetKernelArgInfo(cl_kernel handle, cl_uint index, QUERY) {
    ENTER(clGetKernelArgInfo);
    FIND(self, handle, KERNEL);
    REQUIRE(index < self->kernel.signature->count, INVALID_ARG_INDEX);
    Argument *argument = &self->kernel.signature->arguments[index];
    switch (name) {
    case 0x1196: return UINT(argument->address);
    case 0x1197: return UINT(argument->access);
    case 0x1198: return TEXT(argument->type);
    case 0x1199: return ULONG(argument->qualifiers);
    case 0x119A: return TEXT(argument->name);
    }
    return INVALID_VALUE;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, QUERY) {
    ENTER(clGetKernelWorkGroupInfo);
    REQUIRE(find(kernel, KERNEL), INVALID_KERNEL);
    REQUIRE(!device || find(device, DEVICE), INVALID_DEVICE);
    switch (name) {
    case 0x11B0: return SIZE(1024);                           /* WORK_GROUP_SIZE */
    case 0x11B1: return VALUES(size_t, 0, 0, 0);              /* COMPILE_WORK_GROUP_SIZE */
    case 0x11B2: case 0x11B4: return ULONG(0);                /* LOCAL_MEM_SIZE, PRIVATE_MEM_SIZE */
    case 0x11B3: return SIZE(32);                             /* PREFERRED_WORK_GROUP_SIZE_MULTIPLE */
    case 0x11B5: return VALUES(size_t, 1 << 20, 1024, 1024);  /* GLOBAL_WORK_SIZE */
    }
    return INVALID_VALUE;
}
