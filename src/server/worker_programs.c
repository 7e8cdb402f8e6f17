/* Builds, which run on threads of their own so that commands go on meanwhile, and the questions about programs. */
#include "server/worker_state.h"

#include <stdlib.h>

enum { MAX_BUILDERS = 4 };

struct build {
    struct task task; /* its link is also the one in `waiting_builds` */
    struct worker *worker;
    uint64_t request, object;
    const struct driver *driver;
    struct bytes text, report;
    struct driver_order order; /* points into `text` */
    cl_program program;
    cl_uint input_count;
    cl_program inputs[]; /* retained */
};

/* A file that a builder waits for. */
struct question {
    struct list link;
    uint64_t number;
    struct bytes *answer;
    bool is_answered, is_found;
};

static _Thread_local const struct build *current_build;

bool worker_read_include(const char *path, struct bytes *answer)
{
    if (!current_build)
        return false;
    struct worker *worker = current_build->worker;
    pthread_mutex_lock(&worker->lock);
    struct question question = {.number = ++worker->question_count, .answer = answer};
    list_append(&worker->questions, &question.link);
    LINK_SEND(worker->client, WIRE_ASK_FILE, .ask_file = {question.number, current_build->request},
              .data = string_span(path));
    link_flush(worker->client);
    while (!question.is_answered)
        pthread_cond_wait(&worker->answered, &worker->lock);
    list_remove(&question.link);
    pthread_mutex_unlock(&worker->lock);
    return question.is_found;
}

bool worker_on_file(struct worker *worker, const struct wire_file *file, struct span data)
{
    bool was_asked = false;
    pthread_mutex_lock(&worker->lock);
    LIST_FOR_EACH (link, &worker->questions) {
        struct question *question = CONTAINER_OF(link, struct question, link);
        if (question->number != file->question || question->is_answered)
            continue;
        bytes_append(question->answer, data.data, data.size);
        question->is_found = file->is_found;
        was_asked = question->is_answered = true;
    }
    pthread_cond_broadcast(&worker->answered);
    pthread_mutex_unlock(&worker->lock);
    return was_asked;
}

static bool keep_kernel(struct served_kernel *served, const struct kernel_info *info)
{
    served->name = strdup(info->name);
    served->takes_handle = calloc(info->argument_count + 1, sizeof *served->takes_handle);
    if (!served->name || !served->takes_handle)
        return false;
    served->argument_count = info->argument_count;
    for (uint32_t i = 0; i < info->argument_count; i++) {
        enum argument_kind kind = info->arguments[i].kind;
        served->takes_handle[i] =
            kind == ARGUMENT_GLOBAL || kind == ARGUMENT_CONSTANT || kind == ARGUMENT_IMAGE || kind == ARGUMENT_SAMPLER;
    }
    return true;
}

static bool keep_kernels(struct served_object *object, const struct bytes *text)
{
    struct driver_report report = {.type = BINARY_OBJECT};
    bool kept = !text->failed && driver_report_read(bytes_span(text), &report) &&
                (object->kernels = calloc(report.info.kernel_count + 1, sizeof *object->kernels));
    while (kept && object->kernel_count < report.info.kernel_count) {
        size_t index = object->kernel_count++;
        kept = keep_kernel(&object->kernels[index], &report.info.kernels[index]);
    }
    program_info_free(&report.info);
    return kept;
}

static void free_build(struct worker *worker, struct build *build)
{
    for (cl_uint i = 0; i < build->input_count; i++)
        worker->call->clReleaseProgram(build->inputs[i]);
    bytes_free(&build->text);
    bytes_free(&build->report);
    free(build);
}

/* The number stays taken also after a failure, until the client releases it. */
static void end_build(struct worker *worker, struct task *task)
{
    struct build *build = CONTAINER_OF(task, struct build, task);
    struct served_object *object = worker_find_object(worker, build->object, SERVED_BUILD);
    *object = (struct served_object){.kind = SERVED_PROGRAM, .program = build->program, .driver = build->driver};
    if (keep_kernels(object, &build->report))
        worker_reply(worker, build->request, CL_SUCCESS, &build->report);
    else
        worker_out_of_memory(worker);
    free_build(worker, build);
}

