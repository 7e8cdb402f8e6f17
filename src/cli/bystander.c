/* See bystander.h. */
#include "cli/bystander.h"

#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Slurm and systemd signal a job's processes one after another. */
enum { PATIENCE_MICROSECONDS = 50000 };

void bystander_start(struct bystander *bystander)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    bystander->process = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (posix_spawn_file_actions_init(&actions) == 0) {
        if (posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) != 0 ||
            posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
            posix_spawn(&bystander->process, "/bin/cat", &actions, NULL, (char *[]){"cat", NULL}, (char *[]){NULL}) !=
                0)
            bystander->process = 0;
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[0]);
    bystander->input = ends[1];
    if (!bystander->process)
        close(ends[1]);
}

void bystander_stop(struct bystander *bystander)
{
    if (!bystander->process)
        return;
    close(bystander->input);
    kill(bystander->process, SIGKILL);
    process_wait(bystander->process);
    bystander->process = 0;
}

static uint64_t pending_signals(pid_t process)
{
    static const char field[] = "ShdPnd:";
    char path[32], line[256];
    uint64_t signals = 0;
    (void)snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (starts_with(line, field))
            signals = strtoull(line + strlen(field), NULL, 16);
    if (file)
        (void)fclose(file);
    return signals;
}

bool bystander_got(struct bystander *bystander, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    if (bystander->process && !((bystander->signals | pending_signals(bystander->process)) & bit))
        usleep(PATIENCE_MICROSECONDS);
    /* Nothing takes a pending signal off it, so another takes its place. */
    if (bystander->process && pending_signals(bystander->process)) {
        struct bystander old = *bystander;
        bystander_start(bystander);
        bystander->signals |= pending_signals(old.process);
        bystander_stop(&old);
    }
    bool got = bystander->signals & bit;
    bystander->signals &= ~bit;
    return got;
}
