#include "server/profile/store/gauges.h"

#include <math.h>

#include "server/profile/catalog.h"

#define MOST_PEAKS 300

void gauges_fini(gauge_table *table)
{
    for (size_t index = 0; index < table->gauges.count; index++)
        profile_gauge_fini(&table->gauges.items[index].series);
    bp_array_fini(&table->gauges);
    bp_intern_fini(&table->keys);
    bp_buffer_fini(&table->key);
    spool_fini(&table->history);
}

static profile_reading higher(profile_reading earlier, profile_reading later)
{
    return later.value > earlier.value ? later : earlier;
}

static void add_peak(profile_gauge *gauge, profile_reading reading)
{
    profile_reading *peaks = gauge->peaks.items;
    if (gauge->count == MOST_PEAKS * gauge->stride) {
        gauge->stride *= 2;
        gauge->peaks.count /= 2;
        for (size_t index = 0; index < gauge->peaks.count; index++)
            peaks[index] = higher(peaks[2 * index], peaks[2 * index + 1]);
    }
    if (gauge->count % gauge->stride == 0)
        *bp_array_push(&gauge->peaks) = reading;
    else
        peaks[gauge->peaks.count - 1] = higher(peaks[gauge->peaks.count - 1], reading);
}

static void add_reading(profile_gauge *gauge, profile_reading reading)
{
    if (gauge->count == 0) {
        gauge->stride = 1;
        gauge->least = gauge->most = reading.value;
    }
    add_peak(gauge, reading);
    gauge->count++;
    gauge->least = fmin(gauge->least, reading.value);
    gauge->most = fmax(gauge->most, reading.value);
    gauge->sum += reading.value;
    if (reading.time_ns >= gauge->last.time_ns)
        gauge->last = reading;
}

void gauges_add(gauge_table *table, const traced_process *process, gauge_owner owner,
                uint64_t time_ns, const bp_reading *reading)
{
    if (!isfinite(reading->value))
        return;
    bp_buffer_clear(&table->key);
    bp_buffer_put(&table->key, &owner, sizeof owner);
    bp_buffer_put_text(&table->key, reading->name);
    uint32_t number = bp_intern_add(&table->keys, table->key.bytes, table->key.size, NULL);
    if (number == table->gauges.count)
        *bp_array_push(&table->gauges) =
            (traced_gauge){{catalog_text(reading->name, strlen(reading->name)),
                            catalog_text(reading->unit, strlen(reading->unit)), owner.pid,
                            owner.series, .is_increase = reading->is_increase},
                           process->index};
    add_reading(&table->gauges.items[number].series, (profile_reading){time_ns, reading->value});
    uint64_t entry[] = {number, time_ns, 0};
    memcpy(&entry[2], &reading->value, sizeof reading->value);
    if (table->keeps_history)
        spool_put_numbers(&table->history, entry, BP_COUNT_OF(entry));
}

static int by_time(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_reading *)left)->time_ns,
                      ((const profile_reading *)right)->time_ns);
}

/* Where no process is selected, the pid may still be that of a merged one. */
static bool is_selected(const traced_gauge *gauge, const query_scope *scope)
{
    if (scope->process_count == 0)
        return scope->pid != 0 && scope->pid == gauge->series.pid;
    return gauge->process < scope->processes.count && scope->processes.items[gauge->process];
}

bool gauges_replay(const gauge_table *table, const query_scope *scope,
                   trace_reading_handler *on_reading, void *user)
{
    spool_reader *reader = spool_read(&table->history);
    for (bp_cursor *rest = &reader->rest; spool_reader_has_entry(reader);) {
        uint32_t number = (uint32_t)bp_cursor_varint(rest);
        uint64_t time_ns = bp_cursor_varint(rest);
        uint64_t bits = bp_cursor_varint(rest);
        profile_reading reading = {.time_ns = time_ns - scope->from_ns};
        memcpy(&reading.value, &bits, sizeof bits);
        if (scope_has_time(scope, time_ns) && is_selected(&table->gauges.items[number], scope))
            on_reading(user, &table->gauges.items[number].series, reading);
    }
    return spool_reader_finish(reader);
}

typedef struct {
    const traced_gauge *wholes;
    profile_gauge *parts; /* one for each of those */
} gauge_narrowing;

static void add_replayed(void *user, const profile_gauge *whole, profile_reading reading)
{
    const gauge_narrowing *narrowed = user;
    add_reading(&narrowed->parts[(const traced_gauge *)whole - narrowed->wholes], reading);
}

void gauges_select(const gauge_table *table, const query_scope *scope, profile *result)
{
    profile_gauge *parts = bp_allocate(NULL, (table->gauges.count + 1) * sizeof *parts);
    if (scope_has_range(scope))
        gauges_replay(table, scope, add_replayed, &(gauge_narrowing){table->gauges.items, parts});
    for (size_t number = 0; number < table->gauges.count; number++) {
        const profile_gauge *whole = &table->gauges.items[number].series;
        profile_gauge part = parts[number];
        if (!scope_has_range(scope) && is_selected(&table->gauges.items[number], scope)) {
            part = *whole;
            part.peaks.capacity = part.peaks.count;
            part.peaks.items =
                bp_copy(NULL, part.peaks.items, part.peaks.count * sizeof *part.peaks.items);
        }
        if (part.count == 0)
            continue;
        part.name = bp_copy_string(NULL, whole->name);
        part.unit = bp_copy_string(NULL, whole->unit);
        part.pid = whole->pid;
        part.series = whole->series;
        part.is_increase = whole->is_increase;
        bp_array_sort(&part.peaks, by_time);
        *bp_array_push(&result->gauges) = part;
    }
    bp_free(NULL, parts);
}
