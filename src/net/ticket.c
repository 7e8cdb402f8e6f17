/* See ticket.h. */
#include "net/ticket.h"

void bytes_append_ticket(struct bytes *bytes, const struct ticket *ticket)
{
    bytes_append(bytes, ticket->worker, sizeof ticket->worker);
    bytes_append_u64(bytes, ticket->link);
    bytes_append(bytes, ticket->secret, sizeof ticket->secret);
    bytes_append_u32(bytes, ticket->grace_seconds);
    bytes_append_u32(bytes, ticket->plain);
}

struct ticket read_ticket(struct reader *reader)
{
    struct ticket ticket = {0};
    const void *worker = read_bytes(reader, sizeof ticket.worker);
    ticket.link = read_u64(reader);
    const void *secret = read_bytes(reader, sizeof ticket.secret);
    ticket.grace_seconds = read_u32(reader);
    uint32_t plain = read_u32(reader);
    reader->failed |= plain > 1 || ticket.grace_seconds > LONGEST_GRACE_SECONDS;
    if (reader->failed)
        return (struct ticket){0};
    memcpy(ticket.worker, worker, sizeof ticket.worker);
    memcpy(ticket.secret, secret, sizeof ticket.secret);
    ticket.plain = plain;
    return ticket;
}
