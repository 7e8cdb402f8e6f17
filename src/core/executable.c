/* See executable.h. */
#include "core/executable.h"

#include "core/backend.h"
#include "core/compiler.h"
#include "core/trace.h"
#include "util/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct executable {
    atomic_uint references;
    struct bytes original;
    struct program_binary parts; /* these two point into `original` */
    struct program_info info;
    struct hash ir_hash;
    const struct foreign_functions *foreign; /* if set, `original` is a report */
    void *foreign_program;
    bool awaits_build;

    pthread_mutex_t lock; /* guards the rest */
    struct bytes codes;   /* machine_code records for the binary, until that is frozen */
    struct bytes extended;
    struct span frozen; /* `original`, `extended`, or empty until the first query */
};

static cl_int parse(struct executable *executable)
{
    const char *problem = program_binary_read(bytes_span(&executable->original), &executable->parts);
    REQUIRE(!problem, CL_INVALID_BINARY, "cannot use the binary: %s", problem);
    errno = 0;
    if (!program_info_read(executable->parts.info, &executable->info))
        return errno == ENOMEM ? OUT_OF_MEMORY() : FAIL(CL_INVALID_BINARY, "cannot read the kernels of the binary");
    executable->ir_hash = hash_span(executable->parts.ir);
    return CL_SUCCESS;
}

/* Takes the contents of `original`, also on failure. */
static struct executable *allocate(struct bytes *original)
{
    struct executable *executable = original->failed ? NULL : calloc(1, sizeof *executable);
    if (!executable) {
        bytes_free(original);
        return NULL;
    }
    atomic_init(&executable->references, 1);
    pthread_mutex_init(&executable->lock, NULL);
    executable->original = *original;
    *original = (struct bytes){0};
    return executable;
}

static cl_int deliver(cl_int code, struct executable *executable, struct executable **result)
{
    if (code == CL_SUCCESS)
        *result = executable;
    else
        executable_release(executable);
    return code;
}

cl_int executable_create(struct bytes *binary, bool imported, struct executable **result)
{
    struct executable *executable = allocate(binary);
    if (!executable)
        return OUT_OF_MEMORY();
    if (imported)
        executable->frozen = bytes_span(&executable->original);
    return deliver(parse(executable), executable, result);
}

static cl_int parse_report(struct executable *executable, struct bytes *log)
{
    struct driver_report report;
    bool is_whole = driver_report_read(bytes_span(&executable->original), &report);
    executable->info = report.info;
    executable->parts.type = report.type;
    REQUIRE(is_whole && (report.code != CL_SUCCESS || executable->foreign_program), CL_OUT_OF_RESOURCES,
            "cannot read the device's report on the build");
    bytes_append(log, report.log, strlen(report.log));
    return report.code;
}

cl_int executable_create_foreign(cl_device_id device, void *program, bool is_built, struct bytes *report,
                                 struct bytes *log, struct executable **result)
{
    struct executable *executable = allocate(report);
    if (!executable) {
        if (program)
            device->backend->foreign->release(program);
        return OUT_OF_MEMORY();
    }
    executable->foreign = device->backend->foreign;
    executable->foreign_program = program;
    executable->awaits_build = !is_built;
    return deliver(parse_report(executable, log), executable, result);
}

struct executable *executable_retain(struct executable *executable)
{
    if (executable)
        atomic_fetch_add_explicit(&executable->references, 1, memory_order_relaxed);
    return executable;
}

void executable_release(struct executable *executable)
{
    if (!executable || atomic_fetch_sub_explicit(&executable->references, 1, memory_order_acq_rel) != 1)
        return;
    if (executable->foreign_program)
        executable->foreign->release(executable->foreign_program);
    program_info_free(&executable->info);
    bytes_free(&executable->original);
    bytes_free(&executable->codes);
    bytes_free(&executable->extended);
    pthread_mutex_destroy(&executable->lock);
    free(executable);
}

enum binary_type executable_type(const struct executable *executable)
{
    return executable->parts.type;
}

bool executable_is_runnable(const struct executable *executable)
{
    return executable->parts.type == BINARY_EXECUTABLE && !executable->awaits_build;
}

void *executable_foreign(const struct executable *executable)
{
    return executable->foreign_program;
}

struct span executable_ir(const struct executable *executable)
{
    return executable->parts.ir;
}

const struct program_info *executable_info(const struct executable *executable)
{
    return &executable->info;
}

static void freeze(struct executable *executable)
{
    struct program_binary parts = executable->parts;
    parts.codes = bytes_span(&executable->codes);
    if (parts.codes.size)
        program_binary_write(&executable->extended, &parts);
    /* Without the code, the binary is just as valid. */
    bool has_code = executable->extended.size && !executable->extended.failed;
    executable->frozen = bytes_span(has_code ? &executable->extended : &executable->original);
    bytes_free(&executable->codes);
}

/* A driver that refuses the question has no binary. One that could not answer is asked again the next time. */
static cl_int fetch_binary(struct executable *executable)
{
    struct bytes *binary = &executable->extended;
    cl_int code = executable->foreign->binary(executable->foreign_program, binary);
    if (binary->failed || code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES ||
        code == CL_DEVICE_NOT_AVAILABLE) {
        bytes_free(binary);
        return FAIL(CL_OUT_OF_RESOURCES, "cannot get the binary from the device");
    }
    executable->frozen = code == CL_SUCCESS && binary->size ? bytes_span(binary) : string_span("");
    return CL_SUCCESS;
}

cl_int executable_binary(struct executable *executable, struct span *binary)
{
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&executable->lock);
    if (!executable->frozen.data && executable->foreign)
        code = fetch_binary(executable);
    else if (!executable->frozen.data)
        freeze(executable);
    *binary = executable->frozen;
    pthread_mutex_unlock(&executable->lock);
    return code;
}

static bool find_code(struct span records, const char *kernel, struct span variant, struct machine_code *found)
{
    for (struct reader reader = {.rest = records}; machine_code_read(&reader, found);)
        if (strcmp(found->kernel, kernel) == 0 && span_equal(found->variant, variant) && compiler_accepts(found))
            return true;
    return false;
}

static void keep_for_binary(struct executable *executable, const struct machine_code *code, struct span record)
{
    struct machine_code same;
    pthread_mutex_lock(&executable->lock);
    if (!executable->frozen.size && !find_code(bytes_span(&executable->codes), code->kernel, code->variant, &same))
        bytes_append(&executable->codes, record.data, record.size);
    pthread_mutex_unlock(&executable->lock);
}

bool executable_code(struct executable *executable, const struct kernel_info *kernel, struct span variant,
                     enum code_urgency urgency, struct bytes *code, struct bytes *log)
{
    struct machine_code found;
    struct bytes record = {0};
    bool present = find_code(executable->parts.codes, kernel->name, variant, &found);
    if (!present) {
        struct code_request request = {executable->parts.ir, variant, *kernel};
        uint64_t started = clock_nanoseconds();
        present = compiler_generate(&request, executable->ir_hash, urgency, &record, log) &&
                  machine_code_read(&(struct reader){.rest = bytes_span(&record)}, &found);
        if (trace_is_on && (present || urgency != CODE_IF_READY))
            trace_build(urgency == CODE_BACKGROUND ? BUILD_CODE_IN_BACKGROUND : BUILD_CODE, NULL, kernel->name, started,
                        present);
        if (present && urgency == CODE_NEEDED)
            keep_for_binary(executable, &found, bytes_span(&record));
    }
    if (present)
        bytes_append(code, found.code.data, found.code.size);
    bytes_free(&record);
    return present && !code->failed;
}
