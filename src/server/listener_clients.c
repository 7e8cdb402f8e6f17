/* See listener_clients.h. */
#include "server/listener_clients.h"

#include "net/status.h"
#include "server/listener_control.h"
#include "server/log.h"
#include "util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REMEMBERED_DEATHS = 256 };

struct client {
    struct list among_all;
    uint8_t worker[WORKER_ID_BYTES];
    uint64_t number, started_at;
    pid_t process;
    int control;
    struct worker_counters *counters;
    struct named_key key;
    struct address from;
    char program[96];
    bool plain;
};

static struct {
    const struct listener_options *options;
    uint64_t started_at;

    pthread_mutex_t lock; /* guards the rest */
    struct list clients;
    size_t count;
    bool stopping;
    uint64_t served, refused, deaths;
    struct traffic_totals past_traffic;
    /* So that a client that comes back can be told that its kernel crashed. */
    struct death {
        uint8_t worker[WORKER_ID_BYTES];
        uint32_t signal;
    } recent_deaths[REMEMBERED_DEATHS];
} table = {.lock = PTHREAD_MUTEX_INITIALIZER, .clients = {&table.clients, &table.clients}};

static struct client *client_of(struct list *entry)
{
    return CONTAINER_OF(entry, struct client, among_all);
}

void clients_init(const struct listener_options *options)
{
    table.options = options;
    table.started_at = clock_nanoseconds();
}

static void free_client(struct client *client)
{
    if (client->control >= 0)
        close(client->control);
    if (client->counters)
        munmap(client->counters, sizeof *client->counters);
    explicit_bzero(client, sizeof *client);
    free(client);
}

