/* `blockpipe coverage` on Python: against coverage.py, under pytest, and on a running process. */
#include <signal.h>
#include <stdlib.h>

#include "tests/python/pythons.h"

#define PYTEST "-m pytest -q -p no:cacheprovider"

static const char *projects(void)
{
    return test_deps_path("python-projects/lib/python3.12/site-packages");
}

static void use_pytest(int python)
{
    use_python(python);
    setenv("PYTHONPATH", test_format("%s:%s", projects(), getenv("PYTHONPATH")), 1);
    setenv("PYTHONPYCACHEPREFIX", test_format("%s/bytecode", getenv("TMPDIR")), 1);
    unsetenv("PYTHONDONTWRITEBYTECODE");
}

static void assert_same_as_coverage_py(const char *source, const char *arguments)
{
    test_run_ok(
        "python -m coverage run --branch --source %s %s && python -m coverage json -o theirs.json",
        source, arguments);
    test_run_ok("blockpipe coverage --source %s -o ours.json -o ours.xml -o ours.info -- python %s",
                source, arguments);
    ck_assert_str_eq(test_run_ok("python $PROGRAMS/same_coverage.py ours.json theirs.json"), "");
}

START_TEST(every_shape_of_statement_is_covered_as_by_coverage_py)
{
    use_python(_i);
    test_run_ok(
        "mkdir -p app/data && cp $PROGRAMS/shapes.py app && cp app/shapes.py app/unloaded.py "
        "&& cp app/shapes.py app/data && touch app/__init__.py");
    assert_same_as_coverage_py("app", "app/shapes.py");
    test_run_ok("blockpipe coverage --counts blocks --source app --json -- python app/shapes.py > "
                "exact.json");
    ck_assert_str_eq(test_run_ok("python $PROGRAMS/same_coverage.py exact.json theirs.json"), "");
}
END_TEST

/* Traces of different releases of Blockpipe are paired by these. */
START_TEST(a_functions_hash_is_that_of_its_compiled_bytes)
{
    use_python(_i);
    test_run_ok(
        "cp $PROGRAMS/shapes.py . && blockpipe coverage -o run.nettrace -- python shapes.py");
    ck_assert_str_eq(test_run_ok("python $PROGRAMS/code_hashes.py run.nettrace shapes.py"), "");
}
END_TEST

static void assert_readers_show_our_totals(void)
{
    const cJSON *ours = test_json(test_read_file("ours.json", NULL));
    uint64_t lines = json_number(ours, "lines"), covered_lines = json_number(ours, "covered_lines");
    uint64_t branches = json_number(ours, "branches"),
             covered_branches = json_number(ours, "covered_branches");
    const char *summary = test_run_ok("genhtml --branch-coverage ours.info -o pages");
    assert_contains(summary, test_format("(%lu of %lu lines)", covered_lines, lines));
    assert_contains(summary, test_format("(%lu of %lu branches)", covered_branches, branches));
    static const char *const reports[] = {"ours.xml", "ours.info"};
    for (size_t index = 0; index < BP_COUNT_OF(reports); index++) {
        test_run_ok("reportgenerator -reports:%s -targetdir:generated -reporttypes:JsonSummary",
                    reports[index]);
        const cJSON *theirs = json_member(
            test_json(test_run_ok("sed '1s/^[^{]*//' generated/Summary.json")), "summary");
        ck_assert_uint_eq(json_number(theirs, "coverablelines"), lines);
        ck_assert_uint_eq(json_number(theirs, "coveredlines"), covered_lines);
        ck_assert_uint_eq(json_number(theirs, "totalbranches"), branches);
        ck_assert_uint_eq(json_number(theirs, "coveredbranches"), covered_branches);
    }
}

START_TEST(toolz_is_covered_as_by_coverage_py)
{
    use_pytest(_i);
    test_run_ok("cp -r %s/toolz .", projects());
    assert_same_as_coverage_py("toolz", PYTEST " toolz");
    if (_i == NEWEST_PYTHON)
        assert_readers_show_our_totals();
}
END_TEST

/* The tests that are left out need the project's script. On 3.15 coverage.py also takes a line of
 * TestMain for run that cannot have been. */
START_TEST(pyflakes_is_covered_as_by_coverage_py)
{
    use_pytest(_i);
    test_run_ok("cp -r %s/pyflakes .", projects());
    assert_same_as_coverage_py("pyflakes",
                               PYTEST " pyflakes -k 'not IntegrationTests and not TestMain'");
}
END_TEST

