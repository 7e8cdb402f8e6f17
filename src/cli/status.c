/* `weft status`. */
#include "net/status.h"
#include "cli/cli.h"
#include "cli/terminal.h"
#include "net/handshake.h"

#include <inttypes.h>

static void print_age(uint64_t seconds)
{
    if (seconds >= 86400)
        printf("%" PRIu64 " d ", seconds / 86400);
    printf("%u:%02u:%02u", (unsigned)(seconds / 3600 % 24), (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
}

static void print_heading(const char *text)
{
    printf("\n%s%s%s", style_on(stdout, STYLE_BOLD), text, style_on(stdout, STYLE_PLAIN));
}

static void print_traffic(const char *indent, const struct traffic_totals *traffic)
{
    printf("%s%s in, %s out; with other servers %s in, %s out\n", indent, as_size((double)traffic->from_client).text,
           as_size((double)traffic->to_client).text, as_size((double)traffic->from_peers).text,
           as_size((double)traffic->to_peers).text);
}

static void print_lines(const char *text)
{
    while (*text) {
        char line[1024];
        size_t length = strcspn(text, "\n");
        (void)snprintf(line, sizeof line, "  %.*s", (int)length, text);
        print_safely(stdout, line);
        putchar('\n');
        text += length + (text[length] == '\n');
    }
}

static void print_client(const struct client_status *client)
{
    printf("  %" PRIu64 "  ", client->number);
    print_safely(stdout, client->program);
    printf(" from ");
    print_safely(stdout, client->address);
    printf(", key ");
    print_safely(stdout, client->key);
    printf(", %s, for ", client->plain ? "plain" : "encrypted");
    print_age(client->seconds);
    printf(", worker %u", client->process);
    if (client->resumptions)
        printf(", resumed %u time%s", client->resumptions, client->resumptions == 1 ? "" : "s");
    puts(client->connected ? "" : ", not connected now");
    print_traffic("     ", &client->traffic);
}

static int print_status(const struct address *address, struct reader reader)
{
    struct server_status server = read_server_status(&reader);
    size_t count = 0;
    struct reader clients = reader;
    for (; reader.rest.size && !reader.failed; count++)
        read_client_status(&reader);
    if (reader.failed)
        return complain(STATUS_FAILURE, "%s: its reply makes no sense", address->text);

    printf("%s: Weft ", address->text);
    print_safely(stdout, server.release);
    printf(", up ");
    print_age(server.seconds);
    puts(server.allows_plain ? ", plain connections allowed" : "");
    print_heading("Devices\n");
    print_lines(server.devices);
    print_heading("Clients");
    printf(": %zu of at most %u; %" PRIu64 " served and %" PRIu64 " refused so far\n", count, server.client_limit,
           server.served, server.refused);
    while (count--) {
        struct client_status client = read_client_status(&clients);
        print_client(&client);
    }
    print_heading("Traffic");
    print_traffic(": ", &server.traffic);
    return STATUS_SUCCESS;
}

static int show_status(const struct invocation *invocation)
{
    const char *text = invocation->operand_count ? invocation->operands[0] : "localhost";
    struct address address;
    struct ends ends;
    struct fault fault;
    if (!address_parse(text, &address, &fault))
        return complain_of_usage(invocation, "%s", fault.text);
    struct request request = {.kind = REQUEST_STATUS, .program = "weft status"};
    struct bytes reply = {0};
    struct reader reader;
    int status = handshake_ask(&address, &request, &reply, &reader, &ends, &fault)
                     ? print_status(&address, reader)
                     : complain(STATUS_FAILURE, "%s: %s", address.text, fault.text);
    bytes_free(&reply);
    return status;
}

const struct subcommand status_command = {
    .name = "status",
    .summary = "show a server's devices, clients and traffic",
    .description = "Asks the server at HOST, by default this machine's, with the key of WEFT_KEY_FILE. Traffic is "
                   "counted at the server, before encryption. The exit status is 1 if the server cannot be reached or "
                   "refuses the key.",
    .operands = "[HOST[:PORT]]",
    .most_operands = 1,
    .operands_in_words = "one server at most",
    .examples = {{"Look at a server", "weft status node7"}},
    .run = show_status,
};
