/* WebSocket framing, from plain bytes. A client's frames here have a mask of zeros. */
#include <errno.h>

#include "tests/support/test.h"
#include "transport/websocket_frames.h"

#define MASK "\0\0\0\0"
#define BYTES(literal) (literal), sizeof(literal) - 1

static int close_code(const bp_frames *server)
{
    ck_assert_uint_ge(server->output.size, 4);
    ck_assert_int_eq(server->output.bytes[0], 0x88);
    return server->output.bytes[2] << 8 | server->output.bytes[3];
}

START_TEST(fragments_and_pings_read_alike_however_they_are_split)
{
    /* The first two are masked as in the RFC's examples. */
    const char input[] = "\x02\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"
                         "\x89\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"
                         "\x00\x80" MASK "\x80\x81" MASK ","
                         "\x8a\x80" MASK "\x82\x82" MASK "ok"
                         "\x88\x82" MASK "\x03\xe9"
                         "\x82\x84" MASK "late";
    for (size_t step = 1; step < sizeof input; step++) {
        bp_frames server;
        bp_frames_init(&server, false, 0, NULL);
        for (bp_cursor rest = bp_cursor_over(BYTES(input)); rest.left > 0;) {
            size_t size = rest.left < step ? rest.left : step;
            bp_frames_read(&server, bp_cursor_take(&rest, size), size);
        }
        ck_assert_str_eq(bp_buffer_text(&server.received), "Hello,ok");
        ck_assert_str_eq(bp_buffer_text(&server.output), "\x8a\x05Hello\x88\x02\x03\xe8");
        ck_assert(server.closed && server.failure == 0);
        bp_frames_fini(&server);
    }
}
END_TEST

static const struct {
    const char *bytes;
    size_t size;
    int failure, code;
} breaches[] = {
    {BYTES("\x82\x01x"), -EPROTO, 1002},                     /* no mask */
    {BYTES("\xc2\x81" MASK "x"), -EPROTO, 1002},             /* a reserved bit */
    {BYTES("\x83\x81" MASK "x"), -EPROTO, 1002},             /* a reserved opcode */
    {BYTES("\x80\x81" MASK "x"), -EPROTO, 1002},             /* continues nothing */
    {BYTES("\x02\x80" MASK "\x82\x80" MASK), -EPROTO, 1002}, /* begins twice */
    {BYTES("\x09\x80" MASK), -EPROTO, 1002},                 /* a split ping */
    {BYTES("\x89\xfe\x01\x00" MASK "x"), -EPROTO, 1002},     /* a long ping */
    {BYTES("\x81\x81" MASK "x"), -EPROTO, 1003},             /* text */
    {BYTES("\x82\xff\0\0\0\0\x01\0\0\x01" MASK "x"), -EMSGSIZE, 1009},
    {BYTES("\x02\x81" MASK "x\x80\xff\0\0\0\0\x01\0\0\0" MASK "x"), -EMSGSIZE, 1009},
    {BYTES("\x88\x82" MASK "\x03\xf3"), -ECONNABORTED, 1000}, /* the peer's own error */
};

START_TEST(a_breach_closes_with_its_code)
{
    bp_frames server;
    bp_frames_init(&server, false, 0, NULL);
    bp_frames_read(&server, breaches[_i].bytes, breaches[_i].size);
    ck_assert(server.closed);
    ck_assert_int_eq(server.failure, breaches[_i].failure);
    ck_assert_int_eq(close_code(&server), breaches[_i].code);
    bp_frames_fini(&server);
}
END_TEST

START_TEST(noise_never_makes_much_output)
{
    uint64_t seed = 3;
    size_t excess = 0, payload = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t noise[64];
        for (size_t index = 0; index < sizeof noise; index++)
            noise[index] = (uint8_t) "\x00\x02\x80\x81\x82\x88\x89\xfe\xff"[test_random(&seed) % 9];
        bp_frames server;
        bp_frames_init(&server, false, 0, NULL);
        bp_frames_read(&server, noise, sizeof noise);
        payload += server.received.size;
        excess += server.received.size + server.output.size > 2 * sizeof noise;
        bp_frames_fini(&server);
    }
    ck_assert_uint_gt(payload, 0);
    ck_assert_uint_eq(excess, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("frames");
    TCase *tests = test_case(suite, "frames");
    tcase_add_test(tests, fragments_and_pings_read_alike_however_they_are_split);
    tcase_add_loop_test(tests, a_breach_closes_with_its_code, 0, BP_COUNT_OF(breaches));
    tcase_add_test(tests, noise_never_makes_much_output);
    return suite;
}
