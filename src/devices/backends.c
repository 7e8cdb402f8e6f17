/* The kinds of device. */
#include "devices/bridge/bridge.h"
#include "devices/cpu/cpu.h"
#include "devices/cuda/cuda.h"
#include "devices/remote/remote.h"

const struct backend *const backends[] = {&cuda_backend, &cpu_backend, &bridge_backend, &remote_backend, NULL};
