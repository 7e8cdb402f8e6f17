/* `weft build`: a program binary with machine code for named targets. */
#include "cli/cli.h"
#include "cli/opencl.h"
#include "cli/output_file.h"
#include "cli/source.h"

#include "formats/ptx_abi.h"
#include "formats/spirv.h"
#include "formats/tools_extension.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT, TARGET, OPTIONS };
enum { MAX_TARGETS = 32, NEWEST_ARCHITECTURE = 999 };

static const char *const level_names[] = {CPU_LEVEL_NAMES};

struct targets {
    struct offline_target list[MAX_TARGETS];
    size_t count;
};

static bool add_target(struct targets *targets, struct offline_target target)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->list[i].is_ptx == target.is_ptx && targets->list[i].number == target.number)
            return true;
    if (targets->count == MAX_TARGETS)
        return false;
    targets->list[targets->count++] = target;
    return true;
}

static bool parse_target(struct span name, struct offline_target *target)
{
    for (uint32_t level = 0; level < COUNT_OF(level_names); level++)
        if (span_equal(name, string_span(level_names[level]))) {
            *target = (struct offline_target){.number = level};
            return true;
        }
    const size_t prefix = strlen("sm_");
    if (strncmp(name.data, "sm_", prefix) != 0 || prefix + strspn(name.data + prefix, "0123456789") != name.size)
        return false;
    unsigned long architecture = strtoul(name.data + prefix, NULL, 10);
    *target = (struct offline_target){.is_ptx = true, .number = (uint32_t)architecture};
    return architecture >= PTX_OLDEST_ARCHITECTURE && architecture <= NEWEST_ARCHITECTURE;
}

static bool ask(const struct platform *platform, cl_device_id device, cl_device_info query, cl_uint *answer)
{
    return platform->opencl->clGetDeviceInfo(device, query, sizeof *answer, answer, NULL) == CL_SUCCESS;
}

static bool target_of(const struct platform *platform, cl_device_id device, struct offline_target *target)
{
    cl_uint major = 0, minor = 0;
    target->is_ptx = ask(platform, device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, &major) &&
                     ask(platform, device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, &minor);
    target->number = 10 * major + minor;
    return target->is_ptx ? target->number >= PTX_OLDEST_ARCHITECTURE
                          : ask(platform, device, CL_DEVICE_CPU_LEVEL_WEFT, &target->number);
}

/* Each of this machine's devices that runs Weft's own code. */
static int add_native_targets(struct targets *targets)
{
    struct platform platform;
    int status = open_platform(&platform);
    if (status != STATUS_SUCCESS)
        return status;
    bool found = false;
    for (cl_uint i = 0; i < platform.device_count; i++) {
        struct offline_target target;
        if (target_of(&platform, platform.devices[i], &target))
            found |= add_target(targets, target);
    }
    free(platform.devices);
    return found ? STATUS_SUCCESS : complain(STATUS_FAILURE, "no device here runs Weft's own code; name a --target");
}

static int add_named_targets(const struct invocation *invocation, const char *names, struct targets *targets)
{
    int status = STATUS_SUCCESS;
    do {
        struct span name = {names, strcspn(names, ",")};
        struct offline_target target;
        if (span_equal(name, string_span("native")))
            status = add_native_targets(targets);
        else if (!parse_target(name, &target))
            status = complain_of_usage(invocation, "\"%.*s\" is no target", (int)name.size, name.data);
        else if (!add_target(targets, target))
            status = complain_of_usage(invocation, "a binary has at most %d targets", MAX_TARGETS);
        names += name.size;
    } while (status == STATUS_SUCCESS && *names++);
    return status;
}

static int choose_targets(const struct invocation *invocation, struct targets *targets)
{
    int status = invocation->values[TARGET] ? STATUS_SUCCESS : add_native_targets(targets);
    for (int i = 0; status == STATUS_SUCCESS && i < invocation->given_count; i++)
        if (invocation->given[i].option == TARGET)
            status = add_named_targets(invocation, invocation->given[i].value, targets);
    return status;
}

