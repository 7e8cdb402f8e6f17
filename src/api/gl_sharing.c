/* cl_khr_gl_sharing and cl_khr_gl_event. */
#include "api/gl_sharing.h"

#include "formats/image.h"

#include <GL/glcorearb.h>
#include <stdlib.h>

bool is_gl_property(cl_context_properties name)
{
    return name >= CL_GL_CONTEXT_KHR && name <= CL_CGL_SHAREGROUP_KHR;
}

cl_int read_gl_origin(const cl_context_properties *properties, struct gl_origin *origin)
{
    *origin = (struct gl_origin){0};
    for (const cl_context_properties *entry = properties; entry && *entry; entry += 2) {
        if (entry[0] == CL_GL_CONTEXT_KHR)
            origin->context = (void *)entry[1];
        else if (entry[0] == CL_GLX_DISPLAY_KHR)
            origin->glx_display = (void *)entry[1];
        else if (entry[0] == CL_EGL_DISPLAY_KHR)
            origin->egl_display = (void *)entry[1];
        else
            REQUIRE(!is_gl_property(entry[0]) || !entry[1], CL_INVALID_OPERATION, "only GLX and EGL are supported");
    }
    REQUIRE(!origin->glx_display || !origin->egl_display, CL_INVALID_OPERATION,
            "there is a display of GLX and one of EGL");
    REQUIRE(!origin->context == !(origin->glx_display || origin->egl_display), CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "an OpenGL context and its display must be named together");
    return CL_SUCCESS;
}

/* Every device shares, by copying. */
cl_int clGetGLContextInfoKHR(const cl_context_properties *properties, cl_gl_context_info param_name,
                             size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    struct gl_origin origin;
    TRY(read_gl_origin(properties, &origin));
    REQUIRE(origin.context, CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the properties name no OpenGL context");
    if (param_name != CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR && param_name != CL_DEVICES_FOR_GL_CONTEXT_KHR)
        return UNKNOWN_QUERY(param_name);
    const cl_device_id *devices = NULL;
    size_t count = platform_devices(&devices);
    if (param_name == CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR)
        count = min_u64(count, 1);
    return answer_bytes((struct query){param_value_size, param_value, param_value_size_ret}, devices,
                        count * sizeof *devices);
}

static cl_int check_gl_context(cl_context context)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(context->gl, CL_INVALID_CONTEXT, "the context was not made from an OpenGL context");
    return CL_SUCCESS;
}

static const struct target {
    cl_GLenum first, last;
    cl_gl_object_type object_type;
    cl_mem_object_type image_type;
} targets[] = {
    {GL_TEXTURE_1D, GL_TEXTURE_1D, CL_GL_OBJECT_TEXTURE1D, CL_MEM_OBJECT_IMAGE1D},
    {GL_TEXTURE_1D_ARRAY, GL_TEXTURE_1D_ARRAY, CL_GL_OBJECT_TEXTURE1D_ARRAY, CL_MEM_OBJECT_IMAGE1D_ARRAY},
    {GL_TEXTURE_BUFFER, GL_TEXTURE_BUFFER, CL_GL_OBJECT_TEXTURE_BUFFER, CL_MEM_OBJECT_IMAGE1D_BUFFER},
    {GL_TEXTURE_2D, GL_TEXTURE_2D, CL_GL_OBJECT_TEXTURE2D, CL_MEM_OBJECT_IMAGE2D},
    {GL_TEXTURE_RECTANGLE, GL_TEXTURE_RECTANGLE, CL_GL_OBJECT_TEXTURE2D, CL_MEM_OBJECT_IMAGE2D},
    {GL_TEXTURE_CUBE_MAP_POSITIVE_X, GL_TEXTURE_CUBE_MAP_NEGATIVE_Z, CL_GL_OBJECT_TEXTURE2D, CL_MEM_OBJECT_IMAGE2D},
    {GL_TEXTURE_2D_ARRAY, GL_TEXTURE_2D_ARRAY, CL_GL_OBJECT_TEXTURE2D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY},
    {GL_TEXTURE_3D, GL_TEXTURE_3D, CL_GL_OBJECT_TEXTURE3D, CL_MEM_OBJECT_IMAGE3D},
};

static cl_mem create_image(cl_context context, cl_mem_flags flags, const struct gl_object *object,
                           cl_mem_object_type type, cl_int *code)
{
    cl_image_desc shape = {.image_type = type,
                           .image_width = object->width,
                           .image_height = object->height,
                           .image_depth = object->depth,
                           .image_array_size = type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? object->height : object->depth};
    struct texel_layout layout;
    struct image_format format = {object->format.image_channel_order, object->format.image_channel_data_type};
    if (type == CL_MEM_OBJECT_IMAGE1D_BUFFER && image_format_layout(format, &layout) &&
        !(shape.buffer = clCreateBuffer(context, flags, object->width * texel_size(layout), NULL, code)))
        return NULL;
    cl_mem image = clCreateImage(context, flags, &object->format, &shape, NULL, code);
    object_release(shape.buffer);
    return image;
}

static cl_int create_shared(cl_context context, cl_mem_flags flags, struct gl_object object, cl_mem_object_type type,
                            cl_mem *result)
{
    TRY(check_gl_context(context));
    REQUIRE(!flags || flags == CL_MEM_READ_ONLY || flags == CL_MEM_WRITE_ONLY || flags == CL_MEM_READ_WRITE,
            CL_INVALID_VALUE, "the flags may only say how kernels use the object");
    REQUIRE(type, CL_INVALID_VALUE, "0x%X is not a texture target that this call takes", object.target);
    REQUIRE(object.level >= 0, CL_INVALID_MIP_LEVEL, "the level is negative");
    TRY(gl_describe(context->gl, &object));
    cl_int code = CL_SUCCESS;
    cl_mem memory = type == CL_MEM_OBJECT_BUFFER ? clCreateBuffer(context, flags, object.width, NULL, &code)
                                                 : create_image(context, flags, &object, type, &code);
    if (!memory)
        return code;
    memory->gl_object = duplicate_bytes(&object, sizeof object);
    if (!memory->gl_object) {
        object_release(memory);
        return OUT_OF_MEMORY();
    }
    *result = memory;
    return CL_SUCCESS;
}

