/* Programs on a CUDA device: their variables, and the versions of their kernels that the driver has loaded. */
#pragma once

#include "devices/cuda/card.h"
#include "util/settings.h"
#include "util/thread.h"

/* It lives as long as its program. */
struct kernel_version {
    struct kernel_version *next;
    struct cuda_kernel *kernel;
    struct ptx_variant variant;
    struct ptx_code code;
    bool is_hot;
    cu_module module;
    cu_function function;

    /* The engine's, and the only fields that change: a hot version and the first take turns in some timed launches. */
    unsigned trials_begun, trials_ended;
    uint64_t best_pace, best_pace_of_first; /* femtoseconds per work-item; 0 before any trial */
};

enum { WATCHED_ARGUMENTS = 64 };

struct cuda_kernel {
    struct cuda_program *program;
    const struct kernel_info *info;
    pthread_mutex_t making;                    /* held while a version is made for a caller who waits */
    _Atomic(struct kernel_version *) versions; /* newest first; read without a lock */

    pthread_mutex_t lock;     /* guards the rest, which is hot.c's */
    uint64_t heat, launches;  /* nanoseconds and launches without a hot version, since the last was made */
    atomic_uint hot_requests; /* also read without it */
    bool is_compiling, has_values;
    uint64_t changed_arguments, values[WATCHED_ARGUMENTS];
};

struct cuda_program {
    atomic_uint references;        /* the core's, and one for each compilation in the background */
    struct executable *executable; /* retained */
    struct card *card;
    enum hot_policy hot_policy;

    struct set_up variables_set_up;
    cu_address variables;

    size_t kernel_count;
    struct cuda_kernel kernels[]; /* and the initializer after them */
};

/* program.c */
cl_int cuda_load_program(cl_device_id device, struct executable *executable, void **loaded);
void cuda_unload_program(void *loaded);
void *cuda_find_kernel(void *loaded_program, size_t index);
/* Gets the PTX, has the driver load it, and adds it to the kernel's versions. On failure `log` says why. */
struct kernel_version *cuda_make_version(struct cuda_kernel *kernel, const struct ptx_variant *variant, bool is_hot,
                                         enum code_urgency urgency, struct bytes *log);
/* What `variables_set_up` runs. */
cl_int cuda_initialize_variables(void *loaded_program);

/* versions.c */
/* The variant that is right for every launch. */
struct ptx_variant cuda_general_variant(const struct cuda_kernel *kernel);
/* A version that is not hot, and assumes no more than the variant promises. It is made if there is none. */
cl_int cuda_get_version(struct cuda_kernel *kernel, const struct ptx_variant *variant, struct kernel_version **version);
/* What a launch promises that seldom changes from one to the next. */
struct ptx_variant cuda_first_variant(const struct cuda_kernel *kernel, const struct command *command);

/* geometry.c */
void cuda_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry);
/* For a kernel that cannot tell the difference: replaces groups that would leave most of the card idle. Returns
 * whether it did. */
bool cuda_regroup(const struct card *card, struct kernel_launch *geometry);
/* See `plain` in ptx_abi.h. */
bool cuda_is_plain(const struct card *card, const struct kernel_launch *geometry);
/* Launches as many grids as the geometry takes. The rest of `parameters` is filled in, and the card is entered. */
cu_result cuda_launch_grids(const struct kernel_version *version, const struct kernel_launch *geometry,
                            struct ptx_launch *parameters, cu_stream stream);

/* launch.c */
cl_int cuda_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command);

/* hot.c: these take a launch whose `code` is its first version. */
/* Under WEFT_HOT=now, makes its hot version. */
cl_int cuda_force_hot_version(const struct command *command);
/* The hot version that suits it, or NULL. */
struct kernel_version *cuda_find_hot_version(const struct command *command);
/* Counts time spent in the first version, and starts on a hot one when that is due. */
void cuda_add_heat(const struct command *command, uint64_t nanoseconds);
