/* Having the driver load PTX, and a program's variables. */
#include "devices/cuda/program.h"

#include "core/trace.h"
#include "util/log.h"
#include "util/thread.h"

#include <stdlib.h>

enum { DRIVER_LOG_BYTES = 4096 };

cl_int cuda_load_program(cl_device_id device, struct executable *executable, void **loaded)
{
    const struct program_info *info = executable_info(executable);
    struct cuda_program *program = calloc(1, sizeof *program + (info->kernel_count + 1) * sizeof(struct cuda_kernel));
    if (!program)
        return OUT_OF_MEMORY();
    program->references = 1;
    program->executable = executable_retain(executable);
    program->card = device->state;
    program->hot_policy = (enum hot_policy)setting_number(SETTING_HOT, HOT_WHEN_WARM);
    program->kernel_count = info->kernel_count;
    pthread_mutex_init(&program->variables_set_up.lock, NULL);
    for (size_t i = 0; i <= info->kernel_count; i++) {
        struct cuda_kernel *kernel = &program->kernels[i];
        kernel->program = program;
        kernel->info = i < info->kernel_count ? &info->kernels[i] : info->initializer;
        pthread_mutex_init(&kernel->making, NULL);
        pthread_mutex_init(&kernel->lock, NULL);
    }
    *loaded = program;
    return CL_SUCCESS;
}

void cuda_unload_program(void *loaded)
{
    struct cuda_program *program = loaded;
    if (--program->references)
        return;
    bool is_entered = card_enter(program->card);
    for (struct cuda_kernel *kernel = program->kernels; kernel <= program->kernels + program->kernel_count; kernel++) {
        for (struct kernel_version *version = kernel->versions, *next; version; version = next) {
            next = version->next;
            if (is_entered)
                cuda.cuModuleUnload(version->module);
            free(version);
        }
        pthread_mutex_destroy(&kernel->making);
        pthread_mutex_destroy(&kernel->lock);
    }
    if (is_entered && program->variables)
        cuda.cuMemFree(program->variables);
    if (is_entered)
        card_leave();
    pthread_mutex_destroy(&program->variables_set_up.lock);
    executable_release(program->executable);
    free(program);
}

void *cuda_find_kernel(void *loaded_program, size_t index)
{
    return &((struct cuda_program *)loaded_program)->kernels[index];
}

/* A kernel has to ask for more shared memory than the first cards had. */
static cu_result find_entry(struct kernel_version *version, int *registers)
{
    int shared_bytes = (int)card_attribute(version->kernel->program->card, CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    int static_bytes = 0;
    CU_TRY(cuda.cuModuleGetFunction(&version->function, version->module, PTX_ENTRY));
    CU_TRY(cuda.cuFuncGetAttribute(registers, CU_FUNC_ATTRIBUTE_NUM_REGS, version->function));
    CU_TRY(cuda.cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, version->function));
    return cuda.cuFuncSetAttribute(version->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   shared_bytes - static_bytes);
}

static cu_result load_entry(struct kernel_version *version, const char *ptx, int *registers,
                            char complaints[DRIVER_LOG_BYTES])
{
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {complaints, (void *)(DRIVER_LOG_BYTES - 1)}; /* NOLINT(performance-no-int-to-ptr) */
    cu_result result = cuda.cuModuleLoadDataEx(&version->module, ptx, COUNT_OF(options), options, values);
    cuda_guard_exit();
    if (result == CU_SUCCESS && (result = find_entry(version, registers)) != CU_SUCCESS)
        cuda.cuModuleUnload(version->module);
    return result;
}

static bool load_module(struct kernel_version *version, const char *ptx, int *registers, struct bytes *log)
{
    struct card *card = version->kernel->program->card;
    if (!card_enter(card)) {
        bytes_printf(log, "%s is lost", card->facts.name);
        return false;
    }
    char complaints[DRIVER_LOG_BYTES] = "";
    cu_result result = load_entry(version, ptx, registers, complaints);
    if (card_makes_room(card, result))
        result = load_entry(version, ptx, registers, complaints);
    if (result != CU_SUCCESS) {
        card_notice_fault(card);
        bytes_printf(log, "NVIDIA's driver says: %s\n%s", cuda_error_text(result), complaints);
    }
    card_leave();
    return result == CU_SUCCESS;
}

