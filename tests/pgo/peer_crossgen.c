/* From the interpreter to the unmodified precompiler. Its exit status proves nothing, since it
 * skips what it cannot resolve, so these read its map of the methods that it compiled. */
#include <ctype.h>
#include <stdlib.h>

#include "tests/pgo/text_profile.h"
#include "tests/pgo/workloads.h"

#define JSON_APP "JsonApp/JsonApp.dll"
#define LIBRARY "JsonApp/Newtonsoft.Json.dll"

typedef BP_ARRAY(char *) name_list;

/* The map spells a name with underscores for punctuation, and type arguments in angle brackets. */
static char *letters_of(const char *name, bool skip_arguments)
{
    char *letters = test_format("%s", name);
    size_t size = 0;
    for (int depth = 0; *name; name++) {
        depth += skip_arguments ? (*name == '<') - (*name == '>') : 0;
        if (depth == 0 && isalnum((unsigned char)*name))
            letters[size++] = *name;
    }
    letters[size] = '\0';
    return letters;
}

static name_list compiled_methods(const char *map_path)
{
    name_list names = {0};
    char *map = test_read_file(map_path, NULL);
    for (char *line; (line = strsep(&map, "\n"));) {
        char *end = strstr(line, "  (MethodWithGCInfo)");
        if (end) {
            *end = '\0';
            *bp_array_push(&names) = strrchr(line, '|') + 2;
        }
    }
    test_keep(names.items);
    return names;
}

/* Takes one entry of that name off the list. The map numbers overloads with a suffix. */
static bool take_selected(name_list *selected, const char *letters)
{
    size_t best = selected->count;
    size_t best_size = 0;
    for (size_t i = 0; i < selected->count; i++) {
        size_t size = strlen(selected->items[i]);
        if (size > best_size && strncmp(letters, selected->items[i], size) == 0 &&
            letters[size + strspn(letters + size, "0123456789")] == '\0') {
            best = i;
            best_size = size;
        }
    }
    if (best < selected->count)
        selected->items[best] = selected->items[--selected->count];
    return best_size > 0;
}

/* The text format lists the same selection, by name. */
static name_list export_library(const char *options)
{
    test_run_ok(
        "for out in run.mibc run.pgo.txt; do blockpipe export run.nettrace --assembly " LIBRARY
        " -o $out %s || exit; done",
        options);
    text_profile profile = text_profile_read("run.pgo.txt");
    name_list selected = {0};
    for (size_t i = 0; i < profile.count; i++)
        *bp_array_push(&selected) =
            letters_of(test_format("Newtonsoft.Json %s", profile.methods[i].name), false);
    test_keep(selected.items);
    return selected;
}

/* Gives how many methods were compiled. */
static size_t compile_selection(const char *options)
{
    name_list left = export_library(options);
    size_t selected = left.count;
    char *log = precompile(LIBRARY, "run.mibc", "out/Newtonsoft.Json.dll", "--verbose");
    name_list compiled = compiled_methods("out/Newtonsoft.Json.map");
    for (size_t i = 0; i < compiled.count; i++)
        ck_assert_msg(take_selected(&left, letters_of(compiled.items[i], true)),
                      "%s was compiled but not selected", compiled.items[i]);
    ck_assert_uint_ge(compiled.count * 100, selected * 98);
    for (char *line; (line = strsep(&log, "\n"));) {
        char *name = strstr(line, "Method `[");
        if (name && strstr(line, "requires runtime JIT")) {
            name[strcspn(name, "(")] = '\0';
            take_selected(&left, letters_of(name + strlen("Method"), true));
        }
    }
    ck_assert_msg(left.count == 0, "crossgen2 gave no reason for leaving out %s", left.items[0]);
    return compiled.count;
}

static size_t library_methods_jitted(const char *program)
{
    test_run_ok("rm -f jit.txt; env DOTNET_JitDisasmSummary=1 DOTNET_JitStdOutFile=jit.txt "
                "DOTNET_TC_CallCounting=0 dotnet %s 2",
                program);
    return count_occurrences(test_read_file("jit.txt", NULL), "JIT compiled Newtonsoft.");
}

