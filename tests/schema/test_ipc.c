#include <errno.h>

#include "schema/ipc.h"
#include "tests/support/failing_allocator.h"
#include "tests/support/test.h"

/* CollectTracing2 with 256 MB, a rundown and the provider "Aé" (0x18, level 4), laid out from the
 * protocol's description and not by the writer. */
static const char COLLECT_2[] = "DOTNET_IPC_V1\0\x3B\0\x02\x03\0\0"
                                "\0\1\0\0\1\0\0\0\1\1\0\0\0"
                                "\x18\0\0\0\0\0\0\0\4\0\0\0"
                                "\3\0\0\0A\0\xE9\0\0\0"
                                "\0\0\0\0";
#define COLLECT_2_SIZE (sizeof COLLECT_2 - 1)

static int read_collect(const void *bytes, size_t size, bp_ipc_collect *collect)
{
    bp_ipc_message message;
    int status = bp_ipc_read_message(bytes, size, &message);
    return status != 0 ? status : bp_ipc_read_collect(&message, collect);
}

static bp_buffer rich_request(unsigned version)
{
    bp_ipc_collect collect = {.buffer_megabytes = 7, .rundown_keywords = 0x11};
    bp_ipc_collect_add(&collect, "First", UINT64_MAX, 5, "key=\"a;b\"");
    bp_ipc_provider *second = bp_ipc_collect_add(&collect, "Second 🙂", 2, 1, NULL);
    second->only_listed = true;
    *bp_array_push(&second->event_ids) = 298;
    bp_buffer bytes = {0};
    bp_ipc_put_collect(&bytes, &collect, version);
    bp_ipc_collect_fini(&collect);
    test_keep(bytes.bytes);
    return bytes;
}

START_TEST(a_request_has_the_documented_bytes)
{
    bp_ipc_collect collect = {0};
    ck_assert_int_eq(read_collect(COLLECT_2, COLLECT_2_SIZE, &collect), 0);
    ck_assert_uint_eq(collect.buffer_megabytes, 256);
    ck_assert_uint_eq(collect.rundown_keywords, BP_IPC_DEFAULT_RUNDOWN);
    ck_assert_uint_eq(bp_ipc_collect_find(&collect, "aé")->keywords, 0x18);
    bp_buffer written = {0};
    bp_ipc_put_collect(&written, &collect, 0);
    ck_assert_uint_eq(written.size, COLLECT_2_SIZE);
    ck_assert_mem_eq(written.bytes, COLLECT_2, COLLECT_2_SIZE);
    bp_buffer_fini(&written);
    bp_ipc_collect_fini(&collect);
}
END_TEST

START_TEST(each_version_carries_what_it_can)
{
    unsigned version = (unsigned)_i;
    bp_buffer bytes = rich_request(version);
    bp_ipc_collect collect = {0};
    ck_assert_int_eq(read_collect(bytes.bytes, bytes.size, &collect), 0);
    ck_assert_uint_eq(collect.buffer_megabytes, 7);
    ck_assert_uint_eq(collect.rundown_keywords, version >= 4 ? 0x11 : BP_IPC_DEFAULT_RUNDOWN);
    ck_assert(collect.stacks == (version < 3));
    ck_assert_str_eq(bp_ipc_collect_find(&collect, "First")->arguments, "key=\"a;b\"");
    const bp_ipc_provider *second = bp_ipc_collect_find(&collect, "Second 🙂");
    ck_assert(bp_ipc_provider_wants(second, 298));
    ck_assert(bp_ipc_provider_wants(second, 1) == (version < 5));
    bp_ipc_collect_fini(&collect);
}
END_TEST

START_TEST(a_part_of_a_message_asks_for_more)
{
    bp_ipc_message message;
    for (size_t size = 0; size < COLLECT_2_SIZE; size++)
        ck_assert_int_eq(bp_ipc_read_message(COLLECT_2, size, &message), -EAGAIN);
    ck_assert_int_eq(bp_ipc_read_message("GET", 3, &message), -EPROTO);
    ck_assert_int_eq(bp_ipc_read_message("DOTNET_IPC_V1\0\x13\0\2\1\0\0", 20, &message), -EBADMSG);
}
END_TEST

START_TEST(malformed_requests_are_refused)
{
    static const struct {
        size_t offset;
        uint8_t value;
    } faults[] = {{21, 0 /* no buffer */},          {24, 2 /* another format */},
                  {29, 0 /* no provider */},        {32, 0xFF /* too many providers */},
                  {48, 0x80 /* too long a name */}, {53, 'x' /* a name without its zero */}};
    uint8_t *bytes = test_keep(bp_copy(NULL, COLLECT_2, COLLECT_2_SIZE));
    bytes[faults[_i].offset] = faults[_i].value;
    bp_ipc_collect collect = {0};
    ck_assert_int_eq(read_collect(bytes, COLLECT_2_SIZE, &collect), -EBADMSG);
    bp_ipc_collect_fini(&collect);
}
END_TEST

START_TEST(no_shortened_payload_is_accepted)
{
    bp_buffer bytes = rich_request(5);
    bp_ipc_message message;
    ck_assert_int_eq(bp_ipc_read_message(bytes.bytes, bytes.size, &message), 0);
    while (message.payload.left-- > 0) {
        bp_ipc_collect collect = {0};
        ck_assert_int_eq(bp_ipc_read_collect(&message, &collect), -EBADMSG);
        bp_ipc_collect_fini(&collect);
    }
}
END_TEST

