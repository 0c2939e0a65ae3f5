#include "server/web/function_table.h"

#include "server/web/question.h"

#define MOST_FUNCTIONS 20000

typedef struct {
    function_pair pair;
    uint64_t total; /* these two are the larger of its sides' */
    uint64_t executions;
    size_t number;
} row;

typedef BP_ARRAY(row) rows;

static int compare_rows(const void *left, const void *right)
{
    const row *first = left, *second = right;
    int order = BP_COMPARE(second->total, first->total);
    order = order ? order : BP_COMPARE(second->executions, first->executions);
    return order ? order : BP_COMPARE(first->number, second->number);
}

/* Leaves out what neither ran nor was sampled. */
static void add_row(rows *table, function_pair pair)
{
    row item = {pair, .number = table->count};
    bool is_listed = false;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const profile_function *function = pair.functions[side];
        if (!function)
            continue;
        uint64_t executions = profile_function_executions(function);
        item.total = function->total.value > item.total ? function->total.value : item.total;
        item.executions = executions > item.executions ? executions : item.executions;
        is_listed |= function->total.samples > 0 || function->calls > 0;
    }
    if (is_listed || item.total > 0 || item.executions > 0)
        *bp_array_push(table) = item;
}

static profile_counts counts_of(const profile *source)
{
    bool tells_how_often = !source->counts_missing && !source->counts_of_all && !source->covered;
    return tells_how_often ? source->counts : PROFILE_COUNTS_NONE;
}

/* A function that a side lacks has zeros of all that the side measured. */
static void put_figures(json_writer *json, const profile *source, const profile_function *function)
{
    const profile_function absent = {.counts = counts_of(source)};
    bool measured = source->measures[source->measure].recorded;
    function = function ? function : &absent;
    profile_counts counts = function->covered ? PROFILE_COUNTS_NONE : function->counts;
    json_put_measured(json, "self", measured, function->self.value);
    json_put_measured(json, "total", measured, function->total.value);
    json_put_measured(json, "calls", counts >= PROFILE_COUNTS_CALLS, function->calls);
    json_put_measured(json, "blocks", counts == PROFILE_COUNTS_BLOCKS,
                      profile_function_executions(function));
}

static void put_row(json_writer *json, const profile *source, const pairing *changes,
                    const function_pair *pair)
{
    pairing_side side = function_pair_side(pair);
    const profile_function *function = pair->functions[side];
    json_begin_object(json, NULL);
    web_put_function_name(json, changes ? changes->profiles[side] : source, function);
    put_figures(json, source, pair->functions[SIDE_NEW]);
    json_put_bool(json, "has_source", function->line > 0 || function->lines.count > 0);
    json_put_bool(json, "approximate", function->approximate);
    if (changes) {
        json_begin_object(json, "base");
        put_figures(json, changes->profiles[SIDE_BASE], pair->functions[SIDE_BASE]);
        json_end_object(json);
    }
    json_end_object(json);
}

static void put_count_totals(json_writer *json, const profile *source)
{
    uint64_t calls = 0, blocks = 0;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        calls += function->calls;
        if (function->counts == PROFILE_COUNTS_BLOCKS)
            blocks += profile_function_executions(function);
    }
    json_put_measured(json, "calls", counts_of(source) >= PROFILE_COUNTS_CALLS, calls);
    json_put_measured(json, "blocks", counts_of(source) == PROFILE_COUNTS_BLOCKS, blocks);
}

void web_put_function_table(json_writer *json, const profile *source, const pairing *changes)
{
    rows table = {0};
    for (size_t index = 0; changes && index < changes->pairs.count; index++)
        add_row(&table, changes->pairs.items[index]);
    for (size_t index = 0; !changes && index < source->functions.count; index++)
        add_row(&table, function_pair_of(NULL, &source->functions.items[index]));
    bp_array_sort(&table, compare_rows);
    put_count_totals(json, source);
    json_put_count(json, "function_count", table.count);
    json_begin_array(json, "functions");
    for (size_t index = 0; index < table.count && index < MOST_FUNCTIONS; index++)
        put_row(json, source, changes, &table.items[index].pair);
    json_end_array(json);
    bp_array_fini(&table);
}
