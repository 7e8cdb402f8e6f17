/* See objects.h. */
#include "core/gl/objects.h"

#include "core/error.h"

/* Pixels cross in the form that they are stored in, so no value is converted. */
struct format {
    GLenum internal, layout, type;
    cl_image_format image;
};

// clang-format off
#define CHANNELS(suffix, integer, type, channel_type) \
    {GL_R##suffix, GL_RED##integer, GL_##type, {CL_R, CL_##channel_type}}, \
    {GL_RG##suffix, GL_RG##integer, GL_##type, {CL_RG, CL_##channel_type}}, \
    {GL_RGBA##suffix, GL_RGBA##integer, GL_##type, {CL_RGBA, CL_##channel_type}}

static const struct format formats[] = {
    CHANNELS(8, , UNSIGNED_BYTE, UNORM_INT8),
    CHANNELS(16, , UNSIGNED_SHORT, UNORM_INT16),
    CHANNELS(8_SNORM, , BYTE, SNORM_INT8),
    CHANNELS(16_SNORM, , SHORT, SNORM_INT16),
    CHANNELS(8UI, _INTEGER, UNSIGNED_BYTE, UNSIGNED_INT8),
    CHANNELS(16UI, _INTEGER, UNSIGNED_SHORT, UNSIGNED_INT16),
    CHANNELS(32UI, _INTEGER, UNSIGNED_INT, UNSIGNED_INT32),
    CHANNELS(8I, _INTEGER, BYTE, SIGNED_INT8),
    CHANNELS(16I, _INTEGER, SHORT, SIGNED_INT16),
    CHANNELS(32I, _INTEGER, INT, SIGNED_INT32),
    CHANNELS(16F, , HALF_FLOAT, HALF_FLOAT),
    CHANNELS(32F, , FLOAT, FLOAT),
    {GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, {CL_sRGBA, CL_UNORM_INT8}},
    /* Without a size. */
    {GL_RED, GL_RED, GL_UNSIGNED_BYTE, {CL_R, CL_UNORM_INT8}},
    {GL_RG, GL_RG, GL_UNSIGNED_BYTE, {CL_RG, CL_UNORM_INT8}},
    {GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE, {CL_RGBA, CL_UNORM_INT8}},
};
// clang-format on

static const struct format *find_format(GLenum internal)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].internal == internal)
            return &formats[i];
    return NULL;
}

void gl_objects_set_up(const struct gl *gl)
{
    gl->PixelStorei(GL_PACK_ALIGNMENT, 1);
    gl->PixelStorei(GL_UNPACK_ALIGNMENT, 1);
    if (!gl->is_embedded)
        gl->ClampColor(GL_CLAMP_READ_COLOR, GL_FALSE);
}

/* Returns the first error since the last call, and forgets all. A lost context has errors without end. */
static GLenum take_error(const struct gl *gl)
{
    enum { MAX_ERRORS = 16 };
    GLenum first = gl->GetError();
    for (int i = 0; first && i < MAX_ERRORS && gl->GetError(); i++)
        continue;
    return first;
}

static bool exists(const struct gl *gl, const struct gl_object *object)
{
    return (object->type == CL_GL_OBJECT_BUFFER         ? gl->IsBuffer
            : object->type == CL_GL_OBJECT_RENDERBUFFER ? gl->IsRenderbuffer
                                                        : gl->IsTexture)(object->name);
}

/* A binding keeps its object alive, so each ends with a `name` of 0. */
static void bind(const struct gl *gl, const struct gl_object *object, GLuint name)
{
    bool is_face = object->target >= GL_TEXTURE_CUBE_MAP_POSITIVE_X && object->target <= GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
    if (object->type == CL_GL_OBJECT_BUFFER)
        gl->BindBuffer(GL_COPY_READ_BUFFER, name);
    else if (object->type == CL_GL_OBJECT_RENDERBUFFER)
        gl->BindRenderbuffer(GL_RENDERBUFFER, name);
    else
        gl->BindTexture(is_face ? GL_TEXTURE_CUBE_MAP : object->target, name);
}

static GLint ask_texture(const struct gl *gl, const struct gl_object *object, GLenum name)
{
    GLint value = 0;
    gl->GetTexLevelParameteriv(object->target, object->level, name, &value);
    return value;
}

static GLint ask_renderbuffer(const struct gl *gl, GLenum name)
{
    GLint value = 0;
    gl->GetRenderbufferParameteriv(GL_RENDERBUFFER, name, &value);
    return value;
}

