/* Encodes the merged counts: a snapshot for each label, and then all that had none. An id is an
 * index plus one. Snapshots are not gathered, since a second list of changes would replace the
 * first. */
#include "server/compare/merge_state.h"

enum { BATCH_CHANGES = 8000, PLACE_KINDS = PROFILE_UNFINISHED + 1 };

typedef struct {
    merge_state *state;
    uint64_t *first_counters; /* of each function; those of inlining sites follow the last entry */
    const char *label;
    size_t change_count;
    bp_counter_changes blocks, arms;
    BP_ARRAY(Bp__EarlyExit *) places[PLACE_KINDS];
} snapshot_draft;

static void write_snapshot(merge_state *state, Bp__Snapshot *snapshot)
{
    Bp__Record record = BP__RECORD__INIT;
    record.snapshot = snapshot;
    bp_write_record(&state->writer, state->now_ticks, &record);
    merge_drain(state);
}

static void flush_draft(snapshot_draft *draft)
{
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.label = (char *)draft->label;
    snapshot.changes = (ProtobufCBinaryData){draft->blocks.bytes.size, draft->blocks.bytes.bytes};
    snapshot.arm_changes = (ProtobufCBinaryData){draft->arms.bytes.size, draft->arms.bytes.bytes};
    snapshot.early_exits = draft->places[PROFILE_EARLY_EXIT].items;
    snapshot.n_early_exits = draft->places[PROFILE_EARLY_EXIT].count;
    snapshot.late_entries = draft->places[PROFILE_LATE_ENTRY].items;
    snapshot.n_late_entries = draft->places[PROFILE_LATE_ENTRY].count;
    snapshot.unfinished = draft->places[PROFILE_UNFINISHED].items;
    snapshot.n_unfinished = draft->places[PROFILE_UNFINISHED].count;
    write_snapshot(draft->state, &snapshot);
    bp_buffer_fini(&draft->blocks.bytes);
    bp_buffer_fini(&draft->arms.bytes);
    for (size_t kind = 0; kind < PLACE_KINDS; kind++) {
        for (size_t index = 0; index < draft->places[kind].count; index++)
            bp_free(NULL, draft->places[kind].items[index]);
        bp_array_fini(&draft->places[kind]);
    }
    *draft = (snapshot_draft){
        .state = draft->state, .first_counters = draft->first_counters, .label = draft->label};
}

/* Counters must come by rising number. */
static void add_counter(snapshot_draft *draft, uint64_t counter, bool is_arm, uint64_t count)
{
    if (count == 0)
        return;
    bp_counter_changes_add(is_arm ? &draft->arms : &draft->blocks, counter, count);
    if (++draft->change_count >= BATCH_CHANGES)
        flush_draft(draft);
}

static void add_place(snapshot_draft *draft, profile_change change)
{
    if (change.count == 0)
        return;
    Bp__EarlyExit place = BP__EARLY_EXIT__INIT;
    place.function = (uint64_t)change.function + 1;
    place.offset = change.where;
    place.count = change.count;
    *bp_array_push(&draft->places[change.kind]) = bp_copy(NULL, &place, sizeof place);
    if (++draft->change_count >= BATCH_CHANGES)
        flush_draft(draft);
}

static uint64_t take(uint64_t *total, uint64_t part)
{
    part = part < *total ? part : *total;
    *total -= part;
    return part;
}

/* ---- Labels ---- */

static int by_place(const void *left, const void *right)
{
    const profile_change *first = left, *second = right;
    if (first->function != second->function)
        return BP_COMPARE(first->function, second->function);
    return first->kind != second->kind ? BP_COMPARE(first->kind, second->kind)
                                       : BP_COMPARE(first->where, second->where);
}

/* Takes the change out of the function's totals, which are written afterwards. */
static void add_labelled(snapshot_draft *draft, profile_change change)
{
    profile_function *function = &draft->state->merged->functions.items[change.function];
    if (change.kind == PROFILE_COUNTER) {
        if (change.where < merge_counters_of(function))
            add_counter(draft, draft->first_counters[change.function] + change.where,
                        change.where > function->blocks.count,
                        take(profile_function_counter(function, change.where), change.count));
        return;
    }
    profile_places *places = profile_function_places(function, change.kind);
    for (size_t index = 0; index < places->count; index++) {
        if (places->items[index].offset == change.where) {
            change.count = take(&places->items[index].count, change.count);
            add_place(draft, change);
        }
    }
}

