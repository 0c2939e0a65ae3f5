#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "tests/support/failing_allocator.h"
#include "tests/support/test.h"
#include "transport/address.h"
#include "transport/endpoint.h"
#include "transport/listener.h"
#include "transport/uv_loop.h"

#define LARGE_BYTES (24U << 20) /* more than the kernel buffers */

typedef struct {
    bp_stream *stream;
    bp_buffer received;
    unsigned opens, drains, ends;
    int status;
} side;

static const char *const ADDRESSES[] = {"pair.sock", "127.0.0.1:0"};

static uv_loop_t loop;
static bp_listener *listener;
static side client, server;

#define run_until(condition)                                                                       \
    while (!(condition))                                                                           \
    ck_assert(uv_run(&loop, UV_RUN_ONCE) || (condition))

static void on_open(void *user)
{
    ((side *)user)->opens++;
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    bp_buffer_put(&((side *)user)->received, bytes, size);
}

static void on_drain(void *user)
{
    ((side *)user)->drains++;
}

static void on_end(void *user, int status)
{
    ((side *)user)->ends++;
    ((side *)user)->status = status;
}

static void attach(void *user, bp_stream *stream)
{
    ((side *)user)->stream = stream;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){on_open, on_data, on_drain, on_end}, user);
}

static bp_transport transport_with(const bp_allocator *allocator)
{
    bp_transport transport = bp_uv_transport(&loop);
    transport.allocator = allocator;
    return transport;
}

static int listen_on(const char *address, const bp_allocator *allocator)
{
    return bp_socket_listen(transport_with(allocator), address, attach, &server, &listener, NULL);
}

static int connect_to(const char *address, const bp_allocator *allocator)
{
    bp_stream *stream = NULL;
    int status = bp_stream_connect(transport_with(allocator), address, &stream, NULL);
    if (status == 0)
        attach(&client, stream);
    return status;
}

static void open_pair(const char *address)
{
    ck_assert_int_eq(listen_on(address, NULL), 0);
    ck_assert_int_eq(connect_to(listener->address, NULL), 0);
    run_until(server.stream && client.opens == 1);
}

static void close_side(side *self)
{
    bp_stream_destroy(self->stream);
    bp_buffer_fini(&self->received);
    *self = (side){0};
}

static void close_all(void)
{
    close_side(&client);
    close_side(&server);
    bp_listener_destroy(listener);
    listener = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
}

static void set_up(void)
{
    signal(SIGPIPE, SIG_DFL);
    ck_assert_int_eq(uv_loop_init(&loop), 0);
}

