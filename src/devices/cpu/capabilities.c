/* What the CPU device offers on every machine: its kinds of memory and its fixed limits. */
#include "devices/cpu/cpu.h"

void cpu_describe_features(struct device_description *description)
{
    describe_own_features(description);
    description->type = CL_DEVICE_TYPE_CPU;
    description->local_bytes = 1 << 20;
    description->constant_bytes = 16 << 20;
    description->local_memory_type = CL_GLOBAL;
    description->shares_host_memory = CL_TRUE;
    description->svm = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER |
                       CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS;
    description->execution = CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL;
    description->max_group_size = KERNEL_MAX_GROUP_SIZE;
    description->affinity_domains = CL_DEVICE_AFFINITY_DOMAIN_NUMA | CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE |
                                    CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE | CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE |
                                    CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
}
