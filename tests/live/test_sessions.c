/* Hubs and sessions against scripted processes, which can be many, old or rude. */
#include <errno.h>
#include <sys/resource.h>

#include "server/live/hub.h"
#include "server/live/session.h"
#include "tests/support/test.h"
#include "transport/listener.h"
#include "transport/uv_loop.h"

#define CROWD 200
#define PORT "port"

typedef enum { POLITE, GARBLING, REFUSING, HANGING_UP, ANCIENT } manner;

typedef struct {
    uint64_t pid;
    manner manner;
    BP_ARRAY(bp_stream *) streams; /* the last is the idle one */
    bp_stream *trace;
    bool resumed;

    /* What the collector made of it. */
    live_session *session;
    bp_buffer received;
    bool started, ended, departed;
    int status;
    bp_error error;
} actor;

static uv_loop_t loop;
static bp_listener *listener;
static live_hub *hub;
static actor actors[CROWD];
static size_t started_count, ended_count;

#define run_until(condition) wait_until((run_ready(), (condition)))

static void run_ready(void)
{
    for (int turn = 0; turn < 50; turn++)
        uv_run(&loop, UV_RUN_NOWAIT);
}

/* ---- The process's side ---- */

static void call_home(actor *self);

static void put_answer(actor *self, uint16_t command, bp_stream *stream, bp_buffer *answer)
{
    bool asks_who = command >> 8 == 4 && command != BP_IPC_RESUME;
    if (asks_who && self->manner == ANCIENT) {
        bp_ipc_put_u32(answer, BP_IPC_ERROR, BP_IPC_UNKNOWN_COMMAND);
    } else if (asks_who) {
        bp_ipc_put_process_info(answer, command,
                                &(bp_ipc_process_info){.runtime_identifier = "blockpipe:Toy 1"});
    } else if (command == BP_IPC_RESUME) {
        self->resumed = true;
        bp_ipc_put_u32(answer, BP_IPC_SUCCESS, 0);
    } else if (command == BP_IPC_STOP) {
        bp_stream_write(self->trace, " ends", 5);
        bp_stream_finish(self->trace);
    } else if (self->manner == GARBLING) {
        bp_buffer_put_text(answer, "HTTP/1.1 400");
    } else if (self->manner == REFUSING) {
        bp_ipc_put_u32(answer, BP_IPC_ERROR, BP_IPC_NOT_SUPPORTED);
    } else if (self->manner != HANGING_UP) {
        self->trace = stream;
        bp_ipc_put_u64(answer, BP_IPC_SUCCESS, 1);
        bp_buffer_printf(answer, "trace %d", (int)self->pid);
    }
}

static void on_command(void *user, const uint8_t *bytes, size_t size)
{
    actor *self = user;
    bp_stream *stream = self->streams.items[self->streams.count - 1];
    bp_ipc_message message;
    bp_buffer answer = {0};
    ck_assert_int_eq(bp_ipc_read_message(bytes, size, &message), 0);
    put_answer(self, message.command, stream, &answer);
    bp_stream_write(stream, answer.bytes, answer.size);
    bp_buffer_fini(&answer);
    if (stream != self->trace)
        bp_stream_finish(stream);
    call_home(self);
}

static void call_home(actor *self)
{
    bp_stream *stream = NULL;
    bp_buffer bytes = {0};
    ck_assert_int_eq(bp_stream_connect(bp_uv_transport(&loop), PORT, &stream, NULL), 0);
    bp_stream_set_handlers(stream, &(bp_stream_handlers){.on_data = on_command}, self);
    bp_ipc_put_advertisement(&bytes, &(bp_ipc_advertisement){.pid = self->pid});
    bp_stream_write(stream, bytes.bytes, bytes.size);
    bp_buffer_fini(&bytes);
    *bp_array_push(&self->streams) = stream;
}

static actor *enter(size_t index, manner chosen)
{
    actors[index] = (actor){.pid = index + 1, .manner = chosen};
    call_home(&actors[index]);
    return &actors[index];
}

static void vanish(actor *self)
{
    for (size_t index = 0; index < self->streams.count; index++)
        bp_stream_destroy(self->streams.items[index]);
    bp_array_fini(&self->streams);
}

/* ---- The collector's side ---- */

static void on_started(void *user, const live_identity *process)
{
    ((actor *)user)->started = true;
    ck_assert_str_eq(process->runtime, ((actor *)user)->manner == ANCIENT ? ".NET" : "Toy 1");
    started_count++;
}

static void on_bytes(void *user, const uint8_t *bytes, size_t size)
{
    ck_assert(((actor *)user)->started);
    bp_buffer_put(&((actor *)user)->received, bytes, size);
}

static void on_ended(void *user, int status, const bp_error *error)
{
    actor *self = user;
    ck_assert(!self->ended);
    self->ended = true;
    self->status = status;
    if (status != 0)
        self->error = *error;
    live_session_destroy(self->session);
    self->session = NULL;
    ended_count++;
}

static actor *actor_of(const live_peer *peer)
{
    return &actors[live_target_identity(peer->target)->pid - 1];
}

static void on_arrival(void *user, const live_peer *peer)
{
    (void)user;
    ck_assert_ptr_eq(live_hub_find(hub, peer->id), peer);
    actor_of(peer)->session = live_session_start(
        peer->target, &(live_options){0},
        &(live_session_handlers){on_started, on_bytes, NULL, on_ended, actor_of(peer)});
}

