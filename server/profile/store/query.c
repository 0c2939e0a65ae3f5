/* Asks each part of the store for what a selection has of it. */
#include <errno.h>

#include "server/profile/store/values.h"
#include "server/profile/store/watch.h"

#define BIASED_TICKS                                                                               \
    "allocations are biased: this runtime reports every 100 KB to whoever allocates then, which "  \
    "can be off several times over where functions allocate in turn; .NET 10 samples without bias"

static bool has_counted_function(const profile *source)
{
    for (size_t index = 0; index < source->functions.count; index++)
        if (source->functions.items[index].counts != PROFILE_COUNTS_NONE)
            return true;
    return false;
}

/* A provider sends no snapshot while nothing runs, so a whole trace without one means zeros. */
static void select_counts(profile_store *store, method_naming *naming, profile *result)
{
    const query_scope *scope = &store->scope;
    bool has_range = result->has_range = scope_has_range(scope);
    bool applies = counts_select(&store->counts, scope, result);
    if (result->counts == PROFILE_COUNTS_NONE) { /* where there are snapshots, they win */
        naming_add_counts(naming, scope);
        applies = result->counts_until_ns > 0;
        if (applies || !has_range || store->instrumentation.counts.count == 0)
            return;
        result->counts = PROFILE_COUNTS_BLOCKS;
    }
    result->filter_missed =
        store->facts.filtered && result->complete && !has_counted_function(result);
    result->counts_out_of_range = !applies && has_range;
    result->counts_missing = !applies && (has_range || !result->complete);
    if (!has_range && result->complete)
        result->counts_until_ns = result->duration_ns;
}

/* A native function has a counter like any other, but few hosts probe native calls. */
static void settle_counts(profile *result, const char *glob)
{
    for (size_t index = 0; index < result->functions.count; index++) {
        profile_function *function = &result->functions.items[index];
        catalog_settle_counts(function);
        if (result->counts_missing || (glob && !profile_function_matches(result, function, glob)) ||
            (function->kind == PROFILE_FUNCTION_NATIVE && function->calls == 0))
            profile_function_drop_counts(function);
    }
}

static void select_spans(const profile_store *store, profile *result)
{
    span_totals frames = spans_select(&store->frames, &store->scope, &result->frames);
    span_totals pauses = spans_select(&store->pauses, &store->scope, &result->pauses);
    result->frame_count = frames.count;
    result->frame_ns = frames.ns;
    result->pause_count = pauses.count;
    result->pause_ns = pauses.ns;
    for (size_t index = 0; index < result->pauses.count; index++)
        if (result->pauses.items[index].duration_ns > result->longest_pause_ns)
            result->longest_pause_ns = result->pauses.items[index].duration_ns;
}

static void select_measures(profile_store *store, profile_watch *watch, method_naming *naming,
                            const profile_selection *selection)
{
    profile *result = naming->target->content;
    bool was_read =
        watch ? watch_select(watch, naming, selection) : values_select(store, naming, selection);
    values_show(store, result, selection->measure);
    if (!was_read && result->complete) {
        result->complete = false;
        result->cut_reason = bp_copy_string(NULL, SPOOL_UNREADABLE);
    }
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        result->measures[measure].recorded = store->amounts.recorded[measure];
        if (store->amounts.has_ticks && measure_table[measure].is_memory)
            result->measures[measure].caveat = BIASED_TICKS;
    }
    result->measures[MEASURE_TIME].recorded = result->sampled;
}

/* `watch` may be NULL. */
static profile *answer(profile_store *store, profile_watch *watch,
                       const profile_selection *selection, bool is_last)
{
    allowance_enter(&store->allowance);
    timeline_release(&store->timeline);
    allowance_leave();

    catalog target;
    catalog_init(&target);
    if (is_last)
        catalog_take(&target, store->descriptions.known.content);
    else
        catalog_copy(&target, store->descriptions.known.content);
    profile *result = target.content;
    method_naming naming = {&store->table, &store->instrumentation, .target = &target};
    scope_fini(&store->scope);
    scope_init(&store->scope, &store->table, selection, result);
    facts_select(&store->facts, store->stream, &store->table, &store->scope, result);
    result->losses.samples = store->timeline.sample_count;
    result->losses.frame_marks = store->frames.count;
    result->forgotten_count = store->descriptions.forgotten_count;
    result->input_bytes = store->allowance.input_bytes;
    result->narrowed =
        selection->thread || selection->function || profile_selection_needs_history(selection);
    result->counts_of_all =
        selection->thread || selection->task || counts_lack_process(&store->counts, &store->scope);
    select_counts(store, &naming, result);
    if (selection->function) /* it may go by short names and source files */
        dotnet_sources_describe(&store->sources, result);
    settle_counts(result, selection->function);
    select_measures(store, watch, &naming, selection);
    dotnet_sources_describe(&store->sources, result);
    select_spans(store, result);
    gauges_select(&store->gauges, &store->scope, result);
    naming_fini(&naming);
    if (!store->rows.keeps_history)
        bp_array_fini(&store->row_stacks);
    return catalog_finish(&target);
}

