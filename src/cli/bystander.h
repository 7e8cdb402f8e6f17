/* Tells a signal that was sent to this process alone from one that was sent to its whole group or job, which the signal
 * itself does not say. An idle process stands by with the signals blocked, so that those which reach it stay pending.
 * It is `cat`, and no fork of ours, which `pkill weft` would reach too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bystander {
    pid_t process; /* 0 if there is none, and then it gets nothing */
    int input;
    uint64_t signals; /* a bit for each that it has got and that nobody has asked about */
};

/* It blocks the signals that the calling thread does. */
void bystander_start(struct bystander *bystander);
/* Whether it has got that signal too, since the last such question. */
bool bystander_got(struct bystander *bystander, int signal);
void bystander_stop(struct bystander *bystander);