static cl_int describe_bound(const struct gl *gl, struct gl_object *object)
{
    object->height = object->depth = 1;
    GLint red_bits = 0;
    if (object->type == CL_GL_OBJECT_BUFFER) {
        GLint64 size = 0;
        gl->GetBufferParameteri64v(GL_COPY_READ_BUFFER, GL_BUFFER_SIZE, &size);
        object->width = (size_t)size;
    } else if (object->type == CL_GL_OBJECT_RENDERBUFFER) {
        REQUIRE(!ask_renderbuffer(gl, GL_RENDERBUFFER_SAMPLES), CL_INVALID_OPERATION,
                "renderbuffer %u has multiple samples", object->name);
        object->width = (size_t)ask_renderbuffer(gl, GL_RENDERBUFFER_WIDTH);
        object->height = (size_t)ask_renderbuffer(gl, GL_RENDERBUFFER_HEIGHT);
        object->internal_format = (GLenum)ask_renderbuffer(gl, GL_RENDERBUFFER_INTERNAL_FORMAT);
        red_bits = ask_renderbuffer(gl, GL_RENDERBUFFER_RED_SIZE);
    } else {
        object->width = (size_t)ask_texture(gl, object, GL_TEXTURE_WIDTH);
        REQUIRE(take_error(gl) != GL_INVALID_VALUE, CL_INVALID_MIP_LEVEL, "no such texture has a level %d",
                object->level);
        object->height = (size_t)ask_texture(gl, object, GL_TEXTURE_HEIGHT);
        object->depth = (size_t)ask_texture(gl, object, GL_TEXTURE_DEPTH);
        object->internal_format = (GLenum)ask_texture(gl, object, GL_TEXTURE_INTERNAL_FORMAT);
        red_bits = ask_texture(gl, object, GL_TEXTURE_RED_SIZE);
    }
    REQUIRE(object->width && object->height, CL_INVALID_GL_OBJECT, "OpenGL's object %u has no storage", object->name);
    if (object->type == CL_GL_OBJECT_BUFFER)
        return CL_SUCCESS;
    /* A format without a size may be stored in any. */
    const struct format *format = find_format(object->internal_format);
    REQUIRE(format && (format->internal != format->layout || red_bits == 8), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "OpenGL's format 0x%X has no equal in OpenCL", object->internal_format);
    object->format = format->image;
    return CL_SUCCESS;
}

/* Leaves the object bound, unless it is none of its type. */
static cl_int bind_and_describe(const struct gl *gl, struct gl_object *object)
{
    take_error(gl);
    REQUIRE(exists(gl, object), CL_INVALID_GL_OBJECT, "OpenGL has no object %u of that kind", object->name);
    bind(gl, object, object->name);
    REQUIRE(!take_error(gl), CL_INVALID_GL_OBJECT, "texture %u is not of that target", object->name);
    return describe_bound(gl, object);
}

cl_int gl_object_describe(const struct gl *gl, struct gl_object *object)
{
    cl_int code = bind_and_describe(gl, object);
    bind(gl, object, 0);
    return code;
}

/* For immutable storage, which may refuse a write, and for OpenGL ES, which reads only by mapping. */
static void copy_through_buffer(const struct gl *gl, GLintptr offset, char *bytes, size_t size, bool to_opengl)
{
    GLuint staging = 0;
    gl->GenBuffers(1, &staging);
    gl->BindBuffer(GL_COPY_WRITE_BUFFER, staging);
    gl->BufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)size, to_opengl ? bytes : NULL,
                   to_opengl ? GL_STREAM_COPY : GL_STREAM_READ);
    if (to_opengl) {
        gl->CopyBufferSubData(GL_COPY_WRITE_BUFFER, GL_COPY_READ_BUFFER, 0, offset, (GLsizeiptr)size);
    } else {
        gl->CopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, offset, 0, (GLsizeiptr)size);
        const void *mapped = gl->MapBufferRange(GL_COPY_WRITE_BUFFER, 0, (GLsizeiptr)size, GL_MAP_READ_BIT);
        if (mapped)
            memcpy(bytes, mapped, size);
    }
    gl->DeleteBuffers(1, &staging);
}

static void copy_buffer(const struct gl *gl, GLintptr offset, char *bytes, size_t size, bool to_opengl)
{
    if (to_opengl)
        gl->BufferSubData(GL_COPY_READ_BUFFER, offset, (GLsizeiptr)size, bytes);
    else if (!gl->is_embedded)
        gl->GetBufferSubData(GL_COPY_READ_BUFFER, offset, (GLsizeiptr)size, bytes);
    if (take_error(gl) || (gl->is_embedded && !to_opengl))
        copy_through_buffer(gl, offset, bytes, size, to_opengl);
}

static void copy_texture_buffer(const struct gl *gl, const struct gl_object *object, char *bytes, size_t size,
                                bool to_opengl)
{
    GLint offset = ask_texture(gl, object, GL_TEXTURE_BUFFER_OFFSET);
    /* Before OpenGL 4.3 there is no offset to ask for. */
    take_error(gl);
    gl->BindBuffer(GL_COPY_READ_BUFFER, (GLuint)ask_texture(gl, object, GL_TEXTURE_BUFFER_DATA_STORE_BINDING));
    copy_buffer(gl, offset, bytes, size, to_opengl);
    gl->BindBuffer(GL_COPY_READ_BUFFER, 0);
}

static bool is_three_dimensional(const struct gl_object *object)
{
    return object->type == CL_GL_OBJECT_TEXTURE3D || object->type == CL_GL_OBJECT_TEXTURE2D_ARRAY;
}

