/* Sets a kernel's arguments and enqueues it, as one atomic call. */

/* The start of a block. Python packs it in clbind/kernels/plans.py; the arguments follow, each
   padded to 8 bytes. */
typedef struct {
    size_t want_event;
    cl_command_queue queue;
    cl_kernel kernel;
    size_t dimensions, offset[3], global_size[3], local_size[3];
    size_t argument_count;
    size_t argument_sizes[]; /* 0 marks local memory, whose value is its size */
} launch_plan;

/* A failure to set argument i comes back as its code minus (i + 1) << 32. */
static int64_t set_arguments(const launch_plan *plan)
{
    const char *value = (const char *)(plan->argument_sizes + plan->argument_count);
    for (cl_uint i = 0; i < plan->argument_count; i++) {
        size_t size = plan->argument_sizes[i];
        int64_t error = size ? clSetKernelArg(plan->kernel, i, size, value)
                             : clSetKernelArg(plan->kernel, i, *(const size_t *)value, NULL);
        if (error)
            return error - ((int64_t)(i + 1) << 32);
        value += size ? (size + 7) / 8 * 8 : 8;
    }
    return 0;
}

static int64_t clbind_launch_after(cl_command_queue queue, const char *block, cl_uint wait_count,
                                   const cl_event *wait, int want_event)
{
    const launch_plan *plan = (const launch_plan *)block;
    PyThread_type_lock lock = kernel_locks[plan->kernel % KERNEL_LOCKS];
    if (clbind_forked) /* A thread of the parent may have held the lock. */
        return CLBIND_FORKED;

    PyThread_acquire_lock(lock, WAIT_LOCK);
    int64_t result = set_arguments(plan);
    if (!result && !plan->dimensions)
        result = clEnqueueTask(queue, plan->kernel, wait_count, wait, want_event);
    else if (!result)
        result = clEnqueueNDRangeKernel(queue, plan->kernel, (cl_uint)plan->dimensions, plan->offset,
                                        plan->global_size, plan->local_size[0] ? plan->local_size : NULL,
                                        wait_count, wait, want_event);
    PyThread_release_lock(lock);
    return result;
}

/* The same without a wait list. cffi's cost grows with each parameter. */
static int64_t clbind_launch(const char *block)
{
    const launch_plan *plan = (const launch_plan *)block;
    return clbind_launch_after(plan->queue, block, 0, NULL, plan->want_event != 0);
}