static void *run_builds(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        struct list *link = list_pop(&worker->waiting_builds);
        worker->builder_count -= !link;
        pthread_mutex_unlock(&worker->lock);
        if (!link)
            return NULL;
        struct build *build = CONTAINER_OF(link, struct build, task.link);
        current_build = build;
        build->program = driver_build(build->driver, &build->order, build->inputs, build->input_count, &build->report);
        current_build = NULL;
        build->task.run = end_build;
        worker_post(worker, &build->task);
    }
}

static bool read_order(struct worker *worker, struct build *build, uint64_t input_count, struct span data)
{
    struct reader reader = {.rest = data};
    while (build->input_count < input_count) {
        const struct served_object *input = worker_find_object(worker, read_number(&reader), SERVED_PROGRAM);
        if (!input || !input->program)
            return false;
        worker->call->clRetainProgram(input->program);
        build->inputs[build->input_count++] = input->program;
    }
    bytes_append(&build->text, reader.rest.data, reader.rest.size);
    return !build->text.failed && driver_order_read(bytes_span(&build->text), &build->order) &&
           (build->order.kind != DRIVER_BINARY || input_count == 1);
}

bool worker_on_build(struct worker *worker, const struct wire_build *build, struct span data)
{
    if (build->device >= worker->device_count || build->input_count > data.size)
        return false;
    struct build *job = malloc(sizeof *job + build->input_count * sizeof(cl_program));
    if (!job)
        return worker_out_of_memory(worker);
    *job = (struct build){.worker = worker,
                          .request = build->request,
                          .object = build->object,
                          .driver = &worker->drivers[build->device]};
    if (!read_order(worker, job, build->input_count, data) || !worker_add_object(worker, build->object, SERVED_BUILD)) {
        free_build(worker, job);
        return false;
    }
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->waiting_builds, &job->task.link);
    if (worker->builder_count < MAX_BUILDERS && thread_start("weft-build", run_builds, worker))
        worker->builder_count++;
    bool has_builder = worker->builder_count;
    pthread_mutex_unlock(&worker->lock);
    if (!has_builder)
        link_fail(worker->client, "the worker cannot start a thread");
    return true;
}

bool worker_on_ask_binary(struct worker *worker, const struct wire_ask_binary *ask_binary, struct span data)
{
    (void)data;
    const struct served_object *object = worker_find_object(worker, ask_binary->program, SERVED_PROGRAM);
    if (!object || !object->program)
        return false;
    struct bytes binary = {0};
    worker_reply(worker, ask_binary->request, driver_binary(object->driver, object->program, &binary), &binary);
    bytes_free(&binary);
    return true;
}

bool worker_on_ask_sub_groups(struct worker *worker, const struct wire_ask_sub_groups *ask_sub_groups, struct span data)
{
    (void)data;
    const struct wire_ask_sub_groups *asked = ask_sub_groups;
    struct served_object *object = worker_find_object(worker, asked->program, SERVED_PROGRAM);
    if (!object || asked->input_count > 3 || asked->answer_count > 3)
        return false;
    struct sub_group_question question = {(uint32_t)asked->name,
                                          (uint32_t)asked->input_count,
                                          (uint32_t)asked->answer_count,
                                          {asked->input[0], asked->input[1], asked->input[2]}};
    uint64_t answer[3] = {0};
    cl_kernel kernel = NULL;
    cl_int code = worker_find_kernel(worker, object, asked->kernel, &kernel);
    if (code == CL_SUCCESS)
        code = driver_ask_sub_groups(object->driver, kernel, &question, answer);
    struct bytes reply = {0};
    for (size_t i = 0; i < COUNT_OF(answer); i++)
        bytes_append_number(&reply, answer[i]);
    worker_reply(worker, asked->request, code, &reply);
    bytes_free(&reply);
    return true;
}
