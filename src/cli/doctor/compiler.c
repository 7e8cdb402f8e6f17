/* Checks weft-compile, and the programs that it needs for SPIR-V. */
#include "cli/doctor/doctor.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Without a socket to talk on, it says what it is. */
static void start_compiler(void *path)
{
    if (freopen("/dev/null", "r", stdin))
        execl(path, path, NULL);
    (void)dprintf(STDERR_FILENO, "%m\n");
}

bool check_compiler(void)
{
    char path[PATH_MAX + 32], line[LINE_BYTES];
    const char *library = library_path(), *end = library + strlen(library);
    for (int slashes = 0; end > library && slashes < 2;)
        slashes += *--end == '/';
    (void)snprintf(path, sizeof path, "%.*s/bin/weft-compile", (int)(end - library), library);
    struct probe_result result;
    bool has_started = !probe(start_compiler, path, sizeof path, &result);
    if (find_line(result.log, "weft-compile " WEFT_VERSION " ", line)) {
        report(VERDICT_OK, "compiler", "%s", path);
        return true;
    }
    find_line(result.log, "", line);
    report(VERDICT_PROBLEM, "compiler", "%s %s: %s", path,
           has_started ? "is not a working compiler of Weft " WEFT_VERSION : "cannot be run",
           *line ? line : result.failure);
    advise("%s. Until then only cached programs and binaries from weft build run.",
           strstr(line, "shared libraries")
               ? "Install that library; LLVM's are in Debian's libllvm22 and libclang-cpp22"
               : "Install Weft's compiler there");
    return false;
}

static void build_spirv(void *failure)
{
    /* An empty kernel. Each instruction begins with its length and its opcode. */
    static const uint32_t module[] = {
        0x07230203, 0x00010000, 0, 5,   0, /* the header, with a bound of 5 on ids */
        0x00020011, 4,                     /* OpCapability Addresses */
        0x00020011, 6,                     /* OpCapability Kernel */
        0x0003000e, 2,          2,         /* OpMemoryModel Physical64 OpenCL */
        0x0004000f, 6,          3, 'k',    /* OpEntryPoint Kernel %3 "k" */
        0x00020013, 1,                     /* %1 = OpTypeVoid */
        0x00030021, 2,          1,         /* %2 = OpTypeFunction %1 */
        0x00050036, 1,          3, 0,   2, /* %3 = OpFunction %1 None %2 */
        0x000200f8, 4,                     /* %4 = OpLabel */
        0x000100fd,                        /* OpReturn */
        0x00010038,                        /* OpFunctionEnd */
    };
    struct platform platform;
    (void)snprintf(failure, LINE_BYTES, "the CPU device does not take a module");
    if (!open_alone("cpu", &platform))
        return;
    cl_context context = platform.opencl->clCreateContext(NULL, 1, platform.devices, NULL, NULL, NULL);
    cl_program program = platform.opencl->clCreateProgramWithIL(context, module, sizeof module, NULL);
    if (program && try_build(platform.opencl, program, platform.devices[0], failure))
        *(char *)failure = 0;
    free(platform.devices);
}

void check_spirv(void)
{
    char failure[LINE_BYTES] = "";
    struct probe_result result;
    if (probe(build_spirv, failure, sizeof failure, &result) && !*failure) {
        report(VERDICT_OK, "SPIR-V", "the translator works");
        return;
    }
    report(VERDICT_WARNING, "SPIR-V", "only programs in OpenCL C will build: %s",
           *result.failure ? result.failure : failure);
    advise("Install Khronos' translator and validator; Debian's are llvm-spirv-15 and spirv-tools.");
}
