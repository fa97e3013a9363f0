/* The part of OpenCL 1.0 to 3.1 that clbind calls, in the subset of C that cffi parses.
   Handles and the addresses of shared virtual memory are declared as integers: they pass
   as pointers do, and cost Python less. */

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint32_t cl_bool;
typedef uint64_t cl_bitfield;
typedef const size_t *cl_triple; /* an origin or a region */

typedef uintptr_t cl_platform_id;
typedef uintptr_t cl_device_id;
typedef uintptr_t cl_context;
typedef uintptr_t cl_command_queue;
typedef uintptr_t cl_mem;
typedef uintptr_t cl_sampler;
typedef uintptr_t cl_program;
typedef uintptr_t cl_kernel;
typedef uintptr_t cl_event;
typedef uintptr_t cl_address; /* of shared virtual memory, or of the host's */

typedef struct {
    cl_uint channel_order, channel_type;
} cl_image_format;

typedef struct {
    cl_uint type;
    size_t width, height, depth, array_size, row_pitch, slice_pitch;
    cl_uint num_mip_levels, num_samples;
    cl_mem buffer;
} cl_image_desc;

typedef void (__stdcall *cl_context_callback)(const char *, const void *, size_t, uintptr_t);
typedef void (__stdcall *cl_memory_callback)(cl_mem, uintptr_t);
typedef void (__stdcall *cl_program_callback)(cl_program, uintptr_t);
typedef void (__stdcall *cl_event_callback)(cl_event, cl_int, uintptr_t);
typedef void (__stdcall *cl_destructor_callback)(cl_context, uintptr_t);
typedef void (__stdcall *cl_free_callback)(cl_command_queue, cl_uint, cl_address *, uintptr_t);

/* Platforms and devices */
cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count);
cl_int clGetPlatformInfo(cl_platform_id platform, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clUnloadPlatformCompiler(cl_platform_id platform);
void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name);
cl_int clGetDeviceIDs(cl_platform_id platform, cl_bitfield type, cl_uint capacity, cl_device_id *devices, cl_uint *count);
cl_int clGetDeviceInfo(cl_device_id device, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clCreateSubDevices(cl_device_id device, const intptr_t *properties, cl_uint capacity, cl_device_id *devices, cl_uint *count);
cl_int clRetainDevice(cl_device_id device);
cl_int clReleaseDevice(cl_device_id device);

/* Contexts and queues */
cl_context clCreateContext(const intptr_t *properties, cl_uint count, const cl_device_id *devices, cl_context_callback notify, uintptr_t token, cl_int *error);
cl_context clCreateContextFromType(const intptr_t *properties, cl_bitfield type, cl_context_callback notify, uintptr_t token, cl_int *error);
cl_int clRetainContext(cl_context context);
cl_int clReleaseContext(cl_context context);
cl_int clGetContextInfo(cl_context context, cl_uint name, size_t size, void *value, size_t *needed);
cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_bitfield properties, cl_int *error);
cl_int clRetainCommandQueue(cl_command_queue queue);
cl_int clReleaseCommandQueue(cl_command_queue queue);
cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clFlush(cl_command_queue queue);
cl_int clFinish(cl_command_queue queue);

/* Memory and samplers */
cl_mem clCreateBuffer(cl_context context, cl_bitfield flags, size_t size, void *host, cl_int *error);
cl_mem clCreateSubBuffer(cl_mem buffer, cl_bitfield flags, cl_uint type, const size_t *region, cl_int *error);
cl_mem clCreateImage(cl_context context, cl_bitfield flags, const cl_image_format *format, const cl_image_desc *shape, void *host, cl_int *error);
cl_int clRetainMemObject(cl_mem memory);
cl_int clReleaseMemObject(cl_mem memory);
cl_int clGetSupportedImageFormats(cl_context context, cl_bitfield flags, cl_uint type, cl_uint capacity, cl_image_format *formats, cl_uint *count);
cl_int clGetMemObjectInfo(cl_mem memory, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clGetImageInfo(cl_mem image, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clSetMemObjectDestructorCallback(cl_mem memory, cl_memory_callback notify, uintptr_t token);
cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_uint addressing, cl_uint filter, cl_int *error);
cl_int clRetainSampler(cl_sampler sampler);
cl_int clReleaseSampler(cl_sampler sampler);
cl_int clGetSamplerInfo(cl_sampler sampler, cl_uint name, size_t size, void *value, size_t *needed);

/* Programs and kernels */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings, const size_t *lengths, cl_int *error);
cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths, const char **binaries, cl_int *statuses, cl_int *error);
cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count, const cl_device_id *devices, const char *names, cl_int *error);
cl_int clRetainProgram(cl_program program);
cl_int clReleaseProgram(cl_program program);
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options, cl_program_callback notify, uintptr_t token);
cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options, cl_uint header_count, const cl_program *headers, const char **header_names, cl_program_callback notify, uintptr_t token);
cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices, const char *options, cl_uint program_count, const cl_program *programs, cl_program_callback notify, uintptr_t token, cl_int *status);
cl_int clGetProgramInfo(cl_program program, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_uint name, size_t size, void *value, size_t *needed);
cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *error);
cl_int clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *kernels, cl_uint *count);
cl_int clRetainKernel(cl_kernel kernel);
cl_int clReleaseKernel(cl_kernel kernel);
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value);
cl_int clGetKernelInfo(cl_kernel kernel, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint name, size_t size, void *value, size_t *needed);

