/* Programs on a CPU device: their variables, and the versions of their kernels that are loaded. */
#pragma once

#include "devices/cpu/cpu.h"
#include "util/settings.h"
#include "util/thread.h"

#include <string.h>

/* One version of a kernel's machine code. It lives as long as its program. */
struct kernel_version {
    struct kernel_version *next;
    struct cpu_kernel *kernel;
    struct kernel_variant variant;
    void *library;
    const struct kernel_code *code;
    const struct check_tables *checks; /* if the variant is checked */
    uint64_t nanoseconds_to_make;

    /* Hints for hot.c, and the only fields that change. */
    _Atomic(struct kernel_version *) rival; /* the same but for `second_choice`, once that is made */
    _Atomic uint64_t nanoseconds_run;
    _Atomic uint64_t best_pace; /* picoseconds per work-item, since it has had a rival; 0 before */
    atomic_uint trials;
};

enum { WATCHED_ARGUMENTS = 32 };

struct cpu_kernel {
    struct cpu_program *program;
    const struct kernel_info *info;
    pthread_mutex_t lock;                      /* held while a version is made, so that it is made once */
    _Atomic(struct kernel_version *) versions; /* newest first; read without the lock */

    /* Its latest launches of up to `brief_items` work-items, and with decisive arguments of up to so many bits,
     * `brief_streak` in a row, were all brief. Only a hint. */
    _Atomic uint64_t brief_items;
    atomic_uchar brief_argument_bits[WATCHED_ARGUMENTS];
    atomic_uint brief_streak;

    /* Hints for hot.c. */
    _Atomic uint64_t heat; /* nanoseconds run without a hot version since the last was made */
    atomic_uint hot_requests;
    atomic_bool is_compiling, has_argument_values;
    _Atomic uint32_t changed_arguments;
    _Atomic uint64_t argument_values[WATCHED_ARGUMENTS]; /* at the first launch */
};

/* Zero-extended. */
static inline uint64_t cpu_integer_argument(const struct cpu_kernel *kernel, int index, const char *block)
{
    const struct argument_info *argument = &kernel->info->arguments[index];
    uint64_t value = 0;
    memcpy(&value, block + argument->offset, min_u64(argument->size, sizeof value));
    return value;
}

struct cpu_program {
    atomic_uint references;        /* the core's, and one for each compilation in the background */
    struct executable *executable; /* retained */
    enum cpu_level level;
    uint32_t lanes;
    enum hot_policy hot_policy;
    bool is_checked; /* under weft check */
    uint64_t arena_limit;

    struct set_up variables_set_up;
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
/* What `variables_set_up` runs. */
cl_int cpu_initialize_variables(void *loaded_program);

/* versions.c: the first version for a launch, which is right whatever its arguments. */
cl_int cpu_choose_version(struct cpu_kernel *kernel, struct command *command, struct kernel_version **version);
/* What every launch of this geometry can promise. */
struct kernel_variant cpu_first_variant(const struct cpu_kernel *kernel, const struct kernel_launch *geometry,
                                        bool small);
/* The version of exactly this variant. */
cl_int cpu_get_version(struct cpu_kernel *kernel, const struct kernel_variant *variant,
                       struct kernel_version **version);

/* NULL if it has not been made. */
struct kernel_version *cpu_find_version(const struct cpu_kernel *kernel, const struct kernel_variant *variant);
void cpu_publish_version(struct kernel_version *version);

/* hot.c: these take a launch that has been handed over. */
/* The hot version that suits it if that is ready, else its first. NULL if a forced hot version cannot be made. */
struct kernel_version *cpu_best_version(struct command *command);
/* Counts time spent in the first version, and starts on a hot one when it is due. Returns whether one may yet come. */
bool cpu_add_heat(struct command *command, uint64_t nanoseconds);

/* Notes how long a whole launch took in the version that it started with. */
void cpu_note_duration(struct command *command, struct kernel_version *version, uint64_t nanoseconds);

/* Compiles the hot version that a large launch of this local size would get. */
cl_int cpu_explain(void *loaded_kernel, const struct kernel_launch *geometry, const char **text);

/* local_size.c */
bool cpu_may_regroup(const struct kernel_code *code, const struct kernel_launch *geometry);
/* Gives a launch the groups that suit the code best, if the kernel cannot tell the difference. */
void cpu_regroup(const struct kernel_code *code, unsigned threads, bool is_brief, struct kernel_launch *geometry);
void cpu_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry);

/* launch.c */
cl_int cpu_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command);
/* Runs work-groups in the calling thread, in its arena and OpenCL's floating-point mode. False if the arena cannot
 * be had. */
bool cpu_run_groups(struct kernel_version *version, const struct kernel_launch *launch, uint64_t first, uint64_t count);