static void tear_down(void)
{
    close_all();
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static uint8_t *large_message(void)
{
    uint64_t *words = test_keep(bp_allocate(NULL, LARGE_BYTES));
    for (size_t index = 0; index < LARGE_BYTES / sizeof *words; index++)
        words[index] = index;
    return (uint8_t *)words;
}

START_TEST(a_paused_reader_holds_the_writer_back_and_loses_nothing)
{
    const uint8_t *message = large_message();
    open_pair(ADDRESSES[_i]);
    bp_stream_pause(server.stream, true);
    ck_assert_int_eq(bp_stream_write(client.stream, message, LARGE_BYTES - 1), 0);
    ck_assert_int_eq(bp_stream_write(client.stream, message + LARGE_BYTES - 1, 1), 0);
    bp_stream_finish(client.stream);
    for (int turn = 0; turn < 100; turn++)
        uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_uint_gt(bp_stream_queued_bytes(client.stream), 0);
    ck_assert_uint_eq(server.received.size + client.drains + client.ends, 0);

    bp_stream_pause(server.stream, false);
    run_until(server.ends == 1 && client.ends == 1);
    ck_assert_int_eq(server.status | client.status, 0);
    ck_assert_uint_eq(client.drains, 1);
    ck_assert_uint_eq(server.received.size, LARGE_BYTES);
    ck_assert(memcmp(server.received.bytes, message, LARGE_BYTES) == 0);
}
END_TEST

START_TEST(writing_to_a_vanished_peer_fails_without_a_signal)
{
    open_pair(ADDRESSES[_i]);
    close_side(&server);
    wait_until(bp_stream_write(client.stream, "x", 1) != 0);
    ck_assert_uint_eq(client.ends, 0);
    run_until(client.ends == 1);
    ck_assert_int_lt(client.status, 0);
    ck_assert_int_eq(bp_stream_write(client.stream, "x", 1), -EPIPE);
}
END_TEST

START_TEST(the_last_words_arrive_although_a_write_failed)
{
    open_pair(ADDRESSES[0]);
    bp_stream_write(server.stream, "bye", 3);
    close_side(&server);
    ck_assert_int_eq(bp_stream_write(client.stream, "x", 1), -EPIPE);
    run_until(client.ends == 1);
    ck_assert_str_eq(bp_buffer_text(&client.received), "bye");
}
END_TEST

START_TEST(a_refused_connection_ends_once)
{
    ck_assert_int_eq(listen_on(ADDRESSES[1], NULL), 0);
    const char *address = test_format("tcp://localhost:%u", listener->port);
    close_all();
    ck_assert_int_eq(connect_to(address, NULL), 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_uint_eq(client.ends, 1);
    ck_assert_uint_eq(client.opens, 0);
    ck_assert_int_eq(client.status, -ECONNREFUSED);
}
END_TEST

/* "127.1" goes to the resolver as a name does, but needs no network. */
START_TEST(a_host_is_looked_up_and_early_writes_wait)
{
    ck_assert_int_eq(listen_on(ADDRESSES[1], NULL), 0);
    const char *address = test_format("127.1:%u", listener->port);
    ck_assert_int_eq(connect_to(address, NULL), 0);
    close_side(&client);
    ck_assert_int_eq(connect_to(address, NULL), 0);
    bp_stream_write(client.stream, "early", 5);
    run_until(server.received.size == 5);
    ck_assert_uint_eq(client.opens, 1);
}
END_TEST

START_TEST(a_lookup_leaves_signals_to_the_callers_thread)
{
    ck_assert_int_eq(listen_on(ADDRESSES[1], NULL), 0);
    ck_assert_int_eq(connect_to(test_format("127.1:%u", listener->port), NULL), 0);
    run_until(client.opens == 1);
    ck_assert_str_eq(test_run_ok("grep -l 'SigBlk:.0*$' /proc/%d/task/*/status", getpid()),
                     test_format("/proc/%d/task/%d/status\n", getpid(), getpid()));
}
END_TEST

START_TEST(a_socket_never_takes_the_place_of_a_closed_standard_stream)
{
    close(STDIN_FILENO);
    open_pair(ADDRESSES[0]);
    struct stat input;
    ck_assert(fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode));
}
END_TEST

START_TEST(a_socket_is_private_and_not_inherited)
{
    umask(0);
    const char *before = test_run_ok("ls /proc/self/fd");
    open_pair(ADDRESSES[0]);
    struct stat file;
    ck_assert_int_eq(stat(ADDRESSES[0], &file), 0);
    ck_assert_uint_eq(file.st_mode & 0777, 0600);
    ck_assert_str_eq(test_run_ok("ls /proc/self/fd"), before);
    close_all();
    ck_assert(!test_file_exists(ADDRESSES[0]));
}
END_TEST

START_TEST(only_a_stale_socket_is_replaced)
{
    test_write_file("file", "precious");
    ck_assert_int_eq(listen_on("file", NULL), -EADDRINUSE);
    ck_assert_str_eq(test_read_file("file", NULL), "precious");

    ck_assert_int_eq(listen_on("first", NULL), 0);
    ck_assert_int_eq(listen_on("first", NULL), -EADDRINUSE);
    ck_assert_int_eq(link("first", "stale"), 0);
    close_all();
    ck_assert_int_eq(connect_to("stale", NULL), -ECONNREFUSED);
    open_pair("stale");
}
END_TEST

START_TEST(an_accepted_stream_knows_its_peer)
{
    open_pair(ADDRESSES[_i]);
    ck_assert_uint_eq(server.stream->peer_pid, _i == 0 ? (uint64_t)getpid() : 0);
}
END_TEST

START_TEST(a_listener_rests_while_descriptors_are_out)
{
    ck_assert_int_eq(listen_on(ADDRESSES[0], NULL), 0);
    ck_assert_int_eq(connect_to(ADDRESSES[0], NULL), 0);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    uint64_t start_ms = test_now_ms();
    for (int turn = 0; turn < 4; turn++)
        uv_run(&loop, UV_RUN_ONCE);
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_uint_ge(test_now_ms() - start_ms, 90);
    ck_assert_ptr_null(server.stream);
    run_until(server.stream);
}
END_TEST

START_TEST(each_allocation_may_fail)
{
    const uint8_t *message = large_message();
    failing_allocator memory;
    size_t failing = 0;
    do {
        failing_allocator_init(&memory, ++failing);
        if (listen_on(ADDRESSES[0], &memory.allocator) == 0 &&
            connect_to(ADDRESSES[0], &memory.allocator) == 0) {
            bp_stream_write(client.stream, message, 1U << 20);
            run_until(client.ends == 1 || server.received.size == 1U << 20);
        }
        ck_assert((server.received.size == 1U << 20) == (memory.requests < failing));
        close_all();
        ck_assert_uint_eq(memory.unfreed, 0);
    } while (memory.requests >= failing);
    ck_assert_uint_ge(failing, 5);
}
END_TEST

START_TEST(addresses_are_read_as_people_write_them)
{
    static const struct {
        const char *text, *host, *path;
        bp_address_kind kind;
        uint16_t port;
    } good[] = {{"/run/a:1", "", "/run/a:1", BP_ADDRESS_UNIX, 0},
                {"unix:a:1", "", "a:1", BP_ADDRESS_UNIX, 0},
                {":9000", "127.0.0.1", "", BP_ADDRESS_TCP, 9000},
                {"TCP://[::1]:1", "::1", "", BP_ADDRESS_TCP, 1},
                {"ws://host/a?b", "host", "/a?b", BP_ADDRESS_WEBSOCKET, 80}};
    static const char *const bad[] = {"", "tcp://host", "a:65536", "tcp://[::1:1", "wss://a:1"};
    bp_address address;
    for (size_t index = 0; index < BP_COUNT_OF(good); index++) {
        ck_assert_int_eq(bp_address_parse(good[index].text, &address, NULL), 0);
        ck_assert(address.kind == good[index].kind && address.port == good[index].port);
        ck_assert_str_eq(address.host, good[index].host);
        ck_assert_str_eq(address.path, good[index].path);
    }
    for (size_t index = 0; index < BP_COUNT_OF(bad); index++)
        ck_assert_int_lt(bp_address_parse(bad[index], &address, NULL), 0);
    ck_assert_int_eq(listen_on(test_format("%0108d", 0), NULL), -ENAMETOOLONG);
    open_pair(test_format("%0107d", 0));
}
END_TEST

START_TEST(an_endpoint_is_named_as_dotnet_names_it)
{
    bp_buffer path = {0};
    setenv("TMPDIR", "/folder/", 1);
    bp_endpoint_put_own_path(&path);
    setenv("TMPDIR", ".", 1);
    const char *key = test_run_ok("cut -d' ' -f22 /proc/%d/stat | tr -d '\\n'", getpid());
    ck_assert_str_eq(bp_buffer_text(&path),
                     test_format("/folder/dotnet-diagnostic-%d-%s-socket", getpid(), key));
    bp_buffer_fini(&path);
    bp_endpoint endpoint;
    ck_assert(bp_endpoint_parse_name("dotnet-diagnostic-dsrouter-12-34-socket", &endpoint));
    ck_assert(endpoint.pid == 12 && endpoint.key == 34 && endpoint.is_router);
    ck_assert(!bp_endpoint_parse_name("dotnet-diagnostic-12-abc-socket", &endpoint));
    ck_assert(!bp_endpoint_parse_name("dotnet-diagnostic-12", &endpoint));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sockets");
    TCase *tests = test_case(suite, "sockets");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_paused_reader_holds_the_writer_back_and_loses_nothing, 0, 2);
    tcase_add_loop_test(tests, writing_to_a_vanished_peer_fails_without_a_signal, 0, 2);
    tcase_add_test(tests, the_last_words_arrive_although_a_write_failed);
    tcase_add_test(tests, a_refused_connection_ends_once);
    tcase_add_test(tests, a_host_is_looked_up_and_early_writes_wait);
    tcase_add_test(tests, a_lookup_leaves_signals_to_the_callers_thread);
    tcase_add_test(tests, a_socket_never_takes_the_place_of_a_closed_standard_stream);
    tcase_add_test(tests, a_socket_is_private_and_not_inherited);
    tcase_add_test(tests, only_a_stale_socket_is_replaced);
    tcase_add_loop_test(tests, an_accepted_stream_knows_its_peer, 0, 2);
    tcase_add_test(tests, a_listener_rests_while_descriptors_are_out);
    tcase_add_test(tests, each_allocation_may_fail);
    tcase_add_test(tests, addresses_are_read_as_people_write_them);
    tcase_add_test(tests, an_endpoint_is_named_as_dotnet_names_it);
    return suite;
}
