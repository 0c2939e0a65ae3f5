/* Re-encodes a run's snapshots, each at its own time. */
#include "server/compare/merge_state.h"
#include "server/profile/pieces.h"

typedef struct {
    uint64_t counter; /* in the output */
    bool is_arm;
    uint64_t increase;
} counter_change;

/* Makes one snapshot after another. Its lists own their messages. */
typedef struct {
    merge_state *state;
    const merge_run *run;
    bool *is_in_snapshot; /* by the run's function */
    merge_table totals;   /* of each thing counted so far, if there is a weight */
    BP_ARRAY(counter_change) counters;
    BP_ARRAY(void *) lists[PROFILE_EDGE + 1];
    BP_ARRAY(uint64_t) approximate;
} snapshot_draft;

/* What ran must not look as if it never had, however small the weight. */
static uint64_t scale_count(uint64_t count, double weight)
{
    uint64_t scaled = merge_scale(count, weight);
    return scaled == 0 && count > 0 ? 1 : scaled;
}

/* The total is rounded, and not each part. */
static uint64_t weigh(snapshot_draft *draft, const profile_change *change)
{
    double weight = draft->run->input->weight;
    if (weight == 1)
        return change->count;
    uint32_t key[] = {change->function, change->kind, change->where, change->site,
                      change->to_offset};
    uint64_t *total = merge_table_at(&draft->totals, key, sizeof key, 0);
    uint64_t before = scale_count(*total, weight);
    *total = units_sum(*total, change->count);
    return scale_count(*total, weight) - before;
}

static uint64_t first_counter_of(const snapshot_draft *draft, uint32_t function, uint32_t site)
{
    const merge_run *run = draft->run;
    uint32_t merged = run->functions.items[function];
    if (site == PROFILE_NONE)
        return draft->state->entries.items[merged].first_counter;
    const profile_site *place = &run->source->functions.items[function].sites.items[site];
    return merge_describe_site(draft->state, merged, run->functions.items[place->caller],
                               place->offset);
}

static void add_change(snapshot_draft *draft, profile_change change)
{
    const merge_state *state = draft->state;
    uint32_t merged = draft->run->functions.items[change.function];
    uint64_t count = weigh(draft, &change);
    if ((count == 0 && change.kind != PROFILE_EDGE) || merged == PROFILE_NONE)
        return;
    if (change.kind == PROFILE_COUNTER) {
        if (change.where < state->entries.items[merged].counter_count)
            *bp_array_push(&draft->counters) = (counter_change){
                first_counter_of(draft, change.function, change.site) + change.where,
                change.where > state->merged->functions.items[merged].blocks.count, count};
    } else if (change.kind == PROFILE_EDGE) {
        Bp__Edge edge = {((Bp__Edge)BP__EDGE__INIT).base, merged + 1, change.where,
                         change.to_offset, count};
        *bp_array_push(&draft->lists[PROFILE_EDGE]) = bp_copy(NULL, &edge, sizeof edge);
    } else {
        Bp__EarlyExit place = {((Bp__EarlyExit)BP__EARLY_EXIT__INIT).base, merged + 1, change.where,
                               count};
        *bp_array_push(&draft->lists[change.kind]) = bp_copy(NULL, &place, sizeof place);
    }
}

static int by_counter(const void *left, const void *right)
{
    return BP_COMPARE(((const counter_change *)left)->counter,
                      ((const counter_change *)right)->counter);
}

/* Two of the run's functions may be one in the output. */
static void pack_counters(snapshot_draft *draft, bp_counter_changes packed[2])
{
    bp_array_sort(&draft->counters, by_counter);
    const counter_change *all = draft->counters.items;
    for (size_t index = 0; index < draft->counters.count;) {
        counter_change sum = all[index++];
        for (; index < draft->counters.count && all[index].counter == sum.counter; index++)
            sum.increase = units_sum(sum.increase, all[index].increase);
        bp_counter_changes_add(&packed[sum.is_arm], sum.counter, sum.increase);
    }
    draft->counters.count = 0;
}

static void write_draft(snapshot_draft *draft, Bp__Snapshot snapshot, const trace_snapshot *taken)
{
    bp_counter_changes packed[2] = {0};
    pack_counters(draft, packed);
    uint64_t start = merge_ticks_at(draft->run, taken->from_ns);
    uint64_t early = merge_scale(taken->early_ns, draft->run->input->weight);
    snapshot.start = early < start ? start - early : 1; /* 0 would be no start */
    snapshot.pid = taken->pid;
    snapshot.changes = (ProtobufCBinaryData){packed[0].bytes.size, packed[0].bytes.bytes};
    snapshot.arm_changes = (ProtobufCBinaryData){packed[1].bytes.size, packed[1].bytes.bytes};
    snapshot.early_exits = (Bp__EarlyExit **)draft->lists[PROFILE_EARLY_EXIT].items;
    snapshot.n_early_exits = draft->lists[PROFILE_EARLY_EXIT].count;
    snapshot.late_entries = (Bp__EarlyExit **)draft->lists[PROFILE_LATE_ENTRY].items;
    snapshot.n_late_entries = draft->lists[PROFILE_LATE_ENTRY].count;
    snapshot.unfinished = (Bp__EarlyExit **)draft->lists[PROFILE_UNFINISHED].items;
    snapshot.n_unfinished = draft->lists[PROFILE_UNFINISHED].count;
    snapshot.edges = (Bp__Edge **)draft->lists[PROFILE_EDGE].items;
    snapshot.n_edges = draft->lists[PROFILE_EDGE].count;
    merge_write_record(draft->state, merge_ticks_at(draft->run, taken->until_ns),
                       (Bp__Record){.snapshot = &snapshot});
    bp_buffer_fini(&packed[0].bytes);
    bp_buffer_fini(&packed[1].bytes);
    for (size_t kind = 0; kind < BP_COUNT_OF(draft->lists); kind++) {
        for (size_t index = 0; index < draft->lists[kind].count; index++)
            bp_free(NULL, draft->lists[kind].items[index]);
        bp_array_fini(&draft->lists[kind]);
    }
}

