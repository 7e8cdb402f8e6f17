/* The thread on which our OpenGL context is current, and the jobs that it runs in order. */
#pragma once

#include "core/gl/binding.h"
#include "core/gl/objects.h"

struct gl_job {
    struct list link;
    /* `gl` is NULL once the application has closed its display. */
    void (*run)(struct gl_job *job, const struct gl *gl);
};

void gl_post(struct gl_sharing *sharing, struct gl_job *job);
/* Runs `function` there and waits for its result. Without OpenGL, that is CL_INVALID_GL_OBJECT. */
cl_int gl_call(struct gl_sharing *sharing, cl_int (*function)(const struct gl *gl, void *argument), void *argument);
/* OpenGL's functions for the calling thread's own context, or NULL if it has none. */
const struct gl *gl_of_caller(const struct gl_sharing *sharing);