static const char CART[] = "RATE = 2\n"
                           "def total(items):\n"
                           "    if not items:\n"
                           "        return 0\n"
                           "    return sum(\n"
                           "        items) * RATE\n"
                           "def refund(amount):\n"
                           "    return -amount\n"
                           "def in_child():\n"
                           "    return 1\n";

static void write_shop(void)
{
    test_run_ok("mkdir shop");
    test_write_file("shop/cart.py", CART);
    test_write_file(
        "test_shop.py",
        "import subprocess, sys\nfrom shop import cart\n"
        "def test_empty():\n    assert cart.total([]) == 0\n"
        "def test_one():\n    assert cart.total([1]) == 2\n"
        "def test_two():\n    assert cart.total([1, 2]) == 6\n"
        "def test_refund():\n    assert cart.refund(1) == -1\n"
        "def test_child():\n"
        "    subprocess.run([sys.executable, '-c', 'from shop import cart; cart.in_child()'])\n");
}

static const char *tests_for_edit(const char *edit)
{
    return test_run_ok(
        "sed '%s' shop/cart.py | diff -u --label a/shop/cart.py shop/cart.py - | "
        "blockpipe coverage tests.nettrace --tests-for-diff - | sed 's/.*::test_//' | xargs",
        edit);
}

START_TEST(workers_and_children_are_covered_and_each_line_knows_its_tests)
{
    use_pytest(_i);
    write_shop();
    const char *table = test_run_ok("blockpipe coverage --by-test --source shop --fail-under 100 "
                                    "-o first.nettrace -- python " PYTEST " -n 2");
    assert_contains(table, "100.0%  shop/cart.py");
    test_run_ok("blockpipe merge first.nettrace first.nettrace -o tests.nettrace");
    ck_assert_str_eq(test_run_ok("blockpipe coverage first.nettrace --tests-of shop/cart.py:4"),
                     "test_shop.py::test_empty\n");
    ck_assert_str_eq(test_run_ok("blockpipe coverage tests.nettrace --json --tests-of cart.py:6"),
                     "{\"tests\":[\"test_shop.py::test_one\",\"test_shop.py::test_two\"]}\n");
    ck_assert_str_eq(tests_for_edit("s/-amount/amount/"), "refund\n");
    ck_assert_str_eq(tests_for_edit("s/not items/items/"), "empty one two\n");
    ck_assert_str_eq(tests_for_edit("s/items) . RATE/items)/"), "one two\n");
    ck_assert_str_eq(tests_for_edit("s/RATE = 2/RATE = 3/"), "child empty one refund two\n");
    ck_assert_str_eq(test_run_ok("blockpipe coverage tests.nettrace --tests-of cart.py:10"),
                     "test_shop.py::test_child\n");
    assert_one_line_error(test_run("blockpipe coverage tests.nettrace --tests-of none.py:1"), 1,
                          "none.py is not one of the covered files");
    test_run_ok("sed -i.old '1i # moves every line\ns/-amount/amount/' shop/cart.py");
    test_result edited =
        test_run("diff -U0 --label shop/cart.py shop/cart.py.old shop/cart.py | sed '3,4d' | "
                 "blockpipe coverage tests.nettrace --tests-for-diff -");
    ck_assert_str_eq(edited.out, "test_shop.py::test_refund\n");
    ck_assert_str_eq(edited.err, "");
}
END_TEST

START_TEST(unloaded_files_are_listed_and_never_run)
{
    use_python(_i);
    test_run_ok("mkdir -p src/tool .venv/bin .venv/lib/python3.12/site-packages && "
                "touch .venv/pyvenv.cfg");
    test_write_file(
        "main.py",
        "import sys\nsys.path += ['.venv/lib/python3.12/site-packages']\nimport library\n");
    test_write_file(".venv/lib/python3.12/site-packages/library.py", "value = 1\n");
    test_write_file("src/tool/harmful.py", "open('ran', 'w')\nif input():\n    pass\n");
    test_write_file("src/tool/broken.py", "def (\n");
    test_result result = test_run("blockpipe coverage --fail-under 50 -- python main.py");
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.out, "src/tool/harmful.py  1-3 (never loaded)");
    assert_contains(result.out, "37.5%  TOTAL");
    assert_lacks(result.out, "library");
    assert_contains(result.err, "broken.py");
    ck_assert(!test_file_exists("ran") && !test_file_exists("src/tool/__pycache__"));
    test_write_file(".venv/bin/runner", "import runpy\nrunpy.run_path('main.py')\n");
    assert_lacks(test_run_ok("blockpipe coverage -- python .venv/bin/runner"), "runner");
    test_run_ok("blockpipe coverage --fail-under 100 --omit 'src/*' -- python main.py");
    test_run_ok("blockpipe coverage --fail-under 100 --loaded-only -o main.nettrace --source "
                "main.py -- python main.py");
}
END_TEST

