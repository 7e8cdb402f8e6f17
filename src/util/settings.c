/* See settings.h. */
#include "util/settings.h"

#include "util/log.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

const struct setting_description setting_descriptions[SETTING_COUNT] = {
#define X(name, ...) {"WEFT_" #name, __VA_ARGS__},
    SETTINGS(X)
#undef X
};

bool parse_choice(const char *choices, const char *text, uint64_t *position)
{
    for (*position = 0;; ++*position) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && memcmp(choices, text, length) == 0)
            return true;
        if (!choices[length])
            return false;
        choices += length + 1;
    }
}

static bool parse(const struct setting_description *description, const char *text, uint64_t *number)
{
    if (description->choices)
        return parse_choice(description->choices, text, number);
    if (!description->greatest)
        return true;
    *number = strtoull(text, NULL, 10);
    return !text[strspn(text, "0123456789")] && *number >= description->least && *number <= description->greatest;
}

static const char *read_setting(enum setting setting, uint64_t *number)
{
    static atomic_bool warned[SETTING_COUNT];
    const struct setting_description *description = &setting_descriptions[setting];
    const char *text = secure_getenv(description->name);
    if (!text || !*text)
        return NULL;
    if (parse(description, text, number))
        return text;
    if (atomic_exchange(&warned[setting], true))
        return NULL;
    if (description->choices)
        log_message(LOG_ALWAYS, "ignoring %s=%s: expected %s", description->name, text, description->choices);
    else
        log_message(LOG_ALWAYS, "ignoring %s=%s: expected a number from %" PRIu64 " to %" PRIu64, description->name,
                    text, description->least, description->greatest);
    return NULL;
}

const char *setting_text(enum setting setting)
{
    uint64_t number = 0;
    return read_setting(setting, &number);
}

uint64_t setting_number(enum setting setting, uint64_t if_unset)
{
    uint64_t number = 0;
    return read_setting(setting, &number) ? number : if_unset;
}
