/* How often lines began to run, against programs with a counter before each statement. */
#include <stdlib.h>

#include "tests/python/pythons.h"

static void generate(const char *language, int seed, int functions)
{
    setenv("PYTHONWARNINGS", "ignore", 1);
    test_run_ok("python $PROGRAMS/generate.py %s %d %d", language, seed, functions);
}

static const char *record_lines(const char *mode, const char *command, const char *file)
{
    test_run_ok("blockpipe collect --counts %s --filter \"$PWD/*\" -o lines.nettrace -- %s", mode,
                command);
    return lcov_record("lines.nettrace", file);
}

/* Code that nothing leads to is not listed. */
static void assert_oracle_agrees(const char *record, const char *oracle, bool only_whether)
{
    int lines_run = 0;
    for (char *next = (char *)oracle; *next; next++) {
        int line = (int)strtol(next, &next, 10);
        long expected = strtol(next, &next, 10), count = lcov_line_count(record, line);
        ck_assert_msg((count < 0 ? 0 : count) == (only_whether ? expected > 0 : expected),
                      "line %d counts %ld, and began %ld times", line, count, expected);
        lines_run += expected > 0;
    }
    ck_assert_int_gt(lines_run, 500);
}

START_TEST(generated_python_agrees_with_its_counters)
{
    use_python(_i);
    for (int seed = 1; seed <= 2; seed++) {
        generate("py", 10 * _i + seed, 80);
        const char *oracle = test_run_ok("python oracle.py");
        assert_oracle_agrees(record_lines("blocks", "blockpipe-python program.py", "program.py"),
                             oracle, false);
        assert_oracle_agrees(record_lines("covered", "blockpipe-python program.py", "program.py"),
                             oracle, true);
    }
}
END_TEST

START_TEST(generated_lua_agrees_with_its_counters)
{
    use_python(OLDEST_PYTHON);
    generate("lua", 1 + _i, 120);
    const char *oracle = test_run_ok("blockpipe-lua oracle.lua");
    assert_oracle_agrees(record_lines("blocks", "blockpipe-lua program.lua", "program.lua"), oracle,
                         false);
    assert_oracle_agrees(record_lines("covered", "blockpipe-lua program.lua", "program.lua"),
                         oracle, true);
}
END_TEST

/* Only a statement's own branch leads to the start of its body, unless that is a loop's head. */
START_TEST(an_arm_counts_as_often_as_its_body_began)
{
    use_python(_i);
    generate("py", 100 + _i, 60);
    test_run_ok("python oracle.py > counts.txt && rm oracle.py");
    test_run_ok("blockpipe coverage --counts blocks -o exact.json -- python program.py");
    test_run_ok("blockpipe coverage -o covered.json -- python program.py");
    test_write_file(
        "check.txt",
        "import json, re\n"
        "exact, covered = (json.load(open(n + '.json'))['files'][0] for n in ('exact', "
        "'covered'))\n"
        "began = dict(map(int, row.split()) for row in open('counts.txt'))\n"
        "text = [''] + open('program.py').read().split('\\n')\n"
        "depth = lambda line: len(text[line]) - len(text[line].lstrip())\n"
        "arms = [(a, b, n) for a, b, n in exact['branch_counts'] if a in began and b > a\n"
        "        and depth(b) > depth(a) and not re.match(' *(for|while|async for) ', text[b])]\n"
        "assert len(arms) > 200, len(arms)\n"
        "assert not (wrong := [arm for arm in arms if arm[2] != began[arm[1]]]), wrong\n"
        "ours, theirs = ({*map(tuple, f['missing_branches'])} for f in (exact, covered))\n"
        "assert ours == theirs, ours ^ theirs\n");
    test_run_ok("python check.txt");
}
END_TEST

static const char WAITING[] = "import sys\n"
                              "def serve(skip):\n"
                              "    before = 1\n"
                              "    if skip:\n"
                              "        never = 1\n"
                              "    print('ready')\n"
                              "    sys.stdin.readline()\n"
                              "    after = 1\n"
                              "    print('woke')\n"
                              "    sys.stdin.readline()\n"
                              "    not_yet = 1\n"
                              "serve(False)\n";

static void wait_until_reading(const test_process *program)
{
    wait_until(strstr(test_run_ok("cat /proc/%d/wchan", program->pid), "pipe"));
}

START_TEST(an_attach_counts_the_rest_of_a_block_and_no_more)
{
    use_python(_i);
    test_write_file("waiting.py", WAITING);
    test_process *program = start_when_ready("blockpipe-python waiting.py");
    wait_until_reading(program);
    test_process *collector = attach(program, "--counts blocks -o part.nettrace");
    test_send(program, "\n");
    test_wait_for_out(program, "woke");
    detach(collector);
    const char *record = lcov_record("part.nettrace", "waiting.py");
    ck_assert_int_eq(lcov_line_count(record, line_with(WAITING, "before")), -1);
    ck_assert_int_eq(lcov_line_count(record, line_with(WAITING, "never")), 0);
    ck_assert_int_eq(lcov_line_count(record, line_with(WAITING, "readline")), -1);
    ck_assert_int_eq(lcov_line_count(record, line_with(WAITING, "after")), 1);
    ck_assert_int_eq(lcov_line_count(record, line_with(WAITING, "not_yet")), 0);
    const char *listing = test_run_ok("blockpipe annotate part.nettrace waiting.py | tr -s ' '");
    assert_contains(listing, "\n prior 3 before = 1");
    assert_contains(listing, "\n in it ");
    assert_contains(listing, "\n ##### 5 never = 1");
}
END_TEST

