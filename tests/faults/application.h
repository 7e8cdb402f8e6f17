/* An application that takes every error seriously, made of steps that each check their results.
 *
 * A call that fails is made again at once, with the same objects, and must then succeed. Where the error may be that of
 * an earlier command, the step returns it and starts again. */
#pragma once

#include "core/error.h"
#include "core/opencl.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_TEST_DEVICES = 4, MAX_OWNED = 256, ITEMS = 2048, BYTES = ITEMS * sizeof(cl_uint) };

struct application {
    cl_uint device_count;
    cl_device_id devices[MAX_TEST_DEVICES];
    cl_context context;
    cl_command_queue queues[MAX_TEST_DEVICES];
    cl_kernel kernels[MAX_TEST_DEVICES];
    cl_mem first, second; /* of BYTES each */
    cl_uint round;        /* rises with each start of a step, so that old contents never pass for a result */
    cl_uint input[ITEMS], output[ITEMS];
    void *owned[MAX_OWNED];
    size_t owned_count;
};

typedef cl_int step_function(struct application *application);

/* application.c */

struct step {
    const char *name;
    step_function *run;
};

/* Runs the steps, which end with NULL, releases all, and checks that nothing is left. */
_Noreturn void application_run(const struct step *const *steps);

__attribute__((format(printf, 2, 3))) void expect(bool condition, const char *format, ...);
/* Checks that a fault explains the error, and ends the faults. */
void note_error(cl_int code, const char *call);
/* Only a device that was lost excuses an error now. */
cl_int check_second_try(const struct application *application, cl_int code, const char *call);
/* Has the object released at the end. */
void own(struct application *application, void *handle);

/* These need a variable named `application`. */
#define CALL(call) \
    do { \
        cl_int first_code = (call); \
        if (first_code != CL_SUCCESS) { \
            note_error(first_code, #call); \
            TRY(check_second_try(application, (call), #call)); \
        } \
    } while (0)
/* The call leaves its error in `code`. */
#define OBTAIN(variable, call) \
    do { \
        cl_int code = CL_SUCCESS; \
        CALL(((variable) = (call), code)); \
    } while (0)
#define CREATE(variable, call) \
    do { \
        OBTAIN(variable, call); \
        own(application, variable); \
    } while (0)
#define ENQUEUE(event, function, ...) \
    do { \
        CALL(function(__VA_ARGS__, &(event))); \
        own(application, event); \
    } while (0)

/* Fails unless `count` values are `factor` times those of the input from `first` on, plus `addend`. */
void expect_values(const struct application *application, const cl_uint *values, size_t first, size_t count,
                   cl_uint factor, cl_uint addend);
/* Waits for the queue, and reads BYTES into `output`. */
cl_int read_back(struct application *application, cl_command_queue queue, cl_mem buffer);
cl_int write_input(struct application *application, cl_command_queue queue, cl_mem buffer);
/* How many of the process's mappings hold kernels' code. */
unsigned count_code_mappings(void);

/* memory_steps.c has those up to split_device, and program_steps.c the others. */
// clang-format off
#define STEPS(X) \
    X(open_devices) X(ask_questions) X(transfer) X(use_large_buffers) X(use_sub_buffers) X(map_buffers) X(use_images) \
    X(use_svm) X(use_unified_memory) X(use_events) X(split_device) \
    X(build_kernels) X(launch) X(replay_commands) X(use_kernel_features) X(print) X(include_files) X(compile_and_link) \
    X(fail_to_build) X(reload_binary) X(run_until_hot)
// clang-format on

#define X(name) step_function name;
STEPS(X)
#undef X
