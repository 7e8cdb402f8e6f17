/* See answers.h. */
#include "formats/answers.h"

void answers_add(struct bytes *answers, uint32_t name, struct span value)
{
    bytes_append_u32(answers, name);
    bytes_append_block(answers, value.data, value.size);
}

bool answers_find(struct span answers, uint32_t name, struct span *value)
{
    for (struct reader reader = {.rest = answers}; reader.rest.size && !reader.failed;) {
        uint32_t found = read_u32(&reader);
        *value = read_block(&reader);
        if (found == name && !reader.failed)
            return true;
    }
    return false;
}

uint64_t answers_number(struct span answers, uint32_t name)
{
    struct span value;
    uint64_t number = 0;
    if (answers_find(answers, name, &value) && value.size <= sizeof number)
        memcpy(&number, value.data, value.size);
    return number;
}

const char *answers_text(struct span answers, uint32_t name)
{
    struct span value;
    return answers_find(answers, name, &value) ? value.data : "";
}
