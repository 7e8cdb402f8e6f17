/* A small OpenCL driver for testing the bridge, in the manner of an FPGA's: an accelerator of the embedded profile with
 * no compiler, no information about arguments, little memory, and transfers only from aligned host memory.
 *
 * OFFLINE_VERSION is "1.0", "1.1" or "1.2". A call of a function that is newer than that aborts the process, as does
 * releasing a buffer before its sub-buffers, or using one of them while another queue writes the other. With
 * OFFLINE_AS_NVIDIA it has that vendor's id and habits: sub-buffers must be released newest first and not be made
 * during a transfer, the gap after a box must lie within its buffer, and host memory may lie anywhere.
 *
 * Its binaries are "OFFLINE", any bytes, and one last byte that makes the sum of all a multiple of 256. Each has the
 * kernels add(int *sum, int *a, int *b) and scale(long *data, long factor, local char *unused). Commands run at once.
 */
#pragma once

#include "formats/opencl_headers.h"

#include <CL/cl_icd.h>
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* Makes the named function return `code`, once, after `skipped` calls that succeed. With the name "command", a command
 * is accepted and then ends with that status. */
EXPORTED void offline_fail(const char *name, int skipped, cl_int code);
/* The bytes of all live buffers. */
EXPORTED size_t offline_allocated_bytes(void);
EXPORTED size_t offline_launch_count(void);
EXPORTED size_t offline_sub_buffer_count(void);
/* Makes every wait for an event take so long, and as NVIDIA every transfer too. */
EXPORTED void offline_delay_waits(unsigned microseconds);

enum { OFFLINE_MEMORY_BYTES = 1 << 20, OFFLINE_GROUP_SIZE = 64 };

/* The code that `name` has been told to fail with now, or CL_SUCCESS. */
cl_int told_failure(const char *name);
cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *own_size);
#define ANSWER(type, data) answer(&(type){data}, sizeof(type), room, value, own_size)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, value, own_size)

extern cl_icd_dispatch dispatch;
void add_work_functions(void);