START_TEST(each_allocation_may_fail)
{
    bp_buffer bytes = rich_request(5);
    failing_allocator memory;
    size_t failing = 0;
    do {
        failing_allocator_init(&memory, ++failing);
        bp_ipc_collect collect = {.providers.allocator = &memory.allocator};
        int status = read_collect(bytes.bytes, bytes.size, &collect);
        ck_assert_int_eq(status, memory.requests >= failing ? -ENOMEM : 0);
        bp_ipc_collect_fini(&collect);
        ck_assert_uint_eq(memory.unfreed, 0);
    } while (memory.requests >= failing);
    ck_assert_uint_gt(failing, 5);
}
END_TEST

START_TEST(arguments_survive_quoting)
{
    static const char *const pairs[][2] = {{"filter", "a;b=c"}, {"k=", ""}, {"filter", "*.lua"}};
    bp_buffer text = {0};
    bp_buffer key = {0};
    bp_buffer value = {0};
    for (size_t index = 0; index < BP_COUNT_OF(pairs); index++)
        bp_ipc_put_argument(&text, pairs[index][0], pairs[index][1]);
    ck_assert_str_eq(bp_buffer_text(&text), "filter=\"a;b=c\";\"k=\"=;filter=*.lua");
    bp_buffer_put_text(&text, ";");
    const char *rest = bp_buffer_text(&text);
    for (size_t index = 0; index < BP_COUNT_OF(pairs); index++) {
        ck_assert(bp_ipc_next_argument(&rest, &key, &value));
        ck_assert_str_eq(bp_buffer_text(&key), pairs[index][0]);
        ck_assert_str_eq(bp_buffer_text(&value), pairs[index][1]);
    }
    ck_assert(!bp_ipc_next_argument(&rest, &key, &value));
    bp_buffer_fini(&text);
    bp_buffer_fini(&key);
    bp_buffer_fini(&value);
}
END_TEST

START_TEST(process_info_fits_however_long_the_command)
{
    static const uint16_t commands[] = {BP_IPC_PROCESS_INFO_1, BP_IPC_PROCESS_INFO_2,
                                        BP_IPC_PROCESS_INFO_3};
    bp_ipc_process_info info = {.pid = 42,
                                .cookie = {1, 2, 3},
                                .command_line = test_format("lua %0100000d", 0),
                                .architecture = "x64",
                                .runtime_version = "5.4",
                                .runtime_identifier = "id"};
    bp_buffer bytes = {0};
    bp_buffer storage = {0};
    bp_ipc_message message;
    bp_ipc_process_info read;
    bp_ipc_put_process_info(&bytes, commands[_i], &info);
    ck_assert_int_eq(bp_ipc_read_message(bytes.bytes, bytes.size, &message), 0);
    ck_assert_int_eq(bp_ipc_read_process_info(message.payload, commands[_i], &read, &storage), 0);
    ck_assert_uint_eq(read.pid, 42);
    ck_assert_mem_eq(read.cookie, info.cookie, sizeof info.cookie);
    ck_assert_mem_eq(read.command_line, "lua 000", 7);
    ck_assert_str_eq(read.architecture, "x64");
    ck_assert_str_eq(read.runtime_version, _i >= 1 ? "5.4" : "");
    ck_assert_str_eq(read.runtime_identifier, _i == 2 ? "id" : "");
    message.payload.left--;
    ck_assert_int_eq(bp_ipc_read_process_info(message.payload, commands[_i], &read, &storage),
                     -EBADMSG);
    bp_buffer_fini(&bytes);
    bp_buffer_fini(&storage);
}
END_TEST

START_TEST(an_advertisement_has_the_documented_bytes)
{
    static const char expected[] = "ADVR_V1\0abcdefghijklmnop\x2A\0\0\0\0\0\0\0\0";
    bp_ipc_advertisement read;
    ck_assert_int_eq(bp_ipc_read_advertisement(expected, sizeof expected - 1, &read), -EAGAIN);
    ck_assert_int_eq(bp_ipc_read_advertisement("ADVX", 4, &read), -EBADMSG);
    ck_assert_int_eq(bp_ipc_read_advertisement(expected, sizeof expected, &read), 0);
    ck_assert_uint_eq(read.pid, 42);
    bp_buffer bytes = {0};
    bp_ipc_put_advertisement(&bytes, &read);
    ck_assert_uint_eq(bytes.size, sizeof expected);
    ck_assert_mem_eq(bytes.bytes, expected, sizeof expected);
    bp_buffer_fini(&bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ipc");
    TCase *tests = test_case(suite, "ipc");
    tcase_add_test(tests, a_request_has_the_documented_bytes);
    tcase_add_loop_test(tests, each_version_carries_what_it_can, 1, 6);
    tcase_add_test(tests, a_part_of_a_message_asks_for_more);
    tcase_add_loop_test(tests, malformed_requests_are_refused, 0, 6);
    tcase_add_test(tests, no_shortened_payload_is_accepted);
    tcase_add_test(tests, each_allocation_may_fail);
    tcase_add_test(tests, arguments_survive_quoting);
    tcase_add_loop_test(tests, process_info_fits_however_long_the_command, 0, 3);
    tcase_add_test(tests, an_advertisement_has_the_documented_bytes);
    return suite;
}
