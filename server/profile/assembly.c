/* Makes a profile of what the builder has gathered: names the spots, selects, and sums up. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "server/profile/missing_frames.h"
#include "server/profile/naming.h"
#include "server/profile/sums.h"
#include "server/support/units.h"

#define DOTNET_MAX_STACK_DEPTH 100
#define KERNEL_PID 0

/* The frames of one or more stacks. */
typedef struct {
    profile_sum time;
    uint32_t first_row; /* of a chain of the selected rows that have these frames */
    bool selected;
    bool cut;
} frame_list;

typedef struct {
    profile_builder *builder;
    profile *result;
    catalog catalog;
    method_naming naming;
    uint32_t unresolved; /* the function "?", or PROFILE_NONE */
    bp_map locations;    /* function and offset to the location */
    profile_indexes spot_locations;
    profile_indexes threads; /* the profile's for each of the timeline's, or PROFILE_NONE */
    BP_ARRAY(bool) matches;  /* for each function so far, whether the selection names it */
    bp_intern list_keys;
    BP_ARRAY(frame_list) lists;
    profile_indexes path_lists;
    profile_indexes scratch;
} assembly;

static char *copy_or(const char *text, const char *otherwise)
{
    return text || otherwise ? bp_copy_string(NULL, text ? text : otherwise) : NULL;
}

/* ---- Locations ---- */

static uint32_t unresolved_function(assembly *work)
{
    if (work->unresolved == PROFILE_NONE) {
        work->unresolved = (uint32_t)work->result->functions.count;
        uint32_t module =
            catalog_add_module(&work->catalog, &(profile_module){.path = "", .name = "?"});
        *bp_array_push(&work->result->functions) =
            (profile_function){.module = module,
                               .name = bp_copy_string(NULL, "?"),
                               .kind = PROFILE_FUNCTION_UNRESOLVED};
    }
    return work->unresolved;
}

/* A machine-wide trace describes the kernel once, for all its processes. */
static const code_range *code_at(const profile_builder *builder, const code_spot *spot)
{
    uint32_t code = spot->code;
    uint32_t kernel = index_for_id(&builder->process_indexes, KERNEL_PID);
    if (code == PROFILE_NONE && builder->machine_wide && kernel != PROFILE_NONE) {
        const range_entry *shared = range_tree_find(
            &builder->processes.items[kernel]->space.present, spot->address, spot->address);
        code = shared ? shared->value : PROFILE_NONE;
    }
    return code == PROFILE_NONE ? NULL : &builder->timeline.code.codes.items[code];
}

static profile_location place_of(assembly *work, const code_spot *spot)
{
    const profile_builder *builder = work->builder;
    const code_range *code = code_at(builder, spot);
    if (!code)
        return (profile_location){unresolved_function(work), PROFILE_NONE, 0};
    uint32_t index =
        index_for_id(&builder->processes.items[code->process]->record_functions, code->method_id);
    if (index == PROFILE_NONE)
        return (profile_location){naming_function(&work->naming, code->method), PROFILE_NONE, 0};
    const described_function *described = &builder->records.described.items[index];
    const profile_function *function = &work->result->functions.items[described->function];
    uint64_t offset = spot->address - described->address;
    if (function->kind != PROFILE_FUNCTION_CODE || offset >= function->code_size)
        return (profile_location){described->function, PROFILE_NONE, 0};
    return (profile_location){described->function, (uint32_t)offset,
                              profile_function_line_at(function, (uint32_t)offset)};
}

static uint32_t location_of(assembly *work, uint32_t spot)
{
    uint32_t *known = &work->spot_locations.items[spot];
    if (*known != PROFILE_NONE)
        return *known;
    profile_location place = place_of(work, &work->builder->timeline.code.spots.items[spot]);
    uint64_t *index =
        bp_map_insert(&work->locations, (uint64_t)place.function << 32 | place.offset);
    if (work->locations.count > work->result->locations.count) {
        *index = work->result->locations.count;
        *bp_array_push(&work->result->locations) = place;
    }
    return *known = (uint32_t)*index;
}

/* ---- Selection ---- */

