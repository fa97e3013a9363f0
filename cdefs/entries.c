/* The table of entry points, and what every call through it must do. */

#define CLBIND_MISSING (-100001)
#define CLBIND_FORKED (-100002)
#define KERNEL_LOCKS 251

static void *clbind_entries[ENTRY_COUNT];
static int clbind_forked;

/* The dispatch table of a driver that bears one thread only. Every ICD object starts with one. */
static void *clbind_serial_driver;

/* CPython's locks are portable and need no GIL. They are never freed, so a late driver thread is safe. */
static PyThread_type_lock serial_lock, notice_lock, wake_lock, kernel_locks[KERNEL_LOCKS];

static int clbind_make_locks(void)
{
    for (int i = 0; i < KERNEL_LOCKS; i++)
        if (!(kernel_locks[i] = PyThread_allocate_lock()))
            return 0;
    return (serial_lock = PyThread_allocate_lock()) && (notice_lock = PyThread_allocate_lock())
        && (wake_lock = PyThread_allocate_lock());
}

static int unavailable(int entry)
{
    return clbind_forked ? CLBIND_FORKED : clbind_entries[entry] ? 0 : CLBIND_MISSING;
}

static int enter_driver(uintptr_t handle)
{
    return clbind_serial_driver && handle && *(void **)handle == clbind_serial_driver
        && PyThread_acquire_lock(serial_lock, WAIT_LOCK);
}

static void leave_driver(int locked)
{
    if (locked)
        PyThread_release_lock(serial_lock);
}

/* A call returns its product or a negative code. A stray positive code must not pass for a handle. */
static int64_t outcome(cl_int error, uintptr_t product)
{
    return error > 0 ? -(int64_t)error : error ? error : (int64_t)product;
}
