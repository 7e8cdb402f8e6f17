/* The frame of a worker process. Its door is a thread that takes the connections that the listener passes on, and that
 * ends the process when the client or the listener is gone, whatever the main thread is doing. */
#include "server/listener.h"
#include "server/listener_control.h"
#include "server/log.h"
#include "util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { HANDSHAKE_LIMIT = 64, LOOK_MILLISECONDS = 250 };

struct arrival {
    uint64_t link;
    struct socket *socket;
};

static struct worker_setup setup;
static struct link *client;
static int signals;
static atomic_int handshakes;

static _Noreturn void leave(void)
{
    static pthread_mutex_t only_one = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&only_one);
    link_fail(client, "the worker has stopped");
    links_announce_exit();
    const char *cause = link_finish_parting(client);
    if (cause && !setup.is_quiet)
        server_log("client %" PRIu64 " was dropped:%s", setup.number, cause + strlen(link_name(client)) + 1);
    else if (!setup.is_quiet)
        server_log("client %" PRIu64 " left", setup.number);
    /* A kernel may still be running, so no exit handler is safe. */
    _exit(0);
}

static void *admit(void *argument)
{
    struct arrival *arrival = argument;
    struct address from;
    struct fault fault;
    socket_peer(arrival->socket, &from);
    if (!links_admit(arrival->link, arrival->socket, &fault))
        server_log("client %" PRIu64 ": refused %s: %s", setup.number, from.text, fault.text);
    free(arrival);
    handshakes--;
    return NULL;
}

/* False once the listener is gone. What there is no room for is closed, and will dial again. */
static bool take_connection(void)
{
    struct arrival arrival;
    int file = control_receive(CONTROL_FILE, &arrival.link, sizeof arrival.link);
    if (file < 0)
        return errno != 0;
    arrival.socket = socket_wrap(file);
    struct arrival *copy = ++handshakes <= HANDSHAKE_LIMIT ? duplicate_bytes(&arrival, sizeof arrival) : NULL;
    if (!arrival.socket || !copy || !thread_start("weft-admit", admit, copy)) {
        handshakes--;
        socket_close(arrival.socket);
        free(copy);
    }
    return true;
}

static void take_signal(void)
{
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo != SIGUSR1)
        link_fail(client, "the server was stopped");
    else if (received.ssi_pid == (uint32_t)getppid())
        link_fail(client, "the key was withdrawn");
}

static void *keep_door(void *unused)
{
    (void)unused;
    struct pollfd watches[] = {{.fd = CONTROL_FILE, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (!link_has_ended(client)) {
        if (poll(watches, 2, LOOK_MILLISECONDS) <= 0)
            continue;
        if (watches[1].revents)
            take_signal();
        else if (watches[0].revents && !take_connection())
            link_fail(client, "the server died");
    }
    leave();
}

/* Faults in a kernel must still kill the process, and the programs that it starts get a mask of their own. */
static bool take_over_signals(void)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGUSR1);
    signals = signalfd(-1, &watched, SFD_CLOEXEC);
    sigaddset(&watched, SIGHUP);
    return signals >= 0 && pthread_sigmask(SIG_SETMASK, &watched, NULL) == 0;
}

void run_worker_process(void (*serve)(struct link *client))
{
    int type = 0;
    if (getsockopt(CONTROL_FILE, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0 || type != SOCK_SEQPACKET)
        return;
    int file = control_receive(CONTROL_FILE, &setup, sizeof setup);
    if (file < 0)
        return;
    prctl(PR_SET_NAME, "weft-worker");
    fcntl(CONTROL_FILE, F_SETFD, FD_CLOEXEC);
    struct worker_counters *counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (counters != MAP_FAILED)
        links_count_traffic(&counters->client, &counters->peers);
    struct fault fault;
    if (!take_over_signals() || !(client = link_accept(&setup.ticket, &fault)) ||
        !thread_start("weft-door", keep_door, NULL))
        _exit(1);
    serve(client);
    leave();
}
