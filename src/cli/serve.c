/* `weft serve`. */
#include "cli/child.h"
#include "cli/cli.h"
#include "cli/job.h"
#include "server/listener.h"
#include "server/worker.h"
#include "util/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LISTEN, KEYS, PLAIN, MAX_CLIENTS, JOB, WORKER };
enum { DEVICE_LIST_LIMIT = 1 << 20, MOST_CLIENTS = 4096 };

static int collect_addresses(const struct invocation *invocation, struct address *addresses, size_t *count)
{
    struct fault fault;
    for (const struct given_option *given = invocation->given; given < invocation->given + invocation->given_count;
         given++) {
        if (given->option != LISTEN)
            continue;
        if (*count == LISTENER_ADDRESS_LIMIT)
            return complain_of_usage(invocation, "--listen may be given %d times at most", LISTENER_ADDRESS_LIMIT);
        if (!address_parse(given->value, &addresses[(*count)++], &fault))
            return complain_of_usage(invocation, "%s", fault.text);
    }
    if (!*count) {
        bool is_for_job = invocation->values[JOB];
        address_parse(is_for_job ? "0.0.0.0:0" : "127.0.0.1", &addresses[(*count)++], &fault);
        address_parse(is_for_job ? "[::]:0" : "::1", &addresses[(*count)++], &fault);
    }
    return STATUS_SUCCESS;
}

/* In another process, so that no driver is loaded into the listener. */
static int list_devices(struct bytes *list)
{
    int file = file_in_memory((struct span){0});
    if (file < 0)
        return complain(STATUS_FAILURE, "cannot list the devices: %m");
    struct child child = {.arguments = (char *[]){"/proc/self/exe", "devices", NULL}, .output = file};
    int status = child_run(&child);
    if (status == STATUS_SUCCESS && (child.was_interrupted || !child_succeeded(&child)))
        status = STATUS_FAILURE;
    if (status == STATUS_SUCCESS && (!file_read(file, DEVICE_LIST_LIMIT, list) || !list->size))
        status = complain(STATUS_FAILURE, "there is no device to serve; see WEFT_DEVICES");
    close(file);
    return status;
}

static int read_job_key(struct key *key)
{
    char line[256];
    struct fault fault;
    if (!fgets(line, sizeof line, stdin))
        return complain(STATUS_FAILURE, "--job takes its key from the standard input, and there is none");
    return key_parse(string_span(line), key, &fault)
               ? STATUS_SUCCESS
               : complain(STATUS_FAILURE, "cannot use the key on the standard input: %s", fault.text);
}

static void report_to_job(uint16_t port)
{
    const char *number = getenv("SLURM_NODEID"), *name = getenv("SLURMD_NODENAME");
    printf(JOB_MARK "%hu %s %s\n", port, number ? number : "", name ? name : "");
    (void)fflush(stdout);
    /* Nobody reads the rest. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* A socket must not take the number of a standard stream that was closed. */
static void fill_standard_streams(void)
{
    int file;
    while ((file = open("/dev/null", O_RDWR)) >= 0 && file <= STDERR_FILENO) {
    }
    if (file >= 0)
        close(file);
}

static int listen_with(const struct invocation *invocation, struct listener_options options)
{
    struct key key;
    struct bytes path = {0}, devices = {0};
    struct fault fault;
    int status = STATUS_SUCCESS;
    fill_standard_streams();
    if (options.is_for_job) {
        status = read_job_key(&key);
        options.key = &key;
        options.ready = report_to_job;
    } else if (!(options.keys = invocation->values[KEYS])) {
        if (!key_default_path(&path, &fault))
            status = complain(STATUS_FAILURE, "%s", fault.text);
        options.keys = path.data;
    }
    if (status == STATUS_SUCCESS)
        status = list_devices(&devices);
    options.devices = devices.data;
    if (status == STATUS_SUCCESS && !run_listener(&options, &fault))
        status = complain(STATUS_FAILURE, "%s", fault.text);
    if (status != STATUS_SUCCESS && options.is_for_job)
        report_to_job(0);
    bytes_free(&path);
    bytes_free(&devices);
    return status;
}

static int serve(const struct invocation *invocation)
{
    if (invocation->values[WORKER]) {
        run_worker_process(worker_serve);
        return complain_of_usage(invocation, "--worker is for the server's own use");
    }
    if (invocation->values[JOB] && invocation->values[KEYS])
        return complain_of_usage(invocation, "--job takes its key from the standard input, not from --keys");
    uint64_t client_limit = invocation->values[JOB] ? MOST_CLIENTS : DEFAULT_CLIENT_LIMIT;
    if (!option_integer(invocation, MAX_CLIENTS, 1, MOST_CLIENTS, &client_limit))
        return STATUS_USAGE;
    struct address addresses[LISTENER_ADDRESS_LIMIT];
    struct listener_options options = {
        .addresses = addresses,
        .allows_plain = invocation->values[PLAIN],
        .client_limit = (unsigned)client_limit,
        .worker_words = (char *[]){"weft", "serve", "--worker", NULL},
        .is_for_job = invocation->values[JOB],
    };
    int status = collect_addresses(invocation, addresses, &options.address_count);
    return status == STATUS_SUCCESS ? listen_with(invocation, options) : status;
}

const struct subcommand serve_command = {
    .name = "serve",
    .summary = "offer this machine's devices to others",
    .description =
        "Serves the devices that WEFT_DEVICES names. A client uses them with WEFT_DEVICES=remote:HOST[:PORT]. Each "
        "client that proves its key gets a worker process of its own. The log goes to the standard error.\n"
        "Whoever holds an accepted key can run any code as this command's user.\n"
        "SIGTERM and SIGINT stop the server and its workers. Keys are read for each new client; SIGHUP also drops the "
        "running clients whose key is gone.",
    .options =
        {
            [LISTEN] = {"listen", "HOST:PORT",
                        "where to listen; may be repeated. [::] is every address. Default: loopback, port 7733"},
            [KEYS] = {"keys", "FOLDER", "accept each key in this folder, or this one key file. Default: WEFT_KEY_FILE"},
            [PLAIN] = {"plain", NULL, "let clients with WEFT_REMOTE_PLAIN=1 drop encryption after the handshake"},
            [MAX_CLIENTS] = {"max-clients", "N", "the most clients at once. Default: 64"},
            [JOB] = {"job", NULL, "for weft run: read the key from the standard input, and stop at its end"},
            [WORKER] = {"worker", NULL, "for the server itself: be one client's worker"},
        },
    .examples = {{"Serve on every address", "weft serve --listen '[::]:7733'"},
                 {"Serve the GPUs to several users",
                  "WEFT_DEVICES=cuda weft serve --listen 10.0.0.5:7733 --keys /etc/weft/keys"}},
    .run = serve,
};
