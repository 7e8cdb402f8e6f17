/* Builds a program ahead of time, for targets that need not be present. */
#pragma once

#include "core/opencl.h"
#include "formats/tools_extension.h"

/* As clBuildOfflineWEFT. */
cl_int offline_build(const struct offline_order *order, struct bytes *binary, struct bytes *log);
