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
#include <time.h>
#include <unistd.h>

enum {
    WATCH_MILLISECONDS = 100,
    DEFAULT_SECONDS = 600,
    DEFAULT_MIB = 8192,
    DEFAULT_STACK_MIB = 256, /* Clang and LLVM recurse over expressions */
    STACK_FENCE_BYTES = 1 << 20,
    /* One token may take so many times the limit on the source in memory; and in time that part of the limit, with so
     * many times what all before it took. */
    SOURCES_PER_TOKEN = 8,
    TOKENS_PER_TIME_LIMIT = 120,
    TOKEN_TIME_FACTOR = 4,
};

static atomic_flag sending = ATOMIC_FLAG_INIT;
static _Atomic uint64_t busy_since; /* 0 while idle */
static _Atomic uint64_t token;      /* the number of the one that Clang is at; 0 while it does not run */
static uintptr_t stack_end;

void guard_set_busy(bool busy)
{
    busy_since = busy ? clock_nanoseconds() : 0;
}

void guard_note_token(bool is_parsing)
{
    static uint64_t count;
    atomic_store_explicit(&token, is_parsing ? ++count : 0, memory_order_relaxed);
}

uint64_t guard_memory_limit(void)
{
    return setting_number(SETTING_COMPILE_MIB, DEFAULT_MIB) << 20;
}

uint64_t guard_stack_limit(void)
{
    return setting_number(SETTING_COMPILE_STACK_MIB, DEFAULT_STACK_MIB) << 20;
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

static void on_crash(int signal, siginfo_t *details, void *context)
{
    (void)context;
    if (signal == SIGSEGV && stack_end - (uintptr_t)details->si_addr <= STACK_FENCE_BYTES)
        guard_fail(GUARD_TOO_DEEP);
    guard_fail(signal == SIGABRT ? "the compiler crashed: it aborted, maybe for lack of memory"
                                 : "the compiler crashed: it made a bad access or reached a trap");
}

static void on_fatal_error(const char *reason)
{
    char text[1024];
    snprintf(text, sizeof text, "the compiler crashed: %s", reason);
    guard_fail(text);
}

static void find_stack_end(void)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    stack_end = (uintptr_t)lowest;
}

static void *run_guarded(void *argument)
{
    find_stack_end();
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_ONSTACK | SA_SIGINFO}, NULL);
    LLVMInstallFatalErrorHandler(on_fatal_error);

    void (**serve)(void) = argument;
    (*serve)();
    _exit(EXIT_SUCCESS);
}

static double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* The last token of a function or a file stands for the code of all of it, so it gets time in proportion. That is the
 * processor's time, which other processes cannot use up. */
static void check_token(uint64_t start, uint64_t seconds, uint64_t memory)
{
    static uint64_t watched_start, watched_token, memory_before;
    static double build_began, token_began;
    uint64_t current = token;
    double now = processor_seconds();
    if (start != watched_start) {
        watched_start = start;
        build_began = now;
    }
    if (current != watched_token || !current) {
        watched_token = current;
        memory_before = memory;
        token_began = now;
    }
    if (memory > memory_before + SOURCES_PER_TOKEN * source_size_limit())
        guard_fail("one macro, initialiser or function expands past the size limit, which WEFT_SOURCE_MIB sets");
    if (now - token_began > (double)max_u64(seconds, DEFAULT_SECONDS) / TOKENS_PER_TIME_LIMIT +
                                TOKEN_TIME_FACTOR * (token_began - build_began))
        guard_fail("one declaration or expression passed its share of the time limit, which WEFT_COMPILE_SECONDS sets");
}

static void check_limits(void)
{
    uint64_t start = busy_since;
    if (!start)
        return;
    uint64_t seconds = setting_number(SETTING_COMPILE_SECONDS, DEFAULT_SECONDS);
    if ((clock_nanoseconds() - start) / 1000000000 >= seconds)
        guard_fail("the compiler passed its time limit, which WEFT_COMPILE_SECONDS sets");
    uint64_t memory = guard_peak_memory();
    if (memory > guard_memory_limit())
        guard_fail("the compiler passed its memory limit, which WEFT_COMPILE_MIB sets");
    check_token(start, seconds, memory);
}

void guard_run(void (*serve)(void))
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0 || pthread_attr_setstacksize(&attributes, guard_stack_limit()) != 0 ||
        pthread_attr_setguardsize(&attributes, STACK_FENCE_BYTES) != 0 ||
        pthread_create(&thread, &attributes, run_guarded, &serve) != 0)
        guard_fail("the compiler cannot start a thread");

    struct pollfd library = {.fd = LIBRARY_SOCKET, .events = POLLRDHUP};
    while (poll(&library, 1, WATCH_MILLISECONDS) <= 0)
        check_limits();
    if (busy_since)
        end_process();
    _exit(EXIT_SUCCESS);
}
