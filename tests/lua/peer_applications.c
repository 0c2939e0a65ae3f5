/* Debian's Neovim, LÖVE, nginx and HAProxy, unchanged. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "support/lua_test.h"

#define RESULT "result 468 336\n"
#define LONG_TURN "60" /* calls of each function; see work.run() */

static const char *application_file(const char *name)
{
    return test_source_path(test_format("tests/lua/applications/%s", name));
}

static const char *server_file(const char *name)
{
    return test_deps_path(test_format("lua-servers/usr/%s", name));
}

static void prepare(void)
{
    setenv("LUA_PATH",
           test_format("%s;%s;;", application_file("?.lua"), server_file("share/lua/5.1/?.lua")),
           1);
    setenv("LUA_CPATH", test_format("%s;;", test_program("?.so")), 1);
    setenv("HOME", ".", 1);
    setenv("SDL_VIDEODRIVER", "dummy", 1);
}

static double total_ns(const cJSON *report, const char *name)
{
    const cJSON *function;
    double sum = 0;
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        if (strcmp(json_text(function, "name"), name) == 0)
            sum += (double)json_number(function, "total_ns");
    }
    return sum;
}

static cJSON *report_with_idle_time(void)
{
    return test_json(test_run_ok("blockpipe report --json --idle " TRACE));
}

/* `times` has a line of work.times() for each state. */
static void assert_share_is_right(const char *times)
{
    double hot = 0;
    double cold = 0;
    for (char *next = (char *)times; (next = strstr(next, "times "));) {
        hot += strtod(next + strlen("times "), &next);
        cold += strtod(next, &next);
    }
    const cJSON *report = complete_report(TRACE);
    double sampled = total_ns(report, "hot");
    ck_assert_double_eq_tol(100 * sampled / (sampled + total_ns(report, "cold")),
                            100 * hot / (hot + cold), 5);
    ck_assert_double_eq_tol((sampled + total_ns(report, "cold")) / (hot + cold), 1, 0.2);
}

static void assert_idle(long pid, const char *waiter)
{
    test_run_ok("blockpipe collect -p %ld -d 400ms -o " TRACE, pid);
    const cJSON *report = report_with_idle_time();
    ck_assert_double_gt(total_ns(report, waiter), 200e6);
    ck_assert_double_eq(total_ns(report, "hot"), 0);
}

/* ---- Those that read their standard input ---- */

static const char *desktop_command(int index)
{
    if (index == 0)
        return test_format("nvim --clean --headless -i NONE -c 'luafile %s'",
                           application_file("neovim.lua"));
    return test_format("love '%s'", application_file("game"));
}

static test_process *start_desktop(const char *launcher, int index)
{
    prepare();
    test_process *application = test_start("%s %s", launcher, desktop_command(index));
    test_wait_for_out(application, "ready\n");
    return application;
}

static void assert_ends_well(test_process *application, const char *output)
{
    test_close_input(application);
    test_result result = test_finish(application);
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.out, output);
    assert_lacks(result.err, "blockpipe");
}

START_TEST(a_desktop_application_shows_its_hot_function_and_its_idleness)
{
    test_process *application = start_desktop("blockpipe run --", _i);
    test_process *collector = attach(application, TRACE, "");
    test_send(application, "1\n" LONG_TURN "\ntimes\n");
    const char *output = test_wait_for_out(application, "times ");
    detach(collector);
    assert_share_is_right(output);
    assert_idle(application->pid, _i == 0 ? "[host]" : "[C function]");
    assert_ends_well(application, "ready\n" RESULT RESULT);
}
END_TEST

START_TEST(a_desktop_application_has_exact_counts_while_attached)
{
    test_process *application = start_desktop("env BLOCKPIPE_COUNTS=blocks blockpipe run --", _i);
    test_send(application, "2\n");
    test_wait_for_out(application, RESULT);
    test_process *collector = attach(application, TRACE, "--counts blocks");
    test_send(application, "3\ntimes\n");
    test_wait_for_out(application, "times ");
    detach(collector);
    ck_assert_uint_eq(count_at_line(complete_report(TRACE), "hot", 9), 900000);
    assert_ends_well(application, "ready\n" RESULT RESULT);
}
END_TEST

START_TEST(preloading_the_library_of_5_4_does_no_harm)
{
    test_process *application = start_desktop(
        test_format("env LD_PRELOAD='%s'", test_build_path("lib/libblockpipe-lua.so")), _i);
    test_send(application, "1\n");
    test_wait_for_out(application, RESULT);
    assert_contains(test_run_ok("blockpipe ps | grep '^ *%d '", application->pid), "LuaJIT");
    assert_ends_well(application, "ready\n" RESULT);
}
END_TEST

/* ---- Servers ---- */

