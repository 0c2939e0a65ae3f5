/* The HTTP head, the guard and the handshake, from plain bytes. */
#include <errno.h>

#include "tests/web/client.h"
#include "transport/websocket_handshake.h"

#define TOKEN "0123456789abcdef"
#define BEARER "Authorization: Bearer " TOKEN "\r\n"
#define LOCAL "Host: 127.0.0.1:8088\r\n"

static bp_http_head parse(enum http_parser_type type, const char *text)
{
    bp_http_head head;
    bp_http_head_init(&head, type, NULL);
    bp_cursor input = bp_cursor_over(text, strlen(text));
    ck_assert_int_eq(bp_http_head_read(&head, &input), 0);
    ck_assert(head.complete);
    test_keep(head.target.bytes);
    test_keep(head.headers.bytes);
    return head;
}

static int read_status(const char *text)
{
    bp_http_head head;
    bp_http_head_init(&head, HTTP_REQUEST, NULL);
    int status = bp_http_head_read(&head, &(bp_cursor){(const uint8_t *)text, strlen(text), false});
    bp_http_head_fini(&head);
    return status;
}

START_TEST(a_head_reads_alike_however_it_is_split)
{
    const char *text =
        "POST /a/b?x=1&name=two%20words+%C3%A9&nul=%00&odd=%4 HTTP/1.1\r\nEmpty:\r\n"
        "host:  here \r\nList: one, Two\r\nList: three\r\nContent-Length: 4\r\n\r\nbody";
    for (size_t step = 1; step <= strlen(text); step++) {
        bp_http_head head;
        bp_http_head_init(&head, HTTP_REQUEST, NULL);
        bp_cursor piece = bp_cursor_over(text, 0);
        while (!head.complete) {
            piece.left = strnlen((const char *)piece.next, step);
            ck_assert_int_eq(bp_http_head_read(&head, &piece), 0);
        }
        bp_buffer value = {0};
        ck_assert_str_eq((const char *)piece.next, "body");
        ck_assert(bp_http_path_is(&head, "/a/b") && !bp_http_path_is(&head, "/a"));
        ck_assert_str_eq(bp_http_header(&head, "Host"), "here");
        ck_assert_str_eq(bp_http_header(&head, "empty"), "");
        ck_assert(bp_http_header_lists(&head, "List", "two"));
        ck_assert(bp_http_header_lists(&head, "List", "three"));
        ck_assert(!bp_http_header_lists(&head, "List", "thre"));
        ck_assert_str_eq(bp_http_parameter(&head, "name", &value), "two words é");
        ck_assert_str_eq(bp_http_parameter(&head, "odd", &value), "%4");
        ck_assert_ptr_null(bp_http_parameter(&head, "nul", &value));
        ck_assert_ptr_null(bp_http_parameter(&head, "nam", &value));
        bp_buffer_fini(&value);
        bp_http_head_fini(&head);
    }
}
END_TEST

START_TEST(a_head_is_bounded_and_must_be_http)
{
    int filler = BP_HTTP_MAX_HEAD_BYTES - (int)strlen("GET / HTTP/1.1\r\nX: \r\n\r\n");
    ck_assert_int_eq(read_status(test_format("GET / HTTP/1.1\r\nX: %0*d\r\n\r\n", filler, 0)), 0);
    ck_assert_int_eq(read_status(test_format("GET / HTTP/1.1\r\nX: %0*d\r\n\r\n", filler + 1, 0)),
                     -E2BIG);
    ck_assert_int_eq(read_status(test_format("GET /%0*d", 2 * filler, 0)), -E2BIG);
    ck_assert_int_eq(read_status("\x16\x03\x01 TLS"), -EPROTO);
    ck_assert_int_eq(read_status("GET / HTTP/1.1\r\nNo colon\r\n\r\n"), -EPROTO);
}
END_TEST

