/* The same work in plain C. The benchmark passes in the entry points and the handles. */

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t handle;

int (*clSetKernelArg)(handle, unsigned, size_t, const void *);
int (*clEnqueueNDRangeKernel)(handle, handle, unsigned, const size_t *, const size_t *, const size_t *, unsigned,
                              const handle *, handle *);
int (*clEnqueueReadBuffer)(handle, handle, unsigned, size_t, size_t, void *, unsigned, const handle *, handle *);
int (*clEnqueueWriteBuffer)(handle, handle, unsigned, size_t, size_t, void *, unsigned, const handle *, handle *);
int (*clEnqueueBarrierWithWaitList)(handle, unsigned, const handle *, handle *);
int (*clReleaseEvent)(handle);
int (*clFinish)(handle);

/* `letters` is a setf format of m, i and f. A float argument is the launch's number. */
int launch(size_t count, handle queue, handle kernel, const char *letters, handle buffer, size_t with_event)
{
    size_t size = 64;
    int error = 0, one = 1;
    for (size_t i = 0; i < count; i++) {
        float number = (float)i;
        handle event;
        for (unsigned index = 0; letters[index]; index++)
            if (letters[index] == 'm')
                error |= clSetKernelArg(kernel, index, sizeof buffer, &buffer);
            else
                error |= clSetKernelArg(kernel, index, 4, letters[index] == 'i' ? (void *)&one : (void *)&number);
        error |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, with_event ? &event : NULL);
        if (with_event && !error)
            clReleaseEvent(event);
    }
    return error | clFinish(queue);
}

int transfer(size_t count, handle queue, handle buffer, void *host, size_t size, size_t writing)
{
    int error = 0;
    for (size_t i = 0; i < count; i++)
        error |= (writing ? clEnqueueWriteBuffer : clEnqueueReadBuffer)(queue, buffer, 1, 0, size, host, 0, NULL, NULL);
    return error;
}

/* The calls that Perl makes in void context. `steps` has w for write, s for set_int, f for setf, l for launch,
   b for barrier and r for read. */
int perl_round(size_t count, handle queue, handle kernel, const char *steps, handle buffer, void *host)
{
    size_t items = 256;
    int error = 0, one = 1;
    for (size_t i = 0; i < count; i++)
        for (const char *step = steps; *step; step++) {
            if (*step == 'w')
                error |= clEnqueueWriteBuffer(queue, buffer, 1, 0, 4 * items, host, 0, NULL, NULL);
            if (*step == 'f')
                error |= clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
            if (*step == 'f' || *step == 's')
                error |= clSetKernelArg(kernel, 1, sizeof one, &one);
            if (*step == 'l')
                error |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
            if (*step == 'b')
                error |= clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
            if (*step == 'r')
                error |= clEnqueueReadBuffer(queue, buffer, 1, 0, 4 * items, host, 0, NULL, NULL);
        }
    return error | clFinish(queue);
}