static bool read_code(struct span code, struct kernel_version *version, struct bytes *log)
{
    const struct kernel_info *info = version->kernel->info;
    bool is_valid = code.size > sizeof version->code;
    if (is_valid)
        memcpy(&version->code, code.data, sizeof version->code);
    is_valid = is_valid && version->code.groups_per_block && version->code.texture_count <= PTX_MAX_TEXTURES;
    for (uint32_t i = 0; is_valid && i < version->code.texture_count; i++)
        is_valid = version->code.textures[i].argument < info->argument_count;
    if (!is_valid)
        bytes_printf(log, "the code is not for a CUDA device");
    return is_valid;
}

struct kernel_version *cuda_make_version(struct cuda_kernel *kernel, const struct ptx_variant *variant, bool is_hot,
                                         enum code_urgency urgency, struct bytes *log)
{
    struct kernel_version *version = malloc(sizeof *version);
    if (!version)
        return NULL;
    *version = (struct kernel_version){.kernel = kernel, .variant = *variant, .is_hot = is_hot};
    struct bytes code = {0};
    int registers = 0;
    uint64_t start = clock_nanoseconds();
    bool has_code = executable_code(kernel->program->executable, kernel->info,
                                    (struct span){(const char *)variant, sizeof *variant}, urgency, &code, log) &&
                    read_code(bytes_span(&code), version, log);
    uint64_t compiled = clock_nanoseconds();
    bool is_loaded = has_code && load_module(version, code.data + sizeof version->code, &registers, log);
    bytes_free(&code);
    if (has_code && trace_is_on)
        trace_build(urgency == CODE_BACKGROUND ? BUILD_CODE_IN_BACKGROUND : BUILD_CODE, NULL, kernel->info->name,
                    compiled, is_loaded);
    if (!is_loaded) {
        free(version);
        return NULL;
    }
    log_message(LOG_INFO, "kernel %s: %s version, %d registers, after %.1f ms and %.1f ms in the driver",
                kernel->info->name, is_hot ? "hot" : "first", registers, (double)(compiled - start) / 1e6,
                (double)(clock_nanoseconds() - compiled) / 1e6);
    if (log->size)
        log_message(LOG_DEBUG, "%s", log->data);
    version->next = kernel->versions;
    while (!atomic_compare_exchange_weak(&kernel->versions, &version->next, version))
        continue;
    return version;
}

static const struct kernel_launch one_item = {
    .global_size = {1, 1, 1}, .group_count = {1, 1, 1}, .local_size = {1, 1, 1}, .work_dim = 1};

static cu_result run_initializer(struct cuda_program *program, const struct kernel_version *initializer)
{
    struct card *card = program->card;
    uint64_t size = max_u64(executable_info(program->executable)->variable_bytes, 1);
    if (!program->variables)
        CU_TRY(card_allocate(card, size, &program->variables));
    CU_TRY(cuda.cuMemsetD8Async(program->variables, 0, size, card->set_up_stream));
    struct ptx_launch parameters = {.program_variables = program->variables};
    if (initializer)
        CU_TRY(cuda_launch_grids(initializer, &one_item, &parameters, card->set_up_stream));
    return cuda.cuStreamSynchronize(card->set_up_stream);
}

cl_int cuda_initialize_variables(void *loaded_program)
{
    struct cuda_program *program = loaded_program;
    const struct program_info *info = executable_info(program->executable);
    if (!info->variable_bytes && !info->initializer)
        return CL_SUCCESS;
    struct kernel_version *initializer = NULL;
    struct cuda_kernel *kernel = &program->kernels[program->kernel_count];
    struct ptx_variant general = cuda_general_variant(kernel);
    if (info->initializer)
        TRY(cuda_get_version(kernel, &general, &initializer));
    REQUIRE(card_enter(program->card), CL_OUT_OF_RESOURCES, "%s is lost", program->card->facts.name);
    cl_int code = card_check(program->card, run_initializer(program, initializer), "set up the program's variables");
    card_leave();
    return code;
}
