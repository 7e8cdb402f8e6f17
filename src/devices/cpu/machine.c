/* Reads the limits of this process and the traits of the processor. */
#include "devices/cpu/machine.h"

#include "devices/cpu/processor.h"
#include "util/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

enum { MAX_GROUP_PRIVATE_BYTES = 256 << 20 };

/* As much of the file as fits, with a NUL; empty if it cannot be read. */
static void read_text(const char *path, char *text, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    text[length > 0 ? length : 0] = 0;
    if (file >= 0)
        close(file);
}

uint64_t machine_read_number(uint64_t otherwise, const char *path_format, ...)
{
    char path[PATH_MAX], text[32];
    va_list arguments;
    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return otherwise;
    read_text(path, text, sizeof text);
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : otherwise;
}

static uint64_t cgroup_cores(const char *folder)
{
    char path[PATH_MAX + sizeof "/cpu.max"], text[64], *rest;
    (void)snprintf(path, sizeof path, "%s/cpu.max", folder);
    read_text(path, text, sizeof text);
    uint64_t quota = strtoull(text, &rest, 10), period = strtoull(rest, NULL, 10);
    if (!*text) {
        quota = machine_read_number(0, "%s/cpu.cfs_quota_us", folder);
        period = quota ? machine_read_number(0, "%s/cpu.cfs_period_us", folder) : 0;
    }
    return quota && period ? divide_up(quota, period) : UINT64_MAX;
}

static uint64_t cgroup_memory(const char *folder)
{
    return min_u64(machine_read_number(UINT64_MAX, "%s/memory.max", folder),
                   machine_read_number(UINT64_MAX, "%s/memory.limit_in_bytes", folder));
}

static bool lists_controller(char *controllers, const char *controller)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), controller) == 0)
            return true;
    return false;
}

/* The least limit of this process's cgroup and its ancestors, under either version of cgroups. */
static uint64_t cgroup_limit(const char *controller, uint64_t (*limit_of)(const char *folder))
{
    char lines[4096], folder[PATH_MAX];
    read_text("/proc/self/cgroup", lines, sizeof lines);
    uint64_t least = UINT64_MAX;
    for (char *rest = lines; rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path)
            continue;
        bool is_unified = !*controllers;
        if (!is_unified && !lists_controller(controllers, controller))
            continue;
        (void)snprintf(folder, sizeof folder, CGROUP_ROOT "%s%s%s", is_unified ? "" : "/", is_unified ? "" : controller,
                       strcmp(path, "/") == 0 ? "" : path);
        for (; strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = 0)
            least = min_u64(least, limit_of(folder));
    }
    return least;
}

unsigned machine_usable_cores(cpu_set_t *cores)
{
    if (sched_getaffinity(0, sizeof *cores, cores) != 0) {
        CPU_ZERO(cores);
        for (long core = 0; core < CPU_SETSIZE && (core == 0 || core < sysconf(_SC_NPROCESSORS_ONLN)); core++)
            CPU_SET(core, cores);
    }
    return (unsigned)min_u64((uint64_t)CPU_COUNT(cores), cgroup_limit("cpu", cgroup_cores));
}

static cl_uint clock_megahertz(void)
{
    uint64_t kilohertz = machine_read_number(0, "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    if (kilohertz)
        return (cl_uint)(kilohertz / 1000);
    char text[512];
    read_text("/proc/cpuinfo", text, sizeof text);
    const char *line = strstr(text, "cpu MHz"), *colon = line ? strchr(line, ':') : NULL;
    return colon ? (cl_uint)strtoul(colon + 1, NULL, 10) : 0;
}

static uint64_t configured(int name, uint64_t otherwise)
{
    long value = sysconf(name);
    return value > 0 ? (uint64_t)value : otherwise;
}

void machine_describe(enum cpu_level level, struct device_description *description)
{
    processor_describe(description);
    description->clock_megahertz = clock_megahertz();
    description->vector_bytes = level == CPU_X86_64_V4 ? 64 : level == CPU_X86_64_V3 ? 32 : 16;
    description->cache_line_bytes = (cl_uint)configured(_SC_LEVEL1_DCACHE_LINESIZE, 64);
    description->cache_bytes = configured(_SC_LEVEL3_CACHE_SIZE, configured(_SC_LEVEL2_CACHE_SIZE, 1 << 20));

    /* The application needs memory too, often for a copy of its buffers. */
    uint64_t memory = min_u64(configured(_SC_PHYS_PAGES, 1 << 18) * configured(_SC_PAGESIZE, PAGE_BYTES),
                              cgroup_limit("memory", cgroup_memory));
    description->memory_bytes = round_up(memory / 4 * 3, HUGE_PAGE_BYTES);
    description->max_allocation_bytes = description->memory_bytes / 2;
    description->group_private_bytes =
        min_u64(MAX_GROUP_PRIVATE_BYTES, description->max_allocation_bytes / description->compute_units);
}
