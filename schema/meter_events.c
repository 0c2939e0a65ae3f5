#include "schema/meter_events.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "schema/event_sources.h"

typedef enum { GAUGE, COUNTER, UP_DOWN_COUNTER, HISTOGRAM, EVENT_COUNTER, NO_READINGS } value_kind;

/* The texts with which a meter's event begins. */
enum { SESSION, METER, METER_VERSION, INSTRUMENT, UNIT, TAGS, FIRST_VALUE, SECOND_VALUE, TEXTS };

static value_kind kind_of(const bp_reader_type *type)
{
    static const char *const names[] = {"GaugeValuePublished", "CounterRateValuePublished",
                                        "UpDownCounterRateValuePublished",
                                        "HistogramValuePublished"};
    for (value_kind kind = 0; kind < BP_COUNT_OF(names); kind++)
        if (strcmp(type->name, names[kind]) == 0 && strcmp(type->provider, BP_SOURCE_METRICS) == 0)
            return kind;
    return strcmp(type->name, "EventCounters") == 0 ? EVENT_COUNTER : NO_READINGS;
}

bool bp_type_has_readings(const bp_reader_type *type)
{
    return kind_of(type) != NO_READINGS;
}

/* ---- Meters ---- */

/* Gives what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end > text ? end : NULL;
}

/* They come as "0.5=5;0.95=7". */
static void give_quantiles(bp_buffer *name, const char *unit, const char *list,
                           bp_reading_handler *on_reading, void *user)
{
    size_t name_size = name->size;
    double quantile = 0;
    bp_reading reading = {.unit = unit};
    while ((list = read_number(list, &quantile)) && *list == '=' &&
           (list = read_number(list + 1, &reading.value))) {
        name->size = name_size;
        bp_buffer_printf(name, " p%g", 100 * quantile);
        reading.name = bp_buffer_text(name);
        on_reading(user, &reading);
        list += *list == ';';
    }
}

static void decode_meter(bp_cursor payload, value_kind kind, bp_buffer *texts,
                         bp_reading_handler *on_reading, void *user)
{
    size_t value_field = kind == UP_DOWN_COUNTER ? SECOND_VALUE : FIRST_VALUE;
    for (size_t field = 0; field <= value_field; field++)
        bp_utf16_read(&payload, &texts[field]);
    if (payload.failed)
        return;
    bp_buffer *name = &texts[INSTRUMENT];
    if (texts[TAGS].size > 0)
        bp_buffer_printf(name, "[%s]", bp_buffer_text(&texts[TAGS]));
    const char *value = bp_buffer_text(&texts[value_field]);
    bp_reading reading = {bp_buffer_text(name), bp_buffer_text(&texts[UNIT]), 0, kind == COUNTER};
    if (kind == HISTOGRAM)
        give_quantiles(name, reading.unit, value, on_reading, user);
    else if (read_number(value, &reading.value))
        on_reading(user, &reading);
}

/* ---- Event counters ---- */

static double take_double(bp_cursor *payload)
{
    uint64_t bits = bp_cursor_u64(payload);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* There are two layouts, and only the type's name within each tells which it is. False if the
 * payload does not have the one that is tried. */
static bool decode_counter(bp_cursor payload, bool is_increase, bp_buffer *texts,
                           bp_reading *reading)
{
    enum { SPREAD_BYTES = 8 + 4 + 8 + 8, INTERVAL_BYTES = 4 };
    bp_buffer *type = &texts[METER];
    for (size_t field = 0; field < TEXTS; field++)
        bp_buffer_clear(&texts[field]);
    bp_utf16_read(&payload, &texts[INSTRUMENT]);
    bp_utf16_read(&payload, NULL); /* its name for display */
    if (is_increase)
        bp_utf16_read(&payload, NULL); /* the time that a rate is shown for */
    double value = take_double(&payload);
    bp_cursor_take(&payload, (is_increase ? 0 : SPREAD_BYTES) + INTERVAL_BYTES);
    if (is_increase)
        bp_utf16_read(&payload, NULL); /* metadata */
    bp_utf16_read(&payload, NULL);     /* the series */
    bp_utf16_read(&payload, type);
    if (!is_increase)
        bp_utf16_read(&payload, NULL); /* metadata */
    bp_utf16_read(&payload, &texts[UNIT]);
    *reading = (bp_reading){bp_buffer_text(&texts[INSTRUMENT]), bp_buffer_text(&texts[UNIT]), value,
                            is_increase};
    return strcmp(bp_buffer_text(type), is_increase ? "Sum" : "Mean") == 0;
}

void bp_decode_readings(const bp_reader_event *event, bp_reading_handler *on_reading, void *user)
{
    bp_buffer texts[TEXTS] = {0};
    value_kind kind = kind_of(event->type);
    bp_reading reading;
    if (kind < EVENT_COUNTER)
        decode_meter(event->payload, kind, texts, on_reading, user);
    else if (decode_counter(event->payload, false, texts, &reading) ||
             decode_counter(event->payload, true, texts, &reading))
        on_reading(user, &reading);
    for (size_t field = 0; field < TEXTS; field++)
        bp_buffer_fini(&texts[field]);
}