static bool selects_function(assembly *work, uint32_t function)
{
    const char *glob = work->builder->selection.function;
    if (!glob)
        return true;
    while (work->matches.count <= function) {
        const profile_function *next = &work->result->functions.items[work->matches.count];
        bool matches = profile_function_matches(work->result, next, glob);
        *bp_array_push(&work->matches) = matches;
    }
    return work->matches.items[function];
}

/* A native function has a counter like any other, but few hosts probe native calls. */
static void settle_counts(assembly *work)
{
    for (uint32_t index = 0; index < work->result->functions.count; index++) {
        profile_function *function = &work->result->functions.items[index];
        catalog_settle_counts(function);
        if (work->result->counts_missing || !selects_function(work, index) ||
            (function->kind == PROFILE_FUNCTION_NATIVE && function->calls == 0))
            profile_function_drop_counts(function);
    }
}

static bool selects_thread(const profile_selection *selection, uint64_t id, const char *name)
{
    uint64_t wanted = 0;
    if (!selection->thread)
        return true;
    return (units_parse_count(selection->thread, &wanted) && wanted == id) ||
           bp_glob_matches(selection->thread, name);
}

static void add_threads(assembly *work)
{
    const profile_builder *builder = work->builder;
    profile_indexes_reset(&work->threads, builder->timeline.threads.count);
    for (size_t index = 0; index < work->threads.count; index++) {
        const traced_thread *thread = &builder->timeline.threads.items[index];
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, "Thread %" PRIu64, thread->id);
        const char *name = thread->name ? thread->name : unnamed;
        if (!selects_thread(&builder->selection, thread->id, name))
            continue;
        work->threads.items[index] = (uint32_t)work->result->threads.count;
        *bp_array_push(&work->result->threads) = (profile_thread){
            thread->id, builder->processes.items[thread->process]->pid, bp_copy_string(NULL, name)};
        work->result->frame_count += thread->frame_count;
        work->result->frame_ns += thread->frame_ns;
    }
}

/* ---- Stacks ---- */

static uint32_t function_at(const assembly *work, uint32_t location)
{
    return work->result->locations.items[location].function;
}

static bool is_cut(const assembly *work, const profile_indexes *locations)
{
    const profile_builder *builder = work->builder;
    if (locations->count == 0)
        return false;
    uint32_t outermost = function_at(work, locations->items[locations->count - 1]);
    return strcmp(work->result->functions.items[outermost].name, MISSING_FRAMES_NAME) == 0 ||
           (locations->count == DOTNET_MAX_STACK_DEPTH && !builder->own_stream &&
            !builder->machine_wide);
}

static uint32_t list_of(assembly *work, uint32_t path)
{
    if (work->path_lists.items[path] != PROFILE_NONE)
        return work->path_lists.items[path];
    bp_cursor spots = {0};
    spots.next = bp_intern_key(&work->builder->timeline.paths, path, &spots.left);
    profile_indexes *locations = &work->scratch;
    bool selected = !work->builder->selection.function;
    locations->count = 0;
    while (spots.left > 0 && bp_array_reserve(locations, locations->count + 1)) {
        uint32_t location = location_of(work, (uint32_t)bp_cursor_varint(&spots));
        locations->items[locations->count++] = location;
        selected = selected || selects_function(work, function_at(work, location));
    }
    bool added = false;
    uint32_t list = bp_intern_add(&work->list_keys, locations->items,
                                  locations->count * sizeof *locations->items, &added);
    if (added)
        *bp_array_push(&work->lists) = (frame_list){
            .first_row = PROFILE_NONE, .selected = selected, .cut = is_cut(work, locations)};
    return work->path_lists.items[path] = list;
}

static void chain_rows(assembly *work, profile_indexes *links)
{
    const sample_timeline *timeline = &work->builder->timeline;
    profile_indexes_reset(&work->spot_locations, timeline->code.spots.count);
    profile_indexes_reset(&work->path_lists, timeline->paths.count);
    profile_indexes_reset(links, timeline->rows.count);
    for (uint32_t index = 0; index < links->count; index++) {
        const sample_row *row = &timeline->rows.items[index];
        if (work->threads.items[row->thread] == PROFILE_NONE || (row->samples == 0 && row->ns == 0))
            continue;
        uint32_t number = list_of(work, row->path);
        frame_list *list = &work->lists.items[number];
        if (list->selected) {
            links->items[index] = list->first_row;
            list->first_row = index;
        }
    }
}

