/* Programs on a CPU device: their variables, and the versions of their kernels that are loaded. */
#pragma once

#include "devices/cpu/cpu.h"

/* One version of a kernel's machine code. It is constant, and lives as long as its program. */
struct kernel_version {
    struct kernel_version *next;
    struct cpu_kernel *kernel;
    struct kernel_variant variant;
    void *library;
    const struct kernel_code *code;
};

struct cpu_kernel {
    struct cpu_program *program;
    const struct kernel_info *info;
    pthread_mutex_t lock;                      /* held while a version is made, so that it is made once */
    _Atomic(struct kernel_version *) versions; /* newest first; read without the lock */

    /* Its latest launches of up to `brief_items` work-items, `brief_streak` in a row, were all brief. Only a hint. */
    _Atomic uint64_t brief_items;
    atomic_uint brief_streak;
};

struct cpu_program {
    struct executable *executable; /* retained */
    enum cpu_level level;
    uint32_t lanes;

    pthread_mutex_t lock; /* held while the variables are set up */
    atomic_bool has_variables;
    void *variables;

    size_t kernel_count;
    struct cpu_kernel kernels[]; /* and the initializer after them */
};

/* program.c */
cl_int cpu_load_program(cl_device_id device, struct executable *executable, void **loaded);
void cpu_unload_program(void *loaded);
void *cpu_find_kernel(void *loaded_program, size_t index);
/* Gets the code from the program and loads it. The caller adds the version to the kernel's list. */
cl_int cpu_load_version(struct cpu_kernel *kernel, const struct kernel_variant *variant, enum code_urgency urgency,
                        struct kernel_version **result);
/* Allocates and initialises the program's variables, unless that is done. */
cl_int cpu_set_up_variables(struct cpu_program *program);

/* versions.c: the version for a launch, which it may adjust to suit. */
cl_int cpu_choose_version(struct cpu_kernel *kernel, struct command *command, const struct kernel_version **version);
/* The version of exactly this variant. */
cl_int cpu_get_version(struct cpu_kernel *kernel, const struct kernel_variant *variant,
                       const struct kernel_version **version);

/* local_size.c */
void cpu_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry);

/* launch.c */
cl_int cpu_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command);
/* Runs work-groups in the calling thread, in its arena and OpenCL's floating-point mode. False if the arena cannot
 * be had. */
bool cpu_run_groups(const struct kernel_code *code, const struct kernel_launch *launch, uint64_t first, uint64_t count);