/* Events */
cl_event clCreateUserEvent(cl_context context, cl_int *error);
cl_int clRetainEvent(cl_event event);
cl_int clReleaseEvent(cl_event event);
cl_int clWaitForEvents(cl_uint count, const cl_event *events);
cl_int clSetUserEventStatus(cl_event event, cl_int status);
cl_int clSetEventCallback(cl_event event, cl_int status, cl_event_callback notify, uintptr_t token);
cl_int clGetEventInfo(cl_event event, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clGetEventProfilingInfo(cl_event event, cl_uint name, size_t size, void *value, size_t *needed);

/* Commands */
cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, const void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_triple origin, cl_triple host_origin, cl_triple region, size_t row_pitch, size_t slice_pitch, size_t host_row_pitch, size_t host_slice_pitch, void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_triple origin, cl_triple host_origin, cl_triple region, size_t row_pitch, size_t slice_pitch, size_t host_row_pitch, size_t host_slice_pitch, const void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem src, cl_mem dst, size_t src_offset, size_t dst_offset, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem src, cl_mem dst, cl_triple src_origin, cl_triple dst_origin, cl_triple region, size_t src_row_pitch, size_t src_slice_pitch, size_t dst_row_pitch, size_t dst_slice_pitch, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_triple origin, cl_triple region, size_t row_pitch, size_t slice_pitch, void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_triple origin, cl_triple region, size_t row_pitch, size_t slice_pitch, const void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *color, cl_triple origin, cl_triple region, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem src, cl_mem dst, cl_triple src_origin, cl_triple dst_origin, cl_triple region, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem src, cl_mem dst, cl_triple src_origin, cl_triple region, size_t dst_offset, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem src, cl_mem dst, size_t src_offset, cl_triple dst_origin, cl_triple region, cl_uint wait_count, const cl_event *wait, cl_event *event);
void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_bitfield flags, size_t offset, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event, cl_int *error);
void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_bitfield flags, cl_triple origin, cl_triple region, size_t *row_pitch, size_t *slice_pitch, cl_uint wait_count, const cl_event *wait, cl_event *event, cl_int *error);
cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *host, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_bitfield flags, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global_size, const size_t *local_size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *wait, cl_event *event);

/* OpenGL sharing */
cl_mem clCreateFromGLBuffer(cl_context context, cl_bitfield flags, cl_uint buffer, cl_int *error);
cl_mem clCreateFromGLTexture(cl_context context, cl_bitfield flags, cl_uint target, cl_int level, cl_uint texture, cl_int *error);
cl_mem clCreateFromGLRenderbuffer(cl_context context, cl_bitfield flags, cl_uint renderbuffer, cl_int *error);
cl_int clGetGLObjectInfo(cl_mem memory, cl_uint *type, cl_uint *name);
cl_int clGetGLTextureInfo(cl_mem memory, cl_uint name, size_t size, void *value, size_t *needed);
cl_int clEnqueueAcquireGLObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueReleaseGLObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint wait_count, const cl_event *wait, cl_event *event);

/* OpenCL 2.0. Loaders jump through a driver's table unchecked, so ask the driver's version before any of these. */
cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device, const cl_bitfield *properties, cl_int *error);
cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_bitfield *properties, cl_int *error);
cl_mem clCreatePipe(cl_context context, cl_bitfield flags, cl_uint packet_size, cl_uint max_packets, const intptr_t *properties, cl_int *error);
cl_int clGetPipeInfo(cl_mem pipe, cl_uint name, size_t size, void *value, size_t *needed);
void *clSVMAlloc(cl_context context, cl_bitfield flags, size_t size, cl_uint alignment);
void clSVMFree(cl_context context, cl_address memory);
cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, cl_address memory);
cl_int clSetKernelExecInfo(cl_kernel kernel, cl_uint name, size_t size, const void *value);
cl_int clEnqueueSVMFree(cl_command_queue queue, cl_uint count, cl_address *memory, cl_free_callback notify, uintptr_t token, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, cl_address dst, cl_address src, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueSVMMemFill(cl_command_queue queue, cl_address memory, const void *pattern, size_t pattern_size, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_bitfield flags, cl_address memory, size_t size, cl_uint wait_count, const cl_event *wait, cl_event *event);
cl_int clEnqueueSVMUnmap(cl_command_queue queue, cl_address memory, cl_uint wait_count, const cl_event *wait, cl_event *event);

/* OpenCL 2.1 */
cl_int clSetDefaultDeviceCommandQueue(cl_context context, cl_device_id device, cl_command_queue queue);
cl_int clGetDeviceAndHostTimer(cl_device_id device, uint64_t *device_time, uint64_t *host_time);
cl_int clGetHostTimer(cl_device_id device, uint64_t *host_time);
cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t size, cl_int *error);
cl_kernel clCloneKernel(cl_kernel kernel, cl_int *error);
cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint name, size_t input_size, const void *input, size_t size, void *value, size_t *needed);
cl_int clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const cl_address *memory, const size_t *sizes, cl_bitfield flags, cl_uint wait_count, const cl_event *wait, cl_event *event);

/* OpenCL 2.2 */
cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value);
cl_int clSetProgramReleaseCallback(cl_program program, cl_program_callback notify, uintptr_t token);

/* OpenCL 3.0 */
cl_int clSetContextDestructorCallback(cl_context context, cl_destructor_callback notify, uintptr_t token);
cl_mem clCreateBufferWithProperties(cl_context context, const cl_bitfield *properties, cl_bitfield flags, size_t size, void *host, cl_int *error);
cl_mem clCreateImageWithProperties(cl_context context, const cl_bitfield *properties, cl_bitfield flags, const cl_image_format *format, const cl_image_desc *shape, void *host, cl_int *error);

/* OpenCL 3.1 */
cl_int clGetKernelSuggestedLocalWorkSize(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global_size, size_t *local_size);