START_TEST(what_parked_threads_and_greenlets_have_not_reached_has_not_run)
{
    static const char source[] = "import greenlet, threading\n"
                                 "arrived = threading.Event()\n"
                                 "def thread():\n"
                                 "    arrived.set() or threading.Event().wait()\n"
                                 "    thread_woke = 1\n"
                                 "def fibre():\n"
                                 "    greenlet.getcurrent().parent.switch()\n"
                                 "    fibre_woke = 1\n"
                                 "threading.Thread(target=thread, daemon=True).start()\n"
                                 "arrived.wait()\n"
                                 "kept = greenlet.greenlet(fibre)\n"
                                 "kept.switch()\n";
    use_python(OLDEST_PYTHON);
    setenv("PYTHONPATH", test_deps_path("python-projects/lib/python3.12/site-packages"), 1);
    test_write_file("parked.py", source);
    const char *record =
        record_lines(_i ? "covered" : "blocks", "blockpipe-python parked.py", "parked.py");
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "arrived.set")), 1);
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "parent.switch")), 1);
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "thread_woke")), 0);
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "fibre_woke")), 0);
}
END_TEST

START_TEST(both_sides_of_a_fork_run_the_rest_of_its_block)
{
    use_python(_i);
    test_write_file("forks.py",
                    "import os\nbefore = 1\nchild = os.fork()\nafter = 1\n"
                    "if child:\n    os.wait()\nelse:\n    os._exit(0)\n    never = 1\nlast = 1\n");
    const char *record = record_lines("blocks --children", "blockpipe-python forks.py", "forks.py");
    assert_contains(record, "DA:2,1\nDA:3,1\nDA:4,2\nDA:5,2\nDA:6,1\nDA:8,1\nDA:9,0\nDA:10,1\n");
}
END_TEST

START_TEST(annotations_are_not_missed)
{
    use_python(_i);
    test_write_file("typed.py",
                    "size: int\nclass Box:\n    width: float\n"
                    "def area(\n    box: Box,\n) -> float:\n    return 1.0\narea(Box())\n");
    const char *record = record_lines("blocks", "blockpipe-python typed.py", "typed.py");
    assert_contains(record, "DA:7,1\n");
    assert_lacks(record, ",0\n");
    assert_lacks(record, "FNDA:0");
}
END_TEST

START_TEST(generated_code_is_not_taken_for_its_template)
{
    use_python(_i);
    test_run_ok(
        "yes '<p>A paragraph that is longer than any line of the code.</p>' | head -9 > page.html");
    test_write_file(
        "tool", "def main():\n"
                "    exec(compile('def page():\\n  yield 1\\nlist(page())', 'page.html', 'exec'))\n"
                "main()\n");
    assert_contains(record_lines("blocks", "blockpipe-python tool", "tool"), "DA:2,1\n");
    assert_lacks(test_read_file("lines.info", NULL), "page.html");
    test_run_ok("blockpipe collect --counts blocks -o all.nettrace -- blockpipe-python tool");
    assert_contains(json_text(report_function(complete_report("all.nettrace"), "page"), "module"),
                    test_run_ok("printf '<generated from %%s/page.html>' \"$(pwd -P)\""));
}
END_TEST

START_TEST(a_tracer_keeps_its_opcode_events)
{
    use_python(_i);
    test_write_file("traced.py",
                    "import blockpipe, os, sys\n"
                    "def work(n):\n    return -n if n else n\n"
                    "def opcodes():\n"
                    "    seen = []\n"
                    "    def tracer(frame, event, _):\n"
                    "        frame.f_trace_opcodes = True\n"
                    "        seen.append(event)\n"
                    "        return tracer\n"
                    "    sys._getframe().f_trace_opcodes = True\n"
                    "    sys.settrace(tracer); work(1); sys.settrace(None)\n"
                    "    return seen.count('opcode')\n"
                    "before = opcodes()\n"
                    "with blockpipe.record(os.devnull):\n    during = opcodes()\n"
                    "assert 0 < before == during == opcodes(), (before, during, opcodes())\n");
    test_run_ok("python traced.py");
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    test_require(test_file_exists(test_deps_path("python-projects")), "greenlet is not installed");
    Suite *suite = suite_create("python.lines");
    TCase *generated = test_case(suite, "generated");
    add_test_of_every_release(generated, generated_python_agrees_with_its_counters);
    add_test_of_every_release(generated, an_arm_counts_as_often_as_its_body_began);
    tcase_add_loop_test(generated, generated_lua_agrees_with_its_counters, 0, 4);
    TCase *edges = test_case(suite, "edges");
    add_test_of_every_release(edges, an_attach_counts_the_rest_of_a_block_and_no_more);
    tcase_add_loop_test(edges, what_parked_threads_and_greenlets_have_not_reached_has_not_run, 0,
                        2);
    add_test_of_every_release(edges, annotations_are_not_missed);
    add_python_test(edges, both_sides_of_a_fork_run_the_rest_of_its_block);
    add_python_test(edges, generated_code_is_not_taken_for_its_template);
    add_test_of_every_release(edges, a_tracer_keeps_its_opcode_events);
    return suite;
}