static void on_snapshot(void *user, const trace_snapshot *taken)
{
    snapshot_draft *draft = user;
    for (size_t index = 0; index < taken->change_count; index++) {
        draft->is_in_snapshot[taken->changes[index].function] = true;
        add_change(draft, taken->changes[index]);
    }
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    if (taken->label != PROFILE_NONE)
        snapshot.label = draft->run->source->labels.items[taken->label].name;
    write_draft(draft, snapshot, taken);
}

/* ---- What belongs to the run as a whole ---- */

static void add_counter(snapshot_draft *draft, uint32_t function, size_t where, uint64_t count)
{
    add_change(draft, (profile_change){function, PROFILE_COUNTER, (uint32_t)where, count,
                                       .site = PROFILE_NONE});
}

/* .NET's own counts come in no snapshot. */
static void add_totals(snapshot_draft *draft, uint32_t index, const profile_function *function)
{
    add_counter(draft, index, 0, function->calls);
    for (size_t block = 0; block < function->blocks.count; block++)
        add_counter(draft, index, 1 + block, function->blocks.items[block].count);
    for (size_t item = 0; item < function->edges.count; item++) {
        profile_edge edge = function->edges.items[item];
        add_change(draft, (profile_change){index, PROFILE_EDGE, edge.from_offset, edge.count,
                                           PROFILE_NONE, edge.to_offset});
    }
}

/* Some arms follow from exact block counts, which a sum that says only what was covered lacks. */
static void add_derived_arms(snapshot_draft *draft, uint32_t index,
                             const profile_function *function)
{
    piece_graph graph;
    piece_graph_init(&graph, function);
    piece_graph_link(&graph, function);
    size_t link = 0;
    for (size_t way = 0, arm = 0; way < function->flow.count && arm < function->arm_counts.count;
         way++) {
        profile_way_kind kind = function->flow.items[way].kind;
        while (kind == PROFILE_WAY_ARM_REST && link < graph.links.count &&
               graph.links.items[link].kind != kind)
            link++;
        if (kind == PROFILE_WAY_ARM_REST && link < graph.links.count) {
            uint64_t derived = graph.links.items[link++].count;
            if (derived > function->arm_counts.items[arm])
                add_counter(draft, index, 1 + function->blocks.count + arm,
                            derived - function->arm_counts.items[arm]);
        }
        arm += kind >= PROFILE_WAY_ARM_PROBED;
    }
    piece_graph_fini(&graph);
}

static void write_instance(const snapshot_draft *draft, uint64_t id,
                           const profile_instance *instance)
{
    const uint32_t *types = draft->run->types.items;
    BP_ARRAY(uint64_t) arguments = {0};
    for (size_t index = 0; index < instance->method_arguments.count; index++)
        *bp_array_push(&arguments) = (uint64_t)types[instance->method_arguments.items[index]] + 1;
    Bp__Instance message = BP__INSTANCE__INIT;
    message.owner = instance->owner == PROFILE_NONE ? 0 : (uint64_t)types[instance->owner] + 1;
    message.n_method_arguments = arguments.count;
    message.method_arguments = arguments.items;
    Bp__FunctionInstance of_function = BP__FUNCTION_INSTANCE__INIT;
    of_function.function = id;
    of_function.instance = &message;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.n_instances = 1;
    snapshot.instances = (Bp__FunctionInstance *[]){&of_function};
    merge_write_record(draft->state, draft->run->start_ticks, (Bp__Record){.snapshot = &snapshot});
    bp_array_fini(&arguments);
}

static void add_function(snapshot_draft *draft, uint32_t index)
{
    const profile_function *function = &draft->run->source->functions.items[index];
    uint64_t id = (uint64_t)draft->run->functions.items[index] + 1;
    if (!draft->is_in_snapshot[index])
        add_totals(draft, index, function);
    if (draft->state->merged->covered && function->arm_counts.count > 0)
        add_derived_arms(draft, index, function);
    for (uint32_t site = 0; site < function->sites.count; site++)
        first_counter_of(draft, index, site);
    for (size_t item = 0; item < function->instances.count; item++)
        write_instance(draft, id, &function->instances.items[item]);
    if (function->approximate)
        *bp_array_push(&draft->approximate) = id;
}

int merge_write_counts(merge_state *state, const merge_run *run, bp_error *error)
{
    const profile *source = run->source;
    snapshot_draft draft = {state, run,
                            .is_in_snapshot = bp_allocate(NULL, source->functions.count + 1)};
    int status =
        profile_store_replay_counts(trace_file_store(run->trace), on_snapshot, &draft, error);
    for (uint32_t index = 0; index < source->functions.count; index++)
        if (run->functions.items[index] != PROFILE_NONE)
            add_function(&draft, index);
    Bp__Snapshot rest = BP__SNAPSHOT__INIT;
    rest.n_approximate_functions = draft.approximate.count;
    rest.approximate_functions = draft.approximate.items;
    if (draft.counters.count + draft.lists[PROFILE_EDGE].count + draft.approximate.count > 0)
        write_draft(&draft, rest,
                    &(trace_snapshot){.until_ns = source->duration_ns, .pid = source->pid});
    bp_free(NULL, draft.is_in_snapshot);
    merge_table_fini(&draft.totals);
    bp_array_fini(&draft.counters);
    bp_array_fini(&draft.approximate);
    return status;
}
