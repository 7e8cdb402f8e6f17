/* Mends the text that LLVM emits.
 *
 * LLVM declares its registers without types, and stores the low bits of one with a store of a narrower type. If a
 * floating-point instruction wrote that register, NVIDIA's assembler (seen in CUDA 13.0) converts the value instead. */
#include "compiler/targets/ptx/steps.h"

#include <stdlib.h>
#include <string.h>

/* LLVM's names are %rs1, %r1 and %rd1. */
static unsigned register_bits(const char *name)
{
    return name[2] == 's' ? 16 : name[2] == 'd' ? 64 : 32;
}

/* The bits of each element that the line stores; 0 if it is no store of LLVM's. */
static unsigned stored_bits(const char *line)
{
    if (strncmp(line, "\tst.", strlen("\tst.")) != 0 || !strstr(line, "], ") || strcspn(line, ";") + 1 != strlen(line))
        return 0;
    const char *type = memrchr(line, '.', 1 + strcspn(line + 1, " \t"));
    return type[1] == 'b' ? (unsigned)strtoul(type + 2, NULL, 10) : 0;
}

/* Passes each register that is too wide through one that is declared an integer. */
static void append_store(struct bytes *out, const char *line, unsigned bits)
{
    struct bytes store = {0};
    unsigned copies = 0;
    for (const char *name = strstr(line, "], "); (name = strstr(name + 1, "%r"));) {
        unsigned width = register_bits(name);
        if (width <= bits)
            continue;
        int length = (int)strcspn(name, ",};");
        bytes_printf(out, "%s .reg .u%u %%low%u; mov.b%u %%low%u, %.*s;", copies ? "" : "\t{", width, copies, width,
                     copies, length, name);
        bytes_printf(&store, "%.*s%%low%u", (int)(name - line), line, copies++);
        line = name + length;
    }
    bytes_printf(out, "%s%s%s\n", store.data ? store.data : "", line, copies ? " }" : "");
    out->failed |= store.failed;
    bytes_free(&store);
}

void append_mended_text(struct bytes *out, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        unsigned bits = stored_bits(line);
        if (bits)
            append_store(out, line, bits);
        else
            bytes_printf(out, "%s\n", line);
    }
    bytes_append(out, "", 1);
}
