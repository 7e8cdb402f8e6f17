/* Fuzzes the small files in which the machine describes itself: an .icd file, and those of cgroups and the processor.
 * The input is their texts, separated by NULs, in the order in which they are opened. No library is loaded. */
#include "devices/cpu/machine.h"
#include "devices/bridge/bridge.h"
#include "input.h"

#include <dlfcn.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __real_open(const char *path, int flags, mode_t mode);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    if (flags & O_CREAT)
        return __real_open(path, flags, mode);
    return has_input() ? file_in_memory(string_span(next_text())) : -1;
}

void *__wrap_library_open(const char *path)
{
    require(*path && !strpbrk(path, "\r\n"));
    return dlopen("/dev/null", RTLD_NOW);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void set_up(void)
{
    save_seed(NO_CHOICE, LITERAL("\xef\xbb\xbf\r\n /lib/libvendor.so \r\n\0"
                                 "0::/job\n\0max 100000\0"
                                 "150000 100000\0\0cpu MHz\t: 2000.0\n\0"
                                 "4:memory:/\n\0max\0"
                                 "1073741824"));
    save_seed(NO_CHOICE, LITERAL("libOpenCL.so.1\0"
                                 "3:cpu,cpuacct:/\n\0\0"
                                 "200000\0"
                                 "100000\0"
                                 "3000000"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    vendors_find_devices("vendor.icd", NULL);
    cpu_set_t cores;
    struct device_description description = {.compute_units = machine_usable_cores(&cores)};
    require(description.compute_units >= 1);
    if (!has_input())
        return 0; /* Asking the processor is slow in a virtual machine. */
    machine_describe(CPU_X86_64, &description);
    require(description.max_allocation_bytes <= description.memory_bytes);
    return 0;
}
