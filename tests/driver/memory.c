/* Buffers, images, samplers, and pretend OpenGL objects. */

#include "driver.h"

enum { READ_WRITE = 1, USE_HOST_PTR = 8, COPY_HOST_PTR = 32 };
enum { BUFFER = 0x10F0, IMAGE2D, IMAGE3D, IMAGE2D_ARRAY, IMAGE1D, IMAGE1D_ARRAY, IMAGE1D_BUFFER };
enum { R = 0x10B0, RG = 0x10B2, RGBA = 0x10B5, BGRA = 0x10B6, VENDORS_ORDER = 0x4F00, UNORM_INT8 = 0x10D2 };
enum { GL_BUFFER_SIZE = 1024, GL_WIDTH = 16, GL_HEIGHT = 8, GL_DEPTH = 4 };

/* Every order is supported with every type. */
static const struct { cl_uint order, channels; } orders[] = {{R, 1}, {RG, 2}, {RGBA, 4}, {BGRA, 4}, {VENDORS_ORDER, 3}};
static const struct { cl_uint type, size; } channel_types[] = {
    {0x10D0, 1}, {0x10D1, 2}, {0x10D2, 1}, {0x10D3, 2}, /* normalised */
    {0x10D7, 1}, {0x10D8, 2}, {0x10D9, 4}, {0x10DA, 1}, {0x10DB, 2}, {0x10DC, 4}, /* integers */
    {0x10DD, 2}, {0x10DE, 4}, /* floats */
};

/* Without `bytes`, the object gets memory of its own. */
static cl_mem create_memory(Object *parent, cl_bitfield flags, size_t size, char *bytes, void *host, cl_int *error) {
    NEW_REQUIRE(size && size <= MAX_ALLOCATION, INVALID_BUFFER_SIZE);
    NEW_REQUIRE(bytes || !host == !(flags & (USE_HOST_PTR | COPY_HOST_PTR)), INVALID_HOST_PTR);
    NEW(self, MEMORY, parent);
    if (flags & USE_HOST_PTR) bytes = self->memory.host = host;
    if (!bytes) bytes = self->allocation = calloc(size, 1);
    if (!bytes) return release(self), report(error, ALLOCATION_FAILURE, NULL);
    self->memory.bytes = bytes;
    self->memory.flags = flags;
    self->memory.size = size;
    self->memory.shape.type = BUFFER;
    return CREATED(self);
}

cl_mem clCreateBuffer(cl_context handle, cl_bitfield flags, size_t size, void *host, cl_int *error) {
    NEW_ENTER(clCreateBuffer);
    NEW_FIND(context, handle, CONTEXT);
    Object *self = untagged(create_memory(context, flags ? flags : READ_WRITE, size, NULL, host, error));
    if (self && host && host != self->memory.bytes) memcpy(self->memory.bytes, host, size);
    return tagged(self);
}

cl_mem clCreateSubBuffer(cl_mem handle, cl_bitfield flags, cl_uint type, const size_t *region, cl_int *error) {
    NEW_ENTER(clCreateSubBuffer);
    NEW_FIND(whole, handle, MEMORY);
    NEW_REQUIRE(whole->parent->kind == CONTEXT && whole->memory.shape.type == BUFFER, INVALID_MEMORY);
    NEW_REQUIRE(region && spans(whole, region[0], region[1]), INVALID_VALUE);
    char *bytes = whole->memory.bytes + region[0];
    Object *self = untagged(create_memory(whole, flags ? flags : whole->memory.flags, region[1], bytes, bytes, error));
    if (self) self->memory.offset = region[0];
    return tagged(self);
}