profile *profile_store_query(profile_store *store, const profile_selection *selection)
{
    return answer(store, NULL, selection ? selection : &(profile_selection){0}, false);
}

profile *profile_store_finish(profile_store *store, const profile_selection *selection)
{
    profile *result = answer(store, NULL, selection, true);
    profile_store_destroy(store);
    return result;
}

profile *profile_watch_update(profile_watch *watch, const profile_selection *selection)
{
    profile_destroy(watch->latest);
    watch->latest = answer(watch->store, watch, selection, false);
    scope_fini(&watch->scope);
    watch->scope = watch->store->scope;
    watch->store->scope = (query_scope){0};
    return watch->latest;
}

/* ---- Replays ---- */

typedef struct {
    const profile_store *store;
    bool amounts;
    trace_sample_handler *on_sample;
    void *user;
} sample_replay;

static void replay_entry(void *user, const row_entry *entry)
{
    const sample_replay *replay = user;
    const profile_store *store = replay->store;
    uint32_t stack =
        entry->row < store->row_stacks.count ? store->row_stacks.items[entry->row] : PROFILE_NONE;
    if (stack == PROFILE_NONE || !values_have_entry(&store->rows, &store->scope, entry))
        return;
    measure_id measure =
        rows_lane_at(&store->rows, store->rows.rows.items[entry->row].lane).measure;
    if ((measure != MEASURE_TIME) != replay->amounts || measure_table[measure].is_level)
        return;
    uint64_t coroutine = entry->task ? store->table.tasks.items[entry->task - 1].id : 0;
    replay->on_sample(replay->user,
                      &(trace_sample){stack, coroutine, entry->time_ns - store->scope.from_ns,
                                      entry->value, measure, entry->samples,
                                      process_table_task_name(&store->table, entry->task)});
}

static int check_replay(const profile_store *store, bool was_read, bp_error *error)
{
    if (!store->rows.keeps_history)
        return bp_fail(error, -EINVAL, "the trace was not opened for replay");
    return was_read ? 0 : bp_fail(error, -EIO, SPOOL_UNREADABLE);
}

int profile_store_replay(profile_store *store, bool amounts, trace_sample_handler *on_sample,
                         void *user, bp_error *error)
{
    sample_replay replay = {store, amounts, on_sample, user};
    bool was_read = rows_replay(&store->rows, &(replay_position){0}, store->scope.from_ns,
                                store->scope.until_ns, replay_entry, &replay);
    timeline_visit_open(&store->timeline, replay_entry, &replay);
    return check_replay(store, was_read, error);
}

typedef struct {
    const profile_store *store;
    trace_span_handler *on_span;
    void *user;
} span_replay;

static void replay_span(void *user, profile_span span, uint32_t task)
{
    const span_replay *replay = user;
    const query_scope *scope = &replay->store->scope;
    span.thread =
        span.thread < scope->threads.count ? scope->threads.items[span.thread] : PROFILE_NONE;
    span.start_ns -= scope->from_ns;
    if (span.thread != PROFILE_NONE)
        replay->on_span(replay->user, &span, process_table_task_name(&replay->store->table, task));
}

int profile_store_replay_spans(profile_store *store, bool pauses, trace_span_handler *on_span,
                               void *user, bp_error *error)
{
    bool was_read = spans_replay(pauses ? &store->pauses : &store->frames, &store->scope,
                                 replay_span, &(span_replay){store, on_span, user});
    return check_replay(store, was_read, error);
}

int profile_store_replay_counts(profile_store *store, trace_snapshot_handler *on_snapshot,
                                void *user, bp_error *error)
{
    return check_replay(store, counts_replay(&store->counts, &store->scope, on_snapshot, user),
                        error);
}

int profile_store_replay_readings(profile_store *store, trace_reading_handler *on_reading,
                                  void *user, bp_error *error)
{
    return check_replay(store, gauges_replay(&store->gauges, &store->scope, on_reading, user),
                        error);
}
