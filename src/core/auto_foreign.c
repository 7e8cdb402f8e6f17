/* Builds a program of the `auto` device for a member that brings its own compiler, and so needs the source or the IL.
 *
 * A program binary has neither, and PyOpenCL loads one at every run but the first. So the text is kept in the cache,
 * under the hash of the IR that it gave. Files that it includes may have changed since; it is used only if it gives
 * that IR again. */
#include "core/auto.h"
#include "core/program.h"
#include "util/log.h"

struct recipe {
    enum program_origin origin;
    const char *options;
    struct span text;
};

static struct hash recipe_key(const struct executable *executable)
{
    struct bytes key = {0};
    bytes_append_string(&key, "the text of a program");
    bytes_append_hash(&key, hash_span(executable_ir(executable)));
    struct hash hash = hash_span(bytes_span(&key));
    bytes_free(&key);
    return hash;
}

/* Under the program's lock. False if the program was not made from text. */
static bool write_recipe(cl_program program, const char *options, struct bytes *recipe)
{
    if (program->origin != PROGRAM_FROM_SOURCE && program->origin != PROGRAM_FROM_IL)
        return false;
    const struct bytes *text = program->origin == PROGRAM_FROM_IL ? &program->specialized : &program->text;
    bytes_append_u32(recipe, program->origin);
    bytes_append_string(recipe, options);
    bytes_append_block(recipe, text->data, text->size);
    return !recipe->failed;
}

static bool read_recipe(struct span bytes, struct recipe *recipe)
{
    struct reader reader = {.rest = bytes};
    recipe->origin = read_u32(&reader) == PROGRAM_FROM_IL ? PROGRAM_FROM_IL : PROGRAM_FROM_SOURCE;
    recipe->options = read_string(&reader);
    recipe->text = read_block(&reader);
    return !reader.failed;
}

void auto_keep_text(cl_program program, cl_device_id device, const char *options, const struct executable *executable)
{
    bool is_needed = false;
    for (unsigned i = 0; i < device->member_count; i++)
        is_needed |= device->members[i]->backend->foreign != NULL;
    struct bytes recipe = {0};
    pthread_mutex_lock(&program->lock);
    is_needed = is_needed && write_recipe(program, options, &recipe);
    pthread_mutex_unlock(&program->lock);
    if (is_needed)
        cache_store(recipe_key(executable), bytes_span(&recipe));
    bytes_free(&recipe);
}

static struct executable *build(cl_context context, struct recipe recipe, const struct executable *own,
                                cl_device_id device, cl_device_id member)
{
    cl_program program = program_create(context, recipe.origin, (cl_device_id[]){device, member}, 2);
    if (!program)
        return NULL;
    struct bytes *text = recipe.origin == PROGRAM_FROM_IL ? &program->specialized : &program->text;
    bytes_append(text, recipe.text.data, recipe.text.size);
    struct executable *result = NULL;
    if (!text->failed &&
        program_build(program, &(struct build_order){.options = recipe.options, .links = true}) == CL_SUCCESS &&
        span_equal(executable_ir(program->builds[0].executable), executable_ir(own)))
        result = executable_retain(program->builds[1].executable);
    object_release(program);
    return result;
}

struct executable *auto_build_foreign(cl_program program, cl_device_id device, cl_device_id member)
{
    struct bytes bytes = {0};
    pthread_mutex_lock(&program->lock);
    const struct program_build *own = program_find_build(program, device);
    bool has_text = write_recipe(program, own->options.data ? own->options.data : "", &bytes);
    pthread_mutex_unlock(&program->lock);
    if (!has_text) {
        bytes_free(&bytes);
        has_text = cache_load(recipe_key(own->executable), &bytes);
    }
    struct recipe recipe;
    struct executable *result = has_text && read_recipe(bytes_span(&bytes), &recipe)
                                    ? build(program->context, recipe, own->executable, device, member)
                                    : NULL;
    if (!has_text)
        log_message(LOG_INFO, "auto: %s needs the source of a program, which is not known", member->description.name);
    bytes_free(&bytes);
    return result;
}
