/* Flow graphs, frames under way, covering sessions and labels, as a host's calls reach a reader. */
#include <errno.h>

#include "server/coverage/branches.h"
#include "tests/provider/tool.h"

enum { CALLS, TEST, BODY, JOIN, SKIP_ARM };

/* 1: a   2: if c then   3: b   4: d   5: e */
static bp_function *register_choice(bp_edge_kind skip_kind)
{
    static const bp_block blocks[] = {
        {0, BP_BLOCK_ENTRY}, {20, BP_BLOCK_OTHER}, {30, BP_BLOCK_OTHER}};
    static const bp_line lines[] = {{0, 1}, {10, 2}, {20, 3}, {30, 4}, {40, 5}};
    const bp_edge edges[] = {{15, 20, BP_EDGE_ARM}, {15, 30, skip_kind}, {25, 30, BP_EDGE_FLOW}};
    bp_function_info info = {sizeof info,      "choice",         .code_size = 50,
                             .blocks = blocks, .block_count = 3, .lines = lines,
                             .line_count = 5,  .edges = edges,   .edge_count = 3};
    bp_function *function = NULL;
    ck_assert_int_eq(bp_function_register(rig.module, &info, &function), 0);
    return function;
}

static const char *lines_of(const profile *result)
{
    profile_line_counts lines = {0};
    profile_function_line_counts(function_named(result, "choice"), &lines);
    const char *text = "";
    for (const profile_line_count *line = lines.items; line < lines.items + lines.count; line++)
        text = test_format("%s%s%s", text, *text ? " " : "",
                           profile_line_is_measured(line) ? test_format("%lu", line->count)
                           : line->under_way              ? "in"
                                                          : "prior");
    bp_array_fini(&lines);
    return text;
}

static const char *branches_of(const profile *result)
{
    coverage_branches branches = {0};
    branches_add(&branches, &(placed_function){function_named(result, "choice"), 0}, &(outline){0});
    branches_settle(&branches);
    const char *text = "";
    for (const coverage_branch *branch = branches.items; branch < branches.items + branches.count;
         branch++)
        text = test_format("%s%u->%ld:%lu ", text, branch->from, branch->to, branch->count);
    bp_array_fini(&branches);
    return text;
}

START_TEST(an_arm_without_a_probe_is_what_the_others_leave)
{
    rig_open(_i);
    bp_function *function = register_choice(BP_EDGE_ARM_REST);
    uint64_t *counters = bp_function_counters(function);
    tool *client = tool_collect("");
    for (int call = 0; call < 10; call++) {
        bp_count(&counters[TEST]);
        if (call == 0) {
            bp_function_left_early(function, 15);
            continue;
        }
        if (call % 3 == 0)
            bp_count(&counters[BODY]);
        bp_count(&counters[JOIN]);
    }
    const profile *result = tool_stop(client);
    ck_assert_str_eq(lines_of(result), "10 10 3 9 9");
    ck_assert_str_eq(branches_of(result), "2->3:3 2->4:6 ");
    rig_stop();
}
END_TEST

static struct {
    void (*rig_switch)(void *user, const bp_probes *probes);
    bp_function *function;
    uint32_t offset;
    int rearmed;
} host;

static void switch_with_frame(void *user, const bp_probes *probes)
{
    host.rig_switch(user, probes);
    if (host.function)
        bp_function_under_way(host.function, host.offset);
}

START_TEST(a_frame_under_way_counts_only_for_the_session_that_starts_or_stops)
{
    rig_prepare(_i);
    host.rig_switch = rig.vm_options.switch_probes;
    rig.vm_options.switch_probes = switch_with_frame;
    rig_start();
    host.function = register_choice(BP_EDGE_ARM_PROBED);
    uint64_t *counters = bp_function_counters(host.function);
    host.offset = 5;
    tool *outer = tool_collect("");
    bp_count(&counters[SKIP_ARM]);
    bp_count(&counters[JOIN]);
    host.offset = 35;
    tool *inner = tool_collect("");
    ck_assert_str_eq(lines_of(tool_stop(inner)), "prior prior 0 in 0");
    host.offset = 45;
    const profile *result = tool_stop(outer);
    ck_assert_str_eq(lines_of(result), "in 1 0 1 1");
    ck_assert_str_eq(branches_of(result), "2->3:0 2->4:1 ");
    rig_stop();
}
END_TEST

static void count_rearming(void *user)
{
    (void)user;
    host.rearmed++;
}

