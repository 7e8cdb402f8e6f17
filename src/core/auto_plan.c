/* The plan of WEFT_PLAN, which all `auto` devices follow. */
#include "core/auto.h"
#include "core/labels.h"
#include "util/file.h"
#include "util/log.h"
#include "util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Constant once discovery is over. */
static struct plan plan;
static pid_t reading_process;

static atomic_bool *was_used; /* for each entry; NULL without them */
static atomic_bool has_unlisted_kernel;

static void read_plan(void)
{
    const char *path = setting_text(SETTING_PLAN);
    if (!path)
        return;
    struct bytes text = {0}, problem = {0};
    /* Without O_NONBLOCK, a named pipe would hold the application up for ever. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        log_message(LOG_ALWAYS, "ignoring WEFT_PLAN=%s: %s", path, strerrordesc_np(errno));
    else if (lseek(file, 0, SEEK_CUR) < 0 && errno == ESPIPE)
        log_message(LOG_ALWAYS, "ignoring WEFT_PLAN=%s: it is a pipe; save the plan in a file", path);
    else if (!file_read(file, PLAN_MAX_BYTES, &text))
        log_message(LOG_ALWAYS, "ignoring WEFT_PLAN=%s: it is not a readable file of at most 1 MiB", path);
    else if (!plan_parse(bytes_span(&text), &plan, &problem))
        log_message(LOG_ALWAYS, "ignoring WEFT_PLAN=%s: %s", path, problem.data ? problem.data : "out of memory");
    if (file >= 0)
        close(file);
    bytes_free(&text);
    bytes_free(&problem);
}

/* A plan may serve several programs, or stages that did not run. But a line without a kernel, beside a kernel without a
 * line, looks like a misspelling. Only at the end is it certain that no program will have that kernel. */
static void report_unused_line(void)
{
    const struct plan_entry *first = NULL;
    for (size_t i = 0; i < plan.count; i++)
        if (plan.entries[i].kernel && !was_used[i] && (!first || plan.entries[i].line < first->line))
            first = &plan.entries[i];
    if (!first || !has_unlisted_kernel || getpid() != reading_process)
        return;
    struct bytes name = {0};
    plan_append_name(&name, first->kernel);
    log_message(LOG_ALWAYS, "line %u of WEFT_PLAN was not used: no program had a kernel %s", first->line,
                name.failed ? "of that name" : name.data);
    bytes_free(&name);
}

static void read_and_watch_plan(void)
{
    read_plan();
    reading_process = getpid();
    if (plan.count && (was_used = calloc(plan.count, sizeof *was_used)))
        (void)atexit(report_unused_line);
}

void auto_read_plan(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_and_watch_plan);
}

static unsigned member_of(cl_device_id device, const struct plan_entry *entry)
{
    for (unsigned i = 0; i < device->member_count; i++)
        if (device_has_label(device->members[i], entry->device))
            return i;
    return CPU_MEMBER;
}

bool auto_planned_member(cl_device_id device, const char *kernel, unsigned *member)
{
    const struct plan_entry *entry = plan_find(&plan, kernel);
    if (!entry || !entry->kernel)
        has_unlisted_kernel = true;
    else if (was_used)
        was_used[entry - plan.entries] = true;
    *member = entry ? member_of(device, entry) : CPU_MEMBER;
    return entry;
}

cl_device_id auto_sole_planned_member(cl_context context, cl_device_id device)
{
    unsigned member = plan.count ? member_of(device, plan.entries) : CPU_MEMBER;
    for (size_t i = 1; i < plan.count && member != CPU_MEMBER; i++)
        member = member_of(device, &plan.entries[i]) == member ? member : CPU_MEMBER;
    return device->members[context_has_worker(context, device->members[member]) ? member : CPU_MEMBER];
}
