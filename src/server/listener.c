/* The listener's sockets, signals and main loop. See listener.h. */
#include "server/listener.h"

#include "net/openssl.h"
#include "server/listener_clients.h"
#include "server/listener_visit.h"
#include "server/log.h"
#include "util/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { SOCKET_LIMIT = 2 * LISTENER_ADDRESS_LIMIT, PAUSE_MILLISECONDS = 2, STOP_SECONDS = 3 };
enum { WATCH_SIGNALS, WATCH_INPUT, WATCH_SOCKETS };

struct listener {
    const struct listener_options *options;
    struct pollfd watches[WATCH_SOCKETS + SOCKET_LIMIT];
    size_t socket_count;
    struct address bound[SOCKET_LIMIT];
};

static in_port_t *port_of(struct sockaddr_storage *name)
{
    return name->ss_family == AF_INET ? &((struct sockaddr_in *)name)->sin_port
                                      : &((struct sockaddr_in6 *)name)->sin6_port;
}

/* Returns 0 or an error number. */
static int listen_at(struct listener *listener, const struct addrinfo *candidate)
{
    struct sockaddr_storage name = {0};
    memcpy(&name, candidate->ai_addr, candidate->ai_addrlen);
    if (!*port_of(&name) && listener->socket_count)
        *port_of(&name) = htons(listener->bound[0].port);
    struct address *bound = &listener->bound[listener->socket_count];
    address_from_socket(&name, bound);
    for (const struct address *earlier = listener->bound; earlier < bound; earlier++)
        if (strcmp(earlier->text, bound->text) == 0)
            return 0;
    int file = socket(name.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (file < 0)
        return errno;
    setsockopt(file, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* Alone, [::] stands for IPv4's addresses too. */
    if (name.ss_family == AF_INET6)
        setsockopt(file, IPPROTO_IPV6, IPV6_V6ONLY, &(int){listener->options->address_count > 1}, sizeof(int));
    if (bind(file, (struct sockaddr *)&name, candidate->ai_addrlen) != 0 || listen(file, SOMAXCONN) != 0 ||
        getsockname(file, (struct sockaddr *)&name, &(socklen_t){sizeof name}) != 0) {
        int error = errno;
        close(file);
        return error;
    }
    address_from_socket(&name, bound);
    listener->watches[WATCH_SOCKETS + listener->socket_count++] = (struct pollfd){.fd = file, .events = POLLIN};
    return 0;
}

/* A machine may lack a family. That is no fault while something else is listened on. */
static bool listen_on(struct listener *listener, const struct address *address, struct fault *fault)
{
    struct addrinfo *candidates = address_resolve(address, fault);
    if (!candidates)
        return fault_set(fault, "cannot listen on %s: %s", address->text, fault->text);
    bool tolerable = true;
    for (const struct addrinfo *one = candidates; one && tolerable && listener->socket_count < SOCKET_LIMIT;
         one = one->ai_next) {
        int error = errno = listen_at(listener, one);
        if (error)
            fault_set(fault, "cannot listen on %s: %m", address->text);
        bool is_ipv6_loopback =
            one->ai_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&((struct sockaddr_in6 *)one->ai_addr)->sin6_addr);
        tolerable = !error || error == EAFNOSUPPORT || (error == EADDRNOTAVAIL && is_ipv6_loopback);
    }
    freeaddrinfo(candidates);
    return tolerable;
}

static void close_sockets(struct listener *listener)
{
    while (listener->socket_count)
        close(listener->watches[WATCH_SOCKETS + --listener->socket_count].fd);
}

static bool open_sockets(struct listener *listener, struct fault *fault)
{
    bool opened = true;
    for (size_t i = 0; opened && i < listener->options->address_count; i++)
        opened = listen_on(listener, &listener->options->addresses[i], fault);
    if (!opened)
        close_sockets(listener);
    return listener->socket_count > 0;
}

static bool open_signals(struct listener *listener, struct fault *fault)
{
    (void)signal(SIGPIPE, SIG_IGN); /* the log may be a pipe */
    (void)signal(SIGCHLD, SIG_DFL);
    /* Slurm sends all of a job's steps the signal that warns its program, which then needs its devices to save. */
    if (listener->options->is_for_job) {
        (void)signal(SIGUSR1, SIG_IGN);
        (void)signal(SIGUSR2, SIG_IGN);
    }
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int file = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    listener->watches[WATCH_SIGNALS] = (struct pollfd){.fd = file, .events = POLLIN};
    return file >= 0 || fault_set(fault, "cannot watch for signals: %m");
}

static void raise_file_limit(const struct listener_options *options)
{
    struct rlimit limit;
    rlim_t wanted = options->client_limit + 2 * UNAUTHENTICATED_LIMIT + 2 * SOCKET_LIMIT;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max});
}

