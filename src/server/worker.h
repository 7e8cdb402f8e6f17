/* The OpenCL side of a worker process, which the listener starts for each authenticated client. */
#pragma once

#include "net/link.h"

/* Runs on the worker's main thread, before any OpenCL call. Starts `client` and serves it until it has ended. The
 * process then exits at once, so nothing needs to be released. Should a call block for good, the process exits all the
 * same, a moment after the link has ended. */
void worker_serve(struct link *client);
