/* Tests that loop run under both drivers: `_i` is the driver. */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/provider/tool.h"

static tool *send_bytes(const void *bytes, size_t size)
{
    tool *client = tool_connect();
    bp_buffer message = {0};
    bp_buffer_put(&message, bytes, size);
    tool_send(client, &message);
    return client;
}

static bp_ipc_message send_empty(tool *client, uint16_t command)
{
    bp_buffer message = {0};
    bp_ipc_put_empty(&message, command);
    tool_send(client, &message);
    return tool_reply(client);
}

START_TEST(every_version_of_collect_starts_a_session)
{
    rig_open(_i);
    rig_push(rig_function("work", 1), 0);
    for (unsigned version = 1; version <= 5; version++) {
        bp_ipc_collect collect = {1, BP_IPC_DEFAULT_RUNDOWN, .stacks = true};
        bp_ipc_collect_add(&collect, SAMPLE_PROVIDER, 0, 4, "");
        bp_ipc_collect_add(&collect, "blockpipe", 0, 4, "from-the-future=1");
        bp_ipc_collect_add(&collect, "Unknown", 1, 5, "");
        bp_buffer message = {0};
        bp_ipc_put_collect(&message, &collect, version);
        bp_ipc_collect_fini(&collect);
        tool *client = tool_connect();
        for (size_t index = 0; index < message.size; index++) {
            ck_assert_int_eq(write(client->socket, message.bytes + index, 1), 1);
            rig_serve();
        }
        bp_buffer_fini(&message);
        tool_await_session(client);
        rig_run(10 * MS);
        ck_assert_uint_ge(function_named(tool_stop(client), "work")->self.samples, 8);
    }
    rig_stop();
}
END_TEST

START_TEST(the_process_describes_itself_to_its_owner_only)
{
    rig_open(_i);
    struct stat facts;
    ck_assert_int_eq(stat(endpoint_path(getpid()), &facts), 0);
    ck_assert_uint_eq(facts.st_mode & 0777, 0600);
    uint16_t commands[] = {BP_IPC_PROCESS_INFO_1, BP_IPC_PROCESS_INFO_2, BP_IPC_PROCESS_INFO_3};
    bp_buffer storage = {0};
    bp_ipc_process_info info;
    for (size_t index = 0; index < BP_COUNT_OF(commands); index++) {
        bp_ipc_message reply = send_empty(tool_connect(), commands[index]);
        ck_assert_int_eq(bp_ipc_read_process_info(reply.payload, commands[index], &info, &storage),
                         0);
        ck_assert_uint_eq(info.pid, (uint64_t)getpid());
        assert_contains(info.command_line, "provider.protocol");
    }
    ck_assert_str_eq(info.runtime_identifier, "blockpipe:Rig 1.0");
    bp_buffer_fini(&storage);
    rig_stop();
    ck_assert_ptr_null(endpoint_path(getpid()));
}
END_TEST

START_TEST(malformed_commands_get_the_protocols_errors)
{
    rig_open(_i);
    tool *bystander = tool_collect("");
    assert_refusal(send_bytes("GET / HTTP/1.1\r\n\r\n", 18), BP_IPC_UNKNOWN_MAGIC);
    assert_refusal(send_bytes("DOTNET_IPC_V1\0\x14\0\x02\x07\0\0", 20), BP_IPC_UNKNOWN_COMMAND);
    assert_refusal(send_bytes("DOTNET_IPC_V1\0\x14\0\x01\x01\0\0", 20), BP_IPC_UNKNOWN_COMMAND);
    assert_refusal(send_bytes("DOTNET_IPC_V1\0\x03\0\x02\x03\0\0", 20), BP_IPC_BAD_ENCODING);
    assert_refusal(send_bytes("DOTNET_IPC_V1\0\x14\0\x02\x03\0\0", 20), BP_IPC_BAD_ENCODING);
    assert_refusal(send_bytes("DOTNET_IPC_V1\0\x15\0\x02\x01\0\0x", 21), BP_IPC_BAD_ENCODING);
    const char *arguments[] = {"counts=lots", "interval=soon", "interval=99999999999999999999"};
    for (size_t index = 0; index < BP_COUNT_OF(arguments); index++) {
        tool *client = tool_connect();
        tool_ask(client, arguments[index]);
        assert_refusal(client, BP_IPC_INVALID_ARGUMENT);
    }
    tool_close(send_bytes("DOTNET_IPC", 10));
    tool_close(tool_connect());
    tool_request_stop(&(tool){.session_id = 999});
    rig_call(rig_function("work", 1), 1, 3);
    assert_calls(tool_stop(bystander), "work", 3);
    rig_stop();
}
END_TEST

START_TEST(silent_connections_cannot_lock_a_tool_out)
{
    rig_open(_i);
    tool *oldest = tool_connect();
    for (int count = 0; count < 300; count++)
        tool_connect();
    ck_assert(tool_stop(tool_collect(""))->complete);
    rig_serve_until(tool_receive(oldest));
    rig_stop();
}
END_TEST

/* ---- Reverse connections ---- */

static int listen_on_file(const char *path)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path, path, strlen(path));
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&name, sizeof name), 0);
    ck_assert_int_eq(listen(listener, 8), 0);
    return listener;
}

static int listen_on_loopback(const char **address)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&name, sizeof name), 0);
    ck_assert_int_eq(listen(listener, 8), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&name, &(socklen_t){sizeof name}), 0);
    *address = test_format("127.0.0.1:%d", ntohs(name.sin_port));
    return listener;
}

