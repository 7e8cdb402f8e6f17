/* The kinds of device. */
#include "devices/cpu/cpu.h"

const struct backend *const backends[] = {&cpu_backend, NULL};