static const char NEWER[] =
    "# a template string\nname = t'{1}'\n\nif name:\n    print(\n        name)\n";

/* PATH and BLOCKPIPE_PYTHON have the oldest release, which cannot compile the file. */
START_TEST(unloaded_files_are_compiled_by_the_release_that_ran_the_covered_code)
{
    use_python(OLDEST_PYTHON);
    test_run_ok("mkdir app && '%s' -m venv --without-pip environment",
                test_deps_path("python3.15/bin/python3"));
    test_write_file("app/main.py", "print(1)\n");
    test_write_file("app/newer.py", NEWER);
    test_write_file(
        "driver.py",
        "import subprocess\nsubprocess.run(['environment/bin/python', 'app/main.py'])\n");
    static const char *const targets[] = {"-o run.nettrace -- environment/bin/python app/main.py",
                                          "-- python driver.py", "run.nettrace"};
    for (size_t index = 0; index < BP_COUNT_OF(targets); index++) {
        test_result result = test_run("blockpipe coverage --source app %s", targets[index]);
        ck_assert_int_eq(result.status, 0);
        assert_contains(result.out, "16.7%  TOTAL");
        assert_lacks(result.err, "warning");
    }
}
END_TEST

START_TEST(a_file_for_a_release_that_is_not_there_is_missed_by_its_text)
{
    use_python(OLDEST_PYTHON);
    test_write_file("newer.py", NEWER);
    test_result result =
        test_run("printf '%%s/newer.py' \"$PWD\" | BLOCKPIPE_RECORDED_RUNTIME='Python 3.99.0' "
                 "BLOCKPIPE_COUNTS=blocks BLOCKPIPE_OUTPUT=listed.nettrace "
                 "blockpipe-python --list-code");
    assert_contains(result.err, "set BLOCKPIPE_PYTHON");
    assert_contains(test_run_ok("blockpipe coverage listed.nettrace"), "0.0%  newer.py  2-5");
}
END_TEST

/* In pick(), blocks begin with instructions that their specialised predecessors would skip. */
static const char SUBJECT[] = "def pick(n, items, text):\n"
                              "    (None if n < 0\n"
                              "     else items.append(n))\n"
                              "    if n >= 0:\n"
                              "        a = n\n"
                              "        n = a\n"
                              "    if n % 2:\n"
                              "        text = (text + 'a'\n"
                              "                )\n"
                              "    if n < 0:\n"
                              "        return None\n"
                              "    return text\n"
                              "def work(rounds):\n"
                              "    for n in range(rounds):\n"
                              "        pick(n, [], str(n))\n"
                              "        if n < 0:\n"
                              "            break\n"
                              "def twin():\n"
                              "    module = compile(open(__file__).read(), 'twin', 'exec')\n"
                              "    return module.co_consts[0]\n";

START_TEST(probes_hold_beside_other_tools_and_in_hot_code)
{
    static const char *const ways[] = {"alone",       "warm",        "tracer-first", "tracer-later",
                                       "tracer-gone", "tools-first", "tools-later",  "restart"};
    use_python(_i);
    test_write_file("subject.py", SUBJECT);
    setenv("PYTHONPATH", test_format(".:%s", getenv("PYTHONPATH")), 1);
    setenv("PYTHON_JIT", "1", 1);
    for (size_t index = 0; index < BP_COUNT_OF(ways); index++) {
        const char *table = test_run_ok("python $PROGRAMS/meddling.py %1$s && "
                                        "blockpipe coverage --source subject.py %1$s.nettrace",
                                        ways[index]);
        ck_assert_msg(strstr(table, "subject.py  4->7, 11, 17\n"), "%s:\n%s", ways[index], table);
    }
}
END_TEST

