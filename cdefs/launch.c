/* Sets a kernel's arguments and enqueues it, as one atomic call. */

/* The start of a block. Python packs it in clbind/_core/launch/geometry.py; the arguments follow, each
   padded to 8 bytes. */
typedef struct {
    cl_kernel kernel;
    size_t dimensions, offset[3], global_size[3], local_size[3];
    size_t argument_count;
    size_t argument_sizes[]; /* or one of these two marks */
} launch_header;

#define LOCAL_MEMORY 0    /* The value is its size. */
#define POINTER SIZE_MAX  /* The value is a pointer_argument. */

typedef struct {
    cl_mem buffer;
    cl_address shared; /* if not 0, it is passed in place of the buffer */
} pointer_argument;

static int64_t set_pointer(cl_kernel kernel, cl_uint index, const pointer_argument *pointer)
{
    return pointer->shared ? clSetKernelArgSVMPointer(kernel, index, pointer->shared)
                           : clSetKernelArg(kernel, index, sizeof(cl_mem), &pointer->buffer);
}

/* A failure to set argument i comes back as its code minus (i + 1) << 32. */
static int64_t set_arguments(const launch_header *header)
{
    const char *value = (const char *)(header->argument_sizes + header->argument_count);
    for (cl_uint i = 0; i < header->argument_count; i++) {
        size_t size = header->argument_sizes[i];
        int64_t error = size == POINTER      ? set_pointer(header->kernel, i, (const pointer_argument *)value)
                      : size == LOCAL_MEMORY ? clSetKernelArg(header->kernel, i, *(const size_t *)value, NULL)
                                             : clSetKernelArg(header->kernel, i, size, value);
        if (error)
            return error - ((int64_t)(i + 1) << 32);
        value += size == POINTER ? sizeof(pointer_argument) : size == LOCAL_MEMORY ? 8 : (size + 7) / 8 * 8;
    }
    return 0;
}

static int64_t clbind_launch(cl_command_queue queue, const char *block, cl_uint wait_count,
                             const cl_event *wait, int want_event)
{
    const launch_header *header = (const launch_header *)block;
    PyThread_type_lock lock = kernel_locks[header->kernel % KERNEL_LOCKS];
    if (clbind_forked) /* A thread of the parent may have held the lock. */
        return CLBIND_FORKED;

    PyThread_acquire_lock(lock, WAIT_LOCK);
    int64_t result = set_arguments(header);
    if (!result && !header->dimensions)
        result = clEnqueueTask(queue, header->kernel, wait_count, wait, want_event);
    else if (!result)
        result = clEnqueueNDRangeKernel(queue, header->kernel, (cl_uint)header->dimensions, header->offset,
                                        header->global_size, header->local_size[0] ? header->local_size : NULL,
                                        wait_count, wait, want_event);
    PyThread_release_lock(lock);
    return result;
}
