/* Describing OpenGL's objects, and copying their contents. All of it runs in our own context. */
#pragma once

#include "core/gl/sharing.h"

#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>

// clang-format off
#define GL_FUNCTIONS(X) \
    X(GetError) X(Flush) X(Finish) X(PixelStorei) X(ClampColor) \
    X(IsBuffer) X(BindBuffer) X(GetBufferParameteri64v) X(MapBufferRange) X(BufferSubData) \
    X(GetBufferSubData) X(GenBuffers) X(DeleteBuffers) X(BufferData) X(CopyBufferSubData) \
    X(IsTexture) X(GenTextures) X(DeleteTextures) X(BindTexture) X(GetTexLevelParameteriv) X(GetTexImage) \
    X(TexImage2D) X(TexSubImage1D) X(TexSubImage2D) X(TexSubImage3D) \
    X(IsRenderbuffer) X(BindRenderbuffer) X(GetRenderbufferParameteriv) \
    X(GenFramebuffers) X(DeleteFramebuffers) X(BindFramebuffer) X(FramebufferRenderbuffer) X(FramebufferTexture2D) \
    X(FramebufferTextureLayer) X(ReadPixels) X(BlitFramebuffer) \
    X(IsSync) X(FenceSync) X(WaitSync) X(ClientWaitSync) X(DeleteSync)
// clang-format on

struct gl {
#define X(name) __typeof__(gl##name) *(name);
    GL_FUNCTIONS(X)
#undef X
    bool is_embedded; /* OpenGL ES */
};

/* Once, in a new context. */
void gl_objects_set_up(const struct gl *gl);
cl_int gl_object_describe(const struct gl *gl, struct gl_object *object);
/* `bytes` are tightly packed. An object that the application has deleted is skipped. */
cl_int gl_object_copy(const struct gl *gl, const struct gl_object *object, char *bytes, size_t size, bool to_opengl);