/* The cached code has the old path until the import mends it. */
START_TEST(moved_and_replaced_code_is_covered)
{
    use_python(_i);
    unsetenv("PYTHONDONTWRITEBYTECODE");
    test_run_ok("mkdir old");
    test_write_file("old/moved.py", "def run(x):\n    if x:\n        return 1\n    return 2\n");
    test_run_ok("python -m compileall -q \"$PWD/old\" && mv old new");
    test_write_file("main.py",
                    "from new.moved import run\nrun(1)\n"
                    "run.__code__ = run.__code__.replace(co_qualname='other')\nrun(0)\n");
    test_run_ok("blockpipe coverage --source new --fail-under 100 -- python main.py");
    test_run_ok(
        "python -c \"import py_compile; py_compile.compile('new/moved.py', dfile='<label>')\"");
    test_run_ok("blockpipe coverage --source new --fail-under 100 -- python main.py");
}
END_TEST

START_TEST(a_forked_child_covers_afresh_or_not_at_all)
{
    use_python(_i);
    test_write_file("work.py", "def run(x):\n    if x:\n        return 1\n    return 2\n");
    test_write_file("main.py", "import os, sys, work\nwork.run(0), work.run(1)\n"
                               "if os.fork() == 0:\n"
                               "    work.run(1)\n"
                               "    print(os.getpid(), sys.monitoring.get_tool(4))\n"
                               "    os._exit(0)\n"
                               "os.wait()\n");
    assert_contains(test_run_ok("set -- $(BLOCKPIPE_COUNTS=covered BLOCKPIPE_OUTPUT={pid}.nettrace "
                                "blockpipe-python main.py) && "
                                "blockpipe coverage --source work.py $1.nettrace"),
                    "60.0%  work.py  4\n");
    assert_contains(test_run_ok("BLOCKPIPE_COUNTS=covered BLOCKPIPE_OUTPUT=parent.nettrace "
                                "blockpipe-python main.py"),
                    " None\n");
}
END_TEST

static const char FORKING[] = "import blockpipe, os, signal, sys, work\n"
                              "blockpipe.label('parent')\n"
                              "work.run(0)\n"
                              "for _ in range(int(sys.argv[1])):\n"
                              "    if os.fork() == 0:\n"
                              "        work.run(0), work.run(1)\n"
                              "        if os.fork() == 0:\n"
                              "            blockpipe.label('grandchild')\n"
                              "            work.run(0), work.run(2)\n"
                              "            os.kill(os.getpid(), signal.SIGTERM)\n"
                              "            signal.pause()\n"
                              "        os._exit(os.wait()[1] != signal.SIGTERM)\n"
                              "    assert os.wait()[1] == 0\n";

static size_t cover_forks(const char *counts, int forks)
{
    size_t size = 0;
    test_run_ok("blockpipe coverage --source work.py --counts %s -o run.nettrace -o run.json -- "
                "python main.py %d",
                counts, forks);
    test_read_file("run.nettrace", &size);
    return size;
}

START_TEST(forked_children_add_what_they_ran_and_repeat_nothing)
{
    use_python(_i);
    test_write_file("main.py", FORKING);
    test_write_file("work.py", "def run(x):\n    if x == 1:\n        return 'child'\n"
                               "    if x == 2:\n        return 'grandchild'\n"
                               "    if x == 3:\n        return 'nobody'\n    return 'all'\n");
    test_run_ok("seq 1000 | sed 's/.*/def idle&(): return &/' >> work.py");
    static const char *const modes[] = {"covered", "blocks"};
    for (size_t mode = 0; mode < 2; mode++) {
        size_t alone = cover_forks(modes[mode], 0);
        ck_assert_uint_lt(cover_forks(modes[mode], 2), alone + alone / 4);
        const char *summary = test_read_file("run.json", NULL);
        assert_contains(summary, "\"missing_lines\":[7],\"missing_branches\":[[6,7]]");
        const char *ask = "blockpipe coverage run.nettrace --tests-of work.py";
        ck_assert_str_eq(test_run_ok("%s:3", ask), "parent\n");
        ck_assert_str_eq(test_run_ok("%s:5", ask), "grandchild\n");
        ck_assert_str_eq(test_run_ok("%s:8 | sort", ask), "grandchild\nparent\n");
    }
    assert_contains(test_read_file("run.json", NULL), "[2,3,2],[2,4,7]");
}
END_TEST

