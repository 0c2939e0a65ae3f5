/* Adds the runs' weighted counts to the merged functions. */
#include "server/compare/merge_state.h"
#include "server/profile/pieces.h"

/* What ran must not look as if it never had, however small the weight. */
static void add_count(uint64_t *sum, uint64_t count, const merge_run *run)
{
    uint64_t scaled = merge_scale(count, run->input.weight);
    *sum = merge_sum(*sum, scaled == 0 && count > 0 ? 1 : scaled);
}

static void add_places(profile_places *merged, const profile_places *places, const merge_run *run)
{
    for (size_t index = 0; index < places->count; index++) {
        profile_early_exit *added = bp_array_push(merged);
        added->offset = places->items[index].offset;
        add_count(&added->count, places->items[index].count, run);
    }
}

/* Arms that follow from block counts are worked out, in case the sum says only what was covered. */
static void add_arms(profile_function *merged, const profile_function *function,
                     const merge_run *run)
{
    if (function->arm_counts.count == 0)
        return;
    piece_graph graph;
    piece_graph_init(&graph, function);
    for (size_t index = 0, arm = 0, link = 0; index < function->flow.count; index++) {
        profile_way_kind kind = function->flow.items[index].kind;
        if (kind < PROFILE_WAY_ARM_PROBED || arm == merged->arm_counts.count)
            continue;
        uint64_t count = function->arm_counts.items[arm];
        if (kind == PROFILE_WAY_ARM_REST) {
            while (link < graph.links.count && graph.links.items[link].kind != kind)
                link++;
            count = link < graph.links.count ? graph.links.items[link++].count : 0;
        }
        add_count(&merged->arm_counts.items[arm++], count, run);
    }
    piece_graph_fini(&graph);
}

static void add_labels(merge_state *state, const merge_run *run)
{
    for (size_t index = 0; index < run->source->labels.count; index++) {
        const profile_label *label = &run->source->labels.items[index];
        profile_label *merged = catalog_label(&state->catalog, label->name);
        for (size_t item = 0; item < label->changes.count; item++) {
            profile_change change = label->changes.items[item];
            change.function = run->functions.items[change.function];
            change.count = 0;
            add_count(&change.count, label->changes.items[item].count, run);
            if (change.function != PROFILE_NONE)
                *bp_array_push(&merged->changes) = change;
        }
    }
}

static void add_exits_and_edges(profile_function *merged, const profile_function *function,
                                const merge_run *run)
{
    add_places(&merged->early_exits, &function->early_exits, run);
    add_places(&merged->late_entries, &function->late_entries, run);
    add_places(&merged->unfinished, &function->unfinished, run);
    for (size_t index = 0; index < function->edges.count; index++) {
        profile_edge edge = function->edges.items[index];
        profile_edge *added = bp_array_push(&merged->edges);
        *added = (profile_edge){edge.from_offset, edge.to_offset, 0};
        add_count(&added->count, edge.count, run);
    }
    if (function->early_exits.count + function->late_entries.count + function->unfinished.count +
            function->edges.count >
        0)
        catalog_settle_counts(merged);
}

/* Sites are only listed here: the reader adds up those that are described twice. */
static void add_sites(profile_function *merged, const profile_function *function,
                      const merge_run *run)
{
    for (size_t index = 0; index < function->sites.count; index++) {
        const profile_site *site = &function->sites.items[index];
        profile_site *added = bp_array_push(&merged->sites);
        added->caller = run->functions.items[site->caller];
        added->offset = site->offset;
        add_count(&added->calls, site->calls, run);
        for (size_t block = 0; block < merged->blocks.count; block++)
            add_count(bp_array_push(&added->block_counts),
                      block < site->block_counts.count ? site->block_counts.items[block] : 0, run);
    }
}

static void add_instances(merge_state *state, uint32_t merged, const profile_function *function,
                          const merge_run *run)
{
    for (size_t index = 0; index < function->instances.count; index++) {
        const profile_instance *instance = &function->instances.items[index];
        profile_instance mapped = {.owner = instance->owner == PROFILE_NONE
                                                ? PROFILE_NONE
                                                : run->types.items[instance->owner]};
        for (size_t argument = 0; argument < instance->method_arguments.count; argument++)
            *bp_array_push(&mapped.method_arguments) =
                run->types.items[instance->method_arguments.items[argument]];
        catalog_add_instance(&state->catalog, merged, &mapped);
        bp_array_fini(&mapped.method_arguments);
    }
}

void merge_add_counts(merge_state *state, const merge_run *run)
{
    add_labels(state, run);
    for (size_t index = 0; index < run->source->functions.count; index++) {
        const profile_function *function = &run->source->functions.items[index];
        if (run->functions.items[index] == PROFILE_NONE)
            continue;
        profile_function *merged = &state->merged->functions.items[run->functions.items[index]];
        if (function->counts > merged->counts)
            merged->counts = function->counts;
        merged->total.samples += function->total.samples; /* only to know that it has some */
        merged->approximate |= function->approximate;
        add_count(&merged->calls, function->calls, run);
        for (size_t block = 0; block < function->blocks.count; block++)
            add_count(&merged->blocks.items[block].count, function->blocks.items[block].count, run);
        add_exits_and_edges(merged, function, run);
        add_arms(merged, function, run);
        add_sites(merged, function, run);
        add_instances(state, run->functions.items[index], function, run);
    }
}