/* Returns the file. It is sealed, so that no worker can make the listener's reads fault. */
static int map_counters(struct client *client)
{
    int file = memfd_create("weft-counters", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -1;
    void *place = MAP_FAILED;
    if (ftruncate(file, sizeof *client->counters) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        place = mmap(NULL, sizeof *client->counters, PROT_READ, MAP_SHARED, file, 0);
    if (place == MAP_FAILED) {
        close(file);
        return -1;
    }
    client->counters = place;
    return file;
}

/* The worker inherits the calling thread's mask, so it starts with all signals blocked. */
static bool spawn(struct client *client, int control)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        if (!(error = posix_spawn_file_actions_adddup2(&actions, control, CONTROL_FILE)) &&
            !(error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)))
            error =
                posix_spawn(&client->process, "/proc/self/exe", &actions, NULL, table.options->worker_words, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    errno = error;
    return !error;
}

static bool start_worker(struct client *client, const struct ticket *ticket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    client->control = ends[0];
    struct worker_setup setup;
    memset(&setup, 0, sizeof setup);
    setup.ticket = *ticket;
    setup.number = client->number;
    setup.is_quiet = table.options->is_for_job;
    int counters = map_counters(client);
    bool started = counters >= 0 && control_send(ends[0], &setup, sizeof setup, counters) && spawn(client, ends[1]);
    if (counters >= 0)
        close(counters);
    close(ends[1]);
    explicit_bzero(&setup, sizeof setup);
    return started;
}

static bool admit(struct client *client, const struct ticket *ticket, struct fault *fault)
{
    if (table.stopping)
        return fault_set(fault, "the server is stopping");
    if (table.count >= table.options->client_limit)
        return fault_set(fault, "the server is at its limit of %u clients", table.options->client_limit);
    client->number = table.served + 1;
    if (!start_worker(client, ticket))
        return fault_set(fault, "the server cannot start a worker: %m");
    table.served++;
    table.count++;
    list_append(&table.clients, &client->among_all);
    if (!table.options->is_for_job)
        server_log("client %" PRIu64 " connected from %s with key %s: %s, %s, worker %d", client->number,
                   client->from.text, client->key.name, client->program, client->plain ? "plain" : "encrypted",
                   client->process);
    return true;
}

bool clients_add(const struct request *request, const struct address *from, const struct named_key *key,
                 struct ticket *ticket, struct fault *fault)
{
    *ticket = (struct ticket){.grace_seconds = request->grace_seconds,
                              .plain = request->plain && table.options->allows_plain};
    if (!random_bytes(ticket->worker, sizeof ticket->worker) || !random_bytes(ticket->secret, sizeof ticket->secret))
        return fault_set(fault, "the server has no random numbers: %m");
    struct client *client = malloc(sizeof *client);
    if (!client)
        return fault_set(fault, "the server is out of memory");
    *client = (struct client){
        .started_at = clock_nanoseconds(), .control = -1, .key = *key, .from = *from, .plain = ticket->plain};
    memcpy(client->worker, ticket->worker, sizeof client->worker);
    (void)snprintf(client->program, sizeof client->program, "%s", request->program);
    pthread_mutex_lock(&table.lock);
    bool admitted = admit(client, ticket, fault);
    pthread_mutex_unlock(&table.lock);
    if (!admitted)
        free_client(client);
    return admitted;
}

static struct client *find_by_worker(const uint8_t worker[WORKER_ID_BYTES])
{
    LIST_FOR_EACH (entry, &table.clients)
        if (memcmp(client_of(entry)->worker, worker, WORKER_ID_BYTES) == 0)
            return client_of(entry);
    return NULL;
}

bool clients_have_worker(const uint8_t worker[WORKER_ID_BYTES], uint32_t *signal)
{
    pthread_mutex_lock(&table.lock);
    bool is_there = find_by_worker(worker);
    *signal = 0;
    for (size_t i = 0; i < REMEMBERED_DEATHS; i++)
        if (memcmp(table.recent_deaths[i].worker, worker, WORKER_ID_BYTES) == 0)
            *signal = table.recent_deaths[i].signal;
    pthread_mutex_unlock(&table.lock);
    return is_there;
}

bool clients_pass_socket(const struct preamble *preamble, int file)
{
    pthread_mutex_lock(&table.lock);
    const struct client *client = find_by_worker(preamble->worker);
    bool passed = client && control_send(client->control, &preamble->link, sizeof preamble->link, file);
    pthread_mutex_unlock(&table.lock);
    return passed;
}

void clients_refuse(const struct address *from, const struct fault *why)
{
    pthread_mutex_lock(&table.lock);
    table.refused++;
    pthread_mutex_unlock(&table.lock);
    server_log("refused %s: %s", from->text, why->text);
}

static void add_traffic(struct traffic_totals *totals, const struct client *client)
{
    totals->from_client += client->counters->client.received;
    totals->to_client += client->counters->client.sent;
    totals->from_peers += client->counters->peers.received;
    totals->to_peers += client->counters->peers.sent;
}

static uint64_t seconds_since(uint64_t time)
{
    return (clock_nanoseconds() - time) / NANOSECONDS_PER_SECOND;
}

static void append_client(struct bytes *reply, const struct client *client)
{
    uint32_t connections = client->counters->client.connections;
    struct client_status status = {
        .address = client->from.text,
        .key = client->key.name,
        .program = client->program,
        .number = client->number,
        .seconds = seconds_since(client->started_at),
        .process = (uint32_t)client->process,
        .resumptions = connections ? connections - 1 : 0,
        .plain = client->plain,
        .connected = client->counters->client.connected,
    };
    add_traffic(&status.traffic, client);
    bytes_append_client_status(reply, &status);
}

void clients_append_status(struct bytes *reply)
{
    pthread_mutex_lock(&table.lock);
    struct server_status status = {
        .release = WEFT_VERSION,
        .devices = table.options->devices,
        .seconds = seconds_since(table.started_at),
        .served = table.served,
        .refused = table.refused,
        .client_limit = table.options->client_limit,
        .allows_plain = table.options->allows_plain,
        .traffic = table.past_traffic,
    };
    LIST_FOR_EACH (entry, &table.clients)
        add_traffic(&status.traffic, client_of(entry));
    bytes_append_server_status(reply, &status);
    LIST_FOR_EACH (entry, &table.clients)
        append_client(reply, client_of(entry));
    pthread_mutex_unlock(&table.lock);
}

static void bury(struct client *client, int wait_status)
{
    struct death *death = &table.recent_deaths[table.deaths++ % REMEMBERED_DEATHS];
    memcpy(death->worker, client->worker, sizeof death->worker);
    death->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    const char *name = sigabbrev_np((int)death->signal);
    if (death->signal)
        server_log("client %" PRIu64 ": its worker was ended by SIG%s", client->number, name ? name : "RT");
    else if (WEXITSTATUS(wait_status))
        server_log("client %" PRIu64 ": its worker exited with status %d", client->number, WEXITSTATUS(wait_status));
    add_traffic(&table.past_traffic, client);
    list_remove(&client->among_all);
    table.count--;
    free_client(client);
}

size_t clients_reap(void)
{
    pthread_mutex_lock(&table.lock);
    for (struct list *entry = table.clients.next, *next; entry != &table.clients; entry = next) {
        next = entry->next;
        int wait_status;
        if (waitpid(client_of(entry)->process, &wait_status, WNOHANG) > 0)
            bury(client_of(entry), wait_status);
    }
    size_t count = table.count;
    pthread_mutex_unlock(&table.lock);
    return count;
}

static bool is_same_key(const struct key *key, const void *other)
{
    return memcmp(key, other, sizeof *key) == 0;
}

void clients_check_keys(void)
{
    pthread_mutex_lock(&table.lock);
    LIST_FOR_EACH (entry, &table.clients) {
        const struct client *client = client_of(entry);
        struct named_key found;
        if (keys_search(table.options->keys, is_same_key, &client->key.key, &found, NULL))
            continue;
        server_log("client %" PRIu64 ": its key %s was withdrawn", client->number, client->key.name);
        kill(client->process, SIGUSR1);
    }
    pthread_mutex_unlock(&table.lock);
}

void clients_stop(int signal)
{
    pthread_mutex_lock(&table.lock);
    table.stopping = true;
    LIST_FOR_EACH (entry, &table.clients)
        kill(client_of(entry)->process, signal);
    pthread_mutex_unlock(&table.lock);
}
