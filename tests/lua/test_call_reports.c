/* The shadow stack that a browser's flame chart is drawn from. */
#include <blockpipe/lua.h>

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>

#include "support/lua_test.h"

#define MAX_CALLS 64

static struct {
    const char *name;
    uint64_t start_ns, end_ns;
} calls[MAX_CALLS];
static size_t call_count;

/* Every reading is a whole interval later, so every call is reported. */
static uint64_t tick(void *user)
{
    static uint64_t now_ns;
    (void)user;
    return now_ns += 10000000;
}

static void keep_call(void *user, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    (void)user;
    ck_assert_uint_lt(call_count, MAX_CALLS);
    calls[call_count].name = test_format("%s", name);
    calls[call_count].start_ns = start_ns;
    calls[call_count++].end_ns = end_ns;
}

/* Calls are reported as they end. Writes those of calls[first..end) as `a(b c)`. */
static char *nest(size_t first, size_t end)
{
    if (first == end)
        return "";
    size_t last = end - 1;
    size_t inner = last;
    while (inner > first && calls[inner - 1].start_ns > calls[last].start_ns)
        ck_assert_uint_le(calls[--inner].end_ns, calls[last].end_ns);
    if (inner > first)
        ck_assert_uint_le(calls[inner - 1].end_ns, calls[last].start_ns);
    return test_format(inner < last ? "%s%s%s(%s)" : "%s%s%s%s", nest(first, inner),
                       inner > first ? " " : "", calls[last].name, nest(inner, last));
}

static const char *filter;

static int watch(lua_State *L)
{
    bp_shadow_stack_options options = {
        .size = sizeof options, .report = keep_call, .filter = filter};
    ck_assert_int_eq(
        bp_provider_set_shadow_stack(bp_lua_provider(), lua_toboolean(L, 1) ? &options : NULL), 0);
    return 0;
}

static const char DEFINITIONS[] =
    "function leaf() end\n"
    "function varargs(...) leaf() end\n"
    "function loop(n) while n > 0 do n = n - 1 leaf() end end\n"
    "function tail() return leaf() end\n"
    "function tail_c() return type(0) end\n"
    "function throw() leaf() error('') end\n"
    "function passes() throw() end\n"
    "function catches() pcall(passes) leaf() end\n"
    "function yields() leaf() coroutine.yield() leaf() end\n"
    "function body() yields() end\n"
    "function resumes() local go = coroutine.wrap(body) go() leaf() go() end\n"
    "function late() watch(true) leaf() end\n";

static const struct {
    const char *script, *filter, *nesting;
} cases[] = {
    {"watch(true) varargs(1, 2, 3) loop(2)", NULL, "main chunk(varargs(leaf) loop(leaf leaf))"},
    {"watch(true) tail() tail_c() leaf()", NULL, "main chunk(tail leaf tail_c leaf)"},
    {"watch(true) catches()", NULL, "main chunk(catches(passes(throw(leaf)) leaf))"},
    {"watch(true) coroutine.wrap(catches)()", NULL,
     "main chunk(catches(passes(throw(leaf)) leaf))"},
    {"watch(true) coroutine.resume(coroutine.create(throw)) leaf()", NULL,
     "main chunk(throw(leaf) leaf)"},
    {"watch(true) resumes()", NULL,
     "main chunk(resumes(body(yields(leaf)) leaf body(yields(leaf))))"},
    {"watch(true) catches()", "*es", "catches(passes)"},
    {"leaf() coroutine.wrap(late)()", NULL, "main chunk(late(leaf))"},
    {"leaf() catches()", NULL, ""},
};

START_TEST(calls_nest)
{
    bp_provider_options options = {
        .size = sizeof options, .driver = BP_DRIVER_HOST, .no_listener = true, .clock_ns = tick};
    ck_assert_int_eq(bp_lua_start(&(bp_provider_options){.no_listener = true}), -EINVAL);
    ck_assert_int_eq(bp_lua_start(&options), 0);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "watch", watch);
    filter = cases[_i].filter;
    ck_assert_int_eq(luaL_dostring(L, DEFINITIONS), LUA_OK);
    ck_assert_int_eq(luaL_dostring(L, cases[_i].script), LUA_OK);
    ck_assert_str_eq(nest(0, call_count), cases[_i].nesting);
    lua_close(L);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.call_reports");
    tcase_add_loop_test(test_case(suite, "nesting"), calls_nest, 0, BP_COUNT_OF(cases));
    return suite;
}
