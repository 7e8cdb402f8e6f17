/* Links, against the real listener and worker processes, with no OpenCL on top. */
#include "echo_server.h"
#include "net/handshake.h"
#include "net/link_state.h"
#include "net/openssl.h"
#include "support.h"
#include "util/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { PATTERN_BYTES = 5 << 20, CUTS = 200 };

static const struct key user_key = {{1, 2, 3}};
static char *pattern;

struct client {
    struct link *link;
    uint64_t sent;
    _Atomic uint64_t echoed, wrong, transfers_done;
    atomic_bool ended;
    struct fault cause;
};

static struct scene {
    pid_t listener;
    int listener_input;
    struct address server;
    struct relay relay;
    struct client client;
} scene;

static struct span tail_of(uint64_t number, size_t size)
{
    return (struct span){pattern + number % 1000, size};
}

static void take_echo(void *owner, struct span message)
{
    struct client *client = owner;
    struct head head;
    memcpy(&head, message.data, sizeof head);
    struct span tail = {message.data + sizeof head, message.size - sizeof head};
    client->wrong += head.number != client->echoed || !span_equal(tail, tail_of(head.number, head.size));
    client->echoed++;
}

static void take_end(void *owner, const char *cause)
{
    struct client *client = owner;
    fault_set(&client->cause, "%s", cause ? cause : "");
    client->ended = true;
}

static const struct link_handlers handlers = {.message = take_echo, .ended = take_end};

static struct client *begin(bool server_is_plain, bool client_is_plain)
{
    int input[2], output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    if ((scene.listener = fork()) == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execl("/proc/self/exe", "link", "listener", server_is_plain ? "plain" : "encrypted", NULL);
        _exit(1);
    }
    close(input[0]);
    close(output[1]);
    scene.listener_input = input[1];
    char text[32] = "127.0.0.1:";
    assert_true(read(output[0], strchr(text, 0), 8) > 0);
    close(output[0]);
    text[strcspn(text, "\n")] = 0;
    struct fault fault;
    assert_true(address_parse(text, &scene.server, &fault));
    assert_true(start_relay(&scene.relay, &scene.server));
    setenv("WEFT_REMOTE_PLAIN", client_is_plain ? "1" : "0", 1);
    struct client *client = &scene.client;
    if (!(client->link = link_connect(&scene.relay.address, &fault)))
        fail_msg("%s", fault.text);
    assert_true(link_start(client->link, &handlers, client));
    return client;
}

static int clean_up(void **state)
{
    (void)state;
    if (scene.client.link)
        link_close(scene.client.link);
    stop_relay(&scene.relay);
    close(scene.listener_input);
    waitpid(scene.listener, NULL, 0);
    scene = (struct scene){0};
    unsetenv("WEFT_REMOTE_GRACE_SECONDS");
    return 0;
}

static bool give_order(struct client *client, enum order order, uint64_t number, uint64_t size, struct span tail)
{
    struct head head = {order, number, size};
    return link_send(client->link, (struct span){(const char *)&head, sizeof head}, tail);
}

static bool send_echo(struct client *client, size_t size)
{
    uint64_t number = client->sent++;
    return give_order(client, ECHO, number, size, tail_of(number, size));
}

static bool is_answered(void *argument)
{
    struct client *client = argument;
    return client->echoed == client->sent || client->ended;
}

static void await_echoes(struct client *client)
{
    while (!link_help(client->link, is_answered, client))
        usleep(200);
    assert_string_equal(client->ended ? client->cause.text : "goes on", "goes on");
    assert_int_equal(client->wrong, 0);
}

static void expect_end(struct client *client, const char *cause)
{
    while (!client->ended)
        usleep(1000);
    if (!strstr(client->cause.text, cause) || !strstr(client->cause.text, scene.relay.address.text))
        fail_msg("the cause is: %s", client->cause.text);
    assert_false(send_echo(client, 0));
}

struct trip {
    struct bulk out, back;
    atomic_int moved;
};

static void count_transfer(struct trip *trip, bool moved)
{
    trip->moved += moved;
    scene.client.transfers_done++;
}

static void note_out(struct bulk *bulk, bool moved)
{
    count_transfer(CONTAINER_OF(bulk, struct trip, out), moved);
}

static void note_back(struct bulk *bulk, bool moved)
{
    count_transfer(CONTAINER_OF(bulk, struct trip, back), moved);
}

static void prepare_trip(struct trip *trip, uint64_t tag, size_t size)
{
    *trip = (struct trip){
        .out = {.tag = tag, .data = (char *)tail_of(tag, size).data, .size = size, .done = note_out},
        .back = {.tag = tag, .data = calloc(1, size + 1), .size = size, .done = note_back},
    };
}

