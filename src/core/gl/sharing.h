/* Sharing with OpenGL, by copying at acquire and release. A context that shares has an OpenGL context of its own in the
 * application's share group, current on a thread of its own, so the application's state and threads are left alone.
 * The libraries of OpenGL are loaded only here. */
#pragma once

#include "core/queue.h"

/* What the properties of a context name. Exactly one of the displays is set. */
struct gl_origin {
    void *context, *glx_display, *egl_display;
};

/* The OpenGL object behind a memory object. */
struct gl_object {
    cl_gl_object_type type;
    cl_GLuint name;
    cl_GLenum target; /* of a texture, as the application gave it */
    cl_GLint level;

    /* Set by gl_describe. */
    cl_GLenum internal_format; /* 0 for a buffer */
    cl_image_format format;
    size_t width, height, depth; /* a buffer's width is in bytes; the layers of a 1D array are its height */
};

/* The caller closes `*result`, also after a failure. */
cl_int gl_sharing_open(struct gl_origin origin, struct gl_sharing **result);
/* On any thread. Does nothing with NULL. */
void gl_sharing_close(struct gl_sharing *sharing);

/* Completes `object` from its first four fields. The errors are those of clCreateFromGLTexture. */
cl_int gl_describe(struct gl_sharing *sharing, struct gl_object *object);
/* Enqueues an acquire or a release of memory objects that have a `gl_object`. */
cl_int gl_enqueue(cl_command_queue queue, cl_command_type type, cl_uint count, const cl_mem *objects,
                  struct waits waits, cl_event *event);
cl_int gl_create_fence_event(cl_context context, cl_GLsync sync, cl_event *result);
