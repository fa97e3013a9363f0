/* What Python sees of entries.c, notices.c and launch.c. */

#define CLBIND_MISSING ...
#define CLBIND_FORKED ...

extern void *clbind_entries[];
extern const char *const clbind_entry_names;
extern int clbind_forked;
extern void *clbind_serial_driver;
int clbind_make_locks(void);

typedef struct notice {
    struct notice *next;
    uintptr_t token;
    size_t text_size, data_size;
    char payload[];
} clbind_notice;

void __stdcall clbind_on_event(cl_event event, cl_int status, uintptr_t token);
void __stdcall clbind_on_destroyed(cl_mem memory, uintptr_t token);
void __stdcall clbind_on_context(const char *text, const void *data, size_t size, uintptr_t token);
clbind_notice *clbind_take_notices(void);
void clbind_wake(void);
void clbind_sleep(long long microseconds);

int64_t clbind_launch(cl_command_queue queue, const char *block, cl_uint wait_count, const cl_event *wait, int want_event);

/* From the C library. cffi calls them without the GIL. */
void free(void *memory);
void *memcpy(void *dst, const void *src, size_t size);