static void start_trip(struct client *client, struct trip *trip, enum order order, uint64_t tag, size_t size)
{
    prepare_trip(trip, tag, size);
    assert_true(link_expect(client->link, &trip->back));
    assert_true(give_order(client, order, tag, size, (struct span){0}));
    assert_true(link_offer(client->link, &trip->out));
}

static void await_transfers(struct client *client, uint64_t count)
{
    while (client->transfers_done < count)
        usleep(200);
    assert_int_equal(atomic_exchange(&client->transfers_done, 0), count);
}

static void check_trip(struct trip *trip, bool moved)
{
    assert_int_equal(trip->moved, moved ? 2 : 0);
    if (moved)
        assert_true(memcmp(trip->back.data, trip->out.data, trip->out.size) == 0);
    free(trip->back.data);
}

static void messages_of_every_size_arrive_in_order(void **state)
{
    struct client *client = begin(*state, *state);
    for (size_t size = 0; size < PATTERN_BYTES - 1000; size = size * 3 + 2)
        assert_true(send_echo(client, size));
    await_echoes(client);
}

static void a_message_leaves_and_its_answer_is_handled_with_nobody_waiting(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    for (int i = 0; i < 20; i++) {
        send_echo(client, 1);
        if (i % 3 == 0)
            await_echoes(client);
        while (!is_answered(client))
            usleep(100);
    }
    assert_int_equal(client->echoed, 20);
}

static void cuts_lose_and_repeat_nothing(void **state)
{
    struct client *client = begin(*state, *state);
    uint64_t random = 1, tag = 0;
    scene.relay.longest_life = 200000;
    while (scene.relay.cuts < CUTS) {
        size_t scale = tag / 4 % 8 ? 2000 : 400000;
        struct trip trips[4];
        for (size_t i = 0; i < COUNT_OF(trips); i++) {
            for (int j = 0; j < 20; j++)
                send_echo(client, next_random(&random) % (scale / 100));
            start_trip(client, &trips[i], i == 2 ? CALL_OFF : BOUNCE, tag++, i ? next_random(&random) % scale : 0);
        }
        await_echoes(client);
        await_transfers(client, 2 * COUNT_OF(trips));
        for (size_t i = 0; i < COUNT_OF(trips); i++)
            check_trip(&trips[i], i != 2);
    }
}

static void a_changed_bit_costs_a_connection_and_no_data(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    scene.relay.garbles = true;
    for (int i = 0; i < 10; i++)
        send_echo(client, 100000);
    await_echoes(client);
    assert_false(scene.relay.garbles);
}

static void a_broken_connection_leaves_the_callers_own_errors_of_openssl(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    send_echo(client, 0);
    await_echoes(client);
    SSL_CTX *own = openssl.SSL_CTX_new(openssl.TLS_method());
    assert_false(openssl.SSL_CTX_set_ciphersuites(own, "no such suite"));
    unsigned long error = openssl.ERR_peek_last_error();
    assert_int_not_equal(error, 0);
    for (scene.relay.longest_life = 200000; scene.relay.cuts < 20; await_echoes(client))
        send_echo(client, 1000);
    assert_int_equal(openssl.ERR_peek_last_error(), error);
    openssl.ERR_pop_to_mark();
    openssl.SSL_CTX_free(own);
}

static void data_is_readable_on_the_wire_only_if_both_ends_ask(void **state)
{
    for (int ends = 0; ends < 4; ends++) {
        if (ends)
            clean_up(state);
        struct client *client = begin(ends & 1, ends & 2);
        send_echo(client, 2000);
        await_echoes(client);
        assert_int_equal(scene.relay.saw_marker, ends == 3);
    }
}

static bool find_user_key(void *unused, const struct key_identity *identity, struct key *key)
{
    (void)unused, (void)identity;
    *key = user_key;
    return true;
}

static void *grant_plain_ticket(void *socket)
{
    struct connection *connection = connection_wrap(socket_wrap(accept(*(int *)socket, NULL, NULL)));
    uint64_t deadline = handshake_deadline();
    struct bytes storage = {0}, reply = {0};
    bytes_append_ticket(&reply, &(struct ticket){.plain = true});
    bytes_append_string(&reply, "");
    if (handshake_read_preamble(connection, &(struct preamble){0}, deadline) &&
        handshake_write_verdict(connection, VERDICT_PROCEED, 0, deadline) &&
        connection_challenge(connection, find_user_key, NULL, deadline) &&
        handshake_read_request(connection, &storage, &(struct request){0}, deadline))
        handshake_write_reply(connection, true, &reply, deadline);
    bytes_free(&storage);
    bytes_free(&reply);
    connection_close(connection);
    return NULL;
}