static char *request(const char *socket, const char *path)
{
    return test_run_ok("curl -sSf --noproxy '*' --unix-socket %s http://localhost/%s", socket,
                       path);
}

static void put_under_load(const char *socket)
{
    const char *answers = test_run_ok(
        "curl -sSf --noproxy '*' -Z --parallel-max 4 --parallel-immediate --no-progress-meter "
        "-H 'Connection: close' --unix-socket %s 'http://localhost/" LONG_TURN "?[1-3]' "
        "'http://localhost/1?[1-20]' | uniq -c",
        socket);
    assert_contains(answers, " 23 " RESULT);
}

static const char *nginx_command(void)
{
    prepare();
    setenv("LD_LIBRARY_PATH", test_run_ok("printf %%s '%s'/*-linux-*", server_file("lib")), 1);
    test_write_file(
        "nginx.conf",
        test_format(
            "load_module %s; load_module %s;\n"
            "daemon off; worker_processes 2; pid nginx.pid; user %s; error_log stderr;\n"
            "env TMPDIR; events {}\n"
            "http { access_log off; client_body_temp_path .; proxy_temp_path .;\n"
            "  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;\n"
            "  init_by_lua_block { work = require 'work' }\n"
            "  exit_worker_by_lua_block { io.write(work.times(), '\\n') io.flush() }\n"
            "  server { listen unix:web; location /parks { content_by_lua_file parks.lua; }\n"
            "  location / {\n"
            "    content_by_lua_block { ngx.say(work.answer(ngx.var.uri:sub(2))) } } } }\n",
            server_file("lib/nginx/modules/ndk_http_module.so"),
            server_file("lib/nginx/modules/ngx_http_lua_module.so"),
            test_run_ok("printf %%s $(id -un)")));
    return test_format("'%s' -p \"$PWD\" -e stderr -c nginx.conf", server_file("sbin/nginx"));
}

static long count_attachable(void)
{
    return strtol(test_run("ls | grep -c ^dotnet-diagnostic").out, NULL, 10);
}

START_TEST(nginx_is_recorded_with_its_workers)
{
    test_process *collector =
        start_collect(test_format("--inject --children -o " TRACE " -- %s", nginx_command()));
    wait_until(count_attachable() == 3);
    put_under_load("web");
    kill((pid_t)strtol(test_read_file("nginx.pid", NULL), NULL, 10), SIGQUIT);
    test_result result = test_finish(collector);
    ck_assert_int_eq(result.status, 0);
    assert_lacks(result.err, "[error]");
    assert_share_is_right(result.out);
}
END_TEST

START_TEST(nginx_goes_on_after_its_workers_were_attached_to)
{
    test_process *nginx = test_start("blockpipe run -- %s", nginx_command());
    wait_until(count_attachable() == 3);
    char *next =
        test_read_file(test_format("/proc/%d/task/%d/children", nginx->pid, nginx->pid), NULL);
    test_process *collectors[2];
    for (int worker = 0; worker < 2; worker++)
        collectors[worker] =
            start_collect(test_format("-p %ld -o worker%d", strtol(next, &next, 10), worker));
    put_under_load("web");
    detach(collectors[0]);
    detach(collectors[1]);
    ck_assert_str_eq(request("web", "1"), RESULT);
    kill(nginx->pid, SIGQUIT);
    test_result result = test_finish(nginx);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.err, "");
    test_run_ok("blockpipe merge worker0 worker1 -o " TRACE);
    assert_share_is_right(result.out);
}
END_TEST

START_TEST(an_nginx_worker_can_be_attached_to_before_its_first_request)
{
    test_process *nginx = test_start(
        "%s %s",
        _i ? test_format("env LD_PRELOAD='%s'", test_build_path("lib/libblockpipe-lua.so"))
           : "blockpipe run --",
        nginx_command());
    wait_until(count_attachable() == 3);
    const char *children =
        test_read_file(test_format("/proc/%d/task/%d/children", nginx->pid, nginx->pid), NULL);
    assert_idle(strtol(children, NULL, 10), "[host]");
    ck_assert_str_eq(request("web", "1"), RESULT);
    kill(nginx->pid, SIGQUIT);
    test_result result = test_finish(nginx);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.err, "");
}
END_TEST

/* As one process, with the given code at /parks. */
static test_process *start_counting_nginx(const char *code)
{
    test_write_file("parks.lua", code);
    const char *command = nginx_command();
    test_run_ok("sed -i 's/worker_processes 2/master_process off/' nginx.conf");
    test_process *nginx = test_start("env BLOCKPIPE_COUNTS=blocks blockpipe run -- %s", command);
    wait_until(count_attachable() == 1 && test_file_exists("web"));
    return nginx;
}

static bool is_approximate(const char *function)
{
    return cJSON_IsTrue(
        json_member(report_function(complete_report(TRACE), function), "approximate"));
}

