/* Decodes the values of .NET's meters and event counters. Our providers' gauges come as meters. */
#ifndef SCHEMA_METER_EVENTS_H
#define SCHEMA_METER_EVENTS_H

#include "schema/nettrace_items.h"

typedef struct {
    const char *name; /* with its tags, as in "dotnet.gc.collections[gc.heap.generation=gen0]" */
    const char *unit;
    double value;
    bool is_increase; /* the value is how much a counter rose since its reading before */
} bp_reading;

typedef void bp_reading_handler(void *user, const bp_reading *reading);

bool bp_type_has_readings(const bp_reader_type *type);

/* Calls back for each value of such an event: a histogram has one for each quantile, and an event
 * that is malformed or has no value yet has none. */
void bp_decode_readings(const bp_reader_event *event, bp_reading_handler *on_reading, void *user);

#endif