static void a_server_cannot_force_a_plain_link(void **state)
{
    (void)state;
    struct address address;
    struct fault fault;
    int socket = listen_on_loopback(&address);
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, grant_plain_ticket, &socket), 0);
    setenv("WEFT_REMOTE_PLAIN", "0", 1);
    assert_null(link_connect(&address, &fault));
    assert_non_null(strstr(fault.text, "drop encryption"));
    pthread_join(server, NULL);
    close(socket);
}

/* Returns the count that it replaces. */
static uint64_t set_records_sent(struct link *link, uint64_t count)
{
    link_lock(link);
    while (link->pumping)
        link_await(link, clock_nanoseconds() + 1000000);
    uint64_t before = link->wire.connection->records;
    link->wire.connection->records = count;
    link_unlock(link);
    return before;
}

static void a_connection_outlives_the_renewal_of_its_traffic_key(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    for (int i = 0; i < 3; i++) {
        send_echo(client, 100000);
        await_echoes(client);
        assert_in_range(set_records_sent(client->link, UINT32_MAX), 0, 100);
    }
    assert_int_equal(scene.relay.connections, 2); /* the listener's, and the worker's */
}

static void a_held_receiver_stops_its_sender_but_not_a_transfer(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    struct trip trip;
    prepare_trip(&trip, 7, 1 << 20);
    give_order(client, HOLD, 7, trip.out.size, (struct span){0});
    enum { SIZE = 50000, MOST = (LINK_WINDOW_BYTES + LINK_BACKLOG_BYTES) / SIZE + 2 };
    for (int i = 0; i < MOST; i++)
        send_echo(client, SIZE);
    for (int i = 0; i < 100; i++, usleep(1000))
        assert_false(link_has_room(client->link));
    assert_int_equal(client->echoed, 0);
    link_offer(client->link, &trip.out);
    link_expect(client->link, &trip.back);
    link_wait_for_room(client->link);
    await_echoes(client);
    await_transfers(client, 2);
    check_trip(&trip, true);
}

static void a_second_link_is_joined_with_its_ticket_alone(void **state)
{
    (void)state;
    struct client *client = begin(false, false), peer = {0};
    struct ticket ticket;
    assert_true(link_make_ticket(client->link, client->link, &ticket));
    struct bytes encoded = {0};
    bytes_append_ticket(&encoded, &ticket);
    give_order(client, ACCEPT_PEER, 0, 0, bytes_span(&encoded));
    bytes_free(&encoded);

    struct fault fault;
    struct ticket forged = ticket;
    forged.secret[0] ^= 1;
    assert_null(link_join(&scene.server, &forged, &fault));
    assert_non_null(strstr(fault.text, "key"));
    assert_non_null(peer.link = link_join(&scene.server, &ticket, &fault));
    assert_true(link_start(peer.link, &handlers, &peer));
    send_echo(&peer, 1000);
    await_echoes(&peer);
    link_close(peer.link);
    send_echo(client, 1000);
    await_echoes(client);
}

static void a_dead_worker_ends_the_link_and_its_transfers(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    struct trip trip;
    prepare_trip(&trip, 1, 1000);
    link_offer(client->link, &trip.out);
    link_expect(client->link, &trip.back);
    give_order(client, DIE, 0, 0, (struct span){0});
    expect_end(client, "SIGKILL");
    await_transfers(client, 2);
    check_trip(&trip, false);
}

static void a_stopped_server_says_so_even_from_a_busy_worker(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    send_echo(client, 0);
    await_echoes(client);
    give_order(client, HANG, 0, 0, (struct span){0});
    link_flush(client->link);
    kill(scene.listener, SIGTERM);
    expect_end(client, "the server was stopped");
}

static void a_link_ends_after_its_grace_time(void **state)
{
    (void)state;
    setenv("WEFT_REMOTE_GRACE_SECONDS", "1", 1);
    struct client *client = begin(false, false);
    scene.relay.refuses = true;
    expect_end(client, "not resumed within 1 s");
}

static void a_closed_port_of_a_relay_leaves_the_grace_time(void **state)
{
    (void)state;
    setenv("WEFT_REMOTE_GRACE_SECONDS", "1", 1);
    struct client *client = begin(false, false);
    send_echo(client, 0);
    await_echoes(client);
    shutdown(scene.relay.socket, SHUT_RDWR);
    scene.relay.refuses = true;
    expect_end(client, "not resumed within 1 s (cannot connect: Connection refused)");
}