START_TEST(a_killed_parent_takes_nothing_from_its_child)
{
    use_python(_i);
    test_write_file("work.py", "def run(x):\n    if x:\n        return 1\n    return 0\n"
                               "def never():\n    return 2\n");
    test_write_file("main.py", "import os, work\nwork.run(0)\n"
                               "if os.fork():\n    os.wait()\n    os.kill(os.getpid(), 9)\n"
                               "work.run(0), work.run(1)\n");
    static const char *const modes[] = {"covered", "blocks"};
    for (size_t mode = 0; mode < BP_COUNT_OF(modes); mode++) {
        test_result result =
            test_run("blockpipe coverage --source work.py --counts %s --json -- python main.py",
                     modes[mode]);
        ck_assert_int_eq(result.status, 128 + SIGKILL);
        assert_contains(result.out, "\"missing_lines\":[6],\"missing_branches\":[]");
        assert_contains(result.err, "is cut, since the process ended abruptly");
    }
}
END_TEST

/* Each child goes on in the middle of a block, and of a generator, where its parent ended. */
START_TEST(a_daemon_is_covered_across_its_forks)
{
    use_python(_i);
    test_write_file("main.py", "import os\n"
                               "def detach():\n    if os.fork():\n        os._exit(0)\n"
                               "def steps():\n    yield 1\n    yield 2\n    yield 3\n"
                               "walk = steps()\nnext(walk)\ndetach()\nnext(walk)\ndetach()\n"
                               "os._exit(0)\nprint('never')\n");
    assert_contains(test_run_ok("blockpipe coverage --json -- python main.py"),
                    "\"missing_lines\":[8,15],\"missing_branches\":[]");
}
END_TEST

START_TEST(the_classes_of_a_script_under_way_are_not_missed)
{
    use_python(_i);
    test_write_file("main.py",
                    "import blockpipe\n"
                    "class Outer:\n    class Inner:\n        size = 1\n"
                    "    def method(self):\n        return 1\n"
                    "with blockpipe.record('run.nettrace', counts='covered'):\n    pass\n"
                    "class Later:\n    size = 2\n");
    assert_contains(
        test_run_ok("python main.py && blockpipe coverage --source main.py --json run.nettrace"),
        "\"missing_lines\":[6,9,10]");
    assert_contains(test_run_ok("blockpipe annotate run.nettrace main.py | grep 'size = 1'"),
                    "prior");
    assert_lacks(test_run_ok("blockpipe annotate run.nettrace main.py | grep 'size = 2'"), "prior");
    const char *record = test_run_ok("blockpipe export run.nettrace -f lcov");
    assert_lacks(record, "DA:4,");
    assert_contains(record, "DA:10,0\n");
}
END_TEST

START_TEST(an_export_says_that_it_lacks_the_files_that_never_loaded)
{
    use_python(NEWEST_PYTHON);
    test_write_file("main.py", "print()\n");
    test_result collected = test_run("blockpipe collect -o c.info -- blockpipe-python main.py");
    assert_contains(collected.err, "never loaded are left out; 'blockpipe coverage");
    assert_lacks(test_run("blockpipe coverage -o c.info -- python main.py").err, "never loaded");
}
END_TEST

START_TEST(a_trace_of_coverage_has_no_pauses_to_grow_by)
{
    use_python(NEWEST_PYTHON);
    test_write_file("main.py", "import gc\ngc.collect()\n");
    test_run_ok("blockpipe coverage -o covered.nettrace -- python main.py && "
                "blockpipe collect -o plain.nettrace -- blockpipe-python main.py");
    assert_contains(test_run_ok("blockpipe report plain.nettrace"), "GC pauses");
    assert_lacks(test_run_ok("blockpipe report covered.nettrace"), "GC pauses");
}
END_TEST

static const char SERVICE[] = "import sys, values\n"
                              "def handle(request):\n"
                              "    if request == 'a':\n"
                              "        return 'first'\n"
                              "    if request == 'b':\n"
                              "        return 'second'\n"
                              "    return 'other'\n"
                              "print('ready')\n"
                              "for line in sys.stdin:\n"
                              "    print(handle(line[0]), line[1:])\n";

static void request(test_process *service, char kind)
{
    static int number;
    test_send(service, test_format("%c<%d>\n", kind, ++number));
    test_wait_for_out(service, test_format("<%d>", number));
}