static cl_mem create_image(Object *parent, cl_bitfield flags, cl_image_format format, cl_image_desc shape, void *host, cl_int *error) {
    size_t channels = 0, channel_size = 0;
    for (size_t i = 0; i < LENGTH(orders); i++)
        if (orders[i].order == format.channel_order) channels = orders[i].channels;
    for (size_t i = 0; i < LENGTH(channel_types); i++)
        if (channel_types[i].type == format.channel_type) channel_size = channel_types[i].size;
    NEW_REQUIRE(channels && channel_size, FORMAT_NOT_SUPPORTED);
    NEW_REQUIRE(shape.type >= IMAGE2D && shape.type <= IMAGE1D_BUFFER, INVALID_VALUE);

    /* Queries answer 0 for a dimension that the type lacks. */
    bool has_rows = shape.type <= IMAGE2D_ARRAY, is_array = shape.type == IMAGE1D_ARRAY || shape.type == IMAGE2D_ARRAY;
    if (!has_rows) shape.height = 0;
    if (!is_array) shape.array_size = 0;
    if (shape.type != IMAGE3D) shape.depth = 0;
    size_t rows = has_rows ? shape.height : 1, slices = is_array ? shape.array_size : shape.type == IMAGE3D ? shape.depth : 1;
    NEW_REQUIRE(shape.width - 1 < 1 << 20 && rows - 1 < MAX_IMAGE_EDGE && slices - 1 < MAX_IMAGE_EDGE, INVALID_IMAGE_SIZE);
    if (!(flags & USE_HOST_PTR)) shape.row_pitch = shape.slice_pitch = 0;
    if (!shape.row_pitch) shape.row_pitch = shape.width * channels * channel_size;
    if (!shape.slice_pitch) shape.slice_pitch = shape.row_pitch * rows;
    size_t size = shape.slice_pitch * slices;
    if (!is_array && shape.type != IMAGE3D) shape.slice_pitch = 0;

    char *bytes = parent->kind == MEMORY ? parent->memory.bytes : NULL;
    NEW_REQUIRE(!bytes || spans(parent, 0, size), INVALID_IMAGE_SIZE);
    Object *self = untagged(create_memory(parent, flags ? flags : READ_WRITE, size, bytes, host, error));
    REQUIRE(self, 0);
    self->memory.format = format;
    self->memory.shape = shape;
    self->memory.element_size = channels * channel_size;
    return tagged(self);
}

cl_mem clCreateImage(cl_context handle, cl_bitfield flags, const cl_image_format *format, const cl_image_desc *shape, void *host, cl_int *error) {
    NEW_ENTER(clCreateImage);
    NEW_FIND(parent, handle, CONTEXT);
    NEW_REQUIRE(format && shape, INVALID_VALUE);
    if (shape->type == IMAGE1D_BUFFER) NEW_REQUIRE(parent = find(shape->buffer, MEMORY), INVALID_IMAGE_DESCRIPTOR);
    return create_image(parent, flags, *format, *shape, host, error);
}

cl_int clGetSupportedImageFormats(cl_context context, cl_bitfield flags, cl_uint type, cl_uint capacity, cl_image_format *formats, cl_uint *count) {
    ENTER(clGetSupportedImageFormats);
    REQUIRE(find(context, CONTEXT), INVALID_CONTEXT);
    cl_uint total = LENGTH(orders) * LENGTH(channel_types);
    for (cl_uint i = 0; formats && i < capacity && i < total; i++)
        formats[i] = (cl_image_format){orders[i % LENGTH(orders)].order, channel_types[i / LENGTH(orders)].type};
    if (count) *count = total;
    return SUCCESS;
}

cl_int clGetMemObjectInfo(cl_mem handle, QUERY) {
    ENTER(clGetMemObjectInfo);
    FIND(self, handle, MEMORY);
    switch (name) {
    case 0x1100: return UINT(self->memory.shape.type);
    case 0x1101: return ULONG(self->memory.flags);
    case 0x1102: return SIZE(self->memory.size);
    case 0x1103: return HANDLE(self->memory.host);
    case 0x1104: return UINT(self->memory.map_count);
    case 0x1105: return REFERENCES(self);
    case 0x1106: return HANDLE(context_of(self));
    case 0x1107: return HANDLE(self->parent->kind == MEMORY ? self->parent : NULL);
    case 0x1108: return SIZE(self->memory.offset);
    }
    return INVALID_VALUE;
}

cl_int clGetImageInfo(cl_mem handle, QUERY) {
    ENTER(clGetImageInfo);
    FIND(self, handle, MEMORY);
    cl_image_desc *shape = &self->memory.shape;
    REQUIRE(shape->type != BUFFER, INVALID_MEMORY);
    switch (name) {
    case 0x1110: return VALUES(cl_image_format, self->memory.format);
    case 0x1111: return SIZE(self->memory.element_size);
    case 0x1112: return SIZE(shape->row_pitch);
    case 0x1113: return SIZE(shape->slice_pitch);
    case 0x1114: return SIZE(shape->width);
    case 0x1115: return SIZE(shape->height);
    case 0x1116: return SIZE(shape->depth);
    case 0x1117: return SIZE(shape->array_size);
    case 0x1118: return HANDLE(shape->buffer);
    case 0x1119: return UINT(shape->num_mip_levels);
    case 0x111A: return UINT(shape->num_samples);
    }
    return INVALID_VALUE;
}

