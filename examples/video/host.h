/* The plain OpenCL that both programs here share. They use the first device, and know nothing of Weft. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

/* Defines `name` as the text of a file, so that the program needs nothing beside it. */
#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" KERNEL_FOLDER "/" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

#define CHECK(call) check(call, #call)

extern cl_command_queue queue;

/* Prints one line and exits. So does every function below, when it fails. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
void check(cl_int status, const char *what);
void *allocate(size_t bytes);
double seconds(void);

/* Makes `queue`, and builds the program that new_kernel draws on. */
void open_device(const char *source, const char *options);
const char *device_name(void);
cl_mem new_buffer(cl_mem_flags flags, size_t bytes, void *host);
cl_mem new_zeroed_buffer(size_t bytes);
/* `buffers` are its arguments, and end with NULL. */
cl_kernel new_kernel(const char *name, const cl_mem *buffers);
/* Waits for the queue, and releases all that the functions above made. */
void close_device(void);