/* An idle worker never hears that the session stops, and it resets the coroutine of a request that
 * has exited. */
START_TEST(what_waits_in_a_metamethod_in_an_idle_nginx_is_counted)
{
    test_process *nginx = start_counting_nginx(
        "local slow = setmetatable({}, { __index = function()\n"
        "    ngx.say('parked') if ngx.var.args then ngx.exit(200) end ngx.eof() ngx.sleep(600)\n"
        "end })\n"
        "local function parks()\n"
        "    local found = slow.field\n"
        "    if found then return end\n"
        "end\n"
        "parks()\n");
    test_process *collector = attach(nginx, TRACE, "--counts blocks");
    for (int round = 0; round < 5; round++)
        ck_assert_str_eq(request("web", round % 2 ? "'parks?exits'" : "parks"), "parked\n");
    detach(collector);
    ck_assert_uint_eq(calls_of(complete_report(TRACE), "parks"), 5);
    assert_contains(test_run_ok("blockpipe export " TRACE " -f lcov"), "DA:5,5\nDA:6,0\n");
    ck_assert(!is_approximate("parks"));
    kill(nginx->pid, SIGTERM);
    ck_assert_int_eq(test_finish(nginx).status, 0);
}
END_TEST

/* The call goes through no table of imports, just as in a program that holds its LuaJIT. */
START_TEST(a_reset_that_cannot_be_intercepted_is_marked)
{
    test_process *nginx = start_counting_nginx(
        "local ffi = require('ffi')\n"
        "ffi.cdef('void lua_resetthread(uintptr_t, uintptr_t);')\n"
        "local function parks(trap) if trap.field then return end end\n"
        "local task = coroutine._create(parks)\n"
        "coroutine._resume(task, setmetatable({}, { __index = coroutine._yield }))\n"
        "local address = tonumber(string.format('%p', task))\n"
        "ffi.C.lua_resetthread(address, address)\n"
        "ngx.say(coroutine._status(task))\n");
    test_process *collector = attach(nginx, TRACE, "--counts blocks");
    ck_assert_str_eq(request("web", "parks"), "dead\n");
    detach(collector);
    ck_assert(is_approximate("parks"));
    kill(nginx->pid, SIGTERM);
    ck_assert_int_eq(test_finish(nginx).status, 0);
}
END_TEST

/* Its threads take turns at one state, under a count hook of its own. */
START_TEST(haproxy_shows_its_hot_function_and_its_idleness)
{
    prepare();
    test_write_file("haproxy.cfg",
                    test_format("global\n  nbthread 2\n  maxconn 16\n  lua-load %s\n"
                                "  tune.lua.forced-yield 1000000\n  tune.lua.service-timeout 60s\n"
                                "frontend web\n  mode http\n  timeout client 60s\n  bind unix@web\n"
                                "  http-request use-service lua.answer\n",
                                application_file("haproxy.lua")));
    test_process *haproxy =
        test_start("blockpipe run -- '%s' -db -f haproxy.cfg", server_file("sbin/haproxy"));
    wait_until(test_file_exists("web"));
    test_process *collector = attach(haproxy, TRACE, "");
    for (int round = 0; round < 4; round++)
        ck_assert_str_eq(request("web", round == 1 ? LONG_TURN : "1"), RESULT);
    detach(collector);
    assert_share_is_right(request("web", "times"));
    assert_idle(haproxy->pid, "[host]");
    kill(haproxy->pid, SIGUSR1);
    test_result result = test_finish(haproxy);
    ck_assert_int_eq(result.status, 0);
    assert_lacks(result.err, "ALERT");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("nvim");
    test_require_program("love");
    test_require_program("curl");
    test_require(test_file_exists(server_file("sbin/haproxy")),
                 "nginx and HAProxy are not unpacked");
    Suite *suite = suite_create("lua.applications");
    TCase *desktop = test_case(suite, "desktop");
    tcase_add_loop_test(desktop, a_desktop_application_shows_its_hot_function_and_its_idleness, 0,
                        2);
    tcase_add_loop_test(desktop, a_desktop_application_has_exact_counts_while_attached, 0, 2);
    tcase_add_loop_test(desktop, preloading_the_library_of_5_4_does_no_harm, 0, 2);
    TCase *servers = test_case(suite, "servers");
    tcase_add_test(servers, nginx_is_recorded_with_its_workers);
    tcase_add_test(servers, nginx_goes_on_after_its_workers_were_attached_to);
    tcase_add_loop_test(servers, an_nginx_worker_can_be_attached_to_before_its_first_request, 0, 2);
    tcase_add_test(servers, what_waits_in_a_metamethod_in_an_idle_nginx_is_counted);
    tcase_add_test(servers, a_reset_that_cannot_be_intercepted_is_marked);
    tcase_add_test(servers, haproxy_shows_its_hot_function_and_its_idleness);
    return suite;
}