static void write_label(snapshot_draft *draft, profile_label *label)
{
    bp_array_sort(&label->changes, by_place);
    draft->label = label->name;
    for (size_t index = 0; index < label->changes.count;) {
        profile_change sum = label->changes.items[index++];
        for (; index < label->changes.count && by_place(&sum, &label->changes.items[index]) == 0;
             index++)
            sum.count = merge_sum(sum.count, label->changes.items[index].count);
        add_labelled(draft, sum);
    }
    flush_draft(draft);
    draft->label = "";
}

/* ---- The rest ---- */

static uint64_t site_counter(const profile_site *site, size_t counter)
{
    if (counter > site->block_counts.count)
        return 0;
    return counter == 0 ? site->calls : site->block_counts.items[counter - 1];
}

/* The reader adds the sites' counts to their function's again. */
static void add_function(snapshot_draft *draft, uint32_t index)
{
    profile_function *function = &draft->state->merged->functions.items[index];
    for (size_t counter = 0; counter < merge_counters_of(function); counter++) {
        uint64_t count = *profile_function_counter(function, counter);
        for (size_t site = 0; site < function->sites.count; site++)
            take(&count, site_counter(&function->sites.items[site], counter));
        add_counter(draft, draft->first_counters[index] + counter, counter > function->blocks.count,
                    count);
    }
    for (profile_change_kind kind = PROFILE_EARLY_EXIT; kind <= PROFILE_UNFINISHED; kind++) {
        const profile_places *places = profile_function_places(function, kind);
        for (size_t item = 0; item < places->count; item++)
            add_place(draft, (profile_change){index, kind, places->items[item].offset,
                                              .count = places->items[item].count});
    }
}

static void add_sites(snapshot_draft *draft, const profile_function *function,
                      uint64_t *next_counter)
{
    for (size_t site = 0; site < function->sites.count; site++)
        for (size_t counter = 0; counter < merge_counters_of(function); counter++)
            add_counter(draft, (*next_counter)++, false,
                        site_counter(&function->sites.items[site], counter));
}

static void write_edge(merge_state *state, const profile_edge *counted, uint64_t id)
{
    Bp__Edge edge = BP__EDGE__INIT;
    edge.function = id;
    edge.from_offset = counted->from_offset;
    edge.to_offset = counted->to_offset;
    edge.count = counted->count;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.n_edges = 1;
    snapshot.edges = (Bp__Edge *[]){&edge};
    write_snapshot(state, &snapshot);
}

static void write_instance(merge_state *state, const profile_instance *instance, uint64_t id)
{
    BP_ARRAY(uint64_t) arguments = {0};
    for (size_t index = 0; index < instance->method_arguments.count; index++)
        *bp_array_push(&arguments) = (uint64_t)instance->method_arguments.items[index] + 1;
    Bp__Instance message = BP__INSTANCE__INIT;
    message.owner = instance->owner == PROFILE_NONE ? 0 : (uint64_t)instance->owner + 1;
    message.n_method_arguments = arguments.count;
    message.method_arguments = arguments.items;
    Bp__FunctionInstance of_function = BP__FUNCTION_INSTANCE__INIT;
    of_function.function = id;
    of_function.instance = &message;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.n_instances = 1;
    snapshot.instances = (Bp__FunctionInstance *[]){&of_function};
    write_snapshot(state, &snapshot);
    bp_array_fini(&arguments);
}

static void write_details(merge_state *state, const profile_function *function, uint64_t id)
{
    for (size_t index = 0; index < function->edges.count; index++)
        write_edge(state, &function->edges.items[index], id);
    for (size_t index = 0; index < function->instances.count; index++)
        write_instance(state, &function->instances.items[index], id);
    if (function->approximate) {
        Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
        snapshot.n_approximate_functions = 1;
        snapshot.approximate_functions = &id;
        write_snapshot(state, &snapshot);
    }
}

void merge_write_counts(merge_state *state)
{
    profile *merged = state->merged;
    size_t count = merged->functions.count;
    uint64_t *first_counters = bp_allocate(NULL, (count + 1) * sizeof *first_counters);
    for (size_t index = 0; index < count; index++)
        first_counters[index + 1] =
            first_counters[index] + merge_counters_of(&merged->functions.items[index]);
    snapshot_draft draft = {.state = state, .first_counters = first_counters, .label = ""};
    for (size_t index = 0; index < merged->labels.count; index++)
        write_label(&draft, &merged->labels.items[index]);
    for (uint32_t index = 0; index < count; index++)
        add_function(&draft, index);
    for (size_t index = 0; index < count; index++)
        add_sites(&draft, &merged->functions.items[index], &first_counters[count]);
    flush_draft(&draft);
    for (size_t index = 0; index < count; index++)
        write_details(state, &merged->functions.items[index], index + 1);
    bp_free(NULL, first_counters);
}
