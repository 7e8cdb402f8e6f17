/* Loading machine code into the process, and a program's variables. */
#include "devices/cpu/program.h"

#include "devices/cpu/check/check.h"
#include "util/file.h"
#include "util/library.h"
#include "util/log.h"
#include "util/pages.h"
#include "util/settings.h"
#include "util/thread.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

cl_int cpu_load_program(cl_device_id device, struct executable *executable, void **loaded)
{
    const struct cpu_device *cpu = device->state;
    const struct program_info *info = executable_info(executable);
    struct cpu_program *program = calloc(1, sizeof *program + (info->kernel_count + 1) * sizeof(struct cpu_kernel));
    if (!program)
        return OUT_OF_MEMORY();
    program->executable = executable_retain(executable);
    program->level = cpu->level;
    program->lanes = cpu->lanes;
    program->references = 1;
    program->is_checked = setting_text(SETTING_CHECK);
    program->hot_policy = program->is_checked ? HOT_NEVER : (enum hot_policy)setting_number(SETTING_HOT, HOT_WHEN_WARM);
    /* Padded rows, and values that live across barriers, come on top of the private arrays. */
    program->arena_limit = 2 * device->description.group_private_bytes + device->description.local_bytes;
    program->kernel_count = info->kernel_count;
    pthread_mutex_init(&program->variables_set_up.lock, NULL);
    for (size_t i = 0; i <= info->kernel_count; i++) {
        program->kernels[i].program = program;
        program->kernels[i].info = i < info->kernel_count ? &info->kernels[i] : info->initializer;
        pthread_mutex_init(&program->kernels[i].lock, NULL);
    }
    *loaded = program;
    return CL_SUCCESS;
}

void cpu_unload_program(void *loaded)
{
    struct cpu_program *program = loaded;
    if (--program->references)
        return;
    for (size_t i = 0; i <= program->kernel_count; i++) {
        for (struct kernel_version *version = program->kernels[i].versions, *next; version; version = next) {
            next = version->next;
            library_close(version->library);
            free(version);
        }
        pthread_mutex_destroy(&program->kernels[i].lock);
    }
    pages_free(program->variables, executable_info(program->executable)->variable_bytes);
    pthread_mutex_destroy(&program->variables_set_up.lock);
    executable_release(program->executable);
    free(program);
}

void *cpu_find_kernel(void *loaded_program, size_t index)
{
    return &((struct cpu_program *)loaded_program)->kernels[index];
}

/* dlopen answers a name that it has seen with the old object, and descriptors are reused. So the path spells a
 * serial number in binary, with steps that lead nowhere. It names the process by number, because a debugger opens the
 * path too, and "self" would be the debugger. */
static void append_unique_path(struct bytes *path, int file)
{
    static _Atomic uint64_t last_serial;
    char process[32] = "";
    bool has_number = readlink("/proc/self", process, sizeof process - 1) > 0;
    bytes_printf(path, "/proc/%s/fd/", has_number ? process : "self");
    for (uint64_t serial = ++last_serial; serial; serial /= 2)
        bytes_printf(path, "%s", serial % 2 ? "./" : ".//");
    bytes_printf(path, "%d", file);
}

static void *open_library(struct span code, struct bytes *log)
{
    int file = file_in_memory(code);
    void *library = NULL;
    struct bytes path = {0};
    append_unique_path(&path, file);
    if (file < 0 || path.failed)
        bytes_printf(log, "cannot put the code in memory: %m");
    else if (!(library = library_open(path.data)))
        bytes_printf(log, "cannot load the code: %s", dlerror());
    bytes_free(&path);
    if (file >= 0)
        close(file);
    return library;
}

static bool get_code(const struct cpu_kernel *kernel, struct kernel_variant variant, enum code_urgency urgency,
                     struct bytes *code, struct bytes *log)
{
    return executable_code(kernel->program->executable, kernel->info,
                           (struct span){(const char *)&variant, sizeof variant}, urgency, code, log);
}