START_TEST(the_selected_methods_are_compiled_and_no_others)
{
    char *printed = test_run_ok(
        "blockpipe collect --counts blocks -o run.nettrace -- blockpipe-mono " JSON_APP " 2");
    assert_contains(printed, "40 orders");
    test_run_ok("cp -r JsonApp out");
    size_t hot = compile_selection("--hot 90");
    size_t all = compile_selection("");
    ck_assert(hot > 20 && hot < all / 3 && all > 600);
    ck_assert_str_eq(test_run_ok("dotnet out/JsonApp.dll 2"), printed);
    ck_assert_uint_gt(library_methods_jitted(JSON_APP), 600);
    ck_assert_uint_lt(library_methods_jitted("out/JsonApp.dll"), 20);
}
END_TEST

/* From block counts on either runtime, and from calls alone. */
START_TEST(generic_instantiations_are_compiled)
{
    static const char *const runs[] = {"blocks -- blockpipe-mono", "blocks -- dotnet",
                                       "calls -- blockpipe-mono"};
    static const char *const expected[] = {"Pick<Int32> ",
                                           "Pick<System___Canon> ",
                                           "Pick<Cases_Cases_Point> ",
                                           "Pick<Cases_Cases_Colour> ",
                                           "Pick<Cases_Cases_Pair_2<Int64__System___Canon>> ",
                                           "Pair_2<Int64__System___Canon>__Size ",
                                           "Box_1<Double>__Keep ",
                                           "Box_1<UInt8>__Convert<System___Canon> ",
                                           "Box_1<System___Canon>__Convert<Cases_Cases_Point> ",
                                           "Box_1_Lid<Int32>__Open ",
                                           "Generics__Awkward ",
                                           "Generics__Gr__e ",
                                           "Generics__Overload "};
    char *printed = test_run_ok(
        "blockpipe collect -o run.nettrace --counts %s Cases/Cases.dll generics", runs[_i]);
    test_run_ok("blockpipe export run.nettrace -o run.mibc && cp -r Cases out");
    precompile("Cases/Cases.dll", "run.mibc", "out/Cases.dll", "");
    char *map = test_read_file("out/Cases.map", NULL);
    for (size_t i = 0; i < BP_COUNT_OF(expected); i++)
        assert_contains(map, test_format("%s (MethodWithGCInfo)", expected[i]));
    ck_assert_uint_eq(compiled_methods("out/Cases.map").count, 21);
    ck_assert_str_eq(test_run_ok("dotnet out/Cases.dll generics"), printed);
}
END_TEST

START_TEST(edges_put_the_likely_arm_first)
{
    record_blocks("run.nettrace", "blockpipe-mono",
                  _i ? "Cases/Cases.dll branch 1000 1" : "Cases/Cases.dll branch 1 1000");
    test_run_ok("blockpipe export run.nettrace --edges -o run.mibc");
    char *listing =
        precompile("Cases/Cases.dll", "run.mibc", "out.dll", "--codegenopt JitDisasm=Choose");
    assert_contains(listing, "with Static PGO: fgCalledCount is 1001");
    assert_contains(listing, "Flow:Left()");
    assert_contains(listing, "Flow:Right()");
    ck_assert_int_eq(strstr(listing, "Flow:Left()") < strstr(listing, "Flow:Right()"), _i);
}
END_TEST

START_TEST(the_manuals_commands_work)
{
    char *script = strstr(test_read_file(test_source_path("docs/pgo.md"), NULL), "```sh\n") +
                   strlen("```sh\n");
    *strstr(script, "```") = '\0';
    test_write_file("manual.sh", script);
    char *printed = test_run_ok("mv JsonApp bin && sh -e manual.sh");
    ck_assert_uint_eq(count_occurrences(printed, "40 orders"), 2);
    size_t compiled = compiled_methods("precompiled/Newtonsoft.Json.map").count;
    ck_assert(compiled > 600 && compiled < 700);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("crossgen2");
    Suite *suite = suite_create("pgo crossgen2");
    TCase *tests = workload_case(suite, "crossgen2");
    tcase_add_test(tests, the_selected_methods_are_compiled_and_no_others);
    tcase_add_loop_test(tests, generic_instantiations_are_compiled, 0, 3);
    tcase_add_loop_test(tests, edges_put_the_likely_arm_first, 0, 2);
    tcase_add_test(tests, the_manuals_commands_work);
    return suite;
}