/* Adds up a list's rows by thread and state, and replaces each row's link with its stack.
 * `latest` has the latest stack of each thread and state. */
static void add_list_stacks(assembly *work, uint32_t number, profile_indexes *links,
                            profile_indexes *latest)
{
    profile *result = work->result;
    frame_list *list = &work->lists.items[number];
    size_t first_stack = result->measures[MEASURE_TIME].stacks.count;
    size_t size = 0;
    const uint32_t *locations = bp_intern_key(&work->list_keys, number, &size);
    for (uint32_t index = list->first_row, next = 0; index != PROFILE_NONE; index = next) {
        const sample_row *row = &work->builder->timeline.rows.items[index];
        profile_stack share = {locations,
                               (uint32_t)(size / sizeof *locations),
                               work->threads.items[row->thread],
                               row->waiting,
                               list->cut,
                               .samples = row->samples,
                               .ns = row->ns};
        uint32_t *stack = &latest->items[2 * share.thread + share.waiting];
        if (*stack == PROFILE_NONE || *stack < first_stack) {
            *stack = (uint32_t)result->measures[MEASURE_TIME].stacks.count;
            *bp_array_push(&result->measures[MEASURE_TIME].stacks) = share;
        } else {
            result->measures[MEASURE_TIME].stacks.items[*stack].samples += share.samples;
            result->measures[MEASURE_TIME].stacks.items[*stack].ns += share.ns;
        }
        profile_sum_add(&list->time, &share);
        next = links->items[index];
        links->items[index] = *stack;
    }
}

static void add_stacks(assembly *work, profile_indexes *row_stacks)
{
    profile_indexes links = {0};
    chain_rows(work, &links);
    profile_indexes_reset(&work->scratch, 2 * work->result->threads.count);
    for (uint32_t number = 0; number < work->lists.count; number++)
        add_list_stacks(work, number, &links, &work->scratch);
    if (row_stacks)
        *row_stacks = links;
    else
        bp_array_fini(&links);
}

static void sum_up(assembly *work)
{
    profile *result = work->result;
    for (uint32_t list = 0; list < work->lists.count; list++) {
        const profile_sum *time = &work->lists.items[list].time;
        size_t size = 0;
        const uint32_t *locations = bp_intern_key(&work->list_keys, list, &size);
        profile_sum_merge(&result->time, time);
        result->cut_stack_samples += work->lists.items[list].cut ? time->samples : 0;
        bool unresolved = false;
        for (size_t index = 0; index < size / sizeof *locations; index++)
            unresolved |= function_at(work, locations[index]) == work->unresolved;
        result->unresolved_samples += unresolved ? time->samples : 0;
    }
    result->measures[MEASURE_TIME].recorded = result->sampled;
    result->measures[MEASURE_TIME].sum = result->time;
    sums_show_measure(result, work->builder->selection.measure,
                      work->builder->selection.folds_idle);
}

/* ---- The rest ---- */

static int by_start(const void *left, const void *right)
{
    const profile_span *first = left;
    const profile_span *second = right;
    return first->start_ns != second->start_ns ? BP_COMPARE(first->start_ns, second->start_ns)
                                               : BP_COMPARE(first->thread, second->thread);
}

static void add_frames(assembly *work)
{
    const profile *known = work->builder->records.known.content;
    uint64_t origin_ns = work->builder->origin_ns;
    for (size_t index = 0; index < known->frames.count; index++) {
        profile_span frame = known->frames.items[index];
        frame.thread = work->threads.items[frame.thread];
        if (frame.thread == PROFILE_NONE)
            continue;
        frame.name = bp_copy_string(NULL, frame.name);
        frame.start_ns = frame.start_ns > origin_ns ? frame.start_ns - origin_ns : 0;
        *bp_array_push(&work->result->frames) = frame;
    }
    bp_array_sort(&work->result->frames, by_start);
}

