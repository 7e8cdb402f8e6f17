/* See guard.h. */
#include "compiler/guard.h"

#include "util/arithmetic.h"
#include "util/settings.h"
#include "util/thread.h"

#include <llvm-c/ErrorHandling.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256 << 20, /* Clang and LLVM recurse over expressions */
    WATCH_MILLISECONDS = 100,
    DEFAULT_SECONDS = 600,
    DEFAULT_MIB = 8192,
};

static atomic_flag sending = ATOMIC_FLAG_INIT;
static _Atomic uint64_t busy_since; /* 0 while idle */

void guard_set_busy(bool busy)
{
    busy_since = busy ? clock_nanoseconds() : 0;
}

uint64_t guard_memory_limit(void)
{
    return setting_number(SETTING_COMPILE_MIB, DEFAULT_MIB) << 20;
}

uint64_t guard_peak_memory(void)
{
    /* The figure of getrusage would include the application's memory, which this process shared until its exec. */
    unsigned long kib = 0;
    char line[128];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && !kib && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0 || strncmp(line, "VmRSS:", 6) == 0)
            kib = strtoul(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return (uint64_t)kib << 10;
}

static _Noreturn void end_process(void)
{
    /* Takes a running SPIR-V tool along. */
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

static void begin_sending(void)
{
    while (atomic_flag_test_and_set(&sending))
        sched_yield();
}

void guard_send(enum message_type type, struct span body)
{
    begin_sending();
    if (!message_send(LIBRARY_SOCKET, type, body))
        end_process();
    atomic_flag_clear(&sending);
}

void guard_fail(const char *reason)
{
    begin_sending();
    message_send(LIBRARY_SOCKET, MESSAGE_FATAL, string_span(reason));
    end_process();
}

struct span guard_bytes(const struct bytes *bytes)
{
    if (bytes->failed)
        guard_fail("the compiler ran out of memory");
    return bytes->data ? bytes_span(bytes) : string_span("");
}

static void on_crash(int signal)
{
    guard_fail(signal == SIGABRT ? "the compiler crashed: it aborted, maybe for lack of memory"
                                 : "the compiler crashed: it made a bad access or reached a trap");
}

static void on_fatal_error(const char *reason)
{
    char text[1024];
    snprintf(text, sizeof text, "the compiler crashed: %s", reason);
    guard_fail(text);
}

static void *run_guarded(void *argument)
{
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, NULL);
    LLVMInstallFatalErrorHandler(on_fatal_error);

    void (**serve)(void) = argument;
    (*serve)();
    _exit(EXIT_SUCCESS);
}

static void check_limits(void)
{
    uint64_t start = busy_since;
    if (!start)
        return;
    if ((clock_nanoseconds() - start) / 1000000000 >= setting_number(SETTING_COMPILE_SECONDS, DEFAULT_SECONDS))
        guard_fail("the compiler passed its time limit, which WEFT_COMPILE_SECONDS sets");
    if (guard_peak_memory() > guard_memory_limit())
        guard_fail("the compiler passed its memory limit, which WEFT_COMPILE_MIB sets");
}

void guard_run(void (*serve)(void))
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0 || pthread_attr_setstacksize(&attributes, STACK_BYTES) != 0 ||
        pthread_create(&thread, &attributes, run_guarded, &serve) != 0)
        guard_fail("the compiler cannot start a thread");

    struct pollfd library = {.fd = LIBRARY_SOCKET, .events = POLLRDHUP};
    while (poll(&library, 1, WATCH_MILLISECONDS) <= 0)
        check_limits();
    if (busy_since)
        end_process();
    _exit(EXIT_SUCCESS);
}
