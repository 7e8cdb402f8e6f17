/* See options.h. */
#include "compiler/front/options.h"

#include "compiler/lower/scratch.h"
#include "formats/ptx_abi.h"
#include "util/arithmetic.h"
#include "util/words.h"

#include <ctype.h>
#include <stdlib.h>

enum { COMPILER = 1, LINKER = 2 };

#define SETS(field) offsetof(struct options, field)

static const struct flag {
    const char *name;
    unsigned stages;
    const char *for_clang; /* NULL if Clang is not told */
    size_t field;          /* of the bool that it sets, or 0 */
} flags[] = {
#define CLANG_FLAG(name, stages) {name, stages, name, 0}
    CLANG_FLAG("-cl-single-precision-constant", COMPILER),
    CLANG_FLAG("-cl-fp32-correctly-rounded-divide-sqrt", COMPILER),
    CLANG_FLAG("-cl-mad-enable", COMPILER),
    CLANG_FLAG("-cl-no-signed-zeros", COMPILER | LINKER),
    CLANG_FLAG("-cl-unsafe-math-optimizations", COMPILER | LINKER),
    CLANG_FLAG("-cl-finite-math-only", COMPILER | LINKER),
    CLANG_FLAG("-cl-fast-relaxed-math", COMPILER | LINKER),
    CLANG_FLAG("-w", COMPILER),
#undef CLANG_FLAG
    {"-cl-uniform-work-group-size", COMPILER, "-cl-uniform-work-group-size", SETS(uniform_groups)},
    {"-g", COMPILER | LINKER, "-debug-info-kind=line-tables-only", 0},
    {"-cl-denorms-are-zero", COMPILER | LINKER, "-fdenormal-fp-math-f32=preserve-sign,preserve-sign", 0},
    {"-cl-opt-disable", COMPILER, NULL, SETS(unoptimized)},
    {"-O0", COMPILER, NULL, SETS(unoptimized)},
    {"-create-library", LINKER, NULL, SETS(create_library)},
    {"-enable-link-options", LINKER, NULL, SETS(enable_link_options)},
    /* Permissions that Weft does not use, and requests for what it always does. */
    {"-cl-no-subgroup-ifp", COMPILER | LINKER, NULL, 0},
    {"-cl-strict-aliasing", COMPILER, NULL, 0},
    {"-cl-kernel-arg-info", COMPILER | LINKER, NULL, 0},
    {"-O1", COMPILER, NULL, 0},
    {"-O2", COMPILER, NULL, 0},
    {"-O3", COMPILER, NULL, 0},
};

static const struct {
    const char *option;
    unsigned version;
} languages[] = {{"-cl-std=CL1.0", 100}, {"-cl-std=CL1.1", 110}, {"-cl-std=CL1.2", 120},
                 {"-cl-std=CL2.0", 200}, {"-cl-std=CL3.0", 300}, {"-cl-std=CL3.1", 310}};

static void add_macro(struct options *options, char letter, const char *value)
{
    /* As in GCC, a definition replaces an earlier one in silence, and ends at a line break. */
    bytes_printf(&options->macros, "#undef %.*s\n", (int)strcspn(value, "=( \t\r\n"), value);
    if (letter == 'U')
        return;
    int name_length = (int)strcspn(value, "=\r\n");
    const char *body = value[name_length] == '=' ? value + name_length + 1 : "1";
    /* The empty line is for a backslash at the end to join. */
    bytes_printf(&options->macros, "#define %.*s %.*s\n\n", name_length, value, (int)strcspn(body, "\r\n"), body);
}

static bool take_flag(struct options *options, const char *word, unsigned stage)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (strcmp(word, flag->name) != 0 || !(flag->stages & stage))
            continue;
        if (flag->for_clang)
            options->clang[options->clang_count++] = flag->for_clang;
        if (flag->field)
            *((bool *)options + flag->field) = true;
        return true;
    }
    if (stage == LINKER)
        return false;
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        if (strcasecmp(word, languages[i].option) == 0) {
            options->language = languages[i].version;
            return true;
        }
    }
    if (strncmp(word, "-W", 2) != 0 || !word[2] || strchr(word, ','))
        return false;
    options->clang[options->clang_count++] = word;
    return true;
}

static bool take_value(struct options *options, char letter, const char *value)
{
    if (letter == 'I') {
        options->clang[options->clang_count++] = "-I";
        options->clang[options->clang_count++] = *value ? value : ".";
        return true;
    }
    add_macro(options, letter, value);
    return isalpha((unsigned char)*value) || *value == '_' || *value == '$' || (unsigned char)*value >= 0x80;
}

/* Returns the last word of the option, or NULL if it is none of NVIDIA's. A value follows `=` or is the next word. */
static const char *take_nvidia_option(struct options *options, const char *word, const char *end)
{
    static const char registers[] = "-cl-nv-maxrregcount";
    static const char *const with_value[] = {registers, "-cl-nv-opt-level", "-cl-nv-arch", "-cl-nv-cstd"};
    if (strcmp(word, "-cl-nv-verbose") == 0)
        return word;
    size_t length = strcspn(word, "=");
    const char *value = word + length + 1;
    for (size_t i = 0; value < end && i < COUNT_OF(with_value); i++) {
        if (!span_equal((struct span){word, length}, string_span(with_value[i])))
            continue;
        if (with_value[i] != registers)
            return value;
        options->max_registers = (unsigned)min_u64(strtoul(value, NULL, 10), UINT16_MAX);
        return *value && !value[strspn(value, "0123456789")] ? value : NULL;
    }
    return NULL;
}

bool options_parse(const struct build_request *request, struct options *options, struct bytes *log)
{
    const char *text = request->options;
    bool for_linker = request->kind == INPUT_IR;
    size_t length = strlen(text);
    char *words = NEW(char, length + 1);
    *options = (struct options){.clang = NEW(const char *, length), .language = 120};
    options->for_ptx = strstr(request->target.extensions, PTX_EXTENSION " ") != NULL;
    const char *end = split_words(text, words);
    if (!end) {
        bytes_printf(log, "error: the options have a quotation mark that is never closed\n");
        return false;
    }
    for (const char *word = words; word < end; word += strlen(word) + 1) {
        if (!for_linker && word[0] == '-' && word[1] && strchr("DUI", word[1])) {
            char letter = word[1];
            word += word[2] ? 2 : 3;
            if (word < end && take_value(options, letter, word))
                continue;
            bytes_printf(log, "error: -%c must be followed by %s\n", letter, letter == 'I' ? "a folder" : "a name");
            return false;
        }
        const char *last = options->for_ptx ? take_nvidia_option(options, word, end) : NULL;
        if (last) {
            word = last;
        } else if (*word && !take_flag(options, word, for_linker ? LINKER : COMPILER)) {
            bytes_printf(log, "error: unknown %s option '%s'\n", for_linker ? "link" : "build", word);
            return false;
        }
    }
    if (options->enable_link_options && !options->create_library) {
        bytes_printf(log, "error: -enable-link-options needs -create-library\n");
        return false;
    }
    return true;
}
