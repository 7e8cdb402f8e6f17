/* Fuzzes the options of a build. The first byte picks the stage and the target. */
#include "compiler/front/options.h"
#include "compiler/lower/scratch.h"
#include "formats/ptx_abi.h"
#include "input.h"

enum { FOR_LINKER = 1, FOR_PTX = 2 };

static void set_up(void)
{
    save_seed(0, LITERAL("-DA=1 -D 'B(x)=x + 1' -UC -I\"a b\" -I '' -D\\$D=\"\\\"\\\n\" -Wall -cl-std=CL3.0 -g -O0"));
    save_seed(FOR_LINKER, LITERAL("-create-library -enable-link-options -cl-fast-relaxed-math"));
    save_seed(FOR_PTX, LITERAL("-cl-nv-verbose -cl-nv-maxrregcount=32 -cl-nv-arch sm_90 -cl-mad-enable"));
}

/* Each piece is an allocation of its own, so that ASan sees a step past its end. */
void *scratch_allocate(size_t count, size_t size)
{
    void *piece = calloc(count, size);
    bytes_append(&copies, (void *)&piece, sizeof piece);
    return piece;
}

/* Whatever the options hold, Clang gets no option that loads code or writes a file, and no line but directives. */
static void check(const struct options *options)
{
    for (size_t i = 0; i < options->clang_count; i++) {
        const char *word = options->clang[i];
        bool takes_folder = strcmp(word, "-I") == 0;
        i += takes_folder;
        if (takes_folder)
            require(i < options->clang_count && *options->clang[i]);
        else
            require(word[0] == '-' && word[1] && strchr("Wwcdf", word[1]) && (word[1] != 'W' || !strchr(word, ',')));
    }
    for (const char *line = options->macros.data; line && *line; line += strcspn(line, "\r\n") + 1)
        require(*line == '\n' || strncmp(line, "#undef ", 7) == 0 || strncmp(line, "#define ", 8) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    unsigned choice = next_byte();
    struct build_request request = {.kind = choice & FOR_LINKER ? INPUT_IR : INPUT_SOURCE,
                                    .options = next_text(),
                                    .target.extensions = choice & FOR_PTX ? PTX_EXTENSION " " : ""};
    struct options options;
    struct bytes log = {0};
    if (options_parse(&request, &options, &log))
        check(&options);
    else
        require(log.size);
    bytes_free(&options.macros);
    bytes_free(&log);
    return 0;
}
