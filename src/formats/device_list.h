/* The value of WEFT_DEVICES: entries between commas, of which "auto:A+B" has members. Reading cuts up the text. */
#pragma once

/* Each returns the next, or NULL at the end. `*rest` may be NULL. An entry is not empty, and has no spaces around it.
 */
char *device_list_take(char **rest);
char *device_list_take_member(char **rest);
/* What follows "auto:", or NULL for any other entry. */
char *device_list_members(char *entry);

/* The kind of device that `text` begins with, up to a ':', a '+' or its end. NULL if there is none. */
const char *device_kind_at(const char *text);
