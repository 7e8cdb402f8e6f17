/* Program objects, as kernels and devices see them. */
#pragma once

#include "core/executable.h"

#include "core/opencl.h"

/* While any kernel is attached, the program cannot be built again, so its executables stay as they are. Attaching
 * retains the program. It gives CL_INVALID_PROGRAM_EXECUTABLE if no device has an executable. */
cl_int program_attach_kernel(cl_program program);
void program_detach_kernel(cl_program program);

cl_context program_context(cl_program program);

/* Only while a kernel is attached. NULL if the program has no executable for `device`. A sub-device has its
 * parent's, unless it has one of its own. */
struct executable *program_executable(cl_program program, cl_device_id device);
