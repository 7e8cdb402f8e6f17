/* Which cores share a NUMA node or a cache, as sysfs tells. Only splitting a device asks. */
#include "devices/cpu/machine.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CORE_FOLDER "/sys/devices/system/cpu/cpu%u"

/* Widest first. */
enum { LEVEL_NODE, LEVEL_L3, LEVEL_L2, LEVEL_L1, LEVEL_CORE, LEVEL_COUNT };

/* Two cores share a level if they have the same number there. */
struct core {
    uint64_t groups[LEVEL_COUNT];
};

static uint64_t node_of(unsigned core)
{
    char path[64];
    (void)snprintf(path, sizeof path, CORE_FOLDER, core);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t node = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, "node", 4) == 0)
            node = strtoull(entry->d_name + 4, NULL, 10);
    closedir(folder);
    return node;
}

static struct core describe_core(unsigned number)
{
    struct core core = {{node_of(number), 0, number, number, number}};
    for (unsigned index = 0;; index++) {
        uint64_t level = machine_read_number(0, CORE_FOLDER "/cache/index%u/level", number, index);
        if (!level)
            return core;
        if (level <= 3)
            core.groups[LEVEL_CORE - level] =
                machine_read_number(number, CORE_FOLDER "/cache/index%u/shared_cpu_list", number, index);
    }
}

static int compare_cores(const void *left, const void *right)
{
    const struct core *a = left, *b = right;
    for (int level = 0; level < LEVEL_COUNT; level++)
        if (a->groups[level] != b->groups[level])
            return a->groups[level] < b->groups[level] ? -1 : 1;
    return 0;
}

/* For `free`. */
static struct core *order_cores(const cpu_set_t *set, size_t *count)
{
    struct core *cores = calloc((size_t)CPU_COUNT(set), sizeof *cores);
    if (!cores)
        return NULL;
    for (unsigned number = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, set))
            cores[(*count)++] = describe_core(number);
    qsort(cores, *count, sizeof *cores, compare_cores);
    return cores;
}

bool topology_narrow(cpu_set_t *cores, unsigned units, unsigned first, unsigned count)
{
    size_t total = 0;
    struct core *ordered = order_cores(cores, &total);
    if (!ordered)
        return false;
    size_t start = first * total / units, end = max_u64(start + 1, (first + count) * total / units);
    CPU_ZERO(cores);
    for (size_t i = start; i < end; i++)
        CPU_SET(ordered[i].groups[LEVEL_CORE], cores);
    free(ordered);
    return true;
}

unsigned topology_domain_units(const cpu_set_t *cores, unsigned units, cl_device_affinity_domain domain, unsigned first)
{
    int level = domain == CL_DEVICE_AFFINITY_DOMAIN_NUMA       ? LEVEL_NODE
                : domain == CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE ? LEVEL_L3
                : domain == CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE ? LEVEL_L2
                                                               : LEVEL_L1;
    size_t total = 0;
    struct core *ordered = order_cores(cores, &total);
    if (!ordered)
        return units - first;
    unsigned end = first + 1;
    while (end < units && ordered[end * total / units].groups[level] == ordered[first * total / units].groups[level])
        end++;
    free(ordered);
    return end - first;
}