cl_int clSetMemObjectDestructorCallback(cl_mem handle, cl_memory_callback notify, uintptr_t token) {
    ENTER(clSetMemObjectDestructorCallback);
    FIND(self, handle, MEMORY);
    return on_release(self, notify, token);
}

cl_sampler clCreateSampler(cl_context handle, cl_bool normalized, cl_uint addressing, cl_uint filter, cl_int *error) {
    NEW_ENTER(clCreateSampler);
    NEW_FIND(context, handle, CONTEXT);
    NEW(self, SAMPLER, context);
    self->sampler.normalized = normalized;
    self->sampler.addressing = addressing;
    self->sampler.filter = filter;
    return CREATED(self);
}

cl_int clGetSamplerInfo(cl_sampler handle, QUERY) {
    ENTER(clGetSamplerInfo);
    FIND(self, handle, SAMPLER);
    switch (name) {
    case 0x1150: return REFERENCES(self);
    case 0x1151: return HANDLE(context_of(self));
    case 0x1152: return UINT(self->sampler.normalized);
    case 0x1153: return UINT(self->sampler.addressing);
    case 0x1154: return UINT(self->sampler.filter);
    }
    return INVALID_VALUE;
}

static cl_mem share(cl_context handle, cl_bitfield flags, cl_uint type, cl_uint gl_type, cl_uint gl_name, cl_int *error) {
    NEW_FIND(context, handle, CONTEXT);
    NEW_REQUIRE(gl_name, INVALID_GL_OBJECT);
    cl_image_desc shape = {.type = type, .width = GL_WIDTH, .height = GL_HEIGHT, .depth = GL_DEPTH, .array_size = GL_DEPTH};
    Object *self = untagged(type == BUFFER ? create_memory(context, flags, GL_BUFFER_SIZE, NULL, NULL, error)
                                             : create_image(context, flags, (cl_image_format){RGBA, UNORM_INT8}, shape, NULL, error));
    if (self) self->memory.gl_type = gl_type, self->memory.gl_name = gl_name;
    return tagged(self);
}

cl_mem clCreateFromGLBuffer(cl_context context, cl_bitfield flags, cl_uint buffer, cl_int *error) {
    NEW_ENTER(clCreateFromGLBuffer);
    return share(context, flags, BUFFER, 0x2000 /* GL_OBJECT_BUFFER */, buffer, error);
}

cl_mem clCreateFromGLRenderbuffer(cl_context context, cl_bitfield flags, cl_uint renderbuffer, cl_int *error) {
    NEW_ENTER(clCreateFromGLRenderbuffer);
    return share(context, flags, IMAGE2D, 0x2003 /* GL_OBJECT_RENDERBUFFER */, renderbuffer, error);
}

cl_mem clCreateFromGLTexture(cl_context context, cl_bitfield flags, cl_uint target, cl_int level, cl_uint texture, cl_int *error) {
    NEW_ENTER(clCreateFromGLTexture);
    cl_uint type, gl_type;
    switch (target) {
    case 0x0DE0: type = IMAGE1D, gl_type = 0x200F; break;
    case 0x8C18: type = IMAGE1D_ARRAY, gl_type = 0x2010; break;
    case 0x8C2A: type = IMAGE1D_BUFFER, gl_type = 0x2011; break;
    case 0x0DE1: case 0x84F5: case 0x8515 ... 0x851A: type = IMAGE2D, gl_type = 0x2001; break; /* also rectangles and cube faces */
    case 0x8C1A: type = IMAGE2D_ARRAY, gl_type = 0x200E; break;
    case 0x806F: type = IMAGE3D, gl_type = 0x2002; break;
    default: return report(error, INVALID_VALUE, NULL);
    }
    Object *self = untagged(share(context, flags, type, gl_type, texture, error));
    if (self) self->memory.gl_target = target, self->memory.gl_level = level;
    return tagged(self);
}

cl_int clGetGLObjectInfo(cl_mem handle, cl_uint *type, cl_uint *name) {
    ENTER(clGetGLObjectInfo);
    FIND(self, handle, MEMORY);
    REQUIRE(self->memory.gl_type, INVALID_GL_OBJECT);
    if (type) *type = self->memory.gl_type;
    if (name) *name = self->memory.gl_name;
    return SUCCESS;
}

cl_int clGetGLTextureInfo(cl_mem handle, QUERY) {
    ENTER(clGetGLTextureInfo);
    FIND(self, handle, MEMORY);
    REQUIRE(self->memory.gl_target, INVALID_GL_OBJECT);
    return name == 0x2004 ? UINT(self->memory.gl_target) : name == 0x2005 ? VALUES(cl_int, self->memory.gl_level) : INVALID_VALUE;
}
