/* What the entry points of programs share. */
#pragma once

#include "api/api.h"
#include "core/program.h"

/* A list of devices of the context, which may be absent. */
cl_int check_device_list(cl_context context, cl_uint count, const cl_device_id *devices);
