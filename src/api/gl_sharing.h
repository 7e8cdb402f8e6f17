/* What making a context needs of sharing with OpenGL. */
#pragma once

#include "api/api.h"
#include "core/gl/sharing.h"

bool is_gl_property(cl_context_properties name);
/* The origin is all zeros if the properties ask for no sharing. */
cl_int read_gl_origin(const cl_context_properties *properties, struct gl_origin *origin);
