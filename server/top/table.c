#include "server/top/table.h"

#include "base/buffer.h"
#include "server/profile/wording.h"
#include "server/support/units.h"

/* Providers send a snapshot at least once a second while anything runs. */
#define SNAPSHOT_PERIOD_NS NS_PER_SECOND
#define SNAPSHOT_PATIENCE_NS (2 * SNAPSHOT_PERIOD_NS)

/* So many by each of two orders stay when there are too many, as in a program that makes code. */
#define KEPT_ROWS 2500
#define MOST_ROWS (4 * KEPT_ROWS)

static void row_fini(top_row *row)
{
    bp_free(NULL, row->name);
    bp_free(NULL, row->place);
    bp_free(NULL, row->module_name);
    bp_free(NULL, row->path);
}

void top_table_fini(top_table *table)
{
    for (size_t index = 0; index < table->rows.count; index++)
        row_fini(&table->rows.items[index]);
    bp_array_fini(&table->rows);
    function_keys_fini(&table->keys);
}

typedef struct {
    uint64_t figure;
    size_t row;
} ranked_row;

static int by_falling_figure(const void *left, const void *right)
{
    return BP_COMPARE(((const ranked_row *)right)->figure, ((const ranked_row *)left)->figure);
}

static void mark_greatest(const top_table *table, bool by_calls, bool *is_kept)
{
    BP_ARRAY(ranked_row) ranked = {0};
    for (size_t index = 0; index < table->rows.count; index++) {
        const top_figures *all = &table->rows.items[index].figures[TOP_SINCE_START];
        *bp_array_push(&ranked) = (ranked_row){by_calls ? all->calls : all->total.value, index};
    }
    bp_array_sort(&ranked, by_falling_figure);
    for (size_t index = 0; index < ranked.count && index < KEPT_ROWS; index++)
        is_kept[ranked.items[index].row] = true;
    bp_array_fini(&ranked);
}

static void drop_least_rows(top_table *table)
{
    size_t count = table->rows.count;
    bool *is_kept = bp_allocate(NULL, count);
    mark_greatest(table, false, is_kept);
    mark_greatest(table, true, is_kept);
    bp_intern numbers = {0};
    table->rows.count = 0;
    for (uint32_t index = 0; index < count; index++) {
        size_t size = 0;
        const void *key = bp_intern_key(&table->keys.numbers, index, &size);
        if (is_kept[index]) {
            bp_intern_add(&numbers, key, size, NULL);
            table->rows.items[table->rows.count++] = table->rows.items[index];
        } else {
            row_fini(&table->rows.items[index]);
        }
    }
    bp_intern_fini(&table->keys.numbers);
    table->keys.numbers = numbers;
    bp_free(NULL, is_kept);
}

static top_row *row_of(top_table *table, const profile *source, const profile_function *function)
{
    const profile_module *module = &source->modules.items[function->module];
    uint32_t number =
        function_keys_add(&table->keys, module->path, function, KEY_SOURCE | KEY_POSITION);
    if (number == table->rows.count) {
        bp_buffer place = {0};
        profile_put_place(&place, module, function, function->line);
        *bp_array_push(&table->rows) =
            (top_row){.name = bp_copy_string(NULL, profile_function_shown_name(function)),
                      .place = bp_buffer_take_text(&place),
                      .module_name = bp_copy_string(NULL, module->name),
                      .path = bp_copy_string(NULL, module->path)};
    }
    return &table->rows.items[number];
}

static void forget_latest(top_table *table, bool calls_too)
{
    for (size_t index = 0; index < table->rows.count; index++) {
        top_figures *latest = &table->rows.items[index].figures[TOP_LATEST];
        *latest = (top_figures){.calls = calls_too ? 0 : latest->calls};
    }
    top_totals *latest = &table->totals[TOP_LATEST];
    *latest = (top_totals){.counted_ns = calls_too ? 0 : latest->counted_ns};
}

/* Each interval gives all there is of a level. */
static void forget_sums(top_table *table)
{
    for (size_t index = 0; index < table->rows.count; index++) {
        top_figures *all = &table->rows.items[index].figures[TOP_SINCE_START];
        *all = (top_figures){.calls = all->calls};
    }
    table->totals[TOP_SINCE_START].whole = (profile_sum){0};
}

static void add_function(top_row *row, const profile_function *function)
{
    /* Whether a function ran gives no rate. */
    row->counted |=
        !function->covered && (function->calls > 0 || (function->kind == PROFILE_FUNCTION_CODE &&
                                                       function->counts != PROFILE_COUNTS_NONE));
    for (top_figures *figures = row->figures; figures < row->figures + TOP_SPANS; figures++) {
        profile_sum_merge(&figures->self, &function->self);
        profile_sum_merge(&figures->total, &function->total);
        figures->calls += function->calls;
    }
}

void top_table_add(top_table *table, const profile *interval, uint64_t duration_ns,
                   uint64_t counted_until_ns)
{
    uint64_t counted_ns =
        counted_until_ns > table->counted_until ? counted_until_ns - table->counted_until : 0;
    bool was_idle = table->uncounted_ns > SNAPSHOT_PATIENCE_NS;
    table->counted_until += counted_ns;
    table->uncounted_ns = counted_ns > 0 ? 0 : table->uncounted_ns + duration_ns;
    table->lost_events += interval->lost_events;
    if (table->rows.count > MOST_ROWS)
        drop_least_rows(table);
    forget_latest(table, counted_ns > 0 || table->uncounted_ns > SNAPSHOT_PATIENCE_NS);
    table->measure = interval->measure;
    if (measure_table[table->measure].is_level)
        forget_sums(table);
    for (top_totals *totals = table->totals; totals < table->totals + TOP_SPANS; totals++) {
        profile_sum_merge(&totals->whole, &interval->whole);
        profile_sum_merge(&totals->idle, &interval->idle);
        totals->duration_ns += duration_ns;
        totals->counted_ns += counted_ns;
    }
    uint64_t busy_ns = duration_ns > SNAPSHOT_PERIOD_NS ? duration_ns : SNAPSHOT_PERIOD_NS;
    if (was_idle && counted_ns > busy_ns)
        table->totals[TOP_LATEST].counted_ns = busy_ns;
    for (size_t index = 0; index < interval->functions.count; index++) {
        const profile_function *function = &interval->functions.items[index];
        if (function->total.samples > 0 || function->calls > 0)
            add_function(row_of(table, interval, function), function);
    }
}
