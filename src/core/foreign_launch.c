/* The launch of a kernel on a foreign device, whose arguments are a list and not a block. */
#include "core/foreign.h"
#include "core/kernel.h"

/* Drivers may read a value as its own type. */
enum { VALUE_ALIGNMENT = 16 };

static bool is_plain_value(cl_kernel kernel, uint32_t index)
{
    const struct kernel_argument *argument = &kernel->arguments[index];
    return kernel->info->arguments[index].kind == ARGUMENT_VALUE && !argument->memory && !argument->sampler &&
           !argument->is_raw_pointer && !argument->local_bytes;
}

static unsigned mode_of(const struct argument_info *declared, cl_mem memory)
{
    return declared->may_write && !(memory->flags & CL_MEM_READ_ONLY) ? ACCESS_READ | ACCESS_WRITE : ACCESS_READ;
}

/* `*used` counts the bytes of the payload that are taken. */
static struct foreign_argument capture(cl_kernel kernel, const struct kernel_info *info, uint32_t index,
                                       struct command *command, size_t *used)
{
    const struct kernel_argument *argument = &kernel->arguments[index];
    struct span value = kernel_argument_value(kernel, index);
    if (argument->memory) {
        cl_mem memory = argument->memory;
        command_add_access(command, memory, 0, memory->size, mode_of(&info->arguments[index], memory));
        return (struct foreign_argument){FOREIGN_MEMORY, sizeof(cl_mem), command->access_count - 1};
    }
    if (argument->sampler)
        return (struct foreign_argument){FOREIGN_SAMPLER, sizeof(cl_sampler), argument->sampler};
    if (argument->is_raw_pointer) {
        command->launch.has_raw_pointers = true;
        return (struct foreign_argument){FOREIGN_POINTER, sizeof(void *), read_u64(&(struct reader){.rest = value})};
    }
    if (is_plain_value(kernel, index)) {
        size_t offset = *used;
        memcpy(command->payload + offset, value.data, value.size);
        *used += round_up(value.size, VALUE_ALIGNMENT);
        return (struct foreign_argument){FOREIGN_VALUE, value.size, offset};
    }
    /* Drivers before OpenCL 3.1 refuse local memory of no bytes. */
    bool is_local = argument->local_bytes || kernel->info->arguments[index].kind == ARGUMENT_LOCAL;
    return (struct foreign_argument){FOREIGN_NULL, is_local ? max_u64(argument->local_bytes, 1) : sizeof(cl_mem), 0};
}

struct command *foreign_make_launch(cl_kernel kernel, const struct kernel_info *info)
{
    size_t used = round_up(info->argument_count * sizeof(struct foreign_argument), VALUE_ALIGNMENT), total = used;
    for (uint32_t i = 0; i < info->argument_count; i++)
        if (is_plain_value(kernel, i))
            total += round_up(kernel_argument_value(kernel, i).size, VALUE_ALIGNMENT);
    struct command *command = command_create(CL_COMMAND_NDRANGE_KERNEL, COMMAND_KERNEL, info->argument_count, total);
    if (!command)
        return NULL;
    /* The payload may be sent away whole, padding and all. */
    memset(command->payload, 0, total);
    command->launch.has_raw_pointers = kernel->has_indirect_access;
    struct foreign_argument *arguments = (struct foreign_argument *)(void *)command->payload;
    for (uint32_t i = 0; i < info->argument_count; i++) {
        struct foreign_argument captured = capture(kernel, info, i, command, &used);
        arguments[i].kind = captured.kind;
        arguments[i].size = captured.size;
        arguments[i].value = captured.value;
    }
    return command;
}
