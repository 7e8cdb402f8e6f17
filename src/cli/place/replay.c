/* See replay.h. */
#include "cli/place/replay.h"

#include "cli/child.h"
#include "cli/cli.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 10 };

int replay_open(struct replay *replay)
{
    struct stat facts = {0};
    (void)fstat(STDIN_FILENO, &facts);
    *replay = (struct replay){.start = S_ISREG(facts.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1, .spool = -1};
    if (!S_ISFIFO(facts.st_mode) && !S_ISSOCK(facts.st_mode))
        return STATUS_SUCCESS;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/weft-input-XXXXXX", temporary_folder());
    if ((replay->spool = mkostemp(path, O_CLOEXEC | O_APPEND)) < 0)
        return complain(STATUS_FAILURE, "cannot keep the input in %s: %s", temporary_folder(), strerror(errno));
    unlink(path);
    return STATUS_SUCCESS;
}

/* False once the run is over. */
static bool wait_for(const struct replay *replay, int file, short events)
{
    struct pollfd files[] = {{file, events, 0}, {replay->stop[0], POLLIN, 0}};
    while (poll(files, 2, -1) < 0 && errno == EINTR)
        continue;
    return !files[1].revents;
}

/* Returns the size of the chunk at `offset`, or 0 at the end. */
static ssize_t next_chunk(struct replay *replay, off_t offset, char *chunk)
{
    ssize_t size = pread(replay->spool, chunk, CHUNK_BYTES, offset);
    while (size == 0 && wait_for(replay, STDIN_FILENO, POLLIN)) {
        size = read(STDIN_FILENO, chunk, CHUNK_BYTES);
        if (size < 0 && errno == EAGAIN)
            size = 0;
        else if (size > 0 && !file_write(replay->spool, (struct span){chunk, (size_t)size}))
            size = -1;
        else
            break;
    }
    if (size < 0)
        replay->error = errno ? errno : EIO;
    return size < 0 ? 0 : size;
}

static void *feed(void *argument)
{
    struct replay *replay = argument;
    char chunk[CHUNK_BYTES];
    off_t offset = 0;
    for (ssize_t size; (size = next_chunk(replay, offset, chunk)) && wait_for(replay, replay->feed[1], POLLOUT);) {
        ssize_t written = write(replay->feed[1], chunk, (size_t)size);
        offset += written > 0 ? written : 0;
    }
    close(replay->feed[1]);
    return NULL;
}

static int start_feeder(struct replay *replay)
{
    if (pipe2(replay->feed, O_CLOEXEC) != 0 || pipe2(replay->stop, O_CLOEXEC) != 0 ||
        fcntl(replay->feed[1], F_SETFL, O_NONBLOCK) != 0)
        return errno;
    /* Signals are for the thread that runs the program. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&replay->feeder, NULL, feed, replay);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int replay_begin(struct replay *replay, int *input)
{
    if (replay->start >= 0)
        lseek(STDIN_FILENO, replay->start, SEEK_SET);
    int error = replay->spool < 0 ? 0 : start_feeder(replay);
    *input = replay->spool < 0 ? 0 : replay->feed[0];
    return error ? complain(STATUS_FAILURE, "cannot pass the input on: %s", strerror(error)) : STATUS_SUCCESS;
}

int replay_end(struct replay *replay)
{
    if (replay->spool < 0)
        return STATUS_SUCCESS;
    close(replay->stop[1]);
    pthread_join(replay->feeder, NULL);
    close(replay->stop[0]);
    close(replay->feed[0]);
    return replay->error ? complain(STATUS_FAILURE, "cannot keep the input in %s for the next run: %s",
                                    temporary_folder(), strerror(replay->error))
                         : STATUS_SUCCESS;
}

void replay_close(struct replay *replay)
{
    if (replay->spool >= 0)
        close(replay->spool);
}
