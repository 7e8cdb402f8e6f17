/* Connections that have not yet proved a key. Each has a thread of its own, for at most the time of a handshake. */
#pragma once

#include "server/listener.h"

/* False while UNAUTHENTICATED_LIMIT connections are open. Each such call turns away the oldest, if that has had time.
 */
bool visits_make_room(void);
/* Takes over the socket. */
void visit_start(const struct listener_options *options, int file, const struct address *from);
/* Turns all away, and waits a moment for their threads. */
void visits_stop(void);
