/* The back end for NVIDIA's cards. */
#pragma once

#include "core/backend.h"

extern const struct backend cuda_backend;
