/* See meter.h. The limit is on the text, and apart from that on the tokens, which are what takes time and memory. */
#include "compiler/front/meter.h"

#include "compiler/guard.h"
#include "util/thread.h"

enum {
    BYTES_PER_TOKEN = 8,
    TOKENS_PER_PATH = 256, /* that is tried; and per argument of Clang */
    TOKENS_PER_INCLUDE = 64,
    TOKENS_PER_LOOK = 64, /* at the clock */
    /* Clang's time grows with the square of the depth, and later steps need more stack for each level than it does. */
    PARSERS_PER_STACK = 16,
    PATIENCE_NANOSECONDS = 2000000000,
};

struct meter {
    const struct clang_job *job;
    uint64_t limit, tokens, file_bytes;
    uintptr_t lowest_frame; /* set at the first token */
    uint64_t look_ahead_at; /* a time, or UINT64_MAX for never */
};

static struct clang_job metered_job(struct meter *meter);

static struct meter new_meter(const struct clang_job *job, uint64_t look_ahead_at)
{
    return (struct meter){.job = job, .limit = source_size_limit(), .look_ahead_at = look_ahead_at};
}

static bool open_file(void *context, const char *path, struct clang_file *file)
{
    struct meter *meter = context;
    bool found = meter->job->open_file(meter->job->context, path, file);
    meter->tokens += TOKENS_PER_PATH;
    meter->file_bytes += strlen(path) + (found ? file->contents.size : 0);
    return found;
}

static void count_include(void *context)
{
    ((struct meter *)context)->tokens += TOKENS_PER_INCLUDE;
}

/* Parsing up to the limit could take minutes, and only counting takes seconds. So a build that proves slow stops to
 * count the whole source, which gives the same verdict sooner. */
static void look_ahead(struct meter *meter)
{
    meter->look_ahead_at = UINT64_MAX;
    struct meter fresh = new_meter(meter->job, UINT64_MAX);
    struct clang_job job = metered_job(&fresh);
    clang_preprocess(&job);
}

static const char *count_token(void *context, size_t text_bytes)
{
    static struct bytes reason;
    struct meter *meter = context;
    guard_note_token(true);
    if (++meter->tokens % TOKENS_PER_LOOK == 0 && clock_nanoseconds() > meter->look_ahead_at)
        look_ahead(meter);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (!meter->lowest_frame)
        meter->lowest_frame = frame - guard_stack_limit() / PARSERS_PER_STACK;
    if (frame < meter->lowest_frame)
        return GUARD_TOO_DEEP;
    if (meter->tokens * BYTES_PER_TOKEN <= meter->limit && text_bytes <= meter->limit &&
        meter->file_bytes <= meter->limit)
        return NULL;
    source_size_explain(&reason, "with its includes and macros expanded, the source passes");
    return guard_bytes(&reason).data;
}

static struct clang_job metered_job(struct meter *meter)
{
    struct clang_job job = *meter->job;
    job.open_file = open_file;
    job.count_token = count_token;
    job.count_include = count_include;
    job.context = meter;
    return job;
}

LLVMModuleRef compile_within_limits(LLVMContextRef context, const struct clang_job *job, bool *read_clock,
                                    struct bytes *log)
{
    if (job->argument_count * TOKENS_PER_PATH * BYTES_PER_TOKEN > source_size_limit()) {
        source_size_explain(log, "error: the options are so many that they pass");
        bytes_printf(log, "\n");
        return NULL;
    }
    struct meter meter = new_meter(job, clock_nanoseconds() + PATIENCE_NANOSECONDS);
    struct clang_job metered = metered_job(&meter);
    guard_note_token(true);
    LLVMModuleRef module = clang_compile(context, &metered, read_clock, log);
    guard_note_token(false);
    return module;
}