START_TEST(damaged_heads_do_no_harm)
{
    const char text[] = "GET /diagnostics?token=%41 HTTP/1.1\r\nHost: [::1]:80\r\n"
                        "Origin: http://localhost:1\r\n" BEARER UPGRADE_HEADERS "\r\n";
    const bp_http_guard guard = {.exposed = true, .token = "another token"};
    uint64_t seed = 1, whole = 0, admitted = 0;
    for (int round = 0; round < 20000; round++) {
        char bytes[sizeof text];
        memcpy(bytes, text, sizeof text);
        for (int damage = 0; damage < 3; damage++)
            bytes[test_random(&seed) % sizeof bytes] = "\0\r\n :[]%,\xff"[test_random(&seed) % 10];
        bp_http_head head;
        bp_buffer response = {0};
        bp_http_head_init(&head, HTTP_REQUEST, NULL);
        bp_http_head_read(&head, &(bp_cursor){(uint8_t *)bytes, sizeof bytes, false});
        if (head.complete) {
            whole++;
            admitted += bp_http_guard_check(&guard, &head, BP_HTTP_PROVIDER).status == 0;
            bp_handshake_put_response(&response, &head);
        }
        bp_buffer_fini(&response);
        bp_http_head_fini(&head);
    }
    ck_assert_uint_gt(whole, 0);
    ck_assert_uint_eq(admitted, 0);
}
END_TEST

static const struct {
    bp_http_role role;
    bool exposed;
    const char *query, *headers;
    int status;
} verdicts[] = {
    {BP_HTTP_PROVIDER, false, "", LOCAL, 0},
    {BP_HTTP_PROVIDER, false, "", "Host: LocalHost\r\n", 0},
    {BP_HTTP_PROVIDER, false, "", "Host: [::1]:1\r\n", 0},
    {BP_HTTP_PROVIDER, false, "", "Host: box.lan:1\r\n", 0},
    {BP_HTTP_PROVIDER, false, "", "", 400},
    {BP_HTTP_PROVIDER, false, "", LOCAL LOCAL, 400},
    {BP_HTTP_PROVIDER, false, "", "Host: other.test:8088\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", "Host: 192.0.2.1\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", "Host: 127.0.0.1.other.test\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", "Host: localhost.other.test\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", "Host: localhost:1@other.test\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", "Host: other.test/.localhost\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin: http://localhost:3000\r\n", 0},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin: https://app.allowed.test\r\n", 0},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin: https://app.allowed.test.other.test\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin: http://localhost.other.test\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin: null\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", LOCAL "Origin:\r\n", 403},
    {BP_HTTP_PROVIDER, false, "", LOCAL BEARER "Origin: https://other.test\r\n", 403},
    {BP_HTTP_PROVIDER, true, "", LOCAL, 401},
    {BP_HTTP_PROVIDER, true, "?token=" TOKEN, "Host: 192.0.2.1\r\n", 0},
    {BP_HTTP_PROVIDER, true, "?token=" TOKEN, "Host: other.test\r\n", 403},
    {BP_HTTP_VIEWER, false, "", LOCAL, 401},
    {BP_HTTP_VIEWER, false, "?token=", LOCAL, 401},
    {BP_HTTP_VIEWER, false, "?token=" TOKEN "0", LOCAL, 401},
    {BP_HTTP_VIEWER, false, "?token=0123456789abcdeF", LOCAL, 401},
    {BP_HTTP_VIEWER, false, "?a=1&token=" TOKEN, LOCAL, 0},
    {BP_HTTP_VIEWER, false, "", LOCAL BEARER, 0},
    {BP_HTTP_VIEWER, false, "",
     LOCAL "Authorization: Basic YmxvY2twaXBlOjAxMjM0NTY3ODlhYmNkZWY=\r\n", 0},
    {BP_HTTP_VIEWER, false, "", LOCAL BEARER "Origin: http://127.0.0.1:8088\r\n", 0},
    {BP_HTTP_VIEWER, false, "", LOCAL BEARER "Origin: http://127.0.0.1:3000\r\n", 403},
    {BP_HTTP_ANYONE, true, "", LOCAL, 0},
    {BP_HTTP_ANYONE, false, "", "Host: other.test\r\n", 403},
};

