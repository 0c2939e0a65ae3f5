/* The command `annotate`, and how sources are found and read. */
#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"
#include "server/support/source.h"
#include "tests/profile/drafts.h"

static const char SOURCE[] = "local function sign(n)\n"
                             "\tif n < 0 then\n"
                             "\t\treturn -1\n"
                             "\tend\n"
                             "\treturn slow(n)\n"
                             "end\n"
                             "function M.idle() end\n";

static void save_trace(Bp__Counts counts)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, counts);
    draft_module(&draft, 1, "/no/such/src/sign.lua", bp_fingerprint(0, SOURCE, strlen(SOURCE)));
    Bp__Function sign = draft_function(1, "sign", 1);
    SET_LIST(sign, block_offsets, uint32_t, 0, 2, 4);
    SET_LIST(sign, line_offsets, uint32_t, 0, 2, 4);
    SET_LIST(sign, line_numbers, uint32_t, 2, 3, 5);
    Bp__Function idle = draft_function(2, "M.idle", 7);
    SET_LIST(idle, line_offsets, uint32_t, 0);
    SET_LIST(idle, line_numbers, uint32_t, 7);
    Bp__Function slow = draft_function(3, "slow", 0);
    slow.native = true;
    slow.counts = BP__COUNTS__COUNTS_NONE;
    sign.counts = idle.counts = counts;
    draft_describe(&draft, &sign);
    draft_describe(&draft, &idle);
    draft_describe(&draft, &slow);
    draft_sample(&draft, 1, 0, false, STACK(0x1000));
    draft_sample(&draft, 1, 1, true, STACK(0x3000, 0x1004));
    draft_sample(&draft, 1, 4, true, NULL, 0);
    draft_counts(&draft, 4, 1, (uint64_t[]){1500, 1500, 0, 1500},
                 counts == BP__COUNTS__COUNTS_BLOCKS ? 4 : 1);
    draft_save(&draft, "trace");
    test_run_ok("mkdir -p tree/src");
    test_write_file("tree/src/sign.lua", SOURCE);
}

START_TEST(lines_show_counts_time_and_what_never_ran)
{
    save_trace(BP__COUNTS__COUNTS_BLOCKS);
    test_result result = test_run("blockpipe annotate trace --source-root tree");
    ck_assert_str_eq(result.err, "");
    assert_contains(result.out, "tree/src/sign.lua: 2 of 4 lines ran (50.0%)\n"
                                "  count    self   total   line\n"
                                "                             1  local function sign(n)\n"
                                "  1,500   25.0%   25.0%      2      if n < 0 then\n"
                                "  #####                      3          return -1\n"
                                "                             4      end\n"
                                "  1,500   75.0%   75.0%      5      return slow(n)\n"
                                "                             6  end\n"
                                "  #####                      7  function M.idle() end\n");
}
END_TEST

START_TEST(counted_calls_stand_at_the_definition)
{
    save_trace(BP__COUNTS__COUNTS_CALLS);
    const char *text = test_run_ok("blockpipe annotate trace --path-map /no/such=tree");
    assert_contains(text, "  1,500                      1  local function sign(n)\n");
    assert_contains(text, "                             3          return -1\n");
    assert_contains(text, "  #####                      7");
    assert_contains(text, "##### was not called during the recording");

    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, BP__COUNTS__COUNTS_CALLS);
    draft_module(&draft, 1, "/no/such/src/sign.lua", 0);
    Bp__Function running = draft_function(1, "sign", 1);
    running.counts = BP__COUNTS__COUNTS_CALLS;
    draft_describe(&draft, &running);
    draft_sample(&draft, 1, 0, false, STACK(0x1000));
    draft_sample(&draft, 1, 4, true, NULL, 0);
    draft_save(&draft, "late");
    assert_contains(test_run_ok("blockpipe annotate late --path-map /no/such=tree"),
                    "  in it  100.0%");
}
END_TEST