static const char *missing_lines(const char *trace)
{
    const cJSON *result = test_json(test_run_ok("blockpipe coverage %s --json", trace));
    return test_keep(
        cJSON_PrintUnformatted(json_member(json_member(result, "files")->child, "missing_lines")));
}

START_TEST(later_and_overlapping_sessions_each_get_a_whole_answer)
{
    use_python(_i);
    test_write_file("service.py", SERVICE);
    test_write_file("values.py", "LIMIT = 1\n");
    test_process *service = start_when_ready("blockpipe-python service.py");
    test_process *first = attach(service, "--counts covered -o first.nettrace");
    request(service, 'a');
    test_process *second = attach(service, "--counts covered -o second.nettrace");
    request(service, 'a');
    test_process *exact = attach(service, "--counts blocks -o exact.nettrace");
    request(service, 'b');
    request(service, 'b');
    detach(exact);
    detach(second);
    test_process *calls = attach(service, "-o calls.nettrace");
    request(service, 'c');
    request(service, 'c');
    detach(calls);
    detach(first);
    test_process *later = test_start("blockpipe coverage -p %d --json", service->pid);
    test_wait_for_err(later, "ecording");
    request(service, 'a');
    kill(later->pid, SIGINT);
    const char *answer = test_finish(later).out;
    assert_contains(answer, "\"missing_lines\":[5,6,7]");
    assert_lacks(answer, "values.py");

    ck_assert_str_eq(missing_lines("first.nettrace"), "[]");
    ck_assert_str_eq(missing_lines("second.nettrace"), "[7]");
    ck_assert_str_eq(missing_lines("exact.nettrace"), "[4,7]");
    ck_assert_uint_eq(calls_of(complete_report("exact.nettrace"), "handle"), 2);
    ck_assert_uint_eq(calls_of(complete_report("calls.nettrace"), "handle"), 2);
    const cJSON *report = complete_report("first.nettrace");
    ck_assert_str_eq(json_text(report, "counts"), "covered");
    ck_assert_uint_eq(calls_of(report, "handle"), 1);
    assert_contains(test_run_ok("blockpipe report first.nettrace"), "how often was not recorded");
    assert_contains(test_run_ok("blockpipe annotate second.nettrace service.py"),
                    "'b':  <- never went to line 7");
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    test_require(test_file_exists(projects()), "pytest and the projects are not installed");
    test_require_program("genhtml");
    test_require_program("reportgenerator");
    Suite *suite = suite_create("python.coverage");
    TCase *peer = test_case(suite, "coverage.py");
    add_python_test(peer, every_shape_of_statement_is_covered_as_by_coverage_py);
    TCase *real = test_case(suite, "projects");
    add_python_test(real, toolz_is_covered_as_by_coverage_py);
    add_python_test(real, pyflakes_is_covered_as_by_coverage_py);
    TCase *probes = test_case(suite, "probes");
    add_test_of_every_release(probes, probes_hold_beside_other_tools_and_in_hot_code);
    add_test_of_every_release(probes, a_functions_hash_is_that_of_its_compiled_bytes);
    add_test_of_every_release(probes, moved_and_replaced_code_is_covered);
    add_python_test(probes, a_forked_child_covers_afresh_or_not_at_all);
    add_test_of_every_release(probes, forked_children_add_what_they_ran_and_repeat_nothing);
    add_test_of_every_release(probes, a_killed_parent_takes_nothing_from_its_child);
    add_test_of_every_release(probes, a_daemon_is_covered_across_its_forks);
    add_test_of_every_release(probes, the_classes_of_a_script_under_way_are_not_missed);
    tcase_add_test(probes, a_trace_of_coverage_has_no_pauses_to_grow_by);
    TCase *use = test_case(suite, "use");
    add_python_test(use, workers_and_children_are_covered_and_each_line_knows_its_tests);
    add_python_test(use, unloaded_files_are_listed_and_never_run);
    tcase_add_test(use, an_export_says_that_it_lacks_the_files_that_never_loaded);
    tcase_add_test(use, unloaded_files_are_compiled_by_the_release_that_ran_the_covered_code);
    tcase_add_test(use, a_file_for_a_release_that_is_not_there_is_missed_by_its_text);
    add_test_of_every_release(use, later_and_overlapping_sessions_each_get_a_whole_answer);
    return suite;
}