static cl_mem create(cl_context context, cl_mem_flags flags, struct gl_object object, cl_mem_object_type type,
                     cl_int *errcode_ret)
{
    cl_mem memory = NULL;
    set_error(errcode_ret, create_shared(context, flags, object, type, &memory));
    return memory;
}

cl_mem clCreateFromGLBuffer(cl_context context, cl_mem_flags flags, cl_GLuint bufobj, cl_int *errcode_ret)
{
    struct gl_object object = {.type = CL_GL_OBJECT_BUFFER, .name = bufobj};
    return create(context, flags, object, CL_MEM_OBJECT_BUFFER, errcode_ret);
}

cl_mem clCreateFromGLRenderbuffer(cl_context context, cl_mem_flags flags, cl_GLuint renderbuffer, cl_int *errcode_ret)
{
    struct gl_object object = {.type = CL_GL_OBJECT_RENDERBUFFER, .name = renderbuffer};
    return create(context, flags, object, CL_MEM_OBJECT_IMAGE2D, errcode_ret);
}

/* `only` is the one type of image that the call may make, or 0. */
static cl_mem create_from_texture(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint level,
                                  cl_GLuint texture, cl_mem_object_type only, cl_int *errcode_ret)
{
    struct target found = {0};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (target >= targets[i].first && target <= targets[i].last && (!only || only == targets[i].image_type))
            found = targets[i];
    struct gl_object object = {.type = found.object_type, .name = texture, .target = target, .level = level};
    return create(context, flags, object, found.image_type, errcode_ret);
}

cl_mem clCreateFromGLTexture(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint miplevel,
                             cl_GLuint texture, cl_int *errcode_ret)
{
    return create_from_texture(context, flags, target, miplevel, texture, 0, errcode_ret);
}

cl_mem clCreateFromGLTexture2D(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint miplevel,
                               cl_GLuint texture, cl_int *errcode_ret)
{
    return create_from_texture(context, flags, target, miplevel, texture, CL_MEM_OBJECT_IMAGE2D, errcode_ret);
}

cl_mem clCreateFromGLTexture3D(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint miplevel,
                               cl_GLuint texture, cl_int *errcode_ret)
{
    return create_from_texture(context, flags, target, miplevel, texture, CL_MEM_OBJECT_IMAGE3D, errcode_ret);
}

static cl_int check_shared(cl_mem memory)
{
    TRY(check_handle(memory, OBJECT_MEMORY));
    REQUIRE(memory->gl_object, CL_INVALID_GL_OBJECT, "the memory object was not made from an object of OpenGL");
    return CL_SUCCESS;
}

cl_int clGetGLObjectInfo(cl_mem memobj, cl_gl_object_type *gl_object_type, cl_GLuint *gl_object_name)
{
    TRY(check_shared(memobj));
    if (gl_object_type)
        *gl_object_type = memobj->gl_object->type;
    if (gl_object_name)
        *gl_object_name = memobj->gl_object->name;
    return CL_SUCCESS;
}

cl_int clGetGLTextureInfo(cl_mem memobj, cl_gl_texture_info param_name, size_t param_value_size, void *param_value,
                          size_t *param_value_size_ret)
{
    TRY(check_shared(memobj));
    REQUIRE(memobj->gl_object->target, CL_INVALID_GL_OBJECT, "the memory object was not made from a texture");
    REQUIRE(param_value || param_value_size_ret, CL_INVALID_VALUE, "there is no room for an answer");
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_GL_TEXTURE_TARGET:
        return ANSWER(query, cl_GLenum, memobj->gl_object->target);
    case CL_GL_MIPMAP_LEVEL:
        return ANSWER(query, cl_GLint, memobj->gl_object->level);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

static cl_int enqueue(cl_command_queue queue, cl_command_type type, cl_uint count, const cl_mem *objects,
                      struct waits waits, cl_event *event)
{
    TRY(check_enqueue(queue, waits));
    TRY(check_gl_context(queue->context));
    REQUIRE(!count == !objects, CL_INVALID_VALUE, "the list of memory objects and its length disagree");
    for (cl_uint i = 0; i < count; i++) {
        TRY(check_memory(queue->context, objects[i]));
        TRY(check_shared(objects[i]));
    }
    return gl_enqueue(queue, type, count, objects, waits, event);
}

cl_int clEnqueueAcquireGLObjects(cl_command_queue command_queue, cl_uint num_objects, const cl_mem *mem_objects,
                                 cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    return enqueue(command_queue, CL_COMMAND_ACQUIRE_GL_OBJECTS, num_objects, mem_objects, WAITS, event);
}

cl_int clEnqueueReleaseGLObjects(cl_command_queue command_queue, cl_uint num_objects, const cl_mem *mem_objects,
                                 cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    return enqueue(command_queue, CL_COMMAND_RELEASE_GL_OBJECTS, num_objects, mem_objects, WAITS, event);
}

cl_event clCreateEventFromGLsyncKHR(cl_context context, cl_GLsync sync, cl_int *errcode_ret)
{
    cl_event event = NULL;
    cl_int code = check_gl_context(context);
    set_error(errcode_ret, code == CL_SUCCESS ? gl_create_fence_event(context, sync, &event) : code);
    return event;
}
