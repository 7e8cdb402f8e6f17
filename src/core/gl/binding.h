/* Our own OpenGL context, through GLX or EGL. */
#pragma once

#include "core/gl/sharing.h"

struct gl_binding {
    struct gl_origin origin;
    void *context;
    unsigned egl_api;
    bool is_embedded; /* OpenGL ES */
};

/* On the application's thread. If the application then closes its X display, `display_closes` is called first. */
cl_int gl_binding_create(struct gl_origin origin, void (*display_closes)(void *display), struct gl_binding *binding);
/* These two are for the thread that uses the context. */
bool gl_binding_make_current(const struct gl_binding *binding);
void gl_binding_destroy(const struct gl_binding *binding);

/* A function of OpenGL, which serves whichever context is current. */
void *gl_binding_function(const struct gl_binding *binding, const char *name);
/* Whether the calling thread has any context. */
bool gl_binding_thread_has_context(const struct gl_binding *binding);