static GLuint bind_new_framebuffer(const struct gl *gl, GLenum target)
{
    GLuint framebuffer = 0;
    gl->GenFramebuffers(1, &framebuffer);
    gl->BindFramebuffer(target, framebuffer);
    return framebuffer;
}

/* The only way to read a renderbuffer, or anything under OpenGL ES. */
static void read_through_framebuffer(const struct gl *gl, const struct gl_object *object, char *bytes, size_t size)
{
    const struct format *format = find_format(object->internal_format);
    GLuint framebuffer = bind_new_framebuffer(gl, GL_READ_FRAMEBUFFER);
    for (size_t slice = 0; slice < object->depth; slice++) {
        if (object->type == CL_GL_OBJECT_RENDERBUFFER)
            gl->FramebufferRenderbuffer(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, object->name);
        else if (is_three_dimensional(object))
            gl->FramebufferTextureLayer(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, object->name, object->level,
                                        (GLint)slice);
        else
            gl->FramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, object->target, object->name,
                                     object->level);
        gl->ReadPixels(0, 0, (GLsizei)object->width, (GLsizei)object->height, format->layout, format->type,
                       bytes + slice * (size / object->depth));
    }
    gl->DeleteFramebuffers(1, &framebuffer);
}

/* A renderbuffer takes pixels only from another image. */
static void write_renderbuffer(const struct gl *gl, const struct gl_object *object, const char *bytes)
{
    const struct format *format = find_format(object->internal_format);
    GLsizei width = (GLsizei)object->width, height = (GLsizei)object->height;
    GLuint texture = 0;
    gl->GenTextures(1, &texture);
    gl->BindTexture(GL_TEXTURE_2D, texture);
    gl->TexImage2D(GL_TEXTURE_2D, 0, (GLint)format->internal, width, height, 0, format->layout, format->type, bytes);
    GLuint framebuffers[] = {bind_new_framebuffer(gl, GL_READ_FRAMEBUFFER),
                             bind_new_framebuffer(gl, GL_DRAW_FRAMEBUFFER)};
    gl->FramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    gl->FramebufferRenderbuffer(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, object->name);
    gl->BlitFramebuffer(0, 0, width, height, 0, 0, width, height, GL_COLOR_BUFFER_BIT, GL_NEAREST);
    gl->DeleteFramebuffers(COUNT_OF(framebuffers), framebuffers);
    gl->DeleteTextures(1, &texture);
}

static void write_texture(const struct gl *gl, const struct gl_object *object, const char *bytes)
{
    const struct format *format = find_format(object->internal_format);
    GLsizei width = (GLsizei)object->width, height = (GLsizei)object->height;
    if (object->type == CL_GL_OBJECT_TEXTURE1D)
        gl->TexSubImage1D(object->target, object->level, 0, width, format->layout, format->type, bytes);
    else if (is_three_dimensional(object))
        gl->TexSubImage3D(object->target, object->level, 0, 0, 0, width, height, (GLsizei)object->depth, format->layout,
                          format->type, bytes);
    else
        gl->TexSubImage2D(object->target, object->level, 0, 0, width, height, format->layout, format->type, bytes);
}

static cl_int bind_and_copy(const struct gl *gl, const struct gl_object *object, char *bytes, size_t size,
                            bool to_opengl)
{
    /* OpenGL would write as many bytes as the object has now. */
    struct gl_object now = *object;
    TRY(bind_and_describe(gl, &now));
    REQUIRE(now.width == object->width && now.height == object->height && now.depth == object->depth &&
                now.internal_format == object->internal_format,
            CL_INVALID_GL_OBJECT, "OpenGL's object %u has changed its size or format", object->name);
    const struct format *format = find_format(object->internal_format);
    if (object->type == CL_GL_OBJECT_BUFFER)
        copy_buffer(gl, 0, bytes, size, to_opengl);
    else if (object->type == CL_GL_OBJECT_TEXTURE_BUFFER)
        copy_texture_buffer(gl, object, bytes, size, to_opengl);
    else if (to_opengl)
        (object->type == CL_GL_OBJECT_RENDERBUFFER ? write_renderbuffer : write_texture)(gl, object, bytes);
    else if (object->type == CL_GL_OBJECT_RENDERBUFFER || gl->is_embedded)
        read_through_framebuffer(gl, object, bytes, size);
    else
        gl->GetTexImage(object->target, object->level, format->layout, format->type, bytes);
    GLenum error = take_error(gl);
    REQUIRE(!error, CL_INVALID_GL_OBJECT, "OpenGL refuses to copy its object %u, with error 0x%X", object->name, error);
    return CL_SUCCESS;
}

cl_int gl_object_copy(const struct gl *gl, const struct gl_object *object, char *bytes, size_t size, bool to_opengl)
{
    if (!exists(gl, object))
        return CL_SUCCESS;
    cl_int code = bind_and_copy(gl, object, bytes, size, to_opengl);
    bind(gl, object, 0);
    return code;
}
