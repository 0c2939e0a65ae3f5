/* Writes small traces with the provider's writer. Times are in milliseconds since the start. */
#ifndef TESTS_PROFILE_DRAFTS_H
#define TESTS_PROFILE_DRAFTS_H

#include "base/cursor.h"
#include "schema/event_writer.h"
#include "tests/profile/expectations.h"

#define MS UINT64_C(1000000)
#define DRAFT_START_TICKS (5000 * MS)

/* A list as the two arguments that a function takes for it. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define STACK(...) LIST(uint64_t, __VA_ARGS__)

/* Sets a repeated field of a record. */
#define SET_LIST(message, field, type, ...)                                                        \
    ((message).field = (type[]){__VA_ARGS__},                                                      \
     (message).n_##field = sizeof((type[]){__VA_ARGS__}) / sizeof(type))

uint64_t draft_ticks(uint64_t ms);
void draft_begin(bp_writer *draft);

/* A .NET method of 16 bytes in module 1, which is App.dll, named "App.Type.NAME()". */
typedef enum { METHOD_LOAD, METHOD_UNLOAD, METHOD_RUNDOWN } method_moment;
void draft_method(bp_writer *draft, uint64_t ms, method_moment moment, const char *name,
                  uint64_t address);

void draft_sample(bp_writer *draft, uint64_t thread, uint64_t ms, bool waiting,
                  const uint64_t *addresses, size_t depth);

/* Records. A function's addresses start at its id times 0x1000, and its counters at 100 times. */
void draft_session(bp_writer *draft, Bp__Counts counts);
void draft_module(bp_writer *draft, uint64_t id, const char *path, uint64_t source_hash);
Bp__Function draft_function(uint64_t id, const char *name, uint32_t line);
void draft_describe(bp_writer *draft, Bp__Function *function);

/* A snapshot that adds these to a function's calls and blocks. */
void draft_counts(bp_writer *draft, uint64_t ms, uint64_t function, const uint64_t *increases,
                  size_t count);
void draft_early_exit(bp_writer *draft, uint64_t function, uint32_t offset, uint64_t count);
void draft_frame(bp_writer *draft, uint64_t thread, const char *name, uint64_t ms,
                 uint64_t length_ms);

/* These end the trace and finish the writer. */
bp_cursor draft_bytes(bp_writer *draft);
profile *draft_profile(bp_writer *draft, const profile_selection *selection);
void draft_save(bp_writer *draft, const char *path);

#endif
