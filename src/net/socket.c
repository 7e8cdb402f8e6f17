/* See socket.h. */
#include "net/socket.h"

#include "util/arithmetic.h"
#include "util/file.h"
#include "util/thread.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* What the system may hold unsent, and so the most that a message waits behind, beside the data in flight. */
    UNSENT_LIMIT = 512 << 10,
    CANDIDATE_LIMIT = 8,
    HEAD_START_MILLISECONDS = 250,
};

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all = {&all, &all};
static unsigned generation;

static void lock_all(void)
{
    pthread_mutex_lock(&all_lock);
}

static void unlock_all(void)
{
    pthread_mutex_unlock(&all_lock);
}

static void after_fork_in_child(void)
{
    generation++;
    for (struct list *entry; (entry = list_pop(&all));) {
        struct socket *socket = CONTAINER_OF(entry, struct socket, among_all);
        close(socket->file);
        socket->file = -1;
    }
    unlock_all();
}

static void watch_forks(void)
{
    pthread_atfork(lock_all, unlock_all, after_fork_in_child);
}

unsigned socket_fork_generation(void)
{
    return generation;
}

struct socket *socket_wrap(int file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct socket *socket = malloc(sizeof *socket);
    if (!socket) {
        close(file);
        return NULL;
    }
    memset(socket, 0, offsetof(struct socket, input));
    socket->file = file;
    setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(file, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_LIMIT}, sizeof(int));
    lock_all();
    list_append(&all, &socket->among_all);
    unlock_all();
    return socket;
}

void socket_close(struct socket *socket)
{
    if (!socket)
        return;
    lock_all();
    list_remove(&socket->among_all);
    close(socket->file);
    unlock_all();
    bytes_free(&socket->unsent.bytes);
    free(socket);
}

