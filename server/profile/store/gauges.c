#include "server/profile/store/gauges.h"

#include <math.h>

#include "server/profile/catalog.h"

void gauges_fini(gauge_table *table)
{
    for (size_t index = 0; index < table->gauges.count; index++)
        profile_gauge_fini(&table->gauges.items[index].series);
    bp_array_fini(&table->gauges);
    bp_intern_fini(&table->keys);
    bp_buffer_fini(&table->key);
}

void gauges_add(gauge_table *table, const traced_process *process, uint64_t pid, uint64_t time_ns,
                const bp_reading *reading)
{
    if (!isfinite(reading->value))
        return;
    bp_buffer_clear(&table->key);
    bp_buffer_put_u64(&table->key, pid);
    bp_buffer_put_text(&table->key, reading->name);
    uint32_t number = bp_intern_add(&table->keys, table->key.bytes, table->key.size, NULL);
    if (number == table->gauges.count)
        *bp_array_push(&table->gauges) =
            (traced_gauge){{catalog_text(reading->name, strlen(reading->name)),
                            catalog_text(reading->unit, strlen(reading->unit)), pid,
                            .is_increase = reading->is_increase},
                           process->index};
    *bp_array_push(&table->gauges.items[number].series.readings) =
        (profile_reading){time_ns, reading->value};
}

static int by_time(const void *left, const void *right)
{
    return BP_COMPARE(((const profile_reading *)left)->time_ns,
                      ((const profile_reading *)right)->time_ns);
}

/* Where no process is selected, a pid may still name the threads of a merged one. */
static bool is_selected(const traced_gauge *gauge, const query_scope *scope, const profile *result)
{
    return scope->processes.items[gauge->process] ||
           (scope->process_count == 0 && result->threads.count > 0 &&
            result->threads.items[0].pid == gauge->series.pid);
}

void gauges_select(const gauge_table *table, const query_scope *scope, profile *result)
{
    for (size_t number = 0; number < table->gauges.count; number++) {
        const profile_gauge *series = &table->gauges.items[number].series;
        if (!is_selected(&table->gauges.items[number], scope, result))
            continue;
        profile_gauge part = {.pid = series->pid, .is_increase = series->is_increase};
        for (size_t index = 0; index < series->readings.count; index++) {
            profile_reading reading = series->readings.items[index];
            if (scope_has_time(scope, reading.time_ns))
                *bp_array_push(&part.readings) =
                    (profile_reading){reading.time_ns - scope->from_ns, reading.value};
        }
        if (part.readings.count == 0)
            continue;
        part.name = bp_copy_string(NULL, series->name);
        part.unit = bp_copy_string(NULL, series->unit);
        bp_array_sort(&part.readings, by_time);
        *bp_array_push(&result->gauges) = part;
    }
}