static void on_departure(void *user, const live_peer *peer)
{
    (void)user;
    actor_of(peer)->departed = true;
}

static void on_accept(void *user, bp_stream *stream)
{
    (void)user;
    live_hub_adopt(hub, stream, "label");
}

static void set_up(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    uv_loop_init(&loop);
    hub = live_hub_create(&loop, &(live_hub_handlers){on_arrival, on_departure, NULL});
    ck_assert_int_eq(
        bp_socket_listen(bp_uv_transport(&loop), PORT, on_accept, NULL, &listener, NULL), 0);
}

static void tear_down(void)
{
    for (size_t index = 0; index < CROWD; index++) {
        vanish(&actors[index]);
        live_session_destroy(actors[index].session);
        bp_buffer_fini(&actors[index].received);
    }
    live_hub_destroy(hub);
    bp_listener_destroy(listener);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

START_TEST(a_crowd_streams_at_once_and_is_not_mixed_up)
{
    for (size_t index = 0; index < CROWD; index++)
        enter(index, POLITE);
    run_until(started_count == CROWD);
    for (size_t index = 0; index < CROWD; index++)
        live_session_stop(actors[index].session);
    run_until(ended_count == CROWD);
    for (size_t index = 0; index < CROWD; index++) {
        ck_assert(actors[index].resumed && actors[index].status == 0);
        ck_assert_str_eq(bp_buffer_text(&actors[index].received),
                         test_format("trace %zu ends", index + 1));
    }
}
END_TEST

START_TEST(each_rudeness_has_its_message)
{
    static const char *const messages[] = {[GARBLING] = "does not speak the diagnostics protocol",
                                           [REFUSING] = "refused the request (not supported",
                                           [HANGING_UP] = "no answer from process 1"};
    actor *rude = enter(0, (manner)_i);
    run_until(rude->ended);
    ck_assert(!rude->started && rude->status < 0);
    assert_contains(rude->error.message, messages[_i]);
}
END_TEST

START_TEST(a_runtime_without_process_info_is_dotnet_and_its_bytes_are_checked)
{
    actor *old = enter(0, ANCIENT);
    run_until(old->ended);
    ck_assert(old->started);
    ck_assert_int_eq(old->status, -EINVAL);
}
END_TEST

START_TEST(a_process_that_vanishes_is_forgotten_and_others_stay)
{
    actor *leaving = enter(0, POLITE);
    actor *staying = enter(1, POLITE);
    run_until(leaving->resumed && staying->resumed);
    vanish(leaving);
    run_until(leaving->ended && leaving->departed);
    ck_assert_str_eq(bp_buffer_text(&leaving->received), "trace 1");
    size_t position = 0;
    ck_assert_ptr_eq(actor_of(live_hub_next(hub, &position)), staying);
    ck_assert_ptr_null(live_hub_next(hub, &position));
}
END_TEST

static void on_dropped(void *user, int status)
{
    (void)status;
    (*(size_t *)user)++;
}

START_TEST(strangers_and_silent_connections_keep_nobody_out)
{
    size_t dropped = 0;
    actor *strangers = &actors[1];
    for (size_t index = 0; index < LIVE_MAX_NEWCOMERS + 2; index++) {
        bp_stream **stream = bp_array_push(&strangers->streams);
        ck_assert_int_eq(bp_stream_connect(bp_uv_transport(&loop), PORT, stream, NULL), 0);
        bp_stream_set_handlers(*stream, &(bp_stream_handlers){.on_end = on_dropped}, &dropped);
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    run_until(dropped >= 2);
    bp_stream_write(strangers->streams.items[LIVE_MAX_NEWCOMERS], "GET /", 5);
    run_until(dropped >= 3);
    actor *polite = enter(0, POLITE);
    run_until(polite->resumed);
}
END_TEST

START_TEST(providers_are_read_in_dotnet_traces_syntax)
{
    bp_ipc_collect request = {0};
    ck_assert_int_eq(
        live_parse_providers("A, B:0x10:verbose:k=\"x,y\";t=1:2,C:*:2,b:3", &request, NULL), 0);
    ck_assert_uint_eq(request.providers.count, 3);
    const bp_ipc_provider *items = request.providers.items;
    ck_assert(items[0].keywords == 0 && items[0].level == 4);
    ck_assert(items[1].keywords == 0x13 && items[1].level == 5);
    ck_assert_str_eq(items[1].arguments, "k=\"x,y\";t=1:2");
    ck_assert(items[2].keywords == UINT64_MAX && items[2].level == 2);
    static const char *const bad[] = {":1", "A:-1", "A:11112222333344445", "A:1:loud"};
    for (size_t index = 0; index < BP_COUNT_OF(bad); index++)
        ck_assert_int_eq(live_parse_providers(bad[index], &request, NULL), -EINVAL);
    bp_ipc_collect_fini(&request);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sessions");
    TCase *tests = test_case(suite, "sessions");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_crowd_streams_at_once_and_is_not_mixed_up);
    tcase_add_loop_test(tests, each_rudeness_has_its_message, GARBLING, HANGING_UP + 1);
    tcase_add_test(tests, a_runtime_without_process_info_is_dotnet_and_its_bytes_are_checked);
    tcase_add_test(tests, a_process_that_vanishes_is_forgotten_and_others_stay);
    tcase_add_test(tests, strangers_and_silent_connections_keep_nobody_out);
    tcase_add_test(test_case(suite, "request"), providers_are_read_in_dotnet_traces_syntax);
    return suite;
}
