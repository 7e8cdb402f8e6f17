/* See device_list.h. */
#include "formats/device_list.h"

#include "util/arithmetic.h"
#include "util/bytes.h"
#include "util/text.h"

char *device_list_take(char **rest)
{
    if (!*rest || !*(*rest += strspn(*rest, ", ")))
        return NULL;
    char *entry = strsep(rest, ",");
    for (size_t length = strlen(entry); entry[length - 1] == ' ';)
        entry[--length] = 0;
    return entry;
}

char *device_list_take_member(char **rest)
{
    char *member = *rest, *end = member ? strchr(member, '+') : NULL;
    /* A path may hold a '+' too. */
    while (end && !device_kind_at(end + 1))
        end = strchr(end + 1, '+');
    if (end)
        *end++ = 0;
    *rest = end;
    return member;
}

char *device_list_members(char *entry)
{
    return starts_with(entry, "auto:") ? entry + strlen("auto:") : NULL;
}

const char *device_kind_at(const char *text)
{
    static const char *const kinds[] = {"cpu", "cuda", "bridge", "remote"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_equal((struct span){text, strcspn(text, ":+")}, string_span(kinds[i])))
            return kinds[i];
    return NULL;
}
