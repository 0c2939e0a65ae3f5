/* main(), skipping, and each test's directory and clean-up. */
#include "tests/support/fixture.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/test.h"

enum { SKIPPED = 77, TEST_SECONDS = 240 };

typedef struct {
    void (*release)(void *);
    void *object;
    pid_t owner;
} deferred;

static BP_ARRAY(deferred) cleanups;
static char suite_directory[] = "/tmp/bp.XXXXXX"; /* short, since socket paths must fit */
static const char *directory;

void *test_defer(void (*release)(void *), void *object)
{
    *bp_array_push(&cleanups) = (deferred){release, object, getpid()};
    return object;
}

/* A forked process leaves alone what its parent deferred. */
static void run_cleanups(void)
{
    while (cleanups.count > 0 && cleanups.items[cleanups.count - 1].owner == getpid()) {
        deferred last = cleanups.items[--cleanups.count];
        last.release(last.object);
    }
}

void *test_keep(void *memory)
{
    return test_defer(free, memory);
}

char *test_vformat(const char *format, va_list arguments)
{
    bp_buffer text = {0};
    bp_buffer_vprintf(&text, format, arguments);
    return test_keep(bp_buffer_take_text(&text));
}

char *test_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = test_vformat(format, arguments);
    va_end(arguments);
    return text;
}

const char *test_source_path(const char *relative_path)
{
    return test_format("%s/%s", TEST_SOURCE_DIR, relative_path);
}

const char *test_build_path(const char *relative_path)
{
    return test_format("%s/%s", TEST_BUILD_DIR, relative_path);
}

const char *test_deps_path(const char *relative_path)
{
    return test_format("%s/%s", TEST_DEPS_DIR, relative_path);
}

const char *test_directory(void)
{
    return directory;
}

static void enter_fresh_directory(void)
{
    directory = mkdtemp(test_format("%s/XXXXXX", suite_directory));
    ck_assert_ptr_nonnull(directory);
    ck_assert_int_eq(chdir(directory), 0);
    setenv("TMPDIR", directory, 1);
    /* A shell that starts the suite in the background passes these on as ignored. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
}

TCase *test_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, enter_fresh_directory, NULL);
    tcase_set_timeout(tests, TEST_SECONDS);
    suite_add_tcase(suite, tests);
    return tests;
}

/* ctest does not show why a suite was skipped, so `./dev test` prints this log. */
static _Noreturn void skip(const char *reason)
{
    printf("skipped: %s\n", reason);
    FILE *log = fopen(test_build_path("skipped.log"), "a");
    if (log) {
        fprintf(log, "%s: %s\n", program_invocation_short_name, reason);
        fclose(log);
    }
    exit(SKIPPED);
}

void test_require(bool present, const char *reason)
{
    if (present)
        return;
    if (!getenv("BLOCKPIPE_REQUIRE_PEERS"))
        skip(reason);
    printf("a required peer is missing: %s\n", reason);
    exit(EXIT_FAILURE);
}

void test_require_program(const char *name)
{
    bool found = false;
    char *folders = test_format("%s", getenv("PATH"));
    for (const char *folder; !found && (folder = strsep(&folders, ":"));)
        found = access(test_format("%s/%s", folder, name), X_OK) == 0;
    test_require(found, test_format("%s is not installed", name));
}

void test_require_chromium(void)
{
    const char *modules = test_deps_path("playwright/node_modules");
    test_require_program("node");
    test_require_program("chromium");
    test_require(test_file_exists(modules), "playwright-core is not installed");
    setenv("NODE_PATH", modules, 1);
}

void test_require_browsers(void)
{
    test_require_chromium();
    test_require_program("firefox-esr");
}

void test_use_browser(int browser)
{
    setenv("TEST_BROWSER", browser == TEST_FIREFOX ? "firefox" : "chromium", 1);
}

const char *test_require_sample(const char *relative_path)
{
    const char *samples = getenv("BLOCKPIPE_SAMPLES");
    const char *path =
        test_format("%s/%s", samples ? samples : test_source_path("../shared"), relative_path);
    if (access(path, R_OK) != 0)
        skip(test_format("the sample %s is absent (see BLOCKPIPE_SAMPLES)", relative_path));
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

static void prepare_environment(void)
{
    static const char *const inherited[] = {"DOTNET_DiagnosticPorts", "BLOCKPIPE_OUTPUT",
                                            "BLOCKPIPE_DRIVER", "LUA_INIT"};
    for (size_t index = 0; index < BP_COUNT_OF(inherited); index++)
        unsetenv(inherited[index]);
    const char *path =
        test_format("%s:%s:%s:%s", test_build_path("bin"), test_build_path("tests/bin"),
                    test_deps_path("bin"), getenv("PATH"));
    setenv("PATH", path, 1);
    setenv("DOTNET_CLI_TELEMETRY_OPTOUT", "1", 1);
    setenv("DOTNET_NOLOGO", "1", 1);
#ifdef __SANITIZE_ADDRESS__
    /* `run`, `coverage` and --inject preload a library, and ASan refuses to come second. And by
     * guessing where a loaded module's thread-local block ends, GCC 12's leak check may crash. */
    const char *given = getenv("ASAN_OPTIONS");
    setenv("ASAN_OPTIONS",
           test_format("verify_asan_link_order=0:intercept_tls_get_addr=0:%s", given ? given : ""),
           1);
#endif
}

int main(void)
{
    bp_memory_on_exhaustion(abort);
    atexit(run_cleanups);
    prepare_environment();
    /* Check cuts a message at BUFSIZ, and moves a buffer of twice this size for each assertion. */
    check_set_max_msg_size(BUFSIZ + 1024);
    SRunner *runner = srunner_create(test_suite());
    if (!mkdtemp(suite_directory)) {
        perror(suite_directory);
        return EXIT_FAILURE;
    }
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    if (getenv("BLOCKPIPE_KEEP_TEST_FILES"))
        printf("the tests' files are in %s\n", suite_directory);
    else
        nftw(suite_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