/* Where there is no compiler, a binary from `weft build` may hold a version that promises less, or is for a lower
 * level. */
static bool get_stand_in(const struct cpu_kernel *kernel, struct kernel_variant wanted, struct bytes *code)
{
    struct bytes log = {0};
    bool found = false;
    uint32_t lowest = wanted.level == CPU_AARCH64 ? CPU_AARCH64 : CPU_X86_64;
    for (uint32_t level = wanted.level + 1; !found && !wanted.explain && level-- > lowest;) {
        wanted.level = level;
        found = get_code(kernel, wanted, CODE_IF_READY, code, &log) ||
                get_code(kernel, (struct kernel_variant){.level = level}, CODE_IF_READY, code, &log);
    }
    bytes_free(&log);
    return found;
}

static bool load(struct kernel_version *version, enum code_urgency urgency, struct bytes *log)
{
    struct bytes code = {0};
    if (get_code(version->kernel, version->variant, urgency, &code, log) ||
        (urgency == CODE_NEEDED && get_stand_in(version->kernel, version->variant, &code)))
        version->library = open_library(bytes_span(&code), log);
    bytes_free(&code);
    if (!version->library)
        return false;
    version->code = dlsym(version->library, KERNEL_CODE_SYMBOL);
    if (version->variant.checked && !check_load_version(version))
        version->code = NULL;
    if (!version->code) {
        bytes_printf(log, "the code lacks " KERNEL_CODE_SYMBOL);
        library_close(version->library);
    }
    return version->code;
}

cl_int cpu_load_version(struct cpu_kernel *kernel, const struct kernel_variant *variant, enum code_urgency urgency,
                        struct kernel_version **result)
{
    struct kernel_version *version = malloc(sizeof *version);
    if (!version)
        return OUT_OF_MEMORY();
    *version = (struct kernel_version){.kernel = kernel, .variant = *variant};
    struct bytes log = {0};
    cl_int code = CL_SUCCESS;
    uint64_t start = clock_nanoseconds();
    if (load(version, urgency, &log)) {
        version->nanoseconds_to_make = clock_nanoseconds() - start;
        log_message(LOG_INFO, "kernel %s: %s version, %" PRIu64 " x %" PRIu64 " work-items at once, after %.1f ms",
                    kernel->info->name, variant->hot ? "hot" : "first", version->code->tile[0], version->code->tile[1],
                    (double)version->nanoseconds_to_make / 1e6);
        if (log.size)
            log_message(LOG_DEBUG, "%s", log.data);
        *result = version;
    } else {
        free(version);
        code = urgency == CODE_NEEDED ? FAIL(CL_OUT_OF_RESOURCES, "no code for kernel %s: %s", kernel->info->name,
                                             log.data ? log.data : "out of memory")
                                      : CL_OUT_OF_RESOURCES;
    }
    bytes_free(&log);
    return code;
}

cl_int cpu_initialize_variables(void *loaded_program)
{
    struct cpu_program *program = loaded_program;
    const struct program_info *info = executable_info(program->executable);
    if (info->variable_bytes && !program->variables)
        REQUIRE(program->variables = pages_allocate(info->variable_bytes), CL_OUT_OF_RESOURCES,
                "cannot allocate %" PRIu64 " bytes for the program's variables", info->variable_bytes);
    if (!info->initializer)
        return CL_SUCCESS;
    struct kernel_version *version = NULL;
    struct kernel_variant variant = {.level = program->level, .lanes = 1};
    TRY(cpu_get_version(&program->kernels[program->kernel_count], &variant, &version));
    struct kernel_launch launch = {.global_size = {1, 1, 1},
                                   .group_count = {1, 1, 1},
                                   .local_size = {1, 1, 1},
                                   .work_dim = 1,
                                   .program_variables = program->variables};
    REQUIRE(cpu_run_groups(version, &launch, 0, 1), CL_OUT_OF_RESOURCES,
            "no memory to initialise the program's variables");
    return CL_SUCCESS;
}
