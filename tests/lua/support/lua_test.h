/* What the Lua suites share. */
#ifndef TESTS_LUA_SUPPORT_LUA_TEST_H
#define TESTS_LUA_SUPPORT_LUA_TEST_H

#include "tests/support/test.h"

#define DRIVER_COUNT 2

enum { OWN_BUILD, STOCK_BUILD, BUILD_COUNT };

/* The command of blockpipe-lua, or of plain Lua with the module. */
const char *lua_build(int build);

/* Makes the programs that this test starts use driver 0, the thread, or 1, the host. */
void use_driver(int driver);

/* The path of tests/lua/programs/NAME.lua, and of a program that only the tests build. */
const char *lua_program(const char *name);
const char *test_program(const char *name);

/* Lets the programs that this test starts `require "native"`, and the module for stock Lua. */
void use_built_modules(void);

/* Runs a command under `blockpipe collect OPTIONS`, and gives its output. The trace is TRACE. */
#define TRACE "trace.nettrace"
char *record(const char *options, const char *command);

/* Starts `blockpipe collect` on the process, and waits until it records. */
test_process *attach(const test_process *target, const char *trace, const char *options);

/* Starts programs/console.lua, which runs each line that it is sent. */
test_process *start_console(const char *interpreter);

/* Has the console run the statements, and waits until it has. Gives what they printed. */
char *run_line(test_process *console, const char *statements);

/* The trace's stacks, a line each, outermost function first. */
char *folded_stacks(const char *trace);

/* The count of the function's first block that starts on the line. */
uint64_t count_at_line(const cJSON *report, const char *name, unsigned line);

/* Runs SCRIPT ARGUMENT... on plain Lua under the oracle, which leaves oracle.json, and gives its
 * output. */
char *run_oracle(const char *arguments);

/* Fails unless every count in the report is the oracle's. Unless `has_early_exits`, every
 * instruction must also have run as often as its block. Gives the number of blocks that ran. */
size_t assert_counts_match_oracle(const cJSON *report, bool has_early_exits);

#endif
