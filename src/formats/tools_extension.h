/* The library's private extension, through which the `weft` command does what OpenCL has no call for. It may change
 * with any release. Include OpenCL's header first. */
#pragma once

#include <stdbool.h>

/* Compiles the hot version of `kernel` for `local_size` (three sizes, or NULL for any), and describes what became of
 * it. The text lasts as long as the kernel's program. Source lines need the build option -g. */
typedef cl_int explain_kernel_function(cl_command_queue queue, cl_kernel kernel, const size_t *local_size,
                                       const char **text);
explain_kernel_function clExplainKernelWEFT;

/* Before the first build: has `reader` find all included files, on the thread that builds. It appends 16 bytes that are
 * the same under every path to a file, then its contents, or returns false if there is none. */
struct bytes;
typedef cl_int redirect_includes_function(bool (*reader)(const char *path, struct bytes *answer));
redirect_includes_function clRedirectIncludesWEFT;

struct offline_target {
    bool is_ptx;
    uint32_t number; /* an architecture, such as 90, or an `enum cpu_level` */
};

struct offline_order {
    const char *text; /* OpenCL C, or a module that has passed `spirv_prepare` */
    size_t size;
    bool is_spirv;
    const char *options;
    const struct offline_target *targets;
    size_t target_count;
};

/* Puts a program binary with machine code for each target into the empty `binary`. It needs no device. The errors are
 * those of clBuildProgram. */
typedef cl_int build_offline_function(const struct offline_order *order, struct bytes *binary, struct bytes *log);
build_offline_function clBuildOfflineWEFT;

/* For clGetDeviceInfo: the `enum cpu_level` of Weft's CPU device, as a cl_uint. */
enum { CL_DEVICE_CPU_LEVEL_WEFT = 0x57454620 };

/* For clGetKernelWorkGroupInfo: all that the device knows of the kernel, as `kernel_info_write` gives it. */
#define CL_KERNEL_RECORD_WEFT 0x7EF70001

/* For clGetContextInfo: how many bytes Weft has moved of its own accord, as a cl_ulong for the memory of each device of
 * the context and a last one for the host's. Memory that devices share counts for the first of them. */
enum { CL_CONTEXT_MOVED_BYTES_WEFT = 0x57454601 };

/* For clGetDeviceInfo on an `auto` device: a line for each member, the CPU first, with its label, a tab and its name.
 */
enum { CL_DEVICE_MEMBERS_WEFT = 0x57454602 };

/* For clGetDeviceInfo, of a remote device only: its server, as the text "HOST:PORT". */
enum { CL_DEVICE_SERVER_WEFT = 0x57454610 };