static tool *accept_advertisement(int listener)
{
    int accepted = -1;
    rig_serve_until((accepted = accept(listener, NULL, NULL)) >= 0);
    tool *client = tool_on(accepted);
    rig_serve_until(tool_receive(client) || client->received.size >= BP_IPC_ADVERTISEMENT_BYTES);
    bp_ipc_advertisement advertisement;
    ck_assert_int_eq(
        bp_ipc_read_advertisement(client->received.bytes, client->received.size, &advertisement),
        0);
    ck_assert_uint_eq(advertisement.pid, (uint64_t)getpid());
    bp_buffer_clear(&client->received);
    return client;
}

static void record_through(int listener)
{
    tool_close(accept_advertisement(listener)); /* it must come back */
    tool *client = accept_advertisement(listener);
    tool_ask(client, "");
    tool_await_session(client);
    rig_call(rig_function("work", 1), 1, 3);
    bp_buffer message = {0};
    bp_ipc_put_u64(&message, BP_IPC_STOP, client->session_id);
    tool_send(accept_advertisement(listener), &message);
    assert_calls(tool_read_to_end(client), "work", 3);
}

START_TEST(it_keeps_connecting_to_every_port)
{
    const char *address = NULL;
    int tcp = listen_on_loopback(&address);
    rig_prepare(_i);
    rig.options.no_listener = true;
    rig.options.ports = test_format("late.sock,nosuspend;;%s,connect,nosuspend,suspend", address);
    rig_start();
    ck_assert_ptr_null(endpoint_path(getpid()));
    record_through(tcp);
    record_through(listen_on_file("late.sock"));
    rig_stop();
}
END_TEST

static atomic_bool is_created;

static void *create_provider(void *provider)
{
    bp_provider_create(&rig.options, provider);
    is_created = true;
    return NULL;
}

START_TEST(a_suspended_program_waits_for_resume_and_is_counted_from_its_start)
{
    int listener = listen_on_file("tool.sock");
    setenv("DOTNET_DiagnosticPorts", "tool.sock", 1);
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "200", 1);
    rig_prepare(_i);
    pthread_t creator;
    bp_provider *provider = NULL;
    pthread_create(&creator, NULL, create_provider, &provider);
    tool *client = accept_advertisement(listener);
    tool_ask(client, "");
    tool_await_session(client);
    ck_assert(!is_created);
    ck_assert_uint_eq(send_empty(accept_advertisement(listener), BP_IPC_RESUME).command,
                      BP_IPC_SUCCESS);
    pthread_join(creator, NULL);
    rig.provider = provider;
    ck_assert_int_eq(bp_vm_create(provider, &rig.vm_options, &rig.vm), 0);
    bp_vm_poll(rig.vm);
    ck_assert_int_eq(rig.probes.counts, BP_COUNTS_BLOCKS);
    rig_stop();
    ck_assert(tool_read_to_end(client)->complete);
}
END_TEST

START_TEST(suspension_has_a_time_limit)
{
    setenv("DOTNET_DiagnosticPorts", "nobody.sock,suspend", 1);
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "50ms", 1);
    uint64_t start_ms = test_now_ms();
    rig_open(_i);
    ck_assert_uint_ge(test_now_ms() - start_ms, 49);
    ck_assert(!bp_provider_is_suspended(rig.provider));
    rig_stop();
}
END_TEST

START_TEST(unusable_addresses_are_reported_and_the_program_runs)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.options.ports = test_format("/%0200d,suspend", 0);
    rig_start();
    assert_contains(rig.warning, "long");
    rig_stop();
    rig_prepare(BP_DRIVER_HOST);
    rig.options.ports = "nonsense://address";
    rig_start();
    assert_contains(rig.warning, "unknown scheme");
    rig_stop();
    setenv("TMPDIR", "/nonexistent", 1);
    rig_open(BP_DRIVER_HOST);
    assert_contains(rig.warning, "/nonexistent");
    rig_stop();
}
END_TEST

START_TEST(an_event_loop_can_wait_on_the_descriptor)
{
    rig_open(BP_DRIVER_HOST);
    struct pollfd watched = {bp_provider_descriptor(rig.provider), POLLIN, 0};
    while (bp_provider_pump(rig.provider) == 0)
        continue;
    ck_assert_int_eq(poll(&watched, 1, 0), 0);
    bp_provider *provider = rig.provider;
    rig.provider = NULL; /* so that only this loop pumps */
    tool *client = send_bytes("DOTNET_IPC_V1\0\x14\0\x04\0\0\0", 20);
    while (!tool_receive(client)) {
        ck_assert_int_eq(poll(&watched, 1, 60000), 1);
        while (bp_provider_pump(provider) == 0)
            continue;
    }
    rig.provider = provider;
    ck_assert_uint_eq(tool_reply(client).command, BP_IPC_SUCCESS);
    rig_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider protocol");
    TCase *tests = test_case(suite, "protocol");
    tcase_add_loop_test(tests, every_version_of_collect_starts_a_session, 0, 2);
    tcase_add_loop_test(tests, the_process_describes_itself_to_its_owner_only, 0, 2);
    tcase_add_loop_test(tests, malformed_commands_get_the_protocols_errors, 0, 2);
    tcase_add_loop_test(tests, silent_connections_cannot_lock_a_tool_out, 0, 2);
    tcase_add_loop_test(tests, it_keeps_connecting_to_every_port, 0, 2);
    tcase_add_loop_test(tests, a_suspended_program_waits_for_resume_and_is_counted_from_its_start,
                        0, 2);
    tcase_add_loop_test(tests, suspension_has_a_time_limit, 0, 2);
    tcase_add_test(tests, unusable_addresses_are_reported_and_the_program_runs);
    tcase_add_test(tests, an_event_loop_can_wait_on_the_descriptor);
    return suite;
}
