/* Wire messages on a link. */
#pragma once

#include "formats/wire.h"
#include "net/link.h"

enum { WIRE_MAX_DATA_BYTES = LINK_MESSAGE_LIMIT - WIRE_HEAD_BYTES };

static inline void link_send_message(struct link *link, const struct wire_message *message)
{
    char head[WIRE_HEAD_BYTES];
    link_send(link, wire_write_head(message, head), message->data);
}

/* LINK_SEND(link, WIRE_TYPE, .name = {fields}, .data = span) */
#define LINK_SEND(link, ...) link_send_message(link, &(struct wire_message){.type = __VA_ARGS__})