START_TEST(the_guard_gives_its_verdicts)
{
    for (size_t index = 0; index < BP_COUNT_OF(verdicts); index++) {
        const bp_http_guard guard = {
            verdicts[index].exposed,     TOKEN, (const char *[]){"https://*.allowed.test"}, 1,
            (const char *[]){"box.lan"}, 1};
        const char *text = test_format("GET /%s HTTP/1.1\r\n%s\r\n", verdicts[index].query,
                                       verdicts[index].headers);
        bp_http_head head = parse(HTTP_REQUEST, text);
        int status = bp_http_guard_check(&guard, &head, verdicts[index].role).status;
        ck_assert_msg(status == verdicts[index].status, "row %zu gave %d: %s", index, status, text);
    }
}
END_TEST

START_TEST(the_providers_token_does_not_open_the_view)
{
    const bp_http_guard guard = {.exposed = true, .token = TOKEN};
    bp_http_head head = parse(HTTP_REQUEST, test_format("GET /?token=%s HTTP/1.1\r\n" LOCAL "\r\n",
                                                        bp_http_provider_token(TOKEN).text));
    ck_assert_int_eq(bp_http_guard_check(&guard, &head, BP_HTTP_PROVIDER).status, 0);
    ck_assert_int_eq(bp_http_guard_check(&guard, &head, BP_HTTP_VIEWER).status, 401);
}
END_TEST

START_TEST(digests_agree_with_coreutils)
{
    const size_t sizes[] = {0, 1, 55, 56, 63, 64, 65, 200};
    uint8_t bytes[200], digest[BP_SHA1_BYTES];
    char text[BP_BASE64_SIZE(sizeof bytes)];
    uint64_t seed = 2;
    for (size_t index = 0; index < sizeof bytes; index++)
        bytes[index] = (uint8_t)test_random(&seed);
    for (size_t index = 0; index < BP_COUNT_OF(sizes); index++) {
        test_write_bytes("input", bytes, sizes[index]);
        bp_base64(bytes, sizes[index], text);
        ck_assert_str_eq(text, test_run_ok("base64 -w0 input"));
        bp_sha1(bytes, sizes[index], digest);
        test_write_bytes("digest", digest, sizeof digest);
        ck_assert_str_eq(test_run_ok("od -An -tx1 digest | tr -d ' \\n'"),
                         test_run_ok("sha1sum input | head -c 40"));
    }
}
END_TEST

static int answer_handshake(const char *headers, const char **response)
{
    bp_http_head head = parse(HTTP_REQUEST, test_format("GET / HTTP/1.1\r\n%s\r\n", headers));
    bp_buffer text = {0};
    int status = bp_handshake_put_response(&text, &head).status;
    *response = test_keep(bp_buffer_take_text(&text));
    return status;
}

START_TEST(the_handshake_follows_the_rfc)
{
    const uint8_t *nonce = (const uint8_t *)"the sample nonce";
    const char *text;
    ck_assert_int_eq(answer_handshake(UPGRADE_HEADERS "Sec-WebSocket-Protocol: a, b\r\n", &text),
                     0);
    assert_contains(text, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n");
    assert_contains(text, "Sec-WebSocket-Protocol: a\r\n");
    bp_http_head response = parse(HTTP_RESPONSE, text);
    ck_assert_int_eq(bp_handshake_check_response(&response, nonce), 0);
    ck_assert_int_eq(bp_handshake_check_response(&response, (const uint8_t *)"some other nonce"),
                     -EPROTO);
    ck_assert_int_eq(answer_handshake(LOCAL, &text), 426);
    ck_assert_int_eq(answer_handshake("Upgrade: websocket\r\nConnection: keep-alive, upgrade\r\n"
                                      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: short\r\n",
                                      &text),
                     400);

    bp_address address = {.host = "localhost", .path = "/x\r\nOrigin: made-up"};
    ck_assert_int_eq(bp_handshake_put_request(&(bp_buffer){0}, &address, nonce), -EINVAL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("http");
    TCase *tests = test_case(suite, "http");
    tcase_add_test(tests, a_head_reads_alike_however_it_is_split);
    tcase_add_test(tests, a_head_is_bounded_and_must_be_http);
    tcase_add_test(tests, damaged_heads_do_no_harm);
    tcase_add_test(tests, the_guard_gives_its_verdicts);
    tcase_add_test(tests, the_providers_token_does_not_open_the_view);
    tcase_add_test(tests, digests_agree_with_coreutils);
    tcase_add_test(tests, the_handshake_follows_the_rfc);
    return suite;
}
