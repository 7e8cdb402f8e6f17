/* See program_binary.h. */
#include "formats/program_binary.h"

#include "formats/kernel_abi.h"
#include "formats/kernel_image.h"
#include "util/arithmetic.h"

#include <stdlib.h>

enum { FORMAT_VERSION = 1 };
enum { FLAG_UNIFORM_GROUPS = 1, FLAG_PRINTF = 2, FLAG_FLUSHES_DENORMALS = 4, FLAG_NO_ARGUMENT_INFO = 8 };

static const char magic[8] = {'W', 'E', 'F', 'T', 'P', 'R', 'O', 'G'};

void program_binary_write(struct bytes *out, const struct program_binary *binary)
{
    bytes_append(out, magic, sizeof magic);
    bytes_append_u32(out, FORMAT_VERSION);
    bytes_append_u32(out, binary->type);
    bytes_append_block(out, binary->ir.data, binary->ir.size);
    bytes_append_block(out, binary->info.data, binary->info.size);
    bytes_append_block(out, binary->codes.data, binary->codes.size);
    checksum_append(out);
}

const char *program_binary_read(struct span data, struct program_binary *binary)
{
    struct reader reader = {.rest = data};
    const void *start = read_bytes(&reader, sizeof magic);
    if (!start || memcmp(start, magic, sizeof magic) != 0)
        return "it is not a program binary of Weft";
    if (read_u32(&reader) > FORMAT_VERSION)
        return "it is from a later release of Weft";
    binary->type = read_u32(&reader);
    binary->ir = read_block(&reader);
    binary->info = read_block(&reader);
    binary->codes = read_block(&reader);
    bool known = binary->type == BINARY_OBJECT || binary->type == BINARY_LIBRARY || binary->type == BINARY_EXECUTABLE;
    if (reader.failed || reader.rest.size != sizeof(struct hash) || !known || !checksum_remove(&data))
        return "it is damaged";
    return NULL;
}

void machine_code_write(struct bytes *out, const struct machine_code *code)
{
    bytes_append_string(out, code->release);
    bytes_append_hash(out, code->compiler);
    bytes_append_string(out, code->kernel);
    bytes_append_block(out, code->variant.data, code->variant.size);
    bytes_append_block(out, code->code.data, code->code.size);
}

bool machine_code_read(struct reader *reader, struct machine_code *code)
{
    code->release = read_string(reader);
    code->compiler = read_hash(reader);
    code->kernel = read_string(reader);
    code->variant = read_block(reader);
    code->code = read_block(reader);
    return !reader->failed;
}

void kernel_info_write(struct bytes *out, const struct kernel_info *kernel)
{
    bytes_append_string(out, kernel->name);
    bytes_append_string(out, kernel->attributes);
    for (int i = 0; i < 3; i++)
        bytes_append_u32(out, kernel->required_local_size[i]);
    bytes_append_u32(out, kernel->sub_group_size);
    bytes_append_u64(out, kernel->local_bytes);
    bytes_append_u64(out, kernel->private_bytes);
    bytes_append_u32(out, (kernel->needs_uniform_groups ? FLAG_UNIFORM_GROUPS : 0) |
                              (kernel->uses_printf ? FLAG_PRINTF : 0) |
                              (kernel->flushes_denormals ? FLAG_FLUSHES_DENORMALS : 0) |
                              (kernel->lacks_argument_info ? FLAG_NO_ARGUMENT_INFO : 0));
    bytes_append_u32(out, kernel->argument_bytes);
    bytes_append_u32(out, kernel->argument_count);
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        const struct argument_info *argument = &kernel->arguments[i];
        bytes_append_u32(out, argument->kind);
        bytes_append_u32(out, argument->offset);
        bytes_append_u32(out, argument->size);
        bytes_append_u32(out, argument->may_write);
        bytes_append_u32(out, argument->access_qualifier);
        bytes_append_u32(out, argument->type_qualifier);
        bytes_append_string(out, argument->name);
        bytes_append_string(out, argument->type_name);
    }
}

/* Reads a count and allocates that many zeroed records, of which each takes at least a word of the input. */
static void *read_array(struct reader *reader, size_t record_size, uint32_t *count)
{
    uint32_t wanted = read_u32(reader);
    void *array = wanted <= reader->rest.size / 4 ? calloc((size_t)wanted + 1, record_size) : NULL;
    reader->failed |= !array;
    *count = array ? wanted : 0;
    return array;
}