START_TEST(a_name_chooses_a_function_or_a_file)
{
    save_trace(BP__COUNTS__COUNTS_BLOCKS);
    const char *idle = test_run_ok("blockpipe annotate trace idle --source-root tree");
    assert_contains(idle, "function M.idle() end");
    assert_lacks(idle, "return");
    assert_contains(test_run_ok("blockpipe annotate trace src/sign.lua --source-root tree"),
                    "6  end");
    assert_one_line_error(test_run("blockpipe annotate trace sing"), 1, "did you mean 'sign'");
    assert_one_line_error(test_run("blockpipe annotate trace slow"), 1,
                          "neither lines nor block counts");
    assert_one_line_error(test_run("blockpipe annotate trace --path-map x"), 2, "OLD=NEW");
    assert_one_line_error(test_run("blockpipe annotate trace --source-root x"), 2, "directory");
}
END_TEST

START_TEST(a_missing_or_changed_source_is_pointed_out)
{
    save_trace(BP__COUNTS__COUNTS_BLOCKS);
    test_result missing = test_run("blockpipe annotate trace");
    assert_one_line_error(missing, 0, "cannot find the source /no/such/src/sign.lua");
    assert_contains(missing.out, "  #####                      3\n");
    test_write_file("sign.lua", "-- \x1B[2J shorter\n");
    test_result changed = test_run("blockpipe annotate trace");
    assert_one_line_error(changed, 0, "has changed since the recording");
    assert_contains(changed.out, "75.0%      5\n");
    assert_lacks(changed.out, "\x1B");
}
END_TEST

START_TEST(line_ends_marks_and_latin_1_are_understood)
{
    static const char *const forms[] = {"caf\xC3\xA9\n\nend", "caf\xC3\xA9\r\n\r\nend",
                                        "\357\273\277caf\xC3\xA9\r\rend", "caf\xE9\n\nend\n"};
    test_write_file("a b.lua", forms[_i]);
    source_file file;
    uint64_t hash = bp_fingerprint(0, forms[1], strlen(forms[1]));
    ck_assert_int_eq(source_load(&(source_paths){0}, "C:\\work\\a b.lua", hash, &file, NULL), 0);
    ck_assert_uint_eq(file.lines.count, 3);
    ck_assert_str_eq(file.lines.items[0], "caf\xC3\xA9");
    ck_assert_str_eq(file.lines.items[2], "end");
    ck_assert(file.changed == (_i == 3));
    source_file_fini(&file);
}
END_TEST

START_TEST(a_declared_encoding_is_honoured)
{
    static const char *const files[][2] = {
        {"# -*- coding: cp1251 -*-\n\n\xE4\xE0", "да"},
        {"#!/bin/python\r\n# vim: fileencoding=KOI8_R\r\n\xC4\xC1", "да"},
        {"\n# coding=euc_jp\n\xC6\xFC\xFF", "日\xEF\xBF\xBD"},
        {"# coding: latin-1\n\n\xC3\xA9", "Ã©"},
        {"# coding: iso8859_15\n\n\xA4", "€"},
        {"x = 1\n# coding: cp1251\n\xE9", "é"}, /* too late, after code */
        {"# coding: unheard-of\n\n\xC3\xA9", "é"}};
    test_write_file("a.py", files[_i][0]);
    source_file file;
    ck_assert_int_eq(source_load(&(source_paths){0}, "a.py", 0, &file, NULL), 0);
    ck_assert_uint_eq(file.lines.count, 3);
    ck_assert_str_eq(file.lines.items[2], files[_i][1]);
    source_file_fini(&file);
}
END_TEST

START_TEST(a_path_that_is_not_utf8_is_found)
{
    test_run_ok("mkdir 'd\xE9j\xE0' && echo 'local answer = 42' > 'd\xE9j\xE0/\xFC.lua' && "
                "blockpipe collect --counts blocks -o trace -- blockpipe-lua d*/*.lua");
    test_result shown = test_run("blockpipe annotate trace");
    ck_assert_str_eq(shown.err, "");
    assert_contains(shown.out, "local answer = 42");
    assert_contains(test_run_ok("blockpipe export trace -f lcov"), "/d\xE9j\xE0/\xFC.lua\n");
}
END_TEST

