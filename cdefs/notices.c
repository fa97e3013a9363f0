/* What a driver's thread may do: add a record and wake the reader. No GIL, no Python, no OpenCL. */

typedef struct notice {
    struct notice *next;
    uintptr_t token;
    size_t text_size, data_size;
    char payload[];
} clbind_notice;

static clbind_notice *first_notice, **next_notice = &first_notice;

/* wake_lock serves as a semaphore that counts to one: unlocked means "wake up". */
static void clbind_wake(void)
{
    PyThread_acquire_lock(notice_lock, WAIT_LOCK);
    PyThread_acquire_lock(wake_lock, NOWAIT_LOCK);
    PyThread_release_lock(wake_lock);
    PyThread_release_lock(notice_lock);
}

/* Sleeps until woken, or for the given time unless it is negative. */
static void clbind_sleep(long long microseconds)
{
    PyThread_acquire_lock_timed(wake_lock, microseconds, 0);
}

static void add_notice(uintptr_t token, const char *text, const void *data, size_t data_size)
{
    size_t text_size = strlen(text);
    clbind_notice *notice = clbind_forked ? NULL : malloc(sizeof *notice + text_size + data_size);
    if (!notice)
        return;
    *notice = (clbind_notice){NULL, token, text_size, data_size};
    memcpy(notice->payload, text, text_size);
    memcpy(notice->payload + text_size, data, data_size);

    PyThread_acquire_lock(notice_lock, WAIT_LOCK);
    *next_notice = notice;
    next_notice = &notice->next;
    PyThread_release_lock(notice_lock);
    clbind_wake();
}

/* The records so far, oldest first. The caller frees each. */
static clbind_notice *clbind_take_notices(void)
{
    PyThread_acquire_lock(notice_lock, WAIT_LOCK);
    clbind_notice *taken = first_notice;
    first_notice = NULL;
    next_notice = &first_notice;
    PyThread_release_lock(notice_lock);
    return taken;
}

static void __stdcall clbind_on_event(cl_event event, cl_int status, uintptr_t token)
{
    add_notice(token, "", "", 0);
}

static void __stdcall clbind_on_destroyed(cl_mem memory, uintptr_t token)
{
    add_notice(token, "", "", 0);
}

static void __stdcall clbind_on_context(const char *text, const void *data, size_t size, uintptr_t token)
{
    if (!token) /* Oclgrind 21.10 passes the token in place of the data. */
        add_notice((uintptr_t)data, text ? text : "", "", 0);
    else
        add_notice(token, text ? text : "", data ? data : "", data ? size : 0);
}