static size_t usable_keys;
static struct fault last_key_fault;

static bool count_key(const struct key *key, const void *unused)
{
    (void)key, (void)unused;
    usable_keys++;
    return false;
}

/* Each is logged when the next comes, as the last may be the reason not to start. */
static void note_unusable_key(const struct fault *fault)
{
    if (*last_key_fault.text)
        server_log("%s", last_key_fault.text);
    last_key_fault = *fault;
}

static bool review_keys(const char *path, struct fault *fault)
{
    struct named_key unused;
    usable_keys = 0;
    last_key_fault = (struct fault){0};
    keys_search(path, count_key, NULL, &unused, note_unusable_key);
    if (usable_keys)
        note_unusable_key(&(struct fault){0});
    else if (*last_key_fault.text)
        *fault = last_key_fault;
    else
        fault_set(fault, "there is no key in %s; weft keygen makes one", path);
    return usable_keys > 0;
}

/* False if it is time to stop. */
static bool take_signals(const struct listener *listener)
{
    struct signalfd_siginfo received;
    while (read(listener->watches[WATCH_SIGNALS].fd, &received, sizeof received) == sizeof received) {
        struct fault fault;
        if (received.ssi_signo == SIGCHLD) {
            clients_reap();
        } else if (received.ssi_signo == SIGHUP && listener->options->keys) {
            if (review_keys(listener->options->keys, &fault))
                server_log("read the keys again: %zu usable", usable_keys);
            else
                server_log("%s", fault.text);
            clients_check_keys();
        } else {
            return false;
        }
    }
    return true;
}

/* False if there is no room, or no descriptor, for another connection. */
static bool accept_from(const struct listener *listener, int socket)
{
    if (!visits_make_room())
        return false;
    struct sockaddr_storage name = {0};
    int file = accept4(socket, (struct sockaddr *)&name, &(socklen_t){sizeof name}, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (file < 0)
        return errno == EAGAIN || errno == ECONNABORTED;
    struct address from;
    address_from_socket(&name, &from);
    visit_start(listener->options, file, &from);
    return true;
}

static bool input_has_ended(void)
{
    char ignored[256];
    ssize_t count = read(STDIN_FILENO, ignored, sizeof ignored);
    return count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
}

static void serve(struct listener *listener)
{
    struct pollfd *watches = listener->watches;
    for (bool pauses = false;;) {
        size_t count = WATCH_SOCKETS + (pauses ? 0 : listener->socket_count);
        int ready = poll(watches, count, pauses ? PAUSE_MILLISECONDS : -1);
        pauses = false;
        if (ready <= 0)
            continue;
        if ((watches[WATCH_SIGNALS].revents && !take_signals(listener)) ||
            (watches[WATCH_INPUT].revents && input_has_ended()))
            return;
        for (size_t i = WATCH_SOCKETS; i < count; i++)
            pauses |= watches[i].revents && !accept_from(listener, watches[i].fd);
    }
}

static void stop_workers(int signal)
{
    clients_stop(signal);
    uint64_t deadline = clock_nanoseconds() + STOP_SECONDS * NANOSECONDS_PER_SECOND;
    while (clients_reap() && clock_nanoseconds() < deadline)
        usleep(PAUSE_MILLISECONDS * 1000);
}

bool run_listener(const struct listener_options *options, struct fault *fault)
{
    static struct listener listener;
    listener.options = options;
    listener.watches[WATCH_INPUT] = (struct pollfd){.fd = options->is_for_job ? STDIN_FILENO : -1, .events = POLLIN};
    if (!openssl_load(fault) || (options->keys && !review_keys(options->keys, fault)) ||
        !open_signals(&listener, fault) || !open_sockets(&listener, fault))
        return false;
    raise_file_limit(options);
    clients_init(options);
    for (size_t i = 0; i < listener.socket_count && !options->is_for_job; i++)
        server_log("listening on %s%s", listener.bound[i].text,
                   options->allows_plain ? "; clients may drop encryption" : "");
    if (options->ready)
        options->ready(listener.bound[0].port);

    serve(&listener);

    close_sockets(&listener);
    stop_workers(SIGTERM);
    stop_workers(SIGKILL);
    visits_stop();
    if (!options->is_for_job)
        server_log("stopped");
    return true;
}
