/* Giving the server's compiler the files that a build includes.
 *
 * A server must not be able to read whatever it likes. Macros can compute an include's name, so only a preprocessor
 * could tell exactly which files a build needs. The server gets those that are named like source files, and those whose
 * name appears in the build's options, in its source or in a file that it has included. */
#include "core/includes.h"
#include "devices/remote/remote.h"

#include <limits.h>

static bool may_be_included(const char *path, const struct bytes *known_text)
{
    static const char *const suffixes[] = {".h", ".cl", ".clh", ".inc", ".inl"};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
        if (strcmp(suffix, suffixes[i]) == 0)
            return true;
    /* As the end of an include's name, so that "key" in a comment or a variable opens no file. */
    size_t length = strlen(name);
    const char *text = known_text->data, *end = text + known_text->size;
    for (const char *found = text; length && (found = memmem(found, (size_t)(end - found), name, length)); found++)
        if (found > text && found[-1] && strchr("\"</", found[-1]) && found[length] && strchr("\">", found[length]))
            return true;
    return false;
}

bool remote_on_ask_file(struct session *session, const struct wire_ask_file *ask_file, struct span data)
{
    /* Only a later call of a handler ends the request. */
    pthread_mutex_lock(&session->lock);
    const struct remote_request *request = request_find(session, ask_file->request);
    struct bytes *known_text = request ? request->known_text : NULL;
    pthread_mutex_unlock(&session->lock);
    if (!known_text)
        return false;
    char path[PATH_MAX] = "";
    if (data.size < sizeof path)
        memcpy(path, data.data, data.size);
    struct bytes file = {0}, tried = {0};
    bool is_found = may_be_included(path, known_text) && includes_read(path, &file, &tried) && !file.failed &&
                    file.size <= WIRE_MAX_DATA_BYTES;
    if (is_found)
        bytes_append(known_text, file.data, file.size);
    LINK_SEND(session->link, WIRE_FILE, .file = {ask_file->question, is_found},
              .data = is_found ? bytes_span(&file) : (struct span){0});
    link_flush(session->link);
    bytes_free(&file);
    bytes_free(&tried);
    return true;
}
