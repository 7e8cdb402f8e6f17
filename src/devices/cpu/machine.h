/* What the machine offers this process: cores, memory, instructions, and which cores share what. */
#pragma once

#include "core/backend.h"

#include <sched.h>

/* Sets the affinity mask, and returns how many threads it and the cgroup's quota can keep busy. */
unsigned machine_usable_cores(cpu_set_t *cores);
/* Fills in all that depends on the machine. `compute_units` is set already. */
void machine_describe(enum cpu_level level, struct device_description *description);

/* The number that a small file begins with, or `otherwise`. */
__attribute__((format(printf, 2, 3))) uint64_t machine_read_number(uint64_t otherwise, const char *path_format, ...);

/* A device's `units` compute units are spread evenly over its cores, ordered so that those of one NUMA node or cache
 * are neighbours. */

/* Keeps the cores of `count` units from `first` on. False if out of memory. */
bool topology_narrow(cpu_set_t *cores, unsigned units, unsigned first, unsigned count);
/* How many units from `first` on share a domain: at least one. */
unsigned topology_domain_units(const cpu_set_t *cores, unsigned units, cl_device_affinity_domain domain,
                               unsigned first);