static char *cut_reason_of(const profile_builder *builder, const bp_reader_progress *progress)
{
    const char *known =
        builder->damage ? builder->damage : builder->records.known.content->cut_reason;
    if (known || progress->ended)
        return copy_or(known, NULL);
    bp_buffer reason = {0};
    if (progress->bytes > progress->whole_bytes)
        bp_buffer_printf(&reason, "it ends inside the block at byte offset %" PRIu64,
                         progress->whole_bytes);
    else
        bp_buffer_printf(&reason, "it has no end marker at byte offset %" PRIu64, progress->bytes);
    return bp_buffer_take_text(&reason);
}

static void add_facts(const profile_builder *builder, profile *result)
{
    const profile *known = builder->records.known.content;
    const profile_selection *selection = &builder->selection;
    bp_reader_progress progress = bp_reader_get_progress(builder->reader);
    uint64_t end_ns = selection->until_ns && selection->until_ns < builder->end_ns
                          ? selection->until_ns
                          : builder->end_ns;
    const char *producer = builder->own_stream ? "Blockpipe provider" : ".NET";
    result->runtime = copy_or(known->runtime, builder->machine_wide ? "machine-wide" : producer);
    result->command = copy_or(builder->command, "");
    result->notice = copy_or(known->notice, NULL);
    result->pid = builder->header.pid;
    result->start_unix_ns = builder->header.start_unix_ns + builder->origin_ns;
    result->skipped_ns = builder->origin_ns;
    result->duration_ns = end_ns > builder->origin_ns ? end_ns - builder->origin_ns : 0;
    result->interval_ns = known->interval_ns ? known->interval_ns : builder->header.interval_ns;
    result->narrowed =
        selection->thread || selection->function || selection->from_ns || selection->until_ns;
    result->cpu_clock = known->cpu_clock;
    result->sampled = builder->sampled;
    result->cut_reason = cut_reason_of(builder, &progress);
    result->complete = !result->cut_reason;
    result->input_bytes = builder_input_bytes(builder);
    result->event_count = progress.events - builder->earlier_events;
    result->lost_events = progress.lost_events - builder->earlier_losses;
}

static bool has_counted_function(const profile *source)
{
    for (size_t index = 0; index < source->functions.count; index++)
        if (source->functions.items[index].counts != PROFILE_COUNTS_NONE)
            return true;
    return false;
}

/* A provider sends no snapshot while nothing runs, so a whole trace without one means zeros. */
static void add_count_facts(const profile_builder *builder, profile *result)
{
    result->counts = builder->records.known.content->counts;
    result->covered = builder->records.known.content->covered;
    if (result->counts == PROFILE_COUNTS_NONE)
        return;
    result->filter_missed =
        builder->records.filtered && result->complete && !has_counted_function(result);
    if (!builder->records.counted_in_range) {
        result->counts_out_of_range = builder->selection.from_ns || builder->selection.until_ns;
        result->counts_missing = result->counts_out_of_range || !result->complete;
    }
}

static profile *finish(assembly *work)
{
    work->result->stack_storage = work->list_keys.bytes;
    work->list_keys.bytes = NULL;
    bp_intern_fini(&work->list_keys);
    naming_fini(&work->naming);
    bp_map_fini(&work->locations);
    bp_array_fini(&work->spot_locations);
    bp_array_fini(&work->threads);
    bp_array_fini(&work->matches);
    bp_array_fini(&work->lists);
    bp_array_fini(&work->path_lists);
    bp_array_fini(&work->scratch);
    return catalog_finish(&work->catalog);
}

profile *assembly_build(profile_builder *builder, profile_indexes *row_stacks)
{
    timeline_release(builder);
    assembly work = {.builder = builder, .unresolved = PROFILE_NONE};
    catalog_init(&work.catalog);
    catalog_copy(&work.catalog, builder->records.known.content);
    work.result = work.catalog.content;
    work.naming = (method_naming){.builder = builder, .target = &work.catalog};
    add_facts(builder, work.result);
    add_count_facts(builder, work.result);
    naming_add_counts(&work.naming);
    settle_counts(&work);
    add_threads(&work);
    add_stacks(&work, row_stacks);
    sum_up(&work);
    add_frames(&work);
    return finish(&work);
}
