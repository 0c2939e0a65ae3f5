/* Both ends of the WebSocket stream, and the listener's limits, on one loop. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "tests/support/failing_allocator.h"
#include "tests/web/client.h"
#include "transport/websocket_listener.h"

#define REQUEST "GET /here HTTP/1.1\r\nHost: localhost\r\n" UPGRADE_HEADERS "\r\n"
#define SHORT_PATIENCE_MS 20
#define LONG_PATIENCE_MS 600000

typedef struct {
    bp_stream *stream;
    bp_buffer received;
    int opens, drains, ends, status;
} endpoint;

static uv_loop_t loop;
static uv_timer_t tick;
static bp_listener *listener;
static endpoint client, server;

#define run_until(condition)                                                                       \
    while (!(condition))                                                                           \
    uv_run(&loop, UV_RUN_ONCE)

static void on_open(void *user)
{
    ((endpoint *)user)->opens++;
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    bp_buffer_put(&((endpoint *)user)->received, bytes, size);
}

static void on_drain(void *user)
{
    ((endpoint *)user)->drains++;
}

static void on_end(void *user, int status)
{
    ((endpoint *)user)->ends++;
    ((endpoint *)user)->status = status;
}

static void forget(endpoint *end)
{
    bp_stream_destroy(end->stream);
    bp_buffer_fini(&end->received);
    *end = (endpoint){0};
}

static void adopt(void *user, bp_stream *stream)
{
    forget(user);
    ((endpoint *)user)->stream = stream;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){on_open, on_data, on_drain, on_end}, user);
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

static void start(uint64_t patience_ms)
{
    uv_loop_init(&loop);
    uv_timer_init(&loop, &tick);
    uv_timer_start(&tick, on_tick, 2, 2);
    ck_assert_int_eq(bp_websocket_listen(&loop, "ws://127.0.0.1:0/here",
                                         &(bp_http_options){.patience_ms = patience_ms}, adopt,
                                         &server, &listener, NULL),
                     0);
}

static void stop(void)
{
    forget(&client);
    forget(&server);
    bp_listener_destroy(listener);
    uv_close((uv_handle_t *)&tick, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static int connect_to(const char *address, const bp_allocator *allocator)
{
    bp_stream *stream;
    bp_transport transport = bp_uv_transport(&loop);
    transport.allocator = allocator;
    int status = bp_stream_connect(transport, address, &stream, NULL);
    if (status == 0)
        adopt(&client, stream);
    return status;
}

static int send_raw(const void *bytes, size_t size)
{
    int descriptor = client_connect(listener->port);
    client_send(descriptor, bytes, size);
    return descriptor;
}

static bool has_input(int descriptor)
{
    return recv(descriptor, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

static int status_for(const char *request)
{
    int descriptor = send_raw(request, strlen(request));
    run_until(has_input(descriptor));
    return client_receive(descriptor).status;
}

START_TEST(bytes_arrive_whole_through_a_pause_and_a_finish)
{
    enum { SIZE = 12 << 20 };
    uint64_t *sent = test_keep(malloc(SIZE)), seed = 4;
    for (size_t index = 0; index < SIZE / sizeof *sent; index++)
        sent[index] = test_random(&seed);
    start(LONG_PATIENCE_MS);
    ck_assert_int_eq(connect_to(listener->address, NULL), 0);
    ck_assert_int_eq(bp_stream_write(client.stream, sent, SIZE), 0);
    run_until(server.stream);
    bp_stream_pause(server.stream, true);
    bp_stream_write(server.stream, "reply", 5);
    run_until(client.received.size == 5);
    ck_assert_uint_eq(server.received.size, 0);
    ck_assert_uint_gt(bp_stream_queued_bytes(client.stream), 0);

    bp_stream_finish(client.stream);
    ck_assert_int_eq(bp_stream_write(client.stream, "x", 1), -EPIPE);
    bp_stream_pause(server.stream, false);
    run_until(client.ends && server.ends);
    ck_assert_uint_eq(server.received.size, SIZE);
    ck_assert(memcmp(server.received.bytes, sent, SIZE) == 0);
    ck_assert(client.opens == 1 && client.drains == 1 && client.ends == 1 && server.ends == 1);
    ck_assert(client.status == 0 && server.status == 0);
    stop();
}
END_TEST

START_TEST(frames_right_behind_the_request_are_not_lost)
{
    const char bytes[] = REQUEST "\x82\x85\0\0\0\0early";
    start(LONG_PATIENCE_MS);
    int descriptor = send_raw(bytes, sizeof bytes - 1);
    run_until(server.received.size == 5);
    close(descriptor);
    run_until(server.ends);
    ck_assert_int_eq(server.status, -ECONNRESET);
    stop();
}
END_TEST

START_TEST(a_peer_that_answers_no_ping_is_given_up)
{
    start(SHORT_PATIENCE_MS);
    int descriptor = send_raw(REQUEST, strlen(REQUEST));
    run_until(server.ends);
    ck_assert_int_eq(server.status, -ETIMEDOUT);
    close(descriptor);
    stop();
}
END_TEST

START_TEST(a_request_that_never_ends_gets_408)
{
    start(SHORT_PATIENCE_MS);
    ck_assert_int_eq(status_for(""), 408);
    ck_assert_int_eq(status_for("GET /here HTTP/1.1\r\n"), 408);
    stop();
}
END_TEST

START_TEST(bad_requests_get_their_reasons)
{
    start(LONG_PATIENCE_MS);
    ck_assert_int_eq(status_for(test_format("GET /here HTTP/1.1\r\nX: %020000d", 0)), 431);
    ck_assert_int_eq(status_for("ADVR_V1"), 400);
    ck_assert_int_eq(status_for("GET /here HTTP/1.1\r\nHost: localhost\r\n\r\n"), 426);
    ck_assert_int_eq(status_for("GET /here HTTP/1.1\r\nHost: other.test\r\n\r\n"), 403);
    ck_assert_int_eq(connect_to(test_format("ws://127.0.0.1:%u/there", listener->port), NULL), 0);
    run_until(client.ends);
    ck_assert(client.status == -EPROTO && client.opens == 0 && !server.stream);
    stop();
}
END_TEST

START_TEST(silent_connections_make_way_for_a_provider)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    start(LONG_PATIENCE_MS);
    int oldest = client_connect(listener->port);
    for (int count = 1; count < BP_HTTP_MAX_WAITING; count++) {
        client_connect(listener->port);
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    ck_assert_int_eq(connect_to(listener->address, NULL), 0);
    run_until(client.opens && has_input(oldest));
    ck_assert_int_eq(recv(oldest, &(char){0}, 1, 0), 0);
    stop();
}
END_TEST

/* Gives how a short talk ended for the client. */
static int talk(const bp_allocator *allocator)
{
    int status = connect_to(listener->address, allocator);
    if (status != 0)
        return status;
    bp_stream_write(client.stream, "question", 8);
    run_until(client.ends || server.received.size == 8);
    if (!client.ends) {
        bp_stream_write(server.stream, "answer", 6);
        bp_stream_finish(server.stream);
    }
    run_until(client.ends);
    if (client.status == 0)
        ck_assert_str_eq(bp_buffer_text(&client.received), "answer");
    return client.status;
}

START_TEST(the_client_survives_each_allocation_failing)
{
    size_t failing = 0;
    for (int status = -ENOMEM; status != 0;) {
        failing_allocator memory;
        failing_allocator_init(&memory, ++failing);
        start(LONG_PATIENCE_MS);
        status = talk(&memory.allocator);
        stop();
        ck_assert_int_eq(status, memory.requests >= failing ? -ENOMEM : 0);
        ck_assert_uint_eq(memory.unfreed, 0);
    }
    ck_assert_uint_gt(failing, 5);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("websocket");
    TCase *tests = test_case(suite, "websocket");
    tcase_add_test(tests, bytes_arrive_whole_through_a_pause_and_a_finish);
    tcase_add_test(tests, frames_right_behind_the_request_are_not_lost);
    tcase_add_test(tests, a_peer_that_answers_no_ping_is_given_up);
    tcase_add_test(tests, a_request_that_never_ends_gets_408);
    tcase_add_test(tests, bad_requests_get_their_reasons);
    tcase_add_test(tests, silent_connections_make_way_for_a_provider);
    tcase_add_test(tests, the_client_survives_each_allocation_failing);
    return suite;
}
