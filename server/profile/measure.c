#include "server/profile/measure.h"

#include <string.h>

#include "schema/records.pb-c.h"

#define WITH_MEMORY "record it with 'blockpipe collect --memory'"
#define WITH_LUAJIT "it comes with the samples of LuaJIT programs"

_Static_assert(MEASURE_COUNT - 1 == (int)BP__MEASURE__MEASURE_INTERPRETED,
               "measures are numbered as on the wire");

static const char *const throwing[] = {"System.Runtime.EH.*", "System.Runtime.ExceptionServices.*",
                                       "System.Runtime.CompilerServices.TaskAwaiter*", NULL};
static const char *const locking[] = {
    "System.Threading.Monitor.*", "System.Threading.Lock.*", "System.Threading.Lock+*",
    "System.Diagnostics.Tracing.NativeRuntimeEventSource.*", NULL};

static const char *const locks[] = {"System.Threading.Monitor", "System.Threading.Lock", NULL};

const measure_row measure_table[MEASURE_COUNT] = {
    [MEASURE_TIME] = {"time", "ns", "time", "time", MEASURE_IN_NANOSECONDS, "wall",
                      .advice = "record it with sampling on"},
    [MEASURE_AWAIT] = {"await", "await_ns", "awaited time", "awaited", MEASURE_IN_NANOSECONDS,
                       "await", "task",
                       .advice = "it is recorded of Python programs that use asyncio"},
    [MEASURE_ALLOC_BYTES] = {"alloc_bytes", "alloc_bytes", "allocated bytes", "bytes",
                             MEASURE_IN_BYTES, "alloc_space", "type", WITH_MEMORY,
                             .is_memory = true},
    [MEASURE_ALLOC_OBJECTS] = {"alloc_objects", "alloc_objects", "allocated objects", "objects",
                               MEASURE_IN_COUNTS, "alloc_objects", "type", WITH_MEMORY,
                               .is_memory = true},
    [MEASURE_LIVE_BYTES] = {"live_bytes", "live_bytes", "live bytes", "bytes", MEASURE_IN_BYTES,
                            "inuse_space", "type", WITH_MEMORY, .is_memory = true,
                            .is_level = true},
    [MEASURE_LIVE_OBJECTS] = {"live_objects", "live_objects", "live objects", "objects",
                              MEASURE_IN_COUNTS, "inuse_objects", "type", WITH_MEMORY,
                              .is_memory = true, .is_level = true},
    [MEASURE_EXCEPTIONS] = {"exceptions", "exceptions", "exceptions", "thrown", MEASURE_IN_COUNTS,
                            "exceptions", "type",
                            "they are recorded of .NET programs that throw some",
                            .machinery = throwing, .is_incidental = true},
    [MEASURE_CONTENTION] = {"contention", "contention_ns", "time waited for locks", "waited",
                            MEASURE_IN_NANOSECONDS, "delay", "type",
                            .advice =
                                "it is recorded of .NET programs whose threads wait for a lock",
                            .machinery = locking, .frame_tags = locks, .is_incidental = true},
    [MEASURE_COMPILED] = {"compiled", "compiled_ns", "time in compiled code", "compiled",
                          MEASURE_IN_NANOSECONDS, "compiled", .advice = WITH_LUAJIT},
    [MEASURE_INTERPRETED] = {"interpreted", "interpreted_ns", "time in the interpreter",
                             "interpreted", MEASURE_IN_NANOSECONDS, "interpreted",
                             .advice = WITH_LUAJIT},
};

measure_id measure_named(const char *name)
{
    measure_id measure = 0;
    while (measure < MEASURE_COUNT && strcmp(name, measure_table[measure].name) != 0)
        measure++;
    return measure;
}

units_text measure_text(measure_id measure, uint64_t value)
{
    if (measure_table[measure].unit == MEASURE_IN_NANOSECONDS)
        return units_duration(value);
    return measure_table[measure].unit == MEASURE_IN_BYTES ? units_size(value) : units_count(value);
}

const char *measure_unit_name(measure_id measure)
{
    static const char *const names[] = {"nanoseconds", "bytes", "count"};
    return names[measure_table[measure].unit];
}