static int build_and_save(const struct offline_order *order, const char *source, const char *output)
{
    struct platform platform;
    if (find_platform(&platform) != STATUS_SUCCESS)
        return STATUS_FAILURE;
    build_offline_function *build_offline =
        platform.opencl->clGetExtensionFunctionAddressForPlatform(platform.id, "clBuildOfflineWEFT");

    struct bytes binary = {0}, log = {0};
    struct output_file file;
    cl_int code = build_offline(order, &binary, &log);
    if (log.size)
        print_build_log(log.data, source);
    int status = STATUS_SUCCESS;
    if (code != CL_SUCCESS)
        status = complain(STATUS_FAILURE, "%s does not build%s", source,
                          code == CL_OUT_OF_HOST_MEMORY ? ": out of memory" : "");
    else if ((status = output_open(&file, output)) == STATUS_SUCCESS)
        status = output_finish(&file, binary.data, binary.size);
    bytes_free(&binary);
    bytes_free(&log);
    return status;
}

static bool is_spirv(const struct bytes *text)
{
    return text->size >= 4 &&
           (memcmp(text->data, "\x03\x02\x23\x07", 4) == 0 || memcmp(text->data, "\x07\x23\x02\x03", 4) == 0);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one, other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static int build_file(const struct invocation *invocation, const struct targets *targets, struct bytes *text)
{
    const char *path = invocation->operands[0], *given = invocation->values[OPTIONS];
    bool spirv = is_spirv(text);
    const char *problem = spirv ? spirv_prepare(text) : NULL;
    if (problem)
        return complain(STATUS_FAILURE, "%s is no valid SPIR-V: %s", path, problem);
    struct bytes options = {0};
    append_build_options(&options, given ? given : "", path);
    struct offline_order order = {.text = text->size ? text->data : "",
                                  .size = text->size,
                                  .is_spirv = spirv,
                                  .options = options.data,
                                  .targets = targets->list,
                                  .target_count = targets->count};
    int status = options.failed ? complain(STATUS_FAILURE, "out of memory")
                                : build_and_save(&order, path, invocation->values[OUTPUT]);
    bytes_free(&options);
    return status;
}

static int build(const struct invocation *invocation)
{
    const char *path = invocation->operands[0], *output = invocation->values[OUTPUT];
    if (is_same_file(path, output))
        return complain_of_usage(invocation, "the output would replace the source, %s", path);
    if (strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
        return complain_of_usage(invocation, "a binary is not written to a terminal");
    struct targets targets = {0};
    struct bytes text = {0};
    int status = choose_targets(invocation, &targets);
    if (status == STATUS_SUCCESS)
        status = read_source(path, &text);
    if (status == STATUS_SUCCESS)
        status = build_file(invocation, &targets, &text);
    bytes_free(&text);
    return status;
}

const struct subcommand build_command = {
    .name = "build",
    .summary = "compile a program ahead of time, for this machine or others",
    .description =
        "Compiles OpenCL C or SPIR-V into a binary for clCreateProgramWithBinary. It holds machine code for "
        "each target, which runs where Weft is installed without its compiler, and the portable form, from "
        "which a compiler makes code for any other device.\n"
        "The targets are x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, NVIDIA's architectures from sm_70 "
        "on, and native, which stands for the devices of this machine. Code for a level or an architecture "
        "also runs on later ones.",
    .operands = "FILE",
    .operands_in_words = "one file",
    .least_operands = 1,
    .most_operands = 1,
    .options = {[OUTPUT] = {"output", "FILE", "where the binary goes; - is standard output", .letter = 'o',
                            .is_required = true},
                [TARGET] = {"target", "NAME[,NAME...]", "what to make code for; may be repeated; default: native",
                            .letter = 't'},
                [OPTIONS] = {"options", "TEXT", "build options, such as '-DTILE=16 -cl-std=CL3.0'"}},
    .examples = {{"Build for this machine", "weft build filters.cl -o filters.bin"},
                 {"Build one binary for servers, ARM boards and NVIDIA cards",
                  "weft build filters.cl -o filters.bin --target x86-64-v2,x86-64-v4,aarch64,sm_80"}},
    .run = build,
};