START_TEST(the_longest_map_of_whole_folders_wins)
{
    const char *const maps[] = {"/srv=/a", "/srv/app/=/b/", "C:\\src=c"};
    source_paths paths = {.maps = maps, .map_count = BP_COUNT_OF(maps)};
    ck_assert_str_eq(test_keep(source_map_path(&paths, "/srv/app/x.lua")), "/b/x.lua");
    ck_assert_str_eq(test_keep(source_map_path(&paths, "/srv/apple/x.lua")), "/a/apple/x.lua");
    ck_assert_str_eq(test_keep(source_map_path(&paths, "/srv2/x.lua")), "/srv2/x.lua");
    ck_assert_str_eq(test_keep(source_map_path(&paths, "C:\\src\\d\\x.cs")), "c/d/x.cs");
}
END_TEST

START_TEST(confined_reads_stay_under_the_root)
{
    test_run_ok("mkdir root rootless && echo secret >rootless/key && echo fine >root/inside && "
                "ln -s ../rootless/key root/link && ln -s ../rootless root/folder && "
                "ln -s inside root/alias && mkfifo root/pipe");
    const char *outside = test_keep(realpath("rootless/key", NULL));
    const char *const escapes[] = {outside,      "../rootless/key", "rootless/key", "link",
                                   "folder/key", "mapped/key",      "pipe",         "",
                                   "/"};
    source_paths paths = {"root", (const char *[]){"mapped=rootless"}, 1, .confined = true};
    source_file file;
    for (size_t index = 0; index < BP_COUNT_OF(escapes); index++)
        ck_assert_msg(source_load(&paths, escapes[index], 0, &file, NULL) == -ENOENT, "%s",
                      escapes[index]);
    ck_assert_int_eq(source_load(&paths, "alias", 0, &file, NULL), 0);
    source_file_fini(&file);
    paths.confined = false;
    ck_assert_int_eq(source_load(&paths, outside, 0, &file, NULL), 0);
    source_file_fini(&file);
}
END_TEST

START_TEST(a_server_takes_no_namesake_for_a_source)
{
    test_run_ok("mkdir served real && echo stranger >served/util.lua && echo mine >real/util.lua");
    const char *recorded = test_keep(realpath("real/util.lua", NULL));
    uint64_t hash = bp_fingerprint(0, "mine\n", 5);
    source_paths paths = {.root = "served", .confined = true};
    source_file file;
    ck_assert_int_eq(source_load(&paths, recorded, hash, &file, NULL), -ENOENT);
    test_write_file("served/util.lua", "mine\n");
    ck_assert_int_eq(source_load(&paths, recorded, hash, &file, NULL), 0);
    source_file_fini(&file);
    test_run_ok("rm -r real && echo edited >served/util.lua");
    ck_assert_int_eq(source_load(&paths, recorded, hash, &file, NULL), 0);
    ck_assert(file.changed);
    source_file_fini(&file);
}
END_TEST

START_TEST(code_from_a_string_gets_no_advice_to_find_it)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_session(&draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(&draft, 1, "<frozen site>", 0);
    Bp__Function function = draft_function(1, "main", 1);
    draft_describe(&draft, &function);
    draft_save(&draft, "trace");
    test_result result = test_run("blockpipe annotate trace main");
    assert_contains(result.out, "[no source]");
    ck_assert_str_eq(result.err, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("annotate");
    TCase *tests = test_case(suite, "annotate");
    tcase_add_test(tests, lines_show_counts_time_and_what_never_ran);
    tcase_add_test(tests, counted_calls_stand_at_the_definition);
    tcase_add_test(tests, a_name_chooses_a_function_or_a_file);
    tcase_add_test(tests, a_missing_or_changed_source_is_pointed_out);
    tcase_add_test(tests, code_from_a_string_gets_no_advice_to_find_it);
    tcase_add_loop_test(tests, line_ends_marks_and_latin_1_are_understood, 0, 4);
    tcase_add_loop_test(tests, a_declared_encoding_is_honoured, 0, 7);
    tcase_add_test(tests, a_path_that_is_not_utf8_is_found);
    tcase_add_test(tests, the_longest_map_of_whole_folders_wins);
    tcase_add_test(tests, confined_reads_stay_under_the_root);
    tcase_add_test(tests, a_server_takes_no_namesake_for_a_source);
    return suite;
}
