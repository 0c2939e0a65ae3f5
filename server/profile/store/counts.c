#include "server/profile/store/counts.h"

void counts_fini(count_table *table)
{
    bp_array_fini(&table->changes);
    spool_fini(&table->history);
}

static void add_changes(profile *content, const trace_snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->change_count; index++) {
        const profile_change *change = &snapshot->changes[index];
        catalog_add_change(&content->functions.items[change->function], change);
        if (snapshot->label != PROFILE_NONE && change->kind != PROFILE_EDGE)
            catalog_add_to_label(&content->labels.items[snapshot->label], change);
    }
}

/* ---- Reading a snapshot ---- */

typedef struct {
    count_table *table;
    const description_table *descriptions;
    const traced_process *process;
} snapshot_reading;

/* The counters of a mode that we do not know have no owner, and are skipped. */
static bool read_counters(const snapshot_reading *reading, ProtobufCBinaryData bytes)
{
    bp_cursor changes = bp_cursor_over(bytes.data, bytes.len);
    const range_entry *owner = NULL;
    uint64_t increase = 0;
    for (uint64_t counter = UINT64_MAX; bp_counter_changes_next(&changes, &counter, &increase);) {
        if (!owner || counter < owner->first || counter > owner->last)
            owner = range_tree_find(&reading->process->counters, counter, counter);
        if (!owner && !reading->process->has_odd_counts)
            return false;
        if (!owner)
            continue;
        const described_function *described = &reading->descriptions->described.items[owner->value];
        *bp_array_push(&reading->table->changes) =
            (profile_change){described->function, PROFILE_COUNTER,
                             (uint32_t)(counter - owner->first), increase, .site = described->site};
    }
    return !changes.failed;
}

static bool read_place(const snapshot_reading *reading, uint64_t function, profile_change change)
{
    const described_function *described =
        descriptions_find(reading->descriptions, reading->process, function);
    if (!described)
        return false;
    change.function = described->function;
    change.site = PROFILE_NONE;
    const profile *known = reading->descriptions->known.content;
    if (!reading->process->has_odd_counts ||
        known->functions.items[change.function].counts != PROFILE_COUNTS_NONE)
        *bp_array_push(&reading->table->changes) = change;
    return true;
}

static bool read_places(const snapshot_reading *reading, profile_change_kind kind,
                        Bp__EarlyExit *const *places, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (!read_place(reading, places[index]->function,
                        (profile_change){.kind = kind,
                                         .where = places[index]->offset,
                                         .count = places[index]->count}))
            return false;
    return true;
}

static bool read_snapshot(const snapshot_reading *reading, const Bp__Snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->n_edges; index++) {
        const Bp__Edge *edge = snapshot->edges[index];
        if (!read_place(reading, edge->function,
                        (profile_change){.kind = PROFILE_EDGE,
                                         .where = edge->from_offset,
                                         .count = edge->count,
                                         .to_offset = edge->to_offset}))
            return false;
    }
    return read_counters(reading, snapshot->changes) &&
           read_counters(reading, snapshot->arm_changes) &&
           read_places(reading, PROFILE_EARLY_EXIT, snapshot->early_exits,
                       snapshot->n_early_exits) &&
           read_places(reading, PROFILE_LATE_ENTRY, snapshot->late_entries,
                       snapshot->n_late_entries) &&
           read_places(reading, PROFILE_UNFINISHED, snapshot->unfinished, snapshot->n_unfinished);
}

/* ---- The history. PROFILE_NONE is written as 0, and other indexes as one more. ---- */

static void note(count_table *table, uint32_t process, const trace_snapshot *snapshot)
{
    spool *history = &table->history;
    const uint64_t heading[] = {process,
                                snapshot->pid,
                                snapshot->early_ns,
                                snapshot->from_ns,
                                snapshot->until_ns,
                                snapshot->label + 1,
                                snapshot->change_count};
    spool_put_numbers(history, heading, BP_COUNT_OF(heading));
    for (size_t index = 0; index < snapshot->change_count; index++) {
        const profile_change *change = &snapshot->changes[index];
        const description_table *descriptions = table->descriptions;
        bool is_arm = change->where >
                      descriptions->known.content->functions.items[change->function].blocks.count;
        const uint64_t numbers[] = {descriptions->serials.items[change->function],
                                    change->kind << 1 | is_arm,
                                    change->where,
                                    change->count,
                                    change->site + 1,
                                    change->to_offset};
        spool_put_numbers(history, numbers, BP_COUNT_OF(numbers));
    }
}

