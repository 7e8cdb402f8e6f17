/* Compiles OpenCL C: tells Clang of the device and the options, and gets each #include from the library. */
#include "compiler/front/meter.h"
#include "compiler/front/passes.h"
#include "compiler/front/text.h"
#include "compiler/guard.h"
#include "util/arithmetic.h"

#include <inttypes.h>
#include <stdio.h>

#define EMBED_TEXT(name, path) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[]

EMBED_TEXT(base_header, BASE_HEADER);
EMBED_TEXT(own_header, OWN_HEADER);

static const char *const fixed_arguments[] = {
    "-triple",
    PORTABLE_TRIPLE,
    "-xcl",
    "-fdeclare-opencl-builtins",
    "-cl-kernel-arg-info",
    "-O2", /* for IR that can be optimised later; no pass runs here */
    "-discard-value-names",
    /* Real kernels pun types and pass values that they never set. */
    "-relaxed-aliasing",
    "-no-enable-noundef-analysis",
    /* Only what is one expression in the source is fused, so that every version of a kernel gives the same bits. */
    "-ffp-contract=on",
    "-dwarf-version=5",
    "-main-file-name",
    "<source>",
    "-fdebug-compilation-dir=.",
    "-ferror-limit",
    "20",
    /* The most that Clang can count. The stack's limit comes first, and has a setting. */
    "-fbracket-depth",
    "65535",
    "-nostdsysteminc",
    "-nobuiltininc",
    /* These are about the ABI of C, or were warnings in the compilers that kernels were written for. */
    "-Wno-psabi",
    "-Wno-error=incompatible-pointer-types",
};

static bool ask_library(void *context, const char *path, struct clang_file *file)
{
    struct bytes *contents = context, answer = {0};
    enum message_type type;
    guard_send(MESSAGE_OPEN, string_span(path));
    if (!message_receive(LIBRARY_SOCKET, &type, &answer))
        guard_fail("the compiler did not get an included file");

    struct reader reader = {.rest = bytes_span(&answer)};
    file->identity = read_hash(&reader);
    contents->size = 0;
    text_append_clean(contents, reader.rest);
    file->contents = guard_bytes(contents);
    bytes_free(&answer);
    return type == MESSAGE_FILE;
}

/* Clang defines the macros of the names that it knows in this version of the language, and the prelude the rest. */
static void offer_names(const char *names, struct bytes *argument, struct bytes *prelude)
{
    for (int length; (length = (int)strcspn(names, " ")); names += length + 1) {
        bytes_printf(argument, ",+%.*s", length, names);
        bytes_printf(prelude, "#ifndef %.*s\n#define %.*s 1\n#endif\n", length, names, length, names);
    }
}

static void describe_device(const struct language_target *target, unsigned language, struct bytes *argument,
                            struct bytes *prelude)
{
    bytes_printf(argument, "-cl-ext=-all");
    bytes_printf(prelude, "# 1 \"<device>\" 3\n#define __OPENCL_VERSION__ %" PRIu32 "\n", target->version);
    offer_names(target->extensions, argument, prelude);
    if (language >= 200) {
        offer_names(target->features, argument, prelude);
        bytes_printf(prelude, "#define CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE %" PRIu64 "\n", target->max_variable_bytes);
    }
    bytes_printf(prelude, "#undef __IMAGE_SUPPORT__\n");
    if (strstr(target->features, "__opencl_c_images "))
        bytes_printf(prelude, "#define __IMAGE_SUPPORT__ 1\n");
    /* To Clang, 3.1 is 3.0. */
    bytes_printf(prelude, "#define CL_VERSION_3_1 310\n");
    if (language > 300)
        bytes_printf(prelude, "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ %u\n", language);
}

/* Declaring Intel's functions costs a fifth of a small build, so a source that cannot name one is spared it. */
static bool may_name_intel_functions(struct span source, const struct options *options)
{
    return memmem(source.data, source.size, "intel_", strlen("intel_")) ||
           memmem(source.data, source.size, "include", strlen("include")) ||
           strstr(guard_bytes(&options->macros).data, "intel_");
}

/* The user's macros come last, so that they cannot upset the headers. */
static void append_headers(struct bytes *prelude, struct span source, const struct options *options)
{
    if (may_name_intel_functions(source, options))
        bytes_printf(prelude, "#define __WEFT_INTEL_FUNCTIONS\n");
    if (options->for_ptx)
        bytes_printf(prelude, "#define asm __asm__\n");
    bytes_printf(prelude, "# 1 \"<opencl-c-base.h>\" 3\n");
    bytes_append(prelude, base_header, strlen(base_header));
    bytes_printf(prelude, "\n# 1 \"<weft.h>\" 3\n");
    bytes_append(prelude, own_header, strlen(own_header));
    bytes_printf(prelude, "\n# 1 \"<options>\"\n%s", guard_bytes(&options->macros).data);
}

static LLVMModuleRef run_clang(LLVMContextRef context, struct clang_job job, const struct language_target *target,
                               const struct options *options, bool *read_clock, struct bytes *log)
{
    struct bytes extensions = {0}, prelude = {0}, included = {0};
    describe_device(target, options->language, &extensions, &prelude);
    append_headers(&prelude, job.source, options);
    char language[32];
    snprintf(language, sizeof language, "-cl-std=CL%u.%u", options->language / 100,
             options->language > 300 ? 0 : options->language / 10 % 10);

    const char **arguments = NEW(const char *, COUNT_OF(fixed_arguments) + options->clang_count + 4);
    memcpy(arguments, fixed_arguments, sizeof fixed_arguments);
    size_t count = COUNT_OF(fixed_arguments);
    arguments[count++] = language;
    arguments[count++] = guard_bytes(&extensions).data;
    if (job.header_count)
        arguments[count++] = "-I" CLANG_HEADER_FOLDER;
    for (size_t i = 0; i < options->clang_count; i++)
        arguments[count++] = options->clang[i];
    arguments[count++] = "-I.";

    job.arguments = arguments;
    job.argument_count = count;
    job.prelude = guard_bytes(&prelude).data;
    job.takes_ptx = options->for_ptx;
    job.open_file = ask_library;
    job.context = &included;
    LLVMModuleRef module = compile_within_limits(context, &job, read_clock, log);
    bytes_free(&extensions);
    bytes_free(&prelude);
    bytes_free(&included);
    return module;
}

LLVMModuleRef compile_source(LLVMContextRef context, const struct build_request *request, const struct options *options,
                             bool *read_clock, struct bytes *log)
{
    if (options->language > request->target.version) {
        bytes_printf(log, "error: the device does not support the version of OpenCL C that -cl-std asks for\n");
        return NULL;
    }
    size_t count = 0;
    struct build_input input;
    for (struct reader reader = {.rest = request->inputs}; build_input_read(&reader, &input);)
        count++;
    struct bytes *texts = NEW(struct bytes, count);
    struct clang_header *files = NEW(struct clang_header, count);
    struct reader reader = {.rest = request->inputs};
    for (size_t i = 0; i < count && build_input_read(&reader, &input); i++) {
        text_append_clean(&texts[i], input.contents);
        files[i] = (struct clang_header){input.name, guard_bytes(&texts[i])};
    }

    struct clang_job job = {.source = files[0].contents, .headers = files + 1, .header_count = count - 1};
    LLVMModuleRef module = run_clang(context, job, &request->target, options, read_clock, log);
    for (size_t i = 0; i < count; i++)
        bytes_free(&texts[i]);
    return module;
}
