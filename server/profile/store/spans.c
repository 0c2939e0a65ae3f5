#include "server/profile/store/spans.h"

void spans_fini(span_table *table)
{
    profile_spans_keep_longest(&table->longest, 0);
    bp_array_fini(&table->longest);
    bp_array_fini(&table->thread_totals);
    spool_fini(&table->history);
}

static void keep(span_table *table, profile_span span)
{
    bp_array_fill_to(&table->thread_totals, (size_t)span.thread + 1);
    table->thread_totals.items[span.thread].count++;
    table->thread_totals.items[span.thread].ns += span.duration_ns;
    span.name = bp_copy_string(NULL, span.name);
    *bp_array_push(&table->longest) = span;
    if (table->longest.count >= 2 * PROFILE_MAX_SPANS)
        profile_spans_keep_longest(&table->longest, PROFILE_MAX_SPANS);
}

void spans_add(span_table *table, profile_span span, uint32_t task)
{
    keep(table, span);
    table->count++;
    if (!table->keeps_history)
        return;
    const uint64_t numbers[] = {task,      span.thread,       span.start_ns, span.duration_ns,
                                span.task, span.stops_process};
    spool_put_numbers(&table->history, numbers, BP_COUNT_OF(numbers));
    spool_put_text(&table->history, span.name);
}

bool spans_replay(const span_table *table, const query_scope *scope, span_entry_handler *on_span,
                  void *user)
{
    spool_reader *reader = spool_read(&table->history);
    for (bp_cursor *rest = &reader->rest; spool_reader_has_entry(reader);) {
        uint64_t task = bp_cursor_varint(rest);
        profile_span span = {.thread = (uint32_t)bp_cursor_varint(rest)};
        span.start_ns = bp_cursor_varint(rest);
        span.duration_ns = bp_cursor_varint(rest);
        span.task = bp_cursor_varint(rest);
        span.stops_process = bp_cursor_varint(rest);
        span.name = (char *)bp_cursor_take(rest, strlen((const char *)rest->next) + 1);
        if (scope_has_time(scope, span.start_ns) && scope_has_task(scope, task))
            on_span(user, span, (uint32_t)task);
    }
    return spool_reader_finish(reader);
}

typedef struct {
    const query_scope *scope;
    span_table kept;
} span_narrowing;

static void keep_replayed(void *user, profile_span span, uint32_t task)
{
    (void)task;
    span_narrowing *narrowed = user;
    if (narrowed->scope->threads.items[span.thread] != PROFILE_NONE)
        keep(&narrowed->kept, span);
}

/* The longest of all threads may be none of those of the selected ones. */
static bool has_dropped_wanted(const span_table *table, const query_scope *scope)
{
    for (size_t thread = 0;
         table->longest.count < table->count && thread < table->thread_totals.count; thread++)
        if (scope->threads.items[thread] == PROFILE_NONE &&
            table->thread_totals.items[thread].count > 0)
            return true;
    return false;
}

static int by_start(const void *left, const void *right)
{
    const profile_span *first = left;
    const profile_span *second = right;
    return first->start_ns != second->start_ns ? BP_COMPARE(first->start_ns, second->start_ns)
                                               : BP_COMPARE(first->thread, second->thread);
}

span_totals spans_select(const span_table *table, const query_scope *scope, profile_spans *spans)
{
    span_narrowing narrowed = {.scope = scope};
    if (scope->needs_history || (table->keeps_history && has_dropped_wanted(table, scope))) {
        spans_replay(table, scope, keep_replayed, &narrowed);
        table = &narrowed.kept;
    }
    for (size_t index = 0; index < table->longest.count; index++) {
        profile_span span = table->longest.items[index];
        if ((span.thread = scope->threads.items[span.thread]) == PROFILE_NONE)
            continue;
        span.name = bp_copy_string(NULL, span.name);
        span.start_ns -= scope->from_ns;
        *bp_array_push(spans) = span;
    }
    bp_array_sort(spans, by_start);
    span_totals totals = {0};
    for (size_t thread = 0; thread < table->thread_totals.count; thread++) {
        if (scope->threads.items[thread] == PROFILE_NONE)
            continue;
        totals.count += table->thread_totals.items[thread].count;
        totals.ns += table->thread_totals.items[thread].ns;
    }
    spans_fini(&narrowed.kept);
    return totals;
}