const char *counts_add(count_table *table, const traced_process *process,
                       const Bp__Snapshot *snapshot, trace_snapshot taken)
{
    description_table *descriptions = table->descriptions;
    table->changes.count = 0;
    if (!read_snapshot(&(snapshot_reading){table, descriptions, process}, snapshot))
        return "a snapshot counts what was never described";
    profile *known = descriptions->known.content;
    taken.label = PROFILE_NONE;
    taken.changes = table->changes.items;
    taken.change_count = table->changes.count;
    if (snapshot->label[0]) {
        const profile_label *label = catalog_label(&descriptions->known, snapshot->label);
        taken.label = (uint32_t)(label - known->labels.items);
    }
    add_changes(known, &taken);
    if (table->keeps_history)
        note(table, process->index, &taken);
    table->has_snapshot = true;
    if (taken.until_ns > table->latest_ns) /* a merge's are not in order */
        table->latest_ns = taken.until_ns;
    return NULL;
}

/* False if nothing is left of it, since its function was forgotten. */
static bool recall_change(const count_table *table, bp_cursor *rest, profile_change *change)
{
    change->function = descriptions_with_serial(table->descriptions, bp_cursor_varint(rest));
    uint64_t kind_and_arm = bp_cursor_varint(rest);
    change->kind = (profile_change_kind)(kind_and_arm >> 1);
    change->where = (uint32_t)bp_cursor_varint(rest);
    change->count = bp_cursor_varint(rest);
    change->site = (uint32_t)bp_cursor_varint(rest) - 1;
    change->to_offset = (uint32_t)bp_cursor_varint(rest);
    return change->function != PROFILE_NONE ||
           descriptions_fold_change(table->descriptions, change, kind_and_arm & 1);
}

bool counts_lack_process(const count_table *table, const query_scope *scope)
{
    return scope->process_count == 0 && !(table->has_merged_pids && scope->pid != 0);
}

static bool has_process(const count_table *table, const query_scope *scope, uint64_t process,
                        uint64_t pid)
{
    return process < scope->processes.count &&
           (scope->processes.items[process] || counts_lack_process(table, scope) ||
            (scope->process_count == 0 && pid == scope->pid));
}

bool counts_replay(const count_table *table, const query_scope *scope,
                   trace_snapshot_handler *on_snapshot, void *user)
{
    BP_ARRAY(profile_change) changes = {0};
    spool_reader *reader = spool_read(&table->history);
    for (bp_cursor *rest = &reader->rest; spool_reader_has_entry(reader); changes.count = 0) {
        uint64_t process = bp_cursor_varint(rest);
        uint64_t pid = bp_cursor_varint(rest);
        uint64_t early_ns = bp_cursor_varint(rest);
        uint64_t from_ns = bp_cursor_varint(rest);
        uint64_t until_ns = bp_cursor_varint(rest);
        uint32_t label = (uint32_t)bp_cursor_varint(rest) - 1;
        for (uint64_t left = bp_cursor_varint(rest); left > 0 && spool_reader_has_entry(reader);
             left--)
            if (!recall_change(table, rest, bp_array_push(&changes)))
                changes.count--;
        if (has_process(table, scope, process, pid) && from_ns >= scope->from_ns &&
            until_ns <= scope->until_ns && (early_ns == 0 || !scope_has_range(scope)))
            on_snapshot(user,
                        &(trace_snapshot){from_ns - scope->from_ns, until_ns - scope->from_ns,
                                          label, changes.items, changes.count, early_ns, pid});
    }
    bp_array_fini(&changes);
    return spool_reader_finish(reader);
}

/* ---- Selecting ---- */

static bool are_narrowed(const count_table *table, const query_scope *scope)
{
    return scope_has_range(scope) ||
           (!counts_lack_process(table, scope) && scope->process_count < scope->processes.count);
}

static void add_selected(void *user, const trace_snapshot *snapshot)
{
    profile *result = user;
    add_changes(result, snapshot);
    if (snapshot->from_ns < result->counts_from_ns)
        result->counts_from_ns = snapshot->from_ns;
    if (snapshot->until_ns > result->counts_until_ns)
        result->counts_until_ns = snapshot->until_ns;
}

bool counts_select(const count_table *table, const query_scope *scope, profile *result)
{
    if (!are_narrowed(table, scope)) {
        result->counts_until_ns = table->latest_ns;
        return table->has_snapshot;
    }
    catalog_clear_counts(result);
    result->counts_from_ns = UINT64_MAX;
    bool applies =
        counts_replay(table, scope, add_selected, result) && result->counts_from_ns < UINT64_MAX;
    result->counts_from_ns = applies ? scope->from_ns + result->counts_from_ns : 0;
    result->counts_until_ns = applies ? scope->from_ns + result->counts_until_ns : 0;
    return applies;
}