void socket_peer(const struct socket *socket, struct address *address)
{
    struct sockaddr_storage name = {0};
    getpeername(socket->file, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    address_from_socket(&name, address);
}

void socket_own_address(const struct socket *socket, struct address *address)
{
    struct sockaddr_storage name = {0};
    getsockname(socket->file, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    address_from_socket(&name, address);
}

static int milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_nanoseconds();
    return deadline > now ? (int)divide_up(deadline - now, 1000000) : 0;
}

static int start_connecting(const struct addrinfo *candidate, int *error)
{
    int file = file_above_standard_streams(socket(candidate->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (file >= 0 && (connect(file, candidate->ai_addr, candidate->ai_addrlen) == 0 || errno == EINPROGRESS))
        return file;
    /* That one family is missing says less than what another address answered. */
    if (!*error || (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL && errno != ENETUNREACH))
        *error = errno;
    if (file >= 0)
        close(file);
    return -1;
}

/* Takes the attempts that are over out of the array. Returns one that succeeded, or -1. */
static int collect_attempts(struct pollfd *attempts, size_t *count, int *error)
{
    for (size_t i = *count; i--;) {
        if (!attempts[i].revents)
            continue;
        int file = attempts[i].fd, result = EIO;
        attempts[i] = attempts[--*count];
        if (getsockopt(file, SOL_SOCKET, SO_ERROR, &result, &(socklen_t){sizeof result}) == 0 && !result)
            return file;
        *error = result;
        close(file);
    }
    return -1;
}

struct socket *socket_connect(const struct addrinfo *candidates, uint64_t deadline, struct fault *fault)
{
    struct pollfd attempts[CANDIDATE_LIMIT];
    size_t count = 0;
    int file = -1, error = 0, left = 1;
    while (file < 0 && (candidates || count) && (left = milliseconds_until(deadline))) {
        if (candidates && count < CANDIDATE_LIMIT) {
            attempts[count] = (struct pollfd){.fd = start_connecting(candidates, &error), .events = POLLOUT};
            count += attempts[count].fd >= 0;
            candidates = candidates->ai_next;
        }
        if (count && poll(attempts, count, candidates ? (int)min_u64(left, HEAD_START_MILLISECONDS) : left) > 0)
            file = collect_attempts(attempts, &count, &error);
    }
    while (count)
        close(attempts[--count].fd);
    struct socket *socket = file >= 0 ? socket_wrap(file) : NULL;
    errno = error = file >= 0 ? ENOMEM : left ? error : ETIMEDOUT;
    if (!socket)
        fault_set(fault, "cannot connect: %m");
    errno = error;
    return socket;
}

/* Only the first call that fails tells a close from a reset. */
static void note_cut(struct socket *socket, bool was_closed)
{
    if (!socket->was_cut)
        socket->was_closed = was_closed;
    socket->was_cut = true;
}

static ssize_t receive(struct socket *socket, void *data, size_t size)
{
    /* Asking again at once would nearly always be a system call for nothing. */
    if (socket->ran_dry) {
        socket->ran_dry = false;
        return 0;
    }
    ssize_t count = recv(socket->file, data, size, MSG_DONTWAIT);
    if (count > 0) {
        socket->ran_dry = (size_t)count < size;
        return count;
    }
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    fault_set(&socket->fault, count ? "%m" : "the connection was closed");
    note_cut(socket, !count);
    return -1;
}

ssize_t socket_read(struct socket *socket, void *data, size_t size)
{
    if (!socket->unread.size) {
        if (size >= socket->read_ahead)
            return receive(socket, data, size);
        ssize_t count = receive(socket, socket->input, socket->read_ahead);
        if (count <= 0)
            return count;
        socket->unread = (struct span){socket->input, (size_t)count};
    }
    size = min_u64(size, socket->unread.size);
    memcpy(data, socket->unread.data, size);
    socket->unread = (struct span){socket->unread.data + size, socket->unread.size - size};
    return (ssize_t)size;
}

static ssize_t transmit(struct socket *socket, struct span head, struct span tail)
{
    struct iovec parts[] = {{(void *)head.data, head.size}, {(void *)tail.data, tail.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    ssize_t count = sendmsg(socket->file, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (count < 0) {
        /* A reset gives ECONNRESET, unless it answers bytes that were sent after the other end had closed. */
        note_cut(socket, errno == EPIPE);
        fault_set(&socket->fault, "%m");
    }
    return count;
}

bool socket_write(struct socket *socket, struct span head, struct span tail)
{
    ssize_t count = byte_queue_size(&socket->unsent) ? 0 : transmit(socket, head, tail);
    if (count < 0)
        return false;
    size_t of_head = min_u64(count, head.size), of_tail = (size_t)count - of_head;
    if (of_head < head.size)
        bytes_append(&socket->unsent.bytes, head.data + of_head, head.size - of_head);
    if (of_tail < tail.size)
        bytes_append(&socket->unsent.bytes, tail.data + of_tail, tail.size - of_tail);
    return !socket->unsent.bytes.failed || fault_set(&socket->fault, "out of memory");
}

bool socket_drain(struct socket *socket)
{
    struct span unsent = byte_queue_span(&socket->unsent);
    ssize_t count = unsent.size ? transmit(socket, unsent, (struct span){0}) : 0;
    if (count > 0)
        byte_queue_drop(&socket->unsent, (size_t)count);
    return count >= 0;
}

static bool await(struct socket *socket, short input, uint64_t deadline)
{
    for (;;) {
        if (!socket_drain(socket))
            return false;
        struct pollfd watch = {.fd = socket->file, .events = input | (byte_queue_size(&socket->unsent) ? POLLOUT : 0)};
        if (!watch.events)
            return true;
        int left = milliseconds_until(deadline);
        if (!left)
            return fault_set(&socket->fault, "no answer in time");
        if (poll(&watch, 1, left) > 0 && input && watch.revents != POLLOUT)
            return true;
    }
}

bool socket_await_input(struct socket *socket, uint64_t deadline)
{
    return await(socket, POLLIN, deadline);
}

bool socket_await_drained(struct socket *socket, uint64_t deadline)
{
    return await(socket, 0, deadline);
}

bool socket_is_unanswered(const struct socket *socket, unsigned seconds)
{
    struct tcp_info info = {0};
    return getsockopt(socket->file, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_last_ack_recv > seconds * 1000 && (info.tcpi_retransmits > 1 || info.tcpi_probes > 1);
}
