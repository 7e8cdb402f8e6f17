/* Describes a fault, and appends it to the file that `weft check` reads. */
#include "core/program.h"
#include "devices/cpu/check/run.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_TEXT = 200 };

/* One write, so that the records of different threads and processes stay apart. With O_APPEND, Linux ignores the
 * position that file_write gives. */
static bool send_finding(const struct finding *finding)
{
    struct bytes record = {0}, block = {0};
    finding_write(&record, finding);
    bytes_append_block(&block, record.data, record.size);
    const char *path = setting_text(SETTING_CHECK);
    int file = !path || record.failed || block.failed ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool is_sent = file >= 0 && file_write(file, bytes_span(&block));
    if (file >= 0)
        close(file);
    bytes_free(&record);
    bytes_free(&block);
    return is_sent;
}

static struct finding empty_finding(const struct kernel_version *version)
{
    struct finding finding = {.kernel = version->kernel->info->name, .message = ""};
    for (int i = 0; i < WITNESSES; i++)
        finding.witnesses[i] = (struct witness){.action = "", .file = "", .text = ""};
    return finding;
}

bool check_load_version(struct kernel_version *version)
{
    struct finding finding = empty_finding(version);
    version->checks = dlsym(version->library, CHECK_TABLES_SYMBOL);
    if (version->checks)
        send_finding(&finding);
    return version->checks;
}

bool is_first_fault_at(const struct check_run *run, uint64_t site, enum finding_kind kind)
{
    atomic_uchar *kinds = &site_of(run, site)->reported_kinds;
    return !(*kinds >> kind & 1) && !(atomic_fetch_or(kinds, 1 << kind) >> kind & 1);
}

const char *name_object(const struct check_run *run, uint64_t object)
{
    return run->version->checks->objects[object & ~(uint64_t)OBJECT_PART];
}

/* Leaves `text` empty for source that numbers its own lines. */
static void quote_line(cl_program program, uint32_t line, char text[LONGEST_TEXT])
{
    const char *source = program->text.data;
    if (program->origin != PROGRAM_FROM_SOURCE || !source || strstr(source, "#line") || strstr(source, "# line"))
        return;
    source += byte_order_mark_bytes(source);
    for (; line > 1 && *source; line--) {
        source += strcspn(source, "\r\n");
        source += source[0] == '\r' && source[1] == '\n' ? 2 : source[0] != 0;
    }
    source += strspn(source, " \t");
    (void)snprintf(text, LONGEST_TEXT, "%.*s", (int)min_u64(strcspn(source, "\r\n"), LONGEST_TEXT), source);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
}

static void describe_deed(const struct check_run *run, struct deed deed, struct witness *witness,
                          char text[LONGEST_TEXT])
{
    static const char *const actions[MODE_COUNT] = {[MODE_READ] = "read by",
                                                    [MODE_WRITE] = "written by",
                                                    [MODE_ATOMIC_READ] = "read atomically by",
                                                    [MODE_ATOMIC_WRITE] = "changed atomically by"};
    const struct kernel_launch *geometry = &run->command->launch.geometry;
    witness->action = deed.action ? deed.action : actions[site_of(run, deed.site)->mode];
    for (int i = 0; i < 3; i++) {
        witness->local_id[i] = deed.item % run->local_size[i];
        deed.item /= (uint32_t)run->local_size[i];
        witness->global_id[i] =
            geometry->global_offset[i] + run->group_id[i] * geometry->local_size[i] + witness->local_id[i];
    }
    if (deed.site == NO_SITE)
        return;
    const struct check_site *site = site_of(run, deed.site);
    witness->is_whole_group = site->is_copy;
    witness->file = site->file;
    witness->line = site->line;
    witness->text = text;
    if (site->line && !*site->file)
        quote_line(run->command->launch.kernel->program, site->line, text);
}

/* Builds of one source may differ: PyOpenCL adds a random variable at each miss in its own cache. So where a fault has
 * a line, programs are told apart by their kernels' signatures, and `weft check` compares the line's text. */
static struct hash identify_program(struct executable *executable, bool has_lines)
{
    if (!has_lines)
        return hash_span(executable_ir(executable));
    const struct program_info *info = executable_info(executable);
    struct bytes signatures = {0};
    for (const struct kernel_info *kernel = info->kernels; kernel < info->kernels + info->kernel_count; kernel++) {
        bytes_printf(&signatures, "\n%s", kernel->name);
        for (uint32_t i = 0; i < kernel->argument_count; i++)
            bytes_printf(&signatures, ",%s", kernel->arguments[i].type_name);
    }
    struct hash hash = hash_span(signatures.failed ? executable_ir(executable) : bytes_span(&signatures));
    bytes_free(&signatures);
    return hash;
}

/* A line may be inlined many times, and a race may show from either of its sides. */
static struct hash identify(const struct check_run *run, const struct fault *fault, const struct finding *finding)
{
    struct hash parts[] = {identify_program(run->version->kernel->program->executable, finding->witnesses[0].line),
                           hash_span(string_span(finding->kernel)),
                           hash_span(string_span(name_object(run, fault->object))),
                           {{(uint8_t)fault->kind}},
                           {{0}}};
    for (unsigned i = 0; i < fault->deed_count && (i == 0 || fault->kind == FINDING_RACE); i++) {
        const struct witness *witness = &finding->witnesses[i];
        char place[LONGEST_TEXT];
        (void)snprintf(place, sizeof place, "%u %u %s", witness->line, witness->line ? 0 : fault->deeds[i].site,
                       witness->file);
        struct hash own = hash_span(string_span(place));
        for (size_t byte = 0; byte < sizeof own.bytes; byte++)
            parts[COUNT_OF(parts) - 1].bytes[byte] += own.bytes[byte];
    }
    return hash_span((struct span){(const char *)parts, sizeof parts});
}

void report_fault(const struct check_run *run, const struct fault *fault, const char *format, ...)
{
    char message[2 * LONGEST_TEXT], texts[WITNESSES][LONGEST_TEXT] = {{0}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct finding finding = empty_finding(run->version);
    finding.kind = fault->kind;
    finding.message = message;
    finding.dimensions = (uint32_t)run->command->launch.geometry.work_dim;
    memcpy(finding.group_id, run->group_id, sizeof finding.group_id);
    for (unsigned i = 0; i < fault->deed_count; i++)
        describe_deed(run, fault->deeds[i], &finding.witnesses[i], texts[i]);
    finding.identity = identify(run, fault, &finding);
    if (!send_finding(&finding))
        log_message(LOG_ALWAYS, "cannot write to the file of WEFT_CHECK: kernel %s, line %u: %s", finding.kernel,
                    finding.witnesses[0].line, message);
}