START_TEST(covering_asks_for_no_counts_and_labels_part_what_ran)
{
    rig_prepare(_i);
    rig.options.can_cover = true;
    rig.vm_options.cover_again = count_rearming;
    rig_start();
    bp_function *function = register_choice(BP_EDGE_ARM_REST), *other = rig_function("other", 1);
    uint64_t *counters = bp_function_counters(function);
    ck_assert_int_eq(bp_vm_set_label(rig.vm, "skips"), 0);
    tool *client = tool_collect("counts=covered;filter=!other");
    ck_assert(rig.probes.covering == 1 && rig.probes.counts == BP_COUNTS_NONE);
    ck_assert(bp_function_is_covered(function) && !bp_function_is_covered(other));
    ck_assert_int_eq(bp_function_counts(function), BP_COUNTS_NONE);
    bp_count(&counters[TEST]);
    bp_count(&counters[SKIP_ARM]);
    ck_assert_int_eq(bp_vm_set_label(rig.vm, "enters"), 0);
    bp_count(&counters[TEST]);
    ck_assert_int_eq(bp_vm_set_label(rig.vm, NULL), 0);
    bp_count(&counters[JOIN]);
    ck_assert_int_eq(host.rearmed, 2);

    const profile *result = tool_stop(client);
    ck_assert(result->covered && !rig.probes.covering);
    ck_assert_str_eq(lines_of(result), "1 1 0 1 1");
    ck_assert_str_eq(branches_of(result), "2->3:0 2->4:1 ");
    ck_assert_uint_eq(result->labels.count, 2);
    ck_assert_str_eq(result->labels.items[0].name, "skips");
    ck_assert_uint_eq(result->labels.items[0].changes.count, 2);
    ck_assert_uint_eq(result->labels.items[1].changes.count, 1);
    ck_assert_uint_eq(result->labels.items[1].changes.items[0].where, TEST);
    rig_stop();
}
END_TEST

START_TEST(a_host_that_cannot_cover_counts_blocks)
{
    rig_open(BP_DRIVER_HOST);
    ck_assert(!bp_vm_may_count(rig.vm, "/app/a.lua"));
    tool *client = tool_collect("counts=covered;filter=/app/*;filter=!*/vendor/*");
    ck_assert(rig.probes.covering == 0 && rig.probes.counts == BP_COUNTS_BLOCKS);
    ck_assert(bp_vm_may_count(rig.vm, "/app/a.lua"));
    ck_assert(!bp_vm_may_count(rig.vm, "/lib/a.lua") &&
              !bp_vm_may_count(rig.vm, "/app/vendor/a.lua"));
    ck_assert(!tool_stop(client)->covered);
    rig_stop();
}
END_TEST

START_TEST(bad_edges_are_refused)
{
    static const bp_edge bad[][2] = {{{5, 0, BP_EDGE_FLOW}, {4, 0, BP_EDGE_FLOW}},
                                     {{0, 0, BP_EDGE_FLOW}, {4, 10, BP_EDGE_FLOW}},
                                     {{0, 0, BP_EDGE_FLOW}, {4, 0, BP_EDGE_WAYPOINT + 1}}};
    rig_open(BP_DRIVER_HOST);
    bp_function *function = NULL;
    for (size_t index = 0; index < BP_COUNT_OF(bad); index++) {
        bp_function_info info = {sizeof info, "bad", .code_size = 10, .edges = bad[index],
                                 .edge_count = 2};
        ck_assert_int_eq(bp_function_register(rig.module, &info, &function), -EINVAL);
    }
    rig_stop();
}
END_TEST

/* No compiler makes these, and a trace may hold anything. */
START_TEST(any_graph_gives_each_line_once)
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        profile_function function = {.counts = PROFILE_COUNTS_BLOCKS, .covered = round % 5 == 0};
        for (uint32_t offset = test_random(&seed) % 3; offset < 40; offset++) {
            uint64_t dice = test_random(&seed);
            if (dice % 4 == 0)
                *bp_array_push(&function.blocks) =
                    (profile_block){offset, .count = dice % 8 ? UINT64_MAX : 3};
            if (dice % 3 == 0)
                *bp_array_push(&function.lines) = (profile_line){offset, test_random(&seed) % 6};
            if (dice % 7 == 0)
                *bp_array_push(profile_function_places(&function, 1 + dice / 7 % 3)) =
                    (profile_early_exit){offset, 2};
            while (test_random(&seed) % 3 == 0) {
                profile_way way = {offset, test_random(&seed) % 45,
                                   test_random(&seed) % (PROFILE_WAY_WAYPOINT + 1)};
                *bp_array_push(&function.flow) = way;
                if (way.kind >= PROFILE_WAY_ARM_PROBED)
                    *bp_array_push(&function.arm_counts) = dice % 9;
            }
        }
        profile_line_counts lines = {0};
        coverage_branches branches = {0};
        profile_function_line_counts(&function, &lines);
        branches_add(&branches, &(placed_function){&function, 0}, &(outline){0});
        unsigned listed = 0, expected = 0;
        for (size_t index = 0; index < lines.count; index++)
            listed += 1U << lines.items[index].line;
        for (size_t index = 0; index < function.lines.count; index++)
            expected |= 1U << function.lines.items[index].line;
        ck_assert_uint_eq(listed, expected & ~1U);
        profile_function_drop_counts(&function);
        bp_array_fini(&function.lines);
        bp_array_fini(&lines);
        bp_array_fini(&branches);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider coverage");
    TCase *tests = test_case(suite, "coverage");
    tcase_add_loop_test(tests, an_arm_without_a_probe_is_what_the_others_leave, 0, 2);
    tcase_add_loop_test(tests, a_frame_under_way_counts_only_for_the_session_that_starts_or_stops,
                        0, 2);
    tcase_add_loop_test(tests, covering_asks_for_no_counts_and_labels_part_what_ran, 0, 2);
    tcase_add_test(tests, a_host_that_cannot_cover_counts_blocks);
    tcase_add_test(tests, bad_edges_are_refused);
    tcase_add_test(tests, any_graph_gives_each_line_once);
    return suite;
}
