/* Writes traces whose every figure a test chooses. */
#ifndef TESTS_EXPORT_MADE_TRACE_H
#define TESTS_EXPORT_MADE_TRACE_H

#include "tests/support/test.h"

enum { MADE_MOST_BLOCKS = 6, MADE_BLOCK_SIZE = 4 };

/* Block i starts at offset MADE_BLOCK_SIZE * i, on the i-th line after the function's. */
typedef struct {
    const char *name;
    const char *path; /* NULL is "/app/app.lua" */
    uint32_t line;
    uint64_t code_hash; /* 0 takes one from the name */
    size_t block_count;
    uint64_t counts[MADE_MOST_BLOCKS]; /* the first is also the calls */
    uint64_t source_hash;
    uint64_t errors;        /* that left its first block at offset 1 */
    uint64_t inlined_calls; /* more calls, of a copy inside function 0, through its first block */
} made_function;

typedef struct {
    const char *stack; /* indexes of functions, outermost first: "0 2 1" */
    uint64_t count;    /* of samples, a millisecond each */
    uint64_t thread;
    bool waiting;
} made_samples;

typedef struct {
    const made_function *functions;
    size_t function_count;
    const made_samples *samples;
    size_t sample_count;
    uint32_t lost_events;
    bool calls_only;
    /* Only .NET's standard events are written, and U+F8FF in a name becomes a lone surrogate. */
    bool like_dotnet;
} made_trace;

#define MADE_FUNCTIONS(list) .functions = (list), .function_count = BP_COUNT_OF(list)
#define MADE_SAMPLES(list) .samples = (list), .sample_count = BP_COUNT_OF(list)

void make_trace(const char *path, const made_trace *content);

/* Two threads in functions whose names hold all that could break a format, a page or a terminal. */
void make_hostile_trace(const char *path, bool like_dotnet);

/* Records a Lua program with every block counted. */
void record_lua(const char *trace_path, const char *arguments);

#endif