/* The test waits out the silence of two connections. */
static void check_narrow_path(int narrow_ends)
{
    setenv("WEFT_REMOTE_GRACE_SECONDS", "2", 1);
    struct client *client = begin(false, false);
    scene.relay.narrow_ends = narrow_ends;
    send_echo(client, 5000);
    expect_end(client, "no data gets through");
}

static void a_link_ends_if_nothing_large_reaches_the_server(void **state)
{
    (void)state;
    check_narrow_path(1);
}

static void a_link_ends_if_nothing_large_reaches_the_client(void **state)
{
    (void)state;
    check_narrow_path(2);
}

static void a_link_ends_if_everything_large_breaks_its_connection(void **state)
{
    for (int end = 0; end < 2; end++) {
        if (end)
            clean_up(state);
        scene.relay.resets = true;
        check_narrow_path(1 << end);
    }
}

static void an_idle_link_outlives_any_number_of_cuts(void **state)
{
    (void)state;
    setenv("WEFT_REMOTE_GRACE_SECONDS", "2", 1);
    struct client *client = begin(false, false);
    for (int i = 0; i < 30; i++, usleep(100000)) {
        link_lock(client->link);
        if (client->link->wire.connection)
            shutdown(client->link->wire.connection->socket->file, SHUT_RDWR);
        link_unlock(client->link);
    }
    send_echo(client, 5000);
    await_echoes(client);
}

static void the_reason_for_a_failure_reaches_the_other_end(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    give_order(client, ECHO, 5, 0, (struct span){0});
    expect_end(client, "out of sequence");
}

static void a_forked_child_cannot_disturb_the_link(void **state)
{
    (void)state;
    struct client *client = begin(false, false);
    send_echo(client, 10);
    pid_t child = fork();
    if (child == 0) {
        bool refused = link_has_ended(client->link) && !send_echo(client, 10) && !link_poll(client->link);
        link_wait_for_room(client->link);
        link_close(client->link);
        _exit(!refused);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    send_echo(client, 10);
    await_echoes(client);
}

int main(int count, char **arguments)
{
    play_server_part(count, arguments);
    alarm(280);
    struct bytes text = {0};
    bytes_append_key(&text, &user_key);
    char path[64];
    int file = file_in_memory(bytes_span(&text));
    bytes_free(&text);
    fchmod(file, 0600);
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    setenv("WEFT_KEY_FILE", path, 1);
    pattern = malloc(PATTERN_BYTES);
    uint64_t random = 0;
    for (size_t i = 0; i < PATTERN_BYTES; i++)
        pattern[i] = (char)next_random(&random);
    memcpy(pattern + 1000, MARKER, sizeof MARKER);

#define TEST(name) cmocka_unit_test_teardown(name, clean_up)
#define PLAIN_TEST(name) \
    { \
        #name " (plain)", name, NULL, clean_up, pattern \
    }
    const struct CMUnitTest tests[] = {
        TEST(messages_of_every_size_arrive_in_order),
        PLAIN_TEST(messages_of_every_size_arrive_in_order),
        TEST(a_message_leaves_and_its_answer_is_handled_with_nobody_waiting),
        TEST(cuts_lose_and_repeat_nothing),
        PLAIN_TEST(cuts_lose_and_repeat_nothing),
        TEST(a_changed_bit_costs_a_connection_and_no_data),
        TEST(a_broken_connection_leaves_the_callers_own_errors_of_openssl),
        TEST(data_is_readable_on_the_wire_only_if_both_ends_ask),
        cmocka_unit_test(a_server_cannot_force_a_plain_link),
        TEST(a_connection_outlives_the_renewal_of_its_traffic_key),
        TEST(a_held_receiver_stops_its_sender_but_not_a_transfer),
        TEST(a_second_link_is_joined_with_its_ticket_alone),
        TEST(a_dead_worker_ends_the_link_and_its_transfers),
        TEST(a_stopped_server_says_so_even_from_a_busy_worker),
        TEST(a_link_ends_after_its_grace_time),
        TEST(a_closed_port_of_a_relay_leaves_the_grace_time),
        TEST(a_link_ends_if_nothing_large_reaches_the_server),
        TEST(a_link_ends_if_nothing_large_reaches_the_client),
        TEST(a_link_ends_if_everything_large_breaks_its_connection),
        TEST(an_idle_link_outlives_any_number_of_cuts),
        TEST(the_reason_for_a_failure_reaches_the_other_end),
        TEST(a_forked_child_cannot_disturb_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