bool kernel_info_read(struct reader *reader, struct kernel_info *kernel)
{
    kernel->name = read_string(reader);
    kernel->attributes = read_string(reader);
    for (int i = 0; i < 3; i++)
        kernel->required_local_size[i] = read_u32(reader);
    kernel->sub_group_size = read_u32(reader);
    kernel->local_bytes = read_u64(reader);
    kernel->private_bytes = read_u64(reader);
    uint32_t flags = read_u32(reader);
    kernel->needs_uniform_groups = flags & FLAG_UNIFORM_GROUPS;
    kernel->uses_printf = flags & FLAG_PRINTF;
    kernel->flushes_denormals = flags & FLAG_FLUSHES_DENORMALS;
    kernel->lacks_argument_info = flags & FLAG_NO_ARGUMENT_INFO;
    kernel->argument_bytes = read_u32(reader);
    kernel->arguments = read_array(reader, sizeof *kernel->arguments, &kernel->argument_count);
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        struct argument_info *argument = &kernel->arguments[i];
        argument->kind = read_u32(reader);
        argument->offset = read_u32(reader);
        argument->size = read_u32(reader);
        argument->may_write = read_u32(reader);
        argument->access_qualifier = read_u32(reader);
        argument->type_qualifier = read_u32(reader);
        argument->name = read_string(reader);
        argument->type_name = read_string(reader);
        if (argument->kind > ARGUMENT_SAMPLER || (uint64_t)argument->offset + argument->size > kernel->argument_bytes)
            return false;
    }
    return !reader->failed;
}

void program_info_write(struct bytes *out, const struct program_info *info)
{
    bytes_append_u32(out, info->kernel_count);
    for (uint32_t i = 0; i < info->kernel_count; i++)
        kernel_info_write(out, &info->kernels[i]);
    bytes_append_u64(out, info->variable_bytes);
    bytes_append_u32(out, info->initializer != NULL);
    if (info->initializer)
        kernel_info_write(out, info->initializer);
}

/* The runtime fills the block of arguments by this description, so it must be one that the compiler could have made. */
static bool read_own_kernel(struct reader *reader, struct kernel_info *kernel)
{
    if (!kernel_info_read(reader, kernel))
        return false;
    uint64_t end = 0;
    for (uint32_t i = 0; i < kernel->argument_count; i++) {
        const struct argument_info *argument = &kernel->arguments[i];
        size_t size = argument->kind == ARGUMENT_IMAGE ? sizeof(struct kernel_image) : sizeof(uint64_t);
        if (argument->offset - end >= KERNEL_ALIGNMENT ||
            (argument->kind != ARGUMENT_VALUE && (argument->size != size || argument->offset % sizeof(uint64_t))))
            return false;
        end = argument->offset + argument->size;
    }
    return end == kernel->argument_bytes && end <= INT32_MAX && !kernel->lacks_argument_info &&
           (!kernel->sub_group_size || is_power_of_two(kernel->sub_group_size));
}

bool program_info_read(struct span data, struct program_info *info)
{
    struct reader reader = {.rest = data};
    *info = (struct program_info){0};
    info->kernels = read_array(&reader, sizeof *info->kernels, &info->kernel_count);
    for (uint32_t i = 0; i < info->kernel_count; i++)
        if (!read_own_kernel(&reader, &info->kernels[i]))
            return false;
    info->variable_bytes = read_u64(&reader);
    reader.failed |= info->variable_bytes >> VARIABLE_SIZE_BITS;
    if (!read_u32(&reader))
        return !reader.failed;
    info->initializer = calloc(1, sizeof *info->initializer);
    return info->initializer && read_own_kernel(&reader, info->initializer) && !info->initializer->argument_count;
}

const struct kernel_info *program_info_find(const struct program_info *info, const char *name)
{
    for (uint32_t i = 0; i < info->kernel_count; i++)
        if (strcmp(info->kernels[i].name, name) == 0)
            return &info->kernels[i];
    return NULL;
}

void program_info_free(struct program_info *info)
{
    for (uint32_t i = 0; i < info->kernel_count; i++)
        free(info->kernels[i].arguments);
    if (info->initializer)
        free(info->initializer->arguments);
    free(info->kernels);
    free(info->initializer);
    *info = (struct program_info){0};
}
