/* The kinds of device. */
#include "devices/bridge/bridge.h"
#include "devices/cpu/cpu.h"

const struct backend *const backends[] = {&cpu_backend, &bridge_backend, NULL};
